"""Sorts a scenario's runs into those that are over, those that have started, and those that wait."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from heapq import heappop, heappush

from trainbudget_batch.model.work.progress import LEAST_PERCENT_TO_EXTRAPOLATE
from trainbudget_batch.schedule.calendar import NOISE
from trainbudget_batch.schedule.findings import Finding
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Placement, Request, StartedRun
from trainbudget_batch.schedule.requests import Row
from trainbudget_batch.schedule.spans import Span


def has_pace_of_usage(row: Row) -> bool:
    least = LEAST_PERCENT_TO_EXTRAPOLATE / 100 * (row["total_gpu_hours"] or 0)
    return row["first_job_day"] is not None and row["spent_gpu_hours"] >= least


class Progress:
    """With no as-of day, the whole plan is laid out from its start: done rows keep their days, and the running ones
    their whole length at their pace.
    """

    def __init__(
        self, pools: Sequence[Pool], approved: Sequence[Placement], as_of: float | None, done: Sequence[Span]
    ) -> None:
        self._pools, self._as_of, self._now = {pool.name: pool for pool in pools}, as_of, as_of or 0.0
        self._approved: dict[str, list[Placement]] = {}
        for run in sorted(approved, key=lambda run: (run.start_day, run.run)):
            self._approved.setdefault(run.name, []).append(run)
        self._done: dict[str, list[StartedRun]] = {}
        for span in done:
            own, start = self._done.setdefault(span.name, []), span.start or 0.0
            days = self._pools[span.pool or ""].working_days(start, span.end or 0.0)
            own.append(StartedRun(len(own) + 1, span.pool or "", start, start, days))
        self._gpus_taken: Counter[str] = Counter()
        self._ends: dict[str, float] = {}
        self._held: list[tuple[str, float, float, int]] = []
        """The pool, start, end and GPUs of each run that has begun."""
        self._has_slipped = False
        self.findings: list[Finding] = []

    def applied_to(self, requests: Sequence[Request], rows: Mapping[str, Row]) -> list[Request]:
        """`requests` have all of their runs waiting. Rows that report come first, since they may hold others up."""

        def turn(request: Request) -> tuple[bool, float]:
            row, approved = rows[request.name], self._approved.get(request.name)
            reports = row["stated_status"] is not None or row["started_day"] is not None
            return (True, approved[0].start_day) if approved and not reports else (False, 0)

        self._requests, applied = {request.name: request for request in requests}, {}
        for request in sorted(requests, key=turn):
            applied[request.name] = found = self._applied_to(request, rows[request.name])
            done = [(run, min(self._now, self._end_of(run))) for run in self._done.get(request.name, ())]
            spans = [(run, self._end_of(run)) for run in found.started] or done
            self._ends[request.name] = math.inf if found.runs else max((end for _, end in spans), default=0)
            approved_ends = {run.run: run.end_day for run in self._approved.get(request.name, ())}
            for run, end in spans:
                self._held.append((run.pool, run.start_day, end, self._pools[run.pool].held_by(request.gpu_count)))
                self._has_slipped |= end > approved_ends.get(run.run, 0) + 1 / 24
        return [applied[request.name] for request in requests]

    def _end_of(self, run: StartedRun) -> float:
        return self._pools[run.pool].end_of_work(run.known_day, run.days_left)

    def _applied_to(self, request: Request, row: Row) -> Request:
        if row["is_over"]:
            done = self._done.get(request.name, ()) if self._as_of is None else ()
            return replace(request, runs=0, blocked=None, started=tuple(done))
        if row["is_spent_by_the_day"]:
            row = {**row, "stated_status": None, "spent_gpu_hours": None, "percent_done": None}
        if row["is_unreported"] and row["extrapolated_gpu_hours"]:
            days = row["extrapolated_gpu_hours"] / (24 * row["gpus_held"] * request.runs * request.running_share)
            request = replace(request, elapsed_days=days)
        approved = [run for run in self._approved.get(request.name, ()) if run.run <= request.runs]
        can_have_begun = row["stated_status"] != "planned" and not request.blocked
        if can_have_begun and (begun := self._begun(request, row, approved)):
            request = self._with_ends(replace(request, runs=request.runs - len(begun)), row, begun)
        waiting = set(request.waiting_numbers)
        return replace(request, approved=tuple(run for run in approved if run.run in waiting))

    def _begun(self, request: Request, row: Row, approved: list[Placement]) -> list[StartedRun]:
        """Each with its planned length."""
        typed = row["started_day"]
        says_so = row["stated_status"] == "running" or typed is not None
        latest_start = (request.deadline_days or math.inf) - request.elapsed_days
        has_fixed_dates = abs(latest_start - request.earliest_day) < NOISE
        if has_fixed_dates and typed is None and request.earliest_day < self._now:
            typed = request.earliest_day
        elif row["has_no_jobs"] and not says_so:
            return []
        if approved and not says_so and typed is None and self._as_of is not None:
            starts = ((run, self._first_possible_start(request, run)) for run in approved)
            places = [(run.run, run.pool, start) for run, start in starts if start < self._now - NOISE]
        elif approved and (says_so or self._as_of is not None):
            # With no as-of day, a run that was approved for a date before a later start has not begun.
            first = approved[0].start_day
            latest = first if self._as_of is None or not says_so else self._as_of
            delay = (min(first, latest) if typed is None else typed) - first
            places = [
                (run.run, run.pool, run.start_day + delay if delay else run.start_day)
                for run in approved
                if run.start_day + delay < self._now - NOISE or (says_so and run.start_day == first)
            ]
        else:
            places = (
                self._unrecorded_places(request, row, typed, has_fixed_dates) if says_so or typed is not None else []
            )
        begun = []
        for number, name, day in places:
            pool = self._pools.get(name)
            if pool := pool if pool and request.suits(pool) else self._roomiest_pool(request):
                start = max(0.0, day)
                begun.append(StartedRun(number, pool.name, start, start, max(0.0, request.elapsed_days + day - start)))
        return begun

    def _first_possible_start(self, request: Request, run: Placement) -> float:
        """A run that reports nothing began as approved, unless what it comes after or a full pool has held it up."""
        first = max([request.earliest_day, *(self._ends.get(name, 0) for name in request.after)])
        pool = self._pools.get(run.pool)
        first = first if first > run.start_day + NOISE else run.start_day
        if not (pool and self._has_slipped) or first >= self._now:
            return first
        held = [each[1:] for each in self._held if each[0] == run.pool and each[2] > first + NOISE]
        beside = (each for runs in self._approved.values() for each in runs if each.pool == run.pool)
        approved_gpus = sum(each.gpu_count for each in beside if each.start_day <= run.start_day < each.end_day)

        def has_room(day: float) -> bool:
            in_use = sum(gpus for start, end, gpus in held if start <= day < end - NOISE)
            return in_use + run.gpu_count <= max(pool.gpus_on(day), approved_gpus)

        return next(filter(has_room, sorted([first, *(end for _, end, _ in held)])), math.inf)

    def _unrecorded_places(
        self, request: Request, row: Row, start: float | None, has_fixed_dates: bool
    ) -> list[tuple[int, str, float]]:
        """With no approved schedule, as many runs are taken to have started as the pool has room for."""
        if (pool := self._roomiest_pool(request)) is None:
            return []
        held = pool.held_by(request.gpu_count)
        room = pool.usable_gpus - self._gpus_taken[pool.name]
        count = request.runs if has_fixed_dates else max(1, min(request.runs, room // held))
        if sum(map(request.suits, self._pools.values())) > 1:
            text = f"{request.name} is running, and several pools suit it. Give it the pool that it runs on."
            self.findings.append(Finding("error", text, request.name, "pool"))
        if start is None and self._as_of is None:
            start = max(pool.first_day, request.earliest_day, self._end_of_done(request, pool, room - count * held))
        elif start is None:
            done = (row["spent_gpu_hours"] or 0) / (24 * held * request.running_share)
            done = done or (row["percent_done"] or 0) / 100 * self._work(request)
            start = max(min(pool.first_day, self._now), pool.start_of_work(self._now, done / count))
        if not has_fixed_dates or start + request.elapsed_days > self._now:
            self._gpus_taken[pool.name] += count * held
        return [(number, pool.name, start) for number in range(1, count + 1)]

    def _end_of_done(self, request: Request, pool: Pool, room: int) -> float:
        """The end of the last done run that the request comes after, or that has no room beside it."""
        ends = [(self._end_of(run), name, run.pool) for name, runs in self._done.items() for run in runs]
        for end, name, its_pool in sorted(ends, reverse=True):
            room -= pool.held_by(self._requests[name].gpu_count) if its_pool == pool.name else 0
            if name in request.after or (room < 0 and its_pool == pool.name):
                return end
        return 0.0

    def _roomiest_pool(self, request: Request) -> Pool | None:
        def room(pool: Pool) -> tuple[bool, int]:
            return pool.first_day <= self._now < pool.last_day, pool.usable_gpus - self._gpus_taken[pool.name]

        return max(filter(request.suits, self._pools.values()), key=room, default=None)

    def _with_ends(self, request: Request, row: Row, begun: list[StartedRun]) -> Request:
        """Shares the row's remaining work out between the runs that are under way."""
        is_running = row["stated_status"] == "running"
        pool = self._pools[begun[0].pool]
        full_day = 24 * pool.held_by(request.gpu_count)
        request = self._at_pace_of_usage(replace(request, started=tuple(begun)), row, full_day)
        begun, hours_a_day = list(request.started), full_day * request.running_share
        left, length = self._days_left(request, row, hours_a_day)
        if self._as_of is None:
            longer = length - request.elapsed_days
            whole = tuple(replace(run, days_left=max(0.0, run.days_left + longer)) for run in begun)
            return replace(request, elapsed_days=length, started=whole)
        stretch = length / request.elapsed_days if request.elapsed_days else 1
        begun = self._one_after_another(request, max(stretch, 1), (row["spent_gpu_hours"] or 0) / hours_a_day)
        request = replace(request, runs=request.runs + len(request.started) - len(begun), started=tuple(begun))
        due = {run: self._due(run, stretch) for run in begun}
        active = [run for run in begun if due[run] > NOISE]
        if not active and not is_running:
            return request
        if left is None:
            if active or request.runs:
                return request
            cause = f"{request.name} is still running past its planned end, and is taken to end now."
            self.findings.append(
                Finding("warning", f"{cause} Give it percent_done, or status: done.", request.name, "status")
            )
            left = 0.0
        done = (row["spent_gpu_hours"] or 0) / hours_a_day or self._work(request) * stretch - left
        is_between_runs = not active
        active = active or [run for run in begun if run.start_day == begun[-1].start_day]
        # A run that is over by the calendar alone still waits, if the others cannot hold the work that is left.
        lacking = math.ceil(left / length - NOISE) - len(active) - request.runs if length else 0
        behind = [run for run in reversed(begun) if run not in active][: max(0, lacking)]
        begun = [run for run in begun if run not in behind]
        request = replace(request, runs=request.runs + len(behind), started=tuple(begun))
        # Progress beyond what the started runs account for means that some of the others are over.
        # A started run keeps some of the work, unless it is over by the calendar.
        whole_runs = left / length + (NOISE if is_between_runs else -NOISE) if length else request.runs
        waiting = min(request.runs, max(0, math.floor(whole_runs)))
        left, total = max(0.0, left - waiting * length), sum(due[run] for run in active)

        def updated(run: StartedRun) -> StartedRun:
            if run not in active:
                return replace(run, days_left=min(run.days_left * max(stretch, 1), self._worked(run)))
            if row["remaining_gpu_hours"] == 0 and left <= NOISE and row["usage_end_day"] is not None:
                return replace(run, known_day=max(run.start_day, min(row["usage_end_day"], self._now)), days_left=0.0)
            share = due[run] / total if total > NOISE else 1 / len(active)
            return replace(run, known_day=self._now, days_left=left * share)

        finished = tuple(request.waiting_numbers[: request.runs - waiting])
        started = self._with_idle_days(list(map(updated, begun)), done)
        return replace(request, runs=waiting, finished=finished, elapsed_days=length, started=started)

    def _one_after_another(self, request: Request, stretch: float, days_spent: float) -> list[StartedRun]:
        """No more of a row's runs go at once than were approved, so a later one waits for a slow earlier one."""
        approved = self._approved.get(request.name, [])
        days = [(run.start_day, run.end_day - 1e-6) for run in approved]
        lanes = max((sum(start <= day < end for start, end in days) for day, _ in days), default=0) or math.inf
        # Hours above what the approved days hold show that there was no gap between the runs.
        has_gaps = days_spent <= sum(min(self._worked(run), run.days_left * stretch) for run in request.started) + 1e-6
        waiting, begun, ends = set(() if has_gaps else request.waiting_numbers), [], list[float]()
        later = (run for run in approved if run.run in waiting and run.pool in self._pools)
        due = (StartedRun(x.run, x.pool, x.start_day, x.start_day, request.elapsed_days) for x in later)
        for run in (*request.started, *due):
            day = max(run.start_day * has_gaps, heappop(ends) - NOISE) if len(ends) >= lanes else run.start_day
            heappush(ends, self._pools[run.pool].end_of_work(day, run.days_left * stretch))
            if day < self._now - 2 * NOISE or (day == run.start_day and run.run not in waiting):
                begun.append(replace(run, start_day=day, known_day=day))
        return begun

    def _at_pace_of_usage(self, request: Request, row: Row, full_day: int) -> Request:
        """The share of the days since its first job on which it ran takes the place of the planned queue time."""
        spent, runs = row["spent_gpu_hours"], request.started
        if not has_pace_of_usage(row):
            return request
        days = 0.0
        for run in runs:
            passed = self._pools[run.pool].working_days(max(run.start_day, row["first_job_day"]), row["usage_end_day"])
            # Where other runs started later, this one is taken to have kept to its planned length.
            days += passed if run.start_day == runs[-1].start_day else min(passed, run.days_left)
        if days < NOISE:
            return request
        # Earlier jobs may have had more GPUs than the run has now.
        share = min(spent / (full_day * days), 1)
        longer = request.elapsed_days * (request.running_share / share - 1)
        runs = tuple(replace(run, days_left=max(0.0, run.days_left + longer)) for run in runs)
        return replace(request, elapsed_days=request.elapsed_days + longer, running_share=share, started=runs)

    def _with_idle_days(self, runs: list[StartedRun], done: float) -> tuple[StartedRun, ...]:
        """Days that have passed beyond the `done` days of work are no work, or what is left would count twice."""
        pools = [self._pools[run.pool] for run in runs]
        passed = [min(self._worked(run), run.days_held(pool)) for run, pool in zip(runs, pools, strict=True)]
        share = 1 - done / sum(passed) if sum(passed) > done + NOISE else 0
        return tuple(replace(run, idle_days=share * days) for run, days in zip(runs, passed, strict=True))

    def _days_left(self, request: Request, row: Row, hours_a_day: float) -> tuple[float | None, float]:
        """Of all the row's runs, or None if it reports no progress; and the length of one run at its pace."""
        spent, percent, planned = row["spent_gpu_hours"], row["percent_done"], self._work(request)
        if row["extrapolated_gpu_hours"] and not row["is_unreported"]:
            whole = row["extrapolated_gpu_hours"] / hours_a_day
            return row["remaining_gpu_hours"] / hours_a_day, whole / (request.runs + len(request.started))
        # Contingency is held against the idle hours, so it lengthens a run only once the run needs it.
        if spent:
            left = planned - (spent - (row["discarded_gpu_hours"] or 0)) / hours_a_day
            return left if left > 0 else row["remaining_gpu_hours"] / hours_a_day, request.elapsed_days
        return None if percent is None else planned * (1 - percent / 100), request.elapsed_days

    def _work(self, request: Request) -> float:
        return request.elapsed_days * (request.runs + len(request.started))

    def _worked(self, run: StartedRun) -> float:
        return self._pools[run.pool].working_days(run.start_day, self._now)

    def _due(self, run: StartedRun, stretch: float) -> float:
        """The days that it would have left by the calendar alone."""
        return max(0.0, run.days_left * stretch - self._worked(run))
