"""The Detail sheet: one scenario, picked from a drop-down, with everything live."""

from collections.abc import Sequence
from itertools import groupby

import polars as pl
from openpyxl.worksheet.datavalidation import DataValidation

from trainbudget_batch.formula.to_excel import ExcelRenderer
from trainbudget_batch.formula.to_polars import Calculation
from trainbudget_batch.formula.tree import Node, Variable
from trainbudget_batch.load.cells import column_letters
from trainbudget_batch.model.capacity import BUDGET_MULTIPLE, BUDGET_MULTIPLES
from trainbudget_batch.model.compute import DAYS, GPU_HOURS, MFU_PERCENT
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.lost_time import ELAPSED_DAYS
from trainbudget_batch.model.registry import SENSITIVITY_MFUS
from trainbudget_batch.output.side_tables import capacity_fields, sensitivity_fields
from trainbudget_batch.output.workbook import charts, looks
from trainbudget_batch.output.workbook.book import Book, Cell
from trainbudget_batch.output.workbook.scenarios import ScenarioSheet, is_on_the_way
from trainbudget_batch.results.as_typed import text_in_place_of_value

_COLUMNS = 7
_PICK, _FOUND = "$B$2", "$B$3"
_BASIS = looks.SOFT.but(ruled=True)


class DetailSheet:
    def __init__(self, book: Book, scenarios: ScenarioSheet) -> None:
        self._scenarios, self._currency = scenarios, scenarios.results.currency
        self._first = scenarios.frame.head(1)
        self._page = page = book.page("Detail", [34, 19, *[16] * (_COLUMNS - 2)])
        page.add(Cell("One scenario in detail", looks.TITLE))
        if self._first.is_empty():
            page.say("There is no valid scenario to show.")
            return
        self._add_picker()
        self._add_inputs()
        for topic, fields in groupby((f for f in scenarios.fields if not is_on_the_way(f)), lambda field: field.topic):
            page.heading(topic.value)
            for field in fields:
                self._add_line(field, field.name, field.basis)
        if scenarios.source_of(MFU_PERCENT):
            self._add_sensitivity()
            page.heading("What the budget buys")
            self._add_table(
                BUDGET_MULTIPLE,
                "Multiple of the budget",
                [Cell(each) for each in BUDGET_MULTIPLES],
                capacity_fields(scenarios.program),
            )
        if steps := [field for field in scenarios.fields if is_on_the_way(field)]:
            page.heading("Values used on the way")
            for field in steps:
                self._add_line(field, field.name, field.basis)

    def _add_picker(self) -> None:
        page, last = self._page, self._scenarios.last_valid_row
        picked = looks.INPUT.but(align="left", bold=True, number_format="@")
        page.add(
            Cell("Pick a scenario", looks.PLAIN.but(bold=True)), Cell(self._first["name"][0], picked, span=_COLUMNS - 1)
        )
        # MATCH would ignore case, and take * and ? as wildcards.
        names = self._scenarios.bounded_column("name")
        found = f'SUMPRODUCT(MAX(EXACT({names},{_PICK})*({names}<>"")*ROW({names})))'
        page.add(Cell("Its row in Scenarios", looks.SOFT), Cell(2, looks.SOFT, found))
        choice = DataValidation(
            "list", formula1=names if last == self._scenarios.page.row else f"Scenarios!$A$2:$A${last}"
        )
        choice.add("B2")
        page.sheet.add_data_validation(choice)
        page.sheet.freeze_panes = "A3"

    def _picked(self, source: str) -> str:
        # Row 0 would be the whole column.
        return f"INDEX({self._scenarios.whole_column(source)},MAX({_FOUND},1))"

    def _or_blank(self, source: str) -> str:
        cell = self._picked(source)
        return f'IF(OR({_FOUND}=0,{cell}=""),"",{cell})'

    def _add_line(self, field: Field, source: str, basis: str, instead: str | None = None) -> None:
        look = self._scenarios.looks[source].but(colour=looks.BODY.colour, fill=None, align="right", bold=True)
        # A formula in a cell that is formatted as text would show itself once it is touched.
        look = look.but(number_format="General") if look.number_format == "@" else look
        value = Cell(instead or self._first[source][0], look, self._or_blank(source))
        self._page.add(Cell(field.header(self._currency), looks.TEXT), value, Cell(basis, _BASIS, span=_COLUMNS - 2))

    def _add_inputs(self) -> None:
        self._page.heading("Inputs (edit them in Scenarios)")
        assumed = {each.field for each in self._scenarios.results.checked.assumptions}
        for field in self._scenarios.inputs:
            text = text_in_place_of_value(field, self._scenarios.results.checked)
            instead = None if text is None else self._first.select(text).item()
            source = self._scenarios.source_of(field)
            if source in (None, field.typed.name) or field not in assumed | {*self._scenarios.fields}:
                self._add_line(field, field.typed.name, "", instead)
            else:
                self._add_line(field, source, "Assumed, unless it is typed." if field in assumed else "")

    def _add_sensitivity(self) -> None:
        page, scenarios = self._page, self._scenarios
        page.start_new_paper()
        page.heading("At other MFUs")
        page.say(
            "These are other assumptions, not a confidence interval. The last row is the scenario's own.", looks.SOFT
        )
        source = scenarios.source_of(MFU_PERCENT) or ""
        own = Cell(self._first[source][0], looks.BODY.but(bold=True), self._or_blank(source))
        fields = sensitivity_fields(scenarios.program)
        first = self._add_table(MFU_PERCENT, MFU_PERCENT.header(), [*map(Cell, SENSITIVITY_MFUS), own], fields)
        shown = next(field for field in (ELAPSED_DAYS, DAYS, GPU_HOURS) if field in fields)
        column, last = fields.index(shown) + 2, page.row
        series = [
            (name, charts.cells(page, 1, start, end), charts.cells(page, column, start, end), is_line)
            for name, start, end, is_line in (
                ("Other MFUs", first, last - 1, True),
                ("The scenario's own", last, last, False),
            )
        ]
        charts.add_scatter(page, f"{shown.label} against MFU", MFU_PERCENT.header(), shown.header(), series)

    def _add_table(self, varied: Variable, header: str, keys: Sequence[Cell], fields: Sequence[Field]) -> int:
        """Works the fields out again for each key. Whatever does not rest on the key is taken from Scenarios."""
        scenarios, page = self._scenarios, self._page
        varying = scenarios.program.with_columns(varied.name)
        settled = [field.name for field in scenarios.fields if varied.name not in varying.leaves(field)]
        program = varying.with_columns(*settled)
        letters = {field.name: column_letters(at) for at, field in enumerate(fields, 2)} | {varied.name: "A"}
        keyed = self._first.drop(varied.name, strict=False).join(
            pl.DataFrame({varied.name: [key.value for key in keys]}, {varied.name: pl.Float64}),
            how="cross",
            maintain_order="right",
        )
        values = Calculation(program, {field.name: field for field in fields}).add_to(keyed)
        page.add(
            Cell(header, looks.HEADER),
            *(Cell(field.header(self._currency), looks.HEADER) for field in fields),
            height=34,
        )
        first = page.row + 1

        def cell_of(variable: Variable) -> str:
            if variable.name in letters:
                return f"{letters[variable.name]}{page.row + 1}"
            return self._picked(variable.name)

        def inlined(node: Node) -> Node:
            if isinstance(node, Variable):
                return node if node.name in letters or node.name in program.columns else inlined(program.formula(node))
            return node.with_args(tuple(map(inlined, node.args)))

        renderer = ExcelRenderer(cell_of, scenarios.lookups.range_of)
        for key, row in zip(keys, values.iter_rows(named=True), strict=True):
            cells = [
                Cell(
                    key.value,
                    key.look.but(ruled=True, align="center", number_format="0.00" if key.formula else "General"),
                    key.formula,
                )
            ]
            for field in fields:
                look = looks.for_display(field.display, looks.BODY.but(bold=key.look.bold), 0, values[field.name].max())  # type: ignore[arg-type]
                cells.append(Cell(row[field.name], look, renderer.formula(inlined(program.formula(field)))))
            page.add(*cells)
        return first
