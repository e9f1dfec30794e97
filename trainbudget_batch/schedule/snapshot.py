"""A plan as its JSON records it: enough to keep its schedule, and to say what has changed since."""

import datetime
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from trainbudget_batch import limits
from trainbudget_batch.errors import InputError
from trainbudget_batch.read.files.document import Source
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Placement
from trainbudget_batch.schedule.spans import Span

Record = Mapping[str, Any]
SCENARIO_KEYS = {
    "elapsed_days": None, "gpu_count": None, "gpu": None, "pool": None, "runs": 1, "priority": None,
    "deadline_days": None, "earliest_day": 0, "after": None, "status": "planned", "percent_done": None,
    "spent_gpu_hours": None,
}  # fmt: skip
"""What a schedule rests on, with the value that a blank stands for."""
POOL_KEYS = {
    "gpu": None,
    "gpu_count": None,
    "spare_gpus": 0,
    "gpus_per_node": None,
    "days": None,
    "available_from": 0,
    "ramp": "none",
}
_WRITTEN_BY = (
    "Give the file that `trainbudget run PLAN --json` wrote. If the plan compares options, write it with a --set that "
    "chooses the approved one."
)


@dataclass(frozen=True)
class Snapshot:
    schedule: tuple[Placement, ...]
    done_runs: tuple[Span, ...]
    scenarios: dict[str, Record]
    pools: dict[str, Record]
    outages: frozenset[tuple[str, float, float, int | None]]
    binding_quotas: frozenset[tuple[Any, ...]]
    reasons: dict[str, str]
    """Why each scenario has a run left out, if that has been put into words."""
    start_date: datetime.date | None
    as_of: float | None
    optimal: bool
    expense: dict[str | None, float | None]
    """What was planned for each month."""
    budget: tuple[tuple[str | None, str, str | None, float | None], ...]
    """The same by line: its group, its name, the month and the amount."""
    currency: str | None

    @classmethod
    def of(cls, parts: Mapping[str, Any], start_date: datetime.date | None = None) -> "Snapshot":
        """`parts` has the keys of the JSON."""
        runs = parts.get("schedule", ())
        if parts.get("start_date"):
            start_date = datetime.date.fromisoformat(parts["start_date"])
        elif runs and runs[0].get("start_date"):
            first = datetime.date.fromisoformat(str(runs[0]["start_date"]))
            start_date = first - datetime.timedelta(days=math.floor(runs[0]["start_day"] + 1e-9))
        quotas = parts.get("quotas", ()) if parts.get("enforce_quotas") else ()
        # Before file version 3, a schedule with no as-of day held what was left of its started runs on day 0.
        is_as_of_start = "file_version" not in parts and any(run.get("has_started") for run in runs)
        return cls(
            tuple(map(_placement, runs)),
            tuple(
                Span(str(run["name"]), run.get("pool"), *_days(run), float(run["days_of_work"]))
                for run in parts.get("done_runs", ())
            ),
            _by_name(parts["scenarios"], SCENARIO_KEYS),
            _by_name(parts.get("pools", ()), POOL_KEYS),
            frozenset((o["pool"], o["start_day"], o["end_day"], o["gpu_count"]) for o in parts.get("outages", ())),
            frozenset(
                tuple(map(quota.get, ("team", "gpu", "centre", "per", "quota", "quota_unit"))) for quota in quotas
            ),
            {run["name"]: run.get("reason", "") for run in parts.get("unscheduled", ())},
            start_date,
            parts.get("as_of_day", 0.0 if is_as_of_start else None),
            bool(parts.get("optimal")),
            {each["month"]: _amount(each.get("planned_expense", each["expense"])) for each in parts.get("spend", ())},
            tuple(map(_budgeted, parts.get("budget", ()))),
            parts.get("currency"),
        )

    @property
    def spans(self) -> list[Span]:
        """Of the runs that were done by then, and of those that had a place."""
        placed = (Span(r.name, r.pool, r.start_day, r.end_day, r.end_day - r.start_day) for r in self.schedule)
        return [*self.done_runs, *placed]

    def counted_from(self, start: datetime.date | None) -> "Snapshot":
        """With its runs on the same dates, for a plan whose day 0 has moved."""
        shift = (self.start_date - start).days if self.start_date and start else 0
        runs = (replace(run, start_day=run.start_day + shift, end_day=run.end_day + shift) for run in self.schedule)
        done = (run._replace(start=(run.start or 0) + shift, end=(run.end or 0) + shift) for run in self.done_runs)
        return replace(self, schedule=tuple(runs), done_runs=tuple(done)) if shift else self

    def has_inputs_of(self, other: "Snapshot") -> bool:
        """That a run has begun as it was scheduled to is no change."""
        tables = ((self.scenarios, other.scenarios), (self.pools, other.pools))
        return (
            (self.outages, self.binding_quotas) == (other.outages, other.binding_quotas)
            and (self.start_date == other.start_date or None in (self.start_date, other.start_date))
            and all(own.keys() == theirs.keys() for own, theirs in tables)
            and all(
                key == "status" and {own[name][key], theirs[name][key]} == {"planned", "running"}
                for own, theirs in tables
                for name in own
                for key in changed_keys(own[name], theirs[name])
            )
        )


