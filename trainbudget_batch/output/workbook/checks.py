"""The hidden sheet Checks. It notices each edit, so that no figure stays in view once it may be out of date."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from enum import Enum

import polars as pl
from openpyxl.formatting.rule import Rule
from openpyxl.styles import Font
from openpyxl.styles.differential import DifferentialStyle
from openpyxl.workbook.defined_name import DefinedName

from trainbudget_batch.formula.to_excel import literal
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.book import Book, Cell, Page
from trainbudget_batch.output.workbook.cell_xml import LINE_HEIGHT
from trainbudget_batch.output.workbook.table import SheetColumn, TablePage, on_sheet
from trainbudget_batch.read.files.cells import column_letters
from trainbudget_batch.read.files.unread_sheets import COPY_SUFFIX


class Effect(Enum):
    """What an edit does. Each has a column of Checks, with a 1 in the row of a check that has noticed an edit."""

    EDITED = "B"
    """The formulas follow it, and the figures that are not formulas go blank."""
    OUTDATED = "C"
    """Also, a search may now choose otherwise."""
    WITHHELD = "D"
    """The formulas cannot follow it, so the totals go blank too."""

    @property
    def cells(self) -> str:
        return f"Checks!${self.value}:${self.value}"


IS_EDITED, IS_WITHHELD = "Checks!$E$2", "Checks!$E$3"


def unless(condition: str, formula: str) -> str:
    return f'IF({condition},"",{formula})'


def strike_out(page: Page, cells: str, condition: str) -> None:
    """For text, and for formulas that a check rests on, which cannot go blank."""
    # Excel lets such a rule refer to another sheet only through a name.
    name = "is_edited" if condition == IS_EDITED else "is_withheld"
    page.book.workbook.defined_names[name] = DefinedName(name, attr_text=condition)
    struck = DifferentialStyle(font=Font(color="C3CAD5", strike=True))
    page.sheet.conditional_formatting.add(cells, Rule("expression", formula=[name], dxf=struck))


class Checks:
    def __init__(self) -> None:
        headers = ("Check", *(each.name.capitalize() for each in Effect), "Working")
        self._rows = [[Cell(text, styles.HEADER) for text in headers]]
        self._copies: list[tuple[str, pl.DataFrame, list[SheetColumn]]] = []
        self.working("Whether an input was edited", False, "SUM(B:D)>0")
        self.working("Whether the figures are withheld", False, "SUM(D:D)>0")

    def flag(self, condition: str, what: str, effect: Effect = Effect.WITHHELD) -> None:
        """A condition that cannot be worked out, as after a column is deleted, counts as met."""
        found = Cell(0, formula=f"IF(IFERROR({condition},TRUE),1,0)")
        self._rows.append([Cell(what), *(found if each is effect else Cell() for each in Effect)])

    def working(self, label: str, value: float | str | bool | None, formula: str | None = None) -> str:
        """Gives the cell's address. A cell takes a longer text than a formula does, and keeps formulas short."""
        self._rows.append([Cell(label), *[Cell()] * len(Effect), Cell(value, formula=formula)])
        return f"Checks!$E${len(self._rows)}"

    def figure(self, cell: Cell) -> Cell:
        """A cell with a formula shows until the figures are withheld, and one without until any input is edited."""
        if cell.formula:
            return replace(cell, formula=unless(IS_WITHHELD, cell.formula))
        if cell.value is None:
            return cell
        value = self.working("As written", cell.value) if isinstance(cell.value, str) else literal(cell.value)
        return replace(cell, formula=unless(IS_EDITED, value))

    def add_alarm(self, page: Page, span: int) -> None:
        """A line that is blank until an edit, and then says what is no longer shown."""
        withheld, edited = (f"INDEX(Checks!$A:$A,MATCH(1,{each.cells},0))" for each in (Effect.WITHHELD, Effect.EDITED))
        formula = (
            f'IF({IS_WITHHELD},{withheld}&", so the figures are withheld. Run trainbudget on this file.",'
            f'IF({IS_EDITED},IFERROR({edited},"A table was edited")&". Figures that follow edits are up to date, '
            'and the others are blank until you run trainbudget on this file.",""))'
        )
        page.add(Cell(None, styles.ALARM, formula, span=span), height=2 * LINE_HEIGHT)

    def hold(
        self,
        page: Page,
        frame: pl.DataFrame,
        columns: Sequence[SheetColumn],
        held: Mapping[str, Effect],
        *,
        is_whole: bool = True,
    ) -> None:
        """Keeps a copy of a sheet's columns to compare with. `held` gives the effect of an edit, by source.

        is_whole: whatever stands below the frame's rows is an edit too.
        """
        kept = {at: each for at, each in enumerate(columns, 1) if each.source in held}
        copy = f"{page.name.replace('Scenarios', 'Rows')}{COPY_SUFFIX}"
        for place, (at, column) in enumerate(kept.items(), 1):
            own, effect = whole_column(page.name, at), held[column.source]
            # By position, since a plain range would shrink with a deleted row.
            ranges = (own, whole_column(copy, place))
            now, then = (f"INDEX({each},1):INDEX({each},{frame.height + 1})" for each in ranges)
            differs = f'SUMPRODUCT(1-EXACT({now}&"",{then}&""))>0'
            differs = f"OR(COUNTA({own})>COUNTA({now}),{differs})" if is_whole else differs
            what = "The formulas cannot follow an edit to {}" if effect is Effect.WITHHELD else "{} was edited"
            self.flag(differs, what.format(page.name), effect)
        if kept:
            self._copies.append((copy, frame, [replace(each, formula=None) for each in kept.values()]))

    def add_pages(self, book: Book) -> None:
        page = book.page("Checks", [100, 12, 12, 12, 22])
        for row in self._rows:
            page.add(*row)
        for each in (page, *(TablePage(book, *copy).page for copy in self._copies)):
            each.sheet.sheet_state, each.sheet.protection.sheet = "hidden", True


def whole_column(sheet: str, at: int) -> str:
    return f"{on_sheet(sheet)}${column_letters(at)}:${column_letters(at)}"
