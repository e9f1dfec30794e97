"""An allocation in words and tables. The terminal, the report and the workbook all tell this."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from trainbudget_batch.allocation import sentences
from trainbudget_batch.allocation.plan import AllocationPlan
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.registry import FIELDS

NO_TEAM = "No team"
_QUOTA_UNITS = {"gpu_hours": "GPU-hours", "node_hours": "node-hours"}
_ONLY_OF_RUNS = ("nodes", "gpu_count", "parameters_b", "tokens_b", "mfu_percent", "elapsed_days")
_TEXT, _AMOUNT, _WHOLE = Display.TEXT, Display.AMOUNT, Display.WHOLE
Heading = tuple[str, str, Display]
"""A column's header, its name in the frame, and how it is shown."""


@dataclass(frozen=True)
class Listing:
    title: str
    frame: pl.DataFrame
    headings: list[Heading]
    ends_in_sum: bool = False


def _listing(title: str, frame: pl.DataFrame, headings: Sequence[Heading], ends_in_sum: bool = False) -> Listing:
    """Without the columns that the file does not use."""
    used = [
        each
        for each in headings
        if each[1] in frame.columns and (frame.is_empty() or frame[each[1]].is_not_null().any())
    ]
    return Listing(title, frame, used, ends_in_sum)


