"""A calendar without pools: each run starts as early as its earliest day and the runs before it allow."""

from collections.abc import Iterable, Sequence
from graphlib import TopologicalSorter

from trainbudget_batch.schedule.findings import Finding
from trainbudget_batch.schedule.search import Placement, Pool, Request

_NO_LIMIT = 10**12


def open_pools(gpus: Iterable[str]) -> list[Pool]:
    """They have room for anything, and let progress be read as it is on real pools."""
    return [Pool(gpu, gpu, _NO_LIMIT, 0, 1, _NO_LIMIT, states_node_size=False) for gpu in gpus]


def earliest_starts(requests: Sequence[Request], now: float) -> tuple[list[Placement], list[Finding]]:
    """A scenario's runs go side by side. One of unknown length has no place, and nor have those after it."""
    by_name = {request.name: request for request in requests}
    spans: dict[str, dict[int, tuple[float, float]]] = {}
    findings = []
    for name in TopologicalSorter({request.name: request.after for request in requests}).static_order():
        request = by_name[name]
        if request.blocked or (request.runs and not all(each in spans for each in request.after)):
            findings.append(Finding("not_in_calendar", name=name))
            continue
        awaited = (end for each in request.after for _, end in spans.get(each, {}).values())
        start = max([now, request.earliest_day, *awaited])
        spans[name] = {run.run: (run.start_day, run.known_day + run.days_left) for run in request.started}
        spans[name] |= dict.fromkeys(request.waiting_numbers, (start, start + request.elapsed_days))
        end = max((end for _, end in spans[name].values()), default=0.0)
        # A run that is too long for its window on its own has a finding already.
        deadline = request.deadline_days
        if deadline and round(end - deadline, 9) > 0 >= round(
            request.earliest_day + request.elapsed_days - deadline, 9
        ):
            kind = "ends_late" if request.started else "waits_past_deadline"
            findings.append(Finding(kind, name=name, field="deadline_days", end=end, limit=deadline))
    placements = [
        Placement(request.name, run, request.team, "", request.gpu_count, *span)
        for request in requests
        for run, span in sorted(spans.get(request.name, {}).items())
    ]
    return placements, findings
