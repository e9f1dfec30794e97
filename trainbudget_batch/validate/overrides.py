"""Reads the values of --set."""

import polars as pl

from trainbudget_batch.errors import InputError, offer_nearest, readable
from trainbudget_batch.load.cells import cells_at
from trainbudget_batch.load.document import Column, Document
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.headers import SCENARIO_HEADERS
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.validate.binding import Bound
from trainbudget_batch.validate.values import CellReader


def bind_override(name: str, value: object) -> Bound:
    reading = SCENARIO_HEADERS.read(name)
    if reading is None:
        offer = offer_nearest(name, [each.name for each in INPUTS], "`trainbudget catalog fields` lists them.")
        raise InputError(f"--set {name}={value}: {name} is no input.{offer}")
    text = None if value is None else readable(str(value)).strip() or None
    return Bound(Column(name, "--set", cells_at("--set", [text])), reading)


def read_overrides(overrides: list[Bound], reader: CellReader, document: Document) -> dict[Input, pl.DataFrame]:
    """The command line has its own notation, whatever the file's is."""
    own_reader = CellReader(Document(document.name, separator=","), overrides)
    own_reader.tables, own_reader.currencies = reader.tables, reader.currencies
    read: dict[Input, pl.DataFrame] = {}
    for bound in overrides:
        if bound.reading.field in read:
            raise InputError(f"--set {bound.column.header}: {bound.reading.field.name} is set twice. Keep one.")
        read[bound.reading.field] = cell = own_reader.read([bound])
        if cell["fault"][0]:
            raise InputError(f"--set {bound.column.header}={cell['text'][0]}: {cell['fault'][0]}")
    return read
