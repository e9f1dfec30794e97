"""A cloud's bill in the FOCUS format."""

import gzip
import json

import polars as pl
import pytest

import trainbudget_batch as tb
from trainbudget_batch import limits

pytestmark = pytest.mark.slow


def charge(cost, tags=None, start="2027-01-31T23:00:00Z", end="2027-02-01T00:00:00Z", **more):
    row = {"BilledCost": cost, "EffectiveCost": cost, "BillingCurrency": "USD", "BillingAccountId": "1"}
    row |= {"BillingPeriodStart": f"{start[:7]}-01T00:00:00Z", "ChargePeriodStart": start, "ChargePeriodEnd": end}
    return row | {"ServiceName": "Compute", "SubAccountName": "Main", "Tags": tags and json.dumps(tags)} | more


def bill(*rows):
    return pl.DataFrame(rows, strict=False).write_csv(null_value="NULL")


def plan(**charges):
    lines = {"base": None, "object store": None} | charges
    dates = {"monthly_cost": 100, "start": "2027-01-01", "end": "2027-03-31"}
    return {"scenarios": [{"name": name, **dates} | ({"charges": own} if own else {}) for name, own in lines.items()]}


def spent(batch):
    lines = [row for row in json.loads(batch.to_json())["budget"] if row["actual"]]
    assert sum(row["actual"] for row in lines) == pytest.approx(batch.totals["spent_cost"])
    return {row["line"]: row["actual"] for row in lines}


ROWS = [
    charge(1.0, {"project": "base", "base": "x"}),
    charge(2.0, {"project": "Object-Store", "base": "x"}),
    charge(4.0, {"project": "base-2", "base": "x"}, SubAccountName="Research"),
    charge(8.0, ServiceName="Support"),
]
BY_NAME = {"base": 1, "object store": 2, "Unplanned: Compute": 4, "Unplanned: Support": 8}


@pytest.mark.parametrize("form", ["csv", "gzip", "parquet", "struct", "pairs", "frame"])
def test_a_row_is_the_lines_whose_name_a_tag_has(run, tmp_path, form):
    path, frame = tmp_path / "bill", pl.DataFrame(ROWS)
    tags = pl.col("Tags").str.json_decode(pl.Struct({"project": pl.String, "base": pl.String}))
    typed = frame.with_columns(pl.col("^.*Period.*$").str.to_datetime(time_zone="UTC"))
    pairs = pl.concat_list(pl.struct(key=pl.lit("project"), value=tags.struct["project"]))
    if form in ("csv", "gzip"):
        path.write_bytes((gzip.compress if form == "gzip" else bytes)(bill(*ROWS).encode()))
    else:
        typed.with_columns(Tags={"struct": tags, "pairs": pairs}.get(form, "Tags")).write_parquet(path)
    batch = run(plan(), actuals=typed.with_columns(tags) if form == "frame" else path)
    assert spent(batch) == BY_NAME
    assert (batch.totals["cost_at_completion"], json.loads(batch.to_json())["as_of_day"]) == (415, 31)


@pytest.mark.parametrize(
    ("charges", "expected"),
    [
        ({"base": "Tags.project=base*"}, {"base": 5, "object store": 2, "Unplanned: Support": 8}),
        (
            {"base": "SubAccountName=research; ServiceName=Supp*"},
            {"base": 12, "object store": 2, "Unplanned: Compute": 1},
        ),
        (
            {"base": "Tags.project=*", "object store": "Tags.project=base-?"},
            {"base": 3, "object store": 4, "Unplanned: Support": 8},
        ),
    ],
)
def test_charges_say_which_rows_are_a_lines_own(run, charges, expected):
    assert spent(run(plan(**charges), bill(*ROWS))) == expected


def test_rows_that_repeat_their_tags_are_each_counted(run):
    assert spent(run(plan(), bill(*ROWS * 5))) == {line: 5 * cost for line, cost in BY_NAME.items()}


def test_a_year_bought_ahead_is_cash_and_does_not_move_the_as_of_day(run):
    ahead = charge(1_200.0, {"a": "base"}, "2027-01-01T00:00:00Z", "2028-01-01T00:00:00Z", EffectiveCost=0.0)
    used = charge(50.0, {"a": "base"}, "2027-01-01T00:00:00Z", "2027-01-16T00:00:00Z", BilledCost=0.0)
    batch = run({"scenarios": plan()["scenarios"][:1]}, bill(ahead, used))
    rest_of_january = 100 * 16 / 31
    assert json.loads(batch.to_json())["as_of_day"] == 15
    assert batch.spend["expense"].to_list() == pytest.approx([50 + rest_of_january, 100, 100])
    assert batch.spend["cash"].to_list() == pytest.approx([1_200, 0, 0])


