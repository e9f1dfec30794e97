"""Writes small inputs, and reads them as a user would."""

import zipfile
from pathlib import Path

import openpyxl
import pytest

import trainbudget_batch as tb

HEAD = "name,parameters_b,tokens_b"
SIZES = "defaults: {parameters_b: 7, tokens_b: 140}\n"
ONE_SCENARIO = [["name", "parameters_b", "tokens_b"], ["a", 7, 140]]
TRANSITIONAL = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def run_text(text, name="plan.csv", **options):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tb.run(name, **options)


def run_yaml(text, **options):
    return run_text(text, "plan.yaml", **options)


def rows(batch, *columns):
    assert batch.problems.filter(severity="error")["message"].to_list() == []
    return batch.scenarios.select(columns).rows()


def column(batch, name):
    return [value for (value,) in rows(batch, name)]


def only_problem(batch):
    (found,) = batch.problems.to_dicts()
    return found


def refusal(read, *arguments, **options):
    with pytest.raises(tb.InputError) as caught:
        read(*arguments, **options)
    return str(caught.value)


def write_book(name="plan.xlsx", edit=lambda book: None, **sheets):
    """A cell is a value, or a value and its number format."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, lines in sheets.items():
        sheet = book.create_sheet(title)
        for row, line in enumerate(lines, 1):
            for at, content in enumerate(line, 1):
                value, code = content if isinstance(content, tuple) else (content, "General")
                sheet.cell(row, at, value).number_format = code
    edit(book)
    book.save(name)
    return name


def run_book(edit=lambda book: None, **sheets):
    return tb.run(write_book(edit=edit, **sheets))


def sheet_xml(body, before="", after=""):
    return f'<worksheet xmlns="{TRANSITIONAL}">{before}<sheetData>{body}</sheetData>{after}</worksheet>'


def package(sheet, strings=None, styles=None, settings=""):
    """The parts of a workbook with one sheet, for XML that no library would write."""
    related = {"worksheet": "worksheets/sheet1.xml", "sharedStrings": "sharedStrings.xml", "styles": "styles.xml"}
    links = "".join(
        f'<Relationship Id="{kind}" Type="{RELATIONS}/{kind}" Target="{to}"/>' for kind, to in related.items()
    )
    parts = {
        "_rels/.rels": f'<Relationships><Relationship Id="a" Type="{RELATIONS}/officeDocument" '
        'Target="xl/workbook.xml"/></Relationships>',
        "xl/workbook.xml": f'<workbook xmlns="{TRANSITIONAL}" xmlns:r="{RELATIONS}"><sheets>'
        f'<sheet name="Scenarios" sheetId="1" r:id="worksheet"/></sheets>{settings}</workbook>',
        "xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>",
        "xl/worksheets/sheet1.xml": sheet,
        "xl/sharedStrings.xml": strings and f'<sst xmlns="{TRANSITIONAL}">{strings}</sst>',
        "xl/styles.xml": styles,
    }
    return {name: content for name, content in parts.items() if content}


def write_zip(parts, name="plan.xlsx"):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in parts.items():
            archive.writestr(path, content)
    return name


def inline_row(row, *values):
    cells = (
        f'<c r="{letter}{row}" t="inlineStr"><is><t>{value}</t></is></c>'
        if isinstance(value, str)
        else f'<c r="{letter}{row}"><v>{value}</v></c>'
        for letter, value in zip("ABCDEFGH", values, strict=False)
    )
    return f'<row r="{row}">{"".join(cells)}</row>'
