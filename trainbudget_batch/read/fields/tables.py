"""A file's settings and other tables. Many figures rest on each cell here, so a bad one refuses the file."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, replace

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.formula.to_polars import DTYPES
from trainbudget_batch.model.display import listed
from trainbudget_batch.model.fields import CURRENCY, Input
from trainbudget_batch.model.gpus import catalog
from trainbudget_batch.model.money.centres import NO_CENTRE, nearest_centres
from trainbudget_batch.model.money.costs import ON_DEMAND
from trainbudget_batch.model.spelling import compact
from trainbudget_batch.model.tables import (
    ACCELERATORS,
    ACTUALS,
    CENTRES,
    LADDER,
    LAWS,
    MODELS,
    OUTAGES,
    POOLS,
    PRICES,
    QUOTAS,
    RAMPS,
    RATES,
    RISKS,
    TABLES,
    USAGE,
    TableSpec,
)
from trainbudget_batch.model.work.loss import OWN
from trainbudget_batch.read.fields import price_lists
from trainbudget_batch.read.fields.binding import BoundTable, Headers
from trainbudget_batch.read.fields.currencies import Currencies, table_columns
from trainbudget_batch.read.fields.ladder import Fit, fit_ladder
from trainbudget_batch.read.fields.models import Models
from trainbudget_batch.read.fields.quotes import read_fields, unit_column
from trainbudget_batch.read.fields.ramps import split_steps
from trainbudget_batch.read.fields.ranges import as_risks, range_labels
from trainbudget_batch.read.fields.spellings import speller
from trainbudget_batch.read.fields.unread_columns import refuse_lookalikes, refuse_near_misses
from trainbudget_batch.read.fields.values import CellReader
from trainbudget_batch.read.files.cells import place_names
from trainbudget_batch.read.files.document import Document, Table
from trainbudget_batch.read.files.headers import SCENARIO_HEADERS, table_headers
from trainbudget_batch.read.files.written import WORKED_OUT_PREFIX, is_table_result

TableEdit = Callable[[TableSpec, pl.DataFrame, CellReader], pl.DataFrame]
"""Applies --set to a table's records before they are checked."""
_MOST_ROWS = {OUTAGES.name: limits.OUTAGES, RISKS.name: limits.RISKS}
_WITH_RANGES = ("pools", "rates")


def bind_tables(document: Document) -> dict[str, BoundTable]:
    bound = {}
    for name, spec in TABLES.items():
        if name in document.tables:
            headers = Headers(table_headers(name))
            table = without_results(document.tables[name], spec)
            table = price_lists.with_spot_and_memory(table, document) if spec is PRICES else table
            table = _with_best_columns(table, headers) if spec is ACTUALS else table
            bound[name] = headers.bind(table, document)
            refuse_near_misses(bound[name], headers.vocabulary, set(bound[name].fields), document)
            if spec is PRICES and price_lists.is_instance_list(bound[name]):
                bound[name] = price_lists.as_node_prices(bound[name], document)
            elif spec not in (USAGE, ACTUALS):
                refuse_lookalikes(bound[name], spec, document)
            units = unit_column(bound[name])
            unread = (header for header, column in bound[name].labels.items() if column is not units)
            if ignored := ", ".join([*unread, *(() if name in _WITH_RANGES else bound[name].ranges)]):
                document.notes.append(f"Not read in {name}: {ignored}.")
    return bound


def _with_best_columns(table: Table, headers: Headers) -> Table:
    """A ledger's export has Net beside Total, and Line beside Description. The plainer header counts."""
    ranked = sorted((column.header for column in table.columns), key=headers.vocabulary.rank, reverse=True)
    best = {headers.field_of(header): headers.vocabulary.rank(header) for header in ranked}
    is_worse = {header for header in ranked if headers.vocabulary.rank(header) > best[headers.field_of(header)]}
    columns = [replace(each, is_label=True) if each.header in is_worse else each for each in table.columns]
    return table if table.keyed else replace(table, columns=columns)


