"""The hidden sheet Checks, whose rows each notice a kind of edit that the formulas cannot follow."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.book import Book, Cell
from trainbudget_batch.output.workbook.table import SheetColumn, TablePage, on_sheet
from trainbudget_batch.read.files.cells import column_letters

OUTDATED, UNSOUND = "EDITED: run again", "WITHHELD: run again"
"""The verdicts: a search may now choose otherwise, or figures may be wrong."""
_SHEET = "Checks"
_TEXTS, _VERDICTS = f"{_SHEET}!$A:$A", f"{_SHEET}!$B:$B"
WHY_UNSOUND = f'INDEX({_TEXTS},MATCH("{UNSOUND}",{_VERDICTS},0))'


def any_says(verdict: str) -> str:
    return f'COUNTIF({_VERDICTS},"{verdict}")>0'


def are_same(left: str, right: str, *, is_text: bool) -> str:
    """A plain = ignores case, and LibreOffice's EXACT fails on a range of numbers."""
    return f"EXACT({left},{right})" if is_text else f"({left}={right})"


class Checks:
    def __init__(self) -> None:
        self._rows = [[Cell(text, styles.HEADER) for text in ("Check", "Verdict", "Working")]]
        self._copies: list[tuple[str, pl.DataFrame, list[SheetColumn]]] = []

    def flag(self, condition: str, what: str, verdict: str = UNSOUND) -> None:
        """A condition that cannot be worked out, as after a column is deleted, counts as met."""
        text = f"{what}. Run trainbudget on this file."
        self._rows.append([Cell(text), Cell(formula=f'IF(IFERROR({condition},TRUE),"{verdict}","")')])

    def working(self, label: str, value: float | str | bool | None, formula: str | None = None) -> str:
        """Gives the cell's address. A cell takes a longer text than a formula does, and keeps formulas short."""
        self._rows.append([Cell(label), Cell(), Cell(value, formula=formula)])
        return f"{_SHEET}!$C${len(self._rows)}"

    def hold(self, sheet: str, frame: pl.DataFrame, columns: Sequence[SheetColumn], held: dict[str, str]) -> None:
        """Keeps a copy of a sheet's columns to compare with. `held` gives the verdict on an edit, by source."""
        kept = {at: each for at, each in enumerate(columns, 1) if each.source in held}
        copy, what = f"{sheet} as written", f"The formulas cannot follow an edit to {sheet}"
        for place, (at, column) in enumerate(kept.items(), 1):
            both = [_whole_column(sheet, at), _whole_column(copy, place)]
            # By position, since a plain range would shrink with a deleted row.
            now, then = (f"INDEX({each},2):INDEX({each},{frame.height + 1})" for each in both)
            same = are_same(now, then, is_text=frame.schema[column.source] == pl.String)
            differs = f"OR(COUNTA({both[0]})<>COUNTA({both[1]}),SUMPRODUCT(1-{same})>0)"
            self.flag(differs, what, held[column.source])
        if kept:
            self._copies.append((copy, frame, [replace(each, formula=None) for each in kept.values()]))

    def hold_headers(self, sheet: str, count: int) -> None:
        added = f"COUNTA({on_sheet(sheet)}$1:$1)<>{count}"
        self.flag(added, f"A column was added to {sheet} or deleted")

    def add_pages(self, book: Book) -> None:
        page = book.page(_SHEET, [100, 22, 22])
        for row in self._rows:
            page.add(*row)
        for each in (page, *(TablePage(book, *copy).page for copy in self._copies)):
            each.sheet.sheet_state, each.sheet.protection.sheet = "hidden", True


def _whole_column(sheet: str, at: int) -> str:
    return f"{on_sheet(sheet)}${column_letters(at)}:${column_letters(at)}"
