"""Searches for the least change with which each left-out request fits."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

from trainbudget_batch.schedule.records import Fix, Progress, Relocate, Resize

from .budget import Budget
from .draft import Draft
from .levers import Deadline, GpuCount, Lever, OtherPool, PoolSize
from .trial import Change, Trial

_RESIZE_SECONDS = 0.03


@dataclass
class FoundFixes:
    confirmed: list[Fix] = field(default_factory=list)
    unconfirmed: list[Fix] = field(default_factory=list)
    searched: bool = False


class _Candidate(NamedTuple):
    """The least setting of a lever for which a schedule was found."""

    found: FoundFixes
    trial: Trial
    lever: Lever
    setting: int


class FixSearch:
    def __init__(
        self, draft: Draft, resize: Resize | None, relocate: Relocate | None, search: Budget, budget: Budget
    ) -> None:
        """`search` is what choosing the runs was allowed, and what it took."""
        self._draft = draft
        self._problem = draft.problem
        self._resize: Resize = resize or (lambda _, counts: [None] * len(counts))
        self._relocate = relocate
        self._search = search
        self._budget, self._searching = budget, budget.share(0.6)
        # Requests that wait for the same one share its sizes, so `resize` is called once for each.
        self._gpu_counts = cache(self._new_gpu_counts)

    def run(self, progress: Progress) -> dict[int, FoundFixes]:
        """The fixes for every incomplete job. Higher priorities get the time first."""
        jobs = self._problem.jobs
        left_out = [index for index in range(len(jobs)) if not self._draft.is_complete(index)]
        left_out.sort(key=lambda index: jobs[index].level)
        found = {index: FoundFixes() for index in left_out}
        candidates: list[_Candidate] = []
        for number, index in enumerate(left_out, start=1):
            if self._searching.left:
                progress(f"Looking for fixes for {jobs[index].request.name} ({number:,} of {len(left_out):,})")
                candidates += self._candidates(index, found[index], self._searching)
        for number, candidate in enumerate(candidates, start=1):
            if self._can_replan(self._budget):
                progress(f"Confirming fix {number:,} of {len(candidates):,}")
                self._confirm(candidate, self._budget.share(0.3))
            else:
                candidate.found.unconfirmed.append(candidate.lever.explained_fix(candidate.setting, candidate.setting))
                candidate.found.searched = False
        return found

    def _candidates(self, index: int, found: FoundFixes, budget: Budget) -> Iterator[_Candidate]:
        trial = Trial.for_job(self._draft, index)
        lacking = [other for other, runs in enumerate(trial.wanted) if runs > self._draft.runs[other]]
        budget.spend_steps(10 * len(trial.wanted))
        if any(self._problem.jobs[other].request.blocked is not None for other in lacking):
            return
        found.searched = True
        for lever in self._levers(lacking):
            # One hard question must not use up the time of all the others.
            share = budget.share(0.5) if budget.left > budget.seconds / 8 else budget
            setting = lever.least(lever.settings.start, partial(trial.has_witness, budget=share))
            if not share.left:
                # What it has found by now may be far from the least.
                found.searched = False
            elif setting is not None:
                yield _Candidate(found, trial, lever, setting)
            if not budget.left:
                return

    def _confirm(self, candidate: _Candidate, budget: Budget) -> None:
        """Plans again with the change. If that prefers other runs, looks for a larger change that holds."""
        found, trial, lever, least = candidate

        def survives(change: Change) -> bool:
            if budget.spent and not self._can_replan(budget):
                return False
            return trial.survives_replanning(change, self._search.seconds, budget)

        setting = lever.least_replanned(least, survives, partial(trial.has_witness, budget=budget))
        cut_short = setting != least and not self._can_replan(budget)
        if setting is not None and not cut_short:
            found.confirmed.append(lever.explained_fix(setting, least))
        if cut_short:
            found.searched = False

    def _can_replan(self, budget: Budget) -> bool:
        return budget.left > self._search.spent

    def _levers(self, lacking: list[int]) -> Iterator[Lever]:
        jobs = self._problem.jobs
        # A request that waits for a left-out one is helped only by changing that one, or a pool.
        causes = [index for index in lacking if self._draft.ready_time(index) is not None]
        request = jobs[causes[0]].request if len(causes) == 1 else None
        # No count, deadline or pool size makes room in a quota.
        has_quota = not any(self._draft.exceeded_quota(each, self._runs_left_out(each)) for each in lacking)
        if request and has_quota and any(map(request.suits, self._problem.pools)):
            yield from [] if request.started else [self._gpu_counts(causes[0])]
            yield Deadline.of(self._problem, jobs[causes[0]])
        if request and self._relocate and not request.started:
            for pool in (each for each in self._problem.pools if not request.suits(each)):
                self._searching.spend(_RESIZE_SECONDS)
                if moved := self._relocate(request, pool):
                    yield OtherPool(moved, pool)
        left_out = [(jobs[index].request, self._runs_left_out(index)) for index in lacking]
        for pool in self._problem.pools if has_quota else ():
            if any(each.suits(pool) for each, _ in left_out):
                yield PoolSize.of(self._problem, pool, left_out)

    def _runs_left_out(self, index: int) -> int:
        return self._problem.jobs[index].request.runs - self._draft.runs[index]

    def _new_gpu_counts(self, index: int) -> GpuCount:
        job = self._problem.jobs[index]
        self._searching.spend(_RESIZE_SECONDS)
        return GpuCount.of(job, [pool for pool in self._problem.pools if job.request.suits(pool)], self._resize)
