"""Fits the law `own`, L = E + A / N^alpha + B / D^alpha, to a ladder of small runs. docs/loss.md has the method."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.model.work.loss import OWN
from trainbudget_batch.model.work.workload import BILLION
from trainbudget_batch.read.files.document import Document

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


_FEWEST_RUNS = 6
_SAME = 1.1
"""Sizes, or ratios of tokens to parameters, within this factor count as one."""
_OUTLIER, _OUTLIER_IN_MEDIANS = 0.05, 6
_TRUSTED_ERROR = 0.06


@dataclass(frozen=True)
class Fit:
    law: Law
    runs: list[Run]
    outliers: list[int]
    left_out_error: float | None
    """The worst on the largest size, of a fit to the others. None if those cannot support one."""

    def record(self) -> dict[str, Any]:
        return asdict(self.law) | {
            "runs": len(self.runs),
            "mean_error_percent": 100 * sum(abs(self.law.error(run)) for run in self.runs) / len(self.runs),
            "left_out_parameters_b": max(self.runs).parameters / BILLION,
            "left_out_error_percent": None if self.left_out_error is None else 100 * abs(self.left_out_error),
            "outliers": [at + 1 for at in self.outliers],
        }

    def as_row(self) -> pl.DataFrame:
        """For the table laws."""
        largest = max(run.parameters * run.tokens for run in self.runs) / BILLION**2
        about = {"name": OWN, "source": "Fitted to the ladder, as written", "largest_run": largest}
        return pl.DataFrame([asdict(self.law) | about])


def fit_ladder(ladder: pl.DataFrame, document: Document) -> tuple[Fit | None, str]:
    """The fit, or else why there is none."""
    rows = ladder.select("parameters_b", "tokens_b", "loss").rows()
    runs = [Run(size * BILLION, tokens * BILLION, loss) for size, tokens, loss in rows]
    if isinstance(law := _law_of(runs), str):
        return None, law
    largest = [run for run in runs if run.parameters * _SAME > max(runs).parameters]
    without = _law_of([run for run in runs if run not in largest])
    left_out_error = None if isinstance(without, str) else max(map(without.error, largest), key=abs)
    bound = max(_OUTLIER, _OUTLIER_IN_MEDIANS * sorted(abs(law.error(run)) for run in runs)[len(runs) // 2])
    outliers = [at for at, run in enumerate(runs) if abs(law.error(run)) > bound]
    for at in outliers:
        size, tokens, loss = rows[at]
        message = (
            f"The ladder's run of {size:g}B parameters on {tokens:g}B tokens is an outlier: its loss is {loss:g}, and "
            f"the other runs suggest {law.loss(*runs[at][:2]):.3g}. The fit gives it little weight. Check it."
        )
        document.warn(message, ladder["where"][at], field="scaling_law")
    if left_out_error is not None and abs(left_out_error) > _TRUSTED_ERROR:
        message = (
            f"Fitted without the ladder's largest size, the law misses that size's loss by {abs(left_out_error):.0%}, "
            "so it extrapolates poorly. Check the largest runs, or add more."
        )
        document.warn(message, ladder["where"][0], field="scaling_law")
    return Fit(law, runs, outliers, left_out_error), ""


def _law_of(runs: list[Run]) -> Law | str:
    if len(runs) < _FEWEST_RUNS:
        return f"The ladder has {len(runs)} runs, and a fit needs at least six. Add runs, or name a published law."
    if len(runs) > limits.LADDER_RUNS:
        return f"The ladder is over the limit of {limits.LADDER_RUNS:,} runs. Keep each run's final loss only."
    sizes, tokens = [run.parameters for run in runs], [run.tokens for run in runs]
    ratios = [run.tokens / run.parameters for run in runs]
    for what, values in {"size": sizes, "ratio of tokens to parameters": ratios, "count of tokens": tokens}.items():
        if max(values) < _SAME * min(values):
            return f"The ladder's runs all have one {what}, so a fit cannot tell what it adds. Add runs with another."
    law = fit_law(runs)
    with_size = law.a * (min(sizes) ** -law.alpha - max(sizes) ** -law.alpha)
    with_tokens = law.b * (min(tokens) ** -law.beta - max(tokens) ** -law.beta)
    if min(with_size, with_tokens) < 1e-4 or math.isclose(law.alpha, EXPONENTS[1], rel_tol=1e-3):
        return (
            "The ladder's loss does not fall steadily with both parameters and tokens, so no law fits it. "
            "Check that it holds final losses on one data set."
        )
    return law
