"""Sweeps against loops written out."""

import math

import polars as pl
import pytest

from trainbudget_batch.formula.candidates import SweepCalculation
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.sweep import Multiples, Sweep, SweepPlan, choices_under
from trainbudget_batch.formula.to_polars import Calculation
from trainbudget_batch.formula.tree import Variable, ceil, first_of, floor, given, missing

WORK, LIMIT, TYPED, TRIED = (Variable(name) for name in ("work", "limit", "typed", "tried"))
COUNT = Variable("count")
PADDED = Variable("padded", definition=WORK * 1.5)
DAYS = Variable("days", definition=ceil(PADDED / COUNT))
COST = Variable("cost", definition=DAYS * COUNT)
CHEAPEST = Sweep(over={COUNT: range(4, 65, 4)}, rows=missing(TYPED), where=DAYS <= LIMIT, least=(COST,))
CHOSEN = Variable("chosen", definition=CHEAPEST.choice(COUNT))
COUNT.definition = first_of(TYPED, CHOSEN)
PROGRAM = Program(["work", "limit", "typed"], {}, {})
ROWS = pl.DataFrame(
    [(work, limit, typed) for work in (10, 333, 1_000, 333) for limit in (1, 30, None) for typed in (None, 7)],
    dict.fromkeys(["work", "limit", "typed"], pl.Float64),
    orient="row",
)


def _cheapest(work, limit, typed):
    on_time = [count for count in range(4, 65, 4) if limit and math.ceil(work * 1.5 / count) <= limit]
    return typed or min(on_time, key=lambda count: count * math.ceil(work * 1.5 / count), default=None)


def test_a_choice_is_the_first_of_the_least_candidates():
    calculation = Calculation(PROGRAM, {"count": COUNT})
    for rows in (ROWS.head(7), ROWS, ROWS.reverse(), ROWS.clear()):
        assert calculation.add_to(rows)["count"].to_list() == [_cheapest(*row) for row in rows.rows()]


def test_a_search_that_no_row_asks_for_is_folded_away():
    assert choices_under(PROGRAM, [COST]) == [CHOSEN]
    assert choices_under(Program(["work"], {"typed": 8.0}, {}), [COST]) == []


def test_a_table_has_each_candidate_of_each_row_in_order():
    sweep = Sweep(over={COUNT: (2, TYPED * 10)}, rows=WORK < 100, where=given(COUNT), show=(DAYS,))
    found = SweepCalculation(PROGRAM, sweep).run(ROWS.head(2).vstack(ROWS.tail(2)), keep=["typed"])
    assert found.rows() == [(None, 2, 8), (7, 2, 8), (7, 70, 1)]
    assert "padded" in SweepPlan(sweep, PROGRAM).inputs


def test_a_table_may_keep_what_a_search_chose():
    row = pl.DataFrame({"work": [333.0], "limit": [30.0], "typed": [None]}, ROWS.schema)
    for keeps, count in ((True, _cheapest(333, 30, None)), (False, _cheapest(1_000, 30, None))):
        sweep = Sweep(over={WORK: (1_000,)}, show=(COUNT,), keeps_choices=keeps)
        assert SweepCalculation(PROGRAM, sweep).run(row)["count"].to_list() == [count]


def _choices(sweep, variable, rows=ROWS):
    chosen = Variable("found", definition=sweep.choice(variable))
    return Calculation(PROGRAM, {"found": chosen}).add_to(rows)["found"].to_list()


@pytest.mark.parametrize("at_once", [7, 500_000])
def test_multiples_run_between_each_rows_own_ends(monkeypatch, at_once):
    monkeypatch.setattr("trainbudget_batch.formula.candidates.CROSSED_ROWS", at_once)
    over = {COUNT: Multiples(of=3, first=first_of(TYPED, 1), last=WORK * 2)}
    for least, key in ((COUNT, lambda work, count: count), (COST, lambda w, c: c * math.ceil(w * 1.5 / c))):
        expected = []
        for work, limit, typed in ROWS.rows():
            counts = [count for count in range(3, int(work) * 2 + 1, 3) if count >= (typed or 1)]
            on_time = [count for count in counts if limit and math.ceil(work * 1.5 / count) <= limit]
            expected.append(min(on_time, key=lambda count: key(work, count), default=None))
        assert _choices(Sweep(over=over, where=DAYS <= LIMIT, least=(least,)), COUNT) == expected


def test_float_noise_breaks_no_tie():
    assert len({0.7 / count * count for count in range(1, 200)}) > 1
    sweep = Sweep(over={COUNT: range(1, 200)}, least=(WORK * 0.07 / COUNT * COUNT,))
    assert set(_choices(sweep, COUNT)) == {1}


def test_a_condition_may_hold_a_search_of_its_own():
    divides = floor(COUNT / TRIED).equals(COUNT / TRIED)
    factor = Variable("factor", definition=Sweep(over={TRIED: (7, 11)}, where=divides, least=(TRIED,)).choice(TRIED))
    sweep = Sweep(over={COUNT: Multiples(2, 1, 400)}, where=given(factor) & (DAYS <= LIMIT), least=(COST,))
    counts = [count for count in range(2, 401, 2) if count % 7 == 0 or count % 11 == 0]
    expected = []
    for work, limit, _ in ROWS.rows():
        on_time = [count for count in counts if limit and math.ceil(work * 1.5 / count) <= limit]
        expected.append(min(on_time, key=lambda count: count * math.ceil(work * 1.5 / count), default=None))
    assert _choices(sweep, COUNT) == expected
