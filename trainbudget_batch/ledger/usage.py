"""Gives the usage its days in the plan, and posts the hours of jobs that are in no scenario."""

import math

import polars as pl

from trainbudget_batch.ledger.entries import ACTUAL, SCHEMA, UNPLANNED, entries
from trainbudget_batch.ledger.lines import with_one_spelling
from trainbudget_batch.schedule.setting import Setting

_HOURS = pl.col("gpu_hours")
_OF_CENTRE = ("centre", "billing_unit", "units_per_gpu_hour")


def usage_spans(setting: Setting) -> pl.DataFrame:
    """A span for each day of usage. Hours with no date may have been used on any day so far."""
    columns = {"scenario": str, "team": str, "gpu": str, "centre": str, "date": float, "gpu_hours": float}
    days = setting.file.usage.days if setting.file.usage else pl.DataFrame(schema=columns)
    day, today = (pl.col("date") - setting.calendar.serial).clip(lower_bound=0), setting.as_of or 0.0
    return days.with_columns(
        start=day.fill_null(0),
        end=pl.when(day >= today).then(day + 1).otherwise(pl.min_horizontal(day + 1, today)),
        weight=_HOURS,
        earliest=pl.when(day.is_null()).then(0.0),
        latest=pl.when(day.is_null()).then(math.inf),
    )


def unplanned_entries(usage: pl.DataFrame, lines: pl.DataFrame) -> pl.DataFrame:
    """They are shared among the pools and prices of their team's planned hours, so they cost its mean price."""
    used = with_one_spelling(usage.filter(pl.col("scenario").is_null()), lines["team"])
    found = [SCHEMA.to_frame()]
    for (team, gpu, centre), own in used.partition_by("team", "gpu", "centre", as_dict=True).items():
        for (option,), planned in lines.partition_by("option", as_dict=True).items():
            mix = _mix(planned.filter(pl.col("total_gpu_hours") > 0), team, gpu, centre)
            rows = own.drop("gpu", "centre").join(mix, how="cross", maintain_order="left_right")
            rows = rows.with_columns(_HOURS * pl.col("share"), option=pl.lit(option)).with_columns(
                billed_gpu_hours=_HOURS,
                node_hours=_HOURS * pl.col("nodes_per_gpu"),
                billed_units=_HOURS * pl.col("units_per_gpu_hour"),
                expense=_HOURS * pl.col("price"),
                cash=_HOURS * pl.col("price") * ~pl.col("in_priced_pool"),
            )
            found.append(entries(rows, basis=pl.lit(ACTUAL), kind=pl.lit(UNPLANNED), source=pl.lit("usage")))
    return pl.concat(found)


def _mix(planned: pl.DataFrame, team: str | None, gpu: str | None, centre: str | None) -> pl.DataFrame:
    """Of the team's lines with that GPU; or else of all lines with it, of the team's other lines, or of all.

    Where the job's centre has lines with that GPU, only those count.
    """
    of_team, with_gpu = pl.col("team").eq_missing(team), pl.col("gpu").eq_missing(gpu) | (gpu is None)
    is_there = with_gpu & (pl.col("centre") == pl.lit(centre, pl.String))
    planned = there if (there := planned.filter(is_there)).height else planned
    nearest = (planned.filter(each) for each in (of_team & with_gpu, with_gpu, of_team, pl.lit(True)))
    like = next((each for each in nearest if each.height), None)
    if like is None:
        unknown = dict.fromkeys(("pool", "price", "nodes_per_gpu", "units_per_gpu_hour"))
        return pl.DataFrame([{**unknown, "gpu": gpu, "in_priced_pool": False, "share": 1.0}])
    if not like.select(with_gpu.any()).item():
        like = like.with_columns(gpu=pl.lit(gpu), pool=None, in_priced_pool=False, **dict.fromkeys(_OF_CENTRE))
    hours = pl.col("total_gpu_hours")

    def per_hour(name: str) -> pl.Expr:
        return pl.when(~pl.col(name).has_nulls()).then(pl.col(name).sum() / hours.sum())

    return like.group_by("gpu", "pool", "in_priced_pool", *_OF_CENTRE, maintain_order=True).agg(
        share=hours.sum() / math.fsum(like["total_gpu_hours"]),
        price=per_hour("compute_cost"),
        nodes_per_gpu=per_hour("node_hours"),
        priced_by="compute_cost@" + pl.col("position").cast(pl.String).str.join(","),
    )
