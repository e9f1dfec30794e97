"""An edit whose effect anyone can tell without working the plan out has that effect, and no other."""

import re

import pytest

from tests.laws.figures import assert_same_figures, close, figures
from tests.laws.plans import date

pytestmark = pytest.mark.slow
TAKES_ALL_SEEDS = True
MONEY = re.compile(r"price|cost|^amount$|expense|cash|premium")
SUMS = ("fits", "totals", "spend", "teams", "quotas", "schedule")


def test_prices_in_a_currency_of_twice_the_worth_double_every_cost(plan, answer):
    doubled = plan.copy()
    tables = [rows for rows in doubled.file.values() if isinstance(rows, list)]
    for row in (doubled.file["defaults"], *(row for rows in tables for row in rows)):
        row |= {name: "€6" if each == "€3" else 2 * each for name, each in row.items() if MONEY.search(name)}
    found, before = figures(answer(doubled), SUMS), figures(answer(plan), SUMS)
    is_money = {path: MONEY.search(path.rpartition(".")[2]) for path in before}
    assert found == {path: close(2 * each if is_money[path] else each) for path, each in before.items()}


def test_an_invoice_or_a_day_of_usage_in_two_parts_counts_the_same(plan, answer):
    split = plan.copy()
    for table, amount in (("actuals", "amount"), ("usage", "gpu_hours")):
        if rows := split.file.get(table):
            rows[:] = [row | {amount: row[amount] * share} for row in rows for share in (0.25, 0.75)]
    for row in [row for row in split.rows if "fixed_gpu_hours" in row and "actuals" not in split.file]:
        row["fixed_gpu_hours"] /= 2
        split.rows.append(row | {"name": "more evaluations"})
    assert_same_figures(answer(split), answer(plan), SUMS)


def test_a_one_off_cost_adds_itself_and_moves_nothing(plan, answer):
    more = plan.copy()
    more.rows.append({"name": "a fee", "fixed_cost": 1_000})
    found, before = answer(more), answer(plan)
    for name in {"total_cost", "cost_at_completion"} & before["totals"].keys():
        assert found["totals"][name] == close(before["totals"][name] + 1_000)
    assert figures(found, ["fits", "schedule"]) == figures(before, ["fits", "schedule"])
    assert found["totals"]["total_gpu_hours"] == close(before["totals"]["total_gpu_hours"])


def test_a_step_of_a_ramp_to_the_same_size_changes_nothing(plan, answer):
    stepped = plan.copy()
    if plan.pools and not {"ramp", "automatic_size"} & plan.features:
        stepped.pools.append({"name": "main", "available_from": 33, "nodes": plan.pools[0]["nodes"]})
    assert_same_figures(answer(stepped), answer(plan), SUMS)


def test_an_invoice_and_its_refund_cancel(plan, answer):
    refunded = plan.copy()
    for row in refunded.file.get("actuals", [])[:3]:
        refunded.file["actuals"] += [row | {"amount": sign * 400_000} for sign in (1, -1)]
    assert_same_figures(answer(refunded), answer(plan), SUMS)


def test_days_and_their_dates_say_the_same(plan, answer):
    dated = plan.copy()
    for row in dated.rows if "dates" in plan.features else ():
        if "earliest_day" in row:
            row["earliest_date"] = date(row.pop("earliest_day"))
        if "deadline_days" in row:
            row["deadline_date"] = date(row.pop("deadline_days") - 1)
    assert_same_figures(answer(dated), answer(plan), SUMS)
