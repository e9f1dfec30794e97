"""The columns of the ledger, and the one function that spreads its entries over periods."""

import numpy as np
import polars as pl

from trainbudget_batch.schedule.calendar import NOISE, Calendar, Floats

PLANNED, ACTUAL, REMAINING = "planned", "actual", "remaining"
"""The bases. They are never summed over, except that at completion is actual plus remaining."""
UNPLANNED, IDLE, OVERFLOW, NOT_BOUGHT, COMMITMENT = "unplanned", "idle", "overflow", "not bought", "commitment"
"""The kinds of entry that belong to no line. model/money/charges.py declares those of a line."""
INVOICED = "invoiced"
"""The kind of what invoices add to a pool's planned money, or take from it."""
LABELS = {
    INVOICED: "Invoices against the plan",
    UNPLANNED: "Unplanned",
    IDLE: "Idle commitment",
    COMMITMENT: "Idle commitment",
    OVERFLOW: "Premium on overflow",
    NOT_BOUGHT: "Work with no room, not bought",
}
ESTIMATE, ACCRUAL = AT_THE_PLAN = "estimate", "accrual"
"""The sources of past money that nothing reports, so that it stands as planned. An accrual awaits its invoice."""
INVOICE = "invoice"
"""The source of money that was paid, which no price moves."""
HOURS = ("gpu_hours", "billed_gpu_hours", "node_hours", "billed_units", "overflow_gpu_hours")
MONEY = ("expense", "cash", "quantity")
MEASURES = (*HOURS, *MONEY)
SCHEMA = pl.Schema(
    {
        **dict.fromkeys(("option", "basis", "team", "pool", "gpu", "centre", "billing_unit"), pl.String()),
        "position": pl.UInt32(),
        **dict.fromkeys(("kind", "item", "source", "priced_by"), pl.String()),
        **dict.fromkeys(("start", "end", *MEASURES, "earliest", "latest", "months_from", "months"), pl.Float64()),
        "by_month": pl.Boolean(),
    }
)
"""An entry's amounts fall evenly from `start` to `end`: by the day, or its money in equal months if `by_month`.
Those are the months of a contract that starts on the day `months_from`. `months` says how many, if they are prorated.

`position` is that of its line, and `item` says what an unplanned amount was for.
`billed_gpu_hours` also counts the unused rest of a billing block, and `overflow_gpu_hours` are those that no pool
holds. A null amount is unknown, and so is any sum with it. An entry with no start has no place in time. One with
`earliest` and `latest` may take a pool's idle hours anywhere between those days.

A workbook reprices an entry as `quantity` × `priced_by`. That names a figure of its line or pool, or a row of a table,
as in actuals:3. A + sums figures, a * multiplies those sums, and the positions after an @ are those of other lines to
take them from. An entry of a pool leaves `quantity` at 0, since its price is never 0 and so gives the proportion.
"""
START, END = pl.col("start"), pl.col("end")
ROW_OF_INVOICE = pl.col("priced_by").str.strip_prefix("actuals:").cast(pl.UInt32)


def entries(rows: pl.DataFrame, **columns: pl.Expr | str | float | bool | None) -> pl.DataFrame:
    """The rows in the ledger's columns. A text names a column, and a measure that is not given is 0."""
    rows = rows.with_columns(**columns)
    blanks = {name: 0.0 if name in MEASURES else False if name == "by_month" else None for name in SCHEMA}
    rows = rows.with_columns(pl.lit(blank).alias(name) for name, blank in blanks.items() if name not in rows.columns)
    return rows.select(pl.col(name).cast(dtype) for name, dtype in SCHEMA.items())


def whole_sum(amount: pl.Expr) -> pl.Expr:
    """Null if a part is unknown. The parts are sorted, so that neither row order nor threads change the rounding."""
    return pl.when(~amount.has_nulls()).then(amount.sort().sum().round_sig_figs(15))


def spread(rows: pl.DataFrame, period_starts: Floats, calendar: Calendar) -> pl.DataFrame:
    """Cuts each entry at the start of each period, and gives each piece the index of its `period`.

    An entry with no start has a null period. The first and the last period take whatever lies beyond them.
    """
    dated = rows.drop_nulls("start")
    starts, ends = dated["start"].to_numpy(), dated["end"].to_numpy()
    first = np.maximum(np.searchsorted(period_starts, starts + NOISE, "right") - 1, 0)
    last = np.maximum(np.searchsorted(period_starts, ends - NOISE, "right") - 1, first)
    counts = last - first + 1
    entry = np.repeat(np.arange(dated.height), counts)
    period = first[entry] + np.arange(len(entry)) - (np.cumsum(counts) - counts)[entry]
    low = np.where(period == first[entry], starts[entry], period_starts[period])
    high = np.where(period == last[entry], ends[entry], period_starts[np.minimum(period + 1, len(period_starts) - 1)])
    days = (ends - starts)[entry]
    by_day = np.divide(high - low, days, out=np.ones(len(entry)), where=days > 0)
    since = dated["months_from"].fill_null(calendar.month_starts[0]).to_numpy()
    at_start = calendar.contract_month_at(starts, since)
    months = dated["months"].fill_null(pl.Series(calendar.contract_month_at(ends, since) - at_start)).to_numpy()[entry]
    passed = np.minimum(calendar.contract_month_at(high, since[entry]) - at_start[entry], months)
    passed = np.where(period == last[entry], months, passed)
    by_month = np.divide(passed - np.roll(passed, 1) * (period > first[entry]), months, by_day.copy(), where=months > 0)
    pieces = dated[entry].with_columns(start=low, end=high, period=period, of_hours=by_day, of_money=by_month)
    of_money = pl.when("by_month").then("of_money").otherwise("of_hours")
    pieces = pieces.with_columns(pl.col(HOURS) * pl.col("of_hours"), pl.col(*MONEY, "months") * of_money)
    return pl.concat([pieces.drop("of_hours", "of_money"), rows.filter(START.is_null())], how="diagonal")


def split_at(rows: pl.DataFrame, today: float | None, calendar: Calendar) -> pl.DataFrame:
    """Entries that accrue with time: actual up to today, and remaining from then on."""
    if today is None:
        return rows.with_columns(basis=pl.lit(REMAINING))
    is_past = pl.col("period") == 0
    return entries(
        spread(rows, np.array([-np.inf, today]), calendar),
        basis=pl.when(is_past).then(pl.lit(ACTUAL)).otherwise(pl.lit(REMAINING)),
        source=pl.when(is_past).then(pl.lit(ESTIMATE)).otherwise("source"),
        earliest=pl.when(is_past).then("earliest").otherwise(pl.col("earliest").clip(lower_bound=today)),
        latest=pl.when(is_past).then(pl.col("latest").clip(upper_bound=today)).otherwise("latest"),
    )
