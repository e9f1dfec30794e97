"""gpu_count: auto, as a sweep over counts that holds the search for a layout."""

from trainbudget_batch.formula import tree
from trainbudget_batch.formula.sweep import Multiples, Sweep
from trainbudget_batch.formula.tree import Node, ceil, first_of, given, larger, lcm, missing, smaller, when
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Input, Step, Topic
from trainbudget_batch.model.gpus.hardware import CHEAPEST_COUNT, GPU, GPU_COUNT, GPUS_PER_NODE, PEAK_TFLOPS, POOL_SIZE
from trainbudget_batch.model.money.costs import TOTAL_GPU_HOURS
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.model.rules import Rule
from trainbudget_batch.model.sizing import layout
from trainbudget_batch.model.sizing.layout import IS_AUTO_LAYOUT
from trainbudget_batch.model.sizing.layout_search import CHOSEN, HAS_MARGIN, MARGIN_PERCENT, chosen
from trainbudget_batch.model.sizing.memory import FITS_IN_MEMORY, MIN_GPUS_FOR_MEMORY
from trainbudget_batch.model.sizing.peak_memory import PEAK_MEMORY_GB, USABLE_MEMORY_GB
from trainbudget_batch.model.speed.compute import MEASURED_GPU_COUNT
from trainbudget_batch.model.time.deadlines import DEADLINE_DAYS, FITS_DEADLINE
from trainbudget_batch.model.time.lost_time import ELAPSED_DAYS, FAILURE_GPU_HOURS, LOST_TIME_PERCENT
from trainbudget_batch.model.time.scheduled import BEFORE_SCHEDULING
from trainbudget_batch.model.work.flops import WORKING_PARAMETERS_B
from trainbudget_batch.model.work.workload import HAS_MODEL

_REACH = 4


def _count(name: str, label: str, meaning: str, formula: Node) -> Step:
    return Topic.HARDWARE.step(name, meaning, formula, label=label, display=Display.WHOLE)


MAX_GPUS = Topic.HARDWARE.number(
    "max_gpus",
    "gpu_count: auto may take at most this many. "
    "If blank, it is the pool's size, or else 4 times the fewest that are on time and hold the model state.",
    label="Most GPUs",
    naming="up to {} GPUs",
    aliases="maximum gpus|max gpu count|gpu limit",
)
IS_AUTO_COUNT = GPU_COUNT.says_keyword
_TP, _PP, _CP, _EP = (first_of(split.typed, 1) for split in layout.SPLITS)
COUNT_UNIT = _count(
    "count_unit",
    "Step of the GPU count",
    "The search tries only whole nodes, and whole copies of the typed layout.",
    lcm(first_of(GPUS_PER_NODE, 1), _PP * lcm(_TP * _CP, _EP)),
)
_LARGEST_POOL = tree.Lookup("largest_pools", "gpu_count", {"gpu": GPU})
_STATED_MOST = first_of(MAX_GPUS.typed, POOL_SIZE, _LARGEST_POOL)
_IS_ON_TIME = FITS_DEADLINE & ~(LOST_TIME_PERCENT > LOST_TIME_PERCENT.high)
_FEWEST_SEARCH: Sweep[Step] = Sweep(
    over={GPU_COUNT: Multiples(of=COUNT_UNIT, first=1, last=GPU_COUNT.high)},
    rows=IS_AUTO_COUNT & given(DEADLINE_DAYS),
    where=_IS_ON_TIME,
    least=(GPU_COUNT,),
)
FEWEST_ON_TIME = _count(
    "fewest_on_time", "Fewest GPUs on time", "This allows for failures and scaling.", _FEWEST_SEARCH.choice(GPU_COUNT)
)
_HOLDS_STATE = ceil(first_of(MIN_GPUS_FOR_MEMORY, 1) / COUNT_UNIT) * COUNT_UNIT
_MOST = first_of(_STATED_MOST, smaller(_REACH * larger(FEWEST_ON_TIME, _HOLDS_STATE), GPU_COUNT.high))
MOST_GPUS = _count("most_gpus", "Most GPUs to try", "The search ends at this count.", when(IS_AUTO_COUNT, _MOST))
MAX_GPUS.used_as(when(IS_AUTO_COUNT, MAX_GPUS.typed))

