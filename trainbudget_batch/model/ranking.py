"""Which scenarios are options for the same work, and what makes one of them the best."""

from dataclasses import dataclass

from trainbudget_batch.formula.tree import Node, given, missing, one_if, when
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.model.gpus.hardware import GPU_COUNT
from trainbudget_batch.model.money import capacity
from trainbudget_batch.model.money.costs import PRICE_PER_GPU_HOUR, TOTAL_GPU_HOURS
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.model.sizing.layout import HAS_IDLE_COPIES, LACKS_LAYOUT
from trainbudget_batch.model.sizing.memory import FITS_IN_MEMORY
from trainbudget_batch.model.time.lost_time import ELAPSED_DAYS
from trainbudget_batch.model.work import loss, workload
from trainbudget_batch.model.work.methods import METHOD
from trainbudget_batch.model.work.progress import MEETS_DEADLINE


@dataclass(frozen=True)
class Role:
    name: str
    where: Node
    least: tuple[Node, ...]
    """Keys in order, of which a null is the greatest. A full tie goes to the first scenario."""
    instead_of: str | None = None
    """It is given only in a workload where that role has no winner."""
    measure: Field | None = None
    """The figure that it is best at, if that is not cost or time."""


_FOR_BUDGET = loss.BY_BUDGET & given(loss.PREDICTED_LOSS)
_SIZE_IS_FIXED = ~_FOR_BUDGET & ~loss.BY_TARGET
_SIZE = (workload.PARAMETERS_B, workload.ACTIVE_PARAMETERS_B, workload.TOKENS_B)
_AIM = (workload.TARGET_LOSS, loss.INFERENCE_TOKENS_B, loss.SCALING_LAW)
WORKLOAD: dict[Input, Node] = {
    METHOD: METHOD,
    **{field: when(_SIZE_IS_FIXED, field) for field in _SIZE},
    **{field: when(_FOR_BUDGET, field.typed) for field in capacity.BUDGET.members},
    **{field: when(~_SIZE_IS_FIXED, field) for field in _AIM},
    workload.RUNS: when(workload.RUNS > 1, workload.RUNS),
}
"""Scenarios that agree on these compete. For a budget or a target loss, the size is among the options."""
IS_OPTION = given(workload.TOKENS_B)
IS_ELIGIBLE = ~FITS_IN_MEMORY.equals(False) & ~HAS_IDLE_COPIES & ~LACKS_LAYOUT
IS_FREE = given(PRICE_PER_GPU_HOUR) & PRICE_PER_GPU_HOUR.equals(0)
"""A price of 0 leaves out what the hardware costs, so it is the cheapest only where no option has a price."""

# Among options of equal cost, the fewest GPUs that are on time.
_TIES = (one_if(~MEETS_DEADLINE), GPU_COUNT, ELAPSED_DAYS)
_BY_COST, _BY_HOURS = (one_if(IS_FREE), TOTAL_COST, *_TIES), (TOTAL_GPU_HOURS, *_TIES)
_PRICED, _UNPRICED = ~_FOR_BUDGET & given(TOTAL_COST), ~_FOR_BUDGET & missing(TOTAL_COST)
ON_TIME = " on time"
_BY_LOSS, _BY_FLOPS = (loss.PREDICTED_LOSS, *_TIES), (loss.LIFETIME_FLOPS, TOTAL_COST, *_TIES)
_WILL_SERVE = loss.BY_TARGET & given(loss.INFERENCE_TOKENS_B)
ROLES = (
    Role("lowest loss", _FOR_BUDGET, _BY_LOSS, measure=loss.PREDICTED_LOSS),
    Role("lowest loss on time", _FOR_BUDGET & MEETS_DEADLINE, _BY_LOSS, measure=loss.PREDICTED_LOSS),
    Role("least lifetime compute", _WILL_SERVE, _BY_FLOPS, measure=loss.LIFETIME_FLOPS),
    Role("cheapest", _PRICED, _BY_COST),
    Role("cheapest on time", _PRICED & MEETS_DEADLINE, _BY_COST),
    Role("fewest GPU-hours", _UNPRICED, _BY_HOURS, instead_of="cheapest"),
    Role("fewest GPU-hours on time", _UNPRICED & MEETS_DEADLINE, _BY_HOURS, instead_of="cheapest"),
    Role("fastest", ~_FOR_BUDGET & given(ELAPSED_DAYS), (ELAPSED_DAYS, TOTAL_COST, TOTAL_GPU_HOURS)),
)
