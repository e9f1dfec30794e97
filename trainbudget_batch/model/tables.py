"""The columns of a file's other tables, and its settings."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from trainbudget_batch.formula.tree import given, ln, when
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import (
    CURRENCY,
    JUST_ABOVE_ZERO,
    Choice,
    Currency,
    Date,
    Input,
    Number,
    Result,
    Text,
    Topic,
    as_column,
)
from trainbudget_batch.model.gpus.hardware import CENTRE, GPU, GPUS_PER_NODE, PEAK_TFLOPS, SHARES_NODES
from trainbudget_batch.model.money import pools, quotes
from trainbudget_batch.model.money.costs import PRICE_PER_GPU_HOUR, PRICING, PROVIDER
from trainbudget_batch.model.money.paid import CHARGES
from trainbudget_batch.model.money.quotas import MEASURE_OF_UNIT
from trainbudget_batch.model.sizing.base_model import MODEL_COLUMNS
from trainbudget_batch.model.speed.compute import GPU_HOURS, MFU_PERCENT
from trainbudget_batch.model.speed.forecast import PUBLISHED_MFU
from trainbudget_batch.model.time.moments import Moment
from trainbudget_batch.model.time.walltime import MAX_WALLTIME_HOURS
from trainbudget_batch.model.work.allocation import TEAM
from trainbudget_batch.model.work.flops import FLOPS, FLOPS_PER_TOKEN, WEIGHT_FLOPS_PER_TOKEN
from trainbudget_batch.model.work.workload import PARAMETERS_B, RUNS, TOKENS_B


@dataclass(frozen=True)
class TableSpec:
    name: str
    columns: tuple[Input, ...]
    required: tuple[str, ...]
    key: tuple[str, ...]
    results: tuple[Result, ...] = ()
    """Formulas of a row's own columns. A workbook has them live."""
    instead: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The columns that may stand in for a required one."""
    one_of: tuple[tuple[str, ...], ...] = ()
    """Groups of columns that say the same thing, besides those of `instead`."""

    def other_ways(self, column: str) -> set[str]:
        groups = (*self.one_of, *((name, *others) for name, others in self.instead.items()))
        return {other for group in groups if column in group for other in group} - {column}

    def lacks(self, names: Collection[str]) -> list[str]:
        return [each for each in self.required if {each, *self.instead.get(each, ())}.isdisjoint(names)]


def _number(name: str, label: str, meaning: str, low: float, high: float, quantity: units.Quantity) -> Number:
    display = Display.MONEY if quantity.is_money else Display.WHOLE if quantity is units.GPUS else Display.EXACT
    return Number(
        name, label=label, topic=Topic.HARDWARE, meaning=meaning, low=low, high=high, quantity=quantity, display=display
    )


def _text(name: str, label: str, meaning: str, headers: str = "") -> Text:
    return Text(name, label=label, topic=Topic.HARDWARE, meaning=meaning, headers=headers)


_NOTE = _text("note", "Note", "Free text.", "notes|comment")
ACCELERATORS = TableSpec(
    "accelerators",
    (
        _text("name", "Name", "A new accelerator, or a built-in one whose figures are replaced where given.", "gpu"),
        _number("bf16_tflops", "bf16 peak", "Dense. A new accelerator needs it.", 0.001, 100_000, units.TFLOPS),
        _number("fp16_tflops", "fp16 peak", "Dense. Blank if it is that of bf16.", 0.001, 100_000, units.TFLOPS),
        _number("fp8_tflops", "fp8 peak", "Dense. Blank if not offered.", 0.001, 100_000, units.TFLOPS),
        _number("memory_gb", "Memory", "Usable.", 0.001, 100_000, units.GIGABYTES),
        _number("ecc_percent", "Memory for ECC", "The share that error correction takes.", 0, 50, units.PERCENT),
        _number("tdp_w", "Board power", "For power_w: tdp.", 0, 10_000, units.WATTS),
        _number("nvlink_gb_per_s", "Link within a node", "One direction.", JUST_ABOVE_ZERO, 100_000, units.BANDWIDTH),
        _number("measured", "Has published runs", "1 if the forecast has data on its family.", 0, 1, units.PLAIN),
        _text("vendor", "Vendor", "Free text."),
        _NOTE,
        _text("source", "Source", "Where the figures are from."),
    ),
    required=("name",),
    key=("name",),
)
PRICES = TableSpec(
    "prices",
    (
        PROVIDER,
        GPU,
        PRICING,
        PRICE_PER_GPU_HOUR,
        *quotes.OTHER_PRICES,
        as_column(GPUS_PER_NODE, "Of the node that the price is for.", "gpu count|gpus|count|count gpus"),
        _text(
            "instance",
            "Instance",
            "With gpus_per_node, marks a downloaded price list. A scenario may give the instance as its provider.",
            "instance type|instance name|machine type|vm size|sku",
        ),
        _number("spot_price", "Spot price", "In such a list, for the instance an hour.", 0, 1e5, units.HOURLY_PRICE),
        CURRENCY,
        _text("as_of", "As of", "When it was quoted.", "date"),
        _NOTE,
    ),
    required=("provider", "gpu", "price_per_gpu_hour"),
    instead={"provider": ("instance",), "price_per_gpu_hour": tuple(quotes.UNITS)},
    key=("provider", "gpu", "pricing"),
)
_AVAILABLE_FROM = Moment(
    "available_from",
    label="Available from",
    topic=Topic.HARDWARE,
    meaning="For a pool that arrives later, and lasts its days from then. Or the date of a step of a ramp.",
    headers="from",
)
CENTRES = TableSpec(
    "centres",
    (
        _text("name", "Name", "A built-in name with no gpu changes only the figures given.", "centre|center"),
        GPU,
        as_column(GPUS_PER_NODE, "As the catalog counts GPUs."),
        _number("slurm_gpus_per_node", "Slurm GPUs per node", "As sacct counts them.", 1, 100_000, units.GPUS),
        _text("unit", "Unit", "What the centre bills, as in core-hour. Units of one name add up.", "billing unit"),
        _number("units_per_node_hour", "Units per node-hour", "A GPU bears its share.", 1e-6, 1e9, units.PLAIN),
        Choice(
            "whole_nodes",
            label="Whole nodes",
            topic=Topic.HARDWARE,
            meaning="no: parts of a node are billed. yes if blank.",
            choices=SHARES_NODES.choices,
        ),
        as_column(MAX_WALLTIME_HOURS, "The longest job."),
        _NOTE,
        _text("source", "Source", "Where the figures are from."),
    ),
    required=("name", "gpu", "gpus_per_node", "unit", "units_per_node_hour"),
    key=("name",),
)
POOLS = TableSpec(
    "pools",
    (
        pools.NAME,
        pools.CENTRE,
        GPU,
        pools.GPUS,
        pools.NODES,
        pools.SPARE_GPUS,
        GPUS_PER_NODE,
        pools.DAYS,
        pools.TERM_MONTHS,
        pools.START,
        _AVAILABLE_FROM,
        *pools.MONEY_COLUMNS,
        CHARGES,
        _NOTE,
    ),
    required=("gpu", "gpu_count", "days"),
    instead={"gpu": ("centre",), "gpu_count": ("nodes",), "days": ("term_months",)},
    key=("name",),
    one_of=((*pools.PRICES, "provider"),),
    results=(*pools.TERMS, pools.IS_PRICED),
)
RAMPS = TableSpec(
    "ramps",
    (pools.NAME, _AVAILABLE_FROM, pools.GPUS, pools.NODES, *pools.PRICES.values(), CURRENCY, _NOTE),
    required=("name", "available_from"),
    key=("name", "available_from"),
)
"""The later rows of pools that have the same name. A written file has them apart, so that each pool is one row."""
QUOTAS = TableSpec(
    "quotas",
    (
        as_column(TEAM, "The whole plan's if blank."),
        GPU,
        as_column(CENTRE, "Only the work at this centre counts."),
        Choice(
            "per",
            label="Per",
            topic=Topic.ALLOCATION,
            meaning="The amount holds for each such period, and what is not used is lost. For the whole plan if blank.",
            choices={"month": "monthly", "quarter": "quarterly"},
            headers="period",
        ),
        _number("gpu_hours", "GPU-hours", "The most that the team's total_gpu_hours may be.", 0, 1e15, units.GPU_HOURS),
        _number("node_hours", "Node-hours", "Instead: its node_hours.", 0, 1e15, units.NODE_HOURS),
        _number("units", "Units", "Instead: its billed_units, in its centre's unit.", 0, 1e15, units.PLAIN),
        _number("cost", "Cost", "Instead: its total_cost.", 0, 1e15, units.MONEY),
        CURRENCY,
        _NOTE,
    ),
    required=("gpu_hours",),
    key=("team", "gpu", "centre", "per"),
    instead={"gpu_hours": tuple(MEASURE_OF_UNIT)},
)
RATES = TableSpec(
    "rates",
    (
        Currency("currency", "Currency", "One that an amount is in.", "code|currency code|ccy"),
        Number(
            "rate",
            label="Rate",
            topic=Topic.COST,
            meaning="What one unit of it is worth in the file's currency.",
            low=1e-6,
            high=1e6,
            headers="exchange rate|fx rate|fx",
        ),
        _NOTE,
    ),
    required=("currency", "rate"),
    key=("currency",),
)
OUTAGES = TableSpec(
    "outages",
    (
        Text("pool", label="Pool", topic=Topic.HARDWARE, meaning="Every pool if blank.", names_from="pools"),
        Moment("from", label="From", topic=Topic.HARDWARE, meaning="When it begins.", headers="start|start date|date"),
        _number("days", "Days", "How long it lasts.", JUST_ABOVE_ZERO, 3_650, units.DAYS),
        Number(
            "gpu_count",
            label="GPU count",
            topic=Topic.HARDWARE,
            meaning="The GPUs that are away. If blank the whole pool stops, and its runs pause.",
            low=1,
            high=1_000_000,
            quantity=units.GPUS,
            display=Display.WHOLE,
            headers="gpus|gpus away|gpus down",
        ),
        _NOTE,
    ),
    required=("from", "days"),
    key=(),
)
LAWS = TableSpec(
    "laws",
    (
        _text("name", "Name", "What a scenario's scaling_law calls it.", "law|scaling law"),
        _number("e", "E", "The loss that is always left.", 0, 100, units.PLAIN),
        _number("a", "A", "Over parameters to the power alpha, as a plain count.", JUST_ABOVE_ZERO, 1e15, units.PLAIN),
        _number("b", "B", "Over tokens to the power beta, as a plain count.", JUST_ABOVE_ZERO, 1e15, units.PLAIN),
        _number("alpha", "alpha", "The exponent of the parameters.", 0.02, 2, units.PLAIN),
        _number("beta", "beta", "The exponent of the tokens.", 0.02, 2, units.PLAIN),
        _text("source", "Source", "Where the figures are from.", "note|notes"),
    ),
    required=("name", "e", "a", "b", "alpha", "beta"),
    key=("name",),
)
LADDER = TableSpec(
    "ladder",
    (
        _text("name", "Name", "Free text.", "run|model|note|notes"),
        *(
            Number(
                like.name,
                label=like.label,
                topic=Topic.LOSS,
                meaning=meaning,
                low=1e-5,
                high=like.high,
                quantity=like.quantity,
                headers="|".join(like.headers),
            )
            for like, meaning in ((PARAMETERS_B, "Of a finished run."), (TOKENS_B, "That it trained on."))
        ),
        Number(
            "loss",
            label="Loss",
            topic=Topic.LOSS,
            meaning="Its final loss, on the same data as the others'.",
            low=0.001,
            high=100,
            headers="final loss|validation loss|val loss|eval loss|train loss|training loss|test loss",
        ),
    ),
    required=("parameters_b", "tokens_b", "loss"),
    key=(),
)
MODELS = TableSpec(
    "models",
    (*MODEL_COLUMNS, _NOTE, _text("source", "Source", "Where the figures are from.")),
    required=("name", "layers", "hidden_size"),
    key=("name",),
)
USAGE = TableSpec(
    "usage",
    (
        _text("job", "Job", "Its name, which a scenario's jobs may match.", "name|job name|run"),
        _text("scenario", "Scenario", "Instead: the scenario that the hours belong to."),
        _text("account", "Account", "The team, for hours that are no scenario's.", "team|project"),
        Date("date", label="Date", topic=Topic.PROGRESS, meaning="On which the hours were used.", headers="day|start"),
        _number("gpu_hours", "GPU-hours", "Billed for that date.", 0, 1e12, units.GPU_HOURS),
        _text("gpu", "GPU", "The type that the jobs ran on. Their scenario's if blank.", "gpu type"),
        _number("first_hour", "First hour", "Of that date, at which the jobs began. 0 if blank.", 0, 24, units.PLAIN),
        _number("last_hour", "Last hour", "Of that date, at which the jobs ended. 24 if blank.", 0, 24, units.PLAIN),
        _text("state", "State", "How the jobs ended.", "status"),
        Number(
            "job_count",
            label="Jobs started",
            topic=Topic.PROGRESS,
            meaning="1 if blank.",
            low=0,
            high=1e9,
            display=Display.WHOLE,
        ),
        _NOTE,
    ),
    required=("date", "gpu_hours"),
    key=(),
)


def _date(name: str, label: str, meaning: str, headers: str = "") -> Date:
    return Date(name, label=label, topic=Topic.PROGRESS, meaning=meaning, headers=headers, is_end=name == "until")


_NAMES_OF_LINE = "line item|budget line|scenario|pool|item|project|category|account|description"
_AMOUNT = _number("amount", "Amount", "A refund is negative.", -1e13, 1e13, units.MONEY)
ACTUALS = TableSpec(
    "actuals",
    (
        _date("date", "Date", "In the month that it pays for.", "invoice date|posting date|date paid|month|period"),
        _text("line", "Line", "A scenario or a pool. Any other name, or none, is unplanned.", _NAMES_OF_LINE),
        as_column(_AMOUNT, headers="net amount|net|invoice amount|amount paid|cost|total"),
        _date("until", "Until", "The last day that it pays for. Its expense is spread to then.", "paid until|through"),
        _text("invoice", "Invoice", "Its number, or a bill's account.", "invoice #|invoice id|reference|ref"),
        _text("team", "Team", "Of an unplanned amount."),
        _text("vendor", "Vendor", "Or a bill's service.", "supplier|payee"),
        CURRENCY,
        _number("focus_billed_cost", "FOCUS billed cost", "The cash of a bill's charges.", -1e13, 1e13, units.MONEY),
        _date("focus_billing_start", "FOCUS billing start", "When that cash is paid."),
        _NOTE,
    ),
    required=("date", "amount"),
    key=(),
)
RISKS = TableSpec(
    "risks",
    (
        _text("name", "Name", "It seeds the draws, and names the risk among the drivers.", "risk"),
        _text("applies_to", "Applies to", "A scenario, a pool or a currency. All scenarios if blank.", "scenario|line"),
        _text("field", "Field", "The input that is uncertain.", "input"),
        _text("low", "Low", "Of a range: the 10th percentile, or a change such as -10%.", "p10"),
        _text("high", "High", "The 90th percentile, or a change such as +25%.", "p90"),
        Number(
            "chance_percent",
            label="Chance",
            topic=Topic.HARDWARE,
            meaning="Of an event.",
            low=0,
            high=100,
            quantity=units.PERCENT,
            headers="probability|likelihood",
        ),
        _text("value", "Value", "If the event happens: the input's value, or a change such as +50%."),
        _NOTE,
    ),
    required=("field",),
    key=("name",),
)
TABLES = {
    spec.name: spec
    for spec in (
        ACCELERATORS, RATES, PRICES, CENTRES, POOLS, RAMPS, QUOTAS, OUTAGES, LAWS, LADDER, MODELS, USAGE,
        RISKS, ACTUALS,
    )
}  # fmt: skip

TITLE = _text("title", "Title", "Heads the report. The file's name if blank.")
KIND = Choice(
    "kind",
    label="Kind",
    topic=Topic.WORKLOAD,
    meaning="Only a plan is ever summed.",
    choices={"alternatives": "", "plan": ""},
)
RESULTS_CURRENCY = Currency(
    "currency", "Currency", "Of every result. If blank, the one that all prices name, else USD."
)
ASSUME = _text(
    "assume",
    "Assume",
    "Fields that may be blank in some scenarios though others give them. Such a blank counts as it does in a file "
    "without the field. A written workbook lists them here, so that it gives the same figures when read again.",
)
ASSUMABLE = (GPU.name, MFU_PERCENT.name)
NOT_THE_PLAN = "so its totals are not the plan's."
"""A caution that ends so marks a file on which no limit on a total can pass."""
CAUTION = _text(
    "caution",
    "Caution",
    "Warnings to repeat on each run, one a line. A written plan keeps those about its grid or selection here.",
)
WORKBOOK_VERSION = _text(
    "workbook_version",
    "Workbook version",
    "Marks a written workbook. In one without it, a column such as Method or Status was a label, and stays one.",
)
HELD_IN_RESERVE = _text(
    "held_in_reserve",
    "Held in reserve",
    "Names of fixed work that is not scheduled although it has a GPU count, one a line. "
    "A written plan lists here the rows whose count was a default.",
)
START = as_column(pools.START, "Day 0. It gives a plan a calendar, with or without pools.")
GROUP_BY = _text("group_by", "Group by", "Inputs, labels or axes to give subtotals by. --by replaces it.")
COMPARE_BY = _text(
    "compare_by", "Compare by", "An axis of the grid. The whole plan is summed under each of its values."
)
MAX_WALLTIME = as_column(MAX_WALLTIME_HOURS, "A default for the scenarios' max_walltime_hours.")
ACCOUNT = _text(
    "account", "Account", "The Slurm accounts whose jobs are this plan's. Others are set aside.", "accounts"
)
SETTINGS = (
    TITLE,
    KIND,
    RESULTS_CURRENCY,
    START,
    GROUP_BY,
    COMPARE_BY,
    MAX_WALLTIME,
    ACCOUNT,
    ASSUME,
    CAUTION,
    HELD_IN_RESERVE,
    WORKBOOK_VERSION,
)

ACTUAL_GPU_HOURS = Number(
    "actual_gpu_hours",
    label="Actual GPU-hours",
    topic=Topic.FORECAST,
    meaning="What a finished run took, stalls and restarts included.",
    low=JUST_ABOVE_ZERO,
    high=1e12,
    quantity=units.GPU_HOURS,
    headers="actual hours|gpu hours actual",
)
ACTUAL_MFU_PERCENT = Result(
    "actual_mfu_percent",
    label="Actual MFU",
    topic=Topic.FORECAST,
    formula=100 * RUNS * FLOPS / (ACTUAL_GPU_HOURS * 3_600 * PEAK_TFLOPS * 1e12),
    meaning="What the run reached over all of its GPU-hours.",
    unit="%",
)
FORECAST_ERROR_PERCENT = Result(
    "forecast_error_percent",
    label="Forecast error",
    topic=Topic.FORECAST,
    formula=when(given(MFU_PERCENT.typed), 100 * (RUNS * GPU_HOURS - ACTUAL_GPU_HOURS) / ACTUAL_GPU_HOURS),
    meaning="The planned hours over the actual ones. Below 0, the plan was too low.",
    unit="%",
)
RESIDUAL = ln(ACTUAL_MFU_PERCENT * WEIGHT_FLOPS_PER_TOKEN / FLOPS_PER_TOKEN / PUBLISHED_MFU)
