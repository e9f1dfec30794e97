"""One option's draws, as percentiles and chances."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from trainbudget_batch.formula.tree import given
from trainbudget_batch.ledger.option import Option
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.money.costs import PRICE
from trainbudget_batch.model.money.pools import OVERFLOW_PRICE, PURCHASE_COST
from trainbudget_batch.model.speed.compute import GPU_HOURS, SPEED
from trainbudget_batch.model.work.workload import FIXED_COST, FIXED_WORK, MODEL_INPUTS, MONTHLY_COST, RUNS, TOKENS
from trainbudget_batch.risk.figures import COST, HOURS, UNITS
from trainbudget_batch.risk.option import END_DAY, FITS, ON_TIME, UNBOUGHT, Drawn
from trainbudget_batch.risk.risks import Risk, drivers
from trainbudget_batch.schedule.calendar import Floats

_KINDS_OF_INPUT: dict[str, tuple[Field, ...]] = {
    "prices": (*PRICE.members, PURCHASE_COST, OVERFLOW_PRICE),
    "speeds": SPEED.members,
    "the amount of work": (GPU_HOURS, *TOKENS.members, *FIXED_WORK.members, *MODEL_INPUTS, RUNS),
    "fixed costs": (FIXED_COST,),
    "monthly costs": (MONTHLY_COST,),
}
"""A plan has a kind if it has the first of its fields."""


def at_confidence(draws: Floats, *percents: float) -> list[float]:
    """For each, the least draw that so many of the draws stay within."""
    ranks = np.ceil(np.round(len(draws) * np.array(percents) / 100, 6)).astype(int)
    return list(map(_rounded, np.sort(draws)[np.maximum(ranks - 1, 0)]))


def _rounded(value: float) -> float:
    """A total is the plan's plus a change, so its last digits are noise."""
    return float(f"{value:.12g}")


def _percent(holds: Any) -> float | None:
    return None if holds is None else _rounded(100 * np.mean(holds))


def _spread(draws: Floats | None) -> dict[str, float] | None:
    if draws is None:
        return None
    figures = *at_confidence(draws, 10, 50, 80, 90), _rounded(draws.mean())
    return dict(zip(("p10", "p50", "p80", "p90", "mean"), figures, strict=True))


class Outcome:
    def __init__(self, option: Option, drawn: Drawn, risks: Sequence[Risk], scores: Mapping[str, Floats]) -> None:
        """Each of `drawn` starts with its value in the plan without contingency."""
        self.option, self._risks, self._scores = option, risks, scores
        self._drawn = {key: each[1:] for key, each in drawn.items()}
        totals = dict(zip((COST, HOURS), option.ledger.headline, strict=True))
        if option.billing_unit:
            totals[UNITS] = "billed_units_at_completion" if option.ledger.has_progress else UNITS
        self.totals = {name: option.sums[total] for name, total in totals.items()}
        """As the plan stands, so at completion once there is progress."""
        self.measure = next((name for name in (COST, UNITS) if self.totals.get(name) is not None), HOURS)
        self.contingency = _rounded(-drawn[self.measure][0])
        self.names = {risk.name for risk in risks}
        self.leaves_work_unbought = bool(self._drawn[UNBOUGHT].any())

    def percentile(self, key: Hashable, planned: float | None, percent: float) -> float | None:
        """Of a sum, from the plan's own. `key` is a figure, or a figure with a column of the lines and its value."""
        return None if planned is None else at_confidence(planned + self._drawn.get(key, np.zeros(1)), percent)[0]

    def total(self, name: str) -> Floats | None:
        """The cost, the hours or the end day of each draw."""
        planned = self.totals.get(name, 0)
        return None if planned is None or name not in self._drawn else planned + self._drawn[name]

    def curve(self, name: str) -> list[tuple[float, float]]:
        """The figure at each whole per cent of confidence."""
        draws, levels = self.total(name), range(1, 100)
        return [] if draws is None else list(zip(at_confidence(draws, *levels), levels, strict=True))

    @property
    def certain(self) -> list[str]:
        """The main kinds of input that the plan has, and that no risk reaches."""
        checked, reached = self.option.plan.checked, {risk.target.field.name for risk in self._risks}
        return [
            kind
            for kind, fields in _KINDS_OF_INPUT.items()
            if reached.isdisjoint(field.name for field in fields)
            and checked.grid.count(checked.program, given(fields[0]))
        ]

    @cached_property
    def drivers(self) -> tuple[str, dict[str, float]]:
        """The first of cost, hours and end that the draws spread, with each risk's share of that spread."""
        for name in (COST, HOURS, END_DAY):
            if (draws := self.total(name)) is not None and np.ptp(draws) > 1e-9 * np.abs(draws).max():
                return name, drivers(draws, self._risks, self._scores)
        return self.measure, {}

    def _end(self, draws: Floats | None) -> dict[str, Any]:
        days, calendar = _spread(draws), self.option.calendar
        dates = {key: calendar.date_of(day, is_end=True) for key, day in days.items()} if days else None
        return {"end_day": days} | ({"end_date": dates} if calendar.start else {})

    @cached_property
    def record(self) -> dict[str, Any]:
        """The JSON's `risk`."""
        planned, draws = self.option.sums[self.measure] or 0, self.total(self.measure)
        on_time = self._drawn.get(ON_TIME)
        is_within = None if draws is None else draws - planned <= 1e-9 * abs(planned)
        names = [key[1] for key in self._drawn if isinstance(key, tuple) and key[0] == ON_TIME]
        return {
            "draws": len(self._drawn[FITS]),
            **{name: _spread(self.total(name)) for name in self.totals},
            **self._end(self.total(END_DAY)),
            "chance_within_total_percent": _percent(is_within),
            "chance_on_time_percent": _percent(on_time),
            "chance_of_both_percent": None if on_time is None or is_within is None else _percent(on_time * is_within),
            "chance_of_fit_percent": _percent(self._drawn[FITS]),
            "scenarios": [
                {"name": name, "chance_on_time_percent": _percent(self._drawn[ON_TIME, name])}
                | self._end(self._drawn.get((END_DAY, name)))
                for name in names
            ],
            "drivers": [{"name": name, "share_percent": share} for name, share in self.drivers[1].items()],
        }
