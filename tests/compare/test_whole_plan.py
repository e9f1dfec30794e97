"""A diff covers what is in no scenario: other tables, idle and overflow hours, progress, options and the verdict."""

import json
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from pytest import approx

import trainbudget_batch as tb

pytestmark = pytest.mark.slow

POOL = {"name": "r", "gpu": "H100", "gpu_count": 100, "days": 10, "price_per_gpu_hour": 2}
RUN = {"name": "a", "team": "core", "gpu_count": 10, "duration_days": 10}
PLAN = {"kind": "plan", "pools": [POOL], "scenarios": [RUN]}
"""$48,000 is committed, of which the run's 2,400 hours are charged $4,800."""
HOURS = {"name": "a", "team": "core", "fixed_gpu_hours": 1_000, "price_per_gpu_hour": 2}
IDLE = "idle commitment in the pool r"
OUTAGE = {"pool": "r", "from": 2, "days": 1, "gpu_count": 8}


def causes(found, option=None):
    return dict(found.causes.filter(pl.col("option").eq_missing(option)).drop("option").rows())


@pytest.mark.parametrize(
    ("table", "old", "new", "cells"),
    [
        ("pools", [POOL], [POOL | {"spare_gpus": 8}], [("r", "changed", "spare_gpus", None, "8")]),
        (
            "quotas",
            [{"team": "core", "gpu_hours": 12_000}],
            [{"team": "core", "gpu_hours": 120_000, "note": "A remark is no change."}],
            [("core", "changed", "gpu_hours", "12000", "120000")],
        ),
        (
            "outages",
            [OUTAGE, OUTAGE | {"from": 6}],
            [OUTAGE | {"from": 6, "days": 3}, OUTAGE],
            [("r, 6", "changed", "days", "1", "3")],
        ),
        (
            "outages",
            [OUTAGE],
            [OUTAGE | {"from": 4, "days": 2}],
            [("r, 4", "changed", "from", "2", "4"), ("r, 4", "changed", "days", "1", "2")],
        ),
        (
            "quotas",
            [{"team": "core", "cost": 9_000}],
            [],
            [("core", "removed", "team", "core", None), ("core", "removed", "cost", "9000", None)],
        ),
    ],
)
def test_a_changed_table_shows_its_old_and_new_value_and_no_other_is_named(table, old, new, cells):
    found = tb.diff(PLAN | {table: old}, PLAN | {table: new}, exit_code=True)
    assert found.tables.rows() == [(table, *each) for each in cells]
    assert (json.loads(found.to_json())["tables_changed"], found.exit_code) == ([table], 1)


def test_a_pools_first_price_is_the_cause_of_what_its_lines_now_pay():
    """The run's 2,400 hours go from the default of $3 to the pool's $2."""
    unpriced = {key: POOL[key] for key in POOL.keys() - {"price_per_gpu_hour"}}
    plan = PLAN | {"defaults": {"price_per_gpu_hour": 3}}
    found = tb.diff(plan | {"pools": [unpriced]}, plan)
    assert causes(found) == approx({"pools": -2_400, IDLE: 43_200})
    assert found.to_text().count("price_per_gpu_hour  none → $2.00") == 1


def test_a_rate_that_resizes_a_pool_is_the_only_table_that_changed():
    """At $2, a GPU that is busy for 6 of the 10 days pays. At $2.60 it does not. Each hour costs 60 cents more."""
    pool = POOL | {"gpu_count": "auto", "price_per_gpu_hour": "€2", "overflow_price_per_gpu_hour": "$4"}
    runs = [RUN, RUN | {"name": "b", "duration_days": 6}]
    plan = PLAN | {"currency": "USD", "rates": {"EUR": 1}, "pools": [pool], "scenarios": runs}
    found = tb.diff(plan, what_if={"EUR.rate": 1.3})
    assert json.loads(found.to_json())["tables_changed"] == ["rates"]
    assert causes(found)["rates"] == approx(0.6 * 10 * 24 * 16)
    assert "auto (20 GPUs) → auto (10 GPUs)" in found.to_text()


