"""Tables of a whole plan: its options side by side, its subtotals, and its ledger as users get it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from trainbudget_batch.calculate import columns
from trainbudget_batch.errors import InputError
from trainbudget_batch.ledger.entries import END, START, spread, whole_sum
from trainbudget_batch.ledger.ledger import EXTRA
from trainbudget_batch.model.display import Display, show
from trainbudget_batch.model.work.allocation import TEAM
from trainbudget_batch.resolve.grouping import Key

if TYPE_CHECKING:
    from trainbudget_batch.ledger.option import Option
    from trainbudget_batch.ledger.plan import Plan

MOST_SUBTOTALS = 10_000
_OWNERS = ("option", "basis", "line", "team", "pool", "gpu")
_AMOUNTS = ("gpu_hours", "expense", "cash")
_DETAILS = ("kind", "month", "start", "end", "start_day", "end_day", *_AMOUNTS, "source")
WithMore = Callable[..., dict[str, Any]]
"""Adds further figures to the sums of an option, or of the part of it with a value in a column."""


def options_table(options: Sequence["Option"], with_more: WithMore | None = None) -> pl.DataFrame:
    figures = {each: with_more(each, each.sums) if with_more else each.sums for each in options}
    sums = dict.fromkeys(figures[options[0]] if options else (), pl.Float64)
    rows = [
        (each.name, *own.values(), each.verdict.late, each.invalid, each.verdict.fits) for each, own in figures.items()
    ]
    schema = {"name": pl.String, **sums, "late": pl.Int64, "invalid": pl.Int64, "fits": pl.Boolean}
    table = pl.DataFrame(rows, schema, orient="row")
    units = pl.Series("billing_unit", [each.billing_unit for each in options], pl.String)
    return table.with_columns(units) if units.count() else table


def subtotal_column(key: Key) -> str:
    return TEAM.name if key.field is TEAM else f"by.{key.name}"


def subtotals(plan: "Plan", options: Sequence["Option"], with_more: WithMore | None = None) -> pl.DataFrame:
    """`by`, `value` and the summed fields; with options, `option` too. `value` is text, and `number` its figure."""
    schema = {"option": pl.String, "by": pl.String, "value": pl.String, "number": pl.Float64}
    rank, rows, added = {option.name: at for at, option in enumerate(options)}, [], list[str]()
    for key in plan.file.grouping.group_by:
        column = subtotal_column(key)
        if plan.ledger.lines.n_unique(["option", column]) > MOST_SUBTOTALS:
            raise InputError(
                f"{plan.file.name}: That is over the limit of {MOST_SUBTOTALS:,} subtotals by {key.name}. "
                "Group by something with fewer values."
            )
        sums = sorted(plan.ledger.sums(column).to_dicts(), key=lambda row: rank[row["option"]])
        if with_more:
            sums = [with_more(options[rank[row["option"]]], row, column, row[EXTRA] or row[column]) for row in sums]
        added = [name for name in sums[0] if name.endswith(("_low", "_high")) and name != column] if sums else []
        rows += [row | {"by": key.name} | value_of(key, row[EXTRA] or row[column]) for row in sums]
    frame = pl.DataFrame(rows, schema | dict.fromkeys([*plan.ledger.summed, *added], pl.Float64))
    return frame if plan.has_options else frame.drop("option")


def value_of(key: Key, value: Any) -> dict[str, Any]:
    """The `value` of a subtotal, and its `number` if it is one."""
    if not isinstance(value, float):
        return {"value": value}
    is_date = key.field and key.field.display is Display.DATE
    return {"value": show(value, Display.DATE)} if is_date else {"value": f"{value:.15g}", "number": value}


def ledger_table(plan: "Plan", labels: dict[str, str]) -> pl.DataFrame:
    """`labels` has each label's column in a table of scenarios. The lines of a very large grid have no names."""
    ledger, calendar = plan.ledger, plan.calendar
    own = {columns.label(h): f"{name} (label)" if name in _OWNERS + _DETAILS else name for h, name in labels.items()}
    lines = plan.checked.rows(ledger.lines.drop_nulls("name")["position"], {}, own).rename({"name": "line"})
    keys = ("option", "basis", "position", "item", "period", "team", "pool", "gpu", "kind", "source")
    groups = spread(ledger.entries, calendar.month_starts, calendar).group_by(keys)
    rows = groups.agg(*(whole_sum(pl.col(name)) for name in _AMOUNTS), start_day=START.min(), end_day=END.max())
    rows = rows.filter(pl.any_horizontal(pl.col(_AMOUNTS).ne_missing(0))).sort(keys, nulls_last=True)
    start, end = calendar.date_columns() or [pl.lit(None, pl.Date)] * 2
    rows = rows.with_columns(pl.when(plan.has_options).then("option"), start=start, end=end)
    rows = ledger.named_periods(rows, "month").join(lines, on="position", how="left", maintain_order="left")
    return rows.with_columns(pl.col("line").fill_null(pl.col("item"))).select(*_OWNERS, *own, *_DETAILS).rename(own)
