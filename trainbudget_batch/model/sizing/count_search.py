"""gpu_count: auto, as a sweep over counts that holds the search for a layout."""

from trainbudget_batch.formula.sweep import Multiples, Sweep
from trainbudget_batch.formula.tree import (
    Lookup,
    Node,
    Variable,
    ceil,
    first_of,
    given,
    larger,
    lcm,
    missing,
    smaller,
    when,
)
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Input, Number, Step, Topic
from trainbudget_batch.model.gpus.hardware import CHEAPEST_COUNT, GPU, GPU_COUNT, GPUS_PER_NODE, PEAK_TFLOPS, POOL_SIZE
from trainbudget_batch.model.money.costs import TOTAL_GPU_HOURS
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.model.rules import error, no_effect, warning
from trainbudget_batch.model.sizing.layout import DIVIDES_COUNT, HAS_IDLE_COPIES, HAS_LAYOUT, LACKS_LAYOUT
from trainbudget_batch.model.sizing.layout_inputs import (
    CONTEXT_PARALLEL,
    EXPERT_PARALLEL,
    IS_AUTO_LAYOUT,
    IS_SIZED,
    PIPELINE_PARALLEL,
    TENSOR_PARALLEL,
)
from trainbudget_batch.model.sizing.layout_search import CHOSEN, HAS_MARGIN, MARGIN_PERCENT, chosen
from trainbudget_batch.model.sizing.memory import FITS_IN_MEMORY, MIN_GPUS_FOR_MEMORY
from trainbudget_batch.model.sizing.peak_memory import PEAK_MEMORY_GB, USABLE_MEMORY_GB
from trainbudget_batch.model.speed.scaling import MEASURED_GPU_COUNT
from trainbudget_batch.model.time.deadlines import DEADLINE_DAYS, FITS_DEADLINE
from trainbudget_batch.model.time.lost_time import ELAPSED_DAYS, FAILURE_GPU_HOURS, LOST_TIME_PERCENT
from trainbudget_batch.model.time.scheduled import BEFORE_SCHEDULING
from trainbudget_batch.model.work.flops import WORKING_PARAMETERS_B
from trainbudget_batch.model.work.workload import HAS_MODEL

_REACH = 4


def _step(name: str, label: str, formula: Node, meaning: str) -> Step:
    return Step(name, label=label, topic=Topic.HARDWARE, formula=formula, meaning=meaning, display=Display.WHOLE)


MAX_GPUS = Number(
    "max_gpus",
    label="Most GPUs",
    topic=Topic.HARDWARE,
    meaning=f"The most that gpu_count: auto may take. If blank, the pool's size, else {_REACH} times the fewest that "
    "are on time and hold the model state.",
    low=1,
    high=GPU_COUNT.high,
    quantity=units.GPUS,
    display=Display.WHOLE,
    naming="up to {} GPUs",
    headers="maximum gpus|max gpu count|gpu limit",
)
IS_AUTO_COUNT = GPU_COUNT.says_keyword
_TYPED_STAGES = first_of(PIPELINE_PARALLEL.typed, 1)
_TYPED_STAGE = lcm(
    first_of(TENSOR_PARALLEL.typed, 1) * first_of(CONTEXT_PARALLEL.typed, 1), first_of(EXPERT_PARALLEL.typed, 1)
)
COUNT_UNIT = _step(
    "count_unit",
    "Step of the GPU count",
    lcm(first_of(GPUS_PER_NODE, 1), _TYPED_STAGES * _TYPED_STAGE),
    "Whole nodes, and whole copies of the typed layout.",
)
_LARGEST_POOL = Lookup("largest_pools", "gpu_count", {"gpu": GPU})
_STATED_MOST = first_of(MAX_GPUS.typed, POOL_SIZE, _LARGEST_POOL)
_IS_ON_TIME = FITS_DEADLINE & ~(LOST_TIME_PERCENT > LOST_TIME_PERCENT.high)
_FEWEST_SEARCH: Sweep[Step] = Sweep(
    over={GPU_COUNT: Multiples(of=COUNT_UNIT, first=1, last=GPU_COUNT.high)},
    rows=IS_AUTO_COUNT & given(DEADLINE_DAYS),
    where=_IS_ON_TIME,
    least=(GPU_COUNT,),
)
FEWEST_ON_TIME = _step(
    "fewest_on_time", "Fewest GPUs on time", _FEWEST_SEARCH.choice(GPU_COUNT), "With failures and scaling."
)
_HOLDS_STATE = ceil(first_of(MIN_GPUS_FOR_MEMORY, 1) / COUNT_UNIT) * COUNT_UNIT
MOST_GPUS = _step(
    "most_gpus",
    "Most GPUs to try",
    when(IS_AUTO_COUNT, first_of(_STATED_MOST, smaller(_REACH * larger(FEWEST_ON_TIME, _HOLDS_STATE), GPU_COUNT.high))),
    "The end of the search.",
)
MAX_GPUS.used_as(when(IS_AUTO_COUNT, MAX_GPUS.typed))

