"""tb.init"""

from functools import partial
from pathlib import Path

import polars as pl

from trainbudget_batch.api.files import PathLike, bytes_writer
from trainbudget_batch.errors import InputError
from trainbudget_batch.output.delivery import Writer, write_new_file
from trainbudget_batch.resources import shipped


def init(path: PathLike, *, force: bool = False) -> Path:
    """Writes a starter .xlsx, .yaml or .csv that runs as it is."""
    path = Path(path)
    write_new_file(path, _writer(path), force=force)
    return path


def _writer(path: Path) -> Writer:
    suffix = path.suffix.lower()
    starters = shipped("scenarios")
    if suffix in (".yaml", ".yml", ".csv"):
        return bytes_writer((starters / ("starter.csv" if suffix == ".csv" else "starter.yaml")).read_bytes)
    if suffix != ".xlsx":
        raise InputError(f"{path}: The name gives no format. End it in .xlsx, .yaml or .csv.")
    from trainbudget_batch.output.workbook.starter import write_starter

    return partial(write_starter, "Training options", pl.read_csv((starters / "starter.csv").read_bytes()))
