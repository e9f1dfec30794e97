"""The shipped programme, through the workbook, the diff, limits and the starter."""

import json

import openpyxl
import pytest
import yaml

import trainbudget_batch as tb
from tests.support.programs import ROOT

pytestmark = pytest.mark.slow

EXAMPLE = ROOT / "scenarios/programme.yaml"
# Worked out by hand. The H100's peak is 989 TFLOP/s, and each has 10 % of contingency.
HOURS = {
    "data licence": 0,
    "ablations": 1.1 * 48 * 6 * 0.4e9 * 8e9 / (0.25 * 989e12 * 3600),
    "preferences": 1.1 * 8 * 8e9 * 1.2e9 / (0.35 * 989e12 * 3600),
    "red teaming": 1.1 * 32 * 14 * 24,
}


def edited(write, name, **change):
    plan = yaml.safe_load(EXAMPLE.read_text(encoding="utf-8"))
    row = next(each for each in plan["scenarios"] if each["name"] == name)
    row |= change
    return write("edited.json", json.dumps(plan))


def test_the_programme_runs_with_no_problem():
    batch = tb.run(EXAMPLE, strict=True)
    hours = dict(batch.scenarios.select("name", "total_gpu_hours").rows())
    assert batch.exit_code == 0
    assert {name: hours[name] for name in HOURS} == pytest.approx(HOURS)
    assert batch.totals["total_cost"] == pytest.approx(2.5 * sum(hours.values()) + 290_000)
    assert {"label": "Fixed costs", "gpu_hours": None, "cost": 290_000} in json.loads(batch.to_json())["breakdown"]


@pytest.mark.parametrize("suffix", ["yaml", "csv", "xlsx"])
def test_each_starter_is_the_programme(suffix):
    batch = tb.run(tb.init(f"start.{suffix}", starter="programme"), kind="plan" if suffix == "csv" else None)
    assert batch.problems.is_empty()
    assert batch.totals == pytest.approx(tb.run(EXAMPLE).totals)


@pytest.mark.parametrize("suffix", ["json", "csv", "xlsx"])
def test_a_written_programme_is_input_again(suffix):
    batch = tb.run(EXAMPLE)
    again = tb.run(batch.write(f"written.{suffix}"), kind="plan")
    assert again.problems.filter(severity="error").is_empty()
    assert again.scenarios["total_cost"].to_list() == pytest.approx(batch.scenarios["total_cost"].to_list())


def test_the_workbook_keeps_the_defaults_on_their_sheet():
    defaults = openpyxl.load_workbook(tb.run(EXAMPLE).write("written.xlsx"))["Defaults"]
    assert sorted(cell.value for cell in defaults["B"][1:]) == [2.5, 10, 35]


@pytest.mark.parametrize(
    ("name", "change", "causes"),
    [
        ("RL", {"steps": 3000, "rollouts": 8}, {"steps", "rollouts"}),
        ("RL", {"tokens_per_second_per_gpu": 900}, {"tokens_per_second_per_gpu"}),
        ("instruction tuning", {"method": "lora"}, {"method"}),
        ("pre-training", {"tokens_b": None, "examples": 1e9, "tokens_per_example": 4000}, {"tokens_b"}),
        ("red teaming", {"duration_days": 21, "gpu_count": 64}, {"duration_days", "gpu_count"}),
        ("ablations", {"shares_nodes": "no"}, {"shares_nodes"}),
        ("data licence", {"fixed_cost": 1}, {"fixed_cost"}),
    ],
)
def test_a_diff_names_the_cause(write, name, change, causes):
    found = json.loads(tb.diff(EXAMPLE, edited(write, name, **change)).to_json())
    assert {driver["field"] for change in found["changes"] for driver in change["drivers"]} == causes


def test_limits_pass_over_money_alone_but_count_its_cost():
    assert tb.run(EXAMPLE, max={"elapsed_days": 30}).exit_code == 0
    (violation,) = json.loads(tb.run(EXAMPLE, max_total={"total_cost": 900_000}).to_json())["violations"]
    assert violation["value"] > 1e6


@pytest.mark.parametrize("kind", ["plan", "alternatives"])
@pytest.mark.parametrize("line", [{"fixed_cost": 48}, {"duration_days": 1, "gpu_count": 1, "price_per_gpu_hour": 2}])
def test_a_file_with_no_model_has_every_output(line, kind):
    batch = tb.run([line], kind=kind)
    assert "48.00" in batch.write("report.html").read_text(encoding="utf-8")
    assert tb.run(batch.write("written.xlsx")).scenarios["total_cost"].to_list() == [48]
