"""Tells a table's scenarios from its totals, footnotes and repeated headers."""

from dataclasses import replace

import polars as pl

from trainbudget_batch.model.display import counted
from trainbudget_batch.model.fields import Choice, Number
from trainbudget_batch.model.work.workload import NAME
from trainbudget_batch.problems import problem
from trainbudget_batch.read.files.cells import place_names
from trainbudget_batch.read.files.document import Document, Table
from trainbudget_batch.read.files.layout import TableLayout, cut_table
from trainbudget_batch.read.files.pairs import add_defaults_above
from trainbudget_batch.read.files.sheet import Sheet
from trainbudget_batch.read.files.totals import Verdict, has_cost_column, is_size, judge_totals, summed_by_formula
from trainbudget_batch.read.files.written_rows import are_sums, with_typed_results_as_faults

_IS_FOOTNOTE = r"(?i)^([*†‡¹²³]|#+ +\D|//|```|(notes?|sources?|comments?|nb) ?:)"
_MAY_BE_REMARK = r"(?i)^(#\D|\(?\d\)|(notes?|sources?|comments?|generated|exported)\b)"
_IS_SENTENCE = r"(\S+\s+){3}\S|[.:]$"
_IS_RULED_LINE = r"^:?[-=_]{3,}:?$"
_SIDE_COLUMN = r"(?i)^(notes?|comments?|sources?|remarks?|descriptions?|units?)$"
_MOST_HEADER_ROWS = 200
_MOST_REPORTED = 5
_UNCLEAR_TOTAL = (
    "This row is named like a total, but it is not the sum of the rows above. "
    "If it is a total, name it Total. If it is a scenario, give it another name."
)
_UNCLEAR_NOTE = "This row may be a note or a scenario. If it is a note, begin it with Note: or *. If not, move it up."
_SUM_OF_TWO = "This row counts as a scenario. It equals the sum of the two above; if it is their total, name it Total."
_SUM_OF_MANY = (
    "This row is the sum of the rows above, so the plan may count them twice. "
    "If it is their total, name it Total. If it is a scenario, move it above them."
)


def read_table(layout: TableLayout, document: Document, *, is_scenarios: bool = False) -> Table:
    """is_scenarios: the main table. Only there do defaults complete a row, and is an unclear row an error."""
    table = cut_table(layout, document)
    if is_scenarios and layout.sheet.is_sideways:
        document.notes.append("The scenarios run across the columns, with the fields down the side.")
    elif is_scenarios:
        add_defaults_above(layout, table, document)
    if table.columns:
        table = _Rows(table, layout, document, is_scenarios).kept()
    _warn_of_hidden(table, layout.sheet, document)
    return with_typed_results_as_faults(table, layout, document, is_scenarios)


