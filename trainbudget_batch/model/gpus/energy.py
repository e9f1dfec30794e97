"""Power, electricity and carbon."""

from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.formula.program import Tables
from trainbudget_batch.formula.tree import Lookup, Node, first_of, given, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Number, Result, Text, Topic
from trainbudget_batch.model.gpus.hardware import GPU, from_catalog
from trainbudget_batch.model.money.costs import WITH_CONTINGENCY
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.rules import Rule, error, no_effect, warning
from trainbudget_batch.model.speed.compute import GPU_HOURS
from trainbudget_batch.model.time.lost_time import USEFUL_SHARE
from trainbudget_batch.model.work.workload import RUNS, zero_for_money_alone

POWER_W = Number(
    "power_w",
    label="Power per GPU",
    topic=Topic.ENERGY,
    meaning="The average draw of one GPU. tdp takes the catalog's board power, which is an upper bound. Without "
    "it, no energy.",
    low=0,
    high=10_000,
    quantity=units.WATTS,
    keyword="tdp",
    fallback="Energy is left out",
    naming="{} W",
    headers="power|gpu power|power draw|gpu power draw|watts per gpu|watts|gpu watts",
)
HOST_POWER_W = Number(
    "host_power_w",
    label="Host power per GPU",
    topic=Topic.ENERGY,
    meaning="Host, network and storage power, divided among the GPUs.",
    low=0,
    high=10_000,
    quantity=units.WATTS,
    naming="host {} W",
    headers="host power",
)
PUE = Number(
    "pue",
    label="PUE",
    topic=Topic.ENERGY,
    meaning="Power usage effectiveness: the site's whole draw over that of its computers. 1 if blank.",
    low=1,
    high=3,
    fallback="1 is used",
    naming="PUE {}",
    headers="power usage effectiveness",
)
ELECTRICITY_PRICE_PER_KWH = Number(
    "electricity_price_per_kwh",
    label="Electricity price per kWh",
    topic=Topic.ENERGY,
    meaning="Only for power that is paid apart: a rental already pays for it.",
    low=0,
    high=1_000,
    quantity=units.ENERGY_PRICE,
    display=Display.RATE,
    naming="{} a kWh",
    headers="electricity price|$/kwh",
)
CARBON_KG_PER_KWH = Number(
    "carbon_kg_per_kwh",
    label="Carbon intensity",
    topic=Topic.ENERGY,
    meaning="Kilograms of CO2e for each kWh.",
    low=0,
    high=2,
    quantity=units.CARBON,
    naming="{} kg/kWh",
    headers="grid intensity",
)
REGION = Text(
    "region",
    label="Region",
    topic=Topic.ENERGY,
    meaning="Instead of carbon_kg_per_kwh: a country's code or name, or world.",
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

GPU_ENERGY_KWH = Result(
    "gpu_energy_kwh",
    label="GPU energy",
    topic=Topic.ENERGY,
    formula=when(_HAS_POWER, GPU_HOURS * POWER_W / 1_000),
    meaning="The GPUs alone, in one clean run.",
    unit="kWh",
)
ADJUSTED_ENERGY_KWH = Result(
    "adjusted_energy_kwh",
    label="Energy with PUE",
    topic=Topic.ENERGY,
    formula=GPU_ENERGY_KWH * PUE,
    meaning="With the site's cooling and losses.",
    unit="kWh",
)
TOTAL_ENERGY_KWH = Result(
    "total_energy_kwh",
    label="Total energy",
    topic=Topic.ENERGY,
    formula=zero_for_money_alone(
        RUNS
        * WITH_CONTINGENCY
        * (ADJUSTED_ENERGY_KWH + first_of(GPU_HOURS * HOST_POWER_W / 1_000 * PUE, 0))
        / USEFUL_SHARE
    ),
    meaning="All runs, with lost time, contingency and host power. Idle GPUs are taken to draw nothing.",
    unit="kWh",
    summed="all",
)
ELECTRICITY_COST = Result(
    "electricity_cost",
    label="Electricity cost",
    topic=Topic.COST,
    formula=TOTAL_ENERGY_KWH * ELECTRICITY_PRICE_PER_KWH,
    meaning="The total energy, at the price given.",
    display=Display.MONEY,
    summed="any",
)
CO2_TONNES = Result(
    "co2_tonnes",
    label="CO2e",
    topic=Topic.ENERGY,
    formula=zero_for_money_alone(TOTAL_ENERGY_KWH * CARBON_KG_PER_KWH / 1_000),
    meaning="From the electricity alone, not from making the hardware.",
    unit="t",
    summed="all",
)


def _nearest_regions(typed: str, tables: Tables) -> str:
    offer = offer_nearest(typed, tables["regions"]["name"], "`trainbudget catalog regions` lists them.")
    return f"{offer} Or give carbon_kg_per_kwh."


def _is_bad(field: Number) -> Node:
    """The second test is for a workbook, in which a number out of range stays in its cell."""
    return field.is_bad | (given(field.typed) & missing(field.in_range))


_HAS_COST_OR_CARBON = (ELECTRICITY_PRICE_PER_KWH > 0) | given(CARBON_KG_PER_KWH)
_LACKS_BOARD_POWER = POWER_W.says_keyword & missing(_BOARD_POWER)
RULES = (
    error(
        POWER_W,
        (POWER_W.typed > 0) & (POWER_W.typed < 10),
        "A GPU draws far more than {} W. For kilowatts, write {} kW.",
        POWER_W.typed,
        POWER_W.typed,
    ),
    *(
        error(
            field,
            _HAS_COST_OR_CARBON & is_unknown,
            f"The cost of electricity or the carbon rests on {field.name}. Give it as a number from {field.low} to "
            f"{field.high:,}.",
        )
        for field, is_unknown in ((POWER_W, _is_bad(POWER_W) | _LACKS_BOARD_POWER), (PUE, _is_bad(PUE) & _HAS_POWER))
    ),
    warning(
        POWER_W,
        _LACKS_BOARD_POWER,
        "The catalog has no board power for {}, so energy is left out. Give power_w in watts.",
        GPU,
    ),
    Rule(
        REGION,
        "error",
        given(REGION) & missing(_REGION_CARBON),
        "{} is not a known region.",
        (REGION,),
        _nearest_regions,
    ),
    warning(
        ELECTRICITY_PRICE_PER_KWH,
        LACKS_POWER & ~_LACKS_BOARD_POWER,
        "Electricity has a price, but power_w is missing, so there is no total cost. Give power_w, in watts or as tdp.",
    ),
    no_effect(ELECTRICITY_PRICE_PER_KWH, ~_HAS_POWER & ~LACKS_POWER, POWER_W.name),
    *(no_effect(field, ~_HAS_POWER, POWER_W.name) for field in (HOST_POWER_W, CARBON_KG_PER_KWH, REGION)),
)
