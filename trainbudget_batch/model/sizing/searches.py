"""gpu_count: auto and layout: auto, as a sweep over counts that holds a sweep over the layout fields that are blank."""

from trainbudget_batch.formula import tree
from trainbudget_batch.formula.sweep import Multiples, Sweep
from trainbudget_batch.formula.tree import (
    Node,
    Term,
    ceil,
    first_of,
    fits_within,
    given,
    larger,
    lcm,
    missing,
    one_if,
    smaller,
    when,
)
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Input, Rule, Step, Topic
from trainbudget_batch.model.gpus.hardware import CHEAPEST_COUNT, GPU, GPU_COUNT, GPUS_PER_NODE, PEAK_TFLOPS, POOL_SIZE
from trainbudget_batch.model.money.costs import TOTAL_GPU_HOURS
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.model.sizing import layout
from trainbudget_batch.model.sizing.layout import COPIES, IS_AUTO_LAYOUT, RECOMPUTE, SEARCHED, SEQUENCES, is_multiple
from trainbudget_batch.model.sizing.memory import FITS_IN_MEMORY, MIN_GPUS_FOR_MEMORY
from trainbudget_batch.model.sizing.peak_memory import PEAK_MEMORY_GB, USABLE_MEMORY_GB
from trainbudget_batch.model.sizing.shape import EXPERTS, HEADS, KV_HEADS, memory_step
from trainbudget_batch.model.speed.compute import MEASURED_GPU_COUNT
from trainbudget_batch.model.time.deadlines import DEADLINE_DAYS, FITS_DEADLINE
from trainbudget_batch.model.time.lost_time import ELAPSED_DAYS, FAILURE_GPU_HOURS, LOST_TIME_PERCENT
from trainbudget_batch.model.time.scheduled import BEFORE_SCHEDULING
from trainbudget_batch.model.work.flops import WORKING_PARAMETERS_B
from trainbudget_batch.model.work.workload import HAS_MODEL, LAYERS, SEQUENCE_LENGTH

MARGIN_PERCENT = 10
DOUBLINGS = (1, 2, 4, 8, 16, 32, 64)
STAGE_COUNTS = tuple(range(1, 65))
TENSOR_SPLITS = (1, 2, 4, 8)
_SHORTEST_PIECE = 1_024
"""Context parallelism leaves each GPU at least this many tokens of a sequence."""
_TP, _PP, _CP, _EP = layout.TENSOR_PARALLEL, layout.PIPELINE_PARALLEL, layout.CONTEXT_PARALLEL, layout.EXPERT_PARALLEL


def _unless_typed(field: Input, values: tuple[Term, ...]) -> list[Node]:
    return [first_of(field.typed, values[0]), *(when(missing(field.typed), value) for value in values[1:])]


def _allows(field: Input, condition: Node) -> Node:
    """A typed value and a value of 1 are always allowed. Any other split must meet the condition."""
    return given(field) & (given(field.typed) | field.equals(1) | (MAY_SPLIT & condition))


