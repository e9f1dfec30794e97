"""Fits L = E + A / N^alpha + B / D^alpha to a ladder of runs. docs/loss.md has the method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

HUBER_DELTA = 1e-3
"""On log L, as in Hoffmann et al. 2022."""
EXPONENTS = (0.05, 1.0)
_COARSE_STEPS, _REFINEMENTS, _REWEIGHTINGS = 19, 16, 60
_GOLDEN = (math.sqrt(5) - 1) / 2


class Run(NamedTuple):
    parameters: float
    tokens: float
    loss: float


@dataclass(frozen=True)
class Law:
    e: float
    a: float
    b: float
    alpha: float
    beta: float

    def loss(self, parameters: float, tokens: float) -> float:
        return self.e + self.a / math.pow(parameters, self.alpha) + self.b / math.pow(tokens, self.beta)

    def error(self, run: Run) -> float:
        """The prediction over the measured loss, less 1."""
        return self.loss(run.parameters, run.tokens) / run.loss - 1


def fit_law(runs: Sequence[Run]) -> Law:
    """For a fixed exponent the law is linear in E, A and B, so only the exponent is searched for. Nothing is random."""
    runs = sorted(runs)
    fits: dict[float, tuple[float, Law]] = {}

    def misfit(exponent: float) -> float:
        if exponent not in fits:
            fits[exponent] = _fit_at(runs, exponent)
        return fits[exponent][0]

    step = (EXPONENTS[1] - EXPONENTS[0]) / _COARSE_STEPS
    best = min((EXPONENTS[0] + at * step for at in range(_COARSE_STEPS + 1)), key=misfit)
    low, high = max(best - step, EXPONENTS[0]), min(best + step, EXPONENTS[1])
    for _ in range(_REFINEMENTS):
        left, right = (round(each, 9) for each in (high - _GOLDEN * (high - low), low + _GOLDEN * (high - low)))
        low, high = (low, right) if misfit(left) <= misfit(right) else (left, high)
    return fits[min(fits, key=misfit)][1]


def _fit_at(runs: Sequence[Run], exponent: float) -> tuple[float, Law]:
    """Iteratively reweighted Gauss-Newton steps on log L."""
    import numpy as np  # Only a file with a ladder pays for this import.

    sizes, lengths, losses = np.array(runs, dtype=float).T
    size, length = float(sizes.min()), float(lengths.min())
    terms = np.column_stack([np.ones(len(runs)), (size / sizes) ** exponent, (length / lengths) ** exponent])
    predicted, residuals, misfit = losses, np.zeros(len(runs)), math.inf
    for _ in range(_REWEIGHTINGS):
        weights = 1 / (np.sqrt(np.maximum(abs(residuals), HUBER_DELTA)) * predicted)
        targets, is_free = predicted * (1 - residuals) * weights, np.ones(3)
        # The most negative coefficient is held at 0, until none is negative.
        while (solution := np.linalg.lstsq(terms * is_free * weights[:, None], targets, None)[0] * is_free).min() < 0:
            is_free[solution.argmin()] = 0
        predicted = np.maximum(terms @ solution, 1e-12)
        residuals = np.log(predicted / losses)
        before, misfit = misfit, sum(map(_huber, residuals.tolist()))
        if abs(before - misfit) <= 1e-6 * misfit + 1e-24:
            break
    e, a, b = solution.tolist()
    return misfit, Law(e, a * math.pow(size, exponent), b * math.pow(length, exponent), exponent, exponent)


def _huber(residual: float) -> float:
    return residual**2 / 2 if abs(residual) <= HUBER_DELTA else HUBER_DELTA * (abs(residual) - HUBER_DELTA / 2)
