"""The columns of a file's other tables, and its settings."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from trainbudget_batch.formula.tree import given, ln, when
from trainbudget_batch.model import fields, units
from trainbudget_batch.model.fields import CURRENCY, Choice, Date, Input, Moment, Number, Result, Text, Topic, as_column
from trainbudget_batch.model.gpus.hardware import CENTRE, GPU, GPUS_PER_NODE, PEAK_TFLOPS, SHARES_NODES
from trainbudget_batch.model.money import pools, quotes
from trainbudget_batch.model.money.charges import MEASURE_OF_UNIT
from trainbudget_batch.model.money.costs import PRICE_PER_GPU_HOUR, PRICING, PROVIDER
from trainbudget_batch.model.sizing.base_model import MODEL_COLUMNS
from trainbudget_batch.model.speed.compute import GPU_HOURS, MFU_PERCENT
from trainbudget_batch.model.speed.forecast import PUBLISHED_MFU
from trainbudget_batch.model.time.lost_time import MAX_WALLTIME_HOURS
from trainbudget_batch.model.units import JUST_ABOVE_ZERO
from trainbudget_batch.model.work.allocation import CHARGES, TEAM
from trainbudget_batch.model.work.flops import FLOPS, FLOPS_PER_TOKEN, WEIGHT_FLOPS_PER_TOKEN
from trainbudget_batch.model.work.workload import PARAMETERS_B, RUNS, TOKENS_B


class TableSpec:
    def __init__(
        self,
        name: str,
        *columns: Input,
        required: tuple[str, ...],
        key: tuple[str, ...] = (),
        results: tuple[Result, ...] = (),
        instead: Mapping[str, tuple[str, ...]] | None = None,
        one_of: tuple[tuple[str, ...], ...] = (),
    ) -> None:
        self.name, self.columns, self.required, self.key = name, columns, required, key
        self.results = results
        """Formulas of a row's own columns. A workbook has them live."""
        self.instead = instead or {}
        """The columns that may stand in for a required one."""
        self.one_of = one_of
        """Groups of columns that say the same thing, besides those of `instead`."""

    def other_ways(self, column: str) -> set[str]:
        groups = (*self.one_of, *((name, *others) for name, others in self.instead.items()))
        return {other for group in groups if column in group for other in group} - {column}

    def lacks(self, names: Collection[str]) -> list[str]:
        return [each for each in self.required if {each, *self.instead.get(each, ())}.isdisjoint(names)]


