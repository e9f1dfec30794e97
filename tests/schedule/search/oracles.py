"""Slow and plain answers to compare the scheduler with."""

import math
from collections import Counter
from itertools import pairwise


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
    """The counts when runs go by priority, then the smallest first, each once its predecessors have had their turn."""
    waiting = sorted(requests, key=lambda each: (each.priority or math.inf, each.gpu_count * each.elapsed_days))
    placed = []
    while waiting:
        request = next(each for each in waiting if not any(other.name in each.after for other in waiting))
        waiting.remove(request)
        for _ in range(request.runs):
            placed += sorted(earliest_places(request, pools, requests, placed), key=lambda run: (run[0], run[3]))[:1]
    return counts_by_priority(requests, [run[4] for run in placed])


def overflow_cost(pools, runs):
    """The price of the GPU-days above each pool's size, for runs given as (start, end, GPUs, pool, ...)."""
    cost = 0
    for pool in pools:
        own = [run for run in runs if run[3] == pool.name]
        edges = [pool.first_day, pool.first_day + pool.days, *(day for day, _ in pool.steps)]
        for start, end in pairwise(sorted({*edges, *(day for run in own for day in run[:2])})):
            size = [pool.gpu_count, *(size for day, size in pool.steps if day <= start)][-1]
            size = size if edges[0] <= start < edges[1] else 0
            used = sum(run[2] for run in own if run[0] <= start < run[1])
            cost += max(0, used - size) * (end - start) * (pool.overflow_price or 0)
    return cost


def least_overflow(pool, requests):
    """The least cost of single runs of whole days, from every start of each. Predecessors come first in the list."""
    best = math.inf

    def visit(runs):
        nonlocal best
        if (cost := overflow_cost([pool], runs)) >= best:
            return
        if len(runs) == len(requests):
            best = cost
            return
        each = requests[len(runs)]
        ready = max([each.earliest_day, *(run[1] for run in runs if run[4] in each.after)])
        last = each.deadline_days - each.elapsed_days if each.deadline_days else max(ready, pool.days)
        for start in range(ready, last + 1):
            visit([*runs, (start, start + each.elapsed_days, each.gpu_count, pool.name, each.name)])

    visit([])
    return best
