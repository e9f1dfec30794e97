"""The rules on which price a scenario is charged: its own, a provider's, or its pool's."""

from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.formula.program import Tables
from trainbudget_batch.formula.tree import Each, SumOver, Type, any_of, first_of, given, missing, one_if
from trainbudget_batch.model.fields import IS_PLAN
from trainbudget_batch.model.gpus.hardware import COUNT, GPU, GPU_COUNT, GPUS_PER_NODE, POOL, POOL_SIZE, from_pool
from trainbudget_batch.model.money import costs, quotes
from trainbudget_batch.model.money.costs import DISCOUNT_PERCENT, IN_PRICED_POOL, PROVIDER
from trainbudget_batch.model.time.lost_time import ELAPSED_DAYS
from trainbudget_batch.model.work.workload import FIXED_GPU_HOURS

SET_BY_PRICED_POOL = (*costs.PRICE.cause, costs.BILLING_BLOCK_DAYS, DISCOUNT_PERCENT)
"""A scenario in a priced pool takes no default for these."""
_IS_LISTED = any_of(*map(given, costs.LISTED_PRICES.values()))
_CAUTION = costs.from_price_book("caution", Type.TEXT)
_PRICED_POOLS_THAT_SUIT = SumOver(
    "pools", one_if(Each("gpu", Type.TEXT).equals(GPU)) * one_if(Each("pools.is_priced").equals(1))
)
_HAS_PRICED_POOL = SumOver("pools", one_if(Each("pools.is_priced").equals(1))) > 0
_TERM_DAYS = from_pool("pools.term_days") * (1 + 1e-9)
_HOURS_IN_POOL = costs.TOTAL_GPU_HOURS * (1 - first_of(costs.SHARE_ABOVE_POOL, 0))
_MUST_NAME_POOL = missing(POOL) & (_PRICED_POOLS_THAT_SUIT > 0)


def _nearest_providers(typed: str, tables: Tables) -> str:
    known = tables["prices"]["provider"].unique(maintain_order=True).to_list()
    return "" if typed in known else offer_nearest(typed, known)


def _pools_with(gpu: str, tables: Tables) -> str:
    return f" Give pool: {' or '.join(tables['pools'].filter(gpu=gpu)['name'].head(10))}."


RULES = (
    PROVIDER.error(
        costs.USES_PRICE_BOOK & ~_IS_LISTED,
        f"There is no price from {PROVIDER} for {GPU}, {costs.PRICING}. "
        "Type price_per_gpu_hour, or add a row to the file's prices.",
        _nearest_providers,
    ),
    PROVIDER.error(
        costs.USES_PRICE_BOOK & _IS_LISTED & missing(costs.PRICE_PER_GPU_HOUR),
        f"{PROVIDER}'s price is for a node. Give gpus_per_node, here or beside that price.",
    ),
    PROVIDER.warning(
        costs.USES_PRICE_BOOK & given(_CAUTION),
        f"{PROVIDER}'s price of ${costs.PRICE_PER_GPU_HOUR / costs.LISTED_RATE} {_CAUTION}",
    ),
    *(
        way.error(
            given(way.typed) & missing(GPUS_PER_NODE) & missing(costs.PRICE_PER_GPU_HOUR.typed) & ~IN_PRICED_POOL,
            "A price for a node needs the node's size. Give gpus_per_node.",
        )
        for way in (quotes.PRICE_PER_NODE_HOUR, quotes.PRICE_PER_NODE_MONTH)
    ),
    GPU_COUNT.error(
        costs.IS_MONTHLY & ~COUNT.is_stated & ~IN_PRICED_POOL,
        "A monthly price is paid for each GPU that is held, in whole months. Give gpu_count, or a price per GPU-hour.",
    ),
    *(
        own.error(
            IN_PRICED_POOL & given(own.typed),
            f"The pool {POOL} has a price for its whole term, and its scenarios are charged that. "
            f"Take {own.name} out, or change the pool. To compare with paying by the hour, add a pool with no price.",
        )
        for own in (*costs.PRICE.members, costs.BILLING_BLOCK_DAYS)
    ),
    DISCOUNT_PERCENT.error(
        IN_PRICED_POOL & (DISCOUNT_PERCENT.typed > 0),
        f"The pool {POOL} has a price for its whole term. "
        "Take discount_percent out, and lower the pool's price instead.",
    ),
    GPU_COUNT.error(
        (costs.SHARE_ABOVE_POOL > 0) & missing(costs.POOL_OVERFLOW_PRICE),
        f"The pool {POOL} has only {POOL_SIZE} GPUs. "
        "Use fewer, or give the pool an overflow_price_per_gpu_hour for the rest.",
    ),
    POOL.error(
        ~IS_PLAN & IN_PRICED_POOL & ((ELAPSED_DAYS > _TERM_DAYS) | (_HOURS_IN_POOL > 24 * POOL_SIZE * _TERM_DAYS)),
        f"This outlasts the term of the pool {POOL}, so not all of it gets that price. "
        "Lengthen the term, or write compare_by: name to have each scenario settled by date.",
    ),
    POOL.error(_MUST_NAME_POOL, f"Several pools have {GPU}, and which one is used changes the cost.", _pools_with),
    FIXED_GPU_HOURS.note(
        _HAS_PRICED_POOL & (FIXED_GPU_HOURS > 0) & missing(POOL) & missing(GPU),
        "Fixed hours with no gpu or pool are taken from no pool, so they come on top of its idle commitment. "
        "If they run on one, give pool.",
    ),
    costs.PRICING.has_no_effect(missing(PROVIDER), without="a provider"),
    DISCOUNT_PERCENT.has_no_effect(
        ~any_of(IN_PRICED_POOL, *(~way.absent for way in costs.PRICE.members)), without="a price"
    ),
)
