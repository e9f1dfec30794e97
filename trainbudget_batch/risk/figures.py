"""What a draw works out for each line: its hours and money that are still to come, and its length."""

from collections.abc import Iterable

import polars as pl

from trainbudget_batch.formula.sweep import choices_under
from trainbudget_batch.formula.tree import Const, Node, Variable, clamp, first_of, given, larger, smaller, when
from trainbudget_batch.ledger.entries import ACTUAL, PLANNED, REMAINING
from trainbudget_batch.ledger.plan import Plan
from trainbudget_batch.model.money import centres, charges, costs, storage
from trainbudget_batch.model.money.charges import ONE_OFF_KINDS, Charge
from trainbudget_batch.model.speed.compute import HAS_BEGUN, HOURS_PER_DAY, MEASURED_GPU_COUNT, STEP_TIME_AGAINST_PLAN
from trainbudget_batch.model.speed.forecast import FORECAST_MFU
from trainbudget_batch.model.time import scheduled
from trainbudget_batch.model.time.deadlines import DEADLINE_DAYS, EARLIEST_DAY
from trainbudget_batch.model.time.lost_time import BUSY_GPU_HOURS, ELAPSED_DAYS, RUNNING_DAYS, RUNNING_SHARE
from trainbudget_batch.model.time.scheduled import DAYS_NOW, PERCENT_ELAPSED
from trainbudget_batch.model.work import progress
from trainbudget_batch.model.work.progress import IS_OVER, MONEY_PAID, PERCENT_DONE, SPENT_COST, USEFUL_HOURS_SO_FAR
from trainbudget_batch.model.work.workload import DURATION_DAYS, FIXED_GPU_HOURS, IS_MONEY_ONLY, RUNS, TOKENS_B
from trainbudget_batch.risk.formulas import Rows
from trainbudget_batch.risk.targets import HAS_STARTED

