"""What the sentences and sections of a plan share: its figures under their names, and its rows."""

from functools import cached_property

import polars as pl

from trainbudget_batch.ledger.budget import Budget
from trainbudget_batch.ledger.entries import PLANNED
from trainbudget_batch.ledger.ledger import UNIT_TOTALS
from trainbudget_batch.ledger.option import Option
from trainbudget_batch.model.display import Display, plural, rounded
from trainbudget_batch.model.money.charges import CONTINGENCY
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.model.time.deadlines import DEADLINE_DATE
from trainbudget_batch.output.columns import planned_name, short_header
from trainbudget_batch.output.listings import NO_TEAM, Heading
from trainbudget_batch.output.plan.moves import moves_frame
from trainbudget_batch.output.plan.reasons import reason
from trainbudget_batch.output.report.live import Live
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.overview import Overview, overview

_UNIT_HEADERS = dict(zip(UNIT_TOTALS, ("Planned {}", "{} at completion", "Spent {}"), strict=True))
_OF_ROWS = ("gpu", "gpu_count", "gpus_per_node", "runs", "gpus_for_deadline", "priority")


class PlanStory:
    def __init__(self, results: Results, option: Option | None = None, known: Overview | None = None) -> None:
        """Of the best option, unless another is given. An overview that is `known` is not worked out again."""
        self._known = known
        self.results, self.option, self.currency = results, option or results.ranked[0], results.currency
        self.ledger, self.calendar = self.option.ledger, self.option.calendar
        self.cost, self.hours = self.ledger.headline
        """The names of the two main totals: at completion once there is progress, and before that as planned."""
        self.cost_name = "cost at completion" if self.ledger.has_progress else "planned cost"
        self.has_cost = self.option.sums[self.cost] is not None
        self.units = "billed_units_at_completion" if self.ledger.has_progress else "billed_units"
        self.is_request = bool(self.ledger.billing_units) and not (self.has_cost or self.ledger.has_progress)
        self.measure = self.cost if self.option.sums[self.cost] else self.hours

    @cached_property
    def overview(self) -> Overview:
        return self._known or overview(self.results)

    @cached_property
    def budget(self) -> Budget | None:
        return Budget.of(self.option)

    @property
    def baseline(self) -> str:
        """The name of the cost that a variance is measured from."""
        return "Approved cost" if self.budget and self.option.setting.approved else "Planned cost"

    def money(self, amount: float | None) -> str:
        return rounded(amount, Display.MONEY, self.currency)

    def figure(self, total: str, is_headline: bool = False) -> Live:
        return Live(FIELDS[total], self.option.sums.get(total), self.currency, is_headline)

    def heading(self, name: str) -> Heading:
        if name in UNIT_TOTALS:
            unit = "units" if self.results.options else plural(self.option.billing_unit or "unit")
            header = _UNIT_HEADERS[name].format(unit)
            return header[0].upper() + header[1:], name, Display.AMOUNT
        if name == "spent_cost":
            return self.money_heading("Spent cost", name)
        display = Display.AMOUNT if name == "spent_gpu_hours" else FIELDS[name].display
        return planned_name(short_header(FIELDS[name], self.currency)), name, display

    def money_heading(self, header: str, name: str) -> Heading:
        return f"{header} ({self.currency})", name, Display.MONEY

    @property
    def main_totals(self) -> list[str]:
        """The figures of every table of lines or subtotals. A centre's unit is left out where it is the GPU-hour."""
        units = self.results.options or self.option.sums.get(self.units) != self.option.sums[self.hours]
        return [*self._money_and_hours, *[self.units] * bool(units and self.ledger.billing_units)]

    @property
    def _money_and_hours(self) -> list[str]:
        if not self.ledger.has_progress:
            return ["total_cost", "total_gpu_hours"][: 2 if self.option.sums[self.hours] else 1]
        hours = ["total_gpu_hours", "spent_gpu_hours", self.hours]
        if not self.has_cost:
            return hours
        # Beside an approved cost, the planned one would be a third total.
        planned = [] if self.budget and self.option.setting.approved else ["total_cost"]
        return [*planned, "spent_cost", self.cost, *(hours if self.option.sums[self.hours] else [])]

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
    def reasons(self) -> dict[str, str]:
        """Why each line that lacks a run does."""
        option = self.option
        obstacles = {run.name: run.obstacle for run in option.left_out}
        counts = self.rows.filter(pl.col("left_out") > 0).select("name", "placed", "runs").rows() if obstacles else []
        return {
            name: reason(obstacles[name], option.optimal, self.calendar, self.currency, (placed, int(runs)))
            for name, placed, runs in counts
        }

    @cached_property
    def moves(self) -> pl.DataFrame | None:
        """None without an approved schedule."""
        return None if self.option.moves is None else moves_frame(self.option.moves, self.reasons, self.calendar)

    @cached_property
    def spans(self) -> pl.DataFrame:
        """When each line's work goes on, or its money is due if it has no work, and the `gpus` that it holds then."""
        days, hours = pl.col("end") - pl.col("start"), pl.col("gpu_hours")
        entries = self.ledger.with_keys("name", "is_money_only", "status").drop_nulls(["name", "start"])
        is_work = pl.col("basis").is_in(self.ledger.outlook) & (hours > 0) & (pl.col("kind") != CONTINGENCY.kind)
        is_due = (pl.col("basis") == PLANNED) & (pl.col("expense") != 0) & pl.col("status").ne_missing("cancelled")
        entries = entries.filter(pl.when("is_money_only").then(is_due).otherwise(is_work))
        gpus = pl.when(days > 0).then(hours / 24 / days).otherwise(0.0)
        entries = entries.sort("position", maintain_order=True)
        return entries.select("name", pl.col("team").fill_null(NO_TEAM), "pool", "start", "end", hours, gpus=gpus)
