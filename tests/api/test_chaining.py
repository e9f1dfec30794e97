"""Dicts, DataFrames and earlier results are sources too."""

import datetime
import json

import polars as pl
import pytest
import yaml
from pytest import approx

import trainbudget_batch as tb
from trainbudget_batch.api import chaining

pytestmark = pytest.mark.slow

MODEL = {"name": "a", "parameters_b": 7, "tokens_b": 140}
POOL = {"name": "r", "gpu": "H100", "gpu_count": 16, "days": 59, "price_per_gpu_hour": 2}
PLAN = {
    "kind": "plan",
    "start_date": datetime.date(2027, 1, 1),
    "pools": [POOL],
    "defaults": {"gpu_count": 8},
    "scenarios": [
        {"name": "a", "team": "core", "duration_days": 40, "labels": {"phase": "main"}},
        {"name": "b", "team": "core", "duration_days": 5, "after": ["a"]},
    ],
}
FIGURES = ["total_gpu_hours", "total_cost", "elapsed_days"]


def figures(batch):
    assert batch.complete, batch.problems["message"].to_list()
    return [*batch.scenarios.select(FIGURES).to_numpy().flat, *(batch.totals or {}).values()]


def test_a_dict_gives_what_its_yaml_does(write):
    plan = PLAN | {"compare_by": "runs", "grid": {"runs": {"from": 1, "to": 2, "step": 1}}}
    from_dict, from_file = (json.loads(tb.run(each).to_json()) for each in (plan, write("plan.yaml", yaml.dump(plan))))
    assert [from_dict[key] for key in ("options", "schedule")] == [from_file[key] for key in ("options", "schedule")]


def test_a_dict_may_hold_frames_and_blanks():
    rows = pl.DataFrame([MODEL | {"runs": 2.0}, MODEL | {"name": "b", "runs": float("nan")}])
    assert tb.run({"scenarios": rows}).scenarios["runs"].to_list() == [2, 1]


def test_a_fault_in_a_dict_names_its_entry():
    assert tb.run({"scenarios": [MODEL, MODEL | {"name": "b", "tokens_b": "lots"}]}).problems["where"][0] == "entry 2"
    with pytest.raises(tb.InputError, match="Did you mean scenarios"):
        tb.run({"senarios": [MODEL]})
    endless = {}
    endless["scenarios"] = endless
    with pytest.raises(tb.InputError, match="nesting"):
        tb.run(endless)


@pytest.mark.parametrize(
    ("row", "parts", "edit"),
    [
        ({"gpu": "H100", "gpu_count": 8, "provider": "AWS", "power_w": "tdp"}, {}, {"gpu": "A100"}),
        ({"tokens_b": None, "tokens_per_parameter": 20}, {}, {"parameters_b": 70}),
        ({"tokens_b": None, "tokens_per_parameter": 20}, {}, {"tokens_b": 1_000}),
        ({"mfu_percent": "auto", "gpu_count": 8}, {}, {"gpu_count": 4_096}),
        ({"mfu_percent": "auto"}, {}, {"mfu_percent": 25}),
        ({"gpu_count": "auto", "deadline_days": 10}, {}, {"tokens_b": 1_400}),
        ({"tokens_per_second_per_gpu": 9_000}, {}, {"parameters_b": 3}),
        ({"gpu_count": 8, "gpus_per_node": 8, "price_per_node_month": 9_000}, {}, {"tokens_b": 900}),
        ({"parameters_b": None, "base_model": "Llama-3.1-8B"}, {}, {"base_model": "Llama-3.1-70B"}),
        ({}, {"defaults": {"mfu_percent": "auto", "price_per_gpu_hour": 2}}, {"parameters_b": 70}),
        ({"gpu": "Chip"}, {"accelerators": [{"name": "Chip", "bf16_tflops": 100}]}, {"tokens_b": 9}),
        ({"gpu_count": 8}, {"kind": "plan", "currency": "EUR", "pools": [POOL]}, {"gpu_count": 16}),
    ],
    ids=lambda each: ",".join(each),
)
def test_an_edit_of_the_table_gives_what_that_edit_of_the_file_does(row, parts, edit):
    plan = parts | {"scenarios": [MODEL | row]}
    edited = tb.run(plan).scenarios.with_columns(pl.lit(value).alias(name) for name, value in edit.items())
    replaced = {"tokens_per_parameter": None} if "tokens_b" in edit else {}
    expected = tb.run(parts | {"scenarios": [MODEL | row | replaced | edit]})
    assert figures(tb.run(edited)) == approx(figures(expected), nan_ok=True)


