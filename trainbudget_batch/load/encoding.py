"""Decodes text files as spreadsheets and editors save them."""

import json
import logging

from trainbudget_batch.load.document import Source

# The library logs a warning about an empty or undecodable file, for which the reader has its own messages.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def read_text(source: Source) -> str:
    """By the byte-order mark, else as Unicode (UTF-16 needs no mark), else as Windows-1252."""
    from bs4.dammit import UnicodeDammit

    data = source.read()
    decoded = UnicodeDammit(data, user_encodings=[json.detect_encoding(data), "windows-1252"])
    text = decoded.unicode_markup or ""
    belies_its_mark = decoded.detector.sniffed_encoding not in (None, decoded.original_encoding)
    if (data and decoded.contains_replacement_characters) or belies_its_mark or text.count("\0") > len(text) / 10:
        raise source.error("This is no text in UTF-8, UTF-16 or Windows-1252. Save it again as UTF-8.")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise source.error("This line holds a NUL character, as a damaged file does. Take it out.", f"line {line}")
    # Old Windows tools end a file with Ctrl-Z.
    return text.lstrip("\ufeff").rstrip("\x1a")