class _Rows:
    """`texts` and `fields` have a key for each column, which is its position."""

    def __init__(self, table: Table, layout: TableLayout, document: Document, is_scenarios: bool) -> None:
        self.table, self.sheet, self.field_of = table, layout.sheet, layout.field_of
        self.document, self.is_scenarios = document, is_scenarios
        columns = {str(at): column for at, column in enumerate(table.columns)}
        self.texts = pl.DataFrame({at: column.cells["text"] for at, column in columns.items()})
        named = {at: self.field_of(column.header) for at, column in columns.items() if not column.is_label}
        self.fields = {at: field for at, field in named.items() if field}
        self.numbers = [pl.col(at) for at, field in self.fields.items() if isinstance(field, Number)]

    def kept(self) -> Table:
        table, (reasons, faults) = self.table, self._judge()
        if faults:
            known = pl.repeat(None, table.height, dtype=pl.String, eager=True) if table.faults is None else table.faults
            table = replace(table, faults=known.scatter(list(faults), list(faults.values())))
        reasons = reasons.scatter(self._repeated_headers(), "the header again")
        skipped = reasons.is_not_null().arg_true()
        for at in skipped.head(_MOST_REPORTED):
            text = next(filter(None, self.texts.row(at)))
            self.document.notes.append(f"Skipped {table.where(at)} as {reasons[at]}: {text[:60]}")
        if len(skipped) > _MOST_REPORTED:
            self.document.notes.append(f"Skipped {len(skipped) - _MOST_REPORTED:,} more totals, notes or headers.")
        return table.keep(reasons.is_null()) if len(skipped) else table

    def _judge(self) -> tuple[pl.Series, dict[int, str]]:
        """Why each record is skipped, if it is; and the error of each record that has two meanings."""
        table, texts, fields, document = self.table, self.texts, self.fields, self.document
        # A word under Status or Method alone makes no scenario.
        inputs = [at for at, field in fields.items() if not (self.is_scenarios and isinstance(field, Choice))]
        has_input = pl.any_horizontal(False, *(pl.col(at).is_not_null() for at in inputs or fields))
        reasons = texts.with_columns(reason=pl.when(~has_input).then(pl.lit("a row with no input")))["reason"]
        if table.is_written:
            return reasons.scatter(are_sums(table, self.sheet, fields).arg_true(), "a total"), {}

        reasons = reasons.scatter(summed_by_formula(table, texts, fields, self.sheet), "a total")
        defaults = [self.field_of(column.header) for column in document.defaults.columns] if document.defaults else []
        is_completed = self.is_scenarios and (any(map(is_size, defaults)) or not any(map(is_size, fields.values())))
        notes, unclear = self._notes(is_completed)
        reasons = reasons.scatter(notes, "a note")
        faults = dict.fromkeys(unclear, _UNCLEAR_NOTE)
        if self.is_scenarios and not is_completed and has_cost_column(fields):
            names = (pl.col(at).is_not_null() for at, field in fields.items() if field is NAME)
            is_heading = pl.any_horizontal(False, *names) & (pl.sum_horizontal(pl.all().is_not_null()) == 1)
            reasons = reasons.fill_null(texts.select(pl.when(is_heading).then(pl.lit("a heading"))).to_series())
        for record, verdict in judge_totals(texts, fields, reasons.is_null()).items():
            if verdict is Verdict.TOTAL:
                reasons[record] = "a total"
            elif self.is_scenarios and verdict is Verdict.UNCLEAR:
                faults[record] = _UNCLEAR_TOTAL
            elif self.is_scenarios and verdict is Verdict.SUM_OF_MANY:
                document.plan_errors.append(document.error(_SUM_OF_MANY, table.where(record)))
            elif self.is_scenarios:
                document.problems.append(problem("warning", _SUM_OF_TWO, where=table.where(record)))
        return reasons, faults

    def _notes(self, is_completed: bool) -> tuple[list[int], list[int]]:
        """The records that are notes, and those that may be. is_completed: defaults make a scenario of a bare name."""
        sheet, first, filled = self.sheet, pl.coalesce(pl.all()), pl.sum_horizontal(pl.all().is_not_null())
        is_merged = pl.lit(False)
        if sheet.has_merges:
            is_merged = (filled > 1) & pl.all_horizontal(pl.all().is_null() | (pl.all() == first))
            is_merged &= ~first.str.contains(r"^\W*\d\S*$")
        figures = (each.str.contains(r"^\W*\d").fill_null(False) for each in self.numbers)
        shapes = self.texts.select(
            first=first, number=pl.any_horizontal(False, *figures), merged=is_merged, alone=(filled == 1) | is_merged
        )
        first, has_number, is_merged, is_one_text = map(pl.col, shapes.columns)
        if not sheet.is_sideways and shapes.select((has_number & ~is_one_text).all()).item():
            return [], []
        # In a text table, a comma splits a footnote into several cells.
        is_prose = is_one_text | (~has_number & first.str.contains(_IS_SENTENCE) & (sheet.widths is not None))
        is_trailing = is_prose.reverse().cum_min().reverse()
        line = pl.lit(self.table.places["column" if sheet.is_sideways else "row"]).cast(pl.Int64)
        after_gap = (is_trailing & (line.diff() > 1)).fill_null(False).cum_max()
        is_marked = (
            (is_merged & first.str.contains(r"\pL"))
            | (first.str.contains(_IS_FOOTNOTE) & ~has_number & (is_one_text | pl.lit(sheet.widths is not None)))
            | (first.str.contains(_IS_RULED_LINE) & ~has_number)
            | (first.str.contains(_SIDE_COLUMN) & sheet.is_sideways)
        )
        reads_like_remark = (is_trailing & first.str.contains(_IS_SENTENCE)) | first.str.contains(_MAY_BE_REMARK)
        is_remark = (after_gap | (is_one_text & reads_like_remark)) & first.str.contains(r"\pL") & (~is_one_text).any()
        is_note = is_marked | (is_remark & (first.str.contains(r"[.:]$") | (not is_completed)))
        found = shapes.select(note=is_note, unclear=is_remark & ~is_note & after_gap)
        return found["note"].arg_true().to_list(), found["unclear"].arg_true().to_list()

    def _repeated_headers(self) -> list[int]:
        """Another header is refused, since it would put the rows below it under the wrong fields."""
        has_words = pl.any_horizontal(False, *(each.str.contains(r"^\D+$") for each in self.numbers))
        rows = self.texts.with_row_index().filter(has_words).filter(pl.struct(self.texts.columns).is_first_distinct())
        repeats = []
        for row in rows.head(_MOST_HEADER_ROWS).iter_rows(named=True):
            named = {at: text for at, text in row.items() if at != "index" and text and self.field_of(text)}
            if len(set(map(self.field_of, named.values()))) < 2:
                continue
            if any(" ".join(text.split()) != self.table.columns[int(at)].header for at, text in named.items()):
                message = "A second table starts here, with other headers. Give it a sheet of its own."
                raise self.document.error(message, self.table.where(row["index"]))
            repeats.append(pl.all_horizontal(pl.col(at).eq_missing(text) for at, text in named.items()))
        return self.texts.select(pl.any_horizontal(repeats)).to_series().arg_true().to_list() if repeats else []


def _warn_of_hidden(table: Table, sheet: Sheet, document: Document) -> None:
    across, down = ("row", "column") if sheet.is_sideways else ("column", "row")
    hidden = table.places.filter(pl.col(down).is_in(sheet.hidden_rows.implode()))
    if count := hidden.height:
        message = f"{counted(count, f'hidden or filtered {down}')} counted, from here on. Delete what should not count."
        document.problems.append(problem("warning", message, where=place_names(hidden.head(1))[0], count=count))
    for column in table.columns if table.height and not table.is_written else ():
        if column.cells[across][0] in sheet.hidden_columns:
            document.notes.append(f"The hidden {across} {column.header} at {column.where} was read like any other.")
