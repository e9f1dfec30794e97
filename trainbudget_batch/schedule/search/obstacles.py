"""Finds what keeps a request's runs out of the schedule."""

from collections import Counter
from dataclasses import replace
from functools import partial

from .draft import Draft
from .problem import Job, Problem
from .ticks import DAY, NOISE, to_days, to_ticks
from .values import Obstacle, Request


def find_obstacle(draft: Draft, index: int) -> Obstacle:
    problem = draft.problem
    job = problem.jobs[index]
    request = job.request
    if request.blocked is not None:
        return Obstacle("blocked", request)
    if not (suitable := tuple(filter(request.suits, problem.pools))):
        return Obstacle("no_pool", request, tuple(p for p in problem.pools if request.pool in (None, p.name)))
    if not job.options:
        return Obstacle("too_wide", request, suitable)
    found = partial(Obstacle, request=request, pools=tuple(problem.pools[pool] for pool in job.options))
    earliest = max(to_ticks(problem.now), to_ticks(request.earliest_day))
    if not _fits_alone(problem, job, earliest):
        opens = min(problem.pools[pool].first_day for pool in job.options)
        return found("too_slow", day=max(to_days(earliest), opens))
    if (ready := draft.ready_time(index)) is None:
        missing = [other for other in job.predecessors if not draft.is_complete(other)]
        others = tuple(problem.jobs[other].request for other in missing)
        return found("predecessor_left_out", others=others, runs=sum(draft.runs[other] for other in missing))
    if not _fits_alone(problem, job, job.release):
        last = max(
            (each for each in problem.jobs if each.request.name in request.after), key=lambda j: j.soonest_finish
        )
        return found("predecessor_too_late", others=(last.request,), day=to_days(last.soonest_finish))
    if quota := draft.exceeded_quota(index):
        return found("over_quota", quota=replace(quota, used=quota.used + draft.charged.get(quota, 0)))
    opens_at = to_days(min(option.earliest for option in job.options.values()))
    if draft.runs[index] == job.most_runs:
        at_once = sum(option.side_by_side for option in job.options.values())
        return found("too_many", day=opens_at, runs=job.most_runs, at_once=at_once)
    if not _fits_alone(problem, job, ready):
        delayed = max(job.predecessors, key=lambda other: draft.finish[other])
        return found("predecessor_delayed", others=(problem.jobs[delayed].request,))
    return found("crowded_out", day=opens_at, others=_rivals(draft, job, ready))


def _fits_alone(problem: Problem, job: Job, ready: int) -> bool:
    return any(
        problem.supplies[pool].calendar.working(max(ready, to_ticks(problem.pools[pool].first_day))) + job.duration
        <= option.latest_working_end
        for pool, option in job.options.items()
    )


def _rivals(draft: Draft, job: Job, ready: int) -> tuple[Request, ...]:
    """The requests that hold its pools in its window. First those that outrank it or tie with it, or have started."""
    problem = draft.problem
    indices = {each.request.name: index for index, each in enumerate(problem.jobs)}
    pools = {problem.pools[pool].name for pool in job.options}
    taken: Counter[int] = Counter()
    for run in draft.placements():
        overlap = min(run.end_day * DAY, job.latest_end) - max(run.start_day * DAY, ready)
        if run.pool in pools and overlap > 2 * NOISE:
            taken[indices[run.name]] += round(overlap) * problem.jobs[indices[run.name]].request.gpu_count

    def rank(index: int) -> tuple[bool, int, int]:
        rival = problem.jobs[index]
        return rival.level > job.level and not rival.request.started, -taken[index], index

    return tuple(problem.jobs[index].request for index in sorted(taken, key=rank))
