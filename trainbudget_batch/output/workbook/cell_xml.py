"""A sheet's rows as XML, made by polars string expressions a chunk at a time."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from html import escape

import polars as pl

ROW = "\0"
"""Stands for the row's number in a formula."""
OWN_VALUE = "\1"
"""Stands for each cell's own value in a formula, as in =64."""
LINE_HEIGHT = 15
ROWS_AT_ONCE = 2_500
_ROWS_TO_SHARE = 1_000
"""Above this, a column states its formula once. Below it each cell has its own, which more programs can edit."""
_LONGEST_TEXT = 32_767
_NOT_IN_XML = [*map(chr, range(32)), "\ufffe", "\uffff"]
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {c: f"_x{ord(c):04X}_" for c in _NOT_IN_XML if c not in "\t\n"}
_LOOKS_ESCAPED = "_(x[0-9A-Fa-f]{4}_)"
_ROW_NUMBER = pl.col("xml.row")


@dataclass(frozen=True)
class XmlColumn:
    letters: str
    style: int
    value: pl.Expr
    dtype: pl.DataType | type[pl.DataType]
    formula: str | None = None
    text_instead: pl.Expr | None = None
    """For an input that holds a keyword or a bad value in some rows."""
    height: pl.Expr | None = None
    """What a row needs, for a column whose text wraps."""


def clean(text: str) -> str:
    """For text that openpyxl writes, as in a chart's title."""
    return re.sub(f"[{''.join(_NOT_IN_XML)}]", " ", text)


