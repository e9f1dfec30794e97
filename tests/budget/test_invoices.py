"""Invoices and the forecast that follows. Each expected figure is worked out by hand."""

import datetime
import json

import openpyxl
import polars as pl
import pytest

import trainbudget_batch as tb
from tests.support.programs import EXAMPLES

pytestmark = pytest.mark.slow

HALF = {"start": "2027-01-01", "end": "2027-06-30"}
DISK = {"name": "disk", "monthly_cost": 100, **HALF}
# 8 GPUs at 1,000 a month. The line takes them for 10 of the pool's 181 days.
POOL = {"name": "main", "gpu": "H100", "gpu_count": 8, "term_months": 6, "start_date": "2027-01-01"}
RENTED = POOL | {"price_per_gpu_month": 1_000}
HELD = {"name": "held", "gpu_count": 8, "start": "2027-01-01", "end": "2027-01-10"}


def paid(*rows):
    return "Date,Line,Amount,Until\n" + "".join(f"2027-{row}\n" for row in rows)


def outcome(batch):
    """Spent and at completion, after a check that the months and the cash add up to them."""
    assert batch.exit_code == 0, batch.problems["message"].to_list()
    totals, spend = batch.totals, batch.spend
    assert spend["actual_expense"].sum() == pytest.approx(totals["spent_cost"], abs=1e-6)
    assert spend["expense"].sum() == pytest.approx(totals["cost_at_completion"])
    return pytest.approx((totals["spent_cost"], totals["cost_at_completion"]), abs=1e-6)


def months(batch, figure="expense"):
    return pytest.approx(batch.spend[figure].to_list(), abs=1e-6)


def accrued(batch):
    return [(row["line"], row["month"]) for row in json.loads(batch.to_json())["budget"] if row["is_accrued"]]


def test_a_month_without_its_invoice_is_accrued_and_a_refund_is_no_invoice(run):
    batch = run({"scenarios": [DISK]}, paid("01-31,disk,120", "02-10,disk,(15)", "03-31,Disk,130"))
    assert outcome(batch) == (235, 635)
    assert months(batch) == [120, 85, 130, 100, 100, 100]
    assert accrued(batch) == [("disk", "2027-02")]
    assert batch.scenarios.select("spent_cost", "cost_at_completion").row(0) == pytest.approx((235, 635))


@pytest.mark.parametrize("kind", ["line", "pool"])
def test_a_contract_from_the_middle_of_a_month_counts_no_half_month_twice(run, kind):
    dates = {"start": "2027-01-15", "end": "2027-07-14"}
    plan = {"start_date": "2027-01-01", "scenarios": [{"name": "main", "monthly_cost": 8_000, **dates}]}
    if kind == "pool":
        plan = {"pools": [RENTED | {"available_from": "2027-01-15"}], "scenarios": [HELD | dates]}
    with pytest.raises(tb.InputError, match=r"paid0.csv line 2: main starts within this month.* as Until"):
        run(plan, paid("01-15,main,8000"))
    prorated = 8_000 * 17 / 31
    assert outcome(run(plan, paid(f"01-31,main,{prorated}"))) == (prorated, 48_000)
    by_anniversary = [f"0{month}-15,main,8000,2027-0{month + 1}-14" for month in range(1, 7)]
    assert outcome(run(plan, paid(*by_anniversary))) == (48_000, 48_000)


@pytest.mark.parametrize(("first", "share"), [(1, 17 / 31), (2, 1 / 2)])
@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("kind", ["line", "pool"])
def test_invoices_from_the_15th_to_the_14th_change_no_month(run, kind, count, first, share):
    dates = {"start": f"2027-0{first}-15", "end": f"2027-0{first + 6}-14"}
    plan = {"scenarios": [{"name": "main", "monthly_cost": 8_000, **dates}]}
    if kind == "pool":
        plan = {"pools": [RENTED | {"start_date": dates["start"]}], "scenarios": [HELD | dates]}
    # A term is whole months, and a line's last month is prorated.
    expected = [8_000 * share, *[8_000] * 5, 8_000 * (1 - share if kind == "pool" else 14 / 31)]
    invoices = paid(*(f"0{month}-15,main,8000,2027-0{month + 1}-14" for month in range(first, first + count)))
    assert months(run(plan)) == expected
    assert months(run(plan, invoices)) == expected
    assert months(run(plan, paid(f"0{first}-28,main,{8_000 * share}", f"0{first + 1}-28,main,8000"))) == expected


@pytest.mark.parametrize(
    ("term", "step", "last_months"),
    [
        ({}, [{"available_from": "2027-05-01", "gpu_count": 16}], [*[16_000] * 3, 8_000]),
        ({}, [{"available_from": "2027-05-01", "price_per_gpu_month": 900}], [*[7_200] * 3, 3_600]),
        ({"term_months": None, "days": 181}, [], [*[8_000] * 3, 8_000 * 14 / 31]),
    ],
)
def test_a_ramp_or_a_term_in_days_from_the_15th_has_whole_months_too(run, term, step, last_months):
    pools = [RENTED | {"start_date": "2027-02-15"} | term, *({"name": "main"} | each for each in step)]
    plan = {"pools": pools, "scenarios": [HELD | {"start": "2027-03-01", "end": "2027-03-10"}]}
    for batch in (run(plan), run(plan, paid("02-15,main,8000,2027-03-14"))):
        assert months(batch) == [4_000, 8_000, 8_000, *last_months]


