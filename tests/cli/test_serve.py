"""`trainbudget serve`, as a process of its own."""

import json
import shutil
import socket
from pathlib import Path

import pytest

import trainbudget_batch as tb
from tests.support.pages import download, link, offered_command, serving
from tests.support.programs import EXAMPLES

pytestmark = pytest.mark.slow
PLAN = "kind: plan\nscenarios:\n  - {name: main run, fixed_gpu_hours: %s, price_per_gpu_hour: 2}\n"
CONFIG = {"model_type": "llama", "hidden_size": 512, "intermediate_size": 2048, "num_attention_heads": 8}
CONFIG |= {"num_hidden_layers": 4, "vocab_size": 32000}


@pytest.fixture(scope="module")
def lab_year():
    with serving(EXAMPLES / "lab-year.yaml") as server:
        yield server


@pytest.fixture
def browse(browser):
    """Opens an address, and fails the test on an error in the page's scripts."""
    faults, page = [], browser.new_page()
    page.on("pageerror", lambda error: faults.append(str(error)))
    yield lambda address: page.goto(address) and page
    page.close()
    assert faults == []


def _wait_for_cost(page, cost):
    is_shown = "(cost) => Math.abs(document.querySelector('[data-field=total_cost]')?.dataset.value - cost) < 0.01"
    page.wait_for_function(is_shown, arg=cost)


def test_only_its_own_address_is_answered(lab_year):
    assert lab_year.parts.hostname == "127.0.0.1"
    assert lab_year.get()[0] == lab_year.get(host="localhost:9000")[0] == 200
    refused = [lab_year.get(target=target) for target in ("/", "/?key=", "/?key=%C3%A9", "/version", "/download")]
    refused += [lab_year.get(target=f"/?{lab_year.parts.query[:-1]}"), lab_year.get(host="example.org")]
    assert [status for status, _ in refused] == [403] * 6 + [400]
    assert not any("2027" in text for _, text in refused)
    assert lab_year.get(target=f"/lab-year.yaml?{lab_year.parts.query}")[0] == 404


def test_the_page_does_not_hold_the_secret(lab_year):
    assert lab_year.parts.query.removeprefix("key=") not in lab_year.get("tokens_b*=2")[1]


@pytest.mark.parametrize(
    ("query", "edits"),
    [
        ("reserved.nodes=80&price_per_gpu_hour*=0.8", {"reserved.nodes": 80, "price_per_gpu_hour*": 0.8}),
        ("tokens_b*=2", {"tokens_b*": 2}),
        ("mfu_percent=30%&main+run.storage_gb=400TB", {"mfu_percent": 30, "main run.storage_gb": 400_000}),
        (
            "reserved.price_per_gpu_hour=1,5&mfu_percent=auto",
            {"reserved.price_per_gpu_hour": 1.5, "mfu_percent": "auto"},
        ),
        ("data%20licence.fixed_cost+=1e+3", {"data licence.fixed_cost": 251_000}),
        ("fixed_cost=1&fixed_cost*=2", {"fixed_cost*": 2}),
    ],
)
def test_an_edit_gives_the_engines_figures(lab_year, query, edits):
    totals, found = tb.run(EXAMPLES / "lab-year.yaml", set=edits).totals, lab_year.headlines(query)
    for name in ("total_cost", "total_gpu_hours"):
        assert found[name] == pytest.approx(totals[name], rel=1e-12)


def test_a_price_for_all_is_the_price_of_the_pool(lab_year):
    # The pool's 512 GPUs for the year, the licence, and 400 TB for nine months at $0.02 a GB.
    found = lab_year.headlines("reserved.nodes=64&price_per_gpu_hour=1.6")
    assert found["total_cost"] == pytest.approx(512 * 8_760 * 1.6 + 250_000 + 72_000)


def test_the_verdict_follows(lab_year):
    assert lab_year.headlines("fixed_cost*=0.99")["total_cost"] == pytest.approx(10_610_700)
    assert "beyond the pools cost" not in lab_year.get()[1]
    assert "beyond the pools cost" in lab_year.get("tokens_b*=2")[1]


@pytest.mark.parametrize(
    ("name", "edits", "cost"),
    [
        ("rent-or-buy.yaml", {"pool": "reserved"}, 10_291_200),
        ("known-models.yaml", {"base_model": "Llama-3.1-405B"}, 0),
    ],
)
def test_options_and_searches_follow(name, edits, cost):
    cost = cost or tb.run(EXAMPLES / name, set=edits).scenarios["total_cost"].min()
    with serving(EXAMPLES / name) as server:
        assert server.headlines(link(edits))["total_cost"] == pytest.approx(cost)


