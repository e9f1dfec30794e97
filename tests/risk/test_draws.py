"""Ranges, events and speeds, against closed forms."""

import json
import math

import pytest

import trainbudget_batch as tb
from tests.risk.closed_forms import NORMAL, SIGMA, WIDE, Z80, Z90, chance, event, near

pytestmark = pytest.mark.slow

HOURS = [{"name": "a", "fixed_gpu_hours": 1000, "price_per_gpu_hour": 2}]
MARKET = {"name": "market", "field": "price_per_gpu_hour", "low": 1.6, "high": 3}
MODEL = {"name": "a", "parameters_b": 7, "tokens_b": 140}
AT_40 = 6 * 7e9 * 140e9 / (989e12 * 0.4 * 3600)


def test_each_side_of_a_range_is_log_normal(risk_of):
    found = risk_of(HOURS, MARKET)
    sides = math.log(1.25) / Z90, math.log(1.5) / Z90
    mean = 2000 * (
        math.exp(sides[0] ** 2 / 2) * NORMAL.cdf(-sides[0]) + math.exp(sides[1] ** 2 / 2) * NORMAL.cdf(sides[1])
    )
    assert found["total_cost"] == near(
        {"p10": 1600, "p50": 2000, "p80": 2000 * 1.5 ** (Z80 / Z90), "p90": 3000, "mean": mean}
    )
    assert (found["draws"], found["chance_within_total_percent"]) == (10_000, 50)


def test_a_range_that_reaches_zero_is_normal_and_is_held_to_the_fields_range(risk_of):
    found = risk_of(HOURS, MARKET | {"low": 0, "high": 4})["total_cost"]
    assert found["p80"] == near(2000 + 2000 * Z80 / Z90)
    assert found["mean"] == near(2000 * 0.9 + 2000 / Z90 * NORMAL.pdf(Z90))


def test_a_credit_has_a_range_too(risk_of):
    rows = [{"name": "grant", "fixed_cost": -1000, "fixed_cost_low": -1500, "fixed_cost_high": -800}]
    assert [risk_of(rows)["total_cost"][each] for each in ("p10", "p90")] == near([-1500, -800])


def test_a_missing_end_is_the_planned_value(risk_of):
    found = risk_of(HOURS, {"field": "price_per_gpu_hour", "high": "+50%"})["total_cost"]
    assert (found["p10"], found["p90"]) == near((2000, 3000))


def test_a_change_of_a_percentage_is_a_share_of_it(risk_of):
    found = risk_of([MODEL | {"mfu_percent": 40}], {"field": "mfu_percent", **WIDE})
    assert found["total_gpu_hours"]["p90"] == near(AT_40 / 0.8)


def test_changes_multiply_and_the_drivers_share_the_variance(risk_of):
    wider = {"name": "work", "field": "fixed_gpu_hours", "low": "-36%", "high": "+56.25%"}
    idle = {"name": "idle", "field": "pue", "low": 1, "high": 2}
    rows = [HOURS[0] | {"pue": 1.2, "power_w": 700}]
    found = risk_of(rows, {"name": "market", "field": "price_per_gpu_hour", **WIDE}, wider, idle)
    assert found["total_cost"]["p80"] == pytest.approx(2000 * math.exp(Z80 * SIGMA * math.sqrt(5)), rel=0.01)
    shares = [(each["name"], each["share_percent"]) for each in found["drivers"]]
    assert shares == [("work", pytest.approx(80, abs=2)), ("market", pytest.approx(20, abs=2))]


def test_among_more_risks_than_draws_only_one_that_stands_out_is_a_driver():
    rows = [{"name": f"line {at}", "fixed_cost": 1 if at else 100, "fixed_cost_high": "+50%"} for at in range(2_500)]
    (driver,) = tb.run(rows, kind="plan").risk["drivers"]
    assert driver == {"name": "line 0: fixed_cost", "share_percent": pytest.approx(80, abs=6)}


def test_two_changes_of_one_field_multiply_and_follow_a_value(risk_of):
    events = [event("price_per_gpu_hour", value) for value in ("+50%", "+100%", 3)]
    assert risk_of(HOURS, *events)["total_cost"]["p50"] == 9000


