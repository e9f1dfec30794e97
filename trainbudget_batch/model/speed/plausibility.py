"""Checks on inputs that are within their ranges, but far from what is usual."""

from trainbudget_batch.formula.tree import Const, Lookup, any_of, first_of, floor, given, larger, missing
from trainbudget_batch.model import tables
from trainbudget_batch.model.fields import is_beyond_any_price
from trainbudget_batch.model.gpus.energy import ELECTRICITY_PRICE_PER_KWH
from trainbudget_batch.model.gpus.hardware import GPU, GPUS_PER_NODE
from trainbudget_batch.model.money.costs import PRICE, PRICE_PER_GPU_HOUR
from trainbudget_batch.model.money.storage import EGRESS_PRICE_PER_GB, IN_DOLLARS, STORAGE_PRICE_PER_GB_MONTH
from trainbudget_batch.model.speed.compute import IS_AUTO, IS_MEASURED, SPEED
from trainbudget_batch.model.work import flops
from trainbudget_batch.model.work.workload import BILLION, FLOP_CONVENTION, LAYERS, SEQUENCE_LENGTH

_LOWEST = Lookup("list_prices", "lowest", {"gpu": GPU})
_HIGHEST = first_of(*(Lookup("list_prices", "highest", {"gpu": gpu}) for gpu in (GPU, Const("any"))))
# Some GPUs have few list prices, so no price under this is called too high.
_ALWAYS_PLAUSIBLE = 12
_IS_QUOTED = IN_DOLLARS & any_of(*(given(way.typed) for way in PRICE.ways)) & ~is_beyond_any_price(PRICE_PER_GPU_HOUR)
# A model with no stated shape gets the usual one: 12 × layers × width² parameters, and width = 128 × layers.
_USUAL_WIDTH = (128 * flops.WORKING_PARAMETERS_B * BILLION / 12) ** (1 / 3)
_ATTENTION = flops.attention_flops(first_of(LAYERS * flops.ATTENTION_WIDTH, _USUAL_WIDTH**2 / 128))
_ATTENTION_SHARE = _ATTENTION / flops.WEIGHT_FLOPS_PER_TOKEN
_OMITS_ATTENTION = (_ATTENTION_SHARE > 0.5) & missing(FLOP_CONVENTION.typed)
_ADDED_PERCENT = floor(100 * _ATTENTION_SHARE + 0.5)
_ATTENTION_ADDS = f"At a sequence of {SEQUENCE_LENGTH}, attention adds about {_ADDED_PERCENT} % to the FLOPs"

RULES = (
    *(
        price.error(is_beyond_any_price(price), f"A price of {price} is above the maximum of 1,000. Check its unit.")
        for price in (PRICE_PER_GPU_HOUR, ELECTRICITY_PRICE_PER_KWH, STORAGE_PRICE_PER_GB_MONTH, EGRESS_PRICE_PER_GB)
    ),
    PRICE_PER_GPU_HOUR.warning(
        _IS_QUOTED & (PRICE_PER_GPU_HOUR > larger(1.5 * _HIGHEST, _ALWAYS_PLAUSIBLE)),
        f"${PRICE_PER_GPU_HOUR} an hour for one {GPU} is far above the highest list price, ${_HIGHEST}. "
        "If it is the price of an instance or a node, give the price of one GPU.",
    ),
    PRICE_PER_GPU_HOUR.warning(
        _IS_QUOTED & (PRICE_PER_GPU_HOUR > 0) & (PRICE_PER_GPU_HOUR < _LOWEST / 10),
        f"${PRICE_PER_GPU_HOUR} an hour for one {GPU} is far below the lowest list price, ${_LOWEST}. "
        "Check that it is for an hour, in dollars.",
    ),
    GPUS_PER_NODE.error(
        GPU.equals("MI250X") & (GPUS_PER_NODE > 4),
        "A node has four MI250X cards, and Slurm counts each card's two dies as GPUs. "
        f"With {GPUS_PER_NODE} a node you are counting dies: write MI250X GCD as the gpu, or halve the counts.",
    ),
    SEQUENCE_LENGTH.error(
        _OMITS_ATTENTION & ~SPEED.is_stated & missing(tables.ACTUAL_GPU_HOURS.typed),
        f"{_ATTENTION_ADDS}, which the assumed MFU does not allow for. Give mfu_percent, as a number or auto, "
        "a measured tokens_per_second_per_gpu, or flop_convention: causal.",
    ),
    SEQUENCE_LENGTH.warning(
        _OMITS_ATTENTION & SPEED.is_stated & ~IS_AUTO & ~IS_MEASURED,
        f"{_ATTENTION_ADDS}, and 6ND leaves it out. "
        "Say what the MFU was counted on: flop_convention: causal, palm or 6nd.",
    ),
)
