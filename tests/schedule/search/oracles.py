"""Slow and plain answers to compare the scheduler with."""

import math
from collections import Counter


def counts_by_priority(requests, names):
    placed = Counter(names)
    return [sum(placed[each.name] for each in requests if each.priority == priority) for priority in (1, 2, None)]


def earliest_places(request, pools, requests, placed):
    """For each pool with room, the run's earliest place as (start, end, GPUs held, pool, name)."""
    before = [run for run in placed if run[4] in request.after]
    if len(before) < sum(each.runs for each in requests if each.name in request.after):
        return
    ready = max([request.earliest_day, *(run[1] for run in before)])
    for pool in pools:
        if pool.gpu != request.gpu or request.pool not in (None, pool.name):
            continue
        held = math.ceil(request.gpu_count / pool.gpus_per_node) * pool.gpus_per_node
        others = [run for run in placed if run[3] == pool.name]
        for start in sorted({ready, *(run[1] for run in others if run[1] > ready)}):
            end = start + request.elapsed_days
            days = [start, *(run[0] for run in others if start < run[0] < end)]
            peak = max(sum(run[2] for run in others if run[0] <= day < run[1]) for day in days)
            if (
                end <= min(pool.days, request.deadline_days or math.inf)
                and peak + held <= pool.gpu_count - pool.spare_gpus
            ):
                yield start, end, held, pool.name, request.name
                break


def brute_force(pools, requests):
    """The best counts, from every order of every subset of the runs on every pool."""
    seen = set()

    def visit(placed):
        if placed not in seen:
            seen.add(placed)
            for request in requests:
                if sum(run[4] == request.name for run in placed) < request.runs:
                    for place in earliest_places(request, pools, requests, placed):
                        visit(tuple(sorted((*placed, place))))

    visit(())
    return max(counts_by_priority(requests, [run[4] for run in placed]) for placed in seen)


def greedy(pools, requests):
    """The counts when runs go by priority, then by row, each once its predecessors have had their turn."""
    waiting = sorted(requests, key=lambda each: each.priority or math.inf)
    placed = []
    while waiting:
        request = next(each for each in waiting if not any(other.name in each.after for other in waiting))
        waiting.remove(request)
        for _ in range(request.runs):
            placed += sorted(earliest_places(request, pools, requests, placed), key=lambda run: (run[0], run[3]))[:1]
    return counts_by_priority(requests, [run[4] for run in placed])
