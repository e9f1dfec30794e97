"""Finds the table's own spelling of a typed name. Other hardware is never folded into its namesake."""

import re
from collections.abc import Callable, Mapping
from functools import cache, lru_cache

import polars as pl

from trainbudget_batch.model.gpus import catalog
from trainbudget_batch.model.gpus.hardware import CUSTOM
from trainbudget_batch.model.spelling import compact

_NOISE = re.compile(
    r"\b(nvidia|amd|instinct|intel|habana|google|aws|tesla|geforce|hgx|oam|gpus?|chips?"
    r"|radeon|generation|workstation edition|blackwell|podslice|mega|vf|tensor core|hbm\d?e?)\b"
)
_MEMORY = re.compile(r"(?<![a-z\d])(\d+) ?g[bo]?\b")
_FORM = re.compile(r"(sxm\d?|pci ?e|nvl(?! ?\d\d\b(?! ?g)))(?=\b|\d\dg)")
_RACK = re.compile(r"\bnvl ?(4|36|72)\b")
# As drivers and clouds print them. The 480 GB of a GH200 is its CPU's memory.
_OTHER_NAMES = {
    "GH200": "GH200 480GB|GH200 120GB|Grace Hopper",
    "RTX 4090": "4090",
    "RTX 5090": "5090",
    "RTX A6000": "A6000",
    "RTX 3090": "3090",
    "MI250X GCD": "MI250X die",
    "Gaudi 2": "HL-225",
    "Gaudi 3": "HL-325L",
    "TPU v5e": "v5e|TPU v5 lite|v5litepod|TPU v5litepod",
    "TPU v5p": "v5p|TPU v5p slice",
    "TPU v6e": "Trillium|TPU Trillium|TPU v6e Trillium|v6e|TPU v6 lite|TPU v6e slice",
    "TPU v7": "Ironwood|TPU Ironwood|TPU v7 Ironwood|TPU7x|TPU v7x",
    "Trainium2": "trn2",
    "Trainium3": "trn3",
    **{card: f"{card} PCIe" for card in ("L40S", "L40", "L4", "A10", "A40", "T4")},
}
_OTHER_PROVIDER_NAMES = {"googlecloud": "GCP", "amazon": "AWS", "microsoftazure": "Azure", "lambdalabs": "Lambda"}
_OTHER_REGION_NAMES = {"uk": "GB", "usa": "US", "global": "world", "korea": "KR", "czechrepublic": "CZ", "uae": "AE"}


def known_spellings(table: str, rows: pl.DataFrame) -> dict[str, str]:
    """A table's names, by the letters and digits of each way to write them."""
    if table == "regions":
        names = {compact(text): code for code, name in rows.select("region", "name").rows() for text in (code, name)}
        return names | _OTHER_REGION_NAMES
    names = {compact(name): name for name in rows["provider" if table == "prices" else "name"]}
    others = _OTHER_PROVIDER_NAMES if table == "prices" else {CUSTOM: CUSTOM} if table == "accelerators" else {}
    return {other: name for other, name in others.items() if name == CUSTOM or compact(name) in names} | names


def speller(table: str, tables: Mapping[str, pl.DataFrame]) -> Callable[[str], str]:
    """A name that the table lacks stays as typed."""
    names = known_spellings(table, tables[table])
    return lambda typed: names.get(compact(typed)) or (table == "accelerators" and built_in_accelerator(typed)) or typed


def _traits(name: str) -> tuple[str, str, set[float]]:
    """The chip, its form and its memory."""
    text = _NOISE.sub(" ", re.sub(r"[\W_]+", " ", name.casefold()))
    text = _RACK.sub(" ", text)
    forms = {compact(form).rstrip("0123456789") for form in _FORM.findall(text)}
    text = _FORM.sub(" ", text)
    return compact(_MEMORY.sub(" ", text)), "+".join(sorted(forms)) or "sxm", set(map(float, _MEMORY.findall(text)))


@cache
def _built_in_traits() -> list[tuple[str, str, str, set[float]]]:
    """Each accelerator's name, with the traits of that name and of its other names."""
    found = []
    for name, memory, note in catalog.accelerators().select("name", "memory_gb", "note").rows():
        sizes = {memory, *map(float, re.findall(r"(\d+) GB nominal", note or ""))}
        for chip, form, stated in map(_traits, (name, *_OTHER_NAMES.get(name, name).split("|"))):
            found.append((name, chip, form, sizes | stated))
    return found


@lru_cache(maxsize=4096)
def built_in_accelerator(typed: str) -> str | None:
    # As in 64 H100s.
    for text in dict.fromkeys((typed, re.sub(r"(?<=\d\d)'?s$", "", typed))):
        chip, form, memory = _traits(text)
        matches = (name for name, *traits, sizes in _built_in_traits() if traits == [chip, form] and memory <= sizes)
        if name := min(matches, key=len, default=None):
            return name
    return None
