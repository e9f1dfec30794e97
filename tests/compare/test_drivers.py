import pytest
from pytest import approx

from tests.compare.plans import PILOT, drivers, plan

pytestmark = pytest.mark.slow

MODEL = "name: a, parameters_b: 7, tokens_b: 140"
BOOK = "prices: [{provider: Own, gpu: H100, pricing: on_demand, price_per_gpu_hour: %s}]"


def test_three_causes_share_a_product(diff):
    old = plan("name: a, fixed_gpu_hours: 1, runs: 1, price_per_gpu_hour: 1")
    new = plan("name: a, fixed_gpu_hours: 2, runs: 3, price_per_gpu_hour: 4")
    # The growths 1, 2 and 3 each keep their own term, half of each product of two, and a third of that of all three.
    expected = {"fixed_gpu_hours": 1 + 1 + 1.5 + 2, "runs": 2 + 1 + 3 + 2, "price_per_gpu_hour": 3 + 1.5 + 3 + 2}
    assert drivers(diff(old, new)) == approx(expected)


def test_causes_that_cancel_are_both_named(diff):
    new = plan(MODEL.replace("140", "280") + ", price_per_gpu_hour: 1")
    assert drivers(diff(plan(MODEL), new)) == approx({"tokens_b": 0.75 * PILOT, "price_per_gpu_hour": -0.75 * PILOT})


def test_the_split_is_over_inputs_as_typed(diff):
    old = plan("name: a, parameters_b: 7, tokens_per_parameter: 20")
    assert drivers(diff(old, old.replace("7", "14"))) == approx({"parameters_b": 3 * PILOT})


def test_an_accelerator_and_its_precision_are_one_cause(diff):
    outcome = diff(plan(f"{MODEL}, gpu: H100, precision: fp8"), plan(f"{MODEL}, gpu: A100"))
    assert drivers(outcome) == approx({"gpu": PILOT * 989 * (1 / 312 - 1 / 1979)}, rel=1e-3)


def test_an_edit_that_moves_no_cost_is_no_cause(diff):
    new = plan(MODEL.replace("140", "280") + ", gpu_count: 8")
    assert drivers(diff(plan(f"{MODEL}, gpu_count: 64"), new)) == approx({"tokens_b": PILOT})


def test_noise_beside_real_edits_is_no_cause(diff):
    new = plan("name: a, parameters_b: 7.000000003, tokens_b: 280, runs: 2")
    assert drivers(diff(plan(MODEL), new)) == approx({"tokens_b": 1.5 * PILOT, "runs": 1.5 * PILOT})


def test_without_prices_the_hours_are_split(diff):
    old = plan(MODEL, head="")
    assert drivers(diff(old, old.replace("140", "280"))) == approx({"tokens_b": PILOT / 2})


def test_a_price_book_is_a_cause(diff):
    old = plan(f"{MODEL}, gpu: H100, provider: Own", head=BOOK % 2)
    new = old.replace(BOOK % 2, BOOK % 3)
    assert drivers(diff(old, new)) == approx({"prices": PILOT / 2})
    both = drivers(diff(old, new.replace("140", "280")))
    assert both == approx({"tokens_b": 1.25 * PILOT, "prices": 0.75 * PILOT})


def test_an_own_accelerator_is_a_cause(diff):
    old = "accelerators: [{name: Chip, bf16_tflops: 989}]\n" + plan(f"{MODEL}, gpu: Chip")
    assert drivers(diff(old, old.replace("989", "1978"))) == approx({"accelerators": -PILOT / 2})


@pytest.mark.parametrize(("tokens", "causes"), [("140", {"history"}), ("280", {"history", "tokens_b"})])
def test_history_is_the_cause_when_it_moves_a_forecast(diff, tokens, causes):
    old = plan(f"{MODEL}, mfu_percent: auto", "name: b, parameters_b: 1, tokens_b: 20, mfu_percent: 40")
    slow_run = "history: [{name: done, parameters_b: 7, tokens_b: 100, actual_gpu_hours: 9000}]\n"
    outcome = diff(old, slow_run + old.replace("140", tokens))
    assert set(drivers(outcome)) == causes
    assert drivers(outcome)["history"] > 0
    assert (outcome.json["unchanged"], outcome.json["tables_changed"]) == (1, ["history"])


def test_what_an_invalid_mixture_hides_is_other(diff):
    # A peak of 100 with the old speed would be an MFU of over 100 %.
    old = plan("name: a, parameters_b: 7, tokens_b: 36, tokens_per_second_per_gpu: 10000, gpu: X, peak_tflops: 900")
    new = plan("name: a, parameters_b: 7, tokens_b: 36, tokens_per_second_per_gpu: 1000, gpu: X, peak_tflops: 100")
    assert drivers(diff(old, new)) == approx({"other": 2 * (10_000 - 1_000)})


def test_a_size_and_a_speed_that_only_hold_together_are_one_cause(diff):
    old = plan("name: a, parameters_b: 70, tokens_b: 36, tokens_per_second_per_gpu: 1000")
    new = plan("name: a, parameters_b: 7, tokens_b: 36, tokens_per_second_per_gpu: 10000")
    assert drivers(diff(old, new)) == approx({"parameters_b": 2 * (1_000 - 10_000)})


def test_a_model_in_place_of_fixed_hours_adds_up(diff):
    assert sum(drivers(diff(plan("name: a, fixed_gpu_hours: 100"), plan(MODEL))).values()) == approx(PILOT - 200)
