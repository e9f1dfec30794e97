"""Tells a table's records from its totals, footnotes and repeated headers."""

import polars as pl

from trainbudget_batch.model.display import counted
from trainbudget_batch.model.fields import Choice, Input, Number
from trainbudget_batch.model.work.workload import NAME
from trainbudget_batch.read.files import totals
from trainbudget_batch.read.files.cells import Sheet
from trainbudget_batch.read.files.document import Document, Table
from trainbudget_batch.read.files.layout import FieldOf, TableLayout, cut_table
from trainbudget_batch.read.files.pairs import add_defaults_above
from trainbudget_batch.read.files.titles import with_unit_of_title
from trainbudget_batch.read.files.written_rows import may_be_totals, with_typed_results_as_faults

_IS_FOOTNOTE = r"(?i)^([*†‡¹²³]|#+ +\D|//|```|(notes?|sources?|comments?|nb) ?:)"
_MAY_BE_REMARK = r"(?i)^(#\D|\(?\d\)|(notes?|sources?|comments?|generated|exported)\b)"
_IS_SENTENCE = r"(\S+\s+){3}\S|[.:]$"
_IS_RULED_LINE = r"^:?[-=_]{3,}:?$"
_SIDE_COLUMN = r"(?i)^(notes?|comments?|sources?|remarks?|descriptions?|units?)$"
_FILLED = pl.sum_horizontal(pl.all().is_not_null())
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
_SUM_OF_SECTION = (
    "This row is the sum of the rows beside it, or the total leaves it out, so the plan may count an amount twice. "
    "If it repeats others, name it Subtotal. If it is a line, fill it in as they are, and have it in the total."
)
_SUM_OR_LINE = (
    "This row's formula adds other rows, but it has dates of its own. "
    "If it is their total, name it Subtotal. If it is a line, type its amount."
)
_BELOW_TOTAL = "This row stands below the total. If it is a line, move it above the total. If not, take it out."
_MERGED_COST = "This amount is merged over several cells, so it would count in each. Unmerge it."


def read_table(layout: TableLayout, document: Document, *, is_scenarios: bool = False) -> Table:
    """is_scenarios: the main table. Only there do defaults complete a row, and is an unclear total an error."""
    table, sheet = cut_table(layout, document), layout.sheet
    if not table.columns:
        return table
    if is_scenarios and not sheet.is_sideways:
        add_defaults_above(layout, table, document)
    table = _Rows(table, layout, document, is_scenarios).kept()
    table = table if table.is_written else with_unit_of_title(table, layout, document)
    line, hidden = ("column", sheet.hidden_columns) if sheet.is_sideways else ("row", sheet.hidden_rows)
    if count := len(records := table.places[line].is_in(hidden).arg_true()):
        message = f"{counted(count, f'hidden or filtered {line}')} counted, from here on. Delete what should not count."
        document.warn(message, table.where(records[0]), count=count)
    table = with_typed_results_as_faults(table, layout)
    if table.is_written and not is_scenarios:
        document.refuse_faults(table)
    return table


def without_totals(document: Document, field_of: FieldOf) -> Document:
    """For scenarios that lay in no sheet, such as YAML's or a DataFrame's. Only a name marks a total there."""
    table = document.scenarios
    if table and not table.is_written:
        texts, fields = _texts_and_fields(table, field_of)
        for names in (texts[at] for at, field in fields.items() if field is NAME):
            # Sum and average also name scenarios, and the defaults may complete a row that has only its name.
            figures = (texts[at].is_not_null() for at, field in fields.items() if isinstance(field, Number))
            may_be_total = texts.select(pl.any_horizontal(False, *figures) & names.str.contains("(?i)total|gesamt"))
            if not may_be_total.to_series().any():
                continue
            found = totals.named_totals(texts, fields, names.is_not_null(), table.keyed)[0]
            found = [at for at in found if may_be_total[at, 0]]
            document.notes += (f"Skipped {table.where(at)} as a total: {names[at][:60]}" for at in found)
            document.scenarios = table.keep(~pl.int_range(table.height, eager=True).is_in(found)) if found else table
    return document


