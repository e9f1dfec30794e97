"""tb.run and tb.allocate"""

from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Unpack

import polars as pl

from trainbudget_batch.api.arguments import type_checked
from trainbudget_batch.api.chaining import Calculated
from trainbudget_batch.api.command_line import repeating
from trainbudget_batch.api.files import (
    TABLE_FORMATS,
    Names,
    PathLike,
    bytes_writer,
    exit_code,
    paths_among,
    split_names,
)
from trainbudget_batch.api.planning import AnySource, Request, Shared
from trainbudget_batch.calculate.selection import Selection
from trainbudget_batch.compare.gate import check_limits
from trainbudget_batch.compare.violations import Violation
from trainbudget_batch.errors import InputError
from trainbudget_batch.ledger.table import ledger_table
from trainbudget_batch.output.delivery import Writer
from trainbudget_batch.output.json.batch import batch_parts
from trainbudget_batch.output.json.document import document_text, rows_of
from trainbudget_batch.output.json.plan import plan_table
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.plan.verdict import misfit
from trainbudget_batch.output.terminal.batch import check_lines, reading_lines, summary_lines
from trainbudget_batch.output.terminal.plan import plan_lines
from trainbudget_batch.output.terminal.text import Style, one_line
from trainbudget_batch.output.terminal.working import working_lines, working_parts
from trainbudget_batch.results.batch import TABLES
from trainbudget_batch.results.overview import Overview, overview
from trainbudget_batch.results.working import detail_named


def _plan_table(name: str) -> "cached_property[pl.DataFrame]":
    return cached_property(lambda batch: plan_table(batch._story.results, name))


