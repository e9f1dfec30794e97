"""Counts the runs that a ten-day slip moves: `python -m benchmarks.replan [QUARTERS [TIME_LIMIT]]`."""

import statistics
import sys
import time
from collections.abc import Sequence
from dataclasses import replace

from benchmarks.schedule import crowded_quarter, linear_resize
from trainbudget_batch.schedule.records import Placement, Request, StartedRun
from trainbudget_batch.schedule.search.steps import plan_schedule

RUNS, TODAY, SLIP_DAYS = 100, 30, 10
LOADS = (0.6, 0.8, 1.2)


def from_approved(requests: Sequence[Request], approved: Sequence[Placement], now: float) -> list[Request]:
    """The requests on a day of the approved schedule: what it began earlier has started."""
    found = []
    for request in requests:
        own = [run for run in approved if run.name == request.name]
        begun = [run for run in own if run.start_day < now]
        started = tuple(
            StartedRun(run.run, run.pool, run.start_day, run.start_day, request.elapsed_days) for run in begun
        )
        waiting = tuple(run for run in own if run not in begun)
        found.append(replace(request, runs=request.runs - len(begun), started=started, approved=waiting))
    return found


def slipped(requests: Sequence[Request], approved: Sequence[Placement], now: float) -> list[Request]:
    """The longest run that is under way takes ten days more."""
    late = max(
        (run for run in approved if run.start_day < now < run.end_day), key=lambda run: run.end_day - run.start_day
    )

    def longer(run: StartedRun) -> StartedRun:
        return replace(run, days_left=run.days_left + SLIP_DAYS) if run.run == late.run else run

    return [replace(r, started=tuple(map(longer, r.started))) if r.name == late.name else r for r in requests]


def displaced(before: Sequence[Placement], after: Sequence[Placement]) -> int:
    """The approved runs that have moved or lost their place."""
    places = [(run.name, run.pool, round(run.start_day, 6)) for run in after]
    count = 0
    for place in ((run.name, run.pool, round(run.start_day, 6)) for run in before):
        if place in places:
            places.remove(place)
        else:
            count += 1
    return count


def measure(load: float, quarters: int, time_limit: float) -> str:
    anew, kept, seconds = [], [], []
    for seed in range(quarters):
        pools, requests = crowded_quarter(RUNS, seed, load)
        resize = linear_resize(requests)
        approved = plan_schedule(pools, requests, time_limit=time_limit, resize=resize).placements
        today = slipped(from_approved(requests, approved, TODAY), approved, TODAY)
        forgotten = [replace(request, approved=()) for request in today]
        fresh = plan_schedule(pools, forgotten, time_limit=time_limit, resize=resize, now=TODAY)
        started = time.process_time()
        stable = plan_schedule(pools, today, time_limit=time_limit, resize=resize, now=TODAY)
        seconds.append(time.process_time() - started)
        anew.append(displaced(approved, fresh.placements))
        kept.append(displaced(approved, stable.placements))
    cells = (f"{statistics.median(counts):g} ({max(counts)})" for counts in (anew, kept))
    return f"| {load:.0%} | {' | '.join(cells)} | {statistics.median(seconds):.1f} s |"


def main() -> None:
    quarters = int(sys.argv[1]) if sys.argv[1:] else 10
    time_limit = float(sys.argv[2]) if sys.argv[2:] else 20
    print("| Demand | Planned afresh: median (most) | With --from | CPU time |")
    print("| --- " * 4 + "|")
    for load in LOADS:
        print(measure(load, quarters, time_limit), flush=True)


if __name__ == "__main__":
    main()
