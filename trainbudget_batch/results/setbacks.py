"""Runs that are late or do not fit. They are valid and so not listed as problems, but every output leads with them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import polars as pl

from trainbudget_batch.formula.tree import Node
from trainbudget_batch.model.display import counted, listed
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.sizing.memory import FITS_IN_MEMORY
from trainbudget_batch.model.work.progress import DEADLINE_AT_RISK, MEETS_DEADLINE
from trainbudget_batch.results.batch import Results

NAMED = 3
SETBACKS: dict[Field, tuple[str, str]] = {
    MEETS_DEADLINE: ("misses its deadline", "miss their deadlines"),
    FITS_IN_MEMORY: ("does not fit in memory", "do not fit in memory"),
}
"""Each flag, with what its being false means for one scenario and for several."""
IS_AT_RISK = DEADLINE_AT_RISK & MEETS_DEADLINE
AT_RISK_VERBS = tuple(f"{verb} late at the slow end of the forecast" for verb in ("is", "are"))


@dataclass(frozen=True)
class Some:
    """The scenarios of which something holds."""

    first_names: list[str]
    count: int

    def __str__(self) -> str:
        names, more = [f"“{name[:120]}”" for name in self.first_names], self.count - len(self.first_names)
        return listed([*names, f"{more:,} more"] if more else names)


def scenarios_where(results: Results, conditions: Mapping[str, Node]) -> dict[str, Some]:
    """For each condition that holds in some selected scenario."""
    possible = {key: condition for key, condition in conditions.items() if results.program.can_hold(condition)}
    counts, first = dict.fromkeys(possible, 0), {key: pl.Series("position", dtype=pl.UInt32) for key in possible}
    wanted = {f"holds.{key}": condition for key, condition in possible.items()}
    for chunk in results.chunks(wanted, "Summing up", named=False) if wanted else ():
        for key in possible:
            positions = chunk["position"].filter(chunk[f"holds.{key}"])
            counts[key] += len(positions)
            first[key].append(positions.head(NAMED - len(first[key])))
    return {key: Some(list(results.rows(first[key], [])["name"]), count) for key, count in counts.items() if count}


def setbacks(results: Results, flags: Iterable[Field] = tuple(SETBACKS)) -> list[str]:
    """A sentence for each of those flags that is false in some selected scenario."""
    noun = "line" if results.plan else "scenario"
    found = scenarios_where(results, {flag.name: flag.equals(False) for flag in flags})
    return [setback_sentence(flag, found[flag.name], noun=noun) for flag in SETBACKS if flag.name in found]


def at_risk(results: Results) -> str | None:
    """A sentence on the scenarios that meet their deadline, but miss it at the slow end of the forecast."""
    some = scenarios_where(results, {"at_risk": IS_AT_RISK}).get("at_risk")
    return f"{some} {AT_RISK_VERBS[some.count > 1]}." if some else None


def setback_sentence(flag: Field, some: Some, adverb: str = "", noun: str = "scenario") -> str:
    verb = f"{adverb} {SETBACKS[flag][some.count > 1]}".strip()
    return f"{some} {verb}." if some.count == 1 else f"{counted(some.count, noun)} {verb}: {some}."
