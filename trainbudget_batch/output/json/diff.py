"""The JSON of diff."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import polars as pl

from trainbudget_batch import progress
from trainbudget_batch.compare import long_tables
from trainbudget_batch.compare.comparison import Comparison, Delta
from trainbudget_batch.compare.long_tables import change_of, percent
from trainbudget_batch.compare.pairs import SIDES, new, old
from trainbudget_batch.compare.tables import RowChange
from trainbudget_batch.formula.tree import Type
from trainbudget_batch.model.display import Display, as_date
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.model.money.pools import COMMITTED_COST
from trainbudget_batch.output.diff.story import Story
from trainbudget_batch.output.json.document import Rows, encoded, object_of, rows_of
from trainbudget_batch.results.as_typed import label_source, plain_value

_CHUNK_ROWS = 25_000


def diff_parts(story: Story) -> dict[str, Any]:
    comparison = story.comparison
    tables = list(map(_table_row, comparison.table_changes))
    fits = {side: plan and plan.fits for side, plan in zip(SIDES, comparison.plans, strict=True)}
    where_any = {
        "what_if": story.what_if,
        "tables": tables,
        "pools": [row for row in tables if COMMITTED_COST.key in row],
        "other_lines": long_tables.other_lines(comparison).to_dicts(),
        "drivers": _causes(comparison, ""),
        "options": [
            {"name": name or "The whole plan", **_as_dicts(totals), "drivers": _causes(comparison, name)}
            for name, totals in comparison.options.items()
            if comparison.has_options
        ],
        "fits": comparison.is_plan and fits,
        "risk": any(comparison.risks.values()) and comparison.risks,
        "moves": story.moves is not None and rows_of([story.moves]),
    }
    return {
        "currency": comparison.currency,
        "complete": comparison.after.complete,
        "passes": not story.exit_code,
        "measure": comparison.measure.name,
        "changes": Rows(_changes(comparison)),
        "unchanged": comparison.unchanged,
        "tables_changed": comparison.tables_changed,
        "totals": comparison.totals and _as_dicts(comparison.totals),
        **{key: value for key, value in where_any.items() if value},
        "violations": [asdict(each) for each in story.violations],
        "problems": rows_of([story.problems]),
        "advice": story.advice,
        "notes": list(story.notes),
    }


def _as_dicts(totals: dict[str, Delta]) -> dict[str, Any]:
    return {name: asdict(delta) for name, delta in totals.items()}


def _causes(comparison: Comparison, option: str) -> list[dict[str, Any]]:
    return [{"field": cause, "change": change} for cause, change in comparison.causes(option)]


def _table_row(row: RowChange) -> dict[str, Any]:
    typed = {field: ends for field, ends in row.ends.items() if isinstance(field, Input)}
    inputs = {f.name: {"old": plain_value(f, was), "new": plain_value(f, now)} for f, (was, now) in typed.items()}
    ends: Any = [each.get(COMMITTED_COST, 0.0) for each in (row.old, row.new)]
    cost = {COMMITTED_COST.key: asdict(Delta.between(*ends))} if COMMITTED_COST in row.old | row.new else {}
    return {"table": row.table, "name": row.name, "status": row.status, "inputs": inputs, **cost}


def _changes(comparison: Comparison) -> Iterator[pl.Series]:
    changed = comparison.changed
    moved = [field for field in comparison.fields if changed[f"moved.{field.name}"].any()]
    typed = changed.select(comparison.is_typed_change(field).any().alias(field.name) for field in comparison.inputs)
    inputs = {
        f.name: pl.when(comparison.is_typed_change(f)).then(_input(f, changed))
        for f in comparison.inputs
        if typed[f.name][0]
    }
    results = {
        f.name: pl.when(comparison.has_moved(f) & ~comparison.is_typed_change(f)).then(_result(f)) for f in moved
    }
    labels = {
        header: pl.when(comparison.label_moved(header)).then(
            _ends(old(label_source(header)), new(label_source(header)))
        )
        for header in comparison.labels
    }
    drivers = comparison.drivers.select("pair", drivers=pl.struct("field", "change").struct.json_encode())
    drivers = drivers.group_by("pair").agg("drivers").with_columns(pl.col("drivers").list.join(","))
    head = pl.struct(
        "status", "name", old_name=pl.when(pl.col("status") == "renamed").then(old("name")), measure="measure"
    )
    members = {
        "inputs": object_of(inputs),
        "labels": object_of(labels),
        "results": object_of(results),
        "drivers": "[" + pl.col("drivers").fill_null("") + "]",
    }
    whole = head.struct.json_encode().str.strip_suffix("}") + "," + object_of(members).str.slice(1)
    for start in range(0, changed.height, _CHUNK_ROWS):
        progress.report("Writing JSON", start, changed.height)
        rows = changed.slice(start, _CHUNK_ROWS).join(drivers, on="pair", how="left", maintain_order="left")
        yield rows.select(whole).to_series()


def _ends(before: pl.Expr, after: pl.Expr, **more: pl.Expr) -> pl.Expr:
    return pl.struct(
        before.alias("old"), after.alias("new"), *(value.alias(name) for name, value in more.items())
    ).struct.json_encode()


def _input(field: Input, changed: pl.DataFrame) -> pl.Expr:
    values = {side: pl.col(f"{side}.{field.name}") for side in ("old", "new")}
    values = {side: as_date(value) if field.display is Display.DATE else value for side, value in values.items()}
    keywords = {side: f"{side}.{field.says_keyword.name}" for side in values}
    if not any(changed[column].any() for column in keywords.values()):
        return _ends(*values.values())
    return object_of(
        {
            side: pl.when(keywords[side]).then(pl.lit(f'"{field.keyword}"')).otherwise(encoded(value))
            for side, value in values.items()
        }
    )


def _result(field: Field) -> pl.Expr:
    if field.type is not Type.NUMBER:
        return _ends(old(field.name), new(field.name))
    return _ends(
        old(field.name), new(field.name), change=change_of(field), percent=percent(old(field.name), change_of(field))
    )
