"""What a user should know of a file that is valid: how it was read, and what had no effect."""

import math
import re
from collections.abc import Iterator

import polars as pl

from trainbudget_batch import problems
from trainbudget_batch.load.cells import place_names
from trainbudget_batch.load.document import Document
from trainbudget_batch.load.headers import has_other_scale
from trainbudget_batch.load.layout import NOTE_HEADER
from trainbudget_batch.model.costs import PRICE, PRICE_PER_GPU_HOUR
from trainbudget_batch.model.fields import Number, Topic
from trainbudget_batch.model.hardware import GPU_COUNT
from trainbudget_batch.model.registry import ONE_OFS
from trainbudget_batch.model.spelling import key
from trainbudget_batch.model.workload import (
    BATCH_TOKENS,
    DURATION_DAYS,
    FIXED_COST,
    FIXED_GPU_HOURS,
    FLOP_CONVENTION,
    NAME,
)
from trainbudget_batch.validate.binding import BoundTable
from trainbudget_batch.validate.checked import Checked
from trainbudget_batch.validate.parts import ListedPart, Part, fields_of
from trainbudget_batch.validate.quotes import unit_column
from trainbudget_batch.validate.spellings import INSTANCE_NAME

_INSTANCE_HEADER = r"(?i)instance|\bvm\b|\bsku\b|vcpu|(machine|node|server)[ _]?(type|size)"


def warn_of_instance_prices(scenarios: BoundTable, document: Document) -> None:
    """In a table of instances, a price whose header names no GPU may be that of a whole instance."""
    prices = [
        bound.column for bound in scenarios.fields.get(PRICE_PER_GPU_HOUR, []) if not bound.reading.unit_is_implied
    ]
    prices = [column for column in prices if "gpu" not in key(column.header)]
    signs = (
        column
        for column in scenarios.table.columns
        if column.held_both
        or re.search(_INSTANCE_HEADER, column.header)
        or (
            not NOTE_HEADER.fullmatch(column.header)
            and column.cells["text"].head(200).str.contains(INSTANCE_NAME).any()
        )
    )
    if not prices or unit_column(scenarios) or (sign := next(signs, None)) is None:
        return
    counts = [bound.column.cells["text"] for bound in scenarios.fields.get(GPU_COUNT, [])]
    has_several = pl.lit(counts[0].ne_missing("1") if counts else True)
    if not prices[0].cells.filter(has_several, ~pl.col("text").str.contains("(?i)gpu|node|instance|server")).is_empty():
        message = (
            f"{prices[0].header} is read as the price of one GPU, but beside {sign.header} it may be a whole "
            "instance's. Say which in its header, as in Price per GPU-hour or Price per node-hour."
        )
        document.problems.append(
            problems.problem("warning", message, where=prices[0].where, field=PRICE_PER_GPU_HOUR.name)
        )


def unused_bad_defaults(defaults: ListedPart, checked: Checked) -> list[pl.DataFrame]:
    return [
        problems.problem(
            "warning",
            f"{cell['fault'][0]} No scenario takes this default.",
            where=place_names(cell)[0],
            field=each.name,
            value=cell["text"][0],
            count=0,
        )
        for each, cell in defaults.cells.items()
        if cell["fault"][0] and checked.problems.filter(field=each.name, where=place_names(cell)[0]).is_empty()
    ]


def repeats_fixed_work(parts: list[Part]) -> list[pl.DataFrame]:
    scenarios, *axes = parts
    times = math.prod(axis.size for axis in axes)
    if times == 1 or not {FIXED_GPU_HOURS, DURATION_DAYS, FIXED_COST} & set(fields_of(scenarios)):
        return []
    message = f"The grid repeats the fixed work too, so the plan holds it {times:,} times. Divide it by that."
    return [problems.problem("warning", message, where=axes[0].where, field=FIXED_GPU_HOURS.name)]


def _makes_more_runs(axis: Part) -> bool:
    """A batch size that only follows the hardware makes none, and a FLOP convention never does."""
    is_plain = not isinstance(axis, ListedPart) or axis.is_plain_axis
    guesses = (FLOP_CONVENTION,) if is_plain else (FLOP_CONVENTION, NAME, BATCH_TOKENS)
    work = (Topic.WORKLOAD, Topic.REFERENCE, Topic.ALLOCATION)
    return any(each.topic in work and each not in guesses for each in fields_of(axis))


def sums_alternatives(axes: list[Part]) -> list[pl.DataFrame]:
    """An axis of MFUs, prices or hardware makes guesses at one run, not more runs."""
    guesses = [axis for axis in axes if axis.size > 1 and not _makes_more_runs(axis)]
    if not guesses:
        return []
    names = ", ".join(axis.name for axis in guesses)
    message = (
        f"The grid varies only assumptions along {names}, so this plan sums alternatives. "
        "Write kind: alternatives, or keep one value."
    )
    return [problems.problem("warning", message, where=guesses[0].where)]


def header_readings(scenarios: BoundTable) -> tuple[tuple[str, str], ...]:
    readings = {}
    for each, columns in scenarios.fields.items():
        for bound in columns:
            size = bound.reading.unit_size
            scaled = f" × {size:g}" if isinstance(each, Number) and size not in (None, 1) else ""
            readings[id(bound.column)] = each.name + scaled
            units = unit_column(scenarios) if each in PRICE.ways else None
            if units and any(map(has_other_scale, units.cells["text"].drop_nulls().unique())):
                readings[id(bound.column)] = f"a price in each row's {units.header}"
    # Keyed labels are declared as such, and need listing only where a field has the same key.
    keys = {column.header for column in scenarios.table.columns if id(column) in readings}
    if scenarios.table.keyed:
        labels = [column for column in scenarios.labels.values() if column.header in keys]
    else:
        labels = [column for column in scenarios.labels.values() if column.header not in keys]
    readings |= {id(column): "label" for column in labels}
    return tuple((column.header, readings[id(column)]) for column in scenarios.table.columns if id(column) in readings)


def idle_fallbacks(parts: list[Part]) -> Iterator[pl.DataFrame]:
    """Warns where a default or another axis gives the value that a varied input was there to look up."""
    for group in ONE_OFS:
        for at, part in enumerate(parts):
            if not isinstance(part, ListedPart):
                continue
            elsewhere = {each for other in parts if other is not part for each in fields_of(other)}
            winners = [way for way in group.ways if way not in part.own and way in {*elsewhere, *part.cells}]
            varied = [each for each in group.lookup_keys if each in part.own and part.own[each]["text"].n_unique() > 1]
            # A scenario's own provider beats a default, so only its other keys can be idle.
            if winners and varied and (at or not set(group.fallbacks) & set(part.own)):
                message = (
                    f"{varied[0].name} varies but changes nothing, since {winners[0].name} is given and wins. "
                    f"Take {winners[0].name} out, or give it for each {varied[0].name}."
                )
                where = place_names(part.own[varied[0]].drop_nulls("text").head(1))[0]
                yield problems.problem("warning", message, where=where, field=varied[0].name)
