"""The report's what-if in Chromium, held against the engine."""

import json
import random
import shlex
from urllib.parse import quote

import pytest

import trainbudget_batch as tb
from tests.support.batches import full_file, known_models, other_work
from tests.support.programs import EXAMPLES

PLAN = {
    "kind": "plan",
    "defaults": {"parameters_b": 7, "gpu_count": 64, "price_per_gpu_hour": 2},
    "scenarios": [
        {"name": "pilot", "tokens_b": 140, "deadline_days": 3},
        {"name": "it's lr=3.1 & <b>", "tokens_per_parameter": 200, "labels": {"owner": "a: b"}},
    ],
}
HOURS_A_BILLION_TOKENS = 6 * 7e9 * 1e9 / (0.4 * 989e12 * 3_600)
FIGURES = """() => [...document.querySelectorAll("#scenarios > tbody")].map((body) => Object.fromEntries(
  [...document.querySelectorAll("#scenarios th[data-column]")]
    .map((th) => [th.dataset.column, body.rows[0].cells[th.cellIndex].dataset.v])))"""


@pytest.fixture
def page_of(open_page, write):
    def page_of(content, edits="", **options):
        page = open_page(tb.run(write("plan.yaml", json.dumps(content)), **options).write("report.html", force=True))
        if edits:
            _go_to(page, edits)
        return page

    return page_of


def _go_to(page, edits):
    page.evaluate("(hash) => new Promise((done) => { onhashchange = done; location.hash = hash; })", edits)


def _headline(page, field="total_cost"):
    value = page.locator(f'[data-field="{field}"]').get_attribute("data-value")
    return float(value) if value else None


def _command(page):
    page.get_by_role("button", name="Copy as command").click()
    return shlex.split(page.locator("#command").text_content())[1:]


