"""Makes the grid from the parts, and checks it. A bad cell is reported once, with the count of scenarios that it
touches, and a rule across fields is checked on only the axes that it rests on.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from trainbudget_batch import problems, progress
from trainbudget_batch.calculate import columns
from trainbudget_batch.calculate.checked import Checked
from trainbudget_batch.calculate.grid import SCAN_ROWS, Axis, Grid, slices
from trainbudget_batch.formula.program import Program, Tables
from trainbudget_batch.formula.to_polars import Calculation
from trainbudget_batch.formula.tree import Node, Value, any_of
from trainbudget_batch.model.defaults import ROW_MARKS
from trainbudget_batch.model.display import counted, show
from trainbudget_batch.model.fields import Assumption, Input, Number, Rule
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.model.work.allocation import AFTER
from trainbudget_batch.model.work.workload import NAME
from trainbudget_batch.read.fields.order import order_faults
from trainbudget_batch.read.fields.parts import Part
from trainbudget_batch.read.fields.values import is_accepted, with_doubt
from trainbudget_batch.read.files.cells import PLACE, place_names, plain_number, rough_number
from trainbudget_batch.resolve.names import naming_order, record_names, value_name, with_distinct_labels

_REPEATED = "An earlier entry has the same name or values, so this one is {}. Rename one."
_NO_PROBLEMS = pl.DataFrame(schema={**problems.SCHEMA, "axis": pl.Int64, "record": pl.Int64})


@dataclass(frozen=True)
class Surroundings:
    """What formulas know besides a row's own values."""

    facts: Mapping[str, Value]
    tables: Tables
    may_be_blank: Collection[str] = ()
    """The inputs whose blank is no error, though some rows give them."""

    def knowing(self, facts: Mapping[str, Value], **tables: pl.DataFrame) -> "Surroundings":
        return replace(self, facts={**self.facts, **facts}, tables={**self.tables, **tables})

    def program(self, grid: Grid) -> Program:
        absent = {f.absent.name: f.typed.name not in grid.axis_of or f.name in self.may_be_blank for f in INPUTS}
        unmarked = dict.fromkeys((mark.name for mark in ROW_MARKS), False)
        return Program(grid.axis_of, {**self.facts, **absent, **unmarked}, self.tables)


def value_axis(part: Part) -> Axis:
    """The part's values, as the columns that formulas read."""
    found: dict[str, pl.Series] = {}
    for field, cells in part.cells.items():
        found |= {field.typed.name: cells["value"]} if field is not NAME else {}
        if field.currency and cells["currency"].count():
            found[field.currency.typed.name] = cells["currency"]
        if cells["is_keyword"].any():
            found[field.says_keyword.name] = cells["is_keyword"].fill_null(False)
        if cells["bad_text"].count() and not part.range:
            found |= {field.is_bad.name: cells["bad_text"].is_not_null(), columns.bad_text(field): cells["bad_text"]}
    if part.range:
        constants = {name: pl.lit(values[0]) for name, values in found.items()}
        return Axis(part.name, part.size, ranged=constants | {part.range.field.typed.name: part.range.value})
    return Axis(part.name, part.size, pl.DataFrame(found | part.flags))


