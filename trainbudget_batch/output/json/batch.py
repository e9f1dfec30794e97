"""The JSON of run and check."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import polars as pl

from trainbudget_batch.compare.violations import Violation
from trainbudget_batch.formula.tree import Node
from trainbudget_batch.model.display import Display, as_date
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.gpus.hardware import GPU
from trainbudget_batch.model.speed.compute import MFU_PERCENT
from trainbudget_batch.model.work.workload import FIXED_GPU_HOURS
from trainbudget_batch.output.json.document import Rows, encoded, joined, object_of, rows_of, text_object
from trainbudget_batch.output.tables import whole_numbers
from trainbudget_batch.results.as_typed import SharedDefaults, TypedRows, plain_value, plan_settings, table_records
from trainbudget_batch.results.batch import Results, public_column
from trainbudget_batch.version import FILE_VERSION

if TYPE_CHECKING:
    from trainbudget_batch.ledger.option import Option

_ALWAYS = ("teams", "accelerators", "pools", "reserves", "months")
_IF_ANY = ("centres", "quotas", "outages", "spend", "done_runs", "budget")


def batch_parts(results: Results, violations: Sequence[Violation]) -> dict[str, Any]:
    results.refuse_if_large("JSON")
    file, inputs = results.file, input_parts(results)
    sides = () if file.options.allocates else ("sensitivity", "capacity")
    return {
        "file_version": FILE_VERSION,
        **{key: inputs[key] for key in ("title", "kind", "currency")},
        "complete": results.complete,
        "scenarios": Rows(_scenarios(results, inputs.get("defaults", {}))),
        **{table: rows_of(results.table_chunks(table)) for table in sides},
        **_plan_parts(results),
        "history": rows_of([file.history.runs] if file.history else []),
        **({"fit": file.fit.record()} if file.fit else {}),
        "problems": rows_of([results.problems]),
        "violations": [asdict(each) for each in violations],
        "headers": dict(file.headers),
        "notes": results.notes,
        **inputs,
    }


def input_parts(results: Results) -> dict[str, Any]:
    """All but the valid scenarios of what makes the document an input again."""
    assumed = [name for name in results.typed.with_blanks if name not in (GPU.name, MFU_PERCENT.name)]
    defaults = _defaults(results)
    return {
        "title": results.title,
        "kind": results.kind,
        "currency": results.currency,
        "selection": str(results.selection) if results.selection.drops_rows else None,
        **plan_settings(results.file),
        "assumptions": results.assumptions,
        **({"assume": assumed} if assumed else {}),
        **defaults,
        "cautions": list(results.file.cautions),
        **({"held_in_reserve": results.held_in_reserve} if results.program.applies(FIXED_GPU_HOURS) else {}),
        "invalid": Rows([_as_typed(results.typed.invalid_rows(), results.typed, defaults.get("defaults", {}))]),
        "tables": table_records(results),
    }


def _defaults(results: Results) -> dict[str, dict[str, object]]:
    """The JSON's `defaults`, and under `from_defaults` the names of the selected scenarios that take each."""
    typed = results.typed
    if not results.file.defaults:
        return {}
    valid = pl.concat(results.chunks({}, "Calculating", typed.columns))
    shared = SharedDefaults(results, pl.concat([valid, typed.invalid_rows()]))
    takers = {field.name: valid.filter(shared.is_taken(field))["name"].to_list() for field in shared.values}
    return {
        "defaults": {f.name: v if isinstance(v, str) else plain_value(f, v) for f, v in shared.values.items()},
        "from_defaults": {field: names for field, names in takers.items() if names},
    }


def _labels(as_typed: TypedRows) -> pl.Expr:
    return text_object({header: pl.col(source) for header, source in as_typed.labels.items()})