def test_an_edited_amount_is_in_the_currency_that_the_table_shows():
    rows = [{"name": "licence", "fixed_cost": 1_000, "currency": "EUR"}]
    table = tb.run({"currency": "USD", "rates": [{"currency": "EUR", "rate": 1.1}], "scenarios": rows}).scenarios
    assert tb.run(table.with_columns(pl.col("fixed_cost") * 2)).scenarios["total_cost"].item() == approx(2_200)
    assert tb.run(table, set={"EUR.rate": 1.2}).scenarios["total_cost"].item() == approx(1_200)


def test_rows_may_be_dropped_from_the_table_and_added_to_it():
    added = {"name": "c", "duration_days": 1}
    table = pl.concat([tb.run(PLAN).scenarios.head(1), pl.DataFrame([added])], how="diagonal_relaxed")
    again = tb.run(table)
    assert figures(again) == approx(figures(tb.run(PLAN | {"scenarios": [PLAN["scenarios"][0], added]})))
    assert again.scenarios["phase"].to_list() == ["main", None]


def _through_csv(table):
    table.write_csv("saved.csv")
    return pl.read_csv("saved.csv")


def _saved(suffix, **options):
    def save(table):
        getattr(table, f"write_{suffix}")(f"saved.{suffix}", **options)
        return f"saved.{suffix}"

    return save


@pytest.mark.parametrize(
    "save", [_through_csv, _saved("parquet"), _saved("csv"), _saved("csv", separator=";", float_precision=10)]
)
def test_a_saved_table_still_knows_what_was_worked_out(monkeypatch, save):
    row = {"name": "a", "parameters_b": 7, "tokens_per_parameter": 20, "mfu_percent": "auto", "gpu_count": 8}
    plan = {"kind": "plan", "start_date": "2027-01-01", "defaults": {"price_per_gpu_hour": 2}, "scenarios": [row]}
    edited = tb.run(plan).scenarios.with_columns(parameters_b=70)
    monkeypatch.setattr(chaining, "_KEPT", {})
    again = tb.run(save(edited))
    assert again.scenarios["tokens_b"].item() == 1_400
    assert figures(again) == approx(figures(tb.run(plan | {"scenarios": [row | {"parameters_b": 70}]})), nan_ok=True)


def test_another_process_refuses_a_table_whose_pools_it_lacks(monkeypatch):
    table = tb.run(PLAN).scenarios
    monkeypatch.setattr(chaining, "_KEPT", {})
    with pytest.raises(tb.InputError, match="Use that run's JSON or workbook, or delete the column as_typed"):
        tb.run(table)


def test_a_saved_table_holds_none_of_the_other_tables_and_reads_back():
    tb.run({"quotas": [{"team": "secret", "cost": 5}], "scenarios": [MODEL]}).scenarios.write_csv("saved.csv")
    assert "secret" not in str(pl.read_csv("saved.csv").rows())
    assert tb.run("saved.csv").scenarios.select(pl.col("^.*label.*$")).is_empty()


def test_a_result_keeps_its_changes_and_its_day_and_takes_more():
    first = tb.run(PLAN, set={"b.duration_days*": 1.5}, as_of="2027-01-11")
    again = tb.run(first, set={"b.duration_days*": 2})
    assert again.scenarios["elapsed_days"].to_list() == [40, 15]
    assert again.schedule["start_day"][0] == 10
    assert tb.diff(first, what_if={"b.duration_days*": 2}).totals["total_gpu_hours"]["change"] == approx(8 * 24 * 7.5)


def test_results_are_compared_and_planned_from():
    approved = tb.allocate(PLAN)
    slipped = tb.allocate(PLAN, set={"a.duration_days": 42}, from_=approved)
    assert slipped.moves.select("name", "new_end_day").rows() == [("a", 42), ("b", 47)]
    found = tb.diff(approved, slipped)
    assert (found.inputs.rows(), found.moves.equals(slipped.moves)) == ([("a", "duration_days", "40", "42")], True)
    assert tb.diff(approved, PLAN, exit_code=True).exit_code == 0


@pytest.mark.parametrize("day", [datetime.date(2027, 1, 2), datetime.datetime(2027, 1, 2), "2027-01-02"])
def test_usage_may_be_a_frame(day):
    batch = tb.run(PLAN, usage=pl.DataFrame({"name": ["a"], "date": [day], "gpu_hours": [1.024]}))
    assert (batch.usage["planned_gpu_hours"], batch.usage["last_date"]) == (1.024, "2027-01-02")


