"""What is trained, and the FLOPs that it takes."""

from trainbudget_batch.formula.tree import Node, Type, any_of, first_of, given, missing, smaller, when
from trainbudget_batch.model import units
from trainbudget_batch.model.base_model import BASE_MODEL, from_model
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import JUST_ABOVE_ZERO, Choice, Number, Result, Step, Text, Topic
from trainbudget_batch.model.methods import (
    FLOPS_PER_PARAMETER,
    IS_PRETRAINING,
    METHOD,
    METHOD_NAME,
    PRETRAIN,
    by_method,
)
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.rules import error

BILLION = 1e9
SECONDS_PER_DAY = 86_400
REFERENCE_TOKENS_PER_PARAMETER = 20

NAME = Text(
    "name",
    label="Name",
    topic=Topic.WORKLOAD,
    meaning="Made from the scenario's values if blank. A repeated name is numbered.",
    headers="scenario|scenario name|run|run name|job|job name|experiment|option|case|model name|model",
)
ARCHITECTURE = Choice(
    "architecture",
    label="Architecture",
    topic=Topic.WORKLOAD,
    meaning="If blank, moe where active parameters are given and below the total, else dense.",
    choices={"dense": "", "moe": "mixture of experts|sparse"},
    headers="arch|dense or moe|dense/moe",
)
PARAMETERS_B = Number(
    "parameters_b",
    label="Parameters",
    topic=Topic.WORKLOAD,
    meaning="All of the model's parameters. Optional for a mixture of experts.",
    low=0.001,
    high=100_000,
    quantity=units.BILLIONS,
    naming="{}B",
    headers="model size|size|total parameters|parameters total|model parameters|parameters count|count parameters"
    "|nparams",
)
ACTIVE_PARAMETERS_B = Number(
    "active_parameters_b",
    label="Active parameters",
    topic=Topic.WORKLOAD,
    meaning="What a token passes through in a mixture of experts, shared and attention weights included.",
    low=0.001,
    high=100_000,
    quantity=units.BILLIONS,
    naming="{}B active",
    headers="activated parameters|parameters active|active size",
)
TOKENS_B = Number(
    "tokens_b",
    label="Tokens",
    topic=Topic.WORKLOAD,
    meaning="Tokens trained on, repeats included. budget takes as many as the scenario's budget buys.",
    low=0.001,
    high=10_000_000,
    quantity=units.BILLIONS,
    keyword="budget",
    naming="{}B tokens",
    headers="training tokens|train tokens|total tokens|tokens count|count tokens|tokens budget|tokens trained"
    "|tokens seen",
)
TOKENS_PER_PARAMETER = Number(
    "tokens_per_parameter",
    label="Tokens per parameter",
    topic=Topic.REFERENCE,
    meaning="For dense pre-training. It may be typed instead of tokens_b.",
    low=JUST_ABOVE_ZERO,
    high=1e10,
    display=Display.AMOUNT,
    naming="{} tokens a parameter",
    reads_as_result=True,
    headers="tpp|tokens parameter ratio",
)
RUNS = Number(
    "runs",
    label="Runs",
    topic=Topic.WORKLOAD,
    meaning="How many such runs, as in a sweep. 1 if blank.",
    low=1,
    high=1_000_000,
    display=Display.WHOLE,
    default=1,
    naming="{} runs",
    headers="count runs|run count",
)
FIXED_GPU_HOURS = Number(
    "fixed_gpu_hours",
    label="Fixed GPU-hours",
    topic=Topic.WORKLOAD,
    meaning="Work with no model, such as data preparation or evaluation. It needs no parameters, tokens, MFU or "
    "GPU count. With a count on its own row, it is scheduled.",
    low=0,
    high=1e12,
    quantity=units.GPU_HOURS,
    naming="{} fixed GPU-hours",
    headers="fixed hours",
)
DURATION_DAYS = Number(
    "duration_days",
    label="Duration",
    topic=Topic.WORKLOAD,
    meaning="Instead of fixed_gpu_hours: a reservation of gpu_count GPUs for this long.",
    low=0.001,
    high=3_650,
    quantity=units.DAYS,
    naming="for {} days",
)
FIXED_COST = Number(
    "fixed_cost",
    label="Fixed cost",
    topic=Topic.COST,
    meaning="Money for a data licence, annotation or API judges. Once a row, with no contingency or discount. "
    "Alone on a row, it needs no GPU, price or tokens.",
    low=0,
    high=1e13,
    quantity=units.MONEY,
    display=Display.MONEY,
    naming="fixed cost {}",
    headers="fixed costs|flat fee",
)
FLOP_CONVENTION = Choice(
    "flop_convention",
    label="FLOP convention",
    topic=Topic.WORKLOAD,
    meaning="The FLOP count that the MFU was measured against. causal and palm add attention; 6nd if blank.",
    choices={"6nd": "", "causal": "", "palm": ""},
)
LAYERS = Number(
    "layers",
    label="Layers",
    topic=Topic.WORKLOAD,
    meaning="For the attention FLOPs.",
    low=1,
    high=10_000,
    display=Display.WHOLE,
    naming="{} layers",
    headers="count layers|layer count",
)
HIDDEN_SIZE = Number(
    "hidden_size",
    label="Hidden size",
    topic=Topic.WORKLOAD,
    meaning="For the attention FLOPs.",
    low=1,
    high=1_000_000,
    display=Display.WHOLE,
    naming="width {}",
    headers="hidden dim|hidden dimension|d model",
)
SEQUENCE_LENGTH = Number(
    "sequence_length",
    label="Sequence length",
    topic=Topic.WORKLOAD,
    meaning="In tokens. For the attention FLOPs, the MFU forecast and the peak memory.",
    low=1,
    high=100_000_000,
    quantity=units.LENGTH,
    display=Display.WHOLE,
    naming="sequence {}",
    headers="context length",
)
BATCH_TOKENS = Number(
    "batch_tokens",
    label="Tokens per step",
    topic=Topic.WORKLOAD,
    meaning="The global batch, in tokens.",
    low=1,
    high=1e12,
    quantity=units.TOKENS,
    display=Display.WHOLE,
    naming="batch {}",
    headers="batch size tokens|global batch tokens|tokens per batch",
)

