import json
import math
from dataclasses import replace

import numpy as np
import pytest

from scripts.fit_forecast import COEFFICIENTS_FILE, PAGE_FILE, PLOT_FILE, generated_files, with_tables
from scripts.forecast.forms import PRETRAINING, SAMPLING, SAMPLING_CANDIDATES
from scripts.forecast.measurements import read_measurements
from scripts.forecast.reference import FinishedRun, Scenario, predict
from scripts.forecast.regression import Regression, chosen_blind, hour_errors

COEFFICIENTS = json.loads(COEFFICIENTS_FILE.read_text(encoding="utf-8"))
RUNS = read_measurements()
H100_8B = Scenario("H100", 989, 8)
STEADY = replace(H100_8B, basis="benchmark")


def mfu(scenario, history=()):
    return predict(COEFFICIENTS, scenario, history)[0]


def width(scenario, history=()):
    middle, low, _ = predict(COEFFICIENTS, scenario, history)
    return math.log(middle / low)


def finished(*mfu_percents, scenario=H100_8B):
    return [FinishedRun(scenario, each) for each in mfu_percents]


@pytest.fixture(scope="module")
def generated():
    return generated_files()


@pytest.fixture(scope="module")
def residuals():
    return Regression.of(PRETRAINING, RUNS).left_out_residuals()


@pytest.mark.slow
@pytest.mark.parametrize("path", [COEFFICIENTS_FILE, PAGE_FILE, PLOT_FILE], ids=lambda path: path.name)
def test_shipped_file_is_what_the_script_gives(generated, path):
    assert path.read_text(encoding="utf-8") == generated[path], "Run python -m scripts.fit_forecast"


def test_a_stale_table_is_replaced_and_a_missing_one_is_an_error():
    assert with_tables("<!-- table: a -->old<!-- end -->", {"a": "new"}) == "<!-- table: a -->\n\nnew\n\n<!-- end -->"
    with pytest.raises(ValueError, match="no place"):
        with_tables("", {"a": "new"})


@pytest.mark.parametrize("quantile", [0.5, 0.9])
def test_forecast_beats_a_flat_40_percent(residuals, quantile):
    flat_errors = [abs(run.mfu_percent / 40 - 1) for run in RUNS]
    assert np.quantile(hour_errors(residuals), quantile) < np.quantile(flat_errors, quantile)


def test_interval_holds_70_to_90_percent_of_left_out_runs(residuals):
    held = np.abs(residuals) <= [width(run.scenario) for run in RUNS]
    assert 0.7 <= held.mean() <= 0.9


def test_a_left_out_publisher_does_not_reach_its_own_forecast(residuals):
    halved = [replace(run, mfu_percent=run.mfu_percent / 2) if run.group == "Meta" else run for run in RUNS]
    change = Regression.of(PRETRAINING, halved).left_out_residuals() - residuals
    assert change[[run.group == "Meta" for run in RUNS]] == pytest.approx(math.log(0.5))


def test_reference_formula_is_the_fitted_model():
    regression = Regression.of(PRETRAINING, RUNS)
    fitted = [run.mfu_percent for run in RUNS] / np.exp(regression.target - regression.design @ regression.fit())
    assert [mfu(run.scenario) for run in RUNS] == pytest.approx(fitted, rel=5e-4)


def test_a_common_run_gets_a_plausible_forecast():
    assert 15 < mfu(H100_8B) < 30 < mfu(STEADY) < 52


def test_fp8_is_faster_but_not_twice_as_fast():
    assert 1.1 < mfu(replace(STEADY, precision="fp8", peak_tflops=1979)) * 1979 / (mfu(STEADY) * 989) < 1.6


def test_fp8_gains_nothing_where_the_peaks_are_equal():
    tpu = Scenario("TPU v6e", 918, 8)
    assert mfu(replace(tpu, precision="fp8")) == pytest.approx(mfu(tpu))


@pytest.mark.parametrize(
    "change", [{"gpu": "custom"}, {"gpu": "MI300X"}, {"active_parameters_b": 2000}, {"sequence_length": 128}]
)
def test_interval_widens_outside_the_data(change):
    assert width(replace(H100_8B, **change)) == pytest.approx(1.5 * width(H100_8B))


def test_extremes_stay_in_the_accepted_range():
    slowest, low, _ = predict(COEFFICIENTS, replace(H100_8B, sequence_length=10_000_000))
    assert low < slowest == 1
    fastest, _, high = predict(COEFFICIENTS, replace(STEADY, sequence_length=512), finished(*[100] * 20))
    assert fastest == high == 100


def test_history_pulls_more_with_more_runs():
    assert mfu(H100_8B) < mfu(H100_8B, finished(50)) < 45 < mfu(H100_8B, finished(50, 50, 50, 50)) < 50


@pytest.mark.parametrize(
    "change", [{"gpu": "H200"}, {"precision": "fp8"}, {"architecture": "moe"}, {"active_parameters_b": 70}]
)
def test_an_unlike_run_pulls_less(change):
    def pulled_by(scenario):
        return mfu(H100_8B, finished(1.5 * mfu(scenario), scenario=scenario))

    assert mfu(H100_8B) < pulled_by(replace(H100_8B, **change)) < 0.99 * pulled_by(H100_8B)


def test_only_runs_that_agree_narrow_the_interval():
    alone = width(H100_8B)
    assert 0.4 * alone < width(H100_8B, finished(*[30] * 100)) < 0.7 * alone
    assert width(H100_8B, finished(30)) == pytest.approx(alone)
    assert width(H100_8B, finished(12, 50, 15, 45)) > alone


@pytest.mark.parametrize("actual", [10, 50, 90])
def test_history_never_puts_the_steady_speed_below_the_whole_run(actual):
    history = finished(*[actual] * 10)
    assert mfu(STEADY, history) >= mfu(H100_8B, history) - 1e-9
    assert (mfu(STEADY, history) > mfu(STEADY)) == (actual > mfu(H100_8B))


def test_rl_errs_under_40_percent_on_models_left_out_of_the_fit_and_the_choice():
    runs = read_measurements("rl")
    residuals = chosen_blind([Regression.of(form, runs) for form in SAMPLING_CANDIDATES])
    assert np.median(hour_errors(residuals)) < 0.4


@pytest.mark.parametrize("method", SAMPLING)
def test_the_sampling_formula_is_the_fitted_model(method):
    runs = read_measurements(method)
    regression = Regression.of(SAMPLING[method], runs)
    fitted = [run.mfu_percent for run in runs] / np.exp(regression.target - regression.design @ regression.fit())
    assert [mfu(run.scenario) for run in runs] == pytest.approx(fitted, rel=1e-3)


def test_dense_rl_reaches_6_to_12_percent_on_6nd_and_experts_under_3():
    dense = replace(H100_8B, method="rl")
    experts = replace(dense, architecture="moe", active_parameters_b=3, parameters_b=30)
    assert 0.6 * mfu(experts) < 3 < 6 < 0.6 * mfu(dense) < 12


def test_the_interval_of_rl_reaches_further_towards_slow():
    middle, low, high = predict(COEFFICIENTS, replace(H100_8B, method="rl"))
    assert middle / low > 1.5 * high / middle