def test_actuals_may_be_a_frame():
    paid = pl.DataFrame({"line": ["licence", "travel"], "date": datetime.date(2027, 1, 9), "amount": [1_200, 80]})
    batch = tb.run({"start_date": "2027-01-01", "scenarios": [{"name": "licence", "fixed_cost": 1_000}]}, actuals=paid)
    assert batch.ledger.filter(basis="actual").select("line", "expense").rows() == [("licence", 1_200), ("travel", 80)]


def test_the_ledger_has_names_dates_and_months():
    ledger = tb.run(PLAN).ledger
    columns = ("line", "team", "pool", "phase", "kind", "month", "start", "end", "gpu_hours", "expense")
    january = (datetime.date(2027, 1, 1), datetime.date(2027, 1, 31))
    assert ledger.select(columns).row(0) == ("a", "core", "r", "main", "work", "2027-01", *january, 5_952, 11_904)
    assert ledger.select(pl.sum("expense", "cash")).row(0) == approx((16 * 24 * 59 * 2,) * 2)


@pytest.mark.parametrize(("format", "read"), [("csv", pl.read_csv), ("parquet", pl.read_parquet)])
def test_the_ledger_is_written_on_request(write, cli, format, read):
    cli("run", write("p.yaml", yaml.dump(PLAN)), "--format", format, "--table", "ledger")
    assert read(f"reports/p.ledger.{format}")["gpu_hours"].sum() == approx(8 * 24 * 45)


def test_alternatives_have_no_ledger(write, cli):
    outcome = cli("run", write("p.yaml", yaml.dump([MODEL])), "--table", "ledger")
    assert (outcome.code, "Only a plan" in outcome.err) == (2, True)


@pytest.mark.parametrize("table", ["teams", "schedule", "unscheduled", "spend", "months", "accelerators", "budget"])
def test_with_options_a_table_has_the_rows_that_the_json_has(table):
    batch = tb.run(PLAN | {"compare_by": "runs", "grid": {"runs": [1, 9]}})
    rows = json.loads(batch.to_json())[table]
    assert getattr(batch, table)["option"].to_list() == [row["option"] for row in rows] != []


@pytest.mark.parametrize("make", [tb.run, tb.allocate, lambda plan: tb.diff(plan, what_if={"runs": 2})])
def test_a_notebook_shows_a_table_in_which_names_stay_text(make):
    shown = make([MODEL | {"name": "<img src=x>"}])._repr_html_()
    assert "<table" in shown and "&lt;img src=x&gt;" in shown and "<img" not in shown


def test_an_edited_hourly_price_replaces_a_quote_in_another_currency():
    row = {"name": "a", "gpu_count": 16, "gpus_per_node": 8, "duration_days": 10, "price_per_node_hour": "€16"}
    batch = tb.run({"kind": "plan", "currency": "USD", "rates": [{"currency": "EUR", "rate": 1.1}], "scenarios": [row]})
    doubled = tb.run(batch.scenarios.with_columns(pl.col("price_per_gpu_hour") * 2))
    assert doubled.totals["total_cost"] == approx(2 * (2 * 240 * 16 * 1.1))


@pytest.mark.parametrize("form", [lambda batch: batch, lambda batch: batch.scenarios.to_dicts()])
def test_a_row_keeps_its_currency_in_a_file_that_is_not_in_dollars(form):
    plan = {"currency": "EUR", "rates": {"GBP": 1.2}, "scenarios": [{"fixed_cost": 1_000, "currency": "GBP"}]}
    assert tb.run(form(tb.run(plan))).totals["total_cost"] == 1_200


def test_options_are_not_summed_when_their_rows_come_back_as_dicts():
    plan = {"compare_by": "price_per_gpu_hour", "grid": {"price_per_gpu_hour": [2, 3]}}
    again = tb.run(tb.run(plan | {"scenarios": [{"name": "a", "fixed_gpu_hours": 100}]}).scenarios.to_dicts())
    assert again.options["total_cost"].to_list() == [200, 300]


def test_a_default_price_comes_back_beside_a_row_in_another_currency():
    """240 hours at the default of $2, and €1,000."""
    row = {"gpu_count": 10, "duration_days": 1, "fixed_cost": 1_000, "currency": "EUR"}
    plan = {"kind": "plan", "currency": "USD", "rates": {"EUR": 1.1}, "defaults": {"price_per_gpu_hour": 2}}
    assert tb.run(tb.run(plan | {"scenarios": [row]})).totals["total_cost"] == pytest.approx(1_580)
