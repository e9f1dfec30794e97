"""Method, Steps, Nodes, Duration and Fixed cost were labels to the first release, which wrote these files."""

import json
from pathlib import Path

import pytest

import trainbudget_batch as tb

pytestmark = pytest.mark.slow

STORED = Path(__file__).with_name("version_1_labels")
LABELS = {"Method": "LoRA", "Steps": "35000", "Nodes": "8", "Duration": "3 days", "Fixed cost": "500"}


@pytest.mark.parametrize("name", ["written.xlsx", "written.json", "written.csv"])
def test_a_written_file_keeps_its_labels_and_its_figures(name):
    first, second = json.loads(tb.run(STORED / name).to_json())["scenarios"]
    assert first["labels"] == LABELS
    assert [first["total_cost"], second["total_cost"]] == pytest.approx([8257.499157, 28479.946073])


def test_a_sheet_names_the_columns_that_contradict_its_rows():
    messages = " ".join(tb.run(STORED / "sheet.csv").problems["message"])
    assert "--column Nodes=label" in messages and "--column Duration=label" in messages
    batch = tb.run(STORED / "sheet.csv", column=dict.fromkeys(["Steps", "Nodes", "Duration"], "label"))
    assert batch.scenarios["total_cost"][0] == pytest.approx(8257.499157 * 4 / 6 + 500)
