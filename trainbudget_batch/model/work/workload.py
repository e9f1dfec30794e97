"""What is trained: the model, and its tokens in each of the ways that people know them."""

from trainbudget_batch.formula.program import ZeroWhere
from trainbudget_batch.formula.tree import Const, Forward, Node, Type, any_of, ceil, first_of, given, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Input, Topic, differs, file_fact
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.sizing.base_model import ARCHITECTURES, BASE_MODEL, from_model
from trainbudget_batch.model.work import methods
from trainbudget_batch.model.work.methods import IS_PRETRAINING, METHOD_NAME, WITH_ROLLOUTS, is_one_of

BILLION = 1e9
SECONDS_PER_DAY = 86_400
REFERENCE_TOKENS_PER_PARAMETER = 20

NAME = Topic.WORKLOAD.text(
    "name",
    "This names the scenario. A blank name is made from its values, and a repeated name is numbered.",
    aliases="scenario|scenario name|run|run name|job|job name|experiment|option|case|model name|model"
    "|line item|budget line|line|item",
)
ARCHITECTURE = Topic.WORKLOAD.choice(
    "architecture",
    "The model is dense, or a mixture of experts. If blank, it is moe where only some parameters are active.",
    choices=ARCHITECTURES,
    aliases="arch|dense or moe|dense/moe",
)
PARAMETERS_B = Topic.WORKLOAD.number(
    "parameters_b",
    "The model has this many parameters in all. A mixture of experts may leave it blank.",
    naming="{}B",
    aliases="model size|size|total parameters|parameters total|model parameters|parameters count|count parameters"
    "|nparams",
)
ACTIVE_PARAMETERS_B = Topic.WORKLOAD.number(
    "active_parameters_b",
    "A token passes through this many parameters of a mixture of experts, shared and attention weights included.",
    naming="{}B active",
    aliases="activated parameters|parameters active|active size",
)
TOKENS_B = Topic.WORKLOAD.number(
    "tokens_b",
    "One run trains on this many tokens, repeats included. budget takes as many as the scenario's budget buys.",
    high=10_000_000,
    keyword="budget",
    naming="{}B tokens",
    aliases="training tokens|train tokens|total tokens|tokens count|count tokens|tokens budget|tokens trained"
    "|tokens seen",
)
TOKENS_PER_PARAMETER = Topic.REFERENCE.number(
    "tokens_per_parameter",
    "A dense model is pre-trained on this many tokens for each parameter. It may be typed instead of tokens_b.",
    low=units.JUST_ABOVE_ZERO,
    high=1e10,
    display=Display.AMOUNT,
    naming="{} tokens a parameter",
    reads_as_result=True,
    aliases="tpp|tokens parameter ratio",
)
RUNS = Topic.WORKLOAD.count(
    "runs",
    "The row stands for this many equal runs, as in a sweep. It is 1 if blank.",
    default=1,
    naming="{} runs",
    aliases="count runs|run count",
)
FIXED_GPU_HOURS = Topic.WORKLOAD.number(
    "fixed_gpu_hours",
    "Work with no model, such as data preparation or evaluation, takes these hours. "
    "It needs no parameters, tokens, MFU or GPU count. It is scheduled if its own row gives a count.",
    naming="{} fixed GPU-hours",
    aliases="fixed hours",
)
DURATION_DAYS = Topic.WORKLOAD.number(
    "duration_days",
    "The row reserves its GPUs for this long, instead of giving fixed_gpu_hours. "
    "A row with GPUs, a start, an end and no other work is reserved for those days.",
    low=0.001,
    naming="for {} days",
)
FIXED_COST = Topic.COST.number(
    "fixed_cost",
    "The row pays this once, as for a data licence or annotation, with no contingency or discount. "
    "It may stand alone on a row, and a credit is negative.",
    low=-1e13,
    naming="fixed cost {}",
    aliases="fixed costs|flat fee|one-off cost|one-off costs|one-off|one-time cost|one-time costs|one-time",
)
MONTHLY_COST = Topic.COST.number(
    "monthly_cost",
    "The row pays this each month, from its start to its end, or else to the plan's end. A credit is negative.",
    low=-1e12,
    quantity=units.MONTHLY_MONEY,
    naming="{} a month",
    aliases="monthly costs|monthly fee|monthly amount|monthly|cost per month|$/month",
)
FLOP_CONVENTION = Topic.WORKLOAD.choice(
    "flop_convention",
    "The MFU was measured against this count of FLOPs. causal and palm add attention. It is 6nd if blank.",
    choices={"6nd": "", "causal": "", "palm": ""},
)
LAYERS = Topic.WORKLOAD.count(
    "layers",
    "The model has this many layers, which count in the FLOPs of attention.",
    high=10_000,
    naming="{} layers",
    aliases="count layers|layer count",
)
HIDDEN_SIZE = Topic.WORKLOAD.count(
    "hidden_size",
    "The model is this wide, which counts in the FLOPs of attention.",
    naming="width {}",
    aliases="hidden dim|hidden dimension|d model",
)
SEQUENCE_LENGTH = Topic.WORKLOAD.number(
    "sequence_length",
    "A sequence has this many tokens. It counts in the FLOPs of attention, the MFU forecast and the peak memory.",
    quantity=units.LENGTH,
    naming="sequence {}",
    aliases="context length",
)
BATCH_TOKENS = Topic.WORKLOAD.count(
    "batch_tokens",
    "One step trains on this many tokens, over all GPUs.",
    label="Tokens per step",
    quantity=units.TOKENS,
    naming="batch {}",
    aliases="batch size tokens|global batch tokens|tokens per batch",
)
DATASET_TOKENS_B = Topic.WORKLOAD.number(
    "dataset_tokens_b",
    "One epoch has this many tokens. It may be typed instead of tokens_b.",
    low=1e-6,
    high=10_000_000,
    naming="{}B dataset tokens",
    aliases="tokens per epoch|corpus tokens",
)
EXAMPLES = Topic.WORKLOAD.number(
    "examples",
    "One epoch has this many examples. With tokens_per_example, it may be typed instead of tokens_b.",
    quantity=units.EXAMPLES,
    naming="{} examples",
    aliases="count examples|example count|training examples|samples|count samples",
)
TOKENS_PER_EXAMPLE = Topic.WORKLOAD.number(
    "tokens_per_example",
    "A prompt and its response have this many tokens on average. "
    "For dpo, count both responses; for generate, count the output alone.",
    high=100_000_000,
    quantity=units.TOKENS,
    naming="{} tokens an example",
    aliases="tokens per sample|mean tokens per example|average tokens per example|avg tokens per example",
)
EPOCHS = Topic.WORKLOAD.number(
    "epochs",
    "A run passes over dataset_tokens_b or examples this many times. It is 1 if blank.",
    low=0.001,
    high=100_000,
    naming="{} epochs",
    aliases="count epochs|epoch count",
)
STEPS = Topic.TIME.count(
    "steps",
    "One run takes this many optimizer steps. With the size of a step, it may be typed instead of tokens_b.",
    typed_label="Planned steps",
    high=1e10,
    quantity=units.STEPS,
    naming="{} steps",
    aliases="training steps|rl steps|count steps|max steps|total steps",
)
PROMPTS_PER_STEP = Topic.WORKLOAD.count(
    "prompts_per_step",
    "One step takes this many prompts. It gives batch_tokens, as prompts × rollouts × tokens_per_example.",
    high=1e9,
    naming="{} prompts a step",
    aliases="examples per step",
)
ROLLOUTS = Topic.WORKLOAD.count(
    "rollouts",
    "This many responses are sampled for each prompt. rl needs it, and for other methods it is 1 if blank.",
    high=100_000,
    naming="{} rollouts",
    aliases="rollouts per prompt|generations per prompt|samples per prompt|responses per prompt",
)