def _as_typed(rows: pl.DataFrame, as_typed: TypedRows, defaults: Collection[str]) -> pl.Series:
    members = {"name": encoded(pl.col("name"))}
    for field in as_typed.inputs:
        own = pl.col(field.typed.name)
        values = [as_typed.text_in_place_of_value(field), as_date(own) if field.display is Display.DATE else own]
        is_own = ~as_typed.is_default(field) if field.name in defaults else True
        members[field.name] = pl.coalesce(
            pl.when(each.is_not_null() & is_own).then(encoded(each)) for each in values if each is not None
        )
    return rows.select(object_of(members | {"labels": _labels(as_typed)})).to_series()


def _scenarios(results: Results, defaults: Collection[str]) -> Iterator[pl.Series]:
    wanted, origin = origin_of_inputs(results, defaults)
    rest = pl.concat_str(pl.lit(',"labels":'), _labels(results.typed), pl.lit(","), origin, pl.lit("}"))
    for chunk in results.chunks(wanted | {f.name: f for f in results.fields}, "Writing JSON", results.typed.columns):
        figures = whole_numbers(chunk.select("name", *map(public_column, results.fields))).to_struct()
        yield chunk.select(pl.lit(figures).struct.json_encode().str.strip_suffix("}") + rest).to_series()


def origin_of_inputs(results: Results, defaults: Collection[str]) -> tuple[dict[str, Node], pl.Expr]:
    """The fields that it reads, and three members of a scenario's JSON.

    `typed` lists the inputs that the file gave, and `typed_as` those among them that were not used as typed.
    `filled_in` repeats each input whose value is not the scenario's own, so that a reader can tell the two apart.
    """
    as_typed = results.typed
    typed = [
        pl.when(pl.col(field.typed.name).is_not_null()).then(pl.lit(f'"{field.name}"')) for field in as_typed.inputs
    ]
    typed_as = {}
    filled_in = {field.name: public_column(field) for field in results.fields if isinstance(field, Input)}
    for field in as_typed.inputs:
        own = pl.col(field.typed.name)
        texts = [pl.when(own.ne_missing(pl.col(field.name))).then(own).cast(pl.String).str.strip_suffix(".0")]
        if (text := as_typed.text_in_place_of_value(field)) is not None:
            texts.append(text)
        typed_as[field.name] = pl.coalesce(texts)
        if field.name in filled_in:
            is_own = own.is_not_null() & typed_as[field.name].is_null()
            is_own &= ~as_typed.is_default(field) if field.name in defaults else True
            filled_in[field.name] = pl.when(~is_own).then(filled_in[field.name])
    objects = map(text_object, (typed_as, filled_in))
    members = pl.format('"typed":[{}],"typed_as":{},"filled_in":{}', joined(typed), *objects)
    return {f.name: f for f in (*results.fields, *as_typed.inputs) if isinstance(f, Input)}, members


def _plan_parts(results: Results) -> dict[str, Any]:
    whole, risks = results.whole_plan, results.risks
    unit = {"billing_unit": whole.billing_unit} if whole and whole.ledger.billing_units else {}
    parts: dict[str, Any] = {
        "totals": results.totals and results.totals | unit,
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
    if results.commitment_curve.height:
        parts["commitment_curve"] = rows_of([results.commitment_curve])
    if results.is_allocated:
        parts |= _allocation_parts(results)
    return parts | ({"pools": rows_of([results.pools])} if results.pools.height else {})


def _risk(results: Results, option: "Option") -> dict[str, Any]:
    return {"risk": outcome.record} if (outcome := results.risks.of(option)) else {}


def _allocation_parts(results: Results) -> dict[str, Any]:
    assert results.plan
    best, setting = results.best, results.plan.setting
    tables = {name: results.plan_table(name) for name in (*_ALWAYS, *_IF_ANY)}
    tables |= {} if best.moves is None else {"moves": best.moves}
    asked = {"usage": best.usage, "as_of_day": setting.as_of, "enforce_quotas": setting.options.enforce_quotas or None}
    # Where today is the end of the day that was given, later usage and invoices must not count when this is read again.
    if setting.last_day_of_invoices < (setting.as_of or 0):
        asked["as_of_day_given"] = setting.last_day_of_invoices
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
