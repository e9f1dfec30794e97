"""The saved page in Chromium: it shows what the command gives for an edit, or no figure."""

import json
import random
import shutil
from pathlib import Path
from urllib.parse import quote

import pytest

import trainbudget_batch as tb
from tests.laws.plans import random_plan, seeds_for
from tests.support.batches import full_file, known_models, other_work
from tests.support.pages import download, go_to, link, offered_command, shown
from tests.support.programs import EXAMPLES
from trainbudget_batch.model.display import rounded
from trainbudget_batch.model.registry import FIELDS

PLAN = {
    "kind": "plan",
    "defaults": {"parameters_b": 7, "gpu_count": 64, "price_per_gpu_hour": 2},
    "scenarios": [
        {"name": "pilot", "tokens_b": 140},
        {"name": "it's lr=3.1 & <b>", "tokens_per_parameter": 200, "labels": {"owner": "a: b"}},
    ],
}
TOTALS = ("total_cost", "total_gpu_hours", "cost_at_completion", "gpu_hours_at_completion")
HOURS_A_BILLION_TOKENS = 6 * 7e9 * 1e9 / (0.4 * 989e12 * 3_600)


@pytest.fixture
def page_of(open_page, write):
    """Of an example's name, or of a file's content, which becomes plan.yaml."""

    def page_of(content, edits="", **options):
        file = (
            shutil.copy(EXAMPLES / content, ".")
            if isinstance(content, str)
            else write("plan.yaml", json.dumps(content))
        )
        page = open_page(tb.run(file, **options).write("report.html", force=True))
        if edits:
            go_to(page, edits)
        return page

    return page_of


def _cost(page):
    return shown(page)["headlines"].get("total_cost")


def _assert_agrees(page, cli, open_page=None):
    """Holds all that the page shows against the command that it offers, and gives the count of its figures."""
    seen, command = shown(page), offered_command(page)
    figures = len(seen["headlines"]) + sum(len(row) - 1 for row in seen["rows"])
    outcome = cli(*command, "--json")
    if outcome.code == 2:
        assert not seen["headlines"], (command, outcome.err)
        return 0
    found = outcome.json
    rows = {row["name"]: row for row in found["scenarios"]}
    for row in (row for row in seen["rows"] if len(row) > 1):
        for name, value in row.items():
            engine = rows[row["name"]].get(name)
            expected = ["no", "yes"][engine] if isinstance(engine, bool) else engine
            assert value == (expected if isinstance(value, str) else pytest.approx(expected, rel=1e-9)), (name, command)
    for name, value in seen["headlines"].items():
        values = [row[name] for row in rows.values() if row.get(name) is not None]
        assert value == pytest.approx(found["totals"][name] if found["kind"] == "plan" else min(values), rel=1e-9), (
            command
        )
    for option in found.get("options", []) if "The whole plan under each option" in seen["charts"] else []:
        sums = [rounded(option.get(name), FIELDS[name].display, found["currency"]) for name in TOTALS]
        assert dict(seen["charts"]["The whole plan under each option"])[option["name"]] in sums, command
    if seen["best"] and open_page:
        cli(*command, "--format", "html", "--force", "-o", "again")
        assert seen["best"] == shown(open_page(next(Path("again").glob("*.html"))))["best"], command
    if page.get_by_role("button", name="Download").is_enabled() and outcome.code < 3:
        again = cli(
            command[0],
            download(page),
            *(word for word in command[2:] if word.startswith("--") and word != "--set"),
            "--json",
        ).json
        for key in ("totals", "options"):
            assert json.dumps(_costs(again.get(key))) == json.dumps(_costs(found.get(key))), command
    return figures


def _costs(sums):
    each = [sums] if isinstance(sums, dict) else sums or []
    return [f"{row.get(name) or 0:.9g}" for row in each for name in TOTALS]