def test_of_two_events_the_one_further_from_the_plan_wins(risk_of):
    events = [event("price_per_gpu_hour", 5, chance_percent=20, name="a"), event("price_per_gpu_hour", 3, name="z")]
    assert risk_of(HOURS, *events)["total_cost"]["mean"] == 0.2 * 5000 + 0.8 * 3000


def test_an_event_happens_in_exactly_its_share_of_the_draws(risk_of):
    found = risk_of(HOURS, event("fixed_cost", "10k", "a", chance_percent=30))
    assert found["total_cost"] == {"p10": 2000, "p50": 2000, "p80": 12_000, "p90": 12_000, "mean": 5000}
    assert found["chance_within_total_percent"] == 70


@pytest.mark.parametrize(
    ("own", "field", "value"),
    [
        ({"price_per_node_month": 13_000, "gpus_per_node": 8}, "price_per_gpu_hour", "+25%"),
        ({"provider": "lambda"}, "price_per_gpu_hour", "+25%"),
        ({"provider": "lambda"}, "price_per_gpu_hour", 9),
        ({"provider": "lambda"}, "provider", "aws"),
        ({"price_per_gpu_hour": 2}, "gpu", "a100"),
        ({"price_per_gpu_hour": 2, "gpus_per_node": 8}, "gpu_count", "+25%"),
        ({"price_per_gpu_hour": 2, "billing_block_days": 7}, "tokens_b", "0.5T"),
        ({"price_per_gpu_hour": 2}, "tokens_per_second_per_gpu", 5000),
        ({"price_per_gpu_hour": 2}, "runs", 3),
        ({"price_per_gpu_hour": 2, "storage_gb": 1000}, "lost_time_percent", 80),
    ],
)
def test_a_sure_event_is_the_same_set(risk_of, save, own, field, value):
    rows = [MODEL | {"mfu_percent": 40, "gpu": "H100", "gpu_count": 16} | own]
    changed = tb.run(save(rows), set={f"{field}*": 1.25} if value == "+25%" else {field: value})
    found = risk_of(rows, event(field, value))
    assert found["total_cost"]["p50"] == pytest.approx(changed.totals["total_cost"], rel=1e-9)
    assert found["end_day"]["p50"] == pytest.approx(changed.scenarios["elapsed_days"][0], rel=1e-9)
    assert found["chance_within_total_percent"] in (0, 100) and found["total_cost"]["p50"] != 2 * AT_40


def test_draws_leave_contingency_out(risk_of):
    found = risk_of(HOURS, MARKET, defaults={"contingency_percent": 50})
    assert (found["total_cost"]["p50"], found["total_gpu_hours"]["p90"]) == (near(2000), 1000)
    assert found["chance_within_total_percent"] == 90


def test_a_chosen_gpu_count_stays_as_chosen(risk_of):
    rows = [MODEL | {"mfu_percent": 40, "gpu_count": "auto", "gpus_per_node": 8, "deadline_days": 12}]
    found = risk_of(rows, event("tokens_b", "+100%", chance_percent=25))
    assert (found["end_day"]["p90"], found["chance_on_time_percent"]) == (near(2 * AT_40 / 24 / 16), 75)


def forecast(**own):
    return tb.run([MODEL | {"mfu_percent": "auto"} | own]).scenarios.row(0, named=True)


@pytest.mark.parametrize("own", [{}, {"mfu_percent": "auto"}, {"lost_time_percent": 10}])
def test_a_speed_that_nobody_typed_has_the_forecasts_distribution(risk_of, own):
    found, row = risk_of([MODEL | own]), forecast()
    expected = [row["gpu_hours_low"], row["gpu_hours"], row["gpu_hours_high"]]
    assert [found["total_gpu_hours"][each] for each in ("p10", "p50", "p90")] == near(expected)
    assert found["drivers"] == [{"name": "speed of pre-training", "share_percent": 100}]


