"""XLSX to XLSX: python -m benchmarks.baselines.with_polars SOURCE TARGET"""

import sys

import polars as pl

from benchmarks.baselines.columns import PEAKS, results

source, target = sys.argv[1:]
figures = results(pl.col, pl.col("gpu").replace_strict(PEAKS), pl.Expr.ceil)
pl.read_excel(source).with_columns(**figures).write_excel(target)
