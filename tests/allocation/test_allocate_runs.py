"""From a file to its schedule: pools, dates, order, fixes and refusals."""

import datetime

import openpyxl
import pytest

import trainbudget_batch as tb

pytestmark = pytest.mark.slow

HOURS = 6 * 7e9 * 140e9 / (989e12 * 0.4) / 3600
DEFAULTS = "defaults: {parameters_b: 7, tokens_b: 140, gpu_count: 64}\n"
POOL = "pools: [{name: main, gpu: H100, gpu_count: 64, days: 30}]\n"
DATED = "pools: [{name: main, gpu: H100, gpu_count: 64, gpus_per_node: 8, days: 30, start_date: 2027-01-30}]\n"


@pytest.fixture
def allocate(write):
    return lambda text: tb.allocate(write("plan.yaml", DEFAULTS + text), time_limit=2)


def test_a_run_goes_only_to_a_pool_with_its_node_size_or_with_none(allocate):
    found = allocate("""pools:
  - {name: eights, gpu: H100, gpu_count: 64, gpus_per_node: 8, days: 9}
  - {name: loose, gpu: H100, gpu_count: 64, days: 9}
scenarios:
  - {name: fours, gpu_count: 25, gpus_per_node: 4}
  - {name: named, gpu_count: 25, pool: Eights}
  - {name: single, gpu_count: 25, pool: loose}
""")
    assert sorted(found.schedule.select("name", "pool", "gpu_count").rows()) == [
        ("fours", "loose", 28),
        ("named", "eights", 32),
        ("single", "loose", 25),
    ]
    assert found.pools["scheduled_gpu_hours"].to_list() == pytest.approx([HOURS * 32 / 25, HOURS * 53 / 25])


def test_dates_and_months(allocate):
    found = allocate(DATED + "scenarios: [{name: x, earliest_date: 2027-01-31, deadline_date: 2027-02-02}]")
    assert found.schedule.select("start_day", "deadline_days", "start_date", "end_date").rows() == [
        (1, 4, datetime.date(2027, 1, 31), datetime.date(2027, 2, 2))
    ]
    assert found.months.select("month", "gpu_hours", "capacity_gpu_hours").rows() == [
        ("2027-01", pytest.approx(64 * 24), 64 * 24 * 2),
        ("2027-02", pytest.approx(HOURS - 64 * 24), 64 * 24 * 28),
    ]


@pytest.mark.parametrize("short_runs", [1, 3])
def test_a_higher_priority_goes_first_where_that_ends_the_plan_no_later(allocate, short_runs):
    found = allocate(
        POOL + f"scenarios: [{{name: a, priority: 3, tokens_b: 9, runs: {short_runs}}}, {{name: z, priority: 1}}]"
    )
    assert found.schedule.filter(start_day=0)["name"].to_list() == ["z"]


def test_an_urgent_low_priority_goes_first_and_the_others_wait_for_the_high_one(allocate):
    found = allocate(f"""{POOL}scenarios:
  - {{name: urgent, priority: 3, tokens_b: 20, deadline_days: 1}}
  - {{name: short, priority: 3, tokens_b: 9}}
  - {{name: high, priority: 1}}""")
    assert found.schedule["name"].to_list() == ["urgent", "high", "short"]


def test_after_waits_for_all_that_a_grid_made(allocate):
    found = allocate(POOL + "grid: {tokens_b: [10, 20]}\nscenarios: [{name: y, after: x}, {name: x}]")
    assert [name[0] for name in found.schedule["name"]] == ["x", "x", "y", "y"]


