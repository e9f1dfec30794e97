"""What is trained: the model, and its tokens in each of the ways that people know them."""

from trainbudget_batch.formula.program import ZeroWhere
from trainbudget_batch.formula.tree import Forward, Node, Type, any_of, ceil, first_of, given, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import JUST_ABOVE_ZERO, Choice, Input, Number, Result, Text, Topic, file_fact
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.rules import error
from trainbudget_batch.model.sizing.base_model import BASE_MODEL, from_model
from trainbudget_batch.model.work.methods import IS_PRETRAINING, PRETRAIN, ROW_HAS_MODEL, WITH_ROLLOUTS

BILLION = 1e9
SECONDS_PER_DAY = 86_400
REFERENCE_TOKENS_PER_PARAMETER = 20

NAME = Text(
    "name",
    label="Name",
    topic=Topic.WORKLOAD,
    meaning="Made from the scenario's values if blank. A repeated name is numbered.",
    headers="scenario|scenario name|run|run name|job|job name|experiment|option|case|model name|model"
    "|line item|budget line|line|item",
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
    meaning="Instead of fixed_gpu_hours: a reservation of gpu_count GPUs for this long. "
    "A row with GPUs, a start, an end and no other work is reserved for those days.",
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
    "Alone on a row, it needs no GPU, price or tokens. A credit is negative.",
    low=-1e13,
    high=1e13,
    quantity=units.MONEY,
    display=Display.MONEY,
    naming="fixed cost {}",
    headers="fixed costs|flat fee|one-off cost|one-off costs|one-off|one-time cost|one-time costs|one-time",
)
MONTHLY_COST = Number(
    "monthly_cost",
    label="Monthly cost",
    topic=Topic.COST,
    meaning="So much a month, from the row's start to its end, or else to the plan's end. A credit is negative.",
    low=-1e12,
    high=1e12,
    quantity=units.MONTHLY_MONEY,
    display=Display.MONEY,
    naming="{} a month",
    headers="monthly costs|monthly fee|monthly amount|monthly|cost per month|$/month",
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
DATASET_TOKENS_B = Number(
    "dataset_tokens_b",
    label="Dataset tokens",
    topic=Topic.WORKLOAD,
    meaning="Instead of tokens_b: the tokens of one epoch.",
    low=1e-6,
    high=10_000_000,
    quantity=units.BILLIONS,
    naming="{}B dataset tokens",
    headers="tokens per epoch|corpus tokens",
)
EXAMPLES = Number(
    "examples",
    label="Examples",
    topic=Topic.WORKLOAD,
    meaning="Instead of tokens_b: the examples of one epoch. Needs tokens_per_example.",
    low=1,
    high=1e13,
    quantity=units.EXAMPLES,
    naming="{} examples",
    headers="count examples|example count|training examples|samples|count samples",
)
TOKENS_PER_EXAMPLE = Number(
    "tokens_per_example",
    label="Tokens per example",
    topic=Topic.WORKLOAD,
    meaning="The mean of a prompt and its response. For dpo, count both responses; for generate, the output alone.",
    low=1,
    high=100_000_000,
    quantity=units.TOKENS,
    naming="{} tokens an example",
    headers="tokens per sample|mean tokens per example|average tokens per example|avg tokens per example",
)
EPOCHS = Number(
    "epochs",
    label="Epochs",
    topic=Topic.WORKLOAD,
    meaning="Passes over dataset_tokens_b or examples. 1 if blank.",
    low=0.001,
    high=100_000,
    naming="{} epochs",
    headers="count epochs|epoch count",
)
STEPS = Number(
    "steps",
    label="Steps",
    typed_label="Planned steps",
    topic=Topic.TIME,
    meaning="Optimizer steps in one run. They may be typed instead of tokens_b, with batch_tokens or prompts_per_step.",
    low=1,
    high=1e10,
    quantity=units.STEPS,
    display=Display.WHOLE,
    naming="{} steps",
    headers="training steps|rl steps|count steps|max steps|total steps",
)
PROMPTS_PER_STEP = Number(
    "prompts_per_step",
    label="Prompts per step",
    topic=Topic.WORKLOAD,
    meaning="Instead of batch_tokens, which is then prompts × rollouts × tokens_per_example.",
    low=1,
    high=1e9,
    display=Display.WHOLE,
    naming="{} prompts a step",
    headers="examples per step",
)
ROLLOUTS = Number(
    "rollouts",
    label="Rollouts",
    topic=Topic.WORKLOAD,
    meaning="Responses to each of prompts_per_step. rl needs it; for other methods it is 1 if blank.",
    low=1,
    high=100_000,
    display=Display.WHOLE,
    naming="{} rollouts",
    headers="rollouts per prompt|generations per prompt|samples per prompt|responses per prompt",
)

TARGET_LOSS = Number(
    "target_loss",
    label="Target loss",
    topic=Topic.LOSS,
    meaning="Instead of tokens, which are then those that reach this loss by the scaling law.",
    low=0.001,
    high=100,
    naming="loss {}",
    headers="loss target",
)

MODEL_INPUTS = (PARAMETERS_B, ACTIVE_PARAMETERS_B, BASE_MODEL)
TOKEN_INPUTS = (TOKENS_B, TOKENS_PER_PARAMETER, DATASET_TOKENS_B, EXAMPLES, STEPS, TARGET_LOSS)
MAKES_EVERY_ROW_A_RUN = file_fact("makes_every_row_a_run", Type.FLAG)
"""The defaults or the grid give a model and its tokens, so a row with no work of its own is a run."""
IS_RESERVED_BY_DATES, HAS_STORAGE_OR_EGRESS = Forward("is_reserved", Type.FLAG), Forward("has_storage", Type.FLAG)
HAS_DATES_ALONE = Forward("has_dates_alone", Type.FLAG)
DAYS_FROM_START_TO_END = Forward("days_from_start_to_end")
DURATION_DAYS.used_as(first_of(DURATION_DAYS.typed, when(IS_RESERVED_BY_DATES, DAYS_FROM_START_TO_END)))
IS_RESERVATION = given(DURATION_DAYS.typed) | IS_RESERVED_BY_DATES
IS_FIXED = given(FIXED_GPU_HOURS.typed) | IS_RESERVATION
NAMES_A_MODEL = any_of(*(given(each.typed) for each in MODEL_INPUTS))
HAS_MONEY = any_of(given(FIXED_COST.typed), given(MONTHLY_COST.typed), HAS_STORAGE_OR_EGRESS)
IS_MONEY_ONLY = (HAS_MONEY | HAS_DATES_ALONE) & ~IS_FIXED & ~NAMES_A_MODEL
HAS_MODEL = ~IS_FIXED & ~IS_MONEY_ONLY
ROW_HAS_MODEL.define(HAS_MODEL)
RESERVED_GPU_HOURS = Forward("reserved_gpu_hours")
FIXED_WORK = OneOf(FIXED_GPU_HOURS, {DURATION_DAYS: RESERVED_GPU_HOURS})


def for_models(formula: Node) -> Node:
    return when(HAS_MODEL, formula)


def zero_for_money_alone(formula: Node) -> Node:
    """A plan's total needs the figure of every row, so a line that uses no GPU has 0 where other rows have one."""
    return ZeroWhere(IS_MONEY_ONLY, formula)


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

TOKENS_FROM_RATIO = when(HAS_REFERENCE, TOKENS_PER_PARAMETER.typed * PARAMETERS_B)
PARAMETERS_B.used_as(for_models(_TOTAL))
ACTIVE_PARAMETERS_B.used_as(when(IS_MOE, _ACTIVE))
_EPOCHS = first_of(EPOCHS.typed, 1)
BY_EPOCHS = given(DATASET_TOKENS_B.typed) | given(EXAMPLES.typed)
STEP_SIZE = OneOf(BATCH_TOKENS, {PROMPTS_PER_STEP: PROMPTS_PER_STEP * first_of(ROLLOUTS, 1) * TOKENS_PER_EXAMPLE})
TOKEN_PRODUCTS: dict[Input, Node] = {
    DATASET_TOKENS_B: for_models(DATASET_TOKENS_B.typed * _EPOCHS),
    EXAMPLES: for_models(EXAMPLES.typed * TOKENS_PER_EXAMPLE * _EPOCHS / BILLION),
    STEPS: for_models(STEPS.typed * BATCH_TOKENS / BILLION),
}
TOKENS_FOR_BUDGET, TOKENS_FOR_TARGET = Forward("tokens_for_budget"), Forward("tokens_for_target")
TOKENS = OneOf(
    TOKENS_B,
    {TOKENS_PER_PARAMETER: TOKENS_FROM_RATIO, **TOKEN_PRODUCTS, TARGET_LOSS: TOKENS_FOR_TARGET},
    keyword=TOKENS_FOR_BUDGET,
    excludes=(FIXED_GPU_HOURS, DURATION_DAYS),
    applies=HAS_MODEL,
    if_missing="Tokens are missing. Give tokens_b in billions, as in 140, or tokens_per_parameter, examples or steps.",
)
TOKENS_PER_PARAMETER.used_as(when(HAS_REFERENCE, TOKENS_B / PARAMETERS_B))
EPOCHS.used_as(for_models(first_of(EPOCHS.typed, when(BY_EPOCHS, 1))))
DATASET_TOKENS_B.used_as(for_models(first_of(DATASET_TOKENS_B.typed, TOKENS_B / EPOCHS)))
EXAMPLES.used_as(for_models(first_of(EXAMPLES.typed, TOKENS_B * BILLION / _EPOCHS / TOKENS_PER_EXAMPLE)))
STEPS.used_as(first_of(for_models(STEPS.typed), ceil(TOKENS_B * BILLION / BATCH_TOKENS)))
FLOP_CONVENTION.used_as(for_models(first_of(FLOP_CONVENTION.typed, "6nd")))

REFERENCE_TOKENS_B = Result(
    "reference_tokens_b",
    label="Reference tokens",
    topic=Topic.REFERENCE,
    formula=when(HAS_REFERENCE, REFERENCE_TOKENS_PER_PARAMETER * PARAMETERS_B),
    meaning="20 tokens a parameter: a guide for dense pre-training, not a target for quality.",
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
DEFAULT_ONLY_FOR = ((TOKENS_PER_PARAMETER, (PRETRAIN,)), (ROLLOUTS, WITH_ROLLOUTS))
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
)
