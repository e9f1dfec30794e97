"""A whole allocation, as tables."""

import datetime
import math
import shlex
from dataclasses import asdict, replace
from functools import cached_property

import polars as pl

from trainbudget_batch import limits, progress
from trainbudget_batch.allocation import usage
from trainbudget_batch.allocation.blocks import underbilled
from trainbudget_batch.allocation.burn import Burn
from trainbudget_batch.allocation.calendar import earliest_starts, open_pools
from trainbudget_batch.allocation.capacity import read_pools, required_day
from trainbudget_batch.allocation.dates import dates_of
from trainbudget_batch.allocation.demand import accelerator_demand, team_demand, with_one_spelling
from trainbudget_batch.allocation.done import DoneRows
from trainbudget_batch.allocation.moves import Move, find_moves
from trainbudget_batch.allocation.overruns import late_alone, overruns
from trainbudget_batch.allocation.quotas import Quotas, tightest_by_team
from trainbudget_batch.allocation.requests import Requests
from trainbudget_batch.allocation.reserves import reserves
from trainbudget_batch.allocation.rows import label_columns, read_rows
from trainbudget_batch.allocation.snapshot import SCENARIO_KEYS, Snapshot
from trainbudget_batch.allocation.spend import SPEND, spend_by_month
from trainbudget_batch.allocation.started import Progress
from trainbudget_batch.errors import InputError
from trainbudget_batch.model import deadlines
from trainbudget_batch.model.display import DAY_ZERO
from trainbudget_batch.results.batch import Results
from trainbudget_batch.schedule.findings import Finding
from trainbudget_batch.schedule.search import Pool, Request, Schedule, StartedRun, has_solver, plan_schedule

_SCHEDULE = {
    "name": pl.String, "run": pl.Int64, "team": pl.String, "pool": pl.String, "gpu_count": pl.Int64,
    "start_day": pl.Float64, "end_day": pl.Float64,
}  # fmt: skip
_LEFT_OUT = {"name": pl.String, "days_of_work": pl.Float64}
_OUTAGES = {"pool": pl.String, "start_day": pl.Float64, "end_day": pl.Float64, "gpu_count": pl.Int64}


