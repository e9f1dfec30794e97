"""The peak memory of each scenario by part, against its card."""

from dataclasses import dataclass

import polars as pl

from trainbudget_batch.model.display import rounded
from trainbudget_batch.model.sizing.peak_memory import PARTS, PEAK_MEMORY_GB, USABLE_MEMORY_GB
from trainbudget_batch.results.batch import Results

CHARTED = (*PARTS, PEAK_MEMORY_GB, USABLE_MEMORY_GB)
CARD_PERCENT = 75
"""Where the card's memory ends on the track. A longer bar is cut off at the track's end."""
_BARS = 12


@dataclass(frozen=True)
class Stack:
    position: int
    label: str
    parts: list[tuple[float, str]]
    """Each part's length in per cent of the track, and its title."""
    text: str
    is_over: bool


@dataclass(frozen=True)
class StackChart:
    title: str
    caption: str
    stacks: list[Stack]
    legend: list[str]
    keys: list[str]
    card_percent: int = CARD_PERCENT


def memory_by_part(results: Results, listed: pl.Series, picked: list[int]) -> StackChart | None:
    """Of the best options, then those that do not fit, then the first others."""
    if not results.program.applies(PEAK_MEMORY_GB) or not results.program.applies(USABLE_MEMORY_GB):
        return None
    peak, usable = PEAK_MEMORY_GB.name, USABLE_MEMORY_GB.name
    rows = results.rows(listed, CHARTED).drop_nulls([peak, usable]).with_row_index()
    shown = rows.sort(~pl.col("position").is_in(picked[: _BARS // 2]), pl.col(peak) <= pl.col(usable), "index")
    stacks = [
        Stack(
            row["position"],
            row["name"],
            [
                (round(CARD_PERCENT * row[part.name] / row[usable], 2), f"{part.label}: {rounded(row[part.name])} GB")
                for part in PARTS
            ],
            f"{rounded(row[peak])} of {rounded(row[usable])} GB",
            row[peak] > row[usable],
        )
        for row in shown.head(_BARS).sort("index").filter(pl.col(usable) > 0).iter_rows(named=True)
    ]
    caption = "The fullest GPU at its peak. The line is what the card has free."
    caption += f" It shows {len(stacks)} of {results.count:,} scenarios." if len(stacks) < results.count else ""
    legend, keys = [part.label for part in PARTS], [field.name for field in CHARTED]
    return StackChart("Memory by part", caption, stacks, legend, keys) if stacks else None
