"""Draws through the schedule and the pools, against closed forms."""

import pytest

import trainbudget_batch as tb
from tests.risk.closed_forms import WIDE, Z80, Z90, below, chance, event, mean_above, near

pytestmark = pytest.mark.slow

POOL = {"name": "main", "gpu": "H100", "gpu_count": 8, "days": 100}
RESERVED = POOL | {"days": 25, "price_per_gpu_hour": 2, "overflow_price_per_gpu_hour": 5}
COMMITMENT = 8 * 25 * 24 * 2


def run(name, days, gpus=8, **own):
    return {"name": name, "gpu_count": gpus, "duration_days": days, **own}


def slip(name, field="duration_days"):
    return {"name": name, "applies_to": name, "field": field, **WIDE}


def test_a_run_waits_for_all_that_it_comes_after(risk_of):
    found = risk_of([run("a", 10), run("b", 10), run("c", 5, after=["a", "b"], deadline_days=16)], slip("a"), slip("b"))
    assert found["chance_on_time_percent"] == chance(below(1.1) ** 2)
    assert [each["name"] for each in found["scenarios"]] == ["c"]


def test_a_run_waits_for_the_gpus_of_the_run_before_it(risk_of):
    found = risk_of([run("a", 10, deadline_days=14), run("b", 5, deadline_days=17)], slip("a"), pools=[POOL])
    chances = [each["chance_on_time_percent"] for each in found["scenarios"]]
    assert chances == near([100 * below(1.4), 100 * below(1.2)])
    assert (found["end_day"]["p10"], found["end_day"]["p90"]) == near((13, 17.5))


def test_a_run_takes_whichever_gpus_are_free_first(risk_of):
    rows = [run("a", 10, 4, deadline_days=10), run("b", 10, 4, deadline_days=10), run("c", 5, 4, deadline_days=15)]
    found = risk_of(rows, slip("a"), slip("b"), pools=[POOL])
    assert found["scenarios"][2]["chance_on_time_percent"] == chance(0.75)


def test_a_late_chain_does_not_hold_up_another_beside_it(risk_of):
    rows = [run("a", 10, 4), run("a2", 10, 4, after="a"), run("b", 11, 4), run("b2", 9, 4, after="b", deadline_days=20)]
    assert risk_of(rows, event("duration_days", 30, "a"), pools=[POOL])["chance_on_time_percent"] == 100


def test_a_long_queue_in_a_pool(risk_of):
    found = risk_of([run("a", 2, 2, runs=40)], {"field": "duration_days", **WIDE}, pools=[POOL])
    assert (found["end_day"]["p10"], found["end_day"]["p90"]) == near((16, 25))


@pytest.mark.parametrize("row", [run("a", 20), {"name": "a", "fixed_gpu_hours": 20 * 8 * 24}])
def test_a_commitment_absorbs_an_overrun_until_it_is_full(risk_of, row):
    found = risk_of([row], slip("a", "fixed_gpu_hours"), pools=[RESERVED])
    assert (found["total_cost"]["p10"], found["total_cost"]["p80"]) == (COMMITMENT, COMMITMENT)
    assert found["total_cost"]["mean"] - COMMITMENT == pytest.approx(5 * 20 * 8 * 24 * mean_above(1.25), rel=0.01)
    assert found["chance_within_total_percent"] == 90


def test_idle_hours_cover_no_later_peak(risk_of):
    rows = [{"name": "a", "fixed_gpu_hours": 5 * 8 * 24, "earliest_day": 10, "deadline_days": 15}]
    found = risk_of(rows, slip("a", "fixed_gpu_hours"), pools=[RESERVED])
    assert found["total_cost"]["p90"] == near(COMMITMENT + 5 * 0.25 * 5 * 8 * 24)


def test_a_run_takes_overflow_to_keep_its_deadline(risk_of):
    rows = [run("a", 10, deadline_days=13), run("b", 5, deadline_days=15, earliest_day=9)]
    found = risk_of(rows, event("duration_days", 12, "a"), pools=[RESERVED])
    assert (found["total_cost"]["p50"], found["chance_on_time_percent"]) == (COMMITMENT + 2 * 8 * 24 * 5, 100)


def test_work_beyond_a_pool_with_no_overflow_does_not_fit(risk_of):
    found = risk_of([run("a", 20, deadline_days=90)], slip("a"), pools=[POOL | {"days": 25, "price_per_gpu_hour": 2}])
    assert (found["chance_of_fit_percent"], found["chance_on_time_percent"]) == (90, 90)
    assert found["total_cost"]["mean"] == COMMITMENT


def test_a_quota_is_a_part_of_the_fit(risk_of):
    rows = [{"name": name, "fixed_gpu_hours": 1000, "team": name} for name in ("core", "other")]
    found = risk_of(rows, {"field": "fixed_gpu_hours", **WIDE}, quotas=[{"team": "core", "gpu_hours": 1250}])
    assert found["chance_of_fit_percent"] == 90


