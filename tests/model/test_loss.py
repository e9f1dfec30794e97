"""Scaling laws: published ones, one fitted to a ladder, and the two questions that they answer."""

import json
import math
import random

import pytest

import trainbudget_batch as tb

SARDANA = {"name": "sardana", "e": 1.69, "a": 406.4, "b": 410.7, "alpha": 0.336, "beta": 0.283}
SIZES, RATIOS = (0.05, 0.15, 0.4, 1.2), (10, 40, 160)


def _true_loss(size, tokens):
    return 1.7 + 300 / (size * 1e9) ** 0.3 + 700 / (tokens * 1e9) ** 0.3


def _ladder(sizes=SIZES, ratios=RATIOS, noise=0):
    rng = random.Random(1)
    return [
        {"parameters_b": n, "tokens_b": n * k, "loss": _true_loss(n, n * k) * (1 + rng.gauss(0, noise))}
        for n in sizes
        for k in ratios
    ]


@pytest.fixture
def run(write):
    return lambda **plan: tb.run(write("plan.yaml", json.dumps(plan)))


def _own(run, ladder, size=7, tokens=140):
    return run(ladder=ladder, scenarios=[{"scaling_law": "own", "parameters_b": size, "tokens_b": tokens}])


def _best(batch):
    return {role: pick for pick in batch._results.overview.best.picks for role in pick["roles"]}


def test_it_reproduces_the_worked_figure_of_sardana_et_al(run):
    defaults = {"scaling_law": "sardana", "target_loss": 1.947, "inference_tokens_b": "2T"}
    batch = run(laws=[SARDANA], defaults=defaults, grid={"parameters_b": {"from": 15, "to": 40, "step": 0.1}})
    best = _best(batch)["least lifetime compute"]
    assert (best["parameters_b"], best["tokens_b"]) == pytest.approx((24.2, 2_660), rel=0.005)
    assert _best(batch)["fewest GPU-hours"]["parameters_b"] > 30


def test_a_budget_is_spent_whole_and_the_lowest_loss_is_at_the_optimal_size(run):
    defaults = {"scaling_law": "hoffmann", "tokens_b": "budget", "budget_cost": 1e6, "price_per_gpu_hour": 2, "runs": 2}
    batch = run(defaults=defaults, grid={"parameters_b": {"from": 5, "to": 60, "step": 1}})
    assert batch.scenarios["total_cost"].to_list() == pytest.approx([1e6] * 56)
    assert batch.scenarios["tokens_b"].to_list() == pytest.approx(batch.capacity.filter(budget_multiple=1)["tokens_b"])
    assert list(_best(batch)) == ["lowest loss"]
    assert _best(batch)["lowest loss"]["parameters_b"] == round(batch.scenarios["optimal_parameters_b"][0])


@pytest.mark.parametrize("unique", [None, 30, 5_000])
def test_the_tokens_for_a_target_reach_it(unique):
    row = {"scaling_law": "chinchilla", "parameters_b": 7, "target_loss": 2.17, "unique_tokens_b": unique}
    assert tb.run([row]).scenarios["predicted_loss"][0] == pytest.approx(2.17, rel=1e-12)


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"target_loss": 1.9}, "can never reach a loss of 1.9"),
        ({"target_loss": 2.17, "unique_tokens_b": 1}, "can never reach"),
        ({"target_loss": 2.2, "scaling_law": None}, "needs a scaling_law"),
        ({"target_loss": 2.2, "tokens_b": 9_000}, "say the same thing"),
        ({"tokens_b": "budget"}, "needs a budget"),
        ({"tokens_b": 140, "scaling_law": "chinchila"}, "chinchilla?"),
        ({"tokens_b": 140, "scaling_law": "own"}, "ladder has 0 runs"),
    ],
)
def test_what_cannot_be_answered_is_an_error(run, fields, says):
    batch = run(scenarios=[{"scaling_law": "chinchilla", "parameters_b": 7} | fields])
    assert says in batch.problems.filter(severity="error")["message"].item()


