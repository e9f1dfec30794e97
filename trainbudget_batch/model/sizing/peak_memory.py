"""The memory of the fullest GPU at its peak. scripts/fit_memory.py fits the constants on these same formulas."""

from trainbudget_batch.formula.tree import Node, Term, ceil, first_of, floor, given, larger, smaller, when
from trainbudget_batch.model.fields import Step, Topic
from trainbudget_batch.model.gpus.hardware import GPU_COUNT, GPU_MEMORY_GB, from_catalog
from trainbudget_batch.model.sizing import layout, shape
from trainbudget_batch.model.sizing.layout import HAS_LAYOUT, MICRO_BATCHES, OPTIMIZER_BYTES, RECOMPUTE, ZERO_STAGE
from trainbudget_batch.model.sizing.shape import EXPERT_LAYERS, memory_step
from trainbudget_batch.model.work.adapters import FROZEN_GB, TRAINED_PARAMETERS_B
from trainbudget_batch.model.work.workload import BILLION, HIDDEN_SIZE, LAYERS, PARAMETERS_B, SEQUENCE_LENGTH

CUDA_CONTEXT_GB = 1.5
GB_PER_GIB = 2**30 / BILLION
_BACKWARD_SHARE = 1 / 3
"""The gradients of a layer's activations that are alive at once, as a share of those activations."""
_TP, _PP = layout.TENSOR_PARALLEL, layout.PIPELINE_PARALLEL


def _constant(column: str, label: str, meaning: str = "The framework sets this.") -> Step:
    return memory_step(f"framework_{column}", label, layout.of_framework(column), meaning)


ACTIVATION_SCALE = _constant("activation_scale", "Activation scale", "This factor is fitted to measured peaks.")
LOGIT_BYTES = _constant("logit_bytes", "Bytes a logit", "The loss keeps several copies, some in fp32. It is fitted.")
SELECTIVE_SHARE = _constant("selective_share", "Share that selective recomputation keeps")
FFN_COPIES = _constant("ffn_copies", "Tensors of a gated feed-forward block", "A fused block keeps 3 tensors.")
BUFFER_GB = _constant("buffer_gb", "Fixed buffers", "Workspaces and communication take this much. It is fitted.")
RESERVE_PERCENT = _constant("reserve_percent", "Allocator's overhead")
GRADIENT_BYTES = _constant("gradient_bytes", "Bytes a gradient")
COPIES_IN_STEP = _constant("copies_in_step", "Copies of Adam's second moment in a step")
FREES_GRADIENTS = _constant("frees_gradients", "Frees gradients between steps")
BALANCES_STAGES = _constant("balances_stages", "Splits stages by their compute")

_FFN_TENSORS = when(shape.IS_GATED, FFN_COPIES, 2)
SPLIT_BYTES = memory_step(
    "split_bytes",
    "Bytes that tensor parallelism splits",
    ACTIVATION_SCALE * (4 * (shape.HEADS + shape.KV_HEADS) * shape.HEAD_SIZE + 2 * _FFN_TENSORS * shape.FFN_WIDTH),
    "A token takes these in a layer for queries, keys, values, attention's output and the feed-forward block.",
)
RESIDUAL_BYTES = memory_step(
    "residual_bytes",
    "Bytes that sequence parallelism splits",
    ACTIVATION_SCALE * HIDDEN_SIZE * (8 + 4 * first_of(shape.ACTIVE_EXPERTS, 0) * EXPERT_LAYERS / LAYERS),
    "A token takes these in a layer for what enters and leaves each norm and each routed expert.",
)
_SEQUENCE_SPLIT = when(layout.SEQUENCE_PARALLEL.equals("yes"), _TP, 1)
LAYER_BYTES = memory_step(
    "layer_bytes",
    "Activation bytes of a layer",
    SPLIT_BYTES / _TP + RESIDUAL_BYTES / _SEQUENCE_SPLIT,
    "A token takes these on one GPU, with flash attention.",
)
SAVED_BYTES = memory_step(
    "saved_bytes",
    "Bytes saved for the backward pass",
    when(
        RECOMPUTE.equals("full"),
        2 * HIDDEN_SIZE / _SEQUENCE_SPLIT,
        LAYER_BYTES * when(RECOMPUTE.equals("selective"), SELECTIVE_SHARE, 1),
    ),
    "A layer saves these for each token. Full recomputation saves only the layer's input.",
)
BACKWARD_BYTES = memory_step(
    "backward_bytes",
    "Bytes of the layer at work",
    (1 + _BACKWARD_SHARE) * LAYER_BYTES - SAVED_BYTES,
    "A token takes these for what the backward pass recomputes, and for its gradients.",
)
LOSS_BYTES = memory_step(
    "loss_bytes",
    "Bytes of the logits",
    when(layout.CHUNKED_LOSS.equals("yes"), 0, LOGIT_BYTES * shape.VOCAB_SIZE / _TP),
    "A token's logits take these. A chunked loss never holds them all.",
)

