"""When the done runs ran, where no usage says so. They are not in the schedule, but the ledger needs their days."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Request
from trainbudget_batch.schedule.requests import Row
from trainbudget_batch.schedule.snapshot import Snapshot
from trainbudget_batch.schedule.spans import Span


def done_spans(
    requests: Sequence[Request],
    rows: Mapping[str, Row],
    pools: Sequence[Pool],
    approved: Snapshot | None,
    as_of: float | None,
) -> tuple[list[Span], list[str]]:
    """Their approved places, or else their earliest ones on the pools; and the rows whose days are only a guess.

    `requests` are those of the done rows, with all of their runs waiting.
    """
    from trainbudget_batch.schedule.search.steps import plan_schedule

    by_name = {request.name: request for request in requests if not request.blocked}
    recorded: dict[str, list[Span]] = {}
    for span in approved.spans if approved else ():
        if span.name in by_name and not (days_before_start(row := rows[span.name]) or row["is_held_to_its_end"]):
            recorded.setdefault(span.name, []).append(span)
    spans = []
    for name, own in recorded.items():
        # Hours above its approved days' worth took more days.
        stretch = max(1, by_name[name].elapsed_days * by_name[name].runs / (sum(each.weight for each in own) or 1))
        spans += _to_its_end(_as_it_ran(own, by_name[name], rows[name], pools), rows[name], as_of, stretch)
    ends = {span.name: span.end or 0.0 for span in sorted(spans, key=lambda span: span.end or 0.0)}
    unknown = {name: request for name, request in by_name.items() if name not in recorded}

    def among_done(request: Request) -> Request:
        if (typed := rows[request.name]["started_day"]) is not None:
            # Of a run that began before the plan, only the rest takes days of the plan.
            days = max(request.elapsed_days + min(typed, 0.0), min(request.elapsed_days, 1.0))
            request = replace(request, elapsed_days=days if request.runs == 1 else request.elapsed_days)
            return replace(request, priority=1, earliest_day=max(typed, 0.0), deadline_days=None, after=())
        first = max([request.earliest_day, *(ends.get(name, 0.0) for name in request.after)])
        return replace(request, priority=2, earliest_day=first, after=tuple(filter(unknown.get, request.after)))

    unknown = {name: among_done(request) for name, request in unknown.items()}
    schedule = plan_schedule(pools, list(unknown.values()), time_limit=0)
    by_pool = {pool.name: pool for pool in pools}
    placed: dict[str, list[Span]] = {}
    for run in schedule.placements:
        days = unknown[run.name].elapsed_days
        span = Span(run.name, run.pool, run.start_day, by_pool[run.pool].end_of_work(run.start_day, days), days)
        placed.setdefault(run.name, []).extend(_moved_back(span, days_before_start(rows[run.name])))
    spans += (span for name, own in placed.items() for span in _to_its_end(own, rows[name], as_of))
    return spans, [name for name in unknown if rows[name]["started_day"] is None]


def _to_its_end(spans: list[Span], row: Row, as_of: float | None, stretch: float = 1) -> list[Span]:
    """A row ended with its last job, or else by today. The lines that follow it need that day."""
    days = [(span.start or 0.0, span.end or 0.0) for span in spans]
    if as_of is None or not days or row["is_held_to_its_end"]:
        return spans
    first, last = min(days)[0], max(end for _, end in days)
    end = row["usage_end_day"] or min(as_of, first + (last - first) * stretch)
    scale = (end - first) / (last - first) if min(end, last) > first else 1
    return [
        span._replace(
            start=first + (start - first) * scale, end=first + (end - first) * scale, weight=span.weight * stretch
        )
        for span, (start, end) in zip(spans, days, strict=True)
    ]


def days_before_start(row: Row) -> float:
    """For which a row had run on day 0. Usage leaves the hours of those days out by itself."""
    return 0.0 if row["first_job_day"] is not None else max(0.0, -(row["started_day"] or 0.0))


def _moved_back(span: Span, days: float) -> list[Span]:
    """Work from before day 0 falls on that day, and in no pool."""
    start, end = (span.start or 0.0) - days, (span.end or 0.0) - days
    share = 0 if start >= 0 else 1 if end <= 0 else start / (start - end)
    before = Span(span.name, None, 0.0, 0.0, span.weight * share)
    after = span._replace(start=max(start, 0.0), end=end, weight=span.weight * (1 - share))
    return [before] * (share > 0) + [after] * (share < 1)


def _as_it_ran(spans: list[Span], request: Request, row: Row, pools: Sequence[Pool]) -> list[Span]:
    """The approved days, moved to the row's own start, and onto a pool that the plan still has."""
    suitable = [pool.name for pool in pools if request.suits(pool)]
    days = [(span.start or 0.0, span.end or 0.0) for span in spans]
    delay = 0 if row["started_day"] is None else max(row["started_day"], 0) - min(days)[0]
    return [
        span._replace(pool=span.pool if span.pool in suitable else suitable[0], start=start + delay, end=end + delay)
        for span, (start, end) in zip(spans, days, strict=True)
        if suitable
    ]
