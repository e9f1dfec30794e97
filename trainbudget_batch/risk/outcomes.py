"""Draws a plan, and sums each option's draws up."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import product

import numpy as np
import polars as pl

from trainbudget_batch import problems, progress
from trainbudget_batch.errors import InputError
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.tree import Node, Variable, first_of
from trainbudget_batch.ledger.option import Option
from trainbudget_batch.ledger.plan import Plan
from trainbudget_batch.model.speed.compute import MFU_PERCENT, SPEED
from trainbudget_batch.model.speed.forecast import LIKE_METHOD
from trainbudget_batch.model.speed.unknown import HAS_UNKNOWN_SPEED, LIKELY_MFUS
from trainbudget_batch.model.tables import TABLES
from trainbudget_batch.model.time.lost_time import ELAPSED_DAYS
from trainbudget_batch.model.time.scheduled import PLAN_END_DAY, START_DAY
from trainbudget_batch.parallel import results_in_order
from trainbudget_batch.risk.figures import COST, TIMING, Figures, lines_of
from trainbudget_batch.risk.formulas import Redrawn, Rows, looked_up
from trainbudget_batch.risk.option import Drawn, DrawnOption, Values
from trainbudget_batch.risk.reading import TypedRisks
from trainbudget_batch.risk.risks import Risk, Target, drawn, scores_of
from trainbudget_batch.risk.schedule import POOL_FIGURES
from trainbudget_batch.risk.summary import Outcome
from trainbudget_batch.risk.targets import FIRST_DAY, SCENARIOS, stages
from trainbudget_batch.schedule.calendar import Floats

_CELLS_AT_ONCE, _THREADS = 340_000, 2
_DRAWS = ((400, 10_000), (800, 5_000), (2_000, 2_000), (np.inf, 1_000))
"""The draws of a plan up to each size. Steps, and not a formula, so that one more line seldom changes them."""
_MOVED, _LATER = Variable("moved_start"), Variable("days_later")
_KINDS_OF_WORK = {
    "pretrain": "pre-training", "sft": "fine-tuning", "lora": "adapter tuning", "rl": "RL", "generate": "generation",
    "score": "scoring",
}  # fmt: skip
_SIDE_FIGURES: dict[str, dict[str, Node]] = {"rates": {"rate": Variable("rate")}, "pools": POOL_FIGURES}
"""For each table that scenarios look up, in the order of calculation."""


class Uncertainty:
    """A plan's risks are read and checked at once. They are drawn when an outcome is first asked for."""

    def __init__(self, plan: Plan, options: Sequence[Option]) -> None:
        self._plan, self._options = plan, options
        self._tables = {SCENARIOS: lines_of(plan), **{name: _side_table(plan, name) for name in _SIDE_FIGURES}}
        typed = TypedRisks(plan, self._tables)
        self.problems = problems.combine(typed.problems)
        self.risks = [*typed.risks, *self._speeds(typed.risks)]

    def _speeds(self, typed: list[Risk]) -> Iterator[Risk]:
        """One risk for each kind of work, in the rows whose speed is neither typed nor given a range."""
        target, lines = Target(SCENARIOS, MFU_PERCENT), self._tables[SCENARIOS]
        if not lines.program.can_hold(HAS_UNKNOWN_SPEED):
            return
        speeds = [Target(SCENARIOS, way) for way in SPEED.members]
        ranged = [row for risk in typed if risk.target in speeds and risk.chance is None for row in risk.rows.tolist()]
        rows = lines.values({**LIKELY_MFUS, "is_unknown": HAS_UNKNOWN_SPEED, "kind": LIKE_METHOD})
        rows = rows.with_row_index("row").filter("is_unknown", ~pl.col("row").is_in(ranged)).drop_nulls()
        for (kind,), own in rows.partition_by("kind", as_dict=True).items():
            name, points = f"speed of {_KINDS_OF_WORK.get(kind, kind)}", own.select(list(LIKELY_MFUS)).to_numpy()
            yield Risk(name, target, own["row"].to_numpy().astype(np.intp), points)

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        """By option."""
        return self.drawn_with(())

    def drawn_with(self, other_sums: Sequence[Variable]) -> dict[str, Outcome]:
        # An event may bring a kind of cost that no line has yet.
        typed = (risk.target.field.typed for risk in self.risks if risk.target.table == SCENARIOS)
        plan, lines = self._plan, self._tables[SCENARIOS].with_blanks(typed)
        placing = plan.placing or (plan.placed() if lines.program.applies(ELAPSED_DAYS) else None)
        timetables = placing.current if placing else {}
        options = {each.name: DrawnOption(each, timetables.get(each.name), lines) for each in self._options}
        names = {risk.name for risk in self.risks}
        rows = max(len(lines.names), sum(len(each.lanes) for each in options.values()))
        size = max(*plan.sizes.values(), rows / 4, len(names))
        count = next(draws for most, draws in _DRAWS if size <= most)
        scores = {name: scores_of(name, count) for name in names}
        model = _Model(self._tables, self.risks, Figures(plan, lines, other_sums), options)
        batches, step = list[dict[str, Drawn]](), _CELLS_AT_ONCE // rows
        parts = ({name: each[at : at + step] for name, each in scores.items()} for at in range(0, count, step))
        for batch in results_in_order((partial(model.outcomes, part) for part in parts), _THREADS):
            progress.report("Drawing the risks", len(batches) * step, count)
            batches.append(batch)

        def joined(option: str) -> Drawn:
            first, *others = (batch.pop(option) for batch in batches)
            return {key: np.concatenate([first[key], *(other.pop(key)[1:] for other in others)]) for key in first}

        return {each.name: Outcome(each, joined(each.name), self.risks, scores) for each in self._options}


