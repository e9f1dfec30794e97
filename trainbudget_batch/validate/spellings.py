"""Finds the table's own spelling of a typed name. Other hardware is never folded into its namesake."""

import re
from collections.abc import Callable
from functools import cache

from trainbudget_batch.formula.program import Tables
from trainbudget_batch.model import catalog
from trainbudget_batch.model.hardware import CUSTOM
from trainbudget_batch.model.spelling import compact

_NOISE = re.compile(
    r"\b(nvidia|amd|instinct|intel|habana|google|aws|tesla|geforce|hgx|oam|gpus?|tensor core|hbm\d?e?)\b"
)
_MEMORY = re.compile(r"(?<![a-z\d])(\d+) ?g[bo]?\b")
_FORM = re.compile(r"(sxm\d?|pci ?e|nvl)(?=\b|\d\dg)")
_OTHER_REGION_NAMES = {"uk": "GB", "usa": "US", "global": "world", "korea": "KR", "czechrepublic": "CZ", "uae": "AE"}


def speller(table: str, tables: Tables) -> Callable[[str], str]:
    """A name that the table lacks stays as typed."""
    frame = tables[table]
    if table == "regions":
        names = {compact(text): code for code, name in frame.select("region", "name").rows() for text in (code, name)}
        names |= _OTHER_REGION_NAMES
    else:
        names = {compact(name): name for name in frame["provider" if table == "prices" else "name"]}
    if table == "accelerators":
        return lambda typed: ({CUSTOM: CUSTOM} | names).get(compact(typed)) or _built_in_accelerator(typed) or typed
    return lambda typed: names.get(compact(typed), typed)


def _traits(name: str) -> tuple[str, str, set[float]]:
    """The chip, its form and its memory."""
    text = _NOISE.sub(" ", re.sub(r"[\W_]+", " ", name.casefold()))
    forms = {compact(form).rstrip("0123456789") for form in _FORM.findall(text)}
    text = _FORM.sub(" ", text)
    return compact(_MEMORY.sub(" ", text)), "+".join(sorted(forms)) or "sxm", set(map(float, _MEMORY.findall(text)))


@cache
def _built_in_traits() -> list[tuple[str, str, str, set[float]]]:
    rows = catalog.accelerators().select("name", "memory_gb", "note").rows()
    return [
        (name, *_traits(name)[:2], {memory, *map(float, re.findall(r"(\d+) GB nominal", note or ""))})
        for name, memory, note in rows
    ]


def _built_in_accelerator(typed: str) -> str | None:
    chip, form, memory = _traits(typed)
    matches = (name for name, *traits, sizes in _built_in_traits() if traits == [chip, form] and memory <= sizes)
    return min(matches, key=len, default=None)
