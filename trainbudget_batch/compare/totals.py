"""A plan's totals as limits and diffs count them. Each is a query of the ledger."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from trainbudget_batch.ledger.plan import Plan
from trainbudget_batch.ledger.pool_sizes import sized_plan
from trainbudget_batch.model.fields import Field, Result
from trainbudget_batch.model.speed.intervals import POINT_OF
from trainbudget_batch.model.work.progress import AS_PLANNED
from trainbudget_batch.read.fields.stored import stored_figures
from trainbudget_batch.schedule.setting import Setting

StoredRule = Callable[[str, str], pl.Expr]
"""Which figure of a line counts, from the columns of the one that a run's JSON stores and the calculated one."""
AS_STORED: StoredRule = pl.coalesce
THE_LARGER: StoredRule = pl.max_horizontal


def total_name(plan: Plan, field: Field) -> str:
    """A plan with no progress ends as planned, and one with no forecast has no interval."""
    return (field if plan.checked.program.applies(field) else (AS_PLANNED | POINT_OF).get(field, field)).name


def plan_totals(plan: Plan | None, field: Field, rule: StoredRule | None = None) -> dict[str, float | None]:
    """By option, whose name is empty in a plan without options. None where a line lacks a figure that the sum needs."""
    if plan is None:
        return {"": 0.0}
    name, lines = total_name(plan, field), plan.ledger.lines
    point = POINT_OF.get(field, field)
    blank = None if isinstance(point, Result) and point.summed == "all" and lines.height else 0.0
    totals = {option: plan.totals.get(option, {}).get(name, blank) for option in plan.sizes}
    stored = stored_figures(plan.file.stored_results or [], [field], plan.file.name)
    if rule and field.name in stored.columns and name in lines.columns:
        lines = lines.join(stored.rename({field.name: "stored"}), on="position")
        for option, more in lines.group_by("option").agg((rule("stored", name) - pl.col(name)).sort().sum()).rows():
            totals[option] = None if (total := totals[option]) is None else total + more
    return {option if plan.has_options else "": blank if total is None else total for option, total in totals.items()}


def without_lines(plan: Plan | None, positions: pl.Series) -> Plan | None:
    """Placed and settled again as if these lines were invalid, as they are on the other side of a diff."""
    if plan is None or positions.is_empty():
        return plan
    file = replace(plan.file, scenarios=plan.file.scenarios.without(positions))
    return sized_plan(Setting(file, plan.setting.options))[0]
