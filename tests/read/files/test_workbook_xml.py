import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

import trainbudget_batch as tb
from tests.read.files.reading import (
    RELATIONS,
    TRANSITIONAL,
    inline_row,
    only_problem,
    package,
    refusal,
    rows,
    run_text,
    sheet_xml,
    write_zip,
)
from trainbudget_batch.read.files.document import Source
from trainbudget_batch.read.files.xlsx import package as xlsx
from trainbudget_batch.read.files.xlsx import parts as xml_parts

HEADER = inline_row(1, "name", "parameters_b", "tokens_b", "MFU %")
BODY = (
    '<row r="2" spans="1:4"><c r="A2" t="s"><v>1</v></c><c r="B2" t="n"><f>3+4</f><v>7</v></c>'
    '<c r="C2"><v>1.4E2</v></c><c r="D2" s="1"><v>0.35</v></c><c r="E2" s="1"/></row>'
)
STRINGS = "<si><t/></si><si><r><t>R&amp;</t></r><r><rPr><b/></rPr><t>D</t></r><rPh><t>x</t></rPh></si>"
STYLES = f'<styleSheet xmlns="{TRANSITIONAL}"><cellXfs><xf numFmtId="0"/><xf numFmtId="9"/></cellXfs></styleSheet>'
PARTS = package(sheet_xml(HEADER + BODY), STRINGS, STYLES)
PRODUCERS = {
    "plain": lambda xml: xml,
    "strict": lambda xml: xml.replace(TRANSITIONAL, "http://purl.oclc.org/ooxml/spreadsheetml/main").replace(
        RELATIONS, "http://purl.oclc.org/ooxml/officeDocument/relationships"
    ),
    "prefixes": lambda xml: (
        re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x=") if "xmlns=" in xml else xml
    ),
    "single quotes": lambda xml: xml.replace('"', "'"),
    "indented": lambda xml: re.sub(r">(?=<(?!/t>))", ">\n  ", xml),
    "no addresses": lambda xml: re.sub(r' r="\w+"', "", xml),
    "comment": lambda xml: xml.replace("</row>", '<!-- <c r="C2"><v>9</v></c> --></row>'),
    "wrong dimension": lambda xml: xml.replace("<sheetData>", '<dimension ref="A1"/><sheetData>'),
    "broken styles": lambda xml: xml.replace("</cellXfs></styleSheet>", "<xf <<"),
    "absolute targets": lambda xml: xml.replace('Target="work', 'Target="/xl/work'),
    "utf-16": lambda xml: ('<?xml version="1.0" encoding="UTF-16"?>' + xml).encode("utf-16"),
}


@pytest.mark.parametrize("producer", PRODUCERS)
def test_workbooks_from_other_producers(producer):
    batch = tb.run(write_zip({name: PRODUCERS[producer](xml) for name, xml in PARTS.items()}))
    assert rows(batch, "name", "parameters_b", "tokens_b", "mfu_percent") == [("R&D", 7, 140, 35)]


def _sheet(rows, before="", after="", producer="plain"):
    path = write_zip(package(PRODUCERS[producer](sheet_xml(rows, before, after)), STRINGS, STYLES))
    with xlsx.open_workbook(Source("plan.xlsx", Path(path).read_bytes())) as workbook:
        return workbook.sheet(workbook.sheet_names[0])


@pytest.mark.parametrize("chunk_bytes", [7, 10_000])
def test_cells_formulas_and_hidden_rows_at_any_chunk_size(chunk_bytes, monkeypatch):
    monkeypatch.setattr(xml_parts, "CHUNK_BYTES", chunk_bytes)
    odd = (
        '<row r="3" hidden="1"><c r="B3"><f t="shared" si="0"/><v>0</v></c><c t="e"><v>#N/A</v></c><c s="1"/>'
        '<c t="b"><v>1</v></c><c r="AA3"><f>A1&lt;2</f></c></row><row r="4"/>'
    )
    sheet = _sheet(BODY + odd + inline_row(9, "&#228;&amp;lt;"))
    assert sheet.cells.select("row", "column", "text").rows() == [
        *[(2, 1, "R&D"), (2, 2, "7"), (2, 3, "1.4E2"), (2, 4, "35%")],
        *[(3, 2, "0"), (3, 3, "#N/A"), (3, 5, "TRUE"), (3, 27, "=A1<2"), (9, 1, "ä&lt;")],
    ]
    assert sheet.formulas.rows() == [(2, 2, "3+4"), (3, 2, ""), (3, 27, "A1<2")]
    assert sheet.hidden_rows == [3]


@pytest.mark.parametrize("empty", ["<v/>", "<v></v>", "<v> </v>", ""])
def test_a_shared_string_with_no_index_is_a_blank(empty):
    sheet = _sheet(f'<row r="1"><c r="A1" t="s">{empty}</c><c r="B1"><v>7</v></c></row>')
    assert sheet.cells.select("column", "text").rows() == [(2, "7")]


