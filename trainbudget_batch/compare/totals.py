"""A plan's totals as limits and diffs count them. Each is a query of the ledger."""

from collections.abc import Callable
from dataclasses import replace

import polars as pl

from trainbudget_batch.compare.policy import Limit
from trainbudget_batch.ledger.ledger import TOTALS, UNIT_TOTALS
from trainbudget_batch.ledger.option import ranked_options
from trainbudget_batch.ledger.plan import Plan
from trainbudget_batch.ledger.pool_sizes import sized_plan
from trainbudget_batch.model.fields import Field, Result
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.model.speed.intervals import PERCENTILES, POINT_OF
from trainbudget_batch.model.work.progress import AS_PLANNED, SPENT_COST, SPENT_GPU_HOURS
from trainbudget_batch.read.fields.stored import stored_figures
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.risks import Risks
from trainbudget_batch.schedule.setting import Setting

StoredRule = Callable[[str, str], pl.Expr]
"""Which figure of a line counts, from the columns of the one that a run's JSON stores and the calculated one."""
AS_STORED: StoredRule = pl.coalesce
THE_LARGER: StoredRule = pl.max_horizontal


def total_name(plan: Plan, field: Field) -> str:
    """A plan with no progress ends as planned."""
    return (field if plan.checked.program.applies(field) else AS_PLANNED.get(field, field)).name


def plan_totals(plan: Plan | None, field: Field, rule: StoredRule | None = None) -> dict[str, float | None]:
    """By option, whose name is empty in a plan without options. None where a line lacks a figure that the sum needs."""
    if plan is None:
        return {"": 0.0}
    name, lines = total_name(plan, field), plan.ledger.lines
    needs_all = name in TOTALS | UNIT_TOTALS or (isinstance(field, Result) and field.summed == "all")
    blank = None if needs_all and lines.height and name in plan.ledger.summed else 0.0
    totals = {option: plan.totals.get(option, {}).get(name, blank) for option in plan.sizes}
    stored = stored_figures(plan.file.stored_results or [], [field], plan.file.name)
    if rule and field.name in stored.columns and name in lines.columns:
        lines = lines.join(stored.rename({field.name: "stored"}), on="position")
        for option, more in lines.group_by("option").agg((rule("stored", name) - pl.col(name)).sort().sum()).rows():
            totals[option] = None if (total := totals[option]) is None else total + more
    return {option if plan.has_options else "": blank if total is None else total for option, total in totals.items()}


def limited_totals(
    results: Results | None, plan: Plan | None, limit: Limit, rule: StoredRule | None = None
) -> dict[str, float | None]:
    """As `plan_totals`, at the limit's confidence. `plan` is that of the results, with or without some lines."""
    field = POINT_OF.get(limit.field, limit.field)
    totals, percent = plan_totals(plan, field, rule), PERCENTILES.get(limit.field, limit.confidence)
    # What is spent is certain.
    if results is None or plan is None or percent is None or field in (SPENT_COST, SPENT_GPU_HOURS):
        return totals
    risks = results.risks if plan is results.plan else Risks(plan.file, ranked_options(plan))
    calculated = plan_totals(plan, field)
    for option, drawn in risks.totals_at(FIELDS[total_name(plan, field)], percent).items():
        name = option if plan.has_options else ""
        total, own = totals[name], calculated[name]
        totals[name] = None if drawn is None or total is None or own is None else drawn + total - own
    return totals


def without_lines(plan: Plan | None, positions: pl.Series) -> Plan | None:
    """Placed and settled again as if these lines were invalid, as they are on the other side of a diff."""
    if plan is None or positions.is_empty():
        return plan
    file = replace(plan.file, scenarios=plan.file.scenarios.without(positions))
    return sized_plan(Setting(file, plan.setting.options))[0]
