"""Sorts a scenario's runs into those that are over, those that have started, and those that wait."""

import datetime
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from trainbudget_batch.model.moments import day_of
from trainbudget_batch.schedule.findings import Finding
from trainbudget_batch.schedule.search import Placement, Pool, Request, StartedRun

Row = Mapping[str, Any]
_NOISE = 1e-9


class Progress:
    def __init__(
        self, pools: Sequence[Pool], approved: Sequence[Placement], as_of: float | None, start: datetime.date | None
    ) -> None:
        self._pools, self._as_of, self._now, self._start = {p.name: p for p in pools}, as_of, as_of or 0.0, start
        self._approved: dict[str, list[Placement]] = {}
        for run in sorted(approved, key=lambda run: (run.start_day, run.run)):
            self._approved.setdefault(run.name, []).append(run)
        self._guessed_gpus: Counter[str] = Counter()
        self.findings: list[Finding] = []

    def applied_to(self, request: Request, row: Row) -> Request:
        """`request` has all of the row's runs waiting."""
        if row["stated_status"] in ("done", "cancelled"):
            return replace(request, runs=0, blocked=None)
        approved = [run for run in self._approved.get(request.name, ()) if run.run <= request.runs]
        can_have_begun = row["stated_status"] != "planned" and not request.blocked
        if can_have_begun and (begun := self._begun(request, row, approved)):
            request = self._with_ends(replace(request, runs=request.runs - len(begun)), row, begun)
        waiting = set(request.waiting_numbers)
        return replace(request, approved=tuple(run for run in approved if run.run in waiting))

    def _begun(self, request: Request, row: Row, approved: list[Placement]) -> list[StartedRun]:
        """Each with its planned length."""
        typed = day_of(row["started"], self._start) if row["started"] else None
        if row["started"] and typed is None:
            self._warn("started_without_calendar", row, "started")
        if typed is not None and self._as_of is not None and typed > self._as_of:
            self._warn("started_in_future", row, "started")
            typed = None
        says_so = row["stated_status"] == "running" or typed is not None
        # With no as-of day, a run that was approved for a date before a later start has not begun.
        if approved and (says_so or self._as_of is not None):
            first = approved[0].start_day
            latest = first if self._as_of is None or not says_so else self._as_of
            delay = (min(first, latest) if typed is None else typed) - first
            places = [
                (run.run, run.pool, run.start_day + delay if delay else run.start_day)
                for run in approved
                if run.start_day + delay < self._now - _NOISE or (says_so and run.start_day == first)
            ]
        else:
            places = self._guessed_places(request, row, typed) if says_so else []
        begun = []
        for number, name, day in places:
            pool = self._pools.get(name)
            if pool := pool if pool and request.suits(pool) else self._likeliest_pool(request):
                start = max(0.0, day)
                begun.append(StartedRun(number, pool.name, start, start, max(0.0, request.elapsed_days + day - start)))
        return begun

    def _guessed_places(self, request: Request, row: Row, typed: float | None) -> list[tuple[int, str, float]]:
        """With no approved schedule, as many runs are taken to have started as the pool has room for."""
        if (pool := self._likeliest_pool(request)) is None:
            return []
        held = pool.nodes_for(request.gpu_count) * pool.gpus_per_node
        count = max(1, min(request.runs, (pool.usable_gpus - self._guessed_gpus[pool.name]) // held))
        self._guessed_gpus[pool.name] += count * held
        if sum(map(request.suits, self._pools.values())) > 1:
            self.findings.append(Finding("pool_guessed", name=request.name, pool=pool.name))
        if typed is None:
            done = (row["spent_gpu_hours"] or 0) / (24 * held) or (row["percent_done"] or 0) / 100 * self._work(request)
            typed = max(pool.first_day, pool.start_of_work(self._now, done / count))
        return [(number, pool.name, typed) for number in range(1, count + 1)]

    def _likeliest_pool(self, request: Request) -> Pool | None:
        def room(pool: Pool) -> tuple[bool, int]:
            return pool.first_day <= self._now < pool.last_day, pool.usable_gpus - self._guessed_gpus[pool.name]

        return max(filter(request.suits, self._pools.values()), key=room, default=None)

    def _with_ends(self, request: Request, row: Row, begun: list[StartedRun]) -> Request:
        """Shares the row's remaining work out between the runs that are under way."""
        request = replace(request, started=tuple(begun))
        is_running = row["stated_status"] == "running"
        pool = self._pools[begun[0].pool]
        hours_a_day = 24 * pool.nodes_for(request.gpu_count) * pool.gpus_per_node
        left, length = self._days_left(request, row, hours_a_day)
        due = {run: self._due(run, length / request.elapsed_days if request.elapsed_days else 1) for run in begun}
        active = [run for run in begun if due[run] > _NOISE]
        if not active and not is_running:
            return request
        if left is None:
            if active or request.runs:
                return request
            self._warn("running_past_plan", row, "status")
            left = 0.0
        done = (row["spent_gpu_hours"] or 0) / hours_a_day or self._work(request) - left
        is_between_runs = not active
        active = active or [run for run in begun if run.start_day == begun[-1].start_day]
        # A run that is over by the calendar alone still waits, if the others cannot hold the work that is left.
        lacking = math.ceil(left / length - _NOISE) - len(active) - request.runs if length else 0
        behind = [run for run in reversed(begun) if run not in active][: max(0, lacking)]
        begun = [run for run in begun if run not in behind]
        request = replace(request, runs=request.runs + len(behind), started=tuple(begun))
        # Progress beyond what the started runs account for means that some of the others are over.
        # A started run keeps some of the work, unless it is over by the calendar.
        whole_runs = left / length + (_NOISE if is_between_runs else -_NOISE) if length else request.runs
        waiting = min(request.runs, max(0, math.floor(whole_runs)))
        left, total = max(0.0, left - waiting * length), sum(due[run] for run in active)

        def updated(run: StartedRun) -> StartedRun:
            if run not in active:
                return replace(run, days_left=min(run.days_left, self._worked(run)))
            if self._as_of is None and run.start_day > 0:
                return replace(run, days_left=length)
            share = due[run] / total if total > _NOISE else 1 / len(active)
            return replace(run, known_day=self._now, days_left=left * share)

        finished = tuple(request.waiting_numbers[: request.runs - waiting])
        started = self._with_idle_days(list(map(updated, begun)), done)
        return replace(request, runs=waiting, finished=finished, elapsed_days=length, started=started)

    def _with_idle_days(self, runs: list[StartedRun], done: float) -> tuple[StartedRun, ...]:
        """Days that have passed beyond the `done` days of work are no work, or what is left would count twice."""
        pools = [self._pools[run.pool] for run in runs]
        passed = [min(self._worked(run), run.days_held(pool)) for run, pool in zip(runs, pools, strict=True)]
        share = 1 - done / sum(passed) if sum(passed) > done + _NOISE else 0
        return tuple(replace(run, idle_days=share * days) for run, days in zip(runs, passed, strict=True))

    def _days_left(self, request: Request, row: Row, hours_a_day: int) -> tuple[float | None, float]:
        """Of all the row's runs, or None if it reports no progress; and the length of one run at its pace."""
        spent, percent, planned = row["spent_gpu_hours"], row["percent_done"], self._work(request)
        if row["extrapolated_gpu_hours"]:
            whole = row["extrapolated_gpu_hours"] / hours_a_day
            return row["remaining_gpu_hours"] / hours_a_day, whole / (request.runs + len(request.started))
        # Contingency is held against the idle hours, so it lengthens a run only once the run needs it.
        if spent:
            left = planned - spent / hours_a_day
            return left if left > 0 else row["remaining_gpu_hours"] / hours_a_day, request.elapsed_days
        return None if percent is None else planned * (1 - percent / 100), request.elapsed_days

    def _work(self, request: Request) -> float:
        return request.elapsed_days * (request.runs + len(request.started))

    def _worked(self, run: StartedRun) -> float:
        return self._pools[run.pool].working_days(run.start_day, self._now)

    def _due(self, run: StartedRun, stretch: float) -> float:
        """The days that it would have left by the calendar alone."""
        return max(0.0, run.days_left * stretch - self._worked(run))

    def _warn(self, kind: str, row: Row, field: str) -> None:
        self.findings.append(Finding(kind, name=row["name"], field=field, value=row[field]))
