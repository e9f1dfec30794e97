"""A plan's cost and hours over time."""

from collections.abc import Iterator

import polars as pl

from trainbudget_batch.ledger.budget import LINE, SUBTOTAL, Budget
from trainbudget_batch.ledger.entries import IDLE
from trainbudget_batch.model.display import Display, plural
from trainbudget_batch.model.money.charges import CONTINGENCY
from trainbudget_batch.output.listings import Listing, listing, with_row
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.report.time_plot import TimeAxis, TimePlot, as_columns, as_steps, time_plot
from trainbudget_batch.output.sections import Section
from trainbudget_batch.schedule.calendar import Period

_MOST_MONTHS = 12
_ACCRUED = "A line with * has closed months with no invoice, which count as planned."
_NEGATIVE_IDLE = (
    "Lines pay their pool's average price for each hour. In a month of full use, that can be more than the pool costs, "
    "and its idle commitment is then below 0."
)
_LATE_CONTINGENCY = "Contingency takes the first idle hours after its line starts, so it can fall after the line's end."
_IN_THOUSANDS_FROM = 10_000_000
_CASH = "Cost falls when GPUs are used or committed. Cash is what is paid out, so a prepayment or purchase comes first."


def _undated(story: PlanStory) -> str:
    return "Left out" if story.option.left_out else "No date"


def spend_listing(story: PlanStory, per: Period) -> Listing:
    spend = story.option.spend_by(per)
    sums = {name: spend[name].sum() for name in spend.columns[1:] if spend[name].count()}
    hours, units = (round(sums.get(name, 0), 6) for name in ("gpu_hours", "billed_units"))
    frame = with_row(spend, sums | {per: story.total_label})
    headings = [
        (per.capitalize(), per, Display.TEXT),
        *[story.money_heading(story.baseline, "planned_expense")] * story.has_cost,
        *[story.money_heading("Spent cost", "actual_expense")] * story.ledger.has_progress,
        (story.heading(story.cost)[0], "expense", Display.MONEY),
        *[story.money_heading("Cash paid out", "cash")] * ((spend["cash"] - spend["expense"]).abs() >= 0.005).any(),
        *[(story.heading(story.hours)[0], "gpu_hours", Display.AMOUNT)] * bool(hours and hours != units),
        story.heading("spent_units"),
        (story.heading(story.units)[0], "billed_units", Display.AMOUNT),
    ]
    return listing(f"By {per}", frame.with_columns(pl.col(per).fill_null(_undated(story))), headings, ends_in_sum=True)


def _budget_rows(story: PlanStory, budget: Budget) -> pl.DataFrame:
    """A group of one line needs no subtotal."""
    line = pl.col("line") + pl.when("is_accrued").then(pl.lit(" *")).otherwise(pl.lit(""))
    rows = budget.table().filter((pl.col("level") != SUBTOTAL) | (pl.len().over("group") > 2))
    return rows.with_columns(label=pl.coalesce(line, "Subtotal: " + pl.col("group"), pl.lit(story.total_label)))


def _comparison(story: PlanStory, budget: Budget) -> Listing:
    headings = [
        ("Line", "label", Display.TEXT),
        story.money_heading(f"Budget: {story.baseline.lower()}", "budget"),
        *[story.money_heading("Actual: spent cost", "actual")] * story.ledger.has_progress,
        story.money_heading(f"Forecast: {story.cost_name}", "forecast"),
        story.money_heading("Variance", "variance"),
    ]
    return listing("Budget against forecast", _budget_rows(story, budget), headings, ends_in_sum=True)


def _grid(story: PlanStory, budget: Budget, per: Period) -> Listing:
    """A row for each line, and a column for each period."""
    cells = (
        budget.table(per).filter(pl.col("forecast").abs() >= 0.005).with_columns(pl.col(per).fill_null(_undated(story)))
    )
    periods = [*story.option.spend_by(per)[per].fill_null(_undated(story))]
    rows = _budget_rows(story, budget).filter((pl.col("forecast") != 0) | (pl.col("level") != LINE))
    rows = rows.join(cells.pivot(per, on_columns=periods, index="row", values="forecast"), on="row", how="left")
    title = f"{story.cost_name.capitalize()} by line and {per} ({story.currency})"
    if (rows["forecast"].abs() >= _IN_THOUSANDS_FROM).any():
        rows, title = rows.with_columns(pl.col(pl.Float64) / 1_000), f"{title[:-1]} thousands)"
    headings = [("Line", "label", Display.TEXT), *((each, each, Display.WHOLE) for each in periods)]
    return Listing(title, rows.sort("row"), [*headings, ("Total", "forecast", Display.WHOLE)], ends_in_sum=True)


def _explanations(story: PlanStory, budget: Budget) -> list[str]:
    pieces = budget.pieces.filter(pl.col("basis").is_in(story.ledger.outlook))
    holds = {
        _ACCRUED: budget.table()["is_accrued"].any(),
        _NEGATIVE_IDLE: (
            pieces.filter(kind=IDLE).group_by("line", "period").agg(pl.sum("expense"))["expense"] <= -1
        ).any(),
        _LATE_CONTINGENCY: pieces.filter(kind=CONTINGENCY.kind)["pool"].count(),
    }
    return [text for text, applies in holds.items() if applies]


def section(story: PlanStory) -> Section | None:
    months, budget = story.option.spend.drop_nulls("month"), story.budget
    tables = [_comparison(story, budget)] if budget and budget.compares else []
    sentences = _explanations(story, budget) if budget else []
    if months.height < (1 if story.is_request else 2):
        return Section("months", "Budget", sentences, tables) if tables else None
    per: Period = "month" if months.height <= _MOST_MONTHS else "quarter"
    tables.append(_grid(story, budget, per) if budget else spend_listing(story, per))
    return Section("months", "Months", sentences, tables, _chart(story, months))


def cash_and_hours(story: PlanStory) -> Section | None:
    if (months := story.option.spend["month"].count()) < 2:
        return None
    tables = [*([spend_listing(story, "quarter")] if months > 3 else []), spend_listing(story, "month")]
    sentences = [_CASH] * ("cash" in tables[0].columns)
    return Section("spend", "Totals by quarter and month", sentences, tables, is_folded=True)


def _chart(story: PlanStory, months: pl.DataFrame) -> Iterator[TimePlot]:
    edges = story.calendar.month_starts[: months.height + 1].tolist()
    if len(edges) <= months.height:
        return  # The plan runs past the last month of the calendar.
    in_money = story.measure == story.cost
    total, column = (story.units, "billed_units") if "billed_units" in months else (story.hours, "gpu_hours")
    name = story.heading(story.cost if in_money else total)[0].partition(" (")[0]
    curves = [(name, "area s0", as_columns(edges, months["expense" if in_money else column]))]
    if in_money and story.ledger.has_progress:
        curves.append(("Spent cost", "area solid s0", as_columns(edges, months["actual_expense"])))
    if in_money and "planned_expense" in months.columns:
        levels = list(zip(edges, [*months["planned_expense"], 0.0], strict=False))
        curves.append((story.baseline, "s1", as_steps(levels)))
    axis = TimeAxis(edges[0], edges[-1], story.calendar.start)
    axis.name_columns(edges)
    unit = story.currency if in_money else plural(story.option.billing_unit or "GPU-hour")
    yield time_plot(f"{'Cost' if in_money else unit[0].upper() + unit[1:]} in each month", "", axis, unit, curves)
