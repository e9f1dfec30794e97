"""The file's prices, laid over the built-in ones. A provider's downloaded list is read as it comes."""

import re
from dataclasses import replace

import polars as pl

from trainbudget_batch.model.fields import Choice, Input, Topic
from trainbudget_batch.model.gpus import catalog
from trainbudget_batch.model.gpus.hardware import GPU, GPU_MEMORY_GB
from trainbudget_batch.model.money.costs import ON_DEMAND, PRICING
from trainbudget_batch.model.money.quotes import OTHER_PRICES, UNITS, PriceUnit, unit_named
from trainbudget_batch.model.rules import AGREEMENT
from trainbudget_batch.model.sizing.base_model import YES_OR_NO
from trainbudget_batch.model.spelling import compact
from trainbudget_batch.model.tables import PRICES
from trainbudget_batch.model.time.months import DAYS_PER_MONTH
from trainbudget_batch.read.fields.binding import Bound, BoundTable
from trainbudget_batch.read.fields.spellings import built_in_accelerator, choice_speller, speller
from trainbudget_batch.read.files.document import Column, Document, Table
from trainbudget_batch.read.files.headers import SCENARIO_HEADERS

_KEY = list(PRICES.key)
_OPTIONAL = (*(each.name for each in OTHER_PRICES), "gpus_per_node", "instance", "spot_price")
"""A table that leaves these blank has no such columns, so that no formula looks them up."""
_NOTE_OF_SEVERAL = "The highest of several listed prices."
_SPOT_HEADERS = ("spot", "isspot", "preemptible", "ispreemptible", "interruptible")
_yes_or_no = choice_speller(Choice("spot", label="Spot", topic=Topic.COST, meaning="", choices=YES_OR_NO))
_SIZES: dict[str, pl.Expr | float] = {
    "gpu": 1,
    "node": pl.col("gpus_per_node"),
    "hour": 1,
    "month": 24 * DAYS_PER_MONTH,
}
_QUOTED = [pl.col(name) / _SIZES[str(unit.scope)] / _SIZES[str(unit.period)] for name, unit in UNITS.items()]
_PER_GPU_HOUR = pl.coalesce(_QUOTED)
FAULTS = (
    (pl.col("provider").is_null(), "This row of prices has no provider. Give one, or the instance's count of GPUs."),
    (
        pl.max_horizontal(_QUOTED) > (1 + AGREEMENT) * pl.min_horizontal(_QUOTED),
        "This row of prices has two prices, and they disagree. Keep one of them.",
    ),
    (pl.col("spot_price").is_not_null(), "A spot price is a row of its own. Add one, with pricing: spot."),
)


def _columns(bound: BoundTable, name: str) -> list[Bound]:
    return next((columns for field, columns in bound.fields.items() if field.name == name), [])


def is_instance_list(bound: BoundTable | None) -> bool:
    return bound is not None and bool(_columns(bound, "instance")) and bool(_columns(bound, "gpus_per_node"))


def with_spot_and_memory(table: Table, document: Document) -> Table:
    """Turns a column of spot flags into the pricing, and a column of memory sizes into a part of the GPU's name."""
    known = {SCENARIO_HEADERS.field_of(column.header): column for column in table.columns}
    columns = list(table.columns)

    def put(old: Column, header: str, texts: pl.Series | pl.Expr, *, drop: Column | None) -> None:
        new = replace(old, header=header, cells=old.cells.with_columns(text=texts))
        columns[:] = [new if each is old else each for each in columns if each is not drop]

    if flags := next((each for each in columns if compact(each.header) in _SPOT_HEADERS), None):
        texts = flags.cells["text"]
        is_spot = pl.Series([text and _yes_or_no(text) for text in texts], dtype=pl.String)
        if is_spot.null_count() > texts.null_count():
            raise document.error(f"{flags.header} must say yes or no. Head a column of prices Spot price.", flags.where)
        stated = known[PRICING].cells["text"] if PRICING in known else pl.lit(None, pl.String)
        put(
            flags,
            PRICING.name,
            pl.when(is_spot == "yes").then(pl.lit("spot")).otherwise(stated),
            drop=known.get(PRICING),
        )
    if (gpus := known.get(GPU)) and (sizes := known.get(GPU_MEMORY_GB)):
        cards = pl.Series(map(_card, gpus.cells["text"], sizes.cells["text"]), dtype=pl.String)
        put(gpus, gpus.header, cards, drop=sizes)
    return replace(table, columns=columns)


