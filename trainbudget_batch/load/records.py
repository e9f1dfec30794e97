"""Tells a table's scenarios from its totals, footnotes and repeated headers."""

import math

import polars as pl

from trainbudget_batch.load.cells import place_names
from trainbudget_batch.load.document import Document, Table
from trainbudget_batch.load.layout import FieldOf, Layout
from trainbudget_batch.model.display import counted
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.written import is_written_table
from trainbudget_batch.problems import problem

_TOTAL_WORD = r"(grand |sub[- ]?)?totals?|sum|summe|gesamt|gesamtsumme|zwischensumme|average|mean"
_IS_TOTAL = rf"(?i)^\W*({_TOTAL_WORD})\W*$"
_MAY_BE_TOTAL = rf"(?i)^\W*({_TOTAL_WORD})\b|\b({_TOTAL_WORD})\W*$"
_IS_REMARK = r"(?i)^([*†‡#¹²³]|//|\(?\d\)|(notes?|sources?|comments?|nb|generated|exported)\b)"
_IS_SENTENCE = r"(\S+\s+){3}\S|[.:]$"
_SIDE_COLUMN = r"(?i)^(notes?|comments?|sources?|remarks?|descriptions?|units?)$"
_CHECKED_BY_HAND = 200
_SIZES = ("parameters_b", "tokens_b")


def keep_scenarios(table: Table, layout: Layout, field_of: FieldOf, document: Document) -> Table:
    fields = {
        str(at): field
        for at, column in enumerate(table.columns)
        if not column.is_label and (field := field_of(column.header))
    }
    if table.columns:
        texts = pl.DataFrame({str(at): column.cells["text"] for at, column in enumerate(table.columns)})
        is_written = is_written_table(column.header for column in table.columns)
        reasons = _reasons_to_skip(table, texts, fields, layout, is_written)
        reasons = _with_repeated_headers(reasons, table, texts, fields, field_of, document)
        _note_skipped(reasons, table, texts, document)
        table = table.keep(reasons.is_null()) if reasons.is_not_null().any() else table
    _warn_of_hidden(table, layout, document)
    return table


def _reasons_to_skip(
    table: Table, texts: pl.DataFrame, fields: dict[str, Input], layout: Layout, is_written: bool
) -> pl.Series:
    has_field = pl.any_horizontal(False, *(pl.col(at).is_not_null() for at in fields))
    reason: pl.Expr = pl.when(~has_field).then(pl.lit("a row with no input"))
    if is_written:
        return texts.with_columns(reason=reason)["reason"]
    first = pl.coalesce(pl.all())
    filled = pl.sum_horizontal(pl.all().is_not_null())
    # A merged cell has the same text in each column.
    is_one_text = pl.all_horizontal(pl.all().is_null() | (pl.all() == first))
    line = pl.lit(table.places["column" if layout.sheet.is_sideways else "row"]).cast(pl.Int64)
    is_trailing = is_one_text.reverse().cum_min().reverse()
    after_gap = (is_trailing & (line.diff() > 1)).fill_null(False).cum_max()
    among_full_rows = (~is_one_text).any()
    reads_as_note = first.str.contains(_IS_REMARK) | (is_trailing & (after_gap | first.str.contains(_IS_SENTENCE)))
    is_note = is_one_text & first.str.contains(r"\pL") & ((filled > 1) | (among_full_rows & reads_as_note))
    is_note |= (
        first.str.contains(r"(?i)^(# |\* |//|(notes?|sources?):)")
        & is_trailing.or_(filled <= 2)
        & _lacks_digits(fields)
    )
    is_aside = first.str.contains(_SIDE_COLUMN) & layout.sheet.is_sideways
    reason = (
        pl.when(first.str.contains(_IS_TOTAL))
        .then(pl.lit("a total"))
        .when(is_note | is_aside)
        .then(pl.lit("a note"))
        .otherwise(reason)
    )
    found = texts.select(reason=reason, may_be_total=first.str.contains(_MAY_BE_TOTAL))
    doubtful = (found["may_be_total"] & found["reason"].is_null()).arg_true().head(_CHECKED_BY_HAND).to_list()
    totals = _totals_among(doubtful, texts, fields, found["reason"])
    at = pl.int_range(pl.len())
    return found.select(reason=pl.when(at.is_in(totals)).then(pl.lit("a total")).otherwise("reason"))["reason"]


def _lacks_digits(fields: dict[str, Input]) -> pl.Expr:
    numbers = [
        pl.col(at).str.contains(r"^\W*\d").fill_null(False) for at, field in fields.items() if isinstance(field, Number)
    ]
    return ~pl.any_horizontal(False, *numbers)


def _totals_among(doubtful: list[int], texts: pl.DataFrame, fields: dict[str, Input], skipped: pl.Series) -> list[int]:
    """`Total recall` is a scenario, unless it lacks a size or adds up the rows above. So is a last row with no name."""
    sizes = [at for at, field in fields.items() if field.name in _SIZES]
    names = [at for at, field in fields.items() if field.name == "name"]
    kept = skipped.is_null().arg_true()
    last = kept[-1] if len(kept) > 2 else None
    unnamed = (
        last is not None and names and texts[names[0]][last] is None and texts[names[0]].gather(kept).null_count() == 1
    )
    if not doubtful and not unnamed:
        return []
    numbers = texts.select(
        pl.when(skipped.is_null()).then(pl.col(at).cast(pl.Float64, strict=False)).alias(at) for at in sizes
    )
    totals: list[int] = []
    for row in sorted({*doubtful, *([last] if unnamed and last else [])}):
        lacks_size = any(texts[at][row] is None and texts[at].null_count() < texts.height / 2 for at in sizes)
        starts = (0, totals[-1] + 1) if totals else (0,)
        adds_up = any(_adds_up(numbers, start, row, totals) for start in starts)
        if adds_up or (lacks_size and row in doubtful):
            totals.append(row)
    return totals


def _adds_up(numbers: pl.DataFrame, start: int, row: int, totals: list[int]) -> bool:
    if numbers.is_empty() or row - start < 2:
        return False
    above = numbers.filter(pl.int_range(pl.len()).is_between(start, row - 1) & ~pl.int_range(pl.len()).is_in(totals))
    pairs = [(own, total) for own, total in zip(numbers.row(row), above.sum().row(0), strict=True) if own is not None]
    return bool(pairs) and all(math.isclose(own, total, rel_tol=1e-6) for own, total in pairs)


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
