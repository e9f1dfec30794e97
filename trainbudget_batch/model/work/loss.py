"""What to train: the loss that a scaling law predicts, and the tokens that a budget or a target loss gives."""

from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.formula.program import Tables
from trainbudget_batch.formula.sweep import Sweep
from trainbudget_batch.formula.tree import (
    Lookup,
    Node,
    Type,
    Variable,
    any_of,
    exp,
    first_of,
    given,
    larger,
    ln,
    missing,
    smaller,
    when,
)
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Number, Result, Step, Text, Topic, file_fact
from trainbudget_batch.model.money.capacity import BUDGET_GPU_HOURS
from trainbudget_batch.model.money.costs import TOTAL_GPU_HOURS
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.model.rules import Rule, error, no_effect, note, warning
from trainbudget_batch.model.work.flops import FLOPS, WORKING_PARAMETERS_B
from trainbudget_batch.model.work.methods import IS_PRETRAINING
from trainbudget_batch.model.work.workload import (
    BILLION,
    DATASET_TOKENS_B,
    HAS_MODEL,
    IS_DENSE,
    PARAMETERS_B,
    TARGET_LOSS,
    TOKENS_B,
    TOKENS_FOR_TARGET,
)

OWN = "own"
PUBLISHED = ("chinchilla", "hoffmann")
REPEAT_DECAY = 15.387756
"""R of Muennighoff et al. 2023: repeats can add at most this many times the unique tokens."""
FARTHEST_EXTRAPOLATION = 300
LADDER_FAULT = file_fact("ladder_fault", Type.TEXT)

SCALING_LAW = Text(
    "scaling_law",
    label="Scaling law",
    topic=Topic.LOSS,
    meaning=f"{', '.join(PUBLISHED)}, a row of the table laws, or own, which is fitted to the table ladder. "
    "For dense pre-training.",
    names_from="laws",
)
UNIQUE_TOKENS_B = Number(
    "unique_tokens_b",
    label="Unique tokens",
    topic=Topic.LOSS,
    meaning="Tokens beyond these are repeats, which lower the loss by less.",
    low=0.001,
    high=10_000_000,
    quantity=units.BILLIONS,
    naming="{}B unique",
)
INFERENCE_TOKENS_B = Number(
    "inference_tokens_b",
    label="Inference tokens",
    topic=Topic.LOSS,
    meaning="Tokens that the model will serve. They count in lifetime_flops, and in no cost.",
    low=0,
    high=1e9,
    quantity=units.BILLIONS,
    naming="{}B served",
    headers="tokens served|served tokens",
)

_FITS_THE_LAW = IS_DENSE & IS_PRETRAINING
SCALING_LAW.used_as(when(_FITS_THE_LAW, SCALING_LAW.typed))
IS_PUBLISHED_LAW = any_of(*map(SCALING_LAW.equals, PUBLISHED))


def _coefficient(name: str) -> Step:
    return Step(
        f"law_{name}",
        label=f"Law's {name if len(name) > 1 else name.upper()}",
        topic=Topic.LOSS,
        formula=Lookup("laws", name, {"name": SCALING_LAW}),
        meaning="In L = E + A / N^alpha + B / D^beta, with N parameters and D tokens as plain counts.",
        display=Display.EXACT,
    )


LAW_E, LAW_A, LAW_B, LAW_ALPHA, LAW_BETA = map(_coefficient, ("e", "a", "b", "alpha", "beta"))
_UNIQUE = first_of(UNIQUE_TOKENS_B, DATASET_TOKENS_B.typed)
LOSS_FLOOR = Step(
    "loss_floor",
    label="Loss with endless data",
    topic=Topic.LOSS,
    formula=LAW_E + LAW_A / (PARAMETERS_B * BILLION) ** LAW_ALPHA,
    meaning="The part of the loss that no amount of training takes away at this size.",
    display=Display.EXACT,
)


def _loss_after(fresh_tokens_b: Node) -> Node:
    return LOSS_FLOOR + LAW_B / (fresh_tokens_b * BILLION) ** LAW_BETA


