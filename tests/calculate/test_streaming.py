"""A grid in many chunks gives what the same scenarios give as plain rows."""

import itertools
import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import trainbudget_batch as tb
from tests.support.batches import TABLES
from tests.support.numbers import close_to
from trainbudget_batch import limits
from trainbudget_batch.calculate import grid
from trainbudget_batch.results import batch as results

SCENARIOS = [{"name": "small", "parameters_b": 7}, {"name": "large", "parameters_b": 70, "labels": {"Owner": "lab"}}]
HARDWARE = [
    {"gpu": "A100", "price_per_gpu_hour": 1.1, "team": "a"},
    {"gpu": "H100", "price_per_gpu_hour": 2, "team": "b"},
    {"gpu": "B200", "price_per_gpu_hour": 5, "team": "c"},
]
SPEEDS = [{"mfu_percent": 30, "runs": 1}, {"mfu_percent": "auto", "runs": 2}]
AXES = {"tokens_b": [100, 200, 300, 400], "gpu_count": [8, 12, 64], "precision": ["bf16", "fp8"]}
DEFAULTS = {"tensor_parallel": 8, "deadline_days": 20}


@pytest.fixture(params=[5, 14, 100_000])
def files(request, write, monkeypatch):
    monkeypatch.setattr(grid, "SCAN_ROWS", request.param)
    monkeypatch.setattr(results, "CHUNK_ROWS", 50)
    shared = {"kind": "plan", "defaults": DEFAULTS, "history": TABLES["history"]}
    axes = AXES | {"tokens_b": {"from": 100, "to": 400, "step": 100}, "speed": SPEEDS, "hardware": HARDWARE}
    rows = [
        scenario | dict(zip(AXES, values, strict=True)) | speed | hardware | {"name": None}
        for scenario, *values, speed, hardware in itertools.product(SCENARIOS, *AXES.values(), SPEEDS, HARDWARE)
    ]
    crossed = write("crossed.json", json.dumps(shared | {"scenarios": SCENARIOS, "grid": axes}))
    return crossed, write("listed.json", json.dumps(shared | {"scenarios": rows}))


@pytest.mark.slow
def test_a_grid_gives_the_figures_and_counts_of_its_rows(files):
    crossed, listed = (tb.run(path) for path in files)
    assert crossed.scenarios.height == 2 * 4 * 2 * 2 * 5
    assert_frame_equal(
        crossed.scenarios.drop("name", "as_typed"), listed.scenarios.drop("name", "as_typed"), check_exact=True
    )
    assert crossed.totals == close_to(listed.totals, 1e-12)
    counts = [
        dict(batch.problems.drop_nulls("field").group_by("field").agg(pl.col("count").sum()).rows())
        for batch in (crossed, listed)
    ]
    assert counts[0] == counts[1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sort", "top"),
    [
        ("total_cost", 7),
        ("days:desc", 3),
        ("total_cost, days", 9),
        ("gpu:desc", 5),
        ("gpu_hours_high", 70),
        ("days", None),
        (None, 11),
    ],
)
def test_a_selection_is_that_of_the_whole_table(files, sort, top):
    whole = tb.run(files[0]).scenarios.filter(pl.col("days") <= 60, pl.col("gpu") != "B200")
    if sort:
        keys = [key.strip().partition(":") for key in sort.split(",")]
        rounded = whole.with_columns(pl.col(pl.Float64).round_sig_figs(12))
        whole = rounded.sort(
            [key[0] for key in keys], descending=[bool(key[2]) for key in keys], nulls_last=True, maintain_order=True
        )
    selected = tb.run(files[0], where="days <= 60 and gpu <> 'B200'", sort=sort, top=top).scenarios
    assert selected["name"].to_list() == whole["name"].head(top or 1000).to_list()


@pytest.mark.parametrize(
    ("where", "names"),
    [
        ("team = 'ML OPS'", "ab"),
        ("'ml ops' <> team", "cd"),
        ("team not in ('Core', 'ml_ops')", "d"),
        ("team = 'Q''s'", "d"),
    ],
)
def test_where_finds_a_team_however_it_is_spelt(where, names):
    teams = {"a": "ML-Ops", "b": "ml ops", "c": "core", "d": "q's"}
    rows = [{"name": name, "team": team, "fixed_gpu_hours": 10} for name, team in teams.items()]
    assert tb.run(rows, where=where).scenarios["name"].to_list() == list(names)


def test_where_knows_names_and_labels():
    rows = [each | {"tokens_b": 100} for each in SCENARIOS]
    assert tb.run(rows, where="owner = 'lab'").scenarios["name"].to_list() == ["large"]
    assert tb.run(rows, where="parameters_b in (7, 13) and days is null").scenarios["name"].to_list() == ["small"]
    assert tb.run(rows, where="name like 'sm%'").scenarios["name"].to_list() == ["small"]


def test_float_noise_does_not_decide_a_bound():
    row = {"parameters_b": 1, "tokens_b": 378, "peak_tflops": 100, "mfu_percent": 35, "gpu_count": 25}
    assert tb.run([row], where="days <= 30").scenarios.height == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"where": "dayz < 3"}, "Did you mean days"),
        ({"where": "gpu = H100"}, "quotes"),
        ({"where": "days <"}, "Write SQL"),
        ({"where": "days"}, "true or false"),
        ({"where": "days < 3 gpu_count > 8"}, "Write SQL"),
        ({"where": "days < 3) or (1 = 1"}, "Write SQL"),
        ({"where": "gpu > 3"}, "Write SQL"),
        ({"where": "days < avg(days)"}, "one scenario"),
        ({"where": "count(*) > 1 and gpu in ('H100')"}, "one scenario"),
        ({"sort": "cost"}, "cost is no field"),
        ({"top": -1}, "0 or more"),
    ],
)
def test_a_bad_selection_is_refused(options, words):
    with pytest.raises(tb.InputError, match=words):
        _ = tb.run([{"parameters_b": 7, "tokens_b": 140, "gpu_count": 8}], **options).scenarios


def test_a_sort_that_is_too_large_is_refused(write, monkeypatch):
    monkeypatch.setattr(limits, "SORTED_SCENARIOS", 10)
    path = write("plan.yaml", "defaults: {parameters_b: 7}\ngrid: {tokens_b: {from: 1, to: 50, step: 1}}")
    with pytest.raises(tb.InputError, match="limit of 10 scenarios in one sort"):
        _ = tb.run(path, sort="flops").scenarios
    assert tb.run(path, sort="flops:desc", top=1).scenarios["tokens_b"].to_list() == [50]


def test_a_bad_axis_value_is_one_problem_with_a_count(write):
    axes = """grid:
      tokens_b: {from: 1, to: 1000000, step: 1}
      parameters_b: {from: 1, to: 100, step: 1}
      mfu_percent: [40, 400]"""
    assert tb.run(write("plan.yaml", axes)).problems.select("where", "value", "count").rows() == [
        ("line 4", "400", 10**8)
    ]
