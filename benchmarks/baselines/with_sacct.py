"""The GPU-hours of a clean export of sacct, by polars: python -m benchmarks.baselines.with_sacct EXPORT"""

import sys

import polars as pl

parts = pl.col("Elapsed").str.extract_groups(r"(?:(\d+)-)?(\d+):(\d+):(\d+)").struct
days, hours, minutes, seconds = (parts[at].cast(pl.Int64).fill_null(0) for at in range(4))
gpus = pl.col("AllocTRES").str.extract(r"gres/gpu=(\d+)").cast(pl.Int64)
gpu_seconds = gpus * (((days * 24 + hours) * 60 + minutes) * 60 + seconds)
print(pl.scan_csv(sys.argv[1], separator="|").select(gpu_seconds.sum()).collect().item() / 3_600)
