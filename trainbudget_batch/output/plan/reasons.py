"""Says in plain words why a request's runs are left out."""

import math

from trainbudget_batch.model.display import counted, first_few, plural, show
from trainbudget_batch.schedule.calendar import Calendar, rounded_up
from trainbudget_batch.schedule.findings import owner_of_quota
from trainbudget_batch.schedule.records import Obstacle, Request
from trainbudget_batch.schedule.without_pools import ANY_DAYS

_MOST_NAMES = 3
_UNDATED = Calendar()
_NOT_EXHAUSTIVE = " The search was not exhaustive, so a schedule with room for it may exist."


def reason(
    obstacle: Obstacle,
    optimal: bool,
    calendar: Calendar = _UNDATED,
    currency: str = "",
    counts: tuple[int, int] | None = None,
) -> str:
    """`counts` are the line's runs that have a place, and all of them. The search counts runs on one node as one."""
    reasons = _Reasons(obstacle, calendar, currency, counts or (obstacle.runs, obstacle.request.runs))
    text: str = getattr(reasons, obstacle.cause)()
    return text + ("" if optimal or obstacle.cause not in ("crowded_out", "predecessor_delayed") else _NOT_EXHAUSTIVE)


def unit_of_quota(unit: str, billing_unit: str | None, currency: str) -> str:
    names = {"gpu_hours": "GPU-hours", "node_hours": "node-hours", "cost": currency}
    return names.get(unit) or plural(billing_unit or unit)


class _Reasons:
    """A method for each cause."""

    def __init__(self, obstacle: Obstacle, calendar: Calendar, currency: str, counts: tuple[int, int]) -> None:
        self._obstacle, self._calendar, self._currency, self._counts = obstacle, calendar, currency, counts
        self._request, self._pools, self._others = obstacle.request, obstacle.pools, obstacle.others
        self._name, self._from = obstacle.request.name, calendar.words(obstacle.day)

    def blocked(self) -> str:
        assert self._request.blocked
        return self._request.blocked.text(self._calendar)

    def no_pool(self) -> str:
        nodes = f" in nodes of {self._request.gpus_per_node}" if self._request.gpus_per_node else ""
        offers = [
            f"pool {pool.name} has {pool.gpu}" + (f" in nodes of {pool.gpus_per_node}" if pool.states_node_size else "")
            for pool in self._pools
        ]
        return f"{self._name} needs {self._request.gpu} GPUs{nodes}, but {first_few(offers) or 'there is no pool'}."

    def too_wide(self) -> str:
        widest = max(self._pools, key=lambda pool: pool.usable_gpus)
        which = ", the largest that suits it," if len(self._pools) > 1 else ""
        spares = f", less {widest.spare_gpus:,} spare" if widest.spare_gpus else ""
        detail = f" ({widest.gpu_count:,}{spares}, in whole nodes of {widest.gpus_per_node})"
        return (
            f"{self._name} is too wide: it needs {counted(self._request.gpu_count, 'GPU')}, and pool {widest.name}"
            f"{which} has only {widest.usable_gpus:,} usable{detail if widest.usable_gpus != widest.gpu_count else ''}."
        )

    def too_slow(self) -> str:
        start = f" and may not start before {self._from}" if self._obstacle.day else ""
        return (
            f"{self._name} cannot finish by {self._limit()} even with the pool to itself: "
            f"it takes {self._effort()}{start}.{self._outages()}"
        )

    def over_quota(self) -> str:
        quota = self._obstacle.quota
        assert quota
        charge = next(
            charge for each, charge in self._request.charges if (each.scope, each.per) == (quota.scope, quota.per)
        )
        unit, words = unit_of_quota(quota.unit, quota.billing_unit, self._currency), self._calendar.words
        scope = f" for {quota.gpu}" if quota.gpu else f" at {quota.centre}" if quota.centre else ""
        for start, end, _ in quota.periods:
            scope += f" from {words(max(start, 0))}" + (f" to {words(end, is_end=True)}" if end < ANY_DAYS else " on")
        return (
            f"{self._name} is over the quota of {owner_of_quota(quota.team)}{scope}: a run takes {show(charge)} {unit}"
            f"{' in all' if quota.periods else ''}, and only {show(max(0, quota.limit - quota.used))} of "
            f"its {show(quota.limit)} are left."
        )

    def predecessor_left_out(self) -> str:
        extent = "not scheduled in full" if self._obstacle.runs else "left out"
        names = first_few([other.name for other in self._others])
        return f"{self._name} comes after {names}, which {'is' if len(self._others) == 1 else 'are'} {extent}."

    def predecessor_too_late(self) -> str:
        return (
            f"{self._name} cannot finish by {self._limit()}: it takes {self._effort()} and comes after "
            f"{self._others[0].name}, which ends on {self._calendar.words(self._obstacle.day, is_end=True)} "
            f"at the soonest.{self._outages()}"
        )

    def too_many(self) -> str:
        placed, runs = self._counts
        room = f": each takes {self._effort()}, and there is room for {self._obstacle.at_once:,} at a time"
        return (
            f"Only {placed:,} of the {runs:,} runs of {self._name} can finish between {self._from} and "
            f"{self._limit()}, even with nothing else to run{room if runs == self._request.runs else ''} on "
            f"{self._pool_names()}.{self._outages()}"
        )

    def predecessor_delayed(self) -> str:
        return (
            f"{self._name} is crowded out: it comes after {self._others[0].name}, which has to wait for GPUs and "
            f"ends too late for {self._name} to run for {self._effort()} by {self._limit()}."
        )

    def crowded_out(self) -> str:
        rivals = f" The GPUs go to {first_few(list(map(self._rival, self._others)))}." if self._others else ""
        return (
            f"{self._name} is crowded out: it needs {self._effort()} between {self._from} and {self._limit()}, "
            f"and no such gap is left on {self._pool_names()}.{rivals}{self._outages()}"
        )

    def _rival(self, rival: Request) -> str:
        if rival.name == self._name:
            return "its own other runs"
        claim = "started" if rival.started else None if rival.priority is None else f"priority {rival.priority}"
        return rival.name + (f" ({claim})" if claim else "")

    def _outages(self) -> str:
        """Those in the run's window."""
        end = self._request.deadline_days or math.inf
        texts = [
            (f"has {counted(each.gpu_count, 'GPU')} away" if each.gpu_count else "stops", pool, each)
            for pool in self._pools
            for each in pool.outages
            if each.end_day > self._obstacle.day and each.start_day < min(end, pool.last_day)
            if each.gpu_count is None or self._obstacle.cause == "crowded_out"
        ]
        return "".join(
            f" Pool {pool.name} {what} for {counted(each.end_day - each.start_day, 'day')} from "
            f"{self._calendar.words(each.start_day)}."
            for what, pool, each in texts[:_MOST_NAMES]
        )

    def _limit(self) -> str:
        pool, deadline = max(self._pools, key=lambda pool: pool.last_day), self._request.deadline_days
        is_deadline = deadline is not None and deadline <= pool.last_day
        day = min(deadline or math.inf, pool.last_day)
        when = self._calendar.words(day, is_end=True) if self._calendar.start else f"day {day:,.10g}"
        return f"its deadline ({when})" if is_deadline else f"the last day of pool {pool.name} ({when})"

    def _pool_names(self) -> str:
        return f"{'pool' if len(self._pools) == 1 else 'pools'} {first_few([pool.name for pool in self._pools])}"

    def _effort(self) -> str:
        days = rounded_up(self._request.elapsed_days)
        return f"{days} {'day' if days == '1' else 'days'} on {counted(self._request.gpu_count, 'GPU')}"