class AllocationPlan:
    def __init__(
        self,
        results: Results,
        time_limit: float,
        approved: Snapshot | None = None,
        as_of: str | None = None,
        enforce_quotas: bool = False,
    ) -> None:
        """as_of: a date or a day, as text."""
        name = results.file.name
        if results.kind != "plan":
            raise InputError(
                f"{name}: The file says kind: alternatives, which are never summed. "
                "If all of them are to run, use --kind plan."
            )
        if not (math.isfinite(time_limit) and time_limit >= 0):
            raise InputError(f"--time-limit {time_limit}: Give seconds, 0 or more.")
        if results.checked.grid.size > limits.DOCUMENT_SCENARIOS:
            raise InputError(
                f"{name}: That is over the limit of {limits.DOCUMENT_SCENARIOS:,} scenarios in an allocation. "
                "`trainbudget run` sums more."
            )
        if (key := results.file.grouping.compare_by) and len(options := results.file.grouping.option_sizes) > 1:
            choice = "with --set " + shlex.quote(f"{key.name}={options[0][0]}")
            raise InputError(f"{name}: The file has {len(options):,} options, and only one can run. Keep one {choice}.")
        self.results = results
        start = results.program.constants[deadlines.START_DATE.name]
        self.start_date = DAY_ZERO + datetime.timedelta(days=start) if isinstance(start, float) else None
        self.as_of = None if as_of is None else required_day(as_of, self.start_date, f"--as-of {as_of}")
        """Today, in days from the start."""
        self._now = max(self.as_of or 0.0, 0.0)
        self._pools = [pool for pool in read_pools(results.file, self.start_date) if pool.name not in self._rejected]
        self.has_pools, self.enforces_quotas = bool(self._pools), enforce_quotas
        if not self.has_pools and (approved or enforce_quotas):
            option = "--from" if approved else "--enforce-quotas"
            raise InputError(f"{name}: {option} works on a schedule, and the file has no pools. Add pools.")
        self._approved_as_read = approved
        self.approved = approved and approved.counted_from(self.start_date)
        self.labels = label_columns(results)
        """Each label's header, and its column in the rows and in the tables of runs."""
        self.rows = with_one_spelling(read_rows(results))
        """A scenario each. They are the justification."""
        has_spent = results.file.usage or self.rows["spent_gpu_hours"].count()
        self.burn = Burn(results.file, self.rows, self.start_date, self.as_of) if has_spent else None
        self._quotas = Quotas(results, self.rows, self.burn.charges if self.burn else {})
        self.findings: list[Finding] = []
        self._requests: dict[str, Request] = {}
        self._schedule = self._scheduled(time_limit) if self.has_pools else Schedule((), (), optimal=True)
        waiting_too_long = self._place_in_calendar() if self.start_date and not self.has_pools else []
        self.optimal, self.whole_hours = self._schedule.optimal, self._schedule.whole_hours
        self.left_out = self._schedule.unscheduled
        self.overruns, doubts = (
            overruns(self._schedule, self._requests, self._pools, self._now) if self.has_pools else ([], [])
        )
        """Where started runs break a deadline or overbook a pool."""
        self.late = [] if self.has_pools else [*late_alone(self.rows), *waiting_too_long]
        self.quotas = self._quotas.check(self._uncounted_gpus())
        self.unchecked_quotas = self._quotas.unchecked
        self.teams = self._teams()
        self.findings += [*self.overruns, *doubts, *self.late, *self._quotas.findings, *self._against_usage()]
        self.findings += underbilled(self.rows, self.schedule)
        if self._has_spend and (self.rows["gpu_hours_at_completion"] != self.rows["total_gpu_hours"]).any():
            self.findings.append(Finding("spend_is_planned"))
        use = self.burn.use if self.burn else None
        self._done = DoneRows(self.rows, self._pools, self.approved, use, self.start_date, self.as_of)
        self.done_runs = self._done.runs(with_guesses=False)
        """For the next replan, since the schedule no longer has them."""
        if self._has_spend and (undated := self._done.undated):
            self.findings.append(Finding("done_undated", name=undated[0], others=len(undated) - 1))
        teamless = self.rows.filter(pl.col("team").is_null())["name"]
        if len(teamless) and self._quotas.records:
            self.findings.insert(0, Finding("no_team", name=teamless[0], others=len(teamless) - 1))

    @property
    def _has_spend(self) -> bool:
        """Without pools or a start date, no run has a place in time."""
        return self.has_pools or self.start_date is not None

    @cached_property
    def _rejected(self) -> list[str]:
        """The priced pools of the other options, which this one neither pays for nor has."""
        commitments, totals = self.results.commitments, self.results.totals_detail
        return sorted({*commitments.priced["name"]} - {*totals.pools["name"]}) if commitments and totals else []

    @cached_property
    def _open_pools(self) -> list[Pool]:
        return open_pools(self.rows["gpu"].drop_nulls().unique(maintain_order=True))

    def _read_requests(self, pools: list[Pool]) -> Requests:
        as_of = None if self.as_of is None else self._now
        started = Progress(pools, self.approved.schedule if self.approved else (), as_of, self.start_date)
        requests = Requests(self.results, self.rows, pools, started, self._quotas if self.enforces_quotas else None)
        self._requests = {request.name: request for request in requests.requests}
        return requests

    def _scheduled(self, time_limit: float) -> Schedule:
        approved, requests = self.approved, self._read_requests(self._pools)
        is_unchanged = approved is not None and approved.has_inputs_of(self._inputs)
        schedule = plan_schedule(
            self._pools,
            requests.requests,
            time_limit=time_limit,
            resize=requests.resize,
            relocate=requests.relocate,
            now=self._now,
            is_unchanged=is_unchanged,
            progress=progress.report,
        )
        if approved and is_unchanged and approved.optimal and len(schedule.placements) >= len(approved.schedule):
            schedule = replace(schedule, optimal=True)
        self.findings += [*requests.findings, *([] if has_solver() else [Finding("no_solver")])]
        return schedule

    def _place_in_calendar(self) -> list[Finding]:
        """Gives the runs that end too late only because they wait."""
        requests = self._read_requests(self._open_pools)
        placements, findings = earliest_starts(requests.requests, self._now)
        self._schedule = Schedule(tuple(placements), (), optimal=True)
        self.findings += [*requests.findings, *(each for each in findings if each.kind == "not_in_calendar")]
        return [each for each in findings if each.kind != "not_in_calendar"]

    @cached_property
    def _inputs(self) -> Snapshot:
        """All of a snapshot that is known before the search."""
        parts = {
            "scenarios": self.rows.select("name", *SCENARIO_KEYS).to_dicts(),
            "pools": self._pool_inputs().to_dicts(),
            "outages": self.outages.to_dicts(),
            "quotas": self._quotas.records,
            "enforce_quotas": self.enforces_quotas,
            "as_of_day": self.as_of,
        }
        return Snapshot.of({**parts, "schedule": [], "unscheduled": []}, self.start_date)

    @cached_property
    def moves(self) -> list[Move] | None:
        """None without an approved schedule."""
        if self._approved_as_read is None:
            return None
        reasons = {run.name: "" for run in self.left_out}
        now = replace(self._inputs, schedule=self._schedule.placements, reasons=reasons)
        return find_moves(self._approved_as_read, now)

    def _against_usage(self) -> list[Finding]:
        """Where the schedule's past is not that of the usage."""
        if self.burn is None or self.burn.usage is None:
            return []
        starts = {name: each.started[0].start_day for name, each in self._requests.items() if each.started}
        begun = self.rows.filter(pl.col("name").is_in(list(starts)))
        has_spent = pl.col("spent_gpu_hours").fill_null(0) > 0
        # A row that says it is running has a note already.
        unseen = begun.filter(~has_spent, pl.col("stated_status").is_null())["name"]
        found = [Finding("started_without_jobs", name=name, day=starts[name]) for name in unseen]
        if self.as_of is None and self.burn.last_day is not None and self.burn.last_day >= 0:
            last = self.burn.date_of(self.burn.last_day)
            if len(names := begun.filter(has_spent)["name"]):
                found.append(Finding("started_without_as_of", name=names[0], others=len(names) - 1, last=last))
            elif self.schedule.height:
                found.append(Finding("schedule_without_as_of", last=last))
        return found

    def _teams(self) -> pl.DataFrame:
        demand = team_demand(self.rows, self.burn.teams["team"] if self.burn else ())
        if self.burn:
            demand = demand.join(self.burn.teams, on="team", nulls_equal=True, maintain_order="left")
        teams = demand.join(tightest_by_team(self.quotas), on="team", how="left", maintain_order="left")
        own = (self.schedule.filter(pl.col("team").eq_missing(team))["gpu_hours"] for team in teams["team"])
        granted = [math.fsum(hours) for hours in own] if self.has_pools else [None] * teams.height
        return teams.with_columns(granted_gpu_hours=pl.Series(granted, dtype=pl.Float64))

    def _uncounted_gpus(self) -> dict[str, float]:
        """A scenario that several pools suit has no node size, so its demand leaves out the rest of its last node."""
        held = self.schedule.group_by("name").agg(held=pl.col("gpu_count").max())
        rows = self.rows.filter(pl.col("gpus_per_node").is_null()).join(held, on="name", maintain_order="left")
        short = rows.filter(pl.col("held") > pl.col("gpu_count")).select("name", "gpu_count", "held").rows()
        self.findings += [Finding("uncounted_gpus", name=name, gpus=count, held=held) for name, count, held in short]
        return {name: held / count for name, count, held in short}

    @property
    def quotas_hold(self) -> bool:
        return not (self.unchecked_quotas or self.teams["over_quota"].any())

    @property
    def fits(self) -> bool:
        return not (self.left_out or self.overruns) and self.quotas_hold

    @cached_property
    def _started(self) -> dict[tuple[str, int], StartedRun]:
        return {(name, run.run): run for name, request in self._requests.items() for run in request.started}

    @cached_property
    def schedule(self) -> pl.DataFrame:
        runs, pools = self._schedule.placements, {pool.name: pool for pool in self._pools or self._open_pools}
        worked = {key: run.days_held(pools[run.pool]) - run.idle_days for key, run in self._started.items()}
        days = [worked.get((run.name, run.run), self._requests[run.name].elapsed_days) for run in runs]
        owners = self.rows.select("name", pl.col("priority").cast(pl.Int64), "deadline_days", *self.labels.values())
        placed = pl.DataFrame(list(map(asdict, runs)), _SCHEDULE).join(owners, on="name", maintain_order="left")
        has_begun = pl.Series("has_started", [(run.name, run.run) in worked for run in runs], pl.Boolean)
        return placed.with_columns(pl.col("pool").replace("", None)).select(
            pl.exclude(list(self.labels.values())),
            (24 * pl.col("gpu_count") * pl.Series(days, dtype=pl.Float64)).alias("gpu_hours"),
            *dates_of(self.start_date),
            *([has_begun] if worked else []),
            *self.labels.values(),
        )

    @cached_property
    def _work(self) -> pl.DataFrame:
        """The schedule, with the `idle_days` that each run has had up to `today`."""
        begun = map(self._started.get, self.schedule.select("name", "run").rows())
        idle = pl.Series([run.idle_days if run else 0 for run in begun], dtype=pl.Float64)
        return self.schedule.with_columns(idle_days=idle, today=self._now)

    @cached_property
    def outages(self) -> pl.DataFrame:
        rows = [{"pool": pool.name, **asdict(outage)} for pool in self._pools for outage in pool.outages]
        return pl.DataFrame(rows, _OUTAGES).with_columns(dates_of(self.start_date))

    def _pool_inputs(self) -> pl.DataFrame:
        first_days = pl.Series("available_from", [pool.first_day for pool in self._pools], pl.Float64)
        return (
            self.results.file.own_tables["pools"]
            .filter(~pl.col("name").is_in(self._rejected))
            .select(
                "name",
                "gpu",
                pl.col("gpu_count").cast(pl.Int64),
                pl.col("spare_gpus").fill_null(0).cast(pl.Int64),
                pl.col("gpus_per_node").cast(pl.Int64),
                "days",
                *([first_days] if first_days.sum() else []),
            )
        )

    @cached_property
    def pools(self) -> pl.DataFrame:
        scheduled = [math.fsum(self.schedule.filter(pool=pool.name)["gpu_hours"]) for pool in self._pools]
        pools = self._pool_inputs().with_columns(
            usable_gpus=pl.Series([pool.usable_gpus for pool in self._pools], dtype=pl.Int64),
            capacity_gpu_hours=pl.Series([pool.capacity_gpu_hours() for pool in self._pools], dtype=pl.Float64),
            scheduled_gpu_hours=pl.Series(scheduled, dtype=pl.Float64),
        )
        share = 100 * pl.col("scheduled_gpu_hours") / pl.col("capacity_gpu_hours")
        pools = pools.with_columns(
            utilization_percent=pl.when(pl.col("capacity_gpu_hours") > 0).then(share).otherwise(0)
        )
        money = self.results.pools.filter(~pl.col("name").is_in(self._rejected))
        money = money.drop(pools.columns, strict=False).drop("term_months")
        return pools.hstack(money) if money.width else pools

    @property
    def last_day(self) -> float:
        """Of any pool or run."""
        return max([0, *(pool.last_day for pool in self._pools), *self.schedule["end_day"]])

    @cached_property
    def accelerators(self) -> pl.DataFrame:
        return accelerator_demand(self.rows, self.pools)

    @cached_property
    def reserves(self) -> pl.DataFrame:
        now = self._now
        idle = [pool.capacity_gpu_hours(now) - usage.hours_between(self._work, pool, now) for pool in self._pools]
        return reserves(self.rows, self.pools.with_columns(idle_gpu_hours=pl.Series(idle, dtype=pl.Float64)))

    @cached_property
    def gpus_in_use(self) -> pl.DataFrame:
        return usage.gpus_in_use(self.schedule, self._pools)

    @cached_property
    def months(self) -> pl.DataFrame:
        return usage.use_by_month(self._work, self._pools, self.start_date)

    @cached_property
    def spend(self) -> pl.DataFrame:
        """Empty for a plan with neither pools nor a start date."""
        if not self._has_spend or self.rows.is_empty():
            return SPEND.to_frame()
        cancelled = self.rows.filter(stated_status="cancelled")["name"]
        done = self._done.runs(with_guesses=True).with_columns(pl.col("start_day", "end_day").clip(lower_bound=0))
        # A started run may stand for more or less than one run's work, or have stood idle.
        placed = self.schedule.with_columns(days_of_work=pl.col("gpu_hours") / (24 * pl.col("gpu_count")))
        left_out = [(run.name, self._requests[run.name].elapsed_days) for run in self.left_out]
        return spend_by_month(
            self.results,
            dict(self.rows.select("name", "after").drop_nulls().rows()),
            pl.concat([placed, done], how="diagonal"),
            pl.DataFrame([*left_out, *((name, None) for name in cancelled)], _LEFT_OUT, orient="row"),
            {pool.name: (pool.first_day, pool.last_day) for pool in self._pools},
            self.start_date,
        )
