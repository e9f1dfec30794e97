"""What a grid means in a plan, where its scenarios are summed: an axis must make more runs, not more guesses."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from trainbudget_batch.formula.tree import Node, any_of, given
from trainbudget_batch.load.document import Document
from trainbudget_batch.model.compute import SPEED
from trainbudget_batch.model.defaults import reaches_row, suits_method
from trainbudget_batch.model.fields import Input, Topic
from trainbudget_batch.model.hardware import COUNT, POOL
from trainbudget_batch.model.methods import METHOD
from trainbudget_batch.model.workload import (
    BATCH_TOKENS,
    DURATION_DAYS,
    FIXED_COST,
    FIXED_GPU_HOURS,
    FLOP_CONVENTION,
    IS_FIXED,
    NAME,
    RUNS,
    TOKENS,
)
from trainbudget_batch.problems import problem
from trainbudget_batch.resolve.layers import Surroundings, Values
from trainbudget_batch.validate.parts import ListedPart, Part, fields_of, listed

_OF_ANY_WORK = (RUNS, FIXED_GPU_HOURS, DURATION_DAYS)
_MODEL_TOPICS = (Topic.WORKLOAD, Topic.REFERENCE, Topic.LOSS, Topic.MEMORY, Topic.FORECAST)


def _work_fields(axis: Part) -> list[Input]:
    """The fields by which an axis makes more runs. A batch size that only follows the hardware makes none."""
    is_linked = isinstance(axis, ListedPart) and not axis.is_plain_axis
    no_work = (FLOP_CONVENTION, NAME, POOL, *([BATCH_TOKENS] if is_linked else []))
    topics = (Topic.WORKLOAD, Topic.REFERENCE, Topic.ALLOCATION, Topic.LOSS)
    return [
        f for f in fields_of(axis) if f not in no_work and (f.topic in topics or f in (*TOKENS.members, FIXED_COST))
    ]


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


def rows_passed_by(
    parts: list[Part], summed: list[Part], default_method: pl.DataFrame | None, around: Surroundings
) -> dict[int, pl.Series]:
    """For each summed axis that does not change every listed row, the rows that it leaves alone."""
    scenarios = replace(first := listed(parts)[0], cells=dict(first.cells), flags=dict(first.flags))
    if default_method is not None:
        blank = Values([scenarios], around).along_axes({"blank": ~given(METHOD.typed)})[1]["blank"]
        scenarios.put(METHOD, default_method, blank)
    values, found = Values([scenarios], around), {}
    for at, axis in enumerate(parts):
        # An axis of names or labels alone, such as seeds, repeats the runs of a model.
        fields = _work_fields(axis) or [each for each in fields_of(axis) if each is not NAME] or [METHOD]
        if any(axis is each for each in summed):
            changes = values.along_axes({"changes": any_of(*map(_changes_row, fields))})[1]["changes"]
            if changes.any() and not changes.all():
                found[at] = ~changes
    return found
