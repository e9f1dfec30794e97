"""Sure events where risks meet ramps, progress and fixed work. Each expected figure is worked out by hand."""

import pytest

import trainbudget_batch as tb
from tests.risk.closed_forms import event

pytestmark = pytest.mark.slow

DATED, YEAR_END = {"start_date": "2027-01-01"}, {"end": "2027-12-31"}
POOL = {"name": "p", "gpu": "H100", "gpu_count": 100, "price_per_gpu_hour": 2, "days": 100}
WITH_OVERFLOW = POOL | {"overflow_price_per_gpu_hour": 4}
IN_EUROS = {"price_per_gpu_hour": "€2", "overflow_price_per_gpu_hour": "$4"}
MODEL = {"name": "main", "gpu": "H100", "parameters_b": 7, "tokens_b": 1_000, "gpu_count": 32, "mfu_percent": 40}
PLANNED_HOURS = 6 * 7e9 * 1e12 / (0.4 * 989e12) / 3_600


def held(name, gpus, days, **more):
    return {"name": name, "gpu": "H100", "gpu_count": gpus, "duration_days": days, **more}


def cost(risk):
    return pytest.approx(risk["total_cost"]["mean"])


@pytest.mark.parametrize(
    ("field", "value", "gpu_days", "later_days"),
    [
        ("term_months", 12, 100 * 59, 306),
        ("gpu_count", 200, 200 * 59, 122),
        ("available_from", "2027-02-01", 100 * 28, 153),
    ],
)
def test_a_ramp_keeps_the_dates_and_prices_of_its_steps(risk_of, field, value, gpu_days, later_days):
    first = {"name": "p", "gpu": "H100", "gpu_count": 100, "price_per_gpu_hour": 2, "term_months": 6}
    step = {"name": "p", "available_from": "2027-03-01", "gpu_count": 400, "price_per_gpu_hour": 1.8}
    found = risk_of([held("a", 50, 30)], event(field, value, "p"), pools=[first, step], **DATED)
    assert cost(found) == 24 * (2 * gpu_days + 1.8 * 400 * later_days)


@pytest.mark.parametrize(("logged", "value", "seconds"), [(10, 12, 12), (20, "+5%", 21)])
def test_a_logged_step_time_is_what_its_risk_changes(risk_of, logged, value, seconds):
    log = {"batch_tokens": 4e6, "steps_done": 125_000, "seconds_per_step": logged, "spent_gpu_hours": 20_000}
    row = MODEL | log | {"price_per_gpu_hour": 2}
    assert cost(risk_of([row], event("seconds_per_step", value, "main"))) == 40_000 + 125_000 * seconds * 64 / 3_600
    ranged = risk_of([row | {"seconds_per_step_low": 0.9 * logged, "seconds_per_step_high": 1.1 * logged}])
    assert ranged["total_cost"]["p50"] == pytest.approx(40_000 + 125_000 * logged * 64 / 3_600, rel=1e-3)


def test_a_run_waits_for_fixed_work_that_slips(risk_of):
    rows = [
        {"name": "data", "fixed_cost": 5, "deadline_date": "2027-01-31"},
        held("main", 32, 30, after="data", deadline_date="2027-03-15"),
    ]
    found = risk_of(rows, event("deadline_date", "2027-02-28", "data"), **DATED)
    assert (found["chance_on_time_percent"], found["end_day"]["mean"]) == (0, 59 + 30)


@pytest.mark.parametrize(
    ("own", "risk"),
    [
        ({"earliest_date": "2027-01-01"}, event("earliest_date", "2027-04-01", "evals")),
        ({"after": "main"}, event("duration_days", 90, "main")),
    ],
)
def test_fixed_hours_that_start_later_find_fewer_idle_ones(risk_of, own, risk):
    rows = [held("main", 50, 40), {"name": "evals", "fixed_gpu_hours": 100_000, **own}]
    assert cost(risk_of(rows, risk, pools=[WITH_OVERFLOW], **DATED)) == 480_000 + 4 * (100_000 - 24_000)


def test_a_monthly_cost_starts_when_its_run_ends(risk_of):
    serving = {"name": "serving", "monthly_cost": 100_000, "after": "main", "deadline_date": "2027-12-31"}
    found = risk_of([held("main", 10, 90, price_per_gpu_hour=2), serving], event("duration_days", 31, "main"), **DATED)
    assert cost(found) == 10 * 31 * 48 + 11 * 100_000


