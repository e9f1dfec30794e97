"""Keeps a default from rows that it cannot be meant for: a training MFU from RL, or tokens from a licence."""

from collections.abc import Collection, Mapping

import polars as pl

from trainbudget_batch.model.base_model import BASE_MODEL
from trainbudget_batch.model.compute import MFU_PERCENT
from trainbudget_batch.model.costs import PRICE
from trainbudget_batch.model.fields import Input, Topic
from trainbudget_batch.model.forecast import LOWEST_SAMPLING_MFU
from trainbudget_batch.model.hardware import COUNT, POOL
from trainbudget_batch.model.lines import HAS_OWN_COUNT, suits_money_alone
from trainbudget_batch.model.lost_time import CHECKPOINT_SECONDS, LOST_TIME, RESTART_SECONDS
from trainbudget_batch.model.methods import METHOD, PRETRAIN, WITH_OWN_SPEED
from trainbudget_batch.model.registry import DEFAULT_ONLY_FOR, INPUTS, ONE_OFS
from trainbudget_batch.model.storage import EGRESS_GB, STORAGE_GB
from trainbudget_batch.model.workload import (
    DURATION_DAYS,
    FIXED_COST,
    FIXED_GPU_HOURS,
    GIVEN_BY_BASE_MODEL,
    NAME,
    TOKENS,
)

Cells = Mapping[Input, pl.DataFrame]

ABOUT_A_RUN = (
    *(
        field
        for field in INPUTS
        if field.topic in (Topic.WORKLOAD, Topic.HARDWARE, Topic.MEMORY, Topic.BUDGET) and not suits_money_alone(field)
    ),
    *TOKENS.members, *COUNT.members, *PRICE.members, POOL,
)  # fmt: skip
MONEY_ALONE = "own.money_alone"
"""The column that marks the rows of `money_alone`."""
_NOT_FOR_RESERVATIONS = (*LOST_TIME.members, CHECKPOINT_SECONDS, RESTART_SECONDS)


def states(cells: Cells, fields: Collection[Input], size: int) -> pl.Series:
    """The records that give any of the fields."""
    found = pl.repeat(False, size, eager=True)
    for field in cells.keys() & set(fields):
        found |= cells[field]["text"].is_not_null()
    return found


def of_other_methods(field: Input, cells: Cells, defaults: Cells, size: int) -> pl.Series | None:
    """The records whose method, or else the default one, takes no default of this field. None if there are none."""
    if field not in DEFAULT_ONLY_FOR:
        return None
    default = (defaults[METHOD]["value"][0] if METHOD in defaults else None) or PRETRAIN
    methods = cells[METHOD]["value"].fill_null(default) if METHOD in cells else pl.repeat(default, size, eager=True)
    others = ~methods.is_in(DEFAULT_ONLY_FOR[field])
    return others if others.any() else None


def rivals_of(field: Input) -> set[Input]:
    """The inputs that say what this field says. A row that gives one of them does not take the field's default."""
    rivals = {other for group in ONE_OFS for other in group.beats_default_of(field)}
    return rivals | {BASE_MODEL} if field in GIVEN_BY_BASE_MODEL else rivals


def lines_without(field: Input) -> tuple[Input, ...]:
    """The inputs that make a row a line with no model, to which a default of this field does not apply."""
    if field is METHOD:
        return (FIXED_GPU_HOURS, DURATION_DAYS)
    return (DURATION_DAYS,) if field in _NOT_FOR_RESERVATIONS else ()


def beats_default_of(field: Input) -> set[Input]:
    return {*rivals_of(field), *lines_without(field)}


def with_low_mfus(cells: Cells) -> pl.DataFrame:
    """The MFU's cells, with one under 1 % accepted where the record's method is that slow."""
    value = pl.col("bad_text").str.strip_chars("% ").cast(pl.Float64, strict=False)
    is_low = value.is_between(LOWEST_SAMPLING_MFU, 1) & pl.lit(cells[METHOD]["value"].is_in(WITH_OWN_SPEED))
    return cells[MFU_PERCENT].with_columns(
        pl.when(~is_low.fill_null(False)).then(pl.col("fault", "bad_text")),
        value=pl.when(is_low).then(value).otherwise("value"),
    )


def money_alone(cells: Cells, size: int) -> pl.Series:
    """The records that give a fixed cost and nothing about a run. Otherwise defaults would make a run of them."""
    return states(cells, (FIXED_COST,), size) & ~states(cells, ABOUT_A_RUN, size)


def reaches_money_alone(field: Input) -> bool:
    return suits_money_alone(field) and field not in (STORAGE_GB, EGRESS_GB)


def own_counts(cells: Cells, own: Cells, size: int, reserves: Collection[str] | None) -> dict[str, pl.Series]:
    """The column of HAS_OWN_COUNT, for a part that has fixed hours. `reserves` names those that stay reserves."""
    if FIXED_GPU_HOURS not in cells:
        return {}
    has_count = states(own, () if reserves is None else COUNT.members, size)
    if reserves and NAME in own:
        has_count &= ~own[NAME]["text"].is_in(list(reserves)).fill_null(False)
    return {HAS_OWN_COUNT.name: has_count}
