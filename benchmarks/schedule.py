"""Measures the scheduler against a priority-first greedy order: `python -m benchmarks.schedule [TIME_LIMIT]`."""

import random
import sys
import time
from collections.abc import Sequence

from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Request, Resize
from trainbudget_batch.schedule.search.budget import Budget
from trainbudget_batch.schedule.search.draft import Draft
from trainbudget_batch.schedule.search.orders import smallest_first
from trainbudget_batch.schedule.search.problem import Problem
from trainbudget_batch.schedule.search.steps import plan_schedule

SIZES = (15, 200, 2000)
DATED_SIZES = (200, 2000, 20_000)
PRIORITIES = (1, 2, 3)
DAYS = 91
DEMAND_OVER_CAPACITY = 1.2


def crowded_quarter(runs: int, seed: int = 1, load: float = DEMAND_OVER_CAPACITY) -> tuple[list[Pool], list[Request]]:
    """One pool, and requests for `load` times what it has, with deadlines, earliest days, order and repeats."""
    pool = Pool("main", "H100", 512 if runs <= 200 else 4096, spare_gpus=32, gpus_per_node=8, days=DAYS)
    draw = random.Random(seed)
    mean_gpu_days = load * pool.usable_gpus * DAYS / runs
    widths = (64, 128, 256) if runs <= 50 else (16, 32, 64, 128, 256)
    requests: list[Request] = []
    while runs:
        repeats = min(runs, draw.choice((1, 1, 1, 1, 2, 4)))
        runs -= repeats
        gpu_count = draw.choice(widths)
        days = mean_gpu_days * draw.uniform(0.2, 1.8) / gpu_count
        earliest = draw.choice((0, 0, 0, 14, 30))
        requests.append(
            Request(
                name=f"run-{len(requests):04}",
                team=f"team-{draw.randrange(5)}",
                priority=draw.choice(PRIORITIES),
                runs=repeats,
                gpu="H100",
                gpu_count=gpu_count,
                elapsed_days=days,
                pool=None,
                earliest_day=earliest,
                deadline_days=min(DAYS, round(earliest + days + draw.uniform(5, 80))),
                after=(draw.choice(requests).name,) if requests and draw.random() < 0.15 else (),
            )
        )
    return [pool], requests


def dated_year(runs: int, gpus_per_run: float, overflow_price: float | None) -> tuple[list[Pool], list[Request]]:
    """One pool for a year. Four runs in five have fixed dates, and together they ask for about 1.3 GPUs a run."""
    draw = random.Random(1)
    pool = Pool("main", "H100", int(runs * gpus_per_run) // 8 * 8, 0, 8, 365, overflow_price=overflow_price)
    requests = []
    for number in range(runs):
        start, days = draw.randrange(330), draw.randint(1, 30)
        slack = draw.randint(5, 90) if number % 5 == 0 else 0
        work = days - draw.random() if slack else days
        gpu_count, priority = draw.choice((8, 16, 32, 64)), draw.choice(PRIORITIES)
        deadline = start + days + slack
        requests.append(Request(f"run-{number}", None, priority, 1, "H100", gpu_count, work, None, start, deadline, ()))
    return [pool], requests


def linear_resize(requests: Sequence[Request]) -> Resize:
    gpu_days = {request.name: request.elapsed_days * request.gpu_count for request in requests}
    return lambda name, counts: [gpu_days[name] / count for count in counts]


def measure(runs: int, time_limit: float) -> str:
    pools, requests = crowded_quarter(runs)
    started = time.perf_counter()
    problem = Problem(pools, requests, now=0)
    greedy = Draft(problem).fill(smallest_first(problem), Budget(0)).placements()
    greedy_ended = time.perf_counter()
    schedule = plan_schedule(pools, requests, time_limit=time_limit, resize=linear_resize(requests))
    ended = time.perf_counter()

    priorities = {request.name: request.priority for request in requests}

    def counts(names: list[str]) -> str:
        by_priority = [sum(priorities[name] == priority for name in names) for priority in PRIORITIES]
        return f"{len(names):,} ({' / '.join(map(str, by_priority))})"

    cells = [
        counts([request.name for request in requests for _ in range(request.runs)]),
        counts([placement.name for placement in greedy]),
        f"{greedy_ended - started:.2f} s",
        counts([placement.name for placement in schedule.placements]),
        f"{ended - greedy_ended:.1f} s",
        "yes" if schedule.optimal else "no",
        str(sum(bool(run.fixes) for run in schedule.unscheduled)),
        str(sum(bool(run.unconfirmed_fixes and not run.fixes) for run in schedule.unscheduled)),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    print("| Runs (by priority) | Greedy | Time | Scheduler | Time | Proven | With a fix | Unconfirmed fix only |")
    print("| --- " * 8 + "|")
    for runs in SIZES:
        print(measure(runs, float(sys.argv[1]) if sys.argv[1:] else 20), flush=True)
    print("\n| Dated runs | CPU time at a limit of 0 |\n| --- | --- |")
    for runs in DATED_SIZES:
        pools, requests = dated_year(runs, gpus_per_run=1.3, overflow_price=4)
        started = time.process_time()
        plan_schedule(pools, requests, time_limit=0)
        print(f"| {runs:,} | {time.process_time() - started:.2f} s |", flush=True)


if __name__ == "__main__":
    main()
