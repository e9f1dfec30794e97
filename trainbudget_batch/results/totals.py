"""A plan's sums. A sum that would be only a part of the whole is left out."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from trainbudget_batch.formula.tree import Node, first_of
from trainbudget_batch.model.breakdown import PART_FIELDS, PARTS
from trainbudget_batch.model.hardware import GPU
from trainbudget_batch.model.intervals import INTERVALS
from trainbudget_batch.model.registry import SUMMED
from trainbudget_batch.validate.checked import Checked

Sums = dict[str, float | None]


@dataclass(frozen=True)
class Slice:
    """One part of the breakdown."""

    label: str
    gpu_hours: float | None
    cost: float | None


@dataclass(frozen=True)
class Totals:
    sums: Sums
    by_accelerator: dict[str | None, Sums]
    breakdown: list[Slice]


def summed_formulas(checked: Checked) -> dict[str, tuple[Node, bool]]:
    """Each total's formula for a row, and whether it needs the figure of every row."""
    formulas: dict[str, tuple[Node, bool]] = {field.name: (field, field.summed == "all") for field in SUMMED}
    for field in SUMMED:
        # One team's runs miss together, so the ends add up. A row with no forecast counts as it is.
        if (ends := INTERVALS.get(field)) and checked.program.applies(ends[0]):
            formulas |= {end.name: (first_of(end, field), field.summed == "all") for end in ends}
    return formulas


def add_up(checked: Checked) -> Totals:
    formulas = summed_formulas(checked)
    parts = {field.name: (field, False) for field in PART_FIELDS}
    by_gpu = sums_by(checked, GPU, formulas | parts)
    whole = _merged(by_gpu.values(), formulas | parts)
    return Totals(
        {name: whole[name] for name in formulas},
        {gpu: {name: sums[name] for name in formulas} for gpu, sums in by_gpu.items()},
        breakdown_of(whole),
    )


def breakdown_of(figures: Sums) -> list[Slice]:
    """The parts that add something, of a scenario or of a plan. Without a total cost, no part has a cost."""
    has_cost = figures["total_cost"] is not None
    slices = [
        Slice(
            part.label, figures[part.hours.name] if part.hours else None, figures[part.cost.name] if has_cost else None
        )
        for part in PARTS
    ]
    noise = 1e-12 * (figures["total_gpu_hours"] or 0)
    return [each for each in slices if abs(each.gpu_hours or 0) > noise or (each.gpu_hours is None and each.cost)]


def sums_by(checked: Checked, key: Node, formulas: dict[str, tuple[Node, bool]]) -> dict[str | None, Sums]:
    wanted = {name: formula for name, (formula, _) in formulas.items()}
    found: dict[str | None, list[Sums]] = {}
    for chunk in checked.scan_valid({**wanted, "key": key}, "Adding up"):
        # A group at a time, since threads that share a sum may round it differently each run.
        for (group,), rows in chunk.partition_by("key", as_dict=True).items():
            sums = rows.select(
                pl.when(pl.col(name).is_not_null().all() if needs_all else pl.col(name).is_not_null().any()).then(
                    pl.col(name).sum()
                )
                for name, (_, needs_all) in formulas.items()
            )
            found.setdefault(group, []).append(sums.row(0, named=True))
    return {group: _merged(parts, formulas) for group, parts in found.items()}


def _merged(parts: Iterable[Sums], formulas: dict[str, tuple[Node, bool]]) -> Sums:
    parts = list(parts)
    merged: Sums = {}
    for name, (_, needs_all) in formulas.items():
        values = [value for part in parts if (value := part[name]) is not None]
        merged[name] = math.fsum(values) if values and not (needs_all and len(values) < len(parts)) else None
    return merged
