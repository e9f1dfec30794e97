"""The layout that a scenario uses, and whether it divides the model, the GPUs and the batch."""

from trainbudget_batch.formula.tree import (
    Const,
    Lookup,
    Node,
    Term,
    any_of,
    ceil,
    first_of,
    floor,
    given,
    missing,
    when,
)
from trainbudget_batch.model.base_model import BASE_MODEL
from trainbudget_batch.model.fields import Input, Step, Topic
from trainbudget_batch.model.hardware import COUNT, GPU_COUNT, GPU_MEMORY_GB, GPUS_PER_NODE, NODES
from trainbudget_batch.model.layout_inputs import (
    CHUNKED_LOSS,
    CONTEXT_PARALLEL,
    EXPERT_PARALLEL,
    FRAMEWORK,
    LAYOUT,
    MICRO_BATCH,
    OPTIMIZER_BYTES,
    PIPELINE_PARALLEL,
    RECOMPUTE,
    SEQUENCE_PARALLEL,
    TENSOR_PARALLEL,
    ZERO_STAGE,
)
from trainbudget_batch.model.methods import HAS_ADAPTER, HAS_OPTIMIZER
from trainbudget_batch.model.rules import Assumption, error, no_effect, warning
from trainbudget_batch.model.shape import EXPERTS, HEADS, memory_step
from trainbudget_batch.model.workload import BATCH_TOKENS, HAS_MODEL, LAYERS, PARAMETERS_B, SEQUENCE_LENGTH, for_models

ASSUMED_FRAMEWORK = "megatron"
MOST_GPUS_TO_A_COPY = 64
"""Allowed for where no layout is known."""
SPLITS = (TENSOR_PARALLEL, PIPELINE_PARALLEL, CONTEXT_PARALLEL, EXPERT_PARALLEL)
LAYOUT_FIELDS = (*SPLITS, ZERO_STAGE, MICRO_BATCH, RECOMPUTE, SEQUENCE_PARALLEL)


def of_framework(column: str) -> Node:
    return Lookup("frameworks", column, {"name": FRAMEWORK})


def framework_constant(column: str, label: str, meaning: str = "The framework's.", unit: str = "") -> Step:
    return memory_step(f"framework_{column}", label, of_framework(column), meaning, unit)


def is_multiple(whole: Node, part: Term) -> Node:
    return floor(whole / part).equals(whole / part)


def chosen(field: Input, meaning: str) -> Step:
    """A search that is declared later gives it its definition."""
    return Step(
        f"chosen_{field.name}",
        label=f"{field.label}, as chosen",
        topic=field.topic,
        formula=Const(None, field.type),
        meaning=meaning,
        display=field.display,
    )


_HAS_SHAPE = given(HEADS) & given(SEQUENCE_LENGTH) & HAS_OPTIMIZER & given(PARAMETERS_B)
IS_SIZED = Step(
    "is_sized",
    label="Has a peak memory",
    topic=Topic.MEMORY,
    formula=when(_HAS_SHAPE, given(GPU_COUNT)),
    meaning="Training has one, once it has a base model, a sequence length and a GPU count.",
)
_NONE_IS_TYPED = ~any_of(*(given(field.typed) for field in LAYOUT_FIELDS))
LAYOUT.used_as(
    when(_HAS_SHAPE, when(given(GPU_MEMORY_GB), first_of(LAYOUT.typed, when(_NONE_IS_TYPED, "auto", "typed")), "typed"))
)
IS_AUTO_LAYOUT = LAYOUT.equals("auto")

_BY_RULE = "No recomputation if that fits, then the fewest GPUs to a model copy."
CHOSEN = {field: chosen(field, _BY_RULE) for field in (*SPLITS, RECOMPUTE)}
CHOSEN_TENSOR, CHOSEN_PIPELINE, CHOSEN_CONTEXT, CHOSEN_EXPERT, CHOSEN_RECOMPUTE = CHOSEN.values()
for _field, _chosen in CHOSEN.items():
    _blank = when(IS_SIZED, when(IS_AUTO_LAYOUT, _chosen, "none" if _field is RECOMPUTE else 1))
    _field.used_as(for_models(first_of(_field.typed, _blank)))