@pytest.mark.parametrize("kind", ["line", "pool"])
def test_a_quarter_in_advance_at_an_hourly_price_is_spread_by_the_day(run, kind):
    plan = {"scenarios": [HELD | HALF | {"name": "main", "price_per_gpu_hour": 1}]}
    if kind == "pool":
        plan = {"pools": [POOL | {"price_per_gpu_hour": 1}], "scenarios": [HELD]}
    batch = run(plan, paid(f"01-01,main,{192 * 90},2027-03-31"))
    assert months(batch) == [192 * days for days in (31, 28, 31, 30, 31, 30)]


def test_a_mean_month_counts_as_a_whole_one_in_february(run):
    pool = POOL | {"price_per_gpu_hour": 2, "start_date": "2027-02-15"}
    with pytest.raises(tb.InputError, match="main starts within this month"):
        run(
            {"pools": [pool], "scenarios": [HELD | {"start": "2027-03-01", "end": "2027-03-10"}]},
            paid("02-15,main,11680"),
        )


def test_a_first_part_month_with_its_fee_is_no_whole_month(run):
    line = DISK | {"start": "2027-01-15", "end": "2027-02-28", "monthly_cost": 310, "fixed_cost": 140}
    assert outcome(run({"scenarios": [line]}, paid("01-31,disk,310"))) == (310, 620)


def test_a_credit_note_may_prorate_the_first_month(run):
    line = DISK | {"start": "2027-01-15", "end": "2027-02-28", "monthly_cost": 310}
    assert outcome(run({"scenarios": [line]}, paid("01-31,disk,310", "01-31,disk,-140"))) == (170, 480)


def test_the_summary_says_what_is_spent_with_no_invoice(run):
    work = {"name": "work", "gpu_count": 1, "fixed_gpu_hours": 240, "price_per_gpu_hour": 2, "start": "2027-01-01"}
    text = " ".join(run({"scenarios": [DISK, work]}, paid("01-31,disk,100")).to_text().split())
    assert "spent $580 and 240 GPU-hours. Of that, $480 has no invoice" in text


def test_a_recurring_line_with_no_invoice_at_all_is_not_spent(run):
    held = {"name": "held", "gpu_count": 1, "price_per_gpu_hour": 1, **HALF}
    batch = run({"scenarios": [DISK, held]}, paid("01-31,disk,100", "01-20,travel,7"))
    assert outcome(batch) == (107, 607 + 181 * 24)
    assert accrued(batch) == [("held", "2027-01")]
    assert batch.totals["spent_gpu_hours"] == pytest.approx(31 * 24)


def test_what_is_paid_in_advance_is_all_spent_and_only_its_expense_is_spread(run):
    batch = run({"scenarios": [DISK]}, paid("01-01,disk,360,Apr-27"))
    assert outcome(batch) == (360, 560)
    assert (months(batch), months(batch, "cash")) == ([90, 90, 90, 90, 100, 100], [360, 0, 0, 0, 100, 100])
    assert json.loads(batch.to_json())["as_of_day"] == 31


@pytest.mark.parametrize(
    ("more", "amount", "expected"),
    [
        ({}, 100, 1_810),
        ({}, 2_000, 2_000),
        ({"percent_done": 25}, 600, 2_400),
        ({"status": "done"}, 100, 100),
        ({"status": "cancelled", "percent_done": 50}, 100, 100),
        ({"fixed_cost": -1_810}, -100, -1_810),
        ({"fixed_cost": -1_810}, -2_000, -2_000),
    ],
)
def test_a_one_off_line_by_its_invoices_or_its_typed_cost(run, more, amount, expected):
    line = {"name": "work", "fixed_cost": 1_810, **HALF} | more
    for batch in (
        run({"scenarios": [line]}, paid(f"01-15,work,{amount}")),
        run({"scenarios": [line | {"spent_cost": amount}]}),
    ):
        assert outcome(batch) == (amount, expected)
        assert batch.scenarios["cost_at_completion"][0] == pytest.approx(expected)


def test_what_was_due_and_is_unpaid_falls_in_the_first_open_month(run):
    # 10 a day, so 590 were due by the end of February.
    batch = run({"scenarios": [{"name": "work", "fixed_cost": 1_810, **HALF}]}, paid("02-15,work,200"))
    assert months(batch) == [0, 200, 390 + 310, 300, 310, 300]


def test_the_rest_falls_after_the_months_of_an_instalment(run):
    batch = run({"scenarios": [{"name": "work", "fixed_cost": 1_810, **HALF}]}, paid("01-01,work,900,2027-03-31"))
    assert months(batch) == [300, 300, 300, 300, 310, 300]


@pytest.mark.parametrize(("amount", "expected"), [(100, 650), (150, 650), (180, 680)])
def test_a_set_up_fee_is_paid_by_what_an_invoice_has_above_its_month(run, amount, expected):
    assert outcome(run({"scenarios": [DISK | {"fixed_cost": 50}]}, paid(f"01-31,disk,{amount}"))) == (amount, expected)


def test_a_typed_cost_covers_the_time_up_to_today(run):
    assert outcome(run({"scenarios": [DISK | {"spent_cost": 330}]}, as_of="2027-04-01")) == (330, 630)
    assert run({"scenarios": [DISK | {"spent_cost": 0}]}, as_of="2027-04-01").totals["cost_at_completion"] == 600


def test_invoices_after_the_as_of_day_do_not_count(run):
    batch = run({"scenarios": [DISK]}, paid("01-31,disk,120", "02-28,disk,900"), as_of="2027-02-01")
    assert outcome(batch) == (120, 620)