def test_more_work_takes_time_and_overflow_after_the_plan_is_used_up(risk_of):
    row = MODEL | {"started": "2027-01-01", "spent_gpu_hours": 30_000, "deadline_date": "2027-02-20"}
    pool, today = WITH_OVERFLOW | {"gpu_count": 32, "days": 45}, {"as_of": "2027-02-10"}
    found = risk_of([row], event("tokens_b", "+50%", "main"), pools=[pool], options=today, **DATED)
    end = 40 + (1.5 * PLANNED_HOURS - 30_000) / 768
    assert (found["chance_on_time_percent"], found["end_day"]["mean"]) == (0, pytest.approx(end))
    assert cost(found) == 45 * 768 * 2 + (end - 45) * 768 * 4


def test_a_price_for_all_is_that_of_a_rented_pool_too(risk_of):
    rows = [held("a", 100, 50), {"name": "b", "gpu": "A100", "fixed_gpu_hours": 1_000, "price_per_gpu_hour": 2}]
    assert cost(risk_of(rows, event("price_per_gpu_hour", 3), pools=[POOL])) == 241_000 * 3


def test_a_run_under_way_pays_whole_months(risk_of):
    row = MODEL | {"price_per_gpu_month": 1_500, "started": "2027-01-01", "percent_done": 50, "spent_gpu_hours": 20_000}
    # 60,000 hours on 32 GPUs are 78 days.
    found = risk_of([row], event("tokens_b", 1_500, "main"), options={"as_of": "2027-01-27"}, **DATED)
    assert (cost(found), found["total_gpu_hours"]["mean"]) == (3 * 32 * 1_500, pytest.approx(60_000))


@pytest.mark.parametrize(("total", "figure"), [("compute_cost", 576_000), ("node_hours", 72_000)])
def test_added_work_counts_in_full_in_every_total(save, total, figure):
    row = held("a", 100, 80, gpus_per_node=4, price_per_gpu_hour=2, started="2027-01-01", spent_gpu_hours=96_000)
    path = save([row], event("duration_days", 120, "a"), **DATED)
    checked = (tb.run(path, as_of=40, confidence=80, max_total={total: figure + by}) for by in (-1, 1))
    assert [each.exit_code for each in checked] == [1, 0]


def test_a_default_that_is_set_keeps_its_range(risk_of):
    row = {key: value for key, value in MODEL.items() if key != "mfu_percent"}
    defaults = {"mfu_percent": 40, "mfu_percent_low": 25, "mfu_percent_high": 45}
    found = risk_of([row], defaults=defaults, options={"set": {"mfu_percent": 38}})
    assert found["total_gpu_hours"]["p90"] == pytest.approx(PLANNED_HOURS * 40 / 25, rel=1e-3)


def test_a_quota_is_drawn_without_the_contingency_of_a_run_under_way(risk_of):
    row = held("a", 10, 10, team="core", contingency_percent=50, percent_done=90)
    found = risk_of([row], event("gpu_count", "+0%"), quotas=[{"team": "core", "gpu_hours": 2_500}])
    assert found["chance_of_fit_percent"] == 100


@pytest.mark.parametrize(
    ("edit", "total"),
    [
        ({"p.price_per_gpu_hour": 2.2}, 1.2 * (528_000 + 500)),
        ({"p.price_per_gpu_hour": "$2.2"}, 528_000 + 1.2 * 500),
        ({"licence.fixed_cost": 100}, 1.2 * (480_000 + 100)),
        ({"licence.fixed_cost": "$100"}, 1.2 * 480_000 + 100),
    ],
)
def test_a_bare_amount_that_is_set_keeps_its_currency_as_in_a_risk(save, risk_of, edit, total):
    file = {"currency": "USD", "rates": {"EUR": 1.2}, "pools": [POOL | IN_EUROS]}
    rows = [held("a", 50, 30), {"name": "licence", "fixed_cost": "€500"}]
    ((key, value),) = edit.items()
    assert tb.run(save(rows, **file), set=edit).totals["total_cost"] == pytest.approx(total)
    assert cost(risk_of(rows, event(key.split(".")[1], value, key.split(".")[0]), **file)) == total


