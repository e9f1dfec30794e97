"""Streams a cloud's bill in the FOCUS format (https://focus.finops.org), and sums it by owner and day."""

import contextlib
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from trainbudget_batch import limits, progress
from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.model.display import DAY_ZERO
from trainbudget_batch.read.files.document import Source

_DAYS = {"date": "ChargePeriodStart", "until": "ChargePeriodEnd", "focus_billing_start": "BillingPeriodStart"}
_MONEY = {"amount": "EffectiveCost", "focus_billed_cost": "BilledCost"}
_TEXTS = {"currency": "BillingCurrency", "invoice": "BillingAccountId", "vendor": "ServiceName"}
_ACCOUNTS = ("SubAccountName", "BillingAccountName", "ProviderName", "ServiceName")
_TELLS_ROWS_APART = ("ResourceId", "SkuId", "SkuPriceId", "SubAccountId", "ChargeDescription", "ServiceName", "Tags")
_TAG = "Tags."
_BLANKS = ["", "NULL", "null"]
_BATCH_ROWS, _ROWS_SHOWN, _PATTERNS_AT_ONCE = 200_000, 100_000, 300


class Claim(NamedTuple):
    """A line or a pool owns the rows in whose `column` the regular expression finds a match."""

    owner: str
    key: str
    """The column, or the tag, that `charges` names."""
    pattern: str
    rank: int
    """Where claims meet, `charges` beats a name, and then a line beats a pool."""
    fixed_characters: int = 0

    @property
    def column(self) -> str:
        return "Tags" if self.key.startswith(_TAG) else self.key

    @property
    def before(self) -> str:
        """The regular expression for what comes before the value."""
        tag = pl.escape_regex(self.key.removeprefix(_TAG))
        named = f'"(?:user[:_])?{tag}"\\s*' if tag else ""
        return f'(?i){named}:\\s*"' if self.column != self.key else "(?i)^"


def claims_of(owner: str, charges: str | None, is_pool: bool) -> Iterator[Claim]:
    if charges is None:
        yield Claim(owner, _TAG, "[ _-]?".join(map(pl.escape_regex, re.split(r"[\s_-]+", owner))) + '"', 1 - is_pool)
    for each in filter(str.strip, re.split("[;\n]", charges or "")):
        key, _, value = map(str.strip, each.partition("="))
        # A match stops at a last *, so that values which differ only after it are summed together.
        end = "" if value.endswith("*") else '"' if key.startswith(_TAG) else "$"
        pattern = pl.escape_regex(value.rstrip("*")).replace(r"\*", '[^"]*').replace(r"\?", '[^"]')
        yield Claim(owner, key, (pattern or '[^"]') + end, 3 - is_pool, len(re.sub("[*?]", "", value)))


def scan_bill(source: Source) -> pl.LazyFrame | None:
    """None if the file is no FOCUS export."""
    start = source.read(64 * 1024)
    with _readable(source):
        if start.startswith(b"PAR1"):
            rows = pl.scan_parquet(source.content, glob=False)
            return rows if set(_MONEY.values()) & set(rows.collect_schema()) else None
        text = zlib.decompressobj(31).decompress(start, len(start) * 20) if start.startswith(b"\x1f\x8b") else start
        header = text.partition(b"\n")[0].decode(errors="replace")
        if not any(name in header for name in _MONEY.values()):
            return None
        separator = max(",;\t", key=header.count)
        return pl.scan_csv(source.content, separator=separator, infer_schema=False, encoding="utf8-lossy", glob=False)


@contextlib.contextmanager
def _readable(source: Source) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, zlib.error, OSError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise source.error(f"The file is cut off or damaged ({cause}). Export it again.") from error


