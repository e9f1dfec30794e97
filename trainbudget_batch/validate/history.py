"""A team's finished runs, which pull the forecast towards its own results."""

from dataclasses import dataclass, replace

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.calculate.grid import positions_from
from trainbudget_batch.formula.program import Tables
from trainbudget_batch.formula.tree import given, missing
from trainbudget_batch.load.document import Document
from trainbudget_batch.model import compute, hardware, workload
from trainbudget_batch.model.fields import Topic
from trainbudget_batch.model.forecast import HISTORY_TRAITS, history_scatter
from trainbudget_batch.model.registry import INPUTS, RULES
from trainbudget_batch.model.rules import error
from trainbudget_batch.model.tables import ACTUAL_GPU_HOURS, ACTUAL_MFU_PERCENT, FORECAST_ERROR_PERCENT, RESIDUAL
from trainbudget_batch.validate.checked import Checked, check
from trainbudget_batch.validate.parts import ListedPart, fill_defaults
from trainbudget_batch.validate.tables import gpu_of_all

_FIELDS = (
    *(field for field in INPUTS if field.topic in (Topic.WORKLOAD, Topic.HARDWARE, Topic.REFERENCE)),
    ACTUAL_GPU_HOURS,
)
# What was planned for a finished run is its own to say.
_NO_DEFAULT = (
    workload.NAME,
    workload.RUNS,
    workload.FIXED_GPU_HOURS,
    compute.MFU_PERCENT,
    compute.TOKENS_PER_SECOND_PER_GPU,
)
_RULES = (
    *(rule for rule in RULES if rule.severity == "error" and rule.field in _FIELDS),
    error(
        ACTUAL_GPU_HOURS,
        missing(ACTUAL_GPU_HOURS),
        "A finished run needs the hours that it took. Give actual_gpu_hours.",
    ),
    error(workload.FIXED_GPU_HOURS, workload.IS_FIXED, "Work with no model has no MFU. Take it out of the history."),
    error(
        ACTUAL_GPU_HOURS,
        given(ACTUAL_MFU_PERCENT) & ((ACTUAL_MFU_PERCENT < 1) | (ACTUAL_MFU_PERCENT > 100 + 1e-9)),
        "These hours would be an MFU of {} %, outside 1 to 100 %. Give the hours of all GPUs together.",
        ACTUAL_MFU_PERCENT,
    ),
)
SHOWN = (
    workload.PARAMETERS_B, workload.ACTIVE_PARAMETERS_B, workload.TOKENS_B, hardware.GPU, hardware.PRECISION,
    hardware.GPU_COUNT, compute.MFU_PERCENT, ACTUAL_GPU_HOURS, ACTUAL_MFU_PERCENT, FORECAST_ERROR_PERCENT,
)  # fmt: skip


@dataclass(frozen=True)
class History:
    checked: Checked
    runs: pl.DataFrame
    """The valid ones, as they are shown."""
    traits: pl.DataFrame
    """The same, as the forecast reads them."""

    @property
    def scatter(self) -> float | None:
        variance = self.traits.select(pl.col("residual").var()).item()
        return history_scatter(variance, self.traits.height) if self.traits.height else None


def read_history(part: ListedPart, defaults: ListedPart, tables: Tables, document: Document) -> History:
    if part.size > limits.HISTORY_RUNS:
        raise document.error(
            f"The history is over the limit of {limits.HISTORY_RUNS} runs. Keep the recent ones.", part.where
        )
    part.labels |= {field.name: cells["text"] for field, cells in part.cells.items() if field not in _FIELDS}
    part.cells = {field: cells for field, cells in part.cells.items() if field in _FIELDS}
    part.own = {field: cells for field, cells in part.cells.items() if field is not ACTUAL_GPU_HOURS}
    usable = {field: cells for field, cells in defaults.cells.items() if field in _FIELDS and field not in _NO_DEFAULT}
    for field in (hardware.GPU, hardware.PRECISION):
        if field in usable and (field not in part.cells or part.cells[field]["text"].has_nulls()):
            default = usable[field]["text"][0]
            document.notes.append(
                f"Finished runs that give no {field.name} are taken to have used the default, {default}."
            )
    fill_defaults([part], replace(defaults, cells=usable, labels={}))
    pools = tables["pools"]
    checked = check(
        [part],
        _FIELDS,
        _RULES,
        hardware.ASSUMPTIONS,
        facts={hardware.GPU_OF_ALL_POOLS.name: gpu_of_all(pools)},
        tables={**tables, "pools": pools.clear()},
        blank_is_absent=[field.name for field in _FIELDS if field is not hardware.GPU],
    )
    if checked.assumptions:
        document.notes.append(f"The history names no GPU, so its runs are taken to be on {hardware.ASSUMED_GPU}.")
    # No scenario is invalid for a bad finished run.
    is_error = pl.col("severity") == "error"
    message = pl.when(is_error).then(pl.col("message") + " This run is left out of the forecast.").otherwise("message")
    checked = replace(checked, problems=checked.problems.with_columns(message=message, severity=pl.lit("warning")))

    traits = {f"trait.{name}": node for name, node in {**HISTORY_TRAITS, "residual": RESIDUAL}.items()}
    shown = {f"shown.{field.name}": field.typed if field is compute.MFU_PERCENT else field for field in SHOWN}
    rows = checked.rows(positions_from(0, part.size), {**shown, **traits, "invalid": checked.invalid}).filter(
        ~pl.col("invalid")
    )
    runs, pull = (
        rows.select("name", pl.col(list(group)).name.map(lambda c: c.partition(".")[2])) for group in (shown, traits)
    )
    return History(checked, runs, pull)
