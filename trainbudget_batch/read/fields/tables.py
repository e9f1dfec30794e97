"""A file's side tables. Many figures rest on each cell here, so a bad one refuses the file."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.formula.to_polars import DTYPES
from trainbudget_batch.model import tables as specs
from trainbudget_batch.model.display import listed
from trainbudget_batch.model.fields import CURRENCY, Input
from trainbudget_batch.model.gpus import catalog
from trainbudget_batch.model.gpus.hardware import CENTRE
from trainbudget_batch.model.money.centres import NO_CENTRE
from trainbudget_batch.model.money.charges import MEASURE_OF_UNIT
from trainbudget_batch.model.spelling import compact
from trainbudget_batch.model.tables import ACTUALS, POOLS, PRICES, QUOTAS, RAMPS, RATES, RISKS, USAGE, TableSpec
from trainbudget_batch.model.work.loss import OWN
from trainbudget_batch.read.fields import price_lists
from trainbudget_batch.read.fields.binding import BoundTable, Headers
from trainbudget_batch.read.fields.currencies import Currencies, refuse_cells
from trainbudget_batch.read.fields.ladder import fit_ladder
from trainbudget_batch.read.fields.pools import split_steps
from trainbudget_batch.read.fields.quotes import read_fields, unit_column
from trainbudget_batch.read.fields.ranges import as_risks, range_labels
from trainbudget_batch.read.fields.table_overrides import TableOverrides, table_columns
from trainbudget_batch.read.fields.unread_columns import review_side_table
from trainbudget_batch.read.fields.values import CellReader
from trainbudget_batch.read.files.cells import place_names
from trainbudget_batch.read.files.document import Document, Table
from trainbudget_batch.read.files.headers import SCENARIO_HEADERS, table_headers
from trainbudget_batch.read.files.written import WORKED_OUT_PREFIX, is_table_result

_MOST_ROWS = {specs.OUTAGES.name: limits.OUTAGES, RISKS.name: limits.RISKS}
_WITH_RANGES = (POOLS, RATES)


def bind_table(spec: TableSpec, table: Table, document: Document) -> BoundTable:
    headers = Headers(table_headers(spec.name))
    if not table.keyed and any(column.header.startswith(WORKED_OUT_PREFIX) for column in table.columns):
        # A written workbook has results beside the table's inputs.
        table = replace(table, columns=[each for each in table.columns if not is_table_result(each.header, spec)])
    table = price_lists.as_price_table(table, document) if spec is PRICES else table
    # A ledger's export has Net beside Total, and Line beside Description.
    bound = headers.bind(table, document, may_repeat=spec.columns if spec is ACTUALS else ())
    review_side_table(bound, spec, document)
    unread = [header for header, column in bound.labels.items() if column is not unit_column(bound)]
    if ignored := ", ".join([*unread, *(() if spec in _WITH_RANGES else bound.ranges)]):
        document.notes.append(f"Not read in {spec.name}: {ignored}.")
    return bound


def no_records(fields: Iterable[Input]) -> pl.DataFrame:
    return pl.DataFrame(schema={**{field.name: DTYPES[field.type] for field in fields}, "where": pl.String})


def read_records(bound: BoundTable | None, fields: Sequence[Input], reader: CellReader) -> pl.DataFrame:
    """A column for each field, and `where`."""
    if bound is None:
        return no_records(fields)
    records = no_records(fields).clear(bound.table.height).with_columns(place_names(bound.table.places))
    for field, cells in sorted(read_fields(bound, reader).items(), key=lambda each: each[0] is not CURRENCY):
        refuse_cells(cells.drop_nulls("fault"), "", reader.document)
        records = records.with_columns(**table_columns(field, cells, fields))
    return records


class OwnTables:
    """Reads the file's tables, and lays them over the built-in ones."""

    def __init__(self, bound: dict[str, BoundTable], reader: CellReader, overrides: TableOverrides, own: str) -> None:
        """own: the currency that the file has if it has rates."""
        self._bound, self._reader, self._document, self._overrides = bound, reader, reader.document, overrides
        self.rows: dict[str, pl.DataFrame] = {}
        """The file's own rows of each table, with `where` each is. Unchanged copies of built-in rows are left out."""
        self.lookups = {"regions": catalog.regions(), "list_prices": catalog.list_prices(), "prices": catalog.prices()}
        """The tables as formulas look them up. A table is read after those whose names it may use."""
        reader.tables = self.lookups
        self._lay_over(specs.ACCELERATORS, self._read(specs.ACCELERATORS), catalog.accelerators(), "bf16_tflops")
        self._keep(RISKS, _completed_risks(self._read(RISKS)))
        rates = self._keep(RATES, self._read(RATES).with_columns(pl.col("currency").replace("$", "USD")))
        overrides.currencies = Currencies(own, dict(rates.select("currency", "rate").rows()))
        self._read_prices()
        self._lay_over(specs.CENTRES, self._read(specs.CENTRES), catalog.centres())
        self._read_pools()
        for spec in (specs.QUOTAS, specs.OUTAGES, specs.LADDER, specs.MODELS):
            self._keep(spec, self._read(spec))
        self._read_laws()
        self.rows |= {spec.name: read_records(bound.get(spec.name), spec.columns, reader) for spec in (USAGE, ACTUALS)}
        self.lookups |= {spec.name: self.rows[spec.name].drop("where") for spec in (RATES, specs.OUTAGES)}
        units = specs.QUOTAS.instead["gpu_hours"]
        message = f"A quota is in one unit. Give only one of {', '.join(units)}."
        self._document.refuse(self.rows["quotas"], pl.sum_horizontal(pl.col(units).is_not_null()) > 1, message)
        message = "This row of usage has no gpu_hours. Give them, or 0."
        self._document.refuse(self.rows["usage"], pl.col("gpu_hours").is_null(), message)

    def settle(self, currencies: Currencies) -> None:
        for spec in (PRICES, POOLS, specs.QUOTAS):
            self.rows[spec.name] = currencies.settled_table(self.rows[spec.name], spec.columns)
        self.lookups["prices"] = price_lists.price_book(self.rows["prices"], currencies)

    def add_ranges(self, labels: dict[str, pl.Series], fields: Iterable[Input], rows: pl.DataFrame) -> None:
        """Moves the ranges among these labels to the table risks."""
        self.rows["risks"] = pl.concat([self.rows["risks"], *as_risks(labels, fields, rows)], how="diagonal")

    def _read(self, spec: TableSpec) -> pl.DataFrame:
        bound, most = self._bound.get(spec.name), _MOST_ROWS.get(spec.name, limits.TABLE_ROWS)
        if bound and bound.table.height > most:
            raise self._document.error(f"That is over the limit of {most:,} rows of {spec.name}. Keep fewer.")
        records = read_records(bound, spec.columns, self._reader)
        return records.with_columns(**range_labels(bound, self._reader)) if bound and spec in _WITH_RANGES else records

    def _keep(self, spec: TableSpec, records: pl.DataFrame, *also_required: str) -> pl.DataFrame:
        """Applies --set to the records, checks them, and keeps them as the file's own."""
        if records.height and spec.key:
            records = self._overrides.apply(spec, records)
            # A team may have a quota in each unit.
            units = (pl.when(pl.col(unit).is_not_null()).then(pl.lit(unit)).alias(unit) for unit in MEASURE_OF_UNIT)
            named = records.select(*spec.key, *(units if spec is QUOTAS else ()))
            keys = [repr([compact(part or "") or part for part in key]) for key in named.iter_rows()]
            message = f"An earlier row of {spec.name} has the same {listed(spec.key)}. Keep one, or rename one."
            self._document.refuse(records, ~pl.Series(keys).is_first_distinct(), message)
        for name in (*spec.required, *also_required) if records.height else ():
            ways = list(dict.fromkeys((name, *spec.instead.get(name, ()))))
            message = f"This row of {spec.name} has no {' or '.join(ways)}. Give one."
            self._document.refuse(records, pl.all_horizontal(pl.col(ways).is_null()), message)
        for name, where in records.drop_nulls("centre").select("centre", "where").rows() if "centre" in records else ():
            if name not in self.lookups["centres"]["name"]:
                raise self._document.error(NO_CENTRE.format(name) + CENTRE.offer_names(name, self.lookups), where)
        self.rows[spec.name] = records[[*(each.name for each in spec.columns), "where"]]
        if ranges := records.drop(self.rows[spec.name].columns).to_dict():
            key = pl.col(spec.key[0])
            self.add_ranges(ranges, spec.columns, records.select("where", name=key, applies_to=f"{spec.name}." + key))
        return self.rows[spec.name]

    def _lay_over(self, spec: TableSpec, own: pl.DataFrame, built_in: pl.DataFrame, *also_required: str) -> None:
        """A row with a built-in name changes only the figures that it gives, unless it names a GPU of its own."""
        self.rows[spec.name], self.lookups[spec.name] = own, built_in
        if own.is_empty():
            return
        names = {compact(name): name for name in built_in["name"]}
        spelled = [names.get(compact(name or ""), name) for name in own["name"]]
        own = own.with_columns(name=pl.Series(spelled, dtype=pl.String))
        known = own.select("name").join(built_in, on="name", how="left", maintain_order="left")
        completes = own["gpu"].is_null() if "gpu" in own else True
        shared = [name for name in known.columns if name in own]
        own = own.with_columns(pl.col(name).fill_null(pl.when(completes).then(known[name])) for name in shared)
        figures = [name for name in shared if name not in ("vendor", "note", "source")]
        own = self._keep(spec, own, *also_required)
        own = own.join(built_in, on=figures, how="anti", nulls_equal=True, maintain_order="left")
        # A row that was changed is no longer a copy of its source.
        unstated = pl.lit("The file's own figures" if spec is specs.ACCELERATORS else None)
        source = pl.when(~pl.col("source").is_in(built_in["source"].implode())).then("source").otherwise(unstated)
        self.rows[spec.name] = own = own.with_columns(source)
        both = pl.concat([own.drop("where"), built_in], how="diagonal")
        self.lookups[spec.name] = both.unique("name", keep="first", maintain_order=True)

    def _read_prices(self) -> None:
        own = self._keep(PRICES, price_lists.one_price_each(self._read(PRICES)))
        self.rows["prices"] = own = price_lists.checked_prices(own, self._document)
        self.lookups["prices"] = price_lists.price_book(own)

    def _read_pools(self) -> None:
        pools, steps = self._read(POOLS), self._read(RAMPS)
        if pools.height or steps.height:
            pools, steps = split_steps(pl.concat([pools, steps], how="diagonal"), self._document)
            name, centres = pl.coalesce("name", "centre", "gpu"), self.lookups["centres"]
            message = "Two pools have the same GPU, and no name. Give each a name, in a column headed Name."
            self._document.refuse(pools, pl.col("name").is_null() & ~name.is_first_distinct(), message)
            pools = self._keep(POOLS, pools.with_columns(name)).with_columns(
                pl.col(each.name).fill_null(pl.col("centre").replace_strict(centres["name"], each, default=None))
                for each in centres.select("gpu", "gpus_per_node")
            )
        self.rows["pools"], self.rows["ramps"], self.lookups["pools"] = pools, steps, pools

    def _read_laws(self) -> None:
        self.fit, self.ladder_fault = fit_ladder(self.rows["ladder"], self._document)
        own = self._read(specs.LAWS)
        if self.rows["ladder"].height:
            # A written workbook lists the fitted law for its formulas. The ladder decides it.
            own = own.filter(pl.col("name").str.to_lowercase().ne_missing(OWN))
        self._lay_over(specs.LAWS, own, catalog.scaling_laws())
        laws = self.lookups["laws"].with_columns(largest_run=pl.lit(None, pl.Float64))
        self.lookups["laws"] = pl.concat([self.fit.as_row(), laws], how="diagonal")[laws.columns] if self.fit else laws


def _completed_risks(risks: pl.DataFrame) -> pl.DataFrame:
    """Names the risks that have no name, and restores the sign of an event's +50%, which a sheet stores as 50%."""
    if risks.is_empty():
        return risks
    units = pl.Series([getattr(SCENARIO_HEADERS.field_of(each or ""), "unit", "") for each in risks["field"]])
    is_change = pl.col("where").str.contains("!") & (units != "%")
    return risks.with_columns(
        pl.col("name").fill_null(pl.concat_str("applies_to", "field", separator=": ", ignore_nulls=True)),
        pl.when(is_change).then(pl.col("value").str.replace(r"^(\d.*%)$", "+${1}")).otherwise("value"),
    )
