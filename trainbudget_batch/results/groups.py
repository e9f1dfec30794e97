"""A plan's subtotals, and the whole plan under each of several options."""

import math
from dataclasses import dataclass
from typing import Any

import polars as pl

from trainbudget_batch.errors import InputError
from trainbudget_batch.formula.tree import Const, Node, Value, first_of, one_if
from trainbudget_batch.model import pools
from trainbudget_batch.model.allocation import TEAM, team_key
from trainbudget_batch.model.costs import TOTAL_GPU_HOURS
from trainbudget_batch.model.deadlines import MEETS_DEADLINE
from trainbudget_batch.model.display import Display, show
from trainbudget_batch.model.storage import TOTAL_COST
from trainbudget_batch.results.commitments import Commitments
from trainbudget_batch.results.totals import (
    POOL_KEYS,
    Sums,
    Totals,
    merged,
    summed_formulas,
    sums_by_keys,
    totals_of,
    with_parts,
)
from trainbudget_batch.validate.grouping import Key
from trainbudget_batch.validate.names import value_name
from trainbudget_batch.validate.scenario_file import ScenarioFile

MOST_SUBTOTALS = 10_000


@dataclass(frozen=True)
class Option:
    name: str
    value: Value
    """Of compare_by."""
    totals: Totals
    late: int
    invalid: int
    """Scenarios that its totals leave out."""


def option_name(key: Key, value: Any) -> str:
    return str(value if key.field is None else pl.select(value_name(key.field, pl.lit(value))).item())


def options_of(file: ScenarioFile, commitments: Commitments) -> list[Option]:
    """Cheapest first. One that lacks a scenario or a price comes last, since it only seems cheap."""
    key, checked = file.grouping.compare_by, file.scenarios
    assert key
    counts: dict[str, tuple[Node, bool]] = {
        "late": (first_of(one_if(MEETS_DEADLINE.equals(False)), 0), False),
        "valid": (Const(1), False),
    }
    formulas = summed_formulas(checked)
    by_option: dict[Value, dict[tuple[Any, ...], Sums]] = {}
    for (value, *pool), sums in sums_by_keys(checked, (key.column, *POOL_KEYS), with_parts(formulas) | counts).items():
        by_option.setdefault(value, {})[tuple(pool)] = sums
    options = []
    for value, size in file.grouping.option_sizes:
        groups = by_option.get(value, {})
        late, valid = (int(count or 0) for count in merged(groups.values(), counts).values())
        totals = totals_of(groups, formulas, commitments)
        options.append(Option(option_name(key, value), value, totals, late, size - valid))

    def rank(option: Option) -> tuple[bool, float, float]:
        cost, hours = (option.totals.sums[each.name] for each in (TOTAL_COST, TOTAL_GPU_HOURS))
        return bool(option.invalid), math.inf if cost is None else cost, hours or 0

    return sorted(options, key=rank)


def subtotals_of(file: ScenarioFile, plans: list[tuple[Option | None, Totals]]) -> pl.DataFrame:
    """`by`, `value` and the summed fields; with options, `option` too. `value` is text, and `number` its figure."""
    formulas, compared = summed_formulas(file.scenarios), file.grouping.compare_by
    rows = []
    for key in file.grouping.group_by:
        keys = (key.column, compared.column if compared else key.column)
        groups = sums_by_keys(file.scenarios, keys, formulas, most=MOST_SUBTOTALS)
        if len(groups) > MOST_SUBTOTALS:
            raise InputError(
                f"{file.name}: That is over the limit of {MOST_SUBTOTALS:,} subtotals by {key.name}. "
                "Group by something with fewer values."
            )
        for option, totals in plans:
            about = {"option": option and option.name, "by": key.name}
            alike: dict[Any, list[tuple[Any, Sums]]] = {}
            for (value, of_option), sums in groups.items():
                if option is None or of_option == option.value:
                    alike.setdefault(team_key(value) if value and key.field is TEAM else value, []).append(
                        (value, sums)
                    )
            for same in alike.values():
                rows.append(about | _value(key, same[0][0]) | merged((sums for _, sums in same), formulas))
            rows += [about | {"value": label} | sums for label, sums in pool_lines(totals).items()]
    schema = {"option": pl.String, "by": pl.String, "value": pl.String, "number": pl.Float64}
    frame = pl.DataFrame(rows, schema | dict.fromkeys(formulas, pl.Float64))
    return frame if any(option for option, _ in plans) else frame.drop("option")


def _value(key: Key, value: Any) -> dict[str, Any]:
    if not isinstance(value, float):
        return {"value": value}
    is_date = key.field and key.field.display is Display.DATE
    return {"value": show(value, Display.DATE)} if is_date else {"value": f"{value:.15g}", "number": value}


def pool_lines(totals: Totals) -> dict[str, Sums]:
    """They have no hours or energy. Those are 0 rather than missing, so that each column adds up."""
    zeros: Sums = {name: None if value is None else 0.0 for name, value in totals.sums.items()}
    labels = dict.fromkeys(label for lines in totals.pool_lines.values() for label in lines)
    return {
        label: zeros | {name: lines.get(label, 0.0) for name, lines in totals.pool_lines.items()} for label in labels
    }


def options_table(options: list[Option]) -> pl.DataFrame:
    sums = dict.fromkeys(options[0].totals.sums if options else (), pl.Float64)
    rows = [{"name": each.name, **each.totals.sums, "late": each.late, "invalid": each.invalid} for each in options]
    return pl.DataFrame(rows, {"name": pl.String, **sums, "late": pl.Int64, "invalid": pl.Int64})


def pools_table(file: ScenarioFile, plans: list[tuple[Option | None, Totals]]) -> pl.DataFrame:
    """A row for each pool; with options, for each option that pays for it. Without a price it has no figures."""
    terms = file.scenarios.program.tables["pools"].select(pl.col(r"^pools\..*$"))
    sizes = pl.col("gpu_count", "spare_gpus", "gpus_per_node", "term_months").cast(pl.Int64)
    frame = file.own_tables["pools"].select("name", "gpu", sizes, "days")
    frame = frame.hstack(terms) if terms.width else frame
    use = [pools.ASKED.name, *(each.name for each in pools.USE)]
    if terms.width and plans:
        paid = (totals.pools.select("name", *use, option=pl.lit(one and one.name, pl.String)) for one, totals in plans)
        frame = frame.join(pl.concat(paid), on="name", how="left", maintain_order="left_right")
    results = (*pools.TERMS, pools.ASKED, *pools.USE) if terms.width else ()
    figures = (
        (pl.col(each.name) if each.name in frame else pl.lit(None, pl.Float64)).alias(each.key) for each in results
    )
    option = ["option"] if "option" in frame and any(each for each, _ in plans) else []
    return frame.select(*option, "name", "gpu", sizes, "days", *figures)