def _card(gpu: str | None, memory: str | None) -> str | None:
    size = re.match(r"\d+", memory or "")
    return (gpu and size and built_in_accelerator(f"{gpu} {size[0]}GB")) or gpu


def as_node_prices(bound: BoundTable, document: Document) -> BoundTable:
    """Keeps the rows with whole accelerators, and takes a price whose header names no GPU as the instance's."""
    count = _columns(bound, "gpus_per_node")[0].column.cells["text"]
    keeps = count.is_not_null() & ~count.str.contains(r"^0([.,]\d*)?$")
    for gpu in _columns(bound, "gpu")[:1]:
        keeps &= gpu.column.cells["text"].is_not_null()
    if not keeps.all():
        document.notes.append(f"Not read in prices: {(~keeps).sum():,} of the instances, with no whole accelerator.")

    def kept(column: Column) -> Column:
        return replace(column, cells=column.cells.filter(keeps))

    by_name = {field.name: field for field in bound.known}
    fields: dict[Input, list[Bound]] = {}
    for field, columns in bound.fields.items():
        for each in columns:
            column, reading = kept(each.column), each.reading
            unit = unit_named(column.header, skip_other_words=True) or PriceUnit()
            if field.name == "price_per_gpu_hour" and unit.scope is None:
                document.notes.append(f"In prices, {column.header} is read as the price of a whole instance an hour.")
                reading = replace(reading, field=by_name["price_per_node_hour"], unit_size=1)
            fields.setdefault(reading.field, []).append(Bound(column, reading))
    return replace(bound, table=bound.table.keep(keeps), fields=fields, unknown=list(map(kept, bound.unknown)))


def one_price_each(listed: pl.DataFrame) -> pl.DataFrame:
    """A row under each instance's own name, and one under its provider for the largest instance of each GPU."""
    no_prices = (pl.lit(None, pl.Float64).alias(name) for name in UNITS)
    spot = listed.with_columns(no_prices).with_columns(pricing=pl.lit("spot"), price_per_node_hour="spot_price")
    # Such lists show a price of 0 for what is not on offer.
    listed = pl.concat([listed, spot]).filter(_PER_GPU_HOUR > 0).with_columns(pl.col("pricing").fill_null(ON_DEMAND))
    rows = pl.concat([listed, listed.with_columns(provider="instance")]).drop_nulls("provider")
    spell = speller("prices", {"prices": rows})
    rows = rows.with_columns(provider=pl.Series(map(spell, rows["provider"]), dtype=pl.String))
    rows = rows.filter(pl.col("gpus_per_node") == pl.col("gpus_per_node").max().over(_KEY))
    has_several = _PER_GPU_HOUR.round(6).n_unique().over(_KEY) > 1
    rows = rows.with_columns(
        note=pl.when(has_several).then(pl.lit(_NOTE_OF_SEVERAL)).otherwise(pl.coalesce("note", "instance"))
    )
    rows = rows.filter(_PER_GPU_HOUR.max().over(_KEY) == _PER_GPU_HOUR).unique(_KEY, keep="first", maintain_order=True)
    return rows.with_columns(spot_price=pl.lit(None, pl.Float64))


def without_built_in(own: pl.DataFrame) -> pl.DataFrame:
    """A written workbook lists the built-in prices that it looks up. Unchanged, they stay built-in."""
    own = own.drop(name for name in _OPTIONAL if name == "instance" or not own[name].count())
    if own.is_empty():
        return own
    same = [*_KEY, "price_per_gpu_hour", "as_of"]
    own = own.join(catalog.prices(), on=same, how="anti", maintain_order="left")
    spell = speller("prices", {"prices": own})
    return own.with_columns(provider=pl.Series([spell(name) for name in own["provider"]], dtype=pl.String))


def price_book(own: pl.DataFrame) -> pl.DataFrame:
    """With `built_in`, and the `caution` that each use of a row gets."""
    built_in = catalog.prices().with_columns(built_in=1.0)
    if own.is_empty():
        return built_in
    # A workbook written with an earlier price book keeps its prices, and they are as dated as ever.
    dated = catalog.replaced_prices().select(*_KEY, "price_per_gpu_hour", "as_of", "caution")
    own = own.join(dated, on=dated.columns[:-1], how="left", maintain_order="left")
    of_several = "is the highest of several in the price list. Keep only the rows of your region."
    caution = pl.when(note=_NOTE_OF_SEVERAL).then(pl.lit(of_several)).otherwise("caution")
    both = pl.concat([own.with_columns(built_in=0.0, caution=caution), built_in], how="diagonal")
    return both.unique(_KEY, keep="first", maintain_order=True)