class Batch(Calculated):
    """A file's results. Tables are worked out on first use, and files are written a chunk at a time."""

    _FORMATS = ("xlsx", "html", "csv", "json", "parquet")
    _TABLES = (*TABLES[1:], "ledger")
    _ALLOCATES = False
    _TEMPLATE = "report.html"

    @type_checked
    def __init__(
        self,
        source: AnySource,
        *,
        where: str | None = None,
        sort: str | None = None,
        top: int | None = None,
        by: Names | None = None,
        **keywords: Unpack[Shared],
    ) -> None:
        """Reads a path, a dict shaped like the YAML, a DataFrame, a list of dicts or an earlier result."""
        asked = Request(keywords, allocates=self._ALLOCATES, by=None if by is None else ",".join(split_names(by)))
        (results,) = asked.results(
            [(source, asked.reading)], Selection(where, sort, top), takes_sole_option=self._ALLOCATES
        )
        asked.policies.add_remarks(results, asked.limits)
        self._results, self._inputs = results, [*paths_among(source), *asked.paths]
        self._stem = Path(results.file.name).stem
        if self._ALLOCATES:
            self._stem = f"{self._stem.removesuffix('.allocation')}.allocation"
        given = asked.given | {"where": where, "sort": sort, "top": top, "by": by}
        self._call = repeating(results.file.name, given, "allocate" if self._ALLOCATES else "run")
        self.title: str = results.title
        self.kind: str = results.kind
        self.currency: str = results.currency
        self.complete: bool = results.complete
        self.problems: pl.DataFrame = results.problems
        self.assumptions: list[dict[str, Any]] = results.assumptions
        self.violations: list[Violation] = check_limits(results, asked.limits)
        self.headers: dict[str, str] = dict(results.file.headers)
        self.notes: list[str] = results.notes
        self.fits: bool = results.plan is None or results.plan.fits
        self.optimal: bool = all(option.optimal for option in results.ranked)
        fails = bool(self.violations) or not self.fits
        self.exit_code: int = exit_code(results.problems, strict=asked.strict, is_over_limit=fails)

    teams, accelerators, quotas, outages = map(_plan_table, ("teams", "accelerators", "quotas", "outages"))
    schedule, unscheduled, reserves = map(_plan_table, ("schedule", "unscheduled", "reserves"))
    months, spend, budget = map(_plan_table, ("months", "spend", "budget"))

    @cached_property
    def _story(self) -> PlanStory:
        """Of the best option."""
        if not self._results.ranked:
            raise InputError(f"{self._results.file.name}: Only a plan has that table. Give kind='plan'.")
        return PlanStory(self._results)

    @cached_property
    def ledger(self) -> pl.DataFrame:
        return ledger_table(self._story.option.plan, self._results.label_columns)

    @property
    def moves(self) -> pl.DataFrame | None:
        return self._story.moves

    @property
    def usage(self) -> dict[str, Any] | None:
        return self._story.option.usage

    @cached_property
    def sensitivity(self) -> pl.DataFrame:
        return pl.concat(self._results.table_chunks("sensitivity"))

    @cached_property
    def capacity(self) -> pl.DataFrame:
        return pl.concat(self._results.table_chunks("capacity"))

    @property
    def history(self) -> pl.DataFrame:
        history = self._results.file.history
        return history.runs if history else pl.DataFrame()

    @property
    def totals(self) -> dict[str, float | None] | None:
        whole = self._results.whole_plan
        return self._results.risks.with_ends(whole, whole.sums) if whole else None

    @property
    def risk(self) -> dict[str, Any] | None:
        """As in the JSON. With options, that of the best one."""
        outcome = self._results.risks.of(self._results.ranked[0]) if self._results.ranked else None
        return outcome.record if outcome else None

    @property
    def pools(self) -> pl.DataFrame:
        return self._results.pools

    @property
    def commitment_curve(self) -> pl.DataFrame:
        return self._results.curve_table

    @property
    def subtotals(self) -> pl.DataFrame:
        return self._results.subtotals_with_ends.drop("number")

    @property
    def options(self) -> pl.DataFrame:
        return self._results.options_with_ends

    @type_checked
    def explain(self, name: str, *, json: bool = False, color: bool = False) -> str:
        """One scenario's working: each formula, with its numbers put in."""
        detail = detail_named(self._results, name)
        if json:
            return document_text(working_parts(detail) | {"problems": rows_of([self.problems])})
        return "\n".join(working_lines(self._results, detail, Style(color)))

    def __repr__(self) -> str:
        return f"<Batch {self.title!r}: {self._results.checked.valid_count:,} valid, {self.problems.height:,} problems>"

    def _repr_html_(self) -> str:
        from trainbudget_batch.output.notebook import batch_html

        return batch_html(self._results)

    def to_text(self, *, color: bool = False) -> str:
        results, style = self._results, Style(color)
        if results.plan:
            lines = plan_lines(self._story, style)
        else:
            lines = summary_lines(results, None if results.is_large else self._overview, style)
        reading = reading_lines(results.file.headers, self.notes)
        return "\n".join([*lines, *([""] if reading else []), *reading])

    def verdict(self) -> str:
        """What `trainbudget check` prints."""
        why = [] if self.fits else [one_line(misfit(self._story) or "")]
        return "\n".join([*why, *check_lines(self._results, self.violations, self.notes)])

    @cached_property
    def _overview(self) -> Overview:
        return self._story.overview if self._results.plan else overview(self._results)

    def _json_parts(self) -> dict[str, Any]:
        return batch_parts(self._results, self.violations)

    def _chunks(self, table: str, format: str) -> Iterator[pl.DataFrame]:
        return self._results.table_chunks(table, format) if table in TABLES else iter([self.ledger])

    def _report(self, templates: PathLike | None, call: dict[str, Any]) -> bytes:
        from trainbudget_batch.output.report.batch import batch_report

        return batch_report(self._results, self._overview, self.violations, call, templates, self._TEMPLATE)

    def _writer(self, format: str, templates: PathLike | None) -> Writer:
        results = self._results
        if format in TABLE_FORMATS:
            return self._table_writer("scenarios", format)
        if format == "html":
            return bytes_writer(lambda: self._report(templates, self._call))
        results.refuse_if_large("JSON" if format == "json" else "a workbook")
        if format == "json":
            return self.write_json
        from trainbudget_batch.output.workbook.batch import batch_workbook

        # polars and zlib release the GIL, so a long sheet is packed while the report is made.
        return lambda file: partial(batch_workbook(results, self._overview, self.violations).write, file)


class Allocation(Batch):
    """A file that is read as a plan. Its files are named `<stem>.allocation`, and its CSV lists the runs."""

    _ALLOCATES = True
    _TEMPLATE = "allocation.html"

    def __repr__(self) -> str:
        return f"<Allocation {self.title!r}: {misfit(self._story) or 'The plan fits.'}>"

    def _chunks(self, table: str, format: str) -> Iterator[pl.DataFrame]:
        if table != "scenarios" or not self._story.option.has_pools:
            return super()._chunks(table, format)
        # The runs that are left out are listed too, so that the table cannot pass for the whole plan.
        kept = ("^option$", "name", "run", "team", "priority", "reason", *self._story.option.labels.values())
        return iter([pl.concat([self.schedule, self.unscheduled.select(kept)], how="diagonal")])


run = Batch
allocate = Allocation
