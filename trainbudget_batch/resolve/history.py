"""A team's finished runs, which pull the forecast towards its own results."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.calculate.columns import NAME_JOINT
from trainbudget_batch.calculate.grid import positions_from
from trainbudget_batch.formula.program import Program, Tables
from trainbudget_batch.formula.sweep import Sweep
from trainbudget_batch.formula.to_polars import SweepCalculation
from trainbudget_batch.formula.tree import Const, Node, Value, Variable, given, missing
from trainbudget_batch.model.fields import Field, Input, Topic
from trainbudget_batch.model.gpus import hardware
from trainbudget_batch.model.registry import INPUTS, IS_INVALID, RULES
from trainbudget_batch.model.speed import compute
from trainbudget_batch.model.speed.forecast import (
    HISTORY_HAS_METHODS,
    HISTORY_SCATTERS,
    HISTORY_TRAITS,
    LIKE_METHOD,
    LOWEST_MFU,
    history_scatter,
)
from trainbudget_batch.model.tables import ACTUAL_GPU_HOURS, ACTUAL_MFU_PERCENT, FORECAST_ERROR_PERCENT, RESIDUAL
from trainbudget_batch.model.work import flops, workload
from trainbudget_batch.model.work.methods import METHOD
from trainbudget_batch.model.work.progress import PERCENT_DONE, SPENT_GPU_HOURS, STATUS, USEFUL_HOURS_SO_FAR
from trainbudget_batch.problems import problem
from trainbudget_batch.read.fields.parts import ListedPart
from trainbudget_batch.read.fields.tables import gpu_of_all
from trainbudget_batch.read.files.document import Document
from trainbudget_batch.resolve.checked import Checked, check
from trainbudget_batch.resolve.defaults import with_defaults
from trainbudget_batch.resolve.layers import Surroundings

_FIELDS = (
    *(field for field in INPUTS if field.topic in (Topic.WORKLOAD, Topic.HARDWARE, Topic.REFERENCE)),
    workload.STEPS,
    hardware.NODES,
    ACTUAL_GPU_HOURS,
)
# What was planned for a finished run is its own to say.
_NO_DEFAULT = (
    workload.NAME,
    workload.RUNS,
    workload.FIXED_GPU_HOURS,
    workload.DURATION_DAYS,
    compute.MFU_PERCENT,
    compute.TOKENS_PER_SECOND_PER_GPU,
)
_RULES = (
    *(rule for rule in RULES if rule.severity == "error" and rule.field in _FIELDS),
    ACTUAL_GPU_HOURS.error(
        missing(ACTUAL_GPU_HOURS), "A finished run needs the hours that it took. Give actual_gpu_hours."
    ),
    workload.FIXED_GPU_HOURS.error(workload.IS_FIXED, "Work with no model has no MFU. Take it out of the history."),
    ACTUAL_GPU_HOURS.error(
        given(ACTUAL_MFU_PERCENT) & ((ACTUAL_MFU_PERCENT < LOWEST_MFU) | (ACTUAL_MFU_PERCENT > 100 + 1e-9)),
        f"These hours would be an MFU of {ACTUAL_MFU_PERCENT} %, outside {LOWEST_MFU} to 100 %. "
        "Give the hours of all GPUs together.",
    ),
)
SHOWN = (
    workload.PARAMETERS_B, workload.ACTIVE_PARAMETERS_B, workload.TOKENS_B, hardware.GPU, hardware.PRECISION,
    hardware.GPU_COUNT, compute.MFU_PERCENT, ACTUAL_GPU_HOURS, ACTUAL_MFU_PERCENT, FORECAST_ERROR_PERCENT,
)  # fmt: skip

_COLUMNS: dict[str, Node] = {
    **{f"shown.{field.name}": field.typed if field is compute.MFU_PERCENT else field for field in (METHOD, *SHOWN)},
    **{f"trait.{name}": node for name, node in {**HISTORY_TRAITS, LIKE_METHOD.name: LIKE_METHOD}.items()},
    "trait.residual": RESIDUAL,
}


@dataclass(frozen=True)
class History:
    checked: Checked | None
    """The table history, if the file has one."""
    rows: pl.DataFrame
    """What `runs` and `traits` are cut from."""
    runs: pl.DataFrame
    """The valid ones, as they are shown."""
    traits: pl.DataFrame
    """The same, as the forecast reads them."""
    facts: dict[str, Value]
    """What the forecast reads of all the runs together."""
    fields: tuple[Field, ...]


def read_history(part: ListedPart, defaults: ListedPart, tables: Tables, document: Document) -> History:
    if part.size > limits.HISTORY_RUNS:
        raise document.error(
            f"The history is over the limit of {limits.HISTORY_RUNS} runs. Keep the recent ones.", part.where
        )
    part.labels |= {field.name: cells["text"] for field, cells in part.cells.items() if field not in _FIELDS}
    part.cells = {field: cells for field, cells in part.cells.items() if field in _FIELDS}
    part.own = {field: cells for field, cells in part.cells.items() if field is not ACTUAL_GPU_HOURS}
    usable = {field: cells for field, cells in defaults.cells.items() if field in _FIELDS and field not in _NO_DEFAULT}
    if hardware.GPU in part.cells:
        usable.pop(hardware.CENTRE, None)
    for field in (hardware.GPU, hardware.CENTRE, hardware.PRECISION, METHOD):
        if field in usable and (field not in part.cells or part.cells[field]["text"].has_nulls()):
            default = usable[field]["text"][0]
            document.notes.append(
                f"Finished runs that give no {field.name} are taken to have used the default, {default}."
            )
    around = Surroundings(
        {hardware.GPU_OF_ALL_POOLS.name: gpu_of_all(tables["pools"])},
        {**tables, "pools": tables["pools"].clear()},
        may_be_blank=[field.name for field in _FIELDS if field is not hardware.GPU],
    )
    parts = with_defaults([part], replace(defaults, cells=usable), around)
    checked = check(parts, around, _RULES, hardware.ASSUMPTIONS, _FIELDS)
    if checked.assumptions:
        document.notes.append(f"The history names no GPU, so its runs are taken to be on {hardware.ASSUMED_GPU}.")
    # No scenario is invalid for a bad finished run.
    is_error = pl.col("severity") == "error"
    message = pl.when(is_error).then(pl.col("message") + " This run is left out of the forecast.").otherwise("message")
    checked = replace(checked, problems=checked.problems.with_columns(message=message, severity=pl.lit("warning")))

    rows = checked.rows(positions_from(0, part.size), {**_COLUMNS, "invalid": checked.invalid})
    return _history_of(checked, rows.filter(~pl.col("invalid")).select("name", *_COLUMNS), METHOD in checked.inputs)


def done_positions(scenarios: Checked, option: Variable | None) -> pl.Series:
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


def with_done_rows(history: History | None, scenarios: Checked, done: pl.Series) -> History | None:
    """Adds each done scenario whose spent hours give a possible MFU, unless the table has a run of its name."""
    sweep = Sweep(
        over={ACTUAL_GPU_HOURS: (USEFUL_HOURS_SO_FAR,)},
        where=(ACTUAL_MFU_PERCENT >= LOWEST_MFU) & (ACTUAL_MFU_PERCENT <= 100),
        show=tuple(Variable(name, node.type, node) for name, node in _COLUMNS.items()),
    )
    calculation = SweepCalculation(scenarios.program, sweep)
    own = scenarios.rows(done.tail(limits.HISTORY_RUNS), {}, calculation.needs)
    rows = calculation.run(own, keep=("name",)).select("name", *_COLUMNS)
    if history:
        rows = pl.concat([history.rows, rows.join(history.rows, on="name", how="anti", maintain_order="left")])
    if rows.is_empty():
        return history
    has_methods = METHOD in scenarios.inputs or (history is not None and METHOD in history.fields)
    return _history_of(history.checked if history else None, rows, has_methods)


def rewrites_done_rows(overridden: Collection[Input], program: Program) -> Iterator[pl.DataFrame]:
    """Warns that --set changes what the done rows are said to have trained, where a forecast learns from them."""
    if overridden and compute.MFU_PERCENT.says_keyword.name in program.columns:
        leaves = program.leaves(workload.RUNS * flops.FLOPS / hardware.PEAK_TFLOPS)
        for field in (each for each in overridden if each.typed.name in leaves):
            message = (
                f"--set {field.name} also changes the done rows, from which mfu_percent: auto learns. "
                f"Set it for each open row, as in NAME.{field.name}, or move the done rows to history."
            )
            yield problem("warning", message, where="--set", field=field.name)


def _history_of(checked: Checked | None, rows: pl.DataFrame, has_methods: bool) -> History:
    fields = (METHOD, *SHOWN) if has_methods else SHOWN
    shown, traits = (
        [f"shown.{field.name}" for field in fields],
        [name for name in _COLUMNS if name.startswith("trait.")],
    )
    runs, pull = (
        rows.select("name", pl.col(list(group)).name.map(lambda c: c.partition(".")[2])) for group in (shown, traits)
    )
    facts: dict[str, Value] = {HISTORY_HAS_METHODS.name: has_methods}
    for (method,), like in pull.partition_by(LIKE_METHOD.name, as_dict=True).items():
        variance = like.select(pl.col("residual").var()).item()
        facts[HISTORY_SCATTERS[method].name] = history_scatter(variance, like.height)
    return History(checked, rows, runs, pull if has_methods else pull.drop(LIKE_METHOD.name), facts, fields)
