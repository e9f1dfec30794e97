"""Which column is which field. A 7B model on 140B tokens takes 6 × 7e9 × 140e9 / (0.4 × 989e12) s of an H100."""

import codecs
import json
import shlex
from pathlib import Path

import openpyxl
import polars as pl
import pytest

import trainbudget_batch as tb
from tests.read.files.reading import HEAD, ONE_SCENARIO, column, refusal, rows, run_book, run_text

HOURS = 6 * 7e9 * 140e9 / (0.4 * 989e12) / 3600
SPEED = "TFLOPs per GPU"


@pytest.mark.parametrize(
    ("header", "good", "bad"),
    [
        ("Fixed cost", "550000", "50k approx"),
        ("Fixed cost", "", "TBD"),
        ("Runs", "2", "3-4"),
        ("Method", "LoRA", "distillation"),
        ("Method", "", "lorra"),
        ("Method", "", "LoRA r=16"),
        ("Status", "", "canceld"),
        ("Precision", "", "fp4"),
        (SPEED, "", "unknown"),
    ],
)
def test_a_bad_cell_makes_only_its_row_invalid(header, good, bad):
    text = f"{HEAD},price,{header}\na,7,140,2,{good}\nb,7,140,2,{bad}\n"
    batch = run_text(text)
    (message,) = batch.problems.filter(severity="error")["message"]
    assert batch.scenarios["name"].to_list() == ["a"]
    assert f"--column {shlex.quote(f'{header}=label')}" in message
    assert column(run_text(text, column={header: "label"}), "name") == ["a", "b"]


@pytest.mark.parametrize(
    ("header", "text"),
    [
        ("Method", "ours"),
        ("Status", "green"),
        ("Region", "us-east-1"),
        ("Priority", "High"),
        ("Architecture", "Hopper"),
        ("Framework", "JAX"),
        ("Base model", "ours-v2"),
        ("Provider", "in-house"),
        ("Network", "InfiniBand"),
        ("Storage", "S3"),
        ("Nodes", "gpu-a, gpu-b"),
    ],
)
def test_a_shared_header_over_other_values_is_a_label(header, text):
    batch = run_text(f'{HEAD},price,{header}\na,7,140,2,"{text}"\n', where=f"\"{header}\" = '{text}'")
    (scenario,) = json.loads(batch.to_json())["scenarios"]
    assert (scenario["labels"], scenario["gpu_hours"]) == ({header: text}, pytest.approx(HOURS))
    assert batch.problems.is_empty()


def test_a_pricing_beside_a_known_provider_is_never_a_label():
    assert run_text(f"{HEAD},Provider,Pricing\na,7,140,AWS,1yr\n").exit_code == 3


@pytest.mark.slow
@pytest.mark.parametrize("form", ["csv", "json", "xlsx"])
def test_a_column_of_methods_is_read_and_stays_a_label(form):
    batch = run_text(f"{HEAD},Approach\na,7,140,LoRA\n")
    for each in (batch, tb.run(batch.write(f"again.{form}"))):
        assert rows(each, "gpu_hours", "Approach") == [(pytest.approx(HOURS * 4 / 6), "LoRA")]


def test_a_column_of_precisions_is_read():
    assert column(run_text(f"{HEAD},Number format\na,7,140,FP8\n"), "precision") == ["fp8"]


def test_every_column_that_a_figure_needs_is_named_at_once():
    said = refusal(run_text, f"{HEAD},Seeds,Utilization\na,7,140,3,35\n")
    assert "--column Seeds=runs" in said and "--column Utilization=mfu_percent" in said
    assert column(run_text(f"{HEAD},Seeds (label)\na,7,140,3\n"), "total_gpu_hours") == [pytest.approx(HOURS)]


@pytest.mark.slow
def test_a_written_workbook_keeps_its_labels_and_checks_a_column_that_was_added():
    batch = run_text(f"{HEAD},Seeds (label),Approach (label)\nA100 trial,7,140,3,LoRA\n", set={"gpu": "H100"})
    path = batch.write("plan.xlsx")
    assert column(tb.run(path), "total_gpu_hours") == [pytest.approx(HOURS)]
    book = openpyxl.load_workbook(path)
    sheet = book["Scenarios"]
    added = sheet.max_column + 1
    sheet.cell(1, added, "Trials"), sheet.cell(2, added, 5)
    book.save(path)
    assert "Trials=runs" in refusal(tb.run, path)


def test_advice_is_quoted_for_the_shell():
    header = "Seeds `date` $HOME's"
    advice = refusal(run_text, f"{HEAD},{header}\na,7,140,3\n").partition("If not, say ")[2].partition(", or add")[0]
    assert shlex.split(advice) == ["--column", f"{header}=label"]
    assert advice.startswith("--column 'Seeds `date` $HOME'")


def test_gpu_hours_are_fixed_hours_only_in_a_row_with_no_other_work():
    batch = run_text(f"{HEAD},GPU hours\na,7,140,9999\nb,,,80K\nc,,,0\n")
    assert column(batch, "gpu_hours") == [pytest.approx(HOURS), 80_000, 0]


def test_a_table_of_gpu_hours_with_a_total():
    text = "Stage,GPU Hours (k),Price\nPre-training,1200,2\nLong context,80,2\nTotal,1280,\n"
    assert run_text(text, kind="plan").totals["total_cost"] == 2_560_000


def test_a_sheet_named_like_a_table_may_hold_the_scenarios():
    assert column(run_book(Models=ONE_SCENARIO), "name") == ["a"]
    assert run_book(Scenarios=ONE_SCENARIO, Models=[["Model", "Licence"], ["x", "MIT"]]).problems.is_empty()


def test_a_misspelt_header_of_a_pool_is_refused():
    pools = [["name", "gpu", "gpu_count", "days", "Providers", "spare_gpsu"], ["p", "H100", 64, 30, "Acme", 8]]
    assert "close to the field spare_gpus" in refusal(run_book, Scenarios=ONE_SCENARIO, Pools=pools)


def test_a_file_marked_as_utf_8_is_never_read_as_windows_1252():
    Path("p.csv").write_bytes(codecs.BOM_UTF8 + b"name,parameters_b,tokens_b\ncaf\xc3\xa9,7,100\nx\xff,7,100\n")
    with pytest.raises(tb.InputError, match="Save it again as UTF-8"):
        tb.run("p.csv")


def test_where_knows_a_field_by_its_header_in_any_case():
    batch = run_text(f"{HEAD},Status\na,7,100,Queued\nb,7,200,Dropped\n", where="Status == 'Queued'")
    assert column(batch, "name") == ["a"]


def test_a_label_of_a_written_table_stays_one():
    written = run_text(f"{HEAD}\na,7,140\n").scenarios.drop("as_typed").with_columns(pl.lit("100").alias(SPEED))
    assert rows(tb.run(written), "mfu_percent", f"{SPEED} (label)") == [(40, "100")]


@pytest.mark.parametrize(("marker", "speed"), [([], 395.6), ([["workbook_version", "2"]], 100)])
def test_only_a_workbook_of_version_1_has_labels_under_new_headers(marker, speed):
    sheet = [["Name", "Parameters (B)", "Tokens (B)", SPEED, "Used: MFU (%)"], ["a", 7, 140, 100, 40]]
    batch = run_book(Scenarios=sheet, Settings=[["title", "t"], *marker])
    assert column(batch, "effective_tflops") == [pytest.approx(speed)]
