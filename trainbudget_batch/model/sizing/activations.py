"""The bytes that a token takes in one layer, and in the loss."""

from trainbudget_batch.formula.tree import first_of, when
from trainbudget_batch.model.sizing.layout import framework_constant
from trainbudget_batch.model.sizing.layout_inputs import CHUNKED_LOSS, RECOMPUTE, SEQUENCE_PARALLEL, TENSOR_PARALLEL
from trainbudget_batch.model.sizing.shape import (
    ACTIVE_EXPERTS,
    EXPERT_LAYERS,
    FFN_WIDTH,
    HEAD_SIZE,
    HEADS,
    IS_GATED,
    KV_HEADS,
    VOCAB_SIZE,
    memory_step,
)
from trainbudget_batch.model.work.workload import HIDDEN_SIZE, LAYERS

_BACKWARD_SHARE = 1 / 3
"""The gradients of a layer's activations that are alive at once, as a share of those activations."""
_TP = TENSOR_PARALLEL

ACTIVATION_SCALE = framework_constant(
    "activation_scale", "Activation scale", "Fitted to the framework's measured peaks."
)
LOGIT_BYTES = framework_constant("logit_bytes", "Bytes a logit", "Fitted: the loss keeps several copies, some in fp32.")
SELECTIVE_SHARE = framework_constant("selective_share", "Share that selective recomputation keeps")
FFN_COPIES = framework_constant("ffn_copies", "Tensors of a gated feed-forward block", "3 where it is fused.")

_FFN_TENSORS = when(IS_GATED, FFN_COPIES, 2)
SPLIT_BYTES = memory_step(
    "split_bytes",
    "Bytes that tensor parallelism splits",
    ACTIVATION_SCALE * (4 * (HEADS + KV_HEADS) * HEAD_SIZE + 2 * _FFN_TENSORS * FFN_WIDTH),
    "For a token and a layer: queries, keys, values, attention's output and the feed-forward block.",
)
RESIDUAL_BYTES = memory_step(
    "residual_bytes",
    "Bytes that sequence parallelism splits",
    ACTIVATION_SCALE * HIDDEN_SIZE * (8 + 4 * first_of(ACTIVE_EXPERTS, 0) * EXPERT_LAYERS / LAYERS),
    "For a token and a layer: what enters and leaves each norm and each routed expert.",
)
_SEQUENCE_SPLIT = when(SEQUENCE_PARALLEL.equals("yes"), _TP, 1)
LAYER_BYTES = memory_step(
    "layer_bytes",
    "Activation bytes of a layer",
    SPLIT_BYTES / _TP + RESIDUAL_BYTES / _SEQUENCE_SPLIT,
    "For a token on one GPU, with flash attention.",
)
SAVED_BYTES = memory_step(
    "saved_bytes",
    "Bytes saved for the backward pass",
    when(
        RECOMPUTE.equals("full"),
        2 * HIDDEN_SIZE / _SEQUENCE_SPLIT,
        LAYER_BYTES * when(RECOMPUTE.equals("selective"), SELECTIVE_SHARE, 1),
    ),
    "For a token and a layer. Full recomputation saves only the layer's input.",
)
BACKWARD_BYTES = memory_step(
    "backward_bytes",
    "Bytes of the layer at work",
    (1 + _BACKWARD_SHARE) * LAYER_BYTES - SAVED_BYTES,
    "For a token: what the backward pass recomputes, and its gradients.",
)
LOSS_BYTES = memory_step(
    "loss_bytes",
    "Bytes of the logits",
    when(CHUNKED_LOSS.equals("yes"), 0, LOGIT_BYTES * VOCAB_SIZE / _TP),
    "For a token. A chunked loss never holds them all.",
)
