"""Checks the rules across fields, each on only the axes that it rests on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

from trainbudget_batch import progress
from trainbudget_batch.calculate.columns import invalid_on, joined_name, name_piece
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.to_polars import Calculation
from trainbudget_batch.formula.tree import Node, Type, any_of
from trainbudget_batch.model.display import counted, show
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.rules import Assumption, Rule
from trainbudget_batch.read.fields.parts import ListedPart
from trainbudget_batch.read.files.cells import place_names, plain_number
from trainbudget_batch.resolve.grid import GridBuilder

_MOST_PROBLEMS_A_RULE = 10_000
"""In a grid. Past it, one problem stands for all the values of an axis."""
_ADVISED_VALUES = 200


@dataclass
class RuleOutcome:
    invalid: Node
    valid_count: int
    problems: list[pl.DataFrame] = field(default_factory=list)
    assumptions: list[Assumption] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def check_rules(
    built: GridBuilder,
    program: Program,
    fields: Sequence[Input],
    rules: Iterable[Rule],
    assumptions: Iterable[Assumption],
) -> RuleOutcome:
    grid = built.grid
    by_axes: dict[tuple[int, ...], dict[Rule | Assumption, Node]] = {}
    checks: list[Rule | Assumption] = [*rules, *assumptions]
    for check in checks:
        if program.can_hold(check.when):
            condition = _unless_already_bad(check, fields, program)
            by_axes.setdefault(grid.axes_under(program.leaves(condition)), {})[check] = condition

    errors: list[Node] = [invalid_on(at) for at in grid.all_axes]
    problems, assumed, notes = [], [], []
    for axes, conditions in by_axes.items():
        for check, hits in _hits(built, program, conditions, axes).items():
            if isinstance(check, Assumption):
                assumed.append(check)
                continue
            found_problems = _problems(built, program, check, hits, axes)
            if check.severity == "note":
                name, count = found_problems["name"][0], int(found_problems["count"].sum())
                notes.append(f"{name if name and count == 1 else counted(count, 'scenario')}: {check.message}")
                continue
            problems.append(found_problems)
            if check.severity == "error":
                errors.append(conditions[check])
    invalid = any_of(*errors)
    assumed.sort(key=lambda each: fields.index(each.field))
    return RuleOutcome(invalid, grid.size - grid.count(program, invalid), problems, assumed, notes)


def _unless_already_bad(check: Rule | Assumption, fields: Sequence[Input], program: Program) -> Node:
    """A bad cell has its own problem, and what follows from its absence would only be noise."""
    leaves = program.leaves(check.when)
    is_error = isinstance(check, Rule) and check.severity == "error"
    # A fallback leaves its row valid, so it must not hide an error.
    bad = [each.is_bad for each in fields if each.typed.name in leaves and not (is_error and each.fallback)]
    return check.when & ~any_of(*bad)


def _hits(
    built: GridBuilder, program: Program, conditions: dict[Rule | Assumption, Node], axes: tuple[int, ...]
) -> dict[Rule | Assumption, pl.DataFrame]:
    """For each check that holds somewhere: the first `position` and the `count`, for each cell that it names."""
    grid = built.grid
    checks = {str(at): check for at, check in enumerate(conditions)}
    hits: dict[Rule | Assumption, pl.DataFrame] = {}
    for start, chunk in grid.scan(program, {name: conditions[check] for name, check in checks.items()}, axes):
        progress.report("Checking", start, grid.size_of(axes))
        for name, check in checks.items():
            if not chunk[name].any() or (check in hits and isinstance(check, Assumption)):
                continue
            positions = chunk[name].arg_true() + start
            cell = positions.cast(pl.Int64) * 0
            for at in _reporting_axes(built, check.field, axes):
                cell = cell * grid.axes[at].size + grid.index_on(at, positions, axes)
            found = pl.DataFrame({"cell": cell, "position": positions}).with_columns(count=pl.lit(1, pl.Int64))
            found = pl.concat([hits[check], found]) if check in hits else found
            hits[check] = found.group_by("cell").agg(pl.col("position").min(), pl.col("count").sum())
    return hits


def _reporting_axes(built: GridBuilder, field: Input, axes: tuple[int, ...]) -> list[int]:
    own = built.grid.axis_of.get(field.typed.name, 0)
    listed = sorted({at for at in (0, own) if at in axes and isinstance(built.parts[at], ListedPart)})
    return listed if built.grid.size_of(listed) <= _MOST_PROBLEMS_A_RULE else listed[:1]


def _problems(
    built: GridBuilder, program: Program, rule: Rule, hits: pl.DataFrame, axes: tuple[int, ...]
) -> pl.DataFrame:
    grid = built.grid
    hits = hits.sort("position")
    positions = hits["position"]
    values = {f"value.{at}": node for at, node in enumerate(rule.values)}
    calculation = Calculation(program, values)
    rows = calculation.add_to(grid.at(positions, {*calculation.needs, *built.name_pieces}, axes))
    shown = [
        (pl.lit(_in_words(rows[name])) if node.type is Type.NUMBER else pl.col(name)).fill_null("none")
        for name, node in values.items()
    ]
    message = pl.format(rule.message, *shown) if shown else pl.lit(rule.message)
    if rule.advice:
        distinct = rows["value.0"].drop_nulls().unique(maintain_order=True).head(_ADVISED_VALUES)
        advice = {text: rule.advice(text, program.tables) for text in distinct}
        message += pl.col("value.0").replace_strict(advice, default="", return_dtype=pl.String)

    at = grid.axis_of.get(rule.field.typed.name, 0)
    part, record = built.parts[at], grid.index_on(at, positions, axes)
    if isinstance(part, ListedPart):
        cells = part.cells.get(rule.field, part.places.with_columns(text=None))[record]
        where, typed = pl.lit(place_names(cells)), cells["text"]
    else:
        where, typed = pl.lit(part.where), record.to_frame("index").select(plain_number(part.value)).to_series()
    count = hits["count"] * (grid.size // grid.size_of(axes))
    of_scenario = pl.col(name_piece(0)) if 0 in axes or grid.axes[0].size == 1 else pl.lit(None, pl.String)
    name = pl.when(count == 1).then(joined_name(built.name_pieces)).otherwise(of_scenario)
    return rows.select(
        severity=pl.lit(rule.severity),
        name=name,
        field=pl.lit(rule.field.name),
        where=where,
        value=typed,
        message=message,
        count=count,
        axis=at,
        record=record,
    )


def _in_words(numbers: pl.Series) -> pl.Series:
    texts = {number: show(number) for number in numbers.drop_nulls().unique()}
    return numbers.replace_strict(texts, default=None, return_dtype=pl.String)
