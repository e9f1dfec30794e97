"""A scenario's sensitivity and capacity as rounded text, for the terminal and the report."""

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.sweep import Sweep
from trainbudget_batch.model.display import in_column, show
from trainbudget_batch.model.fields import Field, Result
from trainbudget_batch.model.money.capacity import BUDGET_MULTIPLE
from trainbudget_batch.model.registry import CAPACITY, SENSITIVITY
from trainbudget_batch.model.speed.compute import MFU_PERCENT
from trainbudget_batch.output.columns import cell_text, simplest_form
from trainbudget_batch.output.listings import TextTable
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
        self._currency = results.currency
        self._sensitivity = sensitivity_fields(results.program)
        self._capacity = capacity_fields(results.program)

    def sensitivity(self, detail: Detail) -> TextTable:
        gaps = [abs(row[MFU_PERCENT.name] - (detail.mfu_percent or 0)) for row in detail.sensitivity]
        return TextTable(
            [field.header(self._currency) for field in (MFU_PERCENT, *self._sensitivity)],
            [
                [show(row[MFU_PERCENT.name]), *(in_column(row[f.key], f.display) for f in self._sensitivity)]
                for row in detail.sensitivity
            ],
            [gaps.index(min(gaps))] if gaps else [],
        )

    def capacity(self, detail: Detail) -> TextTable:
        return TextTable(
            ["Budget", *(field.header(self._currency) for field in self._capacity)],
            [
                [f"{show(row['budget_multiple'])} ×", *(cell_text(f, row[f.key]) for f in self._capacity)]
                for row in detail.capacity
            ],
            [1],
        )


def published_runs(runs: list[dict[str, object]]) -> TextTable:
    rows = [
        [
            f"{run['model']} ({run['publisher']})",
            f"{run['gpu']} {run['precision']}",
            str(run["kind"]),
            f"{run['mfu_percent']:.1f}",
            str(run["source"]),
        ]
        for run in runs
    ]
    return TextTable(["Run", "Hardware", "Basis", "MFU (%)", "Source"], rows, left=(0, 1, 2, 4))
