"""The keys that a plan adds to the JSON."""

from dataclasses import asdict
from typing import Any

import polars as pl

from trainbudget_batch.ledger.option import Option
from trainbudget_batch.output.json.document import rows_of
from trainbudget_batch.results.batch import Results

_ALWAYS = ("teams", "accelerators", "pools", "reserves", "months")
_IF_ANY = ("centres", "quotas", "outages", "spend", "done_runs", "budget")


def plan_parts(results: Results) -> dict[str, Any]:
    whole, risks = results.whole_plan, results.risks
    unit = {"billing_unit": whole.billing_unit} if whole and whole.ledger.billing_units else {}
    parts: dict[str, Any] = {
        "totals": whole and risks.with_ends(whole, whole.sums) | unit,
        **(_risk(results, whole) if whole else {}),
        "totals_by_accelerator": whole
        and [{"gpu": gpu, **risks.with_ends(whole, sums, "gpu", gpu)} for gpu, sums in whole.by_accelerator.items()],
        "breakdown": whole and [asdict(each) for each in whole.breakdown],
    }
    if results.options:
        parts["options"] = [
            row | _risk(results, each)
            for row, each in zip(results.options_with_ends.to_dicts(), results.options, strict=True)
        ]
    if results.file.grouping.group_by:
        rows = results.subtotals_with_ends.to_dicts()
        parts["subtotals"] = [row if (number := row.pop("number")) is None else row | {"value": number} for row in rows]
    if results.commitment_curve:
        parts["commitment_curve"] = rows_of([results.curve_table])
    if results.is_allocated:
        parts |= _allocation_parts(results)
    return parts | ({"pools": rows_of([results.pools])} if results.pools.height else {})


def _risk(results: Results, option: Option) -> dict[str, Any]:
    return {"risk": outcome.record} if (outcome := results.risks.of(option)) else {}


def _allocation_parts(results: Results) -> dict[str, Any]:
    assert results.plan
    best, setting = results.best, results.plan.setting
    tables = {name: results.plan_table(name) for name in (*_ALWAYS, *_IF_ANY)}
    tables |= {} if best.moves is None else {"moves": best.moves}
    asked = {"usage": best.usage, "as_of_day": setting.as_of, "enforce_quotas": setting.options.enforce_quotas or None}
    return {
        "fits": results.plan.fits,
        "optimal": all(each.optimal for each in results.ranked),
        **{key: value for key, value in asked.items() if value is not None},
        **{name: _runs(results.plan_table(name), best.labels) for name in ("schedule", "unscheduled")},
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
