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
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.book import Book, Page
from trainbudget_batch.output.workbook.cells import ROW, Cell, Column
from trainbudget_batch.output.workbook.checks import Checks
from trainbudget_batch.output.workbook.table import as_shown, input_column, working_column
from trainbudget_batch.output.workbook.tables import Tables
from trainbudget_batch.output.workbook.validation import Validation
from trainbudget_batch.results.as_typed import SharedDefaults, as_written
from trainbudget_batch.results.batch import Results


def as_text(field: Input) -> Variable:
    """An input's cell as text, which is given whatever the cell holds."""
    return Variable(f"entered.{field.name}", Type.TEXT)


class Entries:
    """An input with a default or in per cent has two columns: the cell to type in, and the value that it comes to."""

    def __init__(self, inputs: Sequence[Input], results: Results, rows: pl.DataFrame, tables: Tables) -> None:
        self._inputs, self._currency = inputs, results.file.currency_of_inputs
        self._texts = {field: results.typed.text_in_place_of_value(field) for field in inputs}
        self.defaults = SharedDefaults(results, rows)
        self._resolved = [field for field in inputs if field in self.defaults.values or field.unit == "%"]
        self.columns: dict[Input, Column] = {}
        """To type in. One that no row fills, since all follow the default, is folded away."""
        for field, text in self._texts.items():
            source = f"entry.{field.name}" if field in self._resolved else field.typed.name
            column = input_column(field, self._currency, source, None if text is None else self._own(field, text))
            is_filled = pl.col(field.typed.name).is_not_null() | (False if text is None else text.is_not_null())
            is_folded = field in self.defaults.values and not rows.select(self._own(field, is_filled).any()).item()
            validation = Validation(field, tables.names_for(field), field.says_keyword.name in results.program.columns)
            self.columns[field] = replace(column, validation=validation, outline_level=int(is_folded))

    def _own(self, field: Input, value: pl.Expr) -> pl.Expr:
        return pl.when(~self.defaults.is_taken(field)).then(value) if field in self.defaults.values else value

    def add_to(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.with_columns(
            *(self._own(field, pl.col(field.typed.name)).alias(self.columns[field].source) for field in self._resolved),
            *(pl.lit(None, pl.String).alias(as_text(field).name) for field in self._inputs),
        )

    def resolved_columns(self) -> Iterator[Column]:
        for field in self._resolved:
            display = Display.RATE if field.display in (Display.EXACT, Display.AMOUNT) else field.display
            column = working_column(f"{field.typed_header(self._currency)}, as entered", field.typed.name, display)
            yield replace(column, text_instead=self._texts[field])

    def formulas(self, program: Program, sheet: ExcelRenderer, letters: dict[str, str]) -> Iterator[tuple[str, str]]:
        """For each resolved column: the row's own cell, or else the default if the row takes it."""
        own_cells: dict[Variable, str] = {is_own(f): letters[column.source] + ROW for f, column in self.columns.items()}
        program = as_written(program, [*program.columns, *(each.name for each in own_cells)])

        def cell_of(variable: Variable) -> str:
            if variable in ROW_MARKS:
                return f"({renderer.formula(program.formula(variable))})"
            return f'({own_cells[variable]}<>"")' if variable in own_cells else sheet.cell_of(variable)

        renderer = replace(sheet, cell_of=cell_of)
        for field in self._resolved:
            own, otherwise = own_cells[is_own(field)], '""'
            if field in self.defaults.values:
                default = f"Defaults!$B${list(self.defaults.values).index(field) + 2}"
                takes = renderer.formula(program.simplify(takes_default(field)))
                otherwise = f'IF(AND({default}<>"",{takes}),{as_shown(field, default)},"")'
            yield field.typed.name, f'IF({own}="",{otherwise},{as_shown(field, own)})'

    def has_bad_cell(self) -> Node:
        """Formulas would take text for a blank and use a number out of range, where trainbudget does neither."""
        checked = (field for field in self._inputs if not field.fallback)
        return any_of(*(given(as_text(field)) & ~_is_accepted(field) for field in checked))

    def add_defaults_page(self, book: Book, checks: Checks) -> None:
        page = Page(book, "Defaults", [36, 22, 56])
        note = "Edit a value here, and every row of Scenarios that leaves it blank follows."
        page.add(Cell("Input", styles.HEADER), Cell("Value", styles.HEADER), Cell(note, styles.SOFT))
        for field, value in self.defaults.values.items():
            column = self.columns[field]
            style = styles.for_display(column.display, column.style).but(align="right")
            row = page.add(Cell(column.header, styles.TEXT), Cell(value, style))
            assert column.validation
            column.validation.add_to(page.sheet, f"B{row}")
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