def test_epochs_over_a_data_set_are_repeats():
    row = {"scaling_law": "chinchilla", "parameters_b": 7, "dataset_tokens_b": 100, "epochs": 4}
    fresh = 100e9 * (1 + 15.387756 * (1 - math.exp(-3 / 15.387756)))
    expected = 1.81686 + 482.006 / 7e9**0.34781 + 2085.43 / fresh**0.36585
    assert tb.run([row]).scenarios["predicted_loss"][0] == pytest.approx(expected)


@pytest.mark.parametrize("work", [{"active_parameters_b": 3}, {"parameters_b": 3, "method": "sft"}])
def test_other_work_gets_a_note_and_no_loss(work):
    batch = tb.run([{"name": "other", "scaling_law": "chinchilla", "tokens_b": 100} | work])
    assert batch.problems.is_empty()
    assert batch.scenarios.row(0, named=True).get("predicted_loss") is None
    assert "dense pre-training" in " ".join(json.loads(batch.write("plan.json").read_text())["notes"])


def test_a_fit_finds_the_law_behind_the_ladder_in_any_order(run):
    found = [_own(run, ladder).scenarios["predicted_loss"][0] for ladder in (_ladder(), _ladder()[::-1])]
    assert found[0] == found[1] == pytest.approx(_true_loss(7, 140), rel=1e-4)


@pytest.mark.slow
def test_the_fit_is_in_the_json_and_comes_back_from_a_workbook(run):
    batch = _own(run, _ladder())
    fit = json.loads(batch.write("a.json").read_text(encoding="utf-8"))["fit"]
    assert [fit[name] for name in ("e", "alpha", "beta")] == pytest.approx([1.7, 0.3, 0.3], rel=1e-3)
    assert (fit["left_out_parameters_b"], fit["left_out_error_percent"]) == pytest.approx((1.2, 0), abs=0.01)
    again = tb.run(batch.write("plan.xlsx"))
    assert again.problems.is_empty()
    assert again.scenarios["predicted_loss"][0] == pytest.approx(_true_loss(7, 140), rel=1e-4)


def test_an_outlier_is_named_and_hardly_moves_the_fit(run):
    ladder = _ladder(noise=0.002)
    ladder[4]["loss"] *= 1.2
    batch = _own(run, ladder)
    assert "0.15B parameters on 6B tokens is an outlier" in batch.problems["message"].item()
    assert batch.scenarios["predicted_loss"][0] == pytest.approx(_true_loss(7, 140), rel=0.01)


@pytest.mark.parametrize(
    ("ladder", "says"),
    [
        (_ladder()[:5], "at least six"),
        (_ladder([0.4], range(10, 90, 10)), "one size"),
        (_ladder([0.1, 0.2, 0.3, 0.5, 0.9, 2], [20]), "one ratio"),
        ([row | {"loss": 6 - row["loss"]} for row in _ladder()], "does not fall"),
    ],
)
def test_a_ladder_that_cannot_support_a_fit_is_refused(run, ladder, says):
    assert says in _own(run, ladder).problems.filter(severity="error")["message"].item()


def test_a_far_extrapolation_is_warned_of(run):
    assert _own(run, _ladder(), 30, 2_300).problems.is_empty()
    assert "303.82 times the FLOPs" in _own(run, _ladder(), 70, 1_000).problems["message"].item()


@pytest.mark.parametrize(("law", "is_cautioned"), [("chinchilla", True), ("hoffmann", True), ("sardana", False)])
def test_only_a_built_in_law_is_said_to_have_missed_other_labs_losses(run, law, is_cautioned):
    batch = run(laws=[SARDANA], scenarios=[{"scaling_law": law, "parameters_b": 7, "tokens_b": 140}])
    assert ("A published scaling law" in batch.to_text()) is is_cautioned
