"""The allocation's page, in a browser."""

import itertools
import json

import pytest

import trainbudget_batch as tb

POOLS = [
    {"name": name, "gpu": "H100", "gpu_count": 512, "days": 91, "start_date": "2027-01-04"} for name in ("east", "west")
]
RUNS = [
    {
        "name": "main",
        "team": "core",
        "pool": "east",
        "gpu_count": 256,
        "duration_days": 80,
        "deadline_date": "2027-03-31",
    },
    {"name": "huge", "team": "lab", "gpu_count": 64, "duration_days": 100},
]


def _page(write, open_page, width, **plan):
    found = tb.allocate(write("plan.yaml", json.dumps({"defaults": {"price_per_gpu_hour": 2}, **plan})), time_limit=0)
    return open_page(found.write("page.html"), viewport={"width": width, "height": 800})


@pytest.mark.parametrize("width", [390, 1_024])
@pytest.mark.parametrize("start_date", ["2027-01-04", "2027-12-01", None])
def test_the_whole_timeline_is_in_sight_and_no_dates_overlap(write, open_page, width, start_date):
    pools = [pool | {"start_date": start_date} for pool in POOLS]
    page = _page(write, open_page, width, pools=pools, scenarios=[RUNS[0] | {"deadline_date": None}])
    timeline = page.locator(".timeline").first
    track, bar = (timeline.locator(part).bounding_box() for part in ("svg", "polygon"))
    assert track["x"] + track["width"] <= width
    assert bar["width"] / track["width"] == pytest.approx(80 / 91, abs=0.02)
    ticks = [tick.bounding_box() for tick in timeline.locator(".ticks div span:visible").all()]
    assert len(ticks) > 2
    assert all(
        a["x"] + a["width"] < b["x"] and a["y"] + a["height"] <= track["y"] for a, b in itertools.pairwise(ticks)
    )


def test_the_page_says_what_its_total_holds_and_prints_each_teams_part(write, open_page):
    page = _page(write, open_page, 1_024, pools=POOLS, scenarios=RUNS)
    assert "$1.29M, for 645k GPU-hours, including the work that is left out" in page.inner_text(".answer")
    assert page.locator(".run").first.inner_text().split("\n") == ["main", "256 GPUs in east, 4 Jan to 24 Mar"]
    assert "(2027-04-04)" in page.inner_text("#answer")
    page.emulate_media(media="print")
    assert all(words in page.inner_text("#team-1") for words in ("The figures leave out", "2027-03-31"))


def test_many_small_runs_share_a_row_on_an_axis_of_their_length(write, open_page):
    runs = [{"name": f"r{at}", "gpu_count": 8, "duration_days": 1} for at in range(200)]
    timeline = _page(write, open_page, 1_024, pools=POOLS[:1], scenarios=runs).locator(".timeline").first
    assert "200 small lines" in timeline.locator(".run").inner_text()
    assert timeline.locator("polygon").bounding_box()["width"] > 400


def test_both_pages_say_who_moved_and_why(write, open_page, cli):
    plan = "pools: [{gpu: H100, gpu_count: 8, days: 9}]\ndefaults: {gpu_count: 8}\nscenarios:\n"
    plan += "- {name: a, duration_days: DAYS}\n- {name: b, duration_days: 1, after: a}"
    tb.allocate(write("plan.yaml", plan.replace("DAYS", "2")), time_limit=1).write("old.json")
    slipped = tb.allocate(write("plan.yaml", plan.replace("DAYS", "3")), from_="old.json", time_limit=1)
    cli("diff", "old.json", slipped.write("new.json"), "-o", ".")
    for path in (slipped.write("page.html"), "new.diff.html"):
        assert "It comes after a" in open_page(path).inner_text("main")
