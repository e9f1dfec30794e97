"""Lets long work say how far it is, without knowing who listens."""

from collections.abc import Callable
from contextvars import ContextVar

listener: ContextVar[Callable[[str], None] | None] = ContextVar("progress_listener", default=None)


def report(doing: str, done: int = 0, of: int = 0) -> None:
    listen = listener.get()
    if listen:
        listen(f"{doing}: {100 * done // of} %" if of else doing)
