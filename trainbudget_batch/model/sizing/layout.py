"""Whether the layout divides the model, the GPUs and the batch."""

from trainbudget_batch.formula.tree import Node, Term, any_of, ceil, first_of, floor, given, missing, when
from trainbudget_batch.model.fields import Step, Topic
from trainbudget_batch.model.gpus.hardware import COUNT, GPU_COUNT, GPU_MEMORY_GB, GPUS_PER_NODE
from trainbudget_batch.model.rules import Assumption, error, no_effect, warning
from trainbudget_batch.model.sizing.base_model import BASE_MODEL
from trainbudget_batch.model.sizing.layout_inputs import (
    ASSUMED_FRAMEWORK,
    CHUNKED_LOSS,
    CONTEXT_PARALLEL,
    EXPERT_PARALLEL,
    FRAMEWORK,
    HAS_SHAPE,
    IS_SIZED,
    LAYOUT,
    MICRO_BATCH,
    PIPELINE_PARALLEL,
    RECOMPUTE,
    SEARCHED,
    SEQUENCE_PARALLEL,
    SPLITS_MODEL,
    TENSOR_PARALLEL,
    ZERO_STAGE,
    of_framework,
)
from trainbudget_batch.model.sizing.shape import EXPERTS, HEADS, memory_step
from trainbudget_batch.model.work.workload import BATCH_TOKENS, HAS_MODEL, LAYERS, SEQUENCE_LENGTH, for_models

MOST_GPUS_TO_A_COPY = 64
"""Allowed for where no layout is known."""


def framework_constant(column: str, label: str, meaning: str = "The framework's.", unit: str = "") -> Step:
    return memory_step(f"framework_{column}", label, of_framework(column), meaning, unit)


def is_multiple(whole: Node, part: Term) -> Node:
    return floor(whole / part).equals(whole / part)


HAS_LAYOUT = Step(
    "has_layout",
    label="Has a layout",
    topic=Topic.MEMORY,
    formula=when(IS_SIZED, ~any_of(*map(missing, SEARCHED))),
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
        LAYOUT.typed.equals("auto") & HAS_SHAPE & missing(GPU_MEMORY_GB),
        "layout: auto needs the GPU's memory. Give gpu_memory_gb.",
    ),
    *(
        no_effect(field, _NEVER_SIZED, "base_model, sequence_length and gpu_count")
        for field in (LAYOUT, FRAMEWORK, RECOMPUTE, SEQUENCE_PARALLEL, CHUNKED_LOSS, EXPERT_PARALLEL)
    ),
    no_effect(EXPERT_PARALLEL, IS_SIZED & (EXPERT_PARALLEL > 1) & missing(EXPERTS), "a model with experts"),
    no_effect(MICRO_BATCH, _NEVER_SIZED & missing(SEQUENCES), "base_model, sequence_length and gpu_count"),
)
