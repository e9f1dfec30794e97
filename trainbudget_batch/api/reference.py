"""tb.catalog and tb.schema"""

from collections.abc import Callable

import polars as pl

from trainbudget_batch.api.arguments import type_checked
from trainbudget_batch.errors import InputError
from trainbudget_batch.model.gpus import catalog as facts
from trainbudget_batch.model.reference import field_table
from trainbudget_batch.output.schema import plan_schema

TOPICS: dict[str, Callable[[], pl.DataFrame]] = {
    "accelerators": lambda: facts.accelerators().drop("measured"),
    "centres": facts.centres,
    "fields": field_table,
    "models": facts.models,
    "prices": lambda: facts.prices().drop("caution"),
    "regions": facts.regions,
    "runs": facts.published_runs,
}


@type_checked
def catalog(topic: str = "accelerators") -> pl.DataFrame:
    """The built-in accelerators, centres, fields, models, prices, regions or published runs."""
    if topic not in TOPICS:
        raise InputError(f"There is no catalog of {topic}. Name one of {', '.join(TOPICS)}.")
    return TOPICS[topic]().clone()


schema = plan_schema
