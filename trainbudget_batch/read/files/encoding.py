"""Decodes text files as spreadsheets and editors save them."""

import json

from trainbudget_batch.read.files.document import Source

_NOT_TEXT = "This is no text in UTF-8, UTF-16 or Windows-1252. Save it again as UTF-8."


def read_text(source: Source) -> str:
    """As Unicode, with or without a byte-order mark, else as Windows-1252, which Excel saves."""
    data = source.read()
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        text = data.decode("windows-1252", errors="replace")
        if encoding != "utf-8" or "\ufffd" in text:
            raise source.error(_NOT_TEXT) from None
    if text.count("\0") > len(text) / 10:
        raise source.error(_NOT_TEXT)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise source.error("This line holds a NUL character, as a damaged file does. Take it out.", f"line {line}")
    # Old Windows tools end a file with Ctrl-Z.
    return text.lstrip("\ufeff").rstrip("\x1a")
