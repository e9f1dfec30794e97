"""A plan through its quarter: started runs, moves, outages, late pools and quotas that bind."""

import json
import subprocess
import sys
from pathlib import Path

import openpyxl
import polars as pl
import pytest

import trainbudget_batch as tb

POOL = {"name": "h", "gpu": "H100", "gpu_count": 64, "days": 60}
DATED = POOL | {"start_date": "2027-01-04"}
MODEL = {"parameters_b": 7, "tokens_b": 140, "mfu_percent": 40}


def run(name, days, gpu_count=32, **fields):
    return {"name": name, "duration_days": days, "gpu_count": gpu_count, **fields}


def chain(long=None, next=None, side=None):
    return [
        run("long", 20, priority=1) | (long or {}),
        run("next", 10, priority=1, after="long") | (next or {}),
        run("side", 40, priority=2) | (side or {}),
    ]


def allocate(scenarios, pools=(POOL,), tables=None, **options):
    Path("plan.yaml").write_text(json.dumps({"pools": list(pools), "scenarios": scenarios, **(tables or {})}))
    return tb.allocate("plan.yaml", time_limit=1, **options)


def replan(before, after, pools=(POOL,), new_pools=None, tables=None, **options):
    allocate(before, pools).write("approved.json")
    return allocate(after, new_pools or pools, tables, from_="approved.json", **options)


def days(found):
    return {name: (start, end) for name, start, end in found.schedule.select("name", "start_day", "end_day").rows()}


def moves(found):
    return found.moves.select("name", "change", "reason").rows()


@pytest.mark.slow
@pytest.mark.parametrize("as_of", [None, 0, 15, 25, 59])
def test_no_change_moves_nothing(as_of):
    found = replan(chain(), chain(), as_of=as_of)
    assert (days(found), moves(found), found.exit_code) == ({"long": (0, 20), "side": (0, 40), "next": (20, 30)}, [], 0)
    assert found.problems.is_empty()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("progress", "end"),
    [
        ({"duration_days": 30}, 30),
        ({"status": "running"}, 20),
        ({"status": "running", "percent_done": 25}, 15 + 15),
        ({"status": "running", "percent_done": 50, "spent_gpu_hours": 15 * 24 * 32}, 15 + 15),
        ({"status": "running", "spent_gpu_hours": 12 * 24 * 32}, 15 + 8),
    ],
)
def test_a_running_run_ends_when_its_remaining_hours_do(progress, end):
    found = replan(chain(), chain(progress), as_of=15)
    assert days(found) == {"long": (0, end), "side": (0, 40), "next": (end, end + 10)}
    assert [move[:2] for move in moves(found)] == [("long", "moved"), ("next", "moved")] * (end != 20)
    assert end == 20 or moves(found)[1][2] == f"It comes after long, which now ends on day {end}."


def test_a_status_overrules_the_approved_start():
    found = replan(chain(), chain({"status": "done"}, {"status": "planned"}, {"status": "cancelled"}), as_of=25)
    assert days(found) == {"next": (25, 35)}
    assert moves(found) == [("side", "lost", "It is cancelled."), ("next", "moved", "It had not begun by day 25.")]


def test_as_of_alone_with_dates():
    found = allocate(chain({"status": "running", "started": "2027-01-06"}), [DATED], as_of="2027-01-14")
    assert days(found) == {"long": (2, 22), "side": (10, 50), "next": (22, 32)}
    assert found.moves is None


def test_a_sweep_under_way_keeps_its_started_runs_and_places_the_rest():
    sweep = run("sweep", 10, runs=4)
    found = replan([sweep], [sweep | {"status": "running", "percent_done": 12.5}], as_of=5)
    # 35 run-days are left: 20 for the two that wait, and 7.5 for each of the two that are under way.
    assert found.schedule.select("start_day", "end_day").rows() == [(0, 12.5)] * 2 + [(12.5, 22.5)] * 2


def test_a_started_run_that_ends_late_stays_and_fails_the_plan():
    found = replan(chain({"deadline_days": 25}), chain({"deadline_days": 25, "duration_days": 30}), as_of=15)
    assert (days(found)["long"], found.exit_code) == ((0, 30), 1)
    assert "misses its deadline (day 25): it ends on day 30" in found.problems["message"].item()


def test_started_runs_that_overbook_a_pool_are_told():
    found = replan(chain(), chain({"duration_days": 30}), as_of=25)
    assert (days(found)["next"], found.exit_code) == ((30, 40), 0)
    found = replan(chain(), chain({"duration_days": 30}, {"status": "running"}), as_of=25)
    assert (days(found)["next"], found.exit_code) == ((20, 30), 1)
    assert "If it has not started, give it status: planned." in found.problems["message"].str.join().item()


