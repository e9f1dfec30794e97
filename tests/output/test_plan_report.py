"""A plan has one report and one summary, with the answer first and each figure under one name."""

import json
import re

import pytest

import trainbudget_batch as tb
from tests.support.programs import EXAMPLES

pytestmark = pytest.mark.slow

POOL = {"name": "main", "gpu": "H100", "gpu_count": 16, "gpus_per_node": 8, "days": 60}
HELD = {"gpu_count": 8, "duration_days": 10, "price_per_gpu_hour": 2}
BUDGET = """Line item,Start,End,Monthly cost,GPUs,$/GPU-hr
disks,2027-01-01,2027-12-31,18000,,
training,2027-01-01,2027-12-31,,256,2.37
"""


def plan(*scenarios, **parts):
    return {"kind": "plan", "scenarios": list(scenarios), **parts}


def said(batch):
    return " ".join(str(batch).split())


def page_text(batch):
    page = batch.write("page.html", force=True).read_text(encoding="utf-8")
    shown = re.sub(r"<(script|style)\b.*?</\1>", "", page, flags=re.DOTALL)
    return " ".join(re.sub(r"<[^>]+>", " ", re.sub(r"</?b\b[^>]*>", "", shown)).split())


def test_run_and_allocate_say_the_same():
    ran, allocated = (command(EXAMPLES / "quarter.yaml", time_limit=0) for command in (tb.run, tb.allocate))
    assert str(ran) == str(allocated)
    assert page_text(ran) == page_text(allocated)


def test_a_template_for_allocate_extends_the_one_report(write):
    write("own/allocation.html", '{% extends "built-in/allocation.html" %}{% block footer %}For us{% endblock %}')
    page = tb.allocate(plan(HELD)).write("page.html", templates="own").read_text(encoding="utf-8")
    assert "<footer>For us</footer>" in page


@pytest.mark.parametrize(
    ("content", "why", "remedy"),
    [
        (plan(HELD | {"name": "a", "gpu_count": 64}, pools=[POOL]), "1 of 1 run is left out (a)", "a is too wide"),
        (plan(HELD | {"name": "a", "deadline_days": 5}), "a is late for its deadline", "Give a a later deadline"),
        (
            plan(HELD | {"team": "core"}, quotas=[{"team": "core", "gpu_hours": 1_000}]),
            "core is over its quota",
            "is 920 GPU-hours short",
        ),
        (
            plan({"fixed_gpu_hours": 24_040}, pools=[POOL]),
            "the pools have no room for 1,000 GPU-hours of fixed work",
            "Give the fixed work more days",
        ),
    ],
)
def test_the_first_line_says_why_a_plan_does_not_fit(write, cli, content, why, remedy):
    path = write("plan.yaml", json.dumps(content))
    ran, checked = cli("run", path, "--format", "csv"), cli("check", path)
    assert ran.out.splitlines()[0] == checked.out.splitlines()[0] == f"The plan does not fit: {why}."
    assert remedy in " ".join(ran.out.split())


def test_runs_that_share_nodes_are_counted_as_runs():
    sweep = {"name": "sweep", "runs": 48, "gpu_count": 2, "shares_nodes": True, "duration_days": 7, "deadline_days": 30}
    # Two nodes hold eight runs at once, and there is time for four rounds.
    text = page_text(tb.run(plan(sweep, pools=[POOL]), time_limit=0))
    for words in ("16 of 48 runs are left out", "Not all the runs", "32 runs of 2 GPUs", "16 left out"):
        assert words in text


def test_a_budget_reads_as_a_budget(write):
    batch = tb.run(write("budget.csv", BUDGET))
    text = page_text(batch)
    # 18,000 x 12 + 256 x 8,760 x 2.37
    assert "5,530,867 " in said(batch) and "The planned cost is $5.53M" in text
    assert "The figures leave out" not in text
    assert not re.search("20 tokens|What the budget buys|request|Total cost|MFU is held", text)


def test_the_lines_that_explain_a_variance_are_named(write):
    invoices = write("paid.csv", "date,line,amount\n2027-01-31,disks,25000\n2027-01-31,travel,100\n")
    text = page_text(tb.run(write("budget.csv", BUDGET), actuals=invoices))
    assert "That is $7,100 above the planned cost of $5.53M. The largest change is in disks (+$7,000)." in text
    assert "disks 216,000 25,000 223,000 7,000" in text


@pytest.mark.parametrize(("as_of", "is_stale"), [("2027-01-06", False), ("2027-01-20", True)])
def test_usage_that_ends_well_before_the_as_of_day_is_named(write, as_of, is_stale):
    usage = write("usage.csv", "name,date,gpu_hours\na,2027-01-04,192\n")
    batch = tb.run(plan(HELD | {"name": "a"}, start_date="2027-01-04"), usage=usage, as_of=as_of)
    assert ("The usage ends on 2027-01-04, well before --as-of." in said(batch)) == is_stale


def test_a_long_plan_prints_its_largest_lines_and_counts_the_rest():
    lines = [{"name": f"line {at}", "fixed_cost": at} for at in range(1, 41)]
    printed = str(tb.run(plan(*lines))).splitlines()
    assert len(printed) <= 20
    assert [" ".join(line.split()) for line in (printed[3], *printed[-2:])] == [
        "line 40 40.00",
        "… and 28 more",
        "Total 820.00",
    ]


def test_the_rest_of_a_grid_is_counted_in_full():
    grid = {"tokens_b": {"from": 1, "to": 2_500, "step": 1}}
    assert "… and 2,488 more" in str(tb.run(plan({"parameters_b": 1}, grid=grid)))


def test_a_choice_of_hardware_says_what_memory_is_to_spare():
    # 16 bytes a parameter, over eight GPUs.
    rows = [{"name": gpu, "gpu": gpu, "gpu_count": 8, "parameters_b": 10, "tokens_b": 1} for gpu in ("H100", "A100")]
    assert "“H100” fits on 8 H100 GPUs, with 60 of 80 GB to spare on each before activations" in said(tb.run(rows))


def test_a_simple_file_has_one_name_for_its_cost():
    batch = tb.run([{"parameters_b": 7, "tokens_b": 140, "gpu_count": 64, "price_per_gpu_hour": 2}])
    for text in (str(batch), page_text(batch)):
        assert "Total cost" in text and not re.search("Rental cost|Clean compute", text)


@pytest.mark.parametrize("width", [390, 1_280])
@pytest.mark.parametrize("name", ["lab-year.yaml", "budget.csv", "programme.yaml", "vendor-quotes.csv"])
def test_no_table_has_to_scroll(open_page, name, width):
    report = tb.run(EXAMPLES / name, time_limit=0).write("page.html")
    page = open_page(report, viewport={"width": width, "height": 800})
    scrolling = "all => all.filter(each => each.scrollWidth > each.clientWidth + 1).map(each => each.ariaLabel)"
    assert page.eval_on_selector_all("section > .scroll", scrolling) == []
    assert page.evaluate("document.documentElement.scrollWidth") == width
