"""Fits a framework's constants by robust least squares on the log of the peak, pulled towards counted values."""

import numpy as np
import numpy.typing as npt
import polars as pl

from scripts.memory.runs import FITTED, Constants, Predictor

Floats = npt.NDArray[np.float64]
# Logits: Megatron keeps one fp32 copy, nanotron a gradient too, and the others also upcast and keep the bf16 ones.
# Reserve: no Megatron or transformers run gives one. Runs of transformers filled 94 % of a card with tensors.
UNFITTED: dict[str, Constants] = {
    name: {"activation_scale": 1, "logit_bytes": logit_bytes, "buffer_gb": 0.5, "reserve_percent": reserve}
    for name, logit_bytes, reserve in (
        ("megatron", 4, 10),
        ("torchtitan", 12, 10),
        ("nanotron", 8, 10),
        ("transformers", 10, 4),
    )
}
_SPREAD_OF_CONSTANTS = np.array([0.2, 0.3, 0.5, 0.5])
"""How far the log of each constant is expected to lie from the unfitted one."""
_SPREAD_OF_RUNS = 0.1
_RUNS_A_MODEL = 12
"""A model's runs are near copies of each other, so together they weigh no more than this many."""
_ROUNDS, _NUDGE = 6, 1e-4


def fit(runs: pl.DataFrame, framework: str, predict: Predictor) -> Constants:
    start = np.array([UNFITTED[framework][name] for name in FITTED])
    runs = runs.filter(framework=framework).drop_nulls("peak_gib")
    weights = runs.select((_RUNS_A_MODEL / pl.len().over("base_model")).clip(0, 1)).to_series().to_numpy()

    def constants(shift: Floats) -> Constants:
        return dict(zip(FITTED, start * np.exp(shift * _SPREAD_OF_CONSTANTS), strict=True))

    shift, identity = np.zeros(len(start)), np.eye(len(start))
    for _ in range(_ROUNDS if runs.height else 0):
        ratios = predict(runs, constants(shift), *map(constants, shift + _NUDGE * identity))["ratio"]
        errors, *nudged = np.log(ratios.to_numpy()).reshape(-1, runs.height) / _SPREAD_OF_RUNS
        slopes = (np.array(nudged) - errors).T / _NUDGE
        weighted = slopes.T * weights / np.sqrt(1 + errors**2)
        shift -= np.linalg.solve(weighted @ slopes + identity, weighted @ errors + shift)
    return {name: round(float(value), 2) for name, value in constants(shift).items()}


def left_out(runs: pl.DataFrame, group: str, predict: Predictor) -> pl.DataFrame:
    """Each run, as predicted by a fit without any run of its `group`."""
    return pl.concat(
        predict(own, fit(runs.filter(pl.col(group) != value), str(framework), predict))
        for (framework, value), own in runs.group_by("framework", group, maintain_order=True)
    )
