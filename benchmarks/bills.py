"""A quarter's hourly bill in the FOCUS format, with as many columns and bytes in a row as a real one has."""

import datetime
from pathlib import Path

import polars as pl

_LINES, _ROW = 50, pl.col("row")
_UNREAD = """AvailabilityZone BillingAccountName ChargeCategory ChargeClass ChargeFrequency CommitmentDiscountCategory
CommitmentDiscountId CommitmentDiscountName CommitmentDiscountStatus CommitmentDiscountType ConsumedUnit
InvoiceIssuerName PricingCategory PricingUnit ProviderName PublisherName RegionId RegionName ResourceName ResourceType
ServiceCategory SkuId SkuPriceId SubAccountId SubAccountName"""
_UNREAD_FIGURES = "ConsumedQuantity ContractedCost ContractedUnitPrice ListCost ListUnitPrice PricingQuantity"


def plan(path: Path, by_charges: bool) -> Path:
    """Its lines find their rows by their names, or else by a pattern for one tag."""
    own = ", charges: 'Tags.project=job-{}-*'" if by_charges else ""
    year = "monthly_cost: 1000, earliest_date: 2027-01-01, deadline_date: 2027-12-31"
    path.write_text("".join(f"- {{name: line-{at}, {year}{own.format(at)}}}\n" for at in range(_LINES)), "utf-8")
    return path


def bill(path: Path, rows: int, has_distinct_tags: bool) -> Path:
    """A sixth of the rows are no line's. In the unkind case, no two rows have the same tags."""
    start = pl.lit(datetime.datetime(2027, 1, 1)) + pl.duration(hours=_ROW.hash(1) % (90 * 24))
    owner, cost = _ROW.hash(2) % (_LINES * 6 // 5), (_ROW.hash(3) % 100_000) / 10_000
    job = _ROW if has_distinct_tags else _ROW % 20
    table = pl.select(row=pl.int_range(rows), eager=False).select(
        *(pl.format("some text {}", _ROW % 7).alias(name) for name in _UNREAD.split()),
        *(cost.alias(name) for name in ("BilledCost", "EffectiveCost", *_UNREAD_FIGURES.split())),
        BillingAccountId=pl.lit("000000000001"),
        BillingCurrency=pl.lit("USD"),
        BillingPeriodStart=start.dt.truncate("1mo"),
        BillingPeriodEnd=start.dt.truncate("1mo").dt.offset_by("1mo"),
        ChargePeriodStart=start,
        ChargePeriodEnd=start + pl.duration(hours=1),
        ChargeDescription=pl.format("An hour of an instance of type {}, on demand, in the first region", _ROW % 90),
        ResourceId=pl.format("compute/region-1/000000000001/instance/i-{}", job.hash(4)),
        ServiceName=pl.format("Service {}", _ROW.hash(5) % 40),
        Tags=pl.format('{{"environment": "prod", "budget": "line-{}", "project": "job-{}-{}"}}', owner, owner, job),
    )
    if path.suffix == ".parquet":
        table.sink_parquet(path)
    else:
        compression = "gzip" if path.suffix == ".gz" else "uncompressed"
        table.sink_csv(path, datetime_format="%Y-%m-%dT%H:%M:%SZ", compression=compression)  # type: ignore[call-overload]
    return path