def test_a_changed_quota_is_in_every_output():
    found = tb.diff(PLAN | {"quotas": [{"team": "core", "gpu_hours": 12_000}]}, what_if={"core.gpu_hours": 120_000})
    book, page = found.write_all("out")
    for text in (found.to_text(), found.to_markdown(), page.read_text(encoding="utf-8"), found._repr_html_()):
        assert "12,000 → 120,000" in text
    assert ("quotas", "core", "changed", "gpu_hours", "12000", "120000") in openpyxl.load_workbook(book)[
        "Tables"
    ].values


def test_a_pool_that_follows_the_price_book_is_not_named():
    def plan(price):
        pool = POOL | {"price_per_gpu_hour": None, "provider": "Own"}
        return PLAN | {"pools": [pool], "prices": [{"provider": "Own", "gpu": "H100", "price_per_gpu_hour": price}]}

    found = tb.diff(plan(2), plan(3))
    assert found.tables["table"].to_list() == ["prices"]
    assert causes(found) == approx({"prices": 2_400, IDLE: 21_600})


def test_a_moved_start_is_a_change_and_a_cause():
    month = {"name": "a", "gpu_count": 1, "duration_days": 28, "price_per_gpu_month": 3_100}
    old, new = ({"kind": "plan", "start_date": day, "scenarios": [month]} for day in ("2027-01-01", "2027-02-01"))
    found = tb.diff(old, new)
    assert found.tables.rows() == [("settings", "", "changed", "start_date", "2027-01-01", "2027-02-01")]
    assert sum(causes(found).values()) == approx(tb.run(new).totals["total_cost"] - tb.run(old).totals["total_cost"])
    assert "other" not in causes(found)


def test_changes_of_a_pool_that_cancel_have_causes():
    found = tb.diff(PLAN, PLAN | {"pools": [POOL | {"gpu_count": 200, "price_per_gpu_hour": 1}]})
    assert (found.totals["total_cost"]["change"], causes(found)) == (0, approx({"pools": -2_400, IDLE: 2_400}))
    assert f"since its changes cancel: {IDLE} +$2,400.00 and pools -$2,400.00" in found.to_text()


EUROS = {
    "kind": "plan",
    "currency": "USD",
    "rates": [{"currency": "EUR", "rate": 1.1}, {"currency": "GBP", "rate": 1.3}],
}
LICENCE = {"name": "licence", "fixed_cost": 1_000}


def test_a_rate_is_the_cause_in_a_line_and_in_a_pool():
    plan = EUROS | {"pools": [POOL | {"currency": "EUR"}], "scenarios": [RUN, LICENCE | {"currency": "EUR"}]}
    found = tb.diff(plan, what_if={"EUR.rate": 1.2})
    assert causes(found) == approx({"rates": 480 + 100, IDLE: 4_320})
    assert (found.tables.rows(), found.inputs.rows()) == ([("rates", "EUR", "changed", "rate", "1.1", "1.2")], [])


def test_a_rate_is_the_whole_cause_of_what_it_adds_to_an_invoice():
    paid = [{"date": "2027-01-09", "line": "licence", "amount": 1_000, "currency": "EUR"}]
    plan = EUROS | {"start_date": "2027-01-01", "scenarios": [LICENCE | {"currency": "EUR"}], "actuals": paid}
    assert causes(tb.diff(plan, what_if={"EUR.rate": 1.2})) == approx({"rates": 100})
    # The new invoice adds 500 euros, at the mean of the two rates.
    later = plan | {"actuals": [*paid, paid[0] | {"date": "2027-02-09", "amount": 500}]}
    assert causes(tb.diff(plan, later, what_if={"EUR.rate": 1.2})) == approx({"rates": 125, "actuals": 575})


def test_another_currency_is_an_edit_of_its_line():
    found = tb.diff(*(EUROS | {"scenarios": [LICENCE | {"currency": code}]} for code in ("EUR", "GBP")))
    assert (found.inputs.rows(), causes(found)) == ([("licence", "currency", "EUR", "GBP")], approx({"currency": 200}))


def test_an_invoice_is_a_row_of_its_table_and_a_cause():
    def plan(amount):
        paid = [{"date": "2027-01-09", "line": line, "amount": amount} for line in ("licence", "travel")]
        return {"start_date": "2027-01-01", "scenarios": [LICENCE], "actuals": paid}

    found = tb.diff(plan(1_200), plan(1_500))
    assert causes(found) == approx({"actuals": 300, "unplanned": 300})
    assert found.tables.select("table", "old", "new").rows() == [("actuals", "1200", "1500")] * 2


