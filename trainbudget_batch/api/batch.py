"""tb.run and tb.allocate"""

import datetime
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import polars as pl

from trainbudget_batch.api.arguments import type_checked
from trainbudget_batch.api.files import (
    Names,
    PathLike,
    Writable,
    bytes_writer,
    chosen,
    exit_code,
    paths_among,
    split_names,
)
from trainbudget_batch.api.planning import Paths, PlanArguments
from trainbudget_batch.api.policies import Policies, PolicyPaths
from trainbudget_batch.calculate.selection import Selection
from trainbudget_batch.compare.gate import Violation, check_limits
from trainbudget_batch.compare.policy import LimitValues, limits_from_options
from trainbudget_batch.errors import InputError
from trainbudget_batch.output.delivery import Writer
from trainbudget_batch.output.json.batch import batch_parts
from trainbudget_batch.output.json.document import document_text, rows_of
from trainbudget_batch.output.plan.left_out import unscheduled_frame
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.plan.verdict import misfit
from trainbudget_batch.output.terminal.batch import check_lines, reading_lines, summary_lines
from trainbudget_batch.output.terminal.plan import plan_lines
from trainbudget_batch.output.terminal.text import Style, one_line
from trainbudget_batch.output.terminal.working import working_lines, working_parts
from trainbudget_batch.output.violations import violations_of
from trainbudget_batch.read.files import Loadable
from trainbudget_batch.resolve.scenario_file import ReadOptions, read_scenario_file
from trainbudget_batch.results.batch import TABLES
from trainbudget_batch.results.overview import Overview, overview
from trainbudget_batch.results.working import detail_named

_TABLE_FORMATS = ("csv", "parquet")


_Table = TypeVar("_Table")


class _OfPlan(Generic[_Table]):
    """An attribute that only a plan has."""

    def __init__(self, path: str) -> None:
        self._get = attrgetter(f"_story.{path}")

    def __get__(self, batch: "Batch | None", _: type) -> _Table:
        return cast(_Table, self if batch is None else self._get(batch))


