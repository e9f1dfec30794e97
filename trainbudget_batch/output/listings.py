"""Tables that the terminal, Markdown, the report and the workbook all show, and their rounded text."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from trainbudget_batch.model.display import Display, in_column, show
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.output.columns import cell_text

NO_TEAM = "No team"
ALARM = "alarm"
"""The name of a column that holds only bad news, which a page shows in red."""
Heading = tuple[str, str, Display]
"""A column's header, its name in the frame, and how it is shown."""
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
    is_exact: bool = False
    """It keeps the cents of large figures, and shows a dash for a blank."""
    unlisted: int = 0
    """How many rows the frame lacks, of a table that is too long to hold."""

    @property
    def columns(self) -> list[str]:
        return [name for _, name, _ in self.headings]

    def without(self, *columns: str) -> "Listing":
        return replace(self, headings=[each for each in self.headings if each[1] not in columns])

    def displays(self) -> list[Display]:
        """Money shows no cents once a figure is large, in any of its columns. The same holds for hours."""
        kinds, large = {}, set()
        for _, name, display in () if self.is_exact else self.headings:
            kinds[name] = "money" if display is Display.MONEY else "hours" if "hours" in name else name
            if display in _WHOLE_FROM and (self.frame[name].abs() >= _WHOLE_FROM[display]).any():
                large.add(kinds[name])
        return [Display.WHOLE if kinds.get(name) in large else display for _, name, display in self.headings]


def listing(title: str, frame: pl.DataFrame, headings: Sequence[Heading], ends_in_sum: bool = False) -> Listing:
    """Without the columns that the file does not use."""
    used = [each for each in headings if each[1] in frame.columns and (frame.is_empty() or frame[each[1]].count())]
    return Listing(title, frame.with_columns(pl.col(pl.Date).cast(pl.String)), used, ends_in_sum)


def with_row(frame: pl.DataFrame, row: Mapping[str, Any]) -> pl.DataFrame:
    """With one more row, which has those of the values that the frame has columns for."""
    return pl.concat([frame, pl.DataFrame([{name: row.get(name) for name in frame.columns}], frame.schema)])


def as_text(listing: Listing, most: int) -> TextTable:
    """A sum stays, however many rows are cut above it."""
    frame, displays = listing.frame.select(listing.columns), listing.displays()
    body = frame.height - listing.ends_in_sum

    def text(name: str, display: Display, value: Any) -> str:
        if value is None and not listing.is_exact:
            return ""
        if display is Display.WHOLE and not listing.is_exact and abs(value) >= 0.005:
            # A figure under 1 keeps its digits, so that it does not pass for none.
            return show(round(value) if abs(value) >= 1 else value)
        is_own_form = name in FIELDS and (listing.is_exact or display is Display.EXACT)
        return cell_text(FIELDS[name], value) if is_own_form else in_column(value, display)

    rows = [*frame.head(min(most, body)).rows(), *frame.slice(body).rows()]
    cells = [list(map(text, listing.columns, displays, row)) for row in rows]
    if more := max(body - most, 0) + listing.unlisted:
        cells.insert(min(most, body), [f"… and {more:,} more", *[""] * (frame.width - 1)])
    left = [at for at, display in enumerate(displays) if display is Display.TEXT]
    is_subtotal = listing.frame.head(min(most, body)).select(pl.col("^level$") == "subtotal")
    marked = [at for flags in is_subtotal for at in flags.arg_true()] + [len(cells) - 1] * listing.ends_in_sum
    return TextTable([header for header, _, _ in listing.headings], cells, marked, left)
