"""Amounts in several currencies, at the rates that the file gives."""

import json

import openpyxl
import pytest
from pytest import approx

import trainbudget_batch as tb
from tests.support.money import held

RATES = {"kind": "plan", "currency": "USD", "rates": [{"currency": "EUR", "rate": 1.1}, {"currency": "£", "rate": 1.3}]}
POOL = {"name": "north", "gpu": "H100", "gpu_count": 8, "days": 10}
HOURS = 8 * 10 * 24


def run(name="a", **more):
    return held(name, 8, 10, **more)


# Each file has the same cost in other words: its fixed dollars, and its euros.
FILES = {
    "sign": ({"scenarios": [run(price_per_gpu_hour="€2"), run("b", price_per_gpu_hour=3)]}, 3 * HOURS, 2 * HOURS),
    "unit": ({"scenarios": [run(price="16 per node-hour EUR", gpus_per_node=8)]}, 0, 2 * HOURS),
    "column": (
        {"scenarios": [{"name": "a", "fixed_cost": 9, "currency": "eur"}, {"name": "b", "fixed_cost": 5}]},
        5,
        9,
    ),
    "one sign for a row": ({"scenarios": [run(price_per_gpu_hour="2 EUR", fixed_cost=9)]}, 0, 2 * HOURS + 9),
    "two in a row": ({"scenarios": [run(price_per_gpu_hour="€2", fixed_cost="$9")]}, 9, 2 * HOURS),
    "a default is not the row's": (
        {"defaults": {"price_per_gpu_hour": 2}, "scenarios": [run(fixed_cost=9, currency="EUR"), run("b")]},
        4 * HOURS,
        9,
    ),
    "a default in euros": (
        {"defaults": {"price_per_gpu_hour": "€2"}, "scenarios": [run(fixed_cost=9), run("b", price_per_gpu_hour=3)]},
        3 * HOURS + 9,
        2 * HOURS,
    ),
    "a default currency": (
        {
            "defaults": {"currency": "EUR", "price_per_gpu_hour": 2},
            "scenarios": [run(fixed_cost=9), run("b", fixed_cost=10, currency="GBP")],
        },
        13,
        4 * HOURS + 9,
    ),
    "storage": (
        {"scenarios": [run(price_per_gpu_hour="$2", storage_gb=100, storage_price_per_gb_month="€0.5")]},
        2 * HOURS,
        50,
    ),
    "price list": (
        {
            "prices": [{"provider": "Nord", "gpu": "H100", "price_per_gpu_hour": "€2"}],
            "scenarios": [run(provider="Nord")],
        },
        0,
        2 * HOURS,
    ),
    "pool": (
        {
            "pools": [POOL | {"price_per_gpu_hour": 2, "currency": "EUR", "overflow_price_per_gpu_hour": "$5"}],
            "scenarios": [held("a", 16, 4, deadline_days=4), {"name": "b", "fixed_cost": 7}],
        },
        5 * 8 * 4 * 24 + 7,
        2 * HOURS,
    ),
    "owned pool": (
        {
            "pools": [POOL | {"days": 365, "purchase_cost": "$600", "life_years": 3, "running_cost_per_month": "€10"}],
            "scenarios": [run()],
        },
        200,
        120,
    ),
}


@pytest.fixture(params=FILES)
def case(request, plan):
    parts, dollars, euros = FILES[request.param]
    return plan(**RATES, **parts), lambda rate: approx(dollars + rate * euros)


@pytest.mark.slow
def test_each_amount_is_converted_at_its_own_rate(case):
    path, cost_at = case
    assert tb.run(path).totals["total_cost"] == cost_at(1.1)
    assert tb.run(path, set={"EUR.rate": 1.5}).totals["total_cost"] == cost_at(1.5)


