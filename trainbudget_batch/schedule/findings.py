"""What placing and posting a plan find beside its figures."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import polars as pl

from trainbudget_batch import problems


class Finding(NamedTuple):
    severity: Literal["error", "warning", "note"]
    message: str
    name: str | None = None
    field: str | None = None
    value: str | None = None
    where: str | None = None


def notes_and_problems(findings: Iterable[Finding]) -> tuple[list[str], pl.DataFrame]:
    """Findings with the same words count once."""
    distinct = {each.message: each._asdict() | {"count": 1} for each in findings}
    found, is_note = pl.DataFrame(list(distinct.values()), problems.SCHEMA), pl.col("severity") == "note"
    return found.filter(is_note)["message"].to_list(), found.filter(~is_note)