def _texts_and_fields(table: Table, field_of: FieldOf) -> tuple[pl.DataFrame, dict[str, Input]]:
    """Each has a key for each column, which is its position."""
    columns = {str(at): column for at, column in enumerate(table.columns) if not column.is_label}
    fields = {at: field for at, column in columns.items() if (field := field_of(column.header))}
    return pl.DataFrame({at: column.cells["text"] for at, column in columns.items()}), fields


class _Rows:
    def __init__(self, table: Table, layout: TableLayout, document: Document, is_scenarios: bool) -> None:
        self.table, self.sheet, self.field_of = table, layout.sheet, layout.field_of
        self.document, self.is_scenarios = document, is_scenarios
        self.texts, self.fields = _texts_and_fields(table, self.field_of)
        self.reasons = pl.repeat(None, table.height, dtype=pl.String, eager=True)
        """Why each record is skipped."""
        self.faults = self.reasons.clone()

    def kept(self) -> Table:
        # A word under Status or Method alone makes no scenario.
        inputs = [at for at, field in self.fields.items() if not (self.is_scenarios and isinstance(field, Choice))]
        self._skip(~pl.any_horizontal(False, pl.col(inputs or list(self.fields)).is_not_null()), "a row with no input")
        is_sum = totals.summed_by_formula(self.table, self.fields, self.sheet)
        self._skip(is_sum & may_be_totals(self.table), "a total")
        if not self.table.is_written:
            if is_sum.any():
                self._refuse_unnamed(is_sum & totals.may_be_lines(self.table, self.fields, self.sheet))
            self._skip_notes()
            self._skip_totals()
        self._skip(self._is_header_again(), "the header again")
        skipped = self.reasons.is_not_null().arg_true()
        for at in skipped.head(_MOST_REPORTED):
            text = next(filter(None, self.texts.row(at)))
            self.document.notes.append(f"Skipped {self.table.where(at)} as {self.reasons[at]}: {text[:60]}")
        if len(skipped) > _MOST_REPORTED:
            self.document.notes.append(f"Skipped {len(skipped) - _MOST_REPORTED:,} more totals, notes or headers.")
        return self.table.with_faults(self.faults).keep(self.reasons.is_null())

    def _refuse_unnamed(self, may_be_line: pl.Series) -> None:
        for at in may_be_line.arg_true():
            if "total" not in " ".join(filter(None, self.texts.row(at))).lower():
                raise self.document.error(_SUM_OR_LINE, self.table.where(at))

    def _skip(self, condition: pl.Expr | pl.Series, reason: str) -> None:
        self.reasons.scatter(self.texts.with_columns(found=condition)["found"].arg_true(), reason)

    def _any_number(self, pattern: str) -> pl.Expr:
        numbers = pl.col([at for at, field in self.fields.items() if isinstance(field, Number)])
        return pl.any_horizontal(False, numbers.str.contains(pattern)).fill_null(False)

    def _skip_notes(self) -> None:
        fields, defaults = self.fields, self.document.defaults
        sizes: list[Input | None] = [self.field_of(each.header) for each in defaults.columns] if defaults else []
        completes_a_name = any(map(totals.is_size, sizes)) or not any(map(totals.is_size, fields.values()))
        if self.is_scenarios and not completes_a_name and totals.has_cost_column(fields):
            has_name = pl.any_horizontal(False, pl.col([at for at in fields if fields[at] is NAME]).is_not_null())
            self._skip(has_name & (_FILLED == 1), "a heading")
        shapes = self.texts.select(
            first=pl.coalesce(pl.all()),
            has_number=self._any_number(r"^\W*\d"),
            is_merged=_is_merged_text() if self.sheet.copies.height else False,
            is_one_cell=_FILLED == 1,
            line=self.table.places["column" if self.sheet.is_sideways else "row"].cast(pl.Int64),
        )
        is_note, is_unclear = _notes(shapes, self.sheet, self.is_scenarios and completes_a_name)
        self._skip(is_note, "a note")
        self.faults.scatter(is_unclear.arg_true(), _UNCLEAR_NOTE)

    def _skip_totals(self) -> None:
        found, unclear = totals.named_totals(self.texts, self.fields, self.reasons.is_null())
        self.reasons.scatter(found, "a total")
        if not self.is_scenarios:
            return
        self.faults.scatter(unclear, _UNCLEAR_TOTAL)
        is_scenario = self.reasons.is_null().scatter(unclear, False)
        for record, count in totals.summing_scenarios(self.texts, self.fields, is_scenario):
            if count > 2:
                self.document.plan_errors.append(self.document.error(_SUM_OF_MANY, self.table.where(record)))
            else:
                self.document.warn(_SUM_OF_TWO, self.table.where(record))
        if totals.has_cost_column(self.fields):
            doubts = [(_SUM_OF_SECTION, each) for each in totals.section_sums(self.texts, self.fields, is_scenario)]
            doubts += ((_BELOW_TOTAL, each) for each in totals.memo_rows(self.texts, self.fields, is_scenario))
            for at in (at for at, field in self.fields.items() if field in totals.COSTS):
                cells = (
                    self.table.columns[int(at)]
                    .cells.with_row_index()
                    .filter(is_scenario, pl.col("text").str.contains("[1-9]"))
                )
                copied = cells.join(self.sheet.copies, on=["row", "column"], how="semi")["index"]
                doubts += ((_MERGED_COST, each) for each in copied.head(1))
            self.document.plan_errors += (self.document.error(text, self.table.where(at)) for text, at in doubts)

    def _is_header_again(self) -> pl.Expr:
        """Another header is refused, since it would put the rows below it under the wrong fields."""
        rows = self.texts.with_row_index().filter(self._any_number(r"^\D+$"))
        repeats = []
        for row in rows.unique(self.texts.columns, keep="first", maintain_order=True)[:_MOST_HEADER_ROWS].to_dicts():
            named = {at: text for at, text in row.items() if at != "index" and text and self.field_of(text)}
            if len(set(map(self.field_of, named.values()))) < 2:
                continue
            if any(" ".join(text.split()) != self.table.columns[int(at)].header for at, text in named.items()):
                message = "A second table starts here, with other headers. Give it a sheet of its own."
                raise self.document.error(message, self.table.where(row["index"]))
            repeats.append(pl.all_horizontal(pl.col(at).eq_missing(text) for at, text in named.items()))
        return pl.any_horizontal(False, *repeats)


