"""The results of one file. They are worked out when asked for, a chunk at a time."""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from trainbudget_batch import limits, problems, progress
from trainbudget_batch.calculate import columns
from trainbudget_batch.calculate.selection import Selection, Selector
from trainbudget_batch.errors import InputError
from trainbudget_batch.formula.candidates import SweepCalculation
from trainbudget_batch.formula.sweep import Sweep
from trainbudget_batch.formula.tree import Node, Variable, given
from trainbudget_batch.model.display import Display, as_date, listed
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.gpus import energy, hardware
from trainbudget_batch.model.money import costs
from trainbudget_batch.model.registry import CAPACITY, FIELDS, SENSITIVITY
from trainbudget_batch.model.speed import compute
from trainbudget_batch.model.tables import CAUTION, NOT_THE_PLAN
from trainbudget_batch.model.work import lines, workload
from trainbudget_batch.model.work.progress import STEP_PACE
from trainbudget_batch.read.fields.stored import disagreements
from trainbudget_batch.read.files.written import label_columns
from trainbudget_batch.resolve.scenario_file import ScenarioFile
from trainbudget_batch.results.as_typed import TypedRows
from trainbudget_batch.results.overview import RANGED, Overview
from trainbudget_batch.results.risks import Risks
from trainbudget_batch.results.selection_words import in_own_words

if TYPE_CHECKING:
    from trainbudget_batch.ledger.option import Option
    from trainbudget_batch.ledger.plan import Plan
    from trainbudget_batch.resolve.grouping import Key

SWEEPS = {"sensitivity": SENSITIVITY, "capacity": CAPACITY}
CHUNK_ROWS = 100_000
_ENERGY = (energy.GPU_ENERGY_KWH, energy.ADJUSTED_ENERGY_KWH)
_ALWAYS = (workload.PARAMETERS_B, workload.TOKENS_B, compute.DAYS, costs.RENTAL_COST, *RANGED[:2], *_ENERGY)
"""Programs may count on these columns, even where no scenario has a figure for them."""
_IN_THE_INPUTS = ("accelerators", "prices", "rates", "models", "laws", "ladder")
"""A scenario's inputs, as they were used, hold all that these tables gave it."""


