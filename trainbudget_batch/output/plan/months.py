"""A plan's cost and hours over time."""

import datetime
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import polars as pl

from trainbudget_batch.ledger.budget import LINE, SUBTOTAL, Budget
from trainbudget_batch.ledger.entries import IDLE
from trainbudget_batch.model.display import Display, capitalised, plural
from trainbudget_batch.output.listings import MARKED, Listing
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.report.charts import Curve
from trainbudget_batch.output.report.timeline import TimeAxis, TimePlot, as_columns, as_steps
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
    spend = story.option.spend_by(per).with_columns(pl.col(per).fill_null(_undated(story)))
    sums = {name: spend[name].sum() for name in spend.columns[1:] if spend[name].count()}
    named = {
        "planned_expense": story.baseline * story.has_cost,
        "actual_expense": "Spent cost" * story.ledger.has_progress,
        "expense": story.cost_name.capitalize(),
        "cash": "Cash paid out" * ((spend["cash"] - spend["expense"]).abs() >= 0.005).any(),
        "gpu_hours": story.label(story.hours) * bool(sums.get("gpu_hours") and not story.bills_gpu_hours),
        "spent_units": story.label("spent_units"),
        "billed_units": story.label(story.units),
    }
    table = story.table(f"By {per}", spend, per, **{name: label for name, label in named.items() if label})
    return table.with_sum(sums | {per: story.total_label})


def _budget_rows(story: PlanStory, budget: Budget, has_money: pl.Expr) -> pl.DataFrame:
    """A subtotal is of the rows since the last one. There are none if each group has only one line."""
    line = story.without_option("line") + pl.when("is_accrued").then(pl.lit(" *")).otherwise(pl.lit(""))
    is_line, is_subtotal = pl.col("level") == LINE, pl.col("level") == SUBTOTAL
    has_groups = (is_subtotal & (pl.len().over("group") > 2)).any()
    rows = budget.table().filter(has_money | ~is_line).filter(has_groups | ~is_subtotal)
    label = pl.coalesce(line, "Subtotal: " + pl.col("group"), pl.lit(story.total_label))
    return rows.with_columns(is_subtotal.alias(MARKED), name=label)


def _comparison(story: PlanStory, budget: Budget) -> Listing:
    columns = ("name", "budget", *["actual"] * story.ledger.has_progress, "forecast", "variance")
    named = {"budget": f"Budget: {story.baseline.lower()}", "forecast": f"Forecast: {story.cost_name}"}
    named |= {"actual": "Actual: spent cost"} if story.ledger.has_progress else {}
    rows = _budget_rows(story, budget, pl.lit(True))
    return replace(story.table("Budget against forecast", rows, *columns, **named), ends_in_sum=True)


def _grid(story: PlanStory, budget: Budget, per: Period) -> Listing:
    """A row for each line, and a column for each period."""
    cells = budget.table(per).filter(pl.col("forecast").abs() >= 0.005)
    cells = cells.with_columns(pl.col(per).fill_null(_undated(story)))
    periods = [*story.option.spend_by(per)[per].fill_null(_undated(story))]
    rows = _budget_rows(story, budget, pl.col("forecast") != 0)
    rows = rows.join(cells.pivot(per, on_columns=periods, index="row", values="forecast"), on="row", how="left")
    title = f"{story.cost_name.capitalize()} by line and {per} ({story.currency})"
    if (rows["forecast"].abs() >= _IN_THOUSANDS_FROM).any():
        rows, title = rows.with_columns(pl.col(pl.Float64) / 1_000), f"{title[:-1]} thousands)"
    headings = [("Line", "name", Display.TEXT), *((_short(each), each, Display.WHOLE) for each in periods)]
    return Listing(title, rows.sort("row"), [*headings, ("Total", "forecast", Display.WHOLE)], ends_in_sum=True)


def _short(period: str) -> str:
    """Jan 27 for 2027-01, which a narrow column would break at its hyphen."""
    with suppress(ValueError):
        return f"{datetime.date.fromisoformat(f'{period}-01'):%b %y}"
    return period


def _explanations(story: PlanStory, budget: Budget) -> list[str]:
    idle = budget.pieces.filter(pl.col("basis").is_in(story.ledger.outlook), kind=IDLE)
    holds = {
        _ACCRUED: budget.table()["is_accrued"].any(),
        _NEGATIVE_IDLE: (idle.group_by("line", "period").agg(pl.sum("expense"))["expense"] <= -1).any(),
        _LATE_CONTINGENCY: story.has_contingency and story.results.has_priced_pools,
    }
    return list(filter(holds.get, holds))


def section(story: PlanStory) -> Iterator[Section]:
    months, budget = story.option.spend.drop_nulls("month"), story.budget
    tables = [_comparison(story, budget)] if budget and budget.compares else []
    sentences = _explanations(story, budget) if budget else []
    if months.height >= (1 if story.is_request else 2):
        per: Period = "month" if months.height <= _MOST_MONTHS else "quarter"
        tables.append(_grid(story, budget, per) if budget else spend_listing(story, per))
        yield Section("months", "Months", sentences, tables, _chart(story, months))
    elif tables:
        yield Section("months", "Budget", sentences, tables)


def cash_and_hours(story: PlanStory) -> Iterator[Section]:
    """Without a budget, the section Months has one of these two tables already."""
    months = story.option.spend["month"].count()
    wanted: dict[Period, bool] = {
        "quarter": months > 3 and bool(story.budget or months <= _MOST_MONTHS),
        "month": months > (1 if story.budget else _MOST_MONTHS),
    }
    if tables := [spend_listing(story, per) for per in wanted if wanted[per]]:
        heading = f"Totals by {' and '.join(per for per in wanted if wanted[per])}"
        yield Section("spend", heading, [_CASH] * ("cash" in tables[0].columns), tables, is_folded=True)


def _chart(story: PlanStory, months: pl.DataFrame) -> Iterator[TimePlot]:
    edges = story.calendar.month_starts[: months.height + 1].tolist()
    if len(edges) <= months.height:
        return  # The plan runs past the last month of the calendar.
    in_money = story.measure == story.cost
    total, column = (story.units, "billed_units") if "billed_units" in months else (story.hours, "gpu_hours")
    heights = months["expense" if in_money else column]
    curves = [Curve(story.label(story.cost if in_money else total), "area s0", as_columns(edges, heights))]
    if in_money and story.ledger.has_progress:
        curves.append(Curve("Spent cost", "area solid s0", as_columns(edges, months["actual_expense"])))
    if in_money and "planned_expense" in months:
        levels = list(zip(edges, [*months["planned_expense"], 0], strict=True))
        curves.append(Curve(story.baseline, "s1", as_steps(levels)))
    axis = TimeAxis(edges[-1], story.calendar.start).with_columns(edges)
    unit = story.currency if in_money else plural(story.option.billing_unit or "GPU-hour")
    yield TimePlot(f"{'Cost' if in_money else capitalised(unit)} in each month", "", axis, unit, curves)
