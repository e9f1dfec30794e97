"""Turns what Slurm gave a job into the GPUs that the plan bills: cards, shares of a card, or whole nodes."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import polars as pl

from trainbudget_batch.model.gpus import catalog
from trainbudget_batch.model.spelling import compact

SHARED = "On a shard or mps of a GPU"
_MIG_PROFILE, _SLICES_PER_CARD = re.compile(r"(?:\d+c\.)?(\d+)g[._]\d+gb.*"), 7
_PARTS = {
    "held": pl.String,
    "gpu": pl.String,
    "count": pl.Float64,
    "nodes": pl.Float64,
    "is_slice": pl.Boolean,
    "is_first": pl.Boolean,
    "is_shared": pl.Boolean,
}


def with_like(rows: pl.DataFrame, scenarios: pl.DataFrame) -> pl.DataFrame:
    """Adds the scenario whose hardware each row is `like`. `scenarios` has each under its name in every option.

    A job of no scenario ran where its account's other jobs did, or else where all of its team's lines do.
    One with no team is a grant's, and so ran at the plan's centre.
    """
    is_at_one = pl.col("centre").n_unique().over("scenario") == 1
    places = scenarios.filter(~pl.col("no_gpus")).select("scenario", "team", pl.when(is_at_one).then("centre"))
    places = places.unique().sort("scenario")
    known = rows.select("account", "scenario").unique().join(places, on="scenario").sort("scenario")
    at_centre = pl.when(pl.col("centre").n_unique() == 1, pl.col("centre").count() > 0).then(pl.first("scenario"))
    of_accounts, of_teams = known.group_by("account").agg(at_centre), places.group_by("team").agg(at_centre)
    of_plan = pl.lit((known if known.height else places.drop_nulls("centre")).select(at_centre).item(), pl.String)
    like: pl.Expr = pl.when(pl.col("team").is_null()).then(of_plan)
    for key, found in (("team", of_teams), ("account", of_accounts)):
        like = pl.col(key).replace_strict(dict(found.drop_nulls(key).rows()), default=like, return_dtype=pl.String)
    return rows.with_columns(like=pl.coalesce("scenario", like))


def with_billed_gpus(jobs: pl.DataFrame, scenarios: pl.DataFrame, plan_gpus: Sequence[str]) -> pl.DataFrame:
    """A row for each type of GPU that a job held, with its `gpu` and the `gpus` billed. `jobs` have their owners."""
    kinds = jobs.select("held", "scenario", "team", "like").unique()
    parts = pl.DataFrame([part for held in kinds["held"].unique() for part in _parts(held)], _PARTS, orient="row")
    planned = scenarios.select("node_size", "packed_ratio", "per_card", like="name", planned_gpu="gpu")
    rows = with_gpu_names(kinds.join(parts, on="held").join(planned, on="like", how="left"), plan_gpus)
    teams = scenarios.drop_nulls("gpu").group_by("team").agg(pl.col("gpu").unique())
    only_gpus = {team: gpus[0] for team, gpus in teams.rows() if team and len(gpus) == 1}
    of_team = pl.col("team").replace_strict(only_gpus, default=None, return_dtype=pl.String)
    card = pl.coalesce("gpu", of_team, pl.lit(plan_gpus[0] if len(plan_gpus) == 1 else None, pl.String))
    # A job of no scenario is counted and billed by the rules of the plan's centre with its GPU.
    centres = scenarios.drop_nulls("centre").select("node_size", "per_card", card="gpu").unique()
    centres = centres.filter(pl.col("card").is_unique()).with_columns(planned_gpu="card")
    rows = rows.with_columns(card=pl.when(pl.col("scenario").is_null()).then(card)).update(centres, on="card")
    is_planned_gpu = card.eq_missing(pl.col("planned_gpu"))
    of_card = card.str.to_uppercase().replace_strict(catalog.slurm_gpus_per_card(), default=1)
    cards, node_size = (
        pl.col("count") / pl.when(is_planned_gpu).then("per_card").fill_null(of_card),
        pl.col("node_size"),
    )
    in_nodes = pl.coalesce("nodes", (cards / node_size).ceil()) * node_size
    # Runs that share nodes each bear their part of the idle GPUs, as in the plan.
    in_nodes = pl.min_horizontal(in_nodes, cards * pl.when(pl.col("scenario").is_not_null()).then("packed_ratio"))
    is_on_planned_nodes = is_planned_gpu & ~pl.col("is_slice") & (cards > 0)
    rows = rows.with_columns(
        gpus=pl.max_horizontal(cards, pl.when(is_on_planned_nodes).then(in_nodes)), gpu=pl.when(cards > 0).then("gpu")
    ).select(*kinds.columns, "gpu", "gpus", "is_shared", job_count=pl.col("is_first").cast(pl.Float64))
    return jobs.join(rows, on=kinds.columns, nulls_equal=True)


def _parts(held: str) -> Iterator[tuple[Any, ...]]:
    """gres/gpu is the job's count. Typed entries, such as gres/gpu:h100, are parts of it."""
    counts = {name: int(count) for name, _, count in (entry.partition("=") for entry in held.split(",") if entry)}
    by_type = {name.partition(":")[2]: count for name, count in counts.items() if name.startswith("gres/gpu:")}
    by_type[""] = max(0, counts.get("gres/gpu", 0) - sum(by_type.values()))
    total = sum(by_type.values())
    if not total:
        yield held, None, 0, None, False, True, any(name.startswith(("gres/shard", "gres/mps")) for name in counts)
    for at, (name, count) in enumerate(each for each in by_type.items() if each[1]):
        nodes = counts["node"] * count / total if "node" in counts else None
        profile = _MIG_PROFILE.search(name)
        share = int(profile[1]) / _SLICES_PER_CARD if profile else 1
        yield held, _MIG_PROFILE.sub("", name), count * share, nodes, bool(profile), at == 0, False