def test_money_that_was_paid_replaces_the_hours_of_the_usage(run):
    rows = [{"name": name, "fixed_gpu_hours": 1_000, "price_per_gpu_hour": 2, **HALF} for name in "ab"]
    usage = [{"job": name, "date": "2027-02-14", "gpu_hours": 300} for name in "ab"]
    batch = run({"scenarios": rows, "usage": usage}, paid("01-31,a,750"))
    assert outcome(batch) == (750 + 600, 4_000)
    assert (batch.totals["spent_gpu_hours"], json.loads(batch.to_json())["as_of_day"]) == (600, 45)


@pytest.mark.parametrize(
    ("pool", "rows", "expected"),
    [
        (RENTED, ["01-31,main,8200", "03-31,main,7900"], (16_100, 48_100)),
        # The line's payment is a part of the commitment, unless the pool has an invoice of its own for that month.
        (RENTED, ["01-31,held,2000"], (2_000, 48_000)),
        (RENTED, ["01-31,held,2000", "01-31,main,6100"], (8_100, 48_100)),
        # A quarter is prepaid, so each month's rent is 6,000.
        (RENTED | {"prepay_percent": 25}, ["01-01,main,12000,2027-06-30", "01-31,main,6100"], (18_100, 48_100)),
        (RENTED | {"prepay_percent": 25}, ["01-31,main,18000"], (18_000, 48_000)),
        (RENTED | {"prepay_percent": 25}, ["01-31,main,6100"], (6_100, 48_100)),
        (RENTED | {"prepay_percent": 100}, ["01-01,main,48000"], (48_000, 48_000)),
        # Depreciation of 1,000 a month has no invoice.
        (
            POOL | {"purchase_cost": 24_000, "life_years": 2, "running_cost_per_month": 500},
            ["01-31,main,650"],
            (1_650, 9_150),
        ),
    ],
)
def test_a_priced_pool(run, pool, rows, expected):
    batch = run({"pools": [pool], "scenarios": [HELD]}, paid(*rows))
    assert outcome(batch) == expected
    assert batch.spend["cash"].sum() == pytest.approx(expected[1] + (18_000 if "purchase_cost" in pool else 0))


def test_an_invoice_for_a_pool_replaces_its_overflow_too(run):
    plan = {"pools": [RENTED | {"overflow_price_per_gpu_hour": 3}], "scenarios": [HELD | {"gpu_count": 16}]}
    batch = run(plan, paid("01-31,main,14000"))
    assert batch.totals["total_cost"] == pytest.approx(48_000 + 8 * 240 * 3)
    assert months(batch) == [14_000, *[8_000] * 5]


PEAK = {
    "pools": [RENTED | {"overflow_price_per_gpu_hour": 3}],
    "scenarios": [
        {"name": "base", "gpu_count": 8, **HALF},
        {"name": "peak", "gpu_count": 4, "start": "2027-02-01", "end": "2027-02-28"},
    ],
}
OVERFLOW = 4 * 28 * 24 * 3


@pytest.mark.parametrize(
    ("rows", "above_plan"),
    [
        (["01-31,main,8000", f"02-28,main,{8000 + OVERFLOW}", "02-28,base,50"], 50),
        (["01-31,main,8000", f"02-28,main,{8000 + OVERFLOW}", "02-28,base,20000"], 20_000),
        (["01-31,main,8000", f"02-28,peak,{OVERFLOW}"], 0),
        (["01-31,base,8000", "02-28,base,8000", f"02-28,peak,{OVERFLOW}"], 0),
        (["01-31,base,8000", "02-28,base,8000", f"02-28,peak,{OVERFLOW + 700}"], 700),
    ],
)
def test_what_a_pools_lines_were_paid_counts_once(run, rows, above_plan):
    batch = run(PEAK, paid(*rows))
    assert batch.totals["cost_at_completion"] == pytest.approx(48_000 + OVERFLOW + above_plan)
    assert batch.spend["cash"].sum() == pytest.approx(48_000 + OVERFLOW + above_plan)


@pytest.mark.parametrize("rows", [["01-31,main,8000", "01-31,base,5000"], ["01-31,base,13000"], ["01-31,base,8000"]])
def test_a_fee_of_a_line_in_a_pool_is_paid_once(run, rows):
    plan = {"pools": [RENTED], "scenarios": [{"name": "base", "gpu_count": 8, "fixed_cost": 5_000, **HALF}]}
    assert run(plan, paid(*rows)).totals["cost_at_completion"] == pytest.approx(53_000)


STORING = {"name": "base", "team": "t", "gpu_count": 8, "monthly_cost": 3_000, **HALF}
HOURLY = POOL | {"price_per_gpu_hour": 1}
JANUARY, FEBRUARY, RENT = (8 * 24 * days for days in (31, 28, 181))


@pytest.mark.parametrize(
    ("rows", "is_accrued"),
    [
        ([f"01-31,main,{JANUARY}", "01-31,base,3000", f"02-28,main,{FEBRUARY}", "02-28,base,3000"], False),
        ([f"01-31,base,{JANUARY + 3000}", f"02-28,base,{FEBRUARY + 3000}"], False),
        ([f"01-31,main,{JANUARY}", "01-31,base,3000", f"02-28,base,{FEBRUARY + 3000}"], False),
        (["01-31,base,3000", "02-28,base,3000"], True),
        (["01-01,base,18000,2027-06-30"], True),
    ],
)
def test_a_line_keeps_its_pools_charge_whoever_is_invoiced(run, rows, is_accrued):
    plan = {"pools": [HOURLY], "scenarios": [STORING], "quotas": [{"team": "t", "gpu": "H100", "cost": 99_000}]}
    batch = run(plan, paid(*rows))
    assert outcome(batch) == (sum(int(row.split(",")[2]) for row in rows), RENT + 18_000)
    assert months(batch) == [8 * 24 * days + 3_000 for days in (31, 28, 31, 30, 31, 30)]
    for table in (batch.scenarios, batch.teams, batch.accelerators):
        assert table["cost_at_completion"].to_list() == pytest.approx([RENT + 18_000])
    assert batch.quotas["quota_used_percent"].item() == pytest.approx(100 * (RENT + 18_000) / 99_000)
    assert bool(accrued(batch)) == ("are accrued" in batch.to_text()) == is_accrued


