"""Terms of a pool that make no sense. An error refuses the file, since many figures rest on a pool."""

from trainbudget_batch.formula.tree import Lookup, any_of, first_of, given, missing
from trainbudget_batch.model.gpus.hardware import GPU, GPU_COUNT, GPUS_PER_NODE
from trainbudget_batch.model.money import quotes
from trainbudget_batch.model.money.pools import (
    CENTRE,
    DAYS,
    DAYS_OF_TERM,
    FLAT_RENT,
    GPUS_IN_NODES,
    HAS_PRICE,
    IS_AUTO,
    LIFE_YEARS,
    NODES,
    OVERFLOW_PRICE,
    PREPAY_PERCENT,
    PRICES,
    PRICING,
    PROVIDER,
    PURCHASE_COST,
    RENT,
    SIZE,
    SPARE_GPUS,
    TERM_DAYS,
    TYPED_RENTS,
    USES_PRICE_BOOK,
)
from trainbudget_batch.model.rules import differs

_OF_CENTRE = {each: Lookup("centres", each.name, {"name": CENTRE}, each.type) for each in (GPU, GPUS_PER_NODE)}
ERRORS = (
    (
        given(CENTRE) & any_of(*(~own.equals(its) for own, its in _OF_CENTRE.items())),
        "The pool's gpu or gpus_per_node is not that of its centre. Leave them blank.",
    ),
    (given(NODES) & missing(GPUS_PER_NODE), "The pool has nodes, and no gpus_per_node. Give that."),
    (
        IS_AUTO.equals(1) & (missing(RENT) | missing(OVERFLOW_PRICE)),
        "auto weighs a rented pool's price against its overflow price. Give both, as price_per_gpu_hour and "
        "overflow_price_per_gpu_hour, or type the pool's size.",
    ),
    (missing(TERM_DAYS), "This row of pools has no days. Give them, or term_months."),
    (
        (GPU_COUNT < GPUS_IN_NODES) | (GPU_COUNT > GPUS_IN_NODES),
        "The pool's gpu_count is not its nodes × gpus_per_node. Keep one of gpu_count and nodes.",
    ),
    (SIZE > GPU_COUNT.high, f"The pool has over {GPU_COUNT.high:,.0f} GPUs, which is the limit. Check its nodes."),
    (differs(DAYS, DAYS_OF_TERM), "The pool's days and term_months disagree. Keep one of them."),
    (
        IS_AUTO.equals(0) & (SIZE - first_of(SPARE_GPUS, 0) < first_of(GPUS_PER_NODE, 1)),
        "The pool has no whole node beside its spares. Raise gpu_count.",
    ),
    (
        missing(GPUS_PER_NODE) & quotes.any_for("node", PRICES),
        "A price for a node needs the node's size. Give the pool gpus_per_node.",
    ),
    (
        any_of(*(differs(FLAT_RENT, rent) for rent in TYPED_RENTS)),
        "The pool has two prices, and they disagree. Keep one of them.",
    ),
    (
        USES_PRICE_BOOK & missing(RENT),
        "No price is listed for this provider, GPU and pricing, or it is for a node of no stated size. "
        "Type the pool's price, or add a row to the file's prices.",
    ),
    (
        given(RENT) & given(PURCHASE_COST),
        "The pool has both a price and a purchase_cost. It is rented or owned: keep one.",
    ),
    (given(PURCHASE_COST) & missing(LIFE_YEARS), "A purchase is depreciated over its life. Give life_years."),
    (
        given(LIFE_YEARS) & missing(PURCHASE_COST),
        "life_years is that of a purchase. Give purchase_cost, or take it out.",
    ),
    (
        (PREPAY_PERCENT > 0) & missing(RENT),
        "prepay_percent is a share of the rent. Give the pool a price, or take it out.",
    ),
    (
        given(OVERFLOW_PRICE) & ~HAS_PRICE,
        "An overflow price needs the pool's own price. Give that, or price_per_gpu_hour: 0 if the pool costs nothing.",
    ),
    (given(PRICING) & missing(PROVIDER), "pricing picks one of a provider's prices. Give provider, or take it out."),
)
