"""Reads a header as a field and its unit. The words are data: each input's `headers`, and `units`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property

from trainbudget_batch.errors import edit_distance
from trainbudget_batch.model import units
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.gpus import energy
from trainbudget_batch.model.gpus.hardware import GPU_COUNT
from trainbudget_batch.model.money import costs, quotes, storage
from trainbudget_batch.model.money.capacity import BUDGET_COST
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.model.speed import compute
from trainbudget_batch.model.spelling import MONEY, compact, key, spell
from trainbudget_batch.model.tables import ACTUAL_GPU_HOURS, TABLES
from trainbudget_batch.model.time.deadlines import EARLIEST_DATE
from trainbudget_batch.model.work import workload

LABEL = "label"
LABEL_SUFFIX = " (label)"
"""Keeps a column a label, whatever else its header says."""
_REMARK = re.compile(r"\s*[(\[].*?[)\]]")
_FOOTNOTE_MARK = re.compile(r"[¹²³⁴⁵⁶⁷⁸⁹]+$|\[\d\]$")
# Run # numbers the rows. Taken for the count of runs, it would multiply each row's cost by its position.
_SERIAL_NUMBER = re.compile(r"(run|job|scenario|experiment)[\W_]*(#|no|nr|num|number|id)\W*", re.IGNORECASE)
_OTHER_SCALE = re.compile(r"\b((node|instance|server)s?|machine|vm|cluster|rack|day|month|year)\b")
# With one of these, a header means something other than the field that it resembles.
_OTHER_MEANING = re.compile(rf"{_OTHER_SCALE.pattern}|\b(host|total|active|actual|per|embedding)\b")
_CARBON_WORD = "co2|carbon|emission"
_STORAGE_PRICE = re.compile(rf"(?:{MONEY}|price|cost|rate)+(per[gt]b(?:per)?month)(?:{MONEY})?")
_AMOUNT_OF_DATA = r"(?!.*per [gtp]b)(.* )?[gtp]b"
_LIKE_A_FIELD = {
    compute.MFU_PERCENT.name: "mfu|hfu|utilization|efficiency",
    compute.EFFECTIVE_TFLOPS.name: r"^(?!.*\btotal\b).*\b(tflops|tf)",
    compute.TOKENS_PER_SECOND_PER_GPU.name: r"throughput|speed|tgs|wps|tokens .*per (.* )?second",
    storage.STORAGE_PRICE_PER_GB_MONTH.name: rf"(price|cost|rate|{MONEY}) per [gt]b|storage (rate|tariff)",
    storage.STORAGE_MONTHS.name: "retention|retained",
    storage.STORAGE_GB.name: f"^storage {_AMOUNT_OF_DATA}",
    storage.EGRESS_GB.name: f"^(egress|data (transfer )?out) {_AMOUNT_OF_DATA}",
    storage.EGRESS_PRICE_PER_GB.name: f"egress (rate|tariff)|^(?!storage).*(price|cost|{MONEY}) per [gt]b$",
    energy.ELECTRICITY_PRICE_PER_KWH.name: rf"(electricity|power|energy) (price|rate|tariff)|(cost|{MONEY}) per [km]wh",
    costs.PRICE_PER_GPU_HOUR.name: r"price|^(?!.*\b(learning|failure|error|dropout|pass|win)\b).*\brate"
    rf"|^(?=.*\b(cost|{MONEY})\b).*\bper (.* )?hour",
    GPU_COUNT.name: "gpus|nodes|instances",
    energy.POWER_W.name: "power|tdp",
    energy.CARBON_KG_PER_KWH.name: rf"intensity|^(?=.*({_CARBON_WORD})).*\b(kwh|mwh|factor)",
    workload.ACTIVE_PARAMETERS_B.name: "active",
    costs.DISCOUNT_PERCENT.name: "discount|rebate",
    costs.CONTINGENCY_PERCENT.name: "contingency|buffer|markup|^(overhead|reserve) percent",
    costs.BILLING_BLOCK_DAYS.name: "commitment|commit|reservation|reserved|term|contract",
    BUDGET_COST.name: "budget",
    workload.TOKENS_B.name: "tokens|epochs",
    workload.RUNS.name: "seeds|trials|repeats|repetitions",
    EARLIEST_DATE.name: "^(date )?start( date)?$",
}
"""Patterns for the spelled words of a header that is not the field's, but may mean it."""