@pytest.mark.parametrize(
    ("rows", "spent"),
    [
        ([f"01-31,main,{JANUARY}"], JANUARY),
        ([f"01-31,main,{JANUARY}", "01-31,base,3000"], JANUARY + 3_000),
        (["01-31,base,3000"], 3_000),
    ],
)
def test_a_line_in_a_pool_has_spent_the_same_in_every_table(run, tmp_path, rows, spent):
    batch = run({"pools": [HOURLY], "scenarios": [STORING]}, paid(*rows))
    for each in (batch, *(tb.run(batch.write(tmp_path / name)) for name in ("written.json", "written.xlsx"))):
        assert [each.scenarios["spent_cost"].item(), each.teams["spent_cost"].item()] == pytest.approx([spent] * 2)
        assert outcome(each) == (spent, RENT + 18_000)


@pytest.mark.parametrize(
    ("typed", "as_of", "line"), [(2_000, "2027-02-01", RENT - JANUARY + 2_000), (9_000, None, RENT)]
)
def test_a_typed_cost_is_all_that_a_line_in_a_pool_has_spent(run, typed, as_of, line):
    row = {"name": "base", "gpu_count": 8, "spent_cost": typed, **HALF}
    batch = run({"pools": [HOURLY], "scenarios": [row]}, as_of=as_of)
    assert outcome(batch) == (JANUARY if as_of else typed, RENT)
    own = batch.ledger.filter(pl.col("basis") != "planned", line="base")
    assert [batch.scenarios["cost_at_completion"].item(), own["expense"].sum()] == pytest.approx([line, line])
    assert own.filter(basis="actual")["expense"].sum() == pytest.approx(typed)


EVALS = {"name": "evals", "gpu": "H100", "fixed_gpu_hours": 6_000, **HALF}


def months_of(batch, line):
    own = batch.ledger.filter(pl.col("basis") != "planned", line=line)
    return own.group_by("month").agg(pl.sum("expense")).sort("month")["expense"]


def test_what_a_line_pays_ahead_of_its_hours_stays_in_its_month_and_pays_the_rent(run):
    batch = run({"pools": [HOURLY], "scenarios": [EVALS]}, paid("01-31,evals,1000", "02-28,evals,1000"))
    own = months_of(batch, "evals")
    assert [own[0], own[1], own[2:].sum()] == pytest.approx([1_000, 1_000, 4_000])
    assert outcome(batch) == (2_000, RENT) and batch.spend["expense"][0] == pytest.approx(JANUARY)
    typed = run({"pools": [HOURLY], "scenarios": [EVALS | {"spent_cost": 2_000}]}, as_of="2027-03-01")
    assert outcome(typed) == (JANUARY + FEBRUARY, RENT)


def test_a_lines_invoices_for_the_whole_rent_leave_each_months_rent(run):
    line = {"name": "base", "gpu_count": 8, **HALF, "start": "2027-01-16"}
    batch = run({"pools": [HOURLY], "scenarios": [line]}, paid(f"01-31,base,{JANUARY}", f"02-28,base,{FEBRUARY}"))
    for figure in ("expense", "cash"):
        assert months(batch, figure) == [8 * 24 * days for days in (31, 28, 31, 30, 31, 30)]


@pytest.mark.parametrize("start", ["2027-01-01", "2027-01-16"])
def test_a_pooled_lines_one_off_cost_stays_in_the_month_of_its_invoice(run, start):
    line = {"name": "base", "gpu_count": 8, "fixed_cost": 30_000, **HALF, "start": start}
    rows = paid(f"01-31,base,{JANUARY + 30_000}", f"02-28,base,{FEBRUARY}")
    expense = run({"pools": [HOURLY], "scenarios": [line]}, rows).spend["expense"]
    assert [expense[0], expense[1]] == pytest.approx([JANUARY + 30_000, FEBRUARY])


def test_an_overspend_in_a_pool_stays_in_its_month(run):
    plan = {"pools": [HOURLY], "scenarios": [{"name": "base", "gpu_count": 8, **HALF}]}
    batch = run(plan, paid(f"01-31,base,{JANUARY}", "02-28,base,20000"))
    for found in (months_of(batch, "base"), batch.spend["expense"], batch.spend["cash"]):
        assert found[:3].to_list() == pytest.approx([JANUARY, 20_000, JANUARY])
    assert accrued(batch) == []


def test_a_typed_cost_before_its_line_begins_is_paid_in_advance(run):
    later = DISK | {"name": "tools", "start": "2027-04-01", "spent_cost": 300}
    batch = run({"start_date": "2027-01-01", "scenarios": [later]}, as_of="2027-03-01")
    assert outcome(batch) == (300, 300)


