"""The published runs that are most like a scenario."""

from math import log

from trainbudget_batch.model.gpus import catalog
from trainbudget_batch.model.speed import intervals
from trainbudget_batch.model.speed.forecast import MFU_BASIS
from trainbudget_batch.model.work import flops
from trainbudget_batch.model.work.methods import METHOD, PRETRAIN
from trainbudget_batch.results.best_options import Row

_NEAREST = 3


def nearest_runs(row: Row) -> list[Row]:
    if row.get(intervals.TYPICAL_MFU_PERCENT.name) is None:
        return []
    basis = row.get(MFU_BASIS.name) or "production"
    # A method with no measurements is forecast from pre-training.
    runs = catalog.published_runs(row.get(METHOD.name) or PRETRAIN).to_dicts() or catalog.published_runs().to_dicts()
    families = catalog.forecast_coefficients()["accelerators"]

    def distance(run: Row) -> float:
        return float(
            abs(log(run["active_parameters_b"] / row[flops.WORKING_PARAMETERS_B.name]))
            + 0.1 * (run["gpu"] != row["gpu"])
            + 2 * (families[run["gpu"]]["family"] != families.get(row["gpu"], {}).get("family"))
            + 1 * ((run["precision"] == "fp8") != (row["precision"] == "fp8"))
            + 2 * (run["architecture"] != row["architecture"])
            + 3 * (run["kind"] != basis)
        )

    return sorted(runs, key=distance)[:_NEAREST]
