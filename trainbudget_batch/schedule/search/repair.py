"""Mends an approved schedule without the solver: keeps each run that still fits, and moves the others little."""

from collections.abc import Iterator

from .budget import Budget
from .draft import Booking, Draft, is_at
from .evictions import cheapest_evictions, evictions_for
from .orders import smallest_first
from .problem import Problem
from .ticks import NOISE

_BRANCHES = (0, 2, 5)
"""How many places are tried for a run that has to evict others, by the depth of evictions still allowed."""
_STEPS_PER_RUN = 40


class Repair:
    """While it works, a draft may hold a run whose predecessor is missing, but never one that starts too soon."""

    def __init__(self, problem: Problem, budget: Budget) -> None:
        self._problem, self._jobs, self._budget = problem, problem.jobs, budget
        self._order = smallest_first(problem)

    def keep_approved(self, by_priority: bool) -> Draft:
        """Every approved run that fits where it was. Of two that clash, the earlier or the more important stays."""
        draft, ranks = Draft(self._problem), {index: rank for rank, index in enumerate(self._order)}
        for start, index, pool in sorted(
            self._approved(), key=lambda each: (by_priority * ranks.get(each.job, 0), each)
        ):
            draft.keep(index, (start, pool), self._ready(draft, index), self._budget)
        return draft

    def fill_gaps(self, kept: Draft) -> Draft:
        """Approved runs that had to leave go first, so that a new run does not take their room."""
        draft = kept.copy()
        for goals in ([len(job.approved) for job in self._jobs], [job.most_runs for job in self._jobs]):
            for index in self._order:
                while draft.runs[index] < goals[index] and draft.ready_time(index) is not None:
                    placed = self._place(draft, index, depth=0)
                    if placed.runs[index] == draft.runs[index]:
                        break
                    draft = placed
            draft = self._without_orphans(draft)
        return draft

    def reach(self, draft: Draft, counts: list[int]) -> Draft:
        """Evicts runs to make room for others, until the draft has these counts by priority or no eviction helps."""
        order = sorted(self._order, key=lambda index: (self._jobs[index].level, not self._jobs[index].approved))
        for depth in (1, 2, 2):
            for index in order:
                level = self._jobs[index].level
                while self._budget.left and draft.counts()[: level + 1] < counts[: level + 1]:
                    tried = self._with_one_more(draft, index, depth)
                    if tried.counts() <= draft.counts():
                        break
                    draft = tried
            draft = max(draft, self.fill_gaps(draft), key=Draft.stability)
        return draft

    def settle(self, draft: Draft) -> Draft:
        """Puts moved runs back, or nearer, wherever that costs no run."""
        best = draft.stability()
        while True:
            before = best
            for wanted in sorted(self._approved(), key=lambda each: (self._jobs[each.job].level, each)):
                for tried in self._returns(draft, wanted):
                    if (merit := tried.stability()) > best:
                        draft, best = tried, merit
                        if wanted in draft.bookings:
                            break
            if best == before or not self._budget.left:
                return draft

    def _returns(self, draft: Draft, wanted: Booking) -> Iterator[Draft]:
        """Drafts in which the run of an approved place is nearer to it, or back in it."""
        own = draft.bookings_of(wanted.job)
        moved = [each for each in own if not self._jobs[each.job].is_approved_at(each.start, each.pool)]
        place = wanted.start, wanted.pool
        is_filled = sum(is_at(each, place) for each in own) >= self._jobs[wanted.job].approved.count(place)
        if is_filled or not self._budget.left or not (moved or len(own) < self._jobs[wanted.job].most_runs):
            return
        without = self._copy(draft)
        if moved:
            without.cancel(min(moved, key=lambda each: abs(each.start - wanted.start)))
            yield self._without_orphans(self._place(without, wanted.job, depth=0))
            yield from map(self._without_orphans, self._outranking(without, wanted.job))
            yield from map(self._without_orphans, self._evicting(without, wanted.job, 1, frozenset()))
        if (evicted := evictions_for(without, wanted, frozenset(), self._budget)) is not None:
            yield self._without_orphans(self._force(without, wanted, evicted, 2, frozenset()))

    def _outranking(self, draft: Draft, index: int) -> Iterator[Draft]:
        """Drafts with a run of the job in the nearest places that only runs of lower priority hold."""
        level, before = self._jobs[index].level, self._problem.with_ancestors([index])
        staying = [each for each in draft.bookings if self._jobs[each.job].level <= level or each.job in before]
        if len(staying) < len(draft.bookings):
            for gap in self._nearest_gaps(Draft(self._problem, staying), index):
                fixed = frozenset(each for each in staying if index not in self._jobs[each.job].predecessors)
                if evicted := evictions_for(draft, gap, fixed, self._budget):
                    yield self._force(draft, gap, evicted, 1, frozenset())

    def _approved(self) -> Iterator[Booking]:
        for index, job in enumerate(self._jobs):
            yield from (Booking(start, index, pool) for start, pool in job.approved if pool is not None)

    def _ready(self, draft: Draft, index: int) -> int:
        return max([self._jobs[index].release, *(draft.finish[other] for other in self._jobs[index].predecessors)])

    def _copy(self, draft: Draft) -> Draft:
        self._budget.spend_steps(_STEPS_PER_RUN * len(draft.bookings))
        return draft.copy()

    def _with_one_more(self, draft: Draft, index: int, depth: int) -> Draft:
        """With all that the job comes after."""
        if draft.runs[index] >= self._jobs[index].most_runs:
            return draft
        for other in self._problem.with_ancestors([index]):
            for _ in range(1 if other == index else self._jobs[other].most_runs - draft.runs[other]):
                draft = self._place(draft, other, depth)
        return self._without_orphans(draft)

    def _place(self, draft: Draft, index: int, depth: int, fixed: frozenset[Booking] = frozenset()) -> Draft:
        """The draft with one more run of the job, if that is better. `fixed` bookings are not evicted."""
        if draft.runs[index] >= self._jobs[index].most_runs:
            return draft
        tried = [draft]
        for gap in self._nearest_gaps(draft, index) if draft.has_room(index) else ():
            # A gap evicts only successors that would start too soon.
            if (evicted := evictions_for(draft, gap, fixed, self._budget)) is not None:
                tried.append(self._force(draft, gap, evicted, depth, fixed))
                if not evicted:
                    return tried[-1] if len(tried) == 2 else max(tried, key=Draft.stability)
        tried += self._evicting(draft, index, depth, fixed)
        return max(tried, key=Draft.stability) if len(tried) > 1 else draft

    def _evicting(self, draft: Draft, index: int, depth: int, fixed: frozenset[Booking]) -> Iterator[Draft]:
        if depth and self._budget.left:
            places = cheapest_evictions(draft, index, self._ready(draft, index), fixed, self._budget)
            for booking, evicted in places[: _BRANCHES[depth]]:
                yield self._force(draft, booking, evicted, depth - 1, fixed)

    def _force(
        self, draft: Draft, booking: Booking, evicted: list[Booking], depth: int, fixed: frozenset[Booking]
    ) -> Draft:
        before, draft = draft, self._copy(draft)
        for each in evicted:
            draft.cancel(each)
        if not draft.keeps_periods(booking):
            return before
        draft.book(booking)
        for each in sorted(evicted, key=lambda each: (self._jobs[each.job].level, each.job)):
            draft = self._place(draft, each.job, depth, fixed | {booking})
        return draft

    def _nearest_gaps(self, draft: Draft, index: int) -> list[Booking]:
        """The free places on either side of where the job's next run was approved, the nearest first."""
        job, ready = self._jobs[index], self._ready(draft, index)
        target, home = next(iter(draft.vacant_places(index)), (0, None))
        gaps = []
        for pool, option in job.options.items():
            calendar = self._problem.supplies[pool].calendar
            latest = min(calendar.working(target), option.latest_working_end - NOISE - job.duration)
            first = calendar.working(max(ready, option.earliest))
            sooner = draft.occupancy[pool].last_gap(option.nodes, job.duration, first, latest, self._budget)
            gaps += [] if sooner is None else [Booking(calendar.start_at(sooner), index, pool)]
            gaps += filter(None, [draft.first_gap(index, pool, max(ready, target), self._budget)])
        return sorted(
            set(filter(draft.keeps_periods, gaps)), key=lambda gap: (abs(gap.start - target), gap.pool != home, gap)
        )

    def _without_orphans(self, draft: Draft) -> Draft:
        """Takes out each run whose predecessor lacks a run."""
        draft = self._copy(draft)
        for index, job in enumerate(self._jobs):
            if job.predecessors and draft.ready_time(index) is None:
                for booking in draft.bookings_of(index):
                    draft.cancel(booking)
        return draft
