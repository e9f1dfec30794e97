"""Makes the plan's usage from exports or from the file's own table: whose each hour is, and whether it counts."""

import datetime
import math
from dataclasses import dataclass

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.calculate.checked import Checked
from trainbudget_batch.formula.tree import Node, given, when
from trainbudget_batch.model.display import DAY_ZERO, Display, first_few, show
from trainbudget_batch.model.fields import Number
from trainbudget_batch.model.gpus import hardware
from trainbudget_batch.model.gpus.hardware import CENTRE, GPU
from trainbudget_batch.model.money.costs import GPUS_HELD, PLACES_PER_RUN, SHARED_NODES
from trainbudget_batch.model.tables import USAGE
from trainbudget_batch.model.time.months import START_DATE, day_of
from trainbudget_batch.model.work.allocation import JOBS, TEAM
from trainbudget_batch.model.work.progress import EARLIER_GPU_HOURS, SPENT_GPU_HOURS, STATUS
from trainbudget_batch.model.work.workload import IS_MONEY_ONLY
from trainbudget_batch.read.files.document import Document
from trainbudget_batch.read.usage.billing import SHARED, with_billed_gpus, with_hardware
from trainbudget_batch.read.usage.days import DAYS_TOUCHED, by_day
from trainbudget_batch.read.usage.exports import LOST, Exports
from trainbudget_batch.read.usage.owners import Owners, with_twins
from trainbudget_batch.read.usage.sacct import COMMAND

_KEY = ("job", "scenario", "account", "gpu", "state", "note")
_ROWS_WITH_ALL_NAMES, _NAMES_OTHERWISE = 20_000, 50
_LATE_SHARE, _LONGEST_PAUSE_DAYS = 0.02, 7
_HOURS, _SCENARIO, _DATE = pl.col("gpu_hours"), pl.col("scenario"), pl.col("date")
_SCENARIO_FACTS = {each.name: each for each in (JOBS, TEAM, GPU, STATUS, SPENT_GPU_HOURS)} | {
    "no_gpus": IS_MONEY_ONLY,
    "node_size": when(given(hardware.NODES) | given(CENTRE), hardware.BILLED_NODE_SIZE),
    "centre": CENTRE,
    "per_card": hardware.from_centre("slurm_gpus_per_node") / hardware.GPUS_PER_NODE,
    "packed_ratio": when(given(SHARED_NODES), GPUS_HELD * PLACES_PER_RUN / hardware.GPU_COUNT),
}
_WARNINGS = {
    LOST: "Slurm lists {} as running at twice the time limit or more. Such a record is lost, and counts up to its "
    "time limit. An administrator can close it with sacctmgr show runawayjobs.",
    SHARED: "Slurm does not record what share of a GPU a shard or mps is, so {} held no GPU of its own, and has no "
    "GPU-hours. If such jobs are billed, give their hours in a CSV with another --usage.",
}


@dataclass(frozen=True)
class Usage:
    table: pl.DataFrame
    """The file's table `usage`, which outputs keep so that they are input again."""
    rows: pl.DataFrame
    """The rows that count, with the `scenario` and the `team` of each, and whether it `is_ours`: this plan's."""
    in_each_option: pl.DataFrame
    """Usage is history in every option, so here a scenario's rows stand under its name in each."""

    @property
    def days(self) -> pl.DataFrame:
        """The plan's billed `gpu_hours` for each `scenario` (null if unplanned), `team`, `gpu`, `centre` and `date`."""
        key = ("scenario", "team", "gpu", "centre", "date")
        return self.in_each_option.filter("is_ours", _HOURS > 0).group_by(key).agg(_HOURS.sort().sum()).sort(key)

    @property
    def spans(self) -> pl.DataFrame:
        """The `first_start` and `last_end` of each scenario's jobs, as dates with a fraction, and if one `runs_on`.

        Its `end_of_work` leaves out a few hours after a long pause, such as an evaluation under the run's name.
        """
        dated = self.in_each_option.filter(_HOURS > 0).drop_nulls(["scenario", "date"]).sort("scenario", "date")
        is_little = _HOURS.cum_sum(reverse=True) < _LATE_SHARE * _HOURS.sum()
        is_late = ((_DATE.diff().fill_null(0) > _LONGEST_PAUSE_DAYS) & is_little).cum_max()
        end = _DATE + pl.col("last_hour").fill_null(24) / 24
        return dated.group_by("scenario", maintain_order=True).agg(
            first_start=(_DATE + pl.col("first_hour").fill_null(0) / 24).min(),
            last_end=end.max(),
            end_of_work=end.filter(~is_late).max(),
            runs_on=(pl.col("state").eq("RUNNING") & pl.col("note").ne_missing(LOST)).any(),
        )