def test_a_pool_that_sizes_itself_is_sized_again_without_an_invalid_run():
    pool = POOL | {"gpu_count": "auto", "gpus_per_node": 2, "overflow_price_per_gpu_hour": 5}
    plans = (PLAN | {"pools": [pool], "scenarios": [RUN, RUN | {"name": "b", "gpu_count": n}]} for n in (10, "many"))
    assert tb.diff(*plans).totals["total_cost"] == approx({"old": 4_800, "new": 4_800, "change": 0, "percent": 0})


def test_overflow_is_a_line_of_its_own():
    old = PLAN | {"pools": [POOL | {"overflow_price_per_gpu_hour": 5}]}
    found = tb.diff(old, what_if={"a.gpu_count": 110})
    lines = {IDLE: -43_200, "premium on overflow in the pool r": 2_400 * (5 - 2)}
    assert dict(found.other_lines.select("name", "change").rows()) == approx(lines)
    assert causes(found) == approx({"gpu_count": 48_000, **lines})
    assert found.totals["total_cost"]["change"] == approx(2_400 * 5)


def test_an_invalid_run_in_a_priced_pool_moves_no_total():
    found = tb.diff(PLAN, PLAN | {"scenarios": [RUN | {"gpu_count": "many"}]})
    assert found.totals["total_cost"] == approx({"old": 48_000, "new": 48_000, "change": 0, "percent": 0})


def test_with_progress_changes_and_causes_are_at_completion():
    other = HOURS | {"name": "b"}
    reported = [HOURS | {"percent_done": 50, "spent_gpu_hours": 750}, other | {"price_per_gpu_hour": 3}]
    found = tb.diff([HOURS, other], reported, kind="plan")
    assert found.changes.select("measure", "change").rows() == [("cost_at_completion", 1_000)] * 2
    assert causes(found) == approx({"percent_done": 500, "spent_gpu_hours": 500, "price_per_gpu_hour": 1_000})
    assert found.to_text().splitlines()[1].startswith("Cost at completion: +$2,000.00, from price_per_gpu_hour")


def test_usage_counts_on_both_sides_and_unplanned_hours_are_their_own_line():
    usage = pl.DataFrame({"name": ["a", "stray"], "team": "core", "date": "2027-01-02", "gpu_hours": [1_200, 100]})
    plan = {"start_date": "2027-01-01", "scenarios": [HOURS]}
    found = tb.diff(plan, what_if={"price_per_gpu_hour": 3}, usage=usage)
    assert causes(found) == approx({"price_per_gpu_hour": 1_200, "unplanned": 100})
    assert [found.totals["cost_at_completion"][side] for side in ("old", "new")] == approx([2_600, 3_900])
    assert found.tables.is_empty()


def test_a_run_that_another_makes_late_has_changed():
    first, second = (
        RUN | {"duration_days": 2},
        RUN | {"name": "b", "duration_days": 2, "after": "a", "deadline_days": 5},
    )
    found = tb.diff([first, second], what_if={"a.duration_days": 4}, require="meets_deadline")
    assert found.changes["name"].to_list() == ["a", "b"]
    assert "b: meets_deadline is required, and is false." in [each.message for each in found.violations]


def test_each_option_has_its_total_and_its_causes():
    quotes = {"flat": {"price_per_gpu_hour": 2}, "fee": {"price_per_gpu_hour": 1, "fixed_cost": 1_500}}
    plan = {"compare_by": "quote", "scenarios": [{"name": "a", "fixed_gpu_hours": 1_000}], "grid": {"quote": quotes}}
    found = tb.diff(plan, what_if={"fixed_gpu_hours*": 3})
    assert [causes(found, option) for option in quotes] == [{"fixed_gpu_hours": 4_000}, {"fixed_gpu_hours": 2_000}]
    options = {each["name"]: each["total_cost"]["new"] for each in json.loads(found.to_json())["options"]}
    assert options == {"flat": 6_000, "fee": 4_500}
    assert "The best option is now fee, and was flat." in found.to_text()


