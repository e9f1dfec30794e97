"""Turns a column of cells into values, and a message for each cell that is bad."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from trainbudget_batch.formula.program import Tables
from trainbudget_batch.formula.to_polars import DTYPES
from trainbudget_batch.model.display import DAY_ZERO, Display
from trainbudget_batch.model.fields import Choice, Currency, Date, Input, Moment, Number, Text
from trainbudget_batch.model.spelling import SIGN, currency_code
from trainbudget_batch.read.fields import messages
from trainbudget_batch.read.fields.binding import Bound
from trainbudget_batch.read.fields.moments import is_day_first, moment_of, parsed_date, parsed_month, reads_two_ways
from trainbudget_batch.read.fields.numbers import DecimalMark, marks_in, read_numbers, reads_either_way
from trainbudget_batch.read.fields.spellings import speller
from trainbudget_batch.read.files.cells import CELLS, PLACE, Kind, plain_number
from trainbudget_batch.read.files.document import Column, Document
from trainbudget_batch.read.files.headers import Reading

Cells = dict[Input, pl.DataFrame]
"""Each field's cells, with `value`, `is_keyword`, `fault` (a message), `bad_text` and, for money, `currency`."""
UNCLEAR = " ?"
"""Added to a doubtful value when it is written out again, so that no other header or file settles it by chance."""
_TEXT, _KIND, _VALUE = pl.col("text"), pl.col("kind"), pl.col("value")


@dataclass
class CellReader:
    document: Document
    columns: Sequence[Bound] = ()
    """All that will be read, since their numbers together settle the decimal mark."""
    tables: Tables = field(default_factory=dict)
    """Those whose spelling of a name replaces the typed one."""
    amounts: list[pl.DataFrame] = field(default_factory=list)
    """A sample of the money that was read, from which the file's currency follows."""

    def read(self, bound: Bound) -> pl.DataFrame:
        field, cells = bound.reading.field, bound.column.cells
        if isinstance(field, Number):
            return self._numbers(bound, field)
        read = cells.with_columns(value=self._value(field, cells["text"]), is_keyword=False)
        read = read.with_columns(is_bad=_TEXT.is_not_null() & _VALUE.is_null(), bad_text=_TEXT)
        return _with_faults(read, ["text", "kind"], lambda text, kind: messages.about_cell(field, text, kind))

    def _value(self, field: Input, texts: pl.Series) -> pl.Expr:
        if isinstance(field, Date):
            date = pl.coalesce(parsed_date(_TEXT, self._is_day_first(texts)), parsed_month(_TEXT, field.is_end))
            # A date cell that lost its format shows its serial number, here one from 2009 to 2091.
            serial = _TEXT.str.extract(r"^([4-6]\d{4})$").cast(pl.Float64)
            return (date - DAY_ZERO).dt.total_days().cast(pl.Float64).fill_null(serial)
        if isinstance(field, Moment):
            return moment_of(_TEXT, self._is_day_first(texts))
        if isinstance(field, Choice):
            return _each_distinct(texts, field.spelled)
        text = pl.when(_KIND <= Kind.DATE, ~_TEXT.str.contains(messages.SPREADSHEET_ERROR))
        if isinstance(field, Currency):
            return text.then(_each_distinct(texts, currency_code))
        if isinstance(field, Text) and field.names_from in self.tables:
            return text.then(_each_distinct(texts, speller(field.names_from, self.tables)))
        return text.then(_TEXT)

    def _is_day_first(self, texts: pl.Series) -> bool | None:
        """Whether the day comes first in 1/2/2027, as the file's other dates show."""
        if not pl.select(reads_two_ways(pl.lit(texts)).any()).item():
            return None
        document = self.document
        tables = [document.scenarios, document.defaults, document.settings, *document.tables.values()]
        tables += [axis.table for axis in document.grid]
        others = (column.cells["text"] for table in tables if table for column in table.columns)
        return is_day_first(pl.concat([texts, *others]))

    def unchecked_numbers(self, bound: Bound) -> pl.DataFrame:
        """`value`, `doubt` and money's `currency`, whatever the field's range."""
        reading, cells = bound.reading, bound.column.cells
        assert isinstance(reading.field, Number)
        field, mark = reading.field, self._mark_for(cells)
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
        cells = bound.column.cells
        read = cells.hstack(self.unchecked_numbers(bound))
        if field.display is Display.WHOLE:
            # A spreadsheet's 0.1 × 640 may be stored a hair off 64.
            is_whole = (_VALUE - _VALUE.round()).abs() < 1e-9
            read = read.with_columns(value=pl.when(is_whole).then(_VALUE.round()).otherwise(_VALUE))
        is_keyword = pl.lit(False) if field.keyword is None else _TEXT.str.to_lowercase().eq_missing(field.keyword)
        is_bad = _TEXT.is_not_null() & ~is_keyword & ~is_accepted(_VALUE, field).fill_null(False)
        read = read.with_columns(is_keyword=is_keyword, is_bad=is_bad)
        if read["is_bad"].any():
            is_unclear = pl.col("doubt").is_not_null() | reads_either_way(cells)
            in_own_unit = _TEXT if bound.reading.unit_size in (None, 1) else plain_number(_VALUE).fill_null(_TEXT)
            read = read.with_columns(bad_text=pl.when(is_unclear).then(_TEXT + UNCLEAR).otherwise(in_own_unit))
        return _with_faults(read, ["text", "kind", "value", "doubt"], lambda *cell: messages.about_number(field, *cell))

    def _mark_for(self, cells: pl.DataFrame) -> DecimalMark:
        """Whether 1.400 is 1400 follows the file's other numbers, and failing that its separator."""
        doubtful = cells.filter(reads_either_way(cells))
        if doubtful.is_empty():
            return DecimalMark.POINT
        if self._proven_marks:
            return next(iter(self._proven_marks)) if len(self._proven_marks) == 1 else DecimalMark.UNSETTLED
        # Nobody types 1.400 for 1.4, so it is in doubt unless commas separate the file's values.
        is_padded = doubtful["text"].str.contains(r"\.\d\d0").any() and self.document.separator != ","
        return DecimalMark.UNSETTLED if is_padded or self.document.separator == ";" else DecimalMark.POINT

    @cached_property
    def _proven_marks(self) -> set[DecimalMark]:
        marks = marks_in(bound.column.cells for bound in self.columns if isinstance(bound.reading.field, Number))
        table = self.document.scenarios
        if marks or self.document.separator != ";" or table is None:
            return marks
        # In a file with semicolons, 2,49 in a label proves a decimal comma. 3.1 may be a version, and proves nothing.
        amount = rf"^({SIGN})?\s?[\d.]+,\d\d?\s?({SIGN}|%)?$"
        has_amount = any(column.cells["text"].str.contains(amount).any() for column in table.columns)
        return {DecimalMark.COMMA} if has_amount else set()


