"""Which edits a saved page can follow exactly with the formulas of one row. It leaves the rest to the command."""

import polars as pl

from trainbudget_batch.calculate.columns import NAME_IS_GENERATED, NAME_JOINT
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.tree import Const, Node, given, missing, when
from trainbudget_batch.model.defaults import HAS_OWN_DATES
from trainbudget_batch.model.fields import Input, Number, Text, Topic
from trainbudget_batch.model.gpus import hardware
from trainbudget_batch.model.money import costs
from trainbudget_batch.model.money.price_changes import OF_POOL
from trainbudget_batch.model.money.storage import STORAGE_GB
from trainbudget_batch.model.registry import INPUTS, cleared_by
from trainbudget_batch.model.sizing.base_model import BASE_MODEL
from trainbudget_batch.model.speed import compute, forecast
from trainbudget_batch.model.time import scheduled
from trainbudget_batch.model.time.deadlines import DEADLINE_DAYS, EARLIEST_START
from trainbudget_batch.model.work import flops, progress, workload
from trainbudget_batch.model.work.allocation import AFTER
from trainbudget_batch.read.fields.models import SIZED_BY_NAME
from trainbudget_batch.read.fields.overrides import field_name, is_relative, value_to_change
from trainbudget_batch.read.files.headers import SCENARIO_HEADERS
from trainbudget_batch.resolve.names import value_name
from trainbudget_batch.results.batch import Results

_ALWAYS_OFFERED: dict[Input, Node] = {
    **dict.fromkeys((costs.PRICE_PER_GPU_HOUR, costs.CONTINGENCY_PERCENT), Const(True)),
    **dict.fromkeys((hardware.GPU_COUNT, compute.MFU_PERCENT, workload.TOKENS_B), workload.HAS_MODEL),
}
"""A page offers these beside the file's own inputs, if the condition can hold."""
_SIZES = (BASE_MODEL, workload.PARAMETERS_B, workload.ACTIVE_PARAMETERS_B, workload.ARCHITECTURE)


def editable_inputs(results: Results) -> list[Input]:
    program, checked = results.program, results.checked
    offered = [field for field, condition in _ALWAYS_OFFERED.items() if program.can_hold(condition)]
    stated = {*checked.inputs, *(each.field for each in checked.assumptions)}
    fields = dict.fromkeys([*offered, *(field for field in INPUTS if field in stated)])
    return [field for field in fields if not isinstance(field, Text) or field.names_from in program.tables]


def from_schedule(results: Results) -> dict[str, Node]:
    """The columns that the schedule and the ledger give the rows, each with the rows in which an edit may change it."""
    file, plan = results.file, results.plan
    added = sorted(results.program.columns - file.scenarios.program.columns)
    rows: dict[str, Node] = dict.fromkeys(added, Const(True))
    if plan and plan.placing:
        setting, pools = plan.setting, results.program.tables["pools"]
        is_tracked = Const(setting.as_of is not None or file.usage is not None)
        all_may_wait = is_tracked | Const(bool(setting.approved or setting.options.enforce_quotas))
        has_nodes = Const(pools[hardware.GPUS_PER_NODE.name].count() > 0)
        has_progress = Const(plan.ledger.has_progress)
        is_monthly = progress.IS_RECURRING | given(workload.MONTHLY_COST)
        may_move = given(AFTER) | ~workload.IS_MONEY_ONLY | given(progress.STARTED)
        only_in: dict[Node, Node] = {
            **dict.fromkeys(scheduled.FROM_ACTUALS, Const(bool(file.actuals))),
            scheduled.START_DAY: all_may_wait | given(AFTER) | (Const(pools.height > 0) & ~workload.IS_MONEY_ONLY),
            scheduled.READY_DAY: given(AFTER),
            scheduled.PLAN_END_DAY: missing(DEADLINE_DAYS),
            scheduled.PERCENT_ELAPSED: is_tracked,
            scheduled.START_NOW: has_progress & is_monthly & may_move,
            scheduled.PLAN_END_NOW: has_progress & missing(DEADLINE_DAYS),
            scheduled.DAYS_NOW: has_progress & given(STORAGE_GB) & ~workload.IS_MONEY_ONLY,
            scheduled.HOURS_AHEAD: is_tracked
            & costs.IN_PRICED_POOL
            & (given(progress.PERCENT_DONE) | progress.IS_OVER),
            scheduled.GPUS_GIVEN: has_nodes & missing(hardware.GPUS_PER_NODE) & given(hardware.GPU_COUNT),
        }
        rows |= {each.name: only_in.get(each, Const(True)) for each in scheduled.FROM_SCHEDULE}
    return {name: condition for name, condition in rows.items() if condition is not Const(False)}


