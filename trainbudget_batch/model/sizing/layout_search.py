"""layout: auto, as a sweep over the layout fields that are blank."""

from trainbudget_batch.formula.sweep import Sweep
from trainbudget_batch.formula.tree import Node, Term, ceil, first_of, fits_within, given, larger, missing, one_if, when
from trainbudget_batch.model.fields import Input, Step
from trainbudget_batch.model.gpus.hardware import GPU_COUNT, GPUS_PER_NODE
from trainbudget_batch.model.sizing import layout
from trainbudget_batch.model.sizing.layout import COPIES, IS_AUTO_LAYOUT, RECOMPUTE, SEARCHED, SEQUENCES, is_multiple
from trainbudget_batch.model.sizing.peak_memory import PEAK_MEMORY_GB, USABLE_MEMORY_GB
from trainbudget_batch.model.sizing.shape import EXPERTS, HEADS, KV_HEADS, memory_step
from trainbudget_batch.model.work.workload import LAYERS, SEQUENCE_LENGTH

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


def chosen(field: Input, search: Sweep[Step], meaning: str) -> Step:
    return field.topic.step(
        f"chosen_{field.name}", meaning, search.choice(field), label=f"{field.label}, as chosen", display=field.display
    )


_BY_RULE = "The search avoids recomputation if that fits, and then takes the fewest GPUs to a model copy."
CHOSEN = {field: chosen(field, LAYOUT_SEARCH, _BY_RULE) for field in SEARCHED}
CHOSEN_TENSOR, CHOSEN_PIPELINE, CHOSEN_CONTEXT, CHOSEN_EXPERT, CHOSEN_RECOMPUTE = CHOSEN.values()
for _field, _chosen in CHOSEN.items():
    SEARCHED[_field].define(_chosen)

HAS_MARGIN = layout.HAS_LAYOUT & fits_within(PEAK_MEMORY_GB, _ALLOWED_GB)
