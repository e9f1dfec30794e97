"""A pool whose size and price change on dates."""

import openpyxl
import pytest
from pytest import approx

import trainbudget_batch as tb
from tests.support.money import held

FIRST = {"name": "c", "gpu": "H100", "gpu_count": 8, "gpus_per_node": 8, "term_months": 3}
HOURLY, MONTHLY = FIRST | {"price_per_gpu_hour": 2}, FIRST | {"price_per_node_month": 10_000}
JANUARY, FEBRUARY, MARCH = 744, 672, 744
RUNS = [held("long", 8, 40), held("wide", 16, 10)]


def step(date, **more):
    return {"name": "c", "available_from": f"2027-{date}", **more}


# The rows of pools, and each month's expense.
RAMPS = {
    "size": ([HOURLY, step("02-01", gpu_count=16)], [16 * JANUARY, 32 * FEBRUARY, 32 * MARCH]),
    "in any order": (
        [HOURLY, step("03-01", price_per_gpu_hour=1), step("02-01", nodes=3)],
        [16 * JANUARY, 48 * FEBRUARY, 24 * MARCH],
    ),
    "a price lasts": (
        [HOURLY, step("02-01", gpu_count=16, price_per_node_hour=12), step("03-01", gpu_count=32)],
        [16 * JANUARY, 24 * FEBRUARY, 48 * MARCH],
    ),
    "monthly": ([MONTHLY, step("02-15", nodes=2)], [10_000, 15_000, 20_000]),
    "monthly, then hourly": (
        [MONTHLY, step("02-01", nodes=2, price_per_gpu_hour=1)],
        [10_000, 16 * FEBRUARY, 16 * MARCH],
    ),
    "in euros": (
        [FIRST | {"price_per_gpu_hour": "€2"}, step("02-01", gpu_count=16, price_per_gpu_hour=1)],
        [24 * JANUARY, 24 * FEBRUARY, 24 * MARCH],
    ),
    "filled down": ([HOURLY, HOURLY | step("02-01", gpu_count=16)], [16 * JANUARY, 32 * FEBRUARY, 32 * MARCH]),
}


@pytest.fixture
def ramp(plan):
    shared = {"kind": "plan", "start_date": "2027-01-01", "currency": "USD", "rates": {"EUR": 1.5}}
    return lambda pools, name="p.yaml", **more: plan(name, **shared | {"scenarios": RUNS} | more, pools=pools)


def expenses(cli, path, *more):
    return [month["expense"] for month in cli("run", path, "--json", *more).json["spend"]]


@pytest.mark.slow
@pytest.mark.parametrize("name", RAMPS)
def test_each_month_costs_its_own_size_and_price(ramp, cli, name):
    pools, months = RAMPS[name]
    path = ramp(pools)
    assert expenses(cli, path) == approx(months)
    assert cli("run", path, "--format", "xlsx", "--format", "json").code == 0
    for source in (path, "reports/p.xlsx", "reports/p.json"):
        assert expenses(cli, source, "--set", "c.price_per_gpu_hour*=0.5") == approx([each / 2 for each in months])


def test_an_added_amount_reaches_every_step_in_the_files_currency(ramp):
    pools, months = RAMPS["in euros"]
    total = tb.run(ramp(pools), set={"price_per_gpu_hour+": 0.3}).totals["total_cost"]
    assert total == approx(sum(months) + 0.3 * (8 * JANUARY + 16 * (FEBRUARY + MARCH)))


def test_a_term_from_the_middle_of_a_month_is_whole_months(ramp):
    pools = [MONTHLY | {"available_from": "2027-02-15"}, step("03-20", nodes=1)]
    assert tb.run(ramp(pools, scenarios=RUNS[:1])).totals["total_cost"] == approx(30_000)


def test_a_run_goes_on_across_a_step_and_takes_overflow_when_the_pool_shrinks(ramp, cli):
    pools = [HOURLY | {"gpu_count": 16, "overflow_price_per_gpu_hour": 5}, step("02-01", gpu_count=8)]
    found = cli("run", ramp(pools, scenarios=[held("a", 16, 41, deadline_days=41)]), "--json").json
    assert found["pools"][0]["overflow_cost"] == approx(8 * 10 * 24 * 5)
    assert found["pools"][0]["price_per_gpu_hour"] == approx(2)


