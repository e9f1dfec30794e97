"""An allocation's tables as rounded text."""

from trainbudget_batch.allocation.story import Listing
from trainbudget_batch.model.display import Display, in_column
from trainbudget_batch.output.side_tables import TextTable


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
