"""Tokens as people know them: from a data set and its epochs, from examples, or from steps."""

from trainbudget_batch.formula.tree import Const, Node, ceil, first_of, given, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Input, Number, Topic
from trainbudget_batch.model.methods import METHOD_NAME, WITH_ROLLOUTS, is_one_of
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.rules import differs, error
from trainbudget_batch.model.workload import BATCH_TOKENS, BILLION, HAS_MODEL, TOKENS, TOKENS_B, for_models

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

_EPOCHS = first_of(EPOCHS.typed, 1)
_BY_EPOCHS = given(DATASET_TOKENS_B.typed) | given(EXAMPLES.typed)
_BY_PROMPTS = given(PROMPTS_PER_STEP.typed)
STEP_SIZE = OneOf(BATCH_TOKENS, {PROMPTS_PER_STEP: PROMPTS_PER_STEP * first_of(ROLLOUTS, 1) * TOKENS_PER_EXAMPLE})
_WAYS: dict[Input, Node] = {
    DATASET_TOKENS_B: DATASET_TOKENS_B.typed * _EPOCHS,
    EXAMPLES: EXAMPLES.typed * TOKENS_PER_EXAMPLE * _EPOCHS / BILLION,
    STEPS: STEPS.typed * BATCH_TOKENS / BILLION,
}
TOKENS.add({way: for_models(tokens) for way, tokens in _WAYS.items()})

EPOCHS.used_as(for_models(first_of(EPOCHS.typed, when(_BY_EPOCHS, 1))))
DATASET_TOKENS_B.used_as(for_models(first_of(DATASET_TOKENS_B.typed, TOKENS_B / EPOCHS)))
EXAMPLES.used_as(for_models(first_of(EXAMPLES.typed, TOKENS_B * BILLION / _EPOCHS / TOKENS_PER_EXAMPLE)))
STEPS.used_as(first_of(for_models(STEPS.typed), ceil(TOKENS_B * BILLION / BATCH_TOKENS)))

DEFAULT_ONLY_FOR = ((ROLLOUTS, WITH_ROLLOUTS),)
RULES = (
    *(
        error(
            count,
            HAS_MODEL & given(count.typed) & missing(TOKENS_PER_EXAMPLE),
            f"{count.name} needs the length of one example. Give tokens_per_example, or take {count.name} out.",
        )
        for count in (EXAMPLES, PROMPTS_PER_STEP)
    ),
    error(
        STEPS,
        HAS_MODEL & given(STEPS.typed) & ~STEP_SIZE.is_stated,
        "steps needs the size of a step. Give batch_tokens or prompts_per_step, or take steps out.",
    ),
    error(
        ROLLOUTS,
        HAS_MODEL & METHOD_NAME.equals("rl") & _BY_PROMPTS & missing(ROLLOUTS),
        "RL samples several responses to each prompt. Give rollouts, as in 16, or write 1.",
    ),
    error(
        ROLLOUTS,
        HAS_MODEL & (ROLLOUTS > 1) & ~is_one_of(WITH_ROLLOUTS),
        "{} samples no responses, so it has no rollouts. Write rl as the method, or take rollouts out.",
        METHOD_NAME,
    ),
    error(
        ROLLOUTS,
        HAS_MODEL & (ROLLOUTS > 1) & is_one_of(WITH_ROLLOUTS) & ~_BY_PROMPTS,
        "It is unclear whether the tokens include the {} rollouts. "
        "Give steps and prompts_per_step, or count every response in the tokens and take rollouts out.",
        ROLLOUTS,
    ),
    error(
        EPOCHS,
        differs(EPOCHS, Const(1)) & ~_BY_EPOCHS & TOKENS.is_stated,
        "It is unclear whether the tokens are those of one epoch, or of all {}. "
        "For one epoch, give them as dataset_tokens_b. For all, take epochs out.",
        EPOCHS,
    ),
    *(
        error(
            way,
            HAS_MODEL & (tokens > TOKENS_B.high),
            f"That makes {{}}B tokens, above the maximum of {TOKENS_B.high:,}B. Check each factor's unit.",
            tokens,
        )
        for way, tokens in _WAYS.items()
    ),
)
