"""Huge values, Ctrl-C and what gets imported."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest
from ortools.sat.python import cp_model

from tests.schedule.search.plans import plan, pool, request

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("days", [1e15, 1e300, float("inf")])
def test_an_endless_run_is_left_out(days):
    schedule = plan([pool()], [request("endless", days), request("next", 1, after=("endless",)), request("fine", 1)])
    assert [run.name for run in schedule.placements] == ["fine"]
    assert schedule.optimal


def test_a_million_gpus_for_ten_years():
    requests = [request(f"r{number}", 1000.1 + number, 600_000) for number in range(5)]
    schedule = plan([pool(1_000_000, days=3650, gpus_per_node=1)], requests, time_limit=1)
    assert len(schedule.placements) == 3
    assert schedule.optimal


def test_2000_distinct_priorities():
    requests = [request(f"r{priority}", 1, priority=priority) for priority in range(2000, 0, -1)]
    schedule = plan([pool(days=100)], requests, time_limit=0.5)
    assert {run.name for run in schedule.placements} == {f"r{priority}" for priority in range(1, 101)}


def test_a_chain_of_2000():
    requests = [request(f"r{step}", 1, after=(f"r{step - 1}",) if step else ()) for step in range(2000)]
    schedule = plan([pool(days=1500)], requests, time_limit=0.5)
    assert (len(schedule.placements), schedule.optimal) == (1500, True)


def test_plans_that_cannot_be_bettered_need_no_solver():
    program = (
        "import sys; from tests.schedule.search.plans import *;"
        "schedule = plan([pool(days=100)], [request('sweep', 1, 8, runs=2000)], time_limit=0.5);"
        "plan([pool()], [request('a', 10), request('b', 5), request('c', 16)]);"
        "plan([pool(overflow_price=4)], [request(str(at), 10 + at) for at in range(9)], time_limit=0.5);"
        "print(len(schedule.placements), schedule.optimal, 'ortools' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", program], cwd=Path(__file__).parents[3], text=True)
    assert output.split() == ["800", "True", "False"]


def test_a_plan_with_no_pools_does_not_import_the_search(write):
    path = write("plan.yaml", "kind: plan\nscenarios: [{gpu_count: 8, duration_days: 3, deadline_days: 5}]")
    program = f"import sys, trainbudget_batch as tb; tb.allocate({str(path)!r}); print(*sys.modules)"
    assert "schedule.search." not in subprocess.check_output([sys.executable, "-c", program], text=True)


def test_ctrl_c_stops_the_solver(monkeypatch):
    solve, statuses = cp_model.CpSolver.solve, []

    def interrupted_solve(solver, model):
        signal.raise_signal(signal.SIGINT)
        statuses.append(solve(solver, model))
        return statuses[-1]

    monkeypatch.setattr(cp_model.CpSolver, "solve", interrupted_solve)
    pools = [pool(256, days=20)]
    requests = [request(f"r{number}", 2 + number / 7, 8 * (3 + number * 5 % 11)) for number in range(40)]
    with pytest.raises(KeyboardInterrupt):
        plan(pools, requests, time_limit=1000)
    assert statuses in ([cp_model.FEASIBLE], [cp_model.UNKNOWN])
