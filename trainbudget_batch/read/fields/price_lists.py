"""The file's prices, laid over the built-in ones. A provider's downloaded list is read as it comes."""

import re
from dataclasses import replace

import polars as pl

from trainbudget_batch.model.fields import AGREEMENT
from trainbudget_batch.model.gpus import catalog
from trainbudget_batch.model.gpus.hardware import GPU, GPU_MEMORY_GB, SHARES_NODES
from trainbudget_batch.model.money.costs import ON_DEMAND, PRICING
from trainbudget_batch.model.money.quotes import OTHER_PRICES, UNITS, PriceUnit, unit_named
from trainbudget_batch.model.spelling import compact
from trainbudget_batch.model.tables import PRICES
from trainbudget_batch.model.time.months import DAYS_PER_MONTH
from trainbudget_batch.read.fields.binding import swap_column, with_texts
from trainbudget_batch.read.fields.currencies import Currencies
from trainbudget_batch.read.fields.spellings import built_in_accelerator, speller
from trainbudget_batch.read.files.document import Document, Table
from trainbudget_batch.read.files.headers import SCENARIO_HEADERS, table_headers

_KEY = list(PRICES.key)
_OPTIONAL = (*(each.name for each in OTHER_PRICES), "gpus_per_node")
"""A table that leaves these blank has no such columns, so that no formula looks them up."""
_NOTE_OF_SEVERAL = "The highest of several listed prices."
_SPOT_HEADERS = ("spot", "isspot", "preemptible", "ispreemptible", "interruptible")
_SIZES = {"gpu": pl.lit(1), "node": pl.col("gpus_per_node"), "hour": pl.lit(1), "month": pl.lit(24 * DAYS_PER_MONTH)}
_QUOTED = [pl.col(name) / _SIZES[str(unit.scope)] / _SIZES[str(unit.period)] for name, unit in UNITS.items()]
_PER_GPU_HOUR = pl.coalesce(_QUOTED)
_FAULTS = {
    "This row of prices has no provider. Give one, or the instance's count of GPUs.": pl.col("provider").is_null(),
    "This row of prices has two prices, and they disagree. Keep one of them.": (
        pl.max_horizontal(_QUOTED) > (1 + AGREEMENT) * pl.min_horizontal(_QUOTED)
    ),
    "A spot price is a row of its own. Add one, with pricing: spot.": pl.col("spot_price").is_not_null(),
}


def as_price_table(table: Table, document: Document) -> Table:
    """Turns a column of spot flags into the pricing, and a column of memory sizes into a part of the GPU's name."""
    known = {SCENARIO_HEADERS.field_of(column.header): column for column in table.columns}
    if flags := next((each for each in table.columns if compact(each.header) in _SPOT_HEADERS), None):
        texts = flags.cells["text"]
        is_spot = pl.Series([text and SHARES_NODES.spelled(text) for text in texts], dtype=pl.String)
        if is_spot.null_count() > texts.null_count():
            raise document.error(f"{flags.header} must say yes or no. Head a column of prices Spot price.", flags.where)
        stated = known[PRICING].cells["text"] if PRICING in known else None
        pricing = with_texts(flags, pl.when(is_spot == "yes").then(pl.lit("spot")).otherwise(stated))
        table = swap_column(swap_column(table, known.get(PRICING)), flags, replace(pricing, header=PRICING.name))
    if (gpus := known.get(GPU)) and (sizes := known.get(GPU_MEMORY_GB)):
        cards = pl.Series(map(_card, gpus.cells["text"], sizes.cells["text"]), dtype=pl.String)
        table = swap_column(swap_column(table, sizes), gpus, with_texts(gpus, cards))
    return _as_node_prices(table, document)


def _card(gpu: str | None, memory: str | None) -> str | None:
    size = re.match(r"\d+", memory or "")
    return (gpu and size and built_in_accelerator(f"{gpu} {size[0]}GB")) or gpu


