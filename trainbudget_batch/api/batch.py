"""tb.run"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl

from trainbudget_batch import problems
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
from trainbudget_batch.api.policies import Policies, PolicyPaths
from trainbudget_batch.calculate.selection import Selection
from trainbudget_batch.compare.gate import Violation, check_limits
from trainbudget_batch.compare.policy import Limit, LimitValues, limits_from_options
from trainbudget_batch.load import Loadable
from trainbudget_batch.output.delivery import Writer
from trainbudget_batch.output.json.batch import batch_parts
from trainbudget_batch.output.json.document import document_text, rows_of
from trainbudget_batch.output.terminal.batch import check_lines, summary_lines
from trainbudget_batch.output.terminal.text import Style
from trainbudget_batch.output.terminal.working import working_lines, working_parts
from trainbudget_batch.output.violations import violations_of
from trainbudget_batch.results.batch import TABLES, Results
from trainbudget_batch.results.overview import Overview, overview
from trainbudget_batch.results.working import detail_named
from trainbudget_batch.validate.scenario_file import ReadOptions, read_scenario_file

_TABLE_FORMATS = ("csv", "parquet")


@type_checked
def run(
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
) -> "Batch":
    """Reads and validates a path, a polars DataFrame or a list of dicts. Each keyword is the option of that name."""
    limits = limits_from_options(split_names(require), max=max, max_total=max_total)
    policies = Policies(policy)
    limits += policies.limits
    selection = Selection(where, sort, top)
    keys = None if by is None else ",".join(split_names(by))
    file = read_scenario_file(source, ReadOptions(set or {}, column or {}, sheet, kind, by=keys, compare_by=compare_by))
    warnings = list(policies.warnings)
    if any(limit.is_on_increase for limit in limits):
        note = "The policy's limits on an increase need an earlier file, so only `trainbudget diff` checks them."
        file = replace(file, notes=(*file.notes, note))
        if all(limit.is_on_increase for limit in limits):
            warnings.append(problems.problem("warning", "No limit was checked: all are on an increase.", count=0))
    file = replace(file, problems=problems.combine([file.problems, *warnings]))
    return Batch(Results(file, selection), limits, strict, [*paths_among(source), *policies.paths])


class Batch(Writable):
    """A file's results. Tables are worked out on first use, and files are written a chunk at a time."""

    _FORMATS = ("xlsx", "html", "csv", "json", "parquet")

    def __init__(self, results: Results, limits: Sequence[Limit], strict: bool, inputs: list[Path]) -> None:
        self._results, self._inputs, self._stem = results, inputs, Path(results.file.name).stem
        self.title: str = results.title
        self.kind: str = results.kind
        self.currency: str = results.currency
        self.complete: bool = results.complete
        self.problems: pl.DataFrame = results.problems
        self.assumptions: list[dict[str, Any]] = results.assumptions
        self.violations: list[Violation] = violations_of(check_limits(results, limits), results.currency)
        self.headers: dict[str, str] = dict(results.file.headers)
        self.notes: list[str] = list(results.file.notes)
        self.exit_code: int = exit_code(results.problems, strict=strict, is_over_limit=bool(self.violations))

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
        shown = None if self._results.is_large else self._overview
        return "\n".join(summary_lines(self._results, shown, Style(color)))

    def verdict(self) -> str:
        """What `trainbudget check` prints."""
        return "\n".join(check_lines(self._results, self.violations, self.notes))

    @cached_property
    def _overview(self) -> Overview:
        return overview(self._results)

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

            return bytes_writer(lambda: batch_report(results, self._overview, self.violations, templates))
        results.refuse_if_large("JSON" if format == "json" else "a workbook")
        if format == "json":
            return self.write_json
        from trainbudget_batch.output.workbook.batch import batch_workbook

        # polars and zlib release the GIL, so a long sheet is packed while the report is made.
        return lambda file: partial(batch_workbook(results, self._overview, self.violations).write, file)
