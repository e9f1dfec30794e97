"""The Scenarios sheet: what was typed and the headline results, then all that lies between, folded away."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl
from openpyxl.formatting.rule import Rule
from openpyxl.styles import Font
from openpyxl.styles.differential import DifferentialStyle

from trainbudget_batch.formula.sweep import SweepPlan
from trainbudget_batch.formula.to_excel import ExcelRenderer, excel_steps, literal
from trainbudget_batch.formula.tree import Node, Variable
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Field, Input, Topic
from trainbudget_batch.model.gpus import hardware
from trainbudget_batch.model.money.breakdown import PART_FIELDS
from trainbudget_batch.model.registry import DECLARED, INPUTS, IS_INVALID, ROW_CHECK, by_topic
from trainbudget_batch.model.sizing import memory
from trainbudget_batch.model.speed import compute, intervals
from trainbudget_batch.model.time.scheduled import FROM_SCHEDULE, IS_ON_TIME
from trainbudget_batch.model.work import flops, workload
from trainbudget_batch.output.columns import BRIEF
from trainbudget_batch.output.side_tables import live_sweeps
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.book import Book, Page
from trainbudget_batch.output.workbook.cell_xml import OWN_VALUE, ROW
from trainbudget_batch.output.workbook.checks import IS_WITHHELD, Effect, strike_out
from trainbudget_batch.output.workbook.entries import Entries, as_text, name_and_labels
from trainbudget_batch.output.workbook.held import RUN_AGAIN, TABLES_EDITED, HeldValues, row_flag
from trainbudget_batch.output.workbook.lookups import Lookups
from trainbudget_batch.output.workbook.posting import Posting
from trainbudget_batch.output.workbook.table import SheetColumn, TablePage, step_column
from trainbudget_batch.output.workbook.validation import SPARE_ROWS, validate
from trainbudget_batch.read.files.cells import column_letters
from trainbudget_batch.read.files.written_rows import INVALID_REMARK, ROW_KIND_HEADER, SCENARIO_ROW
from trainbudget_batch.results.as_typed import with_blank_inputs
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.formulas import with_values
from trainbudget_batch.results.overview import Overview
from trainbudget_batch.results.working import shown_results

SMALL_BATCH = 1_000
"""Up to here, a workbook has the long tables, and each scenario its typical MFU and a live check."""
_ALWAYS_EDITABLE = (workload.TOKENS_B, hardware.GPU, compute.MFU_PERCENT)
_ROW_KIND = "row_kind"
_ORDER: dict[Variable, int] = {field: at for at, field in enumerate(DECLARED)}


class ScenarioSheet:
    def __init__(self, book: Book, results: Results, overview: Overview, lookups: Lookups) -> None:
        self.results, self.lookups = results, lookups
        has_models = results.program.applies(flops.FLOPS) or not results.valid_count
        # A default that no row takes needs its column too, since an edit may make a row take it.
        defaults = (field for field, value in results.file.defaults.items() if value is not None)
        given = {*results.typed.inputs, *defaults, *(_ALWAYS_EDITABLE if has_models else ())}
        self.inputs = by_topic(field for field in INPUTS if field in given)
        typed = (each.name for field in self.inputs for each in (field.typed, as_text(field)))
        self.program = results.program.with_columns(*typed)
        self.held = held = HeldValues(self.program)
        self.posting = posting = Posting(results, self.program, held)
        wanted, sweeps = self._wanted(overview), live_sweeps(self.program)
        shown_in_detail = [field for sweep in sweeps for field in sweep.show]
        self._choice_check = held.hold_choices([*wanted, *shown_in_detail, IS_INVALID], self.inputs)
        self.program = held.program

        values = {column.name: node for column, node in held.columns.items()}
        valid = with_blank_inputs(pl.concat(results.chunks(values, "Calculating", results.typed.columns)), self.inputs)
        invalid = with_blank_inputs(results.typed.invalid_rows(), self.inputs) if results.invalid_count else valid[:0]
        all_rows = pl.concat([valid, invalid], how="diagonal")
        self.entries = entries = Entries(self.inputs, results, all_rows)
        # The declared check of a row, which also looks at what a spreadsheet lets into a cell.
        row_check = row_flag(ROW_CHECK.name, ROW_CHECK.label, IS_INVALID | entries.has_bad_cell(), "INVALID")
        checks = filter(None, [row_check if results.count <= SMALL_BATCH else None, self._choice_check, posting.check])
        # In a file that lacks a needed column, the check is the same for any row, and so has no formula.
        self.checks = [each for each in checks if self.program.is_worked_out(each)]
        self.sweeps = [SweepPlan(sweep, self.program) for sweep in sweeps]
        """Sensitivity and capacity, which take from this sheet all that does not rest on their candidates."""
        wanted += [*self.checks, *(node for plan in self.sweeps for node in plan.inputs.values())]
        self._steps = excel_steps(self.program, wanted).formulas
        self.fields = sorted((each for each in self._steps if isinstance(each, Field)), key=_place)
        self.frame = self._calculate(posting.add_to(valid))

        columns = self._columns()
        self.letters = {column.source: column_letters(at) for at, column in enumerate(columns, 1)}
        formulas = self._formulas()
        columns = [replace(each, formula=formulas.get(each.source)) for each in columns]
        table = TablePage(book, "Scenarios", self.frame, columns)
        self.page: Page = table.page
        self.last_valid_row = self.page.row
        self.styles = dict(zip(self.letters, table.styles, strict=True))
        if invalid.height:
            cells = {at: each for at, each in enumerate(columns) if not each.formula}
            remark = SheetColumn("", "remark", style=styles.ALARM.but(wraps=False))
            cells[next(at for at, each in enumerate(columns) if each.formula)] = remark
            table.add(entries.add_to(invalid).with_columns(remark=pl.lit(INVALID_REMARK)), cells)
        self._add_rules(book)
        self._add_checks(columns, overview)

    def address(self, variable: Variable, cell: Callable[[str], str]) -> str:
        """`cell` gives the address of a column's cell in the row at hand."""
        if variable is TABLES_EDITED:
            return f"(SUM({Effect.OUTDATED.cells})>0)"
        kind, _, name = variable.name.partition(".")
        if kind == "keyword":
            keyword = next(field.keyword for field in self.inputs if field.name == name)
            return f'({cell(f"typed.{name}")}="{keyword}")'
        if kind == "bad":
            typed, keyword = cell(f"typed.{name}"), next(each.keyword for each in self.inputs if each.name == name)
            return f'AND(ISTEXT({typed}),{typed}<>"",{typed}<>"{keyword or ""}")'
        return cell(f"typed.{name}" if kind == "entered" else variable.name)

    def source_of(self, field: Node) -> str | None:
        """The column that holds a field's value, which may be that of another field or of an input."""
        found = self.program.simplify(field)
        return found.name if isinstance(found, Variable) and found.name in self.letters else None

    def whole_column(self, source: str) -> str:
        return f"Scenarios!${self.letters[source]}:${self.letters[source]}"

    def bounded_column(self, source: str) -> str:
        """Without the header, and with room for added rows."""
        letters = self.letters[source]
        return f"Scenarios!${letters}$2:${letters}${self.page.row + SPARE_ROWS}"

    def down_to_last_scenario(self, source: str) -> str:
        last = f'MATCH("zzz",{self.whole_column(_ROW_KIND)})'
        return f"Scenarios!${self.letters[source]}$2:INDEX({self.whole_column(source)},{last})"

    @property
    def is_scenario(self) -> str:
        """1 for each row of `bounded_column` that has a scenario's formulas, and 0 for a user's own sums."""
        return f'({self.bounded_column(_ROW_KIND)}="{SCENARIO_ROW}")'

    @property
    def count_of_rows(self) -> str:
        """Those with a scenario's formulas or a name, which leaves out a user's own sums."""
        names = self.bounded_column("name")
        return f'SUMPRODUCT(1*({self.is_scenario}+({names}<>"")*({names}<>"Total")*({names}<>"Sum")>0))'

    def cell_at(self, source: str, row: int) -> tuple[str, float | None]:
        """The address and the value of a cell, by the frame's row."""
        return f"Scenarios!${self.letters[source]}${row + 2}", self.frame[source][row]

    def total(self, source: str, *conditions: str) -> str:
        return f"SUMPRODUCT({'*'.join([self.is_scenario, *conditions])}*1,{self.bounded_column(source)})"

    def column_number(self, source: str) -> int:
        return list(self.letters).index(source) + 1

    def _wanted(self, overview: Overview) -> list[Node]:
        results, program = self.results, self.program
        wanted: list[Node] = [*shown_results(program)]
        if results.count <= SMALL_BATCH or overview.counts["auto"]:
            wanted.append(intervals.TYPICAL_MFU_PERCENT)
        if overview.counts["too_large"]:
            wanted += [memory.MIN_GPUS_FOR_MEMORY, memory.FITS_IN_MEMORY]
        has_parts = any(program.applies(field) for field in PART_FIELDS[2:]) or results.has_priced_pools
        wanted += [column for column, _ in self.posting.sums.values() if has_parts or column not in PART_FIELDS]
        return [*wanted, *self.posting.amounts.values(), *filter(None, [self.posting.check])]

    def _calculate(self, rows: pl.DataFrame) -> pl.DataFrame:
        marks = {_ROW_KIND: pl.lit(SCENARIO_ROW), TABLES_EDITED.name: pl.lit(False)}
        rows = self.entries.add_to(rows).with_columns(**marks)
        return with_values(self.program, self._steps, rows)

    def _columns(self) -> list[SheetColumn]:
        """Outline level 1 has the inputs that follow Defaults and the other results, and level 2 the working."""
        entries, currency = self.entries, self.results.currency
        name, *labels = name_and_labels(self.results.typed)
        steps = {each.name: step_column(each, currency) for each in (*self.fields, *self._steps)}
        checks = [replace(steps.pop(f.name), style=styles.ALARM_BODY, header_style=styles.HEADER) for f in self.checks]
        chosen = [step_column(each, currency) for each in self.held.choices]
        headlines = (self.program.simplify(f) for f in (workload.TOKENS_B, *BRIEF) if self._adds_something(f))
        first = [steps.pop(each.name) for each in headlines if isinstance(each, Variable) and each.name in steps]
        results = [steps.pop(field.name) for field in self.fields if field.reads_as_result and field.name in steps]
        kept = [step_column(each, currency) for each in self.held.columns if each not in self.held.choices]
        kind = SheetColumn(ROW_KIND_HEADER, _ROW_KIND, header_style=styles.WORKING_HEADER)
        working = [*map(entries.resolved_column, entries.resolved), *steps.values(), *kept, kind]
        return [
            name,
            *(entries.column(field) for field in self.inputs if field not in entries.folded),
            *labels,
            *checks,
            *first,
            *(
                each if "chosen" in each.header else replace(each, header=f"{each.header}, as chosen")
                for each in chosen
            ),
            *(replace(column, outline_level=1) for column in (*map(entries.column, entries.folded), *results)),
            *(replace(column, outline_level=2) for column in working),
        ]

    def _adds_something(self, field: Field) -> bool:
        """An input's used value is a headline where it is not the typed one, as with an assumed MFU."""
        if not isinstance(field, Input) or field not in self.inputs or field.reads_as_result:
            return True
        return field in self._steps and self.frame[field.name].ne_missing(self.frame[field.typed.name]).any()

    def _formulas(self) -> dict[str, str]:
        renderer = ExcelRenderer(
            lambda v: self.address(v, lambda name: self.letters[name] + ROW), self.lookups.range_of
        )
        # A held value is written as a formula, so that typing over it is noticed like any other.
        held = [each.name for each in self.held.columns]
        return {
            **{each.name: renderer.step(each, formula) for each, formula in self._steps.items()},
            **dict(self.entries.formulas(self.program, renderer, self.letters)),
            **dict.fromkeys(held, OWN_VALUE),
            _ROW_KIND: f'"{SCENARIO_ROW}"',
        }

    def _add_rules(self, book: Book) -> None:
        sheet, last = self.page.sheet, self.page.row + SPARE_ROWS
        lists = {field: self.lookups.names_for(field) for field in self.inputs}
        keywords = {field for field in self.inputs if field.says_keyword.name in self.program.columns}
        for field in self.inputs:
            letters = self.letters[self.entries.source(field)]
            validate(sheet, field, letters, 2, last, lists[field], takes_keyword=field in keywords)
        self.entries.add_defaults_page(book, self.lookups.checks, lists, keywords)
        for letters in (self.letters[each.name] for each in self.fields if each.display is Display.FLAG):
            in_red = DifferentialStyle(font=Font(color=styles.RED, bold=True))
            rule = Rule("cellIs", operator="equal", formula=["FALSE"], dxf=in_red)
            sheet.conditional_formatting.add(f"{letters}2:{letters}{max(self.last_valid_row, 2)}", rule)

    def _add_checks(self, columns: list[SheetColumn], overview: Overview) -> None:
        checks, is_placed, results = self.lookups.checks, self.posting.check is not None, self.results
        of_choices = Effect.WITHHELD if is_placed else Effect.EDITED
        for check, verdict, what, effect in (
            (ROW_CHECK, "INVALID", "An edit has made a row of Scenarios invalid", Effect.WITHHELD),
            (self.posting.check, RUN_AGAIN, "An edit may move the schedule or the use of a pool", Effect.WITHHELD),
            (self._choice_check, RUN_AGAIN, "Since an edit, a search must choose again", of_choices),
        ):
            if check and check.name in self.letters:
                checks.flag(f'COUNTIF({self.whole_column(check.name)},"{verdict}")>0', what, effect)
        if not results.plan and results.count > SMALL_BATCH:
            # A copy of the inputs would make a large workbook slower, and only the rankings need to know of an edit.
            for source in filter(None, map(self.source_of, overview.ranges)):
                column, rows = self.bounded_column(source), pl.int_range(pl.len()) + 2
                written = self.frame.select((rows * pl.col(source)).sum()).item()
                differs = f"ABS(SUMPRODUCT(ROW({column}),{column})-{literal(written)})>{literal(written * 1e-11)}"
                checks.flag(differs, "Scenarios was edited", Effect.EDITED)
            return
        of_rows = Effect.WITHHELD if is_placed else Effect.EDITED
        checks.flag(f"{self.count_of_rows}<>{self.page.row - 1}", "A row was added to Scenarios or deleted", of_rows)
        labels = results.typed.labels.values()
        keys = [key.column.name for key in results.file.grouping.group_by[:1] if key.column.name in labels]
        held = dict.fromkeys([*(field.typed.name for field in self.inputs), *labels], Effect.EDITED)
        checks.hold(self.page, self.frame, columns, held | dict.fromkeys(["name", *keys], of_rows), is_whole=False)
        if is_placed:
            from_schedule = {each.name for each in FROM_SCHEDULE if each in (*self.held.columns, IS_ON_TIME)}
            program = self.program.with_columns(*from_schedule)
            for letters in (self.letters[f.name] for f in self.fields if program.leaves(f) & from_schedule):
                strike_out(self.page, f"{letters}2:{letters}{max(self.last_valid_row, 2)}", IS_WITHHELD)


def _place(field: Field) -> tuple[int, int]:
    return list(Topic).index(field.topic), _ORDER.get(field, len(_ORDER))
