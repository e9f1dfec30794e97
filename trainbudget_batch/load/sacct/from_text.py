"""Reads what sacct prints with -P, with -p or in fixed width, a block of lines at a time."""

import io
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import polars as pl

from trainbudget_batch import limits, progress
from trainbudget_batch.load.document import Source
from trainbudget_batch.load.sacct import HEADER_LINES, encoding_of, is_header, refusal
from trainbudget_batch.load.sacct.jobs import JOBS, LATEST_START, LONGEST_SECONDS, MIG_PROFILE, MOST_GPUS

_BLOCK_CHARACTERS = 8 * 1024**2
_REQUIRED = ("JobID", "JobName", "State", "Elapsed", "Start", "AllocTRES")
_OPTIONAL = ("Account", "Cluster")
_FREE_TEXT = {"comment", "admincomment", "systemcomment", "constraints", "submitline", "workdir", "extra"}
_LINE, _TRES = pl.col("line"), pl.col("AllocTRES")
_ELAPSED = (
    r"^(?:(?:(?<days>[0-9]{1,6})-)?(?<hours>[0-9]{1,6}):)?(?<minutes>[0-9]{1,2}):(?<seconds>[0-9]{2})(?:\.[0-9]+)?$"
)
_WHOLE_TRES = r"^(?:[^=,\s]+=[0-9.\-]+[A-Za-z]?(?:,|$))*$"
_NO_TIME = ("Unknown", "None", "N/A", "", "0")


def read_text_jobs(source: Source) -> pl.DataFrame:
    binary = io.BytesIO(source.content) if isinstance(source.content, bytes) else source.content.open("rb")
    with io.TextIOWrapper(binary, encoding_of(source), errors="replace", newline="\n") as file:
        above = []
        for line in islice(iter(file.readline, ""), HEADER_LINES):
            above.append(line.rstrip())
            if is_header(line):
                break
        export = _Export(source, above)
        blocks, count, next_line = [], 0, len(above) + 1
        # polars releases the GIL, so one block's values are read while the next is split.
        with ThreadPoolExecutor(1) as beside:
            last = beside.submit(JOBS.to_frame)
            while text := file.read(_BLOCK_CHARACTERS) + file.readline():
                lines = pl.Series("line", [text.removesuffix("\n")]).str.split("\n").explode().to_frame()
                rows = export.job_rows(lines.with_row_index("number", next_line), ends_whole=text.endswith("\n"))
                count, next_line = count + rows.height, next_line + lines.height
                blocks.append(last.result())
                if count > limits.USAGE_JOBS:
                    raise refusal(source, f"That is over the limit of {limits.USAGE_JOBS:,} jobs. Take fewer days.")
                last = beside.submit(export.as_jobs, rows)
                progress.report(f"Reading {source.name}", binary.tell(), source.size)
    jobs = pl.concat([*blocks, last.result()])
    export.refuse_steps_without_job(jobs)
    return jobs


