"""Checks a finished schedule against every rule. It shares no code with the search, and works in days and GPUs."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Placement, Quota, Request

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
    pool_of, request_of = {pool.name: pool for pool in pools}, {request.name: request for request in requests}
    new = [run for run in placements if run.run not in request_of[run.name].started_runs]
    numbers: dict[str, list[int]] = defaultdict(list)
    finish: dict[str, float] = defaultdict(float)
    for run in placements:
        numbers[run.name].append(run.run)
        finish[run.name] = max(finish[run.name], run.end_day)
        faults = _faults(run, request_of[run.name], pool_of[run.pool], now)
        yield from (f"{run.name} run {run.run} {fault}" for fault, holds in faults.items() if holds)
    for request in requests:
        own, started = set(numbers[request.name]), set(request.started_runs)
        if len(own) < len(numbers[request.name]) or not started <= own <= {*started, *request.waiting_numbers}:
            yield f"{request.name} has wrongly numbered runs, or lacks one that has started"
    for name, start in {run.name: run.start_day for run in sorted(new, key=lambda run: -run.start_day)}.items():
        for other in map(request_of.__getitem__, request_of[name].after):
            if len(numbers[other.name]) < other.runs + len(other.started) or start < finish[other.name] - _NOISE:
                yield f"{name} starts before {other.name} has finished"
    yield from _exceeded_quotas(new, request_of, pool_of)
    for pool in (pool for pool in pools if pool.overflow_price is None):
        yield from _overbooking(pool, [run for run in placements if run.pool == pool.name], set(new))


def _faults(run: Placement, request: Request, pool: Pool, now: float) -> dict[str, bool]:
    """A started run is a fact: it must stay as it is, even if it is late or its pool is overbooked."""
    node, start, end = pool.gpus_per_node, run.start_day, run.end_day
    fact = request.started_runs.get(run.run)
    since, days = (fact.known_day, fact.days_left) if fact else (start, request.elapsed_days)
    faults = {
        "is blocked": request.blocked is not None,
        "does not hold its GPUs in whole nodes": run.gpu_count != math.ceil(request.gpu_count / node) * node,
        "is too short": not _worked(pool, since, end) >= days - _NOISE - 4 * math.ulp(end),
    }
    if fact:
        return faults | {"has started, and was moved": (run.pool, start) != (fact.pool, fact.start_day)}
    is_bound_to_term = pool.overflow_price is None
    return faults | {
        "is on a pool that does not suit it": not request.suits(pool),
        "starts before its earliest day or the as-of day": start < max(request.earliest_day, now) - _NOISE,
        "starts before its pool arrives": is_bound_to_term and start < pool.first_day - _NOISE,
        "starts while its pool is stopped": any(first <= start < last - _NOISE for first, last in _stops(pool)),
        "ends after its deadline": end > (request.deadline_days or math.inf),
        "ends after the pool's last day": is_bound_to_term and end > pool.last_day,
    }


def _stops(pool: Pool) -> list[tuple[float, float]]:
    return sorted((each.start_day, each.end_day) for each in pool.outages if each.gpu_count is None)


def _worked(pool: Pool, start: float, end: float) -> float:
    """The days of the span, less the stops of the whole pool."""
    worked, day = end - start, start
    for first, last in _stops(pool):
        worked -= max(0, min(last, end) - max(first, day))
        day = max(day, last)
    return worked


def _exceeded_quotas(
    new: Sequence[Placement], request_of: Mapping[str, Request], pool_of: Mapping[str, Pool]
) -> Iterator[str]:
    charged: dict[tuple[Quota, tuple[float, float, float]], float] = defaultdict(float)
    for run in new:
        for quota, charge in request_of[run.name].charges:
            pool = pool_of[run.pool]
            for period in quota.periods or [(0, math.inf, quota.used)]:
                if (days := _worked(pool, max(period[0], run.start_day), min(period[1], run.end_day))) > _NOISE:
                    charged[quota, period] += charge * (days - _NOISE) / _worked(pool, run.start_day, run.end_day)
    for (quota, (_, _, used)), amount in charged.items():
        if amount > max(0, quota.limit - used) + quota.limit * 2e-9:
            yield f"{quota.team or 'the plan'} is given more than its quota"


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