def test_a_line_with_no_monthly_cost_needs_none_under_a_limit(save):
    path = save([held("a", 8, 30, price_per_gpu_hour=2), {"name": "staff", "monthly_cost": 10}])
    assert [tb.run(path, max_total={"recurring_cost": most}).exit_code for most in (5, 50)] == [1, 0]


def test_what_is_spent_in_a_pool_is_certain_with_no_as_of_day(risk_of):
    rows = [held("a", 100, 80, status="done", spent_gpu_hours=192_000), held("b", 100, 20, after="a")]
    assert cost(risk_of(rows, event("price_per_gpu_hour", "-50%"), pools=[POOL], **DATED)) == 384_000 + 48_000


def test_a_reservation_that_has_begun_cannot_start_late(risk_of):
    row = {"name": "a", "gpu_count": 100, "price_per_gpu_hour": 2, "start": "2027-01-01", "end": "2027-06-30"}
    found = risk_of([row], event("earliest_date", "2027-03-01", "a"), options={"as_of": "2027-04-01"})
    assert (cost(found), found["end_day"]["mean"]) == (181 * 4_800, 181)


def test_a_draw_moves_a_monthly_cost_from_where_progress_has_put_it(risk_of):
    rows = [held("a", 100, 59, price_per_gpu_hour=2), {"name": "b", "monthly_cost": 3e5, "after": "a", **YEAR_END}]
    found = risk_of(rows, event("duration_days", 60, "a"), options={"as_of": "2027-01-31"}, **DATED)
    assert cost(found) == 60 * 4_800 + 9 * 300_000


def test_more_work_takes_more_whole_months_of_a_run_that_reports_only_its_share(risk_of):
    row = MODEL | {"tokens_b": 1_500, "gpu_count": 64, "price_per_gpu_month": 1_500, "percent_done": 50}
    assert 1.5 * PLANNED_HOURS / 64 / 24 == pytest.approx(28.8, abs=0.1)
    assert cost(risk_of([row], event("tokens_b", "+100%", "main"))) == 2 * 64 * 1_500


@pytest.mark.parametrize(("more", "work"), [({}, 283_200), ({"percent_done": 95}, 283_200 / 0.95)])
def test_a_risk_reaches_the_monthly_cost_of_an_invoiced_run(risk_of, more, work):
    row = {"name": "a", "gpu": "H100", "price_per_gpu_hour": 2, "gpu_count": 100, "fixed_gpu_hours": 141_600, **more}
    row |= {"monthly_cost": 10_000, "start": "2027-01-01", **YEAR_END}
    paid = [
        {"date": day, "line": "a", "amount": sum} for day, sum in (("2027-01-31", 158_800), ("2027-02-28", 144_400))
    ]
    found = risk_of([row], event("monthly_cost", 20_000, "a"), options={"as_of": "2027-03-15"}, actuals=paid, **DATED)
    assert cost(found) == work + 2 * 10_000 + 10 * 20_000


@pytest.mark.parametrize(("days", "chance"), [(32, 100), (59, 0)])
def test_a_monthly_quota_follows_fixed_work_that_a_draw_moves(risk_of, days, chance):
    rows = [held("a", 10, 31), {"name": "b", "gpu": "H100", "fixed_gpu_hours": 1e5, "after": "a", "end": "2027-03-31"}]
    found = risk_of(rows, event("duration_days", days, "a"), quotas=[{"gpu_hours": 80_000, "per": "month"}], **DATED)
    assert found["chance_of_fit_percent"] == chance


@pytest.mark.parametrize(("risks", "edit"), [([{"low": 25, "high": 40}], {}), ([], {"main.mfu_percent": 50})])
def test_the_range_of_a_default_that_is_set_spares_a_row_with_its_own(risk_of, risks, edit):
    defaults = {"price_per_gpu_hour": 2, "mfu_percent": 35, "mfu_percent_low": 28, "mfu_percent_high": 42}
    rows = [MODEL, {name: value for name, value in MODEL.items() if name != "mfu_percent"} | {"name": "other"}]
    risks = [{"name": "own", "applies_to": "main", "field": "mfu_percent", **each} for each in risks]
    found = risk_of(rows, *risks, defaults=defaults, options={"set": {"mfu_percent": 34, **edit}})
    expected = 2 * PLANNED_HOURS * (40 / 34 + 40 / edit.get("main.mfu_percent", 34))
    assert found["total_cost"]["p50"] == pytest.approx(expected, rel=0.02)


