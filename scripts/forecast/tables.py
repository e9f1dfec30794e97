"""The figures of docs/forecast.md, as Markdown tables."""

from collections.abc import Iterable, Sequence

import numpy as np

from scripts.forecast.calibration import BASES, half_width, on_basis, pair_variance, total_variance
from scripts.forecast.forms import FORMS, SHIPPED
from scripts.forecast.measurements import Measurement, family_of
from scripts.forecast.reference import Coefficients, history_pull
from scripts.forecast.regression import Floats, Mask, Regression, groups, hour_errors


def tables(runs: Sequence[Measurement], coefficients: Coefficients) -> dict[str, str]:
    """Each table by the name of its place in the page."""
    regression = Regression.of(SHIPPED, runs)
    residuals = regression.left_out_residuals()
    return {
        "coefficients": _coefficients(coefficients),
        "forms": _forms(runs),
        "interval": _interval(runs, coefficients, regression, residuals),
        "families": _families(runs, coefficients, regression),
        "variance": _variance(runs, residuals),
        "history": _history(runs, coefficients, residuals),
        "publishers": _publishers(runs, residuals),
    }


def _coefficients(coefficients: Coefficients) -> str:
    return _table(
        ("Group", "Values"),
        [
            (f"`{group}`", ", ".join(f"`{name}` {value}" for name, value in coefficients[group].items()))
            for group in ("terms", "interval", "ranges", "history")
        ],
    )


def _forms(runs: Sequence[Measurement]) -> str:
    regressions = [Regression.of(form, runs) for form in FORMS]
    left_out = [regression.left_out_residuals() for regression in regressions]
    chosen_blind = np.zeros(len(runs))
    for rows in groups(regressions[0].publishers):
        medians = [np.median(hour_errors(each.without(rows).left_out_residuals())) for each in regressions]
        chosen_blind[rows] = left_out[int(np.argmin(medians))][rows]
    residuals = {
        "A flat 40 %": np.log([run.mfu_percent / 40 for run in runs]),
        **{form.name: each for form, each in zip(FORMS, left_out, strict=True)},
        "The best of these, chosen without the left-out publisher": chosen_blind,
    }
    lines = []
    for name, each in residuals.items():
        errors = hour_errors(each)
        by_basis = [np.median(errors[on_basis(runs, basis)]) for basis in BASES]
        lines.append((name, *map(_percent, (np.median(errors), np.quantile(errors, 0.9), *by_basis))))
    return _table(("Form", "Median error", "90th percentile", "Median, production", "Median, benchmark"), lines)


def _interval(
    runs: Sequence[Measurement], coefficients: Coefficients, regression: Regression, residuals: Floats
) -> str:
    bases = np.array([run.scenario.basis for run in runs])
    blind_widths = np.zeros(len(runs))
    for rows in groups(regression.publishers):
        others = regression.without(rows).left_out_residuals()
        for basis in BASES:
            blind_widths[rows & (bases == basis)] = half_width(others[bases[~rows] == basis])
    held = np.abs(residuals) <= _half_widths(runs, coefficients)
    held_blind = np.abs(residuals) <= blind_widths
    lines = []
    for name, rows in _by_basis(runs).items():
        width = coefficients["interval"].get(name)
        hours = f"× {np.exp(-width):.2f} to × {np.exp(width):.2f}" if width else ""
        lines.append((name, rows.sum(), hours, _percent(held[rows].mean()), _percent(held_blind[rows].mean())))
    return _table(("Basis", "Runs", "GPU-hours", "Held", "Held, width set without the publisher"), lines)


def _families(runs: Sequence[Measurement], coefficients: Coefficients, regression: Regression) -> str:
    families = np.array([family_of(run.scenario.gpu) for run in runs])
    residuals = regression.left_out_residuals(families)
    in_widths = np.abs(residuals) / _half_widths(runs, coefficients)
    widened = 1 + coefficients["interval"]["widening"]
    lines = []
    for rows in groups(families):
        shares = (np.median(hour_errors(residuals[rows])), *(np.mean(in_widths[rows] <= w) for w in (1, widened)))
        lines.append((families[rows][0], rows.sum(), *map(_percent, shares)))
    return _table(("Family left out", "Runs", "Median error", "Held", "Held when widened"), lines)


def _variance(runs: Sequence[Measurement], residuals: Floats) -> str:
    lines = [("All runs, about the forecast", "", f"{total_variance(runs, residuals):.3f}")]
    for differing in (set(), {"gpu"}, {"precision"}, {"size"}, {"architecture"}):
        variance, pairs = pair_variance(runs, residuals, differing)
        name = f"One publisher, another {min(differing)}" if differing else "One publisher, alike"
        lines.append((name.replace("gpu", "accelerator"), str(pairs), f"{variance:.3f}"))
    return _table(("Runs", "Pairs", "Variance of the log error"), lines)


def _history(runs: Sequence[Measurement], coefficients: Coefficients, residuals: Floats) -> str:
    teams = [(run.publisher, run.scenario.basis) for run in runs]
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
        lines.append((basis, rows.sum(), *map(_percent, (*medians, held[rows].mean()))))
    return _table(("Basis", "Runs", "Median error without history", "With history", "Held"), lines)


def _publishers(runs: Sequence[Measurement], residuals: Floats) -> str:
    publishers = np.array([run.publisher for run in runs])
    return _table(
        ("Publisher", "Runs", "Median error"),
        [
            (publishers[rows][0], rows.sum(), _percent(np.median(hour_errors(residuals[rows]))))
            for rows in groups(publishers)
        ],
    )


def _half_widths(runs: Sequence[Measurement], coefficients: Coefficients) -> Floats:
    return np.array([coefficients["interval"][run.scenario.basis] for run in runs])


def _by_basis(runs: Sequence[Measurement]) -> dict[str, Mask]:
    return {basis: on_basis(runs, basis) for basis in BASES} | {"both": np.ones(len(runs), dtype=bool)}


def _percent(share: float | np.floating) -> str:
    return f"{100 * share:.0f} %"


def _table(header: Sequence[str], lines: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in (header, ["---"] * len(header), *lines))