IS_RESERVATION = given(DURATION_DAYS.typed)
IS_FIXED = given(FIXED_GPU_HOURS.typed) | IS_RESERVATION
_NAMES_A_MODEL = any_of(*(given(each.typed) for each in (PARAMETERS_B, ACTIVE_PARAMETERS_B, BASE_MODEL)))
IS_MONEY_ONLY = given(FIXED_COST.typed) & ~IS_FIXED & ~_NAMES_A_MODEL
HAS_MODEL = ~IS_FIXED & ~IS_MONEY_ONLY


def for_models(formula: Node) -> Node:
    return when(HAS_MODEL, formula)


_TOTAL = first_of(PARAMETERS_B.typed, from_model("parameters_b"))
_ACTIVE = first_of(
    ACTIVE_PARAMETERS_B.typed, when(~ARCHITECTURE.typed.equals("dense"), from_model("active_parameters_b"))
)
LAYERS.used_as(first_of(LAYERS.typed, for_models(from_model("layers"))))
HIDDEN_SIZE.used_as(first_of(HIDDEN_SIZE.typed, for_models(from_model("hidden_size"))))
GIVEN_BY_BASE_MODEL = (ARCHITECTURE, PARAMETERS_B, ACTIVE_PARAMETERS_B, LAYERS, HIDDEN_SIZE)
"""A scenario's own base_model beats a default for any of these."""
ARCHITECTURE.used_as(
    for_models(first_of(ARCHITECTURE.typed, when(given(_ACTIVE) & ~(_ACTIVE >= _TOTAL), "moe", "dense")))
)
IS_DENSE = ARCHITECTURE.equals("dense")
IS_MOE = ARCHITECTURE.equals("moe")

HAS_REFERENCE = IS_DENSE & IS_PRETRAINING
METHOD.used_as(first_of(METHOD.typed, when(~METHOD.absent & HAS_MODEL, PRETRAIN)))