_TOKENS_B = when(HAS_LAYOUT, layout.MICRO_BATCH * SEQUENCE_LENGTH / layout.CONTEXT_PARALLEL / BILLION)

HEAD_AS_LAYERS = memory_step(
    "head_as_layers",
    "Layers that the output counts as",
    BALANCES_STAGES * shape.VOCAB_SIZE / (4 * HIDDEN_SIZE + 3 * shape.FFN_WIDTH),
    "Where a framework splits pipeline stages by their compute, the output counts as this many layers.",
)
_STAGE_SIZE = (LAYERS + HEAD_AS_LAYERS) / _PP
_SHARDS = GPU_COUNT / (_TP * _PP)
# Where there are too few GPUs to split each expert too, the experts' GPUs are taken from tensor parallelism.
_EXPERT_SPLIT = smaller(_TP * layout.EXPERT_PARALLEL, GPU_COUNT / _PP)
TRAINED_SHARE = memory_step(
    "trained_share", "Share that is trained", TRAINED_PARAMETERS_B / PARAMETERS_B, "This share has gradients."
)
WEIGHT_BYTES = memory_step(
    "weight_bytes",
    "Bytes a weight",
    2 * TRAINED_SHARE + FROZEN_GB / PARAMETERS_B,
    "A weight takes these, with any frozen copy.",
)
_IS_SHARDED = (ZERO_STAGE > 0) & (_SHARDS > 1)
_HAS_GRADIENTS = ~(FREES_GRADIENTS.equals(1) & (MICRO_BATCHES <= 1))


