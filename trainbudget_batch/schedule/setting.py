"""What a plan's rows are placed in: its calendar, its as-of day and its pools."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from trainbudget_batch.errors import InputError, offer_nearest
from trainbudget_batch.model.gpus.hardware import CENTRE
from trainbudget_batch.model.money.pools import OVERFLOW_PRICE_USED, PRICE, SEGMENTS
from trainbudget_batch.model.time.deadlines import DEADLINE_DAYS, EARLIEST_DAY
from trainbudget_batch.model.time.months import START_DATE
from trainbudget_batch.model.work.allocation import AFTER
from trainbudget_batch.model.work.workload import MONTHLY_COST
from trainbudget_batch.resolve.scenario_file import ScenarioFile
from trainbudget_batch.schedule.calendar import Calendar
from trainbudget_batch.schedule.pool import Outage, Pool
from trainbudget_batch.schedule.snapshot import Snapshot


@dataclass(frozen=True)
class PlanOptions:
    time_limit: float = 20
    approved: Snapshot | None = None
    as_of: str | None = None
    """A date or a day."""
    enforce_quotas: bool = False
    finds_fixes: bool = True
    takes_sole_option: bool = False
    """A comparison of one option counts as a plan without options."""


class Setting:
    def __init__(self, file: ScenarioFile, options: PlanOptions) -> None:
        if not (math.isfinite(options.time_limit) and options.time_limit >= 0):
            raise InputError(f"--time-limit {options.time_limit}: Give seconds, 0 or more.")
        self.file, self.options, program = file, options, file.scenarios.program
        dates = file.usage.days["date"].drop_nulls().sort() if file.usage else pl.Series()
        first, ends = next(iter(dates), None), [dates[-1] + 1] if len(dates) else []
        usage_end = max(ends, default=0)
        if file.actuals:
            first, ends = min(first or math.inf, file.actuals.first_day), [*ends, file.actuals.next_day]
        # With no start date, the plan starts with its usage or its actuals.
        self.calendar = Calendar.from_serial(program.constants[START_DATE.name] or first)
        self.as_of = max(max(ends) - self.calendar.serial, 0.0) if ends else None
        """Today, in days from the start. Placing moves it on where typed hours run into that day."""
        self.last_day_of_invoices = math.inf
        if options.as_of is not None:
            # Usage counts to the end of that day, so the rest of the work cannot start on it again.
            self.last_day_of_invoices = day = max(self.calendar.day_of(options.as_of, f"--as-of {options.as_of}"), 0.0)
            self.as_of = max(day, usage_end - self.calendar.serial)
        self.approved = options.approved and options.approved.counted_from(self.calendar.start)
        if self.approved and any(self.approved.expense.values()) and self.approved.currency != file.currency:
            currencies = f"The approved plan is in {self.approved.currency}, and this one in {file.currency}."
            raise InputError(f"{file.name}: {currencies} Two currencies are never compared: give both in one.")
        if self.as_of is None and self.approved:
            self.as_of = self.approved.as_of
        self.pools = _read_pools(file, self.calendar)
        self.terms = {row["name"]: row for row in program.tables["pools"].to_dicts() if row.get(PRICE.name) is not None}
        """Of the priced pools: the row of each, with its results."""
        self.sizes: dict[tuple[str, str], int] = {}
        """The sizes that are chosen or tried, by option and pool."""
        self.planned_sizes: dict[tuple[str, str], int] = {}
        """Those that were chosen for the plan without its progress."""
        self.only_option: str | None = None
        timing = (AFTER, DEADLINE_DAYS, EARLIEST_DAY, MONTHLY_COST, CENTRE)
        has_periods = file.own_tables["quotas"]["per"].count()
        asks_when = any(map(program.applies, timing)) or has_periods or options.enforce_quotas
        self.is_timed = bool(self.pools or self.calendar.start or asks_when or self.approved or self.as_of is not None)
        """Whether the plan says anything of time. If not, its rows get no place."""

    def trial(
        self, time_limit: float, option: str | None = None, sizes: Mapping[tuple[str, str], int] | None = None
    ) -> "Setting":
        """For placing the plan, or one option of it, with other sizes. Only a past needs the approved schedule."""
        other, approved = copy.copy(self), None if self.as_of is None else self.approved
        other.options = replace(self.options, time_limit=time_limit, approved=approved, finds_fixes=False)
        other.approved, other.only_option, other.sizes = approved, option, {**self.sizes, **(sizes or {})}
        return other

    @property
    def as_planned(self) -> "Setting":
        other = copy.copy(self)
        other.sizes = self.sizes | self.planned_sizes
        return other

    def pools_of(self, rows: pl.DataFrame) -> list[Pool]:
        """An option has only the pools that its rows are in, or that a row with no pool of its own may use."""
        option = next(iter(rows["option"]), "")
        pools = [replace(each, gpu_count=self.sizes.get((option, each.name), each.gpu_count)) for each in self.pools]
        if self.file.grouping.compare_by is None:
            return pools
        used = set(rows["pool"].unique())
        gpus = set(rows.filter(pl.col("pool").is_null())["gpu"].unique())
        return [each for each in pools if each.name in used or (each.gpu in gpus and each.name not in self.terms)]

    def needs_pool(self, pools: Sequence[Pool]) -> pl.Expr:
        """A row at a centre, or beside a commitment one with its own price, runs elsewhere if no pool has its GPU."""
        has_pool = pl.col("gpu").is_in([pool.gpu for pool in pools]).fill_null(False)
        is_elsewhere = pl.col("centre").is_not_null() | (pl.col("has_own_price") & bool(self.terms))
        return (has_pool | ~is_elsewhere) & bool(pools)


def _read_pools(file: ScenarioFile, calendar: Calendar) -> list[Pool]:
    rows = placed_rows(file, "pools")
    outages = _read_outages(file, [row["name"] for row in rows], calendar)
    pools, by_the_gpu = [], file.scenarios.program.tables["centres"].filter(whole_nodes="no")["name"].to_list()
    for row, terms in zip(rows, file.scenarios.program.tables["pools"].to_dicts(), strict=True):
        first_day = calendar.day_of(row["available_from"] or "0", row["place"])
        if first_day < 0:
            raise InputError(
                f"{row['place']}: available_from is before the start_date. Leave it blank, and give the days left."
            )
        node = None if row["centre"] in by_the_gpu else row["gpus_per_node"]
        pools.append(
            Pool(
                row["name"],
                row["gpu"],
                int(row["gpu_count"]),
                int(row["spare_gpus"] or 0),
                int(node or 1),
                row["days"],
                states_node_size=node is not None,
                first_day=first_day,
                steps=tuple((each["start"], int(each["gpus"])) for each in (terms.get(SEGMENTS) or ())[1:]),
                outages=tuple(outages[row["name"]]),
                overflow_price=terms.get(OVERFLOW_PRICE_USED.name),
            )
        )
    return pools


def placed_rows(file: ScenarioFile, table: str) -> list[dict[str, Any]]:
    """A table's rows, each with `where` it is in the file, and that `place` with the file's name."""
    rows = file.own_tables[table].with_columns(file.table_places[table]).to_dicts()
    return [row | {"place": f"{file.name}, {row['where']}"} for row in rows]


def _read_outages(file: ScenarioFile, names: list[str], calendar: Calendar) -> dict[str, list[Outage]]:
    """By pool. An outage that names no pool stops them all."""
    found: dict[str, list[Outage]] = {name: [] for name in names}
    for row in placed_rows(file, "outages"):
        place = row["place"]
        if not names:
            raise InputError(f"{place}: An outage needs a pool, and the file has none. Add pools.")
        if row["pool"] and row["pool"] not in found:
            raise InputError(f"{place}: There is no pool named {row['pool']}.{offer_nearest(row['pool'], names)}")
        if row["gpu_count"] and not row["pool"] and len(names) > 1:
            raise InputError(f"{place}: Say from which pool these GPUs are away.")
        first = calendar.day_of(row["from"], place)
        if (end := round(first + row["days"], 12)) > 0:
            for name in [row["pool"]] if row["pool"] else names:
                found[name].append(Outage(max(first, 0.0), end, row["gpu_count"] and int(row["gpu_count"])))
    return found
