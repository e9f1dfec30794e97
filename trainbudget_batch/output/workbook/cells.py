"""Cells and columns, and their XML. A frame's rows are made by polars string expressions, a chunk at a time."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from html import escape
from itertools import chain, groupby

import polars as pl

from trainbudget_batch.model.display import Display
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.styles import LINE_HEIGHT, TALLEST_ROW, CellStyle
from trainbudget_batch.output.workbook.validation import Validation
from trainbudget_batch.read.files.cells import column_letters

ROW = "\0"
"""Stands for the row's number in a formula."""
OWN_VALUE = "\1"
"""Stands for each cell's own value in a formula, as in =64."""
_ROWS_AT_ONCE = 2_500
_ROWS_TO_SHARE = 1_000
"""Above this, a column states its formula once. Below it each cell has its own, which more programs can edit."""
_LONGEST_TEXT = 32_767
_NOT_IN_XML = [*map(chr, range(32)), "\ufffe", "\uffff"]
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {c: f"_x{ord(c):04X}_" for c in _NOT_IN_XML if c not in "\t\n"}
_TRANSLATION = str.maketrans(_ESCAPES)
_LOOKS_ESCAPED = "_(x[0-9A-Fa-f]{4}_)"
_ROW_NUMBER = pl.col("xml.row")
_Pieces = list[str | pl.Expr]


