"""A sure event gives the total of the same --set, which is also worked out by hand."""

import pytest

import trainbudget_batch as tb
from tests.risk.closed_forms import event

pytestmark = pytest.mark.slow

MODEL = {"name": "a", "gpu": "H100", "parameters_b": 7, "tokens_b": 1_000, "gpu_count": 32, "mfu_percent": 40}
MODEL |= {"price_per_gpu_hour": 2, "batch_tokens": 4e6}
HALF_DONE = {"percent_done": 50, "spent_gpu_hours": 20_000}
COST_OF_A_SECOND = 250_000 * 32 * 2 / 3_600
"""Of each of all the 250,000 steps."""
HELD = {"name": "a", "gpu": "H100", "gpu_count": 10, "duration_days": 10}
POOL = {"name": "p", "gpu": "H100", "gpu_count": 100, "days": 100}


@pytest.fixture
def costs(risk_of, save):
    """The cost at completion in the draws, and with --set."""

    def costs(row, *changes, options=None, **file):
        edits = {}
        for name, field, value in changes:
            key, is_change = f"{name}.{field}" if name else field, str(value).endswith("%")
            edits |= {f"{key}*": 1 + float(value[:-1]) / 100} if is_change else {key: value}
        totals = tb.run(save([row], **file), set=edits, time_limit=0, **options or {}).totals
        drawn = risk_of([row], *(event(field, value, name) for name, field, value in changes), options=options, **file)
        return drawn["total_cost"]["mean"], totals.get("cost_at_completion") or totals["total_cost"]

    return costs


@pytest.mark.parametrize(
    ("progress", "field", "value", "cost"),
    [
        (HALF_DONE, "mfu_percent", 30, 80_000),
        (HALF_DONE, "seconds_per_step", 24, 40_000 + 24 * COST_OF_A_SECOND / 2),
        (HALF_DONE, "seconds_per_step", "+10%", 40_000 + 44_000),
        (HALF_DONE, "fixed_cost", 5_000, 85_000),
        (HALF_DONE | {"seconds_per_step": 20}, "mfu_percent", 30, 40_000 + 20 * COST_OF_A_SECOND / 2),
        ({"started": 0, "seconds_per_step": 20}, "mfu_percent", "+0%", 20 * COST_OF_A_SECOND),
        ({"started": 0, "seconds_per_step": 20}, "tokens_b", "+50%", 30 * COST_OF_A_SECOND),
        ({"started": 0}, "seconds_per_step", 24, 24 * COST_OF_A_SECOND),
        ({"percent_done": 50, "spent_cost": 40_000}, "mfu_percent", 30, 80_000),
    ],
)
def test_of_a_run_under_way(costs, progress, field, value, cost):
    assert costs(MODEL | progress, ("a", field, value), options={"as_of": 15}) == pytest.approx((cost, cost))


def test_a_range_of_the_step_time_is_around_the_pace_so_far(risk_of):
    found = risk_of([MODEL | HALF_DONE], {"field": "seconds_per_step", "low": "-10%", "high": "+10%"})["total_cost"]
    assert (found["p10"], found["p50"], found["p90"]) == pytest.approx((76_000, 80_000, 84_000), rel=1e-4)


def test_more_tokens_and_slower_steps_multiply_what_is_left(risk_of):
    found = risk_of([MODEL | HALF_DONE], event("tokens_b", 1_500), event("seconds_per_step", "+10%"))
    assert found["total_cost"]["mean"] == pytest.approx(40_000 + 2 * 44_000)


@pytest.mark.parametrize(
    ("own", "change", "cost"),
    [
        ({"fixed_cost": "€1000"}, ("a", "fixed_cost", "$3000"), 3_000),
        ({"fixed_cost": "€1000"}, (None, "fixed_cost", 3_000), 3_000),
        ({"fixed_cost": "€1000"}, ("a", "fixed_cost", 3_000), 6_000),
        ({"fixed_cost": 1_000}, ("a", "fixed_cost", "€3000"), 6_000),
        (HELD | {"price_per_gpu_month": "€1000"}, ("a", "price_per_gpu_hour", 3), 2_400 * 6),
        (HELD | {"price_per_gpu_hour": "€2"}, ("a", "fixed_cost", 3_000), 2_400 * 4 + 6_000),
    ],
)
def test_an_amount_moves_with_the_rate_of_its_own_currency(costs, own, change, cost):
    found = costs({"name": "a", **own}, change, ("EUR", "rate", 2), currency="USD", rates={"EUR": 1.2})
    assert found == pytest.approx((cost, cost))