@pytest.mark.parametrize("planned_percent", [0, 50])
def test_a_pool_that_is_half_prepaid_on_a_bill_is_paid_once(run, planned_percent):
    pool = {"name": "main", "gpu": "H100", "gpu_count": 1, "term_months": 3, "price_per_gpu_month": 100}
    line = {"name": "held", "gpu_count": 1, "start": "2027-01-01", "end": "2027-03-31"}
    ahead = charge(150.0, {"a": "main"}, "2027-01-01T00:00:00Z", "2027-04-01T00:00:00Z", EffectiveCost=0.0)
    used = charge(100.0, {"a": "main"}, "2027-01-01T00:00:00Z", "2027-02-01T00:00:00Z", BilledCost=50.0)
    batch = run({"pools": [pool | {"prepay_percent": planned_percent}], "scenarios": [line]}, bill(ahead, used))
    assert batch.spend["expense"].to_list() == pytest.approx([100, 100, 100])
    assert batch.spend["cash"].to_list() == pytest.approx([200, 50, 50])


def test_a_months_tax_does_not_stand_for_the_rest_of_its_use(run, tmp_path):
    used = charge(50.0, {"a": "base"}, "2027-01-01T00:00:00Z", "2027-01-16T00:00:00Z")
    batch = run(plan(), bill(used, charge(1.0, {"a": "base"}, "2027-01-01T00:00:00Z")))
    for each in (batch, tb.run(batch.write(tmp_path / "written.json"))):
        assert each.totals["cost_at_completion"] == pytest.approx(51 + 100 * 16 / 31 + 200 + 300)


def test_a_written_file_forecasts_as_its_bill_did(run, tmp_path):
    early = charge(9.0, {"a": "base"}, "2027-01-03T00:00:00Z", "2027-01-04T00:00:00Z")
    batch = run(
        plan(), bill(early, charge(0.001, {"a": "base"}, EffectiveCost=0.0), charge(-1.0, {"a": "object store"}))
    )
    for each in (batch, tb.run(batch.write(tmp_path / "written.json"))):
        assert each.totals["cost_at_completion"] == pytest.approx(408)


def test_thousands_of_lines_find_their_rows(run):
    many = plan(**dict.fromkeys(f"a line of some length, number {at}" for at in range(2_000)))
    assert run(many, bill(*ROWS)).scenarios["spent_cost"].drop_nulls().to_list() == [1, 2]


def test_a_later_export_at_other_costs_is_refused(run):
    with pytest.raises(tb.InputError, match="same charges at other costs"):
        run(plan(), bill(*ROWS), bill(*ROWS[:3], ROWS[3] | {"EffectiveCost": 9.0}))


def test_bills_that_overlap_count_each_row_once(run, tmp_path):
    assert spent(run(plan(), bill(*ROWS[:3]), bill(*ROWS[1:]))) == BY_NAME
    written = run(plan(), bill(*ROWS[:2])).write(tmp_path / "written.json")
    (whole := tmp_path / "whole.csv").write_text(bill(*ROWS))
    assert spent(tb.run(written)) == {"base": 1, "object store": 2}
    assert spent(tb.run(written, actuals=whole)) == BY_NAME
    whole.write_text(bill(ROWS[0]))
    with pytest.raises(tb.InputError, match="Give every file for that month"):
        tb.run(written, actuals=whole)


@pytest.mark.parametrize(
    ("charges", "row", "message"),
    [
        ({}, charge("n/a"), "line 3: EffectiveCost is not a number"),
        ({}, charge(1, ChargePeriodEnd="1/2/27"), "line 3: ChargePeriodEnd is not a date"),
        ({}, charge(1, BillingCurrency="EUR"), "line 3: .*EUR.*rates"),
        ({}, charge(1, {"a": "base", "b": "object store"}), "line 3: .*both base and object store"),
        ({"base": "Tags.team=x"}, ROWS[3], "(?s)charges.*Tags.project=base.*SubAccountName=Main"),
        ({"base": "SubAcountName=x"}, ROWS[3], "Did you mean SubAccountName"),
    ],
)
def test_a_bill_that_cannot_be_summed_is_refused(run, charges, row, message):
    with pytest.raises(tb.InputError, match=message):
        run(plan(**charges), bill(ROWS[0], row))


def test_a_bill_that_is_cut_off_or_too_long_is_refused(run, tmp_path, monkeypatch):
    (path := tmp_path / "bill.csv.gz").write_bytes(gzip.compress(bill(*ROWS * 50).encode())[:-40])
    with pytest.raises(tb.InputError, match="cut off"):
        run(plan(), actuals=path)
    monkeypatch.setattr(limits, "BILL_ROWS", 3)
    with pytest.raises(tb.InputError, match="limit of 3 rows"):
        run(plan(), bill(*ROWS))


def test_a_fee_that_is_charged_on_the_first_pays_for_its_month(run):
    fee = charge(100.0, {"a": "base"}, "2027-01-01T00:00:00Z", "2027-01-02T00:00:00Z")
    used = charge(100.0, {"a": "object store"}, "2027-01-31T00:00:00Z")
    assert run(plan(), bill(fee, used)).totals["cost_at_completion"] == pytest.approx(600)


def test_a_written_file_keeps_the_charges_after_its_as_of_day_apart(run, tmp_path):
    days = (charge(5.0, {"a": "base"}, f"2027-01-{d:02}T00:00:00Z", f"2027-01-{d + 1:02}T00:00:00Z") for d in (2, 20))
    batch = run(plan(), bill(*days), as_of="2027-01-10")
    for each in (batch, tb.run(batch.write(tmp_path / "written.json"))):
        assert each.problems.is_empty() and each.totals["spent_cost"] == pytest.approx(5)
