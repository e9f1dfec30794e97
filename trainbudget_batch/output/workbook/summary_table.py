"""A listing as a block of a Summary sheet, under a heading."""

from collections.abc import Callable

from trainbudget_batch.model.display import Display
from trainbudget_batch.output.listings import Listing
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.book import Cell, Page

MOST_COLUMNS, MOST_ROWS = 6, 200
Formula = Callable[[dict[str, object], str], str | None]
"""Gives the formula of a cell, from its row and its column's name."""


def add_listing(page: Page, listing: Listing, formula: Formula = lambda row, column: None) -> None:
    headings, rows = listing.headings[:MOST_COLUMNS], listing.frame.to_dicts()
    page.heading(listing.title)
    page.add(
        *(Cell(text, styles.HEADER.but(align="left" if d is Display.TEXT else "right")) for text, _, d in headings),
        height=32,
    )
    for at, row in enumerate(rows):
        is_sum = listing.ends_in_sum and at == len(rows) - 1
        if at < MOST_ROWS or is_sum:
            body = styles.BODY.but(bold=is_sum)
            page.add(
                *(
                    Cell(row[name], styles.for_display(display, body), formula(row, name))
                    for _, name, display in headings
                )
            )
        elif at == MOST_ROWS:
            page.say(f"… and {len(rows) - MOST_ROWS - listing.ends_in_sum:,} more, which the JSON lists.", styles.SOFT)
