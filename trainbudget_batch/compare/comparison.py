"""What changed between two files, by meaning."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from trainbudget_batch import problems
from trainbudget_batch.calculate import columns
from trainbudget_batch.compare.drivers import SHARES, split_changes
from trainbudget_batch.compare.matching import match
from trainbudget_batch.compare.mixtures import Mixer
from trainbudget_batch.compare.pairs import IS_MATCHED, NOISE, SIDES, differs, figures_differ, leaf_differs, new, old
from trainbudget_batch.compare.plan_totals import PoolChange, plan_totals, pool_changes
from trainbudget_batch.compare.side import GENERATED, REPEATS, Side, side_of
from trainbudget_batch.compare.tables import changed_tables, content
from trainbudget_batch.errors import InputError
from trainbudget_batch.formula.to_polars import DTYPES
from trainbudget_batch.formula.tree import Type, Variable
from trainbudget_batch.model.fields import Field, Input, Result
from trainbudget_batch.model.money.costs import TOTAL_GPU_HOURS
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.model.registry import FIELDS, SUMMED
from trainbudget_batch.model.speed.intervals import INTERVALS, POINT_OF, TYPICAL_MFU_PERCENT
from trainbudget_batch.model.work.workload import NAME
from trainbudget_batch.resolve.grouping import option_name
from trainbudget_batch.results.batch import Results

STATUSES = ("changed", "added", "removed", "renamed")
_REFERENCE_TABLES = {"accelerators", "prices", "history"}
"""An edit of these is a change only if it moves a scenario."""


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
        both = [each for each in (before, after) if each]
        # A file with no scenario has no price to show its currency.
        currencies = [each.currency for each in both if each.checked.grid.size] or [after.currency]
        if before and len(set(currencies)) > 1:
            raise InputError(
                f"{before.file.name} is in {before.currency} and {after.file.name} in {after.currency}. "
                "Two currencies are never compared: give both in one."
            )
        self.before, self.after = before, after
        self.currency = currencies[0]
        used = {
            *also,
            *(POINT_OF.get(field, field) for field in also),
            TOTAL_GPU_HOURS,
            *(f for each in both for f in (*each.fields, *each.checked.inputs)),
        }
        self.fields = [field for field in FIELDS.values() if field in used and field is not NAME]
        self.inputs = [field for field in self.fields if isinstance(field, Input)]
        self.labels = list(dict.fromkeys(header for each in both for header in each.checked.labels))
        # The new file's figures are worked out afresh, since its inputs may have been edited after it was written.
        is_same = before is not None and before.file.stored_results == after.file.stored_results
        self.old_side, self.new_side = side_of(before, self.fields), side_of(after, self.fields, as_stored=is_same)
        self._has_stored = any(each.file.stored_results for each in both)
        self.pairs = self._with_change(self._with_status(self._pair_up()))
        """Every scenario, with `old.` and `new.` columns, its `status`, and the `change` of its `measure`."""
        self.changed = self.pairs.drop_nulls("status")
        self.unchanged = self.pairs.height - self.changed.height
        self.is_plan = all(each.kind == "plan" for each in both)

    def is_typed_change(self, field: Field) -> pl.Expr:
        """Whether the input was edited, and did not only follow from another."""
        if not isinstance(field, Input):
            return pl.lit(False)
        is_typed = pl.any_horizontal(side(field.typed.name).is_not_null() for side in (old, new))
        return (is_typed & self.has_moved(field)) | leaf_differs(field.says_keyword)

    def has_moved(self, field: Field) -> pl.Expr:
        return pl.col(f"moved.{field.name}")

    def label_moved(self, header: str) -> pl.Expr:
        return old(columns.label(header)).ne_missing(new(columns.label(header)))

    @cached_property
    def _leaves(self) -> list[Variable]:
        return [leaf for field in self.inputs for leaf in (field.typed, field.says_keyword)]

    def _pair_up(self) -> pl.DataFrame:
        labels = [Variable(columns.label(header), Type.TEXT) for header in self.labels]
        matches = match(self.old_side, self.new_side, self.inputs, labels)
        held = [*self.fields, *self._leaves, *labels, REPEATS]

        def taken(side: Side, label: str) -> pl.DataFrame:
            wanted = ("position", "name", GENERATED, *(each.name for each in held))
            rows = side.rows.select(name for name in wanted if name in side.rows.columns)
            if not matches[label].equals(pl.int_range(rows.height, dtype=pl.UInt32, eager=True)):
                rows = rows[matches[label]] if rows.height else rows.clear(matches.height)
            lacking = [each for each in held if each.name not in rows.columns]
            rows = rows.with_columns(pl.lit(None, DTYPES[each.type]).alias(each.name) for each in lacking)
            return rows.rename(lambda name: f"{label}.{name}")

        pairs = taken(self.old_side, "old").hstack(taken(self.new_side, "new")).with_row_index("pair")
        return pairs.with_columns(matches["was_invalid"], name=pl.coalesce(new("name"), old("name")))

    def _with_status(self, pairs: pl.DataFrame) -> pl.DataFrame:
        # Float noise in several inputs can add up to a visible change in a result, so a change also needs a cause.
        facts = [
            {name: value for name, value in each.program.constants.items() if not name.startswith("absent.")}
            for each in (self.before or self.after, self.after)
        ]
        moves_all = self._has_stored or bool(self.other_changes) or facts[0] != facts[1]
        has_cause = pl.any_horizontal(moves_all, ~IS_MATCHED, *map(leaf_differs, self._leaves))
        pairs = pairs.with_columns(has_cause=has_cause).with_columns(
            (differs(field) & pl.col("has_cause")).alias(f"moved.{field.name}") for field in self.fields
        )
        is_same_repeat = (old(REPEATS.name) == new(REPEATS.name)).fill_null(False)
        is_renamed = (old("name") != new("name")) & ~(old(GENERATED) & new(GENERATED)) & ~is_same_repeat
        # The typical MFU is advice, which a new finished run moves for every scenario.
        own = [field for field in self.fields if field is not TYPICAL_MFU_PERCENT]
        return pairs.with_columns(
            status=pl.when(old("name").is_null())
            .then(pl.lit("added"))
            .when(new("name").is_null())
            .then(pl.lit("removed"))
            .when(is_renamed)
            .then(pl.lit("renamed"))
            .when(pl.any_horizontal(*map(self.has_moved, own), *map(self.label_moved, self.labels)))
            .then(pl.lit("changed"))
        )

    def _with_change(self, pairs: pl.DataFrame) -> pl.DataFrame:
        cost, hours = TOTAL_COST.name, TOTAL_GPU_HOURS.name
        has_cost = pl.all_horizontal(side(cost).is_not_null() | side("name").is_null() for side in (old, new))
        before, after = (pl.when(has_cost).then(side(cost)).otherwise(side(hours)) for side in (old, new))
        has_moved = figures_differ(before, after) & pl.col("has_cause")
        return pairs.with_columns(
            measure=pl.when(has_cost).then(pl.lit(cost)).otherwise(pl.lit(hours)),
            before=before,
            after=after,
            change=pl.when(has_moved).then(after.fill_null(0) - before.fill_null(0)).otherwise(0.0),
        )

    @cached_property
    def drivers(self) -> pl.DataFrame:
        """`pair`, `field` and `change`, each pair's largest first."""
        shares = [pl.DataFrame(schema=SHARES)]
        for measure in (TOTAL_COST, TOTAL_GPU_HOURS):
            moved = self.changed.filter(IS_MATCHED, measure=measure.name)
            if self.before and moved.height:
                mixer = Mixer(measure, self.before.program, self.after.program)
                shares.append(split_changes(moved, mixer, self._has_stored))
        return pl.concat(shares)

    @property
    def measure(self) -> Field:
        """Of the whole file: the cost, if every scenario that changed has one."""
        return TOTAL_COST if (self.changed["measure"] == TOTAL_COST.name).all() else TOTAL_GPU_HOURS

    @cached_property
    def counts(self) -> dict[str, int]:
        return {status: int((self.changed["status"] == status).sum()) for status in STATUSES}

    @cached_property
    def other_changes(self) -> list[str]:
        """The file's tables that differ. Pools and quotas may move no scenario, and still matter."""
        if self.before is None:
            return []
        olds, news = self.before.file.own_tables, self.after.file.own_tables
        others = [name for name in olds | news if name not in self.after.program.tables]
        edited = [name for name in others if content(olds.get(name)) != content(news.get(name))]
        return list(dict.fromkeys([*changed_tables(self.before.program, self.after.program), *edited]))

    @property
    def has_changes(self) -> bool:
        return not self.changed.is_empty() or bool(set(self.other_changes) - _REFERENCE_TABLES)

    def _totals(self, field: Field, side: str) -> dict[str | None, float | None]:
        """By the name of the option, which is None for a plan without options."""
        results = self.before if side == "old" else self.after
        key = results.compared_by if results else None

        def first(*fields: Field) -> pl.Expr:
            return pl.coalesce(*(f"{side}.{each.name}" for each in fields if each in self.fields), pl.lit(None))

        # A scenario with no forecast has no interval, and counts as it is.
        point = POINT_OF.get(field, field)
        rows = (
            self.pairs.filter(pl.col(f"{side}.name").is_not_null())
            .with_columns(value=first(field, point), option=pl.col(f"{side}.{key.column.name}") if key else None)
            .select("value", "option")
        )
        needs_all = isinstance(point, Result) and point.summed == "all"
        known = pl.col("value").is_not_null()
        lacking = rows.group_by("option").agg(has=known.all() if needs_all else known.any()).filter(~pl.col("has"))
        unknown = {option_name(key, value) if key else None for value in lacking["option"]}
        return {name: None if name in unknown else total for name, total in plan_totals(results, field, rows).items()}

    @cached_property
    def has_options(self) -> bool:
        return any(each and each.compared_by for each in (self.before, self.after))

    @cached_property
    def options(self) -> dict[str, Delta]:
        """The total cost of each option. A file without options counts as one, named after it."""
        if not (self.is_plan and self.has_options):
            return {}
        olds, news = (self._totals(TOTAL_COST, side) for side in SIDES)
        olds = olds if self.before else {}
        return {name or "The whole plan": Delta.between(olds.get(name), news.get(name)) for name in news | olds}

    @cached_property
    def pool_changes(self) -> list[PoolChange]:
        return pool_changes(self.before, self.after)

    @cached_property
    def pool_causes(self) -> list[tuple[str, float]]:
        """What the total cost moves by beyond its scenarios: from each edited pool, and from the use of the others."""
        if not self.is_plan or self.has_options or (self.totals or {}).get(TOTAL_COST.name) is None:
            return []
        causes: dict[str, float] = {
            f"the pool {each.name}": each.new_cost - each.old_cost for each in self.pool_changes
        }
        olds, news = (
            sum(each.plan.beyond_lines(TOTAL_COST.name).values()) if each and each.plan else 0
            for each in (self.before, self.after)
        )
        causes["idle commitment"] = news - olds - sum(causes.values())
        noise = NOISE * max(map(abs, [0, *filter(None, vars((self.totals or {})[TOTAL_COST.name]).values())]))
        return [(cause, amount) for cause, amount in causes.items() if abs(amount) > noise]

    @cached_property
    def totals(self) -> dict[str, Delta] | None:
        """A scenario that is invalid now is left out of both sides, so that it is no saving."""
        if not self.is_plan or self.has_options:
            return None
        summed = [each for field in SUMMED for each in (field, *INTERVALS.get(field, ())) if each in self.fields]
        deltas = {}
        for field in summed:
            ends = [self._totals(field, side)[None] for side in SIDES]
            if field in SUMMED and field.summed == "any" and ends != [None, None]:
                ends = [end or 0.0 for end in ends]
            if any(ends) or field is TOTAL_GPU_HOURS or (field is TOTAL_COST and None not in ends):
                deltas[field.name] = Delta.between(*ends)
        return deltas

    @cached_property
    def old_problems(self) -> pl.DataFrame:
        """The old file's errors, as warnings, so that the change that mends them can pass."""
        if self.before is None:
            return problems.combine([])
        errors = self.before.problems.filter(severity="error")
        return errors.with_columns(severity=pl.lit("warning"), message="In the old file: " + pl.col("message"))
