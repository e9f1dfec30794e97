"""What the terminal, the JSON, the report and the workbook show."""

import io
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import trainbudget_batch as tb

pytestmark = pytest.mark.slow

SCENARIOS = Path(__file__).parents[2] / "scenarios"


@pytest.fixture(scope="module")
def cluster():
    return tb.allocate(SCENARIOS / "shared-cluster.yaml", time_limit=4)


def test_the_terminal_summary_fits_120_columns(cluster):
    assert max(map(len, str(cluster).splitlines())) <= 120
    assert str(cluster).startswith("The plan does not fit: 1 of 15 runs is left out (speech tiny).\n")


def test_the_json_has_the_promised_keys(cli):
    document = cli("allocate", SCENARIOS / "shared-cluster.yaml", "--json", "--time-limit", 1).json
    promised = {
        "teams": "team total_gpu_hours node_hours total_cost share_percent quota over_quota",
        "pools": "name capacity_gpu_hours scheduled_gpu_hours utilization_percent",
        "schedule": "name run team pool gpu_count start_day end_day",
        "unscheduled": "name run reason fixes",
    }
    for table, keys in promised.items():
        assert set(keys.split()) <= set(document[table][0])
    assert document["pools"][0]["capacity_gpu_hours"] == 368 * 24 * 91
    assert {"format_version", "optimal", "scenarios", "totals", "assumptions", "problems", "complete"} <= set(document)


def test_the_csv_lists_the_runs_left_out_too(cluster):
    cluster.write("runs.csv")
    runs = pl.read_csv(io.BytesIO(Path("runs.csv").read_bytes()))
    assert (runs.height, runs.drop_nulls("reason")["name"].to_list()) == (15, ["speech tiny"])


def test_the_workbook_is_input_again_and_honours_an_edit(cluster):
    cluster.write("written.xlsx")
    again = tb.allocate("written.xlsx", time_limit=4)
    for table in ("teams", "pools", "schedule", "unscheduled"):
        assert_frame_equal(getattr(again, table), getattr(cluster, table))
    book = openpyxl.load_workbook("written.xlsx")
    next(cell for row in book["Pools"] for cell in row if cell.value == 384).value = 512
    book.save("edited.xlsx")
    assert tb.allocate("edited.xlsx", time_limit=0).pools["capacity_gpu_hours"].item() == 496 * 24 * 91


def test_the_first_screen_holds_the_cost_the_verdict_and_the_fix(cluster, open_page):
    cluster.write("page.html")
    page = open_page("page.html", viewport={"width": 1280, "height": 800})
    for part in map(page.get_by_text, ("$969k", "1 of 15 runs is left out", "Give it 38 GPUs")):
        box = part.first.bounding_box()
        assert box["y"] + box["height"] <= 800
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_teams_section_stands_alone(cluster, open_page):
    cluster.write("page.html")
    section = open_page("page.html").locator("#team-3")
    section.locator("summary").click()
    for words in ("Sharing 384 GPUs", "The figures leave out", "90,000", "gpu_count: 38"):
        assert words in section.inner_text()
    assert [title.split(":")[0] for title in section.locator("svg title").all_text_contents()] == ["speech 2B"]


def test_a_crowded_accelerator_is_not_hidden_by_an_idle_one(write):
    plan = """pools: [{gpu: H100, gpu_count: 10, days: 1}, {gpu: A100, gpu_count: 1000, days: 100}]
scenarios: [{name: f, gpu: H100, fixed_gpu_hours: 480}]"""
    assert "the pools have no room for 240 GPU-hours of fixed work" in str(tb.allocate(write("plan.yaml", plan)))


def test_names_stay_text(write, open_page):
    plan = """pools: [{name: "<i>p", gpu: H100, gpu_count: 64, days: 3}]
defaults: {parameters_b: 7, tokens_b: 140, gpu_count: 64}
scenarios: [{name: "=1+1", team: "<i>t", runs: 2}, {name: "<i>n", team: "=2+2", tokens_b: 1}]"""
    found = tb.allocate(write("plan.yaml", plan), time_limit=1)
    found.write("page.html")
    found.write("book.xlsx")
    assert open_page("page.html").locator("i:not(.track > i)").count() == 0
    cells = [cell for sheet in openpyxl.load_workbook("book.xlsx") for row in sheet for cell in row]
    assert {cell.data_type for cell in cells if cell.value in ("=1+1", "=2+2")} == {"s"}
