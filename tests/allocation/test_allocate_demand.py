"""Demand, quotas and the hours outside the schedule."""

import pytest

import trainbudget_batch as tb

pytestmark = pytest.mark.slow

# 6 × 7e9 × 140e9 FLOPs, at 40 % of an H100's 989 TFLOP/s.
HOURS = 6 * 7e9 * 140e9 / (989e12 * 0.4) / 3600
DEFAULTS = "defaults: {parameters_b: 7, tokens_b: 140, gpu_count: 64}\n"
TWIN_POOLS = """pools:
  - {name: a, gpu: H100, gpu_count: 64, gpus_per_node: 8, days: 9}
  - {name: b, gpu: H100, gpu_count: 64, gpus_per_node: 8, days: 9}
"""


@pytest.fixture
def allocate(write):
    return lambda text: tb.allocate(write("plan.yaml", DEFAULTS + text), time_limit=1)


def test_teams_sum_runs_contingency_and_fixed_work(allocate):
    found = allocate("""scenarios:
  - {name: sweep, team: core, runs: 2, contingency_percent: 25, gpus_per_node: 8, price_per_gpu_hour: 2}
  - {name: tests, team: lab, fixed_gpu_hours: 1000, gpus_per_node: 4, price_per_gpu_hour: 3}
""")
    whole = 2.5 * HOURS + 1000
    assert found.teams.select("total_gpu_hours", "node_hours", "total_cost", "share_percent").rows() == [
        pytest.approx((2.5 * HOURS, 2.5 * HOURS / 8, 5 * HOURS, 250 * HOURS / whole)),
        pytest.approx((1000, 250, 3000, 100_000 / whole)),
    ]


@pytest.mark.parametrize(("unit", "used"), [("gpu_hours", HOURS), ("node_hours", HOURS / 8), ("cost", HOURS * 2)])
@pytest.mark.parametrize(("margin", "is_over"), [(0, False), (-0.01, True)])
def test_a_quota_in_each_unit(allocate, unit, used, margin, is_over):
    found = allocate(f"""quotas: [{{team: core, {unit}: {used + margin}}}]
scenarios: [{{name: x, team: core, gpus_per_node: 8, price_per_gpu_hour: 2}}]""")
    assert found.teams["over_quota"].to_list() == [is_over]
    assert found.exit_code == int(is_over)


def test_spellings_of_a_team_share_its_quota(allocate):
    found = allocate("""quotas: [{team: ml_ops, gpu_hours: 5000}]
scenarios: [{name: x, team: ML-Ops}, {name: y, team: ml ops}, {name: c, team: C++}, {name: d, team: "C#"}]""")
    assert found.teams.select("team", "over_quota").rows() == [("ML-Ops", True), ("C++", None), ("C#", None)]


@pytest.mark.parametrize(
    ("quota", "scenarios", "mend", "code"),
    [
        ("{team: core, cost: 5}", "{name: x, team: core}", "a price", 1),
        ("{team: core, node_hours: 5}", "{name: x, team: core}", "gpus_per_node", 1),
        ("{team: cor, gpu_hours: 5}", "{name: x, team: core}", "Did you mean core?", 1),
        ("{team: core, gpu_hours: 1e6}", "{name: x, team: core}, {name: y, team: core, runs: 0}", "Fix its", 3),
        ("{team: core, gpu_hours: 1e6}", "{name: y, team: core, runs: 0}", "Fix its", 3),
    ],
)
def test_a_quota_that_cannot_be_checked_never_holds(allocate, quota, scenarios, mend, code):
    found = allocate(f"quotas: [{quota}]\nscenarios: [{scenarios}]")
    assert (found.fits, found.exit_code) == (False, code)
    assert "cannot be checked" in repr(found)
    assert mend in found.problems.filter(field="team")["message"].item()


def test_a_part_that_is_over_the_quota_settles_it(allocate):
    found = allocate("""quotas: [{team: core, node_hours: 5}]
scenarios: [{name: x, team: core, gpus_per_node: 8}, {name: y, team: core}]""")
    assert found.teams.select("node_hours", "over_quota").rows() == [(None, True)]


def test_a_scenario_without_a_team_does_not_escape_the_quotas_in_silence(allocate):
    found = allocate("quotas: [{team: core, gpu_hours: 5000}]\nscenarios: [{name: x, team: core}, {name: stray}]")
    assert "No quota counts stray" in str(found)


@pytest.mark.parametrize(("quota", "is_over"), [(HOURS * 1.27, True), (HOURS * 1.29, False)])
def test_a_quota_counts_the_whole_nodes_that_a_run_is_given(allocate, quota, is_over):
    """25 GPUs hold 32, which is 1.28 times as many."""
    found = allocate(
        f"{TWIN_POOLS}quotas: [{{team: t, gpu_hours: {quota}}}]\nscenarios: [{{name: x, team: t, gpu_count: 25}}]"
    )
    assert found.teams["over_quota"].to_list() == [is_over]
    assert found.totals["total_gpu_hours"] == pytest.approx(HOURS * 1.28)


def test_contingency_is_held_against_the_idle_hours(allocate):
    found = allocate("pools: [{gpu: H100, gpu_count: 64, days: 3}]\nscenarios: [{name: x, contingency_percent: 50}]")
    assert found.reserves.rows() == [("H100", None, pytest.approx(HOURS / 2), pytest.approx(64 * 72 - HOURS), False)]
    assert "do not cover" in " ".join(str(found).split())
    assert found.exit_code == 0


def test_fixed_work_in_a_named_pool_needs_that_pools_idle_hours(allocate):
    found = allocate(TWIN_POOLS + "scenarios: [{name: f, pool: a, fixed_gpu_hours: 20000}]")
    assert found.reserves.select("pool", "idle_gpu_hours", "covered").rows() == [
        (None, 2 * 64 * 24 * 9, False),
        ("a", 64 * 24 * 9, False),
    ]


def test_fixed_work_with_no_gpu_may_use_any_pool(allocate):
    found = allocate("""pools: [{gpu: H100, gpu_count: 64, days: 3}, {gpu: A100, gpu_count: 8, days: 1}]
scenarios: [{name: x, gpu: H100}, {name: f, fixed_gpu_hours: 600}]""")
    assert found.reserves.rows() == [(None, None, 600, pytest.approx(64 * 72 + 8 * 24 - HOURS), True)]


def test_each_accelerator_is_held_against_its_own_pools(allocate):
    found = allocate("""pools: [{gpu: H100, gpu_count: 80, spare_gpus: 16, days: 3}, {gpu: A100, gpu_count: 8, days: 1}]
scenarios: [{name: x, gpu: H100}]""")
    assert found.accelerators.select("gpu", "capacity_gpu_hours", "demand_percent").rows() == [
        ("H100", 4608, pytest.approx(100 * HOURS / 4608)),
        ("A100", 192, 0),
    ]
