"""Applies --set with *=, /=, += or -= to each scenario's own value, whether typed, assumed or worked out.

The results become typed values, so that a written workbook or JSON gives the same figures when it is read again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.calculate import columns
from trainbudget_batch.calculate.grid import positions_from
from trainbudget_batch.errors import InputError
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.tree import Const, Node, Type, Variable
from trainbudget_batch.load.document import Document
from trainbudget_batch.model import costs, quotes
from trainbudget_batch.model.charging import SET_BY_PRICED_POOL
from trainbudget_batch.model.compute import EFFECTIVE_TFLOPS
from trainbudget_batch.model.display import counted
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.price_changes import OF_SCENARIO
from trainbudget_batch.model.registry import ONE_OFS, cleared_by
from trainbudget_batch.model.scaling import SPEED_SHARE
from trainbudget_batch.model.spelling import suits_currency
from trainbudget_batch.model.workload import NAME
from trainbudget_batch.problems import problem
from trainbudget_batch.validate.checked import Checked
from trainbudget_batch.validate.overrides import Change, number_cells
from trainbudget_batch.validate.parts import ListedPart, Part, RangePart, fields_of
from trainbudget_batch.validate.values import blank_cells, overlay

AS_TYPED: dict[Input, Node] = {EFFECTIVE_TFLOPS: EFFECTIVE_TFLOPS / SPEED_SHARE}
"""A typed speed is scaled with the GPU count, so a change starts from the speed before that."""
_OWN_NAME = Variable(columns.name_piece(0), Type.TEXT)


@dataclass(frozen=True)
class Only:
    """The rows that a change is for, where the parts are one table."""

    name: str
    rows: pl.Series


def with_changes(
    parts: list[Part],
    changes: Sequence[Change],
    before: Checked,
    currency: str,
    document: Document,
    only: Only | None = None,
) -> list[Part]:
    """`before` holds the parts as the file gives them. Every change starts from those values."""
    for change in changes:
        if not suits_currency(change.currency, currency):
            raise InputError(f"{change.text}: The file is in {currency}. Give the amount in {currency}.")
    idle = {change.text: change for change in changes}
    changes = [each for change in changes for each in _in_each_unit(change, changes, before.program)]
    hosts = [0 if only else _host(change, parts, before) for change in changes]
    if None in hosts:
        change = changes[hosts.index(None)]
        why = f"{change.text}: {change.field.name} follows from several axes"
        parts, hosts = [as_one_table(parts, before, why)], [0] * len(changes)
    for change, at in zip(changes, hosts, strict=True):
        assert at is not None
        host, field = parts[at], change.field
        rivals = cleared_by(field) - {each.field for each in changes}
        rivals = set() if change.start is not None else rivals
        if isinstance(host, RangePart) and change.adds and change.size is not None:
            raise InputError(f"{change.text}: The axis {host.name} is a range in another unit. Change that range.")
        if isinstance(host, RangePart):
            parts[at] = replace(host, value=change.applied_to(host.value), has_whole_steps=False)
            changed = pl.Series([True])
        else:
            step = 1 if len(parts) == 1 else before.grid.size_of(range(at + 1, len(parts)))
            changed = _change_cells(host, change, positions_from(0, host.size) * step, before, document, only)
        if changed.any():
            idle.pop(change.text, None)
        for part in parts:
            if isinstance(part, ListedPart) and changed.any():
                for other in part.cells.keys() & (rivals if part is host else {*rivals, field}):
                    part.put(other, None, changed if part is host else pl.repeat(True, part.size, eager=True))
    if only and idle:
        change = next(iter(idle.values()))
        in_pool = before.rows(only.rows.arg_true(), {"in_pool": costs.IN_PRICED_POOL})["in_pool"].any()
        if in_pool and change.field in SET_BY_PRICED_POOL:
            raise InputError(f"{change.text}: {only.name} pays its pool's price. Change that, for the whole plan.")
        raise InputError(f"{change.text}: {only.name} has no {change.field.name} to change. Give it a value.")
    return parts


def _in_each_unit(change: Change, changes: Sequence[Change], program: Program) -> list[Change]:
    """A change of the price reaches every way to give it."""
    hourly = costs.PRICE_PER_GPU_HOUR
    if change.field is not hourly or not program.applies(hourly):
        return [change]
    if both := [each for each in changes if each.field in quotes.OTHER_PRICES]:
        raise InputError(f"{change.text} reaches {both[0].field.name} too. Keep one of the two changes.")
    return [
        replace(change, field=way, start=start, size=None if way is hourly else size)
        for way, (start, size) in OF_SCENARIO.items()
        if program.applies(start)
    ]


def _host(change: Change, parts: list[Part], before: Checked) -> int | None:
    """The one part that can hold the field's new values. None if they vary along several axes."""
    field = change.field
    holders = [at for at, part in enumerate(parts) if field in fields_of(part)]
    for at in holders:
        part = parts[at]
        if isinstance(part, RangePart) or not part.cells[field]["value"].has_nulls():
            return at
    axes = {
        *before.grid.axes_under(before.program.leaves(field if change.start is None else change.start)),
        *(at for at in holders if parts[at].size > 1),
    }
    at = min(axes or holders or [0])
    return at if len(axes) < 2 and isinstance(parts[at], ListedPart) else None


