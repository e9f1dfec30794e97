"""The CP-SAT model of some runs of a problem."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import pairwise

from ortools.sat.python import cp_model

from .layout import Layout, Slot
from .problem import Problem
from .ticks import HOUR, SECOND, divide_up

# Keeps time × nodes × runs within 64 bits.
_MOST_TIME_UNITS = 4 * 10**8
_MOST_WINDOW_EDGES = 8
_COARSE_UNITS = (SECOND, 60 * SECOND, 600 * SECOND, HOUR, 6 * HOUR)
_MOST_COARSE_UNITS = 20_000


class Grid(Enum):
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
    present: cp_model.IntVar
    on_pool: dict[int, cp_model.IntVar]


class Model:
    def __init__(self, problem: Problem, runs: Sequence[int], grid: Grid) -> None:
        self.problem = problem
        self.cp = cp_model.CpModel()
        self._grid = grid
        jobs = [(job, count) for job, count in zip(problem.jobs, runs, strict=True) if count]
        one_by_one = max(job.release for job, _ in jobs) + sum((job.duration + SECOND) * count for job, count in jobs)
        horizon = min(max(job.latest_end for job, _ in jobs), one_by_one + SECOND)
        self._unit = max(SECOND, divide_up(horizon, _MOST_TIME_UNITS))
        if grid is Grid.COARSE_DOWN:
            self._unit = next((unit for unit in _COARSE_UNITS if horizon <= unit * _MOST_COARSE_UNITS), self._unit)
        self.horizon = horizon // self._unit
        self._by_job = {
            index: [self._new_run(index) for _ in range(count)] for index, count in enumerate(runs) if count
        }
        self.runs = [run for group in self._by_job.values() for run in group]
        self._add_order()
        for pool in range(len(problem.pools)):
            self._add_capacity(pool)

    def count(self, level: int) -> cp_model.LinearExpr:
        return cp_model.LinearExpr.sum([run.present for run in self.runs if self.problem.jobs[run.job].level == level])

    def sum_of_starts(self, level: int) -> cp_model.LinearExpr:
        return cp_model.LinearExpr.sum([run.start for run in self.runs if self.problem.jobs[run.job].level == level])

    def require_all(self) -> None:
        self.cp.add_bool_and([run.present for run in self.runs])

    def hint(self, layout: Layout) -> None:
        slots: dict[int, list[Slot]] = {index: [] for index in range(len(layout.runs))}
        for slot in sorted(layout.slots):
            slots[slot.job].append(slot)
        for index, group in self._by_job.items():
            start = self._release(index)
            for number, run in enumerate(group):
                pool = None
                if number < len(slots[index]):
                    start, pool = slots[index][number].start // self._unit, slots[index][number].pool
                self.cp.add_hint(run.start, start)
                self.cp.add_hint(run.present, pool is not None)
                for option, chosen in run.on_pool.items():
                    self.cp.add_hint(chosen, option == pool)

    def slots(self, solver: cp_model.CpSolver) -> list[Slot]:
        return [
            Slot(solver.value(run.start) * self._unit, run.job, pool)
            for run in self.runs
            for pool, chosen in run.on_pool.items()
            if solver.value(chosen)
        ]

    def units(self, ticks: int) -> int:
        return divide_up(ticks, self._unit) if self._grid is Grid.SECONDS_UP else ticks // self._unit

    def _release(self, index: int) -> int:
        return self.units(self.problem.jobs[index].release)

    def _latest_end(self, index: int, pool: int) -> int:
        return min(self.horizon, self.problem.jobs[index].options[pool].latest_end // self._unit)

    def _new_run(self, index: int) -> RunVariables:
        job = self.problem.jobs[index]
        duration, release = self.units(job.duration), self._release(index)
        latest = {pool: self._latest_end(index, pool) - duration for pool in job.options}
        start = self.cp.new_int_var(release, max(release, *latest.values()), "")
        on_pool = {pool: self.cp.new_bool_var("") for pool in job.options if latest[pool] >= release}
        for pool, chosen in on_pool.items():
            self.cp.add(start <= latest[pool]).only_enforce_if(chosen)
        present = self.cp.new_bool_var("")
        self.cp.add_exactly_one([~present, *on_pool.values()])
        return RunVariables(index, duration, start, present, on_pool)

    def _add_order(self) -> None:
        for index, group in self._by_job.items():
            # Identical runs are numbered by start, so the last one stands for the whole job.
            for earlier, later in pairwise(group):
                self.cp.add_implication(later.present, earlier.present)
                self.cp.add(earlier.start <= later.start)
            first = group[0]
            for other in self.problem.jobs[index].predecessors:
                last = self._by_job[other][-1]
                self.cp.add_implication(first.present, last.present)
                self.cp.add(first.start >= last.start + last.duration).only_enforce_if(first.present)

    def _add_capacity(self, pool: int) -> None:
        runs = [run for run in self.runs if pool in run.on_pool]
        nodes = [self.problem.jobs[run.job].options[pool].nodes for run in runs]
        capacity = self.problem.pools[pool].usable_nodes
        if sum(nodes) <= capacity:
            return
        intervals = [
            self.cp.new_optional_fixed_size_interval_var(run.start, run.duration, run.on_pool[pool], "") for run in runs
        ]
        self.cp.add_cumulative(intervals, nodes, capacity)
        # Implied by the above, but stated they let the solver prove at once that a full pool is full.
        windows = [(self._release(run.job), self._latest_end(run.job, pool)) for run in runs]
        for opens in _spread({release for release, _ in windows}):
            for closes in _spread({end for _, end in windows if end > opens}):
                areas = [
                    width
                    * max(
                        0,
                        min(run.duration, closes - opens, release + run.duration - opens, closes - end + run.duration),
                    )
                    for run, width, (release, end) in zip(runs, nodes, windows, strict=True)
                ]
                if sum(areas) > (room := capacity * (closes - opens)):
                    self.cp.add(cp_model.LinearExpr.weighted_sum([run.on_pool[pool] for run in runs], areas) <= room)


def _spread(times: set[int]) -> list[int]:
    """A few of the times, with the first and the last among them."""
    ordered = sorted(times)
    if len(ordered) <= _MOST_WINDOW_EDGES:
        return ordered
    return [ordered[step * (len(ordered) - 1) // (_MOST_WINDOW_EDGES - 1)] for step in range(_MOST_WINDOW_EDGES)]
