"""How a model is laid out on its GPUs, and whether that layout divides the model, the GPUs and the batch."""

from trainbudget_batch.formula import tree
from trainbudget_batch.formula.tree import Node, Term, any_of, ceil, first_of, floor, given, missing, when
from trainbudget_batch.model.fields import Assumption, Number, Topic
from trainbudget_batch.model.gpus.hardware import COUNT, GPU_COUNT, GPU_MEMORY_GB, GPUS_PER_NODE, NODES
from trainbudget_batch.model.sizing.base_model import BASE_MODEL, YES_OR_NO
from trainbudget_batch.model.sizing.shape import EXPERTS, HEADS
from trainbudget_batch.model.work import workload
from trainbudget_batch.model.work.methods import HAS_ADAPTER, HAS_OPTIMIZER
from trainbudget_batch.model.work.workload import LAYERS, SEQUENCE_LENGTH, for_models

OPTIMIZER_BYTES = Topic.MEMORY.number(
    "optimizer_bytes",
    "The optimizer keeps this many bytes for each trained parameter, beside 4 for weights and gradients. "
    "If blank, it is 12, for Adam in fp32. transformers keeps 4 in a run that is not sharded, and for an adapter.",
    high=64,
    naming="{} optimizer bytes",
)


def _split(kind: str, initials: str, meaning: str) -> Number:
    aliases = f"{initials.lower()}|{kind} parallel size|{kind} parallelism"
    return Topic.MEMORY.count(f"{kind}_parallel", meaning, high=10_000, naming=f"{initials} {{}}", aliases=aliases)


TENSOR_PARALLEL = _split("tensor", "TP", "This many GPUs split each layer.")
PIPELINE_PARALLEL = _split("pipeline", "PP", "The layers are split into this many stages.")
ZERO_STAGE = Topic.MEMORY.count(
    "zero_stage",
    "The model's copies share out the optimizer at stage 1, the gradients too at 2, and the weights too at 3. "
    "If blank, it is the framework's, or 1 once a layout is given.",
    label="ZeRO stage",
    low=0,
    high=3,
    naming="ZeRO {}",
    aliases="zero",
)
CONTEXT_PARALLEL = _split("context", "CP", "This many GPUs split each sequence.")
EXPERT_PARALLEL = _split("expert", "EP", "This many data-parallel GPUs share out a layer's experts.")
MICRO_BATCH = Topic.MEMORY.count(
    "micro_batch",
    "One copy of the model takes this many sequences at a time. It is 1 if blank.",
    label="Micro-batch",
    high=100_000,
    naming="micro-batch {}",
    aliases="micro batch size|mbs|per device train batch size|per device batch size|local batch size",
)
RECOMPUTE = Topic.MEMORY.choice(
    "recompute",
    "The backward pass works these activations out again. "
    "Under flash attention, selective saves memory only in torchtitan.",
    choices={"none": "no|off|false", "selective": "sac|partial", "full": "yes|on|true|all"},
    naming="{} recompute",
    aliases="recomputation|activation recomputation|activation checkpointing|gradient checkpointing",
)
SEQUENCE_PARALLEL = Topic.MEMORY.choice(
    "sequence_parallel",
    "With yes, tensor parallelism also splits the norms' activations. "
    "If blank, it is yes where tensor_parallel is above 1.",
    choices=YES_OR_NO,
    naming="sequence parallel {}",
    aliases="sequence parallelism",
)
CHUNKED_LOSS = Topic.MEMORY.choice(
    "chunked_loss",
    "With yes, the loss never holds all logits at once, as with a fused linear cross-entropy. It is no if blank.",
    choices=YES_OR_NO,
    naming="chunked loss {}",
)
FRAMEWORK = Topic.MEMORY.choice(
    "framework",
    "The framework sets the bytes of state and of logits, and the allocator's overhead. It is megatron if blank.",
    choices={
        "megatron": "megatron lm|megatron core|megatron bridge|mcore|nemo",
        "torchtitan": "",
        "nanotron": "",
        "transformers": "hugging face|hf|hf transformers|hf trainer|trl",
    },
    aliases="training framework",
)
LAYOUT = Topic.MEMORY.choice(
    "layout",
    "auto chooses the layout fields that are blank, and with typed a blank means no such split. "
    "If blank, it is auto where no layout field is typed.",
    choices={"auto": "automatic", "typed": "manual|as typed"},
    naming="layout {}",
)

