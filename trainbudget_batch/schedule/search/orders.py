"""Orders in which to place jobs. In each, a job follows its predecessors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress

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
        keys = [(job.level, tie_break(job)) for job in problem.jobs]
        yield predecessors_first(problem, sorted(range(len(keys)), key=keys.__getitem__))
    # In the last order, a job waits for its predecessors' turn and does not pull them forward.
    turns: list[tuple[int, int]] = []
    for job in problem.jobs:
        turns.append(max([(job.level, job.area), *(turns[other] for other in job.predecessors)]))
    yield sorted(range(len(turns)), key=turns.__getitem__)


def smallest_first(problem: Problem) -> list[int]:
    return next(priority_orders(problem))


def urgency_orders(problem: Problem, wanted: Sequence[int]) -> Iterator[list[int]]:
    """Orders that ignore priority, for when every wanted run has to fit."""
    jobs, due = problem.jobs, due_times(problem, wanted)
    indices = list(compress(range(len(jobs)), wanted))
    yield sorted(indices, key=lambda index: (due[index], -jobs[index].request.gpu_count))
    yield sorted(indices, key=lambda index: due[index] - jobs[index].duration)


def due_times(problem: Problem, wanted: Sequence[int]) -> list[int]:
    """When each job must end, so that it and, if it is wanted, the wanted jobs after it meet their deadlines."""
    due = [job.latest_end for job in problem.jobs]
    for index, job in reversed(list(compress(enumerate(problem.jobs), wanted))):
        for other in filter(wanted.__getitem__, job.predecessors if job.fits else ()):
            clocks = (problem.supplies[pool].clock for pool in job.fits)
            due[other] = min(due[other], max(each.start_at(each.working(due[index]) - job.duration) for each in clocks))
    return due


def predecessors_first(problem: Problem, order: Iterable[int]) -> list[int]:
    """The jobs that can have a run, in this order, with each job's predecessors pulled in front of it."""
    done: dict[int, None] = {}
    for wanted in order:
        waiting = [wanted] if problem.jobs[wanted].most_runs else []
        while waiting:
            if missing := [other for other in problem.jobs[waiting[-1]].predecessors if other not in done]:
                waiting += reversed(missing)
            else:
                done[waiting.pop()] = None
    return list(done)