class Batch(Writable):
    """A file's results. Tables are worked out on first use, and files are written a chunk at a time."""

    _FORMATS = ("xlsx", "html", "csv", "json", "parquet")
    _ALLOCATES = False
    _TEMPLATE = "report.html"

    @type_checked
    def __init__(
        self,
        source: Loadable,
        *,
        set: Mapping[str, object] | None = None,
        column: Mapping[str, str] | None = None,
        sheet: str | None = None,
        kind: str | None = None,
        where: str | None = None,
        sort: str | None = None,
        top: int | None = None,
        strict: bool = False,
        max: LimitValues | None = None,
        max_total: LimitValues | None = None,
        require: Names = (),
        policy: PolicyPaths = None,
        by: Names | None = None,
        compare_by: str | None = None,
        time_limit: float = 20,
        from_: PathLike | None = None,
        as_of: str | float | datetime.date | None = None,
        enforce_quotas: bool = False,
        usage: Paths = None,
    ) -> None:
        """Reads a path, a polars DataFrame or a list of dicts. Each keyword is the command's option of that name."""
        policies = Policies(policy)
        limits = [*limits_from_options(split_names(require), max=max, max_total=max_total), *policies.limits]
        asked = PlanArguments(time_limit, from_, as_of, enforce_quotas, usage)
        keys = None if by is None else ",".join(split_names(by))
        options = ReadOptions(set or {}, column or {}, sheet, kind, self._ALLOCATES, by=keys, compare_by=compare_by)
        file = policies.noted_in(read_scenario_file(source, asked.added_to(options)), limits)
        self._results = results = asked.results(file, Selection(where, sort, top))
        self._inputs, self._stem = [*paths_among(source), *asked.paths, *policies.paths], Path(file.name).stem
        self.title: str = results.title
        self.kind: str = results.kind
        self.currency: str = results.currency
        self.complete: bool = results.complete
        self.problems: pl.DataFrame = results.problems
        self.assumptions: list[dict[str, Any]] = results.assumptions
        self.violations: list[Violation] = violations_of(check_limits(results, limits), results.currency)
        self.headers: dict[str, str] = dict(file.headers)
        self.notes: list[str] = results.notes
        self.fits: bool = results.plan is None or results.plan.fits
        self.optimal: bool = all(option.optimal for option in results.ranked)
        fails = bool(self.violations) or not self.fits
        self.exit_code: int = exit_code(results.problems, strict=strict, is_over_limit=fails)

    teams = _OfPlan[pl.DataFrame]("option.teams")
    accelerators = _OfPlan[pl.DataFrame]("option.accelerators")
    quotas = _OfPlan[pl.DataFrame]("option.quotas")
    outages = _OfPlan[pl.DataFrame]("option.outages")
    schedule = _OfPlan[pl.DataFrame]("option.schedule")
    reserves = _OfPlan[pl.DataFrame]("option.reserves")
    months = _OfPlan[pl.DataFrame]("option.months")
    spend = _OfPlan[pl.DataFrame]("option.spend")
    moves = _OfPlan[pl.DataFrame | None]("moves")
    usage = _OfPlan[dict[str, Any] | None]("option.usage")

    @cached_property
    def _story(self) -> PlanStory:
        """Of the best option."""
        if not self._results.ranked:
            raise InputError(f"{self._results.file.name}: Only a plan has that table. Give kind='plan'.")
        return PlanStory(self._results)

    @cached_property
    def unscheduled(self) -> pl.DataFrame:
        return unscheduled_frame(self._story)

    @cached_property
    def scenarios(self) -> pl.DataFrame:
        return pl.concat(self._results.table_chunks("scenarios"))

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
        return self._results.totals

    @property
    def pools(self) -> pl.DataFrame:
        return self._results.pools

    @property
    def subtotals(self) -> pl.DataFrame:
        return self._results.subtotals.drop("number")

    @property
    def options(self) -> pl.DataFrame:
        return self._results.options_table

    @type_checked
    def explain(self, name: str, *, json: bool = False, color: bool = False) -> str:
        """One scenario's working: each formula, with its numbers put in."""
        detail = detail_named(self._results, name)
        if json:
            return document_text(working_parts(detail) | {"problems": rows_of([self.problems])})
        return "\n".join(working_lines(self._results, detail, Style(color)))

    @type_checked
    def write_all(
        self,
        output: PathLike = "reports",
        *,
        format: Names = "xlsx,html",
        force: bool = False,
        templates: PathLike | None = None,
        table: Names = (),
    ) -> list[Path]:
        """`table` adds sensitivity or capacity, as CSV unless the formats name Parquet."""
        formats = chosen(format, self._FORMATS, "--format")
        writers = [(each, self._writer(each, templates)) for each in formats]
        for name in chosen(table, TABLES[1:], "--table"):
            for each in [each for each in formats if each in _TABLE_FORMATS] or ["csv"]:
                writers.append((f"{name}.{each}", self._table_writer(name, each)))
        return self._deliver(output, writers, force)

    def __repr__(self) -> str:
        return f"<Batch {self.title!r}: {self._results.checked.valid_count:,} valid, {self.problems.height:,} problems>"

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

    def _table_writer(self, table: str, format: str) -> Writer:
        from trainbudget_batch.output import tables

        write = tables.write_csv if format == "csv" else tables.write_parquet
        return lambda file: write(self._results.table_chunks(table, f"Writing {format}"), file)

    def _writer(self, format: str, templates: PathLike | None) -> Writer:
        results = self._results
        if format in _TABLE_FORMATS:
            return self._table_writer("scenarios", format)
        if format == "html":
            from trainbudget_batch.output.report.batch import batch_report

            return bytes_writer(
                lambda: batch_report(results, self._overview, self.violations, templates, self._TEMPLATE)
            )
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

    def _deliver(self, output: PathLike, writers: Iterable[tuple[str, Writer]], force: bool) -> list[Path]:
        self._stem = f"{self._stem.removesuffix('.allocation')}.allocation"
        return super()._deliver(output, writers, force)

    def __repr__(self) -> str:
        return f"<Allocation {self.title!r}: {misfit(self._story) or 'The plan fits.'}>"

    def _writer(self, format: str, templates: PathLike | None) -> Writer:
        if format == "xlsx":
            from trainbudget_batch.output.workbook.allocation import write_allocation_workbook

            return partial(write_allocation_workbook, self._story, self._overview)
        if format not in _TABLE_FORMATS or not self._story.option.has_pools:
            return super()._writer(format, templates)
        from trainbudget_batch.output import tables

        # The runs that are left out are listed too, so that the table cannot pass for the whole plan.
        left_out = self.unscheduled.select(
            "name", "run", "team", "priority", "reason", *self._story.option.labels.values()
        )
        runs = pl.concat([self.schedule, left_out], how="diagonal")
        return partial(tables.write_csv if format == "csv" else tables.write_parquet, iter([runs]))


run = Batch
allocate = Allocation
