"""Which runs have moved between two allocations, and why."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Literal

from trainbudget_batch.read.fields.order import Predecessors
from trainbudget_batch.schedule.records import Placement
from trainbudget_batch.schedule.snapshot import Snapshot, changed_keys

_NOISE = 1e-6
# An end can change by this much through the rounding to whole hours alone.
_ROUNDING = 1 / 24
_SHAPE = ("elapsed_days", "gpu_count", "gpu", "pool")
_TERMS = (*_SHAPE, "deadline_days", "earliest_day", "priority", "runs", "after")


class Cause:
    """output/plan/moves.py has the words for each kind."""

    def __init__(self, kind: str, **values: Any) -> None:
        self.kind, self.values = kind, values


@dataclass(frozen=True)
class Move:
    old: Placement | None
    new: Placement | None
    cause: Cause

    @property
    def run(self) -> Placement:
        run = self.new or self.old
        assert run
        return run

    @property
    def change(self) -> Literal["moved", "gained", "lost"]:
        return "gained" if self.old is None else "lost" if self.new is None else "moved"


def find_moves(old: Snapshot, new: Snapshot) -> list[Move]:
    """In the order of their old starts, or of their new ones."""
    causes = _Causes(old.counted_from(new.start_date), new)
    moves = [Move(before, after, cause) for before, after in causes.pairs if (cause := causes.of(before, after))]
    return sorted(moves, key=lambda move: ((move.old or move.run).start_day, move.run.name, move.run.run))


def _is_same_place(old: Placement, new: Placement) -> bool:
    return old.pool == new.pool and abs(old.start_day - new.start_day) <= _NOISE


def _by_name(snapshot: Snapshot) -> dict[str, list[Placement]]:
    found = defaultdict(list)
    for run in sorted(snapshot.schedule, key=lambda run: run.run):
        found[run.name].append(run)
    return found


class _Causes:
    def __init__(self, old: Snapshot, new: Snapshot) -> None:
        self._old, self._new, self._new_runs = old, new, _by_name(new)
        self._predecessors = Predecessors(list(new.scenarios))
        old_runs = _by_name(old)
        names = {**old_runs, **self._new_runs}
        self.pairs = [pair for name in names for pair in self._paired(old_runs[name], self._new_runs[name][:])]

    @staticmethod
    def _paired(old: list[Placement], new: list[Placement]) -> Iterator[tuple[Placement | None, Placement | None]]:
        """A scenario's runs are alike, so they are matched by place, then by number, then in order."""
        for matches in (_is_same_place, lambda before, after: before.run == after.run):
            rest = []
            for before in old:
                if after := next((each for each in new if matches(before, each)), None):
                    new.remove(after)
                    yield before, after
                else:
                    rest.append(before)
            old = rest
        yield from zip_longest(old, new)

    def of(self, old: Placement | None, new: Placement | None) -> Cause | None:
        """None if it is no move."""
        if new is None:
            return self._lost(old) if old else None
        if new.name not in self._old.scenarios:
            return Cause("added")
        if old is None:
            return self._edited(new.name, *_TERMS, "status") or self._pool_edited(new.pool) or Cause("room_found")
        if not _is_same_place(old, new):
            return self._moved(old, new)
        if abs(new.end_day - old.end_day) < _ROUNDING + _NOISE:
            return None
        return self._edited(new.name, *_SHAPE) or self._new_outage(old) or Cause("pace", end=new.end_day)

    def _lost(self, old: Placement) -> Cause | None:
        scenario = self._new.scenarios.get(old.name)
        if scenario is None:
            return Cause("removed")
        if scenario["status"] == "cancelled":
            return Cause("cancelled")
        if old.run > scenario["runs"]:
            return self._edited(old.name, "runs")
        if old.name in self._new.reasons:
            return Cause("left_out", name=old.name)
        # What remains is a run that is over, or work that no longer needs a place.
        return None if scenario["status"] in ("done", "running") else Cause("needs_no_place")

    def _moved(self, old: Placement, new: Placement) -> Cause:
        scenario, now = self._new.scenarios[new.name], self._new.as_of or 0
        if new.start_day < now - _NOISE or (scenario["status"] == "running" and scenario["runs"] == 1):
            return Cause("began", day=new.start_day)
        awaited = self._predecessors.resolve(scenario["after"])[0] if scenario["after"] else []
        end, name = max(((run.end_day, name) for name in awaited for run in self._new_runs[name]), default=(0, ""))
        if end > max(old.start_day, now) + _NOISE:
            return Cause("predecessor_later", name=name, end=end)
        if old.start_day < now - _NOISE:
            return Cause("not_begun", day=now)
        cause = self._edited(new.name, *_TERMS) or self._new_outage(old) or self._pool_edited(old.pool)
        return cause or self._displaced(old) or Cause("rearranged")

    def _new_outage(self, old: Placement) -> Cause | None:
        for pool, start, end, gpu_count in sorted(self._new.outages - self._old.outages, key=lambda each: each[:3]):
            if pool == old.pool and start < old.end_day and old.start_day < end:
                return Cause("outage", pool=pool, day=start, days=end - start, away=gpu_count)
        return None

    def _displaced(self, old: Placement) -> Cause | None:
        """By the runs that hold more of its old place than they did."""
        names = [
            after.name
            for before, after in self.pairs
            if after and after.name != old.name and _gpu_days_in(after, old) > _gpu_days_in(before, old) + _NOISE
        ]
        return Cause("displaced", names=list(dict.fromkeys(names))) if names else None

    def _edited(self, name: str, *keys: str) -> Cause | None:
        old, new = self._old.scenarios.get(name, {}), self._new.scenarios[name]
        key = next((key for key in changed_keys(old, new) if key in keys), None)
        return Cause("edited", key=key, old=old[key], new=new[key]) if key else None

    def _pool_edited(self, name: str) -> Cause | None:
        old, new = self._old.pools.get(name), self._new.pools.get(name)
        if old is None or new is None:
            return Cause("pool_added" if new else "pool_removed", pool=name) if old or new else None
        key = next(iter(changed_keys(old, new)), None)
        return Cause("pool_edited", pool=name, key=key, old=old[key], new=new[key]) if key else None


def _gpu_days_in(run: Placement | None, place: Placement) -> float:
    if run is None or run.pool != place.pool:
        return 0
    return run.gpu_count * max(0, min(run.end_day, place.end_day) - max(run.start_day, place.start_day))
