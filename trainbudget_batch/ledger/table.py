"""The ledger as users get it: with names and dates, and cut into months."""

import polars as pl

from trainbudget_batch.calculate import columns
from trainbudget_batch.ledger.entries import END, START, spread, whole_sum
from trainbudget_batch.ledger.plan import Plan

_OWNERS = ("option", "basis", "line", "team", "pool", "gpu")
_AMOUNTS = ("gpu_hours", "expense", "cash")
_DETAILS = ("kind", "month", "start", "end", "start_day", "end_day", *_AMOUNTS, "source")


def ledger_table(plan: Plan, labels: dict[str, str]) -> pl.DataFrame:
    """`labels` has each label's column in a table of scenarios. The lines of a very large grid have no names."""
    ledger, calendar = plan.ledger, plan.calendar
    own = {columns.label(h): f"{name} (label)" if name in _OWNERS + _DETAILS else name for h, name in labels.items()}
    lines = plan.checked.rows(ledger.lines.drop_nulls("name")["position"], {}, own).rename({"name": "line", **own})
    keys = ("option", "basis", "position", "item", "period", "team", "pool", "gpu", "kind", "source")
    groups = spread(ledger.entries, calendar.month_starts, calendar).group_by(keys)
    rows = groups.agg(*(whole_sum(pl.col(name)) for name in _AMOUNTS), start_day=START.min(), end_day=END.max())
    rows = rows.filter(pl.any_horizontal(pl.col(_AMOUNTS).ne_missing(0))).sort(keys, nulls_last=True)
    start, end = calendar.date_columns() or [pl.lit(None, pl.Date)] * 2
    rows = rows.with_columns(pl.when(plan.has_options).then("option"), start=start, end=end)
    rows = ledger.named_periods(rows, "month").join(lines, on="position", how="left", maintain_order="left")
    return rows.with_columns(pl.col("line").fill_null(pl.col("item"))).select(*_OWNERS, *own.values(), *_DETAILS)
