"""Holds the figures stored in a run's JSON against those that its inputs give, since either may have been edited."""

import json
import math
from collections.abc import Sequence
from typing import Any

import polars as pl

from trainbudget_batch.calculate.checked import Checked
from trainbudget_batch.calculate.grid import positions_from
from trainbudget_batch.errors import InputError
from trainbudget_batch.formula.to_polars import DTYPES
from trainbudget_batch.formula.tree import Type
from trainbudget_batch.model.display import show
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.model.registry import SUMMED
from trainbudget_batch.model.speed.compute import MFU_PERCENT
from trainbudget_batch.model.time.lost_time import ELAPSED_DAYS
from trainbudget_batch.model.work.progress import MEETS_DEADLINE
from trainbudget_batch.problems import problem

Stored = Sequence[dict[str, Any]]
_KEY_RESULTS = tuple(dict.fromkeys((TOTAL_COST, *SUMMED, ELAPSED_DAYS, MEETS_DEADLINE, MFU_PERCENT)))


def stored_figures(stored: Stored, fields: Sequence[Field], file: str) -> pl.DataFrame:
    """`position`, and each of these numbers and flags that some scenario has stored."""
    held = [f for f in fields if f.type is not Type.TEXT and any(f.name in each for each in stored)]
    try:
        columns = [pl.Series(f.name, [each.get(f.name) for each in stored], DTYPES[f.type]) for f in held]
    except (TypeError, OverflowError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{file}: A stored result is no number. Write the file again.") from error
    figures = pl.DataFrame([pl.Series("position", range(len(stored)), pl.UInt32), *columns])
    return figures.with_columns(pl.when(pl.col(pl.Float64).is_finite()).then(pl.col(pl.Float64)))


def disagreements(stored: Stored, checked: Checked) -> list[pl.DataFrame]:
    """A warning if the stored key results are not those that the inputs give."""
    held = {field.name: field for field in _KEY_RESULTS if any(field.name in each for each in stored)}
    rows = checked.rows(positions_from(0, len(stored)), {"invalid": checked.invalid, **held})
    found = [
        (row, key)
        for row in rows.filter(~pl.col("invalid")).iter_rows(named=True)
        for key in held
        if _differ(stored[row["position"]].get(key, row[key]), row[key])
    ]
    if not found:
        return []
    (row, key), count = found[0], len({row["position"] for row, _ in found})
    figures = (stored[row["position"]][key], row[key])
    was, now = (show(each) if isinstance(each, float) else json.dumps(each)[:40] for each in figures)
    message = (
        f"The stored {key} of {row['name']} is {was}, but its inputs give {now}. The file was edited, or the "
        "calculation was corrected since. Limits hold the larger figure. Write the file again."
    )
    where, name = f"scenario {row['position'] + 1}", row["name"] if count == 1 else None
    return [problem("warning", message, where=where, name=name, field=key, count=count)]


def _differ(was: object, now: object) -> bool:
    if isinstance(was, int | float) and isinstance(now, float):
        return not math.isclose(was, now, rel_tol=1e-9)
    return was != now
