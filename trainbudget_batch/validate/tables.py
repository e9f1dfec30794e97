"""A file's settings and other tables. Many figures rest on each cell here, so a bad one refuses the file."""

import polars as pl

from trainbudget_batch.formula.to_polars import DTYPES
from trainbudget_batch.load.cells import place_names
from trainbudget_batch.load.document import Document
from trainbudget_batch.model import catalog
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.headers import Vocabulary
from trainbudget_batch.model.spelling import compact
from trainbudget_batch.model.tables import ACCELERATORS, POOLS, PRICES, QUOTAS, TABLES, TableSpec
from trainbudget_batch.validate.binding import BoundTable, Headers
from trainbudget_batch.validate.spellings import speller
from trainbudget_batch.validate.values import CellReader

QUOTA_UNITS = ("gpu_hours", "node_hours", "cost")


def bind_tables(document: Document) -> dict[str, BoundTable]:
    bound = {}
    for name, spec in TABLES.items():
        if name in document.tables:
            headers = Headers(Vocabulary(spec.columns))
            bound[name] = headers.bind(document.tables[name], document)
            headers.refuse_near_misses(bound[name], document, set(bound[name].fields))
            if ignored := ", ".join(bound[name].labels):
                document.notes.append(f"Not read in {name}: {ignored}.")
    return bound


def read_records(
    bound: BoundTable | None, fields: tuple[Input, ...], reader: CellReader, document: Document
) -> pl.DataFrame:
    """A column for each field, and `where`."""
    schema = {field.name: DTYPES[field.type] for field in fields}
    if bound is None:
        return pl.DataFrame(schema=schema | {"where": pl.String})
    records = place_names(bound.table.places).to_frame()
    for field, columns in bound.fields.items():
        read = reader.read(columns)
        if not (bad := read.drop_nulls("fault").head(1)).is_empty():
            raise document.error(bad["fault"][0], place_names(bad)[0])
        records = records.with_columns(read["value"].alias(field.name))
    blanks = (pl.lit(None, dtype).alias(name) for name, dtype in schema.items() if name not in records.columns)
    return records.with_columns(blanks).select(*schema, "where")


def gpu_of_all(pools: pl.DataFrame) -> str | None:
    return str(pools["gpu"][0]) if pools["gpu"].n_unique() == 1 else None


class OwnTables:
    """Reads the file's tables, and lays them over the built-in ones."""

    def __init__(self, bound: dict[str, BoundTable], reader: CellReader, document: Document) -> None:
        self._bound, self._reader, self._document = bound, reader, document
        self.own: dict[str, pl.DataFrame] = {}
        self._tables = {
            "regions": catalog.regions(),
            "accelerators": catalog.accelerators(),
            "prices": catalog.prices(),
        }
        reader.tables = self._tables
        self._read_accelerators()
        self._read_prices()
        self._read_pools()
        self._read_quotas()

    def for_lookup(self, in_dollars: bool) -> dict[str, pl.DataFrame]:
        prices = self._tables["prices"]
        return self._tables | {"prices": prices if in_dollars else prices.filter(built_in=0)}

    def _read(self, spec: TableSpec, **fills: pl.Expr) -> pl.DataFrame:
        records = read_records(self._bound.get(spec.name), spec.columns, self._reader, self._document)
        if records.is_empty():
            return records
        for name in spec.required:
            self._refuse(records, pl.col(name).is_null(), f"This row of {spec.name} has no {name}. Give one.")
        records = records.with_columns(pl.col(name).fill_null(fill) for name, fill in fills.items())
        keys = pl.Series(
            [repr([compact(part) or part for part in key]) for key in records.select(spec.key).iter_rows()]
        )
        message = f"An earlier row of {spec.name} has the same {' and '.join(spec.key)}. Keep one, or rename one."
        self._refuse(records, pl.lit(~keys.is_first_distinct()), message)
        return records

    def _refuse(self, records: pl.DataFrame, condition: pl.Expr, message: str) -> None:
        if not (bad := records.filter(condition)).is_empty():
            raise self._document.error(message, bad["where"][0])

    def _read_accelerators(self) -> None:
        own, built_in = self._read(ACCELERATORS), catalog.accelerators()
        if not own.is_empty():
            names = {compact(name): name for name in built_in["name"]}
            own = own.with_columns(name=pl.Series([names.get(compact(name), name) for name in own["name"]]))
            figures = [column for column in built_in.columns if column != "name"]
            both = own.join(built_in, on="name", how="left", suffix=".built_in", maintain_order="left")
            own = both.with_columns(pl.coalesce(column, f"{column}.built_in") for column in figures)
            self._refuse(
                own, pl.col("bf16_tflops").is_null(), "A new accelerator needs its dense peak. Give bf16_tflops."
            )
            differs = [
                pl.col(c).ne_missing(pl.col(f"{c}.built_in")) for c in figures if built_in.schema[c] == pl.Float64
            ]
            is_credited = pl.col("source").ne_missing(pl.col("source.built_in"))
            source = pl.when(is_credited).then("source").otherwise(pl.lit("The file's own figures"))
            own = own.filter(pl.any_horizontal(differs)).with_columns(source=source)
        self.own["accelerators"] = own = own.select(built_in.columns)
        self._tables["accelerators"] = pl.concat([own, built_in]).unique("name", keep="first", maintain_order=True)

    def _read_prices(self) -> None:
        own, built_in = self._read(PRICES, pricing=pl.lit("on_demand")).drop("where"), catalog.prices()
        if not own.is_empty():
            # A written workbook lists the built-in prices that it looks up. Unchanged, they stay built-in.
            own = own.join(built_in, on=[*PRICES.key, "price_per_gpu_hour", "as_of"], how="anti", maintain_order="left")
            spell = speller("prices", {"prices": own})
            own = own.with_columns(provider=pl.Series([spell(name) for name in own["provider"]], dtype=pl.String))
        self.own["prices"] = own
        both = pl.concat([own.with_columns(built_in=0.0), built_in.with_columns(built_in=1.0)])
        self._tables["prices"] = both.unique(list(PRICES.key), keep="first", maintain_order=True)

    def _read_pools(self) -> None:
        pools = self._read(POOLS, name=pl.col("gpu"))
        if not pools.is_empty():
            usable = pl.col("gpu_count") - pl.col("spare_gpus").fill_null(0)
            self._refuse(
                pools,
                usable < pl.col("gpus_per_node").fill_null(1),
                "The pool has no whole node beside its spares. Raise gpu_count.",
            )
            first_date = pl.col("start_date").drop_nulls().first()
            self._refuse(
                pools, pl.col("start_date") != first_date, "All pools share one start. Give them the same start_date."
            )
        self.own["pools"] = self._tables["pools"] = pools.drop("where")
        self.pool_places = pools["where"]

    def _read_quotas(self) -> None:
        quotas = self._read(QUOTAS)
        stated = pl.sum_horizontal(pl.col(QUOTA_UNITS).is_not_null())
        self._refuse(quotas, stated != 1, f"A quota is in one unit. Give exactly one of {', '.join(QUOTA_UNITS)}.")
        self.own["quotas"] = quotas.drop("where")
        self.quota_places = quotas["where"]