def _stage(which: str, layers: Node, embeddings: Term, in_flight: Term, loss_bytes: Term) -> tuple[Step, ...]:
    def step(name: str, label: str, formula: Node, meaning: str) -> Step:
        return memory_step(f"{which}_stage_{name}", f"{which.capitalize()} stage: {label}", formula, meaning)

    count = step("layers", "layers", layers, "This stage of the pipeline has these layers.")
    dense = (count * shape.LAYER_B + embeddings * shape.EMBEDDING_B) / _TP
    experts = shape.EXPERTS_B * smaller(1, count / larger(1, EXPERT_LAYERS))
    activations = _TOKENS_B * (in_flight * count * SAVED_BYTES + larger(loss_bytes, BACKWARD_BYTES))
    return (
        count,
        step("held_b", "parameters", dense + experts / _EXPERT_SPLIT, "One GPU of the stage works with these."),
        step("shard_b", "shard", (dense + experts / _TP) / _SHARDS, "One GPU holds these where ZeRO shares them out."),
        step("activation_gb", "activations", activations, "Activations take this much on one GPU of the stage."),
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
    "last", larger(0, floor(_STAGE_SIZE - HEAD_AS_LAYERS)), when(_IS_WHOLE & ~shape.IS_TIED, 2, 1), 1, LOSS_BYTES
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
WEIGHTS_GB = memory_step("weights_gb", "Weights", _WEIGHTS, "The weights take this much on the fullest GPU.")
GRADIENTS_GB = memory_step("gradients_gb", "Gradients", _GRADIENTS, "The gradients take this much on the fullest GPU.")
OPTIMIZER_GB = memory_step(
    "optimizer_gb", "Optimizer", _OPTIMIZER, "Optimizer state takes this much on the fullest GPU."
)
ACTIVATION_GB = Topic.MEMORY.result(
    "activation_gb",
    "Activations and logits take this much on the fullest GPU.",
    _of_fullest(FIRST_ACTIVATION_GB, LAST_ACTIVATION_GB),
    label="Activations",
)
_WHOLE_LAYER_B = shape.LAYER_B / _TP + shape.EXPERTS_B / larger(1, EXPERT_LAYERS) / _EXPERT_SPLIT
GATHERED_GB = memory_step(
    "gathered_gb",
    "Gathered weights",
    when((ZERO_STAGE >= 3) & _IS_SHARDED, 2 * (1 + TRAINED_SHARE) * (2 * _WHOLE_LAYER_B + shape.EMBEDDING_B / _TP), 0),
    "ZeRO stage 3 holds two whole layers and the embeddings, with their gradients.",
)
_IN_BACKWARD_PASS = when(_HAS_GRADIENTS, GRADIENTS_GB, 0) + ACTIVATION_GB + GATHERED_GB + BUFFER_GB
# Half of the optimizer, and at most 4 bytes: beyond 8, the rest is a master copy of the weights.
_SECOND_MOMENT_GB = OPTIMIZER_GB * 4 / larger(8, OPTIMIZER_BYTES)
ALLOCATED_GB = Topic.MEMORY.result(
    "allocated_gb",
    "The fullest GPU's tensors take this much at their peak, in the backward pass or the optimizer's step. "
    "torch.cuda.max_memory_allocated reports the same figure.",
    WEIGHTS_GB + OPTIMIZER_GB + larger(_IN_BACKWARD_PASS, GRADIENTS_GB + COPIES_IN_STEP * _SECOND_MOMENT_GB),
    label="Allocated memory",
)
# The reserve keeps the blocks of both the logits and the layer at work.
PEAK_MEMORY_GB = Topic.MEMORY.result(
    "peak_memory_gb",
    "The fullest GPU needs this much, with the allocator's reserve. "
    "It needs base_model, sequence_length and gpu_count.",
    ALLOCATED_GB * (1 + RESERVE_PERCENT / 100)
    + when(FIRST_IS_FULLEST, 0, _TOKENS_B * smaller(LOSS_BYTES, BACKWARD_BYTES)),
)
GRADIENTS_AND_BUFFERS_GB = memory_step(
    "gradients_and_buffers_gb",
    "Gradients and buffers",
    ALLOCATED_GB - WEIGHTS_GB - OPTIMIZER_GB - ACTIVATION_GB,
    "The other tensors take this much at the peak.",
)
RESERVE_GB = memory_step(
    "reserve_gb", "Allocator's reserve", PEAK_MEMORY_GB - ALLOCATED_GB, "The allocator keeps this much free."
)
PARTS = (WEIGHTS_GB, OPTIMIZER_GB, GRADIENTS_AND_BUFFERS_GB, ACTIVATION_GB, RESERVE_GB)
# A typed size that is not the catalog's is used as it is.
_SHARE_BESIDE_ECC = first_of(
    when(GPU_MEMORY_GB.equals(from_catalog("memory_gb")), 1 - from_catalog("ecc_percent") / 100), 1
)
USABLE_MEMORY_GB = memory_step(
    "usable_memory_gb",
    "Usable memory",
    when(given(shape.HEADS), GPU_MEMORY_GB * GB_PER_GIB * _SHARE_BESIDE_ECC - CUDA_CONTEXT_GB),
    'An "80 GB" card holds about 80 GiB. The CUDA context takes some, and on cards such as the L40S so does ECC.',
)
