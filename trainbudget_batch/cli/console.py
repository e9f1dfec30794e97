"""Results go to standard output; problems and progress go to standard error."""

import codecs
import io
import os
import shutil
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TextIO

from trainbudget_batch import progress
from trainbudget_batch.output.terminal.text import Style, one_line

if TYPE_CHECKING:
    import polars as pl

    from trainbudget_batch import Violation

_QUIET_SECONDS, _TICK_SECONDS = 1.0, 0.2
_SIGNS = {"×": "x", "−": "-", "–": "-", "→": "->", "≤": "<=", "≥": ">="}
_IN_ASCII = _SIGNS | {"…": "...", "“": '"', "”": '"', "€": "EUR ", "£": "GBP "}


class _Status:
    """The line that says what a long run is doing. Any other output clears it."""

    def __init__(self) -> None:
        self.lock, self._width = threading.Lock(), 0
        self.doing: str | None = "Working"

    def show(self, text: str) -> None:
        if text or self._width:
            print(f"\r{text.ljust(self._width)}", end="\r", file=sys.stderr, flush=True)
        self._width = len(text)

    def tick_until(self, done: threading.Event) -> None:
        start = time.monotonic()
        while not done.wait(_TICK_SECONDS):
            with self.lock:
                if self.doing and (seconds := time.monotonic() - start) > _QUIET_SECONDS:
                    room = max(shutil.get_terminal_size().columns - 1, 10)
                    self.show(one_line(f"{self.doing} ({seconds:.0f} s)", room))


_STATUS = _Status()


@contextmanager
def opened() -> Iterator[None]:
    """Any text can then be printed in any locale, and a terminal shows progress."""
    codecs.register_error("trainbudget", _nearest_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="trainbudget")
    done = threading.Event()
    if sys.stderr.isatty():
        progress.listener.set(lambda doing: setattr(_STATUS, "doing", doing))
        threading.Thread(target=_STATUS.tick_until, args=[done], daemon=True).start()
    try:
        yield
    finally:
        done.set()
        remark()


def _nearest_ascii(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end]
    return "".join(_IN_ASCII.get(each) or each.encode("ascii", "backslashreplace").decode() for each in text), error.end


def has_colour(stream: TextIO | None = None) -> bool:
    is_terminal = (stream or sys.stdout).isatty() and os.environ.get("TERM") != "dumb"
    # The old Windows console prints the codes.
    return is_terminal and (os.name != "nt" or "WT_SESSION" in os.environ) and not os.environ.get("NO_COLOR")


def say(*lines: str, to: TextIO | None = None) -> None:
    with _STATUS.lock:
        _STATUS.doing = None
        _STATUS.show("")
        print("".join(f"{line}\n" for line in lines), end="", file=to, flush=True)


def remark(*lines: str) -> None:
    say(*lines, to=sys.stderr)


def fail(message: str) -> None:
    remark(f"{Style(has_colour(sys.stderr))('error', 'red')}: {one_line(message)}")


def problems(found: "pl.DataFrame", file: str, violations: "Sequence[Violation]" = ()) -> None:
    from trainbudget_batch.output.terminal.problems import annotations, problem_lines, violation_lines

    style, is_on_github = Style(has_colour(sys.stderr)), os.environ.get("GITHUB_ACTIONS") == "true"
    remark(*problem_lines(found, file, style), *(annotations(found, file) if is_on_github else ()))
    remark(*violation_lines(violations, style))


def wrote(paths: list[Path], *, aside: bool) -> None:
    if paths:
        line = one_line(f"Wrote {', '.join(map(str, paths))}")
        say(*([] if aside else [""]), line, to=sys.stderr if aside else None)


def document() -> BinaryIO:
    """Standard output as bytes, since Markdown is UTF-8 whatever the locale."""
    say()
    if sys.stdout.isatty():
        progress.listener.set(None)
    return sys.stdout.buffer
