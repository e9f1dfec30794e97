"""Turns scenarios into what the search takes, and tells it how they would run at other sizes or in other pools."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from trainbudget_batch.calculate.checked import Checked
from trainbudget_batch.formula.candidates import SweepCalculation
from trainbudget_batch.formula.sweep import Sweep
from trainbudget_batch.formula.tree import Node, Variable, first_of, given, missing
from trainbudget_batch.model.gpus import hardware
from trainbudget_batch.model.gpus.hardware import BILLED_NODE_SIZE, CENTRE, GPU, GPU_COUNT, PEAK_TFLOPS, POOL
from trainbudget_batch.model.money import centres, costs
from trainbudget_batch.model.money.charges import CHARGED, CONTINGENCY, PLANNED_CHARGE, WORK
from trainbudget_batch.model.money.storage import HAS_OWN_MONTHS, LAST_DAY
from trainbudget_batch.model.ranking import IS_ELIGIBLE
from trainbudget_batch.model.registry import FIELDS, IS_INVALID
from trainbudget_batch.model.speed import compute
from trainbudget_batch.model.time import deadlines
from trainbudget_batch.model.time.lost_time import ELAPSED_DAYS, RUNNING_SHARE
from trainbudget_batch.model.work import lines, progress, workload
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import NEEDED_FOR_UNIT, Quota, Request, owner_of_quota

Row = Mapping[str, Any]
_FIELDS = (
    "team", "priority", "gpu", "gpu_count", "gpus_per_node", "runs", "elapsed_days", "earliest_day", "deadline_days",
    "after", "pool", "peak_tflops", "meets_deadline", "status", "started", "percent_done", "spent_gpu_hours",
    "discarded_gpu_hours", "remaining_gpu_hours", "total_gpu_hours", "node_hours", "compute_cost", "monthly_cost",
    "centre", "billing_unit",
)  # fmt: skip
_IS_TIMED_AT_ITS_SIZE = compute.IS_TIMED & missing(compute.MEASURED_GPU_COUNT)
SCHEDULE_INPUTS: dict[str, Node] = {
    **{name: FIELDS[name] for name in _FIELDS},
    "stated_deadline_date": deadlines.DEADLINE_DATE.typed,
    "last_day": LAST_DAY,
    "stated_pool": hardware.STATED_POOL,
    "billed_node_size": hardware.BILLED_NODE_SIZE,
    "units_per_gpu_hour": centres.UNITS_PER_GPU_HOUR,
    "stated_gpus_per_node": hardware.GPUS_PER_NODE.typed,
    "stated_status": progress.REPORTED_STATUS,
    "has_own_price": costs.HAS_OWN_PRICE,
    "in_priced_pool": costs.IN_PRICED_POOL,
    "is_over": progress.IS_OVER,
    "is_unscheduled": lines.IS_UNSCHEDULED,
    "has_fixed_size": workload.IS_RESERVATION | given(costs.SHARED_NODES) | _IS_TIMED_AT_ITS_SIZE,
    "gpus_held": costs.GPUS_HELD,
    "running_share": RUNNING_SHARE,
    # The runs that share a billing block go one after another, so the search places each lane as one run.
    "places": costs.PLACES,
    "lanes": costs.RUNS_AT_ONCE,
    "extrapolated_gpu_hours": progress.EXTRAPOLATED_HOURS,
    "gpu_hours_spent": progress.HOURS_SPENT,
    "is_spent_by_the_day": progress.IS_SPENT_BY_THE_DAY,
    "is_held_to_its_end": progress.IS_HELD_TO_ITS_END,
    "has_own_months": HAS_OWN_MONTHS,
    "is_paid": given(progress.MONEY_PAID),
    "is_unreported": progress.IS_UNREPORTED,
    **{each.name: each for each in (*CHARGED.values(), *PLANNED_CHARGE.values())},
}
_HOURS = {f"{x.kind}.{basis}": x.amounts[basis]["gpu_hours"] for x in (WORK, CONTINGENCY) for basis in x.amounts}
ROW_FIGURES = SCHEDULE_INPUTS | _HOURS | {"has_begun": first_of(compute.HAS_BEGUN, False)}
"""With what follows from the inputs, and so needs no check of its own in a workbook."""
HAS_RUN = pl.col("has_begun") & pl.col("status").ne_missing("cancelled")
_PROGRESS = ("stated_status", "started", "started_day", "percent_done", "spent_gpu_hours", "extrapolated_gpu_hours")
_IS_RUNNABLE = IS_ELIGIBLE & ~IS_INVALID
_RUNS_ON_ANY_GPU = _IS_RUNNABLE & missing(PEAK_TFLOPS.typed)
_NODE = Variable("billed_node_size", definition=BILLED_NODE_SIZE)
_IN_OTHER_POOL: tuple[Variable, ...] = (ELAPSED_DAYS, GPU_COUNT, _NODE, CENTRE, PEAK_TFLOPS, *CHARGED.values())


def without_progress(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(
        *(pl.lit(None, rows.schema[name]).alias(name) for name in _PROGRESS),
        *(pl.col(PLANNED_CHARGE[unit].name).alias(charged.name) for unit, charged in CHARGED.items()),
        has_begun=False,
        is_over=False,
    )


def runs_per_lane(row: Row) -> int:
    return -(-int(row["places"]) // int(row["lanes"]))


def awaited_by(name: str, after: Mapping[str, Sequence[str]], fixed: Container[str]) -> list[str]:
    """Fixed work has no place, so what waits for it also waits for what that work comes after."""
    awaited = list(after.get(name, ()))
    for other in awaited:
        awaited += [each for each in after.get(other, ()) if each not in awaited] if other in fixed else []
    return awaited


def request_of(row: Row, rows: Mapping[str, Row], awaited: Sequence[str], pools: Sequence[Pool]) -> Request:
    """With all of the row's runs waiting. An `awaited` name that is not among the `rows` is invalid."""
    fixed = (rows[name] for name in awaited if name in rows and rows[name]["is_unscheduled"])
    ends = (each["deadline_days"] or each["earliest_day"] or 0.0 for each in fixed if not each["is_over"])
    invalid = [name for name in awaited if name not in rows]
    blocked = f"{row['name']} comes after {invalid[0]}, which is invalid. Fix that first." if invalid else None
    if row["gpu_count"] is None:
        blocked = f"{row['name']} has no gpu_count, so its length is unknown. Give it one."
    stated_node = row["stated_gpus_per_node"]
    return Request(
        name=row["name"],
        team=row["team"],
        priority=row["priority"] and int(row["priority"]),
        runs=int(row["lanes"]),
        gpu=row["gpu"],
        **_size(row, pools),
        pool=row["stated_pool"],
        earliest_day=max([row["earliest_day"] or 0.0, *ends]),
        deadline_days=row["deadline_days"],
        after=tuple(name for name in awaited if name in rows and not rows[name]["is_unscheduled"]),
        running_share=row["running_share"],
        gpus_per_node=int(stated_node) if stated_node else None,
        blocked=blocked,
    )


