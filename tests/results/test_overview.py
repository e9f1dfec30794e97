import json

import pytest

import trainbudget_batch as tb
from trainbudget_batch.results import batch as results

pytestmark = pytest.mark.slow

WORK = {
    "parameters_b": 7,
    "tokens_b": 1400,
    "gpu": "H100",
    "gpu_count": 256,
    "mfu_percent": 40,
    "price_per_gpu_hour": 3,
}


def _picks(source, **options):
    found = {}
    for pick in tb.run(source, **options)._results.overview.best.picks:
        found.setdefault(pick["workload"], {}).update(dict.fromkeys(pick["roles"], pick["name"]))
    return found


def _options(**named):
    return [WORK | {"name": name} | extra for name, extra in named.items()]


@pytest.mark.parametrize("chunk_rows", [1, 100])
def test_options_are_ranked_by_the_whole_bill(monkeypatch, chunk_rows):
    monkeypatch.setattr(results, "CHUNK_ROWS", chunk_rows)
    rows = _options(
        reserved={"price_per_gpu_hour": 1, "billing_block_days": 30},
        spot={"price_per_gpu_hour": 2, "lost_time_percent": 20},
        listed={},
        wide={"gpu_count": 512, "price_per_gpu_hour": 4},
        other={"tokens_b": 1},
    )
    assert _picks(rows, set={"deadline_days": 7}) == {
        "7B on 1,400B tokens": {"cheapest": "spot", "cheapest on time": "listed", "fastest": "wide"}
    }


def test_a_tie_on_cost_goes_to_the_fewest_gpus_that_are_on_time():
    rows = _options(
        slow={"gpu_count": 64}, fast={"mfu_percent": 120 / 7, "price_per_gpu_hour": 9 / 7, "gpu_count": 1024}
    )
    assert _picks(rows)["7B on 1,400B tokens"]["cheapest"] == "slow"
    assert _picks([row | {"deadline_days": 10} for row in rows])["7B on 1,400B tokens"]["cheapest"] == "fast"


def test_a_price_of_zero_is_the_cheapest_only_among_its_like():
    rows = _options(owned={"price_per_gpu_hour": 0}, rented={"price_per_gpu_hour": 2}, dear={"price_per_gpu_hour": 3})
    assert _picks(rows)["7B on 1,400B tokens"]["cheapest"] == "rented"
    assert "leaves out what its hardware costs" in tb.run(rows).write("plan.html").read_text(encoding="utf-8")
    free = [row | {"price_per_gpu_hour": 0} for row in rows]
    assert _picks(free)["7B on 1,400B tokens"]["cheapest"] == "owned"


def test_an_option_that_does_not_fit_in_memory_is_never_best():
    rows = _options(tiny={"gpu_count": 1, "price_per_gpu_hour": 1}, whole={"zero_stage": 0, "gpu_count": 999}, sound={})
    assert set(_picks(rows)["7B on 1,400B tokens"].values()) == {"sound"}


def test_an_assumed_mfu_wins_no_ranking_even_in_a_written_workbook(write):
    path = write("plan.json", json.dumps({"defaults": WORK, "grid": {"mfu_percent": [30, 60], "gpu_count": [64, 128]}}))
    expected = {
        f"7B on 1,400B tokens, at MFU {mfu}%": {"cheapest": f"64 GPUs, MFU {mfu}%", "fastest": f"128 GPUs, MFU {mfu}%"}
        for mfu in (30, 60)
    }
    assert _picks(path) == expected
    assert _picks(tb.run(path).write("plan.xlsx")) == expected


@pytest.mark.parametrize(("mfu", "is_flagged"), [(40, True), (25, False)])
def test_fp8_at_a_bf16_mfu_is_flagged(mfu, is_flagged):
    batch = tb.run(_options(plain={}, eight={"precision": "fp8", "mfu_percent": mfu}))
    assert [(pick["name"], pick["assumes_speedup"]) for pick in batch._results.overview.best.picks] == [
        ("eight", is_flagged)
    ]


def test_only_a_plan_is_summed_and_all_of_it():
    rows = _options(a={"power_w": 700}, b={"gpu": "A100"}, bad={"tokens_b": "lots"})
    assert tb.run(rows).totals is None
    plan = tb.run(rows, kind="plan", top=1)
    assert plan.totals["total_gpu_hours"] == pytest.approx(41287.49579 + 130876.068)
    assert plan.totals["total_energy_kwh"] is None
    assert "Incomplete" in str(plan)
    assert [each["gpu"] for each in json.loads(plan.to_json())["totals_by_accelerator"]] == ["H100", "A100"]


def test_a_hoped_for_speed_wins_no_ranking_either(write):
    axes = {"tokens_per_second_per_gpu": [3000, 9000], "gpu_count": [64, 128]}
    assert list(_picks(write("plan.json", json.dumps({"defaults": WORK, "grid": axes})))) == [
        f"7B on 1,400B tokens, at {speed} tokens/s a GPU" for speed in ("3,000", "9,000")
    ]
