"""Checks the rules across fields, each on only the axes that it rests on."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from trainbudget_batch import problems, progress
from trainbudget_batch.calculate.checked import Checked
from trainbudget_batch.calculate.columns import joined_name, name_piece
from trainbudget_batch.formula.to_polars import Calculation
from trainbudget_batch.formula.tree import Node, any_of
from trainbudget_batch.model.display import counted, show
from trainbudget_batch.model.fields import Assumption, Input, Rule
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.read.fields.parts import Part
from trainbudget_batch.read.files.cells import place_names
from trainbudget_batch.resolve.grid import Surroundings, as_scenarios

Check = Rule | Assumption
_MOST_PROBLEMS_A_RULE = 10_000
"""In a grid. Past it, one problem stands for all the values of an axis."""
_ADVISED_VALUES = 200


def check(
    parts: list[Part], around: Surroundings, checks: Iterable[Check], fields: Sequence[Input] = INPUTS
) -> Checked:
    scenarios = as_scenarios(parts, around, fields)
    grid, program = scenarios.grid, scenarios.program
    by_axes: dict[tuple[int, ...], dict[Check, Node]] = {}
    for each in (each for each in checks if program.can_hold(each.when)):
        condition = _unless_already_bad(each, scenarios)
        by_axes.setdefault(grid.axes_under(program.leaves(condition)), {})[each] = condition
    errors, found, assumed, notes = [scenarios.invalid], [scenarios.problems], [], []
    for axes, conditions in by_axes.items():
        for each, hits in _hits(scenarios, parts, conditions, axes).items():
            if isinstance(each, Assumption):
                assumed.append(each)
                continue
            own = _problems(scenarios, parts, each, hits, axes)
            if each.severity == "note":
                name, count = own["name"][0], int(own["count"].sum())
                notes.append(f"{name if name and count == 1 else counted(count, 'scenario')}: {each.message}")
            else:
                found.append(own)
                errors += [conditions[each]] if each.severity == "error" else []
    in_file_order = pl.concat(found, how="diagonal_relaxed").sort("axis", "record", maintain_order=True)
    return replace(
        scenarios,
        invalid=any_of(*errors),
        problems=problems.combine([in_file_order]),
        assumptions=tuple(sorted(assumed, key=lambda each: fields.index(each.field))),
        notes=tuple(notes),
    )


def _unless_already_bad(check: Check, scenarios: Checked) -> Node:
    """A bad cell has its own problem, and what follows from its absence would only be noise."""
    leaves, is_error = scenarios.program.leaves(check.when), isinstance(check, Rule) and check.severity == "error"
    # A fallback leaves its row valid, so it must not hide an error.
    bad = [each.is_bad for each in scenarios.inputs if each.typed.name in leaves and not (is_error and each.fallback)]
    return check.when & ~any_of(*bad)


def _hits(
    scenarios: Checked, parts: list[Part], conditions: dict[Check, Node], axes: tuple[int, ...]
) -> dict[Check, pl.DataFrame]:
    """For each check that holds somewhere: the first `position` and the `count`, for each cell that it names."""
    grid, hits = scenarios.grid, dict[Check, pl.DataFrame]()
    wanted = {str(at): condition for at, condition in enumerate(conditions.values())}
    for start, chunk in grid.scan(scenarios.program, wanted, axes):
        progress.report("Checking", start, grid.size_of(axes))
        for check, holds in zip(conditions, chunk, strict=True):
            if not holds.any() or (check in hits and isinstance(check, Assumption)):
                continue
            named = {0, grid.axis_of.get(check.field.typed.name, 0)}
            own = [at for at in axes if at in named and not parts[at].range]
            positions = holds.arg_true() + start
            cell = positions.cast(pl.Int64) * 0
            for at in own if grid.size_of(own) <= _MOST_PROBLEMS_A_RULE else own[:1]:
                cell = cell * grid.axes[at].size + grid.index_on(at, positions, axes)
            found = pl.DataFrame({"cell": cell, "position": positions}).with_columns(count=pl.lit(1, pl.Int64))
            found = pl.concat([hits[check], found]) if check in hits else found
            hits[check] = found.group_by("cell").agg(pl.col("position").min(), pl.col("count").sum()).sort("position")
    return hits


def _problems(
    scenarios: Checked, parts: list[Part], rule: Rule, hits: pl.DataFrame, axes: tuple[int, ...]
) -> pl.DataFrame:
    grid, positions = scenarios.grid, hits["position"]
    values = {f"value.{at}": node for at, node in enumerate(rule.values)}
    calculation = Calculation(scenarios.program, values)
    rows = calculation.add_to(grid.at(positions, {*calculation.needs, *scenarios.name_pieces}, axes))
    shown = [_in_words(rows[name]) for name in values]
    message = pl.format(rule.message, *shown) if shown else pl.lit(rule.message)
    if rule.advice:
        distinct = rows["value.0"].drop_nulls().unique(maintain_order=True).head(_ADVISED_VALUES)
        advice = {text: rule.advice(text, scenarios.program.tables) for text in distinct}
        message += pl.col("value.0").replace_strict(advice, default="", return_dtype=pl.String)
    at = grid.axis_of.get(rule.field.typed.name, 0)
    record, count = grid.index_on(at, positions, axes), hits["count"] * (grid.size // grid.size_of(axes))
    cells = parts[at].cells_at(rule.field, record)
    of_scenario = pl.col(name_piece(0)) if 0 in axes or grid.axes[0].size == 1 else pl.lit(None, pl.String)
    return rows.select(
        severity=pl.lit(rule.severity),
        name=pl.when(count == 1).then(joined_name(scenarios.name_pieces)).otherwise(of_scenario),
        field=pl.lit(rule.field.name),
        where=place_names(cells),
        value=cells["text"],
        message=message,
        count=count,
        axis=at,
        record=record,
    )


def _in_words(values: pl.Series) -> pl.Expr:
    texts = {each: show(each) if values.dtype.is_numeric() else each for each in values.drop_nulls().unique()}
    return pl.lit(values).replace_strict(texts, default="none", return_dtype=pl.String)