_TOKENS_FROM_RATIO = when(HAS_REFERENCE, TOKENS_PER_PARAMETER.typed * PARAMETERS_B)
PARAMETERS_B.used_as(for_models(_TOTAL))
ACTIVE_PARAMETERS_B.used_as(when(IS_MOE, _ACTIVE))
TOKENS = OneOf(
    TOKENS_B,
    {TOKENS_PER_PARAMETER: _TOKENS_FROM_RATIO},
    excludes=(FIXED_GPU_HOURS, DURATION_DAYS),
    applies=HAS_MODEL,
    if_missing="Tokens are missing. Give tokens_b in billions, as in 140, or tokens_per_parameter, examples or steps.",
)
TOKENS_PER_PARAMETER.used_as(when(HAS_REFERENCE, TOKENS_B / PARAMETERS_B))
FLOP_CONVENTION.used_as(for_models(first_of(FLOP_CONVENTION.typed, "6nd")))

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
REFERENCE_TOKENS_B = Result(
    "reference_tokens_b",
    label="Reference tokens",
    topic=Topic.REFERENCE,
    formula=when(HAS_REFERENCE, REFERENCE_TOKENS_PER_PARAMETER * PARAMETERS_B),
    meaning="20 tokens a parameter: a guide for dense pre-training, and no quality target.",
    unit="B",
)
REFERENCE_MULTIPLE = Result(
    "reference_multiple",
    label="Multiple of reference",
    topic=Topic.REFERENCE,
    formula=TOKENS_B / REFERENCE_TOKENS_B,
    meaning="Above 1, the model trains for longer than the guide.",
)

CAUSES = (
    (ACTIVE_PARAMETERS_B, PARAMETERS_B, ARCHITECTURE, BASE_MODEL),
    (FLOP_CONVENTION, LAYERS, HIDDEN_SIZE, SEQUENCE_LENGTH),
)
DEFAULT_ONLY_FOR = ((TOKENS_PER_PARAMETER, (PRETRAIN,)),)
_RATIO = TOKENS_PER_PARAMETER.typed
RULES = (
    error(
        PARAMETERS_B,
        IS_DENSE & missing(_TOTAL) & missing(BASE_MODEL),
        "Parameters are missing. Give parameters_b in billions, as in 7, or a base_model.",
    ),
    error(
        ACTIVE_PARAMETERS_B,
        IS_MOE & missing(_ACTIVE),
        "A mixture of experts is calculated on its active parameters. Give active_parameters_b.",
    ),
    error(
        ACTIVE_PARAMETERS_B,
        HAS_MODEL & (_ACTIVE > _TOTAL),
        "Active parameters ({}B) are above the total ({}B). Check whether the two are swapped.",
        _ACTIVE,
        _TOTAL,
    ),
    error(
        ACTIVE_PARAMETERS_B,
        IS_DENSE & (_ACTIVE < _TOTAL),
        "A dense model uses all of its {}B parameters, but only {}B are given as active. "
        "Write moe as the architecture, or take active_parameters_b out.",
        _TOTAL,
        _ACTIVE,
    ),
    error(
        TOKENS_PER_PARAMETER,
        HAS_MODEL & ~IS_PRETRAINING & given(_RATIO),
        "tokens_per_parameter is for pre-training. For {}, give tokens_b, examples or steps.",
        METHOD_NAME,
    ),
    error(
        TOKENS_PER_PARAMETER,
        IS_PRETRAINING & IS_MOE & given(_RATIO),
        "tokens_per_parameter is for dense models. Give tokens_b for a mixture of experts.",
    ),
    error(
        TOKENS_PER_PARAMETER,
        missing(TOKENS_B.typed) & ((_TOKENS_FROM_RATIO < TOKENS_B.low) | (_TOKENS_FROM_RATIO > TOKENS_B.high)),
        f"That makes {{}}B tokens. Change it so that the tokens are {TOKENS_B.accepts}.",
        _TOKENS_FROM_RATIO,
    ),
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