FRESH_TOKENS_NEEDED_B = Step(
    "fresh_tokens_needed_b",
    label="Fresh tokens for the target",
    topic=Topic.LOSS,
    # The cap keeps a target a hair above the floor from overflowing.
    formula=when(
        TARGET_LOSS > LOSS_FLOOR, exp(smaller(ln(LAW_B / (TARGET_LOSS - LOSS_FLOOR)) / LAW_BETA, 200)) / BILLION
    ),
    meaning="The law, solved for the tokens.",
    unit="B",
)
_SHARE_OF_REPEATS_USED = (FRESH_TOKENS_NEEDED_B / _UNIQUE - 1) / REPEAT_DECAY
TOKENS_FOR_TARGET.define(
    when(
        FRESH_TOKENS_NEEDED_B > _UNIQUE,
        when(_SHARE_OF_REPEATS_USED < 1, _UNIQUE * (1 - REPEAT_DECAY * ln(1 - _SHARE_OF_REPEATS_USED))),
        FRESH_TOKENS_NEEDED_B,
    )
)
BY_BUDGET, BY_TARGET = HAS_MODEL & TOKENS_B.says_keyword, HAS_MODEL & given(TARGET_LOSS)

EFFECTIVE_TOKENS_B = Step(
    "effective_tokens_b",
    label="Tokens as if fresh",
    topic=Topic.LOSS,
    formula=when(
        TOKENS_B > _UNIQUE, _UNIQUE * (1 + REPEAT_DECAY * (1 - exp((1 - TOKENS_B / _UNIQUE) / REPEAT_DECAY))), TOKENS_B
    ),
    meaning="Each repeat is worth less than the one before (Muennighoff et al. 2023).",
    unit="B",
)
PREDICTED_LOSS = Result(
    "predicted_loss",
    label="Predicted loss",
    topic=Topic.LOSS,
    formula=_loss_after(EFFECTIVE_TOKENS_B),
    meaning="By the scaling law. A published law only ranks options, since data and tokenizers differ.",
    display=Display.EXACT,
)
_EXPONENTS = LAW_ALPHA + LAW_BETA
OPTIMAL_PARAMETERS_B = Result(
    "optimal_parameters_b",
    label="Optimal parameters",
    topic=Topic.LOSS,
    formula=(LAW_ALPHA * LAW_A / (LAW_BETA * LAW_B)) ** (1 / _EXPONENTS)
    * (PARAMETERS_B * TOKENS_B * BILLION**2) ** (LAW_BETA / _EXPONENTS)
    / BILLION,
    meaning="The size with the least loss for the same 6ND FLOPs, on fresh data.",
    unit="B",
)
OPTIMAL_TOKENS_B = Result(
    "optimal_tokens_b",
    label="Optimal tokens",
    topic=Topic.LOSS,
    formula=PARAMETERS_B * TOKENS_B / OPTIMAL_PARAMETERS_B,
    meaning="The tokens of that model.",
    unit="B",
)
OPTIMAL_LOSS = Step(
    "optimal_loss",
    label="Least loss for these FLOPs",
    topic=Topic.LOSS,
    formula=LAW_E
    + LAW_A / (OPTIMAL_PARAMETERS_B * BILLION) ** LAW_ALPHA
    + LAW_B / (OPTIMAL_TOKENS_B * BILLION) ** LAW_BETA,
    meaning="That of the optimal size and tokens.",
    display=Display.EXACT,
)
COMPUTE_OVERHEAD_PERCENT = Result(
    "compute_overhead_percent",
    label="Compute overhead",
    topic=Topic.LOSS,
    formula=100 * larger(((PREDICTED_LOSS - LAW_E) / (OPTIMAL_LOSS - LAW_E)) ** (1 / LAW_ALPHA + 1 / LAW_BETA) - 1, 0),
    meaning="FLOPs beyond the least that reach the same loss.",
    unit="%",
)
LIFETIME_FLOPS = Result(
    "lifetime_flops",
    label="Lifetime FLOPs",
    topic=Topic.LOSS,
    formula=FLOPS + 2 * WORKING_PARAMETERS_B * first_of(INFERENCE_TOKENS_B, when(given(SCALING_LAW), 0)) * BILLION**2,
    meaning="One training run, and two FLOPs for each parameter and token served.",
    display=Display.FLOPS,
)

