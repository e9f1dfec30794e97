"""The rules on which price a scenario is charged: its own, a provider's, or its pool's."""

from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.formula.program import Tables
from trainbudget_batch.formula.tree import Each, SumOver, Type, any_of, first_of, given, missing, one_if
from trainbudget_batch.model.fields import IS_PLAN
from trainbudget_batch.model.gpus.hardware import COUNT, GPU, GPU_COUNT, GPUS_PER_NODE, POOL, POOL_SIZE, from_pool
from trainbudget_batch.model.money import quotes
from trainbudget_batch.model.money.costs import (
    BILLING_BLOCK_DAYS,
    DISCOUNT_PERCENT,
    IN_PRICED_POOL,
    IS_MONTHLY,
    LISTED_PRICES,
    LISTED_RATE,
    POOL_OVERFLOW_PRICE,
    PRICE,
    PRICE_PER_GPU_HOUR,
    PRICING,
    PROVIDER,
    SHARE_ABOVE_POOL,
    TOTAL_GPU_HOURS,
    USES_PRICE_BOOK,
    from_price_book,
)
from trainbudget_batch.model.rules import Rule, error, no_effect, note, warning
from trainbudget_batch.model.time.lost_time import ELAPSED_DAYS
from trainbudget_batch.model.work.workload import FIXED_GPU_HOURS

SET_BY_PRICED_POOL = (*PRICE.cause, BILLING_BLOCK_DAYS, DISCOUNT_PERCENT)
"""A scenario in a priced pool takes no default for these."""
_IS_LISTED = any_of(*map(given, LISTED_PRICES.values()))
_CAUTION = from_price_book("caution", Type.TEXT)
_PRICED_POOLS_THAT_SUIT = SumOver(
    "pools", one_if(Each("gpu", Type.TEXT).equals(GPU)) * one_if(Each("pools.is_priced").equals(1))
)
_HAS_PRICED_POOL = SumOver("pools", one_if(Each("pools.is_priced").equals(1))) > 0
_TERM_DAYS = from_pool("pools.term_days") * (1 + 1e-9)
_HOURS_IN_POOL = TOTAL_GPU_HOURS * (1 - first_of(SHARE_ABOVE_POOL, 0))
_MUST_NAME_POOL = missing(POOL) & (_PRICED_POOLS_THAT_SUIT > 0)


def _nearest_providers(typed: str, tables: Tables) -> str:
    known = tables["prices"]["provider"].unique(maintain_order=True).to_list()
    return "" if typed in known else offer_nearest(typed, known)


def _pools_with(gpu: str, tables: Tables) -> str:
    return f" Give pool: {' or '.join(tables['pools'].filter(gpu=gpu)['name'].head(10))}."


RULES = (
    Rule(
        PROVIDER,
        "error",
        USES_PRICE_BOOK & ~_IS_LISTED,
        "There is no price from {} for {}, {}. Type price_per_gpu_hour, or add a row to the file's prices.",
        (PROVIDER, GPU, PRICING),
        _nearest_providers,
    ),
    error(
        PROVIDER,
        USES_PRICE_BOOK & _IS_LISTED & missing(PRICE_PER_GPU_HOUR),
        "{}'s price is for a node. Give gpus_per_node, here or beside that price.",
        PROVIDER,
    ),
    warning(
        PROVIDER,
        USES_PRICE_BOOK & given(_CAUTION),
        "{}'s price of ${} {}",
        PROVIDER,
        PRICE_PER_GPU_HOUR / LISTED_RATE,
        _CAUTION,
    ),
    *(
        error(
            way,
            given(way.typed) & missing(GPUS_PER_NODE) & missing(PRICE_PER_GPU_HOUR.typed) & ~IN_PRICED_POOL,
            "A price for a node needs the node's size. Give gpus_per_node.",
        )
        for way in (quotes.PRICE_PER_NODE_HOUR, quotes.PRICE_PER_NODE_MONTH)
    ),
    error(
        GPU_COUNT,
        IS_MONTHLY & ~COUNT.is_stated & ~IN_PRICED_POOL,
        "A monthly price is paid for each GPU that is held, in whole months. Give gpu_count, or a price per GPU-hour.",
    ),
    *(
        error(
            own,
            IN_PRICED_POOL & given(own.typed),
            f"The pool {{}} has a price for its whole term, and its scenarios are charged that. Take {own.name} out, "
            "or change the pool. To compare with paying by the hour, add a pool with no price.",
            POOL,
        )
        for own in (*PRICE.members, BILLING_BLOCK_DAYS)
    ),
    error(
        DISCOUNT_PERCENT,
        IN_PRICED_POOL & (DISCOUNT_PERCENT.typed > 0),
        "The pool {} has a price for its whole term. Take discount_percent out, and lower the pool's price instead.",
        POOL,
    ),
    error(
        GPU_COUNT,
        (SHARE_ABOVE_POOL > 0) & missing(POOL_OVERFLOW_PRICE),
        "The pool {} has only {} GPUs. Use fewer, or give the pool an overflow_price_per_gpu_hour for the rest.",
        POOL,
        POOL_SIZE,
    ),
    error(
        POOL,
        ~IS_PLAN & IN_PRICED_POOL & ((ELAPSED_DAYS > _TERM_DAYS) | (_HOURS_IN_POOL > 24 * POOL_SIZE * _TERM_DAYS)),
        "This outlasts the term of the pool {}, so not all of it gets that price. Lengthen the term, or write "
        "compare_by: name to have each scenario settled by date.",
        POOL,
    ),
    Rule(
        POOL,
        "error",
        _MUST_NAME_POOL,
        "Several pools have {}, and which one is used changes the cost.",
        (GPU,),
        _pools_with,
    ),
    note(
        FIXED_GPU_HOURS,
        _HAS_PRICED_POOL & (FIXED_GPU_HOURS > 0) & missing(POOL) & missing(GPU),
        "Fixed hours with no gpu or pool are taken from no pool, so they come on top of its idle commitment. "
        "If they run on one, give pool.",
    ),
    no_effect(PRICING, missing(PROVIDER), "a provider"),
    no_effect(DISCOUNT_PERCENT, ~any_of(IN_PRICED_POOL, *(~way.absent for way in PRICE.members)), "a price"),
)