@pytest.mark.slow
def test_a_move_names_a_first_run_as_the_schedule_does():
    found = replan([run("a", 10, 64)], [run("a", 50, 64, runs=2, earliest_day=5)])
    found.write("new.xlsx")
    book = openpyxl.load_workbook("new.xlsx")
    assert book["Moves"]["A2"].value == "a #1"
    assert "a #1" in [cell.value for cell in book["Schedule"][2]]


@pytest.mark.slow
def test_more_gpus_gain_a_run_and_every_output_says_so(cli):
    runs = [run("a", 50, 64, priority=1), run("b", 50, 64, priority=2, labels={"Owner": "Research"})]
    found = replan(runs, runs, new_pools=[POOL | {"gpu_count": 128}])
    reason = "The gpu_count of pool h is now 128, and was 64."
    assert moves(found) == [("b", "gained", reason)]
    for name in ("new.json", "new.xlsx", "new.csv"):
        found.write(name)
    book, document = openpyxl.load_workbook("new.xlsx"), json.loads(Path("new.json").read_text())
    assert reason in str(found) and reason in [cell.value for cell in book["Moves"][2]]
    assert cli("diff", "approved.json", "new.json", "--json").json["moves"] == document["moves"]
    assert reason in cli("diff", "approved.json", "new.json").out
    assert document["schedule"][1]["labels"] == {"Owner": "Research"}
    assert pl.read_csv("new.csv")["Owner"].to_list() == [None, "Research"]
    assert "Research" in str(found) and "Research" in [cell.value for cell in book["Schedule"][3]]


@pytest.mark.parametrize(
    ("outage", "expected", "capacity"),
    [
        ({"from": "2027-01-14", "days": 2}, (0, 22), 64 * 58),
        ({"from": 0, "days": 2}, (2, 22), 64 * 58),
        ({"from": 20, "days": 2}, (0, 20), 64 * 58),
        ({"from": 10, "days": 2, "gpu_count": 40}, (12, 32), 64 * 60 - 80),
        ({"from": 10, "days": 2, "gpu_count": 32}, (0, 20), 64 * 60 - 64),
    ],
)
def test_an_outage(outage, expected, capacity):
    found = allocate([run("x", 20)], [DATED], {"outages": [{"pool": "h", **outage}]})
    assert (days(found)["x"], found.pools["capacity_gpu_hours"].item()) == (expected, 24 * capacity)
    assert found.months["gpu_hours"].sum() == pytest.approx(20 * 24 * 32)


@pytest.mark.slow
def test_outages_come_from_a_maintenance_sheet_and_survive_the_written_workbook():
    allocate([run("x", 20)], [DATED | {"available_from": 1}], {"outages": [{"from": "2027-01-14", "days": 2}]}).write(
        "a.xlsx"
    )
    book = openpyxl.load_workbook("a.xlsx")
    book["Outages"].title = "Maintenance"
    book.save("b.xlsx")
    assert days(tb.allocate("a.xlsx")) == days(tb.allocate("b.xlsx")) == {"x": (1, 23)}


def test_a_late_pool_lasts_its_days_from_its_arrival():
    found = allocate([run("x", 55), run("y", 61)], [DATED | {"available_from": "2027-02-03"}])
    assert days(found) == {"x": (30, 85)}
    assert "the last day of pool h (2027-04-03)" in found.unscheduled["reason"].item()


def test_a_quota_for_one_gpu_binds_only_that_gpu():
    quotas = [{"team": "t", "gpu": "H100", "gpu_hours": 2000}, {"team": "t", "gpu": "A100", "gpu_hours": 9000}]
    runs = [run("h", 1, team="t", gpu="H100", runs=3), run("a", 10, team="t", gpu="A100")]
    found = allocate(runs, [POOL, POOL | {"name": "a", "gpu": "A100"}], {"quotas": quotas}, enforce_quotas=True)
    assert found.teams.select("granted_gpu_hours", "over_quota").rows() == [(2 * 768 + 7680, True)]
    assert found.quotas.select("asked", "over_quota").rows() == [(2304, True), (7680, False)]
    assert "a run takes 768 GPU-hours, and only 464 of its 2,000 are left" in found.unscheduled["reason"].item()


def test_spent_hours_count_against_a_quota_and_cancelled_plans_do_not():
    runs = [run("old", 50, team="t", status="cancelled", spent_gpu_hours=500), run("x", 1, team="t", runs=2)]
    found = allocate(runs, tables={"quotas": [{"team": "t", "gpu_hours": 2000}]}, enforce_quotas=True)
    assert (found.schedule.height, found.quotas["asked"].item()) == (1, 500 + 1536)