def test_each_kind_of_work_has_one_draw(risk_of):
    alike = risk_of([MODEL, MODEL | {"name": "b"}])
    assert alike["total_gpu_hours"]["p90"] == near(2 * forecast()["gpu_hours_high"])
    unlike = risk_of([MODEL, MODEL | {"name": "b", "method": "sft"}])
    assert {each["name"] for each in unlike["drivers"]} == {"speed of pre-training", "speed of fine-tuning"}
    assert unlike["total_gpu_hours"]["p90"] < 0.95 * (
        forecast()["gpu_hours_high"] + forecast(method="sft")["gpu_hours_high"]
    )


def test_a_typed_range_replaces_the_forecast_and_a_change_multiplies_it(risk_of):
    ranged = risk_of([MODEL | {"mfu_percent_low": 20, "mfu_percent_high": 50}])
    assert ranged["total_gpu_hours"]["p90"] == near(2 * AT_40)
    assert risk_of([MODEL], event("mfu_percent", "-50%"))["total_gpu_hours"]["p50"] == near(2 * forecast()["gpu_hours"])


@pytest.mark.parametrize(
    ("progress", "field", "cost"),
    [
        ({"spent_gpu_hours": 600, "percent_done": 50}, "price_per_gpu_hour", 1200 + 1200 * 1.25),
        ({"spent_gpu_hours": 600, "percent_done": 50}, "fixed_gpu_hours", 1200 + 1200),
        ({"percent_done": 40}, "fixed_gpu_hours", 2000 * 1.25),
        ({"spent_gpu_hours": 600}, "fixed_gpu_hours", 2000 * 1.25),
        ({"spent_gpu_hours": 600, "status": "done"}, "price_per_gpu_hour", 1200),
    ],
)
def test_what_is_spent_is_certain(risk_of, progress, field, cost):
    found = risk_of([HOURS[0] | progress | {"contingency_percent": 20}], {"field": field, **WIDE})
    assert found["total_cost"]["p90"] == near(cost)


def test_a_run_that_reports_its_pace_has_no_unknown_speed(risk_of):
    assert risk_of([MODEL | {"spent_gpu_hours": 3000, "percent_done": 50}]) is None


def test_past_months_of_a_monthly_cost_are_certain_and_it_lasts_as_long_as_the_plan(risk_of):
    month = 365 / 12
    rows = [
        {"name": "staff", "monthly_cost": 100},
        {"name": "run", "gpu_count": 1, "duration_days": 4 * month, "price_per_gpu_hour": 0, "earliest_day": 2 * month},
    ]
    found = risk_of(rows, event("monthly_cost", "+50%"), event("duration_days", "+50%"), options={"as_of": month})
    assert found["total_cost"]["p50"] == near(100 + 7 * 150)


def test_results_repeat_whatever_the_order_and_another_risk_leaves_them_alone(risk_of):
    rows = [{"name": name, "fixed_cost": 1000.1 * at, "fixed_cost_high": "+30%"} for at, name in enumerate("abcd", 1)]
    found = risk_of([*rows, *HOURS[:0], {"name": "e", "fixed_gpu_hours": 9, "price_per_gpu_hour": 2}], MARKET)
    again = risk_of(
        [{"name": "e", "fixed_gpu_hours": 9, "price_per_gpu_hour": 2}, *rows[::-1]], event("runs", 1, "e"), MARKET
    )
    assert json.dumps(found) == json.dumps(again)


def test_options_share_their_draws(save):
    rows = [HOURS[0] | {"fixed_gpu_hours_high": 1500}, {"name": "b", "fixed_gpu_hours": 500, "price_per_gpu_hour": 2}]
    grid = {"grid": {"discount_percent": [0, 50]}, "compare_by": "discount_percent"}
    found = json.loads(tb.run(save(rows, MARKET | {"applies_to": "b"}, **grid)).to_json())
    half, whole = (each["risk"]["total_cost"] for each in found["options"])
    assert whole == pytest.approx({name: 2 * value for name, value in half.items()}, rel=1e-10)
    assert whole["p90"] > 3000 and "risk" not in found


