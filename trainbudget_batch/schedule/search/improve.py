"""The improvement loop: it takes a few runs out, places them again, and keeps what is no worse.

The one loop lowers the cost of overflow, undoes moves, and makes room for runs that are left out.
"""

from collections.abc import Callable
from random import Random

from .budget import Budget
from .change import Change
from .draft import Booking, Draft, Run
from .orders import due_times
from .ticks import NOISE

_MOST_TAKEN_OUT = (3, 6, 12)
"""Each attempt draws one of these, so that most attempts are small."""
_MOST_EVICTIONS = 3
# The loop ends after this many vain attempts for each run that could do better, and for a few more.
_PATIENCE, _FEW = 40, 3


class Improvement:
    def __init__(self, draft: Draft, budget: Budget, goal: list[int] | None = None) -> None:
        """`goal` has counts by priority that are worth moving runs for."""
        self.draft, self._budget, self._random = Draft(draft.problem, draft), budget, Random(0)
        self._problem, self._jobs = draft.problem, draft.problem.jobs
        self._goal = max(draft.counts[:], goal or [])
        self._due = due_times(draft.problem, draft.runs)

    def run(self) -> Draft:
        """The first steps toward a lower cost are taken whatever the budget."""
        if self._problem.is_priced and self._discontented():
            self._place_all_again()
        self._move_each()
        runs, failures = self._discontented(), 0
        while runs and self._budget.left and failures < _PATIENCE * (len(runs) + _FEW):
            is_better = self._move_around(self._random.choice(runs))
            runs, failures = (self._discontented(), 0) if is_better else (runs, failures + 1)
        self._move_each()
        return self.draft

    def cost_of_fixed_runs(self) -> int:
        """No schedule costs less."""
        return Draft(self._problem, (each for each in self.draft if not self._can_move(each))).cost()

    def _slack(self, index: int) -> int:
        return self._due[index] - self._jobs[index].release - self._jobs[index].duration

    def _can_move(self, booking: Booking) -> bool:
        return abs(self._slack(booking.job)) > NOISE or len(self._jobs[booking.job].fits) > 1

    def _is_content(self, booking: Booking) -> bool:
        """Whether it takes no overflow, and is in its approved place or else as early as can be."""
        draft, (start, end, _) = self.draft, self.draft.hold_of(booking)
        if self._problem.supplies[booking.pool].price and draft.free[booking.pool].shortage_end(0, start, end):
            return False
        if draft.approved_place(booking.run):
            return draft.is_as_approved(booking)
        due, ready = self._due[booking.job], draft.ready_time(booking.job) or 0
        opens = min(self._problem.earliest_start(booking.job, pool, due) for pool in self._jobs[booking.job].fits)
        return booking.start == max(ready, opens)

    def _discontented(self) -> list[Run]:
        """The runs that could do better: in another place, or by having one."""
        draft = self.draft
        self._budget.spend_steps(25 * len(draft.booked) + 10 * len(self._jobs))
        runs = [each.run for each in sorted(draft) if self._can_move(each) and not self._is_content(each)]
        short = next((level for level, count in enumerate(draft.counts) if count < self._goal[level]), -1)
        for index, job in enumerate(self._jobs):
            is_needed = draft.counts < self._goal and job.level == short
            runs += [run for run in draft.missing(index, job.most_runs) if is_needed or draft.approved_place(run)]
        return runs

    def _place_all_again(self) -> None:
        """In a few orders that tend to pay little."""
        jobs = self._jobs
        orders: list[Callable[[Booking], tuple[float, ...]]] = [
            lambda each: (self._slack(each.job) / jobs[each.job].area, jobs[each.job].level),
            lambda each: (self._due[each.job], jobs[each.job].level, jobs[each.job].area),
            lambda each: (-jobs[each.job].request.gpu_count, -jobs[each.job].duration),
            lambda each: (-self.draft.end(each),),
        ]
        for order in orders:
            runs = [each.run for each in sorted(filter(self._can_move, sorted(self.draft)), key=order)]
            # A run that cannot take overflow may find no place again, so the second try leaves those where they are.
            if not self._move(runs):
                self._move(
                    [each for each in runs if any(self._problem.supplies[at].price for at in jobs[each.job].fits)]
                )
            if self._budget.left < self._budget.seconds / 2:
                break

    def _move_each(self) -> None:
        """Moves one run at a time, until none gains by it."""
        is_better = True
        while is_better:
            is_better = False
            for run in self._discontented():
                if run in self.draft.booked and (self._budget.left or self._problem.is_priced):
                    is_better |= self._move([run]) and self._budget.left > 0

    def _move(self, runs: list[Run]) -> bool:
        change = Change(self.draft, self._due, self._budget)
        change.take_out([self.draft.booked[run] for run in runs if run in self.draft.booked])
        change.place_waiting()
        return self._judge(change)

    def _move_around(self, run: Run) -> bool:
        """Puts the run elsewhere, and places again some runs that are in its way or tied to it."""
        draft, random, job = self.draft, self._random, self._jobs[run.job]
        release, due, tied = job.release, self._due[run.job], {*job.predecessors, *job.followers}
        self._budget.spend_steps(200 + 10 * len(draft.booked))
        near = [
            each
            for each in draft
            if each.run != run and (each.job in tied or (each.start < due and draft.end(each) > release))
            if self._can_move(each) and (self._problem.is_priced or not draft.is_as_approved(each) or each.job in tied)
        ]
        change = Change(draft, self._due, self._budget)
        if near and self._problem.is_priced and run in draft.booked and random.random() < 0.5:
            # A run that pays nothing may have to make way first.
            at = random.randrange(len(near))
            run, near[at] = near[at].run, draft.booked[run]
        taken = random.sample(near, min(len(near), random.randrange(random.choice(_MOST_TAKEN_OUT))))
        puts_off = self._problem.is_priced and random.random() < 0.4
        later = sorted(self._later_than([run.job, *(each.job for each in taken)])) if puts_off else []
        change.put_off(later, random)
        change.take_out(each for each in taken if each not in later)
        if random.random() < 0.4:
            change.take_out(draft.followers_of(run.job))
        if run in draft.booked:
            change.take_out([draft.booked[run]])
            change.waiting.pop()
        else:
            ancestors = self._problem.with_ancestors(job.predecessors)
            lacking = (each for other in ancestors for each in draft.missing(other, self._jobs[other].most_runs))
            change.waiting += [each for each in lacking if each not in change.waiting]
        random.shuffle(change.waiting)
        if random.random() < 0.4 or not change.force(run, random):
            change.waiting.insert(random.randint(0, len(change.waiting)), run)
        if random.random() < 0.5:
            change.keep_approved()
        change.place_waiting(random, random.randrange(_MOST_EVICTIONS))
        for each in (each for each in later if each.run in draft.booked):
            change.take_out([draft.booked[each.run]])
            change.place_waiting()
        return self._judge(change)

    def _later_than(self, jobs: list[int]) -> set[Booking]:
        """The runs that come after any of these jobs, directly or not."""
        found: set[Booking] = set()
        while jobs:
            followers = set(self.draft.followers_of(jobs.pop())) - found
            jobs += sorted({each.job for each in followers})
            found |= followers
        return found

    def _judge(self, change: Change) -> bool:
        """Undoes a change for the worse, and says whether it was for the better."""
        before, after = change.scores(self._goal)
        if after < before:
            change.undo()
        return after > before
