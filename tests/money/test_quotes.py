import openpyxl
import pytest
from pytest import approx

import trainbudget_batch as tb
from tests.support.money import held, messages

# 16 GPUs for 10 days are 3,840 GPU-hours, and 11,520 in a whole month.
WORK = {"gpu_count": 16, "duration_days": 10, "gpus_per_node": 8}


def quotes(write, header, *rows, **options):
    return tb.run(write("q.csv", "\n".join([f"name,{header}", *rows]) + "\n"), set=WORK, **options)


@pytest.mark.parametrize(
    ("header", "cells", "price", "cost"),
    [
        ("Price", "$24/node-hr", 3, 11_520),
        ("Price", "24 per instance-hour", 3, 11_520),
        ("Price", '"$14,400 per node-month"', 1_800 / 730, 28_800),
        ("Price", "1.8k/GPU/month", 1_800 / 730, 28_800),
        ("Price", "$2.49/hr", 2.49, 9_561.6),
        ("price_per_gpu_hour", "$24/node-hr", 3, 11_520),
        ("$/node-hr", "24", 3, 11_520),
        ("Price (USD per instance-hour)", "24", 3, 11_520),
        ("Monthly price per node", "14400", 1_800 / 730, 28_800),
        ("Price per node", "$24/h", 3, 11_520),
        ("Price per hour,Unit", "24,node", 3, 11_520),
        ("Price,Unit", "1800,GPU-month", 1_800 / 730, 28_800),
        ("Price,Unit", "2,Research", 2, 7_680),
        ("price_per_node_month,billing_block_days", "14400,7", 1_800 / 730, 16 * 14 * 24 * 1_800 / 730),
    ],
)
def test_a_quote_is_read_in_its_unit(write, header, cells, price, cost):
    batch = quotes(write, header, f"a,{cells}")
    assert batch.problems.is_empty()
    assert batch.scenarios.select("price_per_gpu_hour", "total_cost").row(0) == approx((price, cost))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Price", "$24/node"),
        ("Price", "$900/month"),
        ("Price", "$60 per GPU-day"),
        ("price_per_gpu_hour", "900 a month"),
        ("Price,Unit", "24,per node"),
        ("Price,Unit", "900,monthly"),
        ("Price,Unit", "60,per day"),
        ("Price,Unit", "24,per 8xH100 node"),
        ("Price,Unit", "24,"),
        ("Price,Unit", "$24/GPU-hr,per node-hour"),
        ("Price per GPU-hour,Unit", "3,per node-hour"),
    ],
)
def test_a_unit_in_doubt_is_an_error_even_after_writing(write, header, cells):
    other = "b,$24/node-hr" if "," not in header else "b,3,GPU-hour" if "GPU-hour" in header else "b,24,node-hour"
    batch = quotes(write, header, f"a,{cells}", other)
    assert batch.scenarios["name"].to_list() == ["b"]
    assert batch.problems.select("severity", "name").rows() == [("error", "a")]
    for path in batch.write_all("out", format="xlsx,json"):
        assert tb.run(path).scenarios.select("name", "price_per_gpu_hour").rows() == [("b", 3)]


def test_a_header_that_leaves_the_unit_open_is_an_error(write):
    batch = quotes(write, "Price per node", "a,24")
    assert batch.scenarios.is_empty()
    assert "an hour or a month" in messages(batch)


def test_a_unit_column_can_be_declared_a_label(write):
    batch = quotes(write, "Price,Unit", "a,2,per node", column={"Unit": "label"})
    assert (batch.scenarios["price_per_gpu_hour"].item(), batch.problems.height) == (2, 0)


def test_a_bare_figure_among_other_units_is_an_error(write):
    batch = quotes(write, "Price", "a,$24/node-hr", "b,2.5")
    assert batch.problems.select("severity", "name").rows() == [("error", "b")]


def test_a_price_list_is_read_with_its_spot_flag_and_memory(plan):
    listed = {"instance_name": "box", "gpu_name": "A100", "gpu_count": 8}
    offers = [(80, False, 24), (80, True, 8), (40, False, 16)]
    prices = [listed | {"gpu_memory": memory, "spot": spot, "price": price} for memory, spot, price in offers]
    asked = [{}, {"pricing": "spot"}, {"gpu_memory_gb": 40}]
    rows = [held(str(at), 8, 1, gpu="A100", provider="box", **own) for at, own in enumerate(asked)]
    batch = tb.run(plan(prices=prices, scenarios=rows))
    assert (batch.scenarios["price_per_gpu_hour"].to_list(), batch.problems.height) == ([3, 1, 2], 0)


def test_a_bare_price_beside_a_node_is_refused(write):
    with pytest.raises(tb.InputError, match="one GPU or of a whole node"):
        tb.run(write("p.csv", "Name,Params (B),Tokens (B),GPU,Price\na,7,140,8x H100,24\n"))


def test_a_discount_in_a_priced_pool_is_an_error(plan):
    pools = [{"gpu": "H100", "gpu_count": 8, "days": 30, "price_per_gpu_hour": 2}]
    batch = tb.run(plan(pools=pools, scenarios=[held("a", 8, 1, discount_percent=10)]))
    assert batch.problems.select("severity", "field").rows() == [("error", "discount_percent")]


def test_a_unit_may_name_the_currency(write):
    assert quotes(write, "Price,Unit", "a,24,EUR per node-hour").currency == "EUR"


def test_a_node_price_needs_the_nodes_size():
    batch = tb.run([held("a", 8, 1, price_per_node_hour=24)])
    assert (batch.exit_code, "Give gpus_per_node" in messages(batch)) == (3, True)


