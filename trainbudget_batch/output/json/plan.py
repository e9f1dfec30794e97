"""The keys that a plan adds to the JSON."""

from dataclasses import asdict
from typing import Any

import polars as pl

from trainbudget_batch.ledger.budget import Budget
from trainbudget_batch.output.json.document import rows_of
from trainbudget_batch.output.plan.left_out import unscheduled_frame
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.results.as_typed import plan_settings
from trainbudget_batch.results.batch import Results

_ALWAYS = ("teams", "accelerators", "pools", "reserves", "months")
_IF_ANY = ("quotas", "outages", "spend", "done_runs")


def plan_parts(results: Results) -> dict[str, Any]:
    whole = results.whole_plan
    parts: dict[str, Any] = {
        "totals": results.totals,
        "totals_by_accelerator": whole and [{"gpu": gpu, **sums} for gpu, sums in whole.by_accelerator.items()],
        "breakdown": whole and [asdict(each) for each in whole.breakdown],
        **plan_settings(results.file),
    }
    if results.options:
        parts["options"] = rows_of([results.options_table])
    if results.file.grouping.group_by:
        rows = results.subtotals.to_dicts()
        parts["subtotals"] = [row if (number := row.pop("number")) is None else row | {"value": number} for row in rows]
    if results.is_allocated:
        parts |= _allocation_parts(results)
    return parts | ({"pools": rows_of([results.pools])} if results.pools.height else {})


def _allocation_parts(results: Results) -> dict[str, Any]:
    """With options, each table has the rows of all of them, and says whose each is."""
    assert results.plan
    stories, setting = [PlanStory(results, option) for option in results.ranked], results.plan.setting
    best = stories[0]

    def of_all(frames: list[pl.DataFrame]) -> pl.DataFrame:
        named = (
            frame.with_columns(option=pl.repeat(each.name, frame.height))
            for each, frame in zip(results.ranked, frames, strict=True)
        )
        return pl.concat(named, how="diagonal") if results.options else frames[0]

    tables = {name: of_all([getattr(each, name) for each in results.ranked]) for name in (*_ALWAYS, *_IF_ANY)}
    budgets = [Budget.of(each) for each in results.ranked]
    tables |= {"budget": of_all([each.records() if each else pl.DataFrame() for each in budgets])} if budgets[0] else {}
    tables |= {} if best.moves is None else {"moves": best.moves}
    asked = {
        "usage": best.option.usage,
        "as_of_day": setting.as_of,
        "enforce_quotas": setting.options.enforce_quotas or None,
    }
    return {
        "fits": results.plan.fits,
        "optimal": all(each.optimal for each in results.ranked),
        **{key: value for key, value in asked.items() if value is not None},
        "schedule": _runs(of_all([each.schedule for each in results.ranked]), best.option.labels),
        "unscheduled": _runs(of_all(list(map(unscheduled_frame, stories))), best.option.labels),
        **{name: rows_of([frame]) for name, frame in tables.items() if frame.height or name not in _IF_ANY},
    }


def _runs(runs: pl.DataFrame, labels: dict[str, str]) -> list[dict[str, Any]]:
    """Labels go into an object, as a scenario's do. A fix's `value` is a pool's name where its field is `pool`."""
    rows = runs.to_dicts()
    for row in rows:
        own = {header: text for header, column in labels.items() if (text := row.pop(column)) is not None}
        row |= {"labels": own} if labels else {}
        for fix in (*row.get("fixes", ()), *row.get("unconfirmed_fixes", ())):
            fix["value"] = fix.pop("pool") or fix["value"]
    return rows
