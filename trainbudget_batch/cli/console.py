"""Results go to standard output; problems and progress go to standard error."""

import codecs
import io
import os
import shutil
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, TextIO

from trainbudget_batch import progress
from trainbudget_batch.output.terminal.text import Style, one_line, shows_colour

if TYPE_CHECKING:
    import polars as pl

    from trainbudget_batch import Violation

_QUIET_SECONDS, _TICK_SECONDS = 1.0, 0.2
_IN_ASCII = {
    "×": "x",
    "−": "-",
    "–": "-",
    "→": "->",
    "…": "...",
    "“": '"',
    "”": '"',
    "≤": "<=",
    "≥": ">=",
    "€": "EUR ",
    "£": "GBP ",
}


def _nearest_ascii(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end]
    return "".join(_IN_ASCII.get(each) or each.encode("ascii", "backslashreplace").decode() for each in text), error.end


class Console:
    def __init__(self) -> None:
        codecs.register_error("trainbudget", _nearest_ascii)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="trainbudget")
        self.style, self.error_style = Style(shows_colour(sys.stdout)), Style(shows_colour(sys.stderr))
        self._lock = threading.Lock()
        self._doing: str | None = "Working"
        self._shown = 0

    def say(self, lines: Iterable[str]) -> None:
        self._print(lines, sys.stdout)

    def remark(self, lines: Iterable[str]) -> None:
        self._print(lines, sys.stderr)

    def fail(self, message: str) -> None:
        self.remark([f"{self.error_style('error', 'red')}: {one_line(message)}"])

    def problems(self, problems: "pl.DataFrame", file: str) -> None:
        from trainbudget_batch.output.terminal.problems import annotations, problem_lines

        self.remark(problem_lines(problems, file, self.error_style))
        if os.environ.get("GITHUB_ACTIONS") == "true":
            self.remark(annotations(problems, file))

    def violations(self, violations: "list[Violation]") -> None:
        from trainbudget_batch.output.terminal.batch import violation_lines

        self.remark(violation_lines(violations, self.error_style))

    def wrote(self, paths: list[Path], *, aside: bool) -> None:
        if paths:
            (self.remark if aside else self.say)(
                [*([] if aside else [""]), one_line(f"Wrote {', '.join(map(str, paths))}")]
            )

    def document(self) -> BinaryIO:
        """Standard output as bytes, since Markdown is UTF-8 whatever the locale."""
        self.say([])
        if sys.stdout.isatty():
            progress.listener.set(None)
        return sys.stdout.buffer

    def _print(self, lines: Iterable[str], stream: TextIO) -> None:
        text = "".join(f"{line}\n" for line in lines)
        with self._lock:
            self._doing = None
            self._show("")
            stream.write(text)
            stream.flush()

    def _show(self, text: str) -> None:
        if text or self._shown:
            sys.stderr.write(f"\r{text.ljust(self._shown)}\r")
            sys.stderr.flush()
        self._shown = len(text)

    @contextmanager
    def showing_progress(self) -> Iterator[None]:
        if not sys.stderr.isatty():
            yield
            return
        done = threading.Event()

        def tick() -> None:
            seconds = _QUIET_SECONDS
            while not done.wait(_TICK_SECONDS if seconds > _QUIET_SECONDS else _QUIET_SECONDS):
                with self._lock:
                    if self._doing:
                        self._show(
                            one_line(
                                f"{self._doing} ({seconds:.0f} s)", max(shutil.get_terminal_size().columns - 1, 10)
                            )
                        )
                seconds += _TICK_SECONDS

        token = progress.listener.set(lambda doing: setattr(self, "_doing", doing))
        threading.Thread(target=tick, daemon=True).start()
        try:
            yield
        finally:
            done.set()
            progress.listener.reset(token)
            self.remark([])
