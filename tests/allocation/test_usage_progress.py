"""Whose the jobs are, what follows from their hours, and what each output shows of it."""

import datetime
import json

import pytest
from polars.testing import assert_frame_equal

import trainbudget_batch as tb
from tests.support.sacct import Job, parsable
from trainbudget_batch.read.usage import spent

pytestmark = pytest.mark.slow

DAY = 86_400
PLAN = """\
pools: [{name: h, gpu: H100, gpu_count: 64, gpus_per_node: 8, days: 60, start_date: 2027-01-04}]
quotas: [{team: core, gpu_hours: 21600}, {team: ML Ops, cost: 4000}, {team: guests, gpu_hours: 100}]
defaults: {price_per_gpu_hour: 2}
scenarios:
  - {name: main, team: core, jobs: 'pre-*', gpu_count: 32, duration_days: 20, status: running,
     started: 0, percent_done: 40}
  - {name: tune, team: ML Ops, gpu_count: 8, duration_days: 5, status: done}
"""
JOBS = [
    Job("1", "pre-a", 32, 4 * DAY, state="TIMEOUT"),
    Job("2", "pre-b", 32, 6 * DAY, 4 * DAY, state="RUNNING"),
    Job("3", "tune", 8, 5 * DAY, account="other"),
    Job("4", "<i>debug", 1, 40 * 3_600, account="ml-ops"),
    Job("5", "course", 3, 2 * DAY, DAY, account="guests"),
    Job("6", "=1+1", 1, 7 * 3_600, account="physics"),
]


@pytest.fixture
def tracked(write):
    return tb.allocate(write("plan.yaml", PLAN), usage=write("sacct.txt", parsable(JOBS)), as_of=10, time_limit=1)


def test_a_job_is_a_scenarios_else_a_teams_else_no_ones(tracked):
    assert tracked.scenarios["spent_gpu_hours"].to_list() == [7_680, 960]
    assert tracked.teams.select("team", "spent_gpu_hours", "unplanned_gpu_hours").rows() == [
        ("core", 7_680, 0),
        ("ML Ops", 1_000, 40),
        ("guests", 144, 144),
    ]
    assert [tracked.usage[f"{part}gpu_hours"] for part in ("", "unplanned_", "unmatched_")] == [8_831, 184, 7]


def test_cost_totals_and_the_schedule_follow_the_usage(tracked):
    assert tracked.totals["cost_at_completion"] == pytest.approx(2 * (7_680 / 0.4 + 960 + 184))
    assert tracked.schedule.select("name", "end_day").rows() == [("main", pytest.approx(25))]


def test_only_a_quota_that_is_exceeded_runs_out(tracked):
    assert tracked.teams["burn_gpu_hours_per_day"].to_list() == [768, 100, 14.4]
    assert tracked.teams["quota_runs_out_day"].to_list() == [None, None, pytest.approx(1 + 100 / 72)]
    assert tracked.teams["quota_runs_out_date"].to_list() == [None, None, datetime.date(2027, 1, 6)]
    assert tracked.teams["over_quota"].to_list() == [False, False, True]
    assert tracked.exit_code == 1
    assert "The quota of guests ran out on 2027-01-06" in " ".join(str(tracked).split())


def test_unplanned_hours_leave_less_of_a_quota_that_binds(write):
    plan = write(
        "plan.yaml",
        "pools: [{gpu: H100, gpu_count: 8, days: 9}]\nquotas: [{team: core, gpu_hours: 200}]\n"
        "scenarios: [{name: a, team: core, gpu_count: 8, duration_days: 1}]",
    )
    for hours, runs in ((8, 1), (9, 0)):
        export = write("sacct.txt", parsable([Job("1", "debug", 1, hours * 3_600)]))
        assert tb.allocate(plan, usage=export, enforce_quotas=True, time_limit=1).schedule.height == runs


def test_typed_hours_give_a_burn_rate_too(write):
    plan = "quotas: [{team: a, gpu_hours: 900}]\nscenarios: [{team: a, fixed_gpu_hours: 800, spent_gpu_hours: 300}]"
    found = tb.allocate(write("plan.yaml", plan), as_of=10)
    assert found.teams.select("burn_gpu_hours_per_day", "quota_runs_out_day", "quota_runs_out_date").row(0) == (
        30,
        None,
        None,
    )
    assert found.usage is None


