"""An allocation's tables as a page shows them: fewer columns and digits than the workbook, which has them all."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import polars as pl

from trainbudget_batch.model.display import Display
from trainbudget_batch.output.listings import Listing, as_text, text_columns
from trainbudget_batch.output.side_tables import TextTable

MOST_ROWS = 2_000
_REDUNDANT_WITH = {
    "start_day": "start_date", "end_day": "end_date", "old_end_date": "shift", "old_end_day": "shift",
    "total_energy_kwh": "status", "share_percent": "granted_gpu_hours",
}  # fmt: skip
"""Each key's column is hidden when its value's column is present."""
_WHOLE_FROM = 1_000


@dataclass(frozen=True)
class PageTable:
    title: str
    table: TextTable
    left: list[int]
    columns: list[str]
    alarms: set[tuple[int, str]]
    """The row and column of each cell that is bad news."""


def page_table(listing: Listing, without: Collection[str] = (), most: int = MOST_ROWS) -> PageTable:
    frame, names = listing.frame, {name for _, name, _ in listing.headings}
    headings = [
        each for each in listing.headings if each[1] not in without and _REDUNDANT_WITH.get(each[1]) not in names
    ]
    amounts = [name for _, name, display in headings if display in (Display.AMOUNT, Display.MONEY)]
    large = [name for name in amounts if frame.select((pl.col(name).abs() >= _WHOLE_FROM).any()).item()]
    # A figure under 1 keeps its digits, so that it does not pass for none.
    frame = frame.with_columns(
        pl.when(pl.col(name).abs() < 1).then(name).otherwise(pl.col(name).round()) for name in large
    )
    headings = [(header, name, Display.WHOLE if name in large else display) for header, name, display in headings]
    shown = replace(listing, frame=frame, headings=headings)
    signs = {
        "status": ("status", pl.col("status").is_in(["over", "cannot be checked"])),
        "left_out": ("left_out", pl.col("left_out") > 0),
        "runs_out": ("is_early", pl.col("is_early") | pl.col("quota_is_spent")),
        "change": ("change", pl.col("change") == "lost"),
    }
    alarms = {
        (row, column)
        for column, (needed, is_bad) in signs.items()
        if needed in frame.columns
        for row in frame.head(most).select(is_bad.arg_true()).to_series()
    }
    return PageTable(listing.title, as_text(shown, most), text_columns(shown), [each[1] for each in headings], alarms)
