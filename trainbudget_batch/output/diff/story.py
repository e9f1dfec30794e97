"""A comparison in words, the largest changes first."""

from collections.abc import Sequence
from functools import cached_property

import polars as pl

from trainbudget_batch import problems
from trainbudget_batch.compare.comparison import Delta
from trainbudget_batch.compare.gate import Violation
from trainbudget_batch.compare.outcome import Outcome
from trainbudget_batch.compare.pairs import IS_MATCHED
from trainbudget_batch.model.display import counted, listed
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.money.costs import COMPUTE_COST
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.output.diff.entries import Entry, entries_of
from trainbudget_batch.output.diff.headline import headline, new_advice
from trainbudget_batch.output.diff.wording import Wording, in_percent
from trainbudget_batch.output.listings import Listing

_INVALID = 3


class Story(Outcome):
    @property
    def words(self) -> Wording:
        return Wording(self.comparison.currency)

    @property
    def title(self) -> str:
        before, after = self.comparison.before, self.comparison.after
        if self.what_if:
            return f"{after.file.name}, with {self.what_if}"
        return f"{before.file.name} → {after.file.name}" if before else f"{after.file.name} (a new file)"

    @property
    def verdict(self) -> str:
        return "FAIL" if self.exit_code else "PASS" if self.is_gated else "NOT CHECKED"

    @property
    def reason(self) -> str:
        """Why it passes or fails."""
        if invalid := self.comparison.after.invalid_count:
            return f"{counted(invalid, 'scenario is', 'scenarios are')} invalid, and left out of the figures."
        if errors := problems.count(self.problems, "error"):
            return f"The file has {counted(errors, 'error')}."
        if self.violations:
            more = sum(each.count for each in self.violations[1:])
            return self.violations[0].message + (f" And {counted(more, 'more failure')}." if more else "")
        if self.exit_code:
            return "Warnings fail under --strict." if self.exit_code == _INVALID else "Changes fail under --exit-code."
        if self.limit_count:
            return f"{counted(self.limit_count, 'limit holds', 'limits hold')}."
        return "Nothing changed." if self.fails_on_change else "No limits are set."

    @property
    def violations_to_list(self) -> Sequence[Violation]:
        """Empty if the reason already gives the only one."""
        return [] if [each.message for each in self.violations] == [self.reason] else self.violations

    @property
    def tally(self) -> str:
        comparison = self.comparison
        counts = ", ".join(f"{count:,} {status}" for status, count in comparison.counts.items() if count)
        if comparison.changed.height == 1:
            (entry,) = self.entries(1)
            counts = f"{entry.title} {entry.status}" + (f" ({entry.edits})" if entry.is_matched and entry.edits else "")
        tables = f" The {listed(comparison.other_changes)} changed." if comparison.other_changes else ""
        return f"{counts or 'no scenario changed'}, {comparison.unchanged:,} unchanged.{tables}"

    @property
    def measure(self) -> Field:
        return self.comparison.measure

    @cached_property
    def causes(self) -> list[tuple[str, float]]:
        """What moved a plan's total, the largest first. Alternatives and options have no single total."""
        changed = self.comparison.changed
        if not self.comparison.is_plan or self.comparison.has_options or changed["measure"].n_unique() > 1:
            return []
        whole = changed.filter(~IS_MATCHED).select(field=pl.col("status") + " scenarios", change="change")
        parts = pl.concat([self.comparison.drivers.drop("pair"), whole]).partition_by("field")
        sums = [(self.words.name(part["field"][0]), float(part["change"].sum())) for part in parts]
        if self.comparison.pool_changes:
            # The table is a cause for each scenario's charge, and its edited pools for the rest of what is paid.
            named = [f"the pool {each.name}" for each in self.comparison.pool_changes]
            merged: dict[str, float] = {}
            for cause, change in [*sums, *self.comparison.pool_causes]:
                cause = (named[0] if len(named) == 1 else "pools") if cause == "pools" else cause
                merged[cause] = merged.get(cause, 0.0) + change
            sums = list(merged.items())
        else:
            sums += self.comparison.pool_causes
        return sorted((each for each in sums if each[1]), key=lambda each: (-abs(each[1]), each[0]))

    @property
    def headline(self) -> str:
        text = headline(self.comparison, self.causes, self.entries(1), self.words)
        if self.moves is None:
            return text
        from trainbudget_batch.output.plan.moves import moves_sentence

        return f"{text} {moves_sentence(self.moves)}"

    @cached_property
    def advice(self) -> list[str]:
        return new_advice(self.comparison)

    @property
    def remarks(self) -> list[str]:
        """The advice and the notes, for a format that lists them together."""
        return [*self.pool_sentences, *(f"Advice for {each}" for each in self.advice), *self.notes]

    @property
    def moves_listing(self) -> Listing | None:
        if self.moves is None or self.moves.is_empty():
            return None
        from trainbudget_batch.output.plan.moves import moves_listing

        return moves_listing(self.moves)

    @property
    def pool_sentences(self) -> list[str]:
        words, sentences = self.words, []
        for pool in self.comparison.pool_changes:
            edits = "; ".join(
                f"{words.name(f.name)} {words.value(f, a)} → {words.value(f, b)}" for f, (a, b) in pool.inputs.items()
            )
            cost = words.ends(TOTAL_COST, Delta.between(pool.old_cost, pool.new_cost))
            was = "" if pool.status == "changed" else "was "
            sentences.append(
                f"The pool {pool.name} {was}{pool.status}{f' ({edits})' * bool(edits)}. Committed: {cost}."
            )
        if causes := self.comparison.pool_causes:
            amounts = "; ".join(f"{cause} {words.signed(TOTAL_COST, amount)}" for cause, amount in causes)
            sentences.append(f"Beside the changes of its scenarios, the total cost moves by: {amounts}.")
        return sentences

    @property
    def totals_title(self) -> str:
        return "The whole plan" if self.comparison.after.complete else "The plan (incomplete)"

    def total_rows(self) -> list[list[str]]:
        """Each total's label, old and new value, and change. The cost comes first."""
        totals, words = dict(self.comparison.totals or {}), self.words
        if totals.get(COMPUTE_COST.name) == totals.get(TOTAL_COST.name):
            totals.pop(COMPUTE_COST.name, None)
        lines = [(FIELDS[name].label, FIELDS[name], delta) for name, delta in totals.items()]
        lines.sort(key=lambda line: not line[1].name.startswith(TOTAL_COST.name))
        lines += [(f"{TOTAL_COST.label}: {name}", TOTAL_COST, delta) for name, delta in self.comparison.options.items()]
        rows = []
        for label, field, delta in lines:
            change = words.signed(field, delta.change) + in_percent(delta.percent, words.rounds) if delta.change else ""
            rows.append([label, words.value(field, delta.old), words.value(field, delta.new), change])
        return rows

    @cached_property
    def ranking(self) -> pl.Series:
        """The rows of the changes, in order. Cost comes before hours, since the two cannot be compared."""
        size = pl.col("change").abs().round_sig_figs(10)
        return self.comparison.changed.select(pl.arg_sort_by([size == 0, "measure", -size, "pair"])).to_series()

    def largest_changes(self, most: int) -> list[tuple[str, float]]:
        """Names and amounts that share one measure, and so one axis."""
        rows = self.comparison.changed.select("name", "change", "measure")[self.ranking]
        return rows.filter(pl.col("change") != 0, measure=self.measure.name).head(most).drop("measure").rows()

    def entries(self, most: int) -> list[Entry]:
        return entries_of(self.comparison, self.comparison.changed[self.ranking.head(most)], self.words)
