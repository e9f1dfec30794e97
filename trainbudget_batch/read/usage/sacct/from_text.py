"""Cuts what sacct prints with -P, with -p or in fixed width into its columns, a block of lines at a time."""

import io
import re
from collections.abc import Iterator

import polars as pl

from trainbudget_batch import limits, progress
from trainbudget_batch.read.files.document import Source
from trainbudget_batch.read.usage.sacct import encoding_of, is_header, refusal, refuse_rows, split_header

_BLOCK_CHARACTERS = 8 * 1024**2
_REQUIRED = ("JobID", "JobName", "State", "Elapsed", "Start", "AllocTRES")
_READ = (*_REQUIRED, "JobIDRaw", "ElapsedRaw", "Account", "Cluster", "Timelimit", "TimelimitRaw")
_LINE = pl.col("line")
_NO_JOB = "This line has fewer values than the header has columns, or they do not follow the header."
_FREE_TEXT = {"jobname", "comment", "admincomment", "systemcomment", "constraints", "submitline", "workdir", "extra"}
_COMMA_LISTS = {"nodelist", "partition", "flags"}
_FORMS = {
    "jobid": r"[0-9][\w.+\[\],%-]*?",
    "jobidraw": r"[0-9][\w.+]*",
    "state": r"[A-Za-z_]+(?: by [0-9-]+)?",
    "elapsed": r"[0-9:.-]+",
    "alloctres": r"(?:[^=,\s]+=[\w.-]+,?)*?",
}


def text_rows(source: Source) -> Iterator[pl.DataFrame]:
    """The text of each column that is read, and the `number` of each line."""
    with io.TextIOWrapper(source.open(), encoding_of(source), errors="replace", newline="\n") as file:
        export = _Export(source, file)
        yield from export.delimited() if export.delimiter else export.fixed_width()


