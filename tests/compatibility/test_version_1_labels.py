"""Method, Steps, Nodes, Duration and Fixed cost were labels to the first release, which wrote these files."""

import json
from pathlib import Path

import pytest

import trainbudget_batch as tb

STORED = Path(__file__).with_name("version_1_labels")
LABELS = {"Method": "LoRA", "Steps": "35000", "Nodes": "8", "Duration": "3 days", "Fixed cost": "500"}


@pytest.mark.parametrize("name", ["written.xlsx", "written.json", "written.csv"])
def test_a_written_file_keeps_its_labels_and_its_figures(name):
    first, second = json.loads(tb.run(STORED / name).to_json())["scenarios"]
    assert first["labels"] == LABELS
    assert [first["total_cost"], second["total_cost"]] == pytest.approx([8257.499157, 28479.946073])


def test_a_sheet_is_read_as_far_as_its_rows_stay_valid():
    batch = tb.run(STORED / "sheet.csv")
    assert batch.scenarios["total_cost"][0] == pytest.approx(8257.499157 * 4 / 6 + 500)
    assert set(batch.problems.select("severity", "field").rows()) == {
        ("warning", field) for field in ("steps", "nodes", "duration_days")
    }
    assert tb.run(STORED / "sheet.csv", where="Steps == '65000'").scenarios["name"].to_list() == ["b"]


def test_a_misspelt_method_in_a_sheet_is_a_warning(write):
    batch = tb.run(write("sheet.csv", "Method,Params (B),Tokens (B)\nLoRRA,7,140\n"))
    assert batch.scenarios["gpu_hours"][0] == pytest.approx(4128.749579)
    assert "priced as pre-training" in batch.problems.filter(severity="warning")["message"].item()