def with_gpu_names(rows: pl.DataFrame, plan_gpus: Collection[str]) -> pl.DataFrame:
    """Replaces the scheduler's name in `gpu` by the plan's or the catalog's. With none, it is `planned_gpu`."""
    pairs = rows.select("gpu", "planned_gpu").unique()
    names = [_gpu_name(typed or "", planned, plan_gpus) for typed, planned in pairs.rows()]
    pairs = pairs.with_columns(name_of_gpu=pl.Series(names, dtype=pl.String))
    named = rows.join(pairs, on=["gpu", "planned_gpu"], nulls_equal=True, maintain_order="left")
    return named.with_columns(gpu="name_of_gpu").drop("name_of_gpu")


def _gpu_name(typed: str, planned: str | None, plan_gpus: Collection[str]) -> str | None:
    """A cluster's h100 is whichever H100 the plan has. A type that names no model, such as tesla, says nothing."""
    model = _model(typed)
    known = [*plan_gpus, *catalog.accelerators()["name"], *catalog.slurm_gpus_per_card()]
    same = [name for name in known if compact(name) == compact(typed) or (model and _model(name) == model)]

    def likeness(name: str) -> tuple[bool, int, bool, bool]:
        shared_words = sum(compact(word) in compact(typed) for word in name.split()[1:])
        return name in plan_gpus, shared_words, name == planned, compact(name) == compact(typed)

    return max(same, key=likeness, default=typed if model else planned)


def _model(name: str) -> str | None:
    """a100 in nvidia_a100-sxm4-80gb, and mi250 in MI250X. An L40S is not an L40, nor an A10G an A10."""
    words = re.sub(r"rtx|gtx|nvidia|tesla|[_-]", " ", name.lower())
    found = re.search(r"[a-z]+\d+(?:[sg]\b)?|\b\d{4}", words)
    return found[0] if found else None
