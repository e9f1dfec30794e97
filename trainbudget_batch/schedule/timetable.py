"""Places the rows of one option: in the search's schedule, or else in a window of days."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from trainbudget_batch import limits, progress
from trainbudget_batch.read.fields.order import Predecessors
from trainbudget_batch.resolve.checked import Checked
from trainbudget_batch.schedule.calendar import NOISE
from trainbudget_batch.schedule.done import days_before_start, done_spans
from trainbudget_batch.schedule.findings import Finding, about_several
from trainbudget_batch.schedule.overruns import overruns
from trainbudget_batch.schedule.quotas import charged, with_unplaced_work
from trainbudget_batch.schedule.requests import Alternatives, request_of
from trainbudget_batch.schedule.rows import Row, runs_per_lane
from trainbudget_batch.schedule.search import (
    Placement,
    Pool,
    Quota,
    Request,
    Schedule,
    StartedRun,
    Unscheduled,
    has_solver,
    plan_schedule,
)
from trainbudget_batch.schedule.snapshot import Snapshot
from trainbudget_batch.schedule.spans import Span, last_day, windows, working_spans
from trainbudget_batch.schedule.started import Progress
from trainbudget_batch.schedule.without_pools import earliest_starts, open_pools


@dataclass(frozen=True)
class Search:
    """How to place an option's rows."""

    checked: Checked
    time_limit: float
    as_of: float | None = None
    approved: Snapshot | None = None
    is_unchanged: bool = False
    """The approved schedule was found for these very inputs."""
    quotas: Sequence[Quota] = ()
    """Those that bind."""
    finds_fixes: bool = False


class Run(NamedTuple):
    name: str
    run: int
    team: str | None
    pool: str | None
    gpu_count: int
    start_day: float
    end_day: float
    gpu_hours: float
    has_started: bool


class Lane(NamedTuple):
    """A place that the search found, for one run or for several in a row. Risks date the lanes again."""

    request: Request
    pool: Pool
    gpu_count: int
    start: float
    end_of_work: float
    end: float
    has_started: bool


