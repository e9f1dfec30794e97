"""A comparison with its limits checked: the value that every format of a diff renders."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from trainbudget_batch.compare.comparison import Comparison
from trainbudget_batch.compare.gate import Violation


@dataclass(frozen=True)
class Outcome:
    comparison: Comparison
    violations: Sequence[Violation]
    limit_count: int
    fails_on_change: bool
    problems: pl.DataFrame
    """With the `file` of each."""
    exit_code: int
    notes: Sequence[str]
    what_if: str = ""
    """The changes that make the new side of the old file."""
    moves: pl.DataFrame | None = None
    """The runs that moved, where both sides are the JSON of an allocation."""

    @property
    def is_gated(self) -> bool:
        """Whether any figure could have failed it."""
        return bool(self.limit_count) or self.fails_on_change