def _random_edits(rng, page):
    """Of the inputs that the panel offers: changes, values that some row has, and other choices."""
    scenarios, pools = json.loads(page.locator("#what-if-data").text_content())["tables"]
    edits = {}
    for _ in range(rng.choice([1, 1, 2, 3])):
        table = pools if pools["names"] and rng.random() < 0.05 else scenarios
        each = rng.choice(table["inputs"][: rng.choice([5, 99])])
        scope = f"{rng.choice(table['names'])}." if table is pools or rng.random() < 0.4 else ""
        values = [value for value in each["values"] if value is not None] or [8]
        if each["options"]:
            sign, value = "", rng.choice(rng.choice([values, each["options"]]))
        elif not each["isNumber"]:
            sign, value = "", f"2027-0{rng.randint(1, 9)}-15"
        else:
            sign, value = rng.choice([("*", 2), ("*", 0.5), ("/", 2), ("+", 8), ("", f"{2 * rng.choice(values):.6g}")])
        edits[scope + each["name"]] = (scope + each["name"] + sign, value)
    return dict(edits.values())


def _figures_under_random_edits(page, cli, seed, rounds, open_page=None):
    rng, figures = random.Random(seed), 0
    for at in range(4 * rounds):
        # It goes on a little longer while every edit has been withheld.
        if at >= rounds and figures:
            break
        go_to(page, f"r{rng.random()}&{link(_random_edits(rng, page))}")
        figures += _assert_agrees(page, cli, open_page)
    return figures


@pytest.mark.parametrize(
    "name",
    sorted(
        {path.name for path in EXAMPLES.glob("*.*")} - {"quarter-usage.txt", "lumi-usage.txt", "budget-invoices.csv"}
    ),
)
def test_random_edits_of_the_examples_agree_with_the_command(page_of, open_page, cli, name):
    assert _figures_under_random_edits(page_of(name, time_limit=0), cli, name, 4, open_page)


@pytest.mark.parametrize("seed", seeds_for("page"))
def test_random_edits_of_plans_that_cross_the_features_agree_with_the_command(page_of, cli, seed):
    plan = random_plan(seed)
    assert _figures_under_random_edits(page_of(plan.file, **plan.options), cli, seed, 4)


@pytest.mark.parametrize("seed", range(2))
def test_random_edits_of_files_with_every_input_agree_with_the_command(page_of, cli, seed):
    rng, content = random.Random(seed), full_file(seed, 6)
    content["scenarios"] += [*known_models(rng), *other_work(rng)] if seed else []
    assert _figures_under_random_edits(page_of(content, time_limit=0), cli, seed, 5)


def test_random_edits_of_a_budget_with_invoices_agree_with_the_command(page_of, cli):
    page = page_of("budget.csv", actuals=shutil.copy(EXAMPLES / "budget-invoices.csv", "."))
    assert _figures_under_random_edits(page, cli, 0, 6)


def test_the_total_of_a_budget_with_no_pool_follows(page_of, cli):
    page = page_of("budget.csv", "monthly_cost*=1.2")
    assert _cost(page)
    _assert_agrees(page, cli)


def test_a_slider_changes_each_lines_own_value(page_of, cli):
    page = page_of("lab-year.yaml")
    page.locator("#what-if summary").click()
    page.get_by_label("Change Fixed cost").press("ArrowLeft")
    assert shown(page)["rows"][0]["total_cost"] == pytest.approx(247_500)
    assert _assert_agrees(page, cli)
    assert cli(*offered_command(page), "--json").json["totals"]["total_cost"] == pytest.approx(10_610_700)


def test_a_monthly_quote_stays_monthly(page_of, cli):
    page = page_of("vendor-quotes.csv")
    page.locator("#what-if summary").click()
    page.locator("#scope").select_option("Reserved, by the month")
    page.get_by_label("Change Price per GPU-hour").press("ArrowRight")
    assert shown(page)["rows"][3]["total_cost"] == pytest.approx(433_088)
    assert "Reserved, by the month" not in shown(page)["best"]
    assert _assert_agrees(page, cli)


