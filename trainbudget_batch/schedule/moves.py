"""Which runs have moved between two allocations, and why."""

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
    found: dict[str, list[Placement]] = {}
    for run in sorted(snapshot.schedule, key=lambda run: run.run):
        found.setdefault(run.name, []).append(run)
    return found


class _Causes:
    def __init__(self, old: Snapshot, new: Snapshot) -> None:
        self._old, self._new, self._new_runs = old, new, _by_name(new)
        self._predecessors = Predecessors(list(new.scenarios))
        old_runs = _by_name(old)
        self.pairs = [
            pair
            for name in {**old_runs, **self._new_runs}
            for pair in self._paired(old_runs.get(name, []), self._new_runs.get(name, [])[:])
        ]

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
        if old and new:
            return self._other_end(old, new) if _is_same_place(old, new) else self._moved(old, new)
        return self._lost(old) if old else self._gained(new) if new else None

    def _other_end(self, old: Placement, new: Placement) -> Cause | None:
        if abs(new.end_day - old.end_day) < _ROUNDING + _NOISE:
            return None
        edited = self._own_change(new.name, *_SHAPE)
        return edited or self._new_outage(old) or Cause("pace", end=new.end_day)

    def _new_outage(self, old: Placement) -> Cause | None:
        for pool, start, end, gpu_count in sorted(self._new.outages - self._old.outages, key=lambda each: each[:3]):
            if pool == old.pool and start < old.end_day and old.start_day < end:
                return Cause("outage", pool=pool, day=start, days=end - start, away=gpu_count)
        return None

    def _lost(self, old: Placement) -> Cause | None:
        scenario = self._new.scenarios.get(old.name)
        if scenario is None:
            return Cause("removed")
        if old.name in self._new.reasons and old.run <= scenario["runs"]:
            return Cause("left_out", name=old.name)
        if scenario["status"] == "cancelled":
            return None if self._old.scenarios.get(old.name, {}).get("status") == "cancelled" else Cause("cancelled")
        if old.run > scenario["runs"]:
            return self._own_change(old.name, "runs")
        # What remains is a run that is over, or work that no longer needs a place.
        return None if scenario["status"] in ("done", "running") else Cause("needs_no_place")

    def _gained(self, new: Placement) -> Cause:
        if new.name not in self._old.scenarios:
            return Cause("added")
        keys = (*_SHAPE, "deadline_days", "earliest_day", "priority", "runs", "after", "status")
        return self._own_change(new.name, *keys) or self._pool_change(new.pool) or self._room_freed(new)

    def _room_freed(self, new: Placement) -> Cause:
        if self._old.binding_quotas != self._new.binding_quotas:
            return Cause("quotas_changed")
        freed = [
            old.name
            for old, now in self.pairs
            if old and _overlaps(old, new)
            if not (now and _is_same_place(old, now) and now.end_day > old.end_day - _ROUNDING)
        ]
        return Cause("room_freed", names=list(dict.fromkeys(freed))) if freed else Cause("room_found")

    def _moved(self, old: Placement, new: Placement) -> Cause:
        scenario, now = self._new.scenarios[new.name], self._new.as_of or 0
        if new.start_day < now - _NOISE or (scenario["status"] == "running" and scenario["runs"] == 1):
            return Cause("began", day=new.start_day)
        awaited = self._predecessors.resolve(scenario["after"])[0] if scenario["after"] else []
        ends = [(run.end_day, name) for name in awaited for run in self._new_runs.get(name, ())]
        if ends and max(ends)[0] > max(old.start_day, now) + _NOISE:
            kind = "predecessor_later" if new.start_day < max(ends)[0] + _ROUNDING else "predecessor_later_then_waits"
            return Cause(kind, name=max(ends)[1], end=max(ends)[0])
        if old.start_day < now - _NOISE:
            return Cause("not_begun" if new.start_day < now + _ROUNDING else "not_begun_then_waits", day=now)
        limits = {
            "earliest_day": scenario["earliest_day"] > old.start_day + _NOISE,
            "deadline_days": (scenario["deadline_days"] or old.end_day) < old.end_day - _NOISE,
        }
        if cause := self._own_change(new.name, *(key for key, is_broken in limits.items() if is_broken), *_SHAPE):
            return cause
        cause = self._new_outage(old) or self._pool_change(old.pool, is_loss=True) or self._displaced(old)
        return cause or Cause("rearranged")

    def _displaced(self, old: Placement) -> Cause | None:
        """By the runs that are in its old place, and were not before."""
        takers: dict[str, tuple[int, float]] = {}
        for before, after in self.pairs:
            if after and after.name != old.name and _overlaps(after, old):
                has_stayed = before is not None and _is_same_place(before, after)
                is_longer = before is not None and after.end_day > max(before.end_day, old.start_day) + _NOISE
                is_wider = before is not None and after.gpu_count > before.gpu_count
                if not has_stayed or is_wider or (is_longer and before and before.end_day < old.end_day):
                    takers[after.name] = has_stayed, after.gpu_count * (min(after.end_day, old.end_day) - old.start_day)
        if not takers:
            return None
        name = max(takers, key=takers.__getitem__)
        if takers[name][0]:
            return Cause("overrun", name=name, end=max(run.end_day for run in self._new_runs[name]))
        return Cause("displaced", names=sorted(takers, key=takers.__getitem__, reverse=True))

    def _own_change(self, name: str, *keys: str) -> Cause | None:
        old, new = self._old.scenarios.get(name), self._new.scenarios[name]
        key = next((key for key in keys if old and key in changed_keys(old, new)), None)
        return Cause("edited", key=key, old=old[key], new=new[key]) if old and key else None

    def _pool_change(self, name: str, is_loss: bool = False) -> Cause | None:
        old, new = self._old.pools.get(name), self._new.pools.get(name)
        if old is None or new is None:
            return Cause("pool_added" if new else "pool_removed", pool=name) if old or new else None
        for key in changed_keys(old, new):
            is_larger = key in ("gpu_count", "days") and new[key] > old[key]
            if not (is_loss and is_larger):
                return Cause("pool_edited", pool=name, key=key, old=old[key], new=new[key])
        return None


def _overlaps(a: Placement, b: Placement) -> bool:
    return a.pool == b.pool and a.start_day < b.end_day - _NOISE and b.start_day < a.end_day - _NOISE
