"""Tells the output of Slurm's sacct from other files. The modules beside this one read it."""

import json
import re
from typing import Literal

from trainbudget_batch.errors import InputError
from trainbudget_batch.load.document import Source

COMMAND = "sacct -a -X -D -P -S 2027-01-01 -o JobID,JobName,Account,State,Elapsed,Start,End,AllocTRES"
HEADER_LINES = 20
"""A shell's prompt or a warning of sacct may stand above the header."""
_PEEK_BYTES = 64 * 1024
_OWN_COLUMNS = {"jobid", "jobidraw", "jobname", "alloctres", "elapsed", "elapsedraw", "alloccpus", "exitcode"}
_JSON_SIGNS = re.compile(r'"(?:allocation_nodes|derived_exit_code|tres|job_id|[sS]lurm)"\s*:')


def refusal(source: Source, cause: str, where: str = "") -> InputError:
    return source.error(f"{cause} Export the jobs again, with your first day after -S:\n  {COMMAND}", where)


def encoding_of(source: Source) -> str:
    """PowerShell saves a command's output as UTF-16."""
    return json.detect_encoding(source.read(4))


def start_of(source: Source) -> str:
    return source.read(_PEEK_BYTES).decode(encoding_of(source), errors="replace")


def is_header(line: str) -> bool:
    """A plan may have labels such as JobID and Elapsed, but not in a row of nothing but sacct's one-word names."""
    names = set(re.split(r"[\s|;]+", line.strip().lower())) - {""}
    return len(names & _OWN_COLUMNS) > 1 and all(map(str.isalnum, names))


def form_of(source: Source) -> Literal["text", "json"] | None:
    start = start_of(source)
    if start.lstrip().startswith("{"):
        is_jobs = re.search(r'"jobs"\s*:\s*\[\s*[{\]]', start) and _JSON_SIGNS.search(start)
        return "json" if is_jobs and not re.search(r'"(?:scenarios|format_version)"\s*:', start) else None
    return "text" if any(map(is_header, start.split("\n")[:HEADER_LINES])) else None