@pytest.mark.slow
@pytest.mark.parametrize("format", ["json", "xlsx"])
def test_a_written_file_keeps_the_quotes_and_follows_a_new_rate(case, cli, format):
    path, cost_at = case
    assert cli("run", path, "--format", format).code == 0
    again = tb.run(f"reports/p.{format}", set={"EUR.rate": 1.5})
    assert again.totals["total_cost"] == cost_at(1.5)
    assert again.problems.is_empty()


def test_a_table_of_results_is_in_the_currency_of_the_file(plan, cli):
    cli("run", plan(**RATES, **FILES["one sign for a row"][0]), "--format", "csv")
    again = tb.run("reports/p.csv")
    assert (again.currency, again.scenarios["total_cost"][0]) == ("USD", approx(1.1 * (2 * HOURS + 9)))


def test_the_workbook_follows_an_edited_rate(plan, cli, office):
    paths = [plan(f"{at}.yaml", **RATES, **parts) for at, (parts, _, _) in enumerate(FILES.values())]
    for path in paths:
        cli("run", path, "--format", "xlsx")
        book = openpyxl.load_workbook(f"reports/{path.stem}.xlsx")
        book["Rates"]["B2"] = 1.5
        book.save(path.with_suffix(".xlsx"))
    for path, edited in zip(paths, office.convert([each.with_suffix(".xlsx") for each in paths]), strict=True):
        headers, *rows = openpyxl.load_workbook(edited, data_only=True)["Scenarios"].values
        column = "Total cost (USD)" if "Total cost (USD)" in headers else "Rental cost (USD)"
        costs = [row[headers.index(column)] for row in rows]
        assert costs == approx(tb.run(path, set={"EUR.rate": 1.5}).scenarios["total_cost"].to_list())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sign", "price list", "pool"])
def test_a_rate_is_a_cause_in_a_diff(plan, cli, name):
    parts, _, euros = FILES[name]
    found = cli("diff", plan(**RATES, **parts), "--what-if", "EUR.rate=1.2", "--json").json
    assert found["totals"]["total_cost"]["change"] == approx(0.1 * euros)
    assert {each["field"] for change in found["changes"] for each in change["drivers"]} == {"rates"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "overrides", "cost"),
    [
        ("sign", {"price_per_gpu_hour*": 2}, (6 + 4.4) * HOURS),
        ("sign", {"price_per_gpu_hour+": 1}, (4 + 3.2) * HOURS),
        ("sign", {"price_per_gpu_hour": "£1"}, 2.6 * HOURS),
        ("sign", {"a.price_per_gpu_hour": 1}, (3 + 1.1) * HOURS),
        ("sign", {"a.price_per_gpu_hour": "$1"}, 4 * HOURS),
        ("column", {"a.fixed_cost": 100}, 115),
        ("column", {"fixed_cost": 100}, 200),
        ("column", {"b.currency": "GBP"}, 9.9 + 6.5),
        ("price list", {"price_per_gpu_hour*": 2}, 4.4 * HOURS),
        ("pool", {"north.price_per_gpu_hour": 3}, 3847 + 3.3 * HOURS),
        ("pool", {"north.price_per_gpu_hour": "£3"}, 3847 + 3.9 * HOURS),
        ("pool", {"north.price_per_gpu_hour+": 1}, 3847 + 3.2 * HOURS),
        ("owned pool", {"north.running_cost_per_month+": 1}, 200 + 144),
    ],
)
def test_set_keeps_track_of_currencies(plan, name, overrides, cost):
    assert tb.run(plan(**RATES, **FILES[name][0]), set=overrides).totals["total_cost"] == approx(cost)


@pytest.mark.parametrize(
    ("axis", "prices"),
    [(["€2", "$2"], [2, 2.2]), ({"from": "€1", "to": "€2", "step": 1}, [1.1, 2.2]), ([1, 2], [1, 2])],
)
def test_an_axis_has_its_own_currency(plan, axis, prices):
    rows = [run(fixed_cost=10, currency="GBP")]
    batch = tb.run(plan(**RATES, compare_by="price_per_gpu_hour", grid={"price_per_gpu_hour": axis}, scenarios=rows))
    assert batch.options["total_cost"].to_list() == approx([13 + HOURS * price for price in prices])


