import pytest

from tests.compare.plans import PLAN, failures, hours, plan

RULES = ["--max", "--max-total", "--max-increase", "--max-total-increase"]
POWERED = plan("name: a, fixed_gpu_hours: 100, power_w: 700, pue: 1.5")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("option", "equal", "below", "failure"),
    [
        ("--max", "300", "299.99", ("max", "a", 300)),
        ("--max", "$0.3k", "0.29k", ("max", "a", 300)),
        ("--max-total", "400", "399.99", ("max_total", None, 400)),
        ("--max-increase", "100", "99.99", ("max_increase", "a", 100)),
        ("--max-increase", "50%", "49.99%", ("max_increase", "a", 50)),
        ("--max-total-increase", "0", "-1", ("max_total_increase", None, 0)),
    ],
)
def test_a_value_equal_to_its_limit_passes(diff, option, equal, below, failure):
    old, new = hours(a=100, b=100), hours(a=150, b=50)
    assert diff(old, new, option, f"total_cost={equal}").code == 0
    outcome = diff(old, new, option, f"total_cost={below}")
    assert (outcome.code, failures(outcome)) == (1, [failure])


def test_a_scenario_cannot_grow_under_a_new_name(diff):
    outcome = diff(hours(a=100), hours(z=200), "--max-increase", "total_cost=10%")
    assert failures(outcome) == [("max_increase", "z", 100)]


def test_added_scenarios_count_towards_the_total(diff):
    outcome = diff(hours(a=100), hours(a=100, b=20), "--max-total-increase", "total_cost=10%")
    assert failures(outcome) == [("max_total_increase", None, 20)]


@pytest.mark.parametrize("option", RULES[2:])
def test_growth_from_nothing_is_over_any_percentage(diff, option):
    free = hours(a=100).replace("hour: 2", "hour: 0")
    assert diff(free, hours(a=100), option, "total_cost=1000%").code == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("field", "edit"),
    [
        ("total_cost", ("price_per_gpu_hour: 2", "runs: 1")),
        ("total_energy_kwh", ("700", "lots")),
        ("total_energy_kwh", ("1.5", "15")),
        ("total_energy_kwh", ("700", "tdp, gpu: Chip, peak_tflops: 500")),
    ],
)
def test_a_missing_figure_or_a_fallback_fails_every_rule(diff, field, edit):
    outcome = diff(POWERED, POWERED.replace(*edit), *(f"{rule}={field}=1000000" for rule in RULES))
    assert (outcome.code, [value for *_, value in failures(outcome)]) == (1, [None] * 4)


def test_a_fallback_fails_only_the_figures_that_rest_on_it(diff):
    new = POWERED.replace("1.5", "1.5, electricity_price_per_kwh: 0.1")
    new += "  - {name: b, fixed_gpu_hours: 1, power_w: 700, pue: 15}\n"
    assert diff(POWERED, new, "--max", "total_cost=1000", "--max-total", "total_gpu_hours=1000").code == 0


@pytest.mark.slow
@pytest.mark.parametrize("option", ["--max-total", "--max-total-increase"])
def test_a_total_needs_each_scenario_that_has_such_a_cost(diff, option):
    priced = "fixed_gpu_hours: 1, storage_gb: 10, storage_price_per_gb_month: 1"
    old = "currency: EUR\n" + plan(f"name: a, {priced}", f"name: b, {priced}", "name: c, fixed_gpu_hours: 1")
    assert diff(old, old, option, "storage_cost=20").code == 0
    outcome = diff(old, old.replace(", storage_price_per_gb_month: 1", "", 1), option, "storage_cost=20")
    assert outcome.code == 1
    assert outcome.json["violations"][0]["message"].startswith("a: storage_cost is missing")


