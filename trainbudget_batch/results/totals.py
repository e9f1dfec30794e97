"""A plan's sums. A sum that would be only a part of the whole is left out."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from trainbudget_batch.formula.tree import Node, first_of
from trainbudget_batch.model.breakdown import PART_FIELDS, PARTS
from trainbudget_batch.model.costs import TOTAL_GPU_HOURS
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.hardware import GPU, POOL
from trainbudget_batch.model.intervals import INTERVALS
from trainbudget_batch.model.progress import COST_AT_COMPLETION, GPU_HOURS_AT_COMPLETION
from trainbudget_batch.model.registry import SUMMED
from trainbudget_batch.model.storage import TOTAL_COST
from trainbudget_batch.results.commitments import Commitments, lines_of
from trainbudget_batch.validate.checked import Checked

Sums = dict[str, float | None]
Formulas = dict[str, tuple[Node, bool]]
"""Each total's formula for a row, and whether it needs the figure of every row."""
POOL_KEYS = (GPU, POOL)
HOURS_UNDER: dict[Field, tuple[Field, ...]] = {
    TOTAL_COST: (TOTAL_GPU_HOURS,),
    COST_AT_COMPLETION: (GPU_HOURS_AT_COMPLETION, TOTAL_GPU_HOURS),
    **{
        cost: (hours, TOTAL_GPU_HOURS)
        for cost, hours in zip(INTERVALS[TOTAL_COST], INTERVALS[TOTAL_GPU_HOURS], strict=True)
    },
}
"""The totals that pay for pools, each with the hours that it asks of them: the first of these that a row has."""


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
    pools: pl.DataFrame
    """The priced pools that are paid for, with their results."""
    pool_lines: dict[str, dict[str, float]]
    """For each total that pays for pools, what the pools add to the scenarios, by label."""


def summed_formulas(checked: Checked) -> Formulas:
    formulas: dict[str, tuple[Node, bool]] = {field.name: (field, field.summed == "all") for field in SUMMED}
    for field in SUMMED:
        # One team's runs miss together, so the ends add up. A row with no forecast counts as it is.
        if (ends := INTERVALS.get(field)) and checked.program.applies(ends[0]):
            formulas |= {end.name: (first_of(end, field), field.summed == "all") for end in ends}
    return formulas


def with_parts(formulas: Formulas) -> Formulas:
    return formulas | {field.name: (field, False) for field in PART_FIELDS}


def add_up(checked: Checked, commitments: Commitments) -> Totals:
    formulas = summed_formulas(checked)
    return totals_of(sums_by_keys(checked, POOL_KEYS, with_parts(formulas)), formulas, commitments)


def totals_of(groups: Mapping[tuple[Any, ...], Sums], formulas: Formulas, commitments: Commitments) -> Totals:
    """From the scenarios' sums by POOL_KEYS. The total cost is what is paid: theirs, and what the pools add."""
    whole = merged(groups.values(), with_parts(formulas))
    gpus = dict.fromkeys(gpu for gpu, _ in groups)
    by_gpu = {gpu: merged((sums for key, sums in groups.items() if key[0] == gpu), formulas) for gpu in gpus}
    breakdown, pool_lines = breakdown_of(whole), {}

    def use(hours: Field) -> pl.DataFrame:
        asked: dict[str | None, float] = {}
        for (_, pool), sums in groups.items():
            asked[pool] = asked.get(pool, 0.0) + (sums[hours.name] or 0.0)
        return commitments.use(asked)

    for cost, (hours, *_) in HOURS_UNDER.items() if commitments else ():
        if (of_scenarios := whole.get(cost.name)) is not None:
            paid = use(hours)
            pool_lines[cost.name] = lines_of(paid)
            whole[cost.name] = math.fsum([of_scenarios, *pool_lines[cost.name].values()])
            for (gpu,), own in paid.partition_by("gpu", as_dict=True).items():
                sums = by_gpu.setdefault(gpu, {name: None if whole[name] is None else 0.0 for name in formulas})
                sums[cost.name] = math.fsum([sums[cost.name] or 0.0, *lines_of(own).values()])
    breakdown += [Slice(label, None, amount) for label, amount in pool_lines.get(TOTAL_COST.name, {}).items()]
    return Totals({name: whole[name] for name in formulas}, by_gpu, breakdown, use(TOTAL_GPU_HOURS), pool_lines)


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


def sums_by(checked: Checked, key: Node, formulas: Formulas) -> dict[str | None, Sums]:
    return {value: sums for (value,), sums in sums_by_keys(checked, (key,), formulas).items()}


def sums_by_keys(
    checked: Checked, keys: Sequence[Node], formulas: Formulas, most: float = math.inf
) -> dict[tuple[Any, ...], Sums]:
    """Of the valid scenarios, in order of first appearance. It stops early once it has over `most` groups."""
    applying = {name: each for name, each in formulas.items() if checked.program.applies(each[0])}
    by = {f"key.{at}": key for at, key in enumerate(keys)}
    found: dict[tuple[Any, ...], list[Sums]] = {}
    for chunk in checked.scan_valid({name: formula for name, (formula, _) in applying.items()} | by, "Adding up"):
        # Summed as lists, since threads that share a sum may round it differently each run.
        lists = chunk.group_by(list(by), maintain_order=True).agg(list(applying))
        counts = {name: pl.col(name).list.drop_nulls().list.len() for name in applying}
        sums = lists.with_columns(
            pl.when(counts[name] == pl.col(name).list.len() if needs_all else counts[name] > 0)
            .then(pl.col(name).list.sum())
            .alias(name)
            for name, (_, needs_all) in applying.items()
        )
        for row in sums.iter_rows(named=True):
            found.setdefault(tuple(row.pop(name) for name in by), []).append(dict.fromkeys(formulas) | row)
            if len(found) > most:
                return {group: {} for group in found}
    return {group: merged(parts, formulas) for group, parts in found.items()}


def merged(parts: Iterable[Sums], formulas: Formulas) -> Sums:
    parts = list(parts)
    sums: Sums = {}
    for name, (_, needs_all) in formulas.items():
        values = [value for part in parts if (value := part[name]) is not None]
        sums[name] = math.fsum(values) if values and not (needs_all and len(values) < len(parts)) else None
    return sums
