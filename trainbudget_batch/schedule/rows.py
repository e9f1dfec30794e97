"""The figures of each scenario that its place in time rests on."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from trainbudget_batch.formula.tree import Node, given, missing
from trainbudget_batch.model.gpus import hardware
from trainbudget_batch.model.money import centres, costs
from trainbudget_batch.model.money.charges import CHARGED, PLANNED_CHARGE
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.model.speed import compute
from trainbudget_batch.model.time import deadlines
from trainbudget_batch.model.time.lost_time import RUNNING_SHARE
from trainbudget_batch.model.work import lines, progress, workload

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
    "stated_pool": hardware.STATED_POOL,
    "billed_node_size": hardware.BILLED_NODE_SIZE,
    "units_per_gpu_hour": centres.UNITS_PER_GPU_HOUR,
    "stated_gpus_per_node": hardware.GPUS_PER_NODE.typed,
    "stated_status": progress.REPORTED_STATUS,
    "has_own_price": costs.HAS_OWN_PRICE,
    "in_priced_pool": costs.IN_PRICED_POOL,
    "is_over": progress.IS_OVER,
    "is_unscheduled": lines.IS_RESERVE | workload.IS_MONEY_ONLY,
    "has_fixed_size": workload.IS_RESERVATION | given(costs.SHARED_NODES) | _IS_TIMED_AT_ITS_SIZE,
    "gpus_held": costs.GPUS_HELD,
    "running_share": RUNNING_SHARE,
    # The runs that share a billing block go one after another, so the search places each lane as one run.
    "places": costs.PLACES,
    "lanes": costs.RUNS_AT_ONCE,
    "extrapolated_gpu_hours": progress.EXTRAPOLATED_HOURS,
    "gpu_hours_spent": progress.HOURS_SPENT,
    "is_spent_by_the_day": progress.IS_SPENT_BY_THE_DAY,
    "is_unreported": progress.IS_UNREPORTED,
    **{each.name: each for each in (*CHARGED.values(), *PLANNED_CHARGE.values())},
}
_PROGRESS = ("stated_status", "started", "started_day", "percent_done", "spent_gpu_hours", "extrapolated_gpu_hours")


def without_progress(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(
        *(pl.lit(None, rows.schema[name]).alias(name) for name in _PROGRESS),
        *(pl.col(PLANNED_CHARGE[unit].name).alias(charged.name) for unit, charged in CHARGED.items()),
        is_over=False,
    )


def runs_per_lane(row: Row) -> int:
    return -(-int(row["places"]) // int(row["lanes"]))