class BillReader:
    def __init__(self, claims: Sequence[Claim], bills: Sequence[pl.LazyFrame]) -> None:
        self._claims, self._bills = sorted(claims, key=lambda claim: -claim.fixed_characters), bills
        self._keys = list(dict.fromkeys(claim.key for claim in claims))
        self._seen = np.zeros(1, np.uint64)
        """The sorted hashes of the rows of earlier bills."""
        self.repeats = 0

    def read(self, source: Source, bill: pl.LazyFrame) -> pl.DataFrame:
        """The columns of the table actuals, and `where`."""
        if source.size > limits.BILL_BYTES:
            raise source.error(f"That is over the limit of {limits.BILL_BYTES >> 30} GB in one bill. Split it.")
        sums, unowned, hashes = list[pl.DataFrame](), [], [self._seen]
        with _readable(source):
            wanted = self._wanted(source, bill)
            for batch in wanted.collect_batches(chunk_size=_BATCH_ROWS):
                if batch["row"][-1] >= limits.BILL_ROWS:
                    raise source.error(f"That is over the limit of {limits.BILL_ROWS:,} rows in one bill. Split it.")
                progress.report(f"Reading {source.name}")
                if len(self._bills) > 1:
                    hashes.append(own := batch.drop_in_place("hash").to_numpy())
                    is_repeat = self._seen[np.searchsorted(self._seen, own, "right") - 1] == own
                    batch, self.repeats = batch.filter(~is_repeat), self.repeats + int(is_repeat.sum())
                unowned.append(_summed(batch))
                if sum(map(len, unowned)) > 2 * _BATCH_ROWS:
                    sums, unowned = [self._with_owners(sums, unowned, source)], []
        self._seen = np.sort(np.concatenate(hashes))
        return _checked(
            self._with_owners(sums, [wanted.clear().collect().drop("hash", strict=False), *unowned], source), source
        )

    def _wanted(self, source: Source, bill: pl.LazyFrame) -> pl.LazyFrame:
        schema = bill.collect_schema()
        for name in (name for name in (*_DAYS.values(), *_MONEY.values()) if name not in schema):
            raise source.error(f"This FOCUS export lacks the column {name}. Export it with that column.")
        for claim in self._claims:
            if claim.column != "Tags" and not any(claim.key in each.collect_schema() for each in self._bills):
                fix = offer_nearest(claim.key, schema, "Write Tags.KEY=VALUE or COLUMN=VALUE.")
                raise source.error(f"The charges of {claim.owner} name {claim.key}, which this bill lacks.{fix}")
        money = {name: pl.col(column).cast(pl.Float64, strict=False) for name, column in _MONEY.items()}
        moments = [_text(schema, column) for column in _DAYS.values()]
        values = {key: self._matched(schema, key) for key in self._keys}
        texts = {name: _text(schema, column) for name, column in _TEXTS.items()}
        schemas = [each.collect_schema() for each in self._bills]
        shared = [name for name in _TELLS_ROWS_APART if all(each.get(name) == pl.String for each in schemas)]
        times = (each.str.head(16).str.replace("T", " ", literal=True) for each in moments)
        times_and_costs = [*times, *(each.round_sig_figs(12) for each in money.values())]
        identity = [*times_and_costs, *(_text(schema, name).replace(_BLANKS, None) for name in shared)]
        rows = bill.with_row_index("row").select(
            "row",
            **{name: moment.str.head(10) for name, moment in zip(_DAYS, moments, strict=True)},
            ends_at_midnight=moments[1].str.slice(11, 5).is_in(["00:00", ""]),
            **money,
            **texts,
            **values,
            **(
                {"hash": pl.struct(each.alias(str(at)) for at, each in enumerate(identity)).hash()}
                if self._bills[1:]
                else {}
            ),
        )
        return rows.with_columns(
            pl.when(pl.all_horizontal(True, pl.col(self._keys).is_null())).then("vendor"),
            **{f"bad.{name}": ~pl.col(name).is_finite().fill_null(False) for name in _MONEY},
        )

    def _matched(self, schema: pl.Schema, key: str) -> pl.Expr:
        """Only the text that a claim matches is kept, so that a bill's many other tags never become groups."""
        own = [claim for claim in self._claims if claim.key == key]
        text, found = _text(schema, own[0].column), []
        for at in range(0, len(own), _PATTERNS_AT_ONCE):
            pattern = f"{own[0].before}(?:{'|'.join(each.pattern for each in own[at : at + _PATTERNS_AT_ONCE])})"
            # Several tags of one row may have a line's name as their value.
            found.append(text.str.extract(pattern + f"(?:.*{pattern})?" * (key == _TAG), 0))
        return pl.coalesce(found)

    def _with_owners(self, known: list[pl.DataFrame], others: list[pl.DataFrame], source: Source) -> pl.DataFrame:
        """Adds the `others` to the sums by line. Of one key's patterns, that with the most fixed characters wins."""
        sums = _summed(pl.concat(each.select(others[-1].columns) for each in others))
        values = sums.group_by(self._keys).agg(pl.min("row")).with_row_index("values")
        fits = pl.concat_list(pl.col(each.key).str.contains(each.before + each.pattern) for each in self._claims)
        found = (
            values.select("values", "row", claim=fits.list.eval(pl.element().arg_true())).explode("claim").drop_nulls()
        )
        found = found.hstack(pl.DataFrame(self._claims)[found["claim"]])
        for best, among in ((pl.col("rank"), ["values"]), (pl.col("fixed_characters"), ["values", "key"])):
            found = found.filter(best == best.max().over(among))
        found = found.unique(["values", "owner"]).sort("row", "claim")
        if (tied := found.filter(pl.col("values").is_duplicated())).height:
            message = f"This charge fits both {tied['owner'][0]} and {tied['owner'][1]}. Give each its own charges."
            raise source.error(message, _where(tied, source)[0])
        owners = values.join(found, on="values").select(*self._keys, line="owner")
        return _summed(
            pl.concat([*known, sums.join(owners, on=self._keys, how="left", nulls_equal=True).drop(self._keys)])
        )


