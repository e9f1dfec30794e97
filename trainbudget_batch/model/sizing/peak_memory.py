"""The memory of the fullest GPU at its peak. scripts/fit_memory.py fits the constants on these same formulas."""

from trainbudget_batch.formula.tree import Node, Term, ceil, first_of, floor, given, larger, smaller, when
from trainbudget_batch.model.fields import Result, Step, Topic
from trainbudget_batch.model.gpus.hardware import GPU_COUNT, GPU_MEMORY_GB, from_catalog
from trainbudget_batch.model.sizing.activations import BACKWARD_BYTES, LOSS_BYTES, SAVED_BYTES
from trainbudget_batch.model.sizing.layout import HAS_LAYOUT, MICRO_BATCHES, framework_constant
from trainbudget_batch.model.sizing.layout_inputs import (
    CONTEXT_PARALLEL,
    EXPERT_PARALLEL,
    MICRO_BATCH,
    OPTIMIZER_BYTES,
    PIPELINE_PARALLEL,
    TENSOR_PARALLEL,
    ZERO_STAGE,
)
from trainbudget_batch.model.sizing.shape import (
    EMBEDDING_B,
    EXPERT_LAYERS,
    EXPERTS_B,
    FFN_WIDTH,
    HEADS,
    IS_TIED,
    LAYER_B,
    VOCAB_SIZE,
    memory_step,
)
from trainbudget_batch.model.work.adapters import FROZEN_GB, TRAINED_PARAMETERS_B
from trainbudget_batch.model.work.workload import BILLION, HIDDEN_SIZE, LAYERS, PARAMETERS_B, SEQUENCE_LENGTH

CUDA_CONTEXT_GB = 1.5
GB_PER_GIB = 2**30 / BILLION

BUFFER_GB = framework_constant("buffer_gb", "Fixed buffers", "Fitted: workspaces and communication.", "GB")
RESERVE_PERCENT = framework_constant("reserve_percent", "Allocator's overhead", unit="%")
GRADIENT_BYTES = framework_constant("gradient_bytes", "Bytes a gradient")
COPIES_IN_STEP = framework_constant("copies_in_step", "Copies of Adam's second moment in a step")
FREES_GRADIENTS = framework_constant("frees_gradients", "Frees gradients between steps")
BALANCES_STAGES = framework_constant("balances_stages", "Splits stages by their compute")

_TP, _PP = TENSOR_PARALLEL, PIPELINE_PARALLEL
_TOKENS_B = when(HAS_LAYOUT, MICRO_BATCH * SEQUENCE_LENGTH / CONTEXT_PARALLEL / BILLION)

HEAD_AS_LAYERS = memory_step(
    "head_as_layers",
    "Layers that the output counts as",
    BALANCES_STAGES * VOCAB_SIZE / (4 * HIDDEN_SIZE + 3 * FFN_WIDTH),
    "Where the framework splits pipeline stages by their compute.",
)
_STAGE_SIZE = (LAYERS + HEAD_AS_LAYERS) / _PP
_SHARDS = GPU_COUNT / (_TP * _PP)
# Where there are too few GPUs to split each expert too, the experts' GPUs are taken from tensor parallelism.
_EXPERT_SPLIT = smaller(_TP * EXPERT_PARALLEL, GPU_COUNT / _PP)
TRAINED_SHARE = memory_step(
    "trained_share", "Share that is trained", TRAINED_PARAMETERS_B / PARAMETERS_B, "The rest has no gradients."
)
WEIGHT_BYTES = memory_step(
    "weight_bytes", "Bytes a weight", 2 * TRAINED_SHARE + FROZEN_GB / PARAMETERS_B, "With any frozen copy."
)
_IS_SHARDED = (ZERO_STAGE > 0) & (_SHARDS > 1)
_HAS_GRADIENTS = ~(FREES_GRADIENTS.equals(1) & (MICRO_BATCHES <= 1))


def _stage(which: str, layers: Node, embeddings: Term, in_flight: Term, loss_bytes: Term) -> tuple[Step, ...]:
    def step(name: str, label: str, formula: Node, meaning: str, unit: str = "") -> Step:
        return memory_step(f"{which}_stage_{name}", f"{which.capitalize()} stage: {label}", formula, meaning, unit)

    count = step("layers", "layers", layers, "Of the pipeline.")
    dense = (count * LAYER_B + embeddings * EMBEDDING_B) / _TP
    experts = EXPERTS_B * smaller(1, count / larger(1, EXPERT_LAYERS))
    activations = _TOKENS_B * (in_flight * count * SAVED_BYTES + larger(loss_bytes, BACKWARD_BYTES))
    return (
        count,
        step("held_b", "parameters", dense + experts / _EXPERT_SPLIT, "That one GPU works with.", "B"),
        step("shard_b", "shard", (dense + experts / _TP) / _SHARDS, "One GPU's share of what ZeRO shares out.", "B"),
        step("activation_gb", "activations", activations, "On one GPU.", "GB"),
    )


def _state(held: Node, shard: Node) -> tuple[Node, Node, Node]:
    """Weights, gradients and optimizer, in GB."""
    return (
        WEIGHT_BYTES * when(ZERO_STAGE >= 3, shard, held),
        GRADIENT_BYTES * TRAINED_SHARE * when(ZERO_STAGE >= 2, shard, held),
        OPTIMIZER_BYTES * TRAINED_SHARE * when(ZERO_STAGE >= 1, shard, held),
    )


