"""A schedule under construction. Every run enters through here, at the earliest time at which it fits."""

from collections.abc import Iterable
from typing import NamedTuple

from .budget import Budget
from .problem import Problem, last_day
from .ticks import to_days
from .timeline import Timeline
from .values import Placement


class Slot(NamedTuple):
    start: int
    job: int
    pool: int


class Layout:
    def __init__(self, problem: Problem, slots: Iterable[Slot] = ()) -> None:
        """`slots` are taken as they are, and must be valid together."""
        self.problem = problem
        self.slots: list[Slot] = []
        self.runs = [0] * len(problem.jobs)
        self._finish = [0] * len(problem.jobs)
        held: list[list[tuple[int, int, int]]] = [[] for _ in problem.pools]
        for slot in slots:
            self._record(slot)
            held[slot.pool].append((slot.start, self.end(slot), problem.jobs[slot.job].options[slot.pool].nodes))
        self._timelines = [Timeline(pool.usable_nodes, runs) for pool, runs in zip(problem.pools, held, strict=True)]

    def end(self, slot: Slot) -> int:
        return slot.start + self.problem.jobs[slot.job].duration

    def is_complete(self, index: int) -> bool:
        return self.runs[index] == self.problem.jobs[index].request.runs

    def ready_time(self, index: int) -> int | None:
        """When the job may start; None while a predecessor lacks a run."""
        job = self.problem.jobs[index]
        ready = job.release
        for other in job.predecessors:
            if not self.is_complete(other):
                return None
            ready = max(ready, self._finish[other])
        return ready

    def add(self, index: int, up_to: int, budget: Budget, only_pool: int | None = None) -> bool:
        """Adds runs of a job while they fit, and says whether it then has `up_to`."""
        job = self.problem.jobs[index]
        budget.spend_steps(10 + 3 * len(job.predecessors))
        ready = self.ready_time(index)
        while ready is not None and self.runs[index] < up_to:
            gaps = []
            for pool, option in job.options.items():
                if only_pool in (None, pool):
                    start = self._timelines[pool].first_gap(
                        option.nodes, job.duration, ready, option.latest_end, budget
                    )
                    if start is not None:
                        gaps.append(Slot(start, index, pool))
            if not gaps:
                break
            slot = min(gaps)
            self._timelines[slot.pool].hold(job.options[slot.pool].nodes, slot.start, self.end(slot))
            self._record(slot)
            # An identical run cannot fit sooner than this one did.
            ready = slot.start
        return self.runs[index] >= up_to

    def fill(self, order: Iterable[int], budget: Budget) -> "Layout":
        for index in order:
            self.add(index, self.problem.jobs[index].most_runs, budget)
        return self

    def counts(self) -> list[int]:
        return self.problem.by_level(self.runs)

    def lateness(self) -> tuple[int, list[int]]:
        """The last end, then the sum of the ends of each priority, the highest first."""
        sums = [0] * self.problem.levels
        for slot in self.slots:
            sums[self.problem.jobs[slot.job].level] += self.end(slot)
        return max(map(self.end, self.slots), default=0), sums

    def merit(self) -> tuple[list[int], int, int]:
        last_end, sums_of_ends = self.lateness()
        return self.counts(), -last_end, -sum(sums_of_ends)

    def placements(self) -> tuple[Placement, ...]:
        numbers = [0] * len(self.runs)
        placements = []
        for slot in sorted(self.slots):
            job, pool = self.problem.jobs[slot.job], self.problem.pools[slot.pool]
            request = job.request
            numbers[slot.job] += 1
            held = job.options[slot.pool].nodes * pool.gpus_per_node
            # Float noise must not show as an end after the deadline.
            end_day = float(min(to_days(self.end(slot)), last_day(request, pool)))
            placements.append(
                Placement(request.name, numbers[slot.job], request.team, pool.name, held, to_days(slot.start), end_day)
            )
        return tuple(sorted(placements, key=lambda placement: (placement.start_day, placement.name, placement.run)))

    def _record(self, slot: Slot) -> None:
        self.slots.append(slot)
        self.runs[slot.job] += 1
        self._finish[slot.job] = max(self._finish[slot.job], self.end(slot))


def replay(problem: Problem, slots: Iterable[Slot], budget: Budget) -> Layout | None:
    """The same runs on the same pools in the same order, at this problem's times. None if one no longer fits."""
    layout = Layout(problem)
    for slot in sorted(slots):
        if not layout.add(slot.job, layout.runs[slot.job] + 1, budget, slot.pool):
            return None
    return layout
