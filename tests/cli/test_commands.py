import inspect
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

import trainbudget_batch as tb
from tests.support.programs import COMMAND, EXAMPLES
from trainbudget_batch.cli import COMMANDS, build_parser

PLAN = """\
defaults: {parameters_b: 7, tokens_b: 140, gpu: H100, gpu_count: 64, mfu_percent: 40, price_per_gpu_hour: 2}
scenarios:
  - {name: base}
  - {name: long run, tokens_b: 1400}
"""


@pytest.fixture(autouse=True)
def plan(write):
    return write("plan.yaml", PLAN)


def test_run_prints_a_table_and_writes_both_files(cli):
    done = cli("run", "plan.yaml")
    assert (done.code, done.err) == (0, "")
    assert ["4,128.75", "2.69", "8,257.50"] in [line.split()[-3:] for line in done.out.splitlines()]
    assert sorted(path.name for path in Path("reports").glob("[!.]*")) == ["plan.html", "plan.xlsx"]


def test_json_is_alone_on_standard_output_and_writes_nothing(cli, write):
    write("plan.csv", "Model,Params (B),Tokens (T),MFU %\na,7,0.14,40\nb,7,0.14,0.4\n")
    done = cli("run", "plan.csv", "--json")
    assert (done.code, done.json["complete"], len(done.json["scenarios"])) == (3, False, 1)
    assert "plan.csv line 3 (b): MFU is 0.4 %, below the minimum of 1 %. For 40 %, write 40." in done.err
    assert "Tokens (T) → tokens_b × 1000" in done.err
    assert not Path("reports").exists()


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["--max", "total_cost=90000"], 0),
        (["--max", "total_cost=9000"], 1),
        (["--max", "total_cost=9000", "--top", "1"], 1),
        (["--max-total", "total_cost=1"], 2),
        (["--set", "gpu_count=1"], 0),
        (["--set", "gpu_count=1", "--strict"], 3),
        (["--set", "gpu_count=1", "--strict", "--max", "days=1"], 3),
        (["--set", "gpu_count=many"], 2),
        (["--set", "gpu_count"], 2),
        (["--format", "pdf", "-o", "out"], 2),
        (["--templates", "nowhere", "-o", "out"], 2),
    ],
)
def test_exit_codes(cli, arguments, code):
    done = cli("run", "plan.yaml", "--json", *arguments)
    assert done.code == code
    assert (done.out == "") == (code == 2)
    assert not list(Path().glob("out/*"))


def test_check_goes_through_every_file_and_gives_the_worst_code(cli, write):
    write("bad.yaml", "[{parameters_b: 7}]")
    done = cli("check", "bad.yaml", "plan.yaml")
    assert (done.code, "plan.yaml: 2 of 2 scenarios valid" in done.out) == (3, True)
    done = cli("check", "missing.yaml", "plan.yaml", "--json")
    assert (done.code, done.json[0], done.json[1]["complete"]) == (2, None, True)


def test_explain_puts_the_numbers_in(cli):
    done = cli("explain", "plan.yaml", "long")
    assert "= 6 × 7 × 1e9 × 1,400 × 1e9 = 5.880e22" in done.out
    working = {line["field"]: line["value"] for line in cli("explain", "plan.yaml", "base", "--json").json["working"]}
    assert working["days"] == pytest.approx(2.687988)


def test_explain_says_why_it_cannot(cli):
    assert "Did you mean base?" in cli("explain", "plan.yaml", "bsae").err
    done = cli("explain", "plan.yaml", "base", "--set", "gpu=H1000")
    assert (done.code, done.out, "not in the catalog" in done.err) == (3, "", True)


@pytest.mark.parametrize(
    ("topic", "words"),
    [
        ("accelerators", "H100 PCIe"),
        ("fields", "gpus_for_deadline"),
        ("prices", "June 2024"),
        ("regions", "Ember"),
        ("runs", "BLOOM 176B"),
    ],
)
def test_catalog(cli, topic, words):
    assert words in cli("catalog", topic).out
    assert len(cli("catalog", topic, "--json").json[topic]) >= 12


