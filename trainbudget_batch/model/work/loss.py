"""What to train: the loss that a scaling law predicts, and the tokens that a budget or a target loss gives."""

from trainbudget_batch.formula import tree
from trainbudget_batch.formula.sweep import Sweep
from trainbudget_batch.formula.tree import Lookup, Node, exp, first_of, given, larger, ln, missing, smaller, when
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Step, Topic, file_fact
from trainbudget_batch.model.money.capacity import BUDGET_GPU_HOURS
from trainbudget_batch.model.money.costs import TOTAL_GPU_HOURS
from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.model.work import workload
from trainbudget_batch.model.work.flops import FLOPS, WORKING_PARAMETERS_B
from trainbudget_batch.model.work.methods import IS_PRETRAINING
from trainbudget_batch.model.work.workload import BILLION, PARAMETERS_B, TARGET_LOSS, TOKENS_B

OWN = "own"
PUBLISHED = ("chinchilla", "hoffmann")
REPEAT_DECAY = 15.387756
"""R of Muennighoff et al. 2023: repeats can add at most this many times the unique tokens."""
FARTHEST_EXTRAPOLATION = 300
LADDER_FAULT = file_fact("ladder_fault", tree.Type.TEXT)

SCALING_LAW = Topic.LOSS.text(
    "scaling_law",
    "This law predicts the loss of dense pre-training. "
    "Name chinchilla, hoffmann, a row of the table laws, or own, which is fitted to the table ladder.",
    names_from="laws",
)
UNIQUE_TOKENS_B = Topic.LOSS.number(
    "unique_tokens_b",
    "The data has this many distinct tokens. Any beyond them are repeats, which lower the loss by less.",
    high=10_000_000,
    naming="{}B unique",
)
INFERENCE_TOKENS_B = Topic.LOSS.number(
    "inference_tokens_b",
    "The model will serve this many tokens. They count in lifetime_flops, and in no cost.",
    low=0,
    high=1e9,
    naming="{}B served",
    aliases="tokens served|served tokens",
)

_FITS_THE_LAW = workload.IS_DENSE & IS_PRETRAINING
SCALING_LAW.used_as(when(_FITS_THE_LAW, SCALING_LAW.typed))
IS_PUBLISHED_LAW = tree.any_of(*map(SCALING_LAW.equals, PUBLISHED))


def _coefficient(name: str) -> Step:
    return Topic.LOSS.step(
        f"law_{name}",
        "The loss is E + A / N^alpha + B / D^beta, for N parameters and D tokens as plain counts.",
        Lookup("laws", name, {"name": SCALING_LAW}),
        label=f"Law's {name if len(name) > 1 else name.upper()}",
        unit="",
        display=Display.EXACT,
    )


LAW_E, LAW_A, LAW_B, LAW_ALPHA, LAW_BETA = map(_coefficient, ("e", "a", "b", "alpha", "beta"))
_UNIQUE = first_of(UNIQUE_TOKENS_B, workload.DATASET_TOKENS_B.typed)
LOSS_FLOOR = Topic.LOSS.step(
    "loss_floor",
    "No amount of training takes a model of this size below this loss.",
    LAW_E + LAW_A / (PARAMETERS_B * BILLION) ** LAW_ALPHA,
    label="Loss with endless data",
    display=Display.EXACT,
)


def _loss_after(fresh_tokens_b: Node) -> Node:
    return LOSS_FLOOR + LAW_B / (fresh_tokens_b * BILLION) ** LAW_BETA


# The cap keeps a target a hair above the floor from overflowing.
FRESH_TOKENS_NEEDED_B = Topic.LOSS.step(
    "fresh_tokens_needed_b",
    "The law reaches the target loss after this many tokens, if none is repeated.",
    when(TARGET_LOSS > LOSS_FLOOR, exp(smaller(ln(LAW_B / (TARGET_LOSS - LOSS_FLOOR)) / LAW_BETA, 200)) / BILLION),
    label="Fresh tokens for the target",
)
_SHARE_OF_REPEATS_USED = (FRESH_TOKENS_NEEDED_B / _UNIQUE - 1) / REPEAT_DECAY
_WITH_REPEATS = when(_SHARE_OF_REPEATS_USED < 1, _UNIQUE * (1 - REPEAT_DECAY * ln(1 - _SHARE_OF_REPEATS_USED)))
workload.TOKENS_FOR_TARGET.define(when(FRESH_TOKENS_NEEDED_B > _UNIQUE, _WITH_REPEATS, FRESH_TOKENS_NEEDED_B))
BY_BUDGET, BY_TARGET = workload.HAS_MODEL & TOKENS_B.says_keyword, workload.HAS_MODEL & given(TARGET_LOSS)

