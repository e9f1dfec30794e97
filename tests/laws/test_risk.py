"""A draw is the plan with the same --set, though it is worked out by other code."""

import pytest

pytestmark = pytest.mark.slow


@pytest.fixture
def plan(plan):
    """A draw keeps an automatic size, and --set chooses it again."""
    if "automatic_size" in plan.features:
        plan.pools[0]["nodes"] = 4
    return plan


def with_sure_event(plan, field, value, applies_to=None):
    risky = plan.copy()
    risky.file["risks"] = [{"field": field, "chance_percent": 100, "value": value, "applies_to": applies_to}]
    return risky


def assert_is_the_draw(risk, found, share=1e-6, days=0):
    totals = found["totals"]
    for name, at_completion in {
        "total_cost": "cost_at_completion",
        "total_gpu_hours": "gpu_hours_at_completion",
    }.items():
        assert risk[name]["mean"] == pytest.approx(totals.get(at_completion, totals[name]), rel=share), name
    if risk["end_day"] and found.get("schedule"):
        # The schedule rounds each run up to a whole hour, and a draw does not.
        ends = [run["end_day"] for run in found["schedule"]]
        assert risk["end_day"]["mean"] == pytest.approx(max(ends), abs=days + len(ends) / 24)
    assert risk["chance_of_fit_percent"] == 100 or not found.get("fits", True)


def test_a_draw_that_changes_nothing_is_the_plan_without_contingency(plan, answer):
    risk = answer(with_sure_event(plan, "gpu_count", "+0%"))["risk"]
    assert_is_the_draw(risk, answer(plan, set={"contingency_percent": 0}))


def test_a_draw_of_the_price_is_the_same_set(plan, answer):
    """What is spent is certain in a draw, and not under --set, so the plan is taken without its progress."""
    plan.drop_progress()
    found = answer(with_sure_event(plan, "price_per_gpu_hour", "+25%"))
    changed = answer(plan, set={"contingency_percent": 0, "price_per_gpu_hour*": 1.25})
    # An owned pool has no price to change.
    if "risk" in found or not any("purchase_cost" in pool for pool in plan.pools):
        assert_is_the_draw(found["risk"], changed)


def test_a_draw_of_more_work_is_the_same_set(plan, answer):
    """A new search may choose another order, so runs in a pool are put in a chain with no deadlines."""
    # Invoices put runs in the past, which is certain in a draw and not under --set.
    plan.file.pop("actuals", None)
    for before, row in zip([None, *plan.runs], plan.runs, strict=False) if plan.pools else ():
        row.pop("deadline_days", None)
        row |= {"runs": 1} | ({"after": before["name"]} if before else {})
    field = "tokens_b" if "tokens_b" in plan.rows[1] else "duration_days"
    found = answer(with_sure_event(plan, field, "+30%", "run 1"))
    changed = answer(plan, set={"contingency_percent": 0, f"run 1.{field}*": 1.3})
    if changed.get("unscheduled"):
        assert found["risk"]["chance_of_fit_percent"] == 0
    else:
        # A run that cannot end within the term takes overflow at once in a draw, and a search may let it wait.
        assert_is_the_draw(found["risk"], changed, *((0.01, 1) if "overflow" in plan.features else ()))


@pytest.mark.parametrize("per", [None, "quarter"])
def test_a_drawn_price_keeps_a_quota_of_cost_where_the_same_set_does(plan, answer, per):
    plan.drop_progress()
    plan.options.pop("enforce_quotas", None)
    plan.rows[:] = [row | {"contingency_percent": None} for row in plan.rows]
    plan.file["quotas"] = [{"cost": 1e9, "per": per}]
    changed = answer(plan, set={"price_per_gpu_hour*": 1.25})
    most = 1e7 * changed["quotas"][0]["quota_used_percent"]
    for margin in (1.005, 0.995):
        plan.file["quotas"][0]["cost"] = most * margin
        # An owned pool has no price to change.
        if risk := answer(with_sure_event(plan, "price_per_gpu_hour", "+25%")).get("risk"):
            assert risk["chance_of_fit_percent"] == 100 * (changed["fits"] and margin > 1)
        else:
            assert "purchase_cost" in plan.pools[0]
