"""How long a row must wait for those that it comes after, where that leaves its runs too few days to share blocks."""

import datetime
from graphlib import TopologicalSorter

import polars as pl

from trainbudget_batch.calculate.checked import Checked
from trainbudget_batch.formula.tree import Node, ceil, first_of, given, when
from trainbudget_batch.model.display import DAY_ZERO
from trainbudget_batch.model.money.costs import BILLED_PER_USED_HOUR, LANES, PLACES, RUNS_AT_ONCE
from trainbudget_batch.model.time.deadlines import DEADLINE_DAYS, FIRST_POSSIBLE_DAY
from trainbudget_batch.model.time.lost_time import BUSY_GPU_HOURS, ELAPSED_DAYS
from trainbudget_batch.model.time.months import START_DATE, day_of
from trainbudget_batch.model.time.scheduled import READY_DAY
from trainbudget_batch.model.work.allocation import AFTER
from trainbudget_batch.model.work.lines import IS_RESERVE
from trainbudget_batch.model.work.progress import EXTRAPOLATED_HOURS, IS_OVER, SPENT_GPU_HOURS, STARTED, STATUS
from trainbudget_batch.model.work.workload import IS_MONEY_ONLY, RUNS
from trainbudget_batch.read.fields.order import Predecessors

_IS_FIXED = IS_RESERVE | IS_MONEY_ONLY
_MATTERS = given(AFTER) & given(LANES) & given(DEADLINE_DAYS)
_PACE = first_of(
    first_of(EXTRAPOLATED_HOURS, when(IS_OVER, SPENT_GPU_HOURS)) / (RUNS * BUSY_GPU_HOURS * BILLED_PER_USED_HOUR), 1
)
_FIGURES = {
    "after": AFTER,
    "matters": _MATTERS,
    "first": when(_IS_FIXED, first_of(DEADLINE_DAYS, FIRST_POSSIBLE_DAY), FIRST_POSSIBLE_DAY),
    "started": when(~_IS_FIXED, STARTED),
    "days": first_of(when(~_IS_FIXED, ELAPSED_DAYS * ceil(PLACES / RUNS_AT_ONCE) * _PACE), 0),
    "is_cancelled": STATUS.typed.equals("cancelled"),
    "start_date": START_DATE,
}


def with_waits(checked: Checked, option: Node) -> Checked:
    """More lanes end a row sooner, and so shorten the next row's wait. Each round settles one more link of a chain."""
    waits: dict[int, float] = {}
    found = checked
    wanted = _FIGURES | {"option": option, "invalid": checked.invalid}
    while checked.program.can_hold(_MATTERS):
        before, options = waits, found.all_rows(wanted).partition_by("option")
        if (waits := {position: day for rows in options for position, day in _ready_days(rows).items()}) == before:
            break
        found = checked.with_values(
            pl.DataFrame(list(waits.items()), {"position": pl.UInt32, READY_DAY.name: pl.Float64}, orient="row")
        )
    return found


def _ready_days(option: pl.DataFrame) -> dict[int, float]:
    rows, names = {row["name"]: row for row in option.filter(invalid=False).to_dicts()}, Predecessors(option["name"])
    awaited = {name: rows.keys() & names.resolve(row["after"] or "")[0] for name, row in rows.items()}
    ends, ready = dict[str, float](), dict[int, float]()
    for name in TopologicalSorter(awaited).static_order():
        row = rows[name]
        start = max([row["first"], *(ends[each] for each in awaited[name])])
        first_date = row["start_date"] and DAY_ZERO + datetime.timedelta(days=row["start_date"])
        started = row["started"] and day_of(row["started"], first_date)
        ends[name] = 0 if row["is_cancelled"] else (start if started is None else started) + row["days"]
        if row["matters"] and start > row["first"]:
            ready[row["position"]] = start
    return ready
