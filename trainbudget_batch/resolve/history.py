"""A team's finished runs, which pull the forecast towards its own results."""

from dataclasses import dataclass, replace

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.calculate.checked import Checked
from trainbudget_batch.calculate.columns import NAME_JOINT
from trainbudget_batch.formula.candidates import SweepCalculation
from trainbudget_batch.formula.sweep import Sweep
from trainbudget_batch.formula.tree import Const, Node, Value, Variable, given, missing
from trainbudget_batch.model.fields import Field, Topic
from trainbudget_batch.model.gpus import hardware
from trainbudget_batch.model.registry import INPUTS, IS_INVALID, RULES
from trainbudget_batch.model.speed import compute, forecast
from trainbudget_batch.model.speed.forecast import LIKE_METHOD, LOWEST_MFU
from trainbudget_batch.model.tables import ACTUAL_GPU_HOURS, ACTUAL_MFU_PERCENT, FORECAST_ERROR_PERCENT, RESIDUAL
from trainbudget_batch.model.work import workload
from trainbudget_batch.model.work.methods import METHOD
from trainbudget_batch.model.work.progress import PERCENT_DONE, SPENT_GPU_HOURS, STATUS, USEFUL_HOURS_SO_FAR
from trainbudget_batch.read.fields.parts import Part
from trainbudget_batch.read.files.document import Document
from trainbudget_batch.resolve.grid import Surroundings, check
from trainbudget_batch.resolve.layers import with_defaults

_OF_A_RUN = (field for field in INPUTS if field.topic in (Topic.WORKLOAD, Topic.HARDWARE, Topic.REFERENCE))
_FIELDS = (*_OF_A_RUN, workload.STEPS, hardware.NODES, ACTUAL_GPU_HOURS)
# What was planned for a finished run is its own to say.
_PLANNED = (workload.RUNS, workload.FIXED_GPU_HOURS, workload.DURATION_DAYS)
_NO_DEFAULT = (*_PLANNED, compute.MFU_PERCENT, compute.TOKENS_PER_SECOND_PER_GPU)
_IS_POSSIBLE = (ACTUAL_MFU_PERCENT >= LOWEST_MFU) & (ACTUAL_MFU_PERCENT <= 100 + 1e-9)
_RULES = (
    *(rule for rule in RULES if rule.severity == "error" and rule.field in _FIELDS),
    ACTUAL_GPU_HOURS.error(missing(ACTUAL_GPU_HOURS), "A finished run needs its hours. Give actual_gpu_hours."),
    workload.FIXED_GPU_HOURS.error(workload.IS_FIXED, "Work with no model has no MFU. Take it out of the history."),
    ACTUAL_GPU_HOURS.error(
        given(ACTUAL_MFU_PERCENT) & ~_IS_POSSIBLE,
        f"These hours would be an MFU of {ACTUAL_MFU_PERCENT} %, outside {LOWEST_MFU} to 100 %. "
        "Give the hours of all GPUs together.",
    ),
)
_OF_MODEL = (workload.PARAMETERS_B, workload.ACTIVE_PARAMETERS_B, workload.TOKENS_B)
_OF_HARDWARE = (hardware.GPU, hardware.PRECISION, hardware.GPU_COUNT, compute.MFU_PERCENT)
_SHOWN = (*_OF_MODEL, *_OF_HARDWARE, ACTUAL_GPU_HOURS, ACTUAL_MFU_PERCENT, FORECAST_ERROR_PERCENT)
_TRAITS = {**forecast.HISTORY_TRAITS, LIKE_METHOD.name: LIKE_METHOD, "residual": RESIDUAL}
_COLUMNS: dict[str, Node] = {
    **{f"shown.{field.name}": field.typed if field is compute.MFU_PERCENT else field for field in (METHOD, *_SHOWN)},
    **{f"trait.{name}": node for name, node in _TRAITS.items()},
}


@dataclass(frozen=True)
class History:
    checked: Checked | None
    """The table history, if the file has one."""
    rows: pl.DataFrame
    """Each valid run's `name`, what is shown of it, and the traits that the forecast reads."""
    has_methods: bool

    @property
    def fields(self) -> tuple[Field, ...]:
        return (METHOD, *_SHOWN) if self.has_methods else _SHOWN

    @property
    def runs(self) -> pl.DataFrame:
        return self.rows.select("name", **{field.name: f"shown.{field.name}" for field in self.fields})

    def added_to(self, around: Surroundings) -> Surroundings:
        traits = self.rows.select("name", **{name: f"trait.{name}" for name in _TRAITS})
        facts: dict[str, Value] = {forecast.HISTORY_HAS_METHODS.name: self.has_methods}
        for method, variance, count in traits.group_by(LIKE_METHOD.name).agg(pl.var("residual"), pl.len()).rows():
            facts[forecast.HISTORY_SCATTERS[method].name] = forecast.history_scatter(variance, count)
        return around.knowing(facts, history=traits if self.has_methods else traits.drop(LIKE_METHOD.name))


