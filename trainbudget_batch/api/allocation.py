"""tb.allocate"""

import datetime
import os
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl

from trainbudget_batch.allocation.plan import AllocationPlan
from trainbudget_batch.allocation.snapshot import read_snapshot
from trainbudget_batch.api.arguments import type_checked
from trainbudget_batch.api.files import Names, PathLike, Writable, bytes_writer, exit_code, paths_among, split_names
from trainbudget_batch.load import Loadable
from trainbudget_batch.load.document import Source
from trainbudget_batch.output import tables
from trainbudget_batch.output.allocation.story import AllocationStory
from trainbudget_batch.output.delivery import Writer
from trainbudget_batch.output.json.allocation import allocation_parts
from trainbudget_batch.output.terminal.allocation import allocation_lines
from trainbudget_batch.output.terminal.text import Style
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.overview import Overview, overview
from trainbudget_batch.validate.moments import read_moment
from trainbudget_batch.validate.scenario_file import ReadOptions, read_scenario_file
from trainbudget_batch.validate.usage.exports import read_exports


@type_checked
def allocate(
    source: Loadable,
    *,
    set: Mapping[str, object] | None = None,
    column: Mapping[str, str] | None = None,
    sheet: str | None = None,
    kind: str | None = None,
    strict: bool = False,
    time_limit: float = 20,
    from_: PathLike | None = None,
    as_of: str | float | datetime.date | None = None,
    enforce_quotas: bool = False,
    usage: PathLike | Sequence[PathLike] | None = None,
    by: Names | None = None,
) -> "Allocation":
    """Reads a source as a plan: its demand, its quotas and, if it has pools, its schedule.

    `from_` is the JSON of an approved allocation, whose runs move as little as they can. `as_of` is a date or a day.
    `usage` is one or more exports of sacct, or CSV files of name, date and GPU-hours.
    """
    approved = None if from_ is None else read_snapshot(Path(from_))
    today = None if as_of is None else read_moment(str(as_of), "--as-of")
    paths = [usage] if isinstance(usage, str | os.PathLike) else list(usage or ())
    exports = read_exports(list(map(Source.at, paths))) if paths else None
    keys = None if by is None else ",".join(split_names(by))
    file = read_scenario_file(
        source, ReadOptions(set or {}, column or {}, sheet, kind, allocates=True, exports=exports, as_of=today, by=keys)
    )
    plan = AllocationPlan(Results(file), time_limit, approved, today, enforce_quotas)
    return Allocation(plan, strict, paths_among(source, from_, *paths))


class Allocation(Writable):
    _FORMATS = ("xlsx", "html", "csv", "json", "parquet")

    def __init__(self, plan: AllocationPlan, strict: bool, inputs: list[Path]) -> None:
        self._plan, self._story, self._inputs = plan, AllocationStory(plan), inputs
        self._stem = f"{Path(plan.results.file.name).stem.removesuffix('.allocation')}.allocation"
        self.teams: pl.DataFrame = plan.teams
        self.accelerators: pl.DataFrame = plan.accelerators
        self.pools: pl.DataFrame = plan.pools
        self.schedule: pl.DataFrame = plan.schedule
        self.unscheduled: pl.DataFrame = self._story.unscheduled
        self.moves: pl.DataFrame | None = self._story.moves_frame
        self.quotas: pl.DataFrame = plan.quotas
        self.outages: pl.DataFrame = plan.outages
        self.reserves: pl.DataFrame = plan.reserves
        self.months: pl.DataFrame = plan.months
        self.spend: pl.DataFrame = plan.spend
        self.subtotals: pl.DataFrame = plan.results.subtotals.drop("number")
        self.usage: dict[str, Any] | None = plan.burn.summary if plan.burn else None
        self.problems: pl.DataFrame = self._story.problems
        self.totals: dict[str, float | None] | None = plan.results.totals
        self.assumptions: list[dict[str, Any]] = plan.results.assumptions
        self.headers: dict[str, str] = dict(plan.results.file.headers)
        self.notes: list[str] = list(plan.results.file.notes)
        self.optimal: bool = plan.optimal
        self.fits: bool = plan.fits
        self.complete: bool = plan.results.complete
        self.exit_code: int = exit_code(self.problems, strict=strict, is_over_limit=not plan.fits)

    @cached_property
    def scenarios(self) -> pl.DataFrame:
        return pl.concat(self._plan.results.table_chunks("scenarios"))

    def __repr__(self) -> str:
        return f"<Allocation {self._plan.results.title!r}: {self._story.verdict}>"

    def to_text(self, *, color: bool = False) -> str:
        return "\n".join(allocation_lines(self._story, self._overview, Style(color)))

    @cached_property
    def _overview(self) -> Overview:
        return overview(self._plan.results)

    def _json_parts(self) -> dict[str, Any]:
        return allocation_parts(self._story)

    def _writer(self, format: str, templates: PathLike | None) -> Writer:
        if format == "html":
            from trainbudget_batch.output.report.allocation import allocation_report

            return bytes_writer(lambda: allocation_report(self._story, self._overview, templates))
        if format == "xlsx":
            from trainbudget_batch.output.workbook.allocation import write_allocation_workbook

            return partial(write_allocation_workbook, self._story, self._overview)
        if format == "json":
            return self.write_json
        # The runs that are left out are listed too, so that the table cannot pass for the whole plan.
        runs = pl.concat(
            [
                self.schedule,
                self.unscheduled.select("name", "run", "team", "priority", "reason", *self._plan.labels.values()),
            ],
            how="diagonal",
        )
        return partial(
            tables.write_csv if format == "csv" else tables.write_parquet,
            iter([runs if self._plan.has_pools else self.scenarios]),
        )
