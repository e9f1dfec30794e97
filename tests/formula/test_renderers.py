"""Random formulas on rows with nulls: polars, the one-row evaluator and the simplifier must agree."""

import math
import random
from functools import reduce
from itertools import accumulate

import polars as pl
import pytest

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.steps import named_steps
from trainbudget_batch.formula.to_excel import ExcelRenderer, excel_steps
from trainbudget_batch.formula.to_polars import Calculation
from trainbudget_batch.formula.to_words import narrow, value_of, words
from trainbudget_batch.formula.tree import (
    Const,
    Each,
    SumOver,
    Variable,
    any_of,
    ceil,
    first_of,
    given,
    larger,
    one_if,
    smaller,
    when,
)

A, B, C, ABSENT = (Variable(name) for name in ("a", "b", "c", "absent"))


def _number(rng, depth):
    if not depth:
        return rng.choice([A, B, C, ABSENT, Const(0), Const(1), Const(2.5)])
    x, y = _number(rng, depth - 1), _number(rng, depth - 1)
    test = rng.choice([x > y, given(x), ~(x <= y), (x > 1) & given(y), x.equals(y) | ~given(y)])
    return rng.choice(
        [
            x + y,
            x - y,
            x * y,
            larger(x, y),
            ceil(x),
            first_of(x, y),
            when(test, x),
            when(test, x, y),
            one_if(test),
            Variable(f"v{rng.random()}", definition=x),
        ]
    )


def _with_variables(node, row):
    """Works out each named step, innermost first."""
    for arg in (*node.args, *filter(lambda each: each is not None, [getattr(node, "definition", None)])):
        _with_variables(arg, row)
    if isinstance(node, Variable) and node.definition is not None:
        row[node.name] = value_of(node.definition, row, {})
    return row


@pytest.mark.parametrize("seed", range(60))
def test_simplified_polars_gives_what_the_plain_tree_does(seed):
    rng = random.Random(seed)
    node = _number(rng, 3)
    rows = [{name: rng.choice([None, 0.0, 1.0, 3.5]) for name in "abc"} for _ in range(20)]
    frame = Calculation(Program("abc", {}, {}), {"value": node}).add_to(
        pl.DataFrame(rows, dict.fromkeys("abc", pl.Float64))
    )
    assert frame["value"].to_list() == [value_of(node, _with_variables(node, row), {}) for row in rows]


@pytest.mark.parametrize("rows", [1, 2, 100])
def test_a_division_does_not_depend_on_the_other_rows(rows):
    frame = pl.DataFrame({"a": [49.0] * rows}).with_columns(b=49.0)
    divided = Calculation(Program("ab", {}, {}), {"x": A / 49, "y": A / B}).add_to(frame)
    assert set(divided.select("x", "y").rows()) == {(1, 1)}


def test_a_result_that_adds_nothing_is_an_alias():
    total = Variable("total", definition=A * first_of(ABSENT, 1) + first_of(ABSENT * 2, 0))
    assert Program("a", {}, {}).simplify(total) is A


def test_excel_guards_each_cell_and_keeps_the_order_of_operations():
    renderer = ExcelRenderer(lambda variable: f"{variable.name.upper()}2", lambda table, column: "")
    assert renderer.formula(A / (B * 3) - (C - 1)) == 'IF(COUNT(A2,B2,C2)=3,A2/(B2*3)-(C2-1),"")'
    assert renderer.formula(first_of(ceil(A), -1)) == "IF(ISNUMBER(A2),CEILING(ROUND(A2,9),1),(-1))"


def test_the_working_shows_only_the_branch_taken():
    node = first_of(A, when(B > 1, B * 1e9, C))
    assert words(node, lambda variable: variable.name) == "a, else (b × 1e9 if b > 1, else c)"
    assert words(narrow(node, {"b": 2.0, "c": 5.0}, {}), lambda variable: variable.name) == "b × 1e9"


def _least_of(count):
    least = A
    for candidate in range(1, count + 1):
        least = smaller(least, when(B > candidate, ceil(C / candidate) * candidate - least / 1_000, least + 1))
    return least


def test_a_formula_grows_in_step_with_its_candidates():
    rows = [{"a": 500.0, "b": b, "c": c} for b in (0.0, 7.0, 100.0) for c in (1.0, 97.0, 360.0)]
    expected = []
    for row in rows:
        least = row["a"]
        for n in range(1, 65):
            least = min(least, math.ceil(row["c"] / n) * n - least / 1_000 if row["b"] > n else least + 1)
        expected.append(least)
    program = Program("abc", {}, {})
    assert Calculation(program, {"least": _least_of(64)}).add_to(pl.DataFrame(rows))["least"].to_list() == expected
    assert len(named_steps(program, [_least_of(64)]).formulas) == 63


@pytest.mark.parametrize(
    "node", [_least_of(64), any_of(*(A / n > B for n in range(2, 400))), reduce(larger, range(80), A)]
)
def test_a_long_formula_spills_into_cells_that_excel_takes(node):
    steps = excel_steps(Program("abc", {}, {}), [node])
    renderer = ExcelRenderer(lambda variable: f"AZ{abs(hash(variable)) % 900_000}", lambda table, column: "")
    texts = [renderer.formula(formula) for formula in (*steps.formulas.values(), *steps.results)]
    assert max(map(len, texts)) < 2_000
    assert max(max(accumulate((letter == "(") - (letter == ")") for letter in text)) for text in texts) < 64
    row = {"a": 500.0, "b": 9.0, "c": 97.0}
    (whole,) = Calculation(Program("abc", {}, {}), {"x": node}).add_to(pl.DataFrame([row]))["x"]
    for variable, formula in steps.formulas.items():
        row[variable.name] = value_of(formula, row, {})
    assert value_of(steps.results[0], row, {}) == whole


def test_a_sum_over_a_table_is_null_only_for_a_null_row():
    table = pl.DataFrame({"x": [float(x) for x in range(1, 501)]})
    total = Calculation(Program("a", {}, {"t": table}), {"sum": SumOver("t", Each("x") / A)})
    assert total.add_to(pl.DataFrame({"a": [2.0, None, 1.0, 2.0]}))["sum"].to_list() == [62_625, None, 125_250, 62_625]
