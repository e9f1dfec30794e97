"""Which runs must leave a draft so that another can go in a given place."""

from .budget import Budget
from .draft import Booking, Draft
from .ticks import NOISE

_MOST_STARTS = 80


def evictions_for(draft: Draft, booking: Booking, fixed: frozenset[Booking], budget: Budget) -> list[Booking] | None:
    """None if the place is not open to the job, or only a `fixed` booking could make room."""
    jobs, calendar = draft.problem.jobs, draft.problem.supplies[booking.pool].calendar
    job, (start, end, nodes) = jobs[booking.job], draft.hold_of(booking)
    option = job.options[booking.pool]
    if booking.start < option.earliest or end > option.latest_working_end or calendar.start_at(start) != booking.start:
        return None
    budget.spend_steps(6 * len(draft.bookings) + 50)
    finish = draft.end(booking)
    evicted = [
        other
        for other in draft.bookings
        if (booking.job in jobs[other.job].predecessors and other.start < finish)
        or (other.job in job.predecessors and draft.end(other) > booking.start)
    ]
    if fixed.intersection(evicted):
        return None
    shortfalls = [
        (time, nodes - free) for time, free in draft.occupancy[booking.pool].steps(start, end) if free < nodes
    ]
    if not (shortfalls or job.request.charges):
        return evicted
    movable = [other for other in draft.bookings if other not in fixed]
    for other in evicted:
        movable.remove(other)
    if not _free_quotas(draft, booking.job, evicted, movable):
        return None
    near = [(each, draft.hold_of(each)) for each in movable if each.pool == booking.pool and each.start < finish]
    near = [(each, hold) for each, hold in near if hold[1] > start]
    freed = [draft.hold_of(each) for each in evicted if each.pool == booking.pool]
    budget.spend_steps(8 * len(movable) + 5 * len(shortfalls) * len(near))
    for time, lacking in shortfalls:
        while (left := lacking - sum(taken for first, last, taken in freed if first <= time < last)) > 0:
            choices = [
                (not jobs[each.job].is_approved_at(each.start, each.pool), min(taken, left), min(last, end), -taken, at)
                for at, (each, (first, last, taken)) in enumerate(near)
                if first <= time < last
            ]
            if not choices:
                return None
            other, hold = near.pop(max(choices)[-1])
            evicted.append(other)
            freed.append(hold)
    return evicted


def _free_quotas(draft: Draft, index: int, evicted: list[Booking], movable: list[Booking]) -> bool:
    """Evicts runs, the lowest priority first, until each of the job's quotas has room for one more."""
    jobs = draft.problem.jobs
    for quota, charge in jobs[index].request.charges:
        costs = {each.job: dict(jobs[each.job].request.charges).get(quota, 0) for each in (*evicted, *movable)}
        while draft.charged.get((quota, None), 0) + charge - sum(costs[each.job] for each in evicted) > quota.room:
            if not (sharing := [each for each in movable if costs[each.job]]):
                return False
            evicted.append(max(sharing, key=lambda each: (jobs[each.job].level, costs[each.job], each)))
            movable.remove(evicted[-1])
    return True


def cheapest_evictions(
    draft: Draft, index: int, ready: int, fixed: frozenset[Booking], budget: Budget
) -> list[tuple[Booking, list[Booking]]]:
    """Places for a run of the job, with what each evicts: first those that evict the fewest and smallest runs."""
    jobs = draft.problem.jobs
    found: dict[frozenset[Booking], tuple[Booking, list[Booking]]] = {}
    for pool, option in jobs[index].options.items():
        calendar = draft.problem.supplies[pool].calendar
        first = calendar.working(max(ready, option.earliest))
        last = option.latest_working_end - NOISE - jobs[index].duration
        starts = [time for time, _ in draft.occupancy[pool].steps(first, max(first, last) + 1)]
        for start in starts[:: -(-len(starts) // _MOST_STARTS)]:
            booking = Booking(calendar.start_at(start), index, pool)
            if evicted := evictions_for(draft, booking, fixed, budget):
                found.setdefault(frozenset(evicted), (booking, evicted))

    def cost(place: tuple[Booking, list[Booking]]) -> tuple[int, int]:
        unmoved = sum(jobs[each.job].is_approved_at(each.start, each.pool) for each in place[1])
        return unmoved + len(place[1]), sum(jobs[each.job].area for each in place[1])

    return sorted(found.values(), key=cost)