class Timetable:
    def __init__(self, rows: Sequence[Row], invalid: Sequence[str], pools: Sequence[Pool], search: Search) -> None:
        """`invalid` has the names of the option's invalid rows, which others may come after."""
        self._rows, self._search, self._now = {row["name"]: row for row in rows}, search, search.as_of or 0.0
        self._own_pools = {pool.name: pool for pool in pools}
        names = Predecessors([*self._rows, *invalid])
        self.after = {row["name"]: names.resolve(row["after"])[0] for row in rows if row["after"]}
        self.findings = list(self._after_cancelled())
        self.runs: list[Run] = []
        self.lanes: list[Lane] = []
        self.left_out: list[Unscheduled] = []
        self.overruns: list[Finding] = []
        """Runs that have a place and are late, and pools that started runs overbook."""
        self.spans: list[Span] = []
        self.waiting: list[Span] = []
        """The spans of the runs that the search placed, each weighted by its share of its row."""
        self.guessed: list[str] = []
        """The done rows whose days nothing records."""
        self.optimal = True
        to_place = [row for row in rows if not row["is_unscheduled"]]
        is_placed = sum(row["places"] for row in to_place) <= limits.PLACED_RUNS
        if is_placed:
            self._place(to_place)
        else:
            self.findings.append(Finding("too_many_runs", most=limits.PLACED_RUNS))
        for span in search.approved.done_runs if search.approved else ():
            if (done := self._rows.get(span.name)) and done["is_unscheduled"] and done["is_over"]:
                self.spans.append(span._replace(pool=done["pool"], earliest=span.start, latest=span.end))
        self.last_day = last_day(rows, self.spans, pools)
        for span in list(windows(self._rows, self.after, self.spans, self._own_pools)):
            self.spans.append(span)
            row = self._rows[span.name]
            if not (is_placed or row["is_unscheduled"] or row["is_over"]) and row["deadline_days"]:
                end = (span.start or 0.0) + (row["elapsed_days"] or 0.0)
                if end > row["deadline_days"] + NOISE:
                    self.overruns.append(Finding("ends_late", name=span.name, end=end, limit=row["deadline_days"]))
        self.findings += self.overruns

    def _after_cancelled(self) -> Iterator[Finding]:
        for name, others in self.after.items():
            cancelled = [each for each in others if self._rows.get(each, {}).get("stated_status") == "cancelled"]
            if cancelled and not self._rows[name]["is_over"]:
                yield Finding("after_cancelled", name=name, field="after", value=cancelled[0])

    def _place(self, rows: list[Row]) -> None:
        search = self._search
        outside = open_pools(dict.fromkeys(row["gpu"] for row in rows if not row["needs_pool"]))
        pools = [*self._own_pools.values(), *outside]
        self._pools = {pool.name: pool for pool in pools}
        waiting = [request_of(row, self._rows, self.after, pools) for row in rows]
        over = [
            replace(request, elapsed_days=request.elapsed_days * row["gpu_hours_spent"] / row["total_gpu_hours"])
            for request, row in zip(waiting, rows, strict=True)
            if row["is_over"] and row["gpu_hours_spent"] and row["total_gpu_hours"]
        ]
        done, self.guessed = done_spans(over, self._rows, pools, search.approved) if over else ([], [])
        self.spans += [span for span in done if span.pool is None]
        done = [span for span in done if span.pool]
        started = Progress(pools, search.approved.schedule if search.approved else (), search.as_of, done, over)
        requests = [started.applied_to(each, self._rows[each.name]) for each in waiting]
        self.findings += [*started.findings, *about_several("done_undated", self.guessed)]
        if self._own_pools or search.quotas:
            schedule = self._searched(requests, pools)
        else:
            schedule, findings = earliest_starts(requests, pools, self._now)
            self.findings += [each for each in findings if not self._rows[each.values["name"]]["is_over"]]
        self._record(schedule, {request.name: request for request in requests})
        # The days of done work are seldom exact, so it may use other days rather than overflow.
        for span in done:
            row = self._rows[span.name]
            first = min(span.start or 0.0, row["earliest_day"] or 0.0)
            last = max(span.end or 0.0, row["deadline_days"] or self._pools[span.pool or ""].last_day)
            self.spans.append(span._replace(earliest=first, latest=last))
        self.spans = [each if each.pool in self._own_pools else each._replace(pool=None) for each in self.spans]

    def _searched(self, requests: list[Request], pools: list[Pool]) -> Schedule:
        search, approved = self._search, self._search.approved
        quotas = with_unplaced_work(search.quotas, self._rows, {each.name: each.runs for each in requests})
        requests[:] = [charged(each, self._rows[each.name], quotas, pools) for each in requests]
        alternatives = Alternatives(search.checked, self._rows, pools, quotas)
        schedule = plan_schedule(
            pools,
            requests,
            time_limit=search.time_limit,
            resize=alternatives.resize,
            relocate=alternatives.relocate,
            now=self._now,
            is_unchanged=search.is_unchanged,
            find_fixes=search.finds_fixes,
            progress=progress.report,
        )
        self._pools |= {pool.name: pool for pool in schedule.pools}
        was_best = approved and search.is_unchanged and approved.optimal
        self.optimal = schedule.optimal or bool(
            approved and was_best and len(schedule.placements) >= len(approved.schedule)
        )
        self.findings += [] if self.optimal or has_solver() else [Finding("no_solver")]
        return schedule

    def _record(self, schedule: Schedule, requests: Mapping[str, Request]) -> None:
        # With no as-of day, done rows are in the search only to keep other runs out of their days.
        placements = tuple(run for run in schedule.placements if not self._rows[run.name]["is_over"])
        overbooked = schedule.overbooked if len(placements) == len(schedule.placements) else ()
        schedule = replace(schedule, placements=placements, overbooked=overbooked)
        self.overruns, doubts = overruns(schedule, requests, self._pools, self._now)
        self.findings += doubts
        started = {(name, run.run): run for name, request in requests.items() for run in request.started}
        for lane in placements:
            self._record_lane(lane, requests[lane.name], started.get((lane.name, lane.run)))
        for each in schedule.unscheduled:
            self.left_out += [replace(each, run=number) for number in self._runs_of_lane(each.name, each.run)]
            self.spans.append(
                Span(each.name, self._rows[each.name]["pool"], None, None, requests[each.name].elapsed_days or 1)
            )

    def _runs_of_lane(self, name: str, lane: int) -> range:
        return range(lane, int(self._rows[name]["places"]) + 1, int(self._rows[name]["lanes"]))

    def _record_lane(self, lane: Placement, request: Request, begun: StartedRun | None) -> None:
        pool, numbers = self._pools[lane.pool], self._runs_of_lane(lane.name, lane.run)
        longest = runs_per_lane(self._rows[lane.name])
        # A place may end on the next full hour, but the work does not.
        if begun:
            days = begun.days_held(pool) - begun.idle_days
            end = min(lane.end_day, pool.end_of_work(begun.known_day, begun.days_left))
            parts = [(lane.start_day, begun.known_day, days - begun.days_left), (begun.known_day, end, begun.days_left)]
            if lane.start_day == 0 and (before := days_before_start(self._rows[lane.name])):
                self.spans.append(Span(lane.name, None, 0.0, 0.0, min(before, request.elapsed_days)))
        else:
            days = request.elapsed_days * len(numbers) / longest
            end = min(lane.end_day, pool.end_of_work(lane.start_day, days))
            parts = [(lane.start_day, end, days)]
        self.lanes.append(Lane(request, pool, lane.gpu_count, lane.start_day, end, lane.end_day, begun is not None))
        for first, last, work in [part for part in parts if part[1] > part[0]] or parts[-1:]:
            self.spans += (spans := list(working_spans(lane.name, pool, first, last, max(work, NOISE))))
            whole = max(work, NOISE) * self._rows[lane.name]["lanes"]
            self.waiting += [] if begun else [span._replace(weight=span.weight / whole) for span in spans]
        each = pool.working_days(lane.start_day, end) / len(numbers)
        starts = [lane.start_day, *(pool.end_of_work(lane.start_day, each * at) for at in range(1, len(numbers)))]
        ends = [*starts[1:], lane.end_day if len(numbers) == longest else end]
        pool_name = lane.pool if lane.pool in self._own_pools else None
        hours = 24 * lane.gpu_count * request.running_share * days / len(numbers)
        for number, first, last in zip(numbers, starts, ends, strict=True):
            has_started = begun is not None and (number == lane.run or first < self._now)
            self.runs.append(
                Run(lane.name, number, lane.team, pool_name, lane.gpu_count, first, last, hours, has_started)
            )

    def share_elapsed(self) -> dict[str, float]:
        """Of each row that has started: the share of its planned work whose days have passed."""
        begun = {run.name for run in self.runs if run.has_started}
        begun |= {name for name, row in self._rows.items() if row["stated_status"] == "running"}
        passed: dict[str, list[tuple[float, float]]] = {}
        for span in (span for span in self.spans if span.name in begun):
            start, end = (math.inf, math.inf) if span.start is None or span.end is None else (span.start, span.end)
            share = 0 if self._now <= start else 1 if self._now >= end else (self._now - start) / (end - start)
            passed.setdefault(span.name, []).append((share * span.weight, span.weight))
        return {name: sum(part for part, _ in own) / sum(whole for _, whole in own) for name, own in passed.items()}
