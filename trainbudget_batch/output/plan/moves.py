"""The moves between two schedules, as a table and in sentences."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from trainbudget_batch.model.display import counted, listed, show
from trainbudget_batch.output.listings import Listing, listing

_SIDES, _EDGES = ("old", "new"), ("start", "end")


def moves_sentence(moves: pl.DataFrame) -> str:
    verbs = {
        "moved": ("moves", "move"),
        "gained": ("gains a place", "gain a place"),
        "lost": ("loses its place", "lose their place"),
    }
    counts = {change: moves.filter(change=change).height for change in verbs}
    parts = [f"{counted(count, 'run')} {verbs[change][count > 1]}" for change, count in counts.items() if count]
    return f"Against the earlier schedule, {listed(parts) if parts else 'no run moves'}."


def run_label(repeated: Sequence[str]) -> pl.Expr:
    """With its number, for a run of a scenario that has several."""
    has_several = pl.col("name").is_in(repeated) | (pl.col("run").max().over("name") > 1)
    return pl.when(has_several).then(pl.format("{} #{}", "name", "run")).otherwise("name")


def moves_listing(moves: pl.DataFrame, repeated: Sequence[str] = ()) -> Listing:
    is_dated = "old_start_date" in moves.columns
    has_pools = pl.concat([moves["old_pool"], moves["new_pool"]]).drop_nulls().n_unique() > 1
    frame = moves.with_columns(label=run_label(repeated))
    times = (f"{side}_{edge}_{'date' if is_dated else 'day'}" for edge in _EDGES for side in _SIDES)
    columns = ("label", "team", "change", *times, *["old_pool", "new_pool"] * has_pools, "reason")
    return listing("Moves", frame, columns, labels={"label": "Run"})


def _place(move: Mapping[str, Any], side: str, edge: str) -> str:
    pool = f" on {move[f'{side}_pool']}" if move["old_pool"] != move["new_pool"] and move[f"{side}_pool"] else ""
    return f"{move.get(f'{side}_{edge}_date') or 'day ' + show(move[f'{side}_{edge}_day'])}{pool}"


def each_move(moves: Listing, most: int) -> list[str]:
    """A sentence for each of the first few."""
    texts = []
    for row in moves.frame.head(most).iter_rows(named=True):
        starts, ends = ([_place(row, side, edge) for side in _SIDES if row[f"{side}_end_day"]] for edge in _EDGES)
        change = f"its end from {ends[0]} to {ends[1]}" if starts[:1] == starts[1:] else " to ".join(starts)
        if starts[:1] == starts[1:] and ends[:1] == ends[1:]:
            change = "by less than a day"
        texts.append(f"{row['change'].capitalize()}: {row['label']}, {change}. {row['reason']}")
    more = moves.frame.height - most
    return texts + ([f"… and {counted(more, 'more move')}."] if more > 0 else [])
