"""Says in plain words why a request's runs are left out."""

from collections import Counter
from collections.abc import Sequence

from .layout import Layout
from .problem import Job, Problem
from .ticks import DAY, NOISE, divide_up, to_ticks
from .values import Pool, Request

_MOST_NAMES = 3
_HUNDREDTH = DAY // 100


def explain(layout: Layout, index: int, optimal: bool) -> str:
    problem = layout.problem
    job = problem.jobs[index]
    request = job.request
    if request.blocked is not None:
        return request.blocked
    suitable = [pool for pool in problem.pools if request.suits(pool)]
    if not suitable:
        return _no_pool(request, problem.pools)
    if not job.options:
        return _too_wide(request, suitable)
    earliest = max(0, to_ticks(request.earliest_day))
    if earliest + job.duration > job.latest_end:
        return _too_slow(problem, job, earliest)
    ready = layout.ready_time(index)
    if ready is None:
        return _waits(layout, job)
    if not job.most_runs:
        return _follows_too_late(problem, job)
    if layout.runs[index] == job.most_runs:
        return _too_many(problem, job)
    return _crowded_out(layout, job, ready) + (
        "" if optimal else " The search was not exhaustive, so a schedule with room for it may exist."
    )


def _no_pool(request: Request, pools: Sequence[Pool]) -> str:
    nodes = f" in nodes of {request.gpus_per_node}" if request.gpus_per_node else ""
    offers = [
        f"pool {pool.name} has {pool.gpu}" + (f" in nodes of {pool.gpus_per_node}" if pool.states_node_size else "")
        for pool in pools
        if request.pool in (None, pool.name)
    ]
    return f"{request.name} needs {request.gpu} GPUs{nodes}, but {_listed(offers) or 'there is no pool'}."


def _too_wide(request: Request, pools: Sequence[Pool]) -> str:
    widest = max(pools, key=lambda pool: pool.usable_gpus)
    which = ", the largest that suits it," if len(pools) > 1 else ""
    spares = f", less {widest.spare_gpus:,} spare" if widest.spare_gpus else ""
    detail = f" ({widest.gpu_count:,}{spares}, in whole nodes of {widest.gpus_per_node})"
    return (
        f"{request.name} is too wide: it needs {_gpus(request.gpu_count)}, and pool {widest.name}{which} has only "
        f"{widest.usable_gpus:,} usable{detail if widest.usable_gpus != widest.gpu_count else ''}."
    )


def _too_slow(problem: Problem, job: Job, earliest: int) -> str:
    start = f" and may not start before day {_up(earliest)}" if earliest else ""
    return (
        f"{job.request.name} cannot finish by {_limit(problem, job)} even with the pool to itself: "
        f"it takes {_effort(job)}{start}."
    )


def _waits(layout: Layout, job: Job) -> str:
    missing = [other for other in job.predecessors if not layout.is_complete(other)]
    names = _listed([layout.problem.jobs[other].request.name for other in missing])
    extent = "not scheduled in full" if any(layout.runs[other] for other in missing) else "left out"
    return f"{job.request.name} comes after {names}, which {'is' if len(missing) == 1 else 'are'} {extent}."


def _follows_too_late(problem: Problem, job: Job) -> str:
    last = max((problem.jobs[other] for other in job.predecessors), key=lambda other: other.soonest_finish)
    return (
        f"{job.request.name} cannot finish by {_limit(problem, job)}: it takes {_effort(job)} and comes after "
        f"{last.request.name}, which ends on day {_up(last.soonest_finish)} at the soonest."
    )


def _too_many(problem: Problem, job: Job) -> str:
    at_once = sum(option.side_by_side for option in job.options.values())
    return (
        f"Only {job.most_runs:,} of the {job.request.runs:,} runs of {job.request.name} can finish between day "
        f"{_up(job.release)} and {_limit(problem, job)}, even with nothing else to run: each takes {_effort(job)}, "
        f"and there is room for {at_once:,} at a time on {_pool_names(problem, job)}."
    )


def _crowded_out(layout: Layout, job: Job, ready: int) -> str:
    problem = layout.problem
    name = job.request.name
    if ready + job.duration > job.latest_end:
        last = max((slot for slot in layout.slots if slot.job in job.predecessors), key=layout.end)
        return (
            f"{name} is crowded out: it comes after {problem.jobs[last.job].request.name}, which has to wait for "
            f"GPUs and ends too late for {name} to run for {_effort(job)} by {_limit(problem, job)}."
        )
    taken: Counter[int] = Counter()
    latest_end = job.latest_end
    for slot in layout.slots:
        if slot.pool in job.options and (overlap := min(layout.end(slot), latest_end) - max(slot.start, ready)) > NOISE:
            taken[slot.job] += overlap * problem.jobs[slot.job].request.gpu_count
    # Those that outrank it or tie with it are the cause; the others only fill gaps.
    ranked = sorted(taken, key=lambda other: (problem.jobs[other].level > job.level, -taken[other], other))
    rivals = [_rival(problem.jobs[other], job) for other in ranked]
    return (
        f"{name} is crowded out: it needs {_effort(job)} between day {_up(job.release)} and {_limit(problem, job)}, "
        f"and no such gap is left on {_pool_names(problem, job)}. The GPUs go to {_listed(rivals) or 'other runs'}."
    )


def _rival(rival: Job, job: Job) -> str:
    if rival is job:
        return "its own other runs"
    priority = rival.request.priority
    return rival.request.name + ("" if priority is None else f" (priority {priority})")


def _limit(problem: Problem, job: Job) -> str:
    pool = max((problem.pools[index] for index in job.options), key=lambda pool: pool.days)
    deadline = job.request.deadline_days
    if deadline is not None and deadline <= pool.days:
        return f"its deadline (day {deadline:,.10g})"
    return f"the last day of pool {pool.name} (day {pool.days:,.10g})"


def _pool_names(problem: Problem, job: Job) -> str:
    names = [problem.pools[index].name for index in job.options]
    return f"{'pool' if len(names) == 1 else 'pools'} {_listed(names)}"


def _effort(job: Job) -> str:
    days = _up(job.duration)
    return f"{days} {'day' if days == '1' else 'days'} on {_gpus(job.request.gpu_count)}"


def _gpus(count: int) -> str:
    return "1 GPU" if count == 1 else f"{count:,} GPUs"


def _up(ticks: int) -> str:
    """Days, rounded up so that a run which misses its deadline never seems to meet it."""
    step = _HUNDREDTH if ticks >= DAY // 10 else _HUNDREDTH // 1000
    return f"{divide_up(ticks - NOISE, step) * step / DAY:,.10g}"


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMES + 1:
        names = [*names[:_MOST_NAMES], f"{len(names) - _MOST_NAMES:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