class _Export:
    def __init__(self, source: Source, file: io.TextIOWrapper) -> None:
        self.source, self.file, self.last_line = source, file, 1
        while not is_header(line := file.readline()) and line:
            if re.search(r"\d\d:\d\d.*\w=\d|\w=\d.*\d\d:\d\d", line):
                raise self._refusal("This job stands above the header.")
            self.last_line += 1
        self.header, (self.names, self.delimiter) = line.rstrip(), split_header(line)
        self.wanted = {column: self.names.index(column.lower()) for column in _READ if column.lower() in self.names}
        if missing := [column for column in _REQUIRED if self.wanted.keys().isdisjoint({column, f"{column}Raw"})]:
            raise self._refusal(f"The jobs cannot be counted without {', '.join(missing)}.")
        if self.delimiter == "," and sum("tres" in name for name in self.names) > 1:
            raise self._refusal("With commas as the delimiter, two lists of TRES run together.")
        self.free_text = _FREE_TEXT | (_COMMA_LISTS if self.delimiter == "," else set())

    def _refusal(self, cause: str) -> Exception:
        return refusal(self.source, cause, f"line {self.last_line}")

    def _blocks(self) -> Iterator[pl.DataFrame]:
        has_nodes, done = False, 0
        while text := self.file.read(_BLOCK_CHARACTERS) + self.file.readline():
            lines = pl.Series("line", [text.removesuffix("\n")]).str.split("\n").explode().str.strip_chars_end("\r")
            numbered = lines.to_frame().with_row_index("number", self.last_line + 1)
            self.last_line += len(lines)
            # The node ends a job's resources. A job that never started has none.
            has_nodes = has_nodes or "node=" in text
            is_short = "node=" not in lines[-1] and ("=" in lines[-1] or not re.search("PENDING|CANCELLED", lines[-1]))
            if has_nodes and is_short and self.names[-1] == "alloctres" and not text.endswith("\n"):
                raise self._refusal("The file ends in the middle of a job.")
            # Exports that were joined end to end repeat the header.
            yield numbered.filter(_LINE.str.strip_chars_end() != self.header)
            progress.report(f"Reading {self.source.name}", done := done + len(text), self.source.size)

    def delimited(self) -> Iterator[pl.DataFrame]:
        """sacct does not escape free text, so a value may hold the delimiter or a line break."""
        parts, id_at = pl.col("parts"), self.wanted.get("JobID", self.wanted.get("JobIDRaw", 0))
        has_id = parts.list.get(id_at, null_on_oob=True).str.contains(r"^\s*[0-9]")
        is_plain, is_whole = (parts.list.len() == len(self.names)) & has_id, _LINE.str.contains(self._pattern(".*"))
        fragments = pl.DataFrame(schema={"number": pl.UInt32, "line": pl.String})
        for block in self._blocks():
            lines = block.with_columns(parts=_LINE.str.split(self.delimiter)).with_columns(is_plain=is_plain)
            values = (parts.list.get(at, null_on_oob=True).alias(name) for name, at in self.wanted.items())
            rows = lines.select("number", *values).filter(lines["is_plain"])
            if (odd := block.filter(~lines["is_plain"])).height:
                rows = pl.concat([rows, self._by_pattern(odd.filter(is_whole))]).sort("number")
                fragments = pl.concat([fragments, odd.filter(~is_whole)])
                refuse_rows(self.source, fragments, pl.len() > limits.USAGE_JOBS, _NO_JOB)
            yield rows
        if fragments.height:
            yield self._rejoined(fragments)

    def _rejoined(self, fragments: pl.DataFrame) -> pl.DataFrame:
        """The jobs that line breaks had split."""
        run = (pl.col("number").diff() != 1).fill_null(True).cum_sum()
        runs = fragments.group_by(run.alias("run")).agg(pl.min("number"), _LINE.str.join("\n")).sort("number")
        one_job, damage = "(?m)" + self._pattern(".*?"), r"\S"
        if not self.free_text.isdisjoint([self.names[0], self.names[-1]]):
            # Free text at either end of a job spills into lines of its own, which do not look like part of a job.
            damage = rf"(?m)^{_FORMS['jobid']}{pl.escape_regex(self.delimiter)}|T\d\d:\d\d"
        refuse_rows(self.source, runs, _LINE.str.replace_all(one_job, "").str.contains(damage), _NO_JOB)
        return self._by_pattern(runs.with_columns(_LINE.str.extract_all(one_job)).explode("line").drop_nulls())

    def _by_pattern(self, lines: pl.DataFrame) -> pl.DataFrame:
        values = lines.select("number", _LINE.str.extract_groups(self._pattern(".*"))).unnest("line")
        return values.select("number", *self.wanted)

    def _pattern(self, other_text: str) -> str:
        """The columns of a known form show where free text ends. A job's name takes as little as it can."""
        plain = f"[^{pl.escape_regex(self.delimiter.strip(' ')[0])}\n]*"
        forms = _FORMS | dict.fromkeys(self.free_text, other_text) | {"jobname": ".*?"}
        values = [forms.get(name, plain) for name in self.names]
        for name, at in self.wanted.items():
            values[at] = f"(?<{name}>{values[at]})"
        return f"(?s)^{pl.escape_regex(self.delimiter).join(values)}$"

    def fixed_width(self) -> Iterator[pl.DataFrame]:
        """The dashes under the header give each column's place."""
        dashes, self.last_line = self.file.readline(), self.last_line + 1
        places = [found.span() for found in re.finditer("-+", dashes)]
        if re.search(r"[^-\s]", dashes) or len(places) != len(self.names):
            raise self._refusal("The dashes under the header are missing, so the columns cannot be told apart.")
        spans = {name: places[at] for name, at in self.wanted.items()}
        gaps = {edge for start, end in spans.values() for edge in (start - 1, end) if edge >= 0}
        is_askew = pl.any_horizontal(~_LINE.str.slice(gap, 1).is_in([" ", ""]) for gap in gaps)
        # sacct pads by bytes, so a name with accents takes fewer characters than its column has.
        characters = _LINE.str.len_chars().cast(pl.Int64)
        lacking = pl.when(characters < places[-1][1]).then(_LINE.str.len_bytes() - characters).otherwise(0)
        name_end = spans["JobName"][1] - lacking
        padded = _LINE.str.head(name_end) + pl.lit("").str.pad_end(lacking) + _LINE.str.slice(name_end)
        for block in self._blocks():
            lines = block.filter(_LINE.str.contains(r"[^\- ]"))
            lines = lines.with_columns(line=padded) if lines.select(lacking.sum()).item() else lines
            refuse_rows(self.source, lines, is_askew, "This line does not follow the header's columns.")
            values = (_LINE.str.slice(start, end - start).alias(name) for name, (start, end) in spans.items())
            rows = lines.select("number", *values)
            for name, (start, end) in spans.items():
                value = pl.col(name).str.strip_chars()
                is_cut = value.str.ends_with("+") & (value.str.len_bytes() >= end - start)
                if name not in ("Account", "Cluster", "Timelimit"):
                    refuse_rows(self.source, rows, is_cut, f"{name} is cut off, at {{}}.", name)
            yield rows
