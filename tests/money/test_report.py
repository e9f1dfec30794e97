from urllib.parse import quote

import pytest
from pytest import approx

import trainbudget_batch as tb
from tests.support.money import RESERVED, held

WORK = [
    held("a", 512, 200, gpu="H100", labels={"phase": "main"}),
    {"name": "b", "gpu": "H100", "parameters_b": 8, "tokens_b": 9_000, "gpu_count": 64, "mfu_percent": "auto"},
    held("c", 8, 9, gpu="A100", price_per_gpu_month=900),
    held("d", 8, 9, gpu="H200", provider="V"),
]
PRICES = [{"provider": "V", "gpu": "H200", "price_per_node_month": 20_000, "gpus_per_node": 8}]


@pytest.fixture
def path(plan):
    pools = [RESERVED | {"overflow_price_per_gpu_hour": 3.5}]
    return plan(kind="plan", group_by="phase", pools=pools, prices=PRICES, scenarios=WORK)


def test_it_shows_committed_used_and_idle_money(path, open_page):
    batch = tb.run(path)
    text = open_page(*batch.write_all("out", format="html")).inner_text("main")
    assert "is committed to pools" in text
    assert all(f"{batch.pools[name].item():,.2f}" in text for name in ("committed_cost", "used_cost", "idle_cost"))
    assert "By phase" in text


@pytest.mark.parametrize("edit", [{"price_per_gpu_hour*": 0.8}, {"price_per_gpu_hour+": 0.4}, {"duration_days*": 2}])
def test_the_what_if_pays_for_the_pool_as_the_engine_does(path, open_page, edit):
    (report,) = tb.run(path).write_all("out", format="html")
    page = open_page(report)
    page.evaluate(
        "hash => { location.hash = hash; }", "&".join(f"{quote(name)}={value}" for name, value in edit.items())
    )
    page.wait_for_selector("#edited-tag:not([hidden])")
    totals = tb.run(path, set=edit).totals
    for selector, name in (("data-field", "total_cost"), ("data-figure", "total_cost_high")):
        assert float(page.get_attribute(f'#answer [{selector}="{name}"]', "data-value")) == approx(
            totals[name], rel=1e-9
        )


def test_the_tables_of_money_follow_a_what_if(plan, open_page):
    cloud = {"name": "cloud", "gpu": "H100", "gpu_count": 512, "days": 365}
    parts = {"pools": [RESERVED, cloud], "scenarios": WORK[:2], "defaults": {"price": 3}}
    path = plan(compare_by="pool", group_by="phase", grid={"pool": ["reserved", "cloud"]}, **parts)
    page = open_page(*tb.run(path).write_all("before", format="html"))
    page.evaluate("location.hash = 'price_per_gpu_hour*=0.8&duration_days*=1.1'")
    page.wait_for_selector("#edited-tag:not([hidden])")
    engine = open_page(
        *tb.run(path, set={"price_per_gpu_hour*": 0.8, "duration_days*": 1.1}).write_all("after", format="html")
    )
    for table in ("#money-0", "#money-1", "#money-2"):
        assert sorted(page.inner_text(table).splitlines()) == sorted(engine.inner_text(table).splitlines())
    assert not page.query_selector("[id^=money].not-redone")
