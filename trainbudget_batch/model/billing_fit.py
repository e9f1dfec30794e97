"""Warns where a scenario's size or dates do not fit the pool or the billing blocks that it is charged for."""

from trainbudget_batch.formula.tree import (
    Each,
    SumOver,
    ceil,
    first_of,
    fits_within,
    floor,
    given,
    larger,
    missing,
    one_if,
)
from trainbudget_batch.model import pools
from trainbudget_batch.model.costs import (
    BILLED_GPU_HOURS,
    BILLING_BLOCK_DAYS,
    IN_PRICED_POOL,
    SHARED_NODES,
    TOTAL_GPU_HOURS,
)
from trainbudget_batch.model.deadlines import DAYS_AVAILABLE, DEADLINE_DAYS, EARLIEST_DAY, MEETS_DEADLINE
from trainbudget_batch.model.hardware import GPU, GPU_COUNT, POOL, from_pool
from trainbudget_batch.model.lost_time import ELAPSED_DAYS
from trainbudget_batch.model.progress import IS_OVER
from trainbudget_batch.model.rules import note, warning
from trainbudget_batch.model.workload import FIXED_GPU_HOURS, RUNS

_POOL_GPUS = from_pool(pools.SIZE.name)
_POOL_OPENS = from_pool(pools.FIRST_DAY)
_POOL_ENDS = first_of(_POOL_OPENS, 0) + from_pool(pools.TERM_DAYS.name)
_SOONEST_END = larger(first_of(EARLIEST_DAY, 0), first_of(_POOL_OPENS, 0)) + ELAPSED_DAYS
# Hours beyond the pool's are charged as overflow, which the totals show.
_IS_ALL_CHARGED_TO_POOL = IN_PRICED_POOL & (TOTAL_GPU_HOURS <= from_pool(pools.CAPACITY.name))
_HAS_PRICED_POOL = SumOver("pools", one_if(Each("pools.is_priced").equals(1))) > 0
_SIDE_BY_SIDE = ceil(RUNS / floor(DAYS_AVAILABLE / ELAPSED_DAYS + 1e-9))

RULES = (
    warning(
        GPU_COUNT,
        _IS_ALL_CHARGED_TO_POOL & (GPU_COUNT > _POOL_GPUS),
        "The run takes {} GPUs and the pool {} has {}, yet all its hours are charged to the pool. "
        "Take fewer GPUs, or another pool.",
        GPU_COUNT,
        POOL,
        _POOL_GPUS,
    ),
    warning(
        POOL,
        _IS_ALL_CHARGED_TO_POOL & fits_within(_SOONEST_END, _POOL_ENDS).equals(False),
        "A run ends on day {} at the soonest and the pool {} on day {}, yet all its hours are charged to the pool. "
        "Start sooner, or lengthen the term.",
        _SOONEST_END,
        POOL,
        _POOL_ENDS,
    ),
    warning(
        DEADLINE_DAYS,
        MEETS_DEADLINE & ~IS_OVER & given(_POOL_OPENS) & fits_within(_SOONEST_END, DEADLINE_DAYS).equals(False),
        "The run counts as on time, but the pool {} opens on day {}, so it ends on day {} at the soonest. "
        "Give that opening as earliest_day.",
        POOL,
        _POOL_OPENS,
        _SOONEST_END,
    ),
    note(
        FIXED_GPU_HOURS,
        _HAS_PRICED_POOL & (FIXED_GPU_HOURS > 0) & missing(POOL) & missing(GPU),
        "Fixed hours with no gpu or pool are taken from no pool, so they come on top of its idle commitment. "
        "If they run on one, give pool.",
    ),
    warning(
        BILLING_BLOCK_DAYS,
        MEETS_DEADLINE
        & given(BILLING_BLOCK_DAYS)
        & missing(SHARED_NODES)
        & (_SIDE_BY_SIDE * BILLED_GPU_HOURS > 1.005 * TOTAL_GPU_HOURS),
        "The runs are billed one after another, in {} GPU-hours. The deadline needs {} side by side, whose blocks "
        "take at least {}. Split the row, or move the deadline.",
        TOTAL_GPU_HOURS,
        _SIDE_BY_SIDE,
        _SIDE_BY_SIDE * BILLED_GPU_HOURS,
    ),
)
