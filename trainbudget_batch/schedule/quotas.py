"""The quotas that bind a schedule under --enforce-quotas."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from trainbudget_batch.model.money.quotas import CHARGED
from trainbudget_batch.schedule.findings import Finding
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Quota, Request
from trainbudget_batch.schedule.rows import Row


def with_unplaced_work(quotas: Sequence[Quota], rows: Mapping[str, Row], waiting: Mapping[str, int]) -> list[Quota]:
    """Whatever is not among the `waiting` runs of each row counts first."""

    def used(quota: Quota) -> float:
        own = (row for row in rows.values() if _counts(quota, row))
        column = CHARGED[quota.unit].name
        return math.fsum((row[column] or 0) * (1 - waiting.get(row["name"], 0) / row["lanes"]) for row in own)

    return [replace(quota, used=quota.used + used(quota)) for quota in quotas]


def charged(request: Request, row: Row, quotas: Sequence[Quota], pools: Sequence[Pool]) -> Request:
    """The request, with what each of its runs takes from the quotas."""
    own = [each for each in quotas if _counts(each, row)]
    figures = [row[CHARGED[quota.unit].name] for quota in own]
    if not (own and request.runs) or request.blocked:
        return request
    if None in figures:
        quota = own[figures.index(None)]
        return replace(request, blocked=Finding(f"cannot_charge_{quota.unit}", name=request.name, owner=quota.team))
    # A row with no node size is billed the whole nodes of the pool that it is given, which is not known yet.
    held = [pool.held_by(request.gpu_count) for pool in pools if request.suits(pool)]
    growth = 1 if row["billed_node_size"] or row["centre"] else max(held, default=request.gpu_count) / request.gpu_count
    return replace(request, charges=tuple(zip(own, (each / row["lanes"] * growth for each in figures), strict=True)))


def _counts(quota: Quota, row: Row) -> bool:
    return quota.scope.items() <= row.items()
