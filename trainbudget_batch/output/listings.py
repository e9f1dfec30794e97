"""Tables that the terminal, Markdown, the report and the workbook all show, and their rounded text."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from trainbudget_batch.model.display import Display, in_column, show
from trainbudget_batch.output.columns import Heading, heading

NO_TEAM = "No team"
ALARM, MARKED = "alarm", "is_marked"
"""The names of a column of bad news, which a page shows in red, and of one that flags the rows to show in bold."""
_WHOLE_FROM = {Display.MONEY: 100_000, Display.AMOUNT: 10_000}


@dataclass(frozen=True)
class TextTable:
    headers: list[str]
    rows: list[list[str]]
    marked: Collection[int] = ()
    """The rows of totals, or the scenario's own."""
    left: Collection[int] = ()
    """The columns of text."""


@dataclass(frozen=True)
class Listing:
    title: str
    frame: pl.DataFrame
    headings: list[Heading]
    ends_in_sum: bool = False
    unlisted: int = 0
    """How many rows the frame lacks, of a table that is too long to hold."""
    is_exact: bool = False
    """It keeps the decimals of figures that are ten times as large, since close options are compared in it."""

    @property
    def columns(self) -> list[str]:
        return [name for _, name, _ in self.headings]

    def without(self, *columns: str) -> "Listing":
        return replace(self, headings=[each for each in self.headings if each[1] not in columns])

    def with_sum(self, row: Mapping[str, Any]) -> "Listing":
        """With a last row, of those of the values that the frame has columns for."""
        last = pl.DataFrame([{name: row.get(name) for name in self.frame.columns}], self.frame.schema)
        return replace(self, frame=pl.concat([self.frame, last]), ends_in_sum=True)

    def displays(self) -> list[Display]:
        """Money shows no cents once a figure is large, in any of its columns. The same holds for hours."""
        kinds, large = {}, set()
        for _, name, display in self.headings:
            kinds[name] = "money" if display is Display.MONEY else "hours" if "hours" in name else name
            limit = _WHOLE_FROM.get(display, 0) * (10 if self.is_exact else 1)
            if limit and any(abs(value or 0) >= limit for value in self.frame[name]):
                large.add(kinds[name])
        return [Display.WHOLE if kinds[name] in large else display for _, name, display in self.headings]


def listing(
    title: str, frame: pl.DataFrame, columns: Iterable[str], currency: str = "", labels: Mapping[str, str] | None = None
) -> Listing:
    """Of those of the columns that the file uses. `labels` has the ones that do not take their usual name."""
    if pl.Date in frame.dtypes:
        frame = frame.with_columns(pl.col(pl.Date).cast(pl.String))
    used = (frame[name] for name in dict.fromkeys(columns) if name in frame and frame[name].count())
    return Listing(
        title, frame, [heading(each.name, each.dtype, currency, (labels or {}).get(each.name)) for each in used]
    )


def cell_text(value: Any, display: Display) -> str:
    if not isinstance(value, float):
        return "" if value is None else show(value, display)
    if display is Display.WHOLE:
        # A figure under 1 keeps its digits, so that it does not pass for none.
        return show(round(value, 0 if abs(value) >= 1 else 2) + 0.0)
    if display is Display.EXACT and abs(value) >= 10:
        return show(value)
    # What is left of a sum of money that cancels out is no figure.
    return in_column(round(value, 6) + 0.0 if display is Display.MONEY else value, display)


def as_text(listing: Listing, most: int) -> TextTable:
    """A sum stays, however many rows are cut above it."""
    frame, displays = listing.frame, listing.displays()
    body = frame.height - listing.ends_in_sum
    shown = frame if body <= most else pl.concat([frame.head(most), frame.slice(body)])
    cells = [list(map(cell_text, row, displays)) for row in zip(*map(shown.get_column, listing.columns), strict=True)]
    if more := max(body - most, 0) + listing.unlisted:
        cells.insert(min(most, body), [f"… and {more:,} more", *[""] * (len(displays) - 1)])
    marked = [at for at, is_marked in enumerate(shown[MARKED][:most] if MARKED in shown else ()) if is_marked]
    left = [at for at, display in enumerate(displays) if display is Display.TEXT]
    headers = [header for header, _, _ in listing.headings]
    return TextTable(headers, cells, marked + [len(cells) - 1] * listing.ends_in_sum, left)
