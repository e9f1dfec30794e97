"""tb.diff"""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl

from trainbudget_batch.api.arguments import type_checked
from trainbudget_batch.api.files import Names, PathLike, Writable, bytes_writer, paths_among, split_names
from trainbudget_batch.api.files import exit_code as exit_code_for
from trainbudget_batch.api.policies import Policies, PolicyPaths
from trainbudget_batch.compare import long_tables
from trainbudget_batch.compare.comparison import Comparison
from trainbudget_batch.compare.gate import Violation, check_limits
from trainbudget_batch.compare.increases import check_increases
from trainbudget_batch.compare.outcome import Outcome
from trainbudget_batch.compare.policy import LimitValues, limits_from_options
from trainbudget_batch.errors import InputError
from trainbudget_batch.output.delivery import Writer
from trainbudget_batch.output.diff.story import Story
from trainbudget_batch.output.json.diff import diff_parts
from trainbudget_batch.output.markdown import diff_markdown
from trainbudget_batch.output.terminal.diff import diff_lines
from trainbudget_batch.output.terminal.text import Style
from trainbudget_batch.output.violations import violations_of
from trainbudget_batch.read.fields.overrides import with_what_if
from trainbudget_batch.read.files import Loadable
from trainbudget_batch.read.files.document import Source
from trainbudget_batch.read.files.git import Commit
from trainbudget_batch.resolve.scenario_file import ReadOptions, read_scenario_files
from trainbudget_batch.results.batch import Results
from trainbudget_batch.schedule.setting import PlanOptions


@type_checked
def diff(
    old: Loadable,
    new: Loadable | None = None,
    *,
    against: str | None = None,
    set: Mapping[str, object] | None = None,
    column: Mapping[str, str] | None = None,
    sheet: str | None = None,
    kind: str | None = None,
    strict: bool = False,
    exit_code: bool = False,
    max: LimitValues | None = None,
    max_total: LimitValues | None = None,
    max_increase: LimitValues | None = None,
    max_total_increase: LimitValues | None = None,
    require: Names = (),
    policy: PolicyPaths = None,
    what_if: Mapping[str, object] | None = None,
    compare_by: str | None = None,
) -> "Diff":
    """Compares two sources by meaning, or one file with what it was at the git ref `against`.

    `what_if` changes the new side as `set` would. With it, one source is compared with itself.
    """
    new = old if what_if and new is None and against is None else new
    inputs = paths_among(old, new)
    if (new is None) == (against is None) or (against is not None and not paths_among(old)):
        raise InputError("diff takes two files, or one file and --against REF or --what-if FIELD=VALUE.")
    commit = Commit(against, inputs[0]) if against is not None else None
    sources = [commit.read(inputs[0]), old] if commit else [old, new]
    limits = limits_from_options(
        split_names(require),
        max=max,
        max_total=max_total,
        max_increase=max_increase,
        max_total_increase=max_total_increase,
    )
    policies = Policies(policy, commit)
    limits += policies.limits
    options = ReadOptions(set or {}, column or {}, sheet, kind, may_be_empty=True, compare_by=compare_by)
    sides = [(each, options) for each in sources if each is not None]
    sides[-1] = (sides[-1][0], replace(options, overrides=with_what_if(options.overrides, what_if or {})))
    files = read_scenario_files(sides)
    if what_if and new is old:
        # The results that a run's JSON stores may be of another version, which is no part of the question.
        files[0] = replace(files[0], stored_results=None)
    placing = PlanOptions(finds_fixes=False)
    before, after = Results(files[0], None, placing) if len(files) > 1 else None, Results(files[-1], None, placing)
    comparison = Comparison(before, after, [limit.field for limit in limits])
    breaches = [*check_limits(after, limits), *check_increases(comparison, limits)]
    own = pl.concat([after.problems.with_columns(file=pl.lit(after.file.name)), *policies.warnings])
    notes = [*policies.notes, *_notes(before, after)]
    if (mended := comparison.pairs["was_invalid"].sum()) and any(limit.is_on_increase for limit in limits):
        notes.append(f"The limits on an increase leave out the scenarios that were invalid before: {mended:,}.")
    moves = _moves(*sources) if len(files) > 1 and not what_if else None
    fails = bool(breaches) or (exit_code and (comparison.has_changes or (moves is not None and moves.height > 0)))
    outcome = Outcome(
        comparison,
        violations=violations_of(breaches, comparison.currency),
        limit_count=len(limits),
        fails_on_change=exit_code,
        problems=pl.concat([own, comparison.old_problems.with_columns(file=pl.lit((before or after).file.name))]),
        # The old file's problems fail nothing, or the change that mends them could not pass.
        exit_code=exit_code_for(own, strict=strict, is_over_limit=fails),
        notes=notes,
        what_if=", ".join(f"{name}={value}" for name, value in (what_if or {}).items()) if new is old else "",
        moves=moves,
    )
    return Diff(outcome, [*inputs, *policies.paths])


