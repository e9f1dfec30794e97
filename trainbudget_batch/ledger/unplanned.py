"""Posts the hours of jobs that are in no scenario."""

import math

import polars as pl

from trainbudget_batch.ledger.entries import ACTUAL, SCHEMA, UNPLANNED, entries

_HOURS = pl.col("gpu_hours")
_OF_CENTRE = ("centre", "billing_unit", "units_per_gpu_hour")


def unplanned_entries(used: pl.DataFrame, lines: pl.DataFrame) -> pl.DataFrame:
    """They are shared among the pools and prices of their team's planned hours, so they cost its mean price.

    `used` has `team`, `gpu`, `start`, `end`, `earliest`, `latest` and `gpu_hours`. `lines` has `option`, `team`, `gpu`,
    `pool`, `in_priced_pool`, its centre and unit, and the planned `total_gpu_hours`, `node_hours` and `compute_cost`.
    """
    found = [SCHEMA.to_frame()]
    for option in lines["option"].unique(maintain_order=True):
        planned = lines.filter(pl.col("total_gpu_hours") > 0, option=option)
        for (team, gpu), own in used.partition_by("team", "gpu", as_dict=True).items():
            rows = own.drop("gpu").join(_mix(planned, team, gpu), how="cross", maintain_order="left_right")
            rows = rows.with_columns(_HOURS * pl.col("share"))
            expense = _HOURS * pl.col("price")
            found.append(
                entries(
                    rows,
                    option=pl.lit(option),
                    basis=pl.lit(ACTUAL),
                    kind=pl.lit(UNPLANNED),
                    source=pl.lit("usage"),
                    billed_gpu_hours=_HOURS,
                    node_hours=_HOURS * pl.col("nodes_per_gpu"),
                    billed_units=_HOURS * pl.col("units_per_gpu_hour"),
                    expense=expense,
                    cash=expense * ~pl.col("in_priced_pool"),
                )
            )
    return pl.concat(found)


def _mix(planned: pl.DataFrame, team: str | None, gpu: str | None) -> pl.DataFrame:
    """Of the team's lines with that GPU; or else of all lines with it, of the team's other lines, or of all."""
    of_team, with_gpu = pl.col("team").eq_missing(team), pl.col("gpu").eq_missing(gpu) | (gpu is None)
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
