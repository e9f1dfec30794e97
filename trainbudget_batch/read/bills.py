"""Streams a cloud's bill in the FOCUS format (https://focus.finops.org), and sums it by owner and day."""

import contextlib
import re
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from trainbudget_batch import limits, progress
from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.model.display import DAY_ZERO
from trainbudget_batch.read.files.document import Source

_DAYS = {"date": "ChargePeriodStart", "until": "ChargePeriodEnd", "focus_billing_start": "BillingPeriodStart"}
_MONEY = {"amount": "EffectiveCost", "focus_billed_cost": "BilledCost"}
_TEXTS = {"currency": "BillingCurrency", "invoice": "BillingAccountId", "vendor": "ServiceName"}
_ACCOUNTS = ("SubAccountName", "BillingAccountName", "ProviderName", "ServiceName")
_IDS = ("BillingAccountId", "SubAccountId", "ResourceId", "SkuId", "SkuPriceId")
_TELLS_ROWS_APART = (*_IDS, "ChargeDescription", "ServiceName", "Tags")
_HASHES = ("of_charge", "of_row")
"""Of what a row is for, and of that with its costs."""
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
        else:
            text = zlib.decompressobj(31).decompress(start, len(start) * 20) if start.startswith(b"\x1f\x8b") else start
            header = text.partition(b"\n")[0].decode(errors="replace")
            if not any(name in header for name in _MONEY.values()):
                return None
            mark = max(",;\t", key=header.count)
            rows = pl.scan_csv(source.content, separator=mark, infer_schema=False, encoding="utf8-lossy", glob=False)
        return rows if set(_MONEY.values()) & set(rows.collect_schema()) else None


@contextlib.contextmanager
def _readable(source: Source) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, zlib.error, OSError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise source.error(f"The file is cut off or damaged ({cause}). Export it again.") from error


