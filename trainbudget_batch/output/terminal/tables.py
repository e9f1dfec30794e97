"""A listing as lines of text."""

from collections.abc import Sequence

from trainbudget_batch.output.listings import Listing, as_text
from trainbudget_batch.output.terminal.text import Style, table

_WIDEST_TABLE = 120


def listing_lines(listing: Listing, most: int, style: Style, first_to_go: Sequence[str], widest: int = 40) -> list[str]:
    """Without as many of the columns `first_to_go` as it takes to fit a terminal."""
    for column in (None, *(each for each in first_to_go if each in listing.columns)):
        listing = listing.without(column or "")
        text = as_text(listing, most)
        if max(map(len, table(text.headers, text.rows, Style(), text.left, widest))) <= _WIDEST_TABLE:
            break
    return table(text.headers, text.rows, style, text.left, widest)
