import json

import pytest

import trainbudget_batch as tb
from tests.support.batches import full_file
from tests.support.programs import EXAMPLES

pytestmark = pytest.mark.slow

NAMES = "#scenarios > tbody:not([hidden]) > tr:first-child > th"


@pytest.fixture
def report():
    return tb.run(EXAMPLES / "hardware-for-deadline.yaml").write("report.html")


def test_the_first_screen_has_the_answer(open_page, report):
    page = open_page(report, viewport={"width": 1280, "height": 720})
    best = page.get_by_role("link", name="H100, 256 GPUs").first
    assert best.bounding_box()["y"] < 700
    assert "$412k" in page.locator(".answer").inner_text()
    assert page.locator("figure h3").all_inner_texts() == [
        "Total cost against elapsed days",
        "Elapsed days against MFU",
    ]
    best.click()
    assert page.get_by_text("What the budget buys").locator("visible=true").count() == 1


def test_the_table_sorts_by_number_and_by_keyboard(open_page, report):
    page = open_page(report)
    page.get_by_role("button", name="Elapsed days").focus()
    page.keyboard.press("Enter")
    assert page.locator(NAMES).all_inner_texts()[:3] == ["B200, 1024 GPUs", "H100, 1024 GPUs", "B200, 512 GPUs"]
    page.keyboard.press("Enter")
    assert page.locator(NAMES).all_inner_texts()[:2] == ["A100, 128 GPUs", "A100, 256 GPUs"]


def test_the_table_filters(open_page, report):
    page = open_page(report)
    page.get_by_label("Filter").fill("b200 512")
    assert page.locator(NAMES).all_inner_texts() == ["B200, 512 GPUs"]
    assert page.locator("output").inner_text() == "1 of 12 rows, filtered by “b200 512”"
    page.emulate_media(media="print")
    assert page.locator("output").is_visible()


def test_a_filter_finds_whole_words_and_late_rows_and_gives_way_to_a_link(open_page):
    rows = [{"name": f"on {gpu}", "gpu": gpu, "gpu_count": count} for gpu, count in (("H200", 8), ("GH200", 512))]
    work = {"parameters_b": 7, "tokens_b": 140, "deadline_days": 9}
    page = open_page(tb.run([row | work for row in rows]).write("report.html"))
    for words in ("H200", "late"):
        page.get_by_label("Filter").fill(words)
        assert page.locator(NAMES).all_inner_texts() == ["on H200"]
    page.locator("#best-options a").first.click()
    assert (page.get_by_label("Filter").input_value(), page.locator(NAMES).count()) == ("", 2)
    page.reload()
    page.locator("#s1 .opener[open]").wait_for()


def test_a_scenario_opens_without_javascript(open_page, report):
    page = open_page(report, java_script_enabled=False)
    assert "1.560e23" not in page.locator("main").inner_text()
    page.locator("summary", has_text="A100, 256 GPUs").click()
    assert "1.560e23" in page.locator("main").inner_text()
    assert not page.get_by_label("Filter").is_visible()


@pytest.mark.parametrize("count", [1, 40])
def test_nothing_overflows_a_phone(open_page, write, count):
    path = tb.run(write("plan.json", json.dumps(full_file(3, count))), top=count).write("report.html")
    page = open_page(path, viewport={"width": 360, "height": 700}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 22, 28)"


def test_a_users_text_runs_nothing(open_page, write):
    text = '"><img src=x onerror=alert(1)></title></svg><script>alert(2)</script>'
    scenario = {"parameters_b": 7, "tokens_b": 140, "labels": {text: text}}
    content = {
        "title": text,
        "currency": text,
        "defaults": {"peak_tflops": 500, "price_per_gpu_hour": 2},
        "scenarios": [scenario | {"name": text}, scenario | {"name": "bad", "tokens_b": text}],
        "grid": {"gpu": [text, "custom"], "gpu_count": [8, 16]},
    }
    page = open_page(tb.run(write("plan.json", json.dumps(content))).write("report.html"))
    assert page.locator("h1").inner_text() == text
    assert (page.locator("img").count(), page.locator("script:not(#what-if-data)").count()) == (0, 1)


def test_a_large_batch_gives_a_small_page_whose_summary_covers_every_row(write):
    axes = """
    defaults: {parameters_b: 1, peak_tflops: 100, mfu_percent: 60, price_per_gpu_hour: 1}
    grid: {tokens_b: {from: 36, to: 9000000, step: 36}}"""
    page = tb.run(write("plan.yaml", axes)).write("report.html").read_text(encoding="utf-8")
    assert "500 of 250,000 scenarios" in page
    assert "</b> to $250M" in page


def test_a_wide_batch_stays_under_five_megabytes(write):
    content = full_file(6, 1999)
    for scenario in content["scenarios"]:
        scenario["labels"] = {f"note {at}": "<>" * 100 for at in range(6)}
    assert tb.run(write("plan.json", json.dumps(content))).write("report.html").stat().st_size < 5_000_000


def test_a_deadline_count_below_the_memory_floor_says_so():
    page = (
        tb.run([{"parameters_b": 70, "tokens_b": 1, "deadline_days": 90}])
        .write("report.html")
        .read_text(encoding="utf-8")
    )
    assert "below the memory floor of 14 GPUs" in page


def test_a_users_template_replaces_or_extends_the_built_in_one(write):
    batch = tb.run(EXAMPLES / "quotes.yaml")
    write("own/report.html", '{% extends "built-in/report.html" %}{% block footer %}Finance: {{ count }}{% endblock %}')
    assert "Finance: 3" in batch.write("a.html", templates="own").read_text(encoding="utf-8")
    write("own/report.html", "ok\n{% if %}")
    with pytest.raises(tb.InputError, match=r"report\.html line 2"):
        batch.write("b.html", templates="own")
