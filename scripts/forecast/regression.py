"""Fits a form, and judges it on runs that the fit has not seen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scripts.forecast.forms import TERMS, Form
from scripts.forecast.measurements import Measurement

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

RIDGE_PENALTY = 0.3
HUBER_THRESHOLD = 0.2
HUBER_ROUNDS = 20


@dataclass(frozen=True)
class Regression:
    form: Form
    design: Floats
    target: Floats
    labels: NDArray[np.str_]

    @classmethod
    def of(cls, form: Form, runs: Sequence[Measurement]) -> Self:
        design = [[TERMS[term](run) for term in form.terms] for run in runs]
        speeds = [run.mfu_percent / 100 * run.scenario.peak_tflops / run.bf16_tflops for run in runs]
        target = [math.log(speed) + form.log_sequence_cost(run) for speed, run in zip(speeds, runs, strict=True)]
        return cls(form, np.array(design, dtype=float), np.array(target), np.array([run.group for run in runs]))

    def without(self, rows: Mask) -> Self:
        return type(self)(self.form, self.design[~rows], self.target[~rows], self.labels[~rows])

    def fit(self) -> Floats:
        """The coefficients of the form's terms, by ridge regression with a free intercept."""
        design = self.design
        penalties = [0.0 if term == "intercept" else RIDGE_PENALTY for term in self.form.terms]
        weights = prior = group_weights(self.labels)
        for _ in range(HUBER_ROUNDS):
            weighted = design.T * weights
            solution = np.linalg.solve(weighted @ design + np.diag(penalties), weighted @ self.target)
            weights = prior * HUBER_THRESHOLD / np.maximum(np.abs(self.target - design @ solution), HUBER_THRESHOLD)
        return np.asarray(solution, dtype=np.float64)

    def left_out_residuals(self, labels: NDArray[Any] | None = None) -> Floats:
        """Each run's ln(actual / forecast MFU), fitted without the runs of its label: by default its group."""
        residuals = np.zeros(len(self.target))
        for rows in groups(self.labels if labels is None else labels):
            residuals[rows] = self.target[rows] - self.design[rows] @ self.without(rows).fit()
        return residuals


def chosen_blind(regressions: Sequence[Regression]) -> Floats:
    """Left-out residuals where the form, too, is chosen without the group that it forecasts."""
    residuals = np.zeros(len(regressions[0].target))
    for rows in groups(regressions[0].labels):
        best = min(regressions, key=lambda each: np.median(hour_errors(each.without(rows).left_out_residuals())))
        residuals[rows] = best.left_out_residuals()[rows]
    return residuals


def groups(labels: NDArray[Any]) -> list[Mask]:
    return [labels == label for label in np.unique(labels)]


def group_weights(labels: NDArray[np.str_]) -> Floats:
    """Weights with a mean of 1, under which a group of n runs counts as the square root of n."""
    _, index, counts = np.unique(labels, return_inverse=True, return_counts=True)
    weights = 1 / np.sqrt(counts[index])
    return np.asarray(weights / weights.mean(), dtype=np.float64)


def hour_errors(residuals: Floats) -> Floats:
    """|predicted / actual GPU-hours − 1|. Hours are inverse to the MFU."""
    return np.abs(np.expm1(residuals))
