"""What a draw works out for each line: its hours and money that are still to come, and its length."""

from collections.abc import Iterable

import polars as pl

from trainbudget_batch.formula.sweep import choices_under
from trainbudget_batch.formula.tree import Const, Node, Term, Variable, clamp, first_of, given, larger, smaller, when
from trainbudget_batch.ledger.entries import PLANNED, REMAINING
from trainbudget_batch.ledger.plan import Plan
from trainbudget_batch.model.gpus.energy import ELECTRICITY_COST
from trainbudget_batch.model.money import centres, costs
from trainbudget_batch.model.money.charges import (
    CHARGED,
    ONE_OFF_KINDS,
    PAYMENTS,
    PER_BILLED_HOUR,
    WORK,
    Charge,
    charges_of,
)
from trainbudget_batch.model.money.storage import LAST_DAY, RECURRING_COST, STORAGE_MONTHS, stretch_of_run
from trainbudget_batch.model.speed.compute import HAS_BEGUN, HOURS_PER_DAY, MEASURED_GPU_COUNT, STEP_TIME_AGAINST_PLAN
from trainbudget_batch.model.speed.forecast import FORECAST_MFU
from trainbudget_batch.model.time.deadlines import DEADLINE_DAYS, EARLIEST_DAY, MONTHS_OF_LINE
from trainbudget_batch.model.time.lost_time import BUSY_GPU_HOURS, ELAPSED_DAYS, RUNNING_DAYS, RUNNING_SHARE
from trainbudget_batch.model.time.scheduled import (
    DAYS_NOW,
    PERCENT_ELAPSED,
    PLAN_END_DAY,
    PLAN_END_NOW,
    SHARE_NOT_INVOICED,
    START_DAY,
    START_NOW,
)
from trainbudget_batch.model.work import progress
from trainbudget_batch.model.work.progress import (
    IS_OVER,
    LEFT_TO_PAY,
    OWED_FOR_USAGE,
    PERCENT_DONE,
    SPENT_COST,
    USEFUL_HOURS_SO_FAR,
)
from trainbudget_batch.model.work.workload import FIXED_COST, IS_MONEY_ONLY, RUNS, TOKENS_B
from trainbudget_batch.risk.formulas import Rows
from trainbudget_batch.risk.targets import HAS_STARTED

COST, HOURS, UNITS, OF_HOURS = "total_cost", "total_gpu_hours", "billed_units", "cost_of_hours"
_HOURS_A_DAY = HOURS_PER_DAY * costs.GPUS_HELD * costs.PLACES * RUNNING_SHARE
_DAYS_SPENT, _DAYS_LEFT = USEFUL_HOURS_SO_FAR / _HOURS_A_DAY, progress.REMAINING_GPU_HOURS / _HOURS_A_DAY
_SHARE_PAST = progress.ESTIMATED_PERCENT_DONE / 100
_TIMING: dict[str, Node] = {
    "running_share": RUNNING_SHARE,
    "places": costs.PLACES,
    "lanes": costs.RUNS_AT_ONCE,
    "gpus": costs.GPUS_HELD,
    "earliest": first_of(EARLIEST_DAY, 0),
    "deadline": DEADLINE_DAYS,
    "last_day": LAST_DAY,
}


def lines_of(plan: Plan) -> Rows:
    """The valid scenarios by name, so that row order changes no rounding. What a search chose stays as chosen."""
    checked = plan.checked
    kept = [*choices_under(checked.program, [costs.TOTAL_GPU_HOURS]), FORECAST_MFU]
    held: dict[str, Node] = {each.name: each for each in kept if checked.program.applies(each)}
    # A forecast speed is not scaled with the GPU count, and nor are its draws.
    if MEASURED_GPU_COUNT.typed.name in checked.program.columns:
        held[MEASURED_GPU_COUNT.typed.name] = MEASURED_GPU_COUNT
    # The draws start from the dates that progress has given the lines.
    for planned, now in ((START_DAY, START_NOW), (PLAN_END_DAY, PLAN_END_NOW)):
        if now.name in checked.program.columns:
            held |= {planned.name: first_of(now, planned), now.name: when(now < 0, now)}
    has_passed = IS_MONEY_ONLY & (EARLIEST_DAY < (plan.setting.as_of or 0))
    begun = {HAS_STARTED.name: first_of(HAS_BEGUN | (PERCENT_ELAPSED > 0) | has_passed, False)}
    positions = plan.ledger.lines.sort("name")["position"]
    frame = checked.rows(positions, held | begun, checked.program.columns)
    return Rows(checked.program.with_columns(*held, *begun), frame, frame["name"])


