"""Fills blanks from the defaults, and warns of defaults that do not do what their author meant."""

from collections.abc import Iterator

import polars as pl

from trainbudget_batch.formula.tree import Value
from trainbudget_batch.model.defaults import stage_of_default, takes_default
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.registry import ONE_OFS
from trainbudget_batch.model.speed.compute import MFU_PERCENT
from trainbudget_batch.model.speed.forecast import LOWEST_SAMPLING_MFU
from trainbudget_batch.model.work.methods import METHOD, WITH_OWN_SPEED
from trainbudget_batch.model.work.workload import NAME
from trainbudget_batch.problems import problem
from trainbudget_batch.read.fields.parts import ListedPart, Part, fields_of, listed, states
from trainbudget_batch.read.files.cells import place_names
from trainbudget_batch.resolve.layers import Layer, Surroundings, apply_layers


def fill_names_and_labels(parts: list[Part], defaults: ListedPart) -> None:
    """These come before all other defaults, since --set and compare_by find rows by them."""
    scenarios = listed(parts)[0]
    if NAME in defaults.cells and not any(states(part.cells, (NAME,), part.size).all() for part in listed(parts)):
        scenarios.put(NAME, defaults.cells[NAME], ~states(scenarios.cells, (NAME,), scenarios.size))
    for header, text in defaults.labels.items():
        part = next((part for part in listed(parts) if header in part.labels), scenarios)
        own = part.labels.get(header, text.clear(part.size))
        part.labels[header] = own if text[0] is None else own.fill_null(text[0])


def with_defaults(parts: list[Part], defaults: ListedPart, around: Surroundings) -> list[Part]:
    layers = [Layer(f, cell, takes_default(f), is_default=True) for f, cell in defaults.cells.items() if f is not NAME]
    for stage in sorted({stage_of_default(layer.field) for layer in layers}):
        parts = apply_layers(parts, (layer for layer in layers if stage_of_default(layer.field) == stage), around)
    for part in listed(parts):
        if {METHOD, MFU_PERCENT} <= part.cells.keys():
            _accept_low_mfus(part)
    return parts


def _accept_low_mfus(part: ListedPart) -> None:
    """An MFU under 1 % is usually a mistyped fraction, but it is right for a method that samples."""
    value = pl.col("bad_text").str.strip_chars("% ").cast(pl.Float64, strict=False)
    is_low = value.is_between(LOWEST_SAMPLING_MFU, 1) & pl.lit(part.cells[METHOD]["value"].is_in(WITH_OWN_SPEED))
    part.cells[MFU_PERCENT] = part.cells[MFU_PERCENT].with_columns(
        pl.when(~is_low.fill_null(False)).then(pl.col("fault", "bad_text")),
        value=pl.when(is_low).then(value).otherwise("value"),
    )


def default_values(defaults: ListedPart) -> dict[Input, Value]:
    """In the order in which rows take them. A default name is no value of a row's own, and is left out."""
    values: dict[Input, Value] = {}
    for field in sorted((field for field in defaults.cells if field is not NAME), key=stage_of_default):
        cell = defaults.cells[field].row(0, named=True)
        values[field] = field.keyword if cell["is_keyword"] else cell["value"]
        if field.currency and cell["currency"]:
            values[field.currency] = cell["currency"]
    return values


def unused_bad_defaults(defaults: ListedPart, reported: pl.DataFrame) -> Iterator[pl.DataFrame]:
    for field, cell in defaults.cells.items():
        if cell["fault"][0] and reported.filter(field=field.name, where=(where := place_names(cell)[0])).is_empty():
            message = f"{cell['fault'][0]} No scenario takes this default."
            yield problem("warning", message, where=where, field=field.name, value=cell["text"][0], count=0)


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
                yield problem("warning", message, where=where, field=varied[0].name)