@pytest.mark.parametrize(
    ("name", "edits", "stale"),
    [
        ("rent-or-buy.yaml", "pool=reserved", "owned"),
        ("lab-year.yaml", "tokens_b*=2", "fit"),
        ("lab-year.yaml", "reserved.nodes=32", "fit"),
        ("lab-year.yaml", "price_per_gpu_hour*=0.8", "$"),
        ("known-models.yaml", "base_model=Llama-3.1-405B", "more GPUs"),
        ("research-plan.yaml", "price_per_gpu_hour=2%20per%20node-hour", "$"),
    ],
)
def test_what_needs_the_engine_is_withheld_and_the_commands_are_offered(page_of, cli, name, edits, stale):
    page = page_of(name, edits)
    assert _cost(page) is None
    assert stale not in "".join(page.locator("main > :not(#what-if-controls)").all_inner_texts())
    assert page.locator("#command").is_visible()
    assert page.locator("#serve-command").inner_text() == f"trainbudget serve {name}"
    assert cli(*offered_command(page), "--json").json["scenarios"]
    _assert_agrees(page, cli)


def test_an_option_that_is_chosen_has_no_download(page_of, cli):
    page = page_of("rent-or-buy.yaml", "pool=reserved")
    assert page.get_by_role("button", name="Download").is_disabled()
    assert cli(*offered_command(page), "--json").json["options"][0]["total_cost"] == pytest.approx(10_291_200)


def test_a_search_holds_only_while_its_inputs_do(page_of, cli):
    page = page_of("known-models.yaml", "price_per_gpu_hour*=0.5")
    assert ["total_cost" in row for row in shown(page)["rows"]] == [False, False, True, True, True, True]
    assert _assert_agrees(page, cli)


@pytest.mark.parametrize(
    "edit",
    [
        "mfu_percent=30%", "storage_gb=400TB", "price_per_gpu_hour=1,5", "a.mfu_percent=auto", "tokens_b=1.4T",
        "price_per_gpu_hour=$2", "tokens_b=1,400", "tokens_b*=80%", "contingency_percent+=5", "contingency_percent=0.5",
        "sequence_length=8k", "storage_months=2 weeks", "gpu=a100", "tokens_b=1.4e3", "contingency_percent+=10%",
    ],
)  # fmt: skip
def test_a_value_is_read_as_the_command_reads_it(page_of, cli, edit):
    stored = {"name": "a", "tokens_b": 9, "storage_gb": 5, "storage_months": 2, "mfu_percent": 30}
    rows = [stored, {"name": "b", "tokens_b": 9, "mfu_percent": "auto"}]
    defaults = PLAN["defaults"] | {"sequence_length": 4096, "gpu": "H100"}
    page = page_of({"kind": "plan", "defaults": defaults, "scenarios": rows}, edit)
    assert _cost(page)
    _assert_agrees(page, cli)


def test_a_value_that_only_the_command_reads_is_not_refused(page_of, cli):
    page = page_of(PLAN, "mfu_percent=auto")
    assert not page.locator("#edit-problems .error").count()
    assert _cost(page) is None
    assert cli(*offered_command(page)).code == 0


@pytest.mark.parametrize("edit", ["mfu_percent=140", "gpu_count=7.5", "tokens_b=lots"])
def test_a_bad_value_gets_the_commands_message_and_no_figure(page_of, cli, edit):
    page = page_of(PLAN, edit)
    assert shown(page)["headlines"] == {}
    assert page.locator("#edit-problems").inner_text() in " ".join(cli("run", "plan.yaml", "--set", edit).err.split())