def one_cell(address: str, style: int, value: float | str | bool | None, formula: str | None) -> str:
    start = f'<c r="{address}" s="{style}"'
    live = f"<f>{escape(formula, quote=False)}</f>" if formula else ""
    if isinstance(value, bool):
        return f'{start} t="b">{live}<v>{int(value)}</v></c>'
    if isinstance(value, int | float):
        return f"{start}>{live}<v>{value!r}</v></c>"
    text = re.sub(_LOOKS_ESCAPED, r"_x005F_\1", (value or "")[: _LONGEST_TEXT // 2]).translate(str.maketrans(_ESCAPES))
    if formula:
        return f'{start} t="str">{live}<v>{text}</v></c>'
    return f'{start} t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>' if text else start + "/>"


def _escaped(text: pl.Expr) -> pl.Expr:
    # Excel counts a character outside the basic plane as two.
    cut = pl.when(text.str.contains(r"[\x{10000}-\x{10FFFF}]")).then(_LONGEST_TEXT // 2).otherwise(_LONGEST_TEXT)
    return text.str.head(cut).str.replace_all(_LOOKS_ESCAPED, "_x005F_$1").str.replace_many(_ESCAPES)


def chunk_writers(frame: pl.DataFrame, columns: Sequence[XmlColumn], first_row: int) -> Iterator[Callable[[], bytes]]:
    """A function for each chunk of the rows, in order. They may run at the same time."""
    shared = (first_row, first_row + frame.height - 1) if frame.height > _ROWS_TO_SHARE else None
    texts = {f"xml.{at}": _text_of(column) for at, column in enumerate(columns)}
    texts |= {f"xml.{at}.text": _escaped(c.text_instead) for at, c in enumerate(columns) if c.text_instead is not None}
    has_blanks = frame.select(_written_value(c).has_nulls().alias(str(at)) for at, c in enumerate(columns)).row(0)
    start: list[str | pl.Expr] = ['<row r="', _ROW_NUMBER, '">']
    if heights := [column.height for column in columns if column.height is not None]:
        height = pl.max_horizontal(heights).fill_null(LINE_HEIGHT).clip(LINE_HEIGHT, 300).cast(pl.Int64)
        start[-1:] = ['" ht="', height.cast(pl.String), '" customHeight="1">']

    def whole_row(row: int) -> pl.Expr:
        pieces = list(start)
        for at, column in enumerate(columns):
            pieces += [f'<c r="{column.letters}', _ROW_NUMBER, f'" s="{column.style}"']
            pieces += _rest_of_cell(column, at, _formula(column, at, row, shared), has_blanks[at])
        return pl.concat_str(_joined([*pieces, "</row>"])).cast(pl.Binary)

    def chunk_xml(rows: pl.DataFrame, xml: pl.Expr) -> bytes:
        written = rows.lazy().with_columns(_ROW_NUMBER.cast(pl.String), **texts).select(xml)
        return b"".join(
            written.collect(engine="in-memory", optimizations=pl.QueryOptFlags.none()).to_series().to_list()
        )

    frame = frame.with_row_index("xml.row", first_row)
    if not shared:
        yield partial(chunk_xml, frame, whole_row(first_row))
        return
    # The first row comes alone, since it states the formulas that the others share.
    yield partial(chunk_xml, frame[:1], whole_row(first_row))
    later = whole_row(first_row + 1)
    yield from (partial(chunk_xml, rows, later) for rows in frame[1:].iter_slices(ROWS_AT_ONCE))


def _written_value(column: XmlColumn) -> pl.Expr:
    is_number = column.dtype not in (pl.String, pl.Boolean)
    return pl.when(column.value.is_finite()).then(column.value) if is_number else column.value


def _text_of(column: XmlColumn) -> pl.Expr:
    if column.dtype == pl.String:
        return _escaped(column.value)
    if column.dtype == pl.Boolean:
        return column.value.cast(pl.UInt8).cast(pl.String)
    return _written_value(column).cast(pl.String).str.strip_suffix(".0")


def _formula(column: XmlColumn, at: int, row: int, shared: tuple[int, int] | None) -> list[str | pl.Expr]:
    if not column.formula:
        return []
    if OWN_VALUE in column.formula:
        value = pl.col(f"xml.{at}")
        if column.dtype == pl.String:
            # A text in a formula has at most 255 characters, so a longer one is joined from parts.
            parts = value.str.replace_all('"', '""').str.replace_all(r'(?:&\w+;|""|[^"&]){100}', '$0"&amp;"')
            value = pl.when(value.str.len_chars() < 3_000).then('"' + parts + '"')
        elif column.dtype == pl.Boolean:
            value += "=1"
        word = [] if column.text_instead is None else ['"' + pl.col(f"xml.{at}.text").str.replace_all('"', '""') + '"']
        before, after = escape(column.formula, quote=False).split(OWN_VALUE)
        return [f"<f>{before}", pl.coalesce(*word, value, pl.lit('""')), f"{after}</f>"]
    if shared and row > shared[0]:
        return [f'<f t="shared" si="{at}"/>']
    tag = f'<f t="shared" ref="{column.letters}{row}:{column.letters}{shared[1]}" si="{at}">' if shared else "<f>"
    return [
        tag,
        *[piece for part in escape(column.formula, quote=False).split(ROW) for piece in (_ROW_NUMBER, part)][1:],
        "</f>",
    ]


def _rest_of_cell(column: XmlColumn, at: int, formula: list[str | pl.Expr], has_blanks: bool) -> list[str | pl.Expr]:
    """No piece may be null, since one null would drop its whole row."""
    text, text_instead = pl.col(f"xml.{at}"), pl.col(f"xml.{at}.text")
    kind = ' t="str"' if column.dtype == pl.String else ' t="b"' if column.dtype == pl.Boolean else ""
    if formula:
        start: str | pl.Expr = kind
        if has_blanks:
            start = pl.when(text.is_null()).then(pl.lit(' t="str"')).otherwise(pl.lit(kind))
            text = (text if column.text_instead is None else text.fill_null(text_instead)).fill_null("")
        return [start, ">", *formula, "<v>", text, "</v></c>"]
    inline = (' t="inlineStr"><is><t>', "</t></is></c>")
    opening, closing = inline if column.dtype == pl.String else (f"{kind}><v>", "</v></c>")
    if column.text_instead is not None:
        return [pl.coalesce(inline[0] + text_instead + inline[1], opening + text + closing, pl.lit("/>"))]
    return [(opening + text + closing).fill_null("/>")] if has_blanks else [opening, text, closing]


def _joined(pieces: list[str | pl.Expr]) -> list[pl.Expr]:
    merged: list[str | pl.Expr] = []
    for piece in pieces:
        if isinstance(piece, str) and merged and isinstance(merged[-1], str):
            merged[-1] += piece
        else:
            merged.append(piece)
    return [pl.lit(piece) if isinstance(piece, str) else piece for piece in merged]
