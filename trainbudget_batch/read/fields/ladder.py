"""The law `own`, fitted to the team's ladder of small runs if the ladder can support it."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.calculate.law_fit import EXPONENTS, Law, Run, fit_law
from trainbudget_batch.model.work.workload import BILLION
from trainbudget_batch.problems import problem
from trainbudget_batch.read.files.document import Document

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
        errors = [abs(self.law.error(run)) for run in self.runs]
        return asdict(self.law) | {
            "runs": len(self.runs),
            "mean_error_percent": 100 * sum(errors) / len(errors),
            "left_out_parameters_b": max(self.runs).parameters / BILLION,
            "left_out_error_percent": None if self.left_out_error is None else 100 * abs(self.left_out_error),
            "outliers": [at + 1 for at in self.outliers],
        }


def fit_ladder(ladder: pl.DataFrame, document: Document) -> Fit | str:
    """The fit, or why there is none."""
    if ladder.height > limits.LADDER_RUNS:
        return f"The ladder is over the limit of {limits.LADDER_RUNS:,} runs. Keep each run's final loss only."
    rows = ladder.select("parameters_b", "tokens_b", "loss").rows()
    runs = [Run(size * BILLION, tokens * BILLION, loss) for size, tokens, loss in rows]
    law = _law_of(runs)
    if isinstance(law, str):
        return law
    largest = [run for run in runs if run.parameters * _SAME > max(runs).parameters]
    without = _law_of([run for run in runs if run not in largest])
    left_out_error = None if isinstance(without, str) else max(map(without.error, largest), key=abs)
    bound = max(_OUTLIER, _OUTLIER_IN_MEDIANS * sorted(abs(law.error(run)) for run in runs)[len(runs) // 2])
    outliers = [at for at, run in enumerate(runs) if abs(law.error(run)) > bound]

    def warn(message: str, at: int = 0) -> None:
        document.problems.append(problem("warning", message, where=ladder["where"][at], field="scaling_law"))

    for at in outliers:
        size, tokens, loss = rows[at]
        warn(
            f"The ladder's run of {size:g}B parameters on {tokens:g}B tokens is an outlier: its loss is {loss:g}, and "
            f"the other runs suggest {law.loss(*runs[at][:2]):.3g}. The fit gives it little weight. Check it.",
            at,
        )
    if left_out_error is not None and abs(left_out_error) > _TRUSTED_ERROR:
        warn(
            f"Fitted without the ladder's largest size, the law misses that size's loss by {abs(left_out_error):.0%}, "
            "so it extrapolates poorly. Check the largest runs, or add more."
        )
    return Fit(law, runs, outliers, left_out_error)


def _law_of(runs: list[Run]) -> Law | str:
    if len(runs) < _FEWEST_RUNS:
        return f"The ladder has {len(runs)} runs, and a fit needs at least six. Add runs, or name a published law."
    if _is_one([run.parameters for run in runs]):
        return "The ladder's runs are all of one size, so a fit cannot tell what parameters add. Add other sizes."
    if _is_one([run.tokens / run.parameters for run in runs]):
        return (
            "The ladder's runs all have one ratio of tokens to parameters, so a fit cannot tell the two apart. "
            "Train some sizes for longer."
        )
    if _is_one([run.tokens for run in runs]):
        return (
            "The ladder's runs all have the same tokens, so a fit cannot tell what tokens add. Train some for longer."
        )
    law = fit_law(runs)
    falls = [
        law.a * (min(runs).parameters ** -law.alpha - max(runs).parameters ** -law.alpha),
        law.b * (min(r.tokens for r in runs) ** -law.beta - max(r.tokens for r in runs) ** -law.beta),
    ]
    if min(falls) < 1e-4 or math.isclose(law.alpha, EXPONENTS[1], rel_tol=1e-3):
        return (
            "The ladder's loss does not fall steadily with both parameters and tokens, so no law fits it. "
            "Check that it holds final losses on one data set."
        )
    return law


def _is_one(values: list[float]) -> bool:
    return max(values) < _SAME * min(values)
