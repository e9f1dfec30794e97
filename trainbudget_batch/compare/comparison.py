"""What changed between two files, by meaning."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import polars as pl

from trainbudget_batch.calculate import columns
from trainbudget_batch.compare import pairs
from trainbudget_batch.compare.drivers import SHARES, Mixer, at_other_rates, split_changes
from trainbudget_batch.compare.matching import match
from trainbudget_batch.compare.pairs import IS_MATCHED, Difference, differs, leaf_differs, moved, new, old
from trainbudget_batch.compare.side import GENERATED, OPTION, REPEATS, Side, side_of
from trainbudget_batch.compare.tables import HISTORY, lookup_causes, table_changes
from trainbudget_batch.compare.totals import AS_STORED, plan_totals, total_name, without_lines
from trainbudget_batch.errors import InputError
from trainbudget_batch.formula.to_polars import DTYPES
from trainbudget_batch.formula.tree import Type, Variable
from trainbudget_batch.ledger.plan import Plan
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.model.money.centres import BILLING_UNIT
from trainbudget_batch.model.money.costs import TOTAL_GPU_HOURS
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.model.speed.intervals import POINT_OF, TYPICAL_MFU_PERCENT
from trainbudget_batch.model.time.scheduled import FROM_SCHEDULE
from trainbudget_batch.model.work.progress import COST_AT_COMPLETION, GPU_HOURS_AT_COMPLETION
from trainbudget_batch.model.work.workload import NAME
from trainbudget_batch.results.batch import Results

_LEAST_AMOUNT = 1e-6
_REFERENCE_TABLES = {"accelerators", "prices", HISTORY}
"""An edit of these is a change only if it moves a figure."""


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
        change = 0.0 if math.isclose(before, after, rel_tol=pairs.NOISE) else after - before
        return Delta(before, after, change, 100 * change / before if before else None)


class Comparison:
    def __init__(self, before: Results | None, after: Results, also: Sequence[Field], counts_stored: bool) -> None:
        """`also` are fields to hold, even if neither file has them."""
        both = [each for each in (before, after) if each]
        # A file with no scenario has no price to show its currency.
        currencies = [each.currency for each in both if each.checked.grid.size] or [after.currency]
        if before and len(set(currencies)) > 1:
            raise InputError(
                f"{before.file.name} is in {before.currency} and {after.file.name} in {after.currency}. "
                "Two currencies are never compared: give both in one."
            )
        self.before, self.after, self.currency = before, after, currencies[0]
        self.is_plan, self.has_options = all(each.plan for each in both), any(each.compared_by for each in both)
        has_progress = any(GPU_HOURS_AT_COMPLETION in each.fields for each in both)
        self.cost = COST_AT_COMPLETION if has_progress else TOTAL_COST
        self.hours = GPU_HOURS_AT_COMPLETION if has_progress else TOTAL_GPU_HOURS
        used = {*also, *(POINT_OF.get(field, field) for field in also), self.cost, self.hours, TOTAL_GPU_HOURS}
        used |= {field for each in both for field in (*each.fields, *each.checked.inputs)}
        self.fields = [field for field in FIELDS.values() if field in used and field is not NAME]
        self.inputs = [field for field in self.fields if isinstance(field, Input)]
        self._labels = {h: Variable(columns.label(h), Type.TEXT) for each in both for h in each.checked.labels}
        self.table_changes = table_changes(before, after) if before else []
        self.tables_changed = list(dict.fromkeys(each.table for each in self.table_changes if each.was_edited))
        self._lookups = lookup_causes(before.program, after.program, self.tables_changed) if before else {}
        self._leaves = [leaf for field in (*self.inputs, *FROM_SCHEDULE) for leaf in pairs.LEAVES[field]]
        # The new file's figures are worked out afresh, since its inputs may have been edited after it was written.
        stored = before.file.stored_results if before and counts_stored else None
        as_stored = bool(stored), bool(stored) and stored == after.file.stored_results
        self.stored_rules = [AS_STORED if each else None for each in as_stored]
        sides = side_of(before, self.fields, as_stored[0]), side_of(after, self.fields, as_stored[1])
        self.pairs = self._with_change(self._with_status(self._pair_up(*sides)))
        """Every scenario, with `old.` and `new.` columns, its `status`, and the `change` of its `measure`."""
        self.changed = self.pairs.drop_nulls("status")
        self.unchanged = self.pairs.height - self.changed.height
        lost = sides[0].rows.join(self.pairs, left_on="position", right_on="old.position", how="anti")["position"]
        self.plans = without_lines(before.plan if before else None, lost), after.plan
        """A scenario that is invalid now is left out of both sides, so that it is no saving."""

    def _pair_up(self, old_side: Side, new_side: Side) -> pl.DataFrame:
        matches = match(old_side, new_side, self.inputs, list(self._labels.values()))
        held = dict.fromkeys([*self.fields, *self._leaves, *self._labels.values(), BILLING_UNIT, REPEATS, OPTION])

        def taken(side: Side, label: str) -> pl.DataFrame:
            wanted = ("position", "name", GENERATED, *(each.name for each in held))
            rows = side.rows.select(name for name in wanted if name in side.rows.columns)
            if not matches[label].equals(pl.int_range(rows.height, dtype=pl.UInt32, eager=True)):
                rows = rows[matches[label]] if rows.height else rows.clear(matches.height)
            lacking = [each for each in held if each.name not in rows.columns]
            rows = rows.with_columns(pl.lit(None, DTYPES[each.type]).alias(each.name) for each in lacking)
            return rows.rename(lambda name: f"{label}.{name}")

        rows = taken(old_side, "old").hstack(taken(new_side, "new")).with_row_index("pair")
        return rows.with_columns(matches["was_invalid"], name=pl.coalesce(new("name"), old("name")))

    def _with_status(self, rows: pl.DataFrame) -> pl.DataFrame:
        # Float noise in several inputs can add up to a visible change in a result, so a change also needs a cause.
        moves_all = bool(self.stored_rules[0] or self._lookups)
        rows = rows.with_columns(has_cause=pl.any_horizontal(moves_all, ~IS_MATCHED, *map(leaf_differs, self._leaves)))
        rows = rows.with_columns((differs(f) & pl.col("has_cause")).alias(f"moved.{f.name}") for f in self.fields)
        is_same_repeat = (old(REPEATS.name) == new(REPEATS.name)).fill_null(False)
        is_renamed = (old("name") != new("name")) & ~(old(GENERATED) & new(GENERATED)) & ~is_same_repeat
        # The typical MFU is advice, which a new finished run moves for every scenario.
        figures = (moved(field) for field in self.fields if field is not TYPICAL_MFU_PERCENT)
        statuses = {
            "added": old("name").is_null(),
            "removed": new("name").is_null(),
            "renamed": is_renamed,
            "changed": pl.any_horizontal(*figures, *map(differs, self._labels.values())),
        }
        status = pl.coalesce(pl.when(holds).then(pl.lit(name)) for name, holds in statuses.items())
        return rows.with_columns(status=status, old_name=pl.when(is_renamed).then(old("name")))

    def _with_change(self, rows: pl.DataFrame) -> pl.DataFrame:
        cost, hours = self.cost.name, self.hours.name
        has_cost = pl.all_horizontal(side(cost).is_not_null() | side("name").is_null() for side in (old, new))
        before, after = (pl.when(has_cost).then(side(cost)).otherwise(side(hours)) for side in (old, new))
        has_moved = pairs.figures_differ(before, after) & pl.col("has_cause")
        change = pl.when(has_moved).then(after.fill_null(0) - before.fill_null(0)).otherwise(0.0)
        measure = pl.when(has_cost).then(pl.lit(cost)).otherwise(pl.lit(hours))
        rows = rows.with_columns(measure=measure, before=before, after=after, change=change)
        return rows.with_columns(percent=pl.when(IS_MATCHED).then(pairs.percent(pl.col("before"), pl.col("change"))))

    @cached_property
    def differences(self) -> list[Difference]:
        """Those that some changed scenario has."""
        edited: dict[Field, pl.Expr] = {
            f: (differs(f.typed) & moved(f)) | leaf_differs(f.says_keyword) for f in self.inputs
        }
        every = [
            *(Difference("inputs", field.name, field, holds) for field, holds in edited.items()),
            *(Difference("labels", header, label, differs(label)) for header, label in self._labels.items()),
            *(Difference("results", f.name, f, moved(f) & ~edited.get(f, pl.lit(False))) for f in self.fields),
        ]
        occurs = self.changed.select(each.holds.any().alias(str(at)) for at, each in enumerate(every)).row(0)
        return list(compress(every, occurs))

    @cached_property
    def drivers(self) -> pl.DataFrame:
        """`pair`, `field` and `change`, each pair's largest first."""
        shares = [SHARES.to_frame()]
        for measure in (self.cost, self.hours):
            rows = self.changed.filter(IS_MATCHED, measure=measure.name)
            if self.before and rows.height:
                mixer = Mixer(measure, self.before.program, self.after.program, self._lookups)
                if mixer.converts_invoices:
                    sides = self.before, self.after
                    rows = rows.with_columns(at_other_rates("old", *sides), at_other_rates("new", *reversed(sides)))
                shares += split_changes(rows, mixer, bool(self.stored_rules[0]))
        return pl.concat(shares).sort("pair", -pl.col("change").abs().round_sig_figs(10), "field")

    @cached_property
    def measure(self) -> Field:
        """Of the whole file: the cost, if every scenario that changed has one. If none changed, the plan must."""
        is_known = self.changed.height or all(self.cost.name in totals for totals in self.options.values())
        return self.cost if is_known and (self.changed["measure"] == self.cost.name).all() else self.hours

    @property
    def has_changes(self) -> bool:
        return bool(self.changed.height or self.other_lines or set(self.tables_changed) - _REFERENCE_TABLES)

    @property
    def best_options(self) -> tuple[str, str]:
        """The old side's and the new side's, by their names in `options`."""
        was, now = (side.best.name if side and side.options else "" for side in (self.before, self.after))
        return was, now

    @cached_property
    def risks(self) -> dict[str, dict[str, Any] | None]:
        """Each side's `risk` of the option that is now the best. It is drawn only for typed risks or a confidence."""
        sides = {"old": self.before, "new": self.after}
        is_wanted = self.is_plan and any(each and each.risks.is_wanted for each in sides.values())

        def of_best(side: Results) -> dict[str, Any] | None:
            best = self.after.best.name if self.has_options else side.best.name
            outcome = next((side.risks.of(each) for each in side.ranked if each.name == best), None)
            return outcome.record if outcome else None

        return {name: of_best(each) if each and is_wanted else None for name, each in sides.items()}

    def units(self, side: int, option: str, field: Field) -> set[str]:
        """The centres' units that an option's total is in, on the old side (0) or the new. Most totals have none."""
        plan = self.plans[side] if field in pairs.IN_UNITS else None
        return set(plan.ledger.lines.filter(option=option)["billing_unit"].drop_nulls()) if plan else set()

    @cached_property
    def options(self) -> dict[str, dict[str, Delta]]:
        """Each option's totals. A plan without options is one, with an empty name."""
        if not self.is_plan:
            return {}
        plans = [plan for plan in self.plans if plan]
        known = [name for p in plans for name in p.ledger.summed if any(t[name] is not None for t in p.totals.values())]
        options: dict[str, dict[str, Delta]] = {}
        for field in (FIELDS[name] for name in dict.fromkeys([*known, self.hours.name]) if name in FIELDS):
            olds, news = (
                plan_totals(plan, field, rule) for plan, rule in zip(self.plans, self.stored_rules, strict=True)
            )
            for option in news | (olds if self.before else {}):
                ends = olds.get(option), news.get(option)
                if len(self.units(0, option, field) | self.units(1, option, field)) > 1:
                    continue
                if any(ends) or field is self.hours or (field is self.cost and None not in ends):
                    options.setdefault(option, {})[field.name] = Delta.between(*ends)
        return options

    @property
    def totals(self) -> dict[str, Delta] | None:
        return None if self.has_options else self.options.get("")

    @cached_property
    def other_lines(self) -> dict[tuple[str, str], Delta]:
        """By option and name, the changes of what is in a total and in no scenario, such as the idle commitment."""
        olds, news = (_extras(plan, self.measure) if self.is_plan else {} for plan in self.plans)
        deltas = {key: Delta.between(olds.get(key, 0.0), news.get(key, 0.0)) for key in news | olds}
        return {key: delta for key, delta in deltas.items() if abs(delta.change or 0) > _LEAST_AMOUNT}

    def causes(self, option: str = "") -> list[tuple[str, float]]:
        """What moved an option's total, the largest first. They add up to its change."""
        was_in, is_in = (side(OPTION.name).eq_missing(option) for side in (old, new))
        rows, whole = self.changed.filter(was_in | is_in), self.options.get(option, {}).get(self.measure.name)
        if not whole or whole.change is None or (rows["measure"] != self.measure.name).any():
            return []
        shares = pl.concat(
            [
                self.drivers.join(rows.filter(was_in & is_in), on="pair", how="semi").drop("pair"),
                self.pairs.filter(~was_in, is_in).select(field=pl.lit("added scenarios"), change="after"),
                self.pairs.filter(was_in, ~is_in).select(field=pl.lit("removed scenarios"), change=-pl.col("before")),
            ]
        )
        sums = shares.group_by("field").agg(pl.col("change").sort().sum()).rows()
        sums += [(name, delta.change) for (own, name), delta in self.other_lines.items() if own == option]
        return sorted(sorted(each for each in sums if abs(each[1]) > _LEAST_AMOUNT), key=lambda each: -abs(each[1]))


def _extras(plan: Plan | None, measure: Field) -> dict[tuple[str, str], float | None]:
    if plan is None:
        return {}
    return {
        (option if plan.has_options else "", label.lower() + (f" in the pool {pool}" if pool else "")): amount
        and round(amount, 6)
        for option, label, pool, amount in plan.ledger.extras(total_name(plan, measure)).rows()
    }
