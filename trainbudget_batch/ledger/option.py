"""One option of a plan, as the tables that every output shows. Each is a query of the ledger or the schedule."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from trainbudget_batch.calculate import columns
from trainbudget_batch.ledger import pool_use
from trainbudget_batch.ledger.budget import Budget, approved_budget
from trainbudget_batch.ledger.entries import ACTUAL, END, LABELS, PLANNED, START, UNPLANNED, whole_sum
from trainbudget_batch.ledger.ledger import EXTRA, TOTALS, UNIT_TOTALS, Ledger, amount
from trainbudget_batch.ledger.lines import HAS_FINISHED, WORKING_SUMS
from trainbudget_batch.ledger.plan import Plan
from trainbudget_batch.ledger.quotas import OF_GRANTS, OF_PROGRESS
from trainbudget_batch.model.display import as_date
from trainbudget_batch.model.money.breakdown import Slice, breakdown_of
from trainbudget_batch.model.money.charges import CONTINGENCY, PAID
from trainbudget_batch.schedule.calendar import Period
from trainbudget_batch.schedule.moves import find_moves
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Fix
from trainbudget_batch.schedule.timetable import RUNS

Sums = dict[str, float | None]
_TAKEN_COLUMNS = (
    *RUNS, "priority", "deadline_days", "start_date", "end_date", "reason", "fixes", "unconfirmed_fixes",
    "fixes_searched", "advice", "label", "labels", "length", "deadline", "runs", "option",
)  # fmt: skip
_DEMAND = ("total_gpu_hours", "node_hours", "total_cost", "total_energy_kwh", *TOTALS, *UNIT_TOTALS)
_FIX = dict.fromkeys(("target", "name", "field", "value", "pool", "why"), pl.String) | {"value": pl.Float64}
_FIXES = dict.fromkeys(("fixes", "unconfirmed_fixes"), pl.List(pl.Struct(_FIX)))
_UNSCHEDULED: dict[str, Any] = {"name": str, "run": int, "reason": str, **_FIXES, "fixes_searched": bool}
_HOURS, _PERIOD = pl.col("gpu_hours"), pl.col("period")


class Option:
    def __init__(self, plan: Plan, name: str) -> None:
        self.plan, self.name, self.setting, self.calendar = plan, name, plan.setting, plan.calendar
        self.verdict, self.as_of = plan.verdicts[name], plan.setting.as_of
        self._figures = plan.totals.get(name) or dict.fromkeys([*plan.ledger.summed, *WORKING_SUMS])
        self.sums: Sums = {figure: self._figures[figure] for figure in plan.ledger.summed}
        self.invalid = plan.sizes[name] - int(self._figures["valid"] or 0)
        """The scenarios that its sums leave out."""
        self.timetable = plan.placing.current.get(name) if plan.placing else None
        self.left_out = self.timetable.left_out if self.timetable else []
        self.reasons = {run.name: run.reason for run in self.left_out}
        self.optimal = self.timetable.optimal if self.timetable else True
        self.labels = {name: f"{name} (label)" if name in _TAKEN_COLUMNS else name for name in plan.checked.labels}
        """Each label's header, and its column in a table of runs."""

    @cached_property
    def ledger(self) -> Ledger:
        entries, lines = (each.filter(option=self.name) for each in (self.plan.ledger.entries, self.plan.ledger.lines))
        return replace(self.plan.ledger, entries=entries, lines=lines)

    @property
    def billing_unit(self) -> str | None:
        """None unless all of its centres have one unit."""
        return units[0] if len(units := self.ledger.billing_units) == 1 else None

    @cached_property
    def centres(self) -> pl.DataFrame:
        """What each centre bills, with the centre's row."""
        sums = self._summed_by("centre", UNIT_TOTALS)
        facts = self.plan.checked.program.tables["centres"].rename({"name": "centre", "unit": "billing_unit"})
        return sums.join(facts, on="centre", maintain_order="left")

    @cached_property
    def pool_list(self) -> list[Pool]:
        return self.setting.pools_of(self.ledger.lines)

    @cached_property
    def by_accelerator(self) -> dict[str | None, Sums]:
        return {row.pop("gpu"): row for row in self._summed_by("gpu", self.sums).to_dicts()}

    def _summed_by(self, key: str, figures: Iterable[str], *, of_pools: bool = True) -> pl.DataFrame:
        """Those of the figures that the plan has. Unplanned hours with no value count with the lines that have none."""
        names = [name for name in dict.fromkeys(figures) if name in self.sums]
        sums = self.ledger.sums(key).filter(pl.col(EXTRA).fill_null(LABELS[UNPLANNED]).eq(LABELS[UNPLANNED]) | of_pools)
        return sums.group_by(key, maintain_order=True).agg(whole_sum(pl.col(name)) for name in names)

    @cached_property
    def breakdown(self) -> list[Slice]:
        """Of the planned totals: from clean compute to what the pools add."""
        sums = self.ledger.extras("total_cost").group_by(EXTRA).agg(whole_sum(pl.col("total"))).sort(EXTRA)
        costs = [] if self.sums["total_cost"] is None else sums.rows()
        return [*breakdown_of(self._figures), *(Slice(label, None, cost) for label, cost in costs if round(cost, 6))]

    @property
    def has_pools(self) -> bool:
        return bool(self.pool_list)

    @property
    def last_day(self) -> float:
        """Of any pool or run."""
        return max([0, *(pool.last_day for pool in self.pool_list), *self.schedule["end_day"]])

    @cached_property
    def owners(self) -> pl.DataFrame:
        """What a table of runs shows of each scenario."""
        placing, wanted = self.plan.placing, ("name", "team", pl.col("priority").cast(pl.Int64), "deadline_days")
        rows = placing.rows if placing else self.ledger.lines.clear().with_columns(priority=None)
        rows = rows.filter(option=self.name)
        sources = {columns.label(header): column for header, column in self.labels.items()}
        labels = self.plan.checked.rows(rows["position"], {}, sources).select(list(sources)).rename(sources)
        return rows.select(wanted).hstack(labels.get_columns())

    @cached_property
    def schedule(self) -> pl.DataFrame:
        runs = self.timetable.runs if self.timetable else pl.DataFrame(schema=RUNS)
        runs = runs.join(self.owners.drop("team"), on="name", maintain_order="left")
        started = ["has_started"] if runs["has_started"].any() else []
        own = (*list(RUNS)[:-2], "priority", "deadline_days", "gpu_hours")
        return runs.select(*own, *self.calendar.date_columns(), *started, *self.labels.values())

    @cached_property
    def unscheduled(self) -> pl.DataFrame:
        rows = [
            vars(run) | {kind: list(map(_fix_record, getattr(run, kind))) for kind in _FIXES} for run in self.left_out
        ]
        return pl.DataFrame(rows, _UNSCHEDULED).join(
            self.owners.drop("deadline_days"), on="name", maintain_order="left"
        )

    @cached_property
    def budget(self) -> Budget | None:
        """None if the plan says nothing of time, or has no total cost."""
        has_cost = self.sums["total_cost"] is not None and (self.ledger.entries["expense"] != 0).any()
        return Budget(self) if self.setting.is_timed and has_cost else None

    @cached_property
    def moves(self) -> pl.DataFrame | None:
        """None without an approved schedule."""
        if self.setting.options.approved is None or self.plan.placing is None:
            return None
        placed = self.timetable.placements if self.timetable else ()
        now = replace(self.plan.placing.inputs, schedule=placed, reasons=self.reasons)
        return find_moves(self.setting.options.approved, now)

    @cached_property
    def done_runs(self) -> pl.DataFrame:
        """The known days of the done rows. The next replan needs them, since the schedule no longer has them."""
        guessed = self.timetable.guessed if self.timetable else []
        done = self.ledger.with_keys("name", "status", "gpus_held", "is_money_only").filter(
            HAS_FINISHED,
            (_HOURS > 0) | pl.col("is_money_only"),
            ~pl.col("name").is_in(guessed) | (pl.col("source") == "usage"),
            ~pl.col("kind").is_in([CONTINGENCY.kind, PAID.kind]),
            START.is_not_null(),
            basis=ACTUAL,
        )
        work = pl.when(_HOURS > 0).then(_HOURS / 24 / pl.col("gpus_held").fill_null(1)).otherwise(END - START)
        runs = done.group_by("name", "pool", start_day=START, end_day=END, maintain_order=True)
        return runs.agg(days_of_work=work.sum().round(9))

    def _demand(self, key: str) -> pl.DataFrame:
        hours = pl.col(self.ledger.headline[1])
        figures = _DEMAND if self.ledger.has_progress else [*_DEMAND[:4], *UNIT_TOTALS]
        merged = self._summed_by(key, figures, of_pools=False)
        return merged.with_columns(share_percent=pl.when(hours.sum() > 0).then(100 * hours / hours.sum()))

    @cached_property
    def quotas(self) -> pl.DataFrame:
        rows = self.plan.quota_check.table.filter(option=self.name).drop("option")
        rows = rows.drop(name for name in OF_GRANTS if not rows[name].count())
        return rows if self.ledger.has_progress else rows.drop(OF_PROGRESS)

    @cached_property
    def teams(self) -> pl.DataFrame:
        """A team's costs are the charges of its lines. Of its quotas, the row has the tightest."""
        urgency = pl.col("over_quota").cast(pl.Float64).fill_null(0.5)
        quotas = self.quotas.sort(urgency, "quota_used_percent", descending=True, nulls_last=True, maintain_order=True)
        quotas = quotas.drop_nulls("team").unique("team", keep="first").drop("asked", "periods", strict=False)
        quotas = quotas.rename({"gpu": "quota_gpu"}) if self.quotas["gpu"].count() else quotas.drop("gpu")
        teams = self._demand("team")
        others = [quotas, self.schedule.group_by("team").agg(granted_gpu_hours=whole_sum(_HOURS))]
        if self.ledger.has_progress:
            unplanned = pl.when(bool(self.plan.file.usage)).then(whole_sum(_HOURS.filter(pl.col("kind") == UNPLANNED)))
            others.append(self.ledger.entries.group_by("team").agg(unplanned_gpu_hours=unplanned))
            days = pl.lit(self.as_of or None, pl.Float64)
            teams = teams.with_columns(burn_gpu_hours_per_day=pl.col("spent_gpu_hours") / days)
        for other in others:
            teams = teams.join(other, on="team", how="left", nulls_equal=True, maintain_order="left")
        return teams.with_columns(pl.when(self.has_pools).then(pl.col("granted_gpu_hours").fill_null(0)))

    @cached_property
    def accelerators(self) -> pl.DataFrame:
        offered = self.pools.group_by("gpu", maintain_order=True).agg(pl.sum("capacity_gpu_hours"))
        rows = self._demand("gpu").join(offered, on="gpu", how="full", coalesce=True, maintain_order="left_right")
        capacity = pl.when(self.has_pools, pl.col("gpu").is_not_null()).then(pl.col("capacity_gpu_hours").fill_null(0))
        demand = pl.when(capacity > 0).then(100 * pl.col(self.ledger.headline[1]).fill_null(0) / capacity)
        return rows.with_columns(pl.col("total_gpu_hours").fill_null(0), capacity, demand_percent=demand)

    @cached_property
    def pools(self) -> pl.DataFrame:
        rows = pool_use.pool_terms(self.setting, self.pool_list)
        hours = self.schedule.group_by(name="pool").agg(scheduled_gpu_hours=whole_sum(_HOURS))
        rows = rows.join(hours, on="name", how="left", maintain_order="left")
        scheduled = pl.col("scheduled_gpu_hours").fill_null(0)
        rows = rows.with_columns(scheduled, utilization_percent=pool_use.percent_of_capacity(scheduled))
        return pool_use.with_costs(rows, self.ledger, self.pool_list) if self.setting.terms else rows

    @cached_property
    def outages(self) -> pl.DataFrame:
        rows = [{"pool": pool.name, **vars(outage)} for pool in self.pool_list for outage in pool.outages]
        schema = {"pool": pl.String, "start_day": pl.Float64, "end_day": pl.Float64, "gpu_count": pl.Int64}
        return pl.DataFrame(rows, schema).with_columns(self.calendar.date_columns())

    @cached_property
    def reserves(self) -> pl.DataFrame:
        return pool_use.reserves(self.ledger, self.setting, self.pool_list)

    @cached_property
    def months(self) -> pl.DataFrame:
        return pool_use.use_by_month(self.ledger, self.pool_list)

    @cached_property
    def spend(self) -> pl.DataFrame:
        return self.spend_by("month")

    def spend_by(self, per: Period) -> pl.DataFrame:
        """Every period up to the last with an entry, then what has no place in time. Empty if the plan has no times."""
        ledger, approved = self.ledger, self.setting.approved
        figures = {name: amount(ledger.outlook, name) for name in ("gpu_hours", "expense", "cash")}
        if self.billing_unit:
            figures["billed_units"] = amount(ledger.outlook, "billed_units")
            figures |= {"spent_units": amount((ACTUAL,), "billed_units")} if ledger.has_progress else {}
        if ledger.has_progress or approved:
            figures |= {f"{basis}_expense": amount((basis,), "expense") for basis in (ACTUAL, PLANNED)}
        sums = ledger.by_period(per, **figures)
        if approved and approved.expense:
            # An approved month before this plan's start has no period here.
            months = approved_budget(approved, self.calendar)
            months = months.with_columns(period=pl.when(_PERIOD >= 0).then(self.calendar.period_of(_PERIOD, per)))
            planned = months.group_by("period").agg(planned_expense=whole_sum(pl.col("budget")))
            sums = sums.drop("planned_expense").join(planned, "period", "full", coalesce=True, nulls_equal=True)
        sums = sums.filter(pl.any_horizontal(pl.exclude("period").fill_null(0) != 0), self.setting.is_timed)
        last = max(sums["period"].drop_nulls(), default=-1)
        periods = pl.Series("period", [*range(last + 1), *[None] * sums["period"].null_count()], pl.Int64)
        rows = periods.to_frame().join(sums, on="period", how="left", nulls_equal=True, maintain_order="left")
        has_cost = not ledger.entries["expense"].has_nulls()
        is_known = {name: has_cost or name in ("gpu_hours", *UNIT_TOTALS) for name in figures}
        amounts = (pl.when(is_known[name]).then(pl.col(name).fill_null(0)) for name in figures)
        return ledger.named_periods(rows, per).select(per, *amounts)

    @cached_property
    def usage(self) -> dict[str, Any] | None:
        """All of the usage: planned, unplanned and unmatched hours add up to `gpu_hours`."""
        if (usage := self.plan.file.usage) is None:
            return None
        rows, own = usage.rows, usage.rows.filter("is_ours")
        total, planned = math.fsum(rows["gpu_hours"]), math.fsum(own.drop_nulls("scenario")["gpu_hours"])
        unplanned = math.fsum(own.filter(pl.col("scenario").is_null())["gpu_hours"])
        states = rows.group_by(pl.col("state").fill_null("UNKNOWN")).agg(_HOURS.sort().sum())
        first, last = rows.select(as_date(pl.min("date")), last=as_date(pl.max("date"))).cast(pl.String).row(0)
        return {
            "gpu_hours": total,
            "planned_gpu_hours": planned,
            "unplanned_gpu_hours": unplanned,
            "unmatched_gpu_hours": max(0.0, round(total - planned - unplanned, 9)),
            "by_state": dict(states.sort("gpu_hours", "state", descending=[True, False]).rows()),
            "jobs": round(rows["job_count"].sum()),
            "first_date": first,
            "last_date": last,
            "days": self.as_of or None,
            "burn_gpu_hours_per_day": total / self.as_of if self.as_of else None,
        }


def _fix_record(fix: Fix) -> dict[str, Any]:
    """A column has one type, so a pool's name stands apart from the numbers."""
    value = {"value": None, "pool": fix.value} if isinstance(fix.value, str) else {"value": float(fix.value)}
    return vars(fix) | value


def ranked_options(plan: Plan) -> list[Option]:
    """Cheapest first. One that does not fit, or lacks a scenario or a price, comes last, since it only seems cheap."""

    def rank(option: Option) -> tuple[bool, bool, float, float]:
        cost, hours = (option.sums[name] for name in plan.ledger.headline)
        return bool(option.invalid), not option.verdict.fits, math.inf if cost is None else cost, hours or 0

    return sorted((Option(plan, name) for name in plan.sizes), key=rank)
