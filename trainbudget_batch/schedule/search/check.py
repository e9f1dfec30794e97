"""Checks a finished schedule against every rule. It shares no code with the search, and works in days and GPUs."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, product

from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Placement, Quota, Request, StartedRun

_NOISE = 1e-9


class InvalidScheduleError(RuntimeError):
    """The scheduler broke one of its own rules. This is a bug, never a fault of the input."""


def require_valid(
    pools: Sequence[Pool], requests: Sequence[Request], placements: Sequence[Placement], now: float = 0
) -> None:
    if broken := list(broken_rules(pools, requests, placements, now)):
        raise InvalidScheduleError(f"The schedule failed its check: {'; '.join(broken[:5])}.")


def broken_rules(
    pools: Sequence[Pool], requests: Sequence[Request], placements: Sequence[Placement], now: float = 0
) -> Iterator[str]:
    """A started run is a fact: it must stay as it is, even if it is late or its pool is overbooked."""
    pools_by_name = {pool.name: pool for pool in pools}
    requests_by_name = {request.name: request for request in requests}
    started = {(request.name, run.run): run for request in requests for run in request.started}
    new: dict[str, list[Placement]] = defaultdict(list)
    finish: dict[str, float] = defaultdict(float)
    for run in placements:
        if run.name not in requests_by_name or run.pool not in pools_by_name:
            yield f"{run.name} on {run.pool} is not in the plan"
            continue
        request, pool = requests_by_name[run.name], pools_by_name[run.pool]
        finish[run.name] = max(finish[run.name], run.end_day)
        if fact := started.pop((run.name, run.run), None):
            faults = _faults_of_started_run(run, fact, pool)
        else:
            new[run.name].append(run)
            faults = _faults_of_new_run(run, request, pool, now)
        yield from (f"{run.name} run {run.run} {fault}" for fault in (*_faults_of_any_run(run, request, pool), *faults))
    yield from (f"{name} run {number} has started, and is missing" for name, number in started)
    charged: dict[tuple[Quota, int | None], float] = defaultdict(float)
    for name, runs in new.items():
        request, numbers = requests_by_name[name], {run.run for run in runs}
        if len(numbers) < len(runs) or not numbers.issubset(request.waiting_numbers):
            yield f"{name} has wrongly numbered runs"
        start = min(run.start_day for run in runs)
        for other in request.after:
            if len(new.get(other, ())) < requests_by_name[other].runs or start < finish[other] - _NOISE:
                yield f"{name} starts before {other} has finished"
        for quota, charge in request.charges:
            charged[quota, None] += 0 if quota.periods else charge * len(runs)
            for run, (number, (first, last, _)) in product(runs, enumerate(quota.periods)):
                pool = pools_by_name[run.pool]
                if (days := _worked(pool, max(first, run.start_day), min(last, run.end_day))) > _NOISE:
                    charged[quota, number] += charge * (days - _NOISE) / _worked(pool, run.start_day, run.end_day)
    for (quota, period), amount in charged.items():
        used = quota.used if period is None else quota.periods[period][2]
        if amount and amount > max(0, quota.limit - used) + quota.limit * 2e-9:
            yield f"{quota.team or 'the plan'} is given more than its quota"
    is_new = {run for runs in new.values() for run in runs}
    for pool in pools:
        if pool.overflow_price is None:
            yield from _overbooking(pool, [run for run in placements if run.pool == pool.name], is_new)


def _faults_of_any_run(run: Placement, request: Request, pool: Pool) -> Iterator[str]:
    if request.blocked is not None:
        yield "is blocked"
    if run.team != request.team:
        yield "has the wrong team"
    node = pool.gpus_per_node
    if run.gpu_count % node or not request.gpu_count <= run.gpu_count < request.gpu_count + node:
        yield "does not hold its GPUs in whole nodes"


def _faults_of_started_run(run: Placement, fact: StartedRun, pool: Pool) -> Iterator[str]:
    if (run.pool, run.start_day) != (fact.pool, fact.start_day):
        yield "has started, and was moved"
    if _is_short(pool, fact.known_day, run.end_day, fact.days_left):
        yield "ends before its remaining work does"


def _faults_of_new_run(run: Placement, request: Request, pool: Pool, now: float) -> Iterator[str]:
    has_other_nodes = pool.states_node_size and request.gpus_per_node not in (None, pool.gpus_per_node)
    if pool.gpu != request.gpu or request.pool not in (None, pool.name) or has_other_nodes:
        yield "is on a pool that does not suit it"
    if _is_short(pool, run.start_day, run.end_day, request.elapsed_days):
        yield "is too short"
    limits = {"its earliest day": request.earliest_day, "the as-of day": now}
    if pool.overflow_price is None:
        limits["its pool arrives"] = pool.first_day
    yield from (f"starts before {limit}" for limit, day in limits.items() if run.start_day < max(0, day - _NOISE))
    if any(each.gpu_count is None and each.start_day <= run.start_day < each.end_day - _NOISE for each in pool.outages):
        yield "starts while its pool is stopped"
    if request.deadline_days is not None and run.end_day > request.deadline_days:
        yield "ends after its deadline"
    if pool.overflow_price is None and run.end_day > pool.first_day + pool.days + (_NOISE if pool.first_day else 0):
        yield "ends after the pool's last day"


def _is_short(pool: Pool, start: float, end: float, days: float) -> bool:
    return not _worked(pool, start, end) >= days - _NOISE - 4 * math.ulp(end)


def _worked(pool: Pool, start: float, end: float) -> float:
    """The days of the span, less the stops of the whole pool."""
    worked, day = end - start, start
    for stop in sorted((each.start_day, each.end_day) for each in pool.outages if each.gpu_count is None):
        worked -= max(0, min(stop[1], end) - max(stop[0], day))
        day = max(day, stop[1])
    return worked


def _overbooking(pool: Pool, runs: Sequence[Placement], is_new: set[Placement]) -> Iterator[str]:
    # Each span adds to the GPUs taken, to the new runs at work, and to the stops of the whole pool.
    spans = [(run.start_day, run.end_day, (run.gpu_count, run in is_new, False)) for run in runs]
    spans += [(each.start_day, each.end_day, (each.gpu_count or 0, False, not each.gpu_count)) for each in pool.outages]
    for (day, size), (until, _) in pairwise([*sorted(pool.steps), (math.inf, 0)]):
        spans.append((day, until, (pool.gpu_count - size, False, False)))
    changes = sorted((day, sign, amounts) for start, end, amounts in spans for day, sign in ((start, 1), (end, -1)))
    taken = new_runs = stops = 0
    for (day, sign, (gpus, new, stop)), (until, _, _) in pairwise(changes):
        taken, new_runs, stops = taken + sign * gpus, new_runs + sign * new, stops + sign * stop
        if new_runs > 0 and not stops and taken > pool.gpu_count - pool.spare_gpus and until - day > _NOISE:
            yield f"pool {pool.name} is overbooked on day {day:g}"
            return