def test_an_automatic_count_may_use_the_top_of_the_ramp(ramp):
    row = {
        "name": "a",
        "parameters_b": 1,
        "tokens_b": 5_000,
        "mfu_percent": 40,
        "gpu_count": "auto",
        "deadline_days": 90,
    }
    assert tb.run(ramp(RAMPS["size"][0], scenarios=[row])).scenarios["gpu_count"][0] == 16


@pytest.mark.slow
def test_a_step_that_comes_later_is_why_a_run_moves(ramp, cli, write):
    rows = [held("wide", 16, 10)]
    approved = write("approved.json", cli("run", ramp(RAMPS["size"][0], scenarios=rows), "--json").out)
    assert cli("run", "p.yaml", "--from", approved, "--json").json["moves"] == []
    later = ramp([HOURLY, step("02-10", gpu_count=16)], scenarios=rows)
    (move,) = cli("run", later, "--from", approved, "--json").json["moves"]
    assert (move["new_start_day"], "16 GPUs from day 40" in move["reason"]) == (40, True)


def test_a_sheet_may_head_the_date_from(write):
    book = openpyxl.Workbook()
    sheets = {
        "Scenarios": [["Name", "GPUs", "Duration (days)"], ["a", 8, 5]],
        "Settings": [["Kind", "plan"]],
        "Pools": [
            ["Name", "GPU", "GPUs", "Days", "From", "Price"],
            ["c", "H100", 8, 20, None, 2],
            ["c", None, 16, None, 10],
        ],
    }
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("p.xlsx")
    assert tb.run("p.xlsx").totals["total_cost"] == approx(24 * 10 * 24 * 2)


@pytest.mark.parametrize(
    ("later", "says"),
    [
        ("gpu_count: 16", "give the date of this size"),
        ("available_from: 5", "no size and no price"),
        ("available_from: 0, gpu_count: 16", "not after the start"),
        ("available_from: 30, gpu_count: 16", "not before the end"),
        ("available_from: 10, gpu_count: 24", "same available_from"),
        ("available_from: 2027-01-05, gpu_count: 24", "needs a start"),
        ("available_from: 5, gpu_count: 16, gpu: B200", "the gpu of its pool's first row"),
        ("available_from: 5, gpu_count: 16, days: 60", "the days of its pool's first row"),
        ("available_from: 5, gpu_count: 16, nodes: 3", "not its nodes"),
        ("available_from: 5, gpu_count: 4", "no whole node"),
        ("available_from: 5, gpu_count: auto", "cannot have auto"),
        ("available_from: 5, price_per_gpu_hour: €2", "one currency"),
    ],
)
def test_a_step_that_contradicts_its_ramp_is_an_error_with_its_place(write, later, says):
    pools = "- {name: c, gpu: H100, gpu_count: 8, gpus_per_node: 8, days: 30, price_per_gpu_hour: 2}\n"
    pools += f"- {{name: c, available_from: 10, gpu_count: 16}}\n- {{name: c, {later}}}\n"
    with pytest.raises(tb.InputError) as refused:
        tb.run(write("p.yaml", f"pools:\n{pools}currency: USD\nrates: {{EUR: 1}}\nscenarios: [{{fixed_cost: 1}}]"))
    assert str(refused.value).startswith("p.yaml line 4: ") and says in str(refused.value)


def test_a_pool_with_a_ramp_may_have_a_range(ramp):
    pools, months = RAMPS["size"]
    ranged = [pools[0] | {"price_per_gpu_hour_low": "-10%", "price_per_gpu_hour_high": "+25%"}, pools[1]]
    assert tb.run(ramp(ranged)).risk["total_cost"]["p90"] == approx(1.25 * sum(months), rel=0.01)


def test_a_ramp_from_the_middle_of_a_month_is_billed_whole_months():
    first = {"name": "c", "gpu": "H100", "gpu_count": 8, "term_months": 3, "price_per_gpu_month": 1_000}
    pools = [first, {"name": "c", "available_from": "2027-03-15", "gpu_count": 16}]
    work = [{"name": "a", "gpu_count": 8, "duration_days": 10}]
    batch = tb.run({"kind": "plan", "start_date": "2027-02-15", "pools": pools, "scenarios": work})
    assert batch.totals["total_cost"] == pytest.approx(8_000 + 2 * 16_000)