@pytest.mark.slow
def test_moving_to_another_pool_is_offered_before_buying_gpus():
    pools = [POOL | {"days": 3}, {"name": "a", "gpu": "A100", "gpu_count": 64, "days": 9}]
    runs = [run("big", 3, 64, gpu="H100", priority=1), {"name": "x", "gpu": "H100", "gpu_count": 64, **MODEL}]
    fixes = allocate(runs, pools).unscheduled["fixes"][0].to_list()
    assert [(fix["field"], fix["pool"]) for fix in fixes] == [("pool", "a"), ("gpu_count", None)]
    assert allocate([runs[0], runs[1] | {"gpu": "A100", "pool": "a"}], pools).fits
    # On A100s it takes 8.52 days.
    assert "to another pool" not in str(allocate(runs, [pools[0], pools[1] | {"days": 8}]))


def test_a_fix_that_is_larger_than_its_reason_implies_says_why():
    runs = [run("big", 10, 64, priority=1, deadline_days=10), run("x", 5, 64, deadline_days=4)]
    found = allocate(runs)
    assert "until day 15 (deadline_days: 15)" in " ".join(str(found).split())
    assert found.unscheduled["fixes"][0][-1]["why"] == "5 would do if other runs did not hold the GPUs"


@pytest.mark.parametrize(("team", "warns"), [("croe", True), ("research", False)])
def test_a_misspelt_team_does_not_escape_its_quota(team, warns):
    runs, quotas = [run("a", 1, team="core"), run("b", 1, team=team)], [{"team": "core", "gpu_hours": 1000}]
    assert allocate(runs, tables={"quotas": quotas}, strict=True).exit_code == 3 * warns


def test_without_pools_a_run_that_outlasts_its_deadline_is_told():
    found = tb.allocate([run("x", 20, deadline_days=10)])
    assert not found.fits
    assert "x misses its deadline (day 10): it ends on day 20." in found.problems["message"].item()


@pytest.mark.parametrize(
    ("tables", "options", "says"),
    [
        ({"outages": [{"pool": "hh", "from": 1, "days": 1}]}, {}, "no pool named hh. Did you mean h?"),
        ({"outages": [{"from": "2027-01-04", "days": 1}]}, {}, "A date needs a start"),
        ({"outages": [{"from": "soon", "days": 1}]}, {}, "or a day from the start"),
        ({}, {"as_of": "2027-01-04"}, "A date needs a start"),
        ({}, {"as_of": "today"}, "--as-of today: Give a date"),
        ({}, {"from_": "plan.yaml"}, "holds no schedule"),
        ({}, {"from_": "missing.json"}, "No such file"),
    ],
)
def test_bad_input_is_refused(tables, options, says):
    with pytest.raises(tb.InputError, match=says):
        allocate(chain(), tables=tables, **options)


@pytest.mark.slow
def test_without_the_solver_the_greedy_schedule_is_checked_and_not_called_best():
    # Six runs, since every order of up to five is tried without the solver.
    runs = [
        run("a", 40, 64, priority=1),
        *(run(name, 40, 64, priority=2) for name in "wxyz"),
        run("c", 5, 64, priority=3),
    ]
    allocate(runs).write("approved.json")
    allocate(runs, tables={"outages": [{"from": 20, "days": 2}]})
    script = "import sys; sys.modules['ortools'] = None; from trainbudget_batch.cli import start; sys.exit(start())"
    arguments = ["allocate", "plan.yaml", "--from", "approved.json", "--as-of", "1", "--json"]
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=False)
    document = json.loads(done.stdout)
    assert [(each["name"], each["end_day"]) for each in document["schedule"]] == [("a", 42), ("c", 47)]
    arguments = ["allocate", "plan.yaml", "--json"]
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=False)
    document = json.loads(done.stdout)
    assert (done.returncode, document["optimal"]) == (1, False)
    assert "not proven best" in document["notes"][-1] and "pip install ortools" in document["notes"][-1]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["q.yaml", "q.xlsx"])
def test_the_starter_fits(name):
    found = tb.allocate(tb.init(name, starter="allocation"), strict=True, time_limit=1)
    assert (found.exit_code, found.outages["start_day"].item(), found.pools["available_from"][1]) == (0, 70, 28)


def test_a_waiting_run_that_outgrows_its_deadline_has_not_started():
    before, after = ([run("a", 20), run("b", days, after="a", deadline_days=35)] for days in (10, 40))
    found = replan(before, after, as_of=5)
    assert (found.unscheduled["name"].to_list(), found.totals["spent_gpu_hours"]) == (["b"], 5 * 32 * 24)
