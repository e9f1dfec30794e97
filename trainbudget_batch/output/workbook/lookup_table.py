"""The columns of a table that the file has or that a formula looks up."""

from dataclasses import replace

import polars as pl

from trainbudget_batch.formula.to_excel import excel_steps
from trainbudget_batch.formula.tree import Const, Node, Variable
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.money.pools import PAYMENTS
from trainbudget_batch.model.tables import POOLS, TABLES
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.cell_xml import OWN_VALUE, ROW
from trainbudget_batch.output.workbook.table import SheetColumn, as_shown, input_column, on_sheet, step_column
from trainbudget_batch.read.files.cells import column_letters
from trainbudget_batch.read.files.written import WORKED_OUT_PREFIX
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.formulas import with_values
from trainbudget_batch.results.table_rows import table_program, table_rows

SPARE_ROWS = 20
# The schedule uses these columns of a pool, even where no formula does.
_ALWAYS_SHOWN = {"gpu", "gpu_count", "spare_gpus", "gpus_per_node", "days", "start_date"}
READ_ONLY = {
    "regions": (
        "Regions",
        "Built in, and only looked up. For another figure, give the scenario a carbon intensity.",
        [
            SheetColumn("Region", "region"),
            SheetColumn("Name", "name"),
            SheetColumn("kg CO2e per kWh", "kg_co2e_per_kwh", Display.EXACT),
            SheetColumn("Year", "year"),
            SheetColumn("Source", "source"),
        ],
    ),
    "history": (
        "Forecast",
        "Worked out from Past runs, as written. After an edit there, run trainbudget on this workbook.",
        [
            SheetColumn("Finished run", "name"),
            SheetColumn("GPU", "gpu"),
            SheetColumn("Parameters at work (B)", "size_b", Display.EXACT),
            SheetColumn("In FP8", "is_fp8", Display.WHOLE),
            SheetColumn("Has experts", "is_moe", Display.WHOLE),
            SheetColumn("ln(actual MFU / published MFU)", "residual", Display.RATE),
        ],
    ),
}
"""The sheet, note and columns of tables that no file can state. Any other such table is a hidden sheet."""


class LookupTable:
    def __init__(self, results: Results, name: str, is_looked_up: bool) -> None:
        self.name, self.is_looked_up = name, is_looked_up
        self.spec = spec = TABLES.get(name)
        self.sheet, self.note, self.steps = _title(name), "", dict[Variable, Node]()
        self.inputs: list[Input] = []
        if spec is None:
            self.frame = frame = results.program.tables[name]
            plain = [_plain_column(frame, each) for each in frame.columns]
            self.sheet, self.note, columns = READ_ONLY.get(name, (self.sheet, "Only looked up, and as written.", plain))
            self.columns = list(columns)
            return
        self.frame = table_rows(results, name) if is_looked_up or spec.results else results.file.own_tables[name]
        program = table_program(results, name)
        applying = [field for field in spec.results if not isinstance(program.formula(field), Const)]
        # The results have folded a blank column away, so it is left off: a value typed there would change nothing.
        whole = program.with_columns(*(field.name for field in spec.columns))
        unused = frozenset().union(*map(whole.leaves, spec.results)) - program.columns
        unused -= set() if applying else _ALWAYS_SHOWN
        self.inputs = [field for field in spec.columns if field.name in self.frame and field.name not in unused]
        self.columns = [_typed_column(field, results.file.currency_of_inputs) for field in self.inputs]
        shown = list(applying)
        if applying:
            applying += [each for each in PAYMENTS if spec is POOLS and program.applies(each)]
            # An alias still gets its column, since other sheets look it up by name.
            found = excel_steps(program, applying, cell_length=130)
            aliases = {field: node for field, node in zip(applying, found.results, strict=True) if node is not field}
            self.steps = found.formulas | aliases
            self.frame = with_values(program, self.steps, self.frame)
        self.columns += [step_column(each, results.currency) for each in shown]
        self.columns += [
            replace(step_column(v, results.currency), outline_level=1) for v in self.steps if v not in shown
        ]

    def letters(self, source: str) -> str:
        """A column that only formulas need, such as a fit's range, is added once one asks for it."""
        if source not in (each.source for each in self.columns):
            if typed := [field for field in (self.spec.columns if self.spec else ()) if field.name == source]:
                self.columns.append(input_column(typed[0], "", source))
                return column_letters(len(self.columns))
            column = _plain_column(self.frame, source)
            header = WORKED_OUT_PREFIX + column.header
            self.columns.append(replace(column, header=header, header_style=styles.WORKING_HEADER, formula=OWN_VALUE))
        return column_letters([each.source for each in self.columns].index(source) + 1)

    def cells(self, source: str, first_row: int = 2, last_row: int | None = None) -> str:
        """With spare rows for what a user adds. A read-only table has none, since a sum over it must meet no blank."""
        letters = self.letters(source)
        last_row = last_row or self.frame.height + 1 + (SPARE_ROWS if self.spec else 0)
        return f"{on_sheet(self.sheet)}${letters}${first_row}:${letters}${last_row}"

    def cell(self, variable: Variable) -> str:
        cell = self.letters(variable.name) + ROW
        return as_shown(variable, cell) if isinstance(variable, Input) else cell


def _typed_column(field: Input, currency: str) -> SheetColumn:
    """A table holds a keyword as 0."""
    keyword = pl.when(pl.col(field.name) == 0).then(pl.lit(field.keyword)) if field.keyword else None
    return input_column(field, currency, field.name, keyword)


def _title(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _plain_column(frame: pl.DataFrame, source: str) -> SheetColumn:
    return SheetColumn(_title(source), source, Display.EXACT if frame.schema[source].is_numeric() else Display.TEXT)
