"""The files in version_1 were written by the first release, and are never written again. Every release reads them."""

import json
from pathlib import Path

import pytest

import trainbudget_batch as tb

pytestmark = pytest.mark.slow

STORED = Path(__file__).with_name("version_1")
FORMS = ["plan.yaml", "written.xlsx", "written.json"]


@pytest.mark.parametrize("name", FORMS)
def test_a_stored_file_opens_whole(name):
    batch = tb.run(STORED / name)
    assert (batch.title, batch.kind, batch.currency) == ("Format version 1", "plan", "EUR")
    assert batch.scenarios["total_cost"].to_list() == pytest.approx([2000, 4500, 1000])
    assert batch.scenarios.select("name", "deadline_days", "power_w", "after", "Cost").rows() == [
        ("first", 5, 500, None, "about 2k"),
        ("second", None, None, "first", None),
        ("data", None, None, None, None),
    ]
    assert batch.problems.select("severity", "name", "value").rows() == [
        ("warning", "first", "0.9"),
        ("error", "broken", "lots"),
        ("warning", None, "core"),
    ]
    assert batch.history["forecast_error_percent"].to_list() == pytest.approx([-20])
    allocation = tb.allocate(STORED / name)
    assert (allocation.schedule.height, allocation.teams["quota"][0]) == (3, 9000)


@pytest.mark.parametrize("name", FORMS)
def test_a_stored_policy_holds_a_stored_file(name):
    change = tb.diff(STORED / name, STORED / "plan.yaml", policy=STORED / "policy.yaml")
    assert change.changes.is_empty()
    assert [(each.rule, each.name) for each in change.violations] == [("max", "second")]


def test_no_key_of_the_json_is_gone():
    then, now = json.loads((STORED / "written.json").read_bytes()), json.loads(tb.run(STORED / "plan.yaml").to_json())
    assert set(then) <= set(now)
    for key in ("scenarios", "sensitivity", "capacity", "history", "problems", "breakdown"):
        assert set(then[key][0]) <= set(now[key][0]), key
    assert set(then["totals"]) <= set(now["totals"])
