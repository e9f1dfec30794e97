"""Reads `sacct --json`, whose states and numbers have changed shape from one version of Slurm to the next."""

import json
import re
from typing import Any

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.read.files.document import Source
from trainbudget_batch.read.usage.sacct import encoding_of, refusal
from trainbudget_batch.read.usage.sacct.jobs import HELD_RESOURCE, JOBS, LATEST_START, LONGEST_SECONDS, MOST_GPUS

_NOT_SET = 0xFFFFFFFE
"""Slurm's NO_VAL, which older versions print as a number."""
_INFINITE = 0xFFFFFFFF
_FLAGS_THAT_ARE_STATES = ("REQUEUED", "RESIZING")


def read_json_jobs(source: Source) -> pl.DataFrame:
    if source.size > limits.USAGE_JSON_BYTES:
        limit = limits.USAGE_JSON_BYTES // 1024**2
        raise refusal(source, f"That is over the limit of {limit} MB of JSON. The same jobs are far smaller as text.")
    try:
        # Each job shrinks to a tuple as soon as it is parsed, so the whole tree is never held.
        export = json.loads(source.read().decode(encoding_of(source), errors="replace"), object_hook=_as_row_if_job)
        jobs, errors = export["jobs"], export.get("errors")
    except json.JSONDecodeError as error:
        raise refusal(source, f"This JSON is cut off or damaged: {error.msg}.", f"line {error.lineno}") from None
    except (KeyError, RecursionError, ValueError):
        raise refusal(source, "This is not the JSON of sacct.") from None
    if errors:
        raise refusal(source, f"sacct reported an error, so jobs may be missing: {errors!r:.200}.")
    for number, job in enumerate(jobs, 1):
        if not isinstance(job, tuple):
            cause = "This job lacks one of job_id, name, state, time.elapsed, time.start and tres.allocated."
            raise refusal(source, cause, f"job {number}")
    return pl.DataFrame(jobs, JOBS, orient="row")


def _as_row_if_job(found: dict[str, Any]) -> Any:
    if "tres" not in found or "job_id" not in found:
        return found
    try:
        return _row(found)
    except (KeyError, IndexError, TypeError, AttributeError, ValueError):
        return None


def _row(job: dict[str, Any]) -> tuple[Any, ...]:
    counts = {
        "/".join(filter(None, [each["type"], each.get("name")])): each["count"]
        for each in job["tres"]["allocated"] or ()
    }
    held = (f"{name}={_number(counts[name], MOST_GPUS) or 0}" for name in counts if re.fullmatch(HELD_RESOURCE, name))
    start, seconds = _number(job["time"]["start"], LATEST_START), _number(job["time"]["elapsed"], LONGEST_SECONDS)
    if seconds is None and start:
        raise ValueError("A job that started has no elapsed time.")
    return (
        _printed_id(job),
        str(_number(job["job_id"])),
        str(job["name"] or "") or None,
        str(job.get("account") or "") or None,
        _state(job["state"]),
        str(job.get("cluster") or "") or None,
        start or None,
        True,
        seconds or 0,
        60 * (_number(job["time"].get("limit"), _INFINITE) or 0),
        ",".join(held),
    )


def _number(value: Any, most: int = _NOT_SET) -> int | None:
    if isinstance(value, dict):
        value = value["number"] if value.get("set", True) and not value.get("infinite") else None
    if value is None or value == _NOT_SET:
        return None
    if not 0 <= value <= most:
        raise ValueError("The number is out of range.")
    return int(value)


def _state(state: Any) -> str:
    current = state["current"] if isinstance(state, dict) else state
    names = [current] if isinstance(current, str) else current
    return str(next((name for name in names if name in _FLAGS_THAT_ARE_STATES), names[0]).split()[0].upper())


def _printed_id(job: dict[str, Any]) -> str:
    """As sacct prints it in text, so that a job that is in both forms counts once."""
    for group, index, sign in (("array", "task_id", "_"), ("het", "job_offset", "+")):
        part = job.get(group) or {}
        if (leader := _number(part.get("job_id"))) and (number := _number(part.get(index))) is not None:
            return f"{leader}{sign}{number}"
    return str(_number(job["job_id"]))
