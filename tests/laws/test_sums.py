"""However a plan is cut, the pieces add up, and no pool is used or paid for twice."""

from itertools import pairwise

import pytest

from tests.laws.figures import close, total
from tests.laws.plans import FEATURES, random_plan

pytestmark = pytest.mark.slow
TAKES_ALL_SEEDS = True


def outlook(totals):
    """Money and hours at completion where there is progress, and else as planned."""
    if "cost_at_completion" in totals:
        return "cost_at_completion", "gpu_hours_at_completion"
    return "total_cost", "total_gpu_hours"


def test_the_usual_seeds_have_every_feature():
    assert set().union(*(random_plan(seed).features for seed in range(24))) == set(FEATURES)


def test_months_teams_and_subtotals_add_up_on_each_basis(plan, answer):
    found = answer(plan, by="name,team" if "teams" in plan.features else "name")
    totals = found["totals"]
    cost, hours = outlook(totals)
    assert total(found["breakdown"], "cost") == close(totals["total_cost"])
    assert total(found["breakdown"], "gpu_hours") == close(totals["total_gpu_hours"])
    for name in {"total_cost", "total_gpu_hours", cost, hours, "spent_cost", "spent_gpu_hours"} & totals.keys():
        assert total(found["totals_by_accelerator"], name) == close(totals[name])
        for by in {row["by"] for row in found["subtotals"]}:
            assert total([row for row in found["subtotals"] if row["by"] == by], name) == close(totals[name])
    if "teams" in found:
        assert total(found["teams"], hours) == close(totals[hours])
    if spend := found.get("spend"):
        assert (total(spend, "expense"), total(spend, "gpu_hours")) == (close(totals[cost]), close(totals[hours]))
        if not any("purchase_cost" in pool for pool in plan.pools):
            assert total(spend, "cash") == close(totals[cost])
        if "spent_cost" in totals:
            assert total(spend, "actual_expense") == close(totals["spent_cost"])
            assert total(spend, "planned_expense") == close(totals["total_cost"])
    if "remaining_gpu_hours" in totals:
        assert totals["spent_gpu_hours"] + totals["remaining_gpu_hours"] == close(totals[hours])
    for quota in found.get("quotas", ()):
        assert quota["over_quota"] or quota.get("runs_out_day") is None


def test_the_schedule_keeps_to_the_pool_and_the_order(plan, answer):
    found = answer(plan)
    runs = found.get("schedule", [])
    rows = {row["name"]: row for row in plan.rows}
    for run in runs:
        row = rows[run["name"]]
        assert run["start_day"] >= row.get("earliest_day", 0) - 1e-6
        if not run.get("has_started"):
            before = [each["end_day"] for each in runs if each["name"] == row.get("after")]
            assert run["start_day"] >= max(before, default=0) - 1e-6
    if "pool" in plan.features and "overflow" not in plan.features:
        moments = sorted({round(run[end], 6) for run in runs for end in ("start_day", "end_day")})
        for day in (sum(pair) / 2 for pair in pairwise(moments)):
            for name in {pool["name"] for pool in plan.pools}:
                going = [run for run in runs if run["start_day"] < day < run["end_day"] and run["pool"] == name]
                assert total(going, "gpu_count") <= 8 * max(
                    each["nodes"] for each in plan.pools if each["name"] == name
                )


def test_a_priced_pool_costs_its_commitment_and_its_overflow(plan, answer):
    """Worked out apart from the ledger: the pool's own figures, and whatever the lines cost besides compute."""
    found = answer(plan)
    for pool in found.get("pools", ()):
        if pool.get("committed_cost") is not None:
            assert pool["used_cost"] + pool["idle_cost"] == close(pool["committed_cost"])
            if "cost_at_completion" not in found["totals"]:
                others = total(found["scenarios"], "total_cost") - total(found["scenarios"], "compute_cost")
                assert found["totals"]["total_cost"] == close(pool["committed_cost"] + pool["overflow_cost"] + others)


def test_a_line_costs_the_same_by_its_formulas_and_in_the_ledger(plan, answer):
    found = answer(plan, by="name")
    posted = {row["value"]: row for row in found["subtotals"]}
    for row in found["scenarios"]:
        for name in ("cost_at_completion", "spent_cost"):
            assert row.get(name) is None or row[name] == close(posted[row["name"]][name])