_WOULD_RUN = when(IS_AUTO_LAYOUT, HAS_MARGIN, ~FITS_IN_MEMORY.equals(False)) & ~layout.HAS_IDLE_COPIES
COUNT_SEARCH: Sweep[Step] = Sweep(
    over={GPU_COUNT: Multiples(of=COUNT_UNIT, first=FEWEST_ON_TIME, last=MOST_GPUS)},
    rows=IS_AUTO_COUNT,
    where=_IS_ON_TIME & _WOULD_RUN,
    setting=BEFORE_SCHEDULING,
    least=(first_of(TOTAL_COST, TOTAL_GPU_HOURS),),
)
CHOSEN_GPU_COUNT = chosen(GPU_COUNT, COUNT_SEARCH, "This is the cheapest count that is on time and fits.")
CHEAPEST_COUNT.define(CHOSEN_GPU_COUNT)
CHOSEN_FOR: dict[tree.Variable, Input] = {
    step: field for field, step in (CHOSEN | {GPU_COUNT: CHOSEN_GPU_COUNT}).items()
}

_NEEDS_OTHER_COUNT = layout.IS_SIZED & IS_AUTO_LAYOUT & ~HAS_MARGIN
_OTHER_COUNT_SEARCH: Sweep[Step] = Sweep(
    over={GPU_COUNT: Multiples(of=COUNT_UNIT, first=GPU_COUNT, last=larger(_REACH * GPU_COUNT, 64 * _HOLDS_STATE))},
    rows=_NEEDS_OTHER_COUNT,
    where=HAS_MARGIN,
    least=(GPU_COUNT,),
)
GPUS_THAT_FIT = _count(
    "gpus_that_fit", "GPUs that would fit", "This is the next count that fits.", _OTHER_COUNT_SEARCH.choice(GPU_COUNT)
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
_TOO_FULL = (
    f"No layout on {GPU_COUNT} GPUs leaves {MARGIN_PERCENT} % of the memory free: "
    f"the best needs {PEAK_MEMORY_GB} of {USABLE_MEMORY_GB} GB."
)


def _without_layout(holds: Node, problem: str) -> tuple[Rule, Rule]:
    fixes = "Try a shorter sequence_length, chunked_loss: yes, a larger GPU, or fewer typed layout fields."
    no_count_helps = holds & _NEEDS_OTHER_COUNT & missing(GPUS_THAT_FIT)
    return (
        GPU_COUNT.warning(holds & given(GPUS_THAT_FIT), f"{problem} {GPUS_THAT_FIT} GPUs would do."),
        GPU_COUNT.warning(no_count_helps, f"{problem} Nor do more GPUs help. {fixes}"),
    )


RULES = (
    GPU_COUNT.error(IS_AUTO_COUNT & missing(DEADLINE_DAYS), "gpu_count: auto needs a deadline. Give deadline_days."),
    GPU_COUNT.error(
        _NO_COUNT & missing(FEWEST_ON_TIME),
        f"No count up to a million GPUs ends by day {DEADLINE_DAYS}. Move the deadline, or shrink the run.",
    ),
    GPU_COUNT.error(
        _NO_COUNT & (FEWEST_ON_TIME > MOST_GPUS),
        f"The deadline needs {FEWEST_ON_TIME} GPUs, but max_gpus or the pool allows only {MOST_GPUS}. "
        "Raise that, or move the deadline.",
    ),
    GPU_COUNT.error(
        _NO_COUNT & (FEWEST_ON_TIME <= MOST_GPUS),
        f"{FEWEST_ON_TIME} GPUs would be on time, but no count from there to {MOST_GPUS} both fits in memory and suits "
        "the batch. Raise max_gpus or batch_tokens, try layout: auto, or type a count to see why.",
    ),
    *_without_layout(layout.HAS_LAYOUT, _TOO_FULL),
    *_without_layout(
        layout.LACKS_LAYOUT & layout.DIVIDES_COUNT, f"No layout divides {GPU_COUNT} GPUs, the model and the batch."
    ),
    MAX_GPUS.has_no_effect(~IS_AUTO_COUNT, without="gpu_count: auto"),
)
