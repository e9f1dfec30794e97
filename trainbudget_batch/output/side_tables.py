"""The tables beside a scenario's working: its sensitivity, its capacity and the nearest published runs."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.sweep import Sweep
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.money.capacity import BUDGET_MULTIPLE
from trainbudget_batch.model.registry import CAPACITY, SENSITIVITY
from trainbudget_batch.model.speed.compute import MFU_PERCENT
from trainbudget_batch.output.listings import MARKED, Listing, listing, one_name, simplest_form
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.working import Detail

_TITLES = {"sensitivity": "At other MFUs (not a confidence interval)", "capacity": "What the budget buys"}


def _fields(program: Program) -> tuple[tuple[Field, ...], tuple[Field, ...]]:
    """Those of sensitivity and of capacity that the file has."""
    with_multiple = program.with_columns(BUDGET_MULTIPLE.name)
    at_mfus = (field for field in SENSITIVITY.show if program.applies(field) and simplest_form(field, program) is field)
    return tuple(at_mfus), tuple(filter(with_multiple.applies, CAPACITY.show))


def live_sweeps(program: Program) -> tuple[Sweep[Field], Sweep[Field]]:
    """Sensitivity and capacity for a sheet, which has a fixed row for each candidate whatever scenario is picked."""
    tens = [value for value in SENSITIVITY.over[MFU_PERCENT] if isinstance(value, float)]
    at_mfus, for_budgets = _fields(program)
    return Sweep(over={MFU_PERCENT: (*tens, MFU_PERCENT)}, show=at_mfus), Sweep(over=CAPACITY.over, show=for_budgets)


class SideTables:
    def __init__(self, results: Results) -> None:
        named = partial(one_name, program=results.program, is_plan=bool(results.plan))
        at_mfus, for_budgets = (
            [(named(field.header(results.currency)), field.key, field.display) for field in fields]
            for fields in _fields(results.program)
        )
        self.headings = {
            "sensitivity": [(MFU_PERCENT.header(), MFU_PERCENT.name, Display.EXACT), *at_mfus],
            "capacity": [("Multiple of the budget", "budget_multiple", Display.EXACT), *for_budgets],
        }

    def of(self, detail: Detail) -> Iterator[Listing]:
        """The row of the scenario as it is stands out in each."""
        own_mfu = next((each.value for each in detail.inputs if each.field is MFU_PERCENT), 0)
        for (table, rows), own in zip(detail.tables.items(), (own_mfu, 1), strict=False):
            if rows.height:
                gaps = (rows[self.headings[table][0][1]] - own).abs()
                marked = rows.hstack([(gaps == gaps.min()).alias(MARKED)])
                yield Listing(_TITLES[table], marked, self.headings[table], is_exact=True)
        if detail.nearest_runs:
            columns = ("model", "publisher", "gpu", "precision", "kind", "mfu_percent", "source")
            runs = pl.DataFrame(detail.nearest_runs).with_columns(pl.col("mfu_percent").round(1))
            yield listing("Nearest published runs", runs, columns, labels={"kind": "Basis"})
