"""Whatever could change a figure is read, or refused. An ordinary sheet draws no warning."""

import pytest

import trainbudget_batch as tb
from tests.read.files.reading import (
    HEAD,
    ONE_SCENARIO,
    SIZES,
    column,
    inline_row,
    only_problem,
    package,
    refusal,
    rows,
    run_book,
    run_text,
    run_yaml,
    sheet_xml,
    write_book,
    write_zip,
)

HEADERS = ONE_SCENARIO[0]


def test_an_ordinary_sheet_draws_no_warning():
    batch = run_book(
        Plan=[
            ["Run", "Owner", "Level", "Params (B)", "Tokens (B)", "MFU", "Created", "Learning rate", "Cost", "Notes"],
            ["a", "research", "L4", 7, 140, 30, "2026-05-01", 0.0003, 100, "try MoE on A100 later"],
            ["b", "data", "L4", 1, 20, 20, "2026-05-02", 0.0003, 50],
            ["Total spend", None, None, None, None, 25, None, None, 150],
            ["Note: list prices"],
        ],
        Readme=[["MFU", "The share of the peak that is used"]],
    )
    assert (column(batch, "gpu"), batch.problems.height) == (["H100", "H100"], 0)
    assert "Sheets not read: Readme." in batch.notes


def test_a_line_with_total_in_its_name_and_work_of_its_own_counts():
    batch = run_text(f"{HEAD},GPUs,fixed_gpu_hours\na,7,140,8,\nb,1,20,8,\nEvals (total),,,16,50000\n")
    assert column(batch, "gpu_hours")[2] == 50_000


def test_a_name_alone_is_completed_by_the_defaults():
    names = ["#1 baseline", "Source code run", "the one with a long warmup"]
    sheet = [["name", "runs"], ["a", 2], *([name] for name in names)]
    batch = run_book(Scenarios=sheet, Defaults=[["parameters_b", 7], ["tokens_b", 140]])
    assert (column(batch, "name"), batch.problems.height) == (["a", *names], 0)


@pytest.mark.parametrize(
    ("formula", "names"), [("SUM(C2:C3)", "ab"), ("C2+C3", "ab"), ("SUM(D4:E4)", "abc"), ("SUM(Other!C2:C3)", "abc")]
)
def test_a_row_that_sums_its_column_by_formula_is_a_total(formula, names):
    last = inline_row(4, "c").replace("</row>", f'<c r="C4"><f>{formula}</f><v>160</v></c></row>')
    body = inline_row(1, *HEADERS) + inline_row(2, "a", 7, 140) + inline_row(3, "b", 1, 20) + last
    assert column(tb.run(write_zip(package(sheet_xml(body))), set={"parameters_b": 7}), "name") == list(names)


@pytest.mark.parametrize(
    ("sheet", "words"),
    [
        ([HEADERS, ["b", 70, 1400]], "it holds scenarios"),
        ([[*HEADERS, "Actual GPU-hours"], ["b", 7, 140, 5000]], "Name it Past runs"),
        ([["Provider", "GPU", "Price"], ["Acme", "H100", 2]], "Name it Prices"),
        ([["MFU", "PUE"], [30, 1.2]], "it gives mfu_percent, pue"),
        ([["Power", "W", 700]], "it gives Power (W) 700"),
        ([["Precision", "fp8"]], "it gives Precision fp8"),
    ],
)
def test_an_unread_sheet_that_could_change_a_figure_is_refused(sheet, words):
    assert words in refusal(run_book, Scenarios=ONE_SCENARIO, Other=sheet)


def test_choosing_a_sheet_accepts_that_others_hold_scenarios():
    assert tb.run(write_book(Scenarios=ONE_SCENARIO, Old=ONE_SCENARIO), sheet="Scenarios").problems.is_empty()


