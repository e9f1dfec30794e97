"""The JSON of diff."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import polars as pl

from trainbudget_batch import progress
from trainbudget_batch.compare import long_tables
from trainbudget_batch.compare.comparison import Comparison, Delta
from trainbudget_batch.compare.pairs import SIDES, Difference
from trainbudget_batch.compare.tables import RowChange
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.money.pools import COMMITTED_COST
from trainbudget_batch.output.diff.story import Story
from trainbudget_batch.output.json.document import Rows, encoded, object_of, rows_of
from trainbudget_batch.results.as_typed import plain_value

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
    members = {key: encoded(pl.col(key)) for key in ("status", "name", "old_name", "measure")}
    for part in ("inputs", "labels", "results"):
        own = (each for each in comparison.differences if each.part == part)
        members[part] = object_of({each.name: pl.when(each.holds).then(_ends(each)) for each in own})
    members["drivers"] = "[" + pl.col("drivers").list.join(",").fill_null("") + "]"
    drivers = comparison.drivers.group_by("pair").agg(drivers=pl.struct("field", "change").struct.json_encode())
    changed = comparison.changed
    for start in range(0, changed.height, _CHUNK_ROWS):
        progress.report("Writing JSON", start, changed.height)
        rows = changed.slice(start, _CHUNK_ROWS).join(drivers, on="pair", how="left", maintain_order="left")
        yield rows.select(object_of(members)).to_series()


def _ends(difference: Difference) -> pl.Expr:
    if difference.part == "results":
        return pl.struct(value.alias(key) for key, value in difference.figures.items()).struct.json_encode()
    ends = {side: difference.as_typed(side) for side in SIDES}
    return object_of({side: ('"' + keyword + '"').fill_null(encoded(value)) for side, (keyword, value) in ends.items()})
