"""What a plan prints fits a terminal, and its money adds up."""

import re

import pytest

import trainbudget_batch as tb
from tests.support.programs import EXAMPLES

pytestmark = pytest.mark.slow

RESERVED = """\
kind: plan
pools: [{name: main, gpu: H100, gpu_count: 10, days: 10, price_per_gpu_hour: 2}]
scenarios:
  - {name: licence, fixed_cost: 500}
  - {name: held, gpu_count: 10, duration_days: 4}
"""


def _cells(text):
    return [re.split(r"\s{2,}", line.strip()) for line in text.splitlines()]


def test_the_money_of_a_plan_adds_up(write):
    text = str(tb.run(write("plan.yaml", RESERVED)))
    # Ten GPUs at $2: four days of work, and six idle.
    assert [row[:2] for row in _cells(text)[-4:]] == [
        ["licence", "500.00"],
        ["held", "1,920.00"],
        ["Idle commitment", "2,880.00"],
        ["Total", "5,300.00"],
    ]


def test_a_quote_for_a_node_shows_its_price_for_a_gpu_hour():
    row = {"name": "a", "gpu_count": 8, "gpus_per_node": 8, "duration_days": 1, "price_per_node_hour": 20}
    headers, cells = _cells(str(tb.run([row, row | {"name": "b", "price_per_node_hour": 24}])))[-4:-2]
    shown = dict(zip(headers, cells, strict=True))
    assert (shown["Quoted as"], shown["Price per GPU-hour (USD)"]) == ("$20.00 per node-hour", "2.50")


def test_a_programme_with_forecasts_fits_a_terminal():
    assert max(map(len, str(tb.run(EXAMPLES / "programme.yaml")).splitlines())) <= 120


def test_a_sweep_does_not_hide_the_run_after_it(write):
    plan = """\
pools: [{name: main, gpu: H100, gpu_count: 8, days: 40}]
scenarios:
  - {name: sweep, runs: 30, gpu_count: 8, duration_days: 1}
  - {name: final, gpu_count: 8, duration_days: 5, after: sweep}
"""
    rows = _cells(str(tb.allocate(write("plan.yaml", plan))))
    assert ["sweep", "5,760.00", "0.00", "30.00", "30", "8", "1.00"] in rows
    assert ["final", "960.00", "30.00", "35.00", "1", "8", "5.00"] in rows


def test_methods_at_a_typed_speed_print_no_interval(write):
    plan = """\
kind: plan
defaults: {parameters_b: 7, tokens_b: 10, price_per_gpu_hour: 2, mfu_percent: 40}
scenarios: [{name: base}, {name: tuned, method: sft}]
"""
    interval = re.compile("At 80 % confidence")
    assert not interval.search(str(tb.run(write("typed.yaml", plan))))
    assert interval.search(str(tb.run(write("forecast.yaml", plan.replace("40}", "auto}")))))
