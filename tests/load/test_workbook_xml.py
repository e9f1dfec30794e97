import re

import polars as pl
import pytest

import trainbudget_batch as tb
from tests.load.reading import (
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
from trainbudget_batch.load.xlsx import parsed_xml, plain_xml

HEADER = inline_row(1, "name", "parameters_b", "tokens_b", "MFU %")
BODY = (
    '<row r="2" spans="1:4"><c r="A2" t="s"><v>1</v></c><c r="B2" t="n"><f>3+4</f><v>7</v></c>'
    '<c r="C2"><v>1.4E2</v></c><c r="D2" s="1"><v>0.35</v></c><c r="E2" s="1"/></row>'
)
STRINGS = "<si><t/></si><si><r><t>R&amp;</t></r><r><rPr><b/></rPr><t>D</t></r><rPh><t>x</t></rPh></si>"
STYLES = '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="9"/></cellXfs></styleSheet>'
PARTS = package(sheet_xml(HEADER + BODY), STRINGS, STYLES)
PRODUCERS = {
    "plain": lambda xml: xml,
    "strict": lambda xml: xml.replace(TRANSITIONAL, "http://purl.oclc.org/ooxml/spreadsheetml/main").replace(
        RELATIONS, "http://purl.oclc.org/ooxml/officeDocument/relationships"
    ),
    "prefixes": lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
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


@pytest.mark.parametrize("size", [200, 10_000])
def test_the_fast_reader_agrees_with_the_parser(size):
    odd = (
        '<row r="3" hidden="1"><c r="A3" t="str"><f>"&lt;"</f><v></v></c><c r="B3"><f t="shared" si="0"/><v>0</v></c>'
        '<c t="e" r="C3"><v>#N/A</v></c><c r="D3" t="b"><v>1</v></c><c r="AA3"><f>A1</f></c></row><row r="4"/>'
    )
    xml = sheet_xml(
        HEADER + BODY + odd + inline_row(9, "&#228;&amp;lt;"), after='<mergeCells><mergeCell ref="A2:A3"/></mergeCells>'
    ).encode()
    chunks = [xml[at : at + size] for at in range(0, len(xml), size)]
    fast, parsed = plain_xml.read_sheet(iter(chunks)), parsed_xml.read_sheet(chunks)
    cells = [pl.concat(sheet.cells).with_columns(pl.col("formula").is_null()).rows() for sheet in (fast, parsed)]
    assert cells[0] == cells[1]
    assert cells[0][-1][-1] == "ä&lt;"
    assert (fast.hidden_rows, fast.merges) == (parsed.hidden_rows, parsed.merges) == ([3], [(2, 1, 3, 1)])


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
    ],
)
def test_a_zip_that_is_no_readable_workbook(parts, words):
    assert words in refusal(tb.run, write_zip(parts))


@pytest.mark.parametrize(("name", "words"), [("plan.xls", "old Excel workbook"), ("plan.xlsx", "encrypted")])
def test_old_and_encrypted_workbooks_are_refused_by_name(name, words):
    assert words in refusal(run_text, b"\xd0\xcf\x11\xe0" + bytes(600), name)
