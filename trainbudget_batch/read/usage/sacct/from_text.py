"""Reads what sacct prints with -P, with -p or in fixed width, a block of lines at a time."""

import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice

import polars as pl

from trainbudget_batch import limits, progress
from trainbudget_batch.parallel import results_in_order
from trainbudget_batch.read.files.document import Source
from trainbudget_batch.read.usage.sacct import HEADER_LINES, encoding_of, is_header, refusal, refuse_rows, split_header
from trainbudget_batch.read.usage.sacct.jobs import HELD_RESOURCE, JOBS, LATEST_START, LONGEST_SECONDS
from trainbudget_batch.read.usage.sacct.lines import DelimitedLines, FixedWidthLines

_BLOCK_CHARACTERS = 8 * 1024**2
_REQUIRED = ("JobID", "JobName", "State", "Elapsed", "Start", "AllocTRES")
_OPTIONAL = ("JobIDRaw", "Account", "Cluster", "Timelimit")
_LINE, _TRES, _START = pl.col("line"), pl.col("AllocTRES"), pl.col("Start")
_DURATION = (
    r"^(?:(?:(?<days>[0-9]{1,6})-)?(?<hours>[0-9]{1,6}):)?(?<minutes>[0-9]{1,2}):(?<seconds>[0-9]{2})(?:\.[0-9]+)?$"
)
_WHOLE_TRES = r"^(?:[^=,\s]+=[0-9.\-]+[A-Za-z]?(?:,|$))*$"
_NO_TIME = ("Unknown", "None", "N/A", "", "0")


def read_text_jobs(source: Source) -> pl.DataFrame:
    binary = io.BytesIO(source.content) if isinstance(source.content, bytes) else source.content.open("rb")
    with io.TextIOWrapper(binary, encoding_of(source), errors="replace", newline="\n") as file:
        export = _Export(source, file)
        # polars releases the GIL, so one block's values are read while the next is split.
        jobs = pl.concat([JOBS.to_frame(), *results_in_order(export.tasks(binary.tell), threads=1)])
    export.refuse_steps_without_job(jobs)
    return jobs


