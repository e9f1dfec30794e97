"""The FLOPs that a run takes, for its weights and for attention."""

from trainbudget_batch.formula.tree import Node, Type, first_of, missing, smaller, when
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Result, Step, Topic
from trainbudget_batch.model.rules import error
from trainbudget_batch.model.sizing.base_model import from_model
from trainbudget_batch.model.work.methods import FLOPS_PER_PARAMETER, by_method
from trainbudget_batch.model.work.workload import (
    ACTIVE_PARAMETERS_B,
    BILLION,
    FLOP_CONVENTION,
    HIDDEN_SIZE,
    IS_MOE,
    LAYERS,
    PARAMETERS_B,
    RUNS,
    SECONDS_PER_DAY,
    SEQUENCE_LENGTH,
    TOKENS_B,
)

WORKING_PARAMETERS_B = Step(
    "working_parameters_b",
    label="Parameters at work",
    topic=Topic.COMPUTE,
    formula=when(IS_MOE, ACTIVE_PARAMETERS_B, PARAMETERS_B),
    meaning="A mixture of experts is calculated on its active parameters.",
    display=Display.EXACT,
    unit="B",
)
COUNTS_ATTENTION = FLOP_CONVENTION.equals("causal") | FLOP_CONVENTION.equals("palm")
ATTENTION_WIDTH = Step(
    "attention_width",
    label="Attention width",
    topic=Topic.COMPUTE,
    formula=HIDDEN_SIZE * first_of(from_model("heads") * from_model("head_size") / from_model("hidden_size"), 1),
    meaning="The base model's heads × head size, or else the hidden size.",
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
ATTENDED_TOKENS = Step(
    "attended_tokens",
    label="Tokens that a token attends to",
    topic=Topic.COMPUTE,
    formula=when(
        FLOP_CONVENTION.equals("palm"),
        _mean_of_layers(_WINDOW, SEQUENCE_LENGTH),
        _mean_of_layers(_CAUSAL_WINDOW, SEQUENCE_LENGTH / 2),
    ),
    meaning="The mean over the layers. palm counts the whole sequence or sliding window, and causal only the tokens "
    "that the mask lets through.",
)


def attention_flops(layers_times_width: Node) -> Node:
    return 2 * by_method("attention_flops") * layers_times_width * ATTENDED_TOKENS


ATTENTION_FLOPS = Step(
    "attention_flops",
    label="Attention FLOPs per token",
    topic=Topic.COMPUTE,
    formula=when(COUNTS_ATTENTION, attention_flops(LAYERS * ATTENTION_WIDTH)),
    meaning="Queries times keys, and scores times values, in every layer.",
    display=Display.FLOPS,
)
WEIGHT_FLOPS_PER_TOKEN = FLOPS_PER_PARAMETER * WORKING_PARAMETERS_B * BILLION
FLOPS_PER_TOKEN = WEIGHT_FLOPS_PER_TOKEN + first_of(ATTENTION_FLOPS, 0)

FLOPS = Result(
    "flops",
    label="FLOPs",
    topic=Topic.COMPUTE,
    formula=FLOPS_PER_TOKEN * TOKENS_B * BILLION,
    meaning="For each parameter and token, two forward and four backward: six in pre-training.",
    display=Display.FLOPS,
)
PF_DAYS = Result(
    "pf_days",
    label="Petaflop-days",
    topic=Topic.COMPUTE,
    formula=FLOPS / 1e15 / SECONDS_PER_DAY,
    meaning="A day at 1e15 FLOP/s is one.",
)
TOTAL_FLOPS = Result(
    "total_flops",
    label="Total FLOPs",
    topic=Topic.COMPUTE,
    formula=RUNS * FLOPS,
    meaning="Of all runs.",
    display=Display.FLOPS,
    summed="any",
)

RULES = (
    *(
        error(
            size,
            COUNTS_ATTENTION & missing(size),
            f"The {{}} convention needs {size.name}. Give it, or use 6nd.",
            FLOP_CONVENTION,
        )
        for size in (LAYERS, HIDDEN_SIZE, SEQUENCE_LENGTH)
    ),
)