def test_an_edit_takes_away_every_part_that_it_does_not_redraw(open_page, write):
    own = '{% extends "built-in/report.html" %}{% block content %}<div>Before {{ super() }}After</div>{% endblock %}'
    write("own/report.html", own)
    page = open_page(tb.run(write("plan.yaml", json.dumps(PLAN))).write("report.html", templates="own"))
    before = page.locator("main").inner_text()
    go_to(page, "tokens_b=1")
    assert not {"Before", "After", "How"} & set(page.locator("main").inner_text().split())
    assert page.locator('[data-field="total_cost"]').count() == 1
    page.get_by_role("button", name="Reset").click()
    page.locator("#what-if summary").click()
    assert sorted(page.locator("main").inner_text().split()) == sorted(before.split())


@pytest.mark.parametrize("name", ["quotes.yaml", "starter.yaml", "lowest-loss-for-budget.yaml", "known-models.yaml"])
def test_an_edit_that_changes_nothing_draws_the_charts_that_python_did(page_of, name):
    page = page_of(name)
    charts = "figure:has([data-row]):not(:has(polyline))"
    before = [text.split() for text in page.locator(charts).all_text_contents()]
    go_to(page, "price_per_gpu_hour*=1")
    assert before
    assert set(map("".join, before)) <= {"".join(text.split()) for text in page.locator(charts).all_text_contents()}


def test_the_charts_of_a_plan_follow_an_edit(page_of):
    teams = {"a": "core", "b": "Core", "c": "data"}
    rows = [{"name": name, "team": team, "fixed_gpu_hours": 100} for name, team in teams.items()]
    page = page_of({"kind": "plan", "defaults": {"price_per_gpu_hour": 2}, "scenarios": rows}, "c.fixed_gpu_hours=900")
    assert shown(page)["charts"]["By team"] == [["data", "$1,800"], ["core", "$400"]]


def test_the_memory_chart_follows_an_edit(page_of):
    row = {"base_model": "Llama-3.1-8B", "tokens_b": 1, "sequence_length": 4096, "gpu_count": 16, "tensor_parallel": 2}
    page = page_of([row | {"name": "a"}], "sequence_length=8192")
    peak = tb.run([row | {"sequence_length": 8192}]).scenarios["peak_memory_gb"][0]
    widths = page.eval_on_selector_all(".stacks i", "(all) => all.map((part) => parseFloat(part.style.width))")
    assert sum(widths) == pytest.approx(75 * peak / 84.4, rel=1e-3)


def test_a_missed_deadline_follows_an_edit(page_of):
    page = page_of(
        [{"name": "a", "parameters_b": 7, "tokens_b": 140, "gpu_count": 64, "deadline_days": 3}], "tokens_b=280"
    )
    assert page.locator("#setbacks").inner_text() == "“a” misses its deadline."


def test_a_link_a_command_and_a_file_give_the_same_total(page_of, cli):
    other = quote(PLAN["scenarios"][1]["name"])
    page = page_of(PLAN, f"price_per_gpu_hour=1.6&pilot.tokens_b=200&{other}.mfu_percent=20")
    total = pytest.approx(1.6 * HOURS_A_BILLION_TOKENS * (200 + 2 * 1_400), rel=1e-9)
    page.reload()
    assert _cost(page) == total
    assert cli(*offered_command(page), "--json").json["totals"]["total_cost"] == total
    assert tb.run(download(page)).totals["total_cost"] == total


def test_the_command_keeps_the_options_that_made_the_report(page_of, cli):
    content = {"defaults": {"parameters_b": 7}, "grid": {"tokens_b": [100, 200]}}
    page = page_of(content, "tokens_b*=0.5&price_per_gpu_hour*=0.5", set={"price_per_gpu_hour": 4}, kind="plan")
    assert _cost(page) == pytest.approx(150 * 2 * HOURS_A_BILLION_TOKENS, rel=1e-9)
    assert [row["name"] for row in shown(page)["rows"]] == ["50B tokens", "100B tokens"]
    _assert_agrees(page, cli)


