"""The verdict, the notes and the tables of an allocation."""

from functools import cached_property

import polars as pl

from trainbudget_batch.ledger.ledger import EXTRA
from trainbudget_batch.ledger.option import Option
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.model.time.deadlines import DEADLINE_DATE
from trainbudget_batch.output import money
from trainbudget_batch.output.allocation import sentences
from trainbudget_batch.output.allocation.fixes import Advice
from trainbudget_batch.output.allocation.moves import moves_frame, moves_listing, moves_sentence, run_label
from trainbudget_batch.output.allocation.progress import ProgressStory
from trainbudget_batch.output.allocation.proposal import node_hours_apart, other_needs
from trainbudget_batch.output.allocation.reasons import QUOTA_UNITS
from trainbudget_batch.output.allocation.runs import unscheduled_frame
from trainbudget_batch.output.listings import NO_TEAM, Heading, Listing, listing
from trainbudget_batch.results.batch import Results

_FIELDS = (
    "gpu", "gpu_count", "gpus_per_node", "runs", "fixed_gpu_hours", "parameters_b", "tokens_b", "mfu_percent", "nodes",
    "steps", "seconds_per_step", "elapsed_days", "lost_time_percent", "contingency_percent", "total_gpu_hours",
    "node_hours", "total_cost", "status", "percent_done", "spent_gpu_hours", "gpu_hours_at_completion",
    "cost_at_completion",
)  # fmt: skip
_ONLY_OF_RUNS = ("nodes", "gpu_count", "parameters_b", "tokens_b", "mfu_percent", "elapsed_days")
_TEXT, _AMOUNT, _WHOLE = Display.TEXT, Display.AMOUNT, Display.WHOLE
_QUOTA = [
    ("Quota", "quota", _AMOUNT),
    ("Quota in", "quota_unit", _TEXT),
    ("Quota used (%)", "quota_used_percent", _AMOUNT),
    ("Against quota", "status", _TEXT),
]