class _Export:
    def __init__(self, source: Source, file: io.TextIOWrapper) -> None:
        self._source, self._file = source, file
        for number, line in enumerate(islice(iter(file.readline, ""), HEADER_LINES), 1):
            if is_header(line):
                break
            if re.search(r"\d\d:\d\d.*\w=\d|\w=\d.*\d\d:\d\d", line):
                raise refusal(source, "This job stands above the header.", f"line {number}")
        self._header, self._next_line = line.rstrip(), number + 1
        self._names, delimiter = split_header(line)
        wanted = {
            column: self._names.index(name)
            for column in (*_REQUIRED, *_OPTIONAL)
            for name in (f"{column}raw".lower(), column.lower())
            if name in self._names
        }
        if missing := [column for column in _REQUIRED if column not in wanted]:
            raise refusal(source, f"The jobs cannot be counted without {', '.join(missing)}.", f"line {number}")
        if delimiter == "," and sum("tres" in name for name in self._names) > 1:
            raise refusal(source, "With commas as the delimiter, two lists of TRES run together.", f"line {number}")
        self._lines: DelimitedLines | FixedWidthLines
        if delimiter:
            self._lines = DelimitedLines(source, self._names, wanted, delimiter)
        else:
            self._lines = FixedWidthLines(source, self._names, wanted, file.readline(), self._next_line)
            self._next_line += 1
        self._steps = [pl.DataFrame(schema={"number": pl.UInt32, "id": pl.String})]
        self._has_nodes = False

    def tasks(self, bytes_read: Callable[[], int]) -> Iterator[Callable[[], pl.DataFrame]]:
        """Cuts each block into columns, and yields the task of reading its values."""
        count = 0
        while text := self._file.read(_BLOCK_CHARACTERS) + self._file.readline():
            lines = pl.Series("line", [text.removesuffix("\n")]).str.split("\n").explode().str.strip_chars_end("\r")
            numbered = lines.to_frame().with_row_index("number", self._next_line)
            self._next_line += len(lines)
            # Exports that were joined end to end repeat the header.
            rows = self._lines.cut(numbered.filter(_LINE.str.strip_chars_end() != self._header))
            rows = self._without_steps(rows, ends_whole=text.endswith("\n"))
            count += rows.height
            if count > limits.USAGE_JOBS:
                raise refusal(self._source, f"That is over the limit of {limits.USAGE_JOBS:,} jobs. Take fewer days.")
            yield partial(self._as_jobs, rows)
            progress.report(f"Reading {self._source.name}", bytes_read(), self._source.size)
        if isinstance(self._lines, DelimitedLines) and self._lines.fragments.height:
            yield partial(self._as_jobs, self._without_steps(self._lines.rejoined(), ends_whole=True))

    def _without_steps(self, rows: pl.DataFrame, ends_whole: bool) -> pl.DataFrame:
        rows = rows.with_columns(pl.exclude("number").str.strip_chars())
        self._has_nodes = self._has_nodes or rows["AllocTRES"].str.contains("node=", literal=True).any()
        if not ends_whole and self._has_nodes and self._names[-1] == "alloctres":
            is_short = ~_TRES.str.contains("node=") & ((_TRES != "") | pl.col("Elapsed").str.contains("[1-9]"))
            refuse_rows(self._source, rows.tail(1), is_short, "The file ends in the middle of a job.")
        is_step = pl.col("JobID").str.contains(".", literal=True)
        steps = rows.filter(is_step, _TRES.str.contains("gres/gpu", literal=True))
        steps = steps.select("number", id=pl.col("JobID").str.splitn(".", 2).struct[0])
        rows = rows.filter(~is_step)
        self._steps.append(steps.filter(~pl.col("id").is_in(rows["JobID"].implode())))
        return rows

    def refuse_steps_without_job(self, jobs: pl.DataFrame) -> None:
        if (steps := pl.concat(self._steps)).height:
            ids = jobs["id"].fill_null(jobs["raw_id"])
            cause = "This is a step of the job {}, which the file lacks. Steps do not show what their job held."
            refuse_rows(self._source, steps, ~pl.col("id").is_in(ids.implode()), cause, "id")

    def _as_jobs(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.with_columns(pl.lit(None, pl.String).alias(name) for name in _OPTIONAL if name not in rows.columns)
        epoch = _START.cast(pl.Int64, strict=False)
        # The time before an offset such as +0100 is on the cluster's own clock, whose days are the plan's.
        local = _START.str.head(19).str.replace(" ", "T", literal=True).str.to_datetime("%FT%T", strict=False)
        resources = rows.select(_TRES.unique()).with_columns(
            held=_TRES.str.extract_all(rf"\b{HELD_RESOURCE}=[^,]*").list.join(","),
            is_list=_TRES.str.contains(_WHOLE_TRES),
        )
        rows = rows.with_columns(
            seconds=self._seconds(rows["Elapsed"], raw_unit=1),
            limit=self._seconds(rows["Timelimit"], raw_unit=60),
            start=pl.when(~_START.is_in(_NO_TIME)).then(pl.coalesce(epoch, local.dt.epoch("s"))),
        ).join(resources, on="AllocTRES", how="left", maintain_order="left")
        is_time = pl.col("start").is_between(0, LATEST_START) | _START.is_in(_NO_TIME)
        is_whole = pl.col("is_list") & pl.col("held").str.contains(r"^(?:[^=]+=[0-9]{1,6}(?:,|$))*$")
        checks = {
            "JobID": (pl.col("JobID").str.contains(r"^[0-9]"), "is not a job's id"),
            "Elapsed": (pl.col("seconds").is_between(0, LONGEST_SECONDS), "is not a time such as 1-02:03:04"),
            "Start": (is_time, "is not a time such as 2027-01-31T09:00:00 (unset SLURM_TIME_FORMAT)"),
            "AllocTRES": (is_whole, "is cut off, or is not a list such as cpu=8,gres/gpu=1"),
            "State": (pl.col("State").str.contains(r"^[A-Za-z_]+(?: |$)"), "is cut off, or is not a state"),
        }
        for column, (is_good, fault) in checks.items():
            refuse_rows(self._source, rows, ~is_good.fill_null(False), f"{column} {{}} {fault}.", column)
        jobs = rows.with_columns(
            id=_copied("JobID") if "jobid" in self._names else None,
            raw_id=_copied("JobIDRaw"),
            job=_copied("JobName"),
            account=_copied("Account"),
            cluster=_copied("Cluster"),
            state=pl.col("State").str.splitn(" ", 2).struct[0].str.to_uppercase(),
            is_utc=epoch.is_not_null() | _START.str.ends_with("Z"),
        )
        return jobs.select(JOBS.names()).cast(JOBS)

    def _seconds(self, times: pl.Series, raw_unit: int) -> pl.Series:
        """ElapsedRaw is in seconds, and TimelimitRaw in minutes."""
        if times.name.lower() not in self._names:
            return times.cast(pl.Int64, strict=False) * raw_unit
        days, hours, minutes, seconds = times.str.extract_groups(_DURATION).struct.unnest().cast(pl.Int64)
        return ((days.fill_null(0) * 24 + hours.fill_null(0)) * 60 + minutes) * 60 + seconds


def _copied(column: str) -> pl.Expr:
    """Null if blank. The text is copied, since a slice of a line would keep its whole block in memory."""
    return pl.when(pl.col(column) != "").then(pl.col(column) + "")
