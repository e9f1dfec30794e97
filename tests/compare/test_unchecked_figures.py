"""Gates that must not pass on figures that they did not check, and diffs that must not hide what moved."""

import json
from pathlib import Path

import pytest

import trainbudget_batch as tb
from tests.compare.plans import PILOT, PLAN, failures, hours, plan, statuses

RUN = "name: main, parameters_b: 7, tokens_b: 140, gpu_count: 64, deadline_days: 30"
LATE = RUN.replace("64", "4")
EMPTY = "kind: plan\nscenarios: []"


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("command", [["check"], ["run"], ["diff", "p.yaml"]])
def test_every_policy_applies(write, cli, command, order):
    policies = [write("a.yaml", "max: {total_cost: 1}"), write("b.yaml", "max_total: {total_gpu_hours: 1}")][::order]
    outcome = cli(*command, write("p.yaml", hours(a=5)), "--json", *(f"--policy={each}" for each in policies))
    assert sorted(failures(outcome)) == [("max", "a", 10), ("max_total", None, 5)]


@pytest.mark.parametrize("policy", ["{}", "max:", "require: []", "max_increase: {total_cost: 1}"])
def test_a_policy_that_checks_nothing_is_a_warning(write, policy):
    batch = tb.run(write("p.yaml", PLAN), policy=write("policy.yaml", policy), strict=True)
    assert (batch.exit_code, list(batch.problems["severity"])) == (3, ["warning"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rows", "flag", "found"),
    [
        ([RUN, "name: evals, fixed_gpu_hours: 5"], "meets_deadline,fits_in_memory", []),
        ([LATE], "meets_deadline", [("require", "main", 0)]),
        ([RUN.replace("b: 7", "b: 700")], "fits_in_memory", [("require", "main", 0)]),
        ([RUN.replace(", deadline_days: 30", "")], "meets_deadline", [("require", "main", None)]),
        ([RUN.replace("gpu_count: 64, ", "")], "meets_deadline", [("require", "main", None)]),
        (["name: evals, fixed_gpu_hours: 5"], "meets_deadline", [("require", None, None)]),
    ],
    ids=["holds", "late", "too large", "no deadline", "no GPU count", "nothing to check"],
)
def test_a_required_flag(diff, rows, flag, found):
    outcome = diff(plan(RUN), plan(*rows), "--require", flag)
    assert (outcome.code, failures(outcome)) == (len(found), found)


@pytest.mark.parametrize(
    ("value", "code"),
    [("meets_deadline", 1), ("[fits_in_memory, meets_deadline]", 1), ("{meets_deadline: true}", 1)]
    + [(value, 2) for value in ("total_cost", "{meets_deadline: false}", "[[meets_deadline]]")],
)
def test_a_policy_can_require_flags(write, cli, value, code):
    assert cli("check", write("p.yaml", plan(LATE)), "--policy", write("policy.yaml", f"require: {value}")).code == code


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "start"),
    [
        (RUN, LATE, "“main” now misses its deadline. Elapsed days of main: 2.69 days → 43.01 days"),
        (LATE, LATE, "“main” still misses its deadline. No cost"),
        (
            RUN + ", price_per_gpu_hour: 0",
            RUN.replace("140", "1400") + ", price_per_gpu_hour: 0",
            "Total GPU-hours: +37,",
        ),
        (RUN, RUN.replace("140", "280") + ", price_per_gpu_hour: 1", "Total GPU-hours: +4,128.75 ("),
        (RUN + ", power_w: 100", RUN + ", power_w: 200", "Total energy of main: 412.87 kWh → 825.75 kWh"),
    ],
)
def test_the_headline_names_what_moved(diff, old, new, start):
    assert diff(plan(old), plan(new), "--format", "text").out.splitlines()[1].startswith(start)


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_without_limits_nothing_passes(diff, format):
    outcome = diff(PLAN, PLAN, "--format", format, "-o", "out")
    assert (outcome.code, "No limits are set" in outcome.out) == (0, True)
    assert "PASS" not in outcome.out and "✅" not in outcome.out
    assert "note good" not in Path("out/new.diff.html").read_text(encoding="utf-8")