SPLITS_MODEL = given(TENSOR_PARALLEL) | given(PIPELINE_PARALLEL) | given(CONTEXT_PARALLEL)
FRAMEWORK.used_as(when(_HAS_SHAPE, first_of(FRAMEWORK.typed, ASSUMED_FRAMEWORK)))
# From typed values alone, since the searches for a count and a layout rest on the optimizer's size.
_TYPED_COPY = first_of(TENSOR_PARALLEL.typed, 1) * first_of(PIPELINE_PARALLEL.typed, 1)
_HAS_SEVERAL_COPIES = GPU_COUNT.says_keyword | (first_of(GPU_COUNT.typed, NODES.typed * GPUS_PER_NODE) > _TYPED_COPY)
_SHARDS_WHOLE_MODEL = ~HAS_ADAPTER & _HAS_SEVERAL_COPIES & ~ZERO_STAGE.typed.equals(0)
_OPTIMIZER_OF_FRAMEWORK = when(
    _SHARDS_WHOLE_MODEL, of_framework("sharded_optimizer_bytes"), of_framework("optimizer_bytes")
)
OPTIMIZER_BYTES.used_as(
    for_models(when(HAS_OPTIMIZER, first_of(OPTIMIZER_BYTES.typed, _OPTIMIZER_OF_FRAMEWORK, 12), 0))
)
ZERO_STAGE.used_as(
    for_models(first_of(ZERO_STAGE.typed, when(IS_SIZED, of_framework("zero_stage")), when(SPLITS_MODEL, 1)))
)
MICRO_BATCH.used_as(for_models(first_of(MICRO_BATCH.typed, when(IS_SIZED, 1))))
CHUNKED_LOSS.used_as(when(IS_SIZED, first_of(CHUNKED_LOSS.typed, "no")))
SEQUENCE_PARALLEL.used_as(when(IS_SIZED, first_of(SEQUENCE_PARALLEL.typed, when(TENSOR_PARALLEL > 1, "yes", "no"))))

HAS_LAYOUT = Step(
    "has_layout",
    label="Has a layout",
    topic=Topic.MEMORY,
    formula=when(IS_SIZED, ~any_of(*map(missing, CHOSEN))),
    meaning="A search finds none where nothing divides the GPUs and the batch.",
)
LACKS_LAYOUT = IS_SIZED & ~HAS_LAYOUT
GPUS_SHARING_WEIGHTS = first_of(TENSOR_PARALLEL, 1) * first_of(PIPELINE_PARALLEL, 1)
GPUS_PER_COPY = GPUS_SHARING_WEIGHTS * first_of(CONTEXT_PARALLEL, 1)
COPIES = GPU_COUNT / GPUS_PER_COPY
SEQUENCES = Step(
    "sequences_per_step",
    label="Sequences per step",
    topic=Topic.MEMORY,
    formula=for_models(BATCH_TOKENS / SEQUENCE_LENGTH),
    meaning="The global batch.",
)
MICRO_BATCHES = SEQUENCES / (COPIES * MICRO_BATCH)

_KNOWS_COPIES = given(ZERO_STAGE) & ~LACKS_LAYOUT
_SEQUENCES_AT_ONCE = when(_KNOWS_COPIES, COPIES, ceil(GPU_COUNT / MOST_GPUS_TO_A_COPY)) * first_of(MICRO_BATCH, 1)
HAS_IDLE_COPIES = _SEQUENCES_AT_ONCE > ceil(SEQUENCES)
DIVIDES_COUNT = is_multiple(GPU_COUNT, GPUS_PER_COPY)
DIVIDES_EXPERT_GPUS = is_multiple(GPU_COUNT, first_of(PIPELINE_PARALLEL, 1) * EXPERT_PARALLEL)

