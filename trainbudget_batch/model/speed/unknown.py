"""A speed that nobody typed. A plan's draws take it from the forecast, though an assumed MFU stays as planned."""

import math

from trainbudget_batch.formula.tree import larger, missing, when
from trainbudget_batch.model.gpus.catalog import forecast_coefficients
from trainbudget_batch.model.speed.compute import GPU_HOURS, IS_AUTO, MFU_PERCENT, SPEED
from trainbudget_batch.model.speed.forecast import FORECAST_IN_RANGE, HIGH_MFU, IS_BENCHMARK, LOW_MFU
from trainbudget_batch.model.time.lost_time import USEFUL_SHARE
from trainbudget_batch.model.work.progress import EXTRAPOLATED_HOURS, IS_OVER

IS_ASSUMED = SPEED.is_unstated
HAS_UNKNOWN_SPEED = (IS_ASSUMED | IS_AUTO) & ~IS_OVER & missing(EXTRAPOLATED_HOURS)
"""A run that reports its pace has measured its speed."""
_USEFUL_SHARE_OF_FORECAST = math.exp(forecast_coefficients()["terms"]["production"])
# The forecast of a whole run holds the usual stalls, so a row's lost time counts only where it is more than those.
_SHARE_COUNTED_TWICE = when(IS_ASSUMED & ~IS_BENCHMARK, larger(USEFUL_SHARE, _USEFUL_SHARE_OF_FORECAST), 1)
LIKELY_MFUS = {
    point: mfu / _SHARE_COUNTED_TWICE
    for point, mfu in {"low": LOW_MFU, "median": FORECAST_IN_RANGE, "high": HIGH_MFU}.items()
}
FORECAST_GPU_HOURS = when(IS_ASSUMED, GPU_HOURS * MFU_PERCENT / LIKELY_MFUS["median"])
