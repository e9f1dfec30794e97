"""tb.diff"""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl

from trainbudget_batch import problems as problem_frames
from trainbudget_batch.api.files import PathLike, Writable, bytes_writer, paths_among
from trainbudget_batch.api.files import exit_code as exit_code_for
from trainbudget_batch.compare import long_tables
from trainbudget_batch.compare.comparison import Comparison
from trainbudget_batch.compare.gate import Violation, check_limits
from trainbudget_batch.compare.increases import check_increases
from trainbudget_batch.compare.policy import Limit, LimitValues, limits_from_options, read_policy
from trainbudget_batch.compare.story import Story
from trainbudget_batch.errors import InputError
from trainbudget_batch.load import Loadable
from trainbudget_batch.load.document import Source
from trainbudget_batch.load.git import Commit
from trainbudget_batch.output.delivery import Writer
from trainbudget_batch.output.json.diff import diff_parts
from trainbudget_batch.output.markdown import diff_markdown
from trainbudget_batch.output.terminal.diff import diff_lines
from trainbudget_batch.output.terminal.text import Style
from trainbudget_batch.results.batch import Results
from trainbudget_batch.validate.scenario_file import ReadOptions, read_scenario_files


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
    policy: PathLike | None = None,
) -> "Diff":
    """Compares two sources by meaning, or one file with what it was at the git ref `against`."""
    inputs = paths_among(old, new, policy)
    if (new is None) == (against is None) or (against is not None and not paths_among(old)):
        raise InputError("diff takes two files, or one file and --against REF.")
    commit = Commit(against, inputs[0]) if against is not None else None
    sources = [commit.read(inputs[0]), old] if commit else [old, new]
    limits = limits_from_options(
        max=max, max_total=max_total, max_increase=max_increase, max_total_increase=max_total_increase
    )
    policy_limits, notes, warnings = _policy(Path(policy), commit) if policy is not None else ([], [], [])
    files = read_scenario_files(
        [each for each in sources if each is not None], ReadOptions(set or {}, column or {}, sheet, kind)
    )
    limits += policy_limits
    before = Results(files[0]) if len(files) > 1 else None
    comparison = Comparison(before, Results(files[-1]), [limit.field for limit in limits])
    notes += _notes(before, comparison.after)
    return Diff(comparison, limits, notes, warnings, strict=strict, fails_on_change=exit_code, inputs=inputs)


def _notes(before: Results | None, after: Results) -> list[str]:
    """What is new in how the file was read, such as a skipped row, which would otherwise look like a saving."""
    notes = [note for note in after.file.notes if not before or note not in before.file.notes]
    if before and before.kind != after.kind:
        notes.append(f"The kind was {before.kind} and is {after.kind}, so no totals are compared.")
    return notes


def _policy(path: Path, commit: Commit | None) -> tuple[list[Limit], list[str], list[pl.DataFrame]]:
    """Its limits, notes and warnings. It is read from the ref, so that a change cannot loosen its own limits."""
    here = Source.at(path)
    if commit is None:
        return read_policy(here), [], []
    if commit.inside(path) is None:
        return read_policy(here), [f"{here.name} lies outside the repository, so it counts as it is now."], []
    before = commit.read(path)
    if before is None:
        message = f"This policy is new since {commit.ref}, so the change sets its own limits. Review them too."
        return (
            read_policy(here),
            [],
            [problem_frames.problem("warning", message, count=0).with_columns(file=pl.lit(here.name))],
        )
    is_edited = not path.is_file() or before.read().split() != here.read().split()
    fate = "changed" if path.is_file() else "deleted"
    note = f"{here.name} was {fate}. The limits at {commit.ref} count until that is merged."
    return read_policy(before), [note] if is_edited else [], []


class Diff(Writable):
    _FORMATS = ("xlsx", "html", "json", "md")

    def __init__(
        self,
        comparison: Comparison,
        limits: Sequence[Limit],
        notes: list[str],
        warnings: list[pl.DataFrame],
        *,
        strict: bool,
        fails_on_change: bool,
        inputs: list[Path],
    ) -> None:
        before, after = comparison.before, comparison.after
        self._comparison, self._inputs, self._stem = comparison, inputs, f"{Path(after.file.name).stem}.diff"
        self.unchanged: int = comparison.unchanged
        self.violations: list[Violation] = [
            *check_limits(after, limits, comparison.new_side.stored),
            *check_increases(comparison, limits),
        ]
        own = pl.concat([after.problems.with_columns(file=pl.lit(after.file.name)), *warnings])
        self.problems: pl.DataFrame = pl.concat(
            [own, comparison.old_problems.with_columns(file=pl.lit((before or after).file.name))]
        )
        fails = bool(self.violations) or (fails_on_change and comparison.has_changes)
        # The old file's problems fail nothing, or the change that mends them could not pass.
        self.exit_code: int = exit_code_for(own, strict=strict, is_over_limit=fails)
        self._story = Story(comparison, self.violations, len(limits), self.problems, self.exit_code, notes)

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

    def __str__(self) -> str:
        return "\n".join(self._summary(Style()))

    def _summary(self, style: Style) -> list[str]:
        return diff_lines(self._story, style)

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