def read_history(part: Part, defaults: Part, of_file: Surroundings, document: Document) -> History:
    if part.size > limits.HISTORY_RUNS:
        raise document.error(f"The history is over the limit of {limits.HISTORY_RUNS} runs. Keep the recent ones.")
    part.labels |= {field.name: cells["text"] for field, cells in part.cells.items() if field not in _FIELDS}
    part.cells = {field: cells for field, cells in part.cells.items() if field in _FIELDS}
    part.own = {field: cells for field, cells in part.cells.items() if field is not ACTUAL_GPU_HOURS}
    usable = {field: cells for field, cells in defaults.cells.items() if field in _FIELDS and field not in _NO_DEFAULT}
    if hardware.GPU in part.cells:
        usable.pop(hardware.CENTRE, None)
    around = Surroundings(
        {hardware.GPU_OF_ALL_POOLS.name: of_file.facts[hardware.GPU_OF_ALL_POOLS.name]},
        {**of_file.tables, "pools": of_file.tables["pools"].clear()},
        may_be_blank=[field.name for field in _FIELDS if field is not hardware.GPU],
    )
    parts = with_defaults([part], replace(defaults, cells=usable), around)
    checked = check(parts, around, (*_RULES, *hardware.ASSUMPTIONS), _FIELDS)
    if checked.assumptions:
        document.notes.append(f"The history names no GPU, so its runs are taken to be on {hardware.ASSUMED_GPU}.")
    # No scenario is invalid for a bad finished run.
    left_out = pl.when(severity="error").then(pl.lit(" This run is left out of the forecast.")).fill_null("")
    problems = checked.problems.with_columns(pl.col("message") + left_out, severity=pl.lit("warning"))
    rows = checked.valid_rows(_COLUMNS).drop("position")
    return History(replace(checked, problems=problems), rows, METHOD in checked.inputs)


def with_done_rows(history: History | None, scenarios: Checked, option: Variable | None) -> History | None:
    """Adds each done scenario whose spent hours give a possible MFU, unless the table has a run of its name."""
    if not len(done := _done_positions(scenarios, option)):
        return history
    shown = tuple(Variable(name, node.type, node) for name, node in _COLUMNS.items())
    sweep = Sweep(over={ACTUAL_GPU_HOURS: (USEFUL_HOURS_SO_FAR,)}, where=_IS_POSSIBLE, show=shown)
    calculation = SweepCalculation(scenarios.program, sweep)
    own = scenarios.rows(done.tail(limits.HISTORY_RUNS), {}, calculation.needs)
    rows, has_methods = calculation.run(own, keep=("name",)).select("name", *_COLUMNS), METHOD in scenarios.inputs
    if history is None:
        return History(None, rows, has_methods) if rows.height else None
    rows = pl.concat([history.rows, rows.join(history.rows, on="name", how="anti", maintain_order="left")])
    return History(history.checked, rows, has_methods or history.has_methods) if rows.height else history


def _done_positions(scenarios: Checked, option: Variable | None) -> pl.Series:
    """The valid rows that finished their whole run. A run that several options or axes repeat counts once."""
    # A run that was ended early took its hours for only a part of its tokens.
    is_whole = ~((PERCENT_DONE > 0) & (PERCENT_DONE < 100 - 1e-9))
    is_done = STATUS.typed.equals("done") & (SPENT_GPU_HOURS > 0) & workload.HAS_MODEL & ~workload.IS_FIXED & is_whole
    chunks = scenarios.scan_valid({"done": is_done}, "Reading the history")
    done = pl.concat(chunk.filter("done")["position"] for chunk in chunks)
    run = {field.name: field for field in (SPENT_GPU_HOURS, workload.PARAMETERS_B, workload.TOKENS_B)}
    rows = scenarios.rows(done, {**run, "invalid": IS_INVALID, "option": option or Const(0)}).filter(~pl.col("invalid"))
    # Two runs of one option may have the same figures. Without options, their listed names tell them apart.
    which = pl.int_range(pl.len()).over(*run, "option") if option else pl.col("name").str.split(NAME_JOINT).list.first()
    return rows.filter(pl.struct(*run, which=which).is_first_distinct())["position"]
