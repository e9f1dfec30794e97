"""A whole allocation, as tables."""

import datetime
import math
from dataclasses import asdict
from functools import cached_property

import polars as pl

from trainbudget_batch import limits, problems, progress
from trainbudget_batch.allocation import usage
from trainbudget_batch.allocation.demand import accelerator_demand, team_demand, with_one_spelling
from trainbudget_batch.allocation.requests import Requests
from trainbudget_batch.allocation.reserves import reserves
from trainbudget_batch.allocation.schedule import Schedule, plan_schedule
from trainbudget_batch.errors import InputError
from trainbudget_batch.formula.tree import Node, first_of, when
from trainbudget_batch.model import costs, deadlines, hardware, workload
from trainbudget_batch.model.breakdown import CONTINGENCY
from trainbudget_batch.model.display import DAY_ZERO, counted
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.results.batch import Results

_FIELDS = (
    "team", "priority", "gpu", "gpu_count", "gpus_per_node", "runs", "fixed_gpu_hours", "parameters_b", "tokens_b",
    "mfu_percent", "nodes", "steps", "seconds_per_step", "elapsed_days", "earliest_day", "deadline_days", "after",
    "lost_time_percent", "contingency_percent", "total_gpu_hours", "node_hours", "total_cost", "total_energy_kwh",
)  # fmt: skip
_SCHEDULE = {
    "name": pl.String, "run": pl.Int64, "team": pl.String, "pool": pl.String, "gpu_count": pl.Int64,
    "start_day": pl.Float64, "end_day": pl.Float64,
}  # fmt: skip
_FIXES = pl.List(pl.Struct({"target": pl.String, "name": pl.String, "field": pl.String, "value": pl.Float64}))
_UNSCHEDULED = pl.Schema(
    {
        "name": pl.String(),
        "run": pl.Int64(),
        "reason": pl.String(),
        "fixes": _FIXES,
        "unconfirmed_fixes": _FIXES,
        "fixes_searched": pl.Boolean(),
    }
)