def test_set_and_an_axis_take_units(plan):
    path = plan(scenarios=[{"name": "a", **WORK}], grid={"price": ["$2/GPU-hr", "$24/node-hr"]})
    assert tb.run(path).scenarios["total_cost"].to_list() == [7_680, 11_520]
    assert tb.run(path, set={"price": "14400/node-month"}).scenarios["total_cost"].to_list() == [28_800]


def test_a_row_of_prices_gives_its_node_and_its_billing(plan):
    prices = [{"provider": "V", "gpu": "H100", "pricing": "reserved", "price": "14400/node-month", "gpus_per_node": 8}]
    batch = tb.run(plan(prices=prices, scenarios=[held("a", 12, 31, gpu="H100", provider="V", pricing="reserved")]))
    assert batch.problems.is_empty()
    assert batch.scenarios["total_cost"].item() == approx(2 * 2 * 14_400)


@pytest.mark.parametrize(
    ("row", "price", "words"),
    [
        ({"provider": "AWS", "gpu": "H100"}, 6.88, "2026-11-28"),
        ({"provider": "Lambda", "gpu": "H200"}, 3.99, "June 2024"),
        ({"provider": "Lambda", "gpu": "H100", "pricing": "spot"}, 2.49, "Lambda sells no spot"),
    ],
)
def test_a_built_in_price_gets_one_warning_with_its_date(row, price, words):
    batch = tb.run([held("a", 1, 1, **row)])
    assert batch.scenarios["price_per_gpu_hour"].item() == price
    assert words in batch.problems["message"].item()


def test_a_replaced_price_that_a_stored_workbook_lists_is_kept_and_dated(plan):
    prices = [{"provider": "Lambda", "gpu": "H100", "price_per_gpu_hour": 3.29, "as_of": "2024-06"}]
    batch = tb.run(plan(prices=prices, scenarios=[held("a", 1, 1, gpu="H100", provider="Lambda")]))
    assert batch.scenarios["price_per_gpu_hour"].item() == 3.29
    assert "June 2024" in messages(batch)


def test_a_downloaded_price_list_is_a_prices_sheet():
    book = openpyxl.Workbook()
    book.active.title = "Scenarios"
    for row in [
        ["name", "gpu", "gpu_count", "duration_days", "provider", "pricing"],
        ["by instance", "H100", 8, 1, "small-1", None],
        ["by cloud", "H100", 8, 1, "Acme", None],
        ["spot", "H100", 8, 1, "Acme", "spot"],
        ["in two regions", "A100", 8, 1, "old-8", None],
    ]:
        book.active.append(row)
    prices = book.create_sheet("Prices")
    for row in [
        ["Cloud provider", "InstanceType", "AcceleratorName", "AcceleratorCount", "Price", "SpotPrice", "Region"],
        ["Acme", "cpu-4", None, None, 0.2, 0.1, "east"],
        ["Acme", "slice", "L4", 0.125, 0.2, 0.1, "east"],
        ["Acme", "small-1", "H100", 1, 3.5, None, "east"],
        ["Acme", "big-8", "H100", 8, 24, 8, "east"],
        ["Acme", "old-8", "A100", 8, 12, None, "east"],
        ["Acme", "old-8", "A100", 8, 16, None, "west"],
    ]:
        prices.append(row)
    book.save("list.xlsx")
    batch = tb.run("list.xlsx")
    (written,) = batch.write_all("out", format="xlsx")
    for each in (batch, tb.run(written)):
        assert each.scenarios["price_per_gpu_hour"].to_list() == [3.5, 3, 1, 2]
        assert each.problems.select("name").rows() == [("in two regions",)]


@pytest.mark.parametrize(
    ("change", "factor", "month"),
    [({"price_per_gpu_hour*": 0.8}, 0.8, 0.8 * 28_800), ({"price_per_gpu_hour+": 0.5}, 1.2, 28_800 + 0.5 * 16 * 730)],
)
def test_a_relative_change_reaches_every_unit_and_keeps_monthly_billing(plan, change, factor, month):
    ways = [
        {"price_per_gpu_hour": 2.5},
        {"price_per_node_hour": 20},
        {"price_per_node_month": 14_400},
        {"provider": "V"},
    ]
    path = plan(
        prices=[{"provider": "V", "gpu": "H100", "price_per_gpu_month": 1_800}],
        scenarios=[{"name": f"s{at}", "gpu": "H100", **WORK, **way} for at, way in enumerate(ways)],
    )
    costs = tb.run(path, set=change).scenarios["total_cost"].to_list()
    assert costs == approx([factor * 9_600] * 2 + [month] * 2)


_P5 = "labels: {machine: p5.48xlarge}"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.csv", "Name,Fixed GPU-hours,GPU,GPUs,Instance,Price\na,9,H100,1,p5.48xlarge,11\n"),
        ("p.csv", "Name,Fixed GPU-hours,GPU,Instance,Price,Unit\na,9,H100,p5.48xlarge,11,per hour\n"),
        ("p.yaml", f"defaults: {{price: 11}}\nscenarios: [{{fixed_gpu_hours: 9, {_P5}}}]"),
        ("p.yaml", f"grid: {{offer: [{{name: a, price: 11, {_P5}}}]}}\nscenarios: [{{fixed_gpu_hours: 9}}]"),
        ("p.yaml", f"pools: [{{gpu: H100, gpu_count: 8, days: 9, price: 11, {_P5}}}]\nscenarios: [{{fixed_cost: 9}}]"),
        ("p.yaml", "prices: [{provider: a, gpu: H100, instance: p5, price: 11}]\nscenarios: [{fixed_cost: 9}]"),
    ],
)
def test_a_bare_price_is_refused_wherever_it_stands_beside_an_instance(write, name, text):
    with pytest.raises(tb.InputError, match="one GPU or of a whole node"):
        tb.run(write(name, text))
