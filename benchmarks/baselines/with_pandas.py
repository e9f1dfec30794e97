"""XLSX to XLSX, or YAML to CSV: python -m benchmarks.baselines.with_pandas SOURCE TARGET"""

import sys
from pathlib import Path

import numpy
import pandas

from benchmarks.baselines.columns import PEAKS, results

source, target = sys.argv[1:]
if source.endswith(".yaml"):
    import yaml

    frame = pandas.DataFrame(yaml.load(Path(source).read_bytes(), yaml.CSafeLoader)["scenarios"])
else:
    frame = pandas.read_excel(source, engine="calamine")
frame = frame.assign(**results(frame.__getitem__, frame["gpu"].map(PEAKS), numpy.ceil))
(frame.to_csv if target.endswith(".csv") else frame.to_excel)(target, index=False)