def _is_merged_text() -> pl.Expr:
    first = pl.coalesce(pl.all())
    is_repeated = (_FILLED > 1) & pl.all_horizontal(pl.all().is_null() | (pl.all() == first))
    return is_repeated & ~first.str.contains(r"^\W*\d\S*$")


def _notes(shapes: pl.DataFrame, sheet: Sheet, completes_a_name: bool) -> list[pl.Series]:
    """Which records are notes, and which may be. completes_a_name: defaults make a scenario of a name alone."""
    first, has_number, is_merged, is_one_cell, line = map(pl.col, shapes.columns)
    is_one_text, has_letter = is_one_cell | is_merged, first.str.contains(r"\pL")
    # In a text table, a comma splits a footnote into several cells.
    may_be_split = ~has_number & (sheet.widths is not None)
    is_trailing = (is_one_text | (may_be_split & first.str.contains(_IS_SENTENCE))).cum_min(reverse=True)
    after_gap = (is_trailing & (line.diff() > 1)).fill_null(False).cum_max()
    is_marked = (
        (is_merged & has_letter)
        | (first.str.contains(_IS_FOOTNOTE) & ((is_one_text & ~has_number) | may_be_split))
        | (first.str.contains(_IS_RULED_LINE) & ~has_number)
        | (first.str.contains(_SIDE_COLUMN) & sheet.is_sideways)
    )
    reads_like_remark = (is_trailing & first.str.contains(_IS_SENTENCE)) | first.str.contains(_MAY_BE_REMARK)
    is_remark = (after_gap | (is_one_text & reads_like_remark)) & has_letter & (~is_one_text).any()
    is_note = is_marked | (is_remark & (first.str.contains(r"[.:]$") | (not completes_a_name)))
    return shapes.select(note=is_note, unclear=is_remark & ~is_note & after_gap).get_columns()
