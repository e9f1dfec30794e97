"""A file's report under any edits, kept up to date as the file is saved."""

import re
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import yaml

from trainbudget_batch import limits
from trainbudget_batch.api.batch import Batch
from trainbudget_batch.api.command_line import repeating
from trainbudget_batch.api.files import paths_among
from trainbudget_batch.errors import InputError
from trainbudget_batch.output.report.render import Templates, render
from trainbudget_batch.output.report.what_if import panel_data
from trainbudget_batch.read.fields.overrides import field_name, is_relative
from trainbudget_batch.read.files.document import Source
from trainbudget_batch.results.as_typed import file_records, typed_records

_SCENARIOS_IN_PANEL = 2_000
# A query's plus is a space, except in tokens_b+=5, 1e+3 and a leading sign.
_PLUS_AS_SPACE = re.compile(r"(?<=[^=&])(?<!\d[eE])\+(?!=)")


def edits_in(query: str) -> dict[str, str]:
    """As --set options. Of two edits of one input the later counts, as in a saved page's link."""
    parts = [part.partition("=") for part in _PLUS_AS_SPACE.sub(" ", query).split("&") if part]
    pairs = [(unquote(key), unquote(text)) for key, _, text in parts if key != "key"]
    if len(pairs) > limits.EDITS or len(query) > limits.EDITS_CHARACTERS:
        raise InputError(
            f"That is over the limit of {limits.EDITS} edits or {limits.EDITS_CHARACTERS:,} characters in an address. "
            "Make the changes in the file."
        )
    return dict({field_name(key): (key, text) for key, text in pairs}.values())


class LiveReport:
    def __init__(self, file: str, keywords: Mapping[str, Any], templates: Templates) -> None:
        """`keywords` are those of tb.run."""
        self._source, self._keywords, self._templates = Source.at(file), keywords, templates
        self._path, self._lock = Path(file), threading.Lock()
        if not self._path.is_file():
            raise InputError(f"{file}: There is no such file. Check the path, or start one with `trainbudget init`.")
        values = (each for value in keywords.values() for each in (value if isinstance(value, list) else [value]))
        self._given = [self._path, *paths_among(*values)]
        """The file, and any that an option may name."""
        self._named: dict[str, str] = {}
        """The paths that the file names, each with its stamp as it was read."""
        self._read_version, self._unedited = "", b""
        self._panel: dict[str, Any] = {}
        self.fault: str | None = None
        """Why the file cannot be read as it is now."""

    def version(self) -> str:
        """Changes whenever the file is saved, or one that it refers to."""
        paths = [*self._given, *(self._path.parent / each for each in list(self._named))]
        return str(hash(tuple(map(_stamp, paths))))

    def page(self, query: str, with_advice: bool = False) -> tuple[bytes, bool]:
        """The page, and whether the edits were accepted. A browser asks for the slower advice once the edits rest."""
        with self._lock:
            if not self._unedited or self.version() != self._read_version:
                self._read()
            edits: dict[str, str] = {}
            try:
                if not (edits := edits_in(query)):
                    return self._unedited, True
                if self.fault:
                    return self._refusal(self.fault, edits), True
                batch = self._edited(edits)
                batch._contents.story.is_quick = is_quick = batch._results.has_priced_pools and not with_advice
                return batch._report(self._templates, self._data(edits) | {"isQuick": is_quick}), True
            except InputError as error:
                return self._refusal(str(error), edits), False

    def download(self, query: str) -> str:
        """The edited plan as YAML, with a row for each scenario."""
        with self._lock:
            results = self._edited(edits_in(query))._results
            if results.size > limits.DOCUMENT_SCENARIOS:
                raise InputError(f"That is over the limit of {limits.DOCUMENT_SCENARIOS:,} scenarios in a download.")
            plan = file_records(results) | {"scenarios": typed_records(results.typed)}
            return yaml.safe_dump(plan, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)

    def _edited(self, edits: dict[str, str]) -> Batch:
        return self._run(self._only_if_named, set=self._with_own_settings(edits))

    def _read(self) -> None:
        # Stamps are taken before reading, so that a save in the meantime is noticed next time.
        stamps = list(map(_stamp, self._given))
        self._named, self._panel, self._unedited, self.fault = {}, {"tables": [], "displays": {}}, b"", None
        try:
            try:
                batch = self._run(self._remembered)
            finally:
                self._read_version = str(hash((*stamps, *self._named.values())))
            self._panel = panel_data(batch._results, batch._results.first_positions(_SCENARIOS_IN_PANEL))
            self._unedited = batch._report(self._templates, self._data({}))
        except InputError as error:
            self.fault, self._unedited = str(error), self._refusal(str(error), {})

    def _run(self, beside: Any, **changed: Any) -> Batch:
        return Batch(Source(self._source.name, self._path, beside), **{**self._keywords, **changed})

    def _remembered(self, path: str) -> Source | None:
        self._named.setdefault(path, _stamp(self._path.parent / path))
        return self._source.beside(path)

    def _only_if_named(self, path: str) -> Source | None:
        """Whoever has the address may not read other files with it. A model's name is tried as a folder too."""
        if path in self._named:
            return self._source.beside(path)
        if re.match(r"[./~]|\w:", path) or not path.endswith("/config.json"):
            raise InputError("An edit cannot name a file. Name it in the plan itself, and save that.")
        return None

    def _with_own_settings(self, edits: dict[str, str]) -> dict[str, str]:
        """A value takes the place of the command's own --set of that input. A change cannot be added to one."""
        own = {field_name(key): (key, text) for key, text in (self._keywords.get("set") or {}).items()}
        for key, text in edits.items():
            if own.pop(field_name(key), None) and is_relative(key, text):
                raise InputError(f"{field_name(key)} has a --set in the command already. Type a value, not a change.")
        return dict(own.values()) | edits

    def _data(self, edits: dict[str, str]) -> dict[str, Any]:
        call = repeating(self._source.name, self._keywords)
        return call | self._panel | {"served": self._read_version, "edits": list(edits.items())}

    def _refusal(self, message: str, edits: dict[str, str]) -> bytes:
        context = {"title": self._path.name, "message": message, "what_if": self._data(edits)}
        return render("what_if/error.html", context)


def _stamp(path: Path) -> str:
    with suppress(OSError, ValueError):
        found = path.stat()
        return f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"
    return ""
