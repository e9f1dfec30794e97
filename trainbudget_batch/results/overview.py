"""What holds of the selected scenarios as a whole: their range, and which of them are late, optimistic and so on."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from trainbudget_batch.formula.tree import Node, any_of, first_of, given, when
from trainbudget_batch.model.display import counted, listed
from trainbudget_batch.model.fields import Field, Result
from trainbudget_batch.model.gpus import energy, hardware
from trainbudget_batch.model.money import costs, storage
from trainbudget_batch.model.sizing.memory import FITS_IN_MEMORY
from trainbudget_batch.model.speed import compute, forecast, intervals
from trainbudget_batch.model.time import lost_time
from trainbudget_batch.model.work import loss, workload
from trainbudget_batch.model.work.methods import NEEDS_OWN_SPEED
from trainbudget_batch.model.work.progress import DEADLINE_AT_RISK, MEETS_DEADLINE
from trainbudget_batch.results.best_options import BestOptions, best_options

if TYPE_CHECKING:
    from trainbudget_batch.results.batch import Results

NAMED = 3
SETBACKS: dict[Field, tuple[str, str]] = {
    MEETS_DEADLINE: ("misses its deadline", "miss their deadlines"),
    FITS_IN_MEMORY: ("does not fit in memory", "do not fit in memory"),
}
"""Each flag, with what its being false means for one scenario and for several."""
RANGED = (storage.TOTAL_COST, lost_time.ELAPSED_DAYS, costs.TOTAL_GPU_HOURS)
# A forecast of a whole run's MFU has the restarts in it.
_HAS_LOST_TIME = any_of(
    given(lost_time.LOST_TIME_PERCENT.typed),
    given(lost_time.FAILURE_GPU_HOURS.typed),
    compute.IS_AUTO & ~forecast.IS_BENCHMARK & ~NEEDS_OWN_SPEED,
)
OMISSIONS: dict[str, Node] = {
    "failed runs": workload.HAS_MODEL & ~given(costs.CONTINGENCY_PERCENT.typed),
    "time lost to restarts": workload.HAS_MODEL & ~_HAS_LOST_TIME,
    "storage": ~given(storage.STORAGE_GB.typed),
    "egress": ~given(storage.EGRESS_GB.typed),
    "host power": ~given(energy.HOST_POWER_W.typed),
    "cooling": ~given(energy.PUE.typed),
}
"""Each cost, and the scenarios whose figures leave it out."""
_TRAITS: dict[str, Node] = {
    "has_model": workload.HAS_MODEL,
    "money_alone": workload.IS_MONEY_ONLY,
    "fixed_work": given(workload.FIXED_GPU_HOURS.typed) | given(workload.DURATION_DAYS.typed),
    "fp8": hardware.IS_FP8 & workload.HAS_MODEL,
    "auto_sampling": compute.IS_AUTO & NEEDS_OWN_SPEED,
    "auto": compute.IS_AUTO & workload.HAS_MODEL,
    "optimistic": intervals.OUT_OF_REACH,
    "at_tdp": energy.POWER_W.says_keyword,
    "too_large": FITS_IN_MEMORY.equals(False),
    "late": MEETS_DEADLINE.equals(False),
    "at_risk": DEADLINE_AT_RISK & MEETS_DEADLINE,
    "published_law": given(loss.PREDICTED_LOSS) & loss.IS_PUBLISHED_LAW,
    **OMISSIONS,
}
_MORE_HOURS = intervals.TYPICAL_TOTAL_GPU_HOURS - costs.TOTAL_GPU_HOURS
_OPTIMISM = when(intervals.OUT_OF_REACH, first_of(intervals.TYPICAL_TOTAL_COST - storage.TOTAL_COST, _MORE_HOURS))


def _in_quotes(names: Sequence[str], count: int) -> str:
    """The first names of so many scenarios."""
    quoted = [f"“{name[:120]}”" for name in names[:NAMED]]
    return listed([*quoted, f"{count - len(quoted):,} more"] if count > len(quoted) else quoted)


def setback_sentence(flag: Field, names: Sequence[str], count: int, adverb: str = "", noun: str = "scenario") -> str:
    verb, some = f"{adverb} {SETBACKS[flag][count > 1]}".strip(), _in_quotes(names, count)
    return f"{some} {verb}." if count == 1 else f"{counted(count, noun)} {verb}: {some}."


class Overview:
    def __init__(self, results: "Results") -> None:
        """It takes one pass over the selection, which may be too large to hold."""
        self._results = results
        wanted = {**{field.name: field for field in RANGED}, **_TRAITS, "optimism": _OPTIMISM}
        position, figures = pl.col("position"), pl.col(field.name for field in RANGED)
        self._parts = parts = pl.concat(
            chunk.select(
                pl.col(_TRAITS).sum(),
                *(position.filter(name).head(NAMED).implode().alias(f"first.{name}") for name in _TRAITS),
                figures.min().name.prefix("min."),
                figures.max().name.prefix("max."),
                optimism=pl.max("optimism"),
                most_optimistic=position.filter(pl.col("optimism") == pl.max("optimism")).first(),
            )
            for chunk in results.chunks(wanted, "Summing up", named=False)
        )
        self.counts = {name: int(parts[name].sum()) for name in _TRAITS}
        """How many scenarios have each trait."""
        ends: dict[Result, Any] = {f: (parts[f"min.{f.name}"].min(), parts[f"max.{f.name}"].max()) for f in RANGED}
        self.ranges: dict[Result, tuple[float, float]] = {f: pair for f, pair in ends.items() if None not in pair}
        self.most_optimistic = parts.top_k(1, by="optimism")["most_optimistic"].drop_nulls()
        """The position of the scenario that its own MFU flatters most, if that is above the forecast's interval."""

    def _names(self, trait: str) -> list[str]:
        return self._results.rows(pl.concat(self._parts[f"first.{trait}"]).head(NAMED), [])["name"].to_list()

    def those(self, trait: str) -> str:
        return _in_quotes(self._names(trait), self.counts[trait])

    @cached_property
    def setbacks(self) -> list[str]:
        """A plan's verdict says which of its lines are late."""
        flags = {"late": MEETS_DEADLINE, "too_large": FITS_IN_MEMORY}
        told = (trait for trait in (["too_large"] if self._results.plan else flags) if self.counts[trait])
        return [setback_sentence(flags[t], self._names(t), self.counts[t], noun=self._results.noun) for t in told]

    @cached_property
    def best(self) -> BestOptions:
        return best_options(self._results)
