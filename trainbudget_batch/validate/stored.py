"""Holds the figures stored in a run's JSON against those that its inputs give, since either may have been edited."""

import json
import math
from collections.abc import Sequence
from typing import Any

import polars as pl

from trainbudget_batch.calculate.grid import positions_from
from trainbudget_batch.errors import InputError
from trainbudget_batch.formula.to_polars import DTYPES
from trainbudget_batch.formula.tree import Const, Type, parts_of
from trainbudget_batch.load.document import Source
from trainbudget_batch.load.encoding import read_text
from trainbudget_batch.model.deadlines import MEETS_DEADLINE
from trainbudget_batch.model.display import Display, as_date, show
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.model.lost_time import ELAPSED_DAYS
from trainbudget_batch.model.registry import FIELDS, INPUTS, SUMMED, cleared_by
from trainbudget_batch.model.storage import TOTAL_COST
from trainbudget_batch.model.workload import NAME
from trainbudget_batch.problems import problem
from trainbudget_batch.validate.checked import Checked

Stored = Sequence[dict[str, Any]]
_KEY_RESULTS = tuple(dict.fromkeys((TOTAL_COST, *SUMMED, ELAPSED_DAYS, MEETS_DEADLINE)))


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
    found = _differences(stored, checked, _KEY_RESULTS)
    if not found:
        return []
    position, name, key, was, now = found[0]
    was, now = (show(each) if isinstance(each, float) else json.dumps(each)[:40] for each in (was, now))
    count = len({each[0] for each in found})
    message = (
        f"The stored {key} of {name} is {was}, but its inputs give {now}. The file was edited, or the calculation was "
        "corrected since. Limits hold the larger figure. Write the file again."
    )
    where = f"scenario {position + 1}"
    return [problem("warning", message, where=where, name=name if count == 1 else None, field=key, count=count)]


def with_edits_typed(source: Source, stored: Stored, checked: Checked) -> Source | None:
    """The document with every input that was added or edited by hand listed as typed. None if there is none.

    An input that merely follows from another one's edit also differs, and is told apart by the stored results.
    """
    unsettled = {each[0] for each in _differences(stored, checked, _KEY_RESULTS)}
    edits = []
    for position, _, key, was, now in _differences(stored, checked, INPUTS):
        field, record = FIELDS[key], stored[position]
        assert isinstance(field, Input) and field.definition is not None
        defaults = {part.value for part in parts_of(field.definition) if isinstance(part, Const)}
        is_own = position not in unsettled or (not field.reads_as_result and (now is None or now in defaults))
        if was is not None and is_own and (key not in record.get("typed", [key]) or key in record.get("typed_as", ())):
            edits.append((position, field))
    if not edits:
        return None
    document = json.loads(read_text(source))
    for position, field in edits:
        record = document["scenarios"][position]
        replaced = {field.name, *(other.name for other in cleared_by(field))}
        record["typed"] = [*(key for key in record.get("typed", ()) if key not in replaced), field.name]
        record["typed_as"] = {key: text for key, text in record.get("typed_as", {}).items() if key not in replaced}
    return Source(source.name, json.dumps(document).encode())


def _differences(stored: Stored, checked: Checked, fields: Sequence[Field]) -> list[tuple[int, str, str, Any, Any]]:
    """The position, the name, the field, and its stored and calculated values."""
    keys = set().union(*stored)
    held = [field for field in fields if field.name in keys and field is not NAME]
    rows = checked.rows(positions_from(0, len(stored)), {"invalid": checked.invalid, **{f.name: f for f in held}})
    found = []
    for field in held:
        column = as_date(pl.col(field.name)).dt.to_string() if field.display is Display.DATE else pl.col(field.name)
        for position, name, now in rows.filter(~pl.col("invalid")).select("position", "name", column).iter_rows():
            was = stored[position].get(field.name, now)
            are_numbers = isinstance(was, int | float) and isinstance(now, float)
            if was != now and not (are_numbers and math.isclose(was, now, rel_tol=1e-9)):
                found.append((position, name, field.name, was, now))
    return found
