"""The sum of a cloud's bill, by polars: python -m benchmarks.baselines.with_bill BILL"""

import sys

import polars as pl

rows = pl.scan_parquet(sys.argv[1]) if sys.argv[1].endswith(".parquet") else pl.scan_csv(sys.argv[1])
print(rows.select(pl.sum("EffectiveCost")).collect(engine="streaming").item())
