"""Turns a column of cells into values, and a message for each cell that is bad."""

from collections.abc import Callable, Sequence
from functools import cached_property

import polars as pl

from trainbudget_batch.formula.program import Tables
from trainbudget_batch.model.display import DAY_ZERO, Display
from trainbudget_batch.model.fields import Choice, Currency, Date, Number, Text
from trainbudget_batch.model.spelling import SIGN, currency_code
from trainbudget_batch.model.time.moments import Moment
from trainbudget_batch.read.fields import messages
from trainbudget_batch.read.fields.binding import Bound
from trainbudget_batch.read.fields.currencies import Amounts
from trainbudget_batch.read.fields.moments import is_day_first, moment_of, parsed_date, parsed_month, reads_two_ways
from trainbudget_batch.read.fields.numbers import DecimalMark, Doubt, marks_in, read_numbers, reads_either_way
from trainbudget_batch.read.fields.spellings import choice_speller, speller
from trainbudget_batch.read.files.cells import CELLS, PLACE, Kind, plain_number
from trainbudget_batch.read.files.document import Document, ListedAxis

UNCLEAR = " ?"
"""Added to a doubtful value when it is written out again, so that no other header or file settles it by chance."""
_TEXT, _KIND, _VALUE = pl.col("text"), pl.col("kind"), pl.col("value")


class CellReader:
    """Gives a column's cells with `value`, `is_keyword`, `fault` (a message), `bad_text` and money's `currency`."""

    def __init__(self, document: Document, columns: Sequence[Bound]) -> None:
        self.document = document
        self._numeric = [bound.column.cells for bound in columns if isinstance(bound.reading.field, Number)]
        self.tables: Tables = {}
        self.amounts: list[Amounts] = []
        """All the money that was read, from which the file's currency follows."""

    @cached_property
    def _proven_marks(self) -> set[DecimalMark]:
        marks = marks_in(self._numeric)
        table = self.document.scenarios
        if marks or self.document.separator != ";" or table is None:
            return marks
        # In a file with semicolons, 2,49 in a label proves a decimal comma. 3.1 may be a version, and proves nothing.
        is_amount = _TEXT.str.contains(rf"^({SIGN})?\s?[\d.]+,\d\d?\s?({SIGN}|%)?$")
        has_amount = any(column.cells.select(is_amount.any()).item() for column in table.columns)
        return {DecimalMark.COMMA} if has_amount else set()

    def _date_order(self, cells: pl.DataFrame) -> bool | None:
        """Whether the day comes first in 1/2/2027, as the file's other dates show."""
        if not cells.select(reads_two_ways(_TEXT).any()).item():
            return None
        document = self.document
        tables = [document.scenarios, document.defaults, document.settings, *document.tables.values()]
        tables += [axis.table for axis in document.grid if isinstance(axis, ListedAxis)]
        texts = [column.cells["text"] for table in tables if table for column in table.columns]
        return is_day_first(pl.concat([cells["text"], *texts]))

    def read(self, columns: Sequence[Bound]) -> pl.DataFrame:
        merged, *others = map(self._read_one, columns)
        for other in others:
            merged = overlay(merged, other, other["text"].is_not_null())
        return merged

    def _read_one(self, bound: Bound) -> pl.DataFrame:
        field, cells = bound.reading.field, bound.column.cells
        if isinstance(field, Number):
            return self._numbers(bound, field)
        if isinstance(field, Date):
            date = pl.coalesce(parsed_date(_TEXT, self._date_order(cells)), parsed_month(_TEXT, field.is_end))
            value = (date - DAY_ZERO).dt.total_days().cast(pl.Float64)
            # A date cell that lost its format shows its serial number, here one from 2009 to 2091.
            value = value.fill_null(_TEXT.str.extract(r"^([4-6]\d{4})$").cast(pl.Float64))
        elif isinstance(field, Moment):
            value = moment_of(_TEXT, self._date_order(cells))
        elif isinstance(field, Choice):
            value = _each_distinct(cells["text"], choice_speller(field))
        else:
            assert isinstance(field, Text)
            is_text = (_KIND <= Kind.DATE) & ~_TEXT.str.contains(messages.SPREADSHEET_ERROR)
            spelled = _TEXT
            if isinstance(field, Currency):
                spelled = _each_distinct(cells["text"], currency_code)
            elif field.names_from in self.tables:
                spelled = _each_distinct(cells["text"], speller(field.names_from, self.tables))
            value = pl.when(is_text).then(spelled)
        read = cells.with_columns(value=value, is_keyword=False)
        read = read.with_columns(is_bad=_TEXT.is_not_null() & _VALUE.is_null(), bad_text=_TEXT)
        return _with_faults(read, ["text", "kind"], lambda text, kind: messages.about_cell(field, text, kind))

    def unchecked_numbers(self, bound: Bound) -> pl.DataFrame:
        """`value`, `doubt` and money's `currency`, whatever the field's range."""
        column, reading = bound.column, bound.reading
        assert isinstance(reading.field, Number)
        field, cells, mark = reading.field, column.cells, self._mark_for(bound)
        if field.words:
            words = {word: str(number) for word, number in field.words.items()}
            cells = cells.with_columns(text=_TEXT.str.to_uppercase().replace_strict(words, default=_TEXT))
        numbers = read_numbers(cells, field.quantity, reading.unit_size, mark)
        if reading.unit_is_implied:
            bare = read_numbers(cells, field.quantity, None, mark)["value"]
            suits_bare = ~_VALUE.is_between(field.low, field.high) & bare.is_between(field.low, field.high)
            numbers = numbers.with_columns(value=pl.when(suits_bare).then(bare).otherwise(_VALUE))
        named = pl.col("currency").fill_null(pl.lit(reading.currency, pl.String))
        return numbers.with_columns(named) if field.currency else numbers.drop("currency")

    def _numbers(self, bound: Bound, field: Number) -> pl.DataFrame:
        cells, reading, numbers = bound.column.cells, bound.reading, self.unchecked_numbers(bound)
        is_keyword = pl.lit(False) if field.keyword is None else _TEXT.str.to_lowercase().eq_missing(field.keyword)
        if field.display is Display.WHOLE:
            # A spreadsheet's 0.1 × 640 may be stored a hair off 64.
            numbers = numbers.with_columns(
                value=pl.when((_VALUE - _VALUE.round()).abs() < 1e-9).then(_VALUE.round()).otherwise(_VALUE)
            )
        doubt = pl.col("doubt")
        in_own_unit = plain_number(_VALUE) if reading.unit_size not in (None, 1) else pl.lit(None, pl.String)
        read = cells.hstack(numbers).with_columns(is_keyword=is_keyword)
        read = read.with_columns(
            is_bad=_TEXT.is_not_null() & ~pl.col("is_keyword") & ~is_accepted(_VALUE, field).fill_null(False)
        )
        if read["is_bad"].any():
            is_unclear = (doubt > Doubt.NOT_A_NUMBER) | reads_either_way(cells)
            read = read.with_columns(
                bad_text=pl.when(is_unclear).then(_TEXT + UNCLEAR).otherwise(pl.coalesce(in_own_unit, _TEXT))
            )
        return _with_faults(read, ["text", "kind", "value", "doubt"], lambda *cell: messages.about_number(field, *cell))

    def _mark_for(self, bound: Bound) -> DecimalMark:
        """Whether 1.400 is 1400 follows the file's other numbers, and failing that its separator."""
        cells = bound.column.cells
        doubtful = cells.filter(reads_either_way(cells))
        if doubtful.is_empty():
            return DecimalMark.POINT
        if self._proven_marks:
            return next(iter(self._proven_marks)) if len(self._proven_marks) == 1 else DecimalMark.UNSETTLED
        # Nobody types 1.400 for 1.4, so it is in doubt unless commas separate the file's values.
        is_padded = doubtful["text"].str.contains(r"\.\d\d0").any() and self.document.separator != ","
        return DecimalMark.UNSETTLED if is_padded or self.document.separator == ";" else DecimalMark.POINT


