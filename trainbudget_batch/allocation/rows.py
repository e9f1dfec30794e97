"""The figures of each scenario that an allocation works from."""

import polars as pl

from trainbudget_batch.allocation.quotas import CHARGED
from trainbudget_batch.calculate import columns
from trainbudget_batch.formula.tree import first_of, given, smaller, when
from trainbudget_batch.model import costs, deadlines, energy, hardware, lines, progress, workload
from trainbudget_batch.model.breakdown import CONTINGENCY
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.results.batch import Results

_FIELDS = (
    "team", "priority", "gpu", "gpu_count", "gpus_per_node", "runs", "fixed_gpu_hours", "parameters_b", "tokens_b",
    "mfu_percent", "nodes", "steps", "seconds_per_step", "elapsed_days", "earliest_day", "deadline_days", "after",
    "lost_time_percent", "contingency_percent", "total_gpu_hours", "node_hours", "total_cost", "total_energy_kwh",
    "pool", "peak_tflops", "meets_deadline", "status", "started", "percent_done", "spent_gpu_hours",
    "gpu_hours_at_completion", "remaining_gpu_hours", "cost_at_completion", "billing_block_days",
)  # fmt: skip
_OWN_COLUMNS = (
    "name", "position", "run", "start_day", "end_day", "start_date", "end_date", "gpu_hours", "has_started", "reason",
    "fixes", "unconfirmed_fixes", "fixes_searched", "advice", "label", "length", "is_over", "places",
    "labels", "deadline", "cost_of_hours", "share_done", "idle_days", "today", "block_gpu_hours", "paid_gpu_hours",
)  # fmt: skip


def label_columns(results: Results) -> dict[str, str]:
    """A label keeps its header as its column, unless a table of runs has that column already."""
    return {
        header: f"{header} (label)" if column in (*_FIELDS, *_OWN_COLUMNS) else column
        for header, column in results.label_columns.items()
    }


def read_rows(results: Results) -> pl.DataFrame:
    assert CONTINGENCY.hours
    fixed_hours = first_of(progress.REMAINING_GPU_HOURS, costs.TOTAL_GPU_HOURS)
    share_spent = when(costs.TOTAL_GPU_HOURS > 0, progress.SPENT_GPU_HOURS / costs.TOTAL_GPU_HOURS)
    wanted = {name: FIELDS[name] for name in _FIELDS} | {
        "stated_deadline_date": deadlines.DEADLINE_DATE.typed,
        "stated_pool": hardware.POOL.typed,
        "stated_gpus_per_node": hardware.GPUS_PER_NODE.typed,
        "stated_status": progress.STATUS.typed,
        "is_unscheduled": lines.IS_RESERVE | workload.IS_MONEY_ONLY,
        "places": costs.PLACES,
        "has_fixed_size": workload.IS_RESERVATION | given(costs.SHARED_NODES),
        "is_over": progress.IS_OVER,
        "cost_of_hours": costs.COMPUTE_COST + first_of(energy.ELECTRICITY_COST, 0),
        "share_done": smaller(1, first_of(when(progress.IS_OVER, 1), progress.PERCENT_DONE / 100, share_spent, 0)),
        "block_gpu_hours": progress.BLOCK_HOURS,
        "paid_gpu_hours": first_of(progress.PAID_HOURS_AT_COMPLETION, costs.TOTAL_GPU_HOURS),
        "extrapolated_gpu_hours": progress.EXTRAPOLATED_HOURS,
        "unplaced_gpu_hours": first_of(
            when(progress.IS_OVER, 0), when(lines.IS_RESERVE, fixed_hours), CONTINGENCY.hours, 0
        ),
        **{each.name: each for each in CHARGED.values()},
    }
    labels = {columns.label(header): column for header, column in label_columns(results).items()}
    return pl.concat(results.chunks(wanted, "Calculating", labels)).rename(labels)
