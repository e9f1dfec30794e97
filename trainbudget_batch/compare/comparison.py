"""What changed between two files, by meaning."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from trainbudget_batch import problems
from trainbudget_batch.calculate import columns
from trainbudget_batch.compare.drivers import changed_tables, differs, split_changes
from trainbudget_batch.compare.gate import NOISE
from trainbudget_batch.compare.matching import match
from trainbudget_batch.compare.side import GENERATED, Side, side_of
from trainbudget_batch.errors import InputError
from trainbudget_batch.formula.to_polars import DTYPES
from trainbudget_batch.formula.tree import Type, Variable
from trainbudget_batch.model.costs import TOTAL_GPU_HOURS
from trainbudget_batch.model.fields import Field, Input, Result
from trainbudget_batch.model.intervals import INTERVALS, POINT_OF
from trainbudget_batch.model.registry import FIELDS, SUMMED
from trainbudget_batch.model.storage import TOTAL_COST
from trainbudget_batch.results.batch import Results

STATUSES = ("changed", "added", "removed", "renamed")


def old(name: str) -> pl.Expr:
    return pl.col(f"old.{name}")


def new(name: str) -> pl.Expr:
    return pl.col(f"new.{name}")


IS_MATCHED = old("name").is_not_null() & new("name").is_not_null()


@dataclass(frozen=True)
class Delta:
    old: float | None
    new: float | None
    change: float | None
    percent: float | None

    @staticmethod
    def between(before: float | None, after: float | None) -> "Delta":
        if before is None or after is None:
            return Delta(before, after, None, None)
        change = 0.0 if math.isclose(before, after, rel_tol=NOISE) else after - before
        return Delta(before, after, change, 100 * change / before if before else None)


class Comparison:
    def __init__(self, before: Results | None, after: Results, also: Sequence[Field] = ()) -> None:
        """`also` are fields to hold, even if neither file has them."""
        if before and before.currency != after.currency:
            raise InputError(
                f"{before.file.name} is in {before.currency} and {after.file.name} in {after.currency}. "
                "Two currencies are never compared: give both in one."
            )
        self.before, self.after = before, after
        self.currency = after.currency
        both = [each for each in (before, after) if each]
        used = {
            *also,
            *(POINT_OF.get(field, field) for field in also),
            TOTAL_GPU_HOURS,
            *(f for each in both for f in each.fields),
        }
        self.fields = [field for field in FIELDS.values() if field in used]
        self.inputs = [field for field in self.fields if isinstance(field, Input)]
        self.labels = list(dict.fromkeys(header for each in both for header in each.checked.labels))
        self.old_side, self.new_side = side_of(before, self.fields), side_of(after, self.fields)
        self.pairs = self._pair_up()
        """Every scenario, with `old.` and `new.` columns, its `status`, and the `change` of its `measure`."""
        self.changed = self.pairs.drop_nulls("status")
        self.unchanged = self.pairs.height - self.changed.height
        self.is_plan = all(each.kind == "plan" for each in both)

    def is_typed_change(self, field: Field) -> pl.Expr:
        """As against a figure that only followed from another."""
        if not isinstance(field, Input):
            return pl.lit(False)
        is_typed = pl.any_horizontal(side(field.typed.name).is_not_null() for side in (old, new))
        keywords = [side(field.says_keyword.name).fill_null(False) for side in (old, new)]
        return (is_typed & self.has_moved(field)) | (keywords[0] != keywords[1])

    def has_moved(self, field: Field) -> pl.Expr:
        return pl.col(f"moved.{field.name}")

    def label_moved(self, header: str) -> pl.Expr:
        return old(columns.label(header)).ne_missing(new(columns.label(header)))

    def _pair_up(self) -> pl.DataFrame:
        matches = match(self.old_side, self.new_side, self.inputs)
        leaves = [leaf for field in self.inputs for leaf in (field.typed, field.says_keyword, field.is_bad)]
        held = [*self.fields, *leaves, *(Variable(columns.label(header), Type.TEXT) for header in self.labels)]

        def taken(side: Side, label: str) -> pl.DataFrame:
            present = [name for name in ("name", GENERATED, *(each.name for each in held)) if name in side.rows.columns]
            rows = side.rows.select(present)
            if not matches[label].equals(pl.int_range(rows.height, dtype=pl.UInt32, eager=True)):
                rows = rows[matches[label]] if rows.height else rows.clear(matches.height)
            rows = rows.with_columns(
                pl.lit(None, DTYPES[each.type]).alias(each.name) for each in held if each.name not in present
            )
            return rows.rename(lambda name: f"{label}.{name}")

        pairs = taken(self.old_side, "old").hstack(taken(self.new_side, "new")).with_row_index("pair")
        pairs = pairs.with_columns(
            differs(old(f.name), new(f.name), f.type is Type.NUMBER).alias(f"moved.{f.name}") for f in self.fields
        )
        has_moved = pl.any_horizontal(*map(self.has_moved, self.fields), *map(self.label_moved, self.labels))
        is_renamed = (old("name") != new("name")) & ~(old(GENERATED) & new(GENERATED))
        status = (
            pl.when(old("name").is_null())
            .then(pl.lit("added"))
            .when(new("name").is_null())
            .then(pl.lit("removed"))
            .when(is_renamed)
            .then(pl.lit("renamed"))
            .when(has_moved)
            .then(pl.lit("changed"))
        )
        has_cost = pl.all_horizontal(
            side(TOTAL_COST.name).is_not_null() | side("name").is_null() for side in (old, new)
        )
        before, after = (
            pl.when(has_cost).then(side(TOTAL_COST.name)).otherwise(side(TOTAL_GPU_HOURS.name)) for side in (old, new)
        )
        return pairs.with_columns(
            status=status,
            name=pl.coalesce(new("name"), old("name")),
            measure=pl.when(has_cost).then(pl.lit(TOTAL_COST.name)).otherwise(pl.lit(TOTAL_GPU_HOURS.name)),
            before=before,
            after=after,
            change=pl.when(differs(before, after, True)).then(after.fill_null(0) - before.fill_null(0)).otherwise(0.0),
            scale=pl.max_horizontal(before, after),
        )

    @cached_property
    def drivers(self) -> pl.DataFrame:
        """`pair`, `field` and `change`, each pair's largest first."""
        moved = self.changed.filter(IS_MATCHED)
        programs = ((self.before or self.after).program, self.after.program)
        are_stored = any(each and each.file.stored_results for each in (self.before, self.after))
        by_measure = (
            split_changes(moved.filter(measure=measure.name), measure, *programs, are_stored)
            for measure in (TOTAL_COST, TOTAL_GPU_HOURS)
        )
        return pl.concat(by_measure)

    @cached_property
    def counts(self) -> dict[str, int]:
        return {status: int((self.changed["status"] == status).sum()) for status in STATUSES}

    @cached_property
    def other_changes(self) -> list[str]:
        """The file's tables that differ. Pools and quotas may move no scenario, and still matter."""
        if self.before is None:
            return []
        quotas = [
            sorted(map(repr, each.file.own_tables["quotas"].drop("note").rows())) for each in (self.before, self.after)
        ]
        return changed_tables(self.before.program, self.after.program) + ["quotas"] * (quotas[0] != quotas[1])

    @property
    def has_changes(self) -> bool:
        return not self.changed.is_empty() or bool({"pools", "quotas"} & set(self.other_changes))

    def figure(self, side: str, field: Field) -> pl.Expr:
        """A scenario with no forecast has no interval, and counts as it is."""
        return pl.coalesce(f"{side}.{each.name}" for each in (field, POINT_OF.get(field, field)))

    def total(self, field: Field, side: str, pairs: pl.DataFrame) -> float | None:
        values = pairs.drop_nulls(f"{side}.name").select(self.figure(side, field)).to_series()
        point = POINT_OF.get(field, field)
        if values.is_empty():
            return 0.0
        is_partial = values.has_nulls() and isinstance(point, Result) and point.summed == "all"
        return None if is_partial or values.is_null().all() else float(values.sum())

    @cached_property
    def totals(self) -> dict[str, Delta] | None:
        """A scenario that is invalid now is left out of both sides, so that it is no saving."""
        if not self.is_plan:
            return None
        summed = [each for field in SUMMED for each in (field, *INTERVALS.get(field, ())) if each in self.fields]
        deltas = {}
        for field in summed:
            ends = [self.total(field, side, self.pairs) for side in ("old", "new")]
            if field in SUMMED and field.summed == "any" and ends != [None, None]:
                ends = [end or 0.0 for end in ends]
            if any(ends) or field is TOTAL_GPU_HOURS or (field is TOTAL_COST and None not in ends):
                deltas[field.name] = Delta.between(*ends)
        return deltas

    @cached_property
    def old_problems(self) -> pl.DataFrame:
        """Only warnings, so that the change that mends them can pass."""
        if self.before is None:
            return problems.combine([])
        errors = self.before.problems.filter(severity="error")
        return errors.with_columns(severity=pl.lit("warning"), message="In the old file: " + pl.col("message"))
