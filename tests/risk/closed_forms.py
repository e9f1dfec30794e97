"""The distributions of docs/risk.md, written from its text."""

import math
from statistics import NormalDist

import pytest

NORMAL = NormalDist()
Z80, Z90 = NORMAL.inv_cdf(0.8), NORMAL.inv_cdf(0.9)
WIDE = {"low": "-20%", "high": "+25%"}
SIGMA = math.log(1.25) / Z90
"""WIDE is a log-normal factor with this sigma."""


def near(value):
    """Of a figure that one stratified risk decides."""
    return pytest.approx(value, rel=5e-4)


def chance(share):
    """Of a figure that several risks decide: three standard errors of 10,000 draws."""
    return pytest.approx(100 * share, abs=1.5)


def below(factor):
    """The chance that WIDE is at most this."""
    return NORMAL.cdf(math.log(factor) / SIGMA)


def mean_above(factor):
    """The mean of max(0, WIDE − factor)."""
    lead = -math.log(factor) / SIGMA
    return math.exp(SIGMA**2 / 2) * NORMAL.cdf(lead + SIGMA) - factor * NORMAL.cdf(lead)


def event(field, value, applies_to=None, chance_percent=100, name=None):
    named = {"applies_to": applies_to} if applies_to else {}
    return {
        "name": name or f"{field} {value}",
        "field": field,
        "chance_percent": chance_percent,
        "value": value,
        **named,
    }