def test_a_quota_in_units_counts_only_its_centre(risk_of):
    centres = [
        {"name": name, "gpu": "H100", "unit": "SU", "gpus_per_node": 4, "units_per_node_hour": 8}
        for name in ("near", "far")
    ]
    rows = [{"name": name, "fixed_gpu_hours": 1000, "centre": name} for name in ("near", "far")]
    quotas = [{"centre": "near", "units": 2500}]
    found = risk_of(rows, {"field": "fixed_gpu_hours", **WIDE}, centres=centres, quotas=quotas)
    assert found["chance_of_fit_percent"] == 90


MONTHLY = {"start_date": "2027-01-01", "quotas": [{"team": "core", "gpu_hours": 31 * 8 * 24, "per": "month"}]}


def test_a_longer_run_takes_from_the_next_months_quota(risk_of):
    assert risk_of([run("a", 70, team="core")], slip("a"), **MONTHLY)["chance_of_fit_percent"] == 100


def test_a_run_that_slips_into_a_full_month_breaks_its_quota(risk_of):
    rows = [run("a", 50, team="core"), run("b", 31, team="core", earliest_day=59)]
    assert risk_of(rows, slip("a"), **MONTHLY)["chance_of_fit_percent"] == chance(below(59 / 50))


def test_fixed_hours_grow_within_their_months(risk_of):
    rows = [{"name": "a", "team": "core", "fixed_gpu_hours": 90 * 8 * 24 / 1.25, "deadline_days": 90}]
    assert risk_of(rows, slip("a", "fixed_gpu_hours"), **MONTHLY)["chance_of_fit_percent"] == 90


def test_a_queue_moves_the_end_and_costs_nothing(risk_of):
    rows = [run("a", 10, price_per_gpu_hour=2, max_walltime_hours=24, queue_wait_hours=12, deadline_days=16.25)]
    found = risk_of(rows, slip("a", "queue_wait_hours"))
    assert (found["end_day"]["p10"], found["end_day"]["p90"]) == near((14, 16.25))
    assert (found["chance_on_time_percent"], found["total_cost"]["p90"]) == near((90, 10 * 8 * 24 * 2))


def test_a_timed_speed_is_drawn_as_it_is_set(risk_of):
    rows = [
        {"name": "a", "parameters_b": 7, "tokens_b": 100, "gpu_count": 64, "batch_tokens": 4e6, "seconds_per_step": 8}
    ]
    hours = 100e9 / 4e6 * 8 / 3600 * 64
    assert risk_of(rows, slip("a", "seconds_per_step"))["total_gpu_hours"]["p90"] == near(1.25 * hours)
    assert risk_of(rows, event("mfu_percent", "-50%"))["total_gpu_hours"]["p50"] == near(2 * hours)
    rows[0] |= {"measured_gpu_count": 64}
    assert risk_of(rows, slip("a", "tokens_b"))["total_gpu_hours"]["p90"] == near(1.25 * hours)


def test_a_late_delivery(risk_of):
    late = event("available_from", "2027-02-15", "main", chance_percent=25)
    found = risk_of([run("a", 20, deadline_date="2027-02-28")], late, pools=[POOL], start_date="2027-01-01")
    assert (found["end_date"]["p50"], found["end_date"]["p80"]) == ("2027-01-20", "2027-03-06")
    assert (found["chance_on_time_percent"], found["drivers"][0]["name"]) == (75, late["name"])


def test_a_range_of_dates_is_normal(risk_of):
    pool = POOL | {
        "available_from": "2027-01-31",
        "available_from_low": "2027-01-21",
        "available_from_high": "2027-03-02",
    }
    found = risk_of([run("a", 20)], pools=[pool], start_date="2027-01-01")
    assert [found["end_day"][each] for each in ("p10", "p80", "p90")] == near([40, 50 + 30 * Z80 / Z90, 80])


def test_a_run_pauses_while_its_pool_is_stopped(risk_of):
    found = risk_of([run("a", 10)], slip("a"), pools=[POOL], outages=[{"from": 11, "days": 7}])
    assert (found["end_day"]["p50"], found["end_day"]["p90"]) == near((10, 19.5))


def test_a_run_that_has_started_keeps_its_start_and_its_past(risk_of):
    rows = [run("a", 20, status="running", started=0, spent_gpu_hours=1920), run("b", 5, after="a")]
    found = risk_of(rows, slip("a"), pools=[POOL], options={"as_of": 10})
    assert (found["end_day"]["p10"], found["end_day"]["p90"]) == near((21, 30))


def test_a_left_out_run_is_never_on_time(risk_of):
    found = risk_of([run("a", 10, 64, deadline_days=50), run("b", 10)], slip("b"), pools=[POOL])
    assert (found["chance_on_time_percent"], found["chance_of_fit_percent"], found["end_day"]) == (0, 0, None)


