"""Gives each row of usage its owner, and each scenario the hours of its jobs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.calculate.grid import positions_from
from trainbudget_batch.load.document import Document
from trainbudget_batch.model.allocation import JOBS, TEAM
from trainbudget_batch.model.costs import GPUS_HELD, PLACES_PER_RUN
from trainbudget_batch.model.display import Display, counted, show
from trainbudget_batch.model.hardware import GPU_COUNT
from trainbudget_batch.model.progress import SPENT_GPU_HOURS, STATUS
from trainbudget_batch.model.rules import AGREEMENT
from trainbudget_batch.model.tables import USAGE
from trainbudget_batch.model.workload import IS_MONEY_ONLY
from trainbudget_batch.problems import problem
from trainbudget_batch.validate.checked import Checked
from trainbudget_batch.validate.overrides import number_cells
from trainbudget_batch.validate.parts import ListedPart, Part
from trainbudget_batch.validate.relative import as_one_table
from trainbudget_batch.validate.usage.days import DAYS_TOUCHED, by_day
from trainbudget_batch.validate.usage.exports import Exports
from trainbudget_batch.validate.usage.owners import scenario_of_jobs, team_of_accounts

_MIG = "MIG slices"
_KEY = ("job", "scenario", "account", "state", "note")
_ROWS_WITH_ALL_NAMES, _NAMES_OTHERWISE, _NAMED_IN_A_NOTE = 20_000, 50, 5
_HOURS, _SCENARIO = pl.col("gpu_hours"), pl.col("scenario")


@dataclass(frozen=True)
class Usage:
    table: pl.DataFrame
    """The file's table `usage`, which outputs keep so that they are input again."""
    rows: pl.DataFrame
    """The same rows, with the `scenario` and the `team` that each belongs to."""
    notes: list[str] = field(default_factory=list)
    """Where the usage and the plan do not agree."""

    @property
    def days(self) -> pl.DataFrame:
        """The plan's billed `gpu_hours` for each `scenario` (null if unplanned), `team`, `gpu` and `date`."""
        own = self.rows.filter(_HOURS > 0, _SCENARIO.is_not_null() | pl.col("team").is_not_null())
        key = ("scenario", "team", "gpu", "date")
        return own.with_columns(gpu=pl.lit(None, pl.String)).group_by(key).agg(_HOURS.sort().sum()).sort(key)

    @property
    def spans(self) -> pl.DataFrame:
        """The `first_start` and `last_end` of each scenario's jobs, as dates with a fraction."""
        dated = self.days.drop_nulls(["scenario", "date"])
        return dated.group_by("scenario").agg(first_start=pl.min("date"), last_end=pl.max("date") + 1).sort("scenario")


