"""The columns that a plan adds to Scenarios: what each row posts, and what its place in the ledger rests on."""

from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.formula.tree import Const, Node, Type, Variable, any_of, first_of, given, missing, one_if, when
from trainbudget_batch.ledger.entries import ACTUAL, PLANNED, REMAINING
from trainbudget_batch.ledger.ledger import TOTALS
from trainbudget_batch.ledger.lines import LINE_SUMS, TRAITS, amount_column
from trainbudget_batch.model.fields import Field, Step
from trainbudget_batch.model.money import costs
from trainbudget_batch.model.money.charges import FOR_POOL, PAID, charges_of
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.model.time.scheduled import IS_ON_TIME, PLAN_END_DAY, START_DAY
from trainbudget_batch.model.work import progress
from trainbudget_batch.model.work.allocation import AFTER
from trainbudget_batch.model.work.lines import HAS_OWN_COUNT
from trainbudget_batch.model.work.progress import MONEY_PAID, SPENT_COST, SPENT_GPU_HOURS
from trainbudget_batch.model.work.workload import IS_MONEY_ONLY
from trainbudget_batch.output.workbook.held import HeldValues, row_flag
from trainbudget_batch.results.batch import Results

if TYPE_CHECKING:
    from trainbudget_batch.ledger.budget import Budget
    from trainbudget_batch.ledger.plan import Plan

_IN_POOL = Variable("kept.in_pool", Type.FLAG)
_MONEY = ("compute_cost", "monthly_cost", "planned.cost", "charged.cost")
"""Of what the schedule reads of a row, these count only where a quota of money binds."""
_SIZES = (
    "gpu", "gpu_count", "gpus_per_node", "stated_gpus_per_node", "gpus_held", "peak_tflops", "total_gpu_hours",
    "node_hours", "remaining_gpu_hours", "gpu_hours_spent", "planned.gpu_hours", "charged.gpu_hours",
    "planned.node_hours", "charged.node_hours", "planned.units", "charged.units", "billed_node_size",
)  # fmt: skip
_RUNS = ("runs", "places", "lanes")
"""These move nothing for GPUs that are rented as they are needed."""
_SHARES = ("share_paid", *FOR_POOL)
"""The formulas follow these."""
_ZERO = 1e-6


def money_binds(results: Results) -> bool:
    """Whether the schedule keeps within a quota of money."""
    is_enforced = results.plan and results.plan.setting.options.enforce_quotas
    return bool(is_enforced and results.file.own_tables["quotas"]["cost"].count())