_NOTE = Text("note", "This is free text.", aliases="notes|comment")
_SOURCE = Text("source", "This says where the figures are from.")
ACCELERATORS = TableSpec(
    "accelerators",
    Text("name", "This names a new accelerator, or a built-in one whose figures the row replaces.", aliases="gpu"),
    Number("bf16_tflops", "A new accelerator needs this dense peak.", label="bf16 peak"),
    Number("fp16_tflops", "Give this dense peak only if it is not that of bf16.", label="fp16 peak"),
    Number("fp8_tflops", "Give this dense peak if the accelerator offers fp8.", label="fp8 peak"),
    Number("memory_gb", "The accelerator has this much usable memory.", low=0.001, high=100_000),
    Number("ecc_percent", "Error correction takes this share of the memory.", label="Memory for ECC", high=50),
    Number("tdp_w", "power_w: tdp takes this figure.", label="Board power"),
    Number("nvlink_gb_per_s", "It sends this in one direction.", label="Link within a node", quantity=units.BANDWIDTH),
    Number("measured", "It is 1 if the forecast has data on the family.", label="Has published runs", high=1),
    Text("vendor", "This is free text."),
    _NOTE,
    _SOURCE,
    required=("name",),
    key=("name",),
)
PRICES = TableSpec(
    "prices",
    PROVIDER,
    GPU,
    PRICING,
    PRICE_PER_GPU_HOUR,
    *quotes.OTHER_PRICES,
    as_column(GPUS_PER_NODE, "The price is for a node of this size.", "gpu count|gpus|count|count gpus"),
    Text(
        "instance",
        "With gpus_per_node, this marks a downloaded price list. A scenario may give the instance as its provider.",
        aliases="instance type|instance name|machine type|vm size|sku",
    ),
    Number("spot_price", "Such an instance costs this an hour as spot.", quantity=units.HOURLY_PRICE, high=1e5),
    CURRENCY,
    Text("as_of", "The price was quoted then.", aliases="date"),
    _NOTE,
    required=("provider", "gpu", "price_per_gpu_hour"),
    instead={"provider": ("instance",), "price_per_gpu_hour": tuple(quotes.UNITS)},
    key=("provider", "gpu", "pricing"),
)
CENTRES = TableSpec(
    "centres",
    Text("name", "A built-in name with no gpu changes only the figures given.", aliases="centre|center"),
    GPU,
    as_column(GPUS_PER_NODE, "A node has this many GPUs, as the catalog counts them."),
    Number("slurm_gpus_per_node", "sacct counts this many GPUs in a node.", quantity=units.GPUS, high=100_000),
    Text("unit", "The centre bills this, as in core-hour. Units of one name add up.", aliases="billing unit"),
    Number("units_per_node_hour", "A node is billed this much an hour, and a GPU its share.", low=1e-6, high=1e9),
    Choice("whole_nodes", "With no, parts of a node are billed. It is yes if blank.", choices=SHARES_NODES.choices),
    as_column(MAX_WALLTIME_HOURS, "A job may last this long at most."),
    _NOTE,
    _SOURCE,
    required=("name", "gpu", "gpus_per_node", "unit", "units_per_node_hour"),
    key=("name",),
)
_AVAILABLE_FROM = Moment(
    "available_from", "The pool arrives then, and its term begins. In a ramp, the step is taken then.", aliases="from"
)
_SIZE_COLUMNS = (pools.GPUS, pools.NODES, pools.SPARE_GPUS, GPUS_PER_NODE)
_TERM_COLUMNS = (pools.DAYS, pools.TERM_MONTHS, pools.START, _AVAILABLE_FROM)
_POOL_COLUMNS = (pools.NAME, pools.CENTRE, GPU, *_SIZE_COLUMNS, *_TERM_COLUMNS, *pools.MONEY_COLUMNS, CHARGES, _NOTE)
POOLS = TableSpec(
    "pools",
    *_POOL_COLUMNS,
    required=("gpu", "gpu_count", "days"),
    instead={"gpu": ("centre",), "gpu_count": ("nodes",), "days": ("term_months",)},
    key=("name",),
    one_of=((*pools.PRICES, "provider"),),
    results=(*pools.TERMS, pools.IS_PRICED),
)
_STEP_COLUMNS = (pools.NAME, _AVAILABLE_FROM, pools.GPUS, pools.NODES, *pools.PRICES.values(), CURRENCY, _NOTE)
RAMPS = TableSpec("ramps", *_STEP_COLUMNS, required=("name", "available_from"), key=("name", "available_from"))
"""The later rows of pools that have the same name. A written file has them apart, so that each pool is one row."""
QUOTAS = TableSpec(
    "quotas",
    as_column(TEAM, "The quota is this team's, or the whole plan's if blank."),
    GPU,
    as_column(CENTRE, "Only the work at this centre counts."),
    Choice(
        "per",
        "The amount holds for each such period, and what is not used is lost. If blank, it holds for the plan.",
        choices={"month": "monthly", "quarter": "quarterly"},
        topic=Topic.ALLOCATION,
        aliases="period",
    ),
    Number("gpu_hours", "The team's total_gpu_hours may be this at most.", high=1e15),
    Number("node_hours", "This limits its node_hours instead.", high=1e15),
    Number("units", "This limits its billed_units instead, in its centre's unit.", high=1e15),
    Number("cost", "This limits its total_cost instead.", high=1e15),
    CURRENCY,
    _NOTE,
    required=("gpu_hours",),
    key=("team", "gpu", "centre", "per"),
    instead={"gpu_hours": tuple(MEASURE_OF_UNIT)},
)
RATES = TableSpec(
    "rates",
    fields.Currency("currency", "Some amount is in this currency.", aliases="code|currency code|ccy"),
    Number("rate", "One unit is worth this in the file's currency.", low=1e-6, aliases="exchange rate|fx rate|fx"),
    _NOTE,
    required=("currency", "rate"),
    key=("currency",),
)
OUTAGES = TableSpec(
    "outages",
    Text("pool", "The outage is of this pool, or of every pool if blank.", names_from="pools"),
    Moment("from", "The outage begins then.", aliases="start|start date|date"),
    Number("days", "The outage lasts this long."),
    Number(
        "gpu_count",
        "This many GPUs are away. If blank, the whole pool stops and its runs pause.",
        aliases="gpus|gpus away|gpus down",
    ),
    _NOTE,
    required=("from", "days"),
)
LAWS = TableSpec(
    "laws",
    Text("name", "A scenario's scaling_law calls the law this.", aliases="law|scaling law"),
    Number("e", "No model goes below this loss.", high=100),
    Number("a", "It is divided by N^alpha, for N parameters.", low=JUST_ABOVE_ZERO, high=1e15),
    Number("b", "It is divided by D^beta, for D tokens.", quantity=units.PLAIN, low=JUST_ABOVE_ZERO, high=1e15),
    Number("alpha", "This is the exponent of the parameters.", label="alpha", low=0.02, high=2),
    Number("beta", "This is the exponent of the tokens.", label="beta", low=0.02, high=2),
    as_column(_SOURCE, aliases="note|notes"),
    required=("name", "e", "a", "b", "alpha", "beta"),
    key=("name",),
)
LADDER = TableSpec(
    "ladder",
    Text("name", "This is free text.", aliases="run|model|note|notes"),
    replace(PARAMETERS_B, meaning="A finished run had this many parameters.", low=1e-5),
    replace(TOKENS_B, meaning="It trained on this many tokens.", low=1e-5, keyword=None),
    Number(
        "loss",
        "It ended at this loss, measured on the same data as the other runs.",
        low=0.001,
        high=100,
        aliases="final loss|validation loss|val loss|eval loss|train loss|training loss|test loss",
    ),
    required=("parameters_b", "tokens_b", "loss"),
)
MODELS = TableSpec("models", *MODEL_COLUMNS, _NOTE, _SOURCE, required=("name", "layers", "hidden_size"), key=("name",))
USAGE = TableSpec(
    "usage",
    Text("job", "A scenario's jobs may match this name.", aliases="name|job name|run"),
    Text("scenario", "The hours belong to this scenario, whatever the job's name."),
    Text("account", "Hours that are no scenario's count for this team.", aliases="team|project"),
    Date("date", "The hours were used on this day.", aliases="day|start"),
    Number("gpu_hours", "These hours were billed for that day."),
    Text("gpu", "The jobs ran on this type of GPU. It is their scenario's if blank.", aliases="gpu type"),
    Number("first_hour", "The jobs began at this hour of the day. It is 0 if blank.", high=24),
    Number("last_hour", "The jobs ended at this hour of the day. It is 24 if blank.", high=24),
    Text("state", "This says how the jobs ended.", aliases="status"),
    fields.count("job_count", "This many jobs began, or 1 if blank.", label="Jobs started", low=0, high=1e9),
    _NOTE,
    required=("date", "gpu_hours"),
)
_DATE_NAMES = "invoice date|posting date|date paid|month|period"
_LINE_NAMES = "line item|budget line|scenario|pool|item|project|category|account|description"
_END_NAMES = "paid until|through|paid through|period end|service to|service end|service until|end|end date|valid until"
_AMOUNT_NAMES = "net amount|net|invoice amount|amount paid|cost|total"
ACTUALS = TableSpec(
    "actuals",
    Date("date", "The amount pays for the month of this date.", aliases=_DATE_NAMES),
    Text("line", "It paid for this scenario or pool. Any other is unplanned.", aliases=_LINE_NAMES),
    Number("amount", "This was paid. A refund is negative.", quantity=units.MONEY, low=-1e13, aliases=_AMOUNT_NAMES),
    Date("until", "The expense is spread up to this day.", is_end=True, aliases=_END_NAMES),
    Text("invoice", "This is its number, or a bill's account.", aliases="invoice #|invoice id|reference|ref"),
    Text("team", "An unplanned amount counts for this team."),
    Text("vendor", "This names who was paid, or a bill's service.", aliases="supplier|payee"),
    CURRENCY,
    Number("focus_billed_cost", "A bill's charges take this much cash.", label="FOCUS billed cost", low=-1e13),
    Date("focus_billing_start", "That cash is paid then.", label="FOCUS billing start"),
    _NOTE,
    required=("date", "amount"),
)
RISKS = TableSpec(
    "risks",
    Text("name", "It seeds the draws, and names the risk among the drivers.", aliases="risk"),
    Text("applies_to", "Name a scenario, a pool or a currency. A blank is all scenarios.", aliases="scenario|line"),
    Text("field", "This input is uncertain.", aliases="input"),
    Text("low", "This is the 10th percentile of a range, or a change such as -10%.", aliases="p10"),
    Text("high", "This is the 90th percentile of a range, or a change such as +25%.", aliases="p90"),
    Number("chance_percent", "An event happens with this chance.", aliases="probability|likelihood"),
    Text("value", "If the event happens, the input takes this value, or a change such as +50%."),
    _NOTE,
    required=("field",),
    key=("name",),
)
_CAPACITY_TABLES = (ACCELERATORS, RATES, PRICES, CENTRES, POOLS, RAMPS, QUOTAS, OUTAGES)
TABLES = {spec.name: spec for spec in (*_CAPACITY_TABLES, LAWS, LADDER, MODELS, USAGE, RISKS, ACTUALS)}

