"""What a grid means in a plan, where its scenarios are summed: an axis must make more runs, not more guesses."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from trainbudget_batch.formula.tree import Node, any_of
from trainbudget_batch.model.defaults import reaches_row, suits_method
from trainbudget_batch.model.fields import Input, Topic
from trainbudget_batch.model.gpus.hardware import COUNT, POOL
from trainbudget_batch.model.speed.compute import SPEED
from trainbudget_batch.model.work.methods import METHOD
from trainbudget_batch.model.work.workload import (
    BATCH_TOKENS,
    DURATION_DAYS,
    FIXED_GPU_HOURS,
    FLOP_CONVENTION,
    IS_FIXED,
    NAME,
    RUNS,
    TOKENS,
)
from trainbudget_batch.problems import problem
from trainbudget_batch.read.fields.parts import ListedPart, Part, fields_of, listed, states
from trainbudget_batch.read.files.document import Document
from trainbudget_batch.resolve.grid import as_one_table
from trainbudget_batch.resolve.grouping import GroupingAsked
from trainbudget_batch.resolve.layers import Surroundings, Values

_OF_ANY_WORK = (RUNS, FIXED_GPU_HOURS, DURATION_DAYS)
_MODEL_TOPICS = (Topic.WORKLOAD, Topic.REFERENCE, Topic.LOSS, Topic.MEMORY, Topic.FORECAST)


def _work_fields(axis: Part) -> list[Input]:
    """The fields by which an axis makes more runs. A batch size that only follows the hardware makes none."""
    is_linked = isinstance(axis, ListedPart) and not axis.is_plain_axis
    no_work = (FLOP_CONVENTION, NAME, POOL, *([BATCH_TOKENS] if is_linked else []))
    topics = (Topic.WORKLOAD, Topic.REFERENCE, Topic.ALLOCATION)
    work = (field for field in fields_of(axis) if field.topic in topics or field in TOKENS.members)
    return [field for field in work if field not in no_work and (axis.size == 1 or _varies(axis, field))]


def _is_a_guess(field: Input) -> bool:
    """One run has one speed and one price, whereas a plan may well run on several kinds or counts of GPU."""
    is_about_cost = field.topic in (Topic.COST, Topic.TIME, Topic.FORECAST) and field not in COUNT.members
    return is_about_cost or field in (*SPEED.members, FLOP_CONVENTION)


def check_summed_axes(axes: list[Part], document: Document) -> Iterator[pl.DataFrame]:
    for axis in axes:
        fields = [each for each in fields_of(axis) if each is not NAME]
        if axis.size == 1 or not fields or _work_fields(axis):
            continue
        fix = f"To compare the options, write compare_by: {axis.name}"
        if guesses := [each.name for each in fields if _is_a_guess(each) and _varies(axis, each)]:
            message = f"This plan would add up the same work once for each {guesses[0]} of the grid."
            raise document.error(f"{message} {fix}. Otherwise keep one value, or write kind: alternatives.", axis.where)
        message = f"The plan counts each run once for each value of the axis {axis.name}, so it sums alternatives."
        yield problem("warning", f"{message} {fix}.", where=axis.where)


def _varies(axis: Part, field: Input) -> bool:
    return not isinstance(axis, ListedPart) or axis.cells[field]["text"].n_unique() > 1


def _changes_row(field: Input) -> Node:
    is_about_a_model = field.topic in _MODEL_TOPICS or field in (*TOKENS.members, *SPEED.members)
    if is_about_a_model and field not in _OF_ANY_WORK:
        return reaches_row(field) & suits_method(field) & ~IS_FIXED
    return reaches_row(field)


def with_axes_of_plan(
    parts: list[Part], asked: GroupingAsked, defaults: ListedPart, around: Surroundings
) -> list[Part]:
    """An axis gives its values only to the rows that it changes, and unless it is compared repeats only those."""
    scenarios = replace(first := listed(parts)[0], cells=dict(first.cells), flags=dict(first.flags))
    if METHOD in defaults.cells:
        scenarios.put(METHOD, defaults.cells[METHOD], ~states(first.cells, (METHOD,), first.size))
    values, passed_by, compared = Values([scenarios], around), {}, None
    for at, axis in enumerate(parts[1:], 1):
        # An axis of names or labels alone, such as seeds, repeats the runs of a model.
        fields = _work_fields(axis) or [each for each in fields_of(axis) if each is not NAME] or [METHOD]
        changes = values.along_axes({"changes": any_of(*map(_changes_row, fields))})[1]["changes"]
        if changes.all() or not changes.any():
            continue
        if axis is not asked.compared_axis:
            passed_by[at] = ~changes
        elif _work_fields(axis):
            passed_by[at], compared = ~changes, at
            parts[at] = asked.with_option_labels(axis)
    return (
        [as_one_table(parts, "The grid changes only some rows of this plan", passed_by, compared)]
        if passed_by
        else parts
    )
