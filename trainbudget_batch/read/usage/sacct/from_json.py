"""Gives `sacct --json` the columns of sacct's text. Its states and numbers differ between versions of Slurm."""

import json
from typing import Any

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.read.files.document import Source
from trainbudget_batch.read.usage.sacct import encoding_of, refusal

_COLUMNS = ("JobID", "JobIDRaw", "JobName", "Account", "Cluster", "State", "Start", "ElapsedRaw", "TimelimitRaw")
_NOT_SET = 0xFFFFFFFE
"""Slurm's NO_VAL, which older versions print as a number."""
_FLAGS_THAT_ARE_STATES = ("REQUEUED", "RESIZING")


def json_rows(source: Source) -> pl.DataFrame:
    if source.size > limits.USAGE_JSON_BYTES:
        limit = limits.USAGE_JSON_BYTES >> 20
        raise refusal(source, f"That is over the limit of {limit} MB of JSON. The same jobs are far smaller as text.")
    try:
        # Each job shrinks to a tuple as soon as it is parsed, so the whole tree is never held.
        export = json.loads(source.read().decode(encoding_of(source), errors="replace"), object_hook=_as_row_if_job)
        rows = pl.DataFrame(export["jobs"], dict.fromkeys((*_COLUMNS, "AllocTRES"), pl.String), orient="row")
    except json.JSONDecodeError as error:
        raise refusal(source, f"This JSON is cut off or damaged: {error.msg}.", f"line {error.lineno}") from None
    except (LookupError, TypeError, AttributeError, RecursionError, ValueError):
        raise refusal(source, "A job lacks one of job_id, name, state, time.elapsed, time.start and tres.") from None
    if errors := export.get("errors"):
        raise refusal(source, f"sacct reported an error, so jobs may be missing: {errors!r:.200}.")
    return rows.with_row_index("number", 1)


def _as_row_if_job(job: dict[str, Any]) -> Any:
    if "tres" not in job or "job_id" not in job:
        return job
    held = (
        f"{'/'.join(filter(None, [each['type'], each.get('name')]))}={_number(each['count']) or 0}"
        for each in job["tres"]["allocated"] or ()
    )
    names = (_printed_id(job), _number(job["job_id"]), job["name"], job.get("account"), job.get("cluster"))
    start, seconds, limit = map(_number, (job["time"]["start"], job["time"]["elapsed"], job["time"].get("limit")))
    times = (start, seconds if start else seconds or 0, limit)
    return tuple("" if each is None else str(each) for each in (*names, _state(job["state"]), *times, ",".join(held)))


def _number(value: Any) -> Any:
    if isinstance(value, dict):
        value = value["number"] if value.get("set", True) and not value.get("infinite") else None
    return None if value == _NOT_SET else value


def _state(state: Any) -> Any:
    current = state["current"] if isinstance(state, dict) else state
    names = [current] if isinstance(current, str) else current
    return next((name for name in names if name in _FLAGS_THAT_ARE_STATES), names[0])


def _printed_id(job: dict[str, Any]) -> Any:
    """As sacct prints it in text, so that a job that is in both forms counts once."""
    for group, index, sign in (("array", "task_id", "_"), ("het", "job_offset", "+")):
        part = job.get(group) or {}
        if (leader := _number(part.get("job_id"))) and (number := _number(part.get(index))) is not None:
            return f"{leader}{sign}{number}"
    return _number(job["job_id"])
