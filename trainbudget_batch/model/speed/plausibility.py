"""Checks on inputs that are within their ranges, but far from what is usual."""

from trainbudget_batch.formula.tree import Const, Lookup, any_of, first_of, floor, given, larger, missing
from trainbudget_batch.model import tables
from trainbudget_batch.model.gpus.hardware import GPU, GPUS_PER_NODE
from trainbudget_batch.model.money.costs import PRICE, PRICE_PER_GPU_HOUR
from trainbudget_batch.model.money.storage import IN_DOLLARS
from trainbudget_batch.model.rules import error, warning
from trainbudget_batch.model.speed.compute import IS_AUTO, IS_MEASURED, SPEED
from trainbudget_batch.model.work.flops import (
    ATTENTION_WIDTH,
    WEIGHT_FLOPS_PER_TOKEN,
    WORKING_PARAMETERS_B,
    attention_flops,
)
from trainbudget_batch.model.work.workload import BILLION, FLOP_CONVENTION, LAYERS, SEQUENCE_LENGTH

_LOWEST, _HIGHEST = (Lookup("list_prices", column, {"gpu": GPU}) for column in ("lowest", "highest"))
_HIGHEST_OF_ANY = Lookup("list_prices", "highest", {"gpu": Const("any")})
# Some GPUs have few list prices, so no price under this is called too high.
_ALWAYS_PLAUSIBLE = 12
_IS_QUOTED = IN_DOLLARS & any_of(*(given(way.typed) for way in PRICE.ways))
# A model with no stated shape gets the usual one: 12 × layers × width² parameters, and width = 128 × layers.
_USUAL_WIDTH = (128 * WORKING_PARAMETERS_B * BILLION / 12) ** (1 / 3)
_ATTENTION_SHARE = attention_flops(first_of(LAYERS * ATTENTION_WIDTH, _USUAL_WIDTH**2 / 128)) / WEIGHT_FLOPS_PER_TOKEN
_OMITS_ATTENTION = (_ATTENTION_SHARE > 0.5) & missing(FLOP_CONVENTION.typed)
_ATTENTION_ADDS = "At a sequence of {}, attention adds about {} % to the FLOPs"

RULES = (
    warning(
        PRICE_PER_GPU_HOUR,
        _IS_QUOTED & (PRICE_PER_GPU_HOUR > larger(1.5 * first_of(_HIGHEST, _HIGHEST_OF_ANY), _ALWAYS_PLAUSIBLE)),
        "${} an hour for one {} is far above the highest list price, ${}. "
        "If it is the price of an instance or a node, give the price of one GPU.",
        PRICE_PER_GPU_HOUR,
        GPU,
        first_of(_HIGHEST, _HIGHEST_OF_ANY),
    ),
    warning(
        PRICE_PER_GPU_HOUR,
        _IS_QUOTED & (PRICE_PER_GPU_HOUR > 0) & (PRICE_PER_GPU_HOUR < _LOWEST / 10),
        "${} an hour for one {} is far below the lowest list price, ${}. Check that it is for an hour, in dollars.",
        PRICE_PER_GPU_HOUR,
        GPU,
        _LOWEST,
    ),
    error(
        GPUS_PER_NODE,
        GPU.equals("MI250X") & (GPUS_PER_NODE > 4),
        "A node has four MI250X cards, and Slurm counts each card's two dies as GPUs. "
        "With {} a node you are counting dies: write MI250X GCD as the gpu, or halve the counts.",
        GPUS_PER_NODE,
    ),
    error(
        SEQUENCE_LENGTH,
        _OMITS_ATTENTION & ~SPEED.is_stated & missing(tables.ACTUAL_GPU_HOURS.typed),
        f"{_ATTENTION_ADDS}, which the assumed MFU does not allow for. Give mfu_percent, as a number or auto, "
        "a measured tokens_per_second_per_gpu, or flop_convention: causal.",
        SEQUENCE_LENGTH,
        floor(100 * _ATTENTION_SHARE + 0.5),
    ),
    warning(
        SEQUENCE_LENGTH,
        _OMITS_ATTENTION & SPEED.is_stated & ~IS_AUTO & ~IS_MEASURED,
        f"{_ATTENTION_ADDS}, and 6ND leaves it out. "
        "Say what the MFU was counted on: flop_convention: causal, palm or 6nd.",
        SEQUENCE_LENGTH,
        floor(100 * _ATTENTION_SHARE + 0.5),
    ),
)