def _text(schema: pl.Schema, name: str) -> pl.Expr:
    """Parquet holds tags as a struct or a map, which become the JSON that a CSV file has."""
    column, dtype = pl.col(name), schema.get(name)
    if dtype is None:
        return pl.repeat(None, pl.len(), dtype=pl.String)
    if dtype == pl.Struct:
        return column.struct.json_encode()
    if dtype.is_nested():
        pair = pl.format('"{}": "{}"', pl.element().struct[0], pl.element().struct[1])
        return (column.map.entries() if dtype == pl.Map else column).list.eval(pair).list.join(", ")
    return column.cast(pl.String)


def _summed(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.group_by(pl.exclude("row", *_MONEY)).agg(pl.min("row"), pl.sum(*_MONEY))


def _where(rows: pl.DataFrame, source: Source) -> pl.Series:
    place, first = ("row {}", 1) if source.read(4) == b"PAR1" else ("line {}", 2)
    return rows.select(where=pl.format(place, pl.col("row") + first)).to_series()


def _checked(sums: pl.DataFrame, source: Source) -> pl.DataFrame:
    """Refuses a bad date or amount. A blank line has neither."""
    sums = sums.filter(~pl.all_horizontal(pl.col(*_DAYS).is_null(), pl.col(r"^bad\..*$"))).sort("row")
    days = (pl.col(*_DAYS).str.to_date("%Y-%m-%d", strict=False) - DAY_ZERO).dt.total_days().cast(pl.Float64)
    sums = sums.with_columns(days, where=_where(sums, source))
    faults = {f"{column} is not a number.": pl.col(f"bad.{name}") for name, column in _MONEY.items()}
    faults |= {
        f"{column} is not a date such as 2027-01-31T00:00:00Z.": pl.col(n).is_null() for n, column in _DAYS.items()
    }
    faults["The charge period ends before it starts."] = pl.col("until") < pl.col("date")
    for message, holds in faults.items():
        for where in sums.filter(holds)["where"]:
            raise source.error(f"{message} Export the bill again.", where)
    until = pl.max_horizontal(pl.col("until") - pl.col("ends_at_midnight"), "date")
    return sums.select(
        "date", until, "focus_billing_start", "line", *_MONEY, pl.col(*_TEXTS).replace(_BLANKS, None), "where"
    )


def ways_to_claim(bill: pl.LazyFrame) -> str:
    """The commonest tags and accounts of its first rows, as `charges` would give them."""
    schema = bill.collect_schema()
    rows = bill.head(_ROWS_SHOWN).select(_text(schema, name).alias(name) for name in ("Tags", *_ACCOUNTS)).collect()
    pair = r'"([^"]*)"\s*:\s*"([^"]*)"'
    tags = rows["Tags"].str.extract_all(pair).explode().str.replace(pair, _TAG + "${1}=${2}")
    found = [(tags, 12), *((f"{name}=" + rows[name].replace(_BLANKS, None), 4) for name in _ACCOUNTS)]
    counts = ((each.drop_nulls().sort().rename("way").value_counts(sort=True), most) for each, most in found)
    return "".join(f"\n  {way[:100]}" for each, most in counts for way in each["way"].head(most))