@pytest.mark.parametrize(("settings", "code"), [('<calcPr fullCalcOnLoad="1"/>', 3), ("", 0)])
def test_a_zero_is_a_placeholder_only_if_the_workbook_was_never_calculated(settings, code):
    row = inline_row(2, "a", 7, 140).replace("</row>", '<c r="D2"><f>Z1</f><v>0</v></c></row>')
    sheet = sheet_xml(inline_row(1, "name", "parameters_b", "tokens_b", "price") + row)
    assert tb.run(write_zip(package(sheet, settings=settings))).exit_code == code


def test_a_percentage_whose_style_is_lost_is_an_error_and_not_a_hundredth():
    assert "write 35" in only_problem(tb.run(write_zip(package(sheet_xml(HEADER + BODY), STRINGS))))["message"]


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"content.xml": "<a/>"}, ".ods"),
        ({"xl/workbook.bin": "x"}, ".xlsb"),
        ({"notes.txt": "x"}, "damaged"),
        (package(sheet_xml(HEADER + BODY)), "damaged"),
        (package(sheet_xml(HEADER + BODY)[:-40], STRINGS), "damaged"),
        (package("<!DOCTYPE worksheet []>" + sheet_xml(HEADER)), "document type"),
    ],
)
def test_a_zip_that_is_no_readable_workbook(parts, words):
    assert words in refusal(tb.run, write_zip(parts))


@pytest.mark.parametrize(("name", "words"), [("plan.xls", "old Excel workbook"), ("plan.xlsx", "encrypted")])
def test_old_and_encrypted_workbooks_are_refused_by_name(name, words):
    assert words in refusal(run_text, b"\xd0\xcf\x11\xe0" + bytes(600), name)


@pytest.fixture
def batches(monkeypatch):
    """Makes any sheet a long one, which is read in several batches."""
    monkeypatch.setattr(xml_parts, "_CELLS_AT_ONCE", 10)
    monkeypatch.setattr(xml_parts, "CHUNK_BYTES", 900)
    monkeypatch.setattr(xml_parts, "BLOCK_BYTES", 900)


LONG = "".join(inline_row(row, f"é{row}", row * 7) for row in range(1, 41))
LONG_CELLS = [cell for row in range(1, 41) for cell in [(row, 1, f"é{row}"), (row, 2, str(row * 7))]]


@pytest.mark.parametrize("producer", PRODUCERS)
def test_a_long_sheet_has_each_cell_once_whoever_wrote_it(producer, batches):
    assert _sheet(LONG, producer=producer).cells.select("row", "column", "text").rows() == LONG_CELLS


def test_batches_keep_what_is_hidden_or_merged_and_count_rows_that_have_no_number(batches):
    body = re.sub(r'<row r="(3|39)"', r'\g<0> hidden="1"', LONG)
    body = re.sub(r' r="[AB]?\d?[24680]"', "", body)
    columns, merges = (
        '<cols><col min="2" max="3" hidden="1"/></cols>',
        '<mergeCells><mergeCell ref="B1:B2"/></mergeCells>',
    )
    sheet = _sheet(body, columns, merges)
    assert sheet.cells.select("row", "column", "text").rows() == [*LONG_CELLS[:3], (2, 2, "7"), *LONG_CELLS[4:]]
    assert (sheet.hidden_rows, sorted(sheet.hidden_columns)) == ([3, 39], [2, 3])


@pytest.mark.parametrize(
    ("fault", "cause"), [(("<v>140</v>", "<v>140</f>"), "mismatched tag"), (("</worksheet>", ""), "no element found")]
)
def test_damage_in_one_batch_refuses_the_workbook(fault, cause, batches):
    xml = sheet_xml(LONG).replace(*fault)
    with pytest.raises(ElementTree.ParseError, match=cause) as in_one_piece:
        ElementTree.fromstring(xml)
    assert str(in_one_piece.value) in refusal(tb.run, write_zip(package(xml)))


@pytest.mark.parametrize(("before", "body"), [("", f"<!--{LONG}-->{LONG}"), ("<!-- <sheetData> -->", LONG)])
def test_a_comment_is_not_cut(before, body, batches):
    assert _sheet(body, before).cells.select("row", "column", "text").rows() == LONG_CELLS


@pytest.mark.parametrize("producer", ["plain", "single quotes"])
def test_the_pattern_and_the_parser_read_the_same(producer, batches):
    odd = (
        '<row r="41" ht="9" hidden="true"><c r="A41"><f t="shared" si="0"/><v>3</v></c><c r="B41" s="1"/>'
        '<c r="C41" t="str"><f aca="false">A1&lt;2</f><v>&amp;lt;</v></c></row><row r="42"/>'
    )
    assert xml_parts.plain_cells(odd.encode()).height == 3
    sheet = _sheet(LONG + odd, after='<mergeCells><mergeCell ref="C41:D41"/></mergeCells>', producer=producer)
    assert sheet.cells.select("row", "column", "text").rows()[:82] == [*LONG_CELLS, (41, 1, "3"), (41, 3, "&lt;")]
    assert sheet.formulas.rows() == [(41, 1, ""), (41, 3, "A1<2")]
    assert (sheet.hidden_rows, sheet.copies.height) == ([41], 0)