def test_a_monthly_cost_that_has_not_begun_keeps_its_months(run):
    later = DISK | {"name": "tools", "start": "2027-04-01", "monthly_cost": 7}
    assert months(run({"scenarios": [DISK, later]}, paid("01-31,disk,100"))) == [100, 100, 100, 107, 107, 107]
    ended = DISK | {"name": "tools", "end": "2027-01-31", "monthly_cost": 7}
    assert months(run({"scenarios": [DISK, ended]}, as_of="2027-04-01")) == [107, *[100] * 5]


def test_a_lines_typed_cost_is_a_part_of_its_pools_invoice(run):
    plan = {"pools": [RENTED], "scenarios": [{"name": "base", "gpu_count": 8, "spent_cost": 8000, **HALF}]}
    assert outcome(run(plan, paid("01-31,main,8000"))) == (8_000, 48_000)


def test_the_prepayment_of_a_ramp_is_spread_as_its_rent_is(run):
    pools = [RENTED | {"prepay_percent": 25}, {"name": "main", "available_from": "2027-04-01", "gpu_count": 16}]
    batch = run({"pools": pools, "scenarios": [HELD]}, paid("01-01,main,18000"))
    assert months(batch) == [*[8_000] * 3, *[16_000] * 3]


PREPAID = RENTED | {"prepay_percent": 25}


@pytest.mark.parametrize(
    ("pool", "rows", "expected"),
    [
        (PREPAID, ["01-01,main,12960,2027-06-30"], 48_960),
        (PREPAID, ["01-01,main,6000,2027-06-30", "01-15,main,6000,2027-06-30", "01-31,main,6000"], 48_000),
        (PREPAID, ["01-01,main,6000,2027-06-30", "01-31,main,6000"], 48_000),
        (RENTED | {"prepay_percent": 14}, ["01-01,main,6720,2027-06-30", "01-31,main,6880", "02-28,main,6720"], 47_840),
        (RENTED | {"prepay_percent": 14}, ["01-01,main,6720", "01-31,main,6880", "02-28,main,6720"], 47_840),
        (RENTED | {"prepay_percent": 14}, ["01-31,main,6720"], 47_840),
        (RENTED | {"prepay_percent": 10}, ["01-01,main,21600,2027-03-31"], 48_000),
        (PREPAID, ["03-15,main,12000,2027-06-30"], 48_000),
        (RENTED | {"prepay_percent": 20}, ["01-01,main,9600", "02-28,main,6400"], 48_000),
        (PREPAID, ["01-31,main,6000", "03-31,main,18000"], 48_000),
        (PREPAID | {"gpu_count": 16}, ["01-01,main,12000,2027-06-30"], 96_000),
        (PREPAID, ["01-01,main,12000,2027-06-30", "01-01,main,36000,2027-06-30"], 48_000),
        (PREPAID, ["01-01,main,12000,2027-06-30", "01-01,main,18000,2027-03-31"], 48_000),
    ],
)
def test_a_prepayment_need_not_be_the_plans_amount(run, pool, rows, expected):
    spent = sum(int(row.split(",")[2]) for row in rows)
    assert outcome(run({"pools": [pool], "scenarios": [HELD]}, paid(*rows))) == (spent, expected)


@pytest.mark.parametrize(
    ("start", "step", "first_invoice", "expected"),
    [
        ("2027-02-01", [], 12_000 + 6_000, [8_000] * 6),
        ("2027-02-15", [], 12_000 + 3_000, [4_000, *[8_000] * 5, 4_000]),
        ("2027-02-01", [{"available_from": "2027-05-01", "gpu_count": 16}], 18_000 + 6_000, [8_000] * 3 + [16_000] * 3),
    ],
)
def test_a_prepayment_that_is_invoiced_with_the_first_rent_is_spread(run, start, step, first_invoice, expected):
    pools = [PREPAID | {"start_date": start}, *({"name": "main"} | each for each in step)]
    plan = {"pools": pools, "scenarios": [HELD | {"start": "2027-03-01", "end": "2027-03-10"}]}
    batch = run(plan, paid(f"02-28,main,{first_invoice}"))
    assert outcome(batch) == (first_invoice, sum(expected))
    assert (months(batch), months(batch, "cash")) == (expected, run(plan).spend["cash"].to_list())


def test_the_order_of_the_rows_does_not_decide_which_is_the_prepayment(run):
    plan = {"pools": [RENTED | {"prepay_percent": 60}], "scenarios": [HELD]}
    rows = ["01-01,main,19200,2027-06-30", "01-01,main,28800,2027-06-30"]
    for each in (rows, rows[::-1]):
        assert outcome(run(plan, paid(*each))) == (48_000, 48_000)


def test_rent_in_advance_leaves_the_overflow_to_come(run):
    assert outcome(run(PEAK, paid("01-01,main,48000,2027-06-30"))) == (48_000, 48_000 + OVERFLOW)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["01-31,disk,300,2027-03-31"], [100] * 6),
        (["01-16,disk,100,2027-02-14"], [100 * 15 / 31 + 100 * (16 / 31) / (16 / 31 + 1 / 2)]),
    ],
)
def test_an_invoice_is_spread_over_the_time_that_it_covers(run, rows, expected):
    found = run({"scenarios": [DISK]}, paid(*rows)).spend["expense"].head(len(expected))
    assert found.to_list() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("more", "amount", "expected"),
    [
        ({"percent_done": 50}, 600, 2_000),
        ({"percent_done": 50}, 900, 2_600),
        ({"percent_done": 50}, 1_100, 3_000),
        ({"status": "done"}, 600, 1_000),
        ({"status": "done"}, 1_500, 1_500),
        ({"percent_done": 50}, -10, 1_980),
    ],
)
def test_usage_since_the_last_invoice_is_owed(run, more, amount, expected):
    row = {"name": "a", "fixed_gpu_hours": 1_000, "price_per_gpu_hour": 2, **HALF} | more
    usage = [{"job": "a", "date": "2027-01-20", "gpu_hours": 300}, {"job": "a", "date": "2027-02-14", "gpu_hours": 200}]
    assert outcome(run({"scenarios": [row], "usage": usage}, paid(f"01-31,a,{amount}"))) == (amount, expected)


