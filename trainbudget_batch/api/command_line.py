"""The commands that repeat a call of the library, which a page offers beside its edits."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any


def repeating(file: str, keywords: Mapping[str, Any], verb: str = "run") -> dict[str, Any]:
    """They are to be run in the file's folder, which is left out for privacy. The page adds the --set options."""
    path = Path(file)
    options = [word for name, value in keywords.items() if name != "set" for word in _words(name, value, path.parent)]
    as_plan = ["--kind=plan"] if verb == "allocate" and not keywords.get("kind") else []
    name = f"./{path.name}" if path.name.startswith("-") else path.name
    return {
        "command": [verb, name, *options],
        "serveCommand": ["serve", name, *as_plan, *options],
        "set": [[key.rstrip("= "), _text(value)] for key, value in (keywords.get("set") or {}).items()],
        "served": None,
    }


def _words(name: str, value: Any, folder: Path) -> Iterator[str]:
    option = f"--{name.rstrip('_').replace('_', '-')}"
    if isinstance(value, bool) or value is None:
        yield from [option] * bool(value)
    elif isinstance(value, Mapping):
        yield from (f"{option}={key}={_text(each)}" for key, each in value.items())
    elif isinstance(value, list | tuple | set):
        yield from (word for each in value for word in _words(name, each, folder))
    elif isinstance(value, str | os.PathLike) and os.path.isfile(value):  # noqa: PTH113
        yield f"{option}={os.path.relpath(value, folder)}"
    else:
        yield f"{option}={'FILE' if hasattr(value, 'write_json') else value}"


def _text(value: object) -> str:
    return "" if value is None else str(value)
