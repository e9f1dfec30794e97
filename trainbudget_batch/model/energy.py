"""Power, electricity and carbon."""

from trainbudget_batch.errors import offer_nearest
from trainbudget_batch.formula.program import Tables
from trainbudget_batch.formula.tree import Lookup, first_of, given, missing, when
from trainbudget_batch.model import units
from trainbudget_batch.model.compute import GPU_HOURS
from trainbudget_batch.model.costs import WITH_CONTINGENCY
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Number, Result, Text, Topic
from trainbudget_batch.model.hardware import GPU, from_catalog
from trainbudget_batch.model.lost_time import USEFUL_SHARE
from trainbudget_batch.model.rules import Alternatives, Rule, must_agree, no_effect, warning
from trainbudget_batch.model.workload import RUNS

POWER_W = Number(
    "power_w",
    "Power per GPU",
    Topic.ENERGY,
    "The average draw of one GPU. tdp takes the catalog's board power, which is an upper bound. Without it, no energy.",
    0,
    10_000,
    quantity=units.WATTS,
    keyword="tdp",
    fallback="Energy is left out",
    naming="{} W",
    headers="power|gpu power|power draw|gpu power draw|watts per gpu|watts|gpu watts",
)
HOST_POWER_W = Number(
    "host_power_w",
    "Host power per GPU",
    Topic.ENERGY,
    "Host, network and storage power, divided among the GPUs.",
    0,
    10_000,
    quantity=units.WATTS,
    naming="host {} W",
    headers="host power",
)
PUE = Number(
    "pue",
    "PUE",
    Topic.ENERGY,
    "Power usage effectiveness: the site's whole draw over that of its computers. 1 if blank.",
    1,
    3,
    fallback="1 is used",
    naming="PUE {}",
    headers="power usage effectiveness",
)
ELECTRICITY_PRICE_PER_KWH = Number(
    "electricity_price_per_kwh",
    "Electricity price per kWh",
    Topic.ENERGY,
    "Only for power that is paid apart: a rental already pays for it.",
    0,
    1_000,
    quantity=units.ENERGY_PRICE,
    display=Display.RATE,
    naming="{} a kWh",
    headers="electricity price|$/kwh",
)
CARBON_KG_PER_KWH = Number(
    "carbon_kg_per_kwh",
    "Carbon intensity",
    Topic.ENERGY,
    "Kilograms of CO2e for each kWh.",
    0,
    2,
    quantity=units.CARBON,
    naming="{} kg/kWh",
    headers="grid intensity",
)
REGION = Text(
    "region",
    "Region",
    Topic.ENERGY,
    "Instead of carbon_kg_per_kwh: a country's code or name, or world.",
    names_from="regions",
)

_BOARD_POWER = from_catalog("tdp_w")
_REGION_CARBON = Lookup("regions", "kg_co2e_per_kwh", {"region": REGION})
POWER_W.used_as(first_of(POWER_W.in_range, when(POWER_W.says_keyword, _BOARD_POWER)))
PUE.used_as(first_of(PUE.in_range, 1))
CARBON_KG_PER_KWH.used_as(first_of(CARBON_KG_PER_KWH.typed, _REGION_CARBON))
_HAS_POWER = POWER_W > 0

GPU_ENERGY_KWH = Result(
    "gpu_energy_kwh",
    "GPU energy",
    Topic.ENERGY,
    when(_HAS_POWER, GPU_HOURS * POWER_W / 1_000),
    "The GPUs alone, in one clean run.",
    unit="kWh",
)
ADJUSTED_ENERGY_KWH = Result(
    "adjusted_energy_kwh",
    "Energy with PUE",
    Topic.ENERGY,
    GPU_ENERGY_KWH * PUE,
    "With the site's cooling and losses.",
    unit="kWh",
)
TOTAL_ENERGY_KWH = Result(
    "total_energy_kwh",
    "Total energy",
    Topic.ENERGY,
    RUNS
    * WITH_CONTINGENCY
    * (ADJUSTED_ENERGY_KWH + first_of(GPU_HOURS * HOST_POWER_W / 1_000 * PUE, 0))
    / USEFUL_SHARE,
    "All runs, with lost time, contingency and host power. Idle GPUs are taken to draw nothing.",
    unit="kWh",
    summed="all",
)
ELECTRICITY_COST = Result(
    "electricity_cost",
    "Electricity cost",
    Topic.COST,
    TOTAL_ENERGY_KWH * ELECTRICITY_PRICE_PER_KWH,
    "The total energy, at the price given.",
    display=Display.MONEY,
    summed="any",
)
CO2_TONNES = Result(
    "co2_tonnes",
    "CO2e",
    Topic.ENERGY,
    TOTAL_ENERGY_KWH * CARBON_KG_PER_KWH / 1_000,
    "From the electricity alone, not from making the hardware.",
    unit="t",
    summed="all",
)


def _nearest_regions(typed: str, tables: Tables) -> str:
    offer = offer_nearest(typed, tables["regions"]["name"], "`trainbudget catalog regions` lists them.")
    return f'{offer} Or give carbon_kg_per_kwh; --column "Region=label" keeps a column as a label.'


ALTERNATIVES = (Alternatives((CARBON_KG_PER_KWH, REGION)),)
RULES = (
    warning(
        POWER_W,
        (POWER_W.typed > 0) & (POWER_W.typed < 10),
        "A GPU draws far more than {} W. For kilowatts, write {} kW.",
        POWER_W.typed,
        POWER_W.typed,
    ),
    warning(
        POWER_W,
        POWER_W.says_keyword & missing(_BOARD_POWER),
        "The catalog has no board power for {}, so energy is left out. Give power_w in watts.",
        GPU,
    ),
    Rule(
        REGION, "error", given(REGION) & missing(_REGION_CARBON), "{} is no known region.", (REGION,), _nearest_regions
    ),
    must_agree(CARBON_KG_PER_KWH, REGION, CARBON_KG_PER_KWH.typed, _REGION_CARBON),
    *(
        no_effect(field, ~_HAS_POWER, POWER_W.name)
        for field in (HOST_POWER_W, ELECTRICITY_PRICE_PER_KWH, CARBON_KG_PER_KWH, REGION)
    ),
)