def _own_node(row: Row, pools: Sequence[Pool]) -> int:
    """The scenario's node size where a pool that it may use states none, and so cannot round it; else 1."""
    suitable = (pool for pool in pools if pool.gpu == row["gpu"] and row["stated_pool"] in (None, pool.name))
    return 1 if all(pool.states_node_size for pool in suitable) else int(row["billed_node_size"] or 1)


def _size(row: Row, pools: Sequence[Pool]) -> dict[str, Any]:
    node, days = _own_node(row, pools), (row["elapsed_days"] or 0.0) * runs_per_lane(row)
    return {"gpu_count": -(-int(row["gpu_count"] or 1) // node) * node, "elapsed_days": days}


def with_unplaced_work(quotas: Sequence[Quota], rows: Mapping[str, Row], waiting: Mapping[str, int]) -> list[Quota]:
    """Whatever is not among the `waiting` runs of each row counts first."""

    def used(quota: Quota) -> float:
        own = (row for row in rows.values() if quota.scope.items() <= row.items())
        column = CHARGED[quota.unit].name
        return math.fsum((row[column] or 0) * (1 - waiting.get(row["name"], 0) / row["lanes"]) for row in own)

    return [replace(quota, used=quota.used + used(quota)) for quota in quotas]


def charged(request: Request, row: Row, quotas: Sequence[Quota], pools: Sequence[Pool]) -> Request:
    """The request, with what each of its runs takes from the quotas."""
    own = [each for each in quotas if each.scope.items() <= row.items()]
    figures = [row[CHARGED[quota.unit].name] for quota in own]
    if not (own and request.runs) or request.blocked:
        return request
    if None in figures:
        quota = own[figures.index(None)]
        reason = f"{request.name} cannot be held against the quota of {owner_of_quota(quota.team)}."
        return replace(request, blocked=f"{reason} Give it {NEEDED_FOR_UNIT[quota.unit]}.")
    # A row with no node size is billed the whole nodes of the pool that it is given, which is not known yet.
    held = [pool.held_by(request.gpu_count) for pool in pools if request.suits(pool)]
    growth = 1 if row["billed_node_size"] or row["centre"] else max(held, default=request.gpu_count) / request.gpu_count
    return replace(request, charges=tuple(zip(own, (each / row["lanes"] * growth for each in figures), strict=True)))


class Alternatives:
    """What the search for fixes asks."""

    def __init__(
        self, checked: Checked, rows: Mapping[str, Row], pools: Sequence[Pool], quotas: Sequence[Quota]
    ) -> None:
        self._checked, self._rows, self._pools, self._quotas = checked, rows, pools, quotas
        self._compiled: dict[tuple[object, ...], SweepCalculation] = {}

    def resize(self, name: str, gpu_counts: Sequence[int]) -> list[float | None]:
        row = self._rows[name]
        if row["has_fixed_size"]:
            return [None] * len(gpu_counts)
        swept = self._swept(row, {GPU_COUNT: tuple(map(float, gpu_counts))}, _IS_RUNNABLE, ELAPSED_DAYS)
        days, node = {count: days * runs_per_lane(row) for count, days in swept.rows()}, _own_node(row, self._pools)
        return [None if count % node else days.get(count) for count in gpu_counts]

    def relocate(self, request: Request, pool: Pool) -> Request | None:
        row, there = self._rows[request.name], {POOL.typed: (pool.name,), GPU.typed: (pool.gpu,)}
        where = _IS_RUNNABLE if pool.gpu == request.gpu else _RUNS_ON_ANY_GPU
        for figures in self._swept(row, there, where, *_IN_OTHER_POOL).to_dicts():
            # A measured speed or a typed length says nothing of another GPU.
            if figures["elapsed_days"] != row["elapsed_days"] or figures["peak_tflops"] == row["peak_tflops"]:
                moved = {**row, **figures, "gpu": pool.gpu, "stated_pool": pool.name}
                request = replace(request, pool=pool.name, gpu=pool.gpu, charges=(), **_size(moved, self._pools))
                return charged(request, moved, self._quotas, self._pools)
        return None

    def _swept(self, row: Row, over: Mapping[Variable, Sequence[Any]], where: Node, *show: Variable) -> pl.DataFrame:
        if (sweep := self._compiled.get(key := (where, *over.values()))) is None:
            sweep = self._compiled[key] = SweepCalculation(
                self._checked.program, Sweep(over=over, where=where, show=show)
            )
        return sweep.run(self._checked.rows(pl.Series("position", [row["position"]], pl.UInt32), {}, sweep.needs))
