"""Tables that the terminal, Markdown, the report and the workbook all show, and their rounded text."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from trainbudget_batch.model.display import Display, in_column
from trainbudget_batch.output.side_tables import TextTable

NO_TEAM = "No team"
Heading = tuple[str, str, Display]
"""A column's header, its name in the frame, and how it is shown."""


@dataclass(frozen=True)
class Listing:
    title: str
    frame: pl.DataFrame
    headings: list[Heading]
    ends_in_sum: bool = False


def listing(title: str, frame: pl.DataFrame, headings: Sequence[Heading], ends_in_sum: bool = False) -> Listing:
    """Without the columns that the file does not use."""
    used = [
        each
        for each in headings
        if each[1] in frame.columns and (frame.is_empty() or frame[each[1]].is_not_null().any())
    ]
    return Listing(title, frame, used, ends_in_sum)


def as_text(listing: Listing, most: int) -> TextTable:
    """A sum stays, however many rows are cut above it."""
    frame = listing.frame
    body = frame.height - listing.ends_in_sum
    rows = [*frame.head(min(most, body)).to_dicts(), *frame.slice(body).to_dicts()]
    cells = [[in_column(row[name], display) for _, name, display in listing.headings] for row in rows]
    if listing.ends_in_sum:
        cells[-1] = [
            "" if rows[-1][name] is None else text
            for text, (_, name, _) in zip(cells[-1], listing.headings, strict=True)
        ]
    if body > most:
        cells.insert(most, [f"… and {body - most:,} more", *[""] * (len(listing.headings) - 1)])
    return TextTable(
        [header for header, _, _ in listing.headings], cells, len(cells) - 1 if listing.ends_in_sum else None
    )


def text_columns(listing: Listing) -> list[int]:
    return [at for at, (_, _, display) in enumerate(listing.headings) if display is Display.TEXT]
