"""The published runs that are most like a scenario."""

from functools import cache
from math import log

from trainbudget_batch.model.gpus import catalog
from trainbudget_batch.model.speed import intervals
from trainbudget_batch.model.speed.forecast import MFU_BASIS
from trainbudget_batch.model.work import flops
from trainbudget_batch.model.work.methods import METHOD, PRETRAIN
from trainbudget_batch.results.overview import Row

_NEAREST = 3


def nearest_runs(row: Row) -> list[Row]:
    if row.get(intervals.TYPICAL_MFU_PERCENT.name) is None:
        return []
    basis = row.get(MFU_BASIS.name) or "production"
    runs, size = _published(row.get(METHOD.name) or PRETRAIN), row[flops.WORKING_PARAMETERS_B.name]
    return _nearest(runs, row["gpu"], row["precision"] == "fp8", row["architecture"], basis, size)


@cache
def _published(method: str) -> list[Row]:
    """A method with no measurements is forecast from pre-training."""
    return catalog.published_runs(method).to_dicts() or _published(PRETRAIN)


def _nearest(runs: list[Row], gpu: str, is_fp8: bool, architecture: str, basis: str, size: float) -> list[Row]:
    families = catalog.forecast_coefficients()["accelerators"]
    family = families.get(gpu, {}).get("family")

    def distance(run: Row) -> float:
        return float(
            abs(log(run["active_parameters_b"] / size))
            + 0.1 * (run["gpu"] != gpu)
            + 2 * (families[run["gpu"]]["family"] != family)
            + 1 * ((run["precision"] == "fp8") != is_fp8)
            + 2 * (run["architecture"] != architecture)
            + 3 * (run["kind"] != basis)
        )

    return sorted(runs, key=distance)[:_NEAREST]