class Posting:
    def __init__(self, results: Results, held: HeldValues) -> None:
        self._results, self._held, self._program, plan = results, held, held.program, results.plan
        self.sums: dict[str, tuple[Variable, bool]] = {}
        """The column of each figure that the ledger sums, and whether the sum needs that of every row."""
        self.prices: dict[str, Variable] = {}
        """The columns that the ledger's entries are priced by. Empty unless the Budget can follow edits."""
        self.check: Step | None = None
        self.budget: Budget | None = None
        if plan is None:
            return
        setting, lines = plan.setting, plan.ledger.lines
        is_placed = bool(setting.pools or setting.calendar.start or setting.as_of is not None)
        self.budget = results.best.budget if is_placed and results.ranked else None
        takes_nodes = setting.pools and lines.filter(pl.col("total_gpu_hours") > 0)["gpus_per_node"].has_nulls()
        may_wait = setting.pools or setting.options.enforce_quotas or self._program.applies(AFTER)
        given_by_it = {each.name for each in ((PLAN_END_DAY, START_DAY, IS_ON_TIME) if may_wait else (PLAN_END_DAY,))}
        leaves = self._program.with_columns(*given_by_it).leaves
        is_read = given_by_it & (leaves(TOTAL_COST) | leaves(progress.MEETS_DEADLINE))
        rests_on_schedule = bool(self.budget or takes_nodes or is_read or setting.as_of is not None)
        if results.selection.drops_rows or (rests_on_schedule and lines.height > limits.BUDGET_LINES):
            return
        self.sums = dict(self._sums(plan))
        if rests_on_schedule:
            edits = [*self._moves(plan), *(self._new_entries(self.budget) if self.budget else ())]
            self.check = row_flag("schedule", any_of(*edits))

    def _sums(self, plan: "Plan") -> Iterator[tuple[str, tuple[Variable, bool]]]:
        sums = dict(LINE_SUMS)
        for name in [name for name in TOTALS if name in plan.ledger.summed and name not in sums]:
            bases, measure = TOTALS[name]
            amounts = [charge.amounts[basis].get(measure) for charge in charges_of(self._program) for basis in bases]
            sums[name] = sum((each for each in amounts if each is not None), Const(0)), True
        for name, (node, needs_all) in sums.items():
            if name not in ("late", "valid"):
                yield name, (node if isinstance(node, Field) else Variable(f"sum.{name}", definition=node), needs_all)

    def _moves(self, plan: "Plan") -> Iterator[Node]:
        """The conditions under which an edit may move a row in time, or change what its pool holds."""
        from trainbudget_batch.schedule.requests import SCHEDULE_INPUTS

        held, options, grouping = self._held, plan.setting.options, plan.file.grouping
        in_pools = (each.ledger.lines.filter(each.setting.needs_pool(each.pool_list)) for each in self._results.ranked)
        held.from_ledger[_IN_POOL] = pl.col("position").is_in([at for lines in in_pools for at in lines["position"]])
        held.columns |= {HAS_OWN_COUNT: HAS_OWN_COUNT} if HAS_OWN_COUNT.name in self._program.columns else {}
        is_bound = any_of(_IN_POOL, SPENT_GPU_HOURS > 0, Const(bool(options.enforce_quotas or plan.file.usage)))
        is_replanned = Const(options.approved is not None or plan.setting.as_of is not None)
        counts = dict.fromkeys(_MONEY, Const(money_binds(self._results))) | dict.fromkeys(_SIZES, is_bound)
        counts |= dict.fromkeys(_RUNS, any_of(is_bound, is_replanned, given(costs.BILLING_BLOCK_DAYS)))
        # Whether a row meets its deadline follows from the others, and is held from the schedule.
        counts |= dict.fromkeys((*_SHARES, "meets_deadline"), Const(False))
        counts["gpu"] = Const(bool(plan.setting.pools)) | is_bound
        keys = {f"by.{key.name}": key for key in grouping.group_by[:1]} | {"option": grouping.compare_by}
        # The sheet has a row's name only as a whole, and that has a check of its own.
        grouped_by = {name: key.column for name, key in keys.items() if key and not key.is_part_of_name}
        placed_by = SCHEDULE_INPUTS | TRAITS | grouped_by
        placed_by["billed_days"] = when(given(costs.BILLING_BLOCK_DAYS), costs.TOTAL_GPU_HOURS / costs.GPUS_HELD)
        for charge in charges_of(self._program):
            placed_by |= {f"{charge.kind}.months": charge.months, f"{charge.kind}.by_month": charge.by_month}
        for name, node in placed_by.items():
            if held.program.can_hold(applies := counts.get(name, Const(True))):
                yield applies & held.has_changed(name, node)

    def _new_entries(self, budget: "Budget") -> Iterator[Node]:
        """Names the prices, and gives the conditions under which an edit needs entries that the ledger lacks."""
        bases = (PLANNED, ACTUAL, REMAINING) if budget.option.ledger.has_progress else (PLANNED,)
        for charge, basis in product(charges_of(self._program), bases):
            name = amount_column(charge, basis, "expense")
            self.prices[name] = amount = Variable(name, definition=charge.amounts[basis]["expense"])
            if charge is not PAID:
                # An amount of 0 has no entries, so its months are not known. Any other may become 0, or keep its sign.
                sign = when(missing(amount), 2, when(amount > _ZERO, 1, when(amount < -_ZERO, -1, 0)))
                then = self._held.keep(name, sign)
                yield ~sign.equals(then) & ~(sign.equals(0) & (then < 2))
        if self._program.applies(MONEY_PAID):
            from trainbudget_batch.output.workbook import part_paid

            shares = {name: TRAITS[name] for name in _SHARES} | part_paid.FIGURES
            shares |= {"of_time": progress.OF_TIME, "typed_as_spent": first_of(SPENT_COST.own, 0)}
            self.prices |= {name: Variable(name, definition=node) for name, node in shares.items()}
            self._held.from_ledger[part_paid.SHARE_DUE] = part_paid.shares_due(budget)
            if budget.option.as_of is None:
                share = progress.SHARE_PAID
                yield self._held.has_changed("share_paid", when(IS_MONEY_ONLY, one_if(share > 0), share))