def lone_reader(columns: Sequence[Bound], tables: Tables) -> CellReader:
    """For values such as those of --set, which have decimal points whatever the file has."""
    return CellReader(Document("--set", separator=","), columns, tables)


def cells_of(field: Input, values: pl.Series, places: pl.DataFrame) -> pl.DataFrame:
    """Values that were worked out, in the field's own unit, as if they had been typed at these places."""
    text = plain_number(pl.lit(values, DTYPES[field.type])) if isinstance(field, Number) else pl.lit(values, pl.String)
    cells = places.select(*PLACE, text=text, kind=pl.lit(Kind.NUMBER.value, pl.UInt8))
    bound = Bound(Column(field.name, "", cells), Reading(field, 1))
    return lone_reader([bound], {}).read(bound)


def is_accepted(value: pl.Expr, field: Number) -> pl.Expr:
    in_range = value.is_between(field.low, field.high)
    return in_range & (value == value.round()) if field.display is Display.WHOLE else in_range


def overlay(under: pl.DataFrame, over: pl.DataFrame, mask: pl.Series) -> pl.DataFrame:
    """The rows of `over` where the mask holds. An `over` of one row stands for all, and bare places for blanks."""
    rows = pl.int_range(under.height, dtype=pl.UInt32)
    picks = pl.select(pl.when(mask).then(under.height + (rows if over.height > 1 else 0)).otherwise(rows))
    return pl.concat([under, over], how="diagonal")[picks.to_series()]


def with_doubt(cells: pl.DataFrame, doubt: pl.Series) -> pl.DataFrame:
    """Makes a cell bad where `doubt` has a message for it, however well its text reads."""
    is_clear = pl.lit(doubt.is_null())
    return cells.with_columns(
        value=pl.when(is_clear).then(_VALUE),
        fault=pl.lit(doubt).fill_null(pl.col("fault")),
        bad_text=pl.when(is_clear).then("bad_text").otherwise(_TEXT.fill_null("") + UNCLEAR),
    )


def _each_distinct(texts: pl.Series, convert: Callable[[str], str | None]) -> pl.Expr:
    converted = {text: convert(text) for text in texts.drop_nulls().unique()}
    return _TEXT.replace_strict(converted, default=None, return_dtype=pl.String)


def _with_faults(read: pl.DataFrame, causes: list[str], describe: Callable[..., str]) -> pl.DataFrame:
    """Describes each distinct cell that `is_bad` once, from its columns `causes`."""
    if read["is_bad"].any():
        bad = read.filter("is_bad").select(causes).unique()
        bad = bad.with_columns(fault=pl.Series([describe(*cell) for cell in bad.iter_rows()]))
        read = read.join(bad, on=causes, how="left", nulls_equal=True, maintain_order="left")
        read = read.with_columns(pl.when(~pl.col("is_bad")).then(_VALUE), pl.when("is_bad").then("bad_text"))
    else:
        read = read.with_columns(fault=pl.lit(None, pl.String), bad_text=pl.lit(None, pl.String))
    return read.select(*CELLS.names(), "value", "is_keyword", "fault", "bad_text", "^currency$")
