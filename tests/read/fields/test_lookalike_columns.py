"""A column or a sheet that is not read, and that looks as if it should be, refuses the file."""

import pytest

import trainbudget_batch as tb
from tests.read.files.reading import HEAD, ONE_SCENARIO, column, refusal, rows, run_book, run_text

POOL = [["GPU", "Nodes", "GPUs per node", "Days", "Start date"], ["H100", 8, 8, 90, "2027-01-01"]]


def with_column(header, value, **options):
    return run_text(f'{HEAD},power_w,"{header}"\na,7,140,700,"{value}"\n', **options)


def beside(table, header, value):
    return [[*table[0], header], [*table[1], value]]


@pytest.mark.parametrize(
    ("header", "value"),
    [("gCO2eq/kWh", 150), ("gCO₂e/kWh", 150), ("kgCO2e per kWh", 0.15), ("Emission factor (g/kWh)", 150)],
)
def test_a_unit_of_carbon_intensity_names_its_field(header, value):
    assert column(with_column(header, value), "carbon_kg_per_kwh") == [0.15]


@pytest.mark.parametrize(
    ("header", "value", "field"),
    [
        ("TFLOPS", 400, "effective_tflops"),
        ("TFLOPS seen in the pilot", 400, "effective_tflops"),
        ("Throughput", 9000, "tokens_per_second_per_gpu"),
        ("Tokens/s", 400_000, "tokens_per_second_per_gpu"),
        ("Instance", "p4d.24xlarge", "gpu"),
        ("Training hardware", "Ascend 910B", "gpu"),
        ("Kind", "sparse", "active_parameters_b"),
        ("Family", "8x7B", "active_parameters_b"),
        ("Seeds", 3, "runs"),
        ("Baseline", "LoRA", "method"),
        ("Experts", 64, "active_parameters_b"),
    ],
)
def test_a_label_that_would_change_a_figure_is_refused(header, value, field):
    assert field in refusal(with_column, header, value)


@pytest.mark.parametrize(("header", "value"), [("Ship by", "2027-03-01"), ("Target date", "1 Mar 2027")])
def test_dates_that_may_be_deadlines_are_refused_in_a_file_with_a_calendar(header, value):
    assert "deadline_date" in refusal(run_book, Scenarios=beside(ONE_SCENARIO, header, value), Pools=POOL)
    assert with_column(header, value).problems.is_empty()


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("Total TFLOPs", 5e9),
        ("Attention", "sparse"),
        ("Experts", 1),
        ("Seed", 42),
        ("Data", "full"),
        ("Reviewed by", "Ann"),
        ("Hardware owner", "team 2"),
        ("CO2 (t)", 4),
        ("Due", "soon"),
    ],
)
def test_an_ordinary_label_is_none(header, value):
    assert with_column(header, value).problems.is_empty()


def test_a_throughput_beside_an_mfu_is_none():
    assert with_column("Throughput", 9000, set={"mfu_percent": 30}).problems.is_empty()


@pytest.mark.slow
@pytest.mark.parametrize("date", ["5 Jan 2027", "5 January 2027", "Jan 5, 2027", "05-Jan-27", "5-Jan-2027"])
def test_a_date_may_name_its_month(date):
    batch = run_book(Scenarios=beside(ONE_SCENARIO, "Due date", date), Pools=POOL)
    assert column(batch, "deadline_days") == [5]


@pytest.mark.parametrize(("text", "found"), [("H100 (x8)", ("H100", 8)), ("256 TPU v5p chips", ("TPU v5p", 256))])
def test_a_count_beside_its_accelerator(text, found):
    assert rows(with_column("GPU", text), "gpu", "gpu_count") == [found]


def test_a_row_of_dashes_under_the_header_is_no_scenario():
    assert column(run_text(f"{HEAD}\n,-,-\na,7,140\n"), "name") == ["a"]


