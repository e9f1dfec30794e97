"""Warnings about inputs that are valid, but probably mean something else than the figures take them for."""

from trainbudget_batch.formula.tree import Const, Lookup, any_of, first_of, given, larger, missing
from trainbudget_batch.model.compute import IS_AUTO, TOKENS_PER_SECOND_PER_GPU
from trainbudget_batch.model.costs import PRICE, PRICE_PER_GPU_HOUR
from trainbudget_batch.model.hardware import GPU, GPUS_PER_NODE
from trainbudget_batch.model.rules import warning
from trainbudget_batch.model.storage import IN_DOLLARS
from trainbudget_batch.model.workload import (
    FLOP_CONVENTION,
    HIDDEN_SIZE,
    LAYERS,
    SEQUENCE_LENGTH,
    WEIGHT_FLOPS_PER_TOKEN,
)

_LOWEST, _HIGHEST = (Lookup("list_prices", column, {"gpu": GPU}) for column in ("lowest", "highest"))
_HIGHEST_OF_ANY = Lookup("list_prices", "highest", {"gpu": Const("any")})
# Some GPUs have few list prices, so no price under this is called too high.
_ALWAYS_PLAUSIBLE = 12
_IS_QUOTED = IN_DOLLARS & any_of(*(given(way.typed) for way in PRICE.ways))
_ATTENTION_SHARE = 6 * LAYERS * HIDDEN_SIZE * SEQUENCE_LENGTH / WEIGHT_FLOPS_PER_TOKEN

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
    warning(
        GPUS_PER_NODE,
        GPU.equals("MI250X") & (GPUS_PER_NODE > 4),
        "A node has four MI250X cards, and Slurm counts each card's two dies as GPUs. "
        "With {} a node you are counting dies: write MI250X GCD as the gpu, or halve the counts.",
        GPUS_PER_NODE,
    ),
    warning(
        SEQUENCE_LENGTH,
        (_ATTENTION_SHARE > 0.5) & missing(FLOP_CONVENTION.typed) & ~IS_AUTO & missing(TOKENS_PER_SECOND_PER_GPU),
        "At a sequence of {}, attention adds {} % to the FLOPs, and 6ND leaves it out. "
        "Say what the MFU was counted on: flop_convention: causal, palm or 6nd.",
        SEQUENCE_LENGTH,
        100 * _ATTENTION_SHARE,
    ),
)