@pytest.mark.parametrize(
    ("patterns", "job", "owner"),
    [
        (["pre-*", "pre-7b-*"], "pre-7b-a", "s1"),
        (["*", None], "s1", "s1"),
        (["x", "a-?; b-[0-3]"], "b-2", "s1"),
        (["b-[!0-3]", ["q", "*-2"]], "b-2", "s1"),
        (["a.c", "a(c+"], "a(c+", "s1"),
        (["a.c", "[z-a]*"], "abc", None),
        (["pre", "x"], "pre-a", None),
        (["x", "y"], "s0", None),
    ],
)
def test_patterns(write, patterns, job, owner):
    plan = [{"name": f"s{at}", "jobs": each, "fixed_gpu_hours": 9} for at, each in enumerate(patterns)]
    found = tb.allocate(write("plan.yaml", json.dumps(plan)), usage=write("a.txt", parsable([Job("1", job, 1, 3_600)])))
    owners = [row["name"] for row in found.scenarios.to_dicts() if row.get("spent_gpu_hours")]
    assert (owners, found.problems.height) == ([owner] if owner else [], 0)


def test_a_job_that_fits_two_scenarios_is_refused(write):
    plan = [{"name": name, "jobs": "pre-*", "fixed_gpu_hours": 9} for name in "ab"]
    with pytest.raises(tb.InputError, match="pre-x fits both a and b"):
        tb.allocate(plan, usage=write("a.txt", parsable([Job("1", "pre-x", 1, 3_600)])))


def test_usage_replaces_typed_hours_unless_it_shows_fewer(write):
    plan = [{"name": name, "fixed_gpu_hours": 9, "spent_gpu_hours": 5} for name in "abc"]
    found = tb.allocate(plan, usage=write("a.txt", parsable([Job("1", "a", 6, 3_600), Job("2", "b", 5, 3_600)])))
    assert found.scenarios["spent_gpu_hours"].to_list() == [6, 5, 5]
    assert "No job matches c" in " ".join(found.notes)
    with pytest.raises(tb.InputError, match="b has spent_gpu_hours 5, but its jobs come to only 2"):
        tb.allocate(plan, usage=write("a.txt", parsable([Job("2", "b", 2, 3_600)])))


def test_a_scenario_of_a_grid_takes_its_jobs_and_keeps_its_order(write):
    plan = write(
        "plan.yaml",
        "pools: [{gpu: H100, gpu_count: 64, days: 9}]\ndefaults: {duration_days: 1}\ngrid: {gpu_count: [8, 16]}\n"
        "scenarios: [{name: a}, {name: b, after: a}]",
    )
    before = tb.allocate(plan, time_limit=1)
    found = tb.allocate(
        plan, usage=write("a.txt", parsable([Job("1", before.scenarios["name"][1], 1, 3_600)])), time_limit=1
    )
    assert found.scenarios["spent_gpu_hours"].to_list() == [None, 1, None, None]
    ends = dict(found.schedule.select("name", "end_day").rows())
    for name, start in found.schedule.select("name", "start_day").rows():
        assert not name.startswith("b") or start >= ends[name.replace("b", "a", 1)]


@pytest.mark.parametrize("rows_with_names", [20_000, 1])
@pytest.mark.parametrize("name", ["again.xlsx", "again.json"])
def test_a_written_file_is_input_again_with_its_usage(write, monkeypatch, name, rows_with_names):
    monkeypatch.setattr(spent, "_ROWS_WITH_ALL_NAMES", rows_with_names)
    export = write("sacct.txt", parsable(JOBS))
    first = tb.allocate(write("plan.yaml", PLAN), usage=export, as_of=10, time_limit=1)
    first.write(name)
    assert first.usage["unplanned_gpu_hours"] == 184
    for usage in (None, export):
        again = tb.allocate(name, usage=usage, as_of=10, time_limit=1)
        assert again.usage == first.usage
        for table in ("teams", "schedule", "scenarios"):
            assert_frame_equal(getattr(again, table), getattr(first, table))
        assert again.problems["message"].to_list() == first.problems["message"].to_list()


def test_a_later_export_alone_is_refused_for_the_hours_that_it_lacks(tracked, write):
    tracked.write("again.xlsx")
    with pytest.raises(tb.InputError, match="8,831 GPU-hours from before these exports"):
        tb.allocate("again.xlsx", usage=write("b.txt", parsable([Job("9", "x", 1, 60, 20 * DAY)])), time_limit=0)


def test_a_plan_without_usage_shows_nothing_of_it(write):
    found = tb.allocate([{"name": "a", "team": "a", "fixed_gpu_hours": 9}])
    assert "usage" not in json.loads(found.to_json())
    assert "spent_gpu_hours" not in found.teams.columns


def test_the_report_is_a_progress_report(tracked, write, open_page):
    tracked.write("page.html")
    page = open_page("page.html", viewport={"width": 390, "height": 800})
    text = " ".join(page.text_content("#usage").split())
    for words in ("<i>debug", "=1+1", "timeout"):
        assert words in text
    assert "Quota" in page.text_content("#team-1 .time-plot .legend")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def money_plan(write, *rows, jobs=(), **quota):
    """The team's run takes 2,400 GPU-hours at 2 each, and it is day 10."""
    run = {"name": "run", "gpu_count": 10, "duration_days": 10, "price_per_gpu_hour": 2, "status": "running"}
    scenarios = [{"team": "core"} | (row if "name" in row else run | row) for row in rows]
    plan = {"quotas": [{"team": "core", "cost": 20_000} | quota], "scenarios": scenarios}
    export = write("a.txt", parsable([Job(str(at), name, 100, hours * 36) for at, (name, hours) in enumerate(jobs)]))
    return tb.allocate(write("plan.yaml", json.dumps(plan)), usage=export, as_of=10)