_IS_WHOLE = _PP.equals(1)
FIRST_LAYERS, FIRST_HELD_B, FIRST_SHARD_B, FIRST_ACTIVATION_GB = _stage(
    "first", smaller(LAYERS, ceil(_STAGE_SIZE)), 1, smaller(_PP, first_of(ceil(MICRO_BATCHES), _PP)), 0
)
LAST_LAYERS, LAST_HELD_B, LAST_SHARD_B, LAST_ACTIVATION_GB = _stage(
    "last", larger(0, floor(_STAGE_SIZE - HEAD_AS_LAYERS)), when(_IS_WHOLE & ~IS_TIED, 2, 1), 1, LOSS_BYTES
)
FIRST_IS_FULLEST = memory_step(
    "first_stage_is_fullest",
    "First stage is the fullest",
    ~_IS_WHOLE
    & (
        sum(_state(FIRST_HELD_B, FIRST_SHARD_B), FIRST_ACTIVATION_GB)
        > sum(_state(LAST_HELD_B, LAST_SHARD_B), LAST_ACTIVATION_GB)
    ),
    "The first pipeline stage keeps several micro-batches, and the last one has the logits.",
)


def _of_fullest(first: Node, last: Node) -> Node:
    return when(HAS_LAYOUT, when(FIRST_IS_FULLEST, first, last))


_WEIGHTS, _GRADIENTS, _OPTIMIZER = _state(
    _of_fullest(FIRST_HELD_B, LAST_HELD_B), _of_fullest(FIRST_SHARD_B, LAST_SHARD_B)
)
WEIGHTS_GB = memory_step("weights_gb", "Weights", _WEIGHTS, "On the fullest GPU.", "GB")
GRADIENTS_GB = memory_step("gradients_gb", "Gradients", _GRADIENTS, "On the fullest GPU.", "GB")
OPTIMIZER_GB = memory_step("optimizer_gb", "Optimizer", _OPTIMIZER, "On the fullest GPU.", "GB")
ACTIVATION_GB = Result(
    "activation_gb",
    label="Activations",
    topic=Topic.MEMORY,
    formula=_of_fullest(FIRST_ACTIVATION_GB, LAST_ACTIVATION_GB),
    meaning="On the fullest GPU, logits included.",
    unit="GB",
)
_WHOLE_LAYER_B = LAYER_B / _TP + EXPERTS_B / larger(1, EXPERT_LAYERS) / _EXPERT_SPLIT
GATHERED_GB = memory_step(
    "gathered_gb",
    "Gathered weights",
    when((ZERO_STAGE >= 3) & _IS_SHARDED, 2 * (1 + TRAINED_SHARE) * (2 * _WHOLE_LAYER_B + EMBEDDING_B / _TP), 0),
    "ZeRO stage 3 holds two whole layers and the embeddings, with their gradients.",
    "GB",
)
_IN_BACKWARD_PASS = when(_HAS_GRADIENTS, GRADIENTS_GB, 0) + ACTIVATION_GB + GATHERED_GB + BUFFER_GB
# Half of the optimizer, and at most 4 bytes: beyond 8, the rest is a master copy of the weights.
_SECOND_MOMENT_GB = OPTIMIZER_GB * 4 / larger(8, OPTIMIZER_BYTES)
ALLOCATED_GB = Result(
    "allocated_gb",
    label="Allocated memory",
    topic=Topic.MEMORY,
    formula=WEIGHTS_GB + OPTIMIZER_GB + larger(_IN_BACKWARD_PASS, GRADIENTS_GB + COPIES_IN_STEP * _SECOND_MOMENT_GB),
    meaning="That GPU's tensors at the peak, as torch.cuda.max_memory_allocated reports: in the backward pass, "
    "or in the optimizer's step.",
    unit="GB",
)
PEAK_MEMORY_GB = Result(
    "peak_memory_gb",
    label="Peak memory",
    topic=Topic.MEMORY,
    formula=ALLOCATED_GB * (1 + RESERVE_PERCENT / 100)
    + when(FIRST_IS_FULLEST, 0, _TOKENS_B * smaller(LOSS_BYTES, BACKWARD_BYTES)),
    meaning="With the allocator's reserve, which keeps the blocks of both the logits and the layer at work. "
    "It needs base_model, sequence_length and gpu_count.",
    unit="GB",
)
GRADIENTS_AND_BUFFERS_GB = memory_step(
    "gradients_and_buffers_gb",
    "Gradients and buffers",
    ALLOCATED_GB - WEIGHTS_GB - OPTIMIZER_GB - ACTIVATION_GB,
    "The rest of the tensors at the peak.",
    "GB",
)
RESERVE_GB = memory_step("reserve_gb", "Allocator's reserve", PEAK_MEMORY_GB - ALLOCATED_GB, "Held, but free.", "GB")
PARTS = (WEIGHTS_GB, OPTIMIZER_GB, GRADIENTS_AND_BUFFERS_GB, ACTIVATION_GB, RESERVE_GB)
# A typed size that is not the catalog's is used as it is.
_SHARE_BESIDE_ECC = first_of(
    when(GPU_MEMORY_GB.equals(from_catalog("memory_gb")), 1 - from_catalog("ecc_percent") / 100), 1
)
USABLE_MEMORY_GB = memory_step(
    "usable_memory_gb",
    "Usable memory",
    when(given(HEADS), GPU_MEMORY_GB * GB_PER_GIB * _SHARE_BESIDE_ECC - CUDA_CONTEXT_GB),
    'An "80 GB" card holds about 80 GiB. The CUDA context takes some, and on cards such as the L40S so does ECC.',
    "GB",
)
