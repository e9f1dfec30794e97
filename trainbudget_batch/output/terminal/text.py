"""Plain-text tables and colour. Users' text cannot move the cursor or forge a line."""

import re
import textwrap
import unicodedata
from collections.abc import Collection, Sequence

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]+")
_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33}


class Style:
    def __init__(self, has_colour: bool = False) -> None:
        self.has_colour = has_colour

    def __call__(self, text: str, look: str) -> str:
        return f"\033[{_CODES[look]}m{text}\033[0m" if self.has_colour else text


def one_line(text: str, most: int = 2_000) -> str:
    """GitHub's runner obeys ##[command] anywhere in a line of a log."""
    text = _CONTROL.sub(" ", text).replace("##[", "## [")
    text = ": " + text[1:] if text.lstrip().startswith("::") else text
    return text if len(text) <= most else text[: most - 1] + "…"


def wrapped(text: str, indent: str = "") -> str:
    """A per cent sign stays on the line of its number."""
    lines = textwrap.wrap(one_line(text).replace(" %", "\0%"), 110, break_long_words=False, break_on_hyphens=False)
    return "\n".join(
        (indent + "  " if at else indent) + one_line(line.replace("\0", " ")) for at, line in enumerate(lines)
    )


def table(
    headers: Sequence[str], rows: Sequence[Sequence[str]], style: Style, left: Collection[int] = (0,), widest: int = 60
) -> list[str]:
    """Columns are set to the right, except those in `left`."""
    cells = [[_shortened(one_line(text), widest) for text in row] for row in (headers, *rows)]
    widths = [max(_width(row[at]) for row in cells) for at in range(len(headers))]

    def line(row: Sequence[str]) -> str:
        gaps = [" " * (width - _width(text)) for text, width in zip(row, widths, strict=True)]
        return "  ".join(text + gaps[at] if at in left else gaps[at] + text for at, text in enumerate(row)).rstrip()

    return [style(line(cells[0]), "dim"), *map(line, cells[1:])] if any(headers) else list(map(line, cells[1:]))


def _shortened(text: str, most: int) -> str:
    """In the middle, since generated names differ at either end."""
    return text if len(text) <= most else text[: most // 2] + "…" + text[-(most // 2 - 1) :]


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)