class UsageReader:
    def __init__(self, checked: Checked, quotas: pl.DataFrame, document: Document) -> None:
        if checked.grid.size > limits.DOCUMENT_SCENARIOS:
            raise document.error(f"That is over the limit of {limits.DOCUMENT_SCENARIOS:,} scenarios with usage.")
        wanted = {each.name: each for each in (JOBS, TEAM, STATUS, SPENT_GPU_HOURS)} | {"no_gpus": IS_MONEY_ONLY}
        wanted["held_per_gpu"] = GPUS_HELD * PLACES_PER_RUN / GPU_COUNT
        self._scenarios = checked.rows(positions_from(0, checked.grid.size), wanted)
        self._teams = [*self._scenarios["team"].drop_nulls().unique(maintain_order=True), *quotas["team"]]
        self._checked, self._document = checked, document
        self._warned: set[str] = set()

    def _warn(self, message: str, name: str | None = None, about: str | None = None) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self._document.problems.append(problem("warning", message, where="usage", name=name, field=about))

    def read(self, exports: Exports | None, stored: pl.DataFrame) -> Usage:
        """Exports take the place of the file's own table, which has no ids to tell an overlap by."""
        table = stored
        if exports:
            self._document.notes += exports.notes
            self._document.problems += exports.problems
            table = self._summed(exports.jobs, exports.plain)
        if exports and stored.height:
            self._document.notes.append("--usage takes the place of the file's own table of usage.")
            first = table.select(pl.col("date").min().fill_null(math.inf)).item()
            if earlier := math.fsum(stored.filter(pl.col("date") < first)["gpu_hours"]):
                since = show(stored["date"].drop_nulls().sort()[0], Display.DATE)
                self._warn(
                    f"The file's own usage has {show(earlier)} GPU-hours from before these exports, which no longer "
                    f"count. Give --usage for every export since {since}."
                )
        rows = self._with_owners(table)
        if mig := math.fsum(rows.filter(note=_MIG)["gpu_hours"]):
            self._warn(f"{show(mig)} GPU-hours are of jobs on MIG slices. Slurm counts each slice as a whole GPU.")
        is_cut = pl.col("account").str.ends_with("+") & _SCENARIO.is_null() & pl.col("team").is_null() & (_HOURS > 0)
        if not (cut := rows.filter(is_cut)).is_empty():
            self._warn(f"The account {cut['account'][0]} is cut off, so it names no team. Export with sacct -P.")
        return Usage(table, rows.with_columns(pl.col("job_count").fill_null(1)))

    def _with_owners(self, rows: pl.DataFrame) -> pl.DataFrame:
        names = self._scenarios["name"]
        is_stated = _SCENARIO.is_in(names.implode()).fill_null(False)
        rows = rows.with_columns(
            job=pl.coalesce("job", pl.when(~is_stated).then(_SCENARIO)), scenario=pl.when(is_stated).then(_SCENARIO)
        )
        owners, overlaps = scenario_of_jobs(rows["job"], self._scenarios.select("name", "jobs").rows())
        for each in overlaps[:_NAMED_IN_A_NOTE]:
            self._warn(
                f"Jobs such as {each.job} fit both {each.first} and {each.other}, and count for {each.first}. "
                "Give each scenario its own pattern in jobs.",
                each.first,
                JOBS.name,
            )
        rows = rows.join(owners.rename({"scenario": "matched"}), on="job", how="left", maintain_order="left")
        rows = rows.with_columns(scenario=pl.coalesce(_SCENARIO, "matched")).drop("matched")
        of_accounts = team_of_accounts(rows["account"].drop_nulls().unique(), self._teams)
        by_scenario = _SCENARIO.replace_strict(names, self._scenarios["team"], default=None, return_dtype=pl.String)
        by_account = pl.col("account").replace_strict(of_accounts, default=None, return_dtype=pl.String)
        return rows.with_columns(team=pl.when(_SCENARIO.is_null()).then(by_account).otherwise(by_scenario))

    def _summed(self, jobs: pl.DataFrame, plain: pl.DataFrame) -> pl.DataFrame:
        """By name and day. Of very many names, only the largest that no scenario owns are kept."""
        jobs = jobs.select(
            "account", "state", "start", "seconds", "gpus",
            job=pl.when(pl.col("job") != "").then("job"),
            note=pl.when("is_mig").then(pl.lit(_MIG)),
            gpu_hours=pl.col("gpus") * pl.col("seconds") / 3_600,
        )  # fmt: skip
        is_job = pl.col("gpus").is_not_null()
        rows = pl.concat([jobs, plain], how="diagonal")
        if rows.select(DAYS_TOUCHED.sum()).item() > _ROWS_WITH_ALL_NAMES:
            rows = self._with_owners(rows)
            unplanned = rows.filter(_SCENARIO.is_null()).group_by("job").agg(_HOURS.sum())
            largest = unplanned.top_k(_NAMES_OTHERWISE, by=["gpu_hours", "job"])["job"]
            is_named = pl.col("job").is_in(largest.implode()) & _SCENARIO.is_null()
            has_account = _SCENARIO.is_null() & (
                is_named | pl.col("team").is_not_null() | pl.col("account").str.ends_with("+")
            )
            rows = rows.with_columns(job=pl.when(is_named).then("job"), account=pl.when(has_account).then("account"))
        listed = rows.filter(~is_job).group_by(*_KEY, "date").agg(_HOURS.sum(), pl.col("job_count").fill_null(1).sum())
        table = pl.concat([by_day(rows.filter(is_job), _KEY), listed])
        return table.select(each.name for each in USAGE.columns).sort("date", *_KEY, nulls_last=True)

    def with_spent_hours(self, parts: list[Part], usage: Usage) -> list[Part] | None:
        """The hours become typed values, so that every result follows. None if no job is a scenario's."""
        sums = (
            usage.rows.drop_nulls("scenario").group_by(name=_SCENARIO).agg(used=_HOURS.sort().sum().round_sig_figs(15))
        )
        rows = self._scenarios.join(sums, on="name", how="left", maintain_order="left")
        usage.notes.extend(self._compared_with_plan(rows))
        has_jobs = rows["used"] > 0
        if not has_jobs.any():
            return None
        part = (
            parts[0]
            if len(parts) == 1
            else as_one_table(parts, self._checked, "--usage gives each scenario its own hours")
        )
        assert isinstance(part, ListedPart)
        has_jobs = has_jobs.fill_null(False)
        cells = number_cells(SPENT_GPU_HOURS, rows.select(pl.when(has_jobs).then("used")).to_series())
        cells = cells.with_columns(*part.places.get_columns())
        part.put(SPENT_GPU_HOURS, cells, has_jobs)
        return [part]

    def _compared_with_plan(self, rows: pl.DataFrame) -> Iterator[str]:
        typed, used = pl.col("spent_gpu_hours"), pl.col("used")
        differ = rows.filter(used > 0, (typed - used).abs() > 1e-9 * used)
        for name, before, now in differ.filter(typed > used).select("name", typed, used).head(_NAMED_IN_A_NOTE).rows():
            self._warn(
                f"The file says that {name} has spent {show(before)} GPU-hours, but its jobs come to {show(now)}, "
                "which is used. Check that the usage covers its whole run, or take spent_gpu_hours out.",
                name,
                SPENT_GPU_HOURS.name,
            )
        on_part_nodes = rows.filter(used > 0, pl.col("held_per_gpu") > 1 + AGREEMENT)
        for name, held in on_part_nodes.select("name", "held_per_gpu").head(_NAMED_IN_A_NOTE).rows():
            self._warn(
                f"The plan bills {name} for whole nodes, {show(held)} times the GPUs that it uses, but the usage "
                "counts only the GPUs that its jobs were given. So its figures at completion may be too low, and its "
                "end too early. Check that its jobs had whole nodes, as with --exclusive.",
                name,
                SPENT_GPU_HOURS.name,
            )
        has_no_jobs = (used.fill_null(0) == 0) & typed.is_null() & pl.col("status").is_in(["running", "done"])
        has_no_jobs &= ~pl.col("no_gpus").fill_null(False)
        is_only_typed = (used.fill_null(0) == 0) & (typed > 0)
        is_unmarked = (used > 0) & (pl.col("status").fill_null("planned") == "planned")
        notes = {
            "Usage takes the place of spent_gpu_hours for {}.": differ,
            "No job matches {}, so the typed spent_gpu_hours count beside the usage.": rows.filter(is_only_typed),
            "No job matches {}, though running or done. Check the pattern in jobs.": rows.filter(has_no_jobs),
            "Jobs have run for {}, which the plan counts as not begun. Set status: running or done.": rows.filter(
                is_unmarked
            ),
        }
        for note, found in notes.items():
            if found.height:
                others = found.height - _NAMED_IN_A_NOTE
                more = f" and {counted(others, 'other scenario')}" if others > 0 else ""
                yield note.format(", ".join(found["name"].head(_NAMED_IN_A_NOTE)) + more)
