import pytest
from openpyxl import Workbook

import trainbudget_batch as tb
from tests.support.money import RESERVED, held, messages

LATE_POOL = {"name": "later", "gpu": "H100", "gpu_count": 64, "days": 90, "available_from": 30}
BLOCKS = {"runs": 10, "billing_block_days": 30, "price_per_gpu_hour": 2}


@pytest.mark.parametrize(
    ("pools", "row", "fits"),
    [
        ([RESERVED], held("a", 520, 10), False),
        ([RESERVED], held("a", 512, 365), True),
        ([RESERVED], held("a", 8, 10, earliest_day=360), False),
        ([LATE_POOL], held("a", 8, 10, deadline_days=35), False),
        ([LATE_POOL], held("a", 8, 10, deadline_days=40), True),
        ([], held("a", 8, 3, deadline_days=30, **BLOCKS), True),
    ],
)
def test_a_run_fits_only_within_its_pools_size_and_dates(plan, pools, row, fits):
    found = tb.run(plan(kind="plan", scenarios=[row], **({"pools": pools} if pools else {})))
    assert (found.fits, found.exit_code, messages(found)) == (fits, int(not fits), "")


def test_fixed_hours_outside_every_pool_are_named(plan):
    pools = [RESERVED, {**RESERVED, "name": "other", "gpu": "B200"}]
    rows = [held("a", 8, 1, gpu="H100"), {"name": "evals", "fixed_gpu_hours": 100, "price_per_gpu_hour": 2}]
    assert "taken from no pool" in " ".join(tb.run(plan(kind="plan", pools=pools, scenarios=rows)).notes)


@pytest.mark.parametrize(("options", "day"), [({"start_date": "2027-01-01"}, 59), ({}, 0)])
def test_a_start_column_is_a_rows_earliest_date(options, day):
    book = Workbook()
    book.active.title = "Scenarios"
    for row in (("Name", "GPU count", "Duration days", "Start date"), ("a", 8, 10, "2027-03-01")):
        book.active.append(row)
    for row in options.items():
        book.create_sheet("Settings").append(row)
    book.save("p.xlsx")
    assert tb.run("p.xlsx", kind="plan").schedule["start_day"].to_list() == [day]


def test_a_written_table_cannot_pass_a_limit_on_the_interval_that_it_lost(write, cli):
    row = {"parameters_b": 7, "tokens_b": 140, "gpu": "H100", "mfu_percent": "auto", "price_per_gpu_hour": 2}
    batch = tb.run([row])
    batch.write("out.csv")
    between = sum(batch.scenarios.select("total_cost", "total_cost_high").row(0)) / 2
    assert cli("check", "out.csv", "--max", f"total_cost_high={between:.0f}").code == 1


def test_set_says_which_measured_speed_it_replaces():
    row = {"parameters_b": 7, "tokens_b": 140, "tokens_per_second_per_gpu": 9_000}
    assert "--set mfu_percent replaces tokens_per_second_per_gpu." in tb.run([row], set={"mfu_percent": 30}).notes
