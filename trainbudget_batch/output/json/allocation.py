"""The JSON of allocate."""

from typing import Any

from trainbudget_batch.allocation.plan import AllocationPlan
from trainbudget_batch.output.json.batch import batch_parts
from trainbudget_batch.output.json.document import rows_of

_ONLY_OF_RUN = ("selection", "violations")


def allocation_parts(plan: AllocationPlan) -> dict[str, Any]:
    tables = {
        "teams": plan.teams,
        "accelerators": plan.accelerators,
        "pools": plan.pools,
        "schedule": plan.schedule,
        "unscheduled": plan.unscheduled,
        "reserves": plan.reserves,
        "months": plan.months,
    }
    shared = batch_parts(plan.results, [], side_tables=False)
    return {
        "fits": plan.fits,
        "optimal": plan.optimal,
        **{name: rows_of([frame]) for name, frame in tables.items()},
        **{key: value for key, value in shared.items() if key not in _ONLY_OF_RUN},
        "problems": rows_of([plan.problems]),
        "notes": [*shared["notes"], *plan.notes],
    }
