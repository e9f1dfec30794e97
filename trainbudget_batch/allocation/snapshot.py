"""An allocation as its JSON records it: enough to keep its schedule, and to say what has changed since."""

import datetime
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from trainbudget_batch import limits
from trainbudget_batch.errors import InputError
from trainbudget_batch.schedule.search import Placement

Record = Mapping[str, Any]
SCENARIO_KEYS = {
    "elapsed_days": None, "gpu_count": None, "gpu": None, "pool": None, "runs": 1, "priority": None,
    "deadline_days": None, "earliest_day": 0, "after": None, "status": "planned", "percent_done": None,
    "spent_gpu_hours": None,
}  # fmt: skip
"""What a schedule rests on, with the value that a blank stands for."""
POOL_KEYS = {"gpu": None, "gpu_count": None, "spare_gpus": 0, "gpus_per_node": None, "days": None, "available_from": 0}
_WRITTEN_BY = "Give the file that `trainbudget allocate PLAN --json` wrote for a plan with pools."


@dataclass(frozen=True)
class DoneRun:
    """Days on which a done row ran. Its spend is shared out by `days_of_work`."""

    name: str
    start_day: float
    end_day: float
    days_of_work: float

    def later_by(self, days: float) -> "DoneRun":
        return replace(self, start_day=self.start_day + days, end_day=self.end_day + days)


@dataclass(frozen=True)
class Snapshot:
    schedule: tuple[Placement, ...]
    done_runs: tuple[DoneRun, ...]
    scenarios: dict[str, Record]
    pools: dict[str, Record]
    outages: frozenset[tuple[str, float, float, int | None]]
    binding_quotas: frozenset[tuple[Any, ...]]
    reasons: dict[str, str]
    """Why each scenario has a run left out, if that has been put into words."""
    start_date: datetime.date | None
    as_of: float | None
    optimal: bool

    @classmethod
    def of(cls, parts: Mapping[str, Any], start_date: datetime.date | None = None) -> "Snapshot":
        """`parts` has the keys of the JSON."""
        runs = parts["schedule"]
        if runs and runs[0].get("start_date"):
            first = datetime.date.fromisoformat(str(runs[0]["start_date"]))
            start_date = first - datetime.timedelta(days=math.floor(runs[0]["start_day"] + 1e-9))
        quotas = parts.get("quotas", ()) if parts.get("enforce_quotas") else ()
        return cls(
            tuple(map(_placement, runs)),
            tuple(
                DoneRun(str(run["name"]), *_days(run), float(run["days_of_work"])) for run in parts.get("done_runs", ())
            ),
            _by_name(parts["scenarios"], SCENARIO_KEYS),
            _by_name(parts["pools"], POOL_KEYS),
            frozenset((o["pool"], o["start_day"], o["end_day"], o["gpu_count"]) for o in parts.get("outages", ())),
            frozenset((quota["team"], quota["gpu"], quota["quota"], quota["quota_unit"]) for quota in quotas),
            {run["name"]: run.get("reason", "") for run in parts["unscheduled"]},
            start_date,
            parts.get("as_of_day"),
            bool(parts.get("optimal")),
        )

    def counted_from(self, start: datetime.date | None) -> "Snapshot":
        """With its runs on the same dates, for a plan whose day 0 has moved."""
        shift = (self.start_date - start).days if self.start_date and start else 0
        runs = (replace(run, start_day=run.start_day + shift, end_day=run.end_day + shift) for run in self.schedule)
        done_runs = tuple(run.later_by(shift) for run in self.done_runs)
        return replace(self, schedule=tuple(runs), done_runs=done_runs) if shift else self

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


def changed_keys(old: Record, new: Record) -> list[str]:
    def is_same(a: Any, b: Any) -> bool:
        return math.isclose(a, b, rel_tol=1e-9) if isinstance(a, int | float) and isinstance(b, int | float) else a == b

    return [key for key in old if not is_same(old[key], new[key])]


def _days(run: Record) -> tuple[float, float]:
    days = float(run["start_day"]), float(run["end_day"])
    if not -1e6 < days[0] <= days[1] < 1e300:
        raise ValueError(days)
    return days


def _placement(run: Record) -> Placement:
    days = _days(run)
    return Placement(str(run["name"]), int(run["run"]), run.get("team"), str(run["pool"]), int(run["gpu_count"]), *days)


def _by_name(rows: Iterable[Record], blanks: Mapping[str, Any]) -> dict[str, Record]:
    return {
        row["name"]: {key: blank if row.get(key) is None else row[key] for key, blank in blanks.items()} for row in rows
    }


def parse_snapshot(content: bytes) -> Snapshot | None:
    """None unless it is the JSON of an allocation with pools."""
    try:
        parts = json.loads(content)
        snapshot = Snapshot.of(parts) if parts["pools"] else None
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        return None
    is_sound = snapshot and len({(run.name, run.run) for run in snapshot.schedule}) == len(snapshot.schedule)
    return snapshot if is_sound else None


def read_snapshot(path: Path) -> Snapshot:
    try:
        if path.stat().st_size > limits.ALLOCATION_BYTES:
            raise InputError(f"--from {path}: That is over the limit of {limits.ALLOCATION_BYTES >> 20} MB.")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"--from {path}: {error.strerror}. {_WRITTEN_BY}") from None
    if snapshot := parse_snapshot(content):
        return snapshot
    emptied = " If the output was sent to this same file, the shell emptied it first." if not content else ""
    raise InputError(f"--from {path}: This holds no schedule that can be read. {_WRITTEN_BY}{emptied}")
