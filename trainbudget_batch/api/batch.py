"""tb.run"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from trainbudget_batch.api.files import Names, PathLike, Writable, bytes_writer, chosen, exit_code, paths_among
from trainbudget_batch.calculate.selection import Selection
from trainbudget_batch.compare.gate import Violation, check_limits
from trainbudget_batch.compare.policy import Limit, LimitValues, limits_from_options, read_policy
from trainbudget_batch.load import Loadable
from trainbudget_batch.load.document import Source
from trainbudget_batch.output.delivery import Writer
from trainbudget_batch.output.json.batch import batch_parts
from trainbudget_batch.output.terminal.batch import summary_lines
from trainbudget_batch.output.terminal.text import Style
from trainbudget_batch.output.terminal.working import working_lines
from trainbudget_batch.results.batch import TABLES, Results
from trainbudget_batch.results.overview import Overview, overview
from trainbudget_batch.results.working import detail_named
from trainbudget_batch.validate.scenario_file import ReadOptions, read_scenario_file

_TABLE_FORMATS = ("csv", "parquet")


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
    policy: PathLike | None = None,
) -> "Batch":
    """Reads and validates a path, a polars DataFrame or a list of dicts. Each keyword is the option of that name."""
    limits = limits_from_options(max=max, max_total=max_total)
    limits += read_policy(Source.at(policy)) if policy is not None else []
    selection = Selection(where, sort, top)
    file = read_scenario_file(source, ReadOptions(set or {}, column or {}, sheet, kind))
    return Batch(Results(file, selection), limits, strict, paths_among(source, policy))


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
        self.violations: list[Violation] = check_limits(results, limits)
        self.notes: list[str] = list(results.file.notes)
        if any(limit.is_on_increase for limit in limits):
            self.notes.append(
                "The policy's limits on an increase need an earlier file, so only `trainbudget diff` checks them."
            )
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

    def explain(self, name: str) -> str:
        """One scenario's working: each formula, with its numbers put in."""
        return "\n".join(working_lines(self._results, detail_named(self._results, name), Style()))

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

    def __str__(self) -> str:
        return "\n".join(self._summary(Style()))

    def _summary(self, style: Style) -> list[str]:
        return summary_lines(self._results, None if self._results.is_large else self._overview, style)

    @cached_property
    def _overview(self) -> Overview:
        return overview(self._results)

    def _json_parts(self) -> dict[str, Any]:
        return batch_parts(self._results, self.violations) | {"notes": self.notes}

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
        from trainbudget_batch.output.workbook.batch import write_batch_workbook

        return lambda file: write_batch_workbook(results, self._overview, self.violations, file)