class AllocationStory:
    def __init__(self, results: Results, plan: Option) -> None:
        self.plan, self.results = plan, results
        self._currency, self.totals, self.problems = results.currency, plan.sums, results.problems
        self.notes = list(plan.plan.notes)
        self.unscheduled = unscheduled_frame(plan)
        reasons = dict(self.unscheduled.select("name", "reason").rows())
        self.moves_frame = None if plan.moves is None else moves_frame(plan.moves, reasons, plan.calendar)

    @cached_property
    def rows(self) -> pl.DataFrame:
        """One row per scenario; the source of the justification table."""
        wanted = {name: FIELDS[name] for name in _FIELDS} | {"stated_deadline_date": DEADLINE_DATE.typed}
        lines = self.plan.ledger.lines.select("position", "team", "is_unscheduled")
        return self.results.checked.rows(lines["position"], wanted).with_columns(lines.drop("position"))

    @cached_property
    def progress(self) -> ProgressStory | None:
        return ProgressStory(self.plan, self.rows) if self.plan.sums.get("spent_gpu_hours") or self.plan.usage else None

    @property
    def _repeated(self) -> list[str]:
        return self.rows.filter(pl.col("runs") > 1)["name"].to_list()

    def _fields(self, *names: str) -> list[Heading]:
        return [(FIELDS[name].header(self._currency), name, FIELDS[name].display) for name in names]

    @property
    def run_count(self) -> int:
        return self.plan.schedule.height + self.unscheduled.height

    @property
    def verdict(self) -> str:
        moved = [] if self.moves_frame is None else [moves_sentence(self.moves_frame)]
        return " ".join([sentences.verdict(self.results, self.plan, self.unscheduled), *moved])

    @cached_property
    def moves(self) -> Listing | None:
        """None without an approved schedule."""
        return None if self.moves_frame is None else moves_listing(self.moves_frame, self._repeated)

    @property
    def is_good_news(self) -> bool:
        return self.plan.verdict.fits and self.results.complete and self.plan.reserves["covered"].all()

    @property
    def idle_notes(self) -> list[tuple[bool, str]]:
        """For work outside the schedule: whether the idle hours cover it, and that in words."""
        return [(row["covered"], sentences.reserve(row)) for row in self.plan.reserves.iter_rows(named=True)]

    def _pool(self) -> list[Heading]:
        return [("Pool", "pool", _TEXT)] if self.plan.pools.height > 1 else []

    def _demand(self) -> list[Heading]:
        return [
            *self._fields("total_gpu_hours", "node_hours", "total_cost", "total_energy_kwh"),
            *self._fields("gpu_hours_at_completion", "remaining_gpu_hours", "cost_at_completion"),
            ("Share (%)", "share_percent", _AMOUNT),
        ]

    def _has_sum(self, frame: pl.DataFrame, key: str) -> bool:
        """A lone row's cost is not the plan's where pools add to it."""
        return frame.height > 1 or (key != "name" and frame.height > 0 and bool(self.results.has_priced_pools))

    def _with_sum(self, frame: pl.DataFrame, key: str) -> pl.DataFrame:
        if not self._has_sum(frame, key):
            return frame
        sums = {name: value for name, value in self.totals.items() if name in frame.columns}
        sums |= {name: int(frame[name].sum()) for name in ("scheduled", "left_out") if name in frame.columns}
        if self.plan.has_pools and "granted_gpu_hours" in frame.columns:
            sums["granted_gpu_hours"] = float(frame["granted_gpu_hours"].sum())
        whole = {key: "All" if self.results.complete else "All (incomplete)", **sums, "share_percent": 100.0}
        if not self.plan.has_pools and node_hours_apart(self.plan):
            whole["node_hours"] = None
        extra = self.plan.ledger.sums("team").drop_nulls(EXTRA).filter(pl.col(EXTRA) != "Unplanned", key != "name")
        money = [name for name in ("total_cost", "cost_at_completion") if name in extra.columns]
        beyond = extra.select(pl.col(EXTRA).alias(key), *money).to_dicts()
        return pl.concat([frame, pl.DataFrame([*beyond, whole], frame.schema)])

    @property
    def other_needs(self) -> list[str]:
        return other_needs(self.results, self.plan)

    @property
    def money(self) -> list[Listing]:
        """The commitments and subtotals, then spend by quarter and by month: those that the plan has."""
        spend = self.plan.spend
        periods = (self.plan.spend_by("quarter"), spend) if spend.height else ()
        return [*money.listings(self.results), *(money.spend_listing(each, self._currency) for each in periods)]

    @cached_property
    def teams(self) -> Listing:
        plan = self.plan
        frame = plan.teams
        for name, runs in (("scheduled", plan.schedule), ("left_out", self.unscheduled)) if plan.has_pools else ():
            counts = runs.group_by("team").len(name)
            frame = frame.join(counts, on="team", how="left", nulls_equal=True, maintain_order="left").with_columns(
                pl.col(name).fill_null(0)
            )
        frame = self._with_verdicts(frame).with_columns(pl.col("team").fill_null(NO_TEAM))
        headings = [
            ("Team", "team", _TEXT),
            *self._demand(),
            ("Granted GPU-hours", "granted_gpu_hours", _AMOUNT),
            ("Quota for", "quota_gpu", _TEXT),
            *_QUOTA,
            ("Runs scheduled", "scheduled", _WHOLE),
            ("Runs left out", "left_out", _WHOLE),
        ]
        if not plan.has_pools and node_hours_apart(plan):
            headings = [each for each in headings if each[1] != "node_hours"]
        return listing("Demand by team", self._with_sum(frame, "team"), headings, self._has_sum(frame, "team"))

    def _with_verdicts(self, quotas: pl.DataFrame) -> pl.DataFrame:
        verdict = pl.col("over_quota").replace_strict({True: "over", False: "within"}, default=None)
        return quotas.with_columns(
            pl.col("quota_unit").replace({**QUOTA_UNITS, "cost": self._currency}),
            status=pl.when(pl.col("quota").is_not_null()).then(verdict.fill_null("cannot be checked")),
        )

    @property
    def quotas(self) -> Listing:
        """Empty unless some quota is for one accelerator, since the teams' table shows the others in full."""
        quotas = self.plan.quotas
        frame = self._with_verdicts(quotas if quotas["gpu"].is_not_null().any() else quotas.clear())
        headings = [("Team", "team", _TEXT), ("GPU", "gpu", _TEXT), ("Asked", "asked", _AMOUNT), *_QUOTA]
        return listing("Use of the quotas", frame.with_columns(pl.col("gpu").fill_null("any")), headings)

    @property
    def outages(self) -> Listing:
        away = pl.col("gpu_count").cast(pl.String).fill_null("all: runs pause")
        frame = self.plan.outages.with_columns(pl.col(pl.Date).cast(pl.String), away=away)
        headings = [
            ("Outage of pool", "pool", _TEXT),
            ("GPUs away", "away", _TEXT),
            ("Start day", "start_day", _AMOUNT),
            ("End day", "end_day", _AMOUNT),
            ("First date", "start_date", _TEXT),
            ("Last date", "end_date", _TEXT),
        ]
        return listing("Outages in the schedule", frame, headings)

    @property
    def accelerators(self) -> Listing:
        frame = self.plan.accelerators.with_columns(pl.col("gpu").fill_null("No GPU named"))
        headings = [
            ("Accelerator", "gpu", _TEXT),
            *self._demand(),
            ("Capacity (GPU-hours)", "capacity_gpu_hours", _AMOUNT),
            ("Demand (% of capacity)", "demand_percent", _AMOUNT),
        ]
        return listing("Demand by accelerator", self._with_sum(frame, "gpu"), headings, self._has_sum(frame, "gpu"))

    @property
    def pools(self) -> Listing:
        headings = [
            ("Pool", "name", _TEXT),
            ("GPU", "gpu", _TEXT),
            ("GPUs", "gpu_count", _WHOLE),
            ("Spare", "spare_gpus", _WHOLE),
            ("From day", "available_from", Display.EXACT),
            ("Days", "days", Display.EXACT),
            ("Capacity (GPU-hours)", "capacity_gpu_hours", _AMOUNT),
            ("Scheduled (GPU-hours)", "scheduled_gpu_hours", _AMOUNT),
            ("In use (%)", "utilization_percent", _AMOUNT),
        ]
        return listing("Use of the pools", self.plan.pools, headings)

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
        return listing("Use by month", self.plan.months, headings)

    @property
    def gpus_in_use(self) -> Listing:
        headings = [
            *self._pool(),
            ("From day", "day", _AMOUNT),
            ("GPUs in use", "gpus_in_use", _WHOLE),
            ("Usable GPUs", "usable_gpus", _WHOLE),
        ]
        return listing("GPUs in use", self.plan.gpus_in_use, headings)

    @cached_property
    def run_types(self) -> pl.DataFrame:
        """Fixed work has no model, width or length, whatever defaults it took."""
        is_run = ~pl.col("is_unscheduled").fill_null(False)
        return self.rows.with_columns(pl.when(is_run).then(pl.col(name)) for name in _ONLY_OF_RUNS)

    @cached_property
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
        return listing("Justification", self._with_sum(rows, "name"), headings, rows.height > 1)

    @cached_property
    def schedule(self) -> Listing:
        frame = self.plan.schedule.sort("start_day", maintain_order=True).with_columns(pl.col(pl.Date).cast(pl.String))
        frame = frame.with_columns(label=run_label(self._repeated), length=pl.col("end_day") - pl.col("start_day"))
        deadline = ("Deadline (day)", "deadline_days", _AMOUNT)
        if self.plan.calendar.start:
            dates = [day and self.plan.calendar.words(day, is_end=True) for day in frame["deadline_days"]]
            frame, deadline = (
                frame.with_columns(deadline=pl.Series(dates, dtype=pl.String)),
                ("Deadline", "deadline", _TEXT),
            )
        headings = [
            ("Run", "label", _TEXT),
            ("Team", "team", _TEXT),
            ("Priority", "priority", _WHOLE),
            *self._pool(),
            ("GPUs held", "gpu_count", _WHOLE),
            ("Start day", "start_day", _AMOUNT),
            ("End day", "end_day", _AMOUNT),
            ("Days", "length", _AMOUNT),
            ("First date", "start_date", _TEXT),
            ("Last date", "end_date", _TEXT),
            deadline,
            ("GPU-hours", "gpu_hours", _AMOUNT),
            ("Has started", "has_started", Display.FLAG),
            *((header, column, _TEXT) for header, column in self.plan.labels.items()),
        ]
        return listing("Schedule", frame, headings)

    @cached_property
    def left_out(self) -> Listing:
        """A row for each scenario, the highest priority first."""
        groups = self.unscheduled.group_by("name", maintain_order=True).agg(pl.all().first(), runs=pl.len())
        groups = groups.sort("priority", nulls_last=True, maintain_order=True)
        runs = {run.name: run for run in self.plan.left_out}
        advice = map(Advice(self.plan, self.rows).of, (runs[name] for name in groups["name"])) if runs else ()
        frame = groups.with_columns(advice=pl.Series(list(advice), dtype=pl.String))
        headings = [
            ("Scenario", "name", _TEXT),
            ("Team", "team", _TEXT),
            ("Priority", "priority", _WHOLE),
            ("Runs", "runs", _WHOLE),
            ("Why", "reason", _TEXT),
            ("What would make it fit", "advice", _TEXT),
        ]
        return listing("Left out", frame.drop("fixes", "unconfirmed_fixes"), headings)