class BillReader:
    def __init__(self, claims: Sequence[Claim], bills: Sequence[pl.LazyFrame]) -> None:
        self._claims = sorted(claims, key=lambda claim: -claim.fixed_characters)
        self._schemas = [bill.collect_schema() for bill in bills]
        self._keys = list(dict.fromkeys(claim.key for claim in claims))
        self._seen = {name: pl.Series([0], dtype=pl.UInt64) for name in _HASHES}
        """The sorted hashes of the rows of earlier bills."""
        self.repeats = 0

    def read(self, source: Source, bill: pl.LazyFrame) -> pl.DataFrame:
        """The columns of the table actuals, and `where`."""
        if source.size > limits.BILL_BYTES:
            raise source.error(f"That is over the limit of {limits.BILL_BYTES >> 30} GB in one bill. Split it.")
        with _readable(source):
            wanted, hashes = self._wanted(source, bill), {name: [seen] for name, seen in self._seen.items()}
            shared, count = Counter[str](), 0
            by_line, by_match = list[pl.DataFrame](), [wanted.clear().collect().drop(_HASHES, strict=False)]
            for batch in wanted.collect_batches(chunk_size=_BATCH_ROWS):
                if (count := batch["row"][-1] + 1) > limits.BILL_ROWS:
                    raise source.error(f"That is over the limit of {limits.BILL_ROWS:,} rows in one bill. Split it.")
                progress.report(f"Reading {source.name}")
                for name, seen in self._seen.items() if self._schemas[1:] else ():
                    hashes[name].append(own := batch.drop_in_place(name))
                    is_new = seen.gather(seen.search_sorted(own, "right") - 1) != own
                    shared[name] += len(own) - int(is_new.sum())
                    batch = batch.filter(is_new) if name == "of_row" else batch
                batch = _with_good_amounts(batch, source)
                batch = batch.with_columns(self._matched(batch[key]) for key in self._keys)
                is_unowned = pl.all_horizontal(True, pl.col(self._keys).is_null())
                by_match.append(_summed(batch.with_columns(pl.when(is_unowned).then("vendor"))))
                # Where each row matches with other text, the sums would outgrow the memory.
                if sum(map(len, by_match)) > 2 * _BATCH_ROWS:
                    by_line, by_match = [self._by_line(by_line, by_match, source)], [by_match[0]]
        # The parts of one export may share a few charges, but not most of them.
        if shared["of_charge"] > max(shared["of_row"], min(len(self._seen["of_row"]) - 1, count) / 2):
            raise source.error("Another file has the same charges at other costs. Give only the latest export.")
        self._seen, self.repeats = {k: pl.concat(v).sort() for k, v in hashes.items()}, self.repeats + shared["of_row"]
        return _with_days(self._by_line(by_line, by_match, source).sort("row"), source)

    def _wanted(self, source: Source, bill: pl.LazyFrame) -> pl.LazyFrame:
        """What tells sums apart, in the form that is cheapest to group by. Dates are parsed after the grouping."""
        schema = bill.collect_schema()
        for name in (name for name in (*_DAYS.values(), *_MONEY.values()) if name not in schema):
            raise source.error(f"This FOCUS export lacks the column {name}. Export it with that column.")
        for claim in self._claims:
            if claim.column != "Tags" and not any(claim.key in each for each in self._schemas):
                fix = offer_nearest(claim.key, schema, "Write Tags.KEY=VALUE or COLUMN=VALUE.")
                raise source.error(f"The charges of {claim.owner} name {claim.key}, which this bill lacks.{fix}")
        end = pl.col(_DAYS["until"])
        values = {name: pl.col(column).cast(pl.Float64, strict=False) for name, column in _MONEY.items()}
        if self._schemas[1:]:
            # A row is known by its times, its costs, and the texts that all the bills have.
            shared = [name for name in _TELLS_ROWS_APART if all(each.get(name) == pl.String for each in self._schemas)]
            identity = [_text(schema, name).str.head(16).str.replace("T", " ", literal=True) for name in _DAYS.values()]
            identity += [pl.col(name).replace(_BLANKS, None) for name in shared]
            of_charge = pl.struct(each.alias(str(at)) for at, each in enumerate(identity)).hash()
            of_row = pl.struct(of_charge, *(cost.round_sig_figs(12) for cost in values.values())).hash()
            values |= {"of_charge": of_charge, "of_row": of_row}
        if all(schema[column].is_temporal() for column in _DAYS.values()):
            values |= {name: pl.col(column).dt.date() for name, column in _DAYS.items()}
            values["ends_at_midnight"] = end.dt.truncate("1d") == end
        else:
            values |= {name: _text(schema, column).str.slice(0, 10) for name, column in _DAYS.items()}
            values["ends_at_midnight"] = end.cast(pl.String).str.slice(11, 5) <= "00:00"
        values |= {name: _text(schema, column) for name, column in _TEXTS.items()}
        values |= {claim.key: _text(schema, claim.column) for claim in self._claims}
        return bill.with_row_index("row").select("row", **values)

    def _matched(self, texts: pl.Series) -> pl.Series:
        """Only the text that a claim matches is kept, so that a bill's many other tags never become groups."""
        own, found = [claim for claim in self._claims if claim.key == texts.name], []
        for at in range(0, len(own), _PATTERNS_AT_ONCE):
            pattern = f"{own[0].before}(?:{'|'.join(each.pattern for each in own[at : at + _PATTERNS_AT_ONCE])})"
            # Several tags of one row may have a line's name as their value.
            found.append(pl.first().str.extract(pattern + f"(?:.*{pattern})?" * (texts.name == _TAG), 0))
        # A resource usually has the same tags in every hour, and then each text is matched once.
        first = (hashes := texts.hash()).arg_unique()
        is_repetitive = len(first) < len(texts) / 2
        distinct = (texts.gather(first) if is_repetitive else texts).to_frame().lazy()
        matches = distinct.select(pl.coalesce(found)).collect(engine="streaming").to_series()
        return hashes.replace_strict(hashes.gather(first), matches) if is_repetitive else matches

    def _by_line(self, by_line: list[pl.DataFrame], by_match: list[pl.DataFrame], source: Source) -> pl.DataFrame:
        """Adds the sums by matched text to those by line. Of one key's patterns, the most fixed characters win."""
        sums = _summed(pl.concat(by_match))
        matches = sums.group_by(self._keys).agg(pl.min("row"))
        fits = pl.concat_list(pl.col(each.key).str.contains(each.before + each.pattern) for each in self._claims)
        found = matches.select("row", claim=fits.list.eval(pl.element().arg_true())).explode("claim").drop_nulls()
        found = found.hstack(pl.DataFrame(self._claims)[found["claim"]])
        for best, among in ((pl.col("rank"), ["row"]), (pl.col("fixed_characters"), ["row", "key"])):
            found = found.filter(best == best.max().over(among))
        found = found.unique(["row", "owner"]).sort("row", "claim")
        if (tied := found.filter(pl.col("row").is_duplicated())).height:
            message = f"This charge fits both {tied['owner'][0]} and {tied['owner'][1]}. Give each its own charges."
            raise source.error(message, _where(tied, source)[0])
        owners = matches.join(found, on="row").select(*self._keys, line="owner")
        owned = sums.join(owners, on=self._keys, how="left", nulls_equal=True).drop(self._keys)
        return _summed(pl.concat([*by_line, owned]))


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
    """By all but the money. Grouping by one hash takes half the time of grouping by so many texts."""
    keys = rows.drop("row", *_MONEY)
    sums = rows.group_by(keys.hash_rows().alias("key")).agg(pl.first(*keys.columns), pl.min("row"), pl.sum(*_MONEY))
    # The texts are copied, since a view of one would keep its whole batch in memory.
    return sums.select(rows.columns).with_columns(pl.col(pl.String) + "")


def _where(rows: pl.DataFrame, source: Source) -> pl.Series:
    place, first = ("row {}", 1) if source.read(4) == b"PAR1" else ("line {}", 2)
    return rows.select(where=pl.format(place, pl.col("row") + first)).to_series()


def _refuse(rows: pl.DataFrame, is_bad: pl.Expr, message: str, source: Source) -> None:
    for where in _where(rows.filter(is_bad).head(1), source):
        raise source.error(f"{message} Export the bill again.", where)


def _with_good_amounts(rows: pl.DataFrame, source: Source) -> pl.DataFrame:
    """A blank line has neither an amount nor a date."""
    rows = rows.filter(pl.any_horizontal(pl.col(*_DAYS, *_MONEY).is_not_null()))
    for name, column in _MONEY.items():
        _refuse(rows, ~pl.col(name).is_finite().fill_null(False), f"{column} is not a number.", source)
    return rows


def _with_days(sums: pl.DataFrame, source: Source) -> pl.DataFrame:
    dates = pl.col(*_DAYS).cast(pl.String).str.to_date("%Y-%m-%d", strict=False)
    sums = sums.with_columns((dates - DAY_ZERO).dt.total_days().cast(pl.Float64), where=_where(sums, source))
    for name, column in _DAYS.items():
        _refuse(sums, pl.col(name).is_null(), f"{column} is not a date such as 2027-01-31T00:00:00Z.", source)
    _refuse(sums, pl.col("until") < pl.col("date"), "The charge period ends before it starts.", source)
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