TITLE = Text("title", "This heads the report. It is the file's name if blank.")
KIND = Choice("kind", "A plan is summed, and alternatives are only compared.", choices={"alternatives": "", "plan": ""})
RESULTS_CURRENCY = fields.Currency("currency", "Every result is in it. If blank, it is that of the prices, or USD.")
START = as_column(pools.START, "This date is day 0. It gives a plan a calendar, with or without pools.")
GROUP_BY = Text("group_by", "These inputs, labels or axes get subtotals. --by replaces them.")
COMPARE_BY = Text("compare_by", "The whole plan is summed under each value of this axis of the grid.")
MAX_WALLTIME = as_column(MAX_WALLTIME_HOURS, "This is a default for the scenarios' max_walltime_hours.")
ACCOUNT = Text("account", "The jobs of these Slurm accounts are this plan's. Others are set aside.", aliases="accounts")
ASSUME = Text(
    "assume",
    "These fields may be blank in some scenarios though others give them. Such a blank counts as it does in a file "
    "without the field. A written workbook lists them here, so that it gives the same figures when read again.",
)
ASSUMABLE = (GPU.name, MFU_PERCENT.name)
CAUTION = Text("caution", "Each run repeats these warnings, which a written plan keeps about its grid or selection.")
NOT_THE_PLAN = "so its totals are not the plan's."
"""A caution that ends so marks a file on which no limit on a total can pass."""
HELD_IN_RESERVE = Text(
    "held_in_reserve",
    "The fixed work named here, one a line, is not scheduled although it has a GPU count. "
    "A written plan lists here the rows whose count was a default.",
)
ENFORCE_QUOTAS = Choice(
    "enforce_quotas", "With yes, each run is as with --enforce-quotas.", choices={"yes": "true", "no": "false"}
)
WORKBOOK_VERSION = Text(
    "workbook_version",
    "This marks a written workbook. In one without it, a column such as Method or Status was a label, and stays one.",
)
_KEPT_BY_WRITTEN_FILES = (ASSUME, CAUTION, HELD_IN_RESERVE, ENFORCE_QUOTAS, WORKBOOK_VERSION)
SETTINGS = (TITLE, KIND, RESULTS_CURRENCY, START, GROUP_BY, COMPARE_BY, MAX_WALLTIME, ACCOUNT, *_KEPT_BY_WRITTEN_FILES)

ACTUAL_GPU_HOURS = Topic.FORECAST.number(
    "actual_gpu_hours",
    "A finished run took these hours, stalls and restarts included.",
    low=JUST_ABOVE_ZERO,
    aliases="actual hours|gpu hours actual",
)
ACTUAL_MFU_PERCENT = Topic.FORECAST.result(
    "actual_mfu_percent",
    "The run reached this MFU over all of its GPU-hours.",
    100 * RUNS * FLOPS / (ACTUAL_GPU_HOURS * 3_600 * PEAK_TFLOPS * 1e12),
)
FORECAST_ERROR_PERCENT = Topic.FORECAST.result(
    "forecast_error_percent",
    "The planned hours were this much above the actual ones. Below 0, the plan was too low.",
    when(given(MFU_PERCENT.typed), 100 * (RUNS * GPU_HOURS - ACTUAL_GPU_HOURS) / ACTUAL_GPU_HOURS),
)
RESIDUAL = ln(ACTUAL_MFU_PERCENT * WEIGHT_FLOPS_PER_TOKEN / FLOPS_PER_TOKEN / PUBLISHED_MFU)
