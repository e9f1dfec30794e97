"""The limits that a team sets, from options and from a policy file."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import polars as pl

from trainbudget_batch.compare.pairs import NOISE
from trainbudget_batch.errors import InputError, offer_nearest
from trainbudget_batch.formula.tree import Const
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Field, Number, Result, Topic
from trainbudget_batch.model.money.centres import BILLED_UNITS
from trainbudget_batch.model.registry import FIELDS, SUMMED
from trainbudget_batch.model.speed.intervals import INTERVALS
from trainbudget_batch.model.spelling import suits_currency
from trainbudget_batch.model.work.progress import MEETS_DEADLINE, SPENT_COST, SPENT_GPU_HOURS, UNITS_AT_COMPLETION
from trainbudget_batch.read.fields.numbers import DecimalMark, read_numbers
from trainbudget_batch.read.files.cells import cells_at
from trainbudget_batch.read.files.document import Source

RuleName = Literal["max", "max_total", "max_increase", "max_total_increase", "require"]
RULES: tuple[RuleName, ...] = get_args(RuleName)
LimitValues = Mapping[str, float | str]
_TOTALS = (*SUMMED, BILLED_UNITS, UNITS_AT_COMPLETION, SPENT_COST, SPENT_GPU_HOURS)
_TOTALLED = {end.name for field in _TOTALS for end in (field, *INTERVALS.get(field, ()))}
_NUMERIC = {
    name: field for name, field in FIELDS.items() if field.display not in (Display.TEXT, Display.FLAG, Display.DATE)
}
FITS = Result("fits", label="Fits", topic=Topic.ALLOCATION, formula=Const(True), meaning="The plan's verdict.")
_FLAGS = {field.name: field for field in (FITS, *FIELDS.values()) if field.display is Display.FLAG}
_SHAPE = "A policy maps each rule to its limits, as in max: {total_cost: 100000} or require: [fits]."


@dataclass(frozen=True)
class Limit:
    rule: RuleName
    field: Field
    value: float
    is_percent: bool
    currency: str | None
    where: str
    confidence: float | None = None
    """In percent. A total is then held at that percentile of the draws, and a deadline or fit needs that chance."""

    @property
    def is_on_total(self) -> bool:
        return "total" in self.rule or self.field is FITS

    @property
    def is_on_increase(self) -> bool:
        return "increase" in self.rule

    def at_confidence(self, *percents: float | None) -> "Limit":
        """At the highest of these and its own, so that none loosens another."""
        highest = max(filter(None, (self.confidence, *percents)), default=None)
        return replace(self, confidence=highest) if self.is_on_total or self.field is MEETS_DEADLINE else self

    def is_exceeded(self, now: pl.Expr, was: pl.Expr) -> pl.Expr:
        allowed = was.abs() * self.value / 100 if self.is_percent else self.value
        return now - was - allowed > NOISE * pl.max_horizontal(was.abs(), now.abs())

    def for_file(self, kind: str, currency: str) -> "Limit":
        if (self.is_on_total or self.confidence) and kind != "plan":
            what = "can fit or not" if self.field is FITS else "has totals" if self.is_on_total else "has a confidence"
            raise InputError(f"{self.where}: Only a plan {what}. Write kind: plan in the file, or use --kind plan.")
        if not suits_currency(self.currency, currency):
            message = f"The limit is in {self.currency} and the file in {currency}. Give it in {currency}."
            raise InputError(f"{self.where}: {message}")
        return replace(self, currency=currency)


def limits_from_options(require: Iterable[str], options: Mapping[str, Any]) -> list[Limit]:
    return [_requirement(name, f"--require {name}") for name in require] + [
        _limit(rule, name, str(value), f"--{rule.replace('_', '-')} {name}={value}")
        for rule in RULES[:-1]
        for name, value in (options.get(rule) or {}).items()
    ]


def read_confidence(text: object, where: str) -> float:
    if not 1 < (percent := _number(str(text), units.PERCENT)[0] or 0) < 100:
        raise InputError(f"{where}: A confidence is a percentage above 1 and below 100, as in 80.")
    return percent


def read_policy(source: Source) -> tuple[list[Limit], float | None]:
    """Its limits, and its confidence."""
    from trainbudget_batch.read.files.yaml_tree import parse_yaml

    root, _ = parse_yaml(source)
    if not isinstance(root, dict):
        raise source.error(_SHAPE)
    limits, confidence = list[Limit](), None
    for key, (fields, line) in root.items():
        where, rule = f"{source.name} line {line}", next((rule for rule in RULES if rule == key), None)
        if key == "confidence":
            confidence = read_confidence(fields, where)
        elif rule is None:
            offer = offer_nearest(key, [*RULES, "confidence"])
            raise InputError(f"{where}: {key} is no rule.{offer} The rules are {', '.join(RULES)}.")
        elif rule == "require":
            limits += [_requirement(name, where) for name in _flag_names(fields) if name]
        elif isinstance(fields, dict | None):
            for name, (value, at) in (fields or {}).items():
                limits.append(_limit(rule, name, value if isinstance(value, str) else "", f"{source.name} line {at}"))
        else:
            raise InputError(f"{where}: {_SHAPE}")
    return [limit.at_confidence(confidence) for limit in limits], confidence


def _flag_names(fields: object) -> list[str]:
    """Of `require`, which holds a name, a list of names, or a mapping of names to true."""
    if isinstance(fields, dict):
        return [key if str(said).lower() in ("true", "yes") else f"{key}: {said}" for key, (said, _) in fields.items()]
    return [str(name) for name, _ in fields] if isinstance(fields, list) else str(fields or "").split(",")


def _requirement(name: str, where: str) -> Limit:
    if name.strip() not in _FLAGS:
        raise InputError(f"{where}: {name} is no flag. Name one of {', '.join(_FLAGS)}.")
    return Limit("require", _FLAGS[name.strip()], 1.0, False, None, where)


def _limit(rule: RuleName, name: str, text: str, where: str) -> Limit:
    field = _NUMERIC.get(name.strip())
    if field is None:
        offer = offer_nearest(name, _NUMERIC, "`trainbudget catalog fields` lists them.")
        offer = f" Use require: [{name}], or --require {name}." if name in _FLAGS else offer
        raise InputError(f"{where}: {name} is no field with a number.{offer}")
    if "total" in rule and field.name not in _TOTALLED:
        offer = offer_nearest(name, _TOTALLED, f"It sums {', '.join(each.name for each in _TOTALS)}.")
        raise InputError(f"{where}: A plan has no total of {name}.{offer}")
    is_percent = "increase" in rule and text.strip().endswith("%")
    value, currency = _number(text, units.PERCENT if is_percent else _quantity(field))
    if value is None or not math.isfinite(value) or (value < 0 and "increase" not in rule):
        example = "100000 or 10%" if "increase" in rule else "100000"
        raise InputError(f"{where}: The limit on {name} is no number of 0 or more. Write one, as in {example}.")
    # A limit of 70e9 would be read as 70e9 billion, which nothing could exceed.
    if isinstance(field, Number) and field.quantity is units.BILLIONS and not is_percent and value > field.high:
        raise InputError(f"{where}: {name} is in billions, and is never that large. Write the limit as in 70 or 70B.")
    return Limit(rule, field, value, is_percent, currency, where)


def _number(text: str, quantity: units.Quantity) -> tuple[float | None, str | None]:
    """With the currency that it names."""
    numbers = read_numbers(cells_at("", [text.strip() or "none"]), quantity, 1, DecimalMark.POINT)
    return numbers["value"][0], numbers["currency"][0]


def _quantity(field: Field) -> units.Quantity:
    if isinstance(field, Number):
        return field.quantity
    assert isinstance(field, Result)
    by_unit = {
        "B": units.BILLIONS,
        "%": units.PERCENT,
        "": units.DAYS if "days" in field.name.split("_")[:2] and "pf" not in field.name else units.GPU_HOURS,
    }
    return units.MONEY if field.display.is_money else by_unit.get(field.unit, units.PLAIN)
