"""tb.catalog"""

from collections.abc import Callable

import polars as pl

from trainbudget_batch.errors import InputError
from trainbudget_batch.model import catalog as facts
from trainbudget_batch.model.reference import field_table

TOPICS: dict[str, Callable[[], pl.DataFrame]] = {
    "accelerators": lambda: facts.accelerators().drop("measured"),
    "fields": field_table,
    "prices": facts.prices,
    "regions": facts.regions,
    "runs": facts.published_runs,
}


def catalog(topic: str = "accelerators") -> pl.DataFrame:
    """The built-in accelerators, fields, prices, regions or published runs."""
    if topic not in TOPICS:
        raise InputError(f"There is no catalog of {topic}. Name one of {', '.join(TOPICS)}.")
    return TOPICS[topic]().clone()
