"""The rules on tokens that are given as a ratio, a data set, examples or steps."""

from trainbudget_batch.formula.tree import Const, given, missing
from trainbudget_batch.model.rules import differs, error
from trainbudget_batch.model.work.methods import IS_PRETRAINING, METHOD_NAME, WITH_ROLLOUTS, is_one_of
from trainbudget_batch.model.work.workload import (
    BY_EPOCHS,
    EPOCHS,
    EXAMPLES,
    HAS_MODEL,
    IS_MOE,
    PROMPTS_PER_STEP,
    ROLLOUTS,
    STEP_SIZE,
    STEPS,
    TOKEN_PRODUCTS,
    TOKENS,
    TOKENS_B,
    TOKENS_FROM_RATIO,
    TOKENS_PER_EXAMPLE,
    TOKENS_PER_PARAMETER,
)

_RATIO, _BY_PROMPTS = TOKENS_PER_PARAMETER.typed, given(PROMPTS_PER_STEP.typed)
RULES = (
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
        missing(TOKENS_B.typed) & ((TOKENS_FROM_RATIO < TOKENS_B.low) | (TOKENS_FROM_RATIO > TOKENS_B.high)),
        f"That makes {{}}B tokens. Change it so that the tokens are {TOKENS_B.accepts}.",
        TOKENS_FROM_RATIO,
    ),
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
        differs(EPOCHS, Const(1)) & ~BY_EPOCHS & TOKENS.is_stated,
        "It is unclear whether the tokens are those of one epoch, or of all {}. "
        "For one epoch, give them as dataset_tokens_b. For all, take epochs out.",
        EPOCHS,
    ),
    *(
        error(
            way,
            tokens > TOKENS_B.high,
            f"That makes {{}}B tokens, above the maximum of {TOKENS_B.high:,}B. Check each factor's unit.",
            tokens,
        )
        for way, tokens in TOKEN_PRODUCTS.items()
    ),
)
