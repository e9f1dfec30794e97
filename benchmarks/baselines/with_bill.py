"""The sum of a cloud's bill, by polars: python -m benchmarks.baselines.with_bill BILL [TAG]"""

import sys

import polars as pl

path, *tags = sys.argv[1:]
rows, cost = pl.scan_parquet(path) if path.endswith(".parquet") else pl.scan_csv(path), pl.sum("EffectiveCost")
for tag in tags:
    day = pl.col("ChargePeriodStart").cast(pl.String).str.head(10)
    rows = rows.group_by(day, pl.col("Tags").str.extract(f'"{tag}": "([^"]*)"')).agg(cost)
print(rows.select(cost).collect(engine="streaming").item())
