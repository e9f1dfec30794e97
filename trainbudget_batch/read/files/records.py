"""Tells a table's scenarios from its totals, footnotes and repeated headers."""

from dataclasses import replace

import polars as pl

from trainbudget_batch.model.display import counted
from trainbudget_batch.model.fields import Choice, Input, Number
from trainbudget_batch.model.work.workload import NAME
from trainbudget_batch.problems import problem
from trainbudget_batch.read.files.cells import place_names
from trainbudget_batch.read.files.document import Document, Table
from trainbudget_batch.read.files.layout import FieldOf, TableLayout
from trainbudget_batch.read.files.sheet import Sheet
from trainbudget_batch.read.files.totals import Verdict, has_cost_column, is_size, judge_totals, summed_by_formula
from trainbudget_batch.read.files.written import is_written_table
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


def keep_scenarios(
    table: Table, layout: TableLayout, field_of: FieldOf, document: Document, *, is_scenarios: bool = False
) -> Table:
    """is_scenarios: the main table. Only there do defaults complete a row, and is an unclear one an error."""
    fields = {
        str(at): field
        for at, column in enumerate(table.columns)
        if not column.is_label and (field := field_of(column.header))
    }
    if table.columns:
        texts = pl.DataFrame({str(at): column.cells["text"] for at, column in enumerate(table.columns)})
        reasons, faults = _judge_rows(table, texts, fields, layout.sheet, field_of, document, is_scenarios)
        if faults:
            known = pl.repeat(None, table.height, dtype=pl.String, eager=True) if table.faults is None else table.faults
            table = replace(table, faults=known.scatter(list(faults), list(faults.values())))
        reasons = _with_repeated_headers(reasons, table, texts, fields, field_of, document)
        _note_skipped(reasons, table, texts, document)
        table = table.keep(reasons.is_null()) if reasons.is_not_null().any() else table
    _warn_of_hidden(table, layout, document)
    return with_typed_results_as_faults(table, layout, document, is_scenarios)


def _judge_rows(
    table: Table,
    texts: pl.DataFrame,
    fields: dict[str, Input],
    sheet: Sheet,
    field_of: FieldOf,
    document: Document,
    is_scenarios: bool,
) -> tuple[pl.Series, dict[int, str]]:
    """Why each record is skipped, if it is; and the error of each record that has two meanings."""
    # A word under Status or Method alone makes no scenario.
    inputs = [at for at, field in fields.items() if not (is_scenarios and isinstance(field, Choice))]
    has_input = pl.any_horizontal(False, *(pl.col(at).is_not_null() for at in inputs or fields))
    reasons = texts.with_columns(reason=pl.when(~has_input).then(pl.lit("a row with no input")))["reason"]
    if is_written_table(column.header for column in table.columns):
        return reasons.scatter(are_sums(table, sheet, fields).arg_true(), "a total"), {}

    reasons = reasons.scatter(summed_by_formula(table, texts, fields, sheet), "a total")
    defaults = [field_of(column.header) for column in document.defaults.columns] if document.defaults else []
    is_completed = is_scenarios and (any(map(is_size, defaults)) or not any(map(is_size, fields.values())))
    notes, unclear = _find_notes(table, texts, fields, sheet, is_completed)
    reasons = reasons.scatter(notes, "a note")
    faults = dict.fromkeys(unclear, _UNCLEAR_NOTE)
    if is_scenarios and not is_completed and has_cost_column(fields):
        names = (pl.col(at).is_not_null() for at, field in fields.items() if field is NAME)
        is_heading = pl.any_horizontal(False, *names) & (pl.sum_horizontal(pl.all().is_not_null()) == 1)
        reasons = reasons.fill_null(texts.select(pl.when(is_heading).then(pl.lit("a heading"))).to_series())
    for record, verdict in judge_totals(texts, fields, reasons.is_null()).items():
        if verdict is Verdict.TOTAL:
            reasons[record] = "a total"
        elif is_scenarios:
            where = place_names(table.places.slice(record, 1))[0]
            if verdict is Verdict.UNCLEAR:
                faults[record] = _UNCLEAR_TOTAL
            elif verdict is Verdict.SUM_OF_MANY:
                document.plan_errors.append(document.error(_SUM_OF_MANY, where))
            else:
                document.problems.append(problem("warning", _SUM_OF_TWO, where=where))
    return reasons, faults


def _shapes(texts: pl.DataFrame, fields: dict[str, Input], sheet: Sheet) -> pl.DataFrame:
    """Of each row: its `first` text, how many cells are `filled`, and whether it `has_number` or `is_merged`."""
    first, filled = pl.coalesce(pl.all()), pl.sum_horizontal(pl.all().is_not_null())
    numbers = [pl.col(at) for at, field in fields.items() if isinstance(field, Number)]
    is_merged = pl.lit(False)
    if sheet.has_merges:
        is_one_text = (filled > 1) & pl.all_horizontal(pl.all().is_null() | (pl.all() == first))
        is_merged = is_one_text & ~first.str.contains(r"^\W*\d\S*$")
    has_number = pl.any_horizontal(False, *(each.str.contains(r"^\W*\d").fill_null(False) for each in numbers))
    return texts.select(first=first, filled=filled, has_number=has_number, is_merged=is_merged)