@pytest.mark.parametrize(
    ("query", "says"),
    [
        ("mfu_percent=140", "above the maximum"),
        ("nobody.tokens_b=1", "No scenario is named nobody"),
        ("usage=jobs.txt", "usage is not an input"),
        ("tokens_b=%3Cimg%3E", "&lt;img&gt;"),
        ("&".join(["tokens_b=1"] * 501), "limit of 500 edits"),
        ("team=" + "a" * 30_000, "30,000 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_edit_gets_its_message_and_no_figure(lab_year, query, says):
    status, text = lab_year.get(query)
    assert (status, says in text, "<img>" in text) == (400, True, False)
    assert lab_year.headlines(query) == {}


def test_an_edit_cannot_name_a_file_that_the_plan_does_not(write):
    for folder, layers in (("own", 4), ("other", 8)):
        write(f"{folder}/config.json", json.dumps(CONFIG | {"num_hidden_layers": layers}))
    rows = [
        {"name": "a", "base_model": "./own", "tokens_b": 1},
        {"name": "b", "base_model": "Llama-3.1-8B", "tokens_b": 1},
    ]
    with serving(write("plan.yaml", json.dumps({"kind": "plan", "scenarios": rows}))) as server:
        hours = tb.run("plan.yaml").scenarios["total_gpu_hours"][0]
        assert server.headlines("b.base_model=./own")["total_gpu_hours"] == pytest.approx(2 * hours)
        for path in ("./other", "own/../other/x.json", str(Path("other/config.json").resolve()), ".\\other"):
            assert "An edit cannot name a file" in server.get(link({"base_model": path}))[1]
        for path in ("other", "other/config.json", "own/../other"):
            assert server.headlines(link({"base_model": path})) == {}

        write("own/config.json", json.dumps(CONFIG | {"num_hidden_layers": 40}))
        assert server.headlines()["total_gpu_hours"] == pytest.approx(tb.run("plan.yaml").totals["total_gpu_hours"])


def test_it_takes_the_options_of_run_and_follows_their_files(write):
    write("plan.yaml", "start_date: 2027-01-01\n" + PLAN % 100)
    write("used.csv", "job,date,gpu_hours\nmain run,2027-01-02,150\n")
    with serving("plan.yaml", "--usage", "used.csv", "--set", "price_per_gpu_hour=3") as server:
        assert server.headlines()["cost_at_completion"] == pytest.approx(450)
        write("used.csv", "job,date,gpu_hours\nmain run,2027-01-02,250\n")
        assert server.headlines("price_per_gpu_hour=4")["cost_at_completion"] == pytest.approx(1_000)
        assert server.get("price_per_gpu_hour*=2")[0] == 400


def test_it_takes_a_port_writes_nothing_and_stops_quietly(write, cli):
    file = write("plan.yaml", PLAN % 100)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "It is in use" in cli("serve", file, "--port", port).err
    with serving(file, "--port", port) as server:
        assert (server.parts.port, server.headlines("fixed_gpu_hours=5")["total_cost"]) == (port, 10)
    assert server.process.returncode == 0
    assert (list(Path().iterdir()), file.read_text()) == ([file], PLAN % 100)
    assert cli("serve", "missing.yaml").code == 2


def test_the_page_follows_edits_and_saves_through_a_broken_file(write, browse):
    with serving(write("plan.yaml", "scenarios: [")) as server:
        page = browse(server.address)
        assert "plan.yaml line" in page.locator("#refusal").inner_text()
        write("plan.yaml", PLAN % 100)
        _wait_for_cost(page, 200)
        page.locator("#what-if summary").click()
        page.get_by_label("Price per GPU-hour (USD)", exact=True).press_sequentially("1,5")
        _wait_for_cost(page, 150)
        assert "−$50" in page.locator("#answer").inner_text()
        Path("plan.yaml").unlink()
        page.locator("#refusal").wait_for()
        assert not page.locator("[data-field]").count()
        write("plan.yaml", PLAN % 300)
        _wait_for_cost(page, 450)
        page.reload()
        assert page.locator("#edits li").count() == 1
    page.locator(".is-stopped").wait_for()


def test_a_pool_has_controls(lab_year, browse, cli):
    shutil.copy(EXAMPLES / "lab-year.yaml", ".")
    page = browse(lab_year.address)
    page.locator("#what-if summary").click()
    page.locator("#scope").select_option("reserved")
    page.get_by_label("Nodes", exact=True).fill("80")
    assert offered_command(page) == ["run", "lab-year.yaml", "--set", "reserved.nodes=80"]
    cost = cli(*offered_command(page), "--json").json["totals"]["total_cost"]
    _wait_for_cost(page, cost)
    page.get_by_text("in reserved instead of 640").wait_for()
    assert tb.run(download(page)).totals["total_cost"] == pytest.approx(cost)
