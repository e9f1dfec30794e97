"""An allocation in words and tables. The terminal, the report and the workbook all tell this."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from trainbudget_batch.allocation.plan import AllocationPlan
from trainbudget_batch.model.display import Display, counted, show
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.results import remarks

NO_TEAM = "No team"
_QUOTA_UNITS = {"gpu_hours": "GPU-hours", "node_hours": "node-hours"}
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
        plan = self.plan
        over = plan.teams.filter("over_quota")["team"].to_list()
        parts = []
        if plan.has_pools:
            left_out = plan.unscheduled.height
            fitting = (
                f"{plan.schedule.height:,} of {counted(self.run_count, 'run')} fit; "
                f"{counted(left_out, 'is', 'are')} left out."
            )
            parts.append(fitting if left_out else f"Every run fits: {self.run_count:,} in all.")
            if left_out:
                parts.append(
                    "No schedule does better by priority."
                    if plan.optimal
                    else "The search ended early, so this is not proven best."
                )
        elif self.totals.get("total_gpu_hours") is not None:
            hours = [
                f"{show(self.totals[name])} {unit}"
                for name, unit in (("node_hours", "node-hours"), ("total_gpu_hours", "GPU-hours"))
                if self.totals[name] is not None
            ]
            parts.append(f"The request is for {', or '.join(hours)}.")
        if over:
            parts.append(f"Over quota: {', '.join(over[:8])}{' and others' if len(over) > 8 else ''}.")
        elif not plan.quotas_hold:
            parts.append("A quota cannot be checked.")
        elif plan.teams["quota"].is_not_null().any():
            parts.append("Every quota holds.")
        return " ".join([*parts, *filter(None, [remarks.incomplete(self.results)])])

    @property
    def idle_notes(self) -> list[tuple[bool, str]]:
        """For each accelerator with work outside the schedule: whether the idle hours cover it, and that in words."""
        return [
            (
                row["idle_covers_unplaced"],
                f"Contingency and fixed work need {show(row['unplaced_gpu_hours'])} "
                f"GPU-hours{' of ' + row['gpu'] if row['gpu'] else ''} outside the schedule. "
                f"The {show(row['idle_gpu_hours'])} idle GPU-hours "
                f"{'cover' if row['idle_covers_unplaced'] else 'do not cover'} them.",
            )
            for row in self.plan.accelerators.drop_nulls("idle_covers_unplaced").iter_rows(named=True)
        ]

    def _demand(self) -> list[Heading]:
        return [
            *self._fields("total_gpu_hours", "node_hours", "total_cost", "total_energy_kwh"),
            ("Share (%)", "share_percent", _AMOUNT),
        ]

    def _with_sum(self, frame: pl.DataFrame, key: str) -> pl.DataFrame:
        if frame.height < 2:
            return frame
        sums = {name: value for name, value in self.totals.items() if name in frame.columns}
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
            ("Pool", "pool", _TEXT),
            ("GPU-hours", "gpu_hours", _AMOUNT),
            ("Node-hours", "node_hours", _AMOUNT),
            ("Capacity (GPU-hours)", "capacity_gpu_hours", _AMOUNT),
            ("In use (%)", "utilization_percent", _AMOUNT),
        ]
        return _listing("Use by month", self.plan.months, headings)

    @property
    def gpus_in_use(self) -> Listing:
        headings = [
            ("Pool", "pool", _TEXT),
            ("From day", "day", _AMOUNT),
            ("GPUs in use", "gpus_in_use", _WHOLE),
            ("Usable GPUs", "usable_gpus", _WHOLE),
        ]
        return _listing("GPUs in use", self.plan.gpus_in_use, headings)

    @property
    def justification(self) -> Listing:
        rows = self.plan.rows
        headings = [
            ("Run type", "name", _TEXT),
            *([("Team", "team", _TEXT)] if self.plan.teams.height > 1 else []),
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
            ("Pool", "pool", _TEXT),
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
        frame = groups.with_columns(
            advice=pl.Series([_advice(row) for row in groups.iter_rows(named=True)], dtype=pl.String)
        )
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


def _advice(row: dict[str, Any]) -> str:
    def in_words(fixes: list[dict[str, Any]]) -> str:
        return "; or ".join(
            f"{fix['field']}: {fix['value']:.10g}"
            + (
                f" for the pool {fix['name']}"
                if fix["target"] == "pool"
                else ""
                if fix["name"] == row["name"]
                else f" for {fix['name']}"
            )
            for fix in fixes
        )

    parts = [f"Set {in_words(row['fixes'])}."] if row["fixes"] else []
    if row["unconfirmed_fixes"]:
        parts.append(
            f"A schedule exists with {in_words(row['unconfirmed_fixes'])}, "
            "though a new search may need a higher --time-limit to find it."
        )
    if parts:
        return " ".join(parts)
    return (
        "No single change of GPUs or deadline does."
        if row["fixes_searched"]
        else "Not searched: mend the cause, or raise --time-limit."
    )