def _change_cells(
    part: ListedPart, change: Change, positions: pl.Series, before: Checked, document: Document, only: Only | None
) -> pl.Series:
    """Which records it changed. A bad value stays as it is, with its problem."""
    field = change.field
    cells = part.cells.get(field, blank_cells(number_cells(field, pl.Series([None] * part.size, dtype=pl.Float64))))
    others = [way.typed for group in ONE_OFS if field in group.members for way in group.members]
    used = {
        "used": AS_TYPED.get(field, field) if change.start is None else change.start,
        "size": Const(1) if change.size is None else change.size,
    }
    found = before.rows(positions, used | {each.name: each for each in others})
    own = (cells["value"] / found["size"]).fill_null(found["used"])
    if change.adds and field.low == 0 and field.unit == "%":
        # No discount or contingency is one of 0 %.
        own = own.fill_null(0)
    changed = own.is_not_null() & cells["fault"].is_null()
    if only:
        changed &= only.rows
    elif field in part.pinned:
        changed &= ~part.pinned[field]
    read = number_cells(
        field, (pl.select(change.applied_to(pl.lit(own))).to_series() * found["size"]).round_sig_figs(14)
    )
    read = read.with_columns(*part.places.get_columns(), fault=f"With {change.text}: " + pl.col("fault"))
    if changed.any():
        part.cells[field] = overlay(cells, read, changed)
    if only and field in part.defaulted:
        part.defaulted[field] &= ~changed
    if field in part.own:
        part.own[field] = overlay(part.own[field], read, changed & part.own[field]["text"].is_not_null())

    is_stated_otherwise = pl.any_horizontal(False, *(pl.col(each.name).is_not_null() for each in others))
    may_matter = is_stated_otherwise | (not changed.any() or (change.adds and field.low == 0))
    if only or change.start is not None:
        return changed
    if missed := found.filter(own.is_null() & cells["fault"].is_null(), may_matter).height:
        count = missed * before.grid.size // part.size
        message = f"{change.text} cannot change {counted(count, 'scenario')} with no {field.name}. Give it first."
        document.problems.append(problem("warning", message, where="--set", field=field.name, count=count))
    return changed


def as_one_table(parts: list[Part], before: Checked, why: str) -> ListedPart:
    """The grid written out as rows, under the names that it gave them."""
    grid = before.grid
    if len(parts) > 1 and grid.size > limits.DOCUMENT_SCENARIOS:
        raise InputError(
            f"{why}, and a grid of over {limits.DOCUMENT_SCENARIOS:,} scenarios cannot be written out "
            "as rows. Change the file instead."
        )
    positions = positions_from(0, grid.size)
    first = parts[0]
    assert isinstance(first, ListedPart)
    rows = grid.index_on(0, positions)
    table = ListedPart(first.name, first.where, first.places[rows], {}, {})
    faults = []
    for at, part in enumerate(parts):
        index = grid.index_on(at, positions)
        if isinstance(part, RangePart):
            table.cells[part.field] = number_cells(part.field, index.to_frame("index").select(part.value).to_series())
        else:
            table.cells |= {field: cells[index] for field, cells in part.cells.items()}
            table.defaulted |= {field: takes[index] for field, takes in part.defaulted.items()}
            table.flags |= {name: flags[index] for name, flags in part.flags.items()}
            table.labels |= {header: texts[index] for header, texts in part.labels.items()}
            faults += [] if part.faults is None else [part.faults[index]]
    table.faults = pl.select(pl.coalesce(faults)).to_series() if faults else None
    names, own_names = before.rows(positions, {"own": _OWN_NAME}).select("name", "own")
    table.listed_names = own_names if len(parts) > 1 else first.listed_names
    table.cells[NAME] = blank_cells(next(iter(table.cells.values()))).with_columns(text=names, value=names)
    return table
