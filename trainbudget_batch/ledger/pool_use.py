"""What the ledger says of the pools: their use and cost, in all and by month."""

import math
from collections.abc import Sequence
from dataclasses import asdict

import polars as pl

from trainbudget_batch.ledger.commitments import terms_of
from trainbudget_batch.ledger.entries import IDLE, OVERFLOW, START
from trainbudget_batch.ledger.ledger import Ledger, amount
from trainbudget_batch.model.money import pools as figures
from trainbudget_batch.model.money.charges import CONTINGENCY
from trainbudget_batch.schedule.calendar import Calendar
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
_OUTAGES = {"pool": pl.String, "start_day": pl.Float64, "end_day": pl.Float64, "gpu_count": pl.Int64}
_RESERVES = {
    "gpu": pl.String, "pool": pl.String, "needed_gpu_hours": pl.Float64, "idle_gpu_hours": pl.Float64,
    "covered": pl.Boolean,
}  # fmt: skip


def pool_terms(setting: Setting, pools: Sequence[Pool]) -> pl.DataFrame:
    """Each pool's size and days, and what a priced one costs whatever the plan."""
    sizes = [(pool_record(pool), pool.usable_gpus, pool.capacity_gpu_hours()) for pool in pools]
    rows = pl.DataFrame([(*record.values(), *rest) for record, *rest in sizes], _TERMS, orient="row")
    rows = rows if any(pool.first_day for pool in setting.pools) else rows.drop("available_from")
    rows = rows if any(pool.steps for pool in setting.pools) else rows.drop("ramp")
    months = setting.file.own_tables["pools"].select("name", pl.col("term_months").cast(pl.Int64))
    terms = [terms_of(pool, setting.terms[pool.name]) if pool.name in setting.terms else {} for pool in pools]
    costs = (pl.Series(each.key, [own.get(each.name) for own in terms], pl.Float64) for each in figures.TERMS)
    return rows.join(months, on="name", maintain_order="left").with_columns(costs if setting.terms else ())


def pool_costs(ledger: Ledger, setting: Setting) -> pl.DataFrame:
    """For each option and priced pool that it pays for, the figures of model/money/pools.py that rest on the plan."""

    def paid(kind: str, measure: str) -> pl.Expr:
        return pl.col(measure).filter(pl.col("kind") == kind).sort().sum()

    own = ledger.entries.filter(pl.col("basis").is_in(ledger.outlook), pl.col("pool").is_in(list(setting.terms)))
    can_overflow = [pool.name for pool in setting.pools if pool.overflow_price is not None]
    sums = own.group_by("option", name="pool", maintain_order=True).agg(
        asked_gpu_hours=_HOURS.sort().sum(),
        used=(_HOURS - _OVER).sort().sum(),
        idle_cost=paid(IDLE, "expense").clip(lower_bound=0),
        overflow_gpu_hours=_OVER.filter(START.is_not_null(), pl.col("pool").is_in(can_overflow)).sort().sum(),
        overflow_cost=paid(OVERFLOW, "cash"),
        overflow_premium=paid(OVERFLOW, "expense"),
    )
    priced = (pool for pool in setting.pools_of(ledger.lines) if pool.name in setting.terms)
    committed = {pool.name: terms_of(pool, setting.terms[pool.name])[figures.COMMITTED_COST.name] for pool in priced}
    cost = pl.col("name").replace_strict(committed, default=None, return_dtype=pl.Float64)
    is_used = pl.col("used") > 1e-9 * pl.col("asked_gpu_hours")
    sums = sums.with_columns(
        used_cost=pl.when(is_used).then(cost - pl.col("idle_cost")).otherwise(0.0),
        effective_price_per_gpu_hour=pl.when(is_used).then(cost / pl.col("used")),
    )
    return sums.select("option", "name", pl.col(each.key for each in figures.SETTLED).round_sig_figs(13))


def use_by_month(ledger: Ledger, pools: Sequence[Pool]) -> pl.DataFrame:
    """The hours that each pool holds, against its capacity, in each month of its term."""
    starts, rows = ledger.calendar.month_starts.tolist(), []
    for pool in pools:
        months = enumerate(zip(starts, [*starts[1:], math.inf], strict=True))
        node = pool.gpus_per_node if pool.states_node_size else None
        rows += [
            (at, pool.name, node, pool.capacity_gpu_hours(first, end))
            for at, (first, end) in months
            if first < pool.last_day - 1e-9 and end > pool.first_day
        ]
    held = (_HOURS - _OVER).filter(pl.col("basis").is_in(ledger.outlook)).sort().sum().clip(lower_bound=0)
    units = {"billed_units": amount(ledger.outlook, "billed_units")} if len(ledger.billing_units) == 1 else {}
    hours = ledger.by_period("month", "pool", gpu_hours=held.round_sig_figs(13), **units).drop("option", "month")
    months_table = pl.DataFrame(rows, _MONTHS, orient="row").join(
        hours, on=["pool", "period"], how="left", maintain_order="left"
    )
    months_table = ledger.named_periods(months_table.with_columns(_HOURS.fill_null(0)), "month")
    return months_table.select(
        "month",
        "pool",
        _HOURS,
        (_HOURS / pl.col("gpus_per_node")).alias("node_hours"),
        *(pl.col(name).fill_null(0) for name in units),
        _CAPACITY,
        utilization_percent=percent_of_capacity(_HOURS),
    )


def percent_of_capacity(hours: pl.Expr) -> pl.Expr:
    return pl.when(_CAPACITY > 0).then(100 * hours / _CAPACITY).otherwise(0.0)


def usable_over_time(pool: Pool) -> list[tuple[float, float]]:
    """The usable GPUs from each day on which they change."""
    node = pool.gpus_per_node
    return [(day, pool.gpus_on(day) // node * node) for day in sorted({0.0, *pool.change_days})]


def outages(pools: Sequence[Pool], calendar: Calendar) -> pl.DataFrame:
    rows = [{"pool": pool.name, **asdict(outage)} for pool in pools for outage in pool.outages]
    return pl.DataFrame(rows, _OUTAGES).with_columns(calendar.date_columns())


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
