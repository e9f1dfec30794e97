"""Searches for the least change with which each left-out request fits."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

from .budget import Budget
from .layout import Layout
from .levers import Deadline, GpuCount, Lever, PoolSize
from .trial import Change, Trial
from .values import Fix, Progress, Resize

_RESIZE_SECONDS = 0.01


@dataclass
class Findings:
    confirmed: list[Fix] = field(default_factory=list)
    unconfirmed: list[Fix] = field(default_factory=list)
    searched: bool = False


class _Candidate(NamedTuple):
    """The least setting of a lever for which a schedule was found."""

    findings: Findings
    trial: Trial
    lever: Lever
    setting: int


class FixSearch:
    def __init__(self, layout: Layout, resize: Resize, search: Budget, budget: Budget) -> None:
        """`search` is what choosing the runs was allowed, and what it took."""
        self._layout = layout
        self._problem = layout.problem
        self._resize = resize
        self._search = search
        self._budget = budget
        # Requests that wait for the same one share its sizes, so `resize` is called once for each.
        self._gpu_counts = cache(self._new_gpu_counts)

    def run(self, progress: Progress) -> dict[int, Findings]:
        """Findings for every incomplete job. Higher priorities get the time first."""
        jobs = self._problem.jobs
        left_out = [index for index in range(len(jobs)) if not self._layout.is_complete(index)]
        left_out.sort(key=lambda index: jobs[index].level)
        findings = {index: Findings() for index in left_out}
        candidates: list[_Candidate] = []
        finding = self._budget.share(0.6)
        for number, index in enumerate(left_out, start=1):
            if finding.left:
                progress(f"Looking for fixes for {jobs[index].request.name} ({number:,} of {len(left_out):,})")
                candidates += self._candidates(index, findings[index], finding)
        for number, candidate in enumerate(candidates, start=1):
            if self._can_replan(self._budget):
                progress(f"Confirming fix {number:,} of {len(candidates):,}")
                self._confirm(candidate, self._budget.share(0.3))
            else:
                candidate.findings.unconfirmed.append(candidate.lever.fix(candidate.setting))
                candidate.findings.searched = False
        return findings

    def _candidates(self, index: int, findings: Findings, budget: Budget) -> Iterator[_Candidate]:
        trial = Trial.for_job(self._layout, index)
        lacking = [other for other, runs in enumerate(trial.wanted) if runs > self._layout.runs[other]]
        budget.spend_steps(10 * len(trial.wanted))
        if any(self._problem.jobs[other].request.blocked is not None for other in lacking):
            return
        findings.searched = True
        for lever in self._levers(lacking):
            # One hard question must not use up the time of all the others.
            share = budget.share(0.5) if budget.left > budget.seconds / 8 else budget
            setting = lever.least(lever.settings.start, partial(trial.has_witness, budget=share))
            if not share.left:
                # What it has found by now may be far from the least.
                findings.searched = False
            elif setting is not None:
                yield _Candidate(findings, trial, lever, setting)
            if not budget.left:
                return

    def _confirm(self, candidate: _Candidate, budget: Budget) -> None:
        """Plans again with the change. If that prefers other runs, looks for a larger change that holds."""
        findings, trial, lever, least = candidate

        def survives(change: Change) -> bool:
            if budget.spent and not self._can_replan(budget):
                return False
            return trial.survives_replanning(change, self._search.seconds, budget)

        setting = lever.least_replanned(least, survives, partial(trial.has_witness, budget=budget))
        cut_short = setting != least and not self._can_replan(budget)
        if setting is not None and not cut_short:
            findings.confirmed.append(lever.fix(setting))
        if cut_short:
            findings.searched = False

    def _can_replan(self, budget: Budget) -> bool:
        return budget.left > self._search.spent

    def _levers(self, lacking: list[int]) -> Iterator[Lever]:
        jobs = self._problem.jobs
        # A request that waits for a left-out one is helped only by changing that one, or a pool.
        causes = [index for index in lacking if self._layout.ready_time(index) is not None]
        if len(causes) == 1 and any(map(jobs[causes[0]].request.suits, self._problem.pools)):
            yield self._gpu_counts(causes[0])
            yield Deadline.of(self._problem, jobs[causes[0]])
        for pool in self._problem.pools:
            if any(jobs[index].request.suits(pool) for index in lacking):
                yield PoolSize.of(self._problem, pool)

    def _new_gpu_counts(self, index: int) -> GpuCount:
        job = self._problem.jobs[index]
        self._budget.spend(_RESIZE_SECONDS)
        return GpuCount.of(job, [pool for pool in self._problem.pools if job.request.suits(pool)], self._resize)
