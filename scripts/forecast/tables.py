"""The figures of docs/forecast.md, as Markdown tables."""

from collections.abc import Iterable, Sequence
from statistics import NormalDist

import numpy as np

from scripts.forecast.calibration import BASES, half_width, on_basis, pair_variance, total_variance
from scripts.forecast.forms import PRETRAINING
from scripts.forecast.measurements import Measurement, family_of
from scripts.forecast.reference import Coefficients, history_pull
from scripts.forecast.regression import Floats, Mask, Regression, groups, hour_errors

_ADDED_AFTER_THE_FORM = ("Kunlun", "Nkluge-correa", "OpenLLM-France")


def tables(runs: Sequence[Measurement], coefficients: Coefficients) -> dict[str, str]:
    """Each table by the name of its place in the page."""
    regression = Regression.of(PRETRAINING, runs)
    residuals, blind_widths = regression.left_out_residuals(), _blind_widths(runs, regression)
    return {
        "coefficients": _coefficients(coefficients),
        "accuracy": _accuracy(runs, residuals),
        "interval": _interval(runs, coefficients, residuals, blind_widths),
        "enough": _enough(runs, residuals, blind_widths),
        "families": _families(runs, coefficients, regression),
        "variance": _variance(runs, residuals),
        "history": _history(runs, coefficients, residuals),
        "publishers": _publishers(runs, residuals),
    }


def _coefficients(coefficients: Coefficients) -> str:
    return markdown_table(
        ("Group", "Values"),
        [
            (f"`{group}`", ", ".join(f"`{name}` {value}" for name, value in coefficients[group].items()))
            for group in ("terms", "interval", "ranges", "history")
        ],
    )


def _accuracy(runs: Sequence[Measurement], residuals: Floats) -> str:
    lines = []
    for name, each in {"A flat 40 %": np.log([run.mfu_percent / 40 for run in runs]), "The formula": residuals}.items():
        errors = hour_errors(each)
        by_basis = [np.median(errors[on_basis(runs, basis)]) for basis in BASES]
        lines.append((name, *map(percent, (np.median(errors), np.quantile(errors, 0.9), *by_basis))))
    return markdown_table(
        ("Forecast", "Median error", "90th percentile", "Median, production", "Median, benchmark"), lines
    )


def _blind_widths(runs: Sequence[Measurement], regression: Regression) -> Floats:
    """Each run's half-width, set without its publisher."""
    bases, widths = np.array([run.scenario.basis for run in runs]), np.zeros(len(runs))
    for rows in groups(regression.labels):
        others = regression.without(rows).left_out_residuals()
        for basis in BASES:
            widths[rows & (bases == basis)] = half_width(others[bases[~rows] == basis])
    return widths


def _interval(runs: Sequence[Measurement], coefficients: Coefficients, residuals: Floats, blind_widths: Floats) -> str:
    held = np.abs(residuals) <= _half_widths(runs, coefficients)
    held_blind = np.abs(residuals) <= blind_widths
    lines = []
    for name, rows in _by_basis(runs).items():
        width = coefficients["interval"].get(name)
        hours = f"× {np.exp(-width):.2f} to × {np.exp(width):.2f}" if width else ""
        lines.append((name, rows.sum(), hours, percent(held[rows].mean()), percent(held_blind[rows].mean())))
    return markdown_table(("Basis", "Runs", "GPU-hours", "Held", "Held, width set without the publisher"), lines)


def _enough(runs: Sequence[Measurement], residuals: Floats, blind_widths: Floats) -> str:
    """How often a plan's figure at 80 % confidence covers a run whose publisher the forecast has not seen."""
    normal, finished = NormalDist(), on_basis(runs, "production")
    is_enough = residuals >= -blind_widths * normal.inv_cdf(0.8) / normal.inv_cdf(0.9)
    is_enough_at_40 = np.array([run.mfu_percent >= 40 for run in runs])
    added_later = finished & np.isin([run.group for run in runs], _ADDED_AFTER_THE_FORM)
    lines = [
        (
            name,
            rows.sum(),
            *(f"{each[rows].sum()} ({percent(each[rows].mean())})" for each in (is_enough_at_40, is_enough)),
        )
        for name, rows in {"All": finished, "Those added after the form was chosen": added_later}.items()
    ]
    return markdown_table(("Finished models", "Runs", "An MFU of 40 % was enough", "The 80 % figure was enough"), lines)


def _families(runs: Sequence[Measurement], coefficients: Coefficients, regression: Regression) -> str:
    families = np.array([family_of(run.scenario.gpu) for run in runs])
    residuals = regression.left_out_residuals(families)
    in_widths = np.abs(residuals) / _half_widths(runs, coefficients)
    widened = 1 + coefficients["interval"]["widening"]
    lines = []
    for rows in groups(families):
        shares = (np.median(hour_errors(residuals[rows])), *(np.mean(in_widths[rows] <= w) for w in (1, widened)))
        lines.append((families[rows][0], rows.sum(), *map(percent, shares)))
    return markdown_table(("Family left out", "Runs", "Median error", "Held", "Held when widened"), lines)


def _variance(runs: Sequence[Measurement], residuals: Floats) -> str:
    lines = [("All runs, about the forecast", "", f"{total_variance(runs, residuals):.3f}")]
    for differing in (set(), {"gpu"}, {"precision"}, {"size"}, {"architecture"}):
        variance, pairs = pair_variance(runs, residuals, differing)
        name = f"One publisher, another {min(differing)}" if differing else "One publisher, alike"
        lines.append((name.replace("gpu", "accelerator"), str(pairs), f"{variance:.3f}"))
    return markdown_table(("Runs", "Pairs", "Variance of the log error"), lines)


def _history(runs: Sequence[Measurement], coefficients: Coefficients, residuals: Floats) -> str:
    teams = [(run.group, run.scenario.basis) for run in runs]
    pulls = []
    for i, run in enumerate(runs):
        siblings = [(runs[j].scenario, residuals[j]) for j in range(len(runs)) if j != i and teams[j] == teams[i]]
        pulls.append(history_pull(coefficients, run.scenario, siblings))
    shifts, spreads = np.array(pulls).T
    held = np.abs(residuals - shifts) <= _half_widths(runs, coefficients) * spreads
    has_history = np.array([teams.count(team) > 1 for team in teams])
    lines = []
    for basis in BASES:
        rows = on_basis(runs, basis) & has_history
        medians = [np.median(hour_errors(each[rows])) for each in (residuals, residuals - shifts)]
        lines.append((basis, rows.sum(), *map(percent, (*medians, held[rows].mean()))))
    return markdown_table(("Basis", "Runs", "Median error without history", "With history", "Held"), lines)


def _publishers(runs: Sequence[Measurement], residuals: Floats) -> str:
    publishers = np.array([run.group for run in runs])
    return markdown_table(
        ("Publisher", "Runs", "Median error"),
        [
            (publishers[rows][0], rows.sum(), percent(np.median(hour_errors(residuals[rows]))))
            for rows in groups(publishers)
        ],
    )


def _half_widths(runs: Sequence[Measurement], coefficients: Coefficients) -> Floats:
    return np.array([coefficients["interval"][run.scenario.basis] for run in runs])


def _by_basis(runs: Sequence[Measurement]) -> dict[str, Mask]:
    return {basis: on_basis(runs, basis) for basis in BASES} | {"both": np.ones(len(runs), dtype=bool)}


def percent(share: float | np.floating) -> str:
    return f"{100 * share:.0f} %"


def markdown_table(header: Sequence[str], lines: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in (header, ["---"] * len(header), *lines))
