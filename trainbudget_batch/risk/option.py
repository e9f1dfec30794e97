"""Takes one option's lines through its schedule, its pools and its quotas, for some draws at a time."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trainbudget_batch.ledger.entries import ACTUAL, END, OVERFLOW, REMAINING
from trainbudget_batch.ledger.option import Option
from trainbudget_batch.ledger.quotas import in_periods, known_sum
from trainbudget_batch.ledger.subtotals import subtotal_column
from trainbudget_batch.model.money.charges import CONTINGENCY, WORK
from trainbudget_batch.model.money.quotas import PLANNED_CHARGE
from trainbudget_batch.risk.dates import Dates, DrawnRun
from trainbudget_batch.risk.figures import COST, HOURS, IN_POOLS
from trainbudget_batch.risk.formulas import Rows
from trainbudget_batch.risk.pools import DrawnPool
from trainbudget_batch.schedule.calendar import NOISE, Floats
from trainbudget_batch.schedule.records import Lane, Quota
from trainbudget_batch.schedule.timetable import Timetable

Values = Mapping[str, Floats]
"""Each figure, with a row for each line and a column for each draw. The first column is the plan's."""
Drawn = dict[Hashable, NDArray[Any]]
"""Figures and flags, each with a value for each draw."""
END_DAY, ON_TIME, FITS, UNBOUGHT = "end_day", "on_time", "fits", "unbought"


