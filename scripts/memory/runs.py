"""Measured training runs, and what the product's own formulas give for them."""

from pathlib import Path

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.to_polars import DTYPES, Calculation
from trainbudget_batch.model.gpus import catalog
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.model.sizing import peak_memory
from trainbudget_batch.model.sizing.memory import FITS_IN_MEMORY

_FOLDER = Path(__file__).parent
FITTED = {
    "activation_scale": peak_memory.ACTIVATION_SCALE,
    "logit_bytes": peak_memory.LOGIT_BYTES,
    "buffer_gb": peak_memory.BUFFER_GB,
    "reserve_percent": peak_memory.RESERVE_PERCENT,
}
Constants = dict[str, float]


def read_runs() -> pl.DataFrame:
    """A run that ran out of memory has no peak_gib."""
    return pl.read_csv((_FOLDER / "measurements.csv").read_bytes(), infer_schema_length=None)


def models() -> pl.DataFrame:
    """The catalog, and the measured models that it lacks."""
    shapes = pl.read_csv((_FOLDER / "shapes.csv").read_bytes(), schema_overrides=catalog.models().schema)
    return pl.concat([catalog.models(), shapes], how="diagonal")


class Predictor:
    def __init__(self, runs: pl.DataFrame) -> None:
        self._typed = [
            pl.col(field.name).cast(DTYPES[field.type]).alias(field.typed.name)
            for field in INPUTS
            if field.name in runs.columns
        ]
        columns = [*runs.select(self._typed).columns, *(step.name for step in FITTED.values())]
        program = Program(columns, {}, {"models": models(), "frameworks": catalog.frameworks()})
        wanted = (peak_memory.ALLOCATED_GB, peak_memory.PEAK_MEMORY_GB, FITS_IN_MEMORY)
        self._calculation = Calculation(program, {field.name: field for field in wanted})

    def __call__(self, runs: pl.DataFrame, *constants: Constants) -> pl.DataFrame:
        """The runs under each set of constants, with `fits_in_memory` and the `ratio` of predicted to measured peak."""
        runs = pl.DataFrame(constants, dict.fromkeys(FITTED, pl.Float64)).join(
            runs, how="cross", maintain_order="left_right"
        )
        given = {step.name: name for name, step in FITTED.items()}
        found = self._calculation.add_to(runs.select(*self._typed, **given))
        predicted = found["allocated_gb"].zip_with(runs["peak_kind"] == "allocated", found["peak_memory_gb"])
        ratio = predicted / (runs["peak_gib"] * peak_memory.GB_PER_GIB)
        return runs.with_columns(found["fits_in_memory"], ratio=ratio)