_WORTH_OF_REPEATS = REPEAT_DECAY * (1 - exp((1 - TOKENS_B / _UNIQUE) / REPEAT_DECAY))
EFFECTIVE_TOKENS_B = Topic.LOSS.step(
    "effective_tokens_b",
    "The tokens are worth this many fresh ones, since each repeat adds less than the last (Muennighoff et al. 2023).",
    when(TOKENS_B > _UNIQUE, _UNIQUE * (1 + _WORTH_OF_REPEATS), TOKENS_B),
    label="Tokens as if fresh",
)
PREDICTED_LOSS = Topic.LOSS.result(
    "predicted_loss",
    "The scaling law predicts this final loss. A published law only ranks options, since data and tokenizers differ.",
    _loss_after(EFFECTIVE_TOKENS_B),
    display=Display.EXACT,
)
_EXPONENTS = LAW_ALPHA + LAW_BETA
OPTIMAL_PARAMETERS_B = Topic.LOSS.result(
    "optimal_parameters_b",
    "A model of this size has the least loss for the same FLOPs, on fresh data.",
    (LAW_ALPHA * LAW_A / (LAW_BETA * LAW_B)) ** (1 / _EXPONENTS)
    * (PARAMETERS_B * TOKENS_B * BILLION**2) ** (LAW_BETA / _EXPONENTS)
    / BILLION,
)
OPTIMAL_TOKENS_B = Topic.LOSS.result(
    "optimal_tokens_b",
    "The model of the optimal size trains on this many tokens.",
    PARAMETERS_B * TOKENS_B / OPTIMAL_PARAMETERS_B,
)
OPTIMAL_LOSS = Topic.LOSS.step(
    "optimal_loss",
    "The model of the optimal size reaches this loss.",
    LAW_E + LAW_A / (OPTIMAL_PARAMETERS_B * BILLION) ** LAW_ALPHA + LAW_B / (OPTIMAL_TOKENS_B * BILLION) ** LAW_BETA,
    label="Least loss for these FLOPs",
    display=Display.EXACT,
)
COMPUTE_OVERHEAD_PERCENT = Topic.LOSS.result(
    "compute_overhead_percent",
    "The run takes this much more than the fewest FLOPs that reach the same loss.",
    100 * larger(((PREDICTED_LOSS - LAW_E) / (OPTIMAL_LOSS - LAW_E)) ** (1 / LAW_ALPHA + 1 / LAW_BETA) - 1, 0),
)
LIFETIME_FLOPS = Topic.LOSS.result(
    "lifetime_flops",
    "One training run and all the tokens served take this many FLOPs. Serving takes two for each parameter and token.",
    FLOPS + 2 * WORKING_PARAMETERS_B * first_of(INFERENCE_TOKENS_B, when(given(SCALING_LAW), 0)) * BILLION**2,
)

_MULTIPLE = tree.Variable("frontier.multiple")
FRONTIER_COST, FRONTIER_HOURS = (
    Topic.LOSS.step(
        f"frontier.{each.name}",
        "The scenario's other costs are taken in proportion.",
        _MULTIPLE * each,
        label=f"{each.label} on the frontier",
        display=each.display,
    )
    for each in (TOTAL_COST, TOTAL_GPU_HOURS)
)
FRONTIER_LOSS = Topic.LOSS.step(
    "frontier.loss",
    "A multiple of the scenario's FLOPs reaches this loss at best.",
    LAW_E + (OPTIMAL_LOSS - LAW_E) / _MULTIPLE ** (LAW_ALPHA * LAW_BETA / _EXPONENTS),
    label="Loss on the frontier",
    display=Display.EXACT,
)
FRONTIER = Sweep(
    over={_MULTIPLE: [2 ** (step / 4) for step in range(-6, 5)]}, show=(FRONTIER_COST, FRONTIER_HOURS, FRONTIER_LOSS)
)


CAUSES = ((SCALING_LAW, UNIQUE_TOKENS_B),)
_UNKNOWN = f"{SCALING_LAW} is neither a known law nor own."
_HAS_LAW, _IS_OWN = given(LAW_E), SCALING_LAW.equals(OWN)
_BEYOND_LADDER = PARAMETERS_B * TOKENS_B / Lookup("laws", "largest_run", {"name": SCALING_LAW})
RULES = (
    SCALING_LAW.error(given(SCALING_LAW) & ~_HAS_LAW & ~_IS_OWN, _UNKNOWN, SCALING_LAW.offer_names),
    SCALING_LAW.error(_IS_OWN & ~_HAS_LAW, f"{LADDER_FAULT}"),
    SCALING_LAW.note(
        given(SCALING_LAW.typed) & ~_FITS_THE_LAW,
        "A scaling law is for dense pre-training, so there is no predicted loss.",
    ),
    SCALING_LAW.warning(
        _BEYOND_LADDER > FARTHEST_EXTRAPOLATION,
        f"This run has {_BEYOND_LADDER} times the FLOPs of the ladder's largest. Beyond {FARTHEST_EXTRAPOLATION} "
        "times, the fit is an extrapolation too far to trust: add a larger run to the ladder.",
    ),
    TARGET_LOSS.error(
        BY_TARGET & missing(SCALING_LAW),
        "A target loss needs a scaling_law, and dense pre-training. Name a law, or give tokens_b.",
    ),
    TARGET_LOSS.error(
        BY_TARGET & given(LOSS_FLOOR) & missing(workload.TOKENS_FOR_TARGET),
        f"{PARAMETERS_B}B parameters can never reach a loss of {TARGET_LOSS}: with endless training they end at "
        f"{first_of(_loss_after(_UNIQUE * (1 + REPEAT_DECAY)), LOSS_FLOOR)}. Take a larger model or a higher target.",
    ),
    TOKENS_B.error(
        BY_BUDGET & missing(BUDGET_GPU_HOURS),
        "tokens_b: budget needs a budget. Give budget_cost with a price above 0, or budget_gpu_hours.",
    ),
    *(
        field.error(
            asks & ((TOKENS_B < TOKENS_B.low) | (TOKENS_B > TOKENS_B.high)),
            f"That makes {TOKENS_B}B tokens, outside {TOKENS_B.low} to {TOKENS_B.high:,}B. {fix}",
        )
        for field, asks, fix in (
            (TOKENS_B, BY_BUDGET, "Check that the budget covers the other costs and a whole billing block."),
            (TARGET_LOSS, BY_TARGET, "Change the target or the model's size."),
        )
    ),
    UNIQUE_TOKENS_B.has_no_effect(missing(SCALING_LAW.typed), without=SCALING_LAW.name),
)
