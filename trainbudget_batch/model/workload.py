"""What is trained, and the FLOPs that it takes."""

from trainbudget_batch.formula.tree import Node, first_of, given, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import JUST_ABOVE_ZERO, Choice, Number, Result, Step, Text, Topic
from trainbudget_batch.model.rules import Alternatives, error, must_agree, warning

BILLION = 1e9
SECONDS_PER_DAY = 86_400
REFERENCE_TOKENS_PER_PARAMETER = 20

NAME = Text(
    "name",
    "Name",
    Topic.WORKLOAD,
    "Made from the scenario's values if blank. A repeated name is numbered.",
    headers="scenario|scenario name|run|run name|job|job name|experiment|option|case|model name|model",
)
ARCHITECTURE = Choice(
    "architecture",
    "Architecture",
    Topic.WORKLOAD,
    "If blank, moe where active parameters are given and below the total, else dense.",
    {"dense": "", "moe": "mixture of experts|sparse"},
    headers="arch|dense or moe|dense/moe",
)
PARAMETERS_B = Number(
    "parameters_b",
    "Parameters",
    Topic.WORKLOAD,
    "All of the model's parameters. Optional for a mixture of experts.",
    0.001,
    100_000,
    quantity=units.BILLIONS,
    naming="{}B",
    headers="model size|size|total parameters|parameters total|model parameters|parameters count|count parameters"
    "|nparams",
)
ACTIVE_PARAMETERS_B = Number(
    "active_parameters_b",
    "Active parameters",
    Topic.WORKLOAD,
    "What a token passes through in a mixture of experts, shared and attention weights included.",
    0.001,
    100_000,
    quantity=units.BILLIONS,
    naming="{}B active",
    headers="activated parameters|parameters active|active size",
)
TOKENS_B = Number(
    "tokens_b",
    "Tokens",
    Topic.WORKLOAD,
    "Tokens trained on, repeats included.",
    0.001,
    10_000_000,
    quantity=units.BILLIONS,
    naming="{}B tokens",
    headers="training tokens|train tokens|total tokens|tokens count|count tokens|tokens budget|tokens trained"
    "|tokens seen",
)
TOKENS_PER_PARAMETER = Number(
    "tokens_per_parameter",
    "Tokens per parameter",
    Topic.REFERENCE,
    "For a dense model. It may be typed instead of tokens_b.",
    JUST_ABOVE_ZERO,
    1e10,
    display=Display.AMOUNT,
    naming="{} tokens a parameter",
    headers="tpp|tokens parameter ratio",
)
RUNS = Number(
    "runs",
    "Runs",
    Topic.WORKLOAD,
    "How many such runs, as in a sweep. 1 if blank.",
    1,
    1_000_000,
    display=Display.WHOLE,
    default=1,
    naming="{} runs",
    headers="count runs|run count",
)
FIXED_GPU_HOURS = Number(
    "fixed_gpu_hours",
    "Fixed GPU-hours",
    Topic.WORKLOAD,
    "Work with no model, such as data preparation or evaluation. It needs no parameters, tokens, MFU or GPU count.",
    JUST_ABOVE_ZERO,
    1e12,
    quantity=units.GPU_HOURS,
    naming="{} fixed GPU-hours",
    headers="fixed hours",
)
FLOP_CONVENTION = Choice(
    "flop_convention",
    "FLOP convention",
    Topic.WORKLOAD,
    "The FLOP count that the MFU was measured against. causal and palm add attention; 6nd if blank.",
    {"6nd": "", "causal": "", "palm": ""},
)
LAYERS = Number(
    "layers",
    "Layers",
    Topic.WORKLOAD,
    "For the attention FLOPs.",
    1,
    10_000,
    display=Display.WHOLE,
    naming="{} layers",
    headers="count layers|layer count",
)
HIDDEN_SIZE = Number(
    "hidden_size",
    "Hidden size",
    Topic.WORKLOAD,
    "For the attention FLOPs.",
    1,
    1_000_000,
    display=Display.WHOLE,
    naming="width {}",
    headers="hidden dim|hidden dimension|d model",
)
SEQUENCE_LENGTH = Number(
    "sequence_length",
    "Sequence length",
    Topic.WORKLOAD,
    "In tokens. For the attention FLOPs and the MFU forecast.",
    1,
    100_000_000,
    quantity=units.LENGTH,
    display=Display.WHOLE,
    naming="sequence {}",
    headers="context length",
)
BATCH_TOKENS = Number(
    "batch_tokens",
    "Tokens per step",
    Topic.WORKLOAD,
    "The global batch, in tokens.",
    1,
    1e12,
    quantity=units.TOKENS,
    display=Display.WHOLE,
    naming="batch {}",
    headers="batch size tokens|global batch tokens|tokens per batch",
)

IS_FIXED = given(FIXED_GPU_HOURS.typed)
HAS_MODEL = ~IS_FIXED


def for_models(formula: Node) -> Node:
    return when(HAS_MODEL, formula)


_ACTIVE, _TOTAL = ACTIVE_PARAMETERS_B.typed, PARAMETERS_B.typed
ARCHITECTURE.used_as(
    for_models(first_of(ARCHITECTURE.typed, when(given(_ACTIVE) & ~(_ACTIVE >= _TOTAL), "moe", "dense")))
)
IS_DENSE = ARCHITECTURE.equals("dense")
IS_MOE = ARCHITECTURE.equals("moe")