@pytest.mark.slow
def test_a_large_batch_is_refused_for_a_workbook_before_anything_is_written(cli, write):
    write("big.yaml", "defaults: {parameters_b: 7}\ngrid: {tokens_b: {from: 1, to: 200001, step: 1}}")
    done = cli("run", "big.yaml", "--format", "csv,xlsx")
    assert (done.code, "200,000" in done.err, Path("reports").exists()) == (2, True, False)
    assert cli("run", "big.yaml", "--format", "csv,parquet").code == 0
    assert tb.run("reports/big.parquet", top=1, sort="tokens_b:desc").scenarios["tokens_b"][0] == 200_001
    assert len(Path("reports/big.csv").read_bytes().splitlines()) == 200_002


@pytest.mark.slow
def test_the_same_input_gives_the_same_bytes_in_every_process():
    for folder, seed in (("a", "1"), ("b", "2")):
        arguments = ["run", Path("plan.yaml").resolve() if seed == "1" else "plan.yaml", "-o", folder, "--kind", "plan"]
        environment = os.environ | {"PYTHONHASHSEED": seed, "TZ": f"UTC+{seed}", "POLARS_MAX_THREADS": seed}
        subprocess.run([*COMMAND, *arguments, "--format", "xlsx,html,csv,json,parquet"], env=environment, check=True)
        time.sleep(1)
    assert {path.name: path.read_bytes() for path in Path("a").iterdir()} == {
        path.name: path.read_bytes() for path in Path("b").iterdir()
    }


@pytest.mark.slow
def test_a_report_with_invoices_has_the_same_bytes_in_every_process():
    arguments = ["run", EXAMPLES / "budget.yaml", "--actuals", EXAMPLES / "budget-invoices.csv", "--format", "html"]
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed}
        subprocess.run([*COMMAND, *arguments, "--as-of", "2027-04-01", "-o", seed], env=environment, check=True)
    assert Path("1/budget.html").read_bytes() == Path("2/budget.html").read_bytes()


@pytest.mark.slow
def test_a_locale_that_is_not_utf8_and_a_path_with_spaces_and_accents(write):
    path = write("mes données/prévu été.yaml", "[{name: 試験 × é, parameters_b: 7, tokens_b: 140}]")
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for arguments in (
        ["run", path, "-o", "à part", "--json"],
        ["run", path, "-o", "à part"],
        ["explain", path],
        ["diff", "plan.yaml", path, "--json", "-o", "d"],
        ["--help"],
    ):
        done = subprocess.run([*COMMAND, *arguments], env=environment, capture_output=True, check=False)
        assert (done.returncode, done.stderr.count(b"Traceback")) == (0, 0), done.stderr
        if arguments[0] == "run" and "--json" in arguments:
            assert json.loads(done.stdout)["scenarios"][0]["name"] == "試験 × é"
    assert tb.run("à part/prévu été.xlsx").title == "prévu été"


def test_a_name_cannot_steer_the_terminal(cli, write):
    write("plan.json", json.dumps([{"name": "a\x1b[2J\n::error::x", "parameters_b": 7, "tokens_b": 140, "pue": 9}]))
    done = cli("run", "plan.json", "--format", "csv")
    assert "\x1b" not in done.out + done.err
    assert "\n::" not in done.out + done.err


def test_help_imports_nothing_heavy():
    script = "import sys, trainbudget_batch.cli as cli; cli.build_parser(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {"polars", "openpyxl", "jinja2", "yaml", "ortools"} & set(loaded)


def test_alternatives_import_no_scheduler_and_no_type_checker(plan):
    script = "import sys, trainbudget_batch.cli as cli; cli.main(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    command = [sys.executable, "-u", "-c", script, "run", plan, "--json", "-o", "out"]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())
    assert "openpyxl" in loaded
    of_plans = ("ledger.plan", "ledger.budget", "ledger.invoices", "read.bills", "schedule.placing", "schedule.pool")
    assert not {*(f"trainbudget_batch.{name}" for name in of_plans), "typeguard"} & loaded


@pytest.mark.parametrize(
    ("command", "function", "result"),
    [("run", tb.run, tb.Batch), ("diff", tb.diff, tb.Diff), ("allocate", tb.allocate, tb.Allocation)],
)
def test_each_option_is_a_keyword_of_the_library(command, function, result):
    assert command in COMMANDS
    options = set(vars(build_parser().parse_args([command, "file"]))) - {"command", "file", "json"}
    assert options <= {*inspect.signature(function).parameters, *inspect.signature(result.write_all).parameters}
