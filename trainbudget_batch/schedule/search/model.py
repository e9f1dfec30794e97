"""The CP-SAT model of some runs of a problem."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise, zip_longest

from ortools.sat.python import cp_model

from trainbudget_batch.schedule.records import Quota

from .draft import Booking, Draft, Run
from .problem import Problem
from .ticks import HOUR, NOISE, SECOND, divide_up, to_ticks

# Keeps time × nodes × runs within 64 bits.
_MOST_TIME_UNITS = 4 * 10**8
_MOST_WINDOW_EDGES = 8
_COARSE_UNITS = (SECOND, 60 * SECOND, 600 * SECOND, HOUR, 6 * HOUR)
_MOST_COARSE_UNITS = 20_000
_QUOTA_UNITS = 10**10


class Rounding(Enum):
    """How times become whole numbers, in the order in which to try them.

    Rounded down, every true schedule is also one of the model, so what the solver proves holds for exact
    times; but its solutions may fail when replayed at exact times. Rounded up, it is the other way round.
    """

    COARSE_DOWN = auto()
    SECONDS_DOWN = auto()
    SECONDS_UP = auto()


@dataclass(frozen=True)
class RunVariables:
    job: int
    duration: int
    start: cp_model.IntVar
    """In the working time of its pool."""
    present: cp_model.IntVar
    on_pool: dict[int, cp_model.IntVar]


class Model:
    def __init__(self, problem: Problem, runs: Sequence[int], rounding: Rounding, are_alike: bool = True) -> None:
        """A job's runs `are_alike` unless each is held against its own approved place."""
        self._are_alike = are_alike
        self.problem = problem
        self.cp = cp_model.CpModel()
        self._rounding = rounding
        jobs = [(job, count) for job, count in zip(problem.jobs, runs, strict=True) if count]
        last_event = max(
            *(job.release for job, _ in jobs),
            *(start for job, _ in jobs for start, _ in job.approved),
            *(to_ticks(day) for pool in problem.pools for day in pool.change_days[:-1]),
            *(to_ticks(quota.periods[-1][1]) for job, _ in jobs for quota, _ in job.request.charges if quota.periods),
            *(to_ticks(outage.end_day) for pool in problem.pools for outage in pool.outages),
            *(to_ticks(run.end_day) for run in problem.started),
        )
        one_by_one = last_event + sum((job.duration + SECOND) * count for job, count in jobs)
        horizon = min(max(job.latest_end for job, _ in jobs), one_by_one + SECOND)
        self._unit = max(SECOND, divide_up(horizon, _MOST_TIME_UNITS))
        if rounding is Rounding.COARSE_DOWN:
            self._unit = next((unit for unit in _COARSE_UNITS if horizon <= unit * _MOST_COARSE_UNITS), self._unit)
        self.horizon = horizon // self._unit
        self._by_job = {
            index: [self._new_run(index) for _ in range(count)] for index, count in enumerate(runs) if count
        }
        self.runs = [run for group in self._by_job.values() for run in group]
        self._add_order()
        self._add_quotas()
        for pool in range(len(problem.pools)):
            self._add_capacity(pool)

    def count(self, level: int) -> cp_model.LinearExpr:
        return cp_model.LinearExpr.sum([run.present for run in self.runs if self.problem.jobs[run.job].level == level])

    def hint(self, draft: Draft) -> None:
        for index, group in self._by_job.items():
            start = self._release(index, None)
            numbered = [draft.booked.get(Run(index, number)) for number in range(len(group))]
            by_start = sorted(draft.bookings_of(index), key=draft.hold_of)
            for run, booking in zip_longest(group, by_start if self._are_alike else numbered):
                if booking:
                    start = draft.hold_of(booking)[0] // self._unit
                self.cp.add_hint(run.start, start)
                self.cp.add_hint(run.present, booking is not None)
                for option, chosen in run.on_pool.items():
                    self.cp.add_hint(chosen, booking is not None and option == booking.pool)

    def stability(self, level: int) -> cp_model.LinearExpr:
        """The three figures of `Draft.stability`, weighted into one."""
        placed = len(self.runs) * (self.horizon + 1)
        unmoved, terms = len(self.runs) * placed, []
        for index, group in self._by_job.items():
            job = self.problem.jobs[index]
            for run, (start, home) in zip(group, job.approved if job.level == level else (), strict=False):
                distance = self.cp.new_int_var(0, max(self.horizon, self.units(start)), "")
                for pool, chosen in run.on_pool.items():
                    shift = run.start - self.units(self._working(pool, start))
                    self.cp.add(distance >= shift).only_enforce_if(chosen)
                    self.cp.add(distance >= -shift).only_enforce_if(chosen)
                terms.append((unmoved + placed) * run.present - distance)
                if home in run.on_pool and self._is_open(index, home, start):
                    stays = self.cp.new_bool_var("")
                    self.cp.add_implication(stays, run.on_pool[home])
                    self.cp.add(distance == 0).only_enforce_if(stays)
                    terms.append(unmoved * stays)
        return cp_model.LinearExpr.sum(terms)

    def bookings(self, solver: cp_model.CpSolver) -> list[Booking]:
        def start(run: RunVariables, number: int, pool: int) -> int:
            """An approved start comes back exactly, though the model has rounded it."""
            units, approved = solver.value(run.start), self.problem.jobs[run.job].approved[number : number + 1]
            working = next((at for each, _ in approved if self.units(at := self._working(pool, each)) == units), None)
            return self.problem.supplies[pool].clock.start_at(units * self._unit if working is None else working)

        return [
            Booking(start(run, number, pool), pool, index, number)
            for index, group in self._by_job.items()
            for number, run in enumerate(group)
            for pool, chosen in run.on_pool.items()
            if solver.value(chosen)
        ]

    def units(self, ticks: int) -> int:
        return divide_up(ticks, self._unit) if self._rounding is Rounding.SECONDS_UP else ticks // self._unit

    def _working(self, pool: int, time: int) -> int:
        return self.problem.supplies[pool].clock.working(time)

    def _is_open(self, index: int, pool: int, start: int) -> bool:
        clock, fit = self.problem.supplies[pool].clock, self.problem.jobs[index].fits[pool]
        return start + NOISE >= fit.earliest and clock.start_at(clock.working(start)) == start

    def _release(self, index: int, pool: int | None) -> int:
        """In one pool, or in any."""
        fits = self.problem.jobs[index].fits
        return min(self.units(self._working(each, fits[each].earliest)) for each in fits if pool in (None, each))

    def _latest_end(self, index: int, pool: int) -> int:
        return min(self.horizon, self.problem.jobs[index].fits[pool].latest_working_end // self._unit)

    def _new_run(self, index: int) -> RunVariables:
        job = self.problem.jobs[index]
        duration, release = self.units(job.duration), self._release(index, None)
        latest = {pool: self._latest_end(index, pool) - duration for pool in job.fits}
        start = self.cp.new_int_var(release, max(release, *latest.values()), "")
        on_pool = {pool: self.cp.new_bool_var("") for pool in job.fits if latest[pool] >= self._release(index, pool)}
        for pool, chosen in on_pool.items():
            self.cp.add(start <= latest[pool]).only_enforce_if(chosen)
            if self._release(index, pool) > release:
                self.cp.add(start >= self._release(index, pool)).only_enforce_if(chosen)
        present = self.cp.new_bool_var("")
        self.cp.add_exactly_one([~present, *on_pool.values()])
        return RunVariables(index, duration, start, present, on_pool)

    def _add_quotas(self) -> None:
        charged: dict[Quota, list[cp_model.LinearExpr]] = {}
        for run in self.runs:
            for quota, charge in self.problem.jobs[run.job].request.charges:
                # Periods are left to the replay, so a proof still holds but a solution may fail.
                if charge and not quota.periods:
                    units = int(charge / quota.room * _QUOTA_UNITS) + (self._rounding is Rounding.SECONDS_UP)
                    charged.setdefault(quota, []).append(units * run.present)
        for terms in charged.values():
            self.cp.add(cp_model.LinearExpr.sum(terms) <= _QUOTA_UNITS)

    def _add_order(self) -> None:
        """In real time, since pools that pause at different times keep different working times."""
        finishes: dict[int, cp_model.IntVar] = {}
        for index, group in self._by_job.items():
            for earlier, later in pairwise(group) if self._are_alike else ():
                self.cp.add_implication(later.present, earlier.present)
                self.cp.add(earlier.start <= later.start)
            for other in self.problem.jobs[index].predecessors:
                for run in group:
                    self.cp.add_bool_and([each.present for each in self._by_job[other]]).only_enforce_if(run.present)
                    self._add_real_time(run, finishes[other], is_end=False)
            if self.problem.jobs[index].followers:
                finishes[index] = self.cp.new_int_var(0, 2 * self.horizon + 2 * len(self.runs), "")
                for run in group:
                    self._add_real_time(run, finishes[index], is_end=True)

    def _add_real_time(self, run: RunVariables, bound: cp_model.IntVar, is_end: bool) -> None:
        """Makes the run end by the bound, or start from it. Pauses are rounded so that no true schedule is lost."""
        for pool, chosen in run.on_pool.items():
            working = time = run.start + is_end * run.duration
            for start, end in self.problem.supplies[pool].clock.pauses:
                is_after, edge = self.cp.new_bool_var(""), (self._working(pool, start) + is_end * NOISE) // self._unit
                if is_end:
                    self.cp.add(working <= edge).only_enforce_if(~is_after)
                else:
                    self.cp.add(working >= edge).only_enforce_if(is_after)
                time = time + is_after * ((end - start) // self._unit if is_end else divide_up(end - start, self._unit))
            self.cp.add(time <= bound if is_end else time >= bound).only_enforce_if(chosen)

    def _add_capacity(self, pool: int) -> None:
        supply, node = self.problem.supplies[pool], self.problem.pools[pool].gpus_per_node
        runs = [run for run in self.runs if pool in run.on_pool and not supply.price]
        nodes = [self.problem.jobs[run.job].fits[pool].gpus // node for run in runs]
        capacity = supply.pool.usable_gpus // node
        taken = [
            (self.units(start), self.units(end), count)
            for start, end, free in supply.free_spans(self.problem.now)
            if (count := capacity - max(0, free) // node)
        ]
        if sum(nodes) + max((count for _, _, count in taken), default=0) <= capacity:
            return
        intervals = [
            self.cp.new_optional_fixed_size_interval_var(run.start, run.duration, run.on_pool[pool], "") for run in runs
        ]
        intervals += [self.cp.new_fixed_size_interval_var(start, end - start, "") for start, end, _ in taken]
        self.cp.add_cumulative(intervals, [*nodes, *(count for _, _, count in taken)], capacity)
        # Implied by the above, but stated they let the solver prove at once that a full pool is full.
        windows = [(self._release(run.job, pool), self._latest_end(run.job, pool)) for run in runs]
        for opens in _spread({release for release, _ in windows}):
            for closes in _spread({end for _, end in windows if end > opens}):
                inside = (
                    min(run.duration, closes - opens, release + run.duration - opens, closes - end + run.duration)
                    for run, (release, end) in zip(runs, windows, strict=True)
                )
                areas = [width * max(0, time) for width, time in zip(nodes, inside, strict=True)]
                gone = sum(count * max(0, min(end, closes) - max(start, opens)) for start, end, count in taken)
                if sum(areas) > (room := capacity * (closes - opens) - gone):
                    self.cp.add(cp_model.LinearExpr.weighted_sum([run.on_pool[pool] for run in runs], areas) <= room)


def _spread(times: set[int]) -> list[int]:
    """A few of the times, with the first and the last among them."""
    ordered, count = sorted(times), min(len(times), _MOST_WINDOW_EDGES)
    return [ordered[step * (len(ordered) - 1) // max(1, count - 1)] for step in range(count)]