_TOKENS_FROM_RATIO = when(IS_DENSE, TOKENS_PER_PARAMETER.typed * PARAMETERS_B)
PARAMETERS_B.used_as(for_models(_TOTAL))
ACTIVE_PARAMETERS_B.used_as(when(IS_MOE, _ACTIVE))
TOKENS_B.used_as(for_models(first_of(TOKENS_B.typed, _TOKENS_FROM_RATIO)))
TOKENS_PER_PARAMETER.used_as(when(IS_DENSE, TOKENS_B / PARAMETERS_B))
FLOP_CONVENTION.used_as(for_models(first_of(FLOP_CONVENTION.typed, "6nd")))

WORKING_PARAMETERS_B = Step(
    "working_parameters_b",
    "Parameters at work",
    Topic.COMPUTE,
    when(IS_MOE, ACTIVE_PARAMETERS_B, PARAMETERS_B),
    "A mixture of experts is calculated on its active parameters.",
    display=Display.EXACT,
    unit="B",
)
COUNTS_ATTENTION = FLOP_CONVENTION.equals("causal") | FLOP_CONVENTION.equals("palm")
ATTENTION_FLOPS = Step(
    "attention_flops",
    "Attention FLOPs per token",
    Topic.COMPUTE,
    when(COUNTS_ATTENTION, when(FLOP_CONVENTION.equals("palm"), 12, 6) * LAYERS * HIDDEN_SIZE * SEQUENCE_LENGTH),
    "A causal mask skips half of what the PaLM paper counts.",
    display=Display.FLOPS,
)
WEIGHT_FLOPS_PER_TOKEN = 6 * WORKING_PARAMETERS_B * BILLION
FLOPS_PER_TOKEN = WEIGHT_FLOPS_PER_TOKEN + first_of(ATTENTION_FLOPS, 0)

FLOPS = Result(
    "flops",
    "FLOPs",
    Topic.COMPUTE,
    FLOPS_PER_TOKEN * TOKENS_B * BILLION,
    "Six FLOPs for each parameter and token: two forward, four backward.",
    display=Display.FLOPS,
)
PF_DAYS = Result(
    "pf_days", "Petaflop-days", Topic.COMPUTE, FLOPS / 1e15 / SECONDS_PER_DAY, "A day at 1e15 FLOP/s is one."
)
TOTAL_FLOPS = Result(
    "total_flops", "Total FLOPs", Topic.COMPUTE, RUNS * FLOPS, "Of all runs.", display=Display.FLOPS, summed="any"
)
REFERENCE_TOKENS_B = Result(
    "reference_tokens_b",
    "Reference tokens",
    Topic.REFERENCE,
    when(IS_DENSE, REFERENCE_TOKENS_PER_PARAMETER * PARAMETERS_B),
    "20 tokens a parameter: a guide for dense models, and no quality target.",
    unit="B",
)
REFERENCE_MULTIPLE = Result(
    "reference_multiple",
    "Multiple of reference",
    Topic.REFERENCE,
    TOKENS_B / REFERENCE_TOKENS_B,
    "Above 1, the model trains for longer than the guide.",
)

ALTERNATIVES = (
    Alternatives((TOKENS_B, TOKENS_PER_PARAMETER)),
    Alternatives((FIXED_GPU_HOURS, TOKENS_B, TOKENS_PER_PARAMETER), only_defaults=True),
)
_RATIO = TOKENS_PER_PARAMETER.typed
RULES = (
    error(PARAMETERS_B, IS_DENSE & missing(_TOTAL), "Parameters are missing. Give parameters_b in billions, as in 7."),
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
    warning(
        ACTIVE_PARAMETERS_B,
        IS_DENSE & (_ACTIVE < _TOTAL),
        "The model is dense, so all {}B parameters count, not the {}B active ones. If it has experts, write moe.",
        _TOTAL,
        _ACTIVE,
    ),
    error(
        TOKENS_B,
        HAS_MODEL & missing(TOKENS_B.typed) & missing(_RATIO),
        "Tokens are missing. Give tokens_b in billions, as in 140, or tokens_per_parameter.",
    ),
    error(
        TOKENS_PER_PARAMETER,
        IS_MOE & given(_RATIO),
        "tokens_per_parameter is for dense models. Give tokens_b for a mixture of experts.",
    ),
    error(
        TOKENS_PER_PARAMETER,
        missing(TOKENS_B.typed) & ((_TOKENS_FROM_RATIO < TOKENS_B.low) | (_TOKENS_FROM_RATIO > TOKENS_B.high)),
        f"That makes {{}}B tokens. Change it so that the tokens are {TOKENS_B.accepts}.",
        _TOKENS_FROM_RATIO,
    ),
    must_agree(TOKENS_B, TOKENS_PER_PARAMETER, TOKENS_B.typed, _TOKENS_FROM_RATIO),
    warning(
        FIXED_GPU_HOURS,
        IS_FIXED & (given(TOKENS_B.typed) | given(_RATIO)),
        "Only the fixed GPU-hours count here, not the training. To count both, give each a scenario of its own.",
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
