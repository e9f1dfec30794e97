"""What can go wrong with a call or a file."""

import shlex
from collections.abc import Iterable


class InputError(Exception):
    """A wrong call, or a file that cannot be read. The message says what, where and how to fix it."""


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


def shell_option(option: str, value: str) -> str:
    """An option with its value, quoted so that it can be pasted into a shell."""
    return f"{option}{'=' if value.startswith('-') else ' '}{shlex.quote(value)}"


def edit_distance(a: str, b: str) -> int:
    """Edits from one to the other, where swapping two neighbours is one."""
    from rapidfuzz.distance import OSA

    return OSA.distance(a, b)


def offer_nearest(typed: str, known: Iterable[str], otherwise: str = "") -> str:
    """A sentence, with a leading space, that offers the known names nearest to what was typed."""

    def share_in_common(name: str) -> float:
        in_common = max(len(typed), len(name)) - edit_distance(typed.lower(), name.lower())
        return 2 * in_common / (len(typed) + len(name) or 1)

    shares = {name: share_in_common(name) for name in {name.lower(): name for name in known}.values()}
    nearest = sorted((name for name in shares if shares[name] >= 0.6), key=lambda name: -shares[name])[:3]
    if nearest:
        return f" Did you mean {' or '.join(nearest)}?"
    return f" {otherwise}" if otherwise else ""
