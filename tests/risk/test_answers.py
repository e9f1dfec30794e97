"""What the outputs say of risk, and limits at a confidence."""

import json

import openpyxl
import pytest

import trainbudget_batch as tb
from tests.risk.closed_forms import WIDE, event, near

pytestmark = pytest.mark.slow

RUN = {
    "name": "a",
    "gpu_count": 10,
    "duration_days": 10,
    "deadline_days": 12.5,
    "price_per_gpu_hour": 1,
    "power_w": 500,
}
SLIP = {"name": "slip", "field": "duration_days", **WIDE}
DEARER = {"field": "price_per_gpu_hour", **WIDE}
AT_80 = 2400 * 1.25 ** (0.8416212 / 1.2815516)


def words(text):
    return " ".join(text.split())


def test_the_first_lines_give_the_budget_the_chances_and_what_is_certain(save):
    batch = tb.run(save([RUN | {"contingency_percent": 10}], SLIP, start_date="2027-01-01"))
    expected = (
        "At 80 % confidence it needs $2,779, and its last run ends by 2027-01-12. "
        "The chance that the planned $2,640 is enough is 71 %, and the chance of being on time is 90 %. "
        "What may vary: slip. All else is taken as certain, including prices."
    )
    assert expected in words("\n".join(batch.to_text().splitlines()[:7]))
    page = words(batch.write("a.html").read_text())
    assert "At 80 % confidence it needs $2,779" in page and "What matters most" not in page
    assert "needs a contingency of $379, or 15.8 % of the plan without one. The plan&#39;s own adds $240." in page
    assert "The chance that a budget is enough" in page and "The chance that the last run has ended" in page


def test_the_workbook_has_the_draws_as_values(save):
    book = openpyxl.load_workbook(tb.run(save([RUN], SLIP)).write("a.xlsx"), data_only=True)
    sheets = ("At each confidence", "Risk by line", "What drives the risk")
    rows = {row[0]: row for sheet in sheets for row in book[sheet].iter_rows(values_only=True)}
    assert rows["80 %"][1] == near(AT_80) and 90 in rows["a"] and 100 in rows["slip"]
    assert any("after any edit" in str(cell) for row in rows.values() for cell in row)


def test_the_assumed_line_of_alternatives_has_the_forecasts_hours():
    rows = [{"name": "a", "parameters_b": 7, "tokens_b": 140}]
    likely = tb.run(rows, set={"mfu_percent": "auto"}).scenarios["gpu_hours"][0]
    assert f"MFU 40 %. Published runs suggest {likely:,.0f} GPU-hours." in words(str(tb.run(rows)))


@pytest.mark.parametrize(
    ("field", "at_80"), [("total_cost", AT_80), ("total_gpu_hours", AT_80), ("total_energy_kwh", AT_80 / 2)]
)
def test_a_total_is_limited_at_the_confidence(save, field, at_80):
    path = save([RUN], SLIP)
    assert tb.run(path, max_total={field: 0.99 * at_80}).exit_code == 0
    assert tb.run(path, max_total={field: 1.01 * at_80}, confidence="80%").exit_code == 0
    (violation,) = tb.run(path, max_total={field: 0.99 * at_80}, confidence=80).violations
    assert violation.value == near(at_80) and f"{field} at 80 % confidence is" in violation.message


def test_with_progress_the_limit_is_on_the_cost_at_completion(save):
    path = save([RUN | {"spent_gpu_hours": 1500, "percent_done": 50, "deadline_days": 99}], DEARER)
    for field in ("total_cost", "cost_at_completion"):
        assert tb.run(path, max_total={field: 1}, confidence=90).violations[0].value == near(1500 + 1500 * 1.25)


@pytest.mark.parametrize("flag", ["meets_deadline", "fits"])
def test_a_required_flag_needs_that_chance(save, flag):
    path = save([RUN], SLIP)
    assert [tb.run(path, require=flag, confidence=each).exit_code for each in (None, 90, 95)] == [0, 0, 1]
    assert "is 90 %, below the required 95 %" in tb.run(path, require=flag, confidence=95).violations[0].message


def test_a_policy_has_a_confidence_that_nothing_loosens(save, write, cli):
    path, policy = save([RUN], SLIP), write("policy.yaml", "max_total: {total_cost: 2700}\nconfidence: 80")
    lax = write("lax.yaml", "confidence: 20\nmax_total: {total_cost: 1M}")
    assert cli("check", path, "--policy", policy).code == 1
    assert cli("check", path, "--policy", policy, "--policy", lax, "--confidence", "10").code == 1


@pytest.mark.parametrize("confidence", ["0.8", "100", "high"])
def test_a_bad_confidence_is_refused(save, confidence):
    with pytest.raises(tb.InputError, match="above 1 and below 100"):
        tb.run(save([RUN], SLIP), confidence=confidence)


def test_a_confidence_says_when_nothing_is_uncertain(save):
    batch = tb.run(save([RUN]), max_total={"total_cost": 2400}, confidence=80)
    assert batch.exit_code == 0 and "Nothing in this plan is uncertain" in batch.notes[-1]


def test_a_diff_shows_and_limits_a_changed_risk(save):
    old = save([RUN], SLIP).rename("old.yaml")
    new = save([RUN], SLIP, event("price_per_gpu_hour", "+50%"))
    assert tb.diff(old, new, max_total_increase={"total_cost": "10%"}).exit_code == 0
    change = tb.diff(old, new, max_total_increase={"total_cost": "10%"}, confidence=80)
    assert change.violations[0].value == pytest.approx(50) and "Total cost at 80 % confidence" in str(change)
    assert json.loads(change.to_json())["risk"]["new"]["total_cost"]["p80"] == near(1.5 * AT_80)
    assert "confidence" not in str(tb.diff(old, old))


def test_the_ends_of_a_plans_sums_are_percentiles_of_its_draws(save):
    model = {"parameters_b": 7, "tokens_b": 140, "mfu_percent": "auto", "price_per_gpu_hour": 2}
    rows = [model | {"name": team, "team": team} for team in "ab"] + [{"name": "licence", "fixed_cost": 5, "team": "a"}]
    batch = tb.run(save(rows, group_by="team"), max_total={"total_cost_high": 1})
    high = batch.scenarios["total_cost_high"][0]
    assert batch.totals["total_cost_high"] == batch.risk["total_cost"]["p90"] == near(2 * high + 5)
    assert batch.subtotals["total_cost_high"].to_list() == near([high + 5, high])
    assert batch.violations[0].value == near(2 * high + 5)


def test_a_diff_compares_the_risk_of_one_option_when_the_best_changes(save):
    pool = {"gpu": "H100", "gpu_count": 1, "days": 100}
    pools = [pool | {"name": "flat", "price_per_gpu_hour": 2}, pool | {"name": "hourly"}]
    file = {"pools": pools, "compare_by": "pool", "grid": {"pool": ["flat", "hourly"]}}
    rows = [{"name": "a", "gpu_count": 1, "duration_days": 30}]
    sure = {"field": "duration_days", "chance_percent": 100, "value": "+10%"}
    path = save(rows, sure, defaults={"price_per_gpu_hour": 4}, **file)
    found = json.loads(tb.diff(path, what_if={"duration_days": 60}).to_json())["risk"]
    assert [found[side]["total_cost"]["p80"] for side in ("old", "new")] == near([100 * 24 * 2] * 2)
