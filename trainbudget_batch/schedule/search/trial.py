"""Tries a changed plan: does a left-out request then fit, with nothing else dropped?"""

from dataclasses import dataclass

from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Request

from .budget import Budget
from .check import require_valid
from .draft import Draft
from .problem import Problem, build_problem
from .search import choose_runs, fit_exactly

Change = Pool | Request
"""Takes the place of the pool or request of the same name."""

_SOLVER_SECONDS = 0.1
_STEPS_PER_JOB = 200
_STEPS_PER_RUN = 30


@dataclass(frozen=True)
class Trial:
    draft: Draft
    wanted: list[int]
    """The runs of each job that must fit. A change keeps names and `after`, so indices stay the same."""

    @classmethod
    def for_job(cls, draft: Draft, index: int) -> "Trial":
        wanted = list(draft.runs)
        for other in draft.problem.with_ancestors([index]):
            wanted[other] = draft.problem.jobs[other].request.runs
        return cls(draft, wanted)

    def has_witness(self, change: Change, budget: Budget) -> bool:
        """Whether it finds a schedule with the wanted runs that passes the check."""
        if not budget.left:
            return False
        problem = self._changed(change, budget)
        if any(runs > job.most_runs for job, runs in zip(problem.jobs, self.wanted, strict=True)):
            return False
        witness = self._fit_into_gaps(problem, budget) or fit_exactly(problem, self.wanted, budget, _SOLVER_SECONDS)
        if witness is None:
            return False
        budget.spend_steps(3 * _STEPS_PER_RUN * len(witness.bookings))
        require_valid(problem.pools, problem.requests, witness.placements(), problem.now)
        return self._holds_wanted(witness)

    def survives_replanning(self, change: Change, search_seconds: float, budget: Budget) -> bool:
        """Repeats the very search that a user starts by making the change, which may prefer other runs."""
        search = Budget(search_seconds, budget)
        draft = choose_runs(self._changed(change, budget), search, lambda _: None).draft
        require_valid(draft.problem.pools, draft.problem.requests, draft.placements(), draft.problem.now)
        return self._holds_wanted(draft)

    def _holds_wanted(self, draft: Draft) -> bool:
        return all(runs >= wanted for runs, wanted in zip(draft.runs, self.wanted, strict=True))

    def _changed(self, change: Change, budget: Budget) -> Problem:
        problem = self.draft.problem
        pools, requests = list(problem.pools), problem.requests
        budget.spend_steps((_STEPS_PER_JOB + 10 * len(pools)) * len(requests))
        budget.spend_steps(10 * sum(len(request.after) for request in requests))
        if isinstance(change, Pool):
            pools = [change if pool.name == change.name else pool for pool in pools]
        else:
            requests = [change if request.name == change.name else request for request in requests]
        return build_problem(pools, requests, problem.now)

    def _fit_into_gaps(self, problem: Problem, budget: Budget) -> Draft | None:
        budget.spend_steps(_STEPS_PER_RUN * len(self.draft.bookings))
        # A changed request is incomplete, so nothing scheduled depends on it and its runs can be taken out.
        unchanged = [new.request is old.request for new, old in zip(problem.jobs, self.draft.problem.jobs, strict=True)]
        draft = Draft(problem, (booking for booking in self.draft.bookings if unchanged[booking.job]))
        lacking = [index for index, runs in enumerate(self.wanted) if draft.runs[index] < runs]
        return draft if all(draft.add(index, self.wanted[index], budget) for index in lacking) else None
