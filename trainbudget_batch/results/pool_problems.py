"""Warnings that rest on the hours that a whole plan asks of a pool."""

from collections.abc import Iterator

import polars as pl

from trainbudget_batch.formula.tree import given, missing, when
from trainbudget_batch.model import pools
from trainbudget_batch.model.costs import BILLING_BLOCK_DAYS, TOTAL_GPU_HOURS
from trainbudget_batch.model.display import Display, show
from trainbudget_batch.model.hardware import GPU, POOL
from trainbudget_batch.model.storage import TOTAL_COST
from trainbudget_batch.problems import problem
from trainbudget_batch.results.totals import Totals, sums_by_keys
from trainbudget_batch.validate.scenario_file import ScenarioFile


def _warning(file: ScenarioFile, pool: str, message: str) -> pl.DataFrame:
    where = file.table_places["pools"].filter(file.own_tables["pools"]["name"] == pool)[0]
    return problem("warning", message, where=where, field=POOL.name, value=pool, count=0)


def about_priced_pools(file: ScenarioFile, plans: list[Totals]) -> Iterator[pl.DataFrame]:
    use = pl.concat(each.pools for each in plans).sort(pools.ASKED.name, descending=True, maintain_order=True)
    for pool in use.unique("name", keep="first", maintain_order=True).iter_rows(named=True):
        hours = pool[pools.OVERFLOW_GPU_HOURS.name]
        if hours > 1e-9 * pool[pools.CAPACITY.name] and pool.get(pools.OVERFLOW_PRICE.name) is None:
            price = show(pool[pools.PRICE.name], Display.RATE, file.currency)
            message = (
                f"The plan asks {show(hours)} GPU-hours more than the pool {pool['name']} has. They are counted at "
                f"its own price of {price}. Give it overflow_price_per_gpu_hour, or more GPUs."
            )
            yield _warning(file, pool["name"], message)
    yield from _about_unused_pools(file, set(use.filter(pl.col(pools.ASKED.name) > 0)["name"]))
    if file.scenarios.valid_count and any(each.sums[TOTAL_COST.name] is None for each in plans):
        position = next(
            (
                chunk.filter("lacks")["position"].head(1)
                for chunk in file.scenarios.scan_valid({"lacks": missing(TOTAL_COST)}, "Checking")
                if chunk["lacks"].any()
            ),
            None,
        )
        if position is not None:
            name = file.scenarios.rows(position, {})["name"][0]
            message = f"{name} has no cost, so the plan has no total cost. Put it in a priced pool, or give it a price."
            yield problem("warning", message, name=name, field=TOTAL_COST.name)


def _about_unused_pools(file: ScenarioFile, used: set[str]) -> Iterator[pl.DataFrame]:
    """Quotes that are listed as pools would all be paid. Under options, a pool that none uses would be paid by none."""
    compared, checked = file.grouping.compare_by, file.scenarios
    if not (used or compared) or checked.valid_count < checked.grid.size:
        return
    if compared and (compared.field in (POOL, GPU) or len(file.grouping.option_sizes) == 1):
        return
    priced = checked.program.tables["pools"].drop_nulls(pools.PRICE.name)
    for name, cost in priced.filter(~pl.col("name").is_in(used)).select("name", pools.COMMITTED_COST.name).rows():
        outcome = (
            "in no option's total. Put work in it, or take it out."
            if compared
            else "in the total all the same. If the pools are alternatives, list them under grid: pool, "
            "and write compare_by: pool."
        )
        amount = show(cost, Display.MONEY, file.currency)
        yield _warning(file, name, f"No scenario uses the pool {name}, and its {amount} is {outcome}")


def about_blocks(file: ScenarioFile) -> Iterator[pl.DataFrame]:
    """Each row pays for a block of its own, so rows that share one reservation pay for it several times."""
    if not file.scenarios.program.applies(BILLING_BLOCK_DAYS):
        return
    compared = file.grouping.compare_by
    billed = {"hours": (when(given(BILLING_BLOCK_DAYS), TOTAL_GPU_HOURS), False)}
    groups = sums_by_keys(file.scenarios, (POOL, compared.column if compared else POOL), billed)
    for pool in file.own_tables["pools"].iter_rows(named=True):
        hours = max((sums["hours"] or 0 for (name, _), sums in groups.items() if name == pool["name"]), default=0)
        if hours > (has := pool["gpu_count"] * 24 * pool["days"]) * (1 + 1e-9):
            message = (
                f"The billing blocks of the scenarios in the pool {pool['name']} bill {show(hours)} GPU-hours, and it "
                f"has only {show(has)}. If they share one reservation, price the pool and take the blocks out."
            )
            yield _warning(file, pool["name"], message)