def moving_others(results: Results) -> list[Node]:
    """A row's figures that reach beyond it. Forecasts learn from finished rows, and dates make a file a plan."""
    program, work = results.program, workload.RUNS * flops.FLOPS / hardware.PEAK_TFLOPS
    learns = program.can_hold(compute.IS_AUTO | given(forecast.MFU_BASIS.typed))
    traits = (work, forecast.LIKE_METHOD, forecast.FORECAST_MFU, *forecast.HISTORY_TRAITS.values()) if learns else ()
    learnt = filter(program.applies, (when(progress.STATUS.typed.equals("done"), each) for each in traits))
    return [*learnt, *([HAS_OWN_DATES] if not results.plan and program.can_hold(HAS_OWN_DATES) else [])]


class FollowedEdits:
    def __init__(self, results: Results, program: Program, positions: pl.Series) -> None:
        """`program` has the editable inputs as columns."""
        self._results, self._program = results, program
        self.in_names = self._in_names(positions)
        """The inputs whose values the scenarios' names are made of."""
        self.has_changes = False
        """Whether the report was made with a relative --set."""
        # The earliest date of any row may be the start of the plan.
        self._unfollowed = {*EARLIEST_START.members, *(field for field in INPUTS if field.topic is Topic.PROGRESS)}
        self._add_inputs_of_overrides()
        if SIZED_BY_NAME in results.checked.grid.axis_of:
            self._unfollowed.update(_SIZES)
        if program.applies(hardware.PEAK_TFLOPS.typed) or program.applies(hardware.GPU_MEMORY_GB.typed):
            self._unfollowed.add(hardware.GPU)
        if any(program.applies(each.typed) for each in hardware.GIVEN_BY_CENTRE):
            self._unfollowed.add(hardware.CENTRE)
        # A logged step time stays beside the planned speed, where the page would clear one of them.
        if program.can_hold(compute.HAS_BEGUN & given(compute.SECONDS_PER_STEP.typed)):
            self._unfollowed.update(compute.SPEED.members)
        if moving_others(results) and len(positions) < results.size:
            self._unfollowed.update(INPUTS)

    def kinds(self, field: Input) -> list[str]:
        """Of `value` and `change`, which are for every scenario, and `row`, which is either for one scenario."""
        results, alike = self._results, {field, *cleared_by(field)}
        compared = results.file.grouping.compare_by
        is_compared = compared is not None and SCENARIO_HEADERS.field_of(compared.name) in alike
        is_axis = any(results.checked.grid.axis_of.get(each.typed.name) or each in self.in_names for each in alike)
        # Which currency a typed amount is in rests on its row and on the defaults.
        may_be_foreign = bool(field.currency and results.file.currencies.rates)
        # A value for all takes the place of an axis, or chooses an option. A price for all reaches the pools.
        reaches_pools = results.has_priced_pools and any(way.name == field.name for way in OF_POOL)
        stops = {
            "value": is_axis or is_compared or may_be_foreign or reaches_pools,
            "change": reaches_pools,
            "row": is_compared or may_be_foreign,
        }
        return [] if field in self._unfollowed else [kind for kind, is_stopped in stops.items() if not is_stopped]

    def may_mend(self, field: Input) -> bool:
        """Whether an edit may make an invalid scenario valid, which the page does not hold."""
        checked, alike = self._results.checked, {field, *cleared_by(field)}
        under_errors = self._program.leaves(checked.invalid)
        is_at_fault = any(f.typed.name in under_errors or f.is_bad.name in checked.typed_columns for f in alike)
        return not self._results.complete and (is_at_fault or not isinstance(field, Number))

    def _in_names(self, positions: pl.Series) -> list[Input]:
        checked = self._results.checked
        rows = checked.rows(positions, {}, [NAME_IS_GENERATED, *checked.typed_columns])
        rows = rows if len(checked.name_pieces) > 1 else rows.filter(NAME_IS_GENERATED)
        pieces = pl.col("name").str.split(NAME_JOINT)
        holds = (pieces.list.contains(value_name(f, pl.col(f.typed.name))).any().alias(f.name) for f in checked.inputs)
        found = rows.select(holds)
        return [field for field in checked.inputs if found[field.name][0]]

    def _add_inputs_of_overrides(self) -> None:
        """The report's own --set options are in its rows already, and the command would apply some after an edit."""
        for key, value in self._results.file.options.overrides.items():
            if not isinstance(field := SCENARIO_HEADERS.field_of(field_name(key.rpartition(".")[2])), Input):
                continue
            self._unfollowed |= cleared_by(field) | ({field} if key != field.name else set())
            if is_relative(key, value):
                self.has_changes, alike = True, (field, *cleared_by(field))
                start = self._program.with_columns(*(each.typed.name for each in alike)).leaves(value_to_change(field))
                self._unfollowed |= {field, *(each for each in INPUTS if each.typed.name in start)}
