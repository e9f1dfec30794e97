"""Turns what Slurm gave a job into the GPUs that the plan bills: cards, shares of a card, or whole nodes."""

import re
from collections.abc import Collection, Iterator
from functools import cache, partial
from typing import Any

import polars as pl

from trainbudget_batch.model.gpus import catalog
from trainbudget_batch.model.spelling import compact

SHARED = "On a shard or mps of a GPU"
_MIG_PROFILE, _SLICES_PER_CARD = re.compile(r"(?:\d+c\.)?(\d+)g[._]\d+gb.*"), 7
_HARDWARE = ("planned_gpu", "centre", "per_card", "node_size", "packed_ratio")
_PARTS = {
    "held": pl.String,
    "gpu": pl.String,
    "count": pl.Float64,
    "nodes": pl.Float64,
    "is_slice": pl.Boolean,
    "is_first": pl.Boolean,
    "is_shared": pl.Boolean,
}


def with_hardware(rows: pl.DataFrame, scenarios: pl.DataFrame, plan_gpus: Collection[str]) -> pl.DataFrame:
    """Gives each row's `gpu` the plan's or the catalog's name, and adds the _HARDWARE of its scenario.

    A job of no scenario takes what the nearest lines with its model of GPU share: those with jobs in its account, or
    else its team's, or else all. One with no team is a grant's, and so ran where the plan's jobs do, or at its centre.
    """
    key = ["scenario", "account", "team", "gpu"]
    kinds = rows.select(key).unique()
    models = {name: _model(name) or "" for name in {*kinds["gpu"], *scenarios["gpu"]} if name}
    model = pl.col("gpu").replace_strict(models, default="", return_dtype=pl.String)
    own = scenarios.with_columns(planned_gpu="gpu")
    # Only a centre bills a job of no scenario in whole nodes. A job that names no model may be like any line.
    of_centre = pl.when(pl.col("centre").is_not_null()).then("node_size")
    lines = own.filter(~pl.col("no_gpus")).with_columns(node_size=of_centre, packed_ratio=pl.lit(None, pl.Float64))
    lines = pl.concat(lines.with_columns(model=each) for each in (model, pl.lit("")))
    ran = lines.join(kinds.select("scenario", "account").unique(), on="scenario")
    of_grant = (ran if ran.height else lines.drop_nulls("centre")).with_columns(team=pl.lit(None, pl.String))
    of_teams = pl.concat([lines.drop_nulls("team"), of_grant.select(lines.columns)])
    shared = [pl.when(pl.col(name).n_unique() == 1).then(pl.first(name)) for name in _HARDWARE]
    left, found = kinds.with_columns(model=model), []
    nearest = (own, ["scenario"]), (ran, ["account", "model"]), (of_teams, ["team", "model"]), (lines, ["model"])
    for peers, on in nearest:
        found.append(left.join(peers.group_by(on).agg(shared), on=on, nulls_equal=True))
        left = left.join(peers, on=on, nulls_equal=True, how="anti")
    kinds = pl.concat([*found, left], how="diagonal")
    name_of = cache(partial(_gpu_name, plan_gpus=plan_gpus))
    names = pl.Series([name_of(*each) for each in kinds.select("gpu", "planned_gpu").rows()], dtype=pl.String)
    name = pl.coalesce(names, pl.when(pl.col("scenario").is_not_null()).then("planned_gpu"))
    rows = rows.join(kinds.select(*key, *_HARDWARE, name_of_gpu=name), key, nulls_equal=True, maintain_order="left")
    return rows.with_columns(gpu="name_of_gpu").drop("name_of_gpu")


def with_billed_gpus(jobs: pl.DataFrame, scenarios: pl.DataFrame, plan_gpus: Collection[str]) -> pl.DataFrame:
    """A row for each type of GPU that a job held, with its `gpu` and the `gpus` billed. `jobs` have their owners."""
    key = ["held", "scenario", "account"]
    kinds = jobs.select(*key, "team").unique(key)
    parts = pl.DataFrame([part for held in kinds["held"].unique() for part in _parts(held)], _PARTS, orient="row")
    rows = with_hardware(kinds.join(parts, on="held"), scenarios, plan_gpus)
    card = pl.coalesce("gpu", "planned_gpu")
    is_planned_gpu = card.eq_missing(pl.col("planned_gpu"))
    of_card = card.str.to_uppercase().replace_strict(catalog.slurm_gpus_per_card(), default=1)
    cards = pl.col("count") / pl.when(is_planned_gpu).then("per_card").fill_null(of_card)
    in_nodes = pl.coalesce("nodes", (cards / pl.col("node_size")).ceil()) * pl.col("node_size")
    # Runs that share nodes each bear their part of the idle GPUs, as in the plan.
    in_nodes = pl.min_horizontal(in_nodes, cards * pl.col("packed_ratio"))
    is_on_planned_nodes = is_planned_gpu & ~pl.col("is_slice") & (cards > 0)
    rows = rows.with_columns(
        gpus=pl.max_horizontal(cards, pl.when(is_on_planned_nodes).then(in_nodes)), gpu=pl.when(cards > 0).then("gpu")
    ).select(*key, "gpu", "gpus", "is_shared", job_count=pl.col("is_first").cast(pl.Float64))
    return jobs.join(rows, on=key, nulls_equal=True)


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


def _gpu_name(typed: str | None, planned: str | None, plan_gpus: Collection[str]) -> str | None:
    """A cluster's h100 is whichever H100 the plan has. A type that names no model, such as tesla, says nothing."""
    if not typed:
        return None
    model = _model(typed)
    known = [*plan_gpus, *catalog.accelerators()["name"], *catalog.slurm_gpus_per_card()]
    same = [name for name in known if compact(name) == compact(typed) or (model and _model(name) == model)]

    def likeness(name: str) -> tuple[bool, int, bool, bool]:
        shared_words = sum(compact(word) in compact(typed) for word in name.split()[1:])
        return name in plan_gpus, shared_words, name == planned, compact(name) == compact(typed)

    return max(same, key=likeness, default=typed if model else None)


def _model(name: str) -> str | None:
    """a100 in nvidia_a100-sxm4-80gb, and mi250 in MI250X. An L40S is not an L40, nor an A10G an A10."""
    words = re.sub(r"rtx|gtx|nvidia|tesla|[_-]", " ", name.lower())
    found = re.search(r"[a-z]+\d+(?:[sg]\b)?|\b\d{4}", words)
    return found[0] if found else None