def _find_notes(
    table: Table, texts: pl.DataFrame, fields: dict[str, Input], sheet: Sheet, is_completed: bool
) -> tuple[list[int], list[int]]:
    """The records that are notes, and those that may be. is_completed: the defaults make a scenario of a name alone."""
    first, filled, has_number, is_merged = map(pl.col, ("first", "filled", "has_number", "is_merged"))
    shapes = _shapes(texts, fields, sheet).with_columns(is_one_text=(filled == 1) | is_merged)
    is_one_text, is_trailing = pl.col("is_one_text"), pl.col("is_trailing")
    if not sheet.is_sideways and shapes.select((has_number & ~is_one_text).all()).item():
        return [], []
    # A comma splits the footnote of a text table.
    is_prose = is_one_text | (~has_number & first.str.contains(_IS_SENTENCE) & (sheet.widths is not None))
    shapes = shapes.with_columns(is_trailing=is_prose.reverse().cum_min().reverse())
    line = pl.lit(table.places["column" if sheet.is_sideways else "row"]).cast(pl.Int64)
    after_gap = (is_trailing & (line.diff() > 1)).fill_null(False).cum_max()
    is_marked = (
        (is_merged & first.str.contains(r"\pL"))
        | (first.str.contains(_IS_FOOTNOTE) & ~has_number & (is_one_text | pl.lit(sheet.widths is not None)))
        | (first.str.contains(_IS_RULED_LINE) & ~has_number)
        | (first.str.contains(_SIDE_COLUMN) & sheet.is_sideways)
    )
    is_remark = after_gap | (
        is_one_text & ((is_trailing & first.str.contains(_IS_SENTENCE)) | first.str.contains(_MAY_BE_REMARK))
    )
    is_remark &= first.str.contains(r"\pL") & (~is_one_text).any()
    is_note = is_marked | (is_remark & (first.str.contains(r"[.:]$") | (not is_completed)))
    found = shapes.select(note=is_note, unclear=is_remark & ~is_note & after_gap)
    return found["note"].arg_true().to_list(), found["unclear"].arg_true().to_list()


def _with_repeated_headers(
    reasons: pl.Series,
    table: Table,
    texts: pl.DataFrame,
    fields: dict[str, Input],
    field_of: FieldOf,
    document: Document,
) -> pl.Series:
    """A header that comes again is skipped. Another header would put the rows below it under the wrong fields."""
    wordy = pl.sum_horizontal(
        0, *(pl.col(at).str.contains(r"^\D+$") for at, field in fields.items() if isinstance(field, Number))
    )
    repeats = []
    rows = texts.with_row_index().filter(wordy > 0)
    for row in rows.filter(pl.struct(texts.columns).is_first_distinct()).head(_MOST_HEADER_ROWS).iter_rows(named=True):
        named = {at: text for at, text in row.items() if at != "index" and text and field_of(text)}
        if len({field_of(text) for text in named.values()}) < 2:
            continue
        if any(
            text != table.columns[int(at)].header and " ".join(text.split()) != table.columns[int(at)].header
            for at, text in named.items()
        ):
            where = place_names(table.places.slice(row["index"], 1))[0]
            raise document.error("A second table starts here, with other headers. Give it a sheet of its own.", where)
        repeats.append(pl.all_horizontal(pl.col(at).eq_missing(text) for at, text in named.items()))
    if not repeats:
        return reasons
    return texts.select(
        pl.when(pl.any_horizontal(repeats)).then(pl.lit("the header again")).otherwise(reasons)
    ).to_series()


def _note_skipped(reasons: pl.Series, table: Table, texts: pl.DataFrame, document: Document) -> None:
    skipped = reasons.is_not_null().arg_true()
    shown = skipped.head(_MOST_REPORTED)
    for at, where in zip(shown, place_names(table.places[shown]), strict=True):
        text = next(text for text in texts.row(at) if text is not None)
        document.notes.append(f"Skipped {where} as {reasons[at]}: {text[:60]}")
    if len(skipped) > len(shown):
        document.notes.append(f"Skipped {len(skipped) - len(shown):,} more totals, notes or headers.")


def _warn_of_hidden(table: Table, layout: TableLayout, document: Document) -> None:
    sheet = layout.sheet
    across, down = ("row", "column") if sheet.is_sideways else ("column", "row")
    hidden = table.places.filter(pl.col(down).is_in(sheet.hidden_rows.implode()))
    if not hidden.is_empty():
        message = (
            f"{counted(hidden.height, f'hidden or filtered {down}')} counted, from here on. "
            "Delete what should not count."
        )
        document.problems.append(problem("warning", message, where=place_names(hidden.head(1))[0], count=hidden.height))
    for column in table.columns:
        if (
            table.height
            and column.cells[across][0] in sheet.hidden_columns
            and not is_written_table(c.header for c in table.columns)
        ):
            document.notes.append(f"The hidden {across} {column.header} at {column.where} was read like any other.")
