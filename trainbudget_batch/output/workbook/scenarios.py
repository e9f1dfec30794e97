"""The Scenarios sheet: what was typed, then everything that follows from it as live formulas."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl
from openpyxl.formatting.rule import Rule
from openpyxl.styles import Font
from openpyxl.styles.differential import DifferentialStyle

from trainbudget_batch.calculate import columns as grid_columns
from trainbudget_batch.formula.to_excel import ExcelRenderer
from trainbudget_batch.formula.to_polars import DTYPES, Calculation
from trainbudget_batch.formula.tree import Variable
from trainbudget_batch.load.cells import column_letters
from trainbudget_batch.model import compute, hardware, intervals, memory, workload
from trainbudget_batch.model.breakdown import PART_FIELDS
from trainbudget_batch.model.capacity import BUDGET_GPU_HOURS
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Field, Input, Step, Topic
from trainbudget_batch.model.registry import DECLARED, INPUTS, ROW_CHECK, by_topic
from trainbudget_batch.model.written import label_columns, worked_out_header
from trainbudget_batch.output.workbook import looks
from trainbudget_batch.output.workbook.book import Book, Page
from trainbudget_batch.output.workbook.cell_xml import ROW
from trainbudget_batch.output.workbook.lookups import Lookups, input_column
from trainbudget_batch.output.workbook.table import Column, TablePage
from trainbudget_batch.output.workbook.validation import SPARE_ROWS, validate
from trainbudget_batch.results import as_typed
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.overview import Overview
from trainbudget_batch.results.working import shown_results
from trainbudget_batch.validate.checked import Checked

SMALL_BATCH = 1_000
"""Up to here, a workbook has the long tables, and each scenario its typical MFU and a live check."""
_ALWAYS_EDITABLE = (workload.TOKENS_B, hardware.GPU, compute.MFU_PERCENT)
_INVALID = "Invalid: see Problems. Mend the row, then run trainbudget on this workbook."


def is_on_the_way(field: Field) -> bool:
    """As against a result. Tokens per parameter is an input too, but is read as a result."""
    return isinstance(field, Input | Step) and field is not workload.TOKENS_PER_PARAMETER


class ScenarioSheet:
    def __init__(self, book: Book, results: Results, overview: Overview, lookups: Lookups) -> None:
        checked = results.checked
        self.results, self.lookups = results, lookups
        has_models = results.program.applies(workload.FLOPS) or not checked.valid_count
        self.inputs = by_topic(
            field for field in INPUTS if field in checked.inputs or (has_models and field in _ALWAYS_EDITABLE)
        )
        self.program = results.program.with_columns(*(field.typed.name for field in self.inputs))
        self.fields = self._worked_out(overview)
        self.frame = self._calculate()

        typed = typed_columns(checked, self.inputs, results.currency)
        self.letters = {column.source: column_letters(at) for at, column in enumerate(typed, 1)}
        self.letters |= {field.name: column_letters(at) for at, field in enumerate(self.fields, len(typed) + 1)}
        renderer = ExcelRenderer(lambda variable: self.address(variable, ROW), lookups.range_of)
        live = [
            Column(
                worked_out_header(field, results.currency),
                field.name,
                # A formula with no format of its own would take that of a date that it reads.
                Display.RATE if field.display is Display.EXACT else field.display,
                look=looks.BODY.but(colour=looks.RED, bold=True) if field is ROW_CHECK else looks.BODY,
                header_look=looks.WORKING_HEADER if isinstance(field, Input | Step) else looks.HEADER,
                formula=renderer.formula(self.program.formula(field)),
            )
            for field in self.fields
        ]
        table = TablePage(book, "Scenarios", self.frame, [*typed, *live])
        self.page: Page = table.page
        self.last_valid_row = self.page.row
        self.looks = {column.source: look for column, look in zip((*typed, *live), table.looks, strict=True)}
        if results.invalid_count:
            invalid = self._with_blank_inputs(as_typed.invalid_rows(checked)).with_columns(remark=pl.lit(_INVALID))
            table.add(
                invalid, [*typed, Column("", "remark")], [*table.looks[: len(typed)], looks.ALARM.but(wraps=False)]
            )
        self._finish()

    def address(self, variable: Variable, row: str) -> str:
        for field in self.inputs:
            if variable is field.says_keyword:
                return f'({self.letters[field.typed.name]}{row}="{field.keyword}")'
        return f"{self.letters[variable.name]}{row}"

    def source_of(self, field: Field) -> str | None:
        """The column that holds a field's value, which may be that of another field or of an input."""
        found = self.program.simplify(field)
        return found.name if isinstance(found, Variable) and found.name in self.letters else None

    def whole_column(self, source: str) -> str:
        return f"Scenarios!${self.letters[source]}:${self.letters[source]}"

    def bounded_column(self, source: str) -> str:
        """Without the header, and with room for added rows."""
        letters = self.letters[source]
        return f"Scenarios!${letters}$2:${letters}${self.page.row + SPARE_ROWS}"

    def column_number(self, source: str) -> int:
        return list(self.letters).index(source) + 1

    def _worked_out(self, overview: Overview) -> list[Field]:
        """The values that inputs fall back on, then the results, then the steps on the way."""
        results, program = self.results, self.program
        wanted = [*shown_results(program), BUDGET_GPU_HOURS]
        wanted += [ROW_CHECK] if results.count <= SMALL_BATCH else []
        if results.count <= SMALL_BATCH or overview.counts["auto"]:
            wanted.append(intervals.TYPICAL_MFU_PERCENT)
        if overview.counts["too_large"]:
            wanted += [memory.MIN_GPUS_FOR_MEMORY, memory.FITS_IN_MEMORY]
        if results.kind == "plan":
            wanted += PART_FIELDS if any(program.applies(field) for field in PART_FIELDS[2:]) else []
        fields = by_topic(step for layer in program.steps(wanted) for step in layer if isinstance(step, Field))
        order = {field: at for at, field in enumerate(DECLARED)}

        def place(field: Field) -> tuple[int, int, int]:
            comes_first = field in (ROW_CHECK, *_ALWAYS_EDITABLE)
            return (
                0 if comes_first else 2 if is_on_the_way(field) else 1,
                list(Topic).index(field.topic),
                order.get(field, len(order)),
            )

        return sorted(fields, key=place)

    def _with_blank_inputs(self, rows: pl.DataFrame) -> pl.DataFrame:
        blank = (field for field in self.inputs if field.typed.name not in rows.columns)
        return rows.with_columns(pl.lit(None, DTYPES[field.type]).alias(field.typed.name) for field in blank)

    def _calculate(self) -> pl.DataFrame:
        results = self.results
        typed = pl.concat(results.chunks({}, "Calculating", results.checked.typed_columns))
        return Calculation(self.program, {field.name: field for field in self.fields}).add_to(
            self._with_blank_inputs(typed)
        )

    def _finish(self) -> None:
        sheet, last = self.page.sheet, self.page.row + SPARE_ROWS
        for field in self.inputs:
            letters, is_live = self.letters[field.typed.name], field.says_keyword.name in self.program.columns
            validate(sheet, field, letters, 2, last, self.lookups.names_for(field), takes_keyword=is_live)
        for letters in (self.letters[each.name] for each in self.fields if each.display is Display.FLAG):
            in_red = DifferentialStyle(font=Font(color=looks.RED, bold=True))
            rule = Rule("cellIs", operator="equal", formula=["FALSE"], dxf=in_red)
            sheet.conditional_formatting.add(f"{letters}2:{letters}{max(self.last_valid_row, 2)}", rule)


def typed_columns(checked: Checked, inputs: Sequence[Input], currency: str) -> list[Column]:
    typed = [
        input_column(field, currency, field.typed.name, as_typed.text_in_place_of_value(field, checked))
        for field in inputs
    ]
    name = input_column(workload.NAME, currency, "name")
    labels = [
        replace(name, header=header, source=grid_columns.label(label))
        for label, header in label_columns(checked.labels).items()
    ]
    return [name, *typed, *labels]
