"""Fills the blanks of the parts from the defaults."""

import polars as pl

from trainbudget_batch.load.cells import place_names
from trainbudget_batch.load.document import Document
from trainbudget_batch.model.compute import MFU_PERCENT
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.methods import METHOD
from trainbudget_batch.model.workload import NAME
from trainbudget_batch.validate import default_scope
from trainbudget_batch.validate.parts import ListedPart, Part
from trainbudget_batch.validate.values import blank_cells


def fill_defaults(parts: list[Part], defaults: ListedPart, document: Document) -> list[Input]:
    """A blank takes the default, unless the scenario makes its own choice among fields that say the same thing.

    Gives the defaults that another axis beats in some scenarios, which only the grid written out as rows can hold.
    """
    stated: list[dict[Input, pl.Series]] = [
        {each: cells["text"].is_not_null() for each, cells in part.cells.items()}
        if isinstance(part, ListedPart)
        else {part.field: pl.Series([True])}
        for part in parts
    ]
    scenarios = parts[0]
    assert isinstance(scenarios, ListedPart)
    money_alone = default_scope.money_alone(scenarios.own, scenarios.size)
    method_at = next((at for at, masks in enumerate(stated) if METHOD in masks), None)
    of_methods = parts[method_at or 0]
    assert isinstance(of_methods, ListedPart)
    # Defaults with no scenarios under them are themselves the row.
    are_the_row = method_at is None and scenarios.name == "defaults"
    contested = []
    for each, default in defaults.cells.items():
        rivals = {each, *default_scope.rivals_of(each)}
        if any(mask.all() for masks in stated for other, mask in masks.items() if other in rivals):
            continue
        hosts = [at for at, masks in enumerate(stated) if each in masks] or [
            at for at, masks in enumerate(stated) if rivals & set(masks)
        ]
        others = default_scope.of_other_methods(each, of_methods.cells, defaults.cells, of_methods.size)
        others = None if are_the_row else others
        if others is not None and others.all():
            continue
        if others is not None and hosts and hosts[0] != method_at:
            raise document.error(
                f"The default {each.name} is not for every method, but method and {each.name} vary apart. "
                f"Give {each.name} beside each method, in one axis.",
                place_names(default)[0],
            )
        hosts = hosts if others is None else [method_at or 0]
        at = hosts[0] if hosts and each is not NAME else 0
        part = parts[at]
        assert isinstance(part, ListedPart)
        takes = ~default_scope.states(part.own, default_scope.lines_without(each), part.size)
        takes &= True if others is None else ~others
        for other in rivals & set(stated[at]):
            takes &= ~stated[at][other]
        if takes.any():
            part.put(each, default, takes, is_default=True)
            if any(rivals & set(masks) for masks in stated if masks is not stated[at]):
                contested.append(each)
    if {METHOD, MFU_PERCENT} <= of_methods.cells.keys():
        of_methods.cells[MFU_PERCENT] = default_scope.with_low_mfus(of_methods.cells)
    if money_alone.any():
        _keep_money_alone(scenarios, money_alone)
    for header, text in defaults.labels.items():
        part = next((p for p in parts if isinstance(p, ListedPart) and header in p.labels), parts[0])
        assert isinstance(part, ListedPart)
        own = part.labels.get(header, text.clear(part.size))
        part.labels[header] = own if text[0] is None else own.fill_null(text[0])
    return contested


def may_take_default(each: Input, table: ListedPart, defaults: ListedPart) -> pl.Series:
    """The rule of `fill_defaults`, for a grid that is written out as rows and has its defaults already."""
    others = default_scope.of_other_methods(each, table.cells, defaults.cells, table.size)
    takes = pl.repeat(True, table.size, eager=True) if others is None else ~others
    for other in {each, *default_scope.beats_default_of(each)} & table.cells.keys():
        takes &= table.cells[other]["text"].is_null() | table.defaulted.get(other, False)
    if default_scope.MONEY_ALONE in table.flags and not default_scope.reaches_money_alone(each):
        takes &= ~table.flags[default_scope.MONEY_ALONE]
    return takes


def _keep_money_alone(scenarios: ListedPart, money_alone: pl.Series) -> None:
    """Clears from money-only rows the values about runs that came from the defaults or --set."""
    scenarios.flags[default_scope.MONEY_ALONE] = money_alone
    for each, cells in list(scenarios.cells.items()):
        if not default_scope.reaches_money_alone(each):
            not_own = money_alone & ~default_scope.states(scenarios.own, (each,), scenarios.size)
            scenarios.put(each, blank_cells(cells, scenarios.places), not_own)
