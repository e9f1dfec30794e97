"""tb.diff"""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from trainbudget_batch.api.arguments import type_checked
from trainbudget_batch.api.chaining import Calculated
from trainbudget_batch.api.files import NOTEBOOK_ROWS, PathLike, Writable, paths_among
from trainbudget_batch.api.files import exit_code as exit_code_for
from trainbudget_batch.api.planning import AnySource, Request, Shared, as_file, json_of_run
from trainbudget_batch.compare import long_tables
from trainbudget_batch.compare.comparison import Comparison
from trainbudget_batch.compare.gate import check_increases, check_limits
from trainbudget_batch.compare.policy import LimitValues
from trainbudget_batch.compare.violations import Violation
from trainbudget_batch.errors import InputError
from trainbudget_batch.output.delivery import Writer
from trainbudget_batch.output.diff.entries import Wording
from trainbudget_batch.output.diff.story import Story
from trainbudget_batch.output.json.diff import diff_parts
from trainbudget_batch.output.markdown import diff_markdown
from trainbudget_batch.output.terminal.diff import diff_lines
from trainbudget_batch.output.terminal.text import Style
from trainbudget_batch.read.fields.overrides import with_what_if
from trainbudget_batch.read.files.git import Commit
from trainbudget_batch.results.batch import Results
from trainbudget_batch.schedule.moves import find_moves
from trainbudget_batch.schedule.snapshot import parse_snapshot


@type_checked
def diff(
    old: AnySource,
    new: AnySource | None = None,
    *,
    against: str | None = None,
    what_if: Mapping[str, object] | None = None,
    exit_code: bool = False,
    max_increase: LimitValues | None = None,
    max_total_increase: LimitValues | None = None,
    **keywords: Unpack[Shared],
) -> "Diff":
    """Compares two sources by meaning, or one file with what it was at the git ref `against`.

    `what_if` changes the new side as `set` would. With it, one source is compared with itself.
    """
    old, what_if = list(old) if isinstance(old, Iterator) else old, what_if or {}
    new = old if what_if and new is None and against is None else new
    inputs = paths_among(old, new)
    if (new is None) == (against is None) or (against is not None and not paths_among(old)):
        raise InputError("diff takes two files, or one file and --against REF or --what-if FIELD=VALUE.")
    commit = Commit(against, inputs[0]) if against is not None else None
    sources = [each for each in ([commit.read(inputs[0]), old] if commit else [old, new]) if each is not None]
    increases = {"max_increase": max_increase, "max_total_increase": max_total_increase}
    asked = Request({**keywords, **increases}, commit, may_be_empty=True)
    *earlier, after = _sides(asked, sources, what_if)
    before = next(iter(earlier), None)
    # The results that a run's JSON stores may be of another version, which is no part of a what-if on it.
    comparison = Comparison(before, after, [each.field for each in asked.limits], not (what_if and new is old))
    violations = [*check_limits(after, asked.limits), *check_increases(comparison, asked.limits)]
    notes = [*asked.policies.notes, *_notes(before, after)]
    if (mended := comparison.pairs["was_invalid"].sum()) and any(limit.is_on_increase for limit in asked.limits):
        notes.append(f"The limits on an increase leave out the scenarios that were invalid before: {mended:,}.")
    moves = _moves(*sources) if before and not what_if else None
    fails = bool(violations) or (exit_code and (comparison.has_changes or (moves is not None and moves.height > 0)))
    own = pl.concat([after.problems.with_columns(file=pl.lit(after.file.name)), *asked.policies.warnings])
    story = Story(
        comparison,
        Wording(comparison.currency),
        violations,
        limit_count=len(asked.limits),
        fails_on_change=exit_code,
        problems=pl.concat([own, *map(_errors_as_warnings, earlier)]),
        exit_code=exit_code_for(own, strict=asked.strict, is_over_limit=fails),
        notes=notes,
        what_if={name: "" if value is None else str(value) for name, value in what_if.items()},
        moves=moves,
    )
    return Diff(story, [*inputs, *asked.paths])