def as_scenarios(parts: list[Part], around: Surroundings, fields: Sequence[Input] = INPUTS) -> Checked:
    """No rule is checked yet, so only a bad cell makes a scenario invalid. Each problem has its `axis` and `record`."""
    parts = with_distinct_labels(parts)
    built = [_range_axis(at, part) if part.range else _listed_axis(at, part) for at, part in enumerate(parts)]
    grid, found = Grid([axis for axis, _ in built]), [_NO_PROBLEMS]
    for at, (axis, faults) in enumerate(built):
        found += [each.with_columns(pl.col("count") * (grid.size // axis.size), axis=at) for each in faults]
    inputs = tuple(field for field in fields if field.typed.name in grid.axis_of)
    return Checked(
        grid,
        around.program(grid),
        inputs,
        optional_inputs=frozenset(f.name for f in fields if f not in inputs or f.name in around.may_be_blank),
        labels=tuple(header for part in parts for header in part.labels),
        name_pieces=[columns.name_piece(at) for at in naming_order(parts)],
        invalid=any_of(*map(columns.invalid_on, grid.all_axes)),
        problems=pl.concat(found, how="diagonal_relaxed"),
    )


def _listed_axis(at: int, part: Part) -> tuple[Axis, list[pl.DataFrame]]:
    names, cells, blank = record_names(part), dict(part.cells), part.places.with_columns(text=None)
    if AFTER in cells:
        faults = order_faults(names["name"], cells[AFTER]["value"])
        cells[AFTER] = cells[AFTER].with_columns(pl.col("fault").fill_null(faults))
    bad: dict[Input | None, pl.DataFrame] = {}
    if part.faults is not None:
        bad[None], trusted = blank.with_columns(fault=part.faults), pl.when(part.faults.is_null())
        # No number of a record that cannot be trusted is read, now or from a workbook written with it.
        for field in (each for each in cells if isinstance(each, Number)):
            cells[field] = with_doubt(cells[field], part.faults).with_columns(trusted.then("fault"))
    bad |= {field: each for field, each in cells.items() if each["fault"].count()}
    found = [_cell_problems(field, each, names["name"], part) for field, each in bad.items()]
    if names["is_repeated"].any():
        fault = pl.when(names["is_repeated"]).then(pl.format(_REPEATED, names["name"]))
        repeats = cells.get(NAME, blank).with_columns(fault=fault)
        found.append(_cell_problems(NAME, repeats, names["name"], part).with_columns(severity=pl.lit("warning")))
    listed = value_axis(replace(part, cells=cells)).listed.to_dict() | {columns.name_piece(at): names["name"]}
    if not part.is_axis:
        listed[columns.NAME_IS_GENERATED] = names["is_generated"]
    if errors := [each["fault"].is_not_null() for field, each in bad.items() if not (field and field.fallback)]:
        listed[columns.invalid_on(at).name] = pl.select(pl.any_horizontal(errors)).to_series()
    for header, texts in part.labels.items():
        listed |= _label_columns(columns.label(header), texts)
    return Axis(part.name, part.size, pl.DataFrame(listed)), found


def _label_columns(name: str, texts: pl.Series) -> dict[str, pl.Series]:
    if texts.str.contains(r"^\W*\d").all():
        numbers = texts.to_frame("text").select(rough_number(pl.col("text"))).to_series()
        if numbers.null_count() == texts.null_count():
            return {name: texts, columns.as_number(name): numbers}
    return {name: texts}


def _cell_problems(field: Input | None, cells: pl.DataFrame, names: pl.Series, part: Part) -> pl.DataFrame:
    """Records that took one bad default share one problem. Records that only share a line do not."""
    is_own = part.own[field]["text"].is_not_null() if field in part.own else field in (None, NAME)
    bad = cells.with_row_index("record").with_columns(name=names, owner=pl.when(is_own).then("record"))
    same_cell = ["owner", "fault", *PLACE]
    bad = bad.drop_nulls("fault").with_columns(count=pl.len().over(same_cell).cast(pl.Int64))
    bad, fallback = bad.unique(same_cell, keep="first", maintain_order=True), field and field.fallback
    return bad.select(
        "record",
        "count",
        severity=pl.lit("warning" if fallback else "error"),
        field=pl.lit(field and field.name),
        name=pl.when(pl.col("count") == 1, not part.is_axis).then("name"),
        where=place_names(bad),
        value="text",
        message=pl.col("fault") + (f" {fallback}." if fallback else ""),
    )


def _range_axis(at: int, part: Part) -> tuple[Axis, list[pl.DataFrame]]:
    assert part.range
    field, value = part.range.field, part.range.value
    ranged = {**value_axis(part).ranged, columns.name_piece(at): value_name(field, value)}
    # A range only rises or falls, in even steps. So if any value is bad, one of its first two or its last is.
    sample = part.cells_at(field, pl.Series([0, min(1, part.size - 1), part.size - 1], dtype=pl.UInt32))
    if (first := sample.drop_nulls("fault").head(1)).is_empty():
        return Axis(part.name, part.size, ranged=ranged), []
    is_bad = ~is_accepted(value, field)
    ranged |= {field.typed.name: pl.when(~is_bad).then(value), field.is_bad.name: is_bad}
    ranged[columns.bad_text(field)] = pl.when(is_bad).then(plain_number(value))
    ranged |= {} if field.fallback else {columns.invalid_on(at).name: is_bad}
    count = sum(index.to_frame("index").select(is_bad.sum()).item() for _, index in slices(part.size, SCAN_ROWS))
    problem = _cell_problems(field, first, first["text"], part).with_columns(count=pl.lit(count, pl.Int64))
    return Axis(part.name, part.size, ranged=ranged), [problem]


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
            own = _rule_problems(scenarios, parts, each, hits, axes)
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


def _rule_problems(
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
    of_scenario = pl.col(columns.name_piece(0)) if 0 in axes or grid.axes[0].size == 1 else pl.lit(None, pl.String)
    return rows.select(
        severity=pl.lit(rule.severity),
        name=pl.when(count == 1).then(columns.joined_name(scenarios.name_pieces)).otherwise(of_scenario),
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