def is_accepted(value: pl.Expr, field: Number) -> pl.Expr:
    in_range = value.is_between(field.low, field.high)
    return in_range & (value == value.round()) if field.display is Display.WHOLE else in_range


def overlay(under: pl.DataFrame, over: pl.DataFrame, mask: pl.Series) -> pl.DataFrame:
    """The rows of `over` where the mask holds. An `over` of one row stands for all."""
    rows = pl.int_range(under.height, dtype=pl.UInt32)
    picks = pl.select(pl.when(mask).then(under.height + (rows if over.height > 1 else 0)).otherwise(rows))
    return pl.concat([under, over])[picks.to_series()]


def blank_cells(like: pl.DataFrame, places: pl.DataFrame | None = None) -> pl.DataFrame:
    """Blanks with the columns of `like`, at its own places or at those given."""
    places = like.select(PLACE.names()) if places is None else places
    return like.clear(places.height).with_columns(*places.get_columns(), is_keyword=False)


def _each_distinct(texts: pl.Series, convert: Callable[[str], str | None]) -> pl.Expr:
    distinct = texts.drop_nulls().unique()
    converted = pl.Series([convert(text) for text in distinct], dtype=pl.String)
    return _TEXT.replace_strict(distinct, converted, default=None, return_dtype=pl.String)


def _with_faults(read: pl.DataFrame, causes: list[str], describe: Callable[..., str]) -> pl.DataFrame:
    if read["is_bad"].any():
        bad = read.filter("is_bad").select(causes).unique()
        bad = bad.with_columns(fault=pl.Series([describe(*cell) for cell in bad.iter_rows()]))
        read = read.join(bad, on=causes, how="left", nulls_equal=True, maintain_order="left")
        read = read.with_columns(
            value=pl.when(~pl.col("is_bad")).then(_VALUE), bad_text=pl.when("is_bad").then("bad_text")
        )
    else:
        read = read.with_columns(fault=pl.lit(None, pl.String), bad_text=pl.lit(None, pl.String))
    return read.select(*CELLS.names(), "value", "is_keyword", "fault", "bad_text", "^currency$")