@pytest.mark.parametrize(("kept", "growths"), [(["cheap"], []), (["dear"], [1_000]), (["dear", "new"], [500])])
def test_the_best_option_is_limited_against_the_one_that_was_the_best(kept, growths):
    def plan(names):
        prices = {"cheap": 2, "new": 2.5, "dear": 3}
        quotes = {name: {"price_per_gpu_hour": prices[name]} for name in names}
        return {
            "compare_by": "quote",
            "scenarios": [{"name": "a", "fixed_gpu_hours": 1_000}],
            "grid": {"quote": quotes},
        }

    found = tb.diff(plan(["cheap", "dear"]), plan(kept), max_total_increase={"total_cost": 100})
    assert [each.value for each in found.violations] == growths


def test_a_plan_that_drops_its_options_is_held_against_the_best():
    quotes = {"cheap": {"price_per_gpu_hour": 2}, "dear": {"price_per_gpu_hour": 4}}
    old = {"compare_by": "quote", "scenarios": [{"name": "a", "fixed_gpu_hours": 1_000}], "grid": {"quote": quotes}}
    new = {"kind": "plan", "scenarios": [HOURS | {"price_per_gpu_hour": 3}]}
    found = tb.diff(old, new, max_total_increase={"total_cost": 100})
    assert [each.value for each in found.violations] == [1_000]
    assert "best option is cheap. Total cost: $2,000.00 → $3,000.00" in found.to_text()


@pytest.mark.parametrize("sides", [["p.yaml"], ["p.yaml", "q.yaml"]])
def test_a_what_if_is_named_in_every_output(write, cli, sides):
    paths = [write(name, json.dumps(PLAN)) for name in sides]
    command = ("diff", *paths, "--what-if", "a.duration_days=5")
    assert cli(*command, "-o", "out", "--json").json["what_if"] == {"a.duration_days": "5"}
    (page,), (book,) = (Path("out").glob(pattern) for pattern in ("*.html", "*.xlsx"))
    texts = [cli(*command, "--format", format).out for format in ("text", "markdown")]
    texts += [page.read_text(encoding="utf-8"), str(list(openpyxl.load_workbook(book)["Summary"].values))]
    assert all("what-if a.duration_days=5" in text for text in texts)


@pytest.mark.parametrize(("quota", "code"), [(2_400, 0), (2_399, 1)])
@pytest.mark.parametrize("command", [["run"], ["check"], ["allocate"], ["diff", "p.yaml"]])
@pytest.mark.parametrize("gate", [["--require", "fits"], ["--policy", "policy.yaml"]])
def test_a_plan_can_be_required_to_fit(write, cli, quota, code, command, gate):
    write("policy.yaml", "require: [fits]")
    path = write("p.yaml", json.dumps({"quotas": [{"team": "core", "gpu_hours": quota}], "scenarios": [RUN]}))
    outcome = cli(*command, path, *gate, "--json")
    assert (outcome.code, [each["field"] for each in outcome.json["violations"]]) == (code, ["fits"] * code)


def test_a_diff_says_why_a_plan_no_longer_fits_and_fails_only_on_request():
    found = tb.diff(PLAN, what_if={"a.duration_days": 11})
    assert "The plan no longer fits: " in found.to_text().splitlines()[1]
    assert (json.loads(found.to_json())["fits"], found.exit_code) == ({"old": True, "new": False}, 0)


def test_alternatives_cannot_be_required_to_fit():
    with pytest.raises(tb.InputError, match="Only a plan can fit"):
        tb.run([HOURS], require="fits")


def test_usage_is_compared_by_its_sum():
    days = [{"job": "a", "date": f"2027-01-{day:02}", "gpu_hours": 10} for day in range(1, 21)]
    plan = {"kind": "plan", "start_date": "2027-01-01", "scenarios": [HOURS]}
    found = tb.diff(plan | {"usage": days[:5]}, plan | {"usage": days})
    assert found.tables.rows() == [("usage", "", "changed", "gpu_hours", "50", "200")]


CENTRE = {"name": "c", "gpu": "H100", "unit": "SU", "gpus_per_node": 4, "units_per_node_hour": 12}
AT_CENTRE = {"kind": "plan", "centres": [CENTRE], "scenarios": [HOURS | {"centre": "c"}]}