@pytest.mark.parametrize(("more", "later"), [({"percent_done": 50}, 1_000), ({"status": "done"}, 0)])
def test_usage_since_the_last_invoice_is_accrued_in_its_own_month(run, more, later):
    row = {"name": "a", "fixed_gpu_hours": 1_000, "price_per_gpu_hour": 2, **HALF} | more
    usage = [{"job": "a", "date": "2027-01-20", "gpu_hours": 300}, {"job": "a", "date": "2027-02-28", "gpu_hours": 200}]
    batch = run({"scenarios": [row], "usage": usage}, paid("01-31,a,600"))
    expense = batch.spend["expense"]
    assert [expense[0], expense[1], expense[2:].sum()] == pytest.approx([600, 400, later])
    assert accrued(batch) == [("a", "2027-02")]


def test_a_refund_alone_shows_no_pace(run):
    row = {"name": "a", "fixed_cost": 1_000, "percent_done": 50, **HALF}
    assert outcome(run({"scenarios": [row]}, paid("01-31,a,-10"))) == (-10, 1_000)


OWNED = POOL | {"purchase_cost": 24_000, "life_years": 2, "running_cost_per_month": 500}


@pytest.mark.parametrize("rows", [["01-31,main,500"], ["01-31,main,500", "02-28,main,500"], ["01-31,disk,100"]])
def test_an_owned_pool_that_is_in_use_is_not_idle_for_lack_of_an_invoice(run, rows):
    batch = run({"pools": [OWNED], "scenarios": [HELD | HALF, DISK]}, paid(*rows), as_of="2027-03-01")
    assert outcome(batch) == (2_000 + sum(int(row.split(",")[2]) for row in rows), 9_600)
    spent = batch.ledger.filter(basis="actual")
    assert spent.filter(line="held")["expense"].sum() == pytest.approx(9_000 * 59 / 181)
    # Two short months cost more than their hours are charged.
    assert spent.filter(kind="idle")["expense"].sum() == pytest.approx(3_000 - 9_000 * 59 / 181)


SPLIT = [DISK | {"end": "2027-03-31"}, DISK | {"name": "disk from April", "start": "2027-04-01"}]
IN_YEN = {"currency": "USD", "rates": {"JPY": 0.01}, "scenarios": [DISK | {"currency": "JPY"}]}
NUMBERED = "Date,Line,Amount,Invoice\n2027-01-31,disk,{},A1\n"


@pytest.mark.parametrize(
    ("plan", "files", "message"),
    [
        ({"scenarios": [DISK]}, [paid("01-01,disk,150,2027-06-30")], "line 2.*only 25% of what disk"),
        ({"pools": [RENTED], "scenarios": [HELD]}, [paid("01-01,main,12000,2027-06-30")], "only 25% of what main"),
        ({"pools": [OWNED], "scenarios": [HELD]}, [paid("01-01,main,7200")], "as depreciation"),
        ({"pools": [PREPAID], "scenarios": [HELD]}, [paid("01-01,main,15000")], "line 2.*hold the prepayment"),
        ({"pools": [PREPAID], "scenarios": [HELD]}, [paid(*["01-09,main,6000"] * 3)], "hold the prepayment"),
        (IN_YEN, [paid("01-31,disk,100")], "line 2: disk is priced in another currency"),
        (IN_YEN | {"pools": [RENTED | {"currency": "JPY"}]}, [paid("01-31,main,8000")], "main is priced in another"),
        ({"scenarios": SPLIT}, [paid("04-30,disk,100")], "after disk ends. Name disk from April"),
        ({"scenarios": [DISK]}, [NUMBERED.format(120), NUMBERED.format(110)], "paid1.csv.*invoice A1"),
        ({"scenarios": [DISK]}, [paid("01-31,disk,-100", "01-31,tea,-1", "01-31,travel,-5")], "Every amount is neg"),
    ],
)
def test_invoices_that_would_give_a_wrong_forecast_are_refused(run, plan, files, message):
    with pytest.raises(tb.InputError, match=message):
        run(plan, *files)


def test_an_invoice_that_names_its_currency_is_read_again(run, tmp_path):
    bare, batch = run(IN_YEN), run(IN_YEN, paid("01-31,disk,JPY 200", "02-28,disk,USD 3"))
    for each in (batch, *(tb.run(batch.write(tmp_path / name)) for name in ("written.json", "written.xlsx"))):
        assert outcome(each) == (5, 9)
    assert "amount 200.00 JPY" in tb.diff(bare, batch).to_text()


@pytest.mark.parametrize(("as_of", "expected"), [("2027-06-30", 620), ("2027-04-01", 120)])
def test_a_done_line_awaits_its_invoices_if_it_ran_to_its_end(run, as_of, expected):
    batch = run({"scenarios": [DISK | {"status": "done"}]}, paid("01-31,disk,120"), as_of=as_of)
    assert outcome(batch) == (120, expected)
    assert batch.scenarios["cost_at_completion"][0] == pytest.approx(expected)


def test_set_takes_the_headers_of_the_file(run):
    batch = run({"pools": [RENTED], "scenarios": [DISK, HELD]}, set={"disk.End": "2027-03-31", "main.GPUs": 16})
    assert batch.totals["total_cost"] == pytest.approx(300 + 96_000)


