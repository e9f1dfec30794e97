import json
import random

import pytest

import trainbudget_batch as tb
from scripts.forecast.reference import FinishedRun, Scenario, predict
from tests.support.numbers import close_to
from tests.support.programs import ROOT

COEFFICIENTS = json.loads((ROOT / "trainbudget_batch/data/forecast.json").read_text())
PEAKS = {
    ("A100", "bf16"): 312,
    ("H100", "bf16"): 989,
    ("H100", "fp8"): 1979,
    ("B200", "fp8"): 4500,
    ("MI300X", "bf16"): 1307,
    ("custom", "fp8"): 700,
}
AUTO = {
    "parameters_b": 8,
    "tokens_b": 1000,
    "gpu": "H100",
    "gpu_count": 64,
    "mfu_percent": "auto",
    "price_per_gpu_hour": 2,
}


FLOPS = {"pretrain": 6, "sft": 6, "lora": 4, "qlora": 4, "dpo": 8, "rl": 10, "generate": 2, "score": 2}


def _random_run(rng, basis, methods):
    (gpu, precision), peak = rng.choice(list(PEAKS.items()))
    size, architecture, sequence = (
        10 ** rng.uniform(-1.2, 3),
        rng.choice(["dense", "moe"]),
        rng.choice([None, 256, 8192, 32768]),
    )
    row = {
        "gpu": gpu,
        "precision": precision,
        "peak_tflops": peak,
        "architecture": architecture,
        "tokens_b": 100,
        "sequence_length": sequence,
        "parameters_b" if architecture == "dense" else "active_parameters_b": size,
    }
    method, total = rng.choice(methods), rng.choice([None, 7 * size]) if architecture == "moe" else None
    row |= {"method": method, "tokens_per_example": sequence} if len(methods) > 1 else {}
    row |= {"parameters_b": total} if total else {}
    return row, Scenario(gpu, peak, size, precision, architecture, basis, sequence, method, total)


def _hours(scenario, mfu):
    flops = FLOPS[scenario.method] * scenario.active_parameters_b * 1e9 * 100e9
    return flops / (scenario.peak_tflops * 1e12 * mfu / 100 * 3600)


def _run(write, **parts):
    return tb.run(write("plan.json", json.dumps(parts)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("finished", "methods"), [(0, ["pretrain"]), (1, ["pretrain"]), (7, ["pretrain"]), (0, [*FLOPS]), (12, [*FLOPS])]
)
def test_the_forecast_is_that_of_the_fitting_script(write, finished, methods):
    rng = random.Random(finished)
    past = [(*_random_run(rng, "production", methods), rng.uniform(15, 50)) for _ in range(finished)]
    planned = [_random_run(rng, rng.choice(["production", "benchmark"]), methods) for _ in range(80)]
    batch = _run(
        write,
        history=[row | {"actual_gpu_hours": _hours(scenario, mfu)} for row, scenario, mfu in past],
        scenarios=[row | {"mfu_percent": "auto", "mfu_basis": scenario.basis} for row, scenario in planned],
    )
    for row, (_, scenario) in zip(batch.scenarios.to_dicts(), planned, strict=True):
        mfu, low, high = predict(COEFFICIENTS, scenario, [FinishedRun(*each[1:]) for each in past])
        found = [row[name] for name in ("mfu_percent", "gpu_hours_low", "gpu_hours_high")]
        assert found == pytest.approx([mfu, _hours(scenario, high), _hours(scenario, low)], rel=1e-9)


def test_another_flop_convention_changes_the_mfu_and_not_the_hours():
    shape = {"layers": 32, "hidden_size": 4096, "sequence_length": 8192}
    plain, palm = tb.run([AUTO | shape, AUTO | shape | {"flop_convention": "palm"}]).scenarios.to_dicts()
    assert palm["mfu_percent"] == pytest.approx(plain["mfu_percent"] * (1 + 12 * 32 * 4096 * 8192 / 48e9))
    for name in ("gpu_hours", "gpu_hours_low", "gpu_hours_high"):
        assert palm[name] == pytest.approx(plain[name])


def test_the_ends_of_the_interval_are_billed_in_whole_blocks():
    row = tb.run([AUTO | {"billing_block_days": 30}]).scenarios.row(0, named=True)
    blocks = [row[name] / (2 * 64 * 24 * 30) for name in ("total_cost_low", "total_cost", "total_cost_high")]
    assert blocks == pytest.approx([1, 2, 3])


def test_a_plans_rows_miss_together():
    batch = tb.run([AUTO | {"name": "a"}, AUTO | {"name": "b"}, AUTO | {"name": "c", "mfu_percent": 40}], kind="plan")
    first, _, typed = batch.scenarios.to_dicts()
    assert batch.totals["total_cost_high"] == pytest.approx(
        2 * first["total_cost_high"] + typed["total_cost"], rel=5e-4
    )


def test_a_hopeful_mfu_gets_advice_and_no_problem():
    hopeful, modest = (tb.run([AUTO | {"mfu_percent": mfu}], strict=True) for mfu in (70, 25))
    typical_cost = tb.run([AUTO]).scenarios["total_cost"][0]
    assert f"it comes to ${typical_cost / 1_000:.0f}k" in " ".join(str(hopeful).split())
    assert hopeful.exit_code == 0
    assert "Advice" not in str(modest)


def test_a_bad_finished_run_is_a_problem_and_left_out(write):
    good = "  - {name: good, parameters_b: 7, tokens_b: 140, gpu: H100, mfu_percent: 40, actual_gpu_hours: 3303}\n"
    bad = "  - {name: bad, parameters_b: 7, tokens_b: 140, gpu: H100, actual_gpu_hours: 33}\n"
    plan = f"kind: plan\nscenarios: [{json.dumps(AUTO)}]\nhistory:\n"
    clean, dirty = tb.run(write("a.yaml", plan + good)), tb.run(write("b.yaml", plan + good + bad))
    assert dirty.problems.select("name", "where", "field").rows() == [("bad", "line 5", "actual_gpu_hours")]
    assert dirty.totals == close_to(clean.totals, 1e-12)
    assert dirty.totals["total_gpu_hours"] == pytest.approx(dirty.scenarios["gpu_hours"][0], rel=1e-12)
    assert dirty.history.select("actual_mfu_percent", "forecast_error_percent").rows() == [
        pytest.approx((50, 25), rel=1e-5)
    ]


def test_explain_names_the_nearest_published_runs():
    working = tb.run([AUTO | {"name": "next"}]).explain("next")
    assert "Llama 3 8B" in working
    assert "meta-llama/llama-models" in working


def test_finished_runs_ran_on_the_only_kind_of_gpu_that_the_pools_have(write):
    work = {"parameters_b": 7, "tokens_b": 140}
    batch = _run(
        write,
        pools=[{"gpu": "A100", "gpu_count": 8, "days": 9}],
        scenarios=[work],
        history=[work | {"actual_gpu_hours": 13087.6068}],
    )
    assert batch.history["actual_mfu_percent"].item() == pytest.approx(40)
