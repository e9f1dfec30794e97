"""What the scripts in templates/what_if/ need: the panel's inputs, and for a saved page the figures that it redraws."""

from functools import partial
from typing import Any

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.formula.to_javascript import operators
from trainbudget_batch.model.display import CURRENCY_SIGNS
from trainbudget_batch.model.fields import Choice, Input, Number, Text
from trainbudget_batch.model.gpus import energy
from trainbudget_batch.model.ranking import IS_ELIGIBLE, IS_OPTION
from trainbudget_batch.model.registry import FIELDS, cleared_by
from trainbudget_batch.model.sizing.peak_memory import PEAK_MEMORY_GB
from trainbudget_batch.model.tables import POOLS
from trainbudget_batch.model.work import allocation, loss, methods
from trainbudget_batch.model.work.progress import MEETS_DEADLINE
from trainbudget_batch.output.listings import one_name
from trainbudget_batch.output.report.charts import SERIES_COLOURS
from trainbudget_batch.output.report.scenario_charts import CHARTED, COST, DAYS, HOURS, IN_MEMORY, SERIES
from trainbudget_batch.results.as_typed import file_records
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.best_options import NO_PICK, WORKLOADS_SHOWN, open_roles, workload_keys
from trainbudget_batch.results.followed_edits import editable_inputs
from trainbudget_batch.results.overview import SETBACKS
from trainbudget_batch.results.what_if import WhatIf

_NAME_COLUMNS = {"regions": "region", "prices": "provider"}


def panel_data(results: Results, positions: pl.Series) -> dict[str, Any]:
    """The inputs to offer for these scenarios and for the pools, with the values that the file gives them."""
    fields, pools = editable_inputs(results), results.program.tables["pools"]
    rows = results.checked.rows(positions, {"invalid": results.checked.invalid, **{f.name: f for f in fields}})
    rows = rows.filter(~pl.col("invalid"))
    # A scenario of the same name would take the edit.
    pool_names = [f"pools.{name}" if name in rows["name"] else name for name in pools["name"].drop_nulls()]
    of_pools = [field for field in POOLS.columns if not isinstance(field, Text) and pools[field.name].count()]
    tables = [("Scenarios", rows["name"].to_list(), fields, rows), ("Pools", pool_names, of_pools, pools)]
    return {
        "currency": results.currency,
        "sign": CURRENCY_SIGNS.get(results.currency, results.currency),
        "displays": {name: field.display.value for name, field in FIELDS.items() if getattr(field, "summed", None)},
        "tables": [
            {"title": title, "names": names, "inputs": [_control(results, field, values) for field in inputs]}
            for title, names, inputs, values in tables
        ],
    }


def _control(results: Results, field: Input, rows: pl.DataFrame) -> dict[str, Any]:
    options = list(field.choices) if isinstance(field, Choice) else None
    if isinstance(field, Text):
        names = results.program.tables[field.names_from][_NAME_COLUMNS.get(field.names_from, "name")]
        options = names.drop_nulls().unique(maintain_order=True).to_list()
    return {
        "name": field.name,
        "label": field.label,
        "header": field.typed_header(results.file.currency_of_inputs),
        "display": field.display.value,
        "isNumber": isinstance(field, Number),
        "options": options,
        "clears": sorted(each.name for each in cleared_by(field)),
        "values": [field.keyword if v == 0 and field.keyword else v for v in rows[field.name]],
    }


def what_if_context(results: Results, call: dict[str, Any], listed: pl.Series, most_rows: int) -> dict[str, Any]:
    """`call` has the command that repeats the report. From `serve` it has all that the page needs."""
    if call["served"] or listed.is_empty():
        return {"what_if": call if call["served"] else None}
    page = WhatIf(results, listed, most_rows)
    program, plan = page.program, results.plan
    cost, hours = (FIELDS[name] for name in plan.ledger.headline) if plan else (COST, HOURS)
    more = (energy.TOTAL_ENERGY_KWH, energy.CO2_TONNES) if plan else (DAYS,)
    headlines = [cost, COST, hours, *(field for field in more if results.program.applies(field))]
    page.keys(filter(program.applies, (*CHARTED, *IN_MEMORY)))
    columns = (cost, loss.PREDICTED_LOSS, DAYS, MEETS_DEADLINE, hours, PEAK_MEMORY_GB, COST)
    named = partial(one_name, program=results.program, is_plan=plan is not None)
    view = {
        "isPlan": plan is not None,
        "rowNoun": "Line" if plan else "Scenario",
        "cost": cost.name,
        "hours": hours.name,
        "headlines": page.keys(dict.fromkeys(headlines)),
        "columns": page.keys(dict.fromkeys(columns)),
        "selected": listed.to_list(),
        "coversSelection": len(listed) == results.count and not results.selection.drops_rows,
        "invalid": results.invalid_count,
        "hasOptions": bool(results.options),
        "sums": page.sums(),
        "groups": _groups(results, page),
        "setbacks": [[page.key(flag.equals(False)), *verbs] for flag, verbs in SETBACKS.items()],
        "ranking": _ranking(results, page),
        "series": page.keys(SERIES if len(listed) > SERIES_COLOURS else ()),
        "mostEdits": limits.EDITS,
        "file": file_records(results),
    }
    return {"what_if": call | panel_data(results, page.positions) | view | page.data(named), "operators": operators()}


def _groups(results: Results, page: WhatIf) -> list[list[Any]]:
    """A chart's title, the key of its bars, and for options the name of each value."""
    grouping = results.file.grouping
    if results.compared_by:
        names = [[value, name] for value, name in grouping.option_names.items()]
        return [["The whole plan under each option", page.key(results.compared_by.column), names]]
    usual = {field.label.lower(): field for field in (allocation.TEAM, methods.METHOD)}
    keys = {key.name: key.column for key in grouping.group_by} or usual
    return [[f"By {name}", page.key(key)] for name, key in keys.items()]


def _ranking(results: Results, page: WhatIf) -> dict[str, Any]:
    return {
        "work": [[page.key(key), field.naming] for field, key in workload_keys(results).items()],
        "roles": [
            {"name": r.name, "where": page.key(r.where), "least": page.keys(r.least), "insteadOf": r.instead_of}
            for r in open_roles(results, page.program)
        ],
        "isOption": page.key(IS_OPTION),
        "isEligible": page.key(IS_ELIGIBLE),
        "noPick": NO_PICK,
        "most": WORKLOADS_SHOWN,
    }