def _side_table(plan: Plan, name: str) -> Rows:
    program, spec = plan.checked.program, TABLES[name]
    frame = program.tables[name].select(each.name for each in spec.columns if each.name in program.tables[name])
    if name == "pools":
        frame = frame.with_columns(pl.Series(FIRST_DAY.name, [each.first_day for each in plan.setting.pools]))
    return Rows(Program(frame.columns, program.constants, program.tables), frame, frame[spec.key[0]])


class _Model:
    """From the risks' scores, through the formulas of each table, to each option's outcomes."""

    def __init__(
        self, tables: dict[str, Rows], risks: list[Risk], figures: Figures, options: Mapping[str, DrawnOption]
    ) -> None:
        self._tables, self._planned, self._options = tables | {SCENARIOS: figures.lines}, figures.planned, options
        self._risks: dict[str, dict[Target, list[Risk]]] = {name: {} for name in tables}
        for risk in risks:
            self._risks[risk.target.table].setdefault(risk.target, []).append(risk)
        waits = any(each.has_waiting_costs for each in options.values())
        self._costs_need_dates = waits or PLAN_END_DAY.name in figures.lines.frame
        self._formulas: dict[str, Redrawn] = {}
        changed_cells: list[tuple[str, str, str]] = []
        for name, wanted in {**_SIDE_FIGURES, SCENARIOS: figures.sums | TIMING}.items():
            rows, own = self._tables[name], self._risks[name]
            steps, columns = list(stages(own, rows.program)), [target.column for target in own]
            if name == SCENARIOS and self._costs_need_dates:
                steps.append({START_DAY: first_of(_MOVED, START_DAY), PLAN_END_DAY: PLAN_END_DAY + _LATER})
                columns += [_MOVED.name, _LATER.name]
            if len(rows.names):
                self._formulas[name] = Redrawn(rows, steps, wanted, columns, changed_cells, figures.past)
                changed_cells += product([name], self._formulas[name].varying, rows.names)

    def outcomes(self, scores: Mapping[str, Floats]) -> dict[str, Drawn]:
        count = 1 + len(next(iter(scores.values())))
        by_row: dict[str, dict[str, Values]] = {name: {} for name in _SIDE_FIGURES}
        starts, later = np.full((self._planned.height, count), np.nan), np.zeros((self._planned.height, count))
        given: dict[str, Floats] = {_MOVED.name: starts, _LATER.name: later}
        for table, formulas in self._formulas.items():
            names = self._tables[table].names
            given |= {t.column: drawn(risks, scores, (len(names), count)) for t, risks in self._risks[table].items()}
            values = formulas.values(given, count)
            for at, key in enumerate(names if table in by_row else ()):
                by_row[table][key] = {column: each[at] for column, each in values.items()}
                given |= {looked_up(table, column, key).name: each for column, each in by_row[table][key].items()}
        # A monthly cost may start after a run, or last as long as the plan, so it needs the draw's dates first.
        if self._costs_need_dates:
            for option in self._options.values():
                option.move_lines(values, by_row["pools"], starts, later)
            values = formulas.values(given, count)
        for name in names.filter(np.isnan(values[COST]).any(1) & self._planned[COST].is_not_null().to_numpy()):
            raise InputError(f"A risk leaves {name} with no cost in some draws. Try its values with --set to see why.")
        changes = {each.name: values[each.name] - each.to_numpy()[:, None] for each in self._planned}
        return {name: option.outcomes(values, changes, **by_row) for name, option in self._options.items()}