def _moves(*sides: object) -> pl.DataFrame | None:
    """None unless both sides are the JSON of an allocation with pools."""
    files = [Source.at(each) if isinstance(each, str | os.PathLike) else each for each in sides]
    documents = [each for each in files if isinstance(each, Source) and each.name.lower().endswith(".json")]
    if len(documents) < len(sides):
        return None
    from trainbudget_batch.output.plan.moves import moves_frame
    from trainbudget_batch.schedule.calendar import Calendar
    from trainbudget_batch.schedule.moves import find_moves
    from trainbudget_batch.schedule.snapshot import parse_snapshot

    old, new = (parse_snapshot(each.read()) for each in documents)
    return (
        moves_frame(find_moves(old, new), new.reasons, Calendar(new.start_date))
        if old and new and (old.schedule or new.schedule)
        else None
    )


def _notes(before: Results | None, after: Results) -> list[str]:
    """What is new in how the file was read, such as a skipped row, which would otherwise look like a saving."""
    notes = [note for note in after.file.notes if not before or note not in before.file.notes]
    if before and before.kind != after.kind:
        notes.append(f"The kind was {before.kind} and is {after.kind}, so no totals are compared.")
    return notes


class Diff(Writable):
    _FORMATS = ("xlsx", "html", "json", "md")

    def __init__(self, outcome: Outcome, inputs: list[Path]) -> None:
        self._comparison, self._story, self._inputs = outcome.comparison, Story(**vars(outcome)), inputs
        self._stem = f"{Path(outcome.comparison.after.file.name).stem}.diff"
        self.unchanged: int = outcome.comparison.unchanged
        self.violations: list[Violation] = list(outcome.violations)
        self.problems: pl.DataFrame = outcome.problems
        self.moves: pl.DataFrame | None = outcome.moves
        self.notes: list[str] = list(outcome.notes)
        self.exit_code: int = outcome.exit_code

    @property
    def advice(self) -> list[str]:
        """The advice that the new file draws and the old one did not."""
        return self._story.advice

    @cached_property
    def changes(self) -> pl.DataFrame:
        """A row for each scenario that was added, removed, changed or renamed."""
        return long_tables.changes(self._comparison)

    @cached_property
    def inputs(self) -> pl.DataFrame:
        return long_tables.edited_inputs(self._comparison)

    @cached_property
    def results(self) -> pl.DataFrame:
        return long_tables.moved_results(self._comparison, self._comparison.fields)

    @cached_property
    def drivers(self) -> pl.DataFrame:
        return long_tables.drivers(self._comparison)

    @property
    def totals(self) -> dict[str, dict[str, float | None]] | None:
        totals = self._comparison.totals
        return None if totals is None else {name: dict(vars(delta)) for name, delta in totals.items()}

    def to_markdown(self) -> str:
        return diff_markdown(self._story)

    def __repr__(self) -> str:
        return f"<Diff {self._story.title}: {self._story.tally}>"

    def to_text(self, *, color: bool = False) -> str:
        return "\n".join(diff_lines(self._story, Style(color)))

    def _json_parts(self) -> dict[str, Any]:
        return diff_parts(self._story)

    def _writer(self, format: str, templates: PathLike | None) -> Writer:
        if format == "html":
            from trainbudget_batch.output.report.diff import diff_report

            return bytes_writer(partial(diff_report, self._story, templates))
        if format == "xlsx":
            from trainbudget_batch.output.workbook.diff import write_diff_workbook

            return partial(write_diff_workbook, self._story)
        return self.write_json if format == "json" else bytes_writer(lambda: self.to_markdown().encode())
