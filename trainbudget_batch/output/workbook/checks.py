"""The hidden sheet Checks. It notices each edit, so that no figure stays in view once it may be out of date."""

from collections.abc import Mapping
from dataclasses import replace
from enum import Enum
from itertools import groupby

from openpyxl.styles import Font
from openpyxl.workbook.defined_name import DefinedName

from trainbudget_batch.formula.to_excel import literal
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.book import Book, Page
from trainbudget_batch.output.workbook.cells import Cell
from trainbudget_batch.output.workbook.table import TablePage
from trainbudget_batch.read.files.cells import column_letters
from trainbudget_batch.read.files.workbook import CHECKS_SHEET, COPY_SUFFIX, SHEET_WRITTEN
from trainbudget_batch.read.files.written import CHECK_PREFIX


class Effect(Enum):
    """What an edit does. Each has a column of Checks, with a 1 in the row of a check that has noticed an edit."""

    EDITED = "Checks!$B:$B"
    """The formulas follow it, and the figures that are not formulas go blank."""
    TABLE_EDITED = "Checks!$C:$C"
    """The same, of a table, which a search may have looked up."""
    WITHHELD = "Checks!$D:$D"
    """The formulas cannot follow it, so the totals go blank too."""


# Excel lets a conditional format refer to another sheet only through a name.
IS_EDITED, IS_WITHHELD = _NAMES = {"Checks!$E$2": "is_edited", "Checks!$E$3": "is_withheld"}


def unless(condition: str, formula: str) -> str:
    return f'IF({condition},"",{formula})'


def strike_out(page: Page, cells: str, condition: str) -> None:
    """For text, and for formulas that a check rests on, which cannot go blank."""
    page.book.workbook.defined_names[_NAMES[condition]] = DefinedName(_NAMES[condition], attr_text=condition)
    page.restyle_where(cells, _NAMES[condition], Font(color="C3CAD5", strike=True))


def strike_out_results(page: TablePage) -> None:
    """While the figures are withheld. The checks of its rows stay in view, since they say why."""
    results = [at for at, c in page.columns.items() if c.formula is not None and not c.header.startswith(CHECK_PREFIX)]
    if results and page.row > 1:
        strike_out(page, " ".join(f"{each}2:{each}{page.row}" for each in map(column_letters, results)), IS_WITHHELD)


class Checks:
    def __init__(self) -> None:
        headers = ("Check", *(each.name.capitalize().replace("_", " ") for each in Effect), "Working")
        self._rows = [[Cell(text, styles.HEADER) for text in headers]]
        self.working("Whether an input was edited", False, "SUM(B:D)>0")
        self.working("Whether the figures are withheld", False, "SUM(D:D)>0")

    def flag(self, condition: str, what: str, effect: Effect = Effect.WITHHELD) -> None:
        """The first flag that is raised is named. A condition that cannot be worked out counts as met."""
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

    def say(self, page: Page, text: str, style: styles.CellStyle = styles.PROSE) -> None:
        """A sentence that shows until any input is edited."""
        page.say(text, style, self.figure(Cell(text)).formula)

    def add_alarm(self, page: Page) -> None:
        """A line that is blank until an edit, and then says what is no longer shown."""
        edited, of_table, withheld = (f"INDEX(Checks!$A:$A,MATCH(1,{each.value},0))" for each in Effect)
        formula = (
            f'IF({IS_WITHHELD},{withheld}&", so the figures are withheld. Run trainbudget on this file.",'
            f'IF({IS_EDITED},IFERROR({edited},{of_table})&". Figures that follow edits are up to date, '
            'and the others are blank until you run trainbudget on this file.",""))'
        )
        page.add(Cell(None, styles.ALARM, formula, span=len(page.widths)), height=2 * styles.LINE_HEIGHT)

    def hold(self, page: TablePage, effects: Mapping[str, Effect], *, is_whole: bool = True) -> None:
        """Keeps a copy of a sheet's columns to compare with. `effects` gives the effect of an edit, by source.

        is_whole: whatever stands below the frame's rows is an edit too.
        """
        copy = Page(page.book, page.name.replace("Scenarios", "Rows") + COPY_SUFFIX, []).hide()
        copy.add(*(Cell(each.header if each.source in effects else None) for each in page.columns.values()))
        held = {at: each for at, each in page.columns.items() if each.source in effects}
        copy.add_frame(page.frame, {at: replace(each, formula=None, style=styles.PLAIN) for at, each in held.items()})
        self.flag(f"COUNTA('{page.name}'!$1:$1)<>{len(page.cells[1])}", f"A column was added to {page.name} or deleted")
        for effect, neighbours in groupby(page.columns, lambda at: effects.get(page.columns[at].source)):
            if effect is None:
                continue
            letters = [column_letters(at) for at in neighbours]
            own, kept = (f"'{each.name}'!${letters[0]}:${letters[-1]}" for each in (page, copy))
            # By position, since a plain range would shrink with a deleted row.
            now, then = (f"INDEX({each},1,1):INDEX({each},{copy.row},{len(letters)})" for each in (own, kept))
            differs = f'SUMPRODUCT(1-EXACT({now}&"",{then}&""))>0'
            differs = f"OR(COUNTA({own})>COUNTA({now}),{differs})" if is_whole else differs
            what = "The formulas cannot follow an edit to {}" if effect is Effect.WITHHELD else "{} was edited"
            self.flag(differs, what.format(page.name), effect)

    def add_page(self, book: Book) -> None:
        page = Page(book, CHECKS_SHEET, [100, 12, 12, 12, 22]).hide()
        for row in (*self._rows, *([Cell(SHEET_WRITTEN + name)] for name in book.pages)):
            page.add(*row)