MAY_SPLIT = memory_step(
    "may_split",
    "The framework splits a model",
    layout.of_framework("splits_model").equals(1),
    "This says whether the framework can split a model. If it cannot, a search relies on ZeRO alone.",
)
# A batch such as 4 million tokens is a round figure, and no whole number of sequences.
BATCH_IS_EXACT = memory_step(
    "batch_is_exact",
    "The batch is whole sequences",
    when(IS_AUTO_LAYOUT, is_multiple(SEQUENCES, 1)),
    "This says whether a step is a whole number of sequences. Only then must the model's copies divide it.",
)
_LARGEST_STAGE = first_of(_TP.typed, TENSOR_SPLITS[-1]) * first_of(_CP.typed, DOUBLINGS[-1])
_ALLOWED_GB = USABLE_MEMORY_GB * (1 - MARGIN_PERCENT / 100)
LAYOUT_SEARCH: Sweep[Step] = Sweep(
    over={
        _PP: _unless_typed(_PP, STAGE_COUNTS),
        _TP: _unless_typed(_TP, TENSOR_SPLITS),
        _CP: _unless_typed(_CP, DOUBLINGS),
        _EP: _unless_typed(_EP, DOUBLINGS),
        RECOMPUTE: _unless_typed(RECOMPUTE, ("none", "selective", "full")),
    },
    rows=layout.IS_SIZED & IS_AUTO_LAYOUT,
    where=is_multiple(GPU_COUNT, _PP)
    & _allows(_PP, (_PP <= LAYERS) & (is_multiple(LAYERS, _PP) | is_multiple(DOUBLINGS[-1] / _PP, 1)))
    # The later test of the batch implies this one. Testing it early rules out most counts after one variable.
    & (~BATCH_IS_EXACT | is_multiple(SEQUENCES * _LARGEST_STAGE, GPU_COUNT / _PP))
    & is_multiple(GPU_COUNT, _PP * _TP)
    & _allows(_TP, is_multiple(HEADS, _TP) & is_multiple(KV_HEADS, _TP) & ~(_TP > GPUS_PER_NODE))
    & _allows(_CP, is_multiple(SEQUENCE_LENGTH, 2 * _CP) & (SEQUENCE_LENGTH / _CP >= _SHORTEST_PIECE))
    & is_multiple(COPIES, 1)
    & when(BATCH_IS_EXACT, is_multiple(layout.MICRO_BATCHES, 1), ~(COPIES * layout.MICRO_BATCH > ceil(SEQUENCES)))
    & _allows(_EP, is_multiple(EXPERTS, _EP) & is_multiple(COPIES, _EP))
    & given(RECOMPUTE),
    least=(
        # All that fit with the margin tie. If none does, the smallest peak shows how far off it is.
        larger(PEAK_MEMORY_GB, _ALLOWED_GB),
        one_if(~RECOMPUTE.equals("none")) + one_if(RECOMPUTE.equals("full")),
        _TP * _PP * _CP * _EP,
        _CP,
        _PP,
        _TP,
    ),
    keeps_choices=True,
)


def _choice_of(field: Input, search: Sweep[Step], meaning: str) -> Step:
    return field.topic.step(
        f"chosen_{field.name}", meaning, search.choice(field), label=f"{field.label}, as chosen", display=field.display
    )


_BY_RULE = "The search avoids recomputation if that fits, and then takes the fewest GPUs to a model copy."
CHOSEN = {field: _choice_of(field, LAYOUT_SEARCH, _BY_RULE) for field in SEARCHED}
CHOSEN_TENSOR, CHOSEN_PIPELINE, CHOSEN_CONTEXT, CHOSEN_EXPERT, CHOSEN_RECOMPUTE = CHOSEN.values()
for _field, _chosen in CHOSEN.items():
    SEARCHED[_field].define(_chosen)

HAS_MARGIN = layout.HAS_LAYOUT & fits_within(PEAK_MEMORY_GB, _ALLOWED_GB)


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
_TYPED_TP, _TYPED_PP, _TYPED_CP, _TYPED_EP = (first_of(split.typed, 1) for split in layout.SPLITS)
COUNT_UNIT = _count(
    "count_unit",
    "Step of the GPU count",
    "The search tries only whole nodes, and whole copies of the typed layout.",
    lcm(first_of(GPUS_PER_NODE, 1), _TYPED_PP * lcm(_TYPED_TP * _TYPED_CP, _TYPED_EP)),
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
    over={GPU_COUNT: Multiples(of=COUNT_UNIT, first=FEWEST_ON_TIME, last=MOST_GPUS), **BEFORE_SCHEDULING},
    rows=IS_AUTO_COUNT,
    where=_IS_ON_TIME & _WOULD_RUN,
    least=(first_of(TOTAL_COST, TOTAL_GPU_HOURS),),
)
CHOSEN_GPU_COUNT = _choice_of(GPU_COUNT, COUNT_SEARCH, "This is the cheapest count that is on time and fits.")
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
    over={GPU_COUNT: _STRETCHED, **BEFORE_SCHEDULING},
    rows=given(GPU_COUNT) & (IS_AUTO_COUNT | given(MEASURED_GPU_COUNT) | given(FAILURE_GPU_HOURS)),
    where=~(LOST_TIME_PERCENT > LOST_TIME_PERCENT.high),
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
