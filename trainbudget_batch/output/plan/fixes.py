"""What would make a left-out scenario fit, in words."""

import math
from collections.abc import Mapping
from typing import Any

import polars as pl

from trainbudget_batch.ledger.option import Option
from trainbudget_batch.model.display import show
from trainbudget_batch.schedule.records import Fix, Unscheduled

_EXCESS = {
    "busy": "{} would do if other runs did not hold the GPUs",
    "outranked": "with {}, other left-out runs would take the room first",
    "scaling": "{} is too few, since speed, memory or the layout does not follow the count",
}


def why_larger(fix: Fix) -> str | None:
    return _EXCESS[fix.excess.cause].format(show(fix.excess.implied)) if fix.excess else None


class Advice:
    def __init__(self, plan: Option, rows: pl.DataFrame) -> None:
        self._calendar, self._gpus = plan.calendar, dict(plan.pools.select("name", "gpu").rows())
        self._scenarios: Mapping[str, Mapping[str, Any]] = {row["name"]: row for row in rows.iter_rows(named=True)}

    def of(self, run: Unscheduled) -> str:
        if run.obstacle.cause == "blocked":
            return "Fix that, and run it again."
        sure, unsure = (
            "; or ".join(self._change(fix, run.name) for fix in fixes) for fixes in (run.fixes, run.unconfirmed_fixes)
        )
        parts = [f"Set {sure}."] if sure else []
        if unsure:
            parts.append(f"A schedule exists with {unsure}. Finding it again may take a higher --time-limit.")
        if run.obstacle.cause == "over_quota":
            parts.append("Raise the quota, or make the team's runs smaller.")
        if parts:
            return " ".join(parts)
        if run.fixes_searched:
            return "No single change of GPU count or deadline was found to help."
        return "The time ran out before a fix was found. Raise --time-limit."

    def _change(self, fix: Fix, subject: str) -> str:
        whose = (
            f" for the pool {fix.name}" if fix.target == "pool" else "" if fix.name == subject else f" for {fix.name}"
        )
        if isinstance(fix.value, str):
            gpu = self._gpus.get(fix.value)
            also = "" if gpu == self._scenarios[fix.name]["gpu"] else f" and gpu: {gpu}"
            return f"pool: {fix.value}{also}{whose} (move to pool {fix.value}{', at its speed' if also else ''})"
        remarks, instead = [], ""
        if fix.target == "scenario" and fix.field == "gpu_count":
            node = self._scenarios[fix.name]["gpus_per_node"] or 1
            remarks += [f"{show(math.ceil(fix.value / node) * node)} in whole nodes"] if fix.value % node else []
        elif fix.field == "deadline_days" and self._calendar.start:
            remarks.append(self._calendar.words(fix.value, is_end=True))
            instead = "" if self._scenarios[fix.name]["stated_deadline_date"] is None else " in place of deadline_date"
        remark = "; ".join(filter(None, [*remarks, why_larger(fix)]))
        return f"{fix.field}: {fix.value:.10g}{whose}{f' ({remark})' if remark else ''}{instead}"
