"""The Scenarios sheet: what was typed and the headline results, then all that lies between, folded away."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import polars as pl
from openpyxl.styles import Font

from trainbudget_batch.formula.sweep import SweepPlan
from trainbudget_batch.formula.to_excel import ExcelRenderer, excel_steps, literal
from trainbudget_batch.formula.tree import Node, Variable
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.model.gpus import hardware
from trainbudget_batch.model.money.breakdown import PART_FIELDS
from trainbudget_batch.model.registry import DECLARED, INPUTS, IS_INVALID, by_topic
from trainbudget_batch.model.sizing import memory
from trainbudget_batch.model.speed import compute, intervals
from trainbudget_batch.model.work import flops, workload
from trainbudget_batch.output.listings import BRIEF, one_name
from trainbudget_batch.output.side_tables import live_sweeps
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.book import Book
from trainbudget_batch.output.workbook.cells import OWN_VALUE, ROW, Column
from trainbudget_batch.output.workbook.checks import Checks, Effect, strike_out_results
from trainbudget_batch.output.workbook.entries import Entries, as_text
from trainbudget_batch.output.workbook.held import RUN_AGAIN, TABLES_EDITED, HeldValues, row_flag
from trainbudget_batch.output.workbook.posting import Posting
from trainbudget_batch.output.workbook.table import SPARE_ROWS, TablePage, name_and_labels, step_column
from trainbudget_batch.output.workbook.tables import Tables, Term
from trainbudget_batch.read.files.cells import column_letters
from trainbudget_batch.read.files.written_rows import INVALID_REMARK, ROW_KIND_HEADER, SCENARIO_ROW
from trainbudget_batch.results.as_typed import with_blank_inputs
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.formulas import with_values
from trainbudget_batch.results.working import shown_results

SMALL_BATCH = 1_000
"""Up to here, a workbook has the long tables, and each scenario its typical MFU and a live check."""
_ALWAYS_EDITABLE = (workload.TOKENS_B, hardware.GPU, compute.MFU_PERCENT)
_ROW_KIND = "row_kind"


class ScenarioSheet:
    """Laid out first, since the other sheets' formulas refer to it, and added to the book in its turn."""

    def __init__(self, results: Results) -> None:
        self.results, self.overview, self.tables, self.checks = results, results.overview, Tables(results), Checks()
        has_models = results.program.applies(flops.FLOPS) or not results.valid_count
        # A default that no row takes needs its column too, since an edit may make a row take it.
        defaults = (field for field, value in results.file.defaults.items() if value is not None)
        given = {*results.typed.inputs, *defaults, *(_ALWAYS_EDITABLE if has_models else ())}
        self.inputs = inputs = by_topic(field for field in INPUTS if field in given)
        self.program = results.program.with_columns(*(each.name for f in inputs for each in (f.typed, as_text(f))))
        self.held = held = HeldValues(self.program)
        self.posting = Posting(results, held)
        wanted, sweeps = self._wanted(), live_sweeps(self.program)
        swept = (field for sweep in sweeps for field in sweep.show)
        self._choice_check = held.hold_choices([*wanted, *swept, IS_INVALID], inputs)
        self.program = held.program

        values = {column.name: node for column, node in held.columns.items()}
        valid = with_blank_inputs(pl.concat(results.chunks(values, "Calculating", results.typed.columns)), inputs)
        self.invalid = with_blank_inputs(results.typed.invalid_rows(), inputs) if results.invalid_count else valid[:0]
        self.entries = entries = Entries(inputs, results, pl.concat([valid, self.invalid], how="diagonal"), self.tables)
        self._row_check = row_flag("row", IS_INVALID | entries.has_bad_cell(), "INVALID")
        flags = [self._row_check if results.count <= SMALL_BATCH else None, self._choice_check, self.posting.check]
        # In a file that lacks a needed column, the check is the same for any row, and so has no formula.
        self._flags = [each for each in flags if each and self.program.is_worked_out(each)]
        self.sweeps = [SweepPlan(sweep, self.program) for sweep in sweeps]
        """Sensitivity and capacity, which take from this sheet all that does not rest on their candidates."""
        wanted += [*self._flags, *(node for plan in self.sweeps for node in plan.inputs.values())]
        self._steps = excel_steps(self.program, wanted).formulas
        in_order = dict.fromkeys([*DECLARED, *self._steps])
        self.fields = by_topic(each for each in in_order if isinstance(each, Field) and each in self._steps)
        marks = {_ROW_KIND: pl.lit(SCENARIO_ROW), TABLES_EDITED.name: pl.lit(False)}
        marks |= {column.name: value for column, value in held.from_ledger.items()}
        self.frame = with_values(self.program, self._steps, entries.add_to(valid).with_columns(**marks))

        self.columns = {column.source: column for column in self._columns()}
        self.letters = {source: column_letters(at) for at, source in enumerate(self.columns, 1)}
        self.last_row = 1 + valid.height + self.invalid.height
        self._rows = {position: at for at, position in enumerate(valid["position"])} if results.plan else {}
        self.is_scenario = f'({self.bounded_column(_ROW_KIND)}="{SCENARIO_ROW}")'
        """1 for each row of `bounded_column` that has a scenario's formulas, and 0 for a user's own sums."""
        names = self.bounded_column("name")
        self.count_of_rows = f'SUMPRODUCT(1*({self.is_scenario}+({names}<>"")*({names}<>"Total")*({names}<>"Sum")>0))'
        """Those with a scenario's formulas or a name, which leaves out a user's own sums."""

    def _wanted(self) -> list[Node]:
        results, posting, counts = self.results, self.posting, self.overview.counts
        wanted: list[Node] = [*shown_results(self.program)]
        if results.count <= SMALL_BATCH or counts["auto"]:
            wanted.append(intervals.TYPICAL_MFU_PERCENT)
        if counts["too_large"]:
            wanted += [memory.MIN_GPUS_FOR_MEMORY, memory.FITS_IN_MEMORY]
        has_parts = any(self.program.applies(field) for field in PART_FIELDS[2:]) or results.has_priced_pools
        wanted += [column for column, _ in posting.sums.values() if has_parts or column not in PART_FIELDS]
        return [*wanted, *posting.prices.values(), *filter(None, [posting.check])]

    def _columns(self) -> list[Column]:
        """Outline level 1 has the inputs that follow Defaults and the other results, and level 2 the working."""
        held, currency, typed = self.held, self.results.currency, self.entries.columns.values()
        name, *labels = name_and_labels(self.results.typed)
        steps = {each.name: step_column(each, currency) for each in (*self.fields, *self._steps)}
        steps = {source: replace(each, header=self.named(each.header)) for source, each in steps.items()}
        flags = [Column(f.label, steps.pop(f.name).source, style=styles.ALARM_BODY) for f in self._flags]
        headlines = (self.program.simplify(f) for f in (workload.TOKENS_B, *BRIEF) if self._adds_something(f))
        first = [steps.pop(each.name) for each in headlines if isinstance(each, Variable) and each.name in steps]
        results = [steps.pop(field.name) for field in self.fields if field.reads_as_result and field.name in steps]
        kept = {each: step_column(each, currency) for each in (*held.columns, *held.from_ledger)}
        chosen = [kept.pop(each) for each in held.choices]
        kind = Column(ROW_KIND_HEADER, _ROW_KIND, header_style=styles.WORKING_HEADER)
        working = [*self.entries.resolved_columns(), *steps.values(), *kept.values(), kind]
        return [
            name,
            *(each for each in typed if not each.outline_level),
            *labels,
            *flags,
            *first,
            *(
                each if "chosen" in each.header else replace(each, header=f"{each.header}, as chosen")
                for each in chosen
            ),
            *(each for each in typed if each.outline_level),
            *(replace(each, outline_level=1) for each in results),
            *(replace(each, outline_level=2) for each in working),
        ]

    def _adds_something(self, field: Field) -> bool:
        """An input's used value is a headline where it is not the typed one, as with an assumed MFU."""
        if not isinstance(field, Input) or field.reads_as_result:
            return True
        typed = self.frame.get_column(field.typed.name, default=None)
        return field in self._steps and self.frame[field.name].ne_missing(typed).any()

    def named(self, header: str) -> str:
        """A figure that equals a total has the total's name, as in every other output."""
        return one_name(header, self.program, is_plan=False)

    def address(self, variable: Variable, cell: Callable[[str], str]) -> str:
        """`cell` gives the address of a column's cell in the row at hand."""
        if variable is TABLES_EDITED:
            return f"(SUM({Effect.TABLE_EDITED.value})>0)"
        kind, _, name = variable.name.partition(".")
        if kind not in ("keyword", "bad", "entered"):
            return cell(variable.name)
        typed, keyword = cell(f"typed.{name}"), next(field.keyword or "" for field in self.inputs if field.name == name)
        is_bad = f'AND(ISTEXT({typed}),{typed}<>"",{typed}<>"{keyword}")'
        return {"keyword": f'({typed}="{keyword}")', "bad": is_bad, "entered": typed}[kind]

    def source_of(self, field: Node) -> str | None:
        """The column that holds a field's value, which may be that of another field or of an input."""
        found = self.program.simplify(field)
        return found.name if isinstance(found, Variable) and found.name in self.letters else None

    def whole_column(self, source: str) -> str:
        return f"Scenarios!${self.letters[source]}:${self.letters[source]}"

    def bounded_column(self, source: str) -> str:
        """Without the header, and with room for added rows."""
        return f"Scenarios!${self.letters[source]}$2:${self.letters[source]}${self.last_row + SPARE_ROWS}"

    def down_to_last_scenario(self, source: str) -> str:
        last = f'MATCH("zzz",{self.whole_column(_ROW_KIND)})'
        return f"Scenarios!${self.letters[source]}$2:INDEX({self.whole_column(source)},{last})"

    def term(self, source: str, position: int) -> Term:
        row = self._rows[position]
        return Term(f"Scenarios!${self.letters[source]}${row + 2}", self.frame[source][row] or 0)

    def add_page(self, book: Book, own_formulas: Mapping[str, Mapping[int, str]]) -> TablePage:
        """`own_formulas` take the place of held values, by column and position."""
        renderer = ExcelRenderer(lambda v: self.address(v, lambda name: self.letters[name] + ROW), self.tables.range_of)
        formulas: dict[str, str | pl.Expr] = {
            **{each.name: renderer.step(each, formula) for each, formula in self._steps.items()},
            **dict(self.entries.formulas(self.program, renderer, self.letters)),
            # A held value is written as a formula, so that typing over it is noticed like any other.
            **{each.name: OWN_VALUE for each in (*self.held.columns, *self.held.from_ledger)},
            **{name: pl.col("position").replace_strict(own, default=None) for name, own in own_formulas.items() if own},
            _ROW_KIND: f'"{SCENARIO_ROW}"',
        }
        columns = [replace(each, formula=formulas.get(source)) for source, each in self.columns.items()]
        page = TablePage(book, "Scenarios", self.frame, columns)
        typed = {at: each for at, each in page.columns.items() if each.formula is None}
        typed[min(page.columns.keys() - typed.keys())] = Column("", "remark", style=styles.ALARM.but(wraps=False))
        invalid = self.entries.add_to(self.invalid).with_columns(remark=pl.lit(INVALID_REMARK))
        page.add_frame(invalid, dict(sorted(typed.items())))
        page.filter_rows()
        strike_out_results(page)
        for at in (self.letters[field.name] for field in self.fields if field.display is Display.FLAG):
            page.restyle_where(f"{at}2:{at}{max(page.row, 2)}", f"{at}2=FALSE", Font(color=styles.RED, bold=True))
        return page

    def add_checks(self, page: TablePage) -> None:
        checks, results = self.checks, self.results
        of_rows = Effect.WITHHELD if self.posting.check else Effect.EDITED
        for check, verdict, what, effect in (
            (self._row_check, "INVALID", "An edit has made a row of Scenarios invalid", Effect.WITHHELD),
            (self.posting.check, RUN_AGAIN, "An edit may move the schedule or the use of a pool", Effect.WITHHELD),
            (self._choice_check, RUN_AGAIN, "Since an edit, a search must choose again", of_rows),
        ):
            if check and check.name in self.letters:
                checks.flag(f'COUNTIF({self.whole_column(check.name)},"{verdict}")>0', what, effect)
        if not results.plan and results.count > SMALL_BATCH:
            # A copy of the inputs would make a large workbook slower, and only the rankings need to know of an edit.
            for source in filter(None, map(self.source_of, self.overview.ranges)):
                column, rows = self.bounded_column(source), pl.int_range(pl.len()) + 2
                written = self.frame.select((rows * pl.col(source)).sum()).item()
                differs = f"ABS(SUMPRODUCT(ROW({column}),{column})-{literal(written)})>{literal(written * 1e-11)}"
                checks.flag(differs, "Scenarios was edited", Effect.EDITED)
            return
        checks.flag(f"{self.count_of_rows}<>{self.last_row - 1}", "A row was added to Scenarios or deleted", of_rows)
        labels = results.typed.labels.values()
        keys = [key.column.name for key in results.file.grouping.group_by[:1] if key.column.name in labels]
        effects = dict.fromkeys([*(field.typed.name for field in self.inputs), *labels], Effect.EDITED)
        checks.hold(page, effects | dict.fromkeys(["name", *keys], of_rows), is_whole=False)