@dataclass(frozen=True)
class Cell:
    value: float | str | bool | None = None
    style: CellStyle = styles.PLAIN
    formula: str | None = None
    span: int = 1

    def xml(self, address: str, style_id: int) -> str:
        start, value = f'<c r="{address}" s="{style_id}"', self.value
        formula = f"<f>{escape(self.formula, quote=False)}</f>" if self.formula else ""
        if isinstance(value, bool):
            return f'{start} t="b">{formula}<v>{int(value)}</v></c>'
        if isinstance(value, int | float):
            return f"{start}>{formula}<v>{value!r}</v></c>"
        text = re.sub(_LOOKS_ESCAPED, r"_x005F_\1", (value or "")[: _LONGEST_TEXT // 2]).translate(_TRANSLATION)
        if formula:
            return f'{start} t="str">{formula}<v>{text}</v></c>'
        return f'{start} t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>' if text else start + "/>"


@dataclass(frozen=True, eq=False)
class Column:
    header: str
    source: str
    """The frame's column."""
    display: Display = Display.TEXT
    style: CellStyle = styles.BODY
    header_style: CellStyle = styles.HEADER
    formula: str | pl.Expr | None = None
    """An expression gives each row a formula of its own. A row that it leaves null keeps its value."""
    text_instead: pl.Expr | None = None
    """For an input that holds a keyword or a bad value in some rows."""
    validation: Validation | None = None
    width: float = 0
    """Fitted to the content if 0."""
    outline_level: int = 0
    """Above 0, the column is grouped and folded away."""


def clean(text: str) -> str:
    """For text that openpyxl writes, as in a chart's title."""
    return re.sub(f"[{''.join(_NOT_IN_XML)}]", " ", text)[:255]


class Body:
    """A frame's rows in a sheet. The columns and the ids of their styles are given by their numbers in the sheet."""

    def __init__(
        self, frame: pl.DataFrame, columns: Mapping[int, Column], style_ids: Mapping[int, int], first_row: int
    ) -> None:
        self._frame, self._columns = frame.with_row_index("xml.row", first_row), columns
        self._style_ids, self._first_row, self._types = style_ids, first_row, frame.schema
        self._shares_formulas = frame.height > _ROWS_TO_SHARE
        self._texts = {f"xml.{at}": self._text(each) for at, each in columns.items()}
        self._texts |= {
            f"xml.{at}.instead": _escaped(each.text_instead)
            for at, each in columns.items()
            if each.text_instead is not None
        }
        blanks = frame.select(self._value(each).has_nulls().alias(str(at)) for at, each in columns.items())
        self._has_blanks = dict(zip(columns, blanks.row(0), strict=True))

    def writers(self) -> Iterator[Callable[[], bytes]]:
        """A function for each chunk of the rows, in order. They may run at the same time."""
        # Where rows share their formulas, the first one comes alone and states them.
        stating = 1 if self._shares_formulas else self._frame.height
        yield partial(self._chunk, self._frame[:stating], self._row(states_formulas=True))
        if self._shares_formulas:
            later = self._row(states_formulas=False)
            yield from (partial(self._chunk, rows, later) for rows in self._frame[1:].iter_slices(_ROWS_AT_ONCE))

    def _chunk(self, rows: pl.DataFrame, xml: pl.Expr) -> bytes:
        written = rows.lazy().with_columns(_ROW_NUMBER.cast(pl.String), **self._texts).select(xml)
        collected = written.collect(engine="in-memory", optimizations=pl.QueryOptFlags.none())
        return b"".join(collected.to_series().to_list())

    def _value(self, column: Column) -> pl.Expr:
        value = pl.col(column.source)
        return pl.when(value.is_finite()).then(value) if self._types[column.source].is_float() else value

    def _text(self, column: Column) -> pl.Expr:
        if self._types[column.source] == pl.String:
            return _escaped(pl.col(column.source))
        if self._types[column.source] == pl.Boolean:
            return pl.col(column.source).cast(pl.UInt8).cast(pl.String)
        return self._value(column).cast(pl.String).str.strip_suffix(".0")

    def _row(self, states_formulas: bool) -> pl.Expr:
        """No piece may be null, since one null would drop its whole row."""
        pieces: _Pieces = ['<row r="', _ROW_NUMBER, *self._height(), '">']
        for at, column in self._columns.items():
            pieces += [f'<c r="{column_letters(at)}', _ROW_NUMBER, f'" s="{self._style_ids[at]}"']
            pieces += self._content(at, column, self._formula(at, column, states_formulas))
        # Neighbouring texts are joined here, once, and not in each row.
        runs = groupby([*pieces, "</row>"], key=lambda piece: isinstance(piece, str))
        joined = ([pl.lit("".join(map(str, run)))] if is_text else run for is_text, run in runs)
        return pl.concat_str(chain.from_iterable(joined)).cast(pl.Binary)

    def _height(self) -> _Pieces:
        lines = [
            (pl.col(each.source).str.len_chars() / each.style.letters_in(each.width)).ceil()
            for each in self._columns.values()
            if each.style.wraps and self._types[each.source] == pl.String
        ]
        height = (LINE_HEIGHT * pl.max_horizontal(1, *lines)).clip(upper_bound=TALLEST_ROW)
        return ['" customHeight="1" ht="', height.cast(pl.String)] if lines else []

    def _formula(self, at: int, column: Column, is_stated: bool) -> _Pieces:
        if column.formula is None:
            return []
        if isinstance(column.formula, pl.Expr):
            return ["<f>", _escaped(column.formula).fill_null(self._own_value(at, column)), "</f>"]
        formula = escape(column.formula, quote=False)
        if OWN_VALUE in formula:
            before, after = formula.split(OWN_VALUE)
            return [f"<f>{before}", self._own_value(at, column), f"{after}</f>"]
        if not is_stated:
            return [f'<f t="shared" si="{at}"/>']
        letters, last_row = column_letters(at), self._first_row + self._frame.height - 1
        shared = f' t="shared" ref="{letters}{self._first_row}:{letters}{last_row}" si="{at}"'
        first, *others = f"<f{shared * self._shares_formulas}>{formula}</f>".split(ROW)
        return [first, *(piece for part in others for piece in (_ROW_NUMBER, part))]

    def _own_value(self, at: int, column: Column) -> pl.Expr:
        value = pl.col(f"xml.{at}")
        if self._types[column.source] == pl.String:
            # A text in a formula has at most 255 characters, so a longer one is joined from parts.
            parts = value.str.replace_all('"', '""').str.replace_all(r'(?:&\w+;|""|[^"&]){100}', '$0"&amp;"')
            value = pl.when(value.str.len_chars() < 3_000).then('"' + parts + '"')
        elif self._types[column.source] == pl.Boolean:
            value += "=1"
        return value.fill_null('""')

    def _content(self, at: int, column: Column, formula: _Pieces) -> _Pieces:
        """The rest of a cell, from its type on. A column with no blanks is spared the tests for them."""
        text, instead, dtype = pl.col(f"xml.{at}"), pl.col(f"xml.{at}.instead"), self._types[column.source]
        kind = ' t="str"' if dtype == pl.String else ' t="b"' if dtype == pl.Boolean else ""
        if formula and not self._has_blanks[at]:
            return [kind, ">", *formula, "<v>", text, "</v></c>"]
        if formula:
            kinds = pl.when(text.is_null()).then(pl.lit(' t="str"')).otherwise(pl.lit(kind))
            text = text if column.text_instead is None else text.fill_null(instead)
            return [kinds, ">", *formula, "<v>", text.fill_null(""), "</v></c>"]
        inline = (' t="inlineStr"><is><t>', "</t></is></c>")
        opening, closing = inline if dtype == pl.String else (f"{kind}><v>", "</v></c>")
        if column.text_instead is not None:
            return [pl.coalesce(inline[0] + instead + inline[1], opening + text + closing, pl.lit("/>"))]
        return [(opening + text + closing).fill_null("/>")] if self._has_blanks[at] else [opening, text, closing]


def _escaped(text: pl.Expr) -> pl.Expr:
    # Excel counts a character outside the basic plane as two.
    cut = pl.when(text.str.contains(r"[\x{10000}-\x{10FFFF}]")).then(_LONGEST_TEXT // 2).otherwise(_LONGEST_TEXT)
    return text.str.head(cut).str.replace_all(_LOOKS_ESCAPED, "_x005F_$1").str.replace_many(_ESCAPES)