_WOULD_RUN = when(IS_AUTO_LAYOUT, HAS_MARGIN, ~FITS_IN_MEMORY.equals(False)) & ~HAS_IDLE_COPIES
COUNT_SEARCH: Sweep[Step] = Sweep(
    over={GPU_COUNT: Multiples(of=COUNT_UNIT, first=FEWEST_ON_TIME, last=MOST_GPUS)},
    rows=IS_AUTO_COUNT,
    where=_IS_ON_TIME & _WOULD_RUN,
    setting=BEFORE_SCHEDULING,
    least=(first_of(TOTAL_COST, TOTAL_GPU_HOURS),),
)
CHOSEN_GPU_COUNT = chosen(GPU_COUNT, COUNT_SEARCH, "The cheapest that is on time and fits; of equals, the fewest.")
CHEAPEST_COUNT.define(CHOSEN_GPU_COUNT)
CHOSEN_FOR: dict[Variable, Input] = {step: field for field, step in (CHOSEN | {GPU_COUNT: CHOSEN_GPU_COUNT}).items()}

_NEEDS_OTHER_COUNT = IS_SIZED & IS_AUTO_LAYOUT & ~HAS_MARGIN
_OTHER_COUNT_SEARCH: Sweep[Step] = Sweep(
    over={GPU_COUNT: Multiples(of=COUNT_UNIT, first=GPU_COUNT, last=larger(_REACH * GPU_COUNT, 64 * _HOLDS_STATE))},
    rows=_NEEDS_OTHER_COUNT,
    where=HAS_MARGIN,
    least=(GPU_COUNT,),
)
GPUS_THAT_FIT = _step(
    "gpus_that_fit", "GPUs that would fit", _OTHER_COUNT_SEARCH.choice(GPU_COUNT), "The next count with a layout."
)

_STRETCHED = [ceil(GPU_COUNT * 2 ** (at / 2) / COUNT_UNIT) * COUNT_UNIT if at else GPU_COUNT for at in range(-4, 5)]
OTHER_COUNTS = Sweep(
    over={GPU_COUNT: _STRETCHED},
    rows=given(GPU_COUNT) & (IS_AUTO_COUNT | given(MEASURED_GPU_COUNT) | given(FAILURE_GPU_HOURS)),
    where=~(LOST_TIME_PERCENT > LOST_TIME_PERCENT.high),
    setting=BEFORE_SCHEDULING,
    show=(ELAPSED_DAYS, TOTAL_COST, TOTAL_GPU_HOURS),
    keeps_choices=True,
)
"""A scenario on a quarter to four times its GPUs."""

_HAS_OTHER_ERROR = HAS_MODEL & (missing(PEAK_TFLOPS) | missing(WORKING_PARAMETERS_B))
_NO_COUNT = IS_AUTO_COUNT & given(DEADLINE_DAYS) & missing(CHOSEN_GPU_COUNT) & ~_HAS_OTHER_ERROR
_OTHER_FIXES = "Try a shorter sequence_length, chunked_loss: yes, a larger GPU, or fewer typed layout fields."
RULES = (
    error(GPU_COUNT, IS_AUTO_COUNT & missing(DEADLINE_DAYS), "gpu_count: auto needs a deadline. Give deadline_days."),
    error(
        GPU_COUNT,
        _NO_COUNT & missing(FEWEST_ON_TIME),
        "No count up to a million GPUs ends by day {}. Move the deadline, or shrink the run.",
        DEADLINE_DAYS,
    ),
    error(
        GPU_COUNT,
        _NO_COUNT & (FEWEST_ON_TIME > MOST_GPUS),
        "The deadline needs {} GPUs, but max_gpus or the pool allows only {}. Raise that, or move the deadline.",
        FEWEST_ON_TIME,
        MOST_GPUS,
    ),
    error(
        GPU_COUNT,
        _NO_COUNT & (FEWEST_ON_TIME <= MOST_GPUS),
        "{} GPUs would be on time, but no count from there to {} both fits in memory and suits the batch. "
        "Raise max_gpus or batch_tokens, try layout: auto, or type a count to see why.",
        FEWEST_ON_TIME,
        MOST_GPUS,
    ),
    *(
        rule
        for condition, message, values in (
            (
                HAS_LAYOUT,
                f"No layout on {{}} GPUs leaves {MARGIN_PERCENT} % of the memory free: the best needs {{}} of {{}} GB.",
                (GPU_COUNT, PEAK_MEMORY_GB, USABLE_MEMORY_GB),
            ),
            (LACKS_LAYOUT & DIVIDES_COUNT, "No layout divides {} GPUs, the model and the batch.", (GPU_COUNT,)),
        )
        for rule in (
            warning(
                GPU_COUNT, condition & given(GPUS_THAT_FIT), f"{message} {{}} GPUs would do.", *values, GPUS_THAT_FIT
            ),
            warning(
                GPU_COUNT,
                condition & _NEEDS_OTHER_COUNT & missing(GPUS_THAT_FIT),
                f"{message} Nor do more GPUs help. {_OTHER_FIXES}",
                *values,
            ),
        )
    ),
    no_effect(MAX_GPUS, ~IS_AUTO_COUNT, "gpu_count: auto"),
)
