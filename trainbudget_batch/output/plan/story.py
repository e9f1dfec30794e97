"""What the sentences and sections of a plan share: its figures under their names, and its rows."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import polars as pl

from trainbudget_batch.ledger.entries import PLANNED
from trainbudget_batch.ledger.ledger import EXTRA
from trainbudget_batch.ledger.option import Option
from trainbudget_batch.model.display import capitalised, plural
from trainbudget_batch.model.money.charges import CONTINGENCY
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.model.time.deadlines import DEADLINE_DATE
from trainbudget_batch.output.listings import Listing, planned_name
from trainbudget_batch.output.sections import Headline, Story
from trainbudget_batch.results.batch import Results
from trainbudget_batch.schedule.records import unit_of_quota

MOST_LINES = 2_000
_PLANNED = ("total_cost", "total_gpu_hours", "node_hours", "total_energy_kwh", "co2_tonnes")
_OF_ROWS = ("gpu", "gpu_count", "gpus_per_node", "runs", "gpus_for_deadline", "priority")

NO_TEAM = "No team"


class PlanStory(Story):
    def __init__(self, results: Results, option: Option | None = None) -> None:
        """Of the best option, unless another is given."""
        super().__init__(results)
        self.option = option or results.best
        self.ledger, self.calendar, self.budget = self.option.ledger, self.option.calendar, self.option.budget
        self.cost, self.hours = self.ledger.headline
        """The names of the two main totals: at completion once there is progress, and before that as planned."""
        self.cost_name = "cost at completion" if self.ledger.has_progress else "planned cost"
        self.has_cost = self.option.sums[self.cost] is not None
        self.units = "billed_units_at_completion" if self.ledger.has_progress else "billed_units"
        self.is_request = bool(self.ledger.billing_units) and not (self.has_cost or self.ledger.has_progress)
        self.measure = self.cost if self.option.sums[self.cost] else self.hours
        self.bills_gpu_hours = self.option.sums.get(self.units) == self.option.sums[self.hours]
        """Whether its centre's unit says nothing that the GPU-hours do not."""
        self.is_approved = bool(self.option.setting.approved and self.budget)
        self.baseline = "Approved cost" if self.is_approved else "Planned cost"
        """The name of the cost that a variance is measured from."""
        self.when = ("start_date", "end_date") if self.calendar.start else ("start_day", "end_day")
        unit = "units" if results.options else plural(self.option.billing_unit or "unit")
        unit = f"billed {unit}" if unit == "node-hours" or (unit == "GPU-hours" and not self.bills_gpu_hours) else unit
        self.labels |= {name: planned_name(FIELDS[name].label) for name in _PLANNED} | {
            "billed_units": f"Planned {unit}",
            "billed_units_at_completion": f"{capitalised(unit)} at completion",
            "spent_units": f"Spent {unit}",
            "spent_cost": "Spent cost",
            "idle_cost": "Idle commitment",
        }

    @property
    def has_contingency(self) -> bool:
        return CONTINGENCY.kind in self.ledger.entries["kind"]

    def figure(self, total: str) -> Headline:
        return self.headline(total, self.option.sums.get(total))

    def unit_of(self, quota: dict[str, Any]) -> str:
        return unit_of_quota(quota["quota_unit"], quota.get("billing_unit"), self.currency)

    def days_in_words(self, ends: Iterable[float | None]) -> pl.Series:
        return pl.Series([self.calendar.words(day, is_end=True) if day else None for day in ends], dtype=pl.String)

    def without_option(self, column: str) -> pl.Expr:
        """A line's name, where all that is shown is of one option."""
        return pl.col(column).str.strip_suffix(f", {self.option.name}" if self.results.options else "")

    def sizes_tried(self, pool: str) -> dict[int, float]:
        """The plan's cost at each, if the pool's size is auto."""
        curve = self.results.commitment_curve
        own = curve.filter(option=self.option.name) if self.results.options else curve
        return dict(own.filter(pool=pool).select("gpu_count", pl.col("total_cost").fill_null(0)).rows())

    @property
    def main_totals(self) -> list[str]:
        """The figures of every table of lines or subtotals."""
        money, hours = ["total_cost"], ["total_gpu_hours"]
        if self.ledger.has_progress:
            # Beside an approved cost, the planned one would be a third total.
            money = [*money[self.is_approved :], "spent_cost", self.cost] if self.has_cost else []
            hours += ["spent_gpu_hours", self.hours]
        has_units = self.ledger.billing_units and (self.results.options or not self.bills_gpu_hours)
        return money + hours * bool(self.option.sums[self.hours] or not money) + [self.units] * bool(has_units)

    @cached_property
    def node_hours(self) -> dict[str | None, float]:
        """By accelerator."""
        return {gpu: hours for gpu, sums in self.option.by_accelerator.items() if (hours := sums["node_hours"])}

    @cached_property
    def totals(self) -> dict[str, float | None]:
        """A node-hour of one accelerator is not worth one of another, so they have no total."""
        return self.option.sums | ({} if len(self.node_hours) == 1 else {"node_hours": None})

    @property
    def total_label(self) -> str:
        label = "The whole plan" if self.results.selection.drops_rows else "Total"
        return label if self.results.complete else f"{label} (incomplete)"

    def with_total(self, table: Listing, **figures: float | None) -> Listing:
        """Its last row has the plan's totals, except where other `figures` are given."""
        return table.with_sum(self.totals | figures | {table.columns[0]: self.total_label})

    def line_rows(self, *names: str) -> pl.DataFrame:
        """The first selected lines with those fields and their labels, then what is in no line, as idle GPUs are."""
        results, fields = self.results, [FIELDS[name] for name in names if name in FIELDS]
        rows = results.rows(results.first_positions(MOST_LINES), fields, results.typed.labels.values())
        sums = self.option.plan.ledger.sums("name")
        sums = sums.select("option", "name", EXTRA, *(name for name in names if name in sums.columns))
        rows = pl.concat([rows, sums.clear()], how="diagonal").update(sums.drop_nulls("name"), on="name")
        label = pl.format("{}, {}", EXTRA, "option") if results.options else pl.col(EXTRA)
        extra = sums.drop_nulls(EXTRA).with_columns(pl.col(pl.Float64).replace(0, None), name=label)
        return pl.concat([rows, extra.filter(pl.any_horizontal(pl.col(pl.Float64).abs() >= 0.005))], how="diagonal")

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The lines that the schedule knows, with their counts of `runs` that are `placed` and `left_out`."""
        lines = self.ledger.lines if self.option.timetable else self.ledger.lines.clear()
        wanted = {name: FIELDS[name] for name in _OF_ROWS} | {"stated_deadline_date": DEADLINE_DATE.typed}
        rows = self.results.checked.rows(lines["position"], wanted).hstack(lines.select("team", "deadline_days"))
        missing = pl.DataFrame({"name": [run.name for run in self.option.left_out]}, {"name": pl.String})
        for count, places in (("places", self.option.schedule), ("places_missing", missing)):
            rows = rows.join(places.group_by("name").len(count), on="name", how="left", maintain_order="left")
        # Runs that share a node have one place between them.
        found, lacking = pl.col("places").fill_null(0), pl.col("places_missing").fill_null(0)
        runs = pl.when(found + lacking > 0).then("runs").otherwise(0).cast(pl.Int64)
        left_out = (runs * lacking / (found + lacking).clip(1)).ceil().cast(pl.Int64)
        return rows.with_columns(left_out=left_out, placed=runs - left_out, shares_nodes=runs > found + lacking)

    @cached_property
    def spans(self) -> pl.DataFrame:
        """When each line's work goes on, or its money is due if it has no work, and the `gpus` that it holds then."""
        days, hours = pl.col("end") - pl.col("start"), pl.col("gpu_hours")
        entries = self.ledger.with_keys("name", "is_money_only", "status").drop_nulls(["name", "start"])
        is_work = pl.col("basis").is_in(self.ledger.outlook) & (hours > 0) & (pl.col("kind") != CONTINGENCY.kind)
        is_due = (pl.col("basis") == PLANNED) & (pl.col("expense") != 0) & pl.col("status").ne_missing("cancelled")
        entries = entries.filter(pl.when("is_money_only").then(is_due).otherwise(is_work))
        moved = self.ledger.lines.filter("is_money_only", pl.any_horizontal(pl.col(r"^.*\.stretch$") != 1))
        if moved.height and (placing := self.option.plan.placing):
            now = placing.current[self.option.name].spans.join(moved, on="name", how="semi")
            entries = entries.update(now["name", "start", "end"], on="name")
        gpus = pl.when(days > 0).then(hours / 24 / days).otherwise(0.0)
        entries = entries.sort("position", maintain_order=True)
        return entries.select("name", pl.col("team").fill_null(NO_TEAM), "pool", "start", "end", hours, gpus=gpus)
