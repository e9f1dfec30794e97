"""The cells that users type scenarios in, and how formulas read them as trainbudget would."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.to_excel import ExcelRenderer
from trainbudget_batch.formula.tree import Node, Type, Variable, any_of, floor, given
from trainbudget_batch.model.defaults import ROW_MARKS, is_own, takes_default
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Choice, Input, Number
from trainbudget_batch.model.work.workload import NAME
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.book import Book, Cell
from trainbudget_batch.output.workbook.cell_xml import ROW
from trainbudget_batch.output.workbook.checks import Checks
from trainbudget_batch.output.workbook.table import SheetColumn, as_shown, input_column
from trainbudget_batch.output.workbook.validation import validate
from trainbudget_batch.read.files.written import WORKED_OUT_PREFIX, label_columns
from trainbudget_batch.results.as_typed import TypedRows
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.defaults import SharedDefaults, as_written


def name_and_labels(rows: TypedRows) -> list[SheetColumn]:
    name = input_column(NAME, "", "name")
    headers = label_columns(rows.labels)
    return [name, *(replace(name, header=header, source=rows.labels[label]) for label, header in headers.items())]


def as_text(field: Input) -> Variable:
    """An input's cell as text, which is given whatever the cell holds."""
    return Variable(f"entered.{field.name}", Type.TEXT)


class Entries:
    """An input with a default or in per cent has two columns: the cell to type in, and the value that it comes to."""

    def __init__(self, inputs: Sequence[Input], results: Results, rows: pl.DataFrame) -> None:
        self.inputs, self._typed, self._currency = inputs, results.typed, results.file.currency_of_inputs
        self.defaults = SharedDefaults(results, rows)
        self.resolved = [field for field in inputs if field in self.defaults.values or field.unit == "%"]
        self.folded = [f for f in self.defaults.values if not rows.select(self._is_filled(f).any()).item()]
        """The inputs that no row types, since all follow the default."""

    def source(self, field: Input) -> str:
        return f"entry.{field.name}" if field in self.resolved else field.typed.name

    def _own(self, field: Input, value: pl.Expr) -> pl.Expr:
        return pl.when(~self.defaults.is_taken(field)).then(value) if field in self.defaults.values else value

    def _is_filled(self, field: Input) -> pl.Expr:
        return self._own(field, pl.col(field.typed.name).is_not_null() | self._has_text(field))

    def _has_text(self, field: Input) -> pl.Expr:
        text = self._typed.text_in_place_of_value(field)
        return pl.lit(False) if text is None else text.is_not_null()

    def add_to(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(
            *(self._own(field, pl.col(field.typed.name)).alias(self.source(field)) for field in self.resolved),
            *(pl.lit(None, pl.String).alias(as_text(field).name) for field in self.inputs),
        )

    def column(self, field: Input) -> SheetColumn:
        text = self._typed.text_in_place_of_value(field)
        return input_column(field, self._currency, self.source(field), None if text is None else self._own(field, text))

    def resolved_column(self, field: Input) -> SheetColumn:
        header = f"{WORKED_OUT_PREFIX}{field.typed_header(self._currency)}, as entered"
        text = self._typed.text_in_place_of_value(field)
        display = Display.RATE if field.display in (Display.EXACT, Display.AMOUNT) else field.display
        return SheetColumn(header, field.typed.name, display, header_style=styles.WORKING_HEADER, text_instead=text)

    def formulas(self, program: Program, sheet: ExcelRenderer, letters: dict[str, str]) -> Iterator[tuple[str, str]]:
        """For each resolved column: the row's own cell, or else the default if the row takes it."""
        own_cells: dict[Variable, str] = {is_own(field): letters[self.source(field)] + ROW for field in self.inputs}
        program = as_written(program, [*program.columns, *(each.name for each in own_cells)])

        def cell_of(variable: Variable) -> str:
            if variable in ROW_MARKS:
                return f"({renderer.formula(program.formula(variable))})"
            return f'({own_cells[variable]}<>"")' if variable in own_cells else sheet.cell_of(variable)

        renderer = replace(sheet, cell_of=cell_of)
        for field in self.resolved:
            own, otherwise = own_cells[is_own(field)], '""'
            if field in self.defaults.values:
                default = f"Defaults!$B${list(self.defaults.values).index(field) + 2}"
                takes = renderer.formula(program.simplify(takes_default(field)))
                otherwise = f'IF(AND({default}<>"",{takes}),{as_shown(field, default)},"")'
            yield field.typed.name, f'IF({own}="",{otherwise},{as_shown(field, own)})'

    def has_bad_cell(self) -> Node:
        """Formulas would take text for a blank and use a number out of range, where trainbudget does neither."""
        checked = (field for field in self.inputs if not field.fallback)
        return any_of(*(given(as_text(field)) & ~_is_accepted(field) for field in checked))

    def add_defaults_page(
        self, book: Book, checks: Checks, lists: dict[Input, str | None], keywords: set[Input]
    ) -> None:
        if not self.defaults.values:
            return
        page = book.page("Defaults", [36, 22, 56], at=book.workbook.sheetnames.index("Scenarios"))
        note = "Edit a value here, and every row of Scenarios that leaves it blank follows."
        page.add(Cell("Input", styles.HEADER), Cell("Value", styles.HEADER), Cell(note, styles.SOFT), height=32)
        for field, value in self.defaults.values.items():
            column = self.column(field)
            style = styles.for_display(column.display, column.style).but(align="right")
            row = page.add(Cell(column.header, styles.TEXT), Cell(value, style))
            validate(page.sheet, field, "B", row, row, lists[field], takes_keyword=field in keywords)
        added = f"COUNTA(Defaults!$A:$A)<>{page.row}"
        checks.flag(added, "The formulas cannot follow a row that was added to Defaults or deleted")


def _is_accepted(field: Input) -> Node:
    if isinstance(field, Choice):
        return any_of(*map(field.typed.equals, field.choices))
    if not isinstance(field, Number):
        return given(field.typed)
    accepted = (field.typed >= field.low_of_row) & (field.typed <= field.high)
    if field.display is Display.WHOLE:
        accepted &= floor(field.typed) >= field.typed - 1e-9
    return accepted | field.says_keyword
