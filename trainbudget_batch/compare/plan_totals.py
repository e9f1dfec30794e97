"""A plan's total from its scenarios' figures: with what it pays for its pools, and apart for each option."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import polars as pl

from trainbudget_batch.formula.tree import Const, Node, Type, first_of
from trainbudget_batch.model import pools
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.hardware import POOL
from trainbudget_batch.model.tables import POOLS
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.commitments import Asked, lines_of
from trainbudget_batch.results.groups import option_name
from trainbudget_batch.results.totals import HOURS_UNDER


def group_columns(results: Results, field: Field) -> dict[str, Node]:
    """What `plan_totals` needs of each scenario beside its `value`. Null where the file has no use for it."""
    key, is_paid = results.compared_by, bool(results.commitments) and field in HOURS_UNDER
    return {
        "option": key.column if key else Const(None, Type.TEXT),
        "pool": POOL if is_paid else Const(None, Type.TEXT),
        "hours": first_of(*HOURS_UNDER[field]) if is_paid else Const(None),
    }


def by_option_and_pool(rows: pl.DataFrame) -> pl.DataFrame:
    lists = rows.group_by("option", "pool", maintain_order=True).agg("value", "hours")
    return lists.with_columns(pl.col("value", "hours").list.sum())


def plan_totals(results: Results | None, field: Field, rows: pl.DataFrame | None) -> dict[str | None, float]:
    """By the name of the option, which is None for a plan without options. With no rows, pools are still paid."""
    key, totals = results.compared_by if results else None, {}
    groups: dict[Any, list[dict[str, Any]]] = {} if key else {None: []}
    for row in [] if rows is None else by_option_and_pool(rows).iter_rows(named=True):
        groups.setdefault(row["option"] if key else None, []).append(row)
    for value, own in groups.items():
        total = math.fsum(row["value"] for row in own)
        if results and results.commitments and field in HOURS_UNDER:
            total += results.commitments.beyond_scenarios({row["pool"]: row["hours"] for row in own})
        totals[option_name(key, value) if key else None] = total
    return totals


@dataclass(frozen=True)
class PoolChange:
    """A pool whose commitment or overflow price was edited, or that is priced in only one of the files."""

    name: str
    status: str
    inputs: dict[Field, tuple[float | str | None, float | str | None]]
    old_cost: float
    new_cost: float


def pool_changes(before: Results | None, after: Results) -> list[PoolChange]:
    olds, news = (
        {row["name"]: row for row in each.program.tables["pools"].iter_rows(named=True)} if each else {}
        for each in (before, after)
    )
    changes = []
    for name in olds | news:
        old, new = olds.get(name, {}), news.get(name, {})
        costs = [row.get(pools.COMMITTED_COST.name) for row in (old, new)]
        typed = (field for field in POOLS.columns if field.name != "note")
        inputs: dict[Field, tuple[float | str | None, float | str | None]] = {
            field: pair for field in typed if _differ(*(pair := (old.get(field.name), new.get(field.name))))
        }
        if costs != [None, None] and (inputs or _differ(*costs)):
            status = "changed" if old and new else "added" if new else "removed"
            changes.append(PoolChange(name, status, inputs if old and new else {}, costs[0] or 0.0, costs[1] or 0.0))
    return changes


def causes_beyond_scenarios(
    before: Results | None, after: Results, old_hours: Asked, new_hours: Asked, changes: list[PoolChange]
) -> dict[str, float]:
    """An edited pool gets the mean of its effects at the old and the new hours. The rest is down to its use."""
    statuses, causes = {each.name: each.status for each in changes}, defaultdict[str, float](float)
    for sign, results, own, other in ((-1, before, old_hours, new_hours), (1, after, new_hours, old_hours)):
        if not (results and results.commitments):
            continue
        uses = (results.commitments.use(hours).iter_slices(1) for hours in (own, other))
        for pool, otherwise in zip(*uses, strict=True):
            name, lines, other_lines = pool["name"][0], lines_of(pool), lines_of(otherwise)
            for label in pools.BEYOND_SCENARIOS:
                amount = lines.get(label, 0.0)
                of_pool = amount if name in statuses else 0.0
                if statuses.get(name) == "changed":
                    of_pool = (amount + other_lines.get(label, 0.0)) / 2
                causes[f"the pool {name}"] += sign * of_pool
                causes[label.lower()] += sign * (amount - of_pool)
    return causes


def _differ(old: float | str | None, new: float | str | None) -> bool:
    return not math.isclose(old, new) if isinstance(old, float) and isinstance(new, float) else old != new
