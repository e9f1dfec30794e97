"""Finds what keeps a request's runs out of the schedule."""

from collections import Counter
from dataclasses import replace
from functools import cached_property, partial

from trainbudget_batch.schedule.records import Obstacle, Placement, Quota, Request

from .budget import Budget
from .draft import Draft
from .problem import Job
from .ticks import DAY, NOISE, to_days, to_ticks


class Obstacles:
    def __init__(self, draft: Draft, names_rivals: bool) -> None:
        """Naming the rivals of a run takes a pass over the whole schedule."""
        self._draft, self._problem, self._names_rivals = draft, draft.problem, names_rivals

    def find(self, index: int) -> Obstacle:
        draft, problem = self._draft, self._problem
        job = problem.jobs[index]
        request = job.request
        if request.blocked is not None:
            return Obstacle("blocked", request)
        if not (suitable := tuple(filter(request.suits, problem.pools))):
            return Obstacle("no_pool", request, tuple(p for p in problem.pools if request.pool in (None, p.name)))
        if not job.fits:
            return Obstacle("too_wide", request, suitable)
        found = partial(Obstacle, request=request, pools=tuple(problem.pools[pool] for pool in job.fits))
        earliest = max(to_ticks(problem.now), to_ticks(request.earliest_day))
        if not self._fits_alone(job, earliest):
            return found("too_slow", day=to_days(max(earliest, min(each.opens for each in job.fits.values()))))
        if (ready := draft.ready_time(index)) is None:
            missing = [other for other in job.predecessors if not draft.is_complete(other)]
            others = tuple(problem.jobs[other].request for other in missing)
            return found("predecessor_left_out", others=others, runs=sum(draft.runs[other] for other in missing))
        if not self._fits_alone(job, job.release):
            last = max(map(self._job, sorted(request.after)), key=lambda each: each.soonest_finish)
            return found("predecessor_too_late", others=(last.request,), day=to_days(last.soonest_finish))
        if quota := self._full_quota(index, ready):
            return found("over_quota", quota=quota)
        opens_at = to_days(min(fit.earliest for fit in job.fits.values()))
        if draft.runs[index] == job.most_runs:
            return found("too_many", day=opens_at, runs=job.most_runs, at_once=job.side_by_side)
        if not self._fits_alone(job, ready):
            delayed = max(job.predecessors, key=lambda other: draft.finish[other])
            return found("predecessor_delayed", others=(problem.jobs[delayed].request,))
        return found("crowded_out", day=opens_at, others=self._rivals(job, ready) if self._names_rivals else ())

    def _job(self, name: str) -> Job:
        return self._problem.jobs[self._problem.indices[name]]

    @cached_property
    def _placements(self) -> tuple[Placement, ...]:
        return self._draft.placements()

    def _fits_alone(self, job: Job, ready: int) -> bool:
        return any(
            self._problem.supplies[pool].clock.working(max(ready, fit.opens)) + job.duration <= fit.latest_working_end
            for pool, fit in job.fits.items()
        )

    def _full_quota(self, index: int, ready: int) -> Quota | None:
        """A quota with no room for another run, in total or in the period of the first gap that the pools have."""
        draft, job = self._draft, self._problem.jobs[index]
        if quota := draft.exceeded_quota(index):
            return replace(quota, used=quota.used + draft.charged.get((quota, None), 0))
        for pool, fit in job.fits.items() if self._problem.has_periods else ():
            supply = self._problem.supplies[pool]
            start = supply.clock.working(max(ready, fit.earliest))
            if not supply.price:
                start = draft.free[pool].first_gap(fit.gpus, job.duration, start, fit.latest_working_end, Budget(0))
            if start + job.duration <= fit.latest_working_end and (full := draft.full_period(index, pool, start)):
                quota, number, _ = full
                used = quota.periods[number][2] + draft.charged.get((quota, number), 0)
                return replace(quota, used=used, periods=((*quota.periods[number][:2], used),))
        return None

    def _rivals(self, job: Job, ready: int) -> tuple[Request, ...]:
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

        return tuple(self._job(name).request for name in sorted(taken, key=rank))