class AllocationPlan:
    def __init__(self, results: Results, time_limit: float) -> None:
        name = results.file.name
        if results.kind != "plan":
            raise InputError(
                f"{name}: The file says kind: alternatives, which are never summed. "
                "If all of them are to run, use --kind plan."
            )
        if not (math.isfinite(time_limit) and time_limit >= 0):
            raise InputError(f"--time-limit {time_limit}: Give seconds, 0 or more.")
        if results.checked.grid.size > limits.DOCUMENT_SCENARIOS:
            raise InputError(
                f"{name}: That is over the limit of {limits.DOCUMENT_SCENARIOS:,} scenarios in an allocation. "
                "`trainbudget run` sums more."
            )
        self.results = results
        start = results.program.constants[deadlines.START_DATE.name]
        self.start_date = DAY_ZERO + datetime.timedelta(days=start) if isinstance(start, float) else None
        self.has_pools = not results.file.own_tables["pools"].is_empty()
        self.rows = with_one_spelling(pl.concat(results.chunks(_wanted(), "Calculating")))
        """A scenario each. They are the justification."""
        self._schedule, self.notes = Schedule((), (), optimal=True), list[str]()
        self.blocked: set[str] = set()
        """The scenarios that no search can place until the file is mended."""
        if self.has_pools:
            requests = Requests(results, self.rows)
            self._schedule = plan_schedule(
                requests.pools,
                requests.requests,
                time_limit=time_limit,
                resize=requests.resize,
                progress=progress.report,
            )
            self.blocked = {request.name for request in requests.requests if request.blocked}
            self.notes = [
                f"{run} comes after {work}, which is fixed work and has no place in the schedule. "
                f"Give {run} an earliest_day to leave time for it."
                for run, work in requests.passed_over.items()
            ]
        self.optimal, self.whole_hours = self._schedule.optimal, self._schedule.whole_hours
        demand = team_demand(results, self.rows, self._uncounted_gpus())
        self.teams, self.unchecked_quotas = demand.teams, demand.unchecked
        self.problems = problems.combine([results.problems, *demand.problems])
        teamless = self.rows.filter(pl.col("team").is_null())["name"]
        if len(teamless) and not results.file.own_tables["quotas"].is_empty():
            others = f" and {counted(len(teamless) - 1, 'other scenario')}" if len(teamless) > 1 else ""
            self.notes.insert(0, f"No quota counts {teamless[0]}{others}. Give each scenario a team.")

    def _uncounted_gpus(self) -> dict[str, float]:
        """A scenario that several pools suit has no node size, so its demand leaves out the rest of its last node."""
        held = self.schedule.group_by("name").agg(held=pl.col("gpu_count").max())
        rows = self.rows.filter(pl.col("gpus_per_node").is_null()).join(held, on="name", maintain_order="left")
        short = rows.filter(pl.col("held") > pl.col("gpu_count")).select("name", "gpu_count", "held").rows()
        self.notes += [
            f"{name} holds {held:,} GPUs in whole nodes, but its demand counts {counted(count, 'GPU')}, "
            "since several pools suit it. Give it a pool or gpus_per_node."
            for name, count, held in short
        ]
        return {name: held / count for name, count, held in short}

    @property
    def quotas_hold(self) -> bool:
        return not (self.unchecked_quotas or self.teams["over_quota"].any())

    @property
    def fits(self) -> bool:
        return self.unscheduled.is_empty() and self.quotas_hold

    @cached_property
    def schedule(self) -> pl.DataFrame:
        placed = pl.DataFrame([asdict(each) for each in self._schedule.placements], _SCHEDULE)
        placed = placed.join(
            self.rows.select("name", "elapsed_days", "priority", "deadline_days"), on="name", maintain_order="left"
        )
        placed = placed.with_columns(
            pl.col("priority").cast(pl.Int64), gpu_hours=24 * pl.col("gpu_count") * pl.col("elapsed_days")
        )
        if self.start_date:
            # A run that ends at midnight ends on the day before.
            first, last = (pl.col("start_day") + 1e-9).floor(), (pl.col("end_day") - 1e-9).floor().clip(lower_bound=0)
            dates = {
                name: pl.lit(self.start_date) + pl.duration(days=day.cast(pl.Int64))
                for name, day in (("start_date", first), ("end_date", last))
            }
            placed = placed.with_columns(**dates)
        return placed.drop("elapsed_days")

    @cached_property
    def unscheduled(self) -> pl.DataFrame:
        rows = [asdict(each) for each in self._schedule.unscheduled]
        for row in rows:
            for key in ("fixes", "unconfirmed_fixes"):
                row[key] = [fix | {"value": float(fix["value"])} for fix in row[key]]
        left_out = pl.DataFrame(rows, _UNSCHEDULED)
        return left_out.join(
            self.rows.select("name", "team", pl.col("priority").cast(pl.Int64)), on="name", maintain_order="left"
        )

    @cached_property
    def pools(self) -> pl.DataFrame:
        pools = self.results.file.own_tables["pools"].with_columns(pl.col("spare_gpus").fill_null(0))
        scheduled = [math.fsum(self.schedule.filter(pool=name)["gpu_hours"]) for name in pools["name"]]
        free, node = pl.col("gpu_count") - pl.col("spare_gpus"), pl.col("gpus_per_node").fill_null(1)
        pools = pools.select(
            "name",
            "gpu",
            pl.col("gpu_count", "spare_gpus", "gpus_per_node").cast(pl.Int64),
            "days",
            usable_gpus=(free // node * node).cast(pl.Int64),
            capacity_gpu_hours=free * 24 * pl.col("days"),
            scheduled_gpu_hours=pl.Series(scheduled, dtype=pl.Float64),
        )
        return pools.with_columns(
            utilization_percent=100 * pl.col("scheduled_gpu_hours") / pl.col("capacity_gpu_hours")
        )

    @cached_property
    def accelerators(self) -> pl.DataFrame:
        return accelerator_demand(self.rows, self.pools)

    @cached_property
    def reserves(self) -> pl.DataFrame:
        return reserves(self.rows, self.pools)

    @cached_property
    def gpus_in_use(self) -> pl.DataFrame:
        return usage.gpus_in_use(self.schedule, self.pools)

    @cached_property
    def months(self) -> pl.DataFrame:
        return usage.use_by_month(self.schedule, self.pools, self.start_date)


def _wanted() -> dict[str, Node]:
    assert CONTINGENCY.hours
    return {name: FIELDS[name] for name in _FIELDS} | {
        "stated_deadline_date": deadlines.DEADLINE_DATE.typed,
        "stated_pool": hardware.POOL.typed,
        "stated_gpus_per_node": hardware.GPUS_PER_NODE.typed,
        "unplaced_gpu_hours": first_of(when(workload.IS_FIXED, costs.TOTAL_GPU_HOURS), CONTINGENCY.hours, 0),
    }
