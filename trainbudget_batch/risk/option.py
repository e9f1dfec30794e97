"""Takes one option's lines through its schedule, its pools and its quotas, for some draws at a time."""

from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trainbudget_batch.ledger.entries import ACTUAL, END, INVOICE, OVERFLOW, REMAINING, START
from trainbudget_batch.ledger.lines import HAS_FINISHED
from trainbudget_batch.ledger.option import Option
from trainbudget_batch.ledger.quotas import in_periods, period_sums
from trainbudget_batch.ledger.tables import subtotal_column
from trainbudget_batch.model.money.charges import CHARGED, CONTINGENCY, WORK
from trainbudget_batch.risk.figures import COST, HOURS, OF_HOURS
from trainbudget_batch.risk.formulas import Rows
from trainbudget_batch.risk.schedule import Dates, DrawnPool, DrawnRun
from trainbudget_batch.schedule.calendar import NOISE, Floats
from trainbudget_batch.schedule.cover import Windows
from trainbudget_batch.schedule.records import Quota
from trainbudget_batch.schedule.timetable import Timetable

Values = Mapping[str, Floats]
"""Each figure, with a row for each line and a column for each draw. The first column is the plan's."""
Drawn = dict[Hashable, NDArray[Any]]
"""Figures and flags, each with a value for each draw."""
END_DAY, ON_TIME, FITS, UNBOUGHT = "end_day", "on_time", "fits", "unbought"
_TRACE = 1e-12
_DAYS, _KIND = pl.col("days"), pl.col("kind")


