"""The tables beside a scenario's working: its sensitivity, its capacity and the nearest published runs."""

from collections.abc import Iterator

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.sweep import Sweep
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Field, Result
from trainbudget_batch.model.money.capacity import BUDGET_MULTIPLE
from trainbudget_batch.model.registry import CAPACITY, SENSITIVITY
from trainbudget_batch.model.speed.compute import MFU_PERCENT
from trainbudget_batch.output.columns import one_name, simplest_form
from trainbudget_batch.output.listings import MARKED, Listing, listing
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.working import Detail


def sensitivity_fields(program: Program) -> list[Result]:
    return [field for field in SENSITIVITY.show if program.applies(field) and simplest_form(field, program) is field]


def capacity_fields(program: Program) -> list[Result]:
    with_multiple = program.with_columns(BUDGET_MULTIPLE.name)
    return [field for field in CAPACITY.show if with_multiple.applies(field)]


def live_sweeps(program: Program) -> tuple[Sweep[Field], Sweep[Field]]:
    """Sensitivity and capacity for a sheet, which has a fixed row for each candidate whatever scenario is picked."""
    tens = [value for value in SENSITIVITY.over[MFU_PERCENT] if isinstance(value, float)]
    return (
        Sweep(over={MFU_PERCENT: (*tens, MFU_PERCENT)}, show=tuple(sensitivity_fields(program))),
        Sweep(over=CAPACITY.over, show=tuple(capacity_fields(program))),
    )


class SideTables:
    def __init__(self, results: Results) -> None:
        program, currency = results.program, results.currency
        self._at_mfus = [(MFU_PERCENT.header(), MFU_PERCENT.name, Display.EXACT)]
        for field in sensitivity_fields(program):
            self._at_mfus.append(
                (one_name(field.header(currency), program, bool(results.plan)), field.key, field.display)
            )
        self._for_budgets = [("Multiple of the budget", "budget_multiple", Display.EXACT)]
        self._for_budgets += [(field.header(currency), field.key, field.display) for field in capacity_fields(program)]

    def of(self, detail: Detail) -> Iterator[Listing]:
        if (rows := detail.sensitivity).height:
            own = next((each.value for each in detail.inputs if each.field is MFU_PERCENT), 0)
            gaps = (rows[MFU_PERCENT.name] - own).abs()
            rows = rows.hstack([(gaps == gaps.min()).alias(MARKED)])
            yield Listing("At other MFUs (not a confidence interval)", rows, self._at_mfus, is_exact=True)
        if (rows := detail.capacity).height:
            rows = rows.hstack([(rows["budget_multiple"] == 1).alias(MARKED)])
            yield Listing("What the budget buys", rows, self._for_budgets, is_exact=True)
        if detail.nearest_runs:
            columns = ("model", "publisher", "gpu", "precision", "kind", "mfu_percent", "source")
            runs = pl.DataFrame([{name: run[name] for name in columns} for run in detail.nearest_runs])
            yield listing(
                "Nearest published runs",
                runs.with_columns(pl.col("mfu_percent").round(1)),
                columns,
                labels={"kind": "Basis"},
            )