@pytest.mark.parametrize(("own", "cost"), [("CAD", 2), ("EUR", 1.8)])
def test_a_dollar_sign_is_the_files_own_dollar_or_else_usd(plan, own, cost):
    path = plan(kind="plan", currency=own, rates={"USD": 0.9}, scenarios=[{"name": "a", "fixed_cost": "$2"}])
    assert tb.run(path).totals["total_cost"] == approx(cost)


def test_a_rate_for_dollars_opens_the_built_in_prices(plan):
    rows = [run(provider="AWS", gpu="H100")]
    in_dollars, in_euros = (
        tb.run(plan(scenarios=rows, **more)) for more in ({}, {"currency": "EUR", "rates": {"USD": 0.5}})
    )
    assert in_euros.scenarios["total_cost"][0] == approx(in_dollars.scenarios["total_cost"][0] / 2)
    assert in_euros.problems["message"][0] == in_dollars.problems["message"][0]


def test_a_quota_may_be_in_another_currency(plan, cli):
    path = plan(
        **RATES, quotas=[{"team": "t", "cost": "€100"}], scenarios=[{"name": "a", "team": "t", "fixed_cost": 55}]
    )
    assert cli("run", path, "--json").json["teams"][0]["quota_used_percent"] == approx(50)


def test_the_working_shows_the_quote_as_typed(plan, cli):
    shown = cli("explain", plan(**RATES, **FILES["sign"][0]), "a").out
    assert "quoted as €2.00" in shown and "€2.00 × 1.1" in shown


def test_a_file_in_one_currency_has_no_column_for_it(write):
    batch = tb.run(write("p.csv", "name,Fixed cost,Currency\na,€5,EUR\nb,7,EUR\n"))
    assert (batch.currency, json.loads(batch.to_json())["scenarios"][0]["typed"]) == ("EUR", ["fixed_cost"])


@pytest.mark.parametrize(
    ("text", "place", "says"),
    [
        ("currency: USD\nscenarios:\n- {fixed_cost: 1}\n- {fixed_cost: £1}", "line 4", "{currency: GBP, rate: …}"),
        ("currency: EUR\nscenarios:\n- {fixed_cost: $1}", "line 3", "{currency: USD, rate: …}"),
        ("scenarios:\n- {fixed_cost: €1}\n- {fixed_cost: 2}", "line 3", "names no currency"),
        ("scenarios:\n- {fixed_cost: 1, currency: EUR}\n- {fixed_cost: 2}", "line 3", "names no currency"),
        ("defaults: {fixed_cost: 2}\nscenarios:\n- {fixed_cost: €1}\n- {name: b}", "line 1", "names no currency"),
        ("rates: {EUR: 1.1}\nscenarios:\n- {fixed_cost: £1}", "line 3", "{currency: GBP, rate: …}"),
        ("rates: {USD: 0.9}\nscenarios:\n- {fixed_cost: $1}", "line 1", "Set currency"),
        (
            "rates:\n- {currency: EUR, rate: 1}\n- {currency: €, rate: 2}\nscenarios: [{fixed_cost: 1}]",
            "line 3",
            "same",
        ),
        ("rates:\n- {currency: EUR, rate: 0}\nscenarios: [{fixed_cost: 1}]", "line 2", "ate"),
        ("rates: {EUR: 1.1}\nscenarios:\n- {fixed_cost: $1, currency: EUR}", "line 3", "name another"),
    ],
)
def test_a_currency_in_doubt_is_an_error_with_its_place(write, text, place, says):
    with pytest.raises(tb.InputError) as refused:
        tb.run(write("p.yaml", text))
    assert f"p.yaml {place}:" in str(refused.value) and says in str(refused.value)