def pool_record(pool: Pool) -> dict[str, Any]:
    return {
        "name": pool.name,
        "gpu": pool.gpu,
        "gpu_count": pool.gpu_count,
        "spare_gpus": pool.spare_gpus,
        "gpus_per_node": pool.gpus_per_node if pool.states_node_size else None,
        "days": pool.days,
        "available_from": pool.first_day,
        "ramp": ", ".join(f"{gpus:,} GPUs from day {day:g}" for day, gpus in pool.steps) or None,
    }


def changed_keys(old: Record, new: Record) -> list[str]:
    def is_same(a: Any, b: Any) -> bool:
        return math.isclose(a, b, rel_tol=1e-9) if isinstance(a, int | float) and isinstance(b, int | float) else a == b

    return [key for key in old if not is_same(old[key], new[key])]


def _amount(value: Any) -> float | None:
    return None if value is None else float(value)


def _budgeted(row: Record) -> tuple[str | None, str, str | None, float | None]:
    group, month = (None if row[key] is None else str(row[key]) for key in ("group", "month"))
    return group, str(row["line"]), month, _amount(row["budget"])


def _days(run: Record) -> tuple[float, float]:
    days = float(run["start_day"]), float(run["end_day"])
    if not -1e6 < days[0] <= days[1] < 1e300:
        raise ValueError(days)
    return days


def _placement(run: Record) -> Placement:
    days = _days(run)
    return Placement(
        str(run["name"]), int(run["run"]), run.get("team"), str(run["pool"] or ""), int(run["gpu_count"]), *days
    )


def _by_name(rows: Iterable[Record], blanks: Mapping[str, Any]) -> dict[str, Record]:
    return {
        row["name"]: {key: blank if row.get(key) is None else row[key] for key, blank in blanks.items()} for row in rows
    }


def parse_snapshot(source: Source) -> Snapshot | None:
    """None unless it is the JSON of a plan with one option."""
    try:
        parts = source.parsed_json
        snapshot = Snapshot.of(parts) if parts["kind"] == "plan" and len(parts.get("options", ())) < 2 else None
    except (InputError, ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        return None
    is_sound = snapshot and len({(run.name, run.run) for run in snapshot.schedule}) == len(snapshot.schedule)
    return snapshot if is_sound else None


def read_snapshot(source: Source) -> Snapshot:
    path = source.name
    if source.size > limits.ALLOCATION_BYTES:
        raise InputError(f"--from {path}: That is over the limit of {limits.ALLOCATION_BYTES >> 20} MB.")
    if snapshot := parse_snapshot(source):
        return snapshot
    emptied = " If the output was sent to this same file, the shell emptied it first." if not source.read(1) else ""
    raise InputError(f"--from {path}: This holds no schedule to keep. {_WRITTEN_BY}{emptied}")
