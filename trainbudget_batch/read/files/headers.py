"""Reads a header as a field and its unit. The words are data: each input's `headers`, and `units`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from trainbudget_batch.errors import edit_distance
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.gpus import energy
from trainbudget_batch.model.gpus.hardware import GPU_COUNT
from trainbudget_batch.model.money import costs, quotes
from trainbudget_batch.model.money.capacity import BUDGET_COST
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.model.speed import compute
from trainbudget_batch.model.spelling import MONEY, compact, key, spell
from trainbudget_batch.model.tables import ACTUAL_GPU_HOURS, TABLES
from trainbudget_batch.model.time.deadlines import EARLIEST_DATE
from trainbudget_batch.model.work.workload import (
    ACTIVE_PARAMETERS_B,
    FIXED_GPU_HOURS,
    NAME,
    PARAMETERS_B,
    RUNS,
    TOKENS_B,
)

LABEL = "label"
LABEL_SUFFIX = " (label)"
"""Keeps a column a label, whatever else its header says."""
_REMARK = re.compile(r"\s*[(\[].*?[)\]]")
_FOOTNOTE_MARK = re.compile(r"[¹²³⁴⁵⁶⁷⁸⁹]+$|\[\d\]$")
# Run # numbers the rows. Taken for the count of runs, it would multiply each row's cost by its position.
_SERIAL_NUMBER = re.compile(r"(run|job|scenario|experiment)[\W_]*(#|no|nr|num|number|id)\W*", re.IGNORECASE)
_OTHER_SCALE = frozenset(
    ["node", "nodes", "instance", "instances", "server", "servers", "machine", "vm", "cluster", "rack",
     "day", "month", "year"]
)  # fmt: skip
# With one of these, a header means something other than the field that it resembles.
_OTHER_MEANING = _OTHER_SCALE | {"host", "total", "active", "actual", "per", "embedding"}
# Words that make a label worth a remark, in a file that lacks the field.
_TELLING_WORDS = {
    field.name: set(words.split())
    for field, words in {
        compute.MFU_PERCENT: "mfu hfu utilization efficiency",
        compute.EFFECTIVE_TFLOPS: "tflops tf",
        compute.TOKENS_PER_SECOND_PER_GPU: "throughput speed tgs wps",
        costs.PRICE_PER_GPU_HOUR: "price rate",
        GPU_COUNT: "gpus nodes instances",
        energy.POWER_W: "power tdp",
        energy.CARBON_KG_PER_KWH: "intensity",
        ACTIVE_PARAMETERS_B: "active",
        costs.DISCOUNT_PERCENT: "discount",
        costs.CONTINGENCY_PERCENT: "contingency buffer",
        costs.BILLING_BLOCK_DAYS: "commitment commit reservation reserved term contract",
        BUDGET_COST: "budget",
        TOKENS_B: "tokens epochs",
        RUNS: "seeds trials repeats repetitions",
        EARLIEST_DATE: "start",
    }.items()
}
_CARBON_WORD = re.compile("co2|carbon|emission")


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
        self.stems = {field: (field.label, *field.headers) for field in self.fields}
        self._by_name = {key(field.name): field for field in self.fields}
        self._by_stem: dict[str, Input] = {}
        for field in self.fields:
            for stem in (*self.stems[field], _without_unit(field)):
                self._by_stem.setdefault(key(stem), field)
        self._readings: dict[str, Reading | None] = {}

    def read(self, header: str) -> Reading | None:
        if header not in self._readings:
            too_long = len(header) > 100
            self._readings[header] = None if too_long else self._read(_FOOTNOTE_MARK.sub("", header))
        return self._readings[header]

    def field_of(self, header: str) -> Input | None:
        reading = self.read(header)
        return reading.field if reading else None

    def _read(self, header: str) -> Reading | None:
        words, currency = spell("run" if _SERIAL_NUMBER.fullmatch(header.strip()) else header)
        if field := self._by_name.get("".join(words)):
            return Reading(field, 1)
        if "".join(words) in ("budget" + MONEY, MONEY + "budget") and BUDGET_COST in self.stems:
            return Reading(BUDGET_COST, None, currency)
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
        if not field and unit and _CARBON_WORD.search(stem or unit):
            field = self._by_name.get(key(energy.CARBON_KG_PER_KWH.name))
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
        plain = self.read(_REMARK.sub("", header))
        if plain and isinstance(plain.field, Number):
            remark = set(words) - set(spell(_REMARK.sub("", header))[0])
            return None if remark & _OTHER_MEANING else plain.field
        stem = _REMARK.sub("", header)
        spellings = {"".join(words), key(stem), compact(stem.replace("/", "per"))}
        for known, field in _typed_forms(self):
            if any(is_slip(spelling, known) for spelling in spellings):
                return field
        return None

    def resembles(self, header: str) -> list[Input]:
        words = set(spell(header)[0])
        words -= {"rate"} if words & {"learning", "failure", "error", "dropout", "pass", "win"} else set()
        words |= {"price"} if words & {"cost", MONEY} and {"per", "hour"} <= words else set()
        words |= {"throughput"} if {"tokens", "per", "second"} <= words else set()
        is_carbon_rate = _CARBON_WORD.search(key(header)) and words & {"kwh", "mwh", "factor"}
        words = words | {"intensity"} if is_carbon_rate else words
        words -= set() if words <= {"start", "date", "planned", "expected", "target"} else {"start"}
        words -= {"tflops"} if "total" in words else set()
        return [field for field in self.fields if words & _TELLING_WORDS.get(field.name, set())]


def reads_as_gpu_hours(header: str) -> Reading | None:
    """Reads a header such as GPU hours, which is also that of a result, as fixed hours."""
    found = re.fullmatch(r"(?i)(?:total[ _])?(gpu[ _-]?h.*)", header)
    reading = SCENARIO_HEADERS.read(f"fixed {found[1]}") if found else None
    return reading if reading and reading.field is FIXED_GPU_HOURS else None


def has_other_scale(text: str) -> bool:
    """As in Price per node, Price per month or # Nodes."""
    return not _OTHER_SCALE.isdisjoint(spell(text)[0])


@cache
def _typed_forms(vocabulary: Vocabulary) -> list[tuple[str, Input]]:
    forms = [(text, field) for field, stems in vocabulary.stems.items() for text in (field.name, *stems)]
    # A label such as Models or Options is not a misspelling, and nothing is lost if a name is missed.
    forms = [(text, field) for text, field in forms if field.name != NAME.name or text == NAME.name]
    forms += [("params", field) for field in vocabulary.fields if field.name == PARAMETERS_B.name]
    return [
        (form, field)
        for text, field in forms
        for form in {key(text), compact(text.replace("/", "per").replace("$", MONEY))}
    ]


def _without_unit(field: Input) -> str:
    words = spell(field.name)[0]
    if isinstance(field, Number):
        for at in range(1, len(words)):
            unit = "".join(words[at:])
            if field.quantity.knows(unit) and field.quantity.size_of(unit) == 1:
                stem = " ".join(words[:at])
                # On their own, these words usually mean something else.
                return field.label if stem in ("carbon", "checkpoint", "restart") else stem
    return field.label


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
