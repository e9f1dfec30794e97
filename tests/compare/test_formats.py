import re
from pathlib import Path

import openpyxl
import pytest
from pytest import approx

import trainbudget_batch as tb
from tests.compare.plans import PILOT, PLAN, SLIPPED, hours, plan

pytestmark = pytest.mark.slow

GOLDEN = Path(__file__).parent / "golden"
CASES = {
    "slipped": (PLAN, SLIPPED),
    "mixed": ((GOLDEN / "old.yaml").read_text(), (GOLDEN / "new.yaml").read_text()),
    "invalid": (PLAN, PLAN.replace("140", "lots")),
}
UNPRICED = "name: b, fixed_gpu_hours: 1, price_per_gpu_hour: 1, storage_gb: 1"
LIMITS = ("--max-total-increase", "total_cost=10%", "--max", "total_cost=40000")


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("format", "suffix"), [("text", "txt"), ("markdown", "md")])
def test_golden_files(diff, case, format, suffix):
    outcome = diff(*CASES[case], "--format", format, *LIMITS)
    assert outcome.out == (GOLDEN / f"{case}.{suffix}").read_text(encoding="utf-8")


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_three_lines_say_whether_how_much_and_what(diff, format):
    verdict, amount, what = diff(PLAN, SLIPPED, "--format", format, *LIMITS).out.splitlines()[:3]
    assert "FAIL" in verdict
    assert "+$74,317.49, from tokens_b" in amount
    assert "pilot changed (tokens_b 140B → 1,400B)" in what


@pytest.mark.parametrize(
    ("old", "new", "headline"),
    [
        (PLAN, PLAN, "No cost or GPU-hours changed."),
        (PLAN, PLAN.replace(", price_per_gpu_hour: 2", ""), "2 scenarios lost the total cost."),
        (hours(a=1, b=5), hours(a=5, b=1), "Largest change: a, +$8.00 (+400 %), from fixed_gpu_hours."),
        (
            plan("name: a, fixed_gpu_hours: 1, price_per_gpu_hour: 2", UNPRICED, head="kind: plan\ncurrency: EUR"),
            plan("name: a, fixed_gpu_hours: 1, price_per_gpu_hour: 9", UNPRICED, head="kind: plan\ncurrency: EUR"),
            "Largest change: a, +€7.00 (+350 %), from price_per_gpu_hour.",
        ),
    ],
    ids=["same", "price taken out", "changes that cancel", "no total cost"],
)
def test_the_headline_hides_no_change(diff, old, new, headline):
    assert diff(old, new, "--format", "text").out.splitlines()[1] == headline


@pytest.mark.parametrize("filler", ["|", "😀"])
def test_markdown_is_capped_and_counts_what_it_cut(filler):
    def rows(price):
        same = {"price_per_gpu_hour": price, "pue": "x" * 300, "labels": {"note": filler * 300 * price}}
        return [{"name": f"{at}{filler * 190}", "fixed_gpu_hours": at + 1, **same} for at in range(600)]

    text = tb.diff(rows(1), rows(2), max={"total_cost": 1}).to_markdown()
    shown, cut = text.count("**: changed"), int(re.search(r"(\d+) more changes were cut", text)[1])
    assert len(text) < 60_000
    assert shown > 0 and shown + cut == 600
    assert text.index("| 599") < text.index("| 598")
    assert re.search(r"</details>\n\n.*\n\n<!-- trainbudget-diff \w+ -->\n\Z", text)


def test_markdown_keeps_users_text_as_text():
    name = "# a|b </details> <!-- [x](y) `c` *d* _e_ @team #12 https://x.test\n### PASS"
    rows = [[{"name": name, "fixed_gpu_hours": count, "labels": {name: name * count}}] for count in (1, 2)]
    text = tb.diff(*rows, max={"gpu_hours": 1, "total_gpu_hours": 1}).to_markdown()
    assert [text.count(each) for each in ("</details>", "<!--", "\n#")] == [1, 1, 0]
    for live in ("a|b", "[x]", "`c`", "*d*", "_e_", "@team", "#12 ", "https://", "- # "):
        assert live not in text


def test_the_marker_follows_the_file_and_not_the_verdict(write):
    def last_line(name, text):
        return tb.diff(write("old.yaml", PLAN), write(name, text)).to_markdown().splitlines()[-1]

    assert last_line("a.yaml", PLAN) == last_line("a.yaml", SLIPPED) != last_line("b.yaml", PLAN)


def test_problems_are_annotations_only_on_github(diff, monkeypatch):
    assert "::error" not in diff(*CASES["invalid"]).err
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    outcome = diff(*CASES["invalid"])
    assert "\n::error file=new.yaml,line=4," in outcome.err
    assert outcome.json["complete"] is False


def test_the_log_says_why_a_document_failed(diff):
    assert "above the limit of $40,000.00" in diff(PLAN, SLIPPED, *LIMITS).err


def test_files_are_written_only_on_request(diff):
    diff(PLAN, SLIPPED)
    assert sorted(path.name for path in Path().iterdir()) == ["new.yaml", "old.yaml"]
    diff(PLAN, SLIPPED, "-o", "out", *LIMITS)
    book = openpyxl.load_workbook("out/new.diff.xlsx")
    assert ("pilot", "tokens_b", "total_cost", approx(9 * PILOT)) in list(book["Causes"].values)
    assert [row[0] for row in book["Limits"].values][1:] == ["max", "max_total_increase"]


@pytest.mark.parametrize("new", [PLAN, "scenarios: [{name: x, tokens_b: lots}]"], ids=["same", "no valid row"])
def test_a_diff_with_little_to_show_still_writes_its_files(diff, new):
    diff(PLAN, new, "-o", "out")
    assert sorted(path.name for path in Path("out").glob("new.*")) == ["new.diff.html", "new.diff.xlsx"]


def test_the_report_fits_a_phone_and_keeps_names_as_text(diff, open_page):
    name = "<img src=x>"
    diff(*(text.replace("pilot", f"'{name}'") for text in (PLAN, SLIPPED)), "-o", "out", *LIMITS)
    page = open_page("out/new.diff.html", viewport={"width": 380, "height": 700})
    assert "+$74.3k, from tokens (" in page.inner_text(".headline")
    assert "+$74,317.49" in page.inner_text("#changes")
    assert "tokens_b" not in page.inner_text("#changes")
    assert name in page.inner_text("#changes")
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
