"""Power, electricity and carbon."""

from trainbudget_batch.formula.tree import Lookup, Node, first_of, given, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.fields import Number, Topic
from trainbudget_batch.model.gpus.hardware import GPU, from_catalog
from trainbudget_batch.model.money.costs import WITH_CONTINGENCY
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.speed.compute import GPU_HOURS
from trainbudget_batch.model.time.lost_time import USEFUL_SHARE
from trainbudget_batch.model.work.workload import RUNS, zero_for_money_alone

POWER_W = Topic.ENERGY.number(
    "power_w",
    "One GPU draws this much on average. tdp takes the catalog's board power, which is an upper bound. "
    "Without it there is no energy.",
    label="Power per GPU",
    keyword="tdp",
    fallback="Energy is left out",
    naming="{} W",
    aliases="power|gpu power|power draw|gpu power draw|watts per gpu|watts|gpu watts",
)
HOST_POWER_W = Topic.ENERGY.number(
    "host_power_w",
    "Hosts, network and storage draw this much for each GPU.",
    label="Host power per GPU",
    naming="host {} W",
    aliases="host power",
)
PUE = Topic.ENERGY.number(
    "pue",
    "The whole site draws this many times the power of its computers. It is 1 if blank.",
    label="PUE",
    low=1,
    high=3,
    fallback="1 is used",
    naming="PUE {}",
    aliases="power usage effectiveness",
)
ELECTRICITY_PRICE_PER_KWH = Topic.ENERGY.number(
    "electricity_price_per_kwh",
    "Electricity costs this much. Give it only for power that is paid apart, since a rental already pays for it.",
    label="Electricity price per kWh",
    quantity=units.ENERGY_PRICE,
    naming="{} a kWh",
    aliases="electricity price|$/kwh",
)
CARBON_KG_PER_KWH = Topic.ENERGY.number(
    "carbon_kg_per_kwh",
    "Each kWh emits this many kilograms of CO2e.",
    label="Carbon intensity",
    quantity=units.CARBON,
    naming="{} kg/kWh",
    aliases="grid intensity",
)
REGION = Topic.ENERGY.text(
    "region",
    "A country's code or name, or world, gives the carbon intensity instead of carbon_kg_per_kwh.",
    names_from="regions",
)

_BOARD_POWER = from_catalog("tdp_w")
_REGION_CARBON = Lookup("regions", "kg_co2e_per_kwh", {"region": REGION})
POWER_W.used_as(first_of(POWER_W.in_range, when(POWER_W.says_keyword, _BOARD_POWER)))
PUE.used_as(first_of(PUE.in_range, 1))
CARBON = OneOf(CARBON_KG_PER_KWH, {REGION: _REGION_CARBON})
_HAS_POWER = POWER_W > 0
ELECTRICITY_PER_GPU_HOUR = (
    when(_HAS_POWER, POWER_W + first_of(HOST_POWER_W, 0)) / 1_000 * PUE * ELECTRICITY_PRICE_PER_KWH
)
LACKS_POWER = (ELECTRICITY_PRICE_PER_KWH > 0) & missing(POWER_W)

GPU_ENERGY_KWH = Topic.ENERGY.result(
    "gpu_energy_kwh", "The GPUs alone use this much in one clean run.", when(_HAS_POWER, GPU_HOURS * POWER_W / 1_000)
)
ADJUSTED_ENERGY_KWH = Topic.ENERGY.result(
    "adjusted_energy_kwh",
    "One clean run uses this much with the site's cooling and losses.",
    GPU_ENERGY_KWH * PUE,
    label="Energy with PUE",
)
TOTAL_ENERGY_KWH = Topic.ENERGY.result(
    "total_energy_kwh",
    "All runs use this much, with lost time, contingency and host power. Idle GPUs are taken to draw nothing.",
    zero_for_money_alone(
        RUNS
        * WITH_CONTINGENCY
        * (ADJUSTED_ENERGY_KWH + first_of(GPU_HOURS * HOST_POWER_W / 1_000 * PUE, 0))
        / USEFUL_SHARE
    ),
    summed="all",
)
ELECTRICITY_COST = Topic.COST.result(
    "electricity_cost",
    "The total energy costs this at the price given.",
    TOTAL_ENERGY_KWH * ELECTRICITY_PRICE_PER_KWH,
    summed="any",
)
CO2_TONNES = Topic.ENERGY.result(
    "co2_tonnes",
    "The electricity emits this much. Making the hardware is not counted.",
    zero_for_money_alone(TOTAL_ENERGY_KWH * CARBON_KG_PER_KWH / 1_000),
    label="CO2e",
    unit="t",
    summed="all",
)


def _is_bad(field: Number) -> Node:
    """The second test is for a workbook, in which a number out of range stays in its cell."""
    return field.is_bad | (given(field.typed) & missing(field.in_range))


_HAS_COST_OR_CARBON = (ELECTRICITY_PRICE_PER_KWH > 0) | given(CARBON_KG_PER_KWH)
_LACKS_BOARD_POWER = POWER_W.says_keyword & missing(_BOARD_POWER)
RULES = (
    POWER_W.error(
        (POWER_W.typed > 0) & (POWER_W.typed < 10),
        f"A GPU draws far more than {POWER_W.typed} W. For kilowatts, write {POWER_W.typed} kW.",
    ),
    *(
        field.error(
            _HAS_COST_OR_CARBON & is_unknown,
            f"The cost of electricity or the carbon rests on {field.name}. "
            f"Give it as a number from {field.low} to {field.high:,}.",
        )
        for field, is_unknown in ((POWER_W, _is_bad(POWER_W) | _LACKS_BOARD_POWER), (PUE, _is_bad(PUE) & _HAS_POWER))
    ),
    POWER_W.warning(
        _LACKS_BOARD_POWER, f"The catalog has no board power for {GPU}, so energy is left out. Give power_w in watts."
    ),
    REGION.error(
        given(REGION) & missing(_REGION_CARBON),
        f"{REGION} is not in `trainbudget catalog regions`.",
        REGION.offer_names,
    ),
    ELECTRICITY_PRICE_PER_KWH.warning(
        LACKS_POWER & ~_LACKS_BOARD_POWER,
        "Electricity has a price, but power_w is missing, so there is no total cost. Give power_w, in watts or as tdp.",
    ),
    ELECTRICITY_PRICE_PER_KWH.has_no_effect(~_HAS_POWER & ~LACKS_POWER, without=POWER_W.name),
    *(field.has_no_effect(~_HAS_POWER, without=POWER_W.name) for field in (HOST_POWER_W, CARBON_KG_PER_KWH, REGION)),
)