@pytest.mark.parametrize(("field", "total"), [("spent_gpu_hours", 400), ("spent_cost", 800), ("billed_units", 3_000)])
@pytest.mark.parametrize("confidence", [None, 80])
def test_what_is_spent_or_billed_can_be_limited(field, total, confidence):
    plan = AT_CENTRE | {"risks": [{"field": "queue_wait_hours", "chance_percent": 50, "value": 24}]}
    options = {"set": {"a.spent_gpu_hours": 400}, "confidence": confidence}
    assert tb.run(plan, max_total={field: total}, **options).violations == []
    assert [each.value for each in tb.run(plan, max_total={field: total - 1}, **options).violations] == [total]


def test_units_are_limited_only_where_there_is_one_unit():
    def values(new, **limit):
        return [each.value for each in tb.diff(AT_CENTRE, new, **limit).violations]

    increase = {"max_total_increase": {"billed_units": "10%"}}
    assert values(AT_CENTRE | {"scenarios": [HOURS | {"centre": "c", "runs": 2}]}, **increase) == [100]
    assert values(AT_CENTRE | {"centres": [CENTRE | {"unit": "credit"}]}, **increase) == [None]
    assert values(PLAN, max_total={"billed_units": 1}) == [None]


@pytest.mark.parametrize("rule", ["max_increase", "max_total_increase"])
@pytest.mark.parametrize("field", ["billed_units", "billed_units_at_completion"])
def test_amounts_in_two_units_are_not_compared(rule, field):
    old = AT_CENTRE | {"scenarios": [HOURS | {"centre": "c", "percent_done": 50}]}
    found = tb.diff(
        old, old | {"centres": [CENTRE | {"unit": "credit", "units_per_node_hour": 0.5}]}, **{rule: {field: "10%"}}
    )
    assert [(each.value, "another centre's unit" in each.message) for each in found.violations] == [(None, True)]
    assert field not in found.totals and "Billed units of" not in found.to_text()


def at_centres(*centres, days=10, **parts):
    runs = [{"name": "main", "gpu_count": 4, "duration_days": days}]
    return {"kind": "plan", "compare_by": "centre", "grid": {"centre": list(centres)}, "scenarios": runs, **parts}


def test_new_options_are_not_held_against_totals_in_other_units():
    """Ten times the work is 2,400 node-hours, which is a smaller number than 7,680 core-hours."""
    old, new = at_centres("leonardo-booster", "snellius-a100"), at_centres("alps-daint", "isambard-ai", days=100)
    (violation,) = tb.diff(old, new, max_total_increase={"billed_units": "10%"}).violations
    assert "another centre's unit" in violation.message


@pytest.mark.parametrize(("limit", "count"), [("20%", 0), ("5%", 2)])
def test_a_new_best_option_is_held_against_totals_in_its_own_unit(limit, count):
    """Each option grows by a tenth, and that takes Alps over its quota."""
    plan = at_centres("alps-daint", "leonardo-booster", quotas=[{"centre": "alps-daint", "units": 250}])
    found = tb.diff(plan, what_if={"main.duration_days": 11}, max_total_increase={"billed_units": limit})
    assert len(found.violations) == count


def test_the_largest_scenario_is_limited_in_each_unit():
    """Leonardo's 7,680 core-hours leave no room for a new run of 2,400 node-hours at Alps."""
    runs = [
        {"name": at, "centre": at, "gpu_count": 4, "duration_days": 10} for at in ("alps-daint", "leonardo-booster")
    ]
    more = [*runs, runs[0] | {"name": "long", "duration_days": 100}]
    (violation,) = tb.diff({"scenarios": runs}, {"scenarios": more}, max_increase={"billed_units": "10%"}).violations
    assert "from 240 to 2,400" in violation.message


def test_a_rate_and_its_pools_price_share_a_change():
    """Of 24,000 hours: the rate adds 0.5 × (2 + 1.8) / 2 to each, and the price takes 0.2 × (1 + 1.5) / 2 away."""
    plan = PLAN | {"currency": "USD", "rates": {"EUR": 1}, "pools": [POOL | {"price_per_gpu_hour": "€2"}]}
    plan |= {"scenarios": [RUN | {"gpu_count": 100}]}
    found = tb.diff(plan, what_if={"EUR.rate": 1.5, "r.price_per_gpu_hour": 1.8})
    assert causes(found) == approx({"rates": 22_800, "pools": -6_000})
