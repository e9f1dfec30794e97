"""Writes a JSON document. Long lists are encoded by polars, a row to a line."""

import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO

import polars as pl

from trainbudget_batch.version import FORMAT_VERSION


@dataclass(frozen=True)
class Rows:
    """A list whose items come in chunks, each already JSON."""

    chunks: Iterable[pl.Series]


def rows_of(frames: Iterable[pl.DataFrame]) -> Rows:
    return Rows(frame.to_struct().struct.json_encode() for frame in frames)


def write_document(parts: Mapping[str, Any], file: BinaryIO) -> None:
    for at, (key, value) in enumerate({"format_version": FORMAT_VERSION, **parts}.items()):
        file.write(f'{"," if at else "{"}\n  "{key}": '.encode())
        if isinstance(value, list):
            value = Rows([pl.Series(list(map(_encode, value)), dtype=pl.String)])
        if isinstance(value, Rows):
            opening = "["
            for chunk in value.chunks:
                if len(chunk):
                    file.write(_in_ascii(f"{opening}\n    " + chunk.str.join(",\n    ").item()))
                    opening = ","
            file.write(b"[]" if opening == "[" else b"\n  ]")
        else:
            file.write(_in_ascii(_encode(value)))
    file.write(b"\n}\n")


def document_text(parts: Mapping[str, Any]) -> str:
    file = io.BytesIO()
    write_document(parts, file)
    return file.getvalue().decode()


def _in_ascii(text: str) -> bytes:
    """Other characters are escaped, since PowerShell's > would garble them."""
    return (text if text.isascii() else re.sub("[^\0-\x7f]+", lambda run: json.dumps(run[0])[1:-1], text)).encode()


def _encode(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, default=str)


def joined(texts: Sequence[pl.Expr]) -> pl.Expr:
    return pl.concat_str(texts, separator=",", ignore_nulls=True) if texts else pl.lit("")


def text_object(members: Mapping[str, pl.Expr]) -> pl.Expr:
    """A JSON object of the members that are not null."""
    return object_of({key: pl.when(value.is_not_null()).then(encoded(value)) for key, value in members.items()})


def object_of(members: Mapping[str, pl.Expr]) -> pl.Expr:
    """The same, of members that are JSON already."""
    return pl.concat_str(
        pl.lit("{"), joined([_encode(key) + ":" + value for key, value in members.items()]), pl.lit("}")
    )


def encoded(value: pl.Expr) -> pl.Expr:
    return pl.struct(v=value).struct.json_encode().str.slice(len('{"v":')).str.strip_suffix("}")
