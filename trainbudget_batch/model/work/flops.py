"""The FLOPs that a run takes, for its weights and for attention."""

from trainbudget_batch.formula.tree import Node, Type, first_of, missing, smaller, when
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Topic
from trainbudget_batch.model.sizing.base_model import from_model
from trainbudget_batch.model.work import workload
from trainbudget_batch.model.work.methods import FLOPS_PER_PARAMETER, by_method
from trainbudget_batch.model.work.workload import BILLION, FLOP_CONVENTION, HIDDEN_SIZE, LAYERS, SEQUENCE_LENGTH

WORKING_PARAMETERS_B = Topic.COMPUTE.step(
    "working_parameters_b",
    "A token passes through these: all of a dense model, or the active parameters of a mixture of experts.",
    when(workload.IS_MOE, workload.ACTIVE_PARAMETERS_B, workload.PARAMETERS_B),
    label="Parameters at work",
    display=Display.EXACT,
)
COUNTS_ATTENTION = FLOP_CONVENTION.equals("causal") | FLOP_CONVENTION.equals("palm")
ATTENTION_WIDTH = Topic.COMPUTE.step(
    "attention_width",
    "This is the base model's heads times its head size, or else the hidden size.",
    HIDDEN_SIZE * first_of(from_model("heads") * from_model("head_size") / from_model("hidden_size"), 1),
    display=Display.EXACT,
)
_WINDOW = smaller(from_model("sliding_window"), SEQUENCE_LENGTH)
_SHARE_WITH_WINDOW = first_of(from_model("window_layers") / from_model("layers"), 1)


def _mean_of_layers(in_window: Node, in_sequence: Node) -> Node:
    return first_of(_SHARE_WITH_WINDOW * in_window + (1 - _SHARE_WITH_WINDOW) * in_sequence, in_sequence)


# Only the first tokens of a sequence see less than a whole sliding window. In a chunk, the mean token sees half.
_CAUSAL_WINDOW = when(
    from_model("chunked_attention", Type.TEXT).equals("yes"), _WINDOW / 2, _WINDOW * (1 - _WINDOW / SEQUENCE_LENGTH / 2)
)
ATTENDED_TOKENS = Topic.COMPUTE.step(
    "attended_tokens",
    "This is the mean over the layers. "
    "palm counts the whole sequence or sliding window, and causal only the tokens that the mask lets through.",
    when(
        FLOP_CONVENTION.equals("palm"),
        _mean_of_layers(_WINDOW, SEQUENCE_LENGTH),
        _mean_of_layers(_CAUSAL_WINDOW, SEQUENCE_LENGTH / 2),
    ),
    label="Tokens that a token attends to",
)


def attention_flops(layers_times_width: Node) -> Node:
    return 2 * by_method("attention_flops") * layers_times_width * ATTENDED_TOKENS


ATTENTION_FLOPS = Topic.COMPUTE.step(
    "attention_flops",
    "Every layer multiplies queries by keys, and scores by values.",
    when(COUNTS_ATTENTION, attention_flops(LAYERS * ATTENTION_WIDTH)),
    label="Attention FLOPs per token",
)
WEIGHT_FLOPS_PER_TOKEN = FLOPS_PER_PARAMETER * WORKING_PARAMETERS_B * BILLION
FLOPS_PER_TOKEN = WEIGHT_FLOPS_PER_TOKEN + first_of(ATTENTION_FLOPS, 0)

FLOPS = Topic.COMPUTE.result(
    "flops",
    "One run takes this many FLOPs: in pre-training, six for each parameter and token.",
    FLOPS_PER_TOKEN * workload.TOKENS_B * BILLION,
)
PF_DAYS = Topic.COMPUTE.result(
    "pf_days",
    "One run would take this many days at 1e15 FLOP/s.",
    FLOPS / 1e15 / workload.SECONDS_PER_DAY,
    label="Petaflop-days",
)
TOTAL_FLOPS = Topic.COMPUTE.result(
    "total_flops", "All of the row's runs take this many FLOPs.", workload.RUNS * FLOPS, summed="any"
)

_ASKS = f"The {FLOP_CONVENTION} convention needs"
RULES = tuple(
    size.error(COUNTS_ATTENTION & missing(size), f"{_ASKS} {size.name}. Give it, or use 6nd.")
    for size in (LAYERS, HIDDEN_SIZE, SEQUENCE_LENGTH)
)
