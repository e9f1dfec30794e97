"""What the ledger says of the pools: their use and cost, in all and by month."""

import math
from collections.abc import Sequence
from itertools import pairwise

import polars as pl

from trainbudget_batch.ledger.commitments import terms_of
from trainbudget_batch.ledger.entries import IDLE, OVERFLOW, START
from trainbudget_batch.ledger.ledger import Ledger, amount
from trainbudget_batch.model.money import pools as figures
from trainbudget_batch.model.money.charges import CONTINGENCY
from trainbudget_batch.schedule.calendar import NOISE
from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.setting import Setting
from trainbudget_batch.schedule.snapshot import pool_record

_HOURS, _OVER, _CAPACITY = pl.col("gpu_hours"), pl.col("overflow_gpu_hours"), pl.col("capacity_gpu_hours")
_TERMS = {
    "name": pl.String, "gpu": pl.String, "gpu_count": pl.Int64, "spare_gpus": pl.Int64, "gpus_per_node": pl.Int64,
    "days": pl.Float64, "available_from": pl.Float64, "ramp": pl.String,
    "usable_gpus": pl.Int64, "capacity_gpu_hours": pl.Float64,
}  # fmt: skip
_MONTHS = {"period": pl.Int64, "pool": pl.String, "gpus_per_node": pl.Float64, "capacity_gpu_hours": pl.Float64}
_RESERVES = {"gpu": str, "pool": str, "needed_gpu_hours": float, "idle_gpu_hours": float, "covered": bool}


def pool_terms(setting: Setting, pools: Sequence[Pool]) -> pl.DataFrame:
    """Each pool's size and days, and what a priced one costs whatever the plan."""
    sizes = [(*pool_record(pool).values(), pool.usable_gpus, pool.capacity_gpu_hours()) for pool in pools]
    rows = pl.DataFrame(sizes, _TERMS, orient="row")
    rows = rows if any(pool.first_day for pool in setting.pools) else rows.drop("available_from")
    rows = rows if any(pool.steps for pool in setting.pools) else rows.drop("ramp")
    months = setting.file.own_tables["pools"].select("name", pl.col("term_months").cast(pl.Int64))
    terms = [terms_of(pool, setting.terms[pool.name]) if pool.name in setting.terms else {} for pool in pools]
    costs = (pl.Series(each.key, [own.get(each.name) for own in terms], pl.Float64) for each in figures.TERMS)
    return rows.join(months, on="name", maintain_order="left").with_columns(costs if setting.terms else ())


def with_costs(rows: pl.DataFrame, ledger: Ledger, pools: Sequence[Pool]) -> pl.DataFrame:
    """Adds to the terms of each priced pool the figures that rest on the plan."""
    is_bought = START.is_not_null() & pl.col("pool").is_in([p.name for p in pools if p.overflow_price is not None])
    parts = {
        "asked_gpu_hours": _HOURS,
        "used": _HOURS - _OVER,
        "idle_cost": pl.when(kind=IDLE).then("expense"),
        "overflow_gpu_hours": _OVER.filter(is_bought),
        "overflow_cost": pl.when(kind=OVERFLOW).then("cash"),
        "overflow_premium": pl.when(kind=OVERFLOW).then("expense"),
    }
    sums = ledger.expected.group_by(name="pool").agg(each.sort().sum().alias(name) for name, each in parts.items())
    costs = rows.join(sums, on="name", how="left", maintain_order="left").with_columns(pl.col(*parts).fill_null(0))
    committed, idle = pl.col("committed_cost"), pl.col("idle_cost").round(6).clip(lower_bound=0)
    is_used = pl.col("used") > 1e-9 * pl.col("asked_gpu_hours")
    costs = costs.with_columns(
        idle,
        used_cost=pl.when(is_used).then(committed - idle).otherwise(0.0),
        effective_price_per_gpu_hour=pl.when(is_used).then(committed / pl.col("used")),
    )
    settled = pl.col(each.key for each in figures.SETTLED).round_sig_figs(13)
    return costs.select(*rows.columns, pl.when(committed.is_not_null()).then(settled))


def use_by_month(ledger: Ledger, pools: Sequence[Pool]) -> pl.DataFrame:
    """The hours that each pool holds, against its capacity, in each month of its term."""
    offered = [
        (at, pool.name, pool.gpus_per_node if pool.states_node_size else None, pool.capacity_gpu_hours(first, end))
        for pool in pools
        for at, (first, end) in enumerate(pairwise([*ledger.calendar.month_starts.tolist(), math.inf]))
        if first < pool.last_day - NOISE and end > pool.first_day
    ]
    held = (_HOURS - _OVER).filter(pl.col("basis").is_in(ledger.outlook)).sort().sum().clip(lower_bound=0)
    units = {"billed_units": amount(ledger.outlook, "billed_units")} if len(ledger.billing_units) == 1 else {}
    used = ledger.by_period("month", "pool", gpu_hours=held.round_sig_figs(13), **units)
    rows = pl.DataFrame(offered, _MONTHS, orient="row").join(used, ["pool", "period"], "left", maintain_order="left")
    rows = ledger.named_periods(rows, "month").with_columns(pl.col("gpu_hours", *units).fill_null(0))
    rows = rows.with_columns(
        node_hours=_HOURS / pl.col("gpus_per_node"), utilization_percent=percent_of_capacity(_HOURS)
    )
    return rows.select("month", "pool", _HOURS, "node_hours", *units, _CAPACITY, "utilization_percent")


def percent_of_capacity(hours: pl.Expr) -> pl.Expr:
    return pl.when(_CAPACITY > 0).then(100 * hours / _CAPACITY).otherwise(0.0)


def usable_over_time(pool: Pool) -> list[tuple[float, float]]:
    """The usable GPUs from each day on which they change."""
    node = pool.gpus_per_node
    return [(day, pool.gpus_on(day) // node * node) for day in sorted({0.0, *pool.change_days})]


def reserves(ledger: Ledger, setting: Setting, pools: Sequence[Pool]) -> pl.DataFrame:
    """Contingency and fixed hours against the idle hours: by accelerator, and by pool where it has several."""
    to_come = ledger.entries.filter(pl.col("basis") == ledger.outlook[-1], _HOURS > 0, START.is_not_null())
    lines = ledger.lines.filter(setting.needs_pool(pools)).select("position", own_pool="pool")
    is_reserve = pl.col("earliest").is_not_null() | (pl.col("kind") == CONTINGENCY.kind)
    work, runs = to_come.filter(is_reserve).join(lines, on="position"), to_come.filter(~is_reserve)
    today = setting.as_of or 0.0

    def held(gpu: str | None, name: str | None, own: pl.DataFrame) -> tuple[object, ...]:
        offered = [pool for pool in pools if gpu in (None, pool.gpu) and name in (None, pool.name)]
        taken = math.fsum(runs.filter(pl.col("pool").is_in([pool.name for pool in offered]))["gpu_hours"])
        idle = max(0.0, math.fsum(pool.capacity_gpu_hours(today) for pool in offered) - taken)
        return gpu, name, math.fsum(own["gpu_hours"]), idle, not own["overflow_gpu_hours"].sum()

    found = []
    for gpu in work["gpu"].drop_nulls().unique().sort():
        own = work.filter(gpu=gpu)
        names = own["own_pool"].drop_nulls().unique().sort() if sum(pool.gpu == gpu for pool in pools) > 1 else ()
        found += [held(gpu, None, own), *(held(gpu, name, own.filter(own_pool=name)) for name in names)]
    return pl.DataFrame([*found, *[held(None, None, work)] * work["gpu"].has_nulls()], _RESERVES, orient="row")