@pytest.mark.parametrize(
    ("given", "edits"),
    [({"tokens_b*": 2}, "parameters_b=14"), ({"pilot.price_per_gpu_hour": 5}, "price_per_gpu_hour=1")],
)
def test_an_edit_is_withheld_where_the_reports_own_setting_comes_after_it(page_of, given, edits):
    assert shown(page_of(PLAN, edits, set=given))["headlines"] == {}


def test_a_total_is_withheld_where_the_edit_may_mend_a_line(page_of, cli):
    content = PLAN | {"scenarios": [*PLAN["scenarios"], {"name": "bad", "tokens_b": "lots"}]}
    page = page_of(content, "tokens_b=1")
    assert _cost(page) is None
    go_to(page, "price_per_gpu_hour=1")
    assert _cost(page) == pytest.approx(1_540 * HOURS_A_BILLION_TOKENS)
    assert "incomplete" in page.locator(".cards").inner_text()


def test_figures_are_withheld_where_forecasts_learn_from_an_edited_line(page_of, cli):
    done = {"name": "done", "tokens_b": 140, "status": "done", "spent_gpu_hours": 6_000}
    content = PLAN | {"scenarios": [done, {"name": "next", "tokens_b": 500, "mfu_percent": "auto"}]}
    page = page_of(content, "done.tokens_b=200")
    assert shown(page)["headlines"] == {}
    go_to(page, "next.tokens_b=200")
    assert _assert_agrees(page, cli)


def test_a_price_in_another_currency_follows_a_change_and_no_typed_value(page_of, cli):
    rows = [{"name": "a", "tokens_b": 1, "price_per_gpu_hour": "€2"}, {"name": "fee", "fixed_cost": "€100"}]
    page = page_of(PLAN | {"currency": "USD", "rates": [{"currency": "EUR", "rate": 1.25}], "scenarios": rows})
    go_to(page, "price_per_gpu_hour+=1&fixed_cost+=10")
    assert _cost(page) == pytest.approx(3.5 * HOURS_A_BILLION_TOKENS + 135)
    _assert_agrees(page, cli)
    go_to(page, "fee.fixed_cost=10")
    assert _cost(page) is None


def test_a_size_that_a_name_gave_is_left_to_the_command(page_of):
    page = page_of([{"name": "Qwen3-30B-A3B", "parameters_b": 30, "tokens_b": 100}], "parameters_b=3")
    assert shown(page)["headlines"] == {}


def test_it_works_by_keyboard_and_resets(page_of):
    page = page_of(PLAN)
    before = _cost(page)
    page.locator("#what-if summary").press("Enter")
    page.get_by_label("Price per GPU-hour (USD)", exact=True).press_sequentially("-20%")
    assert _cost(page) == pytest.approx(0.8 * before)
    assert "−20 %" in page.locator(".cards").inner_text()
    assert page.url.endswith("#price_per_gpu_hour*=0.8")
    page.locator("#s0 summary").press("Enter")
    page.get_by_label("Change MFU (%)").press("End")
    assert _cost(page) == pytest.approx(0.4 * before)
    page.locator("#s0 .working", has_text="989 × 80 / 100").wait_for()
    page.emulate_media(media="print")
    assert "Price per GPU-hour: −20 %, for every scenario" in page.locator("#edited").inner_text()
    page.emulate_media(media="screen")
    page.get_by_role("button", name="Reset").press("Enter")
    assert _cost(page) == before
    assert not page.locator("#edited").is_visible()


def test_one_price_for_all_is_the_price_of_a_priced_pool(page_of, cli):
    pools = [{"name": "held", "gpu": "H100", "gpu_count": 8, "days": 10, "price_per_gpu_hour": 2}]
    page = page_of({"kind": "plan", "pools": pools, "scenarios": [{"name": "work", "fixed_gpu_hours": 1000}]})
    page.locator("#what-if summary").click()
    page.get_by_label("Price per GPU-hour (USD)", exact=True).fill("1.60")
    assert cli(*offered_command(page), "--json").json["totals"]["total_cost"] == pytest.approx(1.6 * 1920)