def read_lone_table(spec: TableSpec, table: Table, document: Document, found: Document) -> pl.DataFrame:
    """The records of a file that holds only this table. Its notes and warnings are added to `found`."""
    if table.faults is not None and (at := table.faults.is_not_null().arg_true()).len():
        raise document.error(table.faults[at[0]], table.where(at[0]))
    document.tables[spec.name] = table
    bound = bind_tables(document)[spec.name]
    reader = CellReader(document, [each for columns in bound.fields.values() for each in columns])
    records = read_records(bound, spec.columns, reader, document)
    found.notes += [f"{document.name}: {note}" for note in document.notes]
    found.problems += [each.with_columns(where=f"{document.name} " + pl.col("where")) for each in document.problems]
    return records


def without_results(table: Table, spec: TableSpec) -> Table:
    """A written workbook has them beside the table's inputs."""
    if table.keyed or not any(column.header.startswith(WORKED_OUT_PREFIX) for column in table.columns):
        return table
    return replace(table, columns=[column for column in table.columns if not is_table_result(column.header, spec)])


def read_records(
    bound: BoundTable | None, fields: tuple[Input, ...], reader: CellReader, document: Document
) -> pl.DataFrame:
    """A column for each field, and `where`."""
    schema = {field.name: DTYPES[field.type] for field in fields}
    if bound is None:
        return pl.DataFrame(schema=schema | {"where": pl.String})
    records = place_names(bound.table.places).to_frame()
    records = records.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in schema.items())
    for field, read in sorted(read_fields(bound, reader).items(), key=lambda each: each[0] is not CURRENCY):
        if not (bad := read.drop_nulls("fault").head(1)).is_empty():
            raise document.error(bad["fault"][0], place_names(bad)[0])
        records = records.with_columns(**table_columns(field, read, fields))
    return records.select(*schema, "where")


def gpu_of_all(pools: pl.DataFrame) -> str | None:
    return str(pools["gpu"][0]) if pools["gpu"].n_unique() == 1 else None