def test_each_option_has_all_that_was_paid(run):
    held = {"name": "held", "gpu_count": 1, **HALF}
    plan = {"compare_by": "price_per_gpu_hour", "grid": {"price_per_gpu_hour": [1, 2]}, "scenarios": [DISK, held]}
    options = run(plan, paid("01-31,disk,120", "01-31,held,800", "01-31,travel,5")).options
    assert options["spent_cost"].to_list() == pytest.approx([925, 925])
    assert options["cost_at_completion"].to_list() == pytest.approx([1_425 + 150 * 24, 1_425 + 150 * 48])


def test_a_row_that_two_files_share_counts_once_and_two_equal_rows_in_one_count_twice(run):
    first = paid("01-31,disk,60", "01-31,disk,60")
    second = "Date,Vendor,Line item,Net,Total\n31 Jan 2027,N,DISK,$60.00,72\n28 Feb 2027,N,disk,$110.00,132\n"
    assert outcome(run({"scenarios": [DISK]}, first, second)) == (230, 630)


def test_totals_are_skipped_and_a_vendor_named_total_is_not(run):
    rows = (
        "Vendor,Date,Line,Amount\nN,2027-01-05,disk,50\nN,2027-01-31,disk,70\nTotal,2027-01-31,fuel,120\nTotal,,,240\n"
    )
    assert outcome(run({"scenarios": [DISK]}, rows)) == (240, 740)


def test_another_currency_needs_its_rate(run):
    invoices = paid("01-31,disk,€100")
    plan = {"currency": "USD", "scenarios": [DISK]}
    assert outcome(run(plan | {"rates": [{"currency": "EUR", "rate": 1.2}]}, invoices)) == (120, 620)
    with pytest.raises(tb.InputError, match=r"paid0.csv line 2: .*EUR.*rates"):
        run(plan, invoices)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2027-02-30,disk,1", "2027-02-30"),
        ("02/03/2027,disk,1", "day or the month"),
        (",disk,1", "no date"),
        ("2207-02-01,disk,1", "ten years"),
        ("2027-02-01,disk,", "no amount"),
        ("2027-02-01,disk,TBC", "TBC"),
        ("2027-02-01,disk,1,200.00,", "wrong columns"),
        ("2027-02-01,Total,120", "like a total"),
        ("2027-02-01,**disk**,1", "Did you mean disk"),
        ("2027-02-01,dsik,1", "Did you mean disk"),
        ("2027-02-01,disk,1,2027-01-01", "before the date"),
    ],
)
def test_a_bad_invoice_is_an_error_with_its_place(run, row, message):
    with pytest.raises(tb.InputError, match=f"paid0.csv line 3: .*{message}"):
        run({"scenarios": [DISK]}, paid("01-31,disk,120,") + row + "\n")


def test_invoices_come_as_a_sheet_a_workbook_or_a_data_frame(run, tmp_path):
    book = openpyxl.Workbook()
    for row in (["Line item", "Start", "End", "Monthly cost"], ["disk", "Jan-27", "Jun-27", 100]):
        book.active.append(row)
    sheet, day = book.create_sheet("Invoices"), datetime.date(2027, 1, 31)
    for row in (
        ["Paid so far"],
        [],
        ["Date", "Line", "Amount"],
        [day, "disk", 70],
        [day, "disk", 50],
        ["Total", None, 120],
    ):
        sheet.append(row)
    book.save(path := tmp_path / "book.xlsx")
    frame = pl.DataFrame({"date": [day], "line": ["disk"], "amount": [120.0]})
    for batch in (tb.run(path), *(run({"scenarios": [DISK]}, actuals=each) for each in (path, frame))):
        assert outcome(batch) == (120, 620)


@pytest.mark.parametrize("suffix", ["xlsx", "json"])
@pytest.mark.parametrize("count", [2, 2_400])
def test_a_written_file_keeps_the_invoices_and_takes_more(run, tmp_path, suffix, count):
    january = [f"01-{at % 28 + 1:02},disk,{120 / count}" for at in range(count)]
    written = run({"scenarios": [DISK]}, paid(*january)).write(tmp_path / f"written.{suffix}")
    assert outcome(again := tb.run(written)) == (120, 620)
    assert again.problems.is_empty() and len(json.loads(again.to_json())["tables"]["actuals"]) <= 2
    for rows in (["02-28,disk,90"], [*january, "02-28,disk,90"]):
        (more := tmp_path / "more.csv").write_text(paid(*rows))
        assert outcome(tb.run(written, actuals=more)) == (210, 610)


def test_a_flat_table_has_no_invoices_and_so_no_total(run, tmp_path):
    written = run({"scenarios": [DISK]}, paid("01-31,disk,120")).write(tmp_path / "written.csv")
    assert tb.run(written).totals is None


@pytest.mark.parametrize("suffix", ["xlsx", "csv", "yaml"])
def test_the_starter_is_the_example(tmp_path, suffix):
    batch = tb.run(tb.init(tmp_path / f"new.{suffix}", starter="budget"))
    assert batch.problems.is_empty() and batch.totals["total_cost"] == pytest.approx(1_828_700.8)