def test_a_price_for_a_file_with_none_opens_its_costs(page_of):
    page = page_of([{"parameters_b": 7, "tokens_b": 140}], "price_per_gpu_hour=$2")
    assert _cost(page) == pytest.approx(280 * HOURS_A_BILLION_TOKENS)
    assert page.get_by_role("columnheader", name="Total cost").is_visible()


def test_text_in_the_address_stays_text(page_of):
    text = "<img src=x onerror=alert(1)> $(id) it's"
    page = page_of(PLAN, f"{quote(text)}.tokens_b=1&tokens_b={quote(text)}&__proto__=1&%E0=%&mfu_percent=1constructor")
    assert page.locator("img").count() == 0
    assert text in page.locator("#edited").inner_text()
    assert f"tokens_b={text}" in offered_command(page)
    assert _cost(page) is None


def test_too_many_edits_give_no_figure(page_of):
    rows = [{"name": f"r{at}", "tokens_b": 1} for at in range(501)]
    page = page_of(PLAN | {"scenarios": rows}, link({f"r{at}.tokens_b": 2 for at in range(500)}))
    assert _cost(page) == pytest.approx(2 * 1_001 * HOURS_A_BILLION_TOKENS)
    go_to(page, link({f"r{at}.tokens_b": 2 for at in range(501)}))
    assert _cost(page) is None


def test_a_large_batch_follows_only_the_rows_of_its_table(page_of):
    axes = {"tokens_b": {"from": 1, "to": 2_500, "step": 1}}
    page = page_of({"kind": "plan", "defaults": PLAN["defaults"], "grid": axes}, "price_per_gpu_hour=1")
    assert _cost(page) is None
    assert shown(page)["rows"][0]["total_cost"] == pytest.approx(HOURS_A_BILLION_TOKENS)


def test_a_selection_gives_no_best_option(page_of):
    rows = [{"name": name, "price_per_gpu_hour": price} for name, price in zip("abc", (1, 2, 3), strict=True)]
    content = {"defaults": {"parameters_b": 7, "tokens_b": 1}, "scenarios": rows}
    seen = shown(page_of(content, "a.price_per_gpu_hour=9", sort="total_cost", top=2))
    assert (seen["headlines"], seen["best"]) == ({}, [])


WITH_DEFAULTS = {
    "kind": "plan",
    "defaults": {"gpu": "H100", "gpu_count": 64, "mfu_percent": 35, "price_per_gpu_hour": 2, "parameters_b": 7}
    | {"egress_gb": 10, "egress_price_per_gb": 1},
    "prices": [{"provider": "Acme", "gpu": "H100", "price_per_gpu_hour": 5}],
    "scenarios": [
        {"name": "a", "tokens_per_parameter": 20},
        {"name": "b", "method": "sft", "provider": "Acme", "tokens_b": 10},
        {"name": "c", "method": "generate", "tokens_b": 10},
        {"name": "licence", "fixed_cost": 1000},
    ],
}


def test_defaults_and_licences_meet_an_edit_as_on_the_command_line(page_of, cli):
    page = page_of(WITH_DEFAULTS)
    for edits in (
        "egress_gb=1000",
        "tokens_b=200",
        "provider=Acme",
        "a.provider=Acme&price_per_gpu_hour*=0.8",
        "b.method=generate",
        "c.method=sft",
        "a.parameters_b=14&tokens_b*=2",
        "a.parameters_b*=2&tokens_b*=2",
        "a.price_per_gpu_hour=3&price_per_gpu_hour*=0.5",
    ):
        go_to(page, edits)
        assert _cost(page), edits
        _assert_agrees(page, cli)
