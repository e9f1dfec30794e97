"""Which scenarios come after which."""

import re
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter

import polars as pl

from trainbudget_batch.calculate.columns import rows_by_name
from trainbudget_batch.errors import offer_nearest

_OFFERS = 20


class Predecessors:
    """Reads the text of `after`."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = sorted(names)
        self._rows = rows_by_name(self.names)

    def _split(self, text: str, separator: str) -> list[str]:
        return [text] if text in self._rows else [piece.strip() for piece in re.split(separator, text)]

    def resolve(self, text: str) -> tuple[list[str], list[str]]:
        """The scenarios that it names, and the names that are unknown. A name may itself hold a comma."""
        pieces = [each for piece in self._split(text, "[;\n]") for each in self._split(piece, ",")]
        found = [self.names[at] for piece in pieces for at in self._rows.get(piece, ())]
        return list(dict.fromkeys(found)), [piece for piece in pieces if piece and piece not in self._rows]


def order_faults(names: pl.Series, after: pl.Series) -> pl.Series:
    """A message for each scenario that waits for an unknown name, or for itself by way of others."""
    predecessors = Predecessors(names.drop_nulls())
    resolved = {text: predecessors.resolve(text) for text in after.drop_nulls().unique(maintain_order=True)}
    unknown: dict[str, str] = {}
    for text, (_, missing) in resolved.items():
        if missing:
            offer = offer_nearest(missing[0], predecessors.names) if len(unknown) < _OFFERS else ""
            fix = offer or " Check its spelling."
            unknown[text] = f"after names {', '.join(missing)}, and no scenario has that name.{fix}"
    rows = list(zip(names, after, strict=True))
    cyclic = _cycles({name: resolved[text][0] for name, text in rows if name and text})
    return pl.Series([unknown.get(text) or cyclic.get(name) for name, text in rows], dtype=pl.String)


def _cycles(graph: dict[str, list[str]]) -> dict[str, str]:
    messages: dict[str, str] = {}
    while True:
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            cycle = error.args[1][::-1]
            chain = " after ".join(cycle if len(cycle) <= 8 else [*cycle[:7], "…"])
            for name in set(cycle):
                messages[name] = f"These wait for each other: {chain}. Take one of the links out."
                del graph[name]
        else:
            return messages