class Figures:
    """`sums` has the formulas that add up over the lines. They read the plan's own figures from further columns."""

    def __init__(self, plan: Plan, lines: Rows, others: Iterable[Variable]) -> None:
        self._plan, self._lines = plan, lines
        self._as_planned: dict[str, Node] = {}
        self._share_past = self._drawn_share_past() if lines.program.applies(_SHARE_PAST) else _SHARE_PAST
        # The tokens and runs that are done stay done, so more of them make those a smaller share.
        done = first_of(PERCENT_DONE.typed * self._planned_over_drawn(RUNS * first_of(TOKENS_B, 1)), PERCENT_DONE)
        self._share_left = when(done > 0, larger(0, 1 - done / 100))
        days_left = first_of(
            ELAPSED_DAYS * first_of(1 - self._share_past, self._share_left),
            larger(0, ELAPSED_DAYS - _DAYS_SPENT),
            ELAPSED_DAYS,
        )
        self._step_pace = first_of(STEP_TIME_AGAINST_PLAN, self._planned(STEP_TIME_AGAINST_PLAN), 1)
        self.timing = _TIMING | {"days": days_left * self._step_pace}
        charges = [each for each in charges_of(lines.program) if each not in PAYMENTS]
        with_hours = [each for each in charges if "gpu_hours" in each.amounts[PLANNED]]

        def to_come(some: list[Charge], measure: str) -> Node:
            return sum((self._to_come(charge, measure) for charge in some), Const(0))

        self.sums = {
            COST: to_come(charges, "expense"),
            HOURS: first_of(to_come(with_hours, "gpu_hours"), 0),
            OF_HOURS: first_of(to_come(with_hours, "expense"), 0),
        }
        billed = first_of(to_come(with_hours, "billed_gpu_hours"), 0)
        if plan.ledger.billing_units:
            self.sums[UNITS] = first_of(billed * centres.UNITS_PER_GPU_HOUR, 0)
        if lines.program.applies(SPENT_COST):
            self.sums[COST] = first_of(when(~costs.IN_PRICED_POOL, self._left_to_pay()), self.sums[COST])
        self.sums |= {each.name: first_of(each, 0) for each in others if each.name != UNITS}
        for unit in plan.quota_check.table["quota_unit"].unique():
            asked = self.sums[COST] if unit == "cost" else billed * PER_BILLED_HOUR[unit]
            self.sums[CHARGED[unit].name] = first_of(asked, 0)
        lines = self._lines
        self.planned = self._with_planned(lines).values(self.sums)
        """With the plan's contingency."""
        contingency = costs.CONTINGENCY_PERCENT.typed.name
        if contingency in lines.frame:
            lines = lines.with_columns(lines.frame.select(contingency).clear(lines.frame.height))
        self.lines = self._with_planned(lines)
        """Without it."""

    def _with_planned(self, lines: Rows) -> Rows:
        return lines.with_columns(lines.values(self._as_planned)) if self._as_planned else lines

    def _planned(self, figure: Node) -> Node:
        """The figure as no draw changes it."""
        if not self._lines.program.applies(figure):
            return figure
        self._as_planned[name := f"as_planned.{len(self._as_planned)}"] = figure
        return Variable(name)

    def _drawn_share_past(self) -> Node:
        """Of a run under way that reports nothing. More work makes its past a smaller share, and more GPUs do not."""
        by_hours, by_days = self._planned_over_drawn(costs.TOTAL_GPU_HOURS), self._planned_over_drawn(ELAPSED_DAYS)
        share = _SHARE_PAST * clamp(by_days, smaller(1, by_hours), larger(1, by_hours))
        return when(~progress.HAS_RUN_ITS_DAYS, smaller(1, share))

    def _to_come(self, charge: Charge, measure: str) -> Node:
        whole, rest = charge.amounts[PLANNED][measure], charge.amounts[REMAINING][measure]
        if not self._plan.ledger.has_progress:
            return whole
        if not (charge.recurs or charge.kind in ONE_OFF_KINDS):
            rest = first_of(larger(0, rest + whole * (_SHARE_PAST - self._share_past)), rest)
        if not charge.recurs:
            of_work, one_off = (
                (Const(0), whole) if charge.kind in ONE_OFF_KINDS else (whole * self._step_pace, Const(0))
            )
            rest = self._at_its_pace(of_work, rest, rest, one_off)
            return first_of(self._rest_in_blocks(measure), rest) if charge is WORK else rest
        months = charge.months
        if months is STORAGE_MONTHS:
            # Progress may have changed the run's length, and a draw then changes what is left of that.
            longer = self._planned(_DAYS_LEFT) * (1 / self._planned_over_drawn(self.timing["days"]) - 1)
            stretch = stretch_of_run(DAYS_NOW + longer)
            whole, months = whole * stretch, months * stretch
        planned = self._planned(whole)
        share_past = when(~planned.equals(0), 1 - self._left_in_ledger(charge) / planned, 0)
        return whole * larger(0, 1 - share_past * self._planned_over_drawn(months))

    def _rest_in_blocks(self, measure: str) -> Node:
        """Of a run with a share done that is billed in blocks. Its work is scaled first, and then rounded up."""
        hours = self._at_its_pace(RUNS * BUSY_GPU_HOURS * self._step_pace, progress.REMAINING_GPU_HOURS, Const(None))
        has_pace, spent = given(progress.EXTRAPOLATED_HOURS), self._planned(progress.HOURS_SPENT)
        hours = when(has_pace, hours, when(~IS_OVER, progress.HOURS_IN_BLOCKS * self._share_left * self._step_pace))
        paid, cost = progress.billed(spent + hours, Const(False))
        paid_so_far, cost_so_far = progress.billed(spent, Const(False))
        rest = {"billed_gpu_hours": paid - paid_so_far, "expense": cost - cost_so_far}
        return when(given(costs.BILLING_BLOCK_DAYS), rest.get(measure, when(has_pace, hours, paid - spent)))

    def _left_to_pay(self) -> Node:
        """Of a line that has actuals. If a draw lengthens what recurs, no invoice covers the added time."""
        time = when(progress.IS_RECURRING, first_of(RUNNING_DAYS, MONTHS_OF_LINE), MONTHS_OF_LINE)
        of_time = when(progress.IS_RECURRING, when(~IS_OVER, progress.OF_TIME), RECURRING_COST)
        added = of_time * (1 - SHARE_NOT_INVOICED) * (1 - self._planned_over_drawn(time))
        at_its_pace = progress.NOT_INVOICED * (1 / self._planned_over_drawn(costs.TOTAL_GPU_HOURS) - 1)
        added = when(progress.IS_RECURRING & given(progress.EXTRAPOLATED_HOURS), at_its_pace, added)
        # More work makes the whole larger, but another price or rate leaves alone the share that is paid.
        work, paid = progress.COST_OF_WORK, self._planned(progress.PAID_FOR_WORK)
        of_compute = costs.COMPUTE_COST * (1 - self._planned_over_drawn(costs.NET_PRICE))
        of_fixed = FIXED_COST * (1 - self._planned_over_drawn(FIXED_COST.rate))
        at_planned_prices = work - first_of(of_compute, 0) - first_of(of_fixed, 0)
        is_open = ~progress.IS_RECURRING & ~IS_OVER & (at_planned_prices > 0) & (paid >= 0)
        rest = when(is_open, work * larger(0, 1 - paid / at_planned_prices), LEFT_TO_PAY)
        rest = when(progress.HAS_RUN_ITS_DAYS & ~progress.IS_RECURRING, self._planned(LEFT_TO_PAY), rest)
        of_hours = when(progress.IS_RECURRING, 0, first_of(costs.COMPUTE_COST, 0) + first_of(ELECTRICITY_COST, 0))
        at_pace = self._at_its_pace(of_hours, LEFT_TO_PAY - OWED_FOR_USAGE, Const(None), work - of_hours)
        rest = first_of(at_pace + self._planned(OWED_FOR_USAGE), rest)
        return rest + first_of(progress.NOT_INVOICED, 0) + first_of(added, 0)

    def _at_its_pace(self, whole: Node, rest: Node, without_pace: Node, one_off: Term = 0) -> Node:
        """A line's pace so far sets what is left of it, and a draw scales that as it scales the rest of the plan."""
        share_of_one_off = 1 - first_of(self._planned(PERCENT_DONE), PERCENT_DONE) / 100
        planned = self._planned(left := whole * self._share_left + one_off * share_of_one_off)
        return first_of(when(~planned.equals(0), self._planned(rest) * left / planned), without_pace)

    def _planned_over_drawn(self, figure: Node) -> Node:
        return first_of(when(figure > 0, self._planned(figure) / figure), 1)

    def _left_in_ledger(self, charge: Charge) -> Node:
        entries = self._plan.ledger.entries.filter(basis=REMAINING, kind=charge.kind)
        left = dict(entries.group_by("position").agg(pl.col("expense").sort().sum()).rows())
        column = pl.Series(f"left.{charge.kind}", [left.get(at, 0.0) for at in self._lines.frame["position"]])
        self._lines = self._lines.with_columns(column.to_frame())
        return Variable(column.name)
