"""Says in plain words what keeps a request's runs out of the schedule."""

import math
from collections import Counter
from collections.abc import Sequence

from trainbudget_batch.model.display import counted, first_few, show
from trainbudget_batch.schedule.calendar import Calendar, rounded_up
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Quota, Request, owner_of_quota, unit_of_quota
from trainbudget_batch.schedule.without_pools import ANY_DAYS

from .budget import Budget
from .draft import Draft
from .problem import Job
from .ticks import DAY, NOISE, to_days, to_ticks


class Obstacles:
    def __init__(self, draft: Draft, calendar: Calendar, currency: str, names_rivals: bool) -> None:
        """Naming the rivals of a run takes a pass over the whole schedule."""
        self._draft, self._problem, self._calendar, self._currency = draft, draft.problem, calendar, currency
        self._placements = draft.placements() if names_rivals else ()

    def reason(self, index: int) -> str:
        draft, problem, words = self._draft, self._problem, self._calendar.words
        job = problem.jobs[index]
        request, name, pools = job.request, job.request.name, [problem.pools[pool] for pool in job.fits]
        if request.blocked or not pools:
            return request.blocked or _without_pool(request, problem.pools)
        days, limit = rounded_up(request.elapsed_days), self._limit(request, pools)
        effort = f"{days} {'day' if days == '1' else 'days'} on {counted(request.gpu_count, 'GPU')}"
        stops = ", and pauses in an outage" * any(pool.pauses for pool in pools)
        earliest = max(to_ticks(problem.now), to_ticks(request.earliest_day))
        if not self._fits_alone(job, earliest):
            day = to_days(max(earliest, min(each.opens for each in job.fits.values())))
            start = f" and may not start before {words(day)}" if day else ""
            return f"{name} cannot finish by {limit} even with the pool to itself: it takes {effort}{start}{stops}."
        if (ready := draft.ready_time(index)) is None:
            missing = [problem.jobs[other].request.name for other in job.predecessors if not draft.is_complete(other)]
            return f"{name} comes after {first_few(missing)}, of which a run is left out."
        if not self._fits_alone(job, job.release):
            last = max(map(self._job, sorted(request.after)), key=lambda each: each.soonest_finish)
            after = f"{last.request.name}, which ends on {words(to_days(last.soonest_finish), is_end=True)}"
            return f"{name} cannot finish by {limit}: it takes {effort} and comes after {after} at the soonest{stops}."
        if over_quota := self._full_quota(index, ready):
            return over_quota
        window = f"between {words(to_days(min(fit.earliest for fit in job.fits.values())))} and {limit}"
        place = f"{'pools' if pools[1:] else 'pool'} {first_few([pool.name for pool in pools])}"
        place += ", with its outages" * any(pool.outages for pool in pools)
        if draft.runs[index] == job.most_runs:
            return f"Not all the runs of {name} can finish {window} on {place}, even with nothing else to run."
        if not self._fits_alone(job, ready):
            delayed = problem.jobs[max(job.predecessors, key=lambda other: draft.finish[other])].request.name
            waits = f"it comes after {delayed}, which has to wait for GPUs"
            return f"{name} is crowded out: {waits} and ends too late for {name} to run for {effort} by {limit}."
        rivals = f" The GPUs go to {first_few(names)}." if (names := self._rivals(job, ready)) else ""
        return f"{name} is crowded out: it needs {effort} {window}, and no such gap is left on {place}.{rivals}"

    def _job(self, name: str) -> Job:
        return self._problem.jobs[self._problem.indices[name]]

    def _limit(self, request: Request, pools: Sequence[Pool]) -> str:
        pool = max(pools, key=lambda pool: pool.last_day)
        day = min(request.deadline_days or math.inf, pool.last_day)
        when = self._calendar.date_of(day, is_end=True) or f"day {day:,.10g}"
        return (
            f"its deadline ({when})" if day == request.deadline_days else f"the last day of pool {pool.name} ({when})"
        )

    def _fits_alone(self, job: Job, ready: int) -> bool:
        return any(
            self._problem.supplies[pool].clock.working(max(ready, fit.opens)) + job.duration <= fit.latest_working_end
            for pool, fit in job.fits.items()
        )

    def _full_quota(self, index: int, ready: int) -> str | None:
        """A quota with no room for another run, in total or in the period of the first gap that the pools have."""
        draft, job = self._draft, self._problem.jobs[index]
        if quota := draft.exceeded_quota(index):
            return self._over_quota(job.request, quota, None)
        for pool, fit in job.fits.items() if self._problem.has_periods else ():
            supply = self._problem.supplies[pool]
            start = supply.clock.working(max(ready, fit.earliest))
            if not supply.price:
                start = draft.free[pool].first_gap(fit.gpus, job.duration, start, fit.latest_working_end, Budget(0))
            if start + job.duration <= fit.latest_working_end and (full := draft.full_period(index, pool, start)):
                return self._over_quota(job.request, *full[:2])
        return None

    def _over_quota(self, request: Request, quota: Quota, period: int | None) -> str:
        words, used = self._calendar.words, quota.used
        scope = f" for {quota.gpu}" if quota.gpu else f" at {quota.centre}" if quota.centre else ""
        takes = f"{show(dict(request.charges)[quota])} {unit_of_quota(quota.unit, quota.billing_unit, self._currency)}"
        if period is not None:
            (start, end, used), takes = quota.periods[period], f"{takes} in all"
            scope += f" from {words(max(start, 0))}" + (f" to {words(end, is_end=True)}" if end < ANY_DAYS else " on")
        left = max(0, quota.limit - used - self._draft.charged.get((quota, period), 0))
        return (
            f"{request.name} is over the quota of {owner_of_quota(quota.team)}{scope}: a run takes {takes}, and only "
            f"{show(left)} of its {show(quota.limit)} are left. Raise the quota, or make the runs smaller."
        )

    def _rivals(self, job: Job, ready: int) -> list[str]:
        """The requests that hold its pools in its window. First those that outrank it, tie with it or have started."""
        pools = {self._problem.pools[pool].name for pool in job.fits}
        taken: Counter[str] = Counter()
        latest_end = job.latest_end
        for run in self._placements:
            overlap = min(run.end_day * DAY, latest_end) - max(run.start_day * DAY, ready)
            if run.pool in pools and overlap > 2 * NOISE:
                taken[run.name] += round(overlap) * self._job(run.name).request.gpu_count

        def rank(name: str) -> tuple[bool, int, str]:
            rival = self._job(name)
            return rival.level > job.level and not rival.request.started, -taken[name], name

        return ["its own other runs" if name == job.request.name else name for name in sorted(taken, key=rank)]


def _without_pool(request: Request, pools: Sequence[Pool]) -> str:
    if widest := max(filter(request.suits, pools), key=lambda pool: pool.usable_gpus, default=None):
        spares = f", less {widest.spare_gpus:,} spare" if widest.spare_gpus else ""
        detail = f" ({widest.gpu_count:,}{spares}, in whole nodes of {widest.gpus_per_node})"
        return (
            f"{request.name} is too wide: it needs {counted(request.gpu_count, 'GPU')}, and pool {widest.name} "
            f"has only {widest.usable_gpus:,} usable{detail * (widest.usable_gpus != widest.gpu_count)}."
        )
    nodes = f" in nodes of {request.gpus_per_node}" if request.gpus_per_node else ""
    offers = [
        f"pool {pool.name} has {pool.gpu}" + f" in nodes of {pool.gpus_per_node}" * pool.states_node_size
        for pool in pools
        if request.pool in (None, pool.name)
    ]
    return f"{request.name} needs {request.gpu} GPUs{nodes}, but {first_few(offers) or 'there is no pool'}."