def _sides(asked: Request, sources: list[AnySource], what_if: Mapping[str, object]) -> list[Results]:
    changed = replace(asked.reading, overrides=with_what_if(asked.reading.overrides, what_if))
    sides = [*((each, asked.reading) for each in sources[:-1]), (sources[-1], changed)]
    if sources[0] is not sources[-1] and (isinstance(sources[0], Calculated) or json_of_run(sources[0])):
        # In a reforecast, --set says what has changed since the old plan was approved.
        overrides = {} if asked.given.keys() & {"from_", "as_of", "usage", "actuals"} else asked.reading.overrides
        sides[0] = sources[0], replace(asked.reading, overrides=overrides, exports=None, actuals=(), is_as_stored=True)
    known = [None if reading.overrides else asked.leaves_as_it_is(source) for source, reading in sides]
    unread = [side for side, results in zip(sides, known, strict=True) if results is None]
    read = iter(asked.results(unread, finds_fixes=False) if unread else ())
    return [results or next(read) for results in known]


def _errors_as_warnings(old: Results) -> pl.DataFrame:
    """The old file's errors fail nothing, or the change that corrects them could not pass."""
    return old.problems.filter(severity="error").with_columns(
        severity=pl.lit("warning"), message="In the old file: " + pl.col("message"), file=pl.lit(old.file.name)
    )


def _moves(*sides: Any) -> pl.DataFrame | None:
    """None unless both sides hold a schedule: a plan's JSON, or an earlier result."""
    if not all(map(_may_hold_schedule, sides)):
        return None
    old, new = (parse_snapshot(as_file(each, "")) for each in sides)
    return find_moves(old, new) if old and new and (old.schedule or new.schedule) else None


def _may_hold_schedule(side: AnySource) -> bool:
    if isinstance(side, Calculated):
        return bool(side._results.plan and side._results.plan.placing)
    return json_of_run(side) is not None


def _notes(before: Results | None, after: Results) -> list[str]:
    """What is new in how the file was read, such as a skipped row, which would otherwise look like a saving."""
    notes = [note for note in after.notes if not before or note not in before.notes]
    if before and before.kind != after.kind:
        notes.append(f"The kind was {before.kind} and is {after.kind}, so no totals are compared.")
    return notes


def _table(name: str) -> "cached_property[pl.DataFrame]":
    return cached_property(lambda found: long_tables.TABLES[name](found._comparison))


class Diff(Writable):
    _FORMATS = ("xlsx", "html", "json", "md")
    _TABLES = tuple(long_tables.TABLES)

    def __init__(self, story: Story, inputs: list[Path]) -> None:
        self._comparison, self._story, self._inputs = story.comparison, story, inputs
        self._stem = f"{Path(story.comparison.after.file.name).stem}.diff"
        self.unchanged: int = story.comparison.unchanged
        self.violations: list[Violation] = list(story.violations)
        self.problems: pl.DataFrame = story.problems
        self.moves: pl.DataFrame | None = story.moves
        self.notes: list[str] = list(story.notes)
        self.exit_code: int = story.exit_code

    changes, inputs, results, drivers = map(_table, ("changes", "inputs", "results", "drivers"))
    tables, other_lines, causes = map(_table, ("tables", "other_lines", "causes"))

    @property
    def advice(self) -> list[str]:
        """The advice that the new file draws and the old one did not."""
        return self._story.advice

    @property
    def totals(self) -> dict[str, dict[str, float | None]] | None:
        totals = self._comparison.totals
        return None if totals is None else {name: asdict(delta) for name, delta in totals.items()}

    def to_markdown(self) -> str:
        return diff_markdown(self._story)

    def __repr__(self) -> str:
        return f"<Diff {self._story.title()}: {self._story.tally}>"

    def _repr_html_(self) -> str:
        from trainbudget_batch.output.report.render import notebook_html

        story = self._story
        answer = f"{story.verdict}: {story.reason}", story.headline, f"{story.title()}: {story.tally}"
        return notebook_html(*answer, story.overview(NOTEBOOK_ROWS))

    def to_text(self, *, color: bool = False) -> str:
        return "\n".join(diff_lines(self._story, Style(color)))

    def _json_parts(self) -> dict[str, Any]:
        return diff_parts(self._story)

    def _writer(self, format: str, templates: PathLike | None) -> Writer:
        if format == "html":
            from trainbudget_batch.output.report.diff import diff_report

            return lambda file: file.write(diff_report(self._story, templates))
        if format == "xlsx":
            from trainbudget_batch.output.workbook.diff import write_diff_workbook

            return partial(write_diff_workbook, self._story)
        return self.write_json if format == "json" else lambda file: file.write(self.to_markdown().encode())
