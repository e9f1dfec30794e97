"""Places the rows of one option: in the search's schedule, or else in a window of days."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.model.display import first_few
from trainbudget_batch.read.fields.order import Predecessors
from trainbudget_batch.schedule import without_pools
from trainbudget_batch.schedule.calendar import NOISE
from trainbudget_batch.schedule.done import days_before_start, done_spans
from trainbudget_batch.schedule.findings import Finding
from trainbudget_batch.schedule.fixed_hours import FixedHours
from trainbudget_batch.schedule.overruns import LATE, OVER_POOL, late_by_length, overruns
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Lane, Placement, Quota, Request, Schedule, Unscheduled
from trainbudget_batch.schedule.requests import (
    Alternatives,
    awaited_by,
    charged,
    request_of,
    runs_per_lane,
    with_unplaced_work,
)
from trainbudget_batch.schedule.setting import Setting
from trainbudget_batch.schedule.snapshot import Snapshot
from trainbudget_batch.schedule.spans import Span, last_day, span_frame, windows, working_spans
from trainbudget_batch.schedule.started import Progress, has_pace_of_usage

RUNS = {
    "name": pl.String, "run": pl.Int64, "team": pl.String, "pool": pl.String, "gpu_count": pl.Int64,
    "start_day": pl.Float64, "end_day": pl.Float64, "gpu_hours": pl.Float64, "has_started": pl.Boolean,
}  # fmt: skip
_NAME = pl.col("name")
_NO_SOLVER = "OR-Tools is not installed, so this schedule is valid but not proven best. Run: pip install ortools"


class Today(NamedTuple):
    """What the rows are placed from. With the defaults, they are placed as they were planned."""

    as_of: float | None = None
    approved: Snapshot | None = None
    is_unchanged: bool = False
    """The approved schedule was found for these very inputs."""
    finds_fixes: bool = False


class Timetable:
    """`runs` has the columns of RUNS, and `spans` those of a Span."""

    def __init__(
        self, setting: Setting, rows: pl.DataFrame, invalid: Sequence[str], quotas: Sequence[Quota], today: Today
    ) -> None:
        """`invalid` names the option's invalid rows, which others may come after. `quotas` are those that bind."""
        self._setting, self._quotas, self._today = setting, quotas, today
        self._now, pools = today.as_of or 0.0, setting.pools_of(rows)
        self._own_pools = {pool.name: pool for pool in pools}
        # With no as-of day, the whole plan is laid out.
        basis = "planned" if today.as_of is None else "remaining"
        hours = {f"{x}_hours": pl.coalesce(f"{x}.{basis}", f"{x}.planned", 0) for x in ("work", "contingency")}
        rows = rows.with_columns(needs_pool=setting.needs_pool(pools), **hours)
        names = Predecessors([*rows["name"], *invalid] if rows["after"].count() else ())
        self._after = {name: names.resolve(text)[0] for name, text in rows.select("name", "after").drop_nulls().rows()}
        self._fixed = rows.filter("is_unscheduled")
        fixed = set(self._fixed["name"])
        self.awaited = {name: awaited_by(name, self._after, fixed) for name in self._after}
        is_placed = rows.filter(~pl.col("is_unscheduled"))["places"].sum() <= limits.PLACED_RUNS
        is_simple = is_placed and not (pools or quotas or today.approved) and today.as_of is None
        is_independent = without_pools.is_independent(self._after) & is_simple
        self._independent = without_pools.independent_runs(rows.filter(is_independent))
        self._rows = {row["name"]: row for row in rows.filter(~is_independent).to_dicts()}
        self.findings = list(self._after_cancelled())
        self.left_out: list[Unscheduled] = []
        self.waiting: list[Span] = []
        """The spans of the runs that the search placed, each weighted by its share of its row."""
        self.guessed: list[str] = []
        """The done rows whose days nothing records."""
        self.optimal = True
        self._lanes: list[Lane] = []
        self._runs: list[tuple[object, ...]] = []
        self._spans: list[Span] = []
        if is_placed:
            self._place([name for name, row in self._rows.items() if not row["is_unscheduled"]])
        else:
            cause = f"The plan has over {limits.PLACED_RUNS:,} runs, so they are not placed one by one."
            effect = "In a pool, each takes idle hours between its earliest day and its deadline."
            self.findings.append(Finding("note", f"{cause} {effect}"))
        for span in today.approved.done_runs if today.approved else ():
            if (done := self._rows.get(span.name)) and done["is_unscheduled"] and done["is_over"]:
                self._spans.append(span._replace(pool=done["pool"], earliest=span.start, latest=span.end))
        self.runs = pl.concat([pl.DataFrame(self._runs, RUNS, orient="row"), self._independent.select(list(RUNS))])
        if self._independent.height:
            self.runs = rows.select("name").join(self.runs, on="name", maintain_order="left_right")
        whole_runs = self._independent.select("name", "weight", start="start_day", end="end_day")
        placed = pl.concat([span_frame(self._spans), whole_runs], how="diagonal")
        self.last_day = last_day(rows, placed, pools)
        unplaced = span_frame(windows(rows, self._after, placed, pools))
        self.spans = pl.concat([placed, unplaced])
        unsearched = self._independent if is_placed else unplaced.select("name", start_day="start")
        self.findings += late_by_length(rows, unsearched, setting.calendar)
        self.late = list(dict.fromkeys(each.name or "" for each in self.findings if each.field == LATE))
        """The rows that have a place, and end after their deadline."""
        self.overrun_pools = list(
            dict.fromkeys(each.value for each in self.findings if each.field == OVER_POOL and each.value)
        )

    @property
    def lanes(self) -> list[Lane]:
        return [*self._lanes, *without_pools.lanes_of(self._independent)]

    @property
    def placements(self) -> tuple[Placement, ...]:
        """The runs as a snapshot holds them."""
        runs = self.runs.drop("gpu_hours", "has_started").with_columns(pl.col("pool").fill_null(""))
        return tuple(Placement(*run) for run in runs.rows())

    def share_elapsed(self) -> pl.DataFrame:
        """Of each row that has started: the share of its planned work that has `elapsed`, and its `days_passed`."""
        begun = self.runs.filter("has_started")["name"].to_list()
        begun += [name for name, row in self._rows.items() if row["stated_status"] == "running"]
        over = [name for name, row in self._rows.items() if row["is_over"]]
        start, end, weight = pl.col("start"), pl.col("end"), pl.col("weight")
        share = pl.when(start < self._now).then(((self._now - start) / (end - start)).clip(upper_bound=1))
        rows = self.spans.filter(_NAME.is_in(begun + over)).group_by("name")
        return rows.agg(
            elapsed=(share * weight).filter(_NAME.is_in(begun)).sum() / weight.sum(),
            days_passed=(share * (end - start)).sum(),
        )

    def _after_cancelled(self) -> Iterator[Finding]:
        for name, others in self._after.items():
            cancelled = [each for each in others if self._rows.get(each, {}).get("stated_status") == "cancelled"]
            if cancelled and not self._rows[name]["is_over"]:
                cause = f"{name} comes after {cancelled[0]}, which is cancelled, and so does not wait for it."
                yield Finding("warning", f"{cause} Cancel it too, or take that out of after.", name, "after")

    def _place(self, names: list[str]) -> None:
        rows, approved = [self._rows[name] for name in names], self._today.approved
        outside = map(without_pools.open_pool, dict.fromkeys(row["gpu"] for row in rows if not row["needs_pool"]))
        pools = [*self._own_pools.values(), *outside]
        self._pools = {pool.name: pool for pool in pools}
        waiting = [request_of(row, self._rows, self.awaited.get(row["name"], ()), pools) for row in rows]
        over = [
            replace(request, elapsed_days=request.elapsed_days * row["gpu_hours_spent"] / row["total_gpu_hours"])
            for request, row in zip(waiting, rows, strict=True)
            if row["is_over"] and row["gpu_hours_spent"] and row["total_gpu_hours"]
        ]
        done, self.guessed = done_spans(over, self._rows, pools, approved, self._today.as_of) if over else ([], [])
        self._spans += [span for span in done if span.pool is None]
        done = [span for span in done if span.pool]
        started = Progress(pools, approved.schedule if approved else (), self._today.as_of, done)
        requests = started.applied_to(waiting, self._rows)
        self.findings += started.findings
        if self.guessed:
            cause = (
                f"Nothing says when {first_few(self.guessed)} ran, so done work is put as early as it could have run."
            )
            self.findings.append(Finding("note", f"{cause} Give started, --from or --usage."))
        if self._own_pools or self._quotas:
            schedule = self._searched(requests, pools)
        else:
            schedule, findings = without_pools.earliest_starts(requests, pools, self._now)
            self.findings += [each for each in findings if not self._rows[each.name or ""]["is_over"]]
        self._record(schedule, {request.name: request for request in requests})
        # The days of done work are seldom exact, so it may use other days rather than overflow.
        for span in done:
            row = self._rows[span.name]
            first = min(span.start or 0.0, row["earliest_day"] or 0.0)
            last = max(span.end or 0.0, row["deadline_days"] or self._pools[span.pool or ""].last_day)
            self._spans.append(span._replace(earliest=first, latest=last))
        self._spans = [each if each.pool in self._own_pools else each._replace(pool=None) for each in self._spans]

    def _searched(self, requests: list[Request], pools: list[Pool]) -> Schedule:
        from trainbudget_batch.schedule.search import has_solver
        from trainbudget_batch.schedule.search.steps import plan_schedule

        setting, approved = self._setting, self._today.approved
        quotas = with_unplaced_work(self._quotas, self._rows, {each.name: each.runs for each in requests})
        requests = [charged(each, self._rows[each.name], quotas, pools) for each in requests]
        alternatives = Alternatives(setting.file.scenarios, self._rows, pools, quotas)
        search = partial(
            plan_schedule,
            pools,
            time_limit=setting.options.time_limit,
            relocate=alternatives.relocate,
            now=self._now,
            calendar=setting.calendar,
            currency=setting.file.currency,
        )
        resize = alternatives.resize if self._today.finds_fixes else None
        schedule = search(requests, resize=resize, is_unchanged=self._today.is_unchanged)
        if not (approved and self._today.is_unchanged and self._now <= (approved.as_of or 0)):
            fixed = FixedHours(self._fixed, self._rows, self.awaited, self._own_pools, setting.terms, self._now)
            schedule = fixed.with_room(schedule, requests, search)
        self._pools |= {pool.name: pool for pool in schedule.pools}
        self.optimal = schedule.optimal
        if approved and approved.optimal and self._today.is_unchanged:
            self.optimal |= len(schedule.placements) >= len(approved.schedule)
        self.findings += [] if self.optimal or has_solver() else [Finding("note", _NO_SOLVER)]
        return schedule

    def _record(self, schedule: Schedule, requests: dict[str, Request]) -> None:
        # With no as-of day, done rows are in the search only to keep other runs out of their days.
        placements = tuple(run for run in schedule.placements if not self._rows[run.name]["is_over"])
        overbooked = schedule.overbooked if len(placements) == len(schedule.placements) else ()
        schedule = replace(schedule, placements=placements, overbooked=overbooked)
        self.findings += overruns(schedule, requests, self._pools, self._now, self._setting.calendar)
        for lane in placements:
            self._record_lane(lane, requests[lane.name])
        for each in schedule.unscheduled:
            self.left_out += [replace(each, run=number) for number in self._runs_of_lane(each.name, each.run)]
            days = requests[each.name].elapsed_days or 1
            self._spans.append(Span(each.name, self._rows[each.name]["pool"], None, None, days))

    def _runs_of_lane(self, name: str, lane: int) -> range:
        return range(lane, int(self._rows[name]["places"]) + 1, int(self._rows[name]["lanes"]))

    def _record_lane(self, lane: Placement, request: Request) -> None:
        name, row, pool, start = lane.name, self._rows[lane.name], self._pools[lane.pool], lane.start_day
        numbers, begun = self._runs_of_lane(name, lane.run), request.started_runs.get(lane.run)
        # A place may end on the next full hour, but the work does not.
        if begun:
            days = begun.days_held(pool) - begun.idle_days
            end = min(lane.end_day, pool.end_of_work(begun.known_day, begun.days_left))
            parts = [(start, begun.known_day, days - begun.days_left), (begun.known_day, end, begun.days_left)]
            if start == 0 and (before := days_before_start(row)):
                self._spans.append(Span(name, None, 0.0, 0.0, min(before, request.elapsed_days)))
        else:
            days = request.elapsed_days * len(numbers) / runs_per_lane(row)
            end = min(lane.end_day, pool.end_of_work(start, days))
            parts = [(start, end, days)]
        state = bool(begun), bool(request.started) and has_pace_of_usage(row)
        self._lanes.append(Lane(name, request.after, pool, lane.gpu_count, start, end, lane.end_day, *state))
        for first, last, work in [part for part in parts if part[1] > part[0]] or parts[-1:]:
            self._spans += (spans := list(working_spans(name, pool, first, last, max(work, NOISE))))
            whole = max(work, NOISE) * row["lanes"]
            self.waiting += [] if begun else [span._replace(weight=span.weight / whole) for span in spans]
        each = pool.working_days(start, end) / len(numbers)
        starts = [start, *(pool.end_of_work(start, each * at) for at in range(1, len(numbers)))]
        ends = [*starts[1:], lane.end_day if len(numbers) == runs_per_lane(row) else end]
        pool_name = lane.pool if lane.pool in self._own_pools else None
        hours = 24 * lane.gpu_count * request.running_share * days / len(numbers)
        for number, first, last in zip(numbers, starts, ends, strict=True):
            has_started = begun is not None and (number == lane.run or first < self._now)
            self._runs.append((name, number, lane.team, pool_name, lane.gpu_count, first, last, hours, has_started))
