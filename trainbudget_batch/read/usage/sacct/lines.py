"""Cuts sacct's lines into the text of each column: at a delimiter, or at fixed widths."""

import re

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.read.files.document import Source
from trainbudget_batch.read.usage.sacct import refuse_rows

_LINE = pl.col("line")
_NO_JOB = "This line has fewer values than the header has columns, or they do not follow the header."
_FREE_TEXT = {"comment", "admincomment", "systemcomment", "constraints", "submitline", "workdir", "extra"}
_COMMA_LISTS = {"nodelist", "partition", "flags"}
_FORMS = {
    "jobid": r"[0-9][\w.+\[\],%-]*?",
    "jobidraw": r"[0-9][\w.+]*",
    "state": r"[A-Za-z_]+(?: by [0-9-]+)?",
    "elapsed": r"[0-9:.-]+",
    "alloctres": r"(?:[^=,\s]+=[\w.-]+,?)*?",
}


class DelimitedLines:
    """sacct does not escape free text, so a value may hold the delimiter or a line break."""

    def __init__(self, source: Source, names: list[str], wanted: dict[str, int], delimiter: str) -> None:
        self._source, self._names, self._wanted, self._delimiter = source, names, wanted, delimiter
        self._free_text = {"jobname"} | _FREE_TEXT | (_COMMA_LISTS if delimiter == "," else set())
        self.fragments = pl.DataFrame(schema={"number": pl.UInt32, "line": pl.String})
        """The lines that are no whole job by themselves."""

    def cut(self, lines: pl.DataFrame) -> pl.DataFrame:
        parts = pl.col("parts")
        lines = lines.with_columns(parts=_LINE.str.split(self._delimiter))
        has_id = parts.list.get(self._wanted["JobID"], null_on_oob=True).str.contains(r"^\s*[0-9]")
        is_plain = (parts.list.len() == len(self._names)) & has_id
        if (odd := lines.filter(~is_plain)).height:
            lines = lines.filter(is_plain)
        rows = lines.select("number", *(parts.list.get(at).alias(name) for name, at in self._wanted.items()))
        if odd.is_empty():
            return rows
        is_whole = _LINE.str.contains(self._pattern(".*"))
        self.fragments = pl.concat([self.fragments, odd.filter(~is_whole).drop("parts")])
        refuse_rows(self._source, self.fragments, pl.len() > limits.USAGE_JOBS, _NO_JOB)
        return pl.concat([rows, self._by_pattern(odd.filter(is_whole))]).sort("number")

    def rejoined(self) -> pl.DataFrame:
        """The jobs that line breaks had split into fragments."""
        run = (pl.col("number").diff() != 1).fill_null(True).cum_sum()
        runs = self.fragments.group_by(run.alias("run")).agg(pl.min("number"), _LINE.str.join("\n")).sort("number")
        one_job = "(?m)" + self._pattern(".*?")
        left_over = _LINE.str.replace_all(one_job, "")
        is_damaged = left_over.str.contains(r"\S")
        if not self._free_text.isdisjoint([self._names[0], self._names[-1]]):
            # Free text at either end of a job spills into lines of its own, which do not look like part of a job.
            is_damaged = left_over.str.contains(rf"(?m)^{_FORMS['jobid']}{pl.escape_regex(self._delimiter)}|T\d\d:\d\d")
        refuse_rows(self._source, runs, is_damaged, _NO_JOB)
        return self._by_pattern(runs.with_columns(_LINE.str.extract_all(one_job)).explode("line").drop_nulls())

    def _by_pattern(self, lines: pl.DataFrame) -> pl.DataFrame:
        values = lines.select("number", _LINE.str.extract_groups(self._pattern(".*"))).unnest("line")
        return values.select("number", *self._wanted)

    def _pattern(self, other_text: str) -> str:
        """The columns of a known form show where free text ends. A job's name takes as little as it can."""
        plain = f"[^{pl.escape_regex(self._delimiter.strip(' ')[0])}\n]*"
        forms = _FORMS | dict.fromkeys(self._free_text, other_text) | {"jobname": ".*?"}
        values = [forms.get(name, plain) for name in self._names]
        for name, at in self._wanted.items():
            values[at] = f"(?<{name}>{values[at]})"
        return f"(?s)^{pl.escape_regex(self._delimiter).join(values)}$"


class FixedWidthLines:
    """The dashes under the header give each column's place."""

    def __init__(self, source: Source, names: list[str], wanted: dict[str, int], dashes: str, number: int) -> None:
        spans = [found.span() for found in re.finditer("-+", dashes)]
        is_missing = _LINE.str.contains(r"[^\-\s]") | (len(spans) != len(names))
        cause = "The dashes under the header are missing, so the columns cannot be told apart."
        refuse_rows(source, pl.DataFrame({"number": number, "line": dashes}), is_missing, cause)
        self._source, self._width = source, spans[-1][1]
        self._spans = {name: spans[at] for name, at in wanted.items()}

    def cut(self, lines: pl.DataFrame) -> pl.DataFrame:
        lines = lines.filter(_LINE.str.contains(r"[^\- ]"))
        # sacct pads by bytes, so a name with accents takes fewer characters than its column has.
        characters = _LINE.str.len_chars().cast(pl.Int64)
        lines = lines.with_columns(
            shift=pl.when(characters < self._width).then(_LINE.str.len_bytes() - characters).otherwise(0)
        )
        if lines["shift"].sum():
            name_end = self._spans["JobName"][1] - pl.col("shift")
            padding = pl.lit("").str.pad_end(pl.col("shift"))
            lines = lines.with_columns(line=_LINE.str.head(name_end) + padding + _LINE.str.slice(name_end))
        gaps = {edge for start, end in self._spans.values() for edge in (start - 1, end) if edge >= 0}
        is_askew = pl.any_horizontal(~_LINE.str.slice(gap, 1).is_in([" ", ""]) for gap in gaps)
        refuse_rows(self._source, lines, is_askew, "This line does not follow the header's columns.")
        values = (_LINE.str.slice(start, end - start).alias(name) for name, (start, end) in self._spans.items())
        rows = lines.select("number", *values)
        for name, (start, end) in self._spans.items():
            value = pl.col(name).str.strip_chars()
            is_cut = value.str.ends_with("+") & (value.str.len_bytes() >= end - start)
            if name not in ("Account", "Cluster", "Timelimit"):
                refuse_rows(self._source, rows, is_cut, f"{name} is cut off, at {{}}.", name)
        return rows
