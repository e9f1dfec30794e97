"""The columns that a plan adds to Scenarios: what each row posts, and what its place in the ledger rests on."""

from collections.abc import Iterator

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.tree import Const, Node, Type, Variable, absolute, any_of, given, missing, when
from trainbudget_batch.ledger.budget import Budget
from trainbudget_batch.ledger.entries import ACTUAL, END, PLANNED, REMAINING, START
from trainbudget_batch.ledger.ledger import TOTALS
from trainbudget_batch.ledger.lines import LINE_SUMS, TRAITS, amount_column
from trainbudget_batch.ledger.plan import Plan
from trainbudget_batch.model.fields import Field, Step
from trainbudget_batch.model.money import costs
from trainbudget_batch.model.money.charges import PAID, charges_of
from trainbudget_batch.model.money.paid import OF_TIME
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.model.time.scheduled import SHARE_NOT_INVOICED
from trainbudget_batch.model.work.lines import HAS_OWN_COUNT
from trainbudget_batch.model.work.progress import SPENT_COST, SPENT_GPU_HOURS
from trainbudget_batch.output.workbook.held import HeldValues, row_flag
from trainbudget_batch.results.batch import Results
from trainbudget_batch.schedule.rows import SCHEDULE_INPUTS

_IN_POOL, _IS_PART_DUE = (Variable(f"kept.{name}", Type.FLAG) for name in ("in_pool", "is_part_due"))
_MONEY = ("compute_cost", "monthly_cost", "planned.cost", "charged.cost")
"""Of what the schedule reads of a row, these count only where a quota of money binds."""
_SIZES = (
    "gpu", "gpu_count", "gpus_per_node", "stated_gpus_per_node", "gpus_held", "peak_tflops", "total_gpu_hours",
    "node_hours", "remaining_gpu_hours", "gpu_hours_spent", "planned.gpu_hours", "charged.gpu_hours",
    "planned.node_hours", "charged.node_hours", "planned.units", "charged.units", "billed_node_size",
)  # fmt: skip
_RUNS = ("runs", "places", "lanes")
"""These move nothing for GPUs that are rented as they are needed."""
_ZERO = 1e-6


