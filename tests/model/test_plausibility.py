"""Inputs that are valid, but probably not what was meant."""

import pytest

import trainbudget_batch as tb

RUN = {"parameters_b": 7, "tokens_b": 140}
LONG = {"parameters_b": 8, "layers": 32, "hidden_size": 4096, "sequence_length": 131_072}


def _warnings(plan):
    return " ".join(tb.run(plan).problems["message"])


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"price_per_gpu_hour": 96}, "far above"),
        ({"price_per_gpu_hour": 23.92}, "far above"),
        ({"price_per_gpu_hour": 96, "gpu": "TPU v4"}, "far above"),
        ({"price_per_gpu_hour": 0.0415}, "far below"),
        (LONG | {"mfu_percent": 30}, "attention adds about 215 %"),
        ({"parameters_b": 39.6, "gpu_count": 8}, "99 % of each GPU's memory"),
        ({"effective_tflops": 0.4}, "only 0.04 %"),
    ],
)
def test_it_warns(fields, says):
    assert says in _warnings([RUN | fields])


@pytest.mark.parametrize(
    "fields",
    [
        {"price_per_gpu_hour": 11},
        {"price_per_gpu_hour": 0},
        {"price_per_gpu_hour": "€96"},
        {"gpu": "MI250X", "gpus_per_node": 4},
        LONG | {"flop_convention": "6nd"},
        LONG | {"tokens_per_second_per_gpu": 2_000},
        LONG | {"sequence_length": 8_192},
        {"parameters_b": 33, "gpu_count": 8},
    ],
)
def test_it_keeps_quiet(fields):
    assert _warnings([RUN | fields]) == ""


def test_an_achieved_speed_gives_the_hours_and_the_mfu():
    row = tb.run([{"parameters_b": 20, "tokens_b": 400, "gpu": "A100", "effective_tflops": 78}]).scenarios.row(
        0, named=True
    )
    assert (row["gpu_hours"], row["mfu_percent"]) == pytest.approx((6 * 20e9 * 400e9 / 78e12 / 3_600, 25))


def test_a_blank_power_beside_an_electricity_price_leaves_no_total():
    rows = [RUN | {"price_per_gpu_hour": 0, "electricity_price_per_kwh": 0.2, "power_w": w} for w in (700, None, 0)]
    totals = tb.run(rows).scenarios["total_cost"].to_list()
    assert totals == [pytest.approx(6 * 7e9 * 140e9 / 395.6e12 / 3_600 * 0.7 * 0.2), None, 0]


def _priced(price, in_pool, **file):
    row = {"name": "a", "gpu_count": 8, "duration_days": 1}
    if not in_pool:
        return tb.run({"kind": "plan", "scenarios": [row | {"price_per_gpu_hour": price}], **file})
    pool = {"gpu": "H100", "gpu_count": 8, "days": 1, "price_per_gpu_hour": price}
    return tb.run({"kind": "plan", "scenarios": [row], "pools": [pool], **file})


@pytest.mark.slow
@pytest.mark.parametrize("in_pool", [False, True])
def test_a_price_in_won_may_be_above_the_limit_for_dollars(in_pool):
    assert _priced(3_000, in_pool, currency="KRW").totals["total_cost"] == pytest.approx(192 * 3_000)
    in_dollars = _priced("KRW 3000", in_pool, currency="USD", rates=[{"currency": "KRW", "rate": 0.001}])
    assert in_dollars.totals["total_cost"] == pytest.approx(192 * 3)


def test_a_months_price_in_dollars_is_refused_as_an_hourly_one():
    assert _priced(1_800, in_pool=False).problems.select("severity", "field").rows() == [
        ("error", "price_per_gpu_hour")
    ]
    with pytest.raises(tb.InputError, match="maximum of 1,000"):
        _priced(1_800, in_pool=True)


def test_a_months_price_is_refused_in_a_step_of_a_ramp():
    first = {"name": "p", "gpu": "H100", "gpu_count": 8, "days": 100, "price_per_gpu_hour": 2}
    step = {"name": "p", "available_from": 70, "gpu_count": 8, "price_per_gpu_hour": 1_800}
    with pytest.raises(tb.InputError, match="maximum of 1,000"):
        tb.run({"scenarios": [{"gpu_count": 8, "duration_days": 1}], "pools": [first, step]})
