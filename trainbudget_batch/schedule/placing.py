"""Places a whole plan: each option as it was planned, and as it stands with its progress."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import polars as pl

from trainbudget_batch.calculate.checked import Checked
from trainbudget_batch.model.display import first_few
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.money.storage import STORAGE_GB, TOTAL_COST
from trainbudget_batch.model.time import scheduled
from trainbudget_batch.model.time.months import day_of
from trainbudget_batch.schedule.calendar import NOISE
from trainbudget_batch.schedule.findings import Finding
from trainbudget_batch.schedule.records import Quota
from trainbudget_batch.schedule.requests import HAS_RUN, without_progress
from trainbudget_batch.schedule.setting import Setting
from trainbudget_batch.schedule.snapshot import SCENARIO_KEYS, Snapshot, pool_record
from trainbudget_batch.schedule.timetable import Timetable, Today


class Placing:
    def __init__(
        self, setting: Setting, rows: pl.DataFrame, invalid: pl.DataFrame, quotas: Mapping[str, Sequence[Quota]]
    ) -> None:
        """`rows` has ROW_FIGURES and each row's `option`; `invalid` the `name` and `option` of the invalid ones."""
        self._setting, self._quotas, self.findings = setting, quotas, list[Finding]()
        self.rows = rows = self._with_starts(rows)
        if setting.options.as_of is not None and not setting.file.usage:
            setting.as_of = self._end_of_typed_hours(setting.last_day_of_invoices)
        paid = setting.file.actuals
        self._invoiced = paid.names.join(paid.rows, on="key", how="semi")["position"].to_list() if paid else []
        has_progress = setting.as_of is not None or rows["has_begun"].any()
        self.current: dict[str, Timetable] = {}
        self.planned: dict[str, Timetable] = {}
        by_option = rows.partition_by("option", as_dict=True) or {("",): rows}
        is_unchanged = setting.approved is not None and setting.approved.has_inputs_of(self.inputs)
        today = Today(
            setting.as_of, setting.approved, is_unchanged, setting.options.finds_fixes and len(by_option) == 1
        )
        as_planned = self._gone_as_planned(rows.filter(~pl.col("is_unscheduled")))
        for (option,), own in by_option.items():
            names, binding = invalid.filter(option=option)["name"].to_list(), quotas.get(option, ())
            if has_progress:
                unused = [quota.unused for quota in binding]
                self.planned[option] = Timetable(setting.as_planned, without_progress(own), names, unused, Today())
                if as_planned:
                    runs = tuple(run for run in self.planned[option].placements if run.name in as_planned)
                    today = today._replace(approved=replace(self.inputs, schedule=runs))
            self.current[option] = Timetable(setting, own, names, binding, today)
            self.planned.setdefault(option, self.current[option])
            self.findings += self.current[option].findings

    def _gone_as_planned(self, runs: pl.DataFrame) -> set[str]:
        """Invoices move today, but date no run. So a run with an invoice has gone as planned unless it says otherwise,
        and so has every run if none reports any progress.
        """
        file = self._setting.file
        if not file.actuals or file.usage or self._setting.approved:
            return set()
        if runs["has_begun"].any():
            # The months of a run's storage count from its start, which its share done alone would put too late.
            needs_start = pl.col("has_own_months") & pl.col("started_day").is_null()
            runs = runs.filter(pl.col("position").is_in(self._invoiced), ~pl.col("has_begun") | needs_start)
        return set(runs["name"])

    def _with_starts(self, rows: pl.DataFrame) -> pl.DataFrame:
        """A row starts when the file says, or else with its first job."""
        setting, usage = self._setting, self._setting.file.usage
        firsts, ends = {}, {}
        has_no_work_left = set(rows.filter(remaining_gpu_hours=0)["name"])
        # The jobs in a reservation move none of its dates.
        reserved = rows.filter("is_spent_by_the_day").select(scenario="name")
        for name, *dates, runs_on in usage.spans.join(reserved, on="scenario", how="anti").rows() if usage else ():
            firsts[name], last, end_of_work = (date - setting.calendar.serial for date in dates)
            # A job that is still running shows when the usage was exported. A gap counts only before more work.
            ends[name] = end_of_work if name in has_no_work_left else last if runs_on else max(last, setting.as_of or 0)
        days = dict(firsts)
        for name, started in rows.select("name", "started").drop_nulls().rows():
            day = day_of(started, setting.calendar.start)
            if day is None or (setting.as_of is not None and day > setting.as_of):
                undated = "A date needs a start to count from. Give a start_date, or write a day."
                too_late = f"{name} cannot have started after the as-of day. Correct one of the two."
                self.findings.append(Finding("error", undated if day is None else too_late, name, "started", started))
            else:
                days[name] = day
        found = {"started_day": days, "first_job_day": firsts, "usage_end_day": ends}
        return rows.with_columns(
            **{key: pl.col("name").replace_strict(found[key], default=None, return_dtype=pl.Float64) for key in found},
            has_no_jobs=pl.lit(usage is not None) & (pl.col("spent_gpu_hours").fill_null(0) == 0),
        )

    def _end_of_typed_hours(self, day: float) -> float:
        """They run into the as-of day if the widest run needs it for its hours. Any more than that took more GPUs."""
        approved = self._setting.approved.spans if self._setting.approved else []
        starts = {span.name: span.start for span in sorted(approved, key=lambda span: -(span.start or 0))}
        opens = pl.col("pool").replace_strict({x.name: x.first_day for x in self._setting.pools}, default=0.0)
        unrecorded = pl.max_horizontal("earliest_day", opens)
        start = pl.coalesce("started_day", pl.col("name").replace_strict(starts, default=unrecorded))
        sizes = pl.col("pool").replace_strict(
            {x.name: x.gpu_count for x in self._setting.pools}, default=None, return_dtype=pl.Float64
        )
        gpus = pl.col("gpus_held") * pl.min_horizontal("lanes", (sizes // pl.col("gpus_held")).clip(1))
        end = (start + pl.col("spent_gpu_hours") / (24 * gpus)).round(9)
        runs = self.rows.filter("has_begun", ~pl.col("is_unscheduled"), ~pl.col("is_over") | (end > day))
        return runs.select(pl.when(end <= day + 1, gpus == gpus.max()).then(end).max().clip(day)).item() or day

    @cached_property
    def inputs(self) -> Snapshot:
        """All of a snapshot that is known before the search."""
        pools, quotas = self._setting.pools_of(self.rows), next(iter(self._quotas.values()), ())
        parts = {
            "scenarios": self.rows.select("name", *SCENARIO_KEYS).to_dicts(),
            "pools": list(map(pool_record, pools)),
            "outages": [{"pool": pool.name, **vars(outage)} for pool in pools for outage in pool.outages],
            "quotas": [{**q.scope, "per": q.per, "quota": q.limit, "quota_unit": q.unit} for q in quotas],
            "enforce_quotas": True,
            "as_of_day": self._setting.as_of,
        }
        return Snapshot.of(parts, self._setting.calendar.start)

    def with_results(self, checked: Checked) -> Checked:
        """Gives the rows' formulas what only the schedule knows. A value that changes no figure is left out."""
        found = pl.concat(map(_results, self.planned.values(), self.current.values()))
        rows = self.rows.join(found, on="name", how="left", maintain_order="left")
        start, on_time = pl.col("start"), pl.col("on_time")
        by_the_month = (pl.col("monthly_cost") != 0) | (pl.col("total_gpu_hours") == 0)
        values: dict[Field, pl.Expr] = {
            scheduled.GPUS_GIVEN: pl.when(pl.col("gpus_per_node").is_null(), pl.col("held") > pl.col("gpu_count")).then(
                "held"
            ),
            scheduled.IS_ON_TIME: pl.when(on_time != pl.col("meets_deadline")).then(on_time),
        }
        program = checked.program.with_columns(scheduled.START_DAY.name, scheduled.PLAN_END_DAY.name)
        if scheduled.PLAN_END_DAY.name in program.leaves(TOTAL_COST):
            now = pl.col("option").replace_strict({option: each.last_day for option, each in self.current.items()})
            end = pl.col("option").replace_strict({option: each.last_day for option, each in self.planned.items()})
            is_open, ends_later = pl.col("deadline_days").is_null(), end > start.fill_null(0) + NOISE
            values[scheduled.PLAN_END_DAY] = pl.when(is_open & ends_later).then(end)
            values[scheduled.PLAN_END_NOW] = pl.when(is_open & ends_later, by_the_month, now > end + NOISE).then(now)
            if rows.filter(is_open, pl.col("monthly_cost") != 0).select(end.n_unique()).item() > 1:
                cause = "The options end on different days, and so do the lines that have no end."
                self.findings.append(Finding("warning", f"{cause} Give those an end, to compare like with like."))
            for name in rows.filter(is_open, ~ends_later, pl.col("monthly_cost") != 0)["name"]:
                cause = f"{name} has a monthly cost and no end, and no other row or pool ends after its start."
                self.findings.append(Finding("error", f"{cause} Give it an end.", name, "deadline_date"))
        if scheduled.START_DAY.name in program.leaves(TOTAL_COST):
            values[scheduled.START_DAY] = pl.when(start > pl.col("earliest_day").fill_null(0) + NOISE).then(start)
            has_moved = (pl.col("start_now") - start).abs() > NOISE
            values[scheduled.START_NOW] = pl.when(by_the_month, has_moved).then("start_now")
        if program.applies(STORAGE_GB):
            values[scheduled.DAYS_NOW] = _days_now()
        if self._setting.as_of is not None or self._setting.file.usage:
            values[scheduled.PERCENT_ELAPSED] = 100 * pl.col("elapsed").fill_null(0)
        if self._setting.as_of:
            values[scheduled.HOURS_AHEAD] = self._hours_ahead(self._setting.as_of)
        is_early = pl.col("deadline_days") > (self._setting.as_of or math.inf) + 1
        is_paid = pl.col("is_paid") | pl.col("position").is_in(self._invoiced)
        for name in rows.filter("is_held_to_its_end", is_early, ~is_paid)["name"]:
            cause = f"{name} is done, but its GPUs are reserved until after the as-of day."
            self.findings.append(Finding("error", f"{cause} Give it the end that it had.", name, "deadline_date"))
        estimated = rows.filter("is_unreported", pl.col("elapsed") > 0, pl.col("total_gpu_hours") > 0)
        if names := first_few(estimated["name"]):
            text = f"The GPU-hours spent by {names} are estimated as planned. Give spent_gpu_hours or --usage."
            self.findings.append(Finding("note", text))
        columns = rows.select("position", *(value.alias(leaf.name) for leaf, value in values.items()))
        return checked.with_values(columns.select(each for each in columns if each.count()))

    def _hours_ahead(self, today: float) -> pl.Expr:
        """Hours that are only estimated, and that neither their row's GPUs nor its pool had, are not overflow."""
        spent, started, is_over = pl.col("gpu_hours_spent"), pl.col("started_day").fill_null(0), pl.col("is_over")
        days = pl.max_horizontal("days_passed", pl.when(is_over).then(today - started))
        is_estimated = ((pl.col("percent_done") > 0) | is_over) & (pl.col("spent_gpu_hours").fill_null(0) == 0)
        may_be_ahead = is_estimated & (started >= 0) & ~pl.col("is_held_to_its_end")
        ahead: pl.Expr = pl.when(may_be_ahead).then((spent - 24 * pl.col("gpus_held") * days).clip(0))
        pools = {x.name: x.capacity_gpu_hours(0, today) for x in self._setting.pools if x.overflow_price is not None}
        lacking = spent.sum() - pl.col("pool").replace_strict(pools, default=None, return_dtype=pl.Float64)
        ahead *= (lacking / ahead.sum()).clip(0, 1).fill_nan(0).over("option", "pool")
        return pl.when(ahead > 1e-6).then(ahead)


def _days_now() -> pl.Expr:
    """Of one run of a row that has begun within the plan, where they are not its planned days."""
    has_begun = HAS_RUN & (pl.col("started_day").fill_null(0) >= 0)
    # Usage may date a whole month's hours on one day.
    of_hours = pl.coalesce("extrapolated_gpu_hours", "spent_gpu_hours") / (24 * pl.col("gpus_held"))
    # The schedule has one span for all of a row's runs that have begun, so only the hours tell how long each takes.
    is_one, has_pace = pl.col("places") == 1, pl.col("is_over") | pl.col("extrapolated_gpu_hours").is_not_null()
    of_several = pl.when(has_pace).then(of_hours / pl.col("places") / pl.col("running_share"))
    days = pl.when(is_one).then(pl.max_horizontal("days_now", of_hours)).otherwise(of_several)
    planned = pl.when(is_one).then("days").otherwise("elapsed_days")
    return pl.when(~pl.col("is_unscheduled"), has_begun, (days - planned).abs() > 1).then(days)


def _starts(timetable: Timetable) -> pl.DataFrame:
    days = (pl.col("end") - pl.col("start")).sum()
    rows = timetable.spans.group_by("name").agg(pl.min("start").fill_null(0), days=days)
    runs = timetable.runs.group_by("name").agg(pl.min("start_day"), held=pl.mean("gpu_count"))
    return rows.join(runs, on="name", how="left").with_columns(start=pl.coalesce("start_day", "start"))


def _results(planned: Timetable, current: Timetable) -> pl.DataFrame:
    """Each row's `start` and `days`, as planned and now, the GPUs that a run has `held`, and if it is `on_time`."""
    rows, late = _starts(planned), [*current.late, *(run.name for run in current.left_out)]
    for figures in (
        _starts(current).select("name", start_now="start", days_now="days"),
        current.runs.select("name", on_time=True).unique(),
        current.share_elapsed(),
    ):
        rows = rows.join(figures, on="name", how="left")
    return rows.with_columns(on_time=pl.when(pl.col("name").is_in(late)).then(False).otherwise("on_time"))
