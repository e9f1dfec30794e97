"""Searches for the least change with which each left-out request fits, and nothing else is dropped."""

from collections.abc import Iterator
from functools import cache, partial

from trainbudget_batch import progress
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Relocate, Resize, Unscheduled

from . import levers
from .budget import Budget
from .check import require_valid
from .choose import choose_runs, fit_exactly
from .draft import Draft
from .levers import Edit, Lever
from .problem import Problem

_RESIZE_SECONDS = 0.03
_SOLVER_SECONDS = 0.1
_STEPS_PER_JOB = 200
_STEPS_PER_RUN = 30


class FixSearch:
    def __init__(self, draft: Draft, resize: Resize, relocate: Relocate | None, search: Budget, budget: Budget) -> None:
        """`search` is what choosing the runs was allowed, and what it took."""
        self._draft, self._problem, self._jobs = draft, draft.problem, draft.problem.jobs
        self._resize, self._relocate = resize, relocate
        self._search, self._budget, self._searching = search, budget, budget.share(0.6)
        # Requests that wait for the same one share its sizes, so `resize` is called once for each.
        self._gpu_counts = cache(self._new_gpu_counts)

    def add_fixes(self, left_out: dict[int, Unscheduled]) -> None:
        """`left_out` is by job. Higher priorities get the time first."""
        candidates: list[tuple[int, Lever, int]] = []
        for number, index in enumerate(sorted(left_out, key=lambda index: (self._jobs[index].level, index)), start=1):
            if self._searching.left:
                progress.report(f"Looking for fixes for {left_out[index].name} ({number:,} of {len(left_out):,})")
                candidates += [(index, *each) for each in self._candidates(index, left_out[index])]
        for number, (index, lever, least) in enumerate(candidates, start=1):
            if self._can_replan(self._budget):
                progress.report(f"Confirming fix {number:,} of {len(candidates):,}")
                self._confirm(index, lever, least, left_out[index])
            else:
                left_out[index].unconfirmed_fixes += (lever.fix(least, least),)
                left_out[index].fixes_searched = False

    def _candidates(self, index: int, found: Unscheduled) -> Iterator[tuple[Lever, int]]:
        """Each lever with the least setting for which there is a schedule."""
        wanted, budget = self._draft.runs_with([index]), self._searching
        lacking = {other: runs - own for other, runs in enumerate(wanted) if runs > (own := self._draft.runs[other])}
        budget.spend_steps(10 * len(wanted))
        found.fixes_searched = all(self._jobs[other].request.blocked is None for other in lacking)
        for lever in self._levers(lacking) if found.fixes_searched else ():
            # One hard question must not use up the time of all the others.
            share = budget.share(0.5) if budget.left > budget.seconds / 8 else budget
            has_schedule = partial(self._has_schedule, wanted, share)
            setting = lever.least(lever.settings.start, has_schedule, has_schedule)
            if not share.left:
                # What it has found by now may be far from the least.
                found.fixes_searched = False
            elif setting is not None:
                yield lever, setting
            if not budget.left:
                return

    def _confirm(self, index: int, lever: Lever, least: int, found: Unscheduled) -> None:
        """Repeats the very search that a user starts with the edit. If that prefers other runs, tries larger edits."""
        wanted, budget = self._draft.runs_with([index]), self._budget.share(0.3)

        def survives(edit: Edit) -> bool:
            if budget.spent and not self._can_replan(budget):
                return False
            return _holds(choose_runs(self._edited(edit, budget), Budget(self._search.seconds, budget))[0], wanted)

        setting = lever.least(least, survives, partial(self._has_schedule, wanted, budget))
        if setting != least and not self._can_replan(budget):
            found.fixes_searched = False
        elif setting is not None:
            found.fixes += (lever.fix(setting, least),)

    def _can_replan(self, budget: Budget) -> bool:
        return budget.left > self._search.spent

    def _levers(self, lacking: dict[int, int]) -> Iterator[Lever]:
        """`lacking` has the number of runs that each job lacks."""
        pools = self._problem.pools
        # A request that waits for a left-out one is helped only by changing that one, or a pool.
        causes = [index for index in lacking if self._draft.ready_time(index) is not None]
        request = self._jobs[causes[0]].request if len(causes) == 1 else None
        # No count, deadline or pool size makes room in a quota.
        has_quota = not any(self._draft.exceeded_quota(*each) for each in lacking.items())
        if request and has_quota and any(map(request.suits, pools)):
            yield from [] if request.started else [self._gpu_counts(causes[0])]
            yield levers.deadline(self._problem, self._jobs[causes[0]])
        if request and self._relocate and not request.started:
            for pool in (each for each in pools if not request.suits(each)):
                self._searching.spend(_RESIZE_SECONDS)
                if moved := self._relocate(request, pool):
                    yield levers.other_pool(moved)
        requests = [(self._jobs[index].request, runs) for index, runs in lacking.items()]
        for pool in pools if has_quota else ():
            if suited := [(each, runs) for each, runs in requests if each.suits(pool)]:
                yield levers.pool_size(self._problem, pool, suited)

    def _new_gpu_counts(self, index: int) -> Lever:
        job = self._jobs[index]
        self._searching.spend(_RESIZE_SECONDS)
        return levers.gpu_count(job, list(filter(job.request.suits, self._problem.pools)), self._resize)

    def _edited(self, edit: Edit, budget: Budget) -> Problem:
        pools, requests = self._problem.pools, self._problem.requests
        budget.spend_steps(sum(_STEPS_PER_JOB + 10 * (len(pools) + len(request.after)) for request in requests))
        if isinstance(edit, Pool):
            pools = [edit if pool.name == edit.name else pool for pool in pools]
        else:
            requests = [edit if request.name == edit.name else request for request in requests]
        return Problem(pools, requests, self._problem.now)

    def _has_schedule(self, wanted: list[int], budget: Budget, edit: Edit) -> bool:
        """It tries the gaps of the present schedule first. An edit keeps names and `after`, and so the indices."""
        problem = self._edited(edit, budget) if budget.left else None
        if problem is None or any(runs > most for runs, most in zip(wanted, problem.most_runs, strict=True)):
            return False
        budget.spend_steps(_STEPS_PER_RUN * len(self._draft.booked))
        # An edited request is incomplete, so nothing scheduled depends on it and its runs can be taken out.
        draft = Draft(problem, (each for each in self._draft if problem.jobs[each.job].request is not edit))
        fits = all(draft.add(index, runs, budget) for index, runs in enumerate(wanted) if draft.runs[index] < runs)
        found = draft if fits else fit_exactly(problem, wanted, budget, _SOLVER_SECONDS)
        budget.spend_steps(3 * _STEPS_PER_RUN * len(found.booked) if found else 0)
        return found is not None and _holds(found, wanted)


def _holds(draft: Draft, wanted: list[int]) -> bool:
    """Whether the draft has the wanted runs. It has to pass the check."""
    require_valid(draft.problem.pools, draft.problem.requests, draft.placements(), draft.problem.now)
    return all(runs >= least for runs, least in zip(draft.runs, wanted, strict=True))