class _Export:
    def __init__(self, source: Source, above: list[str]) -> None:
        """`above` ends with the header."""
        self._source, self._header = source, above[-1]
        self._separator = next((each for each in "|;\t" if each in self._header), None)
        for number, line in enumerate(above[:-1], 1):
            if re.search(r"\d\d:\d\d.*\w=\d|\w=\d.*\d\d:\d\d", line):
                raise refusal(source, "This job stands above the header.", f"line {number}")
        names = [name.strip().lower() for name in self._header.split(self._separator)]
        self._count = len(names)
        self._has_other_text = not _FREE_TEXT.isdisjoint(names)
        self._elapsed_is_raw = "elapsed" not in names
        self._index = {
            column: names.index(name)
            for column in (*_REQUIRED, *_OPTIONAL)
            for name in (f"{column}raw".lower(), column.lower())
            if name in names
        }
        if missing := [column for column in _REQUIRED if column not in self._index]:
            raise refusal(source, f"The jobs cannot be counted without {', '.join(missing)}.", f"line {len(above)}")
        self._spans: list[tuple[int, int]] = []
        self._stepped: list[pl.DataFrame] = []
        self._has_nodes = False

    def _refuse(self, rows: pl.DataFrame, is_bad: pl.Expr, cause: str, column: str = "number") -> None:
        if not (bad := rows.filter(is_bad).head(1)).is_empty():
            raise refusal(self._source, cause.format(f"{bad[column][0]!r:.80}"), f"line {bad['number'][0]}")

    def job_rows(self, lines: pl.DataFrame, ends_whole: bool) -> pl.DataFrame:
        """The text of each column, for the lines that are jobs."""
        lines = lines.with_columns(_LINE.str.strip_chars_end("\r"))
        # Exports that were joined end to end repeat the header.
        lines = lines.filter(~_LINE.str.strip_chars_end().is_in(["", self._header]))
        if lines.is_empty():
            return lines
        rows = self._split(lines, self._separator) if self._separator else self._slice(lines)
        self._has_nodes = self._has_nodes or rows["AllocTRES"].str.contains("node=", literal=True).any()
        if not ends_whole and self._has_nodes and self._index["AllocTRES"] == self._count - 1:
            is_short = ~_TRES.str.contains("node=") & ((_TRES != "") | pl.col("Elapsed").str.contains("[1-9]"))
            self._refuse(rows.tail(1), is_short, "The file ends in the middle of a job.")
        is_step = pl.col("JobID").str.contains(".", literal=True)
        steps = rows.filter(is_step, _TRES.str.contains("gres/gpu", literal=True))
        steps = steps.select("number", id=pl.col("JobID").str.splitn(".", 2).struct[0])
        rows = rows.filter(~is_step)
        self._stepped.append(steps.filter(~pl.col("id").is_in(rows["JobID"].implode())))
        for column in _REQUIRED if self._spans else ():
            start, end = self._spans[self._index[column]]
            is_cut = pl.col(column).str.ends_with("+") & (pl.col(column).str.len_bytes() >= end - start)
            self._refuse(rows, is_cut, f"{column} is cut off, at {{}}.", column)
        return rows

    def refuse_steps_without_job(self, jobs: pl.DataFrame) -> None:
        if self._stepped and not (steps := pl.concat(self._stepped)).is_empty():
            cause = "This is a step of the job {}, which the file lacks. Steps do not show what their job held."
            self._refuse(steps, ~pl.col("id").is_in(jobs["id"].implode()), cause, "id")

    def _split(self, lines: pl.DataFrame, separator: str) -> pl.DataFrame:
        """sacct does not escape a separator in a name, so the columns after the name count from the end."""
        rows = lines.select("number", parts=_LINE.str.split(separator))
        parts, name_at = pl.col("parts"), self._index["JobName"]
        extra = parts.list.len().cast(pl.Int64) - self._count
        self._refuse(rows, extra < 0, "This line has fewer values than the header has columns.")
        if self._has_other_text:
            self._refuse(rows, extra > 0, f"A value holds a {separator}, and it is not clear which.")
        values = {name: parts.list.get(at if at < name_at else at - self._count) for name, at in self._index.items()}
        if rows.select(extra.max()).item():
            values["JobName"] = parts.list.slice(name_at, extra + 1).list.join(separator)
        return rows.select("number", *(value.str.strip_chars().alias(name) for name, value in values.items()))

    def _slice(self, lines: pl.DataFrame) -> pl.DataFrame:
        """The dashes under the header give each column's place."""
        if not self._spans:
            self._spans = [found.span() for found in re.finditer("-+", lines["line"][0])]
            cause = "The dashes under the header are missing, so the columns cannot be told apart."
            self._refuse(lines.head(1), _LINE.str.contains(r"[^\- ]") | (len(self._spans) != self._count), cause)
        lines = lines.filter(_LINE.str.contains(r"[^\- ]"))
        # sacct pads by bytes, so a name with accents takes fewer characters than its column has.
        characters = _LINE.str.len_chars().cast(pl.Int64)
        lines = lines.with_columns(
            shift=pl.when(characters < self._spans[-1][1]).then(_LINE.str.len_bytes() - characters).otherwise(0)
        )
        if lines["shift"].sum():
            end = self._spans[self._index["JobName"]][1] - pl.col("shift")
            padding = pl.lit("").str.pad_end(pl.col("shift"))
            lines = lines.with_columns(line=_LINE.str.head(end) + padding + _LINE.str.slice(end))
        spans = {name: self._spans[at] for name, at in self._index.items()}
        gaps = {edge for start, end in spans.values() for edge in (start - 1, end) if edge >= 0}
        is_askew = pl.any_horizontal(~_LINE.str.slice(gap, 1).is_in([" ", ""]) for gap in gaps)
        self._refuse(lines, is_askew, "This line does not follow the header's columns.")
        values = (
            _LINE.str.slice(start, end - start).str.strip_chars().alias(name) for name, (start, end) in spans.items()
        )
        return lines.select("number", *values)

    def as_jobs(self, rows: pl.DataFrame) -> pl.DataFrame:
        if rows.is_empty():
            return JOBS.to_frame()
        start, epoch = pl.col("Start"), pl.col("Start").cast(pl.Int64, strict=False)
        local = start.str.replace(" ", "T", literal=True).str.to_datetime("%Y-%m-%dT%H:%M:%S", strict=False)
        rows = rows.with_columns(
            seconds=self._seconds(rows["Elapsed"]),
            start=pl.when(~start.is_in(_NO_TIME)).then(pl.coalesce(epoch, local.dt.epoch("s"))),
        ).join(_holdings(rows["AllocTRES"]), on="AllocTRES", how="left", maintain_order="left")
        is_time = pl.col("start").is_between(0, LATEST_START) | start.is_in(_NO_TIME)
        is_whole = pl.col("is_list") & pl.col("gpus").is_between(0, MOST_GPUS)
        checks = {
            "JobID": (pl.col("JobID").str.contains(r"^[0-9]"), "is no job's id"),
            "Elapsed": (pl.col("seconds").is_between(0, LONGEST_SECONDS), "is no time such as 1-02:03:04"),
            "Start": (is_time, "is no time such as 2027-01-31T09:00:00 (unset SLURM_TIME_FORMAT)"),
            "AllocTRES": (is_whole, "is cut off, or is no list such as cpu=8,gres/gpu=1"),
            "State": (pl.col("State").str.contains(r"^[A-Za-z_]+(?: |$)"), "is cut off, or is no state"),
        }
        for column, (is_good, fault) in checks.items():
            self._refuse(rows, ~is_good.fill_null(False), f"{column} {{}} {fault}.", column)
        optional = {
            name.lower(): pl.col(name) if name in rows.columns else pl.lit(None, pl.String) for name in _OPTIONAL
        }
        jobs = rows.with_columns(
            id=_copied("JobID"),
            job=_copied("JobName"),
            state=pl.col("State").str.splitn(" ", 2).struct[0].str.to_uppercase(),
            is_utc=epoch.is_not_null(),
            **{name: pl.when(text != "").then(text + "") for name, text in optional.items()},
        )
        return jobs.select(JOBS.names()).cast(JOBS)

    def _seconds(self, elapsed: pl.Series) -> pl.Series:
        if self._elapsed_is_raw:
            return elapsed.cast(pl.Int64, strict=False)
        days, hours, minutes, seconds = elapsed.str.extract_groups(_ELAPSED).struct.unnest().cast(pl.Int64)
        return ((days.fill_null(0) * 24 + hours.fill_null(0)) * 60 + minutes) * 60 + seconds


def _copied(column: str) -> pl.Expr:
    """A slice of a line would keep its whole block in memory."""
    return pl.col(column) + ""


def _holdings(tres: pl.Series) -> pl.DataFrame:
    """What each distinct AllocTRES says.

    gres/gpu is the count. Typed entries, such as gres/gpu:h100, are parts of it, and count where it is absent.
    """
    plain = _TRES.str.extract(r"(?:^|,)gres/gpu=([^,]*)")
    entries = _TRES.str.extract_all(r"gres/gpu:[^=,]*=[^,]*")
    counts = entries.list.eval(pl.element().str.splitn("=", 2).struct[1].cast(pl.Int64, strict=False))
    typed = pl.when(counts.list.drop_nulls().list.len() == counts.list.len()).then(counts.list.sum())
    distinct = tres.unique().to_frame()
    return distinct.with_columns(
        gpus=pl.when(plain.is_null()).then(typed).otherwise(plain.cast(pl.Int64, strict=False)),
        is_list=_TRES.str.contains(_WHOLE_TRES),
        is_mig=_TRES.str.contains(f"gres/gpu:[^=,]*{MIG_PROFILE.pattern}"),
    )
