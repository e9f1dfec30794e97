"""tb.run and tb.allocate"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

import polars as pl

from trainbudget_batch.api import files
from trainbudget_batch.api.arguments import type_checked
from trainbudget_batch.api.chaining import Calculated
from trainbudget_batch.api.command_line import repeating
from trainbudget_batch.api.files import Names, PathLike, exit_code, paths_among, split_names
from trainbudget_batch.api.planning import AnySource, Request, Shared
from trainbudget_batch.calculate.selection import Selection
from trainbudget_batch.output.contents import Contents
from trainbudget_batch.output.delivery import Writer
from trainbudget_batch.output.json.batch import batch_parts
from trainbudget_batch.output.json.document import document_text, rows_of
from trainbudget_batch.output.listings import as_text
from trainbudget_batch.output.terminal.batch import check_lines, reading_lines, summary_lines
from trainbudget_batch.output.terminal.text import Style, one_line
from trainbudget_batch.results.batch import SWEEPS, Results
from trainbudget_batch.results.remarks import scope

if TYPE_CHECKING:
    from trainbudget_batch.compare.violations import Violation

_Value = TypeVar("_Value")


def _lazy(of: Callable[[Results], _Value]) -> "cached_property[_Value]":
    return cached_property(lambda batch: of(batch._results))


def _plan_table(name: str) -> "cached_property[pl.DataFrame]":
    return _lazy(lambda results: results.plan_table(name))


class Batch(Calculated):
    """A file's results. Tables are worked out on first use, and files are written a chunk at a time."""

    _FORMATS = ("xlsx", "html", "csv", "json", "parquet")
    _TABLES = (*SWEEPS, "ledger")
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
        selection = Selection(where, sort, top)
        (results,) = asked.results([(source, asked.reading)], selection, takes_sole_option=self._ALLOCATES)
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
        self.violations: list[Violation] = asked.violations(results)
        self.headers: dict[str, str] = dict(results.file.headers)
        self.notes: list[str] = results.notes
        self.fits: bool = results.plan is None or results.plan.fits
        self.optimal: bool = all(option.optimal for option in results.ranked)
        fails = bool(self.violations) or not self.fits
        self.exit_code: int = exit_code(results.problems, strict=asked.strict, is_over_limit=fails)

    teams, accelerators, quotas, outages = map(_plan_table, ("teams", "accelerators", "quotas", "outages"))
    schedule, unscheduled, reserves = map(_plan_table, ("schedule", "unscheduled", "reserves"))
    months, spend, budget = map(_plan_table, ("months", "spend", "budget"))

    sensitivity = _lazy(lambda results: pl.concat(results.table_chunks("sensitivity")))
    capacity = _lazy(lambda results: pl.concat(results.table_chunks("capacity")))
    history = _lazy(lambda results: results.file.history.runs if results.file.history else pl.DataFrame())
    pools = _lazy(lambda results: results.pools)
    commitment_curve = _lazy(lambda results: results.commitment_curve)
    subtotals = _lazy(lambda results: results.subtotals_with_ends.drop("number", strict=False))
    options = _lazy(lambda results: results.options_with_ends)
    moves = _lazy(lambda results: results.best.moves)
    usage = _lazy(lambda results: results.best.usage)
    totals = _lazy(lambda results: results.totals)

    @cached_property
    def _contents(self) -> Contents:
        return Contents(self._results)

    @cached_property
    def ledger(self) -> pl.DataFrame:
        from trainbudget_batch.ledger.tables import ledger_table

        return ledger_table(self._results.best.plan, self._results.label_columns)

    @property
    def risk(self) -> dict[str, Any] | None:
        """As in the JSON. With options, that of the best one."""
        outcome = self._results.risks.of(self._results.best) if self._results.ranked else None
        return outcome.record if outcome else None

    @type_checked
    def explain(self, name: str, *, json: bool = False, color: bool = False) -> str:
        """One scenario's working: each formula, with its numbers put in."""
        from trainbudget_batch.output.terminal.working import working_lines, working_parts
        from trainbudget_batch.results.working import detail_named

        detail = detail_named(self._results, name)
        if json:
            return document_text(working_parts(detail) | {"problems": rows_of([self.problems])})
        return "\n".join(working_lines(self._results, detail, Style(color)))

    def __repr__(self) -> str:
        return f"<Batch {self.title!r}: {self._results.valid_count:,} valid, {self.problems.height:,} problems>"

    def _repr_html_(self) -> str:
        from trainbudget_batch.output.report.render import notebook_html

        tables = (
            each if isinstance(each, str) else as_text(each, files.NOTEBOOK_ROWS) for each in self._contents.printed()
        )
        return notebook_html(f"{self.title}: {scope(self._results)}", *map(str, self._contents.short_answer), *tables)

    def to_text(self, *, color: bool = False) -> str:
        reading = reading_lines(self.headers, self.notes)
        return "\n".join([*summary_lines(self._contents, Style(color)), *([""] if reading else []), *reading])

    def verdict(self) -> str:
        """What `trainbudget check` prints."""
        why = [] if self.fits else [one_line(self._contents.misfit)]
        return "\n".join([*why, *check_lines(self._results, sum(each.count for each in self.violations))])

    def _json_parts(self) -> dict[str, Any]:
        return batch_parts(self._results, self.violations)

    def _chunks(self, table: str, format: str) -> Iterator[pl.DataFrame]:
        return self._results.table_chunks(table, format) if table != "ledger" else iter([self.ledger])

    def _report(self, templates: PathLike | None, call: dict[str, Any]) -> bytes:
        from trainbudget_batch.output.report.batch import batch_report

        return batch_report(self._contents, self.violations, call, templates, self._TEMPLATE)

    def _writer(self, format: str, templates: PathLike | None) -> Writer:
        results = self._results
        if format in files.TABLE_FORMATS:
            return self._table_writer("scenarios", format)
        if format == "html":
            return lambda file: file.write(self._report(templates, self._call))
        results.refuse_if_large("JSON" if format == "json" else "a workbook")
        if format == "json":
            return self.write_json
        from trainbudget_batch.output.workbook.batch import batch_workbook

        # polars and zlib release the GIL, so a long sheet is packed while the report is made.
        return lambda file: partial(batch_workbook(self._contents, self.violations).write, file)


class Allocation(Batch):
    """A file that is read as a plan. Its files are named `<stem>.allocation`, and its CSV lists the runs."""

    _ALLOCATES = True
    _TEMPLATE = "allocation.html"

    def __repr__(self) -> str:
        return f"<Allocation {self.title!r}: {self._contents.misfit or 'The plan fits.'}>"

    def _chunks(self, table: str, format: str) -> Iterator[pl.DataFrame]:
        if table != "scenarios" or not self._results.best.has_pools:
            return super()._chunks(table, format)
        # The runs that are left out are listed too, so that the table cannot pass for the whole plan.
        kept = ("^option$", "name", "run", "team", "priority", "reason", *self._results.best.labels.values())
        return iter([pl.concat([self.schedule, self.unscheduled.select(kept)], how="diagonal")])


run = Batch
allocate = Allocation
