"""The results of one file. They are worked out when asked for, a chunk at a time."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property

import polars as pl

from trainbudget_batch import limits, problems, progress
from trainbudget_batch.calculate import columns
from trainbudget_batch.calculate.selection import Selection, Selector
from trainbudget_batch.errors import InputError
from trainbudget_batch.formula.to_polars import SweepCalculation
from trainbudget_batch.formula.tree import Node, Variable, given
from trainbudget_batch.ledger.plan import Plan
from trainbudget_batch.ledger.pool_sizes import Point, sized_plan
from trainbudget_batch.ledger.pool_use import pool_terms
from trainbudget_batch.ledger.subtotals import options_table, ranked_options, subtotals
from trainbudget_batch.model.display import Display, as_date
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.gpus import energy, hardware
from trainbudget_batch.model.money import costs, storage
from trainbudget_batch.model.registry import CAPACITY, FIELDS, SENSITIVITY
from trainbudget_batch.model.speed import compute
from trainbudget_batch.model.tables import CAUTION, NOT_THE_PLAN
from trainbudget_batch.model.time import lost_time
from trainbudget_batch.model.work import lines, workload
from trainbudget_batch.model.work.progress import STEP_PACE
from trainbudget_batch.read.fields.stored import disagreements
from trainbudget_batch.read.files.written import label_columns
from trainbudget_batch.resolve.scenario_file import ScenarioFile
from trainbudget_batch.results.as_typed import TypedRows
from trainbudget_batch.results.risks import Risks
from trainbudget_batch.results.selection_words import in_own_words
from trainbudget_batch.schedule.setting import PlanOptions, Setting

TABLES = ("scenarios", "sensitivity", "capacity")
CHUNK_ROWS = 100_000
# Programs may count on these columns, even where no scenario has a figure for them.
_ALWAYS = (
    workload.PARAMETERS_B, workload.TOKENS_B, compute.DAYS, costs.RENTAL_COST, lost_time.ELAPSED_DAYS,
    storage.TOTAL_COST, energy.GPU_ENERGY_KWH, energy.ADJUSTED_ENERGY_KWH,
)  # fmt: skip


class Results:
    def __init__(
        self, file: ScenarioFile, selection: Selection | None = None, options: PlanOptions | None = None
    ) -> None:
        self.file, options = file, options or PlanOptions()
        self._setting = Setting(file, options)
        self.plan: Plan | None
        self.plan, self.commitment_curve = sized_plan(self._setting) if file.kind == "plan" else (None, [])
        """Alternatives are never placed or summed."""
        self.selection = selection or Selection()
        self.checked = checked = self.plan.checked if self.plan else file.scenarios
        self.program = checked.program
        self.title, self.kind, self.currency, self.problems = file.title, file.kind, file.currency, file.problems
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
        self._selector = Selector(selection, checked.grid, self.program, checked.invalid, known, checked.name_pieces)
        self._counted: int | None = None if self.selection.drops_rows else checked.valid_count
        self.has_priced_pools = bool(self._setting.terms)
        self.compared_by = file.grouping.compare_by if self.plan and self.plan.has_options else None
        self.ranked = ranked_options(self.plan) if self.plan else []
        """A plan's options, the best first. A plan without options is one."""
        self.options = self.ranked if self.compared_by else []
        self.whole_plan = self.ranked[0] if self.ranked and not self.options else None
        self.totals = self.whole_plan.sums if self.whole_plan else None
        """Of the whole plan, whatever is selected. Options are never summed together."""
        has_limits = self._setting.is_timed or file.own_tables["quotas"].height or file.usage
        self.is_allocated = bool(self.plan and (has_limits or file.options.allocates))
        """Whether it has a schedule, teams and a verdict to show."""
        self.notes = [*file.notes, *(self.plan.notes if self.plan else ())]
        edited = disagreements(file.stored_results, checked) if file.stored_results else []
        self.problems = problems.combine([self.problems, *edited, *([self.plan.problems] if self.plan else [])])
        self.risks = Risks(file, self.ranked)
        self.problems = problems.combine([self.problems, self.risks.problems])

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
        """A flat table has only the valid scenarios that are selected, and no pools or settings."""
        if self.kind != "plan" and not self.is_partial:
            return None
        losses = {
            "only a part of its plan": self.is_partial or self.count < self.size,
            "no priced pools": self.has_priced_pools,
            "no actuals": self.file.actuals is not None,
            "no risks": not self.file.own_tables["risks"].is_empty(),
            "several options": len(self.file.grouping.option_sizes) > 1,
        }
        holds = " and ".join(loss for loss, applies in losses.items() if applies)
        return f"This table holds {holds}, {NOT_THE_PLAN}" if holds else None

    def refuse_if_large(self, output: str) -> None:
        if self.is_large:
            raise InputError(
                f"{self.file.name}: That is over the limit of {limits.DOCUMENT_SCENARIOS:,} scenarios in {output}. "
                "Select fewer with --where or --top, or write --format csv or --format parquet."
            )

    def rows(self, positions: pl.Series, fields: Sequence[Variable], also: Collection[str] = ()) -> pl.DataFrame:
        return self.checked.rows(positions, {field.name: field for field in fields}, also)

    def chunks(
        self, wanted: Mapping[str, Node], doing: str, also: Collection[str] = (), named: bool = True
    ) -> Iterator[pl.DataFrame]:
        for chunk in self.checked.chunks(self.positions(), wanted, also, named):
            if not self.selection.sort and chunk.height:
                progress.report(doing, chunk["position"][0], self.checked.grid.size)
            yield chunk

    def table_chunks(self, table: str, format: str = "") -> Iterator[pl.DataFrame]:
        """One of TABLES, with the columns that users see. `format` is that of the file that is written."""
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
            yield self.side_table(table, some).drop("position")

    def side_table(self, table: str, positions: pl.Series) -> pl.DataFrame:
        """`position`, `name` and the sweep's columns, each scenario's rows in rising order."""
        sweep = SENSITIVITY if table == "sensitivity" else CAPACITY
        calculation = SweepCalculation(self.program, sweep)
        rows = calculation.run(self.rows(positions, [], calculation.needs), keep=("position", "name"))
        rows = rows.sort(pl.col("position").rle_id(), *(each.name for each in sweep.over))
        return rows.rename(lambda name: name.removeprefix(f"{table}."))

    @cached_property
    def options_table(self) -> pl.DataFrame:
        return options_table(self.options)

    @cached_property
    def subtotals(self) -> pl.DataFrame:
        return subtotals(self.plan, self.ranked) if self.plan else pl.DataFrame(schema=["by", "value", "number"])

    @property
    def options_with_ends(self) -> pl.DataFrame:
        """For programs, which get each sum's 10th and 90th percentiles beside it."""
        return options_table(self.options, self.risks.with_ends)

    @property
    def subtotals_with_ends(self) -> pl.DataFrame:
        return subtotals(self.plan, self.ranked, self.risks.with_ends) if self.plan else self.subtotals

    @cached_property
    def pools(self) -> pl.DataFrame:
        """A row for each pool; with options, for each option that has it."""
        if self.whole_plan:
            return self.whole_plan.pools
        own = [
            each.pools.select(pl.lit(each.name).alias("option"), pl.all()) for each in self.options if each.has_pools
        ]
        return pl.concat(own, how="diagonal") if own else pool_terms(self._setting, self._setting.pools)

    @cached_property
    def curve_table(self) -> pl.DataFrame:
        """The sizes that were tried for each pool whose size is auto."""
        types = (pl.String, pl.String, pl.Int64, pl.Float64, pl.Float64, pl.Float64)
        rows = pl.DataFrame(self.commitment_curve, dict(zip(Point._fields, types, strict=True)), orient="row")
        return rows if self.options else rows.drop("option")


def public_column(field: Field) -> pl.Expr:
    """Dates as dates, and typed counts as integers. Worked-out counts stay floats, since they can pass 2⁶³."""
    column = pl.col(field.name)
    if field.display is Display.DATE:
        return as_date(column).alias(field.name)
    is_typed_count = not field.reads_as_result and field.display is Display.WHOLE
    return column.cast(pl.Int64) if is_typed_count else column
