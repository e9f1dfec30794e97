"""Tells a table's scenarios from its totals, footnotes and repeated headers."""

import polars as pl

from trainbudget_batch.load.cells import place_names
from trainbudget_batch.load.document import Document, Table
from trainbudget_batch.load.layout import FieldOf, Layout
from trainbudget_batch.load.sheet import Sheet
from trainbudget_batch.load.totals import find_totals
from trainbudget_batch.model.display import counted
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.written import is_written_table
from trainbudget_batch.problems import problem

_IS_REMARK = r"(?i)^([*†‡#¹²³]|//|```|\(?\d\)|(notes?|sources?|comments?|nb|generated|exported)\b)"
_IS_SENTENCE = r"(\S+\s+){3}\S|[.:]$"
_IS_RULED_LINE = r"^:?[-=_]{3,}:?$"
_SIDE_COLUMN = r"(?i)^(notes?|comments?|sources?|remarks?|descriptions?|units?)$"
_CHECKED_BY_HAND = 200


def keep_scenarios(table: Table, layout: Layout, field_of: FieldOf, document: Document) -> Table:
    fields = {
        str(at): field
        for at, column in enumerate(table.columns)
        if not column.is_label and (field := field_of(column.header))
    }
    if table.columns:
        texts = pl.DataFrame({str(at): column.cells["text"] for at, column in enumerate(table.columns)})
        reasons = _reasons_to_skip(table, texts, fields, layout, document)
        reasons = _with_repeated_headers(reasons, table, texts, fields, field_of, document)
        _note_skipped(reasons, table, texts, document)
        table = table.keep(reasons.is_null()) if reasons.is_not_null().any() else table
    _warn_of_hidden(table, layout, document)
    return table


def _reasons_to_skip(
    table: Table, texts: pl.DataFrame, fields: dict[str, Input], layout: Layout, document: Document
) -> pl.Series:
    has_field = pl.any_horizontal(False, *(pl.col(at).is_not_null() for at in fields))
    no_input = pl.when(~has_field).then(pl.lit("a row with no input"))
    if is_written_table(column.header for column in table.columns):
        return texts.with_columns(reason=no_input)["reason"]
    reasons = texts.select(
        pl.when(_are_notes(table, texts, fields, layout.sheet)).then(pl.lit("a note")).otherwise(no_input)
    )
    totals, namesakes = find_totals(texts, fields, reasons.to_series().is_null())
    for where in place_names(table.places[namesakes[:5]]):
        document.notes.append(f"Read {where} as a scenario, since it is no total of those before it.")
    is_total = pl.int_range(pl.len()).is_in(totals)
    return reasons.select(pl.when(is_total).then(pl.lit("a total")).otherwise(pl.first())).to_series()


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


def _are_notes(table: Table, texts: pl.DataFrame, fields: dict[str, Input], sheet: Sheet) -> pl.Series:
    first, filled, has_number, is_merged = map(pl.col, ("first", "filled", "has_number", "is_merged"))
    shapes = _shapes(texts, fields, sheet).with_columns(is_one_text=(filled == 1) | is_merged)
    is_one_text, is_trailing = pl.col("is_one_text"), pl.col("is_trailing")
    if not sheet.is_sideways and shapes.select((has_number & ~is_one_text).all()).item():
        return pl.repeat(False, texts.height, eager=True)
    # A comma splits the footnote of a text table.
    is_prose = is_one_text | (~has_number & first.str.contains(_IS_SENTENCE) & (sheet.widths is not None))
    shapes = shapes.with_columns(is_trailing=is_prose.reverse().cum_min().reverse())
    line = pl.lit(table.places["column" if sheet.is_sideways else "row"]).cast(pl.Int64)
    after_gap = (is_trailing & (line.diff() > 1)).fill_null(False).cum_max()
    is_footnote = after_gap | (is_trailing & is_one_text & first.str.contains(_IS_SENTENCE))
    reads_as_note = (is_one_text & first.str.contains(_IS_REMARK)) | is_footnote
    return shapes.select(
        (first.str.contains(r"[\pL`]") & (is_merged | ((~is_one_text).any() & reads_as_note)))
        | (first.str.contains(r"(?i)^(# |\* |//|(notes?|sources?):)") & (is_trailing | (filled <= 2)) & ~has_number)
        | (first.str.contains(_IS_RULED_LINE) & ~has_number)
        | (first.str.contains(_SIDE_COLUMN) & sheet.is_sideways)
    ).to_series()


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
    for row in rows.filter(pl.struct(texts.columns).is_first_distinct()).head(_CHECKED_BY_HAND).iter_rows(named=True):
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
    shown = skipped.head(5)
    for at, where in zip(shown, place_names(table.places[shown]), strict=True):
        text = next(text for text in texts.row(at) if text is not None)
        document.notes.append(f"Skipped {where} as {reasons[at]}: {text[:60]}")
    if len(skipped) > len(shown):
        document.notes.append(f"Skipped {len(skipped) - len(shown):,} more totals, notes or headers.")


def _warn_of_hidden(table: Table, layout: Layout, document: Document) -> None:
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