ASSUMED_FRAMEWORK = "megatron"
SPLITS = (TENSOR_PARALLEL, PIPELINE_PARALLEL, CONTEXT_PARALLEL, EXPERT_PARALLEL)
LAYOUT_FIELDS = (*SPLITS, ZERO_STAGE, MICRO_BATCH, RECOMPUTE, SEQUENCE_PARALLEL)


def of_framework(column: str) -> Node:
    return tree.Lookup("frameworks", column, {"name": FRAMEWORK})


HAS_SHAPE = given(HEADS) & given(SEQUENCE_LENGTH) & HAS_OPTIMIZER & given(workload.PARAMETERS_B)
IS_SIZED = Topic.MEMORY.step(
    "is_sized",
    "Training has a peak memory once it has a base model, a sequence length and a GPU count.",
    when(HAS_SHAPE, given(GPU_COUNT)),
    label="Has a peak memory",
)
_NONE_IS_TYPED = ~any_of(*(given(field.typed) for field in LAYOUT_FIELDS))
LAYOUT.used_as(
    when(HAS_SHAPE, when(given(GPU_MEMORY_GB), first_of(LAYOUT.typed, when(_NONE_IS_TYPED, "auto", "typed")), "typed"))
)
IS_AUTO_LAYOUT = LAYOUT.equals("auto")

SEARCHED = {field: tree.Forward(f"searched_{field.name}", field.type) for field in (*SPLITS, RECOMPUTE)}
"""What layout: auto chooses for each of these fields."""
for _field, _chosen in SEARCHED.items():
    _blank = when(IS_SIZED, when(IS_AUTO_LAYOUT, _chosen, "none" if _field is RECOMPUTE else 1))
    _field.used_as(for_models(first_of(_field.typed, _blank)))

SPLITS_MODEL = given(TENSOR_PARALLEL) | given(PIPELINE_PARALLEL) | given(CONTEXT_PARALLEL)
FRAMEWORK.used_as(when(HAS_SHAPE, first_of(FRAMEWORK.typed, ASSUMED_FRAMEWORK)))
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

MOST_GPUS_TO_A_COPY = 64
"""Allowed for where no layout is known."""


def is_multiple(whole: Node, part: Term) -> Node:
    return floor(whole / part).equals(whole / part)


HAS_LAYOUT = Topic.MEMORY.step(
    "has_layout",
    "A search finds no layout where nothing divides the GPUs and the batch.",
    when(IS_SIZED, ~any_of(*map(missing, SEARCHED))),
    label="Has a layout",
)
LACKS_LAYOUT = IS_SIZED & ~HAS_LAYOUT
GPUS_SHARING_WEIGHTS = first_of(TENSOR_PARALLEL, 1) * first_of(PIPELINE_PARALLEL, 1)
GPUS_PER_COPY = GPUS_SHARING_WEIGHTS * first_of(CONTEXT_PARALLEL, 1)
COPIES = GPU_COUNT / GPUS_PER_COPY
SEQUENCES = Topic.MEMORY.step(
    "sequences_per_step",
    "One step trains on this many sequences, over all GPUs.",
    for_models(workload.BATCH_TOKENS / SEQUENCE_LENGTH),
)
MICRO_BATCHES = SEQUENCES / (COPIES * MICRO_BATCH)

_KNOWS_COPIES = given(ZERO_STAGE) & ~LACKS_LAYOUT
_SEQUENCES_AT_ONCE = when(_KNOWS_COPIES, COPIES, ceil(GPU_COUNT / MOST_GPUS_TO_A_COPY)) * first_of(MICRO_BATCH, 1)
HAS_IDLE_COPIES = _SEQUENCES_AT_ONCE > ceil(SEQUENCES)
DIVIDES_COUNT = is_multiple(GPU_COUNT, GPUS_PER_COPY)
DIVIDES_EXPERT_GPUS = is_multiple(GPU_COUNT, first_of(PIPELINE_PARALLEL, 1) * EXPERT_PARALLEL)