@pytest.mark.parametrize(
    ("price", "value", "dollars"),
    [
        ({"price_per_gpu_hour": "€2"}, "$3", 3),
        ({"price_per_gpu_hour": 2}, "€3", 6),
        ({"price_per_gpu_month": "€900"}, 3, 6),
    ],
)
def test_so_does_the_price_of_a_pool(costs, price, value, dollars):
    file = {"currency": "USD", "rates": {"EUR": 1.2}, "pools": [POOL | price]}
    found = costs(HELD, ("p", "price_per_gpu_hour", value), ("EUR", "rate", 2), **file)
    assert found == pytest.approx((240_000 * dollars,) * 2)


def test_a_pools_invoice_covers_nothing_of_a_line_with_its_own(costs):
    paid = [{"date": "2027-01-01", "until": "2027-04-10", "line": name, "amount": 9_000} for name in "ap"]
    row = {"name": "a", "gpu": "H100", "fixed_gpu_hours": 4_000, "price_per_gpu_hour": 2}
    found = costs(row, ("a", "fixed_gpu_hours", 6_000), pools=[POOL], actuals=paid, start_date="2027-01-01")
    assert found == pytest.approx((9_000 + 12_000,) * 2)


def test_a_reservation_that_has_ended_and_is_paid_is_certain(risk_of):
    paid = [{"date": "2027-01-20", "line": "a", "amount": 5_000}]
    row = HELD | {"price_per_gpu_hour": 2}
    found = risk_of([row], event("duration_days", 13), actuals=paid, start_date="2027-01-01")
    assert found["total_cost"]["mean"] == 5_000


@pytest.mark.parametrize(("price", "cost"), [(3, 40_000 + 60_000), (0, 40_000)])
def test_a_price_changes_what_is_left_at_the_pace_of_the_payments(risk_of, price, cost):
    found = risk_of([MODEL | {"percent_done": 50, "spent_cost": 40_000}], event("price_per_gpu_hour", price))
    assert found["total_cost"]["mean"] == pytest.approx(cost)


@pytest.mark.parametrize(("quota", "chance"), [(30_900, 0), (31_100, 100)])
def test_fixed_hours_in_a_pool_fall_within_its_drawn_term(risk_of, quota, chance):
    rows = [{"name": "a", "gpu": "H100", "fixed_gpu_hours": 59_000}]
    file = {"pools": [POOL | {"days": 90}], "quotas": [{"gpu_hours": quota, "per": "month"}]}
    rows.append({"name": "staff", "monthly_cost": 1, "deadline_days": 200})
    # January then has 31 of its 59 days.
    found = risk_of(rows, event("days", 59, "p"), start_date="2027-01-01", **file)
    assert found["chance_of_fit_percent"] == chance


def test_a_run_that_a_draw_ends_today_still_has_its_fixed_cost(risk_of):
    row = HELD | {"price_per_gpu_hour": 2, "fixed_cost": 1_000, "started": 0}
    assert risk_of([row], event("duration_days", 4), options={"as_of": 5})["total_cost"]["mean"] == 2_400 + 1_000


def test_a_slower_plan_in_calendar_months_is_no_other_price(costs):
    row = {name: value for name, value in MODEL.items() if name != "price_per_gpu_hour"}
    row |= HALF_DONE | {"price_per_gpu_month": 1_500, "spent_cost": 48_000}
    assert costs(row, ("a", "mfu_percent", 25), start_date="2027-01-01") == pytest.approx((96_000, 96_000))


@pytest.mark.parametrize(("progress", "count"), [({}, 0), (HALF_DONE, 1)])
def test_a_risk_that_the_pace_so_far_beats_is_named(save, progress, count):
    found = tb.run(save([MODEL | progress], {"field": "mfu_percent", "low": 30, "high": 45})).problems
    assert found["message"].str.contains("a goes on at its pace so far").sum() == count