def _download(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    download.value.save_as("what-if.yaml")
    return "what-if.yaml"


def _random_edits(rng, page, names):
    controls = page.eval_on_selector_all("#inputs > div:has([type=range])", "(all) => all.map((c) => c.dataset.input)")
    edits = {f"{field}*": rng.choice([0.5, 0.9, 1.1, 2]) for field in rng.sample(controls, 3)}
    absolute = {"price_per_gpu_hour": 1.6, "mfu_percent": 27.5, "contingency_percent": 12, "tokens_b": 333}
    for field in rng.sample(list(absolute), 2):
        if f"{field}*" not in edits:
            edits[rng.choice(["", f"{rng.choice(names)}."]) + field] = absolute[field]
    return edits


def _random_plan(rng, seed):
    """Odd seeds add the other methods, both searches, and a priced pool that the edits may overflow."""
    content = full_file(seed, 4 if seed % 2 else 12)
    if seed % 2:
        pool = {"name": "paid", "gpu": "L40S", "nodes": 2, "gpus_per_node": 8, "price_per_node_month": 5000}
        content["pools"] = [*content["pools"], pool | {"term_months": 3, "overflow_price_per_gpu_hour": 1.5}]
        in_pool = {
            "name": "in pool",
            "pool": "paid",
            "parameters_b": 2,
            "tokens_b": 400,
            "gpu_count": 16,
            "mfu_percent": 30,
        }
        content["scenarios"] += [*known_models(rng), *other_work(rng), in_pool]
    return content


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_of_random_plans_give_the_engines_figures(page_of, cli, seed):
    rng = random.Random(seed)
    content = _random_plan(rng, seed)
    page, names, sound = page_of(content), [row["name"] for row in content["scenarios"]], 0
    for _ in range(80):
        edits = _random_edits(rng, page, names)
        _go_to(page, "&".join(f"{quote(key, safe='*')}={value}" for key, value in edits.items()))
        if _headline(page, "total_gpu_hours") is None:
            assert page.locator("#edit-problems .error").count()
            continue
        found = cli(*_command(page), "--json").json
        assert [each["message"] for each in found["problems"] if each["severity"] == "error"] == [], edits
        for shown, row in zip(page.evaluate(FIGURES), found["scenarios"], strict=True):
            numbers = {field: float(value) for field, value in shown.items() if value}
            assert numbers == pytest.approx({f: row[f] for f in shown if type(row.get(f)) in (int, float)}, rel=1e-9), (
                edits
            )
        saved = tb.run(_download(page)).totals
        for field in ("total_cost", "total_gpu_hours"):
            assert [found["totals"][field], saved[field]] == [pytest.approx(_headline(page, field), rel=1e-9)] * 2, (
                edits
            )
        if (sound := sound + 1) == 3:
            break
    assert sound == 3


@pytest.mark.parametrize(
    "name",
    [
        "research-plan", "hardware-for-deadline", "lowest-loss-for-budget", "quotes", "known-models", "lab-year",
        "rent-or-buy", "quarter",
    ],
)  # fmt: skip
def test_an_edit_that_changes_nothing_draws_the_page_that_python_did(open_page, name):
    page = open_page(tb.run(EXAMPLES / f"{name}.yaml").write("report.html"))
    parts = "#answer, #best-options, figure, #scenarios > * > tr:not(.detail)"
    before = [" ".join(text.split()) for text in page.locator(parts).all_inner_texts()]
    _go_to(page, "price_per_gpu_hour*=1")
    assert page.locator("#edited").is_visible()
    assert [" ".join(text.split()) for text in page.locator(parts).all_inner_texts()] == before


def test_the_chart_by_team_and_the_risk_follow_an_edit(page_of):
    teams = {"a": "core", "b": "core", "c": "data"}
    rows = [{"name": name, "team": team, "fixed_gpu_hours": 100} for name, team in teams.items()]
    page = page_of({"kind": "plan", "defaults": {"price_per_gpu_hour": 2}, "scenarios": rows}, "c.fixed_gpu_hours=900")
    assert page.locator('[data-bars="group"] .bars').inner_text().split() == ["data", "$1,800", "core", "$400"]

    row = {"name": "x", "parameters_b": 7, "tokens_b": 140, "gpu_count": 64, "mfu_percent": "auto", "deadline_days": 30}
    days = tb.run([row]).scenarios["elapsed_days"][0]
    page = page_of([row])
    assert page.locator("#setbacks").inner_text() == ""
    _go_to(page, f"deadline_days={days * 1.01}")
    assert page.locator("#setbacks").inner_text() == "“x” is late at the slow end of the forecast."


def test_the_cheapest_option_follows_an_edit(page_of):
    # Eight GPUs for ten days at $1 are $1,920, used or not.
    pools = [{"name": "held", "gpu": "H100", "gpu_count": 8, "days": 10, "price_per_gpu_hour": 1}]
    deals = [{"name": "reserved", "pool": "held"}, {"name": "hourly", "gpu": "A100", "price_per_gpu_hour": 3}]
    work = {"kind": "plan", "pools": pools, "scenarios": [{"name": "work", "fixed_gpu_hours": 1000}]}
    page = page_of(work | {"compare_by": "deal", "grid": {"deal": deals}})
    assert _headline(page) == pytest.approx(1920)
    _go_to(page, "fixed_gpu_hours=500")
    assert _headline(page) == pytest.approx(1500)
    assert page.locator("#decision").inner_text() == (
        "The cheapest option is “hourly”, at $1,500, which is $420 less than “reserved”."
    )
    page = page_of(work, "fixed_gpu_hours=500")
    assert page.locator("#commitment").inner_text() == "$1,920 is committed to pools: $500 is used, and $1,420 is idle."
    page.get_by_label("Price per GPU-hour (USD)", exact=True).fill("1.60")
    assert _headline(page) == pytest.approx(1.6 * 1920)


def test_the_memory_chart_follows_an_edit(page_of):
    row = {"base_model": "Llama-3.1-8B", "tokens_b": 1, "sequence_length": 4096, "gpu_count": 16, "tensor_parallel": 2}
    page = page_of([row])
    for length, fits in ((4096, True), (32768, False)):
        if not fits:
            _go_to(page, f"sequence_length={length}")
        peak = tb.run([row | {"sequence_length": length}]).scenarios["peak_memory_gb"][0]
        widths = page.eval_on_selector_all(".stacks i", "(all) => all.map((part) => parseFloat(part.style.width))")
        assert sum(widths) == pytest.approx(75 * peak / 84.4, rel=1e-3)
        assert page.locator(".stacks .over").count() == (not fits)
    page.set_viewport_size({"width": 390, "height": 800})
    name, bar = (page.locator(f".stacks {part}").bounding_box() for part in ("dt", ".track"))
    assert name["x"] + name["width"] <= bar["x"]


def test_a_link_a_command_and_a_file_give_the_same_total(page_of, cli):
    other = quote(PLAN["scenarios"][1]["name"])
    page = page_of(PLAN, f"price_per_gpu_hour=1.6&pilot.tokens_b=200&{other}.mfu_percent=20")
    total = pytest.approx(1.6 * HOURS_A_BILLION_TOKENS * (200 + 2 * 1_400), rel=1e-9)
    page.reload()
    assert _headline(page) == total
    assert cli(*_command(page), "--json").json["totals"]["total_cost"] == total
    assert tb.run(_download(page)).totals["total_cost"] == total
    assert page.locator("#edits li").count() == 3
    assert "“pilot” misses its deadline" in page.locator("#setbacks").inner_text()


def test_a_command_keeps_the_axis_and_the_options_that_made_the_report(page_of, cli):
    content = {"kind": "plan", "defaults": {"parameters_b": 7}, "grid": {"tokens_b": [100, 200], "gpu_count": [8, 16]}}
    page = page_of(content, "tokens_b=50&price_per_gpu_hour*=0.5", set={"price_per_gpu_hour": 4})
    total = pytest.approx(4 * 50 * 2 * HOURS_A_BILLION_TOKENS, rel=1e-9)
    assert _headline(page) == total
    assert cli(*_command(page), "--json").json["totals"]["total_cost"] == total


def test_it_works_by_keyboard_and_resets(page_of):
    page = page_of(PLAN)
    before = _headline(page)
    page.locator("#what-if summary").press("Enter")
    page.get_by_label("Price per GPU-hour (USD)", exact=True).press_sequentially("-20%")
    assert _headline(page) == pytest.approx(0.8 * before)
    assert "−20 %" in page.locator(".cards").inner_text()
    assert page.url.endswith("#price_per_gpu_hour*=0.8")
    page.get_by_label("Change MFU (%)").press("End")
    assert _headline(page) == pytest.approx(0.4 * before)
    page.locator("#s0 summary").press("Enter")
    page.locator("#s0 .working", has_text="989 × 80 / 100").wait_for()
    page.emulate_media(media="print")
    assert "Price per GPU-hour: −20 %, for every scenario" in page.locator("#edited").inner_text()
    page.emulate_media(media="screen")
    page.get_by_role("button", name="Reset").press("Enter")
    assert _headline(page) == pytest.approx(before, rel=1e-12)
    assert not page.locator("#edited").is_visible()
    assert "989 × 40 / 100" in page.locator("#s0 .working").inner_text()


@pytest.mark.parametrize("edit", ["mfu_percent=140", "gpu_count=7.5", "tokens_b=lots"])
def test_a_bad_value_gets_the_products_message_and_no_figure(page_of, cli, edit):
    page = page_of(PLAN, edit)
    assert _headline(page) is None
    assert page.locator("#edit-problems").inner_text() in " ".join(cli("run", "plan.yaml", "--set", edit).err.split())


def test_a_price_for_a_file_with_none_opens_its_costs(page_of):
    page = page_of([{"parameters_b": 7, "tokens_b": 140}])
    assert "$" not in page.locator("#answer").inner_text()
    _go_to(page, "price_per_gpu_hour=$2")
    assert "$8,257 for 4,129 GPU-hours" in page.locator(".answer").inner_text()
    assert page.get_by_role("columnheader", name="Total cost").is_visible()


def test_text_in_the_address_stays_text(page_of):
    text = "<img src=x onerror=alert(1)>"
    page = page_of(PLAN, f"{quote(text)}.tokens_b=1&tokens_b={quote(text)}&__proto__=1&%E0=%")
    assert page.locator("img").count() == 0
    assert text in page.locator("#edited").inner_text()
    assert _headline(page) is None


def test_a_large_batch_says_that_edits_reach_only_its_table(page_of):
    axes = {"tokens_b": {"from": 1, "to": 2_500, "step": 1}}
    page = page_of({"kind": "plan", "defaults": PLAN["defaults"], "grid": axes}, "price_per_gpu_hour=1")
    assert _headline(page) is None
    assert "only the scenarios in the table" in page.locator("#kept").inner_text()
    assert float(page.evaluate(FIGURES)[0]["total_cost"]) == pytest.approx(HOURS_A_BILLION_TOKENS)


WITH_DEFAULTS = {
    "kind": "plan",
    "defaults": {"gpu": "H100", "gpu_count": 64, "mfu_percent": 35, "price_per_gpu_hour": 2, "parameters_b": 7}
    | {"egress_gb": 10, "egress_price_per_gb": 1},
    "prices": [{"provider": "Acme", "gpu": "H100", "price_per_gpu_hour": 5}],
    "scenarios": [
        {"name": "a", "tokens_per_parameter": 20},
        {"name": "b", "method": "sft", "provider": "Acme", "tokens_b": 10},
        {"name": "licence", "fixed_cost": 1000},
    ],
}


@pytest.mark.parametrize(
    "edits",
    [
        "egress_gb=1000",
        "tokens_b=200",
        "provider=Acme",
        "a.provider=Acme&price_per_gpu_hour*=0.8",
        "b.method=generate",
        "a.parameters_b=14&tokens_b*=2",
        "a.parameters_b*=2&tokens_b*=2",
        "a.price_per_gpu_hour=3&price_per_gpu_hour*=0.5",
    ],
)
def test_defaults_and_licences_meet_an_edit_as_on_the_command_line(page_of, cli, edits):
    page = page_of(WITH_DEFAULTS, edits)
    total = tb.run("plan.yaml", set=dict(edit.split("=") for edit in edits.split("&"))).totals["total_cost"]
    shared = [cli(*_command(page), "--json").json["totals"], tb.run(_download(page)).totals]
    assert [_headline(page), *(each["total_cost"] for each in shared)] == pytest.approx([total] * 3, rel=1e-9)


def test_an_edit_brings_back_a_default_as_the_command_does(page_of):
    rows = [{"name": "a", "method": "generate", "tokens_b": 10}]
    page = page_of(WITH_DEFAULTS | {"scenarios": rows}, "a.method=sft")
    assert _headline(page) == pytest.approx(tb.run("plan.yaml", set={"a.method": "sft"}).totals["total_cost"])
