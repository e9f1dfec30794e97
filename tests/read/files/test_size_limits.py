"""Each limit is passed for real, in a process of its own whose memory and time are capped."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.read.files.reading import HEAD, SIZES, inline_row, package, sheet_xml, write_zip
from trainbudget_batch import limits
from trainbudget_batch.read.files import yaml_tree

# A cap on address space would stop polars, which reserves far more than it uses. So a thread watches what is used.
CAPPED = """
import os, resource, sys, threading, time

def watch():
    unit = 1 if sys.platform == "darwin" else 1024
    while resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit < 500e6:
        time.sleep(0.02)
    os._exit(99)

if os.fork():  # A new child does not inherit the test runner's peak.
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
resource.setrlimit(resource.RLIMIT_CPU, (90, 90))
threading.Thread(target=watch, daemon=True).start()
from trainbudget_batch.cli import main
sys.exit(main(sys.argv[1:]))
"""
ONE_RUN = f"{SIZES}scenarios: [{{name: a}}]\n"
ROWS = inline_row(1, *HEAD.split(",")) + inline_row(2, "a", 7, 140)
pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform == "win32", reason="The caps need POSIX.")]


def _capped(*arguments):
    return subprocess.run([sys.executable, "-c", CAPPED, *arguments], capture_output=True, text=True, check=False)


def _text(name, text):
    Path(name).write_text(text)
    return name


def _large_workbook():
    with zipfile.ZipFile(write_zip(package(sheet_xml(ROWS))), "a") as archive:
        archive.writestr("xl/worksheets/sheet2.xml", "")
        archive.getinfo("xl/worksheets/sheet2.xml").file_size = 3 * 1024**3
    return "plan.xlsx"


def _large_file():
    with Path(_text("plan.csv", HEAD)).open("ab") as file:
        file.truncate(2 * 1024**3 + 1)
    return "plan.csv"


def _merged_workbook():
    diagonal = "".join(f'<row r="{at}"><c r="A{at}"><v>1</v></c></row>' for at in range(4, 6_000))
    wide = '<row r="3">' + "<c><v>1</v></c>" * 900 + "</row>"
    merge = '<mergeCells><mergeCell ref="A3:XFD1048576"/></mergeCells>'
    return write_zip(package(sheet_xml(ROWS + wide + diagonal, after=merge)))


def _aliases():
    return "a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(9))


def _grid(size):
    return _text("plan.yaml", f"{SIZES}grid: {{budget_gpu_hours: {{from: 1, to: {size}, step: 1}}}}")


PAST_A_LIMIT = {
    "2 GB": lambda: ["run", _large_workbook()],
    "file is over the limit of 2 GB": lambda: ["run", _large_file()],
    "200 rows of outages": lambda: ["run", _text("plan.yaml", f"{ONE_RUN}outages: [{'{from: 1, days: 1}, ' * 201}]")],
    "200,000 rows of quotas": lambda: ["run", _text("plan.yaml", f"{ONE_RUN}quotas: [{'{team: a}, ' * 200_001}]")],
    "64 MB": lambda: ["run", _text("plan.yaml", "#" * (64 * 1024**2 + 1))],
    "32 levels": lambda: ["run", _text("plan.yaml", "[" * 100_000)],
    "5,000,000 nodes": lambda: ["run", _text("plan.yaml", _aliases())],
    "limit of 5,000,000 nodes": lambda: ["run", _text("plan.yaml", "- 1\n" * 5_000_000)],
    "1 billion": lambda: ["run", _grid(1_000_000_001)],
    "200,000": lambda: ["run", _grid(200_001), "--format", "xlsx"],
    "1,000 columns": lambda: ["run", _text("plan.csv", f"{HEAD}\n{'1,' * 1_001}")],
    "5,000,000 cells": lambda: ["run", _merged_workbook()],
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_past_a_limit_the_answer_names_it(limit):
    done = _capped(*PAST_A_LIMIT[limit]())
    assert done.returncode == 2, done.stderr
    assert limit in done.stderr


@pytest.mark.parametrize(
    ("entry", "nodes"),
    [
        ("- 1\n", 1),
        ("- {a: 1, b: [2]}\n", 6),
        ("- a: 1\n  b: 2\n", 5),
        ("- a: 1\n  b: # note\n    - 2\n", 6),
        ("- a:\r\n    b: 2\r\n", 5),
    ],
)
def test_the_quick_count_of_yaml_nodes_refuses_only_past_the_limit(entry, nodes, monkeypatch):
    monkeypatch.setattr(limits, "YAML_NODES", 1 + 100 * nodes)
    assert [yaml_tree._has_too_many_nodes(entry * count) for count in (100, 101)] == [False, True]


def test_a_csv_that_is_padded_to_the_last_column_is_read():
    done = _capped("check", _text("plan.csv", f"{HEAD}\na,7,140\n" + ("," * 16_383 + "\n") * 600))
    assert done.returncode == 0, done.stderr


def test_a_sheet_that_only_claims_to_be_huge_is_read():
    before = '<dimension ref="A1:XFD1048576"/><cols><col min="4" max="16384" hidden="1"/></cols>'
    far = '<row r="1048576"><c r="XFD1048576" s="1"/></row>'
    after = '<mergeCells><mergeCell ref="C2:C1048576"/></mergeCells>'
    done = _capped("check", write_zip(package(sheet_xml(ROWS + far, before, after))))
    assert done.returncode == 0, done.stderr