def test_only_new_advice_is_carried(diff):
    hopeful = plan(RUN + ", mfu_percent: 75")
    assert "Advice for “main”: An MFU of 75 %" in diff(plan(RUN + ", mfu_percent: 35"), hopeful, "--format", "text").out
    assert diff(hopeful, hopeful.replace("140", "150")).json["advice"] == []


@pytest.mark.slow
@pytest.mark.parametrize("empty", [EMPTY, PLAN.partition("scenarios")[0] + "scenarios: []"])
@pytest.mark.parametrize("format", ["text", "markdown", "json"])
def test_an_empty_plan_is_all_added_or_all_removed(diff, empty, format):
    limits = [f"--{rule}=total_cost=0" for rule in ("max", "max-total", "max-increase", "max-total-increase")]
    assert diff(PLAN, empty, *limits, "--format", format, "-o", "out").code == 0
    assert diff(empty, empty, *limits, "--format", format, "--exit-code").code == 0
    assert statuses(diff(PLAN, empty)) == [("removed", "pilot"), ("removed", "probe")]
    added = diff(empty, PLAN.replace("hour: 2", "hour: €2"), limits[3])
    assert (statuses(added), added.code) == ([("added", "pilot"), ("added", "probe")], 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "cost"),
    [
        ({"tokens_b": 1400}, 10),
        ({"runs": 10}, 10),
        ({"contingency_percent": 100}, 2),
        ({"Contingency (%)": 100}, 2),
        ({"mfu_percent": 10}, 4),
        ({"tokens_per_parameter": 40}, 2),
        ({"runs": 2, "tokens_b": 280, "mfu_percent": 20}, 8),
        ({"tokens_b": 14, "total_cost": 3 * PILOT}, 3),
    ],
)
def test_an_edited_run_is_held_to_the_larger_figure(write, cli, edit, cost):
    stored = cli("run", write("p.yaml", PLAN), "--json").json
    write("approved.json", json.dumps(stored))
    assert cli("check", "approved.json", "--strict", "--max", "total_cost=9000").code == 0
    stored["scenarios"][0] |= edit
    write("edited.json", json.dumps(stored))
    for command in (["check"], ["diff", "approved.json"]):
        outcome = cli(*command, "edited.json", "--max", "total_cost=9000", "--json")
        assert failures(outcome) == [("max", "pilot", pytest.approx(cost * PILOT))]
        assert "The stored total_cost of pilot" in outcome.err
    assert cli("diff", "approved.json", "edited.json", "--max-total-increase", "total_cost=10%").code == 1


def test_a_scenario_added_to_a_run_by_hand_counts(write, cli):
    stored = cli("run", write("p.yaml", hours(a=5)), "--json").json
    stored["scenarios"].append({"name": "b", "fixed_gpu_hours": 100, "price_per_gpu_hour": 2})
    outcome = cli("diff", "p.yaml", write("edited.json", json.dumps(stored)), "--max-total", "total_cost=20", "--json")
    assert (failures(outcome), outcome.json["totals"]["total_cost"]["new"]) == ([("max_total", None, 210)], 210)


def test_a_selection_cannot_pass_for_the_plan(write, cli):
    write("top.json", cli("run", write("p.yaml", hours(a=5, b=500)), "--top", "1", "--json").out)
    assert failures(cli("check", "top.json", "--max-total", "total_cost=20", "--json")) == [("max_total", None, None)]


def test_a_pass_says_what_it_left_out(diff):
    outcome = diff(hours(a="lots"), hours(a=100), "--max-total-increase", "total_cost=0")
    assert (outcome.code, "invalid before: 1" in outcome.json["notes"][0]) == (0, True)