@dataclass(frozen=True)
class Reading:
    field: Input
    unit_size: float | None = None
    """Of the header's unit, in the field's own. None if the header names none."""
    currency: str | None = None
    unit_is_implied: bool = False
    """By the field's name in --column. A number that is out of range in that unit is read as having none."""


class Vocabulary:
    def __init__(self, fields: Iterable[Input]) -> None:
        self.fields = tuple(fields)
        self._by_name = {key(field.name): field for field in self.fields}
        self._by_stem: dict[str, Input] = {}
        for field in self.fields:
            for stem in (field.label, *field.headers, *_without_unit(field)):
                self._by_stem.setdefault(key(stem), field)
        self.read = cache(self._read)

    def field_of(self, header: str) -> Input | None:
        reading = self.read(header)
        return reading.field if reading else None

    def _read(self, header: str) -> Reading | None:
        if len(header) > 100:
            return None
        header = _FOOTNOTE_MARK.sub("", header)
        words, currency = spell("run" if _SERIAL_NUMBER.fullmatch(header.strip()) else header)
        if field := self._by_name.get("".join(words)):
            return Reading(field, 1)
        if "".join(words) in ("budget" + MONEY, MONEY + "budget") and BUDGET_COST in self.fields:
            return Reading(BUDGET_COST, None, currency)
        if unit_of_storage := _STORAGE_PRICE.fullmatch("".join(words)):
            return self._with_unit(key("storage price"), unit_of_storage[1], currency)
        bare = tuple(word for word in words if word != MONEY)
        for candidate in dict.fromkeys((words, bare)):
            splits = [(candidate[:at], candidate[at:]) for at in range(len(candidate), 0, -1)]
            # A unit may come first, except that Min duration is a minimum.
            for stem, unit in splits + [(unit, stem) for stem, unit in splits if stem != ("minute",)]:
                if reading := self._with_unit("".join(stem), "".join(w for w in unit if w != MONEY), currency):
                    return reading
        price = self._by_name.get(key(quotes.field_of_header(header) or ""))
        return Reading(price, None, currency) if price else None

    def _with_unit(self, stem: str, unit: str, currency: str | None) -> Reading | None:
        field = self._by_stem.get(stem)
        # A unit such as gCO2eq/kWh says by itself what the column is.
        if not field and unit and re.search(_CARBON_WORD, stem or unit):
            field = self._by_name.get(key(energy.CARBON_KG_PER_KWH.name))
        if not field and re.fullmatch("per[km]wh" if currency else "(cents|ct|c|¢)perkwh", unit):
            field = self._by_name.get(key(energy.ELECTRICITY_PRICE_PER_KWH.name))
        if not isinstance(field, Number):
            return Reading(field) if field and not unit and not currency else None
        if not field.quantity.knows(unit) or (currency and not field.quantity.is_money):
            return None
        return Reading(field, field.quantity.size_of(unit), currency)

    def rank(self, header: str) -> int:
        """Lower for a header that is its field's own name, or an earlier synonym."""
        reading = self.read(header)
        stems = [key(stem) for stem in (reading.field.name, *reading.field.headers)] if reading else []
        return stems.index(key(header)) if key(header) in stems else len(stems)

    def near_miss(self, header: str) -> Input | None:
        """The field that this unknown header misspells, or names with an unknown unit."""
        words = spell(header)[0]
        # Annual cost is not a misspelling of Actual cost.
        if words[:1] == ("annual",):
            return None
        stem = _REMARK.sub("", header)
        if isinstance(field := self.field_of(stem), Number):
            return None if _OTHER_MEANING.search(" ".join(set(words) - set(spell(stem)[0]))) else field
        spellings = {"".join(words), *_forms(stem)}
        return next((field for known, field in self._known_forms if any(is_slip(s, known) for s in spellings)), None)

    @cached_property
    def _known_forms(self) -> list[tuple[str, Input]]:
        stems = {field: (field.name, field.label, *field.headers) for field in self.fields}
        # A label such as Models or Options is not a misspelling, and nothing is lost if a name is missed.
        stems |= {field: (field.name,) for field in self.fields if field.name == workload.NAME.name}
        stems |= {field: (*stems[field], "params") for field in self.fields if field.name == workload.PARAMETERS_B.name}
        return [(form, field) for field in stems for stem in stems[field] for form in _forms(stem.replace("$", MONEY))]

    def resembles(self, header: str) -> list[Input]:
        words = " ".join(spell(header)[0])
        names = [name for name, pattern in _LIKE_A_FIELD.items() if re.search(rf"\b(?:{pattern})\b", words)]
        return [field for field in self.fields if field.name in names]


