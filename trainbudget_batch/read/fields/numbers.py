"""Reads numbers as people write them: 1.4T, 40%, $2.49/hr, 1 400, 2,49."""

import re
from collections.abc import Iterable
from enum import Enum, IntEnum

import polars as pl

from trainbudget_batch.model.spelling import MONEY, SIGN, SIGNS, spell
from trainbudget_batch.model.units import Bare, Quantity
from trainbudget_batch.read.files.cells import Kind


class DecimalMark(Enum):
    """A file's decimal mark."""

    POINT = "point"
    COMMA = "comma"
    UNSETTLED = "unsettled"


class Doubt(IntEnum):
    """Why a number may mean two things."""

    MARK = 1
    COUNT = 2
    PERCENT = 3


_GAP = "[ '’_]"
_PARTS = (
    r"^(?<before>[^0-9.,+\-−]*)(?<sign>[+\-−])?(?<between>[^0-9.,]*)"
    r"(?<digits>[0-9](?:[0-9.,]|[ '’_][0-9])*|[.,][0-9]+)(?:[eE](?<exponent>[+\-]?[0-9]+))?(?<after>.*)$"
)
_EITHER_WAY = r"^[+\-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"
_CURRENCY = f"({SIGN}|[A-Z]{{3}})"
_ACCOUNTING_ZERO = rf"^(?:{_CURRENCY}\s*[-–]|[-–]\s*{_CURRENCY})$"
_ACCOUNTING_MINUS = rf"^{_CURRENCY}?\s*\(([^()+\-−]+)\)\s*{_CURRENCY}?$|^([^()+\-−]*\d)\s*(?:-|CR|Cr)$"
# With two parts, 1:30 could be hours or minutes. Slurm writes days before a dash, and Python before a comma.
_CLOCK = r"^(?:(\d{1,5})(?:-| days?,? ))?(\d{1,9}):([0-5]\d):([0-5]\d(?:\.\d+)?)$"
_ABOUT = re.compile(r"^(~|≈|∼|about|approx|circa)\s*", re.IGNORECASE)
_TIDY_UNIT = re.compile(rf"([\w\s{SIGNS}%/×.]|-(?=[^\W\d]))*")


def _fits(digits: pl.Expr, decimal: str, group: str) -> pl.Expr:
    grouped = rf"[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{3}})+|(?:{_GAP}[0-9]{{3}})+)"
    return digits.str.contains(rf"^(?:[0-9]*|{grouped})(?:{decimal}[0-9]*)?$")


def _split(cells: pl.DataFrame) -> pl.DataFrame:
    parts = cells.with_columns(pl.col("text").str.normalize("NFKC").str.extract_groups(_PARTS).struct.unnest())
    digits, stored = pl.col("digits"), pl.col("kind") == Kind.NUMBER
    return parts.with_columns(fits_point=_fits(digits, r"\.", ","), fits_comma=_fits(digits, ",", r"\.") & ~stored)


def marks_in(columns: Iterable[pl.DataFrame]) -> set[DecimalMark]:
    """The decimal marks that these cells prove. A stored number proves nothing about typed text."""
    typed = pl.concat(cells.select("text", "kind") for cells in columns).filter(pl.col("kind") == Kind.TEXT)
    parts = _split(typed.filter(pl.col("text").str.contains("[.,]")).unique())
    point, comma = pl.col("fits_point"), pl.col("fits_comma")
    has_point, has_comma = parts.select(point=(point & ~comma).any(), comma=(comma & ~point).any()).row(0)
    return {mark for mark, is_proven in ((DecimalMark.POINT, has_point), (DecimalMark.COMMA, has_comma)) if is_proven}


def reads_either_way(cells: pl.DataFrame) -> pl.Series:
    has_three_digits = cells["text"].str.contains(r"(^|[^0-9.,])[1-9][0-9]{0,2}[.,][0-9]{3}($|[^0-9.,])")
    return has_three_digits & (cells["kind"] == Kind.TEXT.value)


