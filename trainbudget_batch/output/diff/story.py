"""A comparison in words, the largest changes first."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from trainbudget_batch import problems
from trainbudget_batch.compare.comparison import Comparison, Delta
from trainbudget_batch.compare.violations import Violation
from trainbudget_batch.model.display import counted, listed
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.money.costs import COMPUTE_COST
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.output.diff.entries import Entry, Wording, entries_of, line_entry, table_entry
from trainbudget_batch.output.diff.headline import headline, new_advice, total_label
from trainbudget_batch.output.listings import Listing, TextTable
from trainbudget_batch.output.plan.timing import moves_listing, moves_sentence

_INVALID = 3
_ORDER = {"changed": 0, "added": 1, "removed": 2, "renamed": 3}


@dataclass(frozen=True)
class Story:
    comparison: Comparison
    words: Wording
    violations: Sequence[Violation]
    limit_count: int
    fails_on_change: bool
    problems: pl.DataFrame
    """With the `file` of each."""
    exit_code: int
    notes: Sequence[str]
    what_if: Mapping[str, str]
    """What was changed on the new side, beyond its file."""
    moves: pl.DataFrame | None
    """The runs that moved, where both sides hold a schedule."""

    @property
    def is_gated(self) -> bool:
        """Whether any figure could have failed it."""
        return bool(self.limit_count) or self.fails_on_change

    @property
    def heading(self) -> str:
        return f"{'A what-if:' if self.what_if else 'Changes to'} {self.comparison.after.title}"

    def title(self, as_shown: Callable[[str], str] = str) -> str:
        names = [as_shown(side.file.name) for side in (self.comparison.before, self.comparison.after) if side]
        files = " → ".join(dict.fromkeys(names) if self.what_if else names) + " (a new file)" * (len(names) == 1)
        changes = ", ".join(f"{name}={value}" for name, value in self.what_if.items())
        return f"{files}, with the what-if {changes}" if changes else files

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
        statuses = comparison.changed["status"].value_counts().sort(pl.col("status").replace_strict(_ORDER))
        counts = ", ".join(f"{count:,} {status}" for status, count in statuses.rows())
        counts = self._scenarios(1)[0].in_short if comparison.changed.height == 1 else counts
        tables = f" The {listed(comparison.tables_changed)} changed." if comparison.tables_changed else ""
        if len(comparison.table_changes) == 1:
            tables = f" In {table_entry(comparison.table_changes[0], self.words).in_short}."
        return f"{counts or 'no scenario changed'}, {comparison.unchanged:,} unchanged.{tables}"

    @property
    def headline(self) -> str:
        text = headline(self.comparison, self._scenarios(1), self.words)
        return text if self.moves is None else f"{text} {moves_sentence(self.moves)}"

    @cached_property
    def advice(self) -> list[str]:
        return new_advice(self.comparison)

    @property
    def remarks(self) -> list[str]:
        """The advice and the notes, for a format that lists them together."""
        return [*(f"Advice for {each}" for each in self.advice), *self.notes]

    @property
    def moves_listing(self) -> Listing | None:
        return None if self.moves is None or self.moves.is_empty() else moves_listing(self.moves)

    @property
    def totals(self) -> list[tuple[str, Field, Delta]]:
        """Each with its label, the cost first. An option has only the figure that the diff measures."""
        comparison, lines = self.comparison, []
        for option, totals in comparison.options.items():
            total_cost = self._cells(TOTAL_COST, totals[TOTAL_COST.name]) if TOTAL_COST.name in totals else None
            for name in sorted(totals, key=lambda name: (name != comparison.cost.name, name != TOTAL_COST.name)):
                is_repeated = name == COMPUTE_COST.name and self._cells(TOTAL_COST, totals[name]) == total_cost
                label = total_label(comparison, FIELDS[name]) + f": {option}" * bool(option)
                if name == comparison.measure.name if comparison.has_options else not is_repeated:
                    lines.append((label, FIELDS[name], totals[name]))
        return lines

    def _cells(self, field: Field, delta: Delta) -> list[str]:
        change = self.words.signed(field, delta.change) + self.words.in_percent(delta.percent) if delta.change else ""
        return [self.words.value(field, delta.old), self.words.value(field, delta.new), change]

    @property
    def totals_table(self) -> TextTable:
        rows = [[label, *self._cells(field, delta)] for label, field, delta in self.totals]
        title = "The whole plan" if self.comparison.after.complete else "The plan (incomplete)"
        return TextTable([title, "Old", "New", "Change"], rows, left=(0,))

    @cached_property
    def ranking(self) -> pl.Series:
        """The rows of the changes, in order. Cost comes before hours, since the two cannot be compared."""
        size = pl.col("change").abs().round_sig_figs(10)
        return self.comparison.changed.select(pl.arg_sort_by([size == 0, "measure", -size, "pair"])).to_series()

    def overview(self, most: int) -> TextTable:
        rows = [[entry.title, entry.status, entry.change, entry.edits] for entry in self.entries(most)]
        return TextTable(["Line", "Status", "Change", "Inputs"], rows, left=(0, 1, 3))

    def _scenarios(self, most: int) -> list[Entry]:
        return entries_of(self.comparison, self.comparison.changed[self.ranking.head(most)], self.words)

    @property
    def count(self) -> int:
        return len(self.comparison.table_changes) + self.comparison.changed.height + len(self.comparison.other_lines)

    def entries(self, most: int) -> list[Entry]:
        """The rows of other tables, the largest changes of scenarios, then other lines. None crowds the others out."""
        comparison, words = self.comparison, self.words
        others = itertools.islice(comparison.other_lines.items(), most // 3)
        lines = [line_entry(*key, comparison.measure, delta, words) for key, delta in others]
        room = max(most // 3, most - len(lines) - comparison.changed.height)
        tables = [table_entry(each, words) for each in comparison.table_changes[:room]]
        return [*tables, *self._scenarios(most - len(tables) - len(lines)), *lines]
