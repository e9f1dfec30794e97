"""Reads the XML that spreadsheet programs write, with polars string operations and no loop over cells.

Anything unusual (a namespace prefix, single quotes, a comment, a cell with no address) gives None, and
`parsed_xml` takes over.
"""

import re
from collections.abc import Callable, Iterator

import polars as pl

from trainbudget_batch.load.cells import column_number
from trainbudget_batch.load.xlsx import parsed_xml
from trainbudget_batch.load.xlsx.parsed_xml import STORED, StoredSheet

_LONGEST_ROW = 64 * 1024**2
_UNUSUAL = r"<[!?]|<\w+:|<c[^ a-z]|</[cvft]\s|<si[^>]"
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&amp;": "&"}
_ENTITY = re.compile(r"&(?:#x([0-9A-Fa-f]+)|#(\d+)|\w+);")
_OTHER_ENCODING = re.compile(rb"""encoding\s*=\s*["'](?!utf-8)""", re.IGNORECASE)


def read_sheet(chunks: Iterator[bytes]) -> StoredSheet | None:
    head, opened, rest = next(chunks, b"").partition(b"<sheetData>")
    if not opened or b"<!" in head or _OTHER_ENCODING.search(head[:100]):
        return None
    cells: list[pl.DataFrame] = []
    hidden: list[int] = []
    while True:
        body, closed, tail = rest.partition(b"</sheetData>")
        if not closed:
            body, row_end, rest = rest.rpartition(b"</row>")
            body += row_end
        rows = pl.Series("xml", [body.decode()])
        part = None if rows.str.contains(_UNUSUAL).any() else _cells(rows)
        found = _hidden_rows(rows) if b"hidden" in body else pl.Series(dtype=pl.UInt32)
        if part is None or found.has_nulls():
            return None
        cells.append(part)
        hidden += found.to_list()
        if closed:
            sheet = parsed_xml.read_sheet([head, tail, *chunks])
            return StoredSheet(cells, hidden, sheet.hidden_columns, sheet.merges)
        more = next(chunks, b"")
        if not more or len(rest) > _LONGEST_ROW:
            return None
        rest += more


def read_strings(xml: bytes) -> pl.Series | None:
    start = xml.find(b"<si>")
    if start < 0 or not xml.rstrip().endswith(b"</sst>") or _OTHER_ENCODING.search(xml[:100]):
        return None
    whole = pl.Series("text", [xml[xml.find(b"?>") + 1 :].decode()])
    if whole.str.contains(_UNUSUAL).any():
        return None
    items = whole.str.split("<si>").explode().slice(1)
    return _unescaped(_rich_text(items))


def _between(text: pl.Expr, opening: str, closing: str) -> pl.Expr:
    return text.str.splitn(opening, 2).struct[1].str.splitn(closing, 2).struct[0]


def _cells(rows: pl.Series) -> pl.DataFrame | None:
    pieces = rows.str.split("<c ").explode().slice(1).str.splitn(">", 2).struct.rename_fields(["tag", "body"])
    tag, body = pl.col("tag"), pl.col("body")
    cells = pieces.struct.unnest().filter(~tag.str.ends_with("/"))
    cells = cells.select(
        "body",
        address=_between(tag, 'r="', '"'),
        style=_between(tag, 's="', '"').cast(pl.UInt32, strict=False).fill_null(0),
        type=_between(tag, 't="', '"'),
        value=_between(body, "<v>", "<"),
        has_formula=body.str.contains("<f", literal=True),
        is_odd=tag.str.contains(r"""['\s]=|=[^"]|\w[rst]=|&"""),
    )
    address = pl.col("address")
    cells = cells.with_columns(
        letters=address.str.strip_chars_end("0123456789"),
        row=address.str.strip_chars_start("ABCDEFGHIJKLMNOPQRSTUVWXYZ").cast(pl.UInt32, strict=False),
    )
    letters = cells["letters"].unique().to_list()
    if cells["is_odd"].any() or cells["row"].has_nulls() or not all(0 < len(text) <= 3 for text in letters):
        return None
    is_inline = cells["type"].eq_missing("inlineStr") & cells["value"].is_null()
    value = _patched(cells["value"], is_inline, lambda at: _rich_text(cells["body"].gather(at)))
    value = _patched(value, value.is_null(), lambda at: _spaced_value(cells["body"].gather(at)))
    # Only a formula that may lack a true value is ever shown, so the others' text is not worth extracting.
    has_formula = cells["has_formula"] & ~is_inline
    formula = cells.select(pl.when(has_formula).then(pl.lit(""))).to_series()
    in_doubt = has_formula & value.is_in(["", "0"]).fill_null(True)
    formula = _patched(
        formula, in_doubt, lambda at: cells["body"].gather(at).str.extract(r"<f[^>]*>([^<]*)").fill_null("")
    )
    column = pl.col("letters").replace_strict({text: column_number(text) for text in letters}, default=None)
    cells = cells.with_columns(column=column, value=_unescaped(value), formula=_unescaped(formula))
    return cells.select(STORED.names()).cast(STORED)


def _patched(values: pl.Series, mask: pl.Series, patch: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Works on the few cells that need it, where `when` would work on all."""
    at = mask.arg_true()
    if at.is_empty():
        return values
    positions = pl.repeat(None, len(values), dtype=pl.UInt32, eager=True).scatter(
        at, pl.int_range(len(at), dtype=pl.UInt32, eager=True)
    )
    return patch(at).gather(positions).zip_with(mask.fill_null(False), values)


def _spaced_value(bodies: pl.Series) -> pl.Series:
    body = pl.col(bodies.name)
    empty = pl.when(body.str.contains(r"<v[^>]*/>")).then(pl.lit(""))
    return bodies.to_frame().select(pl.coalesce(empty, body.str.extract(r"<v\s[^>]*>([^<]*)"))).to_series()


def _rich_text(xml: pl.Series) -> pl.Series:
    text = pl.col(xml.name)
    frame = xml.to_frame().select(
        simple=text.str.extract(r"<t(?:\s[^>]*[^/>])?>([^<]*)"),
        has_runs=text.str.contains("<r", literal=True) & text.str.contains("<r(?:Ph|>| )"),
    )

    def of_runs(at: pl.Series) -> pl.Series:
        runs = xml.gather(at).str.replace_all(r"(?s)<rPh\b.*?</rPh>", "").str.extract_all(r"<t(?:\s[^>]*[^/>])?>[^<]*")
        return runs.list.join("").str.replace_all("<[^>]*>", "")

    return _patched(frame["simple"], frame["has_runs"], of_runs).fill_null("")


def _hidden_rows(rows: pl.Series) -> pl.Series:
    tags = rows.str.extract_all(r"""<row\s[^>]*\bhidden\s*=\s*["'](?:1|true)[^>]*>""").explode().drop_nulls()
    return tags.str.extract(r'\sr="(\d+)"').cast(pl.UInt32, strict=False)


def _unescaped(texts: pl.Series) -> pl.Series:
    def character(found: re.Match[str]) -> str:
        return chr(int(found[1], 16)) if found[1] else chr(int(found[2])) if found[2] else _ENTITIES[found[0]]

    def unescape(at: pl.Series) -> pl.Series:
        escaped = texts.gather(at)
        distinct = escaped.filter(escaped.str.contains("&#", literal=True)).unique()
        numbered = escaped.replace_strict(
            distinct, [_ENTITY.sub(character, text) for text in distinct], default=None, return_dtype=pl.String
        )
        return numbered.fill_null(escaped.str.replace_many(_ENTITIES))

    return _patched(texts, texts.str.contains("&", literal=True), unescape)
