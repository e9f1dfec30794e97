"""How long a row must wait for those that it comes after, where that leaves its runs too few days to share blocks.

It is the wait as planned. The lanes that follow from it are a part of the planned cost, which progress never changes.
"""

from graphlib import TopologicalSorter

import polars as pl

from trainbudget_batch.calculate.checked import Checked
from trainbudget_batch.formula.tree import Node, ceil, first_of, given, when
from trainbudget_batch.model.money.costs import LANES, PLACES, RUNS_AT_ONCE
from trainbudget_batch.model.time.deadlines import DEADLINE_DAYS, FIRST_POSSIBLE_DAY
from trainbudget_batch.model.time.lost_time import ELAPSED_DAYS
from trainbudget_batch.model.time.scheduled import READY_DAY
from trainbudget_batch.model.work.allocation import AFTER
from trainbudget_batch.model.work.lines import IS_UNSCHEDULED
from trainbudget_batch.read.fields.order import Predecessors

_MATTERS = given(AFTER) & given(LANES) & given(DEADLINE_DAYS)
_FIGURES = {
    "after": AFTER,
    "matters": _MATTERS,
    "first": when(IS_UNSCHEDULED, first_of(DEADLINE_DAYS, FIRST_POSSIBLE_DAY), FIRST_POSSIBLE_DAY),
    "days": first_of(when(~IS_UNSCHEDULED, ELAPSED_DAYS * ceil(PLACES / RUNS_AT_ONCE)), 0),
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
        ends[name] = start + row["days"]
        if row["matters"] and start > row["first"]:
            ready[row["position"]] = start
    return ready