def test_a_change_of_the_price_by_the_month_spares_a_pool_that_is_priced_by_the_hour(risk_of):
    rows = [held("a", 50, 30), held("b", 8, 10, gpu="A100-80GB", price_per_gpu_month=1_000, gpus_per_node=8)]
    found = risk_of(
        rows, event("price_per_gpu_month", "+10%"), pools=[POOL, {"gpu": "A100-80GB", "gpu_count": 8, "days": 100}]
    )
    assert cost(found) == 480_000 + 8_800


@pytest.mark.parametrize("done", [{"percent_done": 50}, {"tokens_done_b": 500}])
@pytest.mark.parametrize("value", [1_500, "+50%"])
def test_the_tokens_that_are_done_stay_done(risk_of, done, value):
    row = MODEL | done | {"spent_gpu_hours": 15_000, "price_per_gpu_hour": 2}
    assert cost(risk_of([row], event("tokens_b", value, "main"))) == 1_500 * 30 * 2


def test_runs_that_are_wider_than_a_drawn_pool_end_no_sooner(risk_of):
    found = risk_of([held("a", 100, 30), held("b", 100, 20)], event("gpu_count", 56, "p"), pools=[POOL])
    assert (found["chance_of_fit_percent"], found["end_day"]["mean"]) == (0, 50)


def test_an_event_may_not_change_the_unit_of_billing(save):
    row = {"name": "a", "centre": "lumi-g", "fixed_gpu_hours": 4_000}
    (message,) = tb.run(save([row], event("centre", "leonardo-booster", "a"))).problems["message"]
    assert "billed in another unit" in message


def test_a_range_beside_hours_is_reported(save):
    batch = tb.run(save([{"name": "a", "fixed_gpu_hours": 40, "fixed_gpu_hours_low": 30, "fixed_gpu_hours_high": 60}]))
    assert "At 80 % confidence" in batch.to_text() and batch.write("report.html").exists()


NEARLY_DONE = MODEL | {"tokens_b": 1_000, "price_per_gpu_hour": 2, "percent_done": 90}


def test_more_tokens_leave_a_fixed_cost_alone(risk_of):
    row = NEARLY_DONE | {"spent_gpu_hours": 27_000, "fixed_cost": 100_000}
    assert cost(risk_of([row], event("tokens_b", "+50%", "main"))) == 1_500 * 30 * 2 + 100_000


def test_more_tokens_leave_alone_what_is_owed_for_usage(risk_of):
    usage = [{"job": "main", "date": f"2027-0{month}-28", "gpu_hours": 9_000} for month in (1, 2, 3)]
    tables = {"usage": usage, "actuals": [{"date": "2027-01-31", "line": "main", "amount": 18_000}], **DATED}
    assert cost(risk_of([NEARLY_DONE], event("tokens_b", "+10%", "main"), **tables)) == 1_100 * 30 * 2


@pytest.mark.parametrize(("quota", "chance"), [(111_900, 0), (112_000, 100)])
def test_fixed_hours_with_no_end_last_as_long_as_the_drawn_plan(risk_of, quota, chance):
    rows = [held("pilot", 32, 30, earliest_date="2027-01-21"), held("main", 64, 60, after="pilot")]
    rows.append({"name": "ablations", "after": "pilot", "fixed_gpu_hours": 30_000})
    late = {"applies_to": "pilot", "field": "earliest_date", "chance_percent": 100, "value": "2027-02-25"}
    # 55 of the last 60 days then fall in the second quarter: (92,160 + 30,000) × 55 / 60 = 111,980.
    risk = risk_of(rows, late, quotas=[{"gpu_hours": quota, "per": "quarter"}], **DATED)
    assert risk["chance_of_fit_percent"] == chance


def test_a_draw_and_a_slow_pace_add_a_month_of_storage_only_once(risk_of):
    row = MODEL | {"tokens_b": 2_000, "price_per_gpu_hour": 0, "storage_gb": 5_000}
    row |= {"percent_done": 10, "started": "2027-01-01"}
    more = {"field": "tokens_b", "chance_percent": 100, "value": "+25%"}
    # A tenth of 77 days is done after 31, so it lasts 100 days, and 119 with more tokens. Both are four months.
    assert cost(risk_of([row], more, options={"as_of": "2027-02-01"}, **DATED)) == 400
