"""The declarations, taken together."""

import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import polars as pl

import trainbudget_batch as tb
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.to_polars import Calculation
from trainbudget_batch.formula.tree import any_of, variables_in
from trainbudget_batch.model.fields import Number, Topic
from trainbudget_batch.model.one_of import OneOf
from trainbudget_batch.model.registry import CAUSES, DECLARED, INPUTS, RULES


def _rests_on():
    found, open_variables = {}, [*DECLARED, *(each for rule in RULES for each in variables_in(rule.when))]
    while open_variables:
        variable = open_variables.pop()
        if variable not in found:
            found[variable] = [] if variable.definition is None else list(variables_in(variable.definition))
            open_variables += found[variable]
    return found


def test_no_formula_rests_on_itself():
    assert set(TopologicalSorter(_rests_on()).static_order()) >= set(DECLARED)


def test_no_two_variables_share_a_name():
    assert [name for name, count in Counter(each.name for each in _rests_on()).items() if count > 1] == []


def test_a_field_gets_its_formula_only_in_the_module_that_declares_it():
    for path in Path(tb.__file__).with_name("model").rglob("*.py"):
        text = path.read_text(encoding="utf-8")
        defined = re.findall(r"^([A-Z_]+)\.(?:used_as\(|definition = )|= OneOf\(\s*([A-Z_]+)", text, re.MULTILINE)
        assert [name for name in map("".join, defined) if f"\n{name} = " not in text] == [], path.name


def test_each_input_is_in_one_cause():
    assert Counter(field.name for cause in CAUSES for field in cause) == Counter(field.name for field in INPUTS)


def test_one_declaration_gives_the_value_the_rules_and_the_precedence():
    hourly, daily, listed = (
        Number(name, label=name, topic=Topic.COST, meaning="", low=0, high=100)
        for name in ("hourly", "daily", "listed")
    )
    price = OneOf(hourly, {daily: daily.typed / 24}, fallbacks={listed: listed.typed}, in_all_rows_or_none=True)
    rows = pl.DataFrame(
        [(2, None, 9), (None, 72, 9), (None, None, 9), (3, 72, None), (2, 72, None), (None, None, None)],
        {each.typed.name: pl.Float64 for each in price.members},
        orient="row",
    )
    wanted = {"used": hourly, "invalid": any_of(*(rule.when for rule in price.rules))}
    found = Calculation(Program(rows.columns, {}, {}), wanted).add_to(rows)
    assert found["used"].to_list() == [2, 3, 9, 3, 2, None]
    assert found["invalid"].to_list() == [False, False, False, False, True, True]
    assert price.beats_default_of(hourly) == {daily, listed}
    assert price.beats_default_of(listed) == set()
    assert price.cleared_by(daily) == {hourly}


def test_a_header_in_capitals_is_read(write):
    batch = tb.run(write("p.csv", "RUN,PARAMS (B),TOKENS (B),GPUS,GPUS/NODE\na,7,140,64,8\n"))
    assert batch.scenarios.select("gpu_count", "gpus_per_node").row(0) == (64, 8)


def test_other_words_for_a_speed_and_for_carbon_are_read(write):
    text = "Params (B),Tokens (B),Power (W),Carbon intensity (kg/MWh),Sustained TFLOPs\n7,140,700,250,400\n"
    rows = tb.run(write("p.csv", text)).scenarios
    assert rows.select("carbon_kg_per_kwh", "effective_tflops").row(0) == (0.25, 400)
