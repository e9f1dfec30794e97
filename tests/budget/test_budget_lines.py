"""Lines as finance types them. Each expected figure is worked out by hand in its comment."""

import datetime

import openpyxl
import pytest

import trainbudget_batch as tb

pytestmark = pytest.mark.slow

SHEET = """\
Operating budget 2027,,,,,,,,,
,,,,,,,,,
Line item,Team,Start,End,GPUs,$/GPU-hr,Monthly cost,One-off cost,Storage (TB),FY total
COMPUTE,,,,,,,,,
Training cluster,Research,Jan-27,Dec-27,64,$2.10,,,,"$1,177,344"
Eval GPUs,Research,Mar-27,Jun-27,16,$2.40,-,-,,"$112,435"
Subtotal compute,,,,80,,,,,"$1,289,779"
,,,,,,,,,
Data & storage,,,,,,,,,
Object store,Platform,Jan-27,Dec-27,-,-,-,-,500,"$120,000"
Data licence,Data,Feb-27,Feb-27,,,,"$250,000",,"$250,000"
Annotation,Data,Q2 2027,Q3 2027,,,"$30,000",,,"$180,000"
Data & storage total,,,,,,"$30,000","$250,000",500,"$550,000"
Software,,,,,,,,,
Tracking,Platform,January 2027,,,,"$4,000",,,"$48,000"
Cloud credits,Platform,2027-01,2027-06,,,,"($100,000)",,"($100,000)"
Rebate,Platform,Jul-27,Dec-27,0,$0.00,"$(1,000)",$-,,"($6,000)"
Total software,,,,,,,,,"($58,000)"
TOTAL BUDGET,,,,80,,"$33,000","$150,000",500,"$1,781,779"
"""
COSTS = {
    "Training cluster": 64 * 24 * 365 * 2.1,
    "Eval GPUs": 16 * 24 * 122 * 2.4,
    "Object store": 500_000 * 12 * 0.02,
    "Data licence": 250_000,
    "Annotation": 6 * 30_000,
    "Tracking": 12 * 4_000,
    "Cloud credits": -100_000,
    "Rebate": -6_000,
}
YEAR = {"start": "2027-01-01", "end": "2027-12-31"}


def costs(batch):
    assert batch.problems.is_empty(), batch.problems["message"].to_list()
    return dict(batch.scenarios.select("name", "total_cost").rows())


@pytest.mark.parametrize("suffix", ["xlsx", "json", "csv"])
def test_a_finance_sheet_is_read_whole_and_reads_back(run, tmp_path, suffix):
    batch = run(SHEET)
    for each in (batch, tb.run(batch.write(tmp_path / f"written.{suffix}"))):
        assert costs(each) == pytest.approx(COSTS)
        assert each.totals["total_cost"] == pytest.approx(1_781_779.2)
        # 28 days of the cluster, storage, the licence, tracking, and 28 of the credit's 181 days.
        february = 64 * 24 * 28 * 2.1 + 10_000 + 250_000 + 4_000 - 100_000 * 28 / 181
        assert each.spend["expense"][1] == pytest.approx(february)


def test_a_total_that_is_not_the_sum_is_no_line(run):
    batch = run("Name,One-off cost\na,100\nb,250\nTotal tools,400\n")
    assert batch.exit_code == 3 and "named like a total" in batch.problems["message"][0]


def test_a_month_that_a_spreadsheet_stored_as_its_first_day_ends_on_its_last(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Line item", "Start", "End", "Monthly cost"])
    book.active.append(["tools", datetime.date(2027, 1, 1), datetime.date(2027, 12, 1), 100])
    book.active["B2"].number_format = book.active["C2"].number_format = "mmm-yy"
    book.save(tmp_path / "plan.xlsx")
    assert costs(tb.run(tmp_path / "plan.xlsx")) == {"tools": 1_200}


def test_a_part_of_a_month_is_prorated(run):
    line = {"name": "tools", "monthly_cost": 2_800, "start": "2027-02-15", "end": "2027-03-31"}
    assert run({"scenarios": [line]}).spend["expense"].to_list() == pytest.approx([1_400, 2_800])


def test_a_monthly_cost_with_no_end_needs_a_plan_that_has_one(run):
    batch = run({"scenarios": [{"name": "tools", "monthly_cost": 100, "start": "2027-01-01"}]})
    assert (batch.exit_code, batch.totals["total_cost"]) == (3, None)
    assert "Give it an end" in batch.problems["message"][0]


@pytest.mark.parametrize("overrides", [{}, {"tokens_per_parameter": 20, "parameters_b": 1, "gpu_count": 8}])
def test_what_describes_runs_passes_the_other_lines_by(run, overrides):
    defaults = {"tokens_per_parameter": 20, "gpu": "H100", "gpu_count": 8, "price_per_gpu_hour": 2}
    defaults["lost_time_percent"] = 10
    rows = [
        {"name": "run", "parameters_b": 1},
        {"name": "held", **YEAR},
        {"name": "disk", "storage_gb": 1_000, **YEAR},
        {"name": "support", "fixed_cost": 500, "gpu": "H100", **YEAR},
    ]
    found = costs(run({"defaults": defaults, "scenarios": rows}, set=overrides))
    assert [found[name] for name in ("held", "disk", "support")] == pytest.approx([8 * 8_760 * 2, 240, 500])


def test_a_row_with_dates_is_a_run_where_the_defaults_give_it_work(run):
    rows = [{"name": "a", "gpu_count": 64, "storage_gb": 10, **YEAR}]
    batch = run({"defaults": {"parameters_b": 7, "tokens_b": 140}, "scenarios": rows})
    assert batch.scenarios["flops"][0] == pytest.approx(6 * 7e9 * 140e9)


def test_the_plan_starts_with_its_first_line_or_pool(run):
    pools = [{"gpu": "H100", "gpu_count": 8, "term_months": 1, "price_per_gpu_month": 1_000, "start": "2027-03-01"}]
    rows = [
        {"name": "tools", "monthly_cost": 100, "start": "2027-01-01"},
        {"name": "held", "gpu_count": 8, "start": "2027-03-01", "end": "2027-03-10"},
    ]
    spend = run({"pools": pools, "scenarios": rows}).spend
    assert dict(spend.select("month", "expense").rows()) == pytest.approx(
        {"2027-01": 100, "2027-02": 100, "2027-03": 8_100}
    )


def test_a_line_whose_cost_is_under_an_unknown_header_has_one_error(run):
    sheet = "Line item,Start,End,Annual cost,One-off cost ($000)\nseats,Jan-27,Dec-27,1200,\nfee,Jan-27,Jan-27,,3\n"
    batch = run(sheet)
    assert ["--column" in each for each in batch.problems["message"]] == [True]
    assert batch.totals["total_cost"] == 3_000


def test_gpus_with_a_start_and_no_end_are_not_dropped(run):
    batch = run("Name,Start,GPUs,$/GPU-hr,One-off cost\nheld,2027-01-01,8,2,500\n")
    assert batch.exit_code == 3 and "no end" in batch.problems["message"][0]


def test_invoices_replace_a_typed_cost_unless_they_come_to_less(run):
    plan = {"scenarios": [{"name": "work", "fixed_cost": 900, "spent_cost": 500, "start": "2027-01-01"}]}
    invoices = "Date,Line,Amount\n2027-01-15,work,200\n"
    with pytest.raises(tb.InputError, match=r"paid0.csv line 2: work has spent_cost 500.00, but .* only 200.00\. Add"):
        run(plan, invoices)
    assert run(plan, invoices + "2027-02-15,work,400\n").totals["spent_cost"] == 600