@pytest.mark.parametrize("option", RULES[2:])
def test_an_increase_needs_the_old_figure(diff, option):
    outcome = diff(PLAN.replace(", price_per_gpu_hour: 2", ""), PLAN, option, "total_cost=10%")
    assert outcome.code == 1
    assert "missing in the old file" in outcome.json["violations"][0]["message"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "new",
    [PLAN, PLAN.replace("name: pilot, ", ""), plan("parameters_b: 7") + "grid: {tokens_b: [20, 140]}"],
    ids=["named", "unnamed", "grid"],
)
def test_the_change_that_mends_a_row_passes(diff, new):
    outcome = diff(new.replace("140", "lots"), new, *(f"{rule}=total_cost=0" for rule in RULES[2:]), "--strict")
    assert outcome.code == 0
    assert [change["status"] for change in outcome.json["changes"]] == ["added"]
    assert {problem["severity"] for problem in outcome.json["problems"]} == {"warning"}


def test_a_mended_row_excuses_no_other(diff):
    old = plan("name: a, fixed_gpu_hours: 100", "parameters_b: 7, tokens_b: lots")
    new = plan("name: a, fixed_gpu_hours: 100", "parameters_b: 70, tokens_b: 140")
    assert diff(old, new, "--max-total-increase", "total_cost=10%").code == 1


def test_a_mended_row_is_still_held_to_a_maximum(diff):
    assert diff(hours(a="lots"), hours(a=100), "--max", "total_cost=100").code == 1


def test_an_invalid_row_is_no_saving(diff):
    outcome = diff(hours(a=100, b=100), hours(a="lots", b=150), "--max-total-increase", "total_cost=10%")
    assert (outcome.code, failures(outcome)) == (3, [("max_total_increase", None, 50)])


def test_many_failures_are_counted(diff):
    grid = "defaults: {price_per_gpu_hour: 2}\ngrid: {fixed_gpu_hours: {from: 1, to: 1500, step: 1}}"
    violations = diff(grid, grid, "--max", "total_cost=200").json["violations"]
    assert (len(violations), sum(each["count"] for each in violations)) == (1_001, 1_400)


@pytest.mark.parametrize("command", ["check", "run"])
def test_limits_work_on_one_file(write, cli, command):
    write("policy.yaml", "max_total: {total_cost: 399}")
    outcome = cli(command, write("plan.yaml", hours(a=100, b=100)), "--policy", "policy.yaml", "--json")
    assert (outcome.code, failures(outcome)) == (1, [("max_total", None, 400)])


def test_an_option_does_not_loosen_the_policy(write, diff):
    write("policy.yaml", "max: {total_cost: 1}")
    assert diff(PLAN, PLAN, "--policy", "policy.yaml", "--max", "total_cost=1000000").code == 1


@pytest.mark.parametrize(
    ("policy", "says"),
    [
        ("", "A policy maps"),
        ("maximum: {total_cost: 1}", "line 1"),
        ("max: 5", "A policy maps"),
        ("max:\n  total_cots: 5", "total_cost"),
        ("max: {total_cost: }", "no number"),
        ("max: {total_cost: nan}", "no number"),
        ("max: {total_cost: 10%}", "no number"),
        ("max: {total_cost: 100,000}", "policy.yaml"),
        ("max: {total_cost: €5}", "EUR"),
        ("max: {meets_deadline: 1}", "no field with a number"),
        ("max: {total_cost: 1}\nmax: {days: 1}", "line 2"),
        ("max:\n  total_cost: 1\n  total_cost: 99999", "line 3"),
        ("max: {parameters_b: 70e9}", "in billions"),
        ("max_total: {days: 5}", "no total of days"),
    ],
)
def test_a_policy_that_cannot_be_followed_is_refused(write, diff, policy, says):
    outcome = diff(PLAN, PLAN, "--policy", write("policy.yaml", policy))
    assert outcome.code == 2
    assert says in outcome.err


@pytest.mark.parametrize("option", ["--max-total", "--max-total-increase"])
def test_a_total_limit_needs_a_plan(diff, option):
    outcome = diff(PLAN, PLAN.replace("kind: plan", "kind: alternatives"), option, "total_cost=1")
    assert outcome.code == 2
    assert "kind: plan" in outcome.err