_MULTIPLE = Variable("frontier.multiple")
FRONTIER_COST, FRONTIER_HOURS = (
    Step(
        f"frontier.{each.name}",
        label=f"{each.label} on the frontier",
        topic=Topic.LOSS,
        formula=_MULTIPLE * each,
        meaning="With the scenario's other costs in proportion.",
        display=each.display,
    )
    for each in (TOTAL_COST, TOTAL_GPU_HOURS)
)
FRONTIER_LOSS = Step(
    "frontier.loss",
    label="Loss on the frontier",
    topic=Topic.LOSS,
    formula=LAW_E + (OPTIMAL_LOSS - LAW_E) / _MULTIPLE ** (LAW_ALPHA * LAW_BETA / _EXPONENTS),
    meaning="The least loss for a multiple of the scenario's FLOPs.",
    display=Display.EXACT,
)
FRONTIER = Sweep(
    over={_MULTIPLE: [2 ** (step / 4) for step in range(-6, 5)]}, show=(FRONTIER_COST, FRONTIER_HOURS, FRONTIER_LOSS)
)


def _nearest_laws(typed: str, tables: Tables) -> str:
    names = list(dict.fromkeys([*tables["laws"]["name"], OWN]))
    return offer_nearest(typed, names, f"The laws are {', '.join(names)}.")


CAUSES = ((SCALING_LAW, UNIQUE_TOKENS_B),)
_HAS_LAW, _IS_OWN = given(LAW_E), SCALING_LAW.equals(OWN)
_BEYOND_LADDER = PARAMETERS_B * TOKENS_B / Lookup("laws", "largest_run", {"name": SCALING_LAW})
RULES = (
    Rule(
        SCALING_LAW,
        "error",
        given(SCALING_LAW) & ~_HAS_LAW & ~_IS_OWN,
        "{} is not a known law.",
        (SCALING_LAW,),
        _nearest_laws,
    ),
    error(SCALING_LAW, _IS_OWN & ~_HAS_LAW, "{}", LADDER_FAULT),
    note(
        SCALING_LAW,
        given(SCALING_LAW.typed) & ~_FITS_THE_LAW,
        "A scaling law is for dense pre-training, so there is no predicted loss.",
    ),
    warning(
        SCALING_LAW,
        _BEYOND_LADDER > FARTHEST_EXTRAPOLATION,
        f"This run has {{}} times the FLOPs of the ladder's largest. Beyond {FARTHEST_EXTRAPOLATION} times, "
        "the fit is an extrapolation too far to trust: add a larger run to the ladder.",
        _BEYOND_LADDER,
    ),
    error(
        TARGET_LOSS,
        BY_TARGET & missing(SCALING_LAW),
        "A target loss needs a scaling_law, and dense pre-training. Name a law, or give tokens_b.",
    ),
    error(
        TARGET_LOSS,
        BY_TARGET & given(LOSS_FLOOR) & missing(TOKENS_FOR_TARGET),
        "{}B parameters can never reach a loss of {}: with endless training they end at {}. "
        "Take a larger model or a higher target.",
        PARAMETERS_B,
        TARGET_LOSS,
        first_of(_loss_after(_UNIQUE * (1 + REPEAT_DECAY)), LOSS_FLOOR),
    ),
    error(
        TOKENS_B,
        BY_BUDGET & missing(BUDGET_GPU_HOURS),
        "tokens_b: budget needs a budget. Give budget_cost with a price above 0, or budget_gpu_hours.",
    ),
    *(
        error(
            field,
            asks & ((TOKENS_B < TOKENS_B.low) | (TOKENS_B > TOKENS_B.high)),
            f"That makes {{}}B tokens, outside {TOKENS_B.low} to {TOKENS_B.high:,}B. {fix}",
            TOKENS_B,
        )
        for field, asks, fix in (
            (TOKENS_B, BY_BUDGET, "Check that the budget covers the other costs and a whole billing block."),
            (TARGET_LOSS, BY_TARGET, "Change the target or the model's size."),
        )
    ),
    no_effect(UNIQUE_TOKENS_B, missing(SCALING_LAW.typed), SCALING_LAW.name),
)
