"""Orders in which to place jobs. In each, a job follows its predecessors."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence

from .problem import Job, Problem

_TIE_BREAKS: tuple[Callable[[Job], int], ...] = (
    lambda job: job.area,
    lambda job: job.latest_end,
    lambda job: job.latest_end - job.duration,
    lambda job: job.duration,
    lambda job: -job.area,
)


def priority_orders(problem: Problem) -> Iterator[list[int]]:
    """Highest priority first, with several ways to break ties."""
    for tie_break in _TIE_BREAKS:
        yield _priority_order(problem, tie_break)
    yield _predecessors_awaited(problem, _by_priority(problem, _TIE_BREAKS[0]))


def smallest_first(problem: Problem) -> list[int]:
    return _priority_order(problem, lambda job: job.area)


def row_orders(problem: Problem) -> Iterator[list[int]]:
    """Highest priority first, then as written: what a person would do by hand."""
    order = sorted(problem.row_order, key=lambda index: problem.jobs[index].level)
    yield _predecessors_pulled_forward(problem, order)
    yield _predecessors_awaited(problem, order)


def urgency_orders(problem: Problem, wanted: Sequence[int]) -> Iterator[list[int]]:
    """Orders that ignore priority, for when every wanted run has to fit."""
    jobs = problem.jobs
    chosen = [index for index, runs in enumerate(wanted) if runs]
    due = {index: jobs[index].latest_end for index in chosen}
    for index in reversed(chosen):
        for other in jobs[index].predecessors:
            due[other] = min(due[other], due[index] - jobs[index].duration)
    yield sorted(chosen, key=lambda index: (due[index], -jobs[index].request.gpu_count))
    yield sorted(chosen, key=lambda index: due[index] - jobs[index].duration)


def _priority_order(problem: Problem, tie_break: Callable[[Job], int]) -> list[int]:
    return _predecessors_pulled_forward(problem, _by_priority(problem, tie_break))


def _by_priority(problem: Problem, tie_break: Callable[[Job], int]) -> list[int]:
    jobs = problem.jobs
    return sorted(range(len(jobs)), key=lambda index: (jobs[index].level, tie_break(jobs[index])))


def _predecessors_pulled_forward(problem: Problem, order: Iterable[int]) -> list[int]:
    done: dict[int, None] = {}
    for wanted in order:
        waiting = [wanted] if problem.jobs[wanted].most_runs else []
        while waiting:
            if missing := [other for other in problem.jobs[waiting[-1]].predecessors if other not in done]:
                waiting += reversed(missing)
            else:
                done[waiting.pop()] = None
    return list(done)


def _predecessors_awaited(problem: Problem, order: Sequence[int]) -> list[int]:
    awaited = [len(job.predecessors) for job in problem.jobs]
    followers: list[list[tuple[int, int]]] = [[] for _ in order]
    for rank, index in enumerate(order):
        for other in problem.jobs[index].predecessors:
            followers[other].append((rank, index))
    ready = [(rank, index) for rank, index in enumerate(order) if not awaited[index]]
    done = []
    while ready:
        done.append(heapq.heappop(ready)[1])
        for rank, index in followers[done[-1]]:
            awaited[index] -= 1
            if not awaited[index]:
                heapq.heappush(ready, (rank, index))
    return done
