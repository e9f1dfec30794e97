"""Tells the output of Slurm's sacct from other files. The modules beside this one read it."""

import json
import re
from typing import Literal

import polars as pl

from trainbudget_batch.errors import InputError
from trainbudget_batch.read.files.document import Source

COMMAND = "sacct -a -X -D -P -S 2027-01-01 -o JobID,JobName,Account,State,Timelimit,Elapsed,Start,End,AllocTRES"
_HEADER_LINES = 20
"""A shell's prompt or a warning of sacct may stand above the header."""
_PEEK_BYTES = 64 * 1024
_OWN_COLUMNS = {"jobid", "jobidraw", "jobname", "alloctres", "elapsed", "elapsedraw", "alloccpus", "exitcode"}
_JSON_SIGNS = re.compile(r'"(?:allocation_nodes|derived_exit_code|tres|job_id|[sS]lurm)"\s*:')


def refusal(source: Source, cause: str, where: str = "") -> InputError:
    return source.error(f"{cause} Export the jobs again, with your first day after -S:\n  {COMMAND}", where)


def refuse_rows(source: Source, rows: pl.DataFrame, is_bad: pl.Expr, cause: str, column: str = "number") -> None:
    """Names the first bad row's line. Its value in `column` fills any {} in the cause."""
    if (bad := rows.filter(is_bad).head(1)).height:
        place = "job" if form_of(source) == "json" else "line"
        raise refusal(source, cause.format(f"{bad[column][0]!r:.80}"), f"{place} {bad['number'][0]}")


def encoding_of(source: Source) -> str:
    """PowerShell saves a command's output as UTF-16."""
    return json.detect_encoding(source.read(4))


def split_header(line: str) -> tuple[list[str], str]:
    """The names in lower case, and the delimiter after the first of them, which is empty for fixed width."""
    line = line.strip(" \r\n").lower()
    found = re.search(r"[^a-z0-9]+", line)
    delimiter = found[0] if found and found[0].strip(" ") else ""
    return [name.strip() for name in line.split(delimiter or None)], delimiter


def is_header(line: str) -> bool:
    """A plan may have labels such as JobID and Elapsed, but not in a row of nothing but sacct's one-word names."""
    names, delimiter = split_header(line)
    is_like_sacct = len(_OWN_COLUMNS.intersection(names)) > 1 and all(name.isalnum() for name in names if name)
    return is_like_sacct and (delimiter != "," or "alloctres" in names)


def form_of(source: Source) -> Literal["text", "json"] | None:
    start = source.read(_PEEK_BYTES).decode(encoding_of(source), errors="replace")
    if start.lstrip().startswith("{"):
        is_jobs = re.search(r'"jobs"\s*:\s*\[\s*[{\]]', start) and _JSON_SIGNS.search(start)
        return "json" if is_jobs and not re.search(r'"(?:scenarios|format_version)"\s*:', start) else None
    return "text" if any(map(is_header, start.split("\n")[:_HEADER_LINES])) else None