DATA = {"name": "data", "fixed_cost": 12_000}


@pytest.mark.parametrize(
    ("rows", "hours", "spent", "runs_out"),
    [
        ([{}, DATA], 600, 1_200, None),
        ([{}, DATA | {"status": "done"}], 600, 13_200, None),
        ([{}, DATA | {"status": "running", "percent_done": 50}], 600, 7_200, None),
        ([{"fixed_cost": 12_000}], 600, 1_200 + 3_000, None),
        # The other 33,600 fall on the 30 days that the run has left at its pace.
        ([{"fixed_cost": 40_000}], 600, 1_200 + 10_000, 10 + 30 * 8_800 / 33_600),
        ([{"fixed_cost": 12_000}], 3_000, 6_000 + 12_000, None),
        ([{"fixed_cost": 12_000, "status": "done"}], 600, 13_200, None),
        ([{"egress_gb": 1_000, "egress_price_per_gb": 1}], 4_800, 9_600 + 1_000, None),
    ],
)
def test_costs_that_buy_no_hours_are_spent_once(write, rows, hours, spent, runs_out):
    found = money_plan(write, *rows, jobs=[("run", hours)])
    assert found.teams.select("quota_spent_percent", "quota_runs_out_day").row(0) == pytest.approx(
        (spent / 200, runs_out)
    )
    assert "No job matches" not in str(found)


def test_an_unplanned_hour_bears_no_fixed_cost(write):
    found = money_plan(write, {"fixed_cost": 12_000}, jobs=[("debug", 1_000)])
    assert found.quotas.select("asked", "over_quota").row(0) == (4_800 + 12_000 + 2_000, False)


def test_a_quota_for_one_gpu_leaves_out_money_alone(write):
    found = money_plan(write, {}, DATA | {"status": "done"}, jobs=[("run", 600)], gpu="H100")
    assert found.teams["quota_spent_percent"].item() == pytest.approx(6)


def test_hours_with_no_price_leave_a_quota_in_money_unchecked(write):
    found = money_plan(write, DATA, jobs=[("debug", 9_000)])
    assert (found.teams["over_quota"].item(), found.exit_code) == (None, 1)
    assert "each of its jobs a scenario" in found.problems["message"].item()


@pytest.fixture
def replan(write):
    """Two runs are approved for day 0, and only `a` has a job, of two days."""
    plan = write(
        "plan.yaml",
        "pools: [{gpu: H100, gpu_count: 16, days: 60, start_date: 2027-01-04}]\n"
        "defaults: {gpu_count: 8, duration_days: 10}\nscenarios: [{name: a}, {name: b}, {name: c, after: a}]",
    )
    approved = write("approved.json", tb.allocate(plan, time_limit=0).to_json())
    export = write("a.txt", parsable([Job("1", "a", 8, 2 * DAY - 60)]))
    return lambda **options: tb.allocate(plan, from_=approved, usage=export, time_limit=0, strict=True, **options)


def test_an_approved_run_with_no_jobs_has_not_started(replan):
    found = replan(as_of=2)
    assert found.moves.filter(name="b").select("old_start_day", "new_start_day").rows() == [(0, 2)]


@pytest.mark.parametrize("said", [{"b.status": "planned"}, {"b.spent_gpu_hours": 300}])
def test_a_run_that_is_accounted_for_needs_no_jobs(replan, said):
    assert replan(as_of=2, set=said).exit_code == 0


def test_the_as_of_day_is_the_end_of_the_usage_unless_it_is_given(replan):
    assert_frame_equal(replan().schedule, replan(as_of=2).schedule)
    assert "2027-01-06" in str(replan())


@pytest.mark.parametrize("jobs", ["", ", jobs: 'a*'"])
def test_usage_counts_in_every_option_and_in_its_written_workbook(write, jobs):
    plan = write(
        "plan.yaml",
        "kind: plan\ncompare_by: price_per_gpu_hour\ngrid: {price_per_gpu_hour: [1, 2]}\n"
        f"scenarios: [{{name: a, gpu_count: 8, duration_days: 1, status: done{jobs}}}]",
    )
    found = tb.run(plan, usage=write("a.txt", parsable([Job("1", "a", 8, 2 * DAY)])))
    for each in (found, tb.run(found.write("written.xlsx"))):
        assert each.options.select("total_cost", "cost_at_completion").rows() == [(192, 384), (384, 768)]
        assert each.usage["planned_gpu_hours"] == 384