class UsageReader:
    def __init__(
        self, checked: Checked, option: Node, tables: dict[str, pl.DataFrame], accounts: list[str], document: Document
    ) -> None:
        if checked.grid.size > limits.DOCUMENT_SCENARIOS:
            raise document.error(f"That is over the limit of {limits.DOCUMENT_SCENARIOS:,} scenarios with usage.")
        self._all = with_twins(checked.all_rows(_SCENARIO_FACTS | {"option": option}))
        self._scenarios = self._all.filter(pl.col("name") == _SCENARIO)
        self._owners = Owners(self._scenarios, tables["quotas"]["team"], accounts, document)
        gpus = pl.concat(each["gpu"] for each in (self._scenarios, tables["pools"], tables["quotas"]))
        self._gpus = gpus.drop_nulls().unique(maintain_order=True).to_list()
        start = checked.program.constants[START_DATE.name]
        self._start = start if isinstance(start, float) else None
        self._document, self._stored = document, tables[USAGE.name]

    def read(self, exports: Exports | None, as_of: str | None) -> Usage:
        """Exports take the place of the file's own table, which has no ids to tell an overlap by."""
        table = self._from_exports(exports) if exports else self._stored
        rows = self._owners.assign(self._owners.in_accounts(table, may_name_teams=True))
        rows = with_hardware(rows, self._scenarios, self._gpus)
        self._all_hours = _hours_by_name(rows, "all_hours")
        self._earlier_hours = _hours_by_name(rows.filter(_DATE < (self._start or 0)), "earlier")
        rows = self._in_period(rows, as_of).with_columns(pl.col("job_count").fill_null(1))
        for note, message in _WARNINGS.items():
            names = rows.filter(note=note).select(pl.coalesce("job", "scenario", pl.lit("a job"))).to_series()
            if len(names):
                self._document.warn(message.format(first_few(names)), "usage")
        twins = rows.join(self._all.select("scenario", "name"), on="scenario", how="left", maintain_order="left")
        return Usage(table, rows, twins.with_columns(scenario="name").drop("name"))

    def _from_exports(self, exports: Exports) -> pl.DataFrame:
        self._document.notes += exports.notes
        self._document.problems += exports.problems
        if self._owners.accounts and exports.jobs.filter(pl.col("account").is_null(), pl.col("seconds") > 0).height:
            cause = "The file has the setting account, but an export does not give its jobs' accounts."
            raise self._document.error(f"{cause} Export them again:\n  {COMMAND}")
        jobs = self._owners.in_accounts(exports.jobs)
        table = self._summed(jobs, self._owners.in_accounts(exports.plain, may_name_teams=True))
        first = table.select(_DATE.min().fill_null(math.inf)).item()
        earlier = self._stored.filter(_DATE < first, _DATE >= (self._start or 0), _HOURS > 0)
        if earlier.height:
            hours, since = earlier.select(_HOURS.sum(), _DATE.min()).row(0)
            raise self._document.error(
                f"The file's own usage has {show(hours)} GPU-hours from before these exports, "
                f"which would be lost. Give --usage for every export since {show(since, Display.DATE)}, "
                "or delete the file's table usage."
            )
        if self._stored.height:
            self._document.notes.append("--usage takes the place of the file's own table of usage.")
        return table

    def _summed(self, jobs: pl.DataFrame, plain: pl.DataFrame) -> pl.DataFrame:
        """By name and day. Of very many names, only the largest that fit no scenario are kept."""
        jobs = self._owners.assign(jobs.with_columns(scenario=pl.lit(None, pl.String)))
        jobs = with_billed_gpus(jobs, self._scenarios, self._gpus).with_columns(
            note=pl.when("is_shared").then(pl.lit(SHARED)).otherwise("note"),
            gpu_hours=pl.col("gpus") * pl.col("seconds") / 3_600,
        )
        is_job = pl.col("gpus").is_not_null()
        rows = pl.concat([jobs, self._owners.assign(plain)], how="diagonal")
        if rows.select(DAYS_TOUCHED.sum()).item() > _ROWS_WITH_ALL_NAMES:
            unplanned = rows.filter(_SCENARIO.is_null(), ~pl.col("fits_a_scenario")).group_by("job").agg(_HOURS.sum())
            largest = unplanned.top_k(_NAMES_OTHERWISE, by=["gpu_hours", "job"])["job"]
            is_named = pl.col("job").is_in(largest.implode()) & _SCENARIO.is_null()
            # A scenario's rows are its own in any account, unless accounts say which jobs count, or at which centre.
            has_centre = self._scenarios["centre"].count() > 0
            account_matters = _SCENARIO.is_null() | self._owners.has_grant | bool(self._owners.accounts) | has_centre
            has_account = is_named | (pl.col("is_ours") & account_matters)
            rows = rows.with_columns(job=pl.when(is_named).then("job"), account=pl.when(has_account).then("account"))
        else:
            rows = rows.with_columns(scenario="stated_scenario")
        sums = _HOURS.sum(), pl.col("job_count").fill_null(1).sum(), pl.min("first_hour"), pl.max("last_hour")
        listed_rows = rows.filter(~is_job).group_by(*_KEY, "date").agg(sums)
        table = pl.concat([by_day(rows.filter(is_job), _KEY), listed_rows], how="diagonal")
        return table.select(each.name for each in USAGE.columns).sort("date", *_KEY, nulls_last=True)

    def _in_period(self, rows: pl.DataFrame, as_of: str | None) -> pl.DataFrame:
        """From the plan's start to the end of the --as-of day. With no calendar, day 0 is the usage's first."""
        first = self._start or rows.filter(_HOURS > 0).select(_DATE.min()).item()
        outside = {"before the plan's start": _DATE < self._start} if self._start else {}
        if as_of is not None and first is not None:
            today = day_of(as_of, DAY_ZERO + datetime.timedelta(days=first))
            outside["after the --as-of day"] = _DATE - first > today
        for period, is_outside in outside.items():
            if hours := math.fsum(rows.filter(is_outside)["gpu_hours"]):
                self._document.notes.append(f"{show(hours)} GPU-hours used {period} do not count.")
            rows = rows.filter(~is_outside.fill_null(False))
        return rows

    def spent_hours(self, usage: Usage) -> tuple[dict[Number, pl.Series], pl.Series]:
        """The hours of each scenario's jobs, within the plan and before it, and whether they replace typed ones."""
        rows = self._all.with_columns(name="scenario")
        for hours in (_hours_by_name(usage.rows, "used"), self._all_hours, self._earlier_hours):
            rows = rows.join(hours, on="name", how="left", maintain_order="left")
        rows = rows.with_columns(pl.col("used", "all_hours").fill_null(0))
        # A written file's spent hours are a copy of its own table of usage, and so give way with that table.
        replaced = self._owners.assign(self._stored.clear() if usage.table is self._stored else self._stored)
        rows = rows.with_columns(is_copy=pl.col("name").is_in(replaced["scenario"].drop_nulls().implode()))
        self._compare_with_plan(rows)
        is_replaced = (rows["all_hours"] > 0) | rows["is_copy"]
        used = rows.select(pl.when(pl.col("all_hours") > 0).then("used")).to_series()
        return {SPENT_GPU_HOURS: used, EARLIER_GPU_HOURS: rows["earlier"]}, is_replaced

    def _compare_with_plan(self, rows: pl.DataFrame) -> None:
        typed, used, all_hours = pl.col("spent_gpu_hours"), pl.col("used"), pl.col("all_hours")
        # Typed hours are often rounded.
        is_short = (all_hours > 0) & (typed > 1.01 * all_hours) & ~pl.col("is_copy")
        for name, before, now in rows.filter(is_short).select("name", typed, all_hours).head(1).rows():
            raise self._document.error(
                f"{name} has spent_gpu_hours {show(before)}, but its jobs come to only {show(now)}. "
                "Give --usage for its whole run, or take spent_gpu_hours out."
            )
        has_begun = pl.col("status").is_in(["running", "done"]) & ~pl.col("no_gpus").fill_null(False)
        notes = {
            "Usage takes the place of spent_gpu_hours for {}.": (all_hours > 0) & ((typed - used).abs() > 1e-9 * used),
            "No job matches {}, so the typed spent_gpu_hours count beside the usage.": (
                (all_hours == 0) & (typed > 0) & ~pl.col("is_copy")
            ),
            "No job matches {}, though running or done, so the hours are the plan's estimate. Check the pattern in "
            "jobs.": (all_hours == 0) & typed.is_null() & has_begun,
        }
        for note, applies in notes.items():
            if len(names := rows.filter(applies)["name"]):
                self._document.notes.append(note.format(first_few(names)))


def _hours_by_name(rows: pl.DataFrame, column: str) -> pl.DataFrame:
    return rows.group_by(name=_SCENARIO).agg(_HOURS.sort().sum().round_sig_figs(15).alias(column))