TARGET_LOSS = Topic.LOSS.number(
    "target_loss",
    "The run trains until the scaling law predicts this loss. It may be typed instead of tokens_b.",
    low=0.001,
    high=100,
    naming="loss {}",
    aliases="loss target",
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
methods.ROW_HAS_MODEL.define(HAS_MODEL)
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

REFERENCE_TOKENS_B = Topic.REFERENCE.result(
    "reference_tokens_b",
    "These are 20 tokens a parameter, which is a guide for dense pre-training and no target for quality.",
    when(HAS_REFERENCE, REFERENCE_TOKENS_PER_PARAMETER * PARAMETERS_B),
)
REFERENCE_MULTIPLE = Topic.REFERENCE.result(
    "reference_multiple",
    "The run's tokens are this many times the reference.",
    TOKENS_B / REFERENCE_TOKENS_B,
    label="Multiple of reference",
)

CAUSES = (
    (ACTIVE_PARAMETERS_B, PARAMETERS_B, ARCHITECTURE, BASE_MODEL),
    (FLOP_CONVENTION, LAYERS, HIDDEN_SIZE, SEQUENCE_LENGTH),
)
DEFAULT_ONLY_FOR = ((TOKENS_PER_PARAMETER, (methods.PRETRAIN,)), (ROLLOUTS, WITH_ROLLOUTS))
_RATIO, _BY_PROMPTS = TOKENS_PER_PARAMETER.typed, given(PROMPTS_PER_STEP.typed)
RULES = (
    PARAMETERS_B.error(
        IS_DENSE & missing(_TOTAL) & missing(BASE_MODEL),
        "Parameters are missing. Give parameters_b in billions, as in 7, or a base_model.",
    ),
    ACTIVE_PARAMETERS_B.error(
        IS_MOE & missing(_ACTIVE),
        "A mixture of experts is calculated on its active parameters. Give active_parameters_b.",
    ),
    ACTIVE_PARAMETERS_B.error(
        HAS_MODEL & (_ACTIVE > _TOTAL),
        f"Active parameters ({_ACTIVE}B) are above the total ({_TOTAL}B). Check whether the two are swapped.",
    ),
    ACTIVE_PARAMETERS_B.error(
        IS_DENSE & (_ACTIVE < _TOTAL),
        f"A dense model uses all of its {_TOTAL}B parameters, but only {_ACTIVE}B are given as active. "
        "Write moe as the architecture, or take active_parameters_b out.",
    ),
    TOKENS_PER_PARAMETER.error(
        HAS_MODEL & ~IS_PRETRAINING & given(_RATIO),
        f"tokens_per_parameter is for pre-training. For {METHOD_NAME}, give tokens_b, examples or steps.",
    ),
    TOKENS_PER_PARAMETER.error(
        IS_PRETRAINING & IS_MOE & given(_RATIO),
        "tokens_per_parameter is for dense models. Give tokens_b for a mixture of experts.",
    ),
    TOKENS_PER_PARAMETER.error(
        missing(TOKENS_B.typed) & ((TOKENS_FROM_RATIO < TOKENS_B.low) | (TOKENS_FROM_RATIO > TOKENS_B.high)),
        f"That makes {TOKENS_FROM_RATIO}B tokens. Change it so that the tokens are {TOKENS_B.accepts}.",
    ),
    *(
        count.error(
            HAS_MODEL & given(count.typed) & missing(TOKENS_PER_EXAMPLE),
            f"{count.name} needs the length of one example. Give tokens_per_example, or take {count.name} out.",
        )
        for count in (EXAMPLES, PROMPTS_PER_STEP)
    ),
    STEPS.error(
        HAS_MODEL & given(STEPS.typed) & ~STEP_SIZE.is_stated,
        "steps needs the size of a step. Give batch_tokens or prompts_per_step, or take steps out.",
    ),
    ROLLOUTS.error(
        HAS_MODEL & METHOD_NAME.equals("rl") & _BY_PROMPTS & missing(ROLLOUTS),
        "RL samples several responses to each prompt. Give rollouts, as in 16, or write 1.",
    ),
    ROLLOUTS.error(
        HAS_MODEL & (ROLLOUTS > 1) & ~is_one_of(WITH_ROLLOUTS),
        f"{METHOD_NAME} samples no responses, so it has no rollouts. Write rl as the method, or take rollouts out.",
    ),
    ROLLOUTS.error(
        HAS_MODEL & (ROLLOUTS > 1) & is_one_of(WITH_ROLLOUTS) & ~_BY_PROMPTS,
        f"It is unclear whether the tokens include the {ROLLOUTS} rollouts. "
        "Give steps and prompts_per_step, or count every response in the tokens and take rollouts out.",
    ),
    EPOCHS.error(
        differs(EPOCHS, Const(1)) & ~BY_EPOCHS & TOKENS.is_stated,
        f"It is unclear whether the tokens are those of one epoch, or of all {EPOCHS}. "
        "For one epoch, give them as dataset_tokens_b. For all, take epochs out.",
    ),
    *(
        way.error(
            tokens > TOKENS_B.high,
            f"That makes {tokens}B tokens, above the maximum of {TOKENS_B.high:,}B. Check each factor's unit.",
        )
        for way, tokens in TOKEN_PRODUCTS.items()
    ),
)
