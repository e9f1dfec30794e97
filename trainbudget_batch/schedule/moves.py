"""Which runs have moved between two allocations, and why."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest

import polars as pl

from trainbudget_batch.model.display import counted, first_few, show
from trainbudget_batch.read.fields.order import Predecessors
from trainbudget_batch.schedule.calendar import Calendar
from trainbudget_batch.schedule.records import Placement
from trainbudget_batch.schedule.snapshot import Record, Snapshot, changed_keys

_NOISE = 1e-6
# An end can change by this much through the rounding to whole hours alone.
_ROUNDING = 1 / 24
_SHAPE = ("elapsed_days", "gpu_count", "gpu", "pool")
_TERMS = (*_SHAPE, "deadline_days", "earliest_day", "priority", "runs", "after")
_PLACE = {"start_day": float, "end_day": float, "pool": str}
_PLACES = {f"{side}_{key}": dtype for side in ("old", "new") for key, dtype in _PLACE.items()}
_SCHEMA = {"name": str, "run": int, "team": str, "change": str, **_PLACES, "reason": str}


def find_moves(old: Snapshot, new: Snapshot) -> pl.DataFrame:
    """In the order of their old starts, or of their new ones."""
    calendar, rows = Calendar(new.start_date), []
    reasons = _Reasons(old.counted_from(new.start_date), new, calendar)
    for before, after in reasons.pairs:
        if (reason := reasons.of(before, after)) and (run := after or before):
            change = "gained" if before is None else "lost" if after is None else "moved"
            places = (getattr(side, key, None) for side in (before, after) for key in _PLACE)
            rows.append((run.name, run.run, run.team, change, *places, reason))
    moves = pl.DataFrame(rows, _SCHEMA, orient="row").sort(pl.coalesce("old_start_day", "new_start_day"), "name", "run")
    dates = (*calendar.date_columns("old_"), *calendar.date_columns("new_"))
    return moves.with_columns(pl.col("old_pool", "new_pool").replace("", None), *dates)


def _is_same_place(old: Placement, new: Placement) -> bool:
    return old.pool == new.pool and abs(old.start_day - new.start_day) <= _NOISE


def _by_name(snapshot: Snapshot) -> dict[str, list[Placement]]:
    found = defaultdict(list)
    for run in sorted(snapshot.schedule, key=lambda run: run.run):
        found[run.name].append(run)
    return found


class _Reasons:
    def __init__(self, old: Snapshot, new: Snapshot, calendar: Calendar) -> None:
        self._old, self._new, self._new_runs, self._words = old, new, _by_name(new), calendar.words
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

    def of(self, old: Placement | None, new: Placement | None) -> str | None:
        """None if it is no move."""
        if new is None:
            return self._lost(old) if old else None
        if new.name not in self._old.scenarios:
            return "It is new in the plan."
        if old is None:
            return self._edited(new.name, *_TERMS, "status") or self._pool_edited(new.pool) or "Room was found for it."
        if not _is_same_place(old, new):
            return self._moved(old, new)
        if abs(new.end_day - old.end_day) < _ROUNDING + _NOISE:
            return None
        return self._edited(new.name, *_SHAPE) or self._new_outage(old) or self._pace(new)

    def _pace(self, new: Placement) -> str:
        return f"At its pace so far, it ends on {self._words(new.end_day, is_end=True)}."

    def _lost(self, old: Placement) -> str | None:
        scenario = self._new.scenarios.get(old.name)
        if scenario is None:
            return "It is no longer among the plan's valid scenarios."
        if scenario["status"] == "cancelled":
            return "It is cancelled."
        if old.run > scenario["runs"]:
            return self._edited(old.name, "runs")
        if old.name in self._new.reasons:
            return self._new.reasons[old.name]
        # What remains is a run that is over, or work that no longer needs a place.
        return None if scenario["status"] in ("done", "running") else "It no longer takes a place in the schedule."

    def _moved(self, old: Placement, new: Placement) -> str:
        scenario, now = self._new.scenarios[new.name], self._new.as_of or 0
        if new.start_day < now - _NOISE or (scenario["status"] == "running" and scenario["runs"] == 1):
            # A run that began on its planned day has moved only at its end.
            began = self._words(new.start_day)
            return self._pace(new) if began == self._words(old.start_day) else f"It began on {began}."
        awaited = self._predecessors.resolve(scenario["after"])[0] if scenario["after"] else []
        end, name = max(((run.end_day, name) for name in awaited for run in self._new_runs[name]), default=(0, ""))
        if end > max(old.start_day, now) + _NOISE:
            return f"It comes after {name}, which now ends on {self._words(end, is_end=True)}."
        if old.start_day < now - _NOISE:
            return f"It had not begun by {self._words(now)}."
        cause = self._edited(new.name, *_TERMS) or self._new_outage(old) or self._pool_edited(old.pool)
        return cause or self._displaced(old) or "It moves with the runs around it."

    def _new_outage(self, old: Placement) -> str | None:
        for pool, start, end, gpu_count in sorted(self._new.outages - self._old.outages, key=lambda each: each[:3]):
            if pool == old.pool and start < old.end_day and old.start_day < end:
                away = f"has {counted(gpu_count, 'GPU')} away" if gpu_count else "stops"
                return f"Pool {pool} {away} for {counted(end - start, 'day')} from {self._words(start)}."
        return None

    def _displaced(self, old: Placement) -> str | None:
        """By the runs that hold more of its old place than they did."""
        names = [
            after.name
            for before, after in self.pairs
            if after and after.name != old.name and _gpu_days_in(after, old) > _gpu_days_in(before, old) + _NOISE
        ]
        return f"Its GPUs go to {first_few(names)}." if names else None

    def _edited(self, name: str, *keys: str) -> str | None:
        old, new = self._old.scenarios.get(name, {}), self._new.scenarios[name]
        key = next((key for key in changed_keys(old, new) if key in keys), None)
        return f"Its {key} {_change(key, old, new)}" if key else None

    def _pool_edited(self, name: str) -> str | None:
        old, new = self._old.pools.get(name), self._new.pools.get(name)
        if old is None or new is None:
            return f"Pool {name} is {'new' if new else 'gone'}." if old or new else None
        key = next(iter(changed_keys(old, new)), None)
        return f"The {key} of pool {name} {_change(key, old, new)}" if key else None


def _change(key: str, old: Record, new: Record) -> str:
    was, now = ("blank" if each[key] is None else show(each[key]) for each in (old, new))
    return f"is now {now}, and was {was}."


def _gpu_days_in(run: Placement | None, place: Placement) -> float:
    if run is None or run.pool != place.pool:
        return 0
    return run.gpu_count * max(0, min(run.end_day, place.end_day) - max(run.start_day, place.start_day))