class AllocationStory:
    def __init__(self, plan: AllocationPlan) -> None:
        self.plan, self.results = plan, plan.results
        self._currency = plan.results.currency
        self.totals = plan.results.totals or {}

    def _fields(self, *names: str) -> list[Heading]:
        return [(FIELDS[name].header(self._currency), name, FIELDS[name].display) for name in names]

    @property
    def run_count(self) -> int:
        return self.plan.schedule.height + self.plan.unscheduled.height

    @property
    def verdict(self) -> str:
        return sentences.verdict(self.plan)

    @property
    def is_good_news(self) -> bool:
        return self.plan.fits and self.results.complete and self.plan.reserves["covered"].all()

    @property
    def idle_notes(self) -> list[tuple[bool, str]]:
        """For work outside the schedule: whether the idle hours cover it, and that in words."""
        return [(row["covered"], sentences.reserve(row)) for row in self.plan.reserves.iter_rows(named=True)]

    def _pool(self) -> list[Heading]:
        return [("Pool", "pool", _TEXT)] if self.plan.pools.height > 1 else []

    def _demand(self) -> list[Heading]:
        return [
            *self._fields("total_gpu_hours", "node_hours", "total_cost", "total_energy_kwh"),
            ("Share (%)", "share_percent", _AMOUNT),
        ]

    def _with_sum(self, frame: pl.DataFrame, key: str) -> pl.DataFrame:
        if frame.height < 2:
            return frame
        sums = {name: value for name, value in self.totals.items() if name in frame.columns}
        sums |= {name: int(frame[name].sum()) for name in ("scheduled", "left_out") if name in frame.columns}
        whole = {key: "All" if self.results.complete else "All (incomplete)", **sums, "share_percent": 100.0}
        return pl.concat([frame, pl.DataFrame([whole], frame.schema)])

    @cached_property
    def teams(self) -> Listing:
        plan = self.plan
        frame = plan.teams
        for name, runs in (("scheduled", plan.schedule), ("left_out", plan.unscheduled)) if plan.has_pools else ():
            counts = runs.group_by("team").len(name)
            frame = frame.join(counts, on="team", how="left", nulls_equal=True, maintain_order="left").with_columns(
                pl.col(name).fill_null(0)
            )
        over = pl.col("over_quota")
        status = (
            pl.when(over)
            .then(pl.lit("over"))
            .when(~over)
            .then(pl.lit("within"))
            .when(pl.col("quota").is_not_null())
            .then(pl.lit("cannot be checked"))
        )
        frame = frame.with_columns(
            pl.col("team").fill_null(NO_TEAM),
            pl.col("quota_unit").replace({**_QUOTA_UNITS, "cost": self._currency}),
            status=status,
        )
        headings = [
            ("Team", "team", _TEXT),
            *self._demand(),
            ("Quota", "quota", _AMOUNT),
            ("Quota in", "quota_unit", _TEXT),
            ("Quota used (%)", "quota_used_percent", _AMOUNT),
            ("Against quota", "status", _TEXT),
            ("Runs scheduled", "scheduled", _WHOLE),
            ("Runs left out", "left_out", _WHOLE),
        ]
        return _listing("Demand by team", self._with_sum(frame, "team"), headings, frame.height > 1)

    @property
    def accelerators(self) -> Listing:
        frame = self.plan.accelerators.with_columns(pl.col("gpu").fill_null("No GPU named"))
        headings = [
            ("Accelerator", "gpu", _TEXT),
            *self._demand(),
            ("Capacity (GPU-hours)", "capacity_gpu_hours", _AMOUNT),
            ("Demand (% of capacity)", "demand_percent", _AMOUNT),
        ]
        return _listing("Demand by accelerator", self._with_sum(frame, "gpu"), headings, frame.height > 1)

    @property
    def pools(self) -> Listing:
        headings = [
            ("Pool", "name", _TEXT),
            ("GPU", "gpu", _TEXT),
            ("GPUs", "gpu_count", _WHOLE),
            ("Spare", "spare_gpus", _WHOLE),
            ("Days", "days", Display.EXACT),
            ("Capacity (GPU-hours)", "capacity_gpu_hours", _AMOUNT),
            ("Scheduled (GPU-hours)", "scheduled_gpu_hours", _AMOUNT),
            ("In use (%)", "utilization_percent", _AMOUNT),
        ]
        return _listing("Use of the pools", self.plan.pools, headings)

    @property
    def months(self) -> Listing:
        headings = [
            ("Month", "month", _TEXT),
            *self._pool(),
            ("GPU-hours", "gpu_hours", _AMOUNT),
            ("Node-hours", "node_hours", _AMOUNT),
            ("Capacity (GPU-hours)", "capacity_gpu_hours", _AMOUNT),
            ("In use (%)", "utilization_percent", _AMOUNT),
        ]
        return _listing("Use by month", self.plan.months, headings)

    @property
    def gpus_in_use(self) -> Listing:
        headings = [
            *self._pool(),
            ("From day", "day", _AMOUNT),
            ("GPUs in use", "gpus_in_use", _WHOLE),
            ("Usable GPUs", "usable_gpus", _WHOLE),
        ]
        return _listing("GPUs in use", self.plan.gpus_in_use, headings)

    @cached_property
    def run_types(self) -> pl.DataFrame:
        """Fixed work has no model, width or length, whatever defaults it took."""
        is_run = pl.col("fixed_gpu_hours").is_null()
        return self.plan.rows.with_columns(pl.when(is_run).then(pl.col(name)) for name in _ONLY_OF_RUNS)

    @property
    def justification(self) -> Listing:
        rows = self.run_types
        headings = [
            ("Run type", "name", _TEXT),
            *([("Team", "team", _TEXT)] if self.plan.teams.height > 1 else []),
            *([("GPU", "gpu", _TEXT)] if rows["gpu"].n_unique() > 1 else []),
            ("Runs", "runs", _WHOLE),
            *self._fields("nodes"),
            *([("GPUs", "gpu_count", _WHOLE)] if rows["nodes"].null_count() > rows["gpu_count"].null_count() else []),
            *self._fields("parameters_b", "tokens_b", "mfu_percent", "steps", "seconds_per_step", "elapsed_days"),
            *self._fields("lost_time_percent", "contingency_percent", "total_gpu_hours", "node_hours"),
        ]
        return _listing("Justification", self._with_sum(rows, "name"), headings, rows.height > 1)

    @property
    def schedule(self) -> Listing:
        frame = self.plan.schedule.sort("start_day", maintain_order=True).with_columns(pl.col(pl.Date).cast(pl.String))
        frame = frame.with_columns(label=run_label(self.plan), length=pl.col("end_day") - pl.col("start_day"))
        headings = [
            ("Run", "label", _TEXT),
            ("Team", "team", _TEXT),
            ("Priority", "priority", _WHOLE),
            *self._pool(),
            ("GPUs held", "gpu_count", _WHOLE),
            ("Start day", "start_day", _AMOUNT),
            ("End day", "end_day", _AMOUNT),
            ("Days", "length", _AMOUNT),
            ("Deadline (day)", "deadline_days", _AMOUNT),
            ("First date", "start_date", _TEXT),
            ("Last date", "end_date", _TEXT),
            ("GPU-hours", "gpu_hours", _AMOUNT),
        ]
        return _listing("Schedule", frame, headings)

    @cached_property
    def left_out(self) -> Listing:
        """A row for each scenario, the highest priority first."""
        groups = self.plan.unscheduled.group_by("name", maintain_order=True).agg(pl.all().first(), runs=pl.len())
        groups = groups.sort("priority", nulls_last=True, maintain_order=True)
        frame = groups.with_columns(advice=pl.Series(sentences.advice(self.plan, groups.to_dicts()), dtype=pl.String))
        headings = [
            ("Scenario", "name", _TEXT),
            ("Team", "team", _TEXT),
            ("Priority", "priority", _WHOLE),
            ("Runs", "runs", _WHOLE),
            ("Why", "reason", _TEXT),
            ("What would make it fit", "advice", _TEXT),
        ]
        return _listing("Left out", frame.drop("fixes", "unconfirmed_fixes"), headings)


def run_label(plan: AllocationPlan) -> pl.Expr:
    repeated = plan.rows.filter(pl.col("runs") > 1)["name"]
    return pl.when(pl.col("name").is_in(repeated.implode())).then(pl.format("{} #{}", "name", "run")).otherwise("name")
