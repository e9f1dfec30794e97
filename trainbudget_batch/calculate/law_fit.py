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
    size, length = min(run.parameters for run in runs), min(run.tokens for run in runs)
    terms = [(1.0, math.pow(size / run.parameters, exponent), math.pow(length / run.tokens, exponent)) for run in runs]
    predicted, residuals = [run.loss for run in runs], [0.0] * len(runs)
    misfit = math.inf
    for _ in range(_REWEIGHTINGS):
        weights = [1 / (max(abs(r), HUBER_DELTA) * p * p) for r, p in zip(residuals, predicted, strict=True)]
        e, a, b = _non_negative_least_squares(
            terms, [p * (1 - r) for p, r in zip(predicted, residuals, strict=True)], weights
        )
        predicted = [max(e + a * x + b * y, 1e-12) for _, x, y in terms]
        residuals = [math.log(p / run.loss) for p, run in zip(predicted, runs, strict=True)]
        before, misfit = misfit, sum(map(_huber, residuals))
        if abs(before - misfit) <= 1e-6 * misfit + 1e-24:
            break
    return misfit, Law(e, a * math.pow(size, exponent), b * math.pow(length, exponent), exponent, exponent)


def _huber(residual: float) -> float:
    return residual**2 / 2 if abs(residual) <= HUBER_DELTA else HUBER_DELTA * (abs(residual) - HUBER_DELTA / 2)


def _non_negative_least_squares(
    terms: Sequence[Sequence[float]], targets: Sequence[float], weights: Sequence[float]
) -> list[float]:
    rows = [(*row, target) for row, target in zip(terms, targets, strict=True)]
    normal = [
        [sum(w * row[i] * row[j] for w, row in zip(weights, rows, strict=True)) for j in range(4)] for i in range(3)
    ]
    free = [0, 1, 2]
    while True:
        # Gauss-Jordan elimination. The tiny ridge keeps a ladder with two like columns solvable.
        matrix = {i: [value * (1 + 1e-13 * (i == j)) for j, value in enumerate(normal[i])] for i in free}
        for i in free:
            matrix[i] = [value / matrix[i][i] for value in matrix[i]]
            for other in set(free) - {i}:
                matrix[other] = [x - matrix[other][i] * y for x, y in zip(matrix[other], matrix[i], strict=True)]
        solution = [matrix[i][3] if i in free else 0.0 for i in range(3)]
        if min(solution) >= 0:
            return solution
        free.remove(solution.index(min(solution)))