class DrawnOption:
    def __init__(self, option: Option, timetable: Timetable | None, lines: Rows) -> None:
        self._option, self._today, ledger = option, option.as_of or 0.0, option.ledger
        rows = lines.frame.select("position").with_row_index("row")
        # With no as-of day, a run's place also holds the share of it that is past.
        share_past = pl.col("share_spent").fill_null(0) * (option.as_of is None and ledger.has_progress)
        self._lines = rows.join(ledger.lines, on="position", maintain_order="left").with_columns(share_past=share_past)
        self.lanes = lanes = sorted(timetable.lanes if timetable else (), key=attrgetter("start", "end", "name"))
        fixed = self._lines.filter("is_unscheduled", ~HAS_FINISHED)
        self._awaited, self._fixed = timetable.awaited if timetable else {}, dict(fixed.select("name", "row").rows())
        self.has_waiting_costs = not self._fixed.keys().isdisjoint(self._awaited)
        ahead = [(x.name, x.pool.name, x.pool.working_days(max(x.start, self._today), x.end_of_work)) for x in lanes]
        runs = pl.DataFrame(ahead, {"name": pl.String, "pool": pl.String, "days": pl.Float64}, orient="row")
        self._runs = runs.with_row_index("lane").join(
            self._lines.select("name", "row", "share_past"), on="name", maintain_order="left"
        )
        """For each lane: its line, and its days of work that are still to come."""
        # A run with nothing left keeps a trace of work, which a draw may add to.
        spent = self._runs.filter(_DAYS.max().over("row") == 0)
        self._runs = self._runs.update(spent.select("lane", days=_TRACE), on="lane")
        self._left_out = {run.name for run in option.left_out}
        has_dates = pl.col("name").is_in([*self._left_out, *runs["name"]])
        self._with_deadline = self._lines.filter(has_dates).drop_nulls("deadline_days").select("name", "row").rows()
        needs_no_dates = HAS_FINISHED | pl.col("is_unscheduled")
        self._has_end = (
            bool(lanes) and not self._left_out and self._lines.filter(~(has_dates | needs_no_dates)).is_empty()
        )
        to_come = ledger.expected.filter((END > self._today + NOISE) | END.is_null())
        self._overflow = to_come.filter(kind=OVERFLOW)
        is_for_pool = pl.col("position").is_null() | _KIND.is_in([WORK.kind, CONTINGENCY.kind])
        unpaid = ledger.expected.filter(is_for_pool, basis=REMAINING)
        may_be_paid = option.plan.file.actuals or (ledger.has_progress and option.as_of is None)
        self._unpaid = _by_pool(unpaid, "expense") if may_be_paid else {}
        self._paid_ahead = to_come.filter(source=INVOICE)
        self._paid_until = dict(self._paid_ahead.group_by("pool").agg(END.max()).rows())
        work = to_come.filter(_KIND != CONTINGENCY.kind, pl.col("gpu_hours") > 0).join(rows, on="position")
        groups = work.group_by("row", "pool", "earliest", "latest", is_placed=END.is_not_null())
        work = groups.agg(pl.col("gpu_hours").sort().sum()).sort(pl.all())
        traces = spent.join(work, on="row", how="anti").select("row", "pool", is_placed=True, gpu_hours=_TRACE).unique()
        work = pl.concat([work, traces.sort("row")], how="diagonal")
        self._work = work.with_columns(of_line=pl.sum("gpu_hours").over("row")).filter("is_placed")
        """The hours that each line has ahead of it in each pool, at fixed dates or in a window."""

    def _dates(self, values: Values, pool_figures: Mapping[str, Values]) -> Dates:
        pools = {pool.name: pool for pool in self._option.pool_list}
        pools |= {lane.pool.name: lane.pool for lane in self.lanes if lane.pool.name in pools}
        drawn = {name: DrawnPool(pool, pool_figures[name], self._option.setting) for name, pool in pools.items()}
        runs = []
        for lane, (row, days, past) in zip(self.lanes, self._runs["row", "days", "share_past"].rows(), strict=True):
            own = {name: each[row] for name, each in values.items()}
            own["earliest"] = self._ready(lane.name, row, values, {})
            runs.append(DrawnRun(lane, own, days, past, lane.pool.name in pools))
        return Dates(runs, drawn, self._today, values[COST].shape[1])

    def _plan_end(self, values: Values, dates: Dates) -> Floats:
        deadlines = np.fmax.reduce(values["last_day"][self._lines["row"]], initial=0)
        return np.asarray(np.max([deadlines, *dates.last_days.values(), *(x.last for x in dates.pools.values())], 0))

    def _ready(self, name: str, row: int, values: Values, ends_of_runs: Mapping[str, Floats]) -> Floats:
        """The day from which a line may start. Fixed work ends on its deadline, or else on its earliest day."""
        awaited, earliest, deadlines = self._awaited.get(name, ()), values["earliest"], values["deadline"]
        fixed = [self._fixed[each] for each in awaited if each in self._fixed]
        ends = np.where(np.isnan(deadlines[fixed]), earliest[fixed], deadlines[fixed])
        return np.asarray(np.max([earliest[row], *ends, *(ends_of_runs[x] for x in awaited if x in ends_of_runs)], 0))

    def _starts(self, values: Values, dates: Dates) -> dict[int, Floats]:
        """Of each line of fixed work, by its row."""
        return {row: self._ready(name, row, values, dates.last_days) for name, row in self._fixed.items()}

    def move_lines(self, values: Values, pool_figures: Mapping[str, Values], starts: Floats, later: Floats) -> None:
        """Writes for each of its lines the start that a draw moves it to, and by how many days the plan ends later."""
        dates = self._dates(values, pool_figures)
        last = self._plan_end(values, dates)
        later[self._lines["row"]] = last - last[0]
        for row, start in self._starts(values, dates).items():
            starts[row] = np.where(np.abs(start - start[0]) > NOISE, start, np.nan)

    def outcomes(
        self, values: Values, changes: Values, pools: Mapping[str, Values], rates: Mapping[str, Values]
    ) -> Drawn:
        """A sum is given as its change from the plan's. `changes` has those of the lines."""
        dates, of_pools = self._dates(values, pools), dict[str, Floats]()
        count, verdict = values[COST].shape[1], self._option.verdict
        fits = np.full(count, not (verdict.left_out or verdict.gpu_hours_without_room or verdict.unchecked_quotas))
        found: Drawn = {**dict(self._sums(changes)), UNBOUGHT: np.zeros(count, bool)}
        for name, pool in dates.pools.items():
            lacking = self._hours_not_held(pool, values, dates)
            is_held = pool.has_overflow | (lacking <= lacking[0] * (1 + 1e-9))
            fits &= is_held
            if name in self._option.setting.terms:
                found[UNBOUGHT] |= ~is_held
                of_pools[name] = self._change_of_commitment(pool, lacking)
                added = of_pools[name] - changes[OF_HOURS][self._lines.filter(pool=name)["row"]].sum(0)
            else:
                added = -self._change_within_invoice(pool, values, changes, dates)
            for key in (COST, (COST, "gpu", pool.gpu)):
                found[key] = found.get(key, 0) + added
        for quota in self._option.plan.quota_check.summed[self._option.name]:
            asked, past = self._asked(quota, values, changes, dates, of_pools)
            # A quota in another currency is held in that one. What is spent was converted at the planned rate.
            rate = rates[quota.currency]["rate"] if quota.currency else np.ones(1)
            fits &= (past + (asked - past) * rate[0] / rate).max(0) <= quota.limit * (1 + 1e-9)
        on_time = np.ones(count, bool)
        for name, row in self._with_deadline:
            is_met = dates.last_days[name] <= np.maximum(values["deadline"][row] + NOISE, self._today)
            found[ON_TIME, name] = is_met & dates.have_room[name] & (name not in self._left_out)
            found |= {} if name in self._left_out else {(END_DAY, name): dates.last_days[name]}
            on_time &= found[ON_TIME, name]
        found |= {ON_TIME: on_time} if self._with_deadline else {}
        found |= {END_DAY: np.max(list(dates.last_days.values()), 0)} if self._has_end else {}
        return found | {FITS: np.all([fits, on_time, *dates.have_room.values()], 0)}

    def _sums(self, changes: Values) -> Iterator[tuple[Hashable, Floats]]:
        """Of the whole option, and by accelerator and each key of its subtotals."""
        yield from ((name, figure[self._lines["row"]].sum(0)) for name, figure in changes.items())
        for key in ("gpu", *map(subtotal_column, self._option.plan.file.grouping.group_by)):
            for value, rows in self._lines.group_by(key).agg("row").rows():
                yield from (((name, key, value), changes[name][rows].sum(0)) for name in (COST, HOURS))

    def _work_in(self, pool: DrawnPool) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The hours of each of its lanes, and those of its windows."""
        work = self._work.filter(pool=pool.name)
        runs = self._runs.filter(_DAYS > 0, pool=pool.name).with_columns(share=_DAYS / _DAYS.sum().over("row"))
        runs = runs.join(work.filter(pl.col("earliest").is_null()), on="row", maintain_order="left")
        return runs.with_columns(pl.col("gpu_hours") * pl.col("share")), work.drop_nulls("earliest")

    def _hours_not_held(self, pool: DrawnPool, values: Values, dates: Dates, until: float = np.inf) -> Floats:
        """Before that day. As in the ledger, what the windows lack falls evenly on their days."""

        def drawn(work: pl.DataFrame) -> Floats:
            own, planned = values[HOURS][work["row"]], work.select("gpu_hours", "of_line").to_numpy()
            return np.asarray(planned[:, :1] * np.maximum(0, 1 + (own - own[:, :1]) / planned[:, 1:]))

        runs, loose = self._work_in(pool)
        starts, ends, hours = dates.starts[runs["lane"]], dates.ends[runs["lane"]], drawn(runs)
        windows = Windows(*self._days_of_windows(loose, values, dates), drawn(loose))
        whole = pool.hours_not_held(starts, ends, hours, windows)
        if until == np.inf:
            return whole
        none = windows._replace(hours=0 * windows.hours)
        of_windows = whole - pool.hours_not_held(starts, ends, hours, none)
        passed = (windows.hours * _share_before(until, *windows[:2])).sum(0) / np.maximum(windows.hours.sum(0), NOISE)
        so_far = np.clip(until, starts, ends), hours * _share_before(until, starts, ends)
        return np.asarray(pool.hours_not_held(starts, *so_far, none) + of_windows * passed)

    def _days_of_windows(self, loose: pl.DataFrame, values: Values, dates: Dates) -> tuple[Floats, Floats]:
        """As in the schedule: from a line's start in its pool to its own end, or else to that of its pool or plan."""
        starts, plan_end = self._starts(values, dates), self._plan_end(values, dates)
        found = np.empty((2, loose.height, len(plan_end)))
        for at, (row, name, *planned) in enumerate(loose["row", "pool", "earliest", "latest"].rows()):
            pool, own_end = dates.pools.get(name), values["last_day"][row]
            start = np.maximum(starts.get(row, 0), pool.first if pool else self._today)
            end = np.where(np.isnan(own_end), pool.last if pool else plan_end, own_end)
            for days, drawn, day in zip(found, (start, end), planned, strict=True):
                days[at] = np.where(np.abs(drawn - drawn.flat[0]) > NOISE, drawn, day)
        firsts, lasts = np.maximum(found, self._today)
        return firsts, lasts

    def _change_of_commitment(self, pool: DrawnPool, lacking: Floats) -> Floats:
        """A priced pool costs its commitment and its overflow, whatever its lines are charged."""
        planned_overflow = _sum_before(np.inf, self._overflow.filter(pool=pool.name), "cash")
        # What is paid in advance, or spent on days that are not known, is certain.
        cost, days = pool.cost_from(self._today), pool.last - np.maximum(pool.first, self._today)
        paid = np.clip(cost[0] + planned_overflow - self._unpaid.get(pool.name, np.inf), 0, cost[0])
        days_paid = days[0] * paid / (cost[0] or 1)
        rent = cost * np.clip(1 - days_paid / np.maximum(days, NOISE), 0, 1) - (cost[0] - paid)
        return np.asarray(rent + lacking * pool.overflow_price - planned_overflow)

    def _change_before(self, day: float, pool: DrawnPool, values: Values, dates: Dates, whole: Floats) -> Floats:
        """The part of that `whole` change which falls before this day."""
        rent = pool.cost_from(self._today) - pool.cost_from(max(day, self._today))
        rent *= 1 - np.clip(_sum_before(day, self._paid_ahead.filter(pool=pool.name), "expense") / (rent[0] or 1), 0, 1)
        drawn = rent + self._hours_not_held(pool, values, dates, day) * pool.overflow_price
        # The first draw differs from the plan only by the overflow that contingency took.
        so_far, in_all = (_sum_before(each, self._overflow.filter(pool=pool.name), "cash") for each in (day, np.inf))
        return np.asarray(drawn - drawn[0] + whole[0] * so_far / (in_all or 1))

    def _change_within_invoice(self, pool: DrawnPool, values: Values, changes: Values, dates: Dates) -> Floats:
        """The invoice of a pool with no price replaces its lines' charges on the days that it pays for."""
        found = np.zeros(dates.starts.shape[1])
        if until := self._paid_until.get(pool.name):
            runs, loose = self._work_in(pool)
            windows = self._days_of_windows(loose, values, dates)
            for work, days in ((runs, (dates.starts[runs["lane"]], dates.ends[runs["lane"]])), (loose, windows)):
                share = _share_before(until, *days) * work.select(pl.col("gpu_hours") / pl.col("of_line")).to_numpy()
                drawn, change = values[OF_HOURS][work["row"]], changes[OF_HOURS][work["row"]]
                found += (drawn * share - (drawn - change) * share[:, :1]).sum(0)
        return found

    def _asked(
        self, quota: Quota, values: Values, changes: Values, dates: Dates, of_pools: Values
    ) -> tuple[Floats, Floats]:
        """Of a quota, with a row for each of its periods; and the part of that which is past."""
        name, calendar = CHARGED[quota.unit].name, self._option.calendar
        own, pieces = self._lines.filter(True, **quota.scope), in_periods(quota, self._option.ledger.expected, calendar)
        past = pieces.filter((pl.col("basis") == ACTUAL) | (END <= self._today))
        # A quota of cost that is no team's counts what the priced pools cost, and not what their lines are charged.
        pools = [each for each in of_pools if quota.unit == "cost" and not quota.team]
        pools = [x for x in pools if quota.gpu in (None, dates.pools[x].gpu) and (not quota.centre or x in own["pool"])]
        is_pooled = np.zeros((len(values[name]), 1))
        is_pooled[own.filter(pl.col("pool").is_in(pools))["row"]] = 1
        drawn, change = (each[name] - is_pooled * each[OF_HOURS] if pools else each[name] for each in (values, changes))
        if not quota.per:
            whole = period_sums(pieces)[0] + change[own["row"]].sum(0) + sum(of_pools[each] for each in pools)
            return whole[None], np.array([period_sums(past)])
        runs = self._runs.filter(_DAYS > 0).join(own, on="row", how="semi", maintain_order="left")
        fixed = self._option.ledger.expected.filter(pl.col("basis") != ACTUAL, END > self._today)
        fixed = fixed.join(own.filter(pl.col("row").is_in(list(self._fixed.values())))["position", "row"], "position")
        fixed = fixed.group_by("row").agg(pl.min("pool"), earliest=START.min(), latest=END.max()).sort("row")
        firsts, lasts = self._days_of_windows(fixed, values, dates)
        starts, ends = np.vstack([dates.starts[runs["lane"]], firsts]), np.vstack([dates.ends[runs["lane"]], lasts])
        edges = calendar.period_starts(quota.per)
        planned = period_sums(
            pieces, int(np.searchsorted(edges, max([ends.max(initial=0), *(dates.pools[x].last.max() for x in pools)])))
        )
        asked = np.outer(planned, np.ones(starts.shape[1]))
        # A line's change falls in the periods of its planned work, and then each line's amount moves with its days.
        to_come = pieces.filter(pl.col("basis") != ACTUAL).join(own["position", "row"], on="position")
        shares = to_come.group_by("period", "row").agg(pl.col("amount").sort().sum()).sort("period", "row")
        for period, row, share in shares.with_columns(
            (pl.col("amount") / pl.sum("amount").over("row")).fill_nan(0)
        ).rows():
            asked[period] += share * change[row]
        amounts = drawn[runs["row"]] * runs.select(_DAYS / _DAYS.sum().over("row")).to_numpy()
        amounts = np.vstack([amounts, drawn[fixed["row"]]])
        for period, edge in enumerate(edges[1 : len(planned)]):
            passed = _share_before(edge, starts, ends)
            asked[period : period + 2] += np.outer([1, -1], (amounts * (passed - passed[:, :1])).sum(0))
        for pool in pools:
            before = partial(
                self._change_before, pool=dates.pools[pool], values=values, dates=dates, whole=of_pools[pool]
            )
            so_far = map(before, edges[1 : len(planned)])
            asked += np.diff([*so_far, of_pools[pool]], axis=0, prepend=0)
        return asked, np.array([period_sums(past, len(planned))]).T


def _share_before(day: float, starts: Floats, ends: Floats) -> Floats:
    return np.clip((day - starts) / np.maximum(ends - starts, NOISE), 0, 1)


def _sum_before(day: float, entries: pl.DataFrame, measure: str) -> float:
    share = ((day - START) / (END - START).clip(NOISE)).clip(0, 1).fill_null(1)
    return float(entries.select((pl.col(measure) * share).sort().sum()).item())


def _by_pool(entries: pl.DataFrame, measure: str) -> dict[str, float]:
    return dict(entries.group_by("pool").agg(pl.col(measure).sort().sum()).rows())
