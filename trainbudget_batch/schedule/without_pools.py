"""Work that needs no pool, since its GPUs are rented as they are needed."""

from collections.abc import Iterable, Sequence
from graphlib import TopologicalSorter

from trainbudget_batch.schedule.findings import Finding
from trainbudget_batch.schedule.search import Placement, Pool, Request, Schedule

_ANY_GPU_COUNT, ANY_DAYS = 10**9, 36_500


def open_pools(gpus: Iterable[str]) -> list[Pool]:
    """They have room for anything, and let such work be placed and replanned as on real pools."""
    return [Pool(f"{gpu} by the hour", gpu, _ANY_GPU_COUNT, 0, 1, ANY_DAYS, states_node_size=False) for gpu in gpus]


def earliest_starts(requests: Sequence[Request], pools: Sequence[Pool], now: float) -> tuple[Schedule, list[Finding]]:
    """Each run starts as early as it may. One of unknown length has no place, and nor have those after it."""
    by_name, pool_of = {request.name: request for request in requests}, {pool.gpu: pool.name for pool in pools}
    spans: dict[str, dict[int, tuple[float, float]]] = {}
    ends: dict[str, float] = {}
    findings = []
    for name in TopologicalSorter({request.name: request.after for request in requests}).static_order():
        request = by_name[name]
        if request.blocked or (request.runs and not all(each in ends for each in request.after)):
            findings.append(Finding("not_in_calendar", name=name))
            continue
        start = max([now, request.earliest_day, *(ends.get(each, 0.0) for each in request.after)])
        spans[name] = {run.run: (run.start_day, run.known_day + run.days_left) for run in request.started}
        spans[name] |= dict.fromkeys(request.waiting_numbers, (start, start + request.elapsed_days))
        ends[name] = max((end for _, end in spans[name].values()), default=0.0)
    placements = (
        Placement(request.name, run, request.team, pool_of[request.gpu], request.gpu_count, *span)
        for request in requests
        for run, span in sorted(spans.get(request.name, {}).items())
    )
    return Schedule(tuple(placements), (), optimal=True), findings