def test_the_chance_of_both(risk_of):
    rows = [{"name": "a", "gpu_count": 8, "duration_days": 10, "deadline_days": 12.5, "price_per_gpu_hour": 2}]
    found = risk_of(rows, {"field": "duration_days", **WIDE}, event("fixed_cost", "1M", "a", chance_percent=40))
    assert (found["chance_on_time_percent"], found["chance_of_both_percent"]) == (90, chance(0.5 * 0.6))


def test_a_large_plan_is_drawn_only_when_asked():
    rows = [MODEL | {"name": f"run {at}"} for at in range(2001)]
    assert tb.run(rows, kind="plan").risk is None
    assert tb.run(rows, kind="plan", confidence=80).risk["draws"] == 1000


@pytest.mark.parametrize(
    ("row", "paid", "cost"),
    [
        ({"monthly_cost": 100, "deadline_date": "2027-04-30"}, 130, 130 + 300 * 1.25),
        ({"fixed_cost": 1000}, 400, 1250),
        ({"fixed_cost": 1000, "percent_done": 50}, 600, 600 + 600),
        ({"fixed_cost": 1000, "status": "done"}, 900, 900),
    ],
)
def test_what_was_invoiced_is_certain(risk_of, row, paid, cost):
    actuals = [{"date": "2027-01-20", "amount": paid, "line": "a"}]
    found = risk_of(
        [{"name": "a", **row}], {"field": next(iter(row)), **WIDE}, start_date="2027-01-01", actuals=actuals
    )
    assert found["total_cost"]["p90"] == near(cost)


def test_a_commitment_that_was_paid_in_advance_is_certain(risk_of):
    pool = {"name": "main", "gpu": "H100", "gpu_count": 8, "days": 90, "price_per_gpu_hour": 2}
    actuals = [{"date": "2027-01-01", "until": "2027-03-31", "amount": 30_000, "line": "main"}]
    rows, file = [{"name": "a", "fixed_gpu_hours": 100}], {"start_date": "2027-01-01", "pools": [pool]}
    found = risk_of(rows, {"field": "price_per_gpu_hour", **WIDE}, actuals=actuals, **file)
    assert found["total_cost"]["p90"] == pytest.approx(30_000)


@pytest.mark.parametrize(
    ("risk", "cost"),
    [
        ({"field": "price_per_gpu_hour"}, 800 + 1200 * 1.25),
        ({"field": "rate", "applies_to": "EUR"}, 800 + 1200 * 1.25),
        ({"field": "fixed_gpu_hours"}, 2000 * 1.25),
    ],
)
def test_a_price_moves_only_what_is_not_yet_paid_and_more_work_moves_the_whole(risk_of, risk, cost):
    row = {"name": "a", "fixed_gpu_hours": 1000, "price_per_gpu_hour": "€1", "spent_cost": "$800"}
    found = risk_of([row], risk | WIDE, currency="USD", rates=[{"currency": "EUR", "rate": 2}])
    assert found["total_cost"]["p90"] == near(cost)


def test_a_plan_at_a_centre_is_drawn_in_its_unit(risk_of):
    centre = {"name": "c", "gpu": "H100", "unit": "SU", "gpus_per_node": 4, "units_per_node_hour": 12}
    found = risk_of([{"fixed_gpu_hours": 1000, "centre": "c"}], {"field": "fixed_gpu_hours", **WIDE}, centres=[centre])
    assert found["billed_units"]["p90"] == near(3000 * 1.25)


@pytest.mark.parametrize(("until", "days_to_pay"), [("2027-12-31", 0), ("2027-02-28", 16)])
def test_an_invoice_for_a_pool_with_no_price_covers_an_overrun_up_to_its_last_day(risk_of, until, days_to_pay):
    pool = {"name": "main", "gpu": "H100", "gpu_count": 8, "days": 365}
    row = {"name": "a", "gpu_count": 8, "duration_days": 20, "earliest_day": 50, "price_per_gpu_hour": 2}
    actuals = [{"date": "2027-01-01", "until": until, "amount": 30_000, "line": "main"}]
    found = risk_of([row], {"field": "duration_days", **WIDE}, actuals=actuals, start_date="2027-01-01", pools=[pool])
    assert found["total_cost"]["p90"] == near(30_000 + days_to_pay * 8 * 24 * 2)