class Posting:
    def __init__(self, results: Results, program: Program, held: HeldValues) -> None:
        self._results, self._program, plan = results, program, results.plan
        self.sums: dict[str, tuple[Variable, bool]] = {}
        """The column of each figure that the ledger sums, and whether the sum needs that of every row."""
        self.amounts: dict[str, Variable] = {}
        """The columns that the ledger's entries are priced by."""
        self.check: Step | None = None
        self.budget, self.is_live = None, False
        """Whether the plan's totals can follow edits."""
        if plan is None:
            return
        setting, lines = plan.setting, plan.ledger.lines
        is_placed = bool(setting.pools or setting.calendar.start or setting.as_of is not None)
        self.budget = Budget.of(results.ranked[0]) if is_placed and results.ranked else None
        takes_nodes = setting.pools and lines.filter(pl.col("total_gpu_hours") > 0)["gpus_per_node"].has_nulls()
        rests_on_schedule = bool(self.budget or takes_nodes or setting.as_of is not None)
        self.is_live = not (results.selection.drops_rows or (rests_on_schedule and lines.height > limits.BUDGET_LINES))
        if self.is_live:
            self.sums = dict(self._sums(plan))
        if self.is_live and rests_on_schedule:
            self.check = row_flag("schedule_check", "Check of the schedule", any_of(*self._moves(plan, held)))

    def _sums(self, plan: Plan) -> Iterator[tuple[str, tuple[Variable, bool]]]:
        sums = dict(LINE_SUMS)
        for name in [name for name in TOTALS if name in plan.ledger.summed and name not in sums]:
            bases, measure = TOTALS[name]
            amounts = [charge.amounts[basis].get(measure) for charge in charges_of(self._program) for basis in bases]
            sums[name] = sum((each for each in amounts if each is not None), Const(0)), True
        for name, (node, needs_all) in sums.items():
            if name not in ("late", "valid"):
                yield name, (node if isinstance(node, Field) else Variable(f"sum.{name}", definition=node), needs_all)

    def _moves(self, plan: Plan, held: HeldValues) -> Iterator[Node]:
        """The conditions under which an edit may move a row in time, or change what its pool holds."""
        options, grouping = plan.setting.options, plan.file.grouping
        is_bound = any_of(_IN_POOL, SPENT_GPU_HOURS > 0, Const(bool(options.enforce_quotas or plan.file.usage)))
        is_replanned = Const(options.approved is not None or plan.setting.as_of is not None)
        binds_money = options.enforce_quotas and plan.file.own_tables["quotas"]["cost"].count() > 0
        counts = dict.fromkeys(_MONEY, Const(binds_money)) | dict.fromkeys(_SIZES, is_bound)
        counts |= dict.fromkeys(_RUNS, any_of(is_bound, is_replanned, given(costs.BILLING_BLOCK_DAYS)))
        counts["share_paid"] = _IS_PART_DUE
        # Whether a row meets its deadline follows from the others, and is held from the schedule.
        counts |= {"meets_deadline": Const(False), "gpu": Const(bool(plan.setting.pools)) | is_bound}
        placed_by = SCHEDULE_INPUTS | TRAITS | {f"by.{key.name}": key.column for key in grouping.group_by[:1]}
        placed_by |= {"option": grouping.compare_by.column} if grouping.compare_by else {}
        placed_by["billed_days"] = when(given(costs.BILLING_BLOCK_DAYS), costs.TOTAL_GPU_HOURS / costs.GPUS_HELD)
        # What a row in a priced pool was paid counts towards the commitment, up to what the pool charges it.
        is_credited = costs.IN_PRICED_POOL & given(SPENT_COST)
        placed_by |= {
            f"credited.{each.name}": when(is_credited, each) for each in (costs.COMPUTE_COST, TOTAL_COST, SPENT_COST)
        }
        for charge in charges_of(self._program):
            if charge.recurs:
                # The share that is not invoiced is held for the whole row, so it rests on the mix of the row's charges.
                mix = charge.amounts[PLANNED]["expense"] / when(absolute(OF_TIME) > 0, OF_TIME)
                placed_by[f"{charge.kind}.mix"] = when(given(SHARE_NOT_INVOICED), mix)
            placed_by |= {f"{charge.kind}.months": charge.months, f"{charge.kind}.by_month": charge.by_month}
            for basis in (PLANNED, *(ACTUAL, REMAINING) * plan.ledger.has_progress) if self.budget else ():
                name = amount_column(charge, basis, "expense")
                self.amounts[name] = Variable(name, definition=charge.amounts[basis]["expense"])
                # An amount of 0 has no entries, so its months are not known. Any other may become 0, or keep its sign.
                amount = self.amounts[name]
                sign = when(missing(amount), 2, when(amount > _ZERO, 1, when(amount < -_ZERO, -1, 0)))
                then = held.keep(name, sign)
                yield ~sign.equals(then) & ~(sign.equals(0) & (then < 2))
        held.columns |= dict.fromkeys((_IN_POOL, _IS_PART_DUE)[: 1 + self._program.applies(SPENT_COST)], Const(False))
        held.columns |= {HAS_OWN_COUNT: HAS_OWN_COUNT} if HAS_OWN_COUNT.name in self._program.columns else {}
        for name, node in placed_by.items():
            if held.program.can_hold(applies := counts.get(name, Const(True))):
                yield applies & held.has_changed(name, node)

    def add_to(self, rows: pl.DataFrame) -> pl.DataFrame:
        """With what only the ledger knows of a row."""
        if not (self.check and (plan := self._results.plan)):
            return rows
        in_pools = (each.ledger.lines.filter(each.setting.needs_pool(each.pool_list)) for each in self._results.ranked)
        # How much of an unpaid rest is overdue depends on the share that was paid.
        today, rest = plan.setting.as_of, plan.ledger.entries.filter(kind=PAID.kind, basis=REMAINING)
        rest = rest.group_by("position").agg(START.min(), END.max())
        part_due = plan.ledger.lines if today is None else rest.filter(today >= START, today < END)
        flags = {_IN_POOL: pl.concat(in_pools), _IS_PART_DUE: part_due}
        return rows.with_columns(
            pl.col("position").is_in(own["position"].implode()).alias(flag.name) for flag, own in flags.items()
        )
