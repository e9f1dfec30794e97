"""The table of the runs that are left out, as programs get it."""

import polars as pl

from trainbudget_batch.ledger.option import Option
from trainbudget_batch.output.allocation.fixes import why_larger
from trainbudget_batch.output.allocation.reasons import reason
from trainbudget_batch.schedule.search import Fix

_FIX = {
    "target": pl.String,
    "name": pl.String,
    "field": pl.String,
    "value": pl.Float64,
    "pool": pl.String,
    "why": pl.String,
}
_SCHEMA = pl.Schema(
    {
        "name": pl.String(),
        "run": pl.Int64(),
        "reason": pl.String(),
        "fixes": pl.List(pl.Struct(_FIX)),
        "unconfirmed_fixes": pl.List(pl.Struct(_FIX)),
        "fixes_searched": pl.Boolean(),
    }
)


def _record(fix: Fix) -> dict[str, object]:
    value = {"pool": fix.value} if isinstance(fix.value, str) else {"value": float(fix.value)}
    return {"target": fix.target, "name": fix.name, "field": fix.field, **value, "why": why_larger(fix)}


def unscheduled_frame(plan: Option) -> pl.DataFrame:
    rows = [
        {
            "name": run.name,
            "run": run.run,
            "reason": reason(run.obstacle, plan.optimal, plan.calendar, plan.plan.file.currency),
            "fixes": list(map(_record, run.fixes)),
            "unconfirmed_fixes": list(map(_record, run.unconfirmed_fixes)),
            "fixes_searched": run.fixes_searched,
        }
        for run in plan.left_out
    ]
    owners = plan.owners.drop("deadline_days")
    return pl.DataFrame(rows, _SCHEMA).join(owners, on="name", maintain_order="left")