class Results:
    """Of alternatives, which are never placed or summed. PlanResults fills in what only a plan has."""

    plan: "Plan | None" = None
    ranked: Sequence["Option"] = ()
    """A plan's options, the best first. A plan without options is one."""
    options: Sequence["Option"] = ()
    whole_plan: "Option | None" = None
    compared_by: "Key | None" = None
    has_priced_pools = is_allocated = False
    pools = commitment_curve = subtotals_with_ends = options_with_ends = pl.DataFrame()

    def __init__(self, file: ScenarioFile, selection: Selection | None = None) -> None:
        self.file, self.selection = file, selection or Selection()
        self.checked = checked = self.plan.checked if self.plan else file.scenarios
        self.noun = "line" if self.plan else "scenario"
        self.program = checked.program
        self.title, self.kind, self.currency = file.title, file.kind, file.currency
        self.typed = TypedRows(checked)
        self.typed_past_runs = TypedRows(file.history.checked) if file.history and file.history.checked else None
        self.size, self.valid_count = checked.grid.size, checked.valid_count
        """Of the whole file, whatever is selected."""
        self.invalid_count = checked.grid.size - checked.valid_count
        self.complete = not self.invalid_count
        self.assumptions = [{"field": each.field.name, "value": each.value} for each in checked.assumptions]
        self.fields = tuple(
            f for f in FIELDS.values() if f is not workload.NAME and (self.program.applies(f) or f in _ALWAYS)
        )
        self.label_columns = label_columns(checked.labels)
        """Each label's header, and its column in a table."""
        selection, known = in_own_words(self.selection, checked, self.label_columns)
        self._selector = Selector(selection, checked, known)
        self._counted: int | None = None if self.selection.drops_rows else checked.valid_count
        self.notes = [*file.notes, *(self.plan.notes if self.plan else ())]
        self.risks = Risks(file, self.ranked)
        edited = disagreements(file.stored_results, checked) if file.stored_results else []
        of_plan = [self.plan.problems] if self.plan else []
        self.problems = problems.combine([file.problems, *edited, *of_plan, self.risks.problems])

    @cached_property
    def overview(self) -> Overview:
        return Overview(self)

    @property
    def best(self) -> "Option":
        if not self.ranked:
            raise InputError(f"{self.file.name}: Only a plan has that table. Give kind='plan'.")
        return self.ranked[0]

    @property
    def totals(self) -> dict[str, Any] | None:
        return self.risks.with_ends(self.whole_plan, self.whole_plan.sums) if self.whole_plan else None

    def plan_table(self, name: str) -> pl.DataFrame:
        """As the JSON and the library have it. With options it has the rows of all, and says whose each is."""
        frames = []
        for option in self.options or [self.best]:
            budget = option.budget.records() if name == "budget" and option.budget else pl.DataFrame()
            frame = budget if name == "budget" else getattr(option, name)
            frames.append(frame.with_columns(option=pl.repeat(option.name, frame.height)) if self.options else frame)
        return pl.concat(frames, how="diagonal_relaxed").select("^option$", pl.exclude("option"))

    @cached_property
    def _held_positions(self) -> pl.Series | None:
        """The selection, if it is small enough to keep, so that each output need not search again."""
        held = pl.Series("position", dtype=pl.UInt32)
        for some in self._selector.positions():
            held.append(some)
            if len(held) > limits.DOCUMENT_SCENARIOS and not self.selection.sort:
                return None
        return held.rechunk()

    def positions(self, rows_each: int = 1) -> Iterator[pl.Series]:
        """Of the selected scenarios, in order. There is always a first chunk, though it may be empty."""
        count, chunk_rows = 0, max(CHUNK_ROWS // rows_each, 1)
        for some in self._selector.positions() if self._held_positions is None else [self._held_positions]:
            for start in range(0, len(some), chunk_rows):
                yield some.slice(start, chunk_rows)
            count += len(some)
        self._counted = count
        if not count:
            yield pl.Series("position", dtype=pl.UInt32)

    def first_positions(self, most: int) -> pl.Series:
        found = pl.Series("position", dtype=pl.UInt32)
        for some in self.positions():
            found.append(some.head(most - len(found)))
            if len(found) >= most:
                break
        return found

    def spread_positions(self, most: int) -> pl.Series:
        """From all over the selection. A step that shared a factor with an axis would miss some of its values."""
        least = -(-self.count // most)
        step = next(each for each in itertools.count(max(least, 1)) if math.gcd(each, self.checked.grid.size) == 1)
        found, passed = pl.Series("position", dtype=pl.UInt32), 0
        for some in self.positions():
            found.append(some.gather_every(step, -passed % step))
            passed += len(some)
        return found

    @property
    def count(self) -> int:
        """How many scenarios are selected."""
        if self._counted is None:
            return sum(map(len, self.positions()))
        return self._counted

    @property
    def is_large(self) -> bool:
        """Whether it has too many scenarios to hold at once."""
        return self._held_positions is None or len(self._held_positions) > limits.DOCUMENT_SCENARIOS

    @cached_property
    def held_in_reserve(self) -> list[str]:
        """Fixed work whose GPU count is not its own. A written file lists it, or it would be scheduled from then on."""
        held = lines.IS_RESERVE & given(hardware.GPU_COUNT)
        if not self.program.can_hold(held):
            return []
        return [name for chunk in self.chunks({"held": held}, "Calculating") for name in chunk.filter("held")["name"]]

    @property
    def is_partial(self) -> bool:
        """Whether the file is an earlier output that holds only a part of its plan."""
        return any(each.endswith(NOT_THE_PLAN) for each in self.file.cautions)

    def _table_caution(self) -> str | None:
        """A flat table has only the valid scenarios that are selected, and no settings or other tables."""
        tables = [name for name, rows in self.file.own_tables.items() if rows.height and name not in _IN_THE_INPUTS]
        if self.kind != "plan" and not self.is_partial and "centres" not in tables:
            return None
        losses = {
            "only a part of its plan": self.is_partial or self.count < self.size,
            **{f"no {name}": True for name in tables},
            "several options": len(self.file.grouping.option_sizes) > 1,
        }
        holds = [loss for loss, applies in losses.items() if applies]
        return f"This table holds {listed(holds)}, {NOT_THE_PLAN}" if holds else None

    def refuse_if_large(self, output: str) -> None:
        if self.is_large:
            raise InputError(
                f"{self.file.name}: That is over the limit of {limits.DOCUMENT_SCENARIOS:,} scenarios in {output}. "
                "Select fewer with --where or --top, or write --format csv or --format parquet."
            )

    def rows(self, positions: Iterable[int], fields: Iterable[Variable], also: Collection[str] = ()) -> pl.DataFrame:
        return self.checked.rows(as_positions(positions), {field.name: field for field in fields}, also)

    def chunks(
        self, wanted: Mapping[str, Node], doing: str, also: Collection[str] = (), named: bool = True
    ) -> Iterator[pl.DataFrame]:
        for chunk in self.checked.chunks(self.positions(), wanted, also, named):
            if not self.selection.sort and chunk.height:
                progress.report(doing, chunk["position"][0], self.checked.grid.size)
            yield chunk

    def table_chunks(self, table: str, format: str = "") -> Iterator[pl.DataFrame]:
        """`scenarios` or one of the SWEEPS, with the columns that users see. `format` is that of a written file."""
        doing = f"Writing {format}" if format else "Calculating"
        if table == "scenarios":
            labels = {columns.label(header): column for header, column in self.label_columns.items()}
            shown = [*map(public_column, self.fields), *(pl.col(source).alias(name) for source, name in labels.items())]
            # A table has no settings, and would otherwise be read again as dollars.
            if self.currency != "USD" and "currency" not in labels.values():
                shown.append(pl.lit(self.currency).alias("currency"))
            if CAUTION.name not in labels.values() and (caution := self._table_caution()):
                shown.append(pl.lit(caution).alias(CAUTION.name))
            wanted: dict[str, Node] = {field.name: field for field in self.fields}
            # The column seconds_per_step is a result. A logged one sets the pace, so it must be read again.
            if format and self.program.applies(STEP_PACE):
                wanted[compute.SECONDS_PER_STEP.typed_label] = compute.SECONDS_PER_STEP.typed
                shown.insert(0, pl.col(compute.SECONDS_PER_STEP.typed_label))
            for chunk in self.chunks(wanted, doing, labels):
                yield chunk.select("name", *shown)
            return
        for some in self.positions(rows_each=9):
            progress.report(doing)
            yield self.swept(SWEEPS[table], some).drop("position")

    def swept(self, sweep: Sweep[Field], positions: Iterable[int]) -> pl.DataFrame:
        """`position`, `name` and the sweep's columns, each scenario's rows in rising order."""
        calculation = SweepCalculation(self.program, sweep)
        rows = calculation.run(self.rows(positions, [], calculation.needs), keep=("position", "name"))
        rows = rows.sort(pl.col("position").rle_id(), *(each.name for each in sweep.over))
        return rows.rename(lambda name: name.removeprefix("sensitivity.").removeprefix("capacity."))


def as_positions(positions: Iterable[int]) -> pl.Series:
    return positions if isinstance(positions, pl.Series) else pl.Series(list(positions), dtype=pl.UInt32)


def public_column(field: Field) -> pl.Expr:
    """Dates as dates, and typed counts as integers. Worked-out counts stay floats, since they can pass 2⁶³."""
    column = pl.col(field.name)
    if field.display is Display.DATE:
        return as_date(column).alias(field.name)
    is_typed_count = not field.reads_as_result and field.display is Display.WHOLE
    return column.cast(pl.Int64) if is_typed_count else column