COST, HOURS, UNITS, OF_HOURS = "total_cost", "total_gpu_hours", "billed_units", "cost_of_hours"
_HOURS_A_DAY = HOURS_PER_DAY * costs.GPUS_HELD * costs.PLACES * RUNNING_SHARE
_HAS_PACE = given(progress.EXTRAPOLATED_HOURS)
_DAYS_LEFT = first_of(
    when(_HAS_PACE | IS_OVER, progress.REMAINING_GPU_HOURS / _HOURS_A_DAY),
    larger(0, ELAPSED_DAYS - USEFUL_HOURS_SO_FAR / _HOURS_A_DAY),
    ELAPSED_DAYS * (1 - progress.SHARE_DONE),
)
TIMING: dict[str, Node] = {
    "days": _DAYS_LEFT,
    "running_share": RUNNING_SHARE,
    "places": costs.PLACES,
    "lanes": costs.RUNS_AT_ONCE,
    "gpus": costs.GPUS_HELD,
    "earliest": first_of(EARLIEST_DAY, 0),
    "deadline": DEADLINE_DAYS,
    "last_day": storage.LAST_DAY,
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
    for planned, now in ((scheduled.START_DAY, scheduled.START_NOW), (scheduled.PLAN_END_DAY, scheduled.PLAN_END_NOW)):
        if now.name in checked.program.columns:
            held |= {planned.name: first_of(now, planned), now.name: when(now < 0, now)}
    has_passed = IS_MONEY_ONLY & (EARLIEST_DAY < (plan.setting.as_of or 0))
    held[HAS_STARTED.name] = first_of(HAS_BEGUN | (PERCENT_ELAPSED > 0) | has_passed, False)
    frame = checked.rows(plan.ledger.lines.sort("name")["position"], held, checked.program.columns)
    # The ledger knows how much of each kind of cost is still to come.
    entries = plan.ledger.entries.filter(basis=REMAINING).with_columns(kind="left." + pl.col("kind"))
    left = entries.pivot("kind", index="position", values="expense", aggregate_function=pl.element().sort().sum())
    frame = frame.join(left, on="position", how="left", maintain_order="left")
    return Rows(checked.program.with_columns(*held, *left.columns[1:]), frame, frame["name"])


class Figures:
    """`sums` has the formulas that add up over the lines. They read the plan's own figures from further columns."""

    def __init__(self, plan: Plan, lines: Rows, others: Iterable[Variable]) -> None:
        self._plan, self._lines = plan, lines
        self._as_planned: dict[str, Node] = {}
        self._charges = [each for each in charges.charges_of(lines.program) if each not in charges.PAYMENTS]
        self.past = self._past() if plan.ledger.has_progress else {}
        """What progress tells the model's formulas, as each draw must say it for the past to stay as it was."""
        self._as_planned |= {each.name: each for each in self.past}
        with_hours = [each for each in self._charges if "gpu_hours" in each.amounts[PLANNED]]

        def to_come(some: list[Charge], measure: str) -> Node:
            return sum((self._to_come(charge, measure) for charge in some), Const(0))

        # A line's own payments take the place of its charges, but not of those for its hours in a priced pool.
        pays_itself = given(MONEY_PAID) & ~costs.IN_PRICED_POOL
        self.sums = {
            COST: when(pays_itself, self._left_to_pay(), to_come(self._charges, "expense")),
            HOURS: first_of(to_come(with_hours, "gpu_hours"), 0),
            OF_HOURS: first_of(when(~pays_itself, to_come(with_hours, "expense")), 0),
        }
        billed = first_of(to_come(with_hours, "billed_gpu_hours"), 0)
        if plan.ledger.billing_units:
            self.sums[UNITS] = first_of(billed * centres.UNITS_PER_GPU_HOUR, 0)
        self.sums |= {each.name: first_of(each, 0) for each in others if each.name != UNITS}
        for unit in plan.quota_check.table["quota_unit"].unique():
            asked = self.sums[COST] if unit == "cost" else billed * charges.PER_BILLED_HOUR[unit]
            self.sums[charges.CHARGED[unit].name] = first_of(asked, 0)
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
            return Const(None, figure.type)
        self._as_planned[name := f"as_planned.{len(self._as_planned)}"] = figure
        return Variable(name, figure.type)

    def _planned_over_drawn(self, figure: Node) -> Node:
        return first_of(when(~figure.equals(0), self._planned(figure) / figure), 1)

    def _past(self) -> dict[Variable, Node]:
        reports_one_run = RUNS.equals(1) & (progress.STATUS.equals("running") | IS_OVER)
        # Payments are put in the draw's prices, so that those change only what is left to pay.
        for_work = self._planned(progress.PAID_FOR_WORK)
        for_time = (self._planned(MONEY_PAID) - for_work) / self._planned_over_drawn(progress.OF_TIME_INVOICED)
        past: dict[Variable, Node] = {
            PERCENT_DONE: self._percent_done(),
            PERCENT_ELAPSED: self._percent_elapsed(),
            DAYS_NOW: self._planned(first_of(DAYS_NOW, when(reports_one_run, ELAPSED_DAYS)) - _DAYS_LEFT) + _DAYS_LEFT,
            MONEY_PAID: for_work * self._price_against_plan() + for_time,
        }
        return {each: past[each] for each in past if each is DAYS_NOW or self._lines.program.applies(each)}

    def _percent_done(self) -> Node:
        """What is done stays done, so more work makes it a smaller share. A pace so far beats typed hours or days."""
        has_spent = given(first_of(USEFUL_HOURS_SO_FAR, scheduled.INVOICED, SPENT_COST.typed))
        work = RUNS * first_of(TOKENS_B, when(~has_spent, first_of(DURATION_DAYS, FIXED_GPU_HOURS)), 1)
        return smaller(100, self._planned(PERCENT_DONE) * self._planned_over_drawn(work))

    def _percent_elapsed(self) -> Node:
        """More or slower work makes the days that have passed a smaller share. More GPUs for the same days do not."""
        pace, percent = first_of(STEP_TIME_AGAINST_PLAN, 1), self._planned(PERCENT_ELAPSED)
        by_hours, by_days = (self._planned_over_drawn(each * pace) for each in (RUNS * BUSY_GPU_HOURS, ELAPSED_DAYS))
        drawn = percent * clamp(by_days, smaller(1, by_hours), larger(1, by_hours))
        return when(percent > 100 - 1e-7, percent, smaller(100, drawn))

    def _to_come(self, charge: Charge, measure: str) -> Node:
        if not self._plan.ledger.has_progress:
            return charge.amounts[PLANNED][measure]
        if charge.recurs or charge.kind in ONE_OFF_KINDS:
            return self._left_of(charge, charge.quantity)
        rest = charge.amounts[REMAINING][measure]
        return first_of(self._rest_in_blocks(measure), rest) if charge is charges.WORK else rest

    def _left_of(self, charge: Charge, quantity: Node) -> Node:
        """More of it counts in full, and another price only for what the ledger has still to come."""
        planned = self._planned(whole := charge.amounts[ACTUAL]["expense"] + charge.amounts[REMAINING]["expense"])
        share_past = when(~planned.equals(0), 1 - first_of(Variable(f"left.{charge.kind}"), 0) / planned, 0)
        rest = whole * larger(0, 1 - share_past * self._planned_over_drawn(quantity))
        return rest if charge.recurs else when(self._planned(progress.HAS_ENDED), 0, rest)

    def _rest_in_blocks(self, measure: str) -> Node:
        """Of a run that reports only its share done. Its blocks go on from those that the plan has spent."""
        spent, left = self._planned(progress.HOURS_SPENT), progress.HOURS_IN_BLOCKS * (1 - PERCENT_DONE / 100)
        (paid, cost), (paid_so_far, cost_so_far) = (progress.billed(x, Const(False)) for x in (spent + left, spent))
        rest = {"gpu_hours": paid - spent, "billed_gpu_hours": paid - paid_so_far, "expense": cost - cost_so_far}
        return when((PERCENT_DONE > 0) & ~(IS_OVER | _HAS_PACE | given(USEFUL_HOURS_SO_FAR)), rest[measure])

    def _price_against_plan(self) -> Node:
        """Of what a line's payments pay for besides its time."""
        work = at_planned_prices = progress.COST_OF_WORK
        for charge in self._charges:
            cost = when(~_is_paid_by_time(charge), charge.amounts[PLANNED]["expense"])
            price = self._planned(when(~charge.quantity.equals(0), cost / charge.quantity))
            at_planned_prices -= first_of(cost - price * charge.quantity, 0)
        return first_of(when(~at_planned_prices.equals(0), work / at_planned_prices), 1)

    def _left_to_pay(self) -> Node:
        """Of a line that has actuals. What it owes for its usage so far is certain."""
        rest = progress.LEFT_TO_PAY - self._planned(progress.OWED_FOR_USAGE) * (self._price_against_plan() - 1)
        rest = when(self._planned(progress.HAS_ENDED), self._planned(progress.LEFT_TO_PAY), rest)
        held = first_of(
            when(_HAS_PACE, progress.GPU_HOURS_AT_COMPLETION), costs.priced_days(RUNNING_DAYS), RUNNING_DAYS
        )
        for each in self._charges:
            rest += when(_is_paid_by_time(each), self._left_of(each, each.quantity if each.recurs else held), 0)
        return rest


def _is_paid_by_time(charge: Charge) -> Node:
    """Whether invoices replace it only for the time that they cover."""
    recurs = Const(True) if charge.recurs else progress.IS_RECURRING & Const(charge.kind not in ONE_OFF_KINDS)
    return recurs & given(scheduled.SHARE_NOT_INVOICED)