@pytest.mark.parametrize(
    ("risk", "cost"),
    [
        (event("price_per_gpu_hour", "+50%"), 1.5 * (COMMITMENT + 5 * 8 * 24 * 5)),
        (event("price_per_gpu_hour", "+50%", "main"), 1.5 * COMMITMENT + 5 * 8 * 24 * 5),
        (event("price_per_gpu_hour", 3, "main"), 1.5 * COMMITMENT + 5 * 8 * 24 * 5),
        (event("overflow_price_per_gpu_hour", 10, "main"), COMMITMENT + 5 * 8 * 24 * 10),
        (event("days", 30, "main"), 1.2 * COMMITMENT),
        (event("gpu_count", "-50%", "main"), 0.5 * COMMITMENT + (30 * 8 - 25 * 4) * 24 * 5),
    ],
)
def test_a_risk_of_a_pool(risk_of, risk, cost):
    assert risk_of([run("a", 30)], risk, pools=[RESERVED])["total_cost"]["p50"] == pytest.approx(cost)


def test_the_past_of_a_commitment_is_certain(risk_of):
    rows = [run("a", 5, earliest_day=15)]
    found = risk_of(rows, event("price_per_gpu_hour", "+50%"), pools=[RESERVED], options={"as_of": 10})
    assert found["total_cost"]["p50"] == pytest.approx(COMMITMENT * (0.4 + 0.6 * 1.5))


@pytest.mark.parametrize(
    ("field", "value", "changed"),
    [
        ("price_per_gpu_hour", "+50%", {"main.price_per_gpu_hour*": 1.5}),
        ("gpu_count", 4, {"main.gpu_count": 4}),
        ("available_from", 4, {"main.available_from": 4}),
        ("days", 40, {"main.days": 40}),
    ],
)
def test_a_risk_of_a_ramp_is_the_same_set(risk_of, save, field, value, changed):
    step = {"name": "main", "available_from": 10, "gpu_count": 16} | (
        {"price_per_gpu_hour": 3} if "%" in str(value) else {}
    )
    rows, pools = [run("a", 30, deadline_days=30)], [RESERVED, step]
    expected = tb.run(save(rows, pools=pools), set=changed).totals["total_cost"]
    assert risk_of(rows, event(field, value, "main"), pools=pools)["total_cost"]["p50"] == pytest.approx(expected)


def test_a_pool_of_automatic_size_keeps_the_size_that_was_chosen(risk_of):
    pools = [RESERVED | {"gpu_count": "auto", "gpus_per_node": 8}]
    events = event("price_per_gpu_hour", "+50%", "main"), event("duration_days", 30)
    found = risk_of([run("a", 25, 16, deadline_days=25)], *events, pools=pools)
    assert found["total_cost"]["p50"] == pytest.approx(2 * (1.5 * COMMITMENT + 5 * 8 * 24 * 5))


def test_a_rate_moves_all_that_is_priced_in_its_currency(risk_of):
    rows = [run("a", 20), {"name": "b", "fixed_cost": "€1000"}, {"name": "c", "fixed_cost": "$700"}]
    file = {"currency": "USD", "pools": [RESERVED | {"currency": "EUR"}]}
    found = risk_of(rows, rates=[{"currency": "EUR", "rate": 1.1, "rate_low": 1, "rate_high": 1.3}], **file)
    assert found["total_cost"]["p90"] == near(1.3 * (COMMITMENT + 1000) + 700)
    rates = [{"currency": "EUR", "rate": 1.1}]
    found = risk_of(rows, {"applies_to": "EUR", "field": "rate", **WIDE}, rates=rates, **file)
    assert found["total_cost"]["p10"] == near(0.88 * (COMMITMENT + 1000) + 700)


@pytest.mark.parametrize("high", [1500, "€1500", "$3000", "+50%"])
def test_a_range_is_in_the_currency_of_its_value_unless_it_names_another(risk_of, high):
    rows = [{"name": "b", "fixed_cost": "€1000", "fixed_cost_high": high}]
    assert risk_of(rows, currency="USD", rates=[{"currency": "EUR", "rate": 2}])["total_cost"]["p90"] == near(3000)


def test_more_work_for_a_run_that_reports_nothing_is_all_still_to_come(risk_of):
    rows = [run("a", 20, status="running", started=0)]
    found = risk_of(rows, event("duration_days", "+50%"), pools=[RESERVED], options={"as_of": 10})
    assert (found["end_day"]["mean"], found["total_cost"]["mean"]) == near((30, COMMITMENT + 5 * 8 * 24 * 5))


@pytest.mark.parametrize(
    ("field", "today", "gpu_days", "end"),
    [("gpu_count", 10, 8 * 10 + 12 * 10, 20), ("duration_days", 10, 8 * 30, 30), ("duration_days", 25, 8 * 20, 20)],
)
def test_a_draw_leaves_the_past_days_of_a_run_and_its_fixed_cost(risk_of, field, today, gpu_days, end):
    rows = [run("a", 20, started=0, price_per_gpu_hour=1, fixed_cost=1000)]
    found = risk_of(rows, event(field, "+50%"), options={"as_of": today})
    assert (found["total_cost"]["mean"], found["end_day"]["mean"]) == near((24 * gpu_days + 1000, end))
