"""The JSON of diff."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import polars as pl

from trainbudget_batch import progress
from trainbudget_batch.compare.comparison import Comparison, Delta
from trainbudget_batch.compare.long_tables import change_of, percent
from trainbudget_batch.compare.pairs import new, old
from trainbudget_batch.formula.tree import Type
from trainbudget_batch.model.display import Display, as_date
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.output.diff.story import Story
from trainbudget_batch.output.json.document import Rows, encoded, object_of, rows_of
from trainbudget_batch.results.as_typed import label_source, plain_value

_CHUNK_ROWS = 25_000


def diff_parts(story: Story) -> dict[str, Any]:
    comparison = story.comparison
    totals = comparison.totals
    return {
        "currency": comparison.currency,
        "complete": comparison.after.complete,
        "passes": not story.exit_code,
        "changes": Rows(_changes(comparison)),
        "unchanged": comparison.unchanged,
        "tables_changed": comparison.other_changes,
        "totals": None if totals is None else {name: asdict(delta) for name, delta in totals.items()},
        **_money_parts(story),
        **({} if story.moves is None else {"moves": rows_of([story.moves])}),
        "violations": [asdict(each) for each in story.violations],
        "problems": rows_of([story.problems]),
        "advice": story.advice,
        "notes": list(story.notes),
    }


def _money_parts(story: Story) -> dict[str, Any]:
    comparison, parts = story.comparison, dict[str, Any]()
    if comparison.options:
        parts["options"] = [{"name": name, "total_cost": asdict(delta)} for name, delta in comparison.options.items()]
    if comparison.pool_changes:
        parts["pools"] = [
            {
                "name": pool.name,
                "status": pool.status,
                "inputs": {
                    field.name: {"old": plain_value(field, before), "new": plain_value(field, after)}
                    for field, (before, after) in pool.inputs.items()
                },
                "committed_cost": asdict(Delta.between(pool.old_cost, pool.new_cost)),
            }
            for pool in comparison.pool_changes
        ]
    if comparison.pool_causes:
        parts["drivers"] = [{"field": cause, "change": change} for cause, change in story.causes]
    return parts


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