def test_the_example_is_held_against_what_was_approved():
    approved = tb.run(EXAMPLES / "budget.yaml")
    options = {"actuals": EXAMPLES / "budget-invoices.csv", "set": {"object storage.monthly_cost": 13_000}}
    april = tb.run(EXAMPLES / "budget.csv", from_=approved, **options)
    # Storage adds 6,700 so far and 27,000 from now on, the licence 15,000, and travel 6,200. Tracking saves 4,800.
    assert april.spend["planned_expense"].sum() == pytest.approx(1_828_700.8)
    assert outcome(april) == (549_410.4, 1_828_700.8 + 50_100)
    assert accrued(april) == [("training cluster", "2027-03")]


@pytest.mark.parametrize(
    ("header", "cell", "fix"),
    [
        ("Period", "Feb-27", "Until"),
        ("Service from", "2026-12-01", "Until"),
        ("Type", "Credit note", "negative amount"),
        ("Credit", "$40.00", "negative amount"),
        ("Status", "Void", "Take the row out"),
    ],
)
def test_an_unread_cell_that_changes_an_invoice_is_refused(run, header, cell, fix):
    with pytest.raises(tb.InputError, match=f"line 2: {header} says .*{fix}"):
        run([DISK], f"Date,Line,Amount,{header}\n2027-01-03,disk,100,{cell}\n")


def test_a_ledger_with_columns_that_agree_is_read(run):
    ledger = "Date,Line,Amount,Period,Period end,Type,Credit\n2027-01-03,disk,600,Jan-27,2027-06-30,Invoice,0.00\n"
    batch = run([DISK], f"{ledger}2027-01-09,disk,-50,Jan-27,,Credit note,\n")
    assert batch.totals["cost_at_completion"] == pytest.approx(550)


def test_the_json_of_a_reforecast_keeps_its_schedule_its_day_and_its_budget(run, tmp_path):
    plan = {"pools": [RENTED | {"overflow_price_per_gpu_hour": 3}], "scenarios": [HELD | {"end": "2027-05-31"}]}
    april = run(plan, paid("01-31,main,8500"), from_=run(plan), as_of="2027-04-01", set={"main.gpu_count": 16})
    again = tb.run(written := april.write(tmp_path / "april.json"))
    assert again.problems.is_empty() and again.schedule.equals(april.schedule)
    assert outcome(again) == (8_500, 8_500 + 5 * 16_000)
    assert (months(again, "planned_expense"), again.totals) == ([8_000] * 6, pytest.approx(april.totals))
    assert tb.diff(written, written).totals["spent_gpu_hours"]["new"] == pytest.approx(90 * 24 * 8)


@pytest.mark.parametrize("more", [{}, {"percent_done": 100}, {"status": "done"}])
def test_a_runs_storage_goes_on_after_its_invoices(run, more):
    stored = {"storage_gb": 1_000, "storage_price_per_gb_month": 0.1, "storage_months": 6}
    row = {"name": "a", "parameters_b": 1, "tokens_b": 10, "gpu_count": 8, "price_per_gpu_hour": 2, **stored}
    compute = 2 * 6e19 / (0.4 * 989e12) / 3_600
    plan = {"start_date": "2027-01-01", "scenarios": [row | {"mfu_percent": 40} | more]}
    assert months(run(plan, paid(f"01-31,a,{compute + 100}", "02-28,a,100"))) == [compute + 100, *[100] * 5]


def test_a_typed_cost_with_no_as_of_day_fills_the_first_months_of_its_reservation(run):
    row = {"name": "a", "gpu_count": 1, "price_per_gpu_hour": 1, "start": "2027-03-01", "end": "2027-04-30"}
    batch = run({"start_date": "2027-01-01", "scenarios": [row | {"spent_cost": 744}]})
    assert (months(batch), months(batch, "actual_expense")) == ([0, 0, 744, 720], [0, 0, 744, 0])


def test_a_month_that_its_pool_has_invoiced_is_not_marked_as_accrued(run):
    assert accrued(run({"pools": [RENTED], "scenarios": [HELD]}, paid("01-31,main,8000"))) == []


@pytest.mark.parametrize(
    ("more", "as_of"), [({}, None), ({"status": "done"}, None), ({"status": "done"}, "2027-09-01")]
)
def test_a_late_runs_storage_is_due_from_its_own_start(run, more, as_of):
    stored = {"storage_gb": 1_000, "storage_price_per_gb_month": 0.1, "storage_months": 3, "started": "2027-03-01"}
    row = {"name": "a", "parameters_b": 1, "tokens_b": 10, "gpu_count": 8, "mfu_percent": 40, "price_per_gpu_hour": 2}
    compute = 2 * 6e19 / (0.4 * 989e12) / 3_600
    plan = {"start_date": "2027-01-01", "scenarios": [row | stored | more]}
    assert months(run(plan, paid(f"03-31,a,{compute + 100}"), as_of=as_of)) == [0, 0, compute + 100, 100, 100]


def test_an_invoice_of_the_day_after_does_not_count_beside_usage(run):
    plan = {"scenarios": [DISK], "usage": [{"job": "x", "date": "2027-02-01", "gpu_hours": 0.0}]}
    assert run(plan, paid("01-31,disk,100", "02-02,disk,900"), as_of="2027-02-01").totals["spent_cost"] == 100


def test_a_reforecasts_set_leaves_the_approved_side_of_a_diff_alone(run, tmp_path):
    plan = {"scenarios": [DISK]}
    approved = run(plan).write(tmp_path / "approved.json")
    (invoices := tmp_path / "january.csv").write_text(paid("01-31,disk,100"))
    limit = {"max_total_increase": {"cost_at_completion": "5%"}}
    found = tb.diff(approved, plan, from_=approved, actuals=invoices, set={"disk.monthly_cost": 130}, **limit)
    assert [each.value for each in found.violations] == pytest.approx([25])
