"""A report's sections on money: options, commitments, subtotals and spend."""

from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl

from trainbudget_batch.model.display import Display, rounded
from trainbudget_batch.model.money import pools
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.output import money
from trainbudget_batch.output.listings import Listing, as_text, text_columns
from trainbudget_batch.output.report.charts import Bar, BarChart
from trainbudget_batch.results.batch import Results

_ROWS, _BARS = 200, 24
ABOUT = {
    "Options": "The whole plan under each option. An option pays only for the pools that it uses.",
    "Commitments": "A priced pool is paid whether it is used or not. Its scenarios are charged for the hours that "
    "they ask, and the rest is idle. Above its break-even use, it costs less than paying by the hour.",
    "Spend by quarter": "Expense is the cost of what is used or committed in a period. Cash is what is paid out, with "
    "prepayments and purchases in their first month.",
}


def money_tables(listings: Iterable[Listing]) -> list[tuple[Any, ...]]:
    """What templates/money.html shows."""
    return [
        (f"money-{at}", each.title, ABOUT.get(each.title), as_text(each, _ROWS), text_columns(each))
        for at, each in enumerate(listings)
    ]


def live_tables(results: Results, listings: Sequence[Listing]) -> list[dict[str, Any]]:
    """For the what-if, which scenarios each row stands for. Subtotals by a field are left out: an edit may regroup."""
    compared = results.compared_by
    values = results.file.grouping.option_values
    labels = {
        f"By {key.name}": key.column.name
        for key in results.file.grouping.group_by
        if key.column.name in results.typed.columns
    }
    found = []
    for at, listing in enumerate(listings if results.kind == "plan" else ()):
        rows = []
        for row in listing.frame.iter_rows(named=True):
            option = row.get("option") or (row["name"] if listing.title == "Options" else None)
            about: dict[str, Any] = {"where": [[compared.column.name, values[option]]] if compared and option else []}
            if listing.title == "Options":
                about |= {"isWhole": not row["invalid"], "name": row["name"], "purchase": 0}
            elif listing.title == "Commitments":
                continue
            elif row["by"] and listing.title in labels:
                about["where"].append([labels[listing.title], None if row["is_blank"] else row["value"]])
            rows.append(about)
        if len(rows) <= _ROWS and (listing.title in labels or listing.title in ABOUT):
            columns = [[name, display.value] for _, name, display in listing.headings]
            found.append({"id": f"money-{at}", "columns": columns, "rows": rows})
    return found


def _bars(
    title: str, measure: str, amounts: Iterable[tuple[str, float | None]], currency: str, follows: tuple[str, ...] = ()
) -> list[BarChart]:
    """One chart, or none where it would have too few or too many bars."""
    bars = [Bar(name, 0, amount or 0, rounded(amount, Display.MONEY, currency)) for name, amount in amounts]
    is_worth_drawing = 1 < len(bars) <= _BARS and any(bar.end for bar in bars)
    return [BarChart(title, "", measure, bars, follows=follows)] if is_worth_drawing else []


def money_charts(results: Results, listings: Sequence[Listing]) -> list[BarChart]:
    """The total cost of each row of the tables of options and subtotals."""
    charts, live = [], [table["id"] for table in live_tables(results, listings)]
    for at, listing in enumerate(listings):
        follows = ("table", f"money-{at}") if f"money-{at}" in live else ()
        if listing.title == "Options":
            costs = listing.frame.select("name", pl.when(invalid=0).then(TOTAL_COST.name)).rows()[:_BARS]
            charts += _bars("The whole plan under each option", TOTAL_COST.label, costs, results.currency, follows)
        elif listing.ends_in_sum:
            title, costs = f"Total cost b{listing.title[1:]}", listing.frame.select("value", TOTAL_COST.name).rows()
            charts += _bars(title, TOTAL_COST.label, costs[:-1], results.currency, follows)
    return charts


def spend_charts(spend: pl.DataFrame, currency: str) -> list[BarChart]:
    """By `month` or by `quarter`, whichever is the first column. Cash has its own chart where it differs."""
    period = spend.columns[0]
    named = spend.with_columns(pl.col(period).fill_null(money.LEFT_OUT))
    is_same = named.select(((pl.col("cash") - pl.col("expense")).abs() < 0.005).all()).item()
    return [
        chart
        for name in (["Expense"] if is_same else ["Expense", "Cash"])
        for chart in _bars(f"{name} by {period}", name, named.select(period, name.lower()).rows(), currency)
    ]


def commitment_sentence(results: Results) -> str | None:
    totals = results.whole_plan
    if not totals or not results.has_priced_pools:
        return None
    committed, used, idle, overflow = (
        rounded(float(totals.pools[each.key].sum()), Display.MONEY, results.currency)
        for each in (pools.COMMITTED_COST, pools.USED_COST, pools.IDLE_COST, pools.OVERFLOW_COST)
    )
    beyond = f" Hours beyond the pools cost {overflow} more." if totals.pools[pools.OVERFLOW_COST.key].sum() else ""
    return f"{committed} is committed to pools: {used} is used, and {idle} is idle.{beyond}"
