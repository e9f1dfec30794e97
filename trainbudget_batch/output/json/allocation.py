"""The JSON of allocate."""

from typing import Any

import polars as pl

from trainbudget_batch.output.allocation.story import AllocationStory
from trainbudget_batch.output.json.batch import batch_parts
from trainbudget_batch.output.json.document import rows_of

_ONLY_OF_RUN = ("selection", "violations")


def allocation_parts(story: AllocationStory) -> dict[str, Any]:
    plan = story.plan
    tables = {
        "teams": plan.teams,
        "accelerators": plan.accelerators,
        "pools": plan.pools,
        "reserves": plan.reserves,
        "months": plan.months,
    }
    optional = {"quotas": plan.quotas, "outages": plan.outages, "spend": plan.spend, "done_runs": plan.done_runs}
    tables |= {name: frame for name, frame in optional.items() if frame.height}
    tables |= {} if story.moves_frame is None else {"moves": story.moves_frame}
    options = {
        "usage": plan.burn and plan.burn.summary,
        "as_of_day": plan.as_of,
        "enforce_quotas": plan.enforces_quotas or None,
    }
    shared = batch_parts(plan.results, [], side_tables=False)
    return {
        "fits": plan.fits,
        "optimal": plan.optimal,
        **{key: value for key, value in options.items() if value is not None},
        "schedule": _runs(plan.schedule, plan.labels),
        "unscheduled": _runs(story.unscheduled, plan.labels),
        **{name: rows_of([frame]) for name, frame in tables.items()},
        **{key: value for key, value in shared.items() if key not in _ONLY_OF_RUN},
        "problems": rows_of([story.problems]),
        "notes": [*shared["notes"], *story.notes],
    }


def _runs(runs: pl.DataFrame, labels: dict[str, str]) -> list[dict[str, Any]]:
    """Labels go into an object, as a scenario's do. A fix's `value` is a pool's name where its field is `pool`."""
    rows = runs.to_dicts()
    for row in rows:
        own = {header: text for header, column in labels.items() if (text := row.pop(column)) is not None}
        row |= {"labels": own} if labels else {}
        for fix in (*row.get("fixes", ()), *row.get("unconfirmed_fixes", ())):
            fix["value"] = fix.pop("pool") or fix["value"]
    return rows
