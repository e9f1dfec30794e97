"""The moves between two schedules, as a table and in sentences."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from trainbudget_batch.model.display import counted, first_few, listed, show
from trainbudget_batch.output.listings import Listing, listing
from trainbudget_batch.schedule.calendar import Calendar
from trainbudget_batch.schedule.moves import Move

_CAUSES = {
    "added": "It is new in the plan.",
    "removed": "It is no longer among the plan's valid scenarios.",
    "cancelled": "It is cancelled.",
    "needs_no_place": "It no longer takes a place in the schedule.",
    "edited": "Its {key} is now {new}, and was {old}.",
    "pace": "At its pace so far, it ends on {end}.",
    "began": "It began on {day}.",
    "not_begun": "It had not begun by {day}.",
    "predecessor_later": "It comes after {name}, which now ends on {end}.",
    "displaced": "Its GPUs go to {names}.",
    "rearranged": "It moves with the runs around it.",
    "outage": "Pool {pool} {away} for {days} from {day}.",
    "pool_added": "Pool {pool} is new.",
    "pool_removed": "Pool {pool} is gone.",
    "pool_edited": "The {key} of pool {pool} is now {new}, and was {old}.",
    "room_found": "Room was found for it.",
}
_SIDES, _EDGES = ("old", "new"), ("start", "end")
_PLACE = {"start_day": pl.Float64, "end_day": pl.Float64, "pool": pl.String}
_SCHEMA = {
    "name": pl.String, "run": pl.Int64, "team": pl.String, "change": pl.String,
    **{f"{side}_{key}": dtype for side in ("old", "new") for key, dtype in _PLACE.items()}, "reason": pl.String,
}  # fmt: skip


def moves_frame(moves: Sequence[Move], left_out: Mapping[str, str], calendar: Calendar) -> pl.DataFrame:
    """`left_out` has the reason for each scenario that lacks a run."""
    rows = [
        (
            move.run.name,
            move.run.run,
            move.run.team,
            move.change,
            *(getattr(side, key, None) for side in (move.old, move.new) for key in _PLACE),
            left_out[move.run.name] if move.cause.kind == "left_out" else _reason(move, calendar),
        )
        for move in moves
    ]
    frame = pl.DataFrame(rows, _SCHEMA, orient="row")
    frame = frame.with_columns(pl.col("old_pool", "new_pool").replace("", None))
    return frame.with_columns(*calendar.date_columns("old_"), *calendar.date_columns("new_"))


def _reason(move: Move, calendar: Calendar) -> str:
    def words(key: str, value: Any) -> str:
        if key in ("day", "end"):
            return calendar.words(value, is_end=key == "end")
        if key == "away":
            return f"has {counted(value, 'GPU')} away" if value else "stops"
        if key == "names":
            return first_few(value)
        return counted(value, "day") if key == "days" else "blank" if value is None else show(value)

    kind, values = move.cause.kind, move.cause.values
    # A run that began on its planned day has moved only at its end.
    if kind == "began" and move.old and move.new and words("day", move.old.start_day) == words("day", values["day"]):
        kind, values = "pace", {"end": move.new.end_day}
    return _CAUSES[kind].format_map({key: words(key, value) for key, value in values.items()})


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