def read_numbers(cells: pl.DataFrame, quantity: Quantity, header_size: float | None, mark: DecimalMark) -> pl.DataFrame:
    """Each cell's `value` in the field's unit or its `doubt`, and the `currency` that it names."""
    text, kind = pl.col("text"), pl.col("kind")
    is_clear = pl.lit(True) if mark is DecimalMark.POINT else ~text.str.contains(_EITHER_WAY)
    is_plain = (kind == Kind.NUMBER) | ((kind == Kind.TEXT) & is_clear)
    read = cells.select("text", "kind", number=pl.when(is_plain).then(text.cast(pl.Float64, strict=False)))
    # A cell in the format h:mm is stored as a time of day.
    may_be_figure = (kind <= Kind.NUMBER) | text.str.contains(_CLOCK)
    rest = read.filter(pl.col("number").is_null(), may_be_figure).drop_nulls("text")
    if rest.is_empty():
        read = read.with_columns(size=pl.lit(None, pl.Float64), is_unsettled=False, currency=pl.lit(None, pl.String))
    else:
        written = _read_written(rest.select("text", "kind").unique(), quantity, mark)
        read = read.join(written, on=["text", "kind"], how="left", maintain_order="left")
        read = read.with_columns(number=pl.coalesce("number", "written"))

    number = pl.col("number")
    size, doubt = pl.coalesce("size", pl.lit(header_size, pl.Float64)), pl.lit(None, pl.Int32)
    if quantity.bare is Bare.COUNT:
        doubt, size = pl.when(size.is_null(), number < 1e6).then(Doubt.COUNT.value), size.fill_null(1e-9)
    elif quantity.bare is not Bare.AS_TYPED:
        is_fraction = pl.lit(quantity.bare is Bare.FRACTION) & (number < 1)
        doubt = pl.when(size.is_null(), number > 0, number <= 1, ~is_fraction).then(Doubt.PERCENT.value)
        size = pl.coalesce(size, pl.when(is_fraction).then(100.0))
    # 0.14 × 1,000 is 140.00000000000003.
    value = pl.when(size.fill_null(1) == 1).then(number).otherwise((number * size).round_sig_figs(15))
    doubt = pl.when("is_unsettled").then(Doubt.MARK.value).when(value.is_finite()).then(doubt)
    value = pl.when(value == 0).then(0.0).when(value.is_finite()).then(value)
    return read.select(value=pl.when(doubt.is_null()).then(value), doubt=doubt, currency="currency")


def _as_figure(text: pl.Expr, quantity: Quantity) -> pl.Expr:
    """Rewrites the accounting format's `$-` as `$0` and `(5)` as `-5`, and the duration `36:30:00` as `36.5 hours`."""
    if quantity.is_money:
        return text.str.replace(_ACCOUNTING_ZERO, "${1}0${2}").str.replace(_ACCOUNTING_MINUS, "-${1}${2}${3}${4}")
    if not quantity.knows("hour"):
        return text
    days, hours, minutes, seconds = (text.str.extract(_CLOCK, at).cast(pl.Float64) for at in (1, 2, 3, 4))
    total = days.fill_null(0) * 24 + hours + minutes / 60 + seconds / 3600
    # With many decimals, 1.125 cannot be taken for 1,125.
    return pl.coalesce(pl.format("{} hours", total.cast(pl.Decimal(38, 18), strict=False)), text)


def _read_written(distinct: pl.DataFrame, quantity: Quantity, mark: DecimalMark) -> pl.DataFrame:
    parts = _split(distinct.with_columns(text=_as_figure(pl.col("text"), quantity)))
    parts = parts.with_columns(distinct["text"], before=pl.col("before") + pl.col("between"))
    affixes = parts.select("before", "after", "kind").drop_nulls().unique()
    meanings = [_meaning(before, after, quantity, kind == Kind.NUMBER) for before, after, kind in affixes.iter_rows()]
    known = pl.DataFrame(meanings, {"is_known": pl.Boolean, "size": pl.Float64, "currency": pl.String}, orient="row")
    parts = parts.join(affixes.hstack(known), on=affixes.columns, how="left")

    digits, point, comma = pl.col("digits").str.replace_all(_GAP, ""), pl.col("fits_point"), pl.col("fits_comma")
    either = point & comma & digits.str.contains(_EITHER_WAY)
    plain = (
        pl.when(point & ~(either & (mark is DecimalMark.COMMA)))
        .then(digits.str.replace_all(",", ""))
        .when(comma)
        .then(digits.str.replace_all(".", "", literal=True).str.replace(",", "."))
    )
    sign = pl.when(pl.col("sign").is_in(["-", "−"])).then(pl.lit("-")).otherwise(pl.lit(""))
    number = pl.concat_str(sign, plain, pl.lit("e"), pl.col("exponent").fill_null("0")).cast(pl.Float64, strict=False)
    is_unsettled = either & pl.col("is_known") & (mark is DecimalMark.UNSETTLED)
    written = pl.when("is_known").then(number)
    return parts.select("text", "kind", "size", "currency", written=written, is_unsettled=is_unsettled)


def _meaning(before: str, after: str, quantity: Quantity, is_stored: bool) -> tuple[bool, float | None, str | None]:
    """Whether the text around the digits suits the quantity, the size of its unit, and its currency."""
    before = _ABOUT.sub("", before)
    words, currency = spell(f"{before} {after}")
    unit = "".join(word for word in words if word != MONEY)
    is_tidy = _TIDY_UNIT.fullmatch(before + after) and set(spell(before)[0]) <= {MONEY, "%"}
    # 10^9 is a unit only in a header: in a cell, it cannot be told from 7 x 109.
    is_tidy = is_tidy and not re.search(r"(?<![Oo])\d", after)
    # A currency format on a stored count was copied there by mistake, and the number is still right.
    if not is_tidy or not quantity.knows(unit) or (currency and not quantity.is_money and not is_stored):
        return False, None, None
    return True, quantity.size_of(unit), currency if quantity.is_money else None
