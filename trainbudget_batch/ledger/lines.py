"""A plan's lines: each valid scenario with the amounts that it posts, and the keys that they are summed by."""

from collections.abc import Iterable, Mapping

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.calculate.checked import Checked
from trainbudget_batch.formula.tree import Const, Node, first_of, given, one_if
from trainbudget_batch.model.gpus import hardware
from trainbudget_batch.model.money import centres, costs
from trainbudget_batch.model.money.breakdown import PART_FIELDS
from trainbudget_batch.model.money.charges import FOR_POOL, Charge, charges_of
from trainbudget_batch.model.money.storage import HAS_OWN_MONTHS, LAST_DAY
from trainbudget_batch.model.registry import SUMMED
from trainbudget_batch.model.time import deadlines, lost_time, scheduled
from trainbudget_batch.model.work import lines, progress, workload
from trainbudget_batch.model.work.allocation import TEAM, team_key

Sums = dict[str, tuple[Node, bool]]
"""Each sum's formula for one line, and whether the sum needs the figure of every line."""
HAS_FINISHED = pl.col("status").is_in(["done", "cancelled"]).fill_null(False)
"""Whether a line is done or cancelled."""
TRAITS: dict[str, Node] = {
    "team": TEAM,
    "gpu": hardware.GPU,
    "pool": hardware.POOL,
    "centre": hardware.CENTRE,
    "billing_unit": centres.BILLING_UNIT,
    "units_per_gpu_hour": centres.UNITS_PER_GPU_HOUR,
    "gpus_per_node": hardware.GPUS_PER_NODE,
    "gpus_held": costs.GPUS_HELD,
    "lanes": costs.RUNS_AT_ONCE,
    "has_own_price": costs.HAS_OWN_PRICE,
    "in_priced_pool": costs.IN_PRICED_POOL,
    "has_blocks": given(costs.BILLING_BLOCK_DAYS),
    "is_money_only": workload.IS_MONEY_ONLY,
    "status": progress.REPORTED_STATUS,
    "is_unreported": progress.IS_UNREPORTED,
    "is_unscheduled": lines.IS_UNSCHEDULED,
    "share_spent": progress.SHARE_SPENT,
    "is_paid": given(progress.MONEY_PAID),
    "share_paid": progress.SHARE_PAID,
    **FOR_POOL,
    "is_recurring": progress.IS_RECURRING & given(scheduled.PERCENT_ELAPSED),
    "has_own_months": HAS_OWN_MONTHS,
    "earliest_day": deadlines.EARLIEST_DAY,
    "deadline_days": deadlines.DEADLINE_DAYS,
    "last_day": LAST_DAY,
}
WORKING_SUMS: Sums = {
    **{field.name: (field, False) for field in PART_FIELDS if field not in SUMMED},
    "late": (first_of(one_if(progress.IS_LATE), 0), False),
    "valid": (Const(1), False),
}
"""The parts of the breakdown, and the counts of lines."""
LINE_SUMS: Sums = {field.name: (field, field.summed == "all") for field in SUMMED} | WORKING_SUMS


def sum_of(name: str, needs_all: bool) -> pl.Expr:
    figure = pl.col(name)
    return pl.when(~figure.has_nulls() if needs_all else figure.count() > 0).then(figure.sort().sum()).alias(name)


def amount_column(charge: Charge, basis: str, measure: str) -> str:
    return f"{charge.kind}.{basis}.{measure}"


def read_lines(checked: Checked, keys: Mapping[str, Node], bases: Iterable[str]) -> pl.DataFrame:
    """A grid that is too large to hold is read a chunk at a time, and its lines that are alike become one."""
    program, traits = checked.program, {**TRAITS, **keys}
    sums = {name: each for name, each in LINE_SUMS.items() if program.applies(each[0])}
    for charge in charges_of(program):
        traits |= {f"{charge.kind}.{name}": getattr(charge, name) for name in ("months", "stretch", "by_month")}
        for basis in bases:
            sums |= {amount_column(charge, basis, name): (node, True) for name, node in charge.amounts[basis].items()}
    wanted = traits | {name: node for name, (node, _) in sums.items()}
    if checked.grid.size <= limits.DOCUMENT_SCENARIOS:
        rows = checked.valid_rows(wanted)
    else:
        # Whole days keep the groups few, and move no total.
        days = pl.col("elapsed_days").ceil()
        rows, alike = pl.DataFrame(), [*traits, "elapsed_days"]
        for chunk in checked.scan_valid(wanted | {"elapsed_days": lost_time.ELAPSED_DAYS}, "Adding up"):
            groups = pl.concat([rows, chunk.drop("position").with_columns(days)], how="diagonal")
            rows = groups.group_by(alike, maintain_order=True).agg(sum_of(name, each[1]) for name, each in sums.items())
        rows = rows.with_row_index("position").with_columns(name=pl.lit(None, pl.String))
    lacking = (pl.lit(None, pl.Float64).alias(name) for name in LINE_SUMS if name not in sums)
    return rows.with_columns(lacking)


def with_one_spelling(rows: pl.DataFrame, *preferred: pl.Series) -> pl.DataFrame:
    """Each team as it is first spelt: among the `preferred` teams, or else in the rows."""
    first: dict[str, str] = {}
    teams = pl.concat([*preferred, rows["team"]]).drop_nulls().unique(maintain_order=True)
    spellings = {team: first.setdefault(team_key(team), team) for team in teams}
    return rows.with_columns(pl.col("team").replace(spellings)) if spellings else rows