CAUSES = ((LAYOUT, FRAMEWORK, MICRO_BATCH, RECOMPUTE, SEQUENCE_PARALLEL, CHUNKED_LOSS),)
ASSUMPTIONS = (Assumption(FRAMEWORK, ASSUMED_FRAMEWORK, IS_SIZED & missing(FRAMEWORK.typed)),)
_NEVER_SIZED = workload.HAS_MODEL & (BASE_MODEL.absent | SEQUENCE_LENGTH.absent | ~COUNT.is_stated)
_SPLITS_NAMED = when(given(CONTEXT_PARALLEL.typed), "tensor × pipeline × context", "tensor × pipeline")
RULES = (
    GPU_COUNT.error(
        SPLITS_MODEL & given(GPU_COUNT) & ~DIVIDES_COUNT,
        f"{GPU_COUNT} GPUs do not divide into copies of {GPUS_PER_COPY} ({_SPLITS_NAMED} parallel). "
        f"Use a multiple, such as {ceil(COPIES) * GPUS_PER_COPY}.",
    ),
    EXPERT_PARALLEL.error(
        IS_SIZED & given(EXPERT_PARALLEL.typed) & given(EXPERTS) & ~DIVIDES_EXPERT_GPUS,
        f"{GPU_COUNT / first_of(PIPELINE_PARALLEL, 1)} GPUs a pipeline stage do not divide into groups of "
        f"{EXPERT_PARALLEL} for the experts. Change one of them.",
    ),
    PIPELINE_PARALLEL.error(
        IS_SIZED & (PIPELINE_PARALLEL.typed > LAYERS + 2),
        f"{PIPELINE_PARALLEL} pipeline stages are too many for {LAYERS} layers. Use fewer.",
    ),
    TENSOR_PARALLEL.warning(
        TENSOR_PARALLEL.typed > GPUS_PER_NODE,
        f"Tensor parallel {TENSOR_PARALLEL} reaches past one node of {GPUS_PER_NODE} GPUs, which is slow. "
        "Check that the MFU allows for it.",
    ),
    *(
        split.warning(
            given(whole / split.typed) & ~is_multiple(whole, split.typed),
            f"{split.label} {split.typed} does not divide the {whole} {what} of {BASE_MODEL}, which frameworks refuse. "
            "Use a divisor.",
        )
        for split, whole, what in ((TENSOR_PARALLEL, HEADS, "heads"), (EXPERT_PARALLEL, EXPERTS, "experts"))
    ),
    GPU_COUNT.warning(
        HAS_IDLE_COPIES & _KNOWS_COPIES,
        f"{COPIES} model copies take {_SEQUENCES_AT_ONCE} sequences at once, but a step has only {SEQUENCES}. "
        "Use fewer GPUs, split the model further, or raise batch_tokens.",
    ),
    GPU_COUNT.warning(
        HAS_IDLE_COPIES & missing(ZERO_STAGE),
        f"A step of {SEQUENCES} sequences cannot feed {GPU_COUNT} GPUs, even with {MOST_GPUS_TO_A_COPY} to a model "
        "copy. Use fewer GPUs, or raise batch_tokens.",
    ),
    LAYOUT.has_no_effect(LAYOUT.typed.equals("auto") & HAS_SHAPE & missing(GPU_MEMORY_GB), without=GPU_MEMORY_GB.name),
    *(
        field.has_no_effect(_NEVER_SIZED, without="base_model, sequence_length and gpu_count")
        for field in (LAYOUT, FRAMEWORK, RECOMPUTE, SEQUENCE_PARALLEL, CHUNKED_LOSS, EXPERT_PARALLEL)
    ),
    EXPERT_PARALLEL.has_no_effect(IS_SIZED & (EXPERT_PARALLEL > 1) & missing(EXPERTS), without="a model with experts"),
    MICRO_BATCH.has_no_effect(_NEVER_SIZED & missing(SEQUENCES), without="base_model, sequence_length and gpu_count"),
)