class OwnTables:
    """Reads the file's tables, and lays them over the built-in ones."""

    def __init__(self, bound: dict[str, BoundTable], reader: CellReader, document: Document, edit: TableEdit) -> None:
        self._bound, self._reader, self._document, self._edit = bound, reader, document, edit
        self.own: dict[str, pl.DataFrame] = {}
        self.places: dict[str, pl.Series] = {}
        self._tables = {
            "regions": catalog.regions(),
            "list_prices": catalog.list_prices(),
            "accelerators": catalog.accelerators(),
            "prices": catalog.prices(),
        }
        reader.tables = self._tables
        self._read_accelerators()
        self.rates = self._read(RATES).with_columns(pl.col("currency").replace("$", "USD"))
        self._keep(RATES, self.rates)
        self._read_prices()
        self._read_centres()
        self._read_pools()
        self._read_quotas()
        self._keep(OUTAGES, self._read(OUTAGES))
        self._read_laws()
        self._read_risks()
        usage = read_records(bound.get(USAGE.name), USAGE.columns, reader, document)
        document.refuse(usage, pl.col("gpu_hours").is_null(), "This row of usage has no gpu_hours. Give them, or 0.")
        self.own[USAGE.name] = usage.drop("where")
        self.own[ACTUALS.name] = read_records(bound.get(ACTUALS.name), ACTUALS.columns, reader, document)
        self.models = Models(self._read(MODELS), document)

    def for_lookup(self, currencies: Currencies) -> dict[str, pl.DataFrame]:
        """The built-in prices are in dollars, so a file in another currency has them only with a rate."""
        for spec in (each for each in TABLES.values() if CURRENCY in each.columns and each is not RAMPS):
            self.own[spec.name] = currencies.settled_table(self.own[spec.name], spec.columns)
        prices = price_lists.price_book(self.own["prices"])
        if currencies.own != "USD":
            named = pl.when(built_in=1).then(pl.lit("USD")).otherwise(prices.get_column("currency", default=None))
            prices = prices.with_columns(currency=named) if "USD" in currencies.rates else prices.filter(built_in=0)
        return self._tables | {"prices": prices, "pools": self.own["pools"]}

    def _keep(self, spec: TableSpec, records: pl.DataFrame) -> None:
        self.own[spec.name], self.places[spec.name] = records.drop("where"), records["where"]
        if spec in (RATES, POOLS, OUTAGES):
            self._tables[spec.name] = self.own[spec.name]

    def _read(self, spec: TableSpec, **fills: pl.Expr) -> pl.DataFrame:
        bound, most = self._bound.get(spec.name), _MOST_ROWS.get(spec.name, limits.TABLE_ROWS)
        if bound and bound.table.height > most:
            raise self._document.error(f"That is over the limit of {most:,} rows of {spec.name}. Keep fewer.")
        records = read_records(bound, spec.columns, self._reader, self._document)
        if spec is PRICES and price_lists.is_instance_list(bound):
            records = price_lists.one_price_each(records)
        if spec is POOLS:
            self.steps = read_records(self._bound.get(RAMPS.name), RAMPS.columns, self._reader, self._document)
            if not (records := pl.concat([records, self.steps], how="diagonal")).is_empty():
                records, self.steps = split_steps(records, self._document)
        if records.is_empty():
            return records
        is_unnamed = spec is POOLS and records["name"].is_null().all()
        records = records.with_columns(pl.col(name).fill_null(fill) for name, fill in fills.items())
        records = self._edit(spec, records, self._reader) if spec.key else records
        for name, where in records.drop_nulls("centre").select("centre", "where").rows() if "centre" in records else ():
            if name not in self._tables["centres"]["name"]:
                raise self._document.error(NO_CENTRE.format(name) + nearest_centres(name, self._tables), where)
        for name in () if spec is QUOTAS else spec.required:
            lacks = pl.all_horizontal(pl.col(name, *(set(spec.instead.get(name, ())) - {name})).is_null())
            self._document.refuse(records, lacks, f"This row of {spec.name} has no {name}. Give one.")
        if not spec.key:
            return records
        keys = pl.Series(
            [repr([compact(part or "") or part for part in key]) for key in records.select(spec.key).iter_rows()]
        )
        message = f"An earlier row of {spec.name} has the same {listed(spec.key)}. Keep one, or rename one."
        if is_unnamed:
            message = f"Two {spec.name} have the same GPU, and no name. Give each a name, in a column headed Name."
        self._document.refuse(records, pl.lit(~keys.is_first_distinct()), message)
        return records

    def _read_accelerators(self) -> None:
        own, built_in = self._read(ACCELERATORS), catalog.accelerators()
        if not own.is_empty():
            names = {compact(name): name for name in built_in["name"]}
            own = own.with_columns(name=pl.Series([names.get(compact(name), name) for name in own["name"]]))
            figures = [column for column in built_in.columns if column != "name"]
            both = own.join(built_in, on="name", how="left", suffix=".built_in", maintain_order="left")
            own = both.with_columns(pl.coalesce(column, f"{column}.built_in") for column in figures)
            message = "A new accelerator needs its dense peak. Give bf16_tflops."
            self._document.refuse(own, pl.col("bf16_tflops").is_null(), message)
            differs = [
                pl.col(c).ne_missing(pl.col(f"{c}.built_in")) for c in figures if built_in.schema[c] == pl.Float64
            ]
            is_credited = pl.col("source").ne_missing(pl.col("source.built_in"))
            source = pl.when(is_credited).then("source").otherwise(pl.lit("The file's own figures"))
            own = own.filter(pl.any_horizontal(differs)).with_columns(source=source)
        self.own["accelerators"] = own = own.select(built_in.columns)
        self._tables["accelerators"] = pl.concat([own, built_in]).unique("name", keep="first", maintain_order=True)

    def _read_prices(self) -> None:
        own = self._read(PRICES, pricing=pl.lit(ON_DEMAND))
        for condition, message in price_lists.FAULTS:
            self._document.refuse(own, condition, message)
        self.own["prices"] = own = price_lists.without_built_in(own.drop("where"))
        self._tables["prices"] = price_lists.price_book(own)

    def _read_centres(self) -> None:
        built_in, name = catalog.centres(), pl.col("name").str.to_lowercase()
        figures = built_in.drop("name", "note", "source")
        known = {each.name: name.replace_strict(built_in["name"], each, default=None) for each in figures}
        own = self._read(CENTRES, **{column: pl.when(pl.col("gpu").is_null()).then(known[column]) for column in known})
        if not own.is_empty():
            own = own.with_columns(name=pl.when(name.is_in(built_in["name"].implode())).then(name).otherwise("name"))
            own = own.join(built_in, on=["name", *known], how="anti", nulls_equal=True, maintain_order="left")
            # A row that was changed is no longer a copy of the centre's page.
            own = own.with_columns(pl.when(~pl.col("source").is_in(built_in["source"].implode())).then("source"))
        self.own["centres"] = own = own.select(built_in.columns)
        self._tables["centres"] = pl.concat([own, built_in]).unique("name", keep="first", maintain_order=True)

    def _read_pools(self) -> None:
        pools = self._read(POOLS, name=pl.coalesce("centre", "gpu"))
        if not pools.is_empty():
            centres = self._tables["centres"]
            pools = pools.with_columns(
                pl.col(each.name).fill_null(pl.col("centre").replace_strict(centres["name"], each, default=None))
                for each in centres.select("gpu", "gpus_per_node")
            )
        self._keep(POOLS, pools)

    def _read_risks(self) -> None:
        unnamed = pl.concat_str("applies_to", "field", separator=": ", ignore_nulls=True)
        risks = self._read(RISKS, name=unnamed)
        if risks.height and risks["where"].str.contains("!").all():
            # A spreadsheet stores +50% as 50%.
            in_percent = pl.Series(
                [getattr(SCENARIO_HEADERS.field_of(each), "unit", "") == "%" for each in risks["field"]]
            )
            signed = pl.col("value").str.replace(r"^(\d.*%)$", "+${1}")
            risks = risks.with_columns(value=pl.when(in_percent).then("value").otherwise(signed))
        self._keep(RISKS, risks)
        for name, bound in self._bound.items():
            if name in _WITH_RANGES and bound.ranges:
                names, where = self.own[name][TABLES[name].key[0]], place_names(bound.table.places)
                rows = pl.DataFrame({"name": names, "applies_to": f"{name}." + names, "where": where})
                self.add_ranges(range_labels(bound, self._reader), bound.known, rows)

    def add_ranges(self, labels: dict[str, pl.Series], fields: Iterable[Input], rows: pl.DataFrame) -> None:
        """Moves the ranges among these labels to the table risks."""
        own = self.own[RISKS.name].with_columns(self.places[RISKS.name])
        self._keep(RISKS, pl.concat([own, *as_risks(labels, fields, rows)], how="diagonal"))

    def _read_laws(self) -> None:
        own, ladder, built_in = self._read(LAWS).drop("where"), self._read(LADDER), catalog.scaling_laws()
        self.own["ladder"] = ladder.drop("where")
        self.fit: Fit | None = None
        self.ladder_fault = f"The law {OWN} is fitted to the table ladder, and the file has none. Add it."
        fitted = []
        if not ladder.is_empty():
            # A written workbook lists the fitted law for its formulas. The ladder decides it.
            own = own.filter(pl.col("name").str.to_lowercase() != OWN)
            if isinstance(found := fit_ladder(ladder, self._document), str):
                self.ladder_fault = found
            else:
                self.fit = found
                largest = ladder.select(pl.col("parameters_b") * pl.col("tokens_b")).max().item()
                row = {"name": OWN, "source": "Fitted to the ladder, as written", "largest_run": largest}
                fitted = [pl.DataFrame([asdict(found.law) | row])]
        if not own.is_empty():
            spell = speller("laws", {"laws": built_in})
            own = own.with_columns(name=pl.Series(map(spell, own["name"]), dtype=pl.String))
            own = own.join(built_in, on=list(LAWS.required), how="anti", maintain_order="left")
        self.own["laws"] = own
        laws = pl.concat([own.with_columns(largest_run=pl.lit(None, pl.Float64)), *fitted, built_in], how="diagonal")
        self._tables["laws"] = laws.filter(pl.col("name").is_first_distinct())

    def _read_quotas(self) -> None:
        quotas = self._read(QUOTAS)
        units = QUOTAS.instead["gpu_hours"]
        stated = pl.sum_horizontal(pl.col(units).is_not_null())
        self._document.refuse(quotas, stated != 1, f"A quota is in one unit. Give exactly one of {', '.join(units)}.")
        self._keep(QUOTAS, quotas)