def test_each_fix_works_when_it_is_typed_in(allocate):
    def plan(pool=64, gpu_count=32, deadline_days=4):
        return allocate(f"""pools: [{{name: main, gpu: H100, gpu_count: {pool}, gpus_per_node: 8, days: 30}}]
scenarios: [{{name: x, gpu_count: {gpu_count}, deadline_days: {deadline_days}}}]""")

    # 4,128.75 GPU-hours are 43.008 GPUs for 4 days, or 5.376 days on 32.
    fixes = plan().unscheduled["fixes"][0].to_list()
    assert {fix["field"]: fix["value"] for fix in fixes} == {"gpu_count": 44, "deadline_days": 5.38}
    assert "44 GPUs (gpu_count: 44)" in " ".join(str(plan()).split())
    assert [plan(gpu_count=count).fits for count in (43, 44)] == [False, True]
    assert [plan(deadline_days=days).fits for days in (5.37, 5.38)] == [False, True]
    assert "the pool main 104 GPUs (gpu_count: 104)" in " ".join(str(plan(gpu_count=100)).split())
    assert plan(pool=104, gpu_count=100).fits


def test_a_later_deadline_is_given_as_a_date_too(allocate):
    late = DATED + "scenarios: [{name: x, deadline_date: %s}]"
    text = " ".join(str(allocate(late % "2027-01-31")).split())
    assert "until 2027-02-01 (deadline_days: 2.69 in place of deadline_date)" in text
    assert allocate(late % "2027-02-01").fits


@pytest.mark.parametrize(
    ("scenarios", "code", "says"),
    [
        ("{name: x, pool: mian}", 3, "There is no pool named mian. Did you mean main?"),
        ("{name: x, after: ghost}", 3, "ghost"),
        ("{name: egg, after: hen}, {name: hen, after: egg}", 3, "egg after hen"),
        ("{name: x, gpu_count: 128}", 1, "x is too wide"),
        ("{name: x, gpu: A100}", 1, "x needs A100 GPUs, but pool main has H100."),
        ("{name: x, runs: 0}, {name: y, after: x}", 3, "y comes after x, which is invalid"),
        ("{name: x, runs: 0}, {name: y}", 3, "Its valid lines fit: its 1 run has a place."),
        ("{name: x, runs: 0}", 3, "No scenario is valid"),
        ("{name: f, fixed_gpu_hours: 5}", 0, "the pools have room for its fixed work"),
        ("{name: x, runs: 2001}", 1, "of 2,001 runs"),
    ],
)
def test_the_command_names_what_is_wrong(write, cli, scenarios, code, says):
    outcome = cli("allocate", write("plan.yaml", f"{DEFAULTS}{POOL}scenarios: [{scenarios}]"), "--time-limit", 1)
    assert outcome.code == code
    assert says in outcome.out + outcome.err


def test_a_run_with_no_gpu_count_is_left_out_and_still_counted(write):
    found = tb.allocate(write("plan.yaml", POOL + "scenarios: [{name: x, parameters_b: 7, tokens_b: 140}]"))
    assert "no gpu_count" in found.unscheduled["reason"].item()
    assert "--time-limit" not in str(found)
    assert found.teams["total_gpu_hours"].item() == pytest.approx(HOURS)


def test_alternatives_are_refused_without_kind_plan(write, cli):
    path = write("plan.yaml", f"kind: alternatives\n{DEFAULTS}scenarios: [{{name: x}}]")
    assert cli("allocate", path, "--json").code == 2
    assert cli("allocate", path, "--json", "--kind", "plan").code == 0


def test_pools_and_quotas_come_from_sheets():
    book = openpyxl.Workbook()
    book.remove(book.active)
    sheets = {
        "Scenarios": [["Name", "Team", "Parameters (B)", "Tokens (B)", "GPU count"], ["x", "core", 7, 140, 25]],
        "Pools": [
            ["Name", "GPU", "GPU count", "Spare GPUs", "GPUs per node", "Days", "Start date"],
            ["main", "H100", 72, 8, 8, 30, datetime.datetime(2027, 1, 4)],
        ],
        "Quotas": [["Team", "Node-hours"], ["core", 600]],
    }
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("plan.xlsx")
    found = tb.allocate("plan.xlsx")
    assert found.schedule.select("gpu_count", "start_date").rows() == [(32, datetime.date(2027, 1, 4))]
    assert found.teams.select("node_hours", "over_quota").rows() == [(pytest.approx(HOURS * 4 / 25), True)]
