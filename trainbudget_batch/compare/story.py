"""A comparison in words, the largest changes first. Text, Markdown, the report and the workbook all tell this."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from trainbudget_batch import problems
from trainbudget_batch.compare.comparison import Comparison
from trainbudget_batch.compare.entries import Entry, entries_of
from trainbudget_batch.compare.gate import Violation
from trainbudget_batch.compare.pairs import IS_MATCHED, new, old
from trainbudget_batch.compare.wording import Wording, from_causes, in_percent, listed
from trainbudget_batch.model.costs import COMPUTE_COST, TOTAL_GPU_HOURS
from trainbudget_batch.model.display import counted
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.model.storage import TOTAL_COST

_INVALID = 3


@dataclass(frozen=True)
class Story:
    comparison: Comparison
    violations: Sequence[Violation]
    limit_count: int
    problems: pl.DataFrame
    """With the `file` of each."""
    exit_code: int
    notes: Sequence[str] = ()

    @property
    def words(self) -> Wording:
        return Wording(self.comparison.currency)

    @property
    def title(self) -> str:
        before, after = self.comparison.before, self.comparison.after
        return f"{before.file.name} → {after.file.name}" if before else f"{after.file.name} (a new file)"

    @property
    def verdict(self) -> str:
        return "FAIL" if self.exit_code else "PASS"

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
        return (
            f"{counted(self.limit_count, 'limit holds', 'limits hold')}." if self.limit_count else "No limits are set."
        )

    @property
    def violations_to_list(self) -> Sequence[Violation]:
        """None, if the reason has said it all."""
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
        """Of the whole file: the cost, if every scenario that changed has one."""
        return TOTAL_COST if (self.comparison.changed["measure"] == TOTAL_COST.name).all() else TOTAL_GPU_HOURS

    @cached_property
    def causes(self) -> list[tuple[str, float]]:
        """What moved a plan's total, the largest first. Alternatives are never summed, so they have none."""
        changed = self.comparison.changed
        if not self.comparison.is_plan or changed["measure"].n_unique() > 1:
            return []
        whole = changed.filter(~IS_MATCHED).select(field=pl.col("status") + " scenarios", change="change")
        parts = pl.concat([self.comparison.drivers.drop("pair"), whole]).partition_by("field")
        sums = [(part["field"][0], float(part["change"].sum())) for part in parts]
        return sorted((each for each in sums if each[1]), key=lambda each: (-abs(each[1]), each[0]))

    @property
    def headline(self) -> str:
        """By how much it changed, and why."""
        sentences = [self._costs_lost_or_found(), self._change_of_total() or self._largest_change()]
        if any(sentences):
            return " ".join(filter(None, sentences))
        among = "" if self.comparison.after.complete else " in the valid scenarios"
        return f"No cost or GPU-hours changed{among}."

    def _costs_lost_or_found(self) -> str:
        """A price that comes or goes moves no GPU-hours, so no other figure here would show it."""
        had, has = (side(TOTAL_COST.name).is_not_null() for side in (old, new))
        lost, found = self.comparison.changed.select(
            lost=(IS_MATCHED & had & ~has).sum(), found=(IS_MATCHED & has & ~had).sum()
        ).row(0)
        sentences = [f"{counted(lost, 'scenario')} lost the total cost."] if lost else []
        sentences += [f"{counted(found, 'scenario')} had no total cost before."] if found else []
        return " ".join(sentences)

    def _change_of_total(self) -> str:
        delta = (self.comparison.totals or {}).get(self.measure.name)
        if not delta or not delta.change:
            return ""
        change = self.words.signed(self.measure, delta.change) + from_causes([name for name, _ in self.causes])
        scope = "" if self.comparison.after.complete else " of the valid scenarios"
        return f"{self.measure.label}{scope}: {change} ({self.words.ends(self.measure, delta)})."

    def _largest_change(self) -> str:
        for entry in self.entries(1):
            if entry.change:
                status = "" if entry.is_matched else f" {entry.status}"
                return f"Largest change: {entry.name}{status}, {entry.summary}."
        return ""

    @property
    def totals_title(self) -> str:
        return "The whole plan" if self.comparison.after.complete else "The plan (incomplete)"

    def total_rows(self) -> list[list[str]]:
        """Each total's label, old and new value, and change. The cost comes first."""
        totals, words = dict(self.comparison.totals or {}), self.words
        if totals.get(COMPUTE_COST.name) == totals.get(TOTAL_COST.name):
            totals.pop(COMPUTE_COST.name, None)
        rows = []
        for name, delta in sorted(totals.items(), key=lambda each: not each[0].startswith(TOTAL_COST.name)):
            field = FIELDS[name]
            change = words.signed(field, delta.change) + in_percent(delta.percent) if delta.change else ""
            rows.append([field.label, words.value(field, delta.old), words.value(field, delta.new), change])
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
        return entries_of(self.comparison, self.comparison.changed[self.ranking.head(most)])