@pytest.mark.parametrize(
    ("sheets", "said"),
    [
        ({"Pools": beside(POOL, "Spare nodes", 1)}, "Spare nodes in pools. Give spare_gpus"),
        ({"Pools": beside(POOL, "Discount", "10%")}, "Give the price after the discount"),
        ({"Pools": POOL, "Outages": [["From", "Days", "Nodes down"], [3, 2, 1]]}, "Give gpu_count"),
        ({"Team quotas": [["Team", "GPU hours"], ["core", 5000]]}, "Name it Quotas"),
        ({"Hardware": [["Run", "GPU"], ["a", "A100"]]}, "it gives gpu."),
        ({"Q2": [["Run", "Base model"], ["b", "Llama-3.1-8B"]]}, "it gives base_model."),
        ({"Sweep": [["MFU"], [30], [35]]}, "it gives mfu_percent."),
        ({"Downtime": [["Start date", "Days"], ["2027-01-05", 2]]}, "Name it Outages"),
    ],
)
def test_a_part_of_another_table_that_is_not_read_is_refused(sheets, said):
    assert said in refusal(run_book, Scenarios=ONE_SCENARIO, **sheets)


@pytest.mark.slow
@pytest.mark.parametrize(
    "sheets",
    [
        {"Pools": beside(POOL, "Rack", 12)},
        {"Pools": beside(POOL, "Discount (label)", "10%")},
        {"Lists": [["GPU"], ["A100"], ["H100"]]},
        {"By team": [["Team", "GPU hours"], ["core", 5000]]},
    ],
)
def test_an_ordinary_column_or_sheet_beside_it_is_none(sheets):
    assert run_book(Scenarios=ONE_SCENARIO, **sheets).problems.is_empty()


def test_pools_of_one_gpu_are_asked_for_their_names():
    assert "a column headed Name" in refusal(run_book, Scenarios=ONE_SCENARIO, Pools=[*POOL, POOL[1]])


def test_a_written_selection_of_reservations_is_known_as_one():
    plan = [{"gpu_count": count, "duration_days": 1, "price_per_gpu_hour": 2} for count in (8, 80)]
    tb.run(plan, kind="plan", top=1).write("part.csv")
    assert tb.run("part.csv", kind="plan", max_total={"total_cost": 1000}).exit_code == 1


@pytest.mark.parametrize(("quantity", "cost"), [("Qty", "One-off cost"), ("Seats", "Monthly cost")])
def test_a_quantity_beside_a_cost_is_refused_unless_it_is_one_or_a_label(quantity, cost):
    def run(header, count):
        return run_text(f"Line item,Start,End,{header},{cost}\nlicence,Jan-27,Jan-27,{count},500\n")

    assert "whole cost" in refusal(run, quantity, 20)
    assert column(run(quantity, 1), "total_cost") == column(run(f"{quantity} (label)", 20), "total_cost") == [500]


RENT = "Line item,Start,End,Monthly cost,{}\nrent,Jan-27,Dec-27,1000,{}\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("header", "cell"),
    [("Setup fee", 5000), ("Annual fee", 120000), ("Quarterly cost", 9000), ("Frequency", "Quarterly")],
)
def test_other_money_beside_a_monthly_cost_is_refused(header, cell):
    assert f"No figure uses {header}" in refusal(run_text, RENT.format(header, cell))
    written = run_text(RENT.format(f"{header} (label)", cell)).write("written.csv")
    assert tb.run(written).totals["total_cost"] == pytest.approx(12_000)


@pytest.mark.slow
@pytest.mark.parametrize(("header", "cell"), [("Annual cost", 12000), ("Frequency", "Monthly"), ("Months", 12)])
def test_a_column_that_only_repeats_a_monthly_cost_is_a_label(header, cell):
    assert run_text(RENT.format(header, cell)).totals["total_cost"] == pytest.approx(12_000)


def test_a_price_by_the_terabyte_is_read_or_refused():
    sheet = "Line item,Start,End,Storage (TB),{}\ndisk,Jan-27,Dec-27,500,21\n"
    assert run_text(sheet.format("$/TB-month")).totals["total_cost"] == pytest.approx(500 * 21 * 12)
    assert "storage_price_per_gb_month" in refusal(run_text, sheet.format("Cost per TB"))
