import pytest
from pytest import approx

import trainbudget_batch as tb

pytestmark = pytest.mark.slow

# 6 × 1B × 140B FLOPs, at 40 % of an H100's 989 TFLOP/s.
HOURS = 6 * 1e9 * 140e9 / (0.4 * 989e12 * 3_600)
PLAN = """
kind: plan
defaults: {price_per_gpu_hour: 2}
scenarios: [{name: prep, fixed_gpu_hours: 1000}, {name: sweep, tokens_b: 140}, {name: licence, fixed_cost: 50}]
"""


def costs(batch):
    assert batch.complete, batch.problems["message"].to_list()
    return dict(batch.scenarios.select("name", "total_cost").rows())


@pytest.mark.parametrize(
    "axis",
    [
        "parameters_b: [1, 2]",
        "parameters_b: {from: 1, to: 2, step: 1}",
        "size: [{name: 1B, parameters_b: 1, gpu: H100}, {name: 2B, parameters_b: 2, gpu: H100}]",
    ],
)
def test_an_axis_of_models_does_not_repeat_fixed_work(write, axis):
    path = write("p.yaml", f"{PLAN}grid: {{{axis}}}".replace("defaults: {", "defaults: {gpu: H100, "))
    batch = tb.run(path)
    assert costs(batch) == approx({"prep": 2000, "sweep, 1B": 2 * HOURS, "sweep, 2B": 4 * HOURS, "licence": 50})
    assert costs(tb.run(batch.write("again.json"))) == approx(costs(batch))
    assert costs(tb.run(path, set={"sweep.tokens_b*": 2}))["sweep, 2B"] == approx(8 * HOURS)


def test_each_option_holds_the_fixed_work_once(write):
    grid = "compare_by: price_per_gpu_hour\ngrid: {parameters_b: [1, 2], price_per_gpu_hour: [2, 3]}"
    found = costs(tb.run(write("p.yaml", PLAN + grid)))
    assert (len(found), sum(found.values())) == (8, approx(5 * (1000 + 3 * HOURS) + 2 * 50))


def test_an_axis_of_teams_repeats_every_row(write):
    found = costs(tb.run(write("p.yaml", PLAN + "grid: {team: [a, b]}"), set={"parameters_b": 1}))
    assert sum(found.values()) == approx(2 * (2000 + 2 * HOURS + 50))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("mfu_percent", "[30, 40]"),
        ("price_per_gpu_hour", "{from: 1, to: 3, step: 1}"),
        ("offer", "[{gpu: H100, price: 3}, {gpu: A100, price: 1}]"),
    ],
)
def test_summing_over_guesses_is_refused(write, name, values):
    path = write("p.yaml", f"kind: plan\ndefaults: {{parameters_b: 1, tokens_b: 140}}\ngrid: {{{name}: {values}}}")
    with pytest.raises(tb.InputError, match=f"line 3.*compare_by: {name}"):
        tb.run(path)
    assert tb.run(path, compare_by=name).complete
    assert tb.run(path, kind="alternatives").complete


@pytest.mark.parametrize("options", ["", "compare_by: price_per_gpu_hour\n"])
def test_a_done_row_is_history_once(write, options):
    rows = "defaults: {mfu_percent: auto, parameters_b: 7, tokens_b: 140}\nscenarios:\n- {name: new}\n"
    rows += "- {name: old, status: done, spent_gpu_hours: 2500}\n- {name: twin, status: done, spent_gpu_hours: 2500}\n"
    alone = tb.run(write("alone.yaml", rows)).scenarios["mfu_percent"][0]
    batch = tb.run(write("p.yaml", options + rows + "grid: {price_per_gpu_hour: [2, 3, 4]}"))
    assert batch.scenarios["mfu_percent"][0] == approx(alone)
    assert tb.run(batch.write("again.json")).scenarios["mfu_percent"][0] == approx(alone)


@pytest.mark.parametrize("values", ["[140, 280]", "{from: 140, to: 280, step: 140}"])
def test_a_compared_axis_of_work_passes_fixed_work_by(write, values):
    plan = PLAN.replace("tokens_b: 140", "parameters_b: 1") + f"compare_by: tokens_b\ngrid: {{tokens_b: {values}}}"
    batch = tb.run(write("p.yaml", plan))
    assert batch.options["total_cost"].to_list() == approx([2050 + 2 * HOURS, 2050 + 4 * HOURS])
    for path in ("p.yaml", batch.write("again.json")):
        assert sum(costs(tb.run(path, set={"tokens_b": 280})).values()) == approx(2050 + 4 * HOURS)


def test_a_repeated_name_is_still_a_warning(write):
    batch = tb.run(write("p.yaml", PLAN.replace("licence", "prep") + "grid: {parameters_b: [1, 2]}"))
    assert "so this one is prep (2)" in batch.problems["message"].item()


def test_a_listed_name_stands_for_its_rows_in_a_written_file_too(write):
    written = tb.run(write("p.yaml", PLAN + "grid: {parameters_b: [1, 2]}")).write("again.json")
    found = costs(tb.run(written, set={"sweep.tokens_b*": 2}))
    assert found == approx({"prep": 2000, "sweep, 1B": 4 * HOURS, "sweep, 2B": 8 * HOURS, "licence": 50})