def _as_node_prices(table: Table, document: Document) -> Table:
    """In a list of instances, a price that names no GPU is the instance's. Only whole accelerators are kept."""
    fields = [(table_headers(PRICES.name).field_of(column.header), column) for column in table.columns]
    texts = {field.name: each.cells["text"] for field, each in fields if field and each.cells["text"].count()}
    if not {"instance", "gpu", "gpus_per_node"} <= texts.keys():
        return table
    for field, column in fields:
        unit = unit_named(column.header, skip_other_words=True) or PriceUnit()
        if field and field.name == "price_per_gpu_hour" and unit.scope is None:
            table = swap_column(table, column, replace(column, header=f"{column.header} per node-hour"))
    keeps = texts["gpu"].is_not_null() & ~texts["gpus_per_node"].str.contains(r"^0([.,]\d*)?$").fill_null(True)
    if not keeps.all():
        document.notes.append(f"Not read in prices: {(~keeps).sum():,} of the instances, with no whole accelerator.")
    return table.keep(keeps)


def one_price_each(rows: pl.DataFrame) -> pl.DataFrame:
    """Lists each instance under its own name, and under its provider if it is the largest one with its GPU."""
    rows = rows.with_columns(pl.col("pricing").fill_null(ON_DEMAND))
    if not (rows["instance"].count() and rows["gpus_per_node"].count()):
        return rows
    no_price = pl.lit(None, pl.Float64)
    prices = {**dict.fromkeys(UNITS, no_price), "price_per_node_hour": pl.col("spot_price")}
    # Such lists show a price of 0 for what is not on offer.
    rows = pl.concat([rows, rows.with_columns(pricing=pl.lit("spot"), **prices)]).filter(_PER_GPU_HOUR > 0)
    rows = _with_one_spelling(pl.concat([rows, rows.with_columns(provider="instance")]).drop_nulls("provider"))
    rows = rows.filter(pl.col("gpus_per_node") == pl.col("gpus_per_node").max().over(_KEY))
    several = pl.when(_PER_GPU_HOUR.round(6).n_unique().over(_KEY) > 1).then(pl.lit(_NOTE_OF_SEVERAL))
    rows = rows.with_columns(note=pl.coalesce(several, "note", "instance"), spot_price=no_price)
    return rows.filter(_PER_GPU_HOUR.max().over(_KEY) == _PER_GPU_HOUR).unique(_KEY, keep="first", maintain_order=True)


def _with_one_spelling(rows: pl.DataFrame) -> pl.DataFrame:
    spell = speller("prices", {"prices": rows})
    return rows.with_columns(provider=pl.Series(map(spell, rows["provider"]), dtype=pl.String))


def checked_prices(own: pl.DataFrame, document: Document) -> pl.DataFrame:
    """A written workbook lists the built-in prices that it looks up. Unchanged, they stay built in."""
    for message, holds in _FAULTS.items():
        document.refuse(own, holds, message)
    own = own.drop("instance", "spot_price", *(name for name in _OPTIONAL if not own[name].count()))
    same = [*_KEY, "price_per_gpu_hour", "as_of"]
    return _with_one_spelling(own.join(catalog.prices(), on=same, how="anti", maintain_order="left"))


def price_book(own: pl.DataFrame, currencies: Currencies | None = None) -> pl.DataFrame:
    """With `built_in`, and the `caution` that each use of a row gets."""
    built_in = catalog.prices().with_columns(built_in=1.0)
    if currencies and currencies.own != "USD":
        # The built-in prices are in dollars, so a file in another currency has them only with a rate.
        built_in = built_in.with_columns(currency=pl.lit("USD")) if "USD" in currencies.rates else built_in.clear()
    if own.is_empty():
        return built_in
    # A workbook written with an earlier price book keeps its prices, and they are as dated as ever.
    dated = catalog.replaced_prices().select(*_KEY, "price_per_gpu_hour", "as_of", "caution")
    own = own.drop("where").join(dated, on=dated.columns[:-1], how="left", maintain_order="left")
    of_several = "is the highest of several in the price list. Keep only the rows of your region."
    caution = pl.when(note=_NOTE_OF_SEVERAL).then(pl.lit(of_several)).otherwise("caution")
    both = pl.concat([own.with_columns(built_in=0.0, caution=caution), built_in], how="diagonal")
    return both.unique(_KEY, keep="first", maintain_order=True)
