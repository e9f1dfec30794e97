"""Decodes text files as spreadsheets and editors save them."""

import codecs

from trainbudget_batch.load.document import Source

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def read_text(source: Source) -> str:
    data = source.read()
    for encoding in _candidates(data):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            # Old Windows tools end a file with Ctrl-Z.
            return text.lstrip("\ufeff").rstrip("\x1a")
        if text.count("\0") < len(text) / 10:
            line = text.count("\n", 0, text.index("\0")) + 1
            raise source.error("This line holds a NUL character, as a damaged file does. Take it out.", f"line {line}")
    raise source.error("This is no text in UTF-8, UTF-16 or Windows-1252. Save it again as UTF-8.")


def _candidates(data: bytes) -> tuple[str, ...]:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return (encoding,)
    start = data[:200]
    if start.count(0) > len(start) // 4:
        return ("utf-16-le",) if start[1::2].count(0) > start[::2].count(0) else ("utf-16-be",)
    return ("utf-8", "cp1252")