CAUSES = ((LAYOUT, FRAMEWORK, MICRO_BATCH, RECOMPUTE, SEQUENCE_PARALLEL, CHUNKED_LOSS),)
ASSUMPTIONS = (Assumption(FRAMEWORK, ASSUMED_FRAMEWORK, IS_SIZED & missing(FRAMEWORK.typed)),)
_NEVER_SIZED = HAS_MODEL & (BASE_MODEL.absent | SEQUENCE_LENGTH.absent | ~COUNT.is_stated)
RULES = (
    error(
        GPU_COUNT,
        SPLITS_MODEL & given(GPU_COUNT) & ~DIVIDES_COUNT & missing(CONTEXT_PARALLEL.typed),
        "{} GPUs do not divide into copies of {} (tensor × pipeline parallel). Use a multiple, such as {}.",
        GPU_COUNT,
        GPUS_PER_COPY,
        ceil(COPIES) * GPUS_PER_COPY,
    ),
    error(
        GPU_COUNT,
        given(CONTEXT_PARALLEL.typed) & given(COPIES) & HAS_MODEL & ~DIVIDES_COUNT,
        "{} GPUs do not divide into copies of {} (tensor × pipeline × context parallel). Use a multiple, such as {}.",
        GPU_COUNT,
        GPUS_PER_COPY,
        ceil(COPIES) * GPUS_PER_COPY,
    ),
    error(
        EXPERT_PARALLEL,
        IS_SIZED & given(EXPERT_PARALLEL.typed) & given(EXPERTS) & ~DIVIDES_EXPERT_GPUS,
        "{} GPUs a pipeline stage do not divide into groups of {} for the experts. Change one of them.",
        GPU_COUNT / first_of(PIPELINE_PARALLEL, 1),
        EXPERT_PARALLEL,
    ),
    error(
        PIPELINE_PARALLEL,
        IS_SIZED & (PIPELINE_PARALLEL.typed > LAYERS + 2),
        "{} pipeline stages are too many for {} layers. Use fewer.",
        PIPELINE_PARALLEL,
        LAYERS,
    ),
    warning(
        TENSOR_PARALLEL,
        TENSOR_PARALLEL.typed > GPUS_PER_NODE,
        "Tensor parallel {} reaches past one node of {} GPUs, which is slow. Check that the MFU allows for it.",
        TENSOR_PARALLEL,
        GPUS_PER_NODE,
    ),
    *(
        warning(
            split,
            given(whole / split.typed) & ~is_multiple(whole, split.typed),
            f"{split.label} {{}} does not divide the {{}} {what} of {{}}, which frameworks refuse. Use a divisor.",
            split.typed,
            whole,
            BASE_MODEL,
        )
        for split, whole, what in ((TENSOR_PARALLEL, HEADS, "heads"), (EXPERT_PARALLEL, EXPERTS, "experts"))
    ),
    warning(
        GPU_COUNT,
        HAS_IDLE_COPIES & _KNOWS_COPIES,
        "{} model copies take {} sequences at once, but a step has only {}. Use fewer GPUs, split the model further, "
        "or raise batch_tokens.",
        COPIES,
        _SEQUENCES_AT_ONCE,
        SEQUENCES,
    ),
    warning(
        GPU_COUNT,
        HAS_IDLE_COPIES & missing(ZERO_STAGE),
        f"A step of {{}} sequences cannot feed {{}} GPUs, even with {MOST_GPUS_TO_A_COPY} to a model copy. "
        "Use fewer GPUs, or raise batch_tokens.",
        SEQUENCES,
        GPU_COUNT,
    ),
    warning(
        LAYOUT,
        LAYOUT.typed.equals("auto") & _HAS_SHAPE & missing(GPU_MEMORY_GB),
        "layout: auto needs the GPU's memory. Give gpu_memory_gb.",
    ),
    *(
        no_effect(field, _NEVER_SIZED, "base_model, sequence_length and gpu_count")
        for field in (LAYOUT, FRAMEWORK, RECOMPUTE, SEQUENCE_PARALLEL, CHUNKED_LOSS, EXPERT_PARALLEL)
    ),
    no_effect(EXPERT_PARALLEL, IS_SIZED & (EXPERT_PARALLEL > 1) & missing(EXPERTS), "a model with experts"),
    no_effect(MICRO_BATCH, _NEVER_SIZED & missing(SEQUENCES), "base_model, sequence_length and gpu_count"),
)
