"""What can go wrong with a call or a file."""

import difflib
from collections.abc import Iterable


class InputError(Exception):
    """A wrong call, or a file that cannot be read. The message says what, where and how to mend it."""


class OutputError(InputError):
    """A file that cannot or may not be written. Earlier output is intact."""


class InvalidScenarioError(InputError):
    """The one scenario that was asked for has errors."""


def readable(text: str) -> str:
    """Outside a UTF-8 locale, Python hands over the accents of a path or an option as bytes that no output takes."""
    try:
        return text.encode(errors="surrogateescape").decode(errors="replace")
    except UnicodeEncodeError:
        return text.encode(errors="replace").decode()


def offer_nearest(typed: str, known: Iterable[str], otherwise: str = "") -> str:
    """A sentence, with a leading space, that offers the known names nearest to what was typed."""
    by_lower = {name.lower(): name for name in known}
    nearest = [by_lower[name] for name in difflib.get_close_matches(typed.lower(), by_lower, n=3, cutoff=0.6)]
    if nearest:
        return f" Did you mean {' or '.join(nearest)}?"
    return f" {otherwise}" if otherwise else ""