class DrawnOption:
    def __init__(self, option: Option, timetable: Timetable | None, lines: Rows) -> None:
        self._option, self._today = option, option.as_of or 0.0
        rows = lines.frame.select("position").with_row_index("row")
        self._lines = rows.join(option.ledger.lines, on="position", maintain_order="left")
        self._row_of = dict(self._lines.select("name", "row").rows())
        lanes = timetable.lanes if timetable else []
        self._lanes = sorted(lanes, key=lambda lane: (lane.start, lane.end, lane.name))
        self._days = [each.pool.working_days(max(each.start, self._today), each.end_of_work) for each in self._lanes]
        is_open = option.as_of is None and option.ledger.has_progress
        self._shares_past = dict(self._lines.select("row", pl.col("share_spent").fill_null(0) * is_open).rows())
        self._left_out = {run.name for run in option.left_out}
        has_dates = pl.col("name").is_in([*self._left_out, *(lane.name for lane in lanes)])
        self._with_deadline = self._lines.filter(has_dates, pl.col("deadline_days").is_not_null())["name"]
        is_over = pl.col("status").is_in(["done", "cancelled"])
        has_no_length = self._lines.filter(~(has_dates | is_over.fill_null(False) | pl.col("is_unscheduled")))
        self._has_end = bool(lanes) and not self._left_out and has_no_length.is_empty()
        ahead = option.ledger.entries.filter(
            pl.col("basis").is_in(option.ledger.outlook), (END > self._today + NOISE) | END.is_null()
        )
        self._overflow_cost = dict(ahead.filter(kind=OVERFLOW).group_by("pool").agg(pl.col("cash").sort().sum()).rows())
        is_for_pool = pl.col("position").is_null() | pl.col("kind").is_in([WORK.kind, CONTINGENCY.kind])
        unpaid = option.ledger.entries.filter(is_for_pool, basis=REMAINING).group_by("pool")
        self._unpaid = dict(unpaid.agg(pl.col("expense").sort().sum()).rows()) if option.plan.file.actuals else {}
        work = ahead.filter(pl.col("kind") != CONTINGENCY.kind, pl.col("gpu_hours") > 0).join(rows, on="position")
        work = work.group_by("row", "pool", "earliest", "latest", is_placed=END.is_not_null()).agg(
            pl.col("gpu_hours").sort().sum()
        )
        self._work = work.sort(pl.all()).with_columns(of_line=pl.sum("gpu_hours").over("row")).filter("is_placed")
        """The hours that each line has ahead of it in each pool, at fixed dates or in a window."""

    def _dates(self, values: Values, pool_figures: Mapping[str, Values]) -> tuple[Dates, dict[str, DrawnPool]]:
        pools = {pool.name: pool for pool in self._option.pool_list}
        pools |= {lane.pool.name: lane.pool for lane in self._lanes if lane.pool.name in pools}
        drawn = {name: DrawnPool(pool, pool_figures[name], self._today) for name, pool in pools.items()}
        runs = [
            self._run(*each, values, each[0].pool.name in pools) for each in zip(self._lanes, self._days, strict=True)
        ]
        return Dates(runs, drawn, self._today, values[COST].shape[1]), drawn

    def _run(self, lane: Lane, planned_days: float, values: Values, is_in_pool: bool) -> DrawnRun:
        """Further runs of a line lengthen its places in a pool. Outside the pools they go side by side."""
        row, node = self._row_of[lane.name], lane.pool.gpus_per_node
        days, places, lanes, gpus, earliest, deadline = (
            values[name][row] for name in ("days", "places", "lanes", "gpus", "earliest", "deadline")
        )
        work = days * (places if is_in_pool else np.ceil(places / lanes))
        stretch = work / work[0] if work[0] > 0 else np.ones(len(work))
        stretch = stretch + (1 - stretch) * self._shares_past[row]
        # The request's own earliest day is later where it waits for fixed work.
        if lane.earliest_day > earliest[0]:
            earliest = np.maximum(earliest, lane.earliest_day)
        held = np.where(gpus == gpus[0], lane.gpu_count, np.ceil(gpus / node) * node)
        return DrawnRun(lane, planned_days * stretch, held, earliest, deadline)

    def plan_ends(self, values: Values, pool_figures: Mapping[str, Values], later: Floats) -> None:
        """Writes into `later`, for each of its lines, by how many days a draw moves the plan's end."""
        dates, pools = self._dates(values, pool_figures)
        deadlines = np.fmax.reduce(values["deadline"][self._lines["row"]], initial=0)
        last = np.max([deadlines, *dates.last_days.values(), *(pool.last for pool in pools.values())], 0)
        later[self._lines["row"]] = last - last[0]

    def outcomes(self, values: Values, changes: Values, pool_figures: Mapping[str, Values]) -> Drawn:
        """A sum is given as its change from the plan's. `changes` has those of the lines."""
        dates, pools = self._dates(values, pool_figures)
        count, verdict = values[COST].shape[1], self._option.verdict
        fits = np.full(count, not (verdict.left_out or verdict.gpu_hours_without_room or verdict.unchecked_quotas))
        found: Drawn = {**dict(self._sums(changes)), UNBOUGHT: np.zeros(count, bool)}
        for name, pool in pools.items():
            lacking = self._hours_not_held(pool, values[HOURS], dates)
            is_held = pool.has_overflow | (lacking <= lacking[0] * (1 + 1e-9))
            fits &= is_held
            found[UNBOUGHT] |= ~is_held & (name in self._option.setting.terms)
            # What an invoice has paid in advance is certain.
            unpaid = self._unpaid.get(name, np.inf) - self._overflow_cost.get(name, 0)
            share_open = np.clip(unpaid / (pool.cost_to_come[0] or 1), 0, 1)
            added = share_open * (pool.cost_to_come - pool.cost_to_come[0]) + lacking * pool.overflow_price
            added -= self._overflow_cost.get(name, 0) + self._sum(changes[IN_POOLS], pl.col("pool") == name)
            for key in (COST, (COST, "gpu", pool.gpu)):
                found[key] = found.get(key, 0) + added
        for quota in self._option.quotas.drop_nulls("asked").iter_rows(named=True):
            fits &= self._most_asked(quota, values, changes, dates) <= quota["quota"] * (1 + 1e-9)
        on_time = np.ones(count, bool)
        for name in self._with_deadline:
            end, deadline = dates.last_days[name], values["deadline"][self._row_of[name]]
            is_met = (end <= np.maximum(deadline + NOISE, self._today)) & dates.have_room[name]
            found[ON_TIME, name] = is_met & (name not in self._left_out)
            found |= {} if name in self._left_out else {(END_DAY, name): end}
            on_time &= found[ON_TIME, name]
        found |= {ON_TIME: on_time} if len(self._with_deadline) else {}
        found |= {END_DAY: np.max(list(dates.last_days.values()), 0)} if self._has_end else {}
        return found | {FITS: np.all([fits, on_time, *dates.have_room.values()], 0)}

    def _most_asked(self, row: dict[str, Any], values: Values, changes: Values, dates: Dates) -> Floats:
        """Of a quota as a whole, or in its fullest period. A run's amounts move with its days."""
        grant: dict[str, Any] = {key: row.get(key) for key in ("centre", "per", "billing_unit")}
        quota = Quota(row["team"], row["gpu"], row["quota_unit"], row["quota"], **grant)
        name, own, ledger = (
            PLANNED_CHARGE[quota.unit].name,
            self._lines.filter(True, **quota.scope),
            self._option.ledger,
        )
        if not quota.per:
            return np.asarray(row["asked"] + changes[name][own["row"]].sum(0))
        lanes = [at for at, lane in enumerate(self._lanes) if lane.name in own["name"] and self._days[at]]
        rows, days = (np.array([self._row_of[self._lanes[at].name] for at in lanes], int), np.take(self._days, lanes))
        starts, ends = dates.starts[lanes], dates.ends[lanes]
        a_day = values[name][rows] * (days / np.bincount(rows, days)[rows])[:, None] / np.maximum(ends - starts, NOISE)
        parts = in_periods(quota, ledger.entries.filter(pl.col("basis").is_in(ledger.outlook)), ledger.calendar)
        to_come = pl.concat(parts).filter(pl.col("basis") != ACTUAL).join(own.select("position", "row"), on="position")
        to_come = to_come.select("period", "row", share=(pl.col("amount") / pl.sum("amount").over("row")).fill_nan(0))
        most, edges = np.zeros(starts.shape[1]), ledger.calendar.period_starts(quota.per)
        for at, (first, last) in enumerate(pairwise(edges)):
            if at >= len(parts) and first >= ends.max(initial=0):
                break
            shares = to_come.filter(period=at).group_by("row").agg(pl.col("share").sort().sum()).sort("row")
            asked = shares["share"].to_numpy() @ changes[name][shares["row"]] + sum(map(known_sum, parts[at : at + 1]))
            within = np.maximum(np.minimum(ends, last) - np.maximum(starts, first), 0)
            as_planned = within[:, :1] / np.maximum(ends - starts, NOISE)[:, :1] * (ends - starts)
            most = np.maximum(most, asked + (a_day * (within - as_planned)).sum(0))
        return most

    def _sum(self, figure: Floats, lines: pl.Expr) -> Floats:
        total: Floats = figure[self._lines.filter(lines)["row"]].sum(0)
        return total

    def _sums(self, changes: Values) -> Iterator[tuple[Hashable, Floats]]:
        """Of the whole option, and by accelerator and each key of its subtotals."""
        yield from ((name, figure[self._lines["row"]].sum(0)) for name, figure in changes.items())
        for key in ("gpu", *map(subtotal_column, self._option.plan.file.grouping.group_by)):
            for value, rows in self._lines.group_by(key).agg("row").rows():
                yield from (((name, key, value), changes[name][rows].sum(0)) for name in (COST, HOURS))

    def _hours_not_held(self, pool: DrawnPool, hours: Floats, dates: Dates) -> Floats:
        windows: dict[tuple[float, float], Floats] = defaultdict(lambda: np.zeros(hours.shape[1]))
        lanes = [at for at, lane in enumerate(self._lanes) if lane.pool.name == pool.name and self._days[at]]
        rows = np.array([self._row_of[self._lanes[at].name] for at in lanes], int)
        days = np.take(self._days, lanes)
        of_lanes = np.zeros((len(lanes), hours.shape[1]))
        for row, _, first, last, _, planned, of_line in self._work.filter(pool=pool.name).rows():
            drawn = planned * np.maximum(0, 1 + (hours[row] - hours[row, 0]) / of_line)
            if first is None:
                own = rows == row
                of_lanes[own] += np.outer(days[own] / days[own].sum(), drawn)
            else:
                # A window that is the pool's term moves with it.
                windows[np.inf if last >= pool.last[0] else last, 0 if first <= pool.first[0] else first] += drawn
        return pool.hours_not_held(dates.starts[lanes], dates.ends[lanes], of_lanes, windows)
