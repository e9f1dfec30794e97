"""What the axes of a grid may be. A plan sums its scenarios, so there an axis must make more runs, not more guesses."""

import math
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.formula.tree import Node, any_of
from trainbudget_batch.model.defaults import reaches_row, suits_method
from trainbudget_batch.model.fields import Input, Topic
from trainbudget_batch.model.gpus.hardware import COUNT, POOL
from trainbudget_batch.model.speed.compute import SPEED
from trainbudget_batch.model.work import workload
from trainbudget_batch.model.work.allocation import AFTER
from trainbudget_batch.model.work.methods import METHOD
from trainbudget_batch.model.work.workload import FLOP_CONVENTION, NAME, TOKENS
from trainbudget_batch.problems import problem
from trainbudget_batch.read.fields.parts import Part
from trainbudget_batch.read.files.cells import place_names
from trainbudget_batch.read.files.document import Document
from trainbudget_batch.resolve.grid import Surroundings
from trainbudget_batch.resolve.grouping import Asked
from trainbudget_batch.resolve.layers import Values
from trainbudget_batch.resolve.names import as_one_table

_OF_ANY_WORK = (workload.RUNS, workload.FIXED_GPU_HOURS, workload.DURATION_DAYS)
_MODEL_TOPICS = (Topic.WORKLOAD, Topic.REFERENCE, Topic.LOSS, Topic.MEMORY, Topic.FORECAST)


def refuse_shared_fields(parts: list[Part], document: Document) -> None:
    first_in: dict[Input, Part] = {}
    for part in parts:
        for field in part.cells:
            if part.is_axis and field is AFTER:
                raise document.error("after cannot be an axis. Give it in the scenarios.", part.where)
            if (other := first_in.setdefault(field, part)) is not part and field is not NAME:
                where = place_names(other.cells[field].drop_nulls("text").head(1))[0]
                source = f"the axis {other.name}" if other.is_axis else "a scenario"
                message = f"{field.name} is set by both {source} ({where}) and the axis {part.name}. Keep one."
                raise document.error(message, part.where)


def refuse_too_many(parts: list[Part], document: Document) -> None:
    if math.prod(part.size for part in parts) > limits.GRID_SCENARIOS:
        sizes = " × ".join(f"{part.size:,.15g} ({part.name})" for part in parts if part.size > 1)
        raise document.error(f"The grid has {sizes} scenarios, over the limit of 1 billion. Take larger steps.")


def _work_fields(axis: Part) -> list[Input]:
    """The fields by which an axis makes more runs. A batch size that only follows the hardware makes none."""
    no_work = (FLOP_CONVENTION, NAME, POOL, *([] if axis.is_plain_axis else [workload.BATCH_TOKENS]))
    topics = (Topic.WORKLOAD, Topic.REFERENCE, Topic.ALLOCATION)
    work = (field for field in axis.cells if field.topic in topics or field in TOKENS.members)
    return [field for field in work if field not in no_work and (axis.size == 1 or axis.varies(field))]


def _is_a_guess(field: Input) -> bool:
    """One run has one speed and one price, whereas a plan may well run on several kinds or counts of GPU."""
    is_about_cost = field.topic in (Topic.COST, Topic.TIME, Topic.FORECAST) and field not in COUNT.members
    return is_about_cost or field in (*SPEED.members, FLOP_CONVENTION)


def check_summed_axes(parts: list[Part], compare_by: Asked | None, document: Document) -> Iterator[pl.DataFrame]:
    summed = (axis for axis in parts[1:] if not compare_by or axis is not compare_by.axis(parts))
    for axis in (each for each in summed if each.size > 1 and each.cells.keys() - {NAME} and not _work_fields(each)):
        fix = f"To compare the options, write compare_by: {axis.name}"
        if guesses := [each.name for each in axis.cells if _is_a_guess(each) and axis.varies(each)]:
            message = f"This plan would add up the same work once for each {guesses[0]} of the grid."
            raise document.error(f"{message} {fix}. Otherwise keep one value, or write kind: alternatives.", axis.where)
        message = f"The plan counts each run once for each value of the axis {axis.name}, so it sums alternatives."
        yield problem("warning", f"{message} {fix}.", where=axis.where)


def _changes_row(field: Input) -> Node:
    is_about_a_model = field.topic in _MODEL_TOPICS or field in (*TOKENS.members, *SPEED.members)
    if is_about_a_model and field not in _OF_ANY_WORK:
        return reaches_row(field) & suits_method(field) & ~workload.IS_FIXED
    return reaches_row(field)


def with_axes_of_plan(parts: list[Part], compare_by: Asked | None, defaults: Part, around: Surroundings) -> list[Part]:
    """An axis gives its values only to the rows that it changes, and unless it is compared repeats only those."""
    scenarios = replace(parts[0], cells=dict(parts[0].cells), flags=dict(parts[0].flags))
    if METHOD in defaults.cells:
        scenarios.put(METHOD, defaults.cells[METHOD], ~scenarios.gives(METHOD))
    values, passed_by, compared = Values([scenarios], around), {}, None
    for at, axis in enumerate(parts[1:], 1):
        # An axis of names or labels alone, such as seeds, repeats the runs of a model.
        fields = _work_fields(axis) or [each for each in axis.cells if each is not NAME] or [METHOD]
        changes = values.along_axes({"changes": any_of(*map(_changes_row, fields))})[1]["changes"]
        if changes.all() or not changes.any():
            continue
        if not compare_by or axis is not compare_by.axis(parts):
            passed_by[at] = ~changes
        elif _work_fields(axis):
            # The label tells the option of a row that takes none of the axis's values.
            passed_by[at], compared, parts[at] = ~changes, at, compare_by.label(axis.listed())
    why = "The grid changes only some rows of this plan"
    return [as_one_table(parts, why, passed_by, compared)] if passed_by else parts
