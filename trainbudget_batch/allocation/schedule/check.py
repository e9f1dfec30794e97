"""Checks a finished schedule against every rule. It shares no code with the search, and works in days and GPUs."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from .values import Placement, Pool, Request


class InvalidScheduleError(RuntimeError):
    """The scheduler broke one of its own rules. This is a bug, never a fault of the input."""


def require_valid(pools: Sequence[Pool], requests: Sequence[Request], placements: Sequence[Placement]) -> None:
    if broken := list(broken_rules(pools, requests, placements)):
        raise InvalidScheduleError(f"The schedule failed its check: {'; '.join(broken[:5])}.")


def broken_rules(pools: Sequence[Pool], requests: Sequence[Request], placements: Sequence[Placement]) -> Iterator[str]:
    pools_by_name = {pool.name: pool for pool in pools}
    requests_by_name = {request.name: request for request in requests}
    placed: dict[str, list[Placement]] = defaultdict(list)
    for placement in placements:
        if placement.name in requests_by_name and placement.pool in pools_by_name:
            placed[placement.name].append(placement)
            for fault in _faults_of_run(placement, requests_by_name[placement.name], pools_by_name[placement.pool]):
                yield f"{placement.name} run {placement.run} {fault}"
        else:
            yield f"{placement.name} on {placement.pool} is not in the plan"
    finish = {name: max(run.end_day for run in runs) for name, runs in placed.items()}
    for name, runs in placed.items():
        request = requests_by_name[name]
        if len(runs) > request.runs or sorted(run.run for run in runs) != list(range(1, len(runs) + 1)):
            yield f"{name} has wrongly numbered runs"
        start = min(run.start_day for run in runs)
        for other in request.after:
            if len(placed.get(other, ())) < requests_by_name[other].runs or start < finish.get(other, 0):
                yield f"{name} starts before {other} has finished"
    for pool in pools:
        yield from _overbooking(pool, [placement for placement in placements if placement.pool == pool.name])


def _faults_of_run(run: Placement, request: Request, pool: Pool) -> Iterator[str]:
    noise = 1e-9 + 4 * math.ulp(run.end_day)
    if request.blocked is not None:
        yield "is blocked"
    if run.team != request.team:
        yield "has the wrong team"
    node = pool.gpus_per_node
    has_other_nodes = pool.states_node_size and request.gpus_per_node not in (None, node)
    if pool.gpu != request.gpu or request.pool not in (None, pool.name) or has_other_nodes:
        yield "is on a pool that does not suit it"
    if run.gpu_count % node or not request.gpu_count <= run.gpu_count < request.gpu_count + node:
        yield "does not hold its GPUs in whole nodes"
    if not run.end_day - run.start_day >= request.elapsed_days - noise:
        yield "is too short"
    if run.start_day < max(0, request.earliest_day - noise):
        yield "starts before its earliest day"
    if request.deadline_days is not None and run.end_day > request.deadline_days:
        yield "ends after its deadline"
    if run.end_day > pool.days:
        yield "ends after the pool's last day"


def _overbooking(pool: Pool, runs: Sequence[Placement]) -> Iterator[str]:
    changes = [(run.start_day, run.gpu_count) for run in runs] + [(run.end_day, -run.gpu_count) for run in runs]
    in_use = 0
    for day, change in sorted(changes):
        in_use += change
        if in_use > pool.gpu_count - pool.spare_gpus:
            yield f"pool {pool.name} is overbooked on day {day:g}"
            return
