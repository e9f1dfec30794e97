"""A risk, and the values that it gives in each draw."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.time.deadlines import POOL_FIRST_DAY
from trainbudget_batch.schedule.calendar import Floats

Indices = NDArray[np.intp]
_SCORE_OF_HIGH = NormalDist().inv_cdf(0.9)


@dataclass(frozen=True)
class Target:
    """A field of the scenarios, pools or rates, which risks either set or multiply."""

    table: str
    field: Input
    is_factor: bool = False
    currency: str | None = None
    """Of an event's amount, where that need not be its row's."""

    @property
    def column(self) -> str:
        return f"{'factor' if self.is_factor else 'value'}.{self.table}.{self.field.name}.{self.currency}"


@dataclass(frozen=True, eq=False)
class Risk:
    name: str
    """Risks of one name share their draws."""
    target: Target
    rows: Indices
    points: Floats
    """For each row: the low end, the median and the high end. An event has its value as the high end."""
    chance: float | None = None
    text: str | None = None
    """The value of an event that sets no number."""

    @property
    def precedence(self) -> tuple[bool, float, str]:
        """An event's value replaces that of a range, and of two events the further from the plan wins."""
        return self.chance is not None, float(np.nansum(np.abs(np.diff(self.points)))), self.name

    def occurs(self, scores: Floats) -> NDArray[np.bool_]:
        assert self.chance is not None
        return scores > NormalDist().inv_cdf(min(max(1 - self.chance, 1e-12), 1 - 1e-12))

    def values(self, scores: Floats) -> Floats:
        """A row for each of `rows`, or one of factors for all, and a column for each score. NaN changes nothing."""
        low, median, high = self.points[: 1 if self.target.is_factor else None].T[:, :, None]
        if self.chance is not None:
            return np.where(self.occurs(scores), high, np.nan)
        field = self.target.field
        is_date = field.display is Display.DATE or field.name == POOL_FIRST_DAY
        is_normal = (low <= 0) | is_date
        ends = np.where(is_normal, np.stack([low, high]) - median, 0)
        logs = np.log(np.where(is_normal, 1, np.stack([low, high])) / np.where(is_normal, 1, median))
        reach, is_low = np.abs(scores) / _SCORE_OF_HIGH, scores < 0
        values: Floats = median * np.exp(np.where(is_low, *logs) * reach)
        return values + np.where(is_low, *ends) * reach if is_normal.any() else values


@cache
def _strata(count: int) -> Floats:
    return np.array(list(map(NormalDist().inv_cdf, ((np.arange(count) + 0.5) / count).tolist())))


def scores_of(name: str, count: int) -> Floats:
    """Standard normal scores, one from each of `count` equally likely strata, in an order that the name decides."""
    seed = int.from_bytes(hashlib.sha256(name.encode(errors="replace")).digest())
    # NumPy keeps the raw stream the same in every release, and does not promise that of its shuffles.
    return _strata(count)[np.argsort(np.random.PCG64(seed).random_raw(count))]


def drawn(risks: Iterable[Risk], scores: Mapping[str, Floats], shape: tuple[int, int]) -> Floats:
    """The values of one target's risks, or their factors multiplied. The first column is left blank, for the plan."""
    found = np.full(shape, np.nan)
    for risk in sorted(risks, key=lambda risk: risk.precedence):
        before, values = found[risk.rows, 1:], risk.values(scores[risk.name])
        if risk.target.is_factor:
            found[risk.rows, 1:] = np.where(np.isnan(before), 1, before) * np.where(np.isnan(values), 1, values)
        else:
            found[risk.rows, 1:] = np.where(np.isnan(values), before, values)
    return found


def drivers(outcome: Floats, risks: Iterable[Risk], scores: Mapping[str, Floats]) -> dict[str, float]:
    """Each risk's share of the outcome's variance, in percent, the largest first.

    The outcome is fitted as a sum of one curve for each risk. Fitting in turns removes chance correlations.
    """
    terms: list[tuple[str, Floats]] = []
    for name, risk in sorted({risk.name: risk for risk in risks}.items()):
        shapes = [scores[name], scores[name] ** 2] if risk.chance is None else [risk.occurs(scores[name]) * 1.0]
        terms += [(name, (shape - shape.mean()) / shape.std()) for shape in shapes if shape.std()]
    rest, weights = outcome - outcome.mean(), np.zeros(len(terms))
    # With too few draws for so many curves, a fit would explain noise, so each curve is judged alone.
    can_fit = 4 * len(terms) <= len(rest)
    for _ in range(4 if can_fit else 1):
        for at, (_, term) in enumerate(terms):
            step = (rest * term).mean()
            rest, weights[at] = rest - step * term * can_fit, weights[at] + step
    noise = max((15 if can_fit else 25) * rest.var() / len(rest), 1e-8 * outcome.var())
    parts: dict[str, float] = {}
    for (name, _), part in zip(terms, weights**2, strict=True):
        parts |= {name: parts.get(name, 0) + float(part)} if part > noise else {}
    whole = sum(parts.values()) if can_fit else max(sum(parts.values()), float(outcome.var()))
    return {name: round(100 * parts[name] / whole, 4) for name in sorted(parts, key=lambda name: -parts[name])}