@pytest.mark.parametrize(
    ("headers", "cells", "expected"),
    [
        ("Training hardware,GPUs", "NVIDIA A100,8", ("A100", 8)),
        ("Trained on", "64 x A100", ("A100", 64)),
        ("Hardware", "8× H100", ("H100", 8)),
        ("GPU", "A100 80GB x16", ("A100", 16)),
        ("GPUs", "64 H100s", ("H100", 64)),
        ("GPU,GPUs", "h100,8xH100", ("H100", 8)),
        ("GPUs,GPU count", "A100,8", ("A100", 8)),
    ],
)
def test_the_gpu_and_its_count_are_read_from_the_values(headers, cells, expected):
    batch = run_text(f"{HEAD},{headers}\na,7,140,{cells}\n")
    assert (rows(batch, "gpu", "gpu_count"), batch.problems.height) == ([expected], 0)


def test_a_count_in_the_gpu_that_disagrees_is_an_error():
    assert only_problem(run_text(f"{HEAD},GPU,GPUs\na,7,140,8x H100,64\n"))["severity"] == "error"


def test_an_axis_may_give_counts_with_its_gpus():
    batch = run_yaml(SIZES + "grid: {gpu: [8x H100, 16x H100]}")
    assert rows(batch, "name", "gpu_count") == [("8x H100", 8), ("16x H100", 16)]


@pytest.mark.parametrize(
    ("headers", "cells", "field"),
    [
        ("Inference hardware", "A100", "gpu"),
        ("Cluster", "Berlin A100 pod", "gpu"),
        ("Type", "MoE", "active_parameters_b"),
        ("MoE?", "yes", "active_parameters_b"),
        ("Hardware efficiency", "0.35", "mfu_percent"),
    ],
)
def test_a_column_that_likely_gives_a_field_is_refused(headers, cells, field):
    assert field in refusal(run_text, f"{HEAD},{headers}\na,7,140,{cells}\n")


@pytest.mark.parametrize(
    ("axis", "listed"),
    [("parameters_b: 7,13", "[7, 13]"), ("gpu_count: [128 256]", "[128, 256]"), ("mfu: 30%,40%", "[30%, 40%]")],
)
def test_values_of_an_axis_that_run_together_are_refused(axis, listed):
    assert listed in refusal(run_yaml, f"{SIZES}grid:\n  {axis}\n")


def test_a_decimal_comma_counts_in_a_price_on_the_grid():
    assert column(run_yaml(f"{SIZES}grid:\n  price_per_gpu_hour: 2,49\n"), "price_per_gpu_hour") == [2.49]


def test_everyday_spellings():
    batch = run_yaml("[{parameters_b: ~1B, tokens_b: 20, sequence_length: 8k, priority: P0, note: mine}]")
    assert rows(batch, "parameters_b", "sequence_length", "priority", "note") == [(1, 8192, 1, "mine")]


def test_a_stated_column_reads_a_number_that_is_out_of_range_as_having_no_unit():
    stated = {"N": "parameters_b", "Eff": "mfu_percent"}
    batch = run_text("N,tokens_b,Eff\n6700000000,140,0.35\n7,140,30\n", column=stated)
    assert rows(batch, "parameters_b", "mfu_percent") == [(6.7, 35), (7, 30)]


def test_a_stated_column_fills_the_blanks_of_its_field():
    batch = run_text(f"{HEAD},MFU,Eff\na,7,140,30,\nb,7,140,,20\n", column={"Eff": "mfu_percent"})
    assert column(batch, "mfu_percent") == [30, 20]


@pytest.mark.parametrize("where", ["gpu != 'h100'", "'nvidia a100' = GPU", "gpu not in ('H100 SXM', 'b200')"])
def test_where_knows_gpu_names_as_the_reader_does(where):
    assert column(run_text(f"{HEAD},gpu\na,7,140,H100\nb,7,140,A100\n", where=where), "name") == ["b"]


def test_labels_that_are_all_numbers_sort_as_numbers():
    batch = run_text(f"{HEAD},My rank\na,7,140,9\nb,7,140,100\nc,7,140,\nd,7,140,10\n", sort="my rank:desc, name")
    assert column(batch, "name") == ["b", "d", "a", "c"]