def reads_as_gpu_hours(header: str) -> Reading | None:
    """Reads a header such as GPU hours, which is also that of a result, as fixed hours."""
    found = re.fullmatch(r"(?i)(?:total[ _])?(gpu[ _-]?h.*)", header)
    reading = SCENARIO_HEADERS.read(f"fixed {found[1]}") if found else None
    return reading if reading and reading.field is workload.FIXED_GPU_HOURS else None


def multiple_in(text: str) -> float | None:
    """The 1,000 in a header such as Cost ($k), or in a cell of units such as $000."""
    words = [word for word in spell(text)[0] if word != MONEY]
    sizes = [units.MONEY.size_of(word) for word in words if units.MONEY.knows(word)]
    is_header = len(words) == 1 or any(each.read(text) for each in (SCENARIO_HEADERS, *map(table_headers, TABLES)))
    return sizes[-1] if sizes and is_header else None


def has_other_scale(text: str) -> bool:
    """As in Price per node, Price per month or # Nodes."""
    return bool(_OTHER_SCALE.search(" ".join(spell(text)[0])))


def _forms(text: str) -> set[str]:
    return {key(text), compact(text.replace("/", "per"))}


def _without_unit(field: Input) -> list[str]:
    """As bf16 is of bf16_tflops. Carbon, Checkpoint and Restart alone usually mean something else."""
    words = spell(field.name)[0]
    for at in range(1, len(words)):
        unit = "".join(words[at:])
        if isinstance(field, Number) and field.quantity.knows(unit) and field.quantity.size_of(unit) == 1:
            return [] if words[:at] in (("carbon",), ("checkpoint",), ("restart",)) else [" ".join(words[:at])]
    return []


def is_slip(typed: str, known: str) -> bool:
    if len(known) < 5:
        return len(known) > 2 and sorted(typed) == sorted(known) and edit_distance(typed, known) == 1
    # Type is a word of its own, not dtype with a letter lost, and so are Tower and Headline.
    if len(known) < 9 and typed[:1] != known[0] and typed[1::-1] != known[:2]:
        return False
    allowed = 2 if len(known) >= 10 else 1
    return (
        abs(len(typed) - len(known)) <= allowed
        and len(set(typed) ^ set(known)) <= 4
        and 0 < edit_distance(typed, known) <= allowed
    )


@cache
def table_headers(table: str) -> Vocabulary:
    return Vocabulary(TABLES[table].columns)


SCENARIO_HEADERS = Vocabulary(INPUTS)
HISTORY_HEADERS = Vocabulary((*INPUTS, ACTUAL_GPU_HOURS))
