"""Every input ends in results or in a message. For a long run, add --hypothesis-profile long."""

import csv
import io
import json
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import trainbudget_batch as tb
from tests.read.files.reading import HEAD, inline_row, package, sheet_xml, write_book, write_zip
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.read.files.headers import SCENARIO_HEADERS
from trainbudget_batch.read.files.xlsx.values import read_format

pytestmark = pytest.mark.slow

FIELDS = st.sampled_from([field.name for field in INPUTS])
HEADERS = FIELDS | st.sampled_from(
    ["Model", "Params", "Tokens (T)", "MFU", "Price", "GPUs", "Owner", "Value", "Unit", "Currency", "labels", "h.gpu",
     "days", "title", "bf16_tflops", "actual_gpu_hours", "*", "^a$", "index", "position", "gpu_hours", ""]
)  # fmt: skip
WORDS = st.sampled_from(
    ["7", "140", "0", "1", "-1", "0.4", "1.400", "2,49", "7B", "40%", "€2", "1e308", "1e-320", "nan", "auto",
     "tdp", "H100", "custom", "moe", "fp8", "Total", "Average", "a", "", "per node", "kW", "#REF!", "=A1",
     "2027-01-31", "{}", "MFU: 3"]
)  # fmt: skip
TEXTS = WORDS | WORDS | HEADERS | st.text("0123456789.,eE-+ %$BT_٣²", max_size=8) | st.text(max_size=5)
TABLES = st.lists(st.lists(TEXTS, max_size=5), max_size=5)
RECORDS = st.dictionaries(HEADERS, WORDS, max_size=4)
TREES = st.recursive(
    TEXTS | st.none() | RECORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(HEADERS | WORDS, inner, max_size=3),
    max_leaves=6,
)
# Small ends only: a valid grid of millions is slow, and no fault.
RANGES = st.dictionaries(
    st.sampled_from(["from", "to", "step", "times"]), st.sampled_from(["0", "1", "-1", "2", "0.5", "9", "x", "1e308"])
)
PARTS = [
    "scenarios",
    "defaults",
    "grid",
    "title",
    "kind",
    "currency",
    "pools",
    "quotas",
    "prices",
    "accelerators",
    "history",
]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 8), st.text("<>/\"'=&;:,-[]{}*#\n\t \x00019Acrsv", max_size=4)),
    max_size=3,
)
YAML = "defaults: &d {parameters_b: 7, tokens_b: 140}\nscenarios:\n- {<<: *d, name: a}\ngrid:\n  gpu_count: [8, 16]\n"
WORKBOOK = package(
    sheet_xml(
        inline_row(1, "name", "parameters_b", "tokens_b") + '<row r="2" hidden="1"><c r="A2" t="s"><v>0</v></c>'
        '<c r="B2" s="1"><f>A1</f><v>7</v></c><c r="C2"><v>1</v></c></row>',
        '<cols><col min="1" max="2" hidden="1"/></cols>',
        '<mergeCells><mergeCell ref="A2:A3"/></mergeCells>',
    ),
    "<si><t>a&amp;_x000D_</t></si>",
    '<numFmts><numFmt numFmtId="164" formatCode="0.0"/></numFmts><cellXfs><xf/><xf numFmtId="164"/></cellXfs>',
)


def _ends_well(source, **options):
    with suppress(tb.InputError):
        json.loads(tb.run(source, **options).to_json(), parse_constant=_no_constant)


def _no_constant(name):
    raise AssertionError(f"{name} is no JSON")


def _file(name, text):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def _edited(text, edits):
    for share, dropped, added in edits:
        at = int(share * len(text))
        text = text[:at] + added + text[at + dropped :]
    return text


@given(st.text(max_size=30) | st.text('0#,.;"\\[]$%€hmsdy_* ', max_size=20))
def test_any_header_or_number_format(text):
    reading = SCENARIO_HEADERS.read(text)
    assert reading is None or reading.field in INPUTS
    assert SCENARIO_HEADERS.near_miss(text) in (None, *INPUTS)
    assert "%" in text or read_format(text).shows != "percent"


@given(st.lists(st.dictionaries(HEADERS, TEXTS | st.floats() | st.integers() | st.booleans(), max_size=5), max_size=4))
def test_any_values(records):
    _ends_well([{"parameters_b": 7, "tokens_b": 140} | record for record in records])


@given(st.lists(HEADERS, max_size=3), TABLES, st.integers(0, 2), st.sampled_from(",;\t"), EDITS)
def test_any_text_table(headers, table, at, separator, edits):
    text = io.StringIO()
    lines = [*table[:at], [*HEAD.split(","), *headers], ["a", 7, 140], ["b", 7, 140], *table[at:]]
    csv.writer(text, delimiter=separator).writerows(lines)
    _ends_well(_file("plan.csv", _edited(text.getvalue(), edits)))


@given(
    st.dictionaries(st.sampled_from(PARTS), TREES | st.lists(RECORDS, max_size=3), max_size=2),
    st.dictionaries(HEADERS, RANGES | st.lists(WORDS | RECORDS, max_size=3), max_size=2),
    st.dictionaries(FIELDS, WORDS, max_size=1),
)
def test_any_yaml_tree(parts, grid, overrides):
    tree = {"defaults": {"parameters_b": 7, "tokens_b": 140}, "scenarios": [{"name": "a"}], "grid": grid} | parts
    _ends_well(_file("plan.yaml", yaml.safe_dump(tree)), set=overrides)


@given(EDITS)
def test_any_yaml_text(edits):
    _ends_well(_file("plan.yaml", _edited(YAML, edits)))


@given(st.dictionaries(st.sampled_from([*PARTS[:3], "settings", "inputs", *PARTS[6:]]), TABLES, max_size=2))
def test_any_sheets(sheets):
    printable = {
        name: [[ascii(text)[1:-1] or None for text in line] for line in lines] for name, lines in sheets.items()
    }
    _ends_well(write_book(Plan=[HEAD.split(","), ["a", 7, 140]], **printable))


@given(st.sampled_from([*WORKBOOK, *["xl/worksheets/sheet1.xml"] * 5]), EDITS)
def test_any_workbook_xml(part, edits):
    _ends_well(write_zip(WORKBOOK | {part: _edited(WORKBOOK[part], edits)}))


@given(
    st.sampled_from(["csv", "yaml", "json", "xlsx", "parquet"]),
    st.sampled_from([b"", b"PK\x03\x04", b"\xff\xfe"]),
    st.binary(),
)
def test_any_bytes(suffix, start, data):
    _ends_well(_file(f"plan.{suffix}", start + data))
