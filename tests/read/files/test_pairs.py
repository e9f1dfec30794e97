"""Sheets of names and values, in which a word such as default may be a header, a value or a note."""

import openpyxl
import pytest

import trainbudget_batch as tb

HARDWARE = [["Hardware", "Value"], ["GPU", "H100"]]


@pytest.mark.parametrize(
    ("rows", "team", "cost"),
    [
        ([*HARDWARE, ["Pricing", "Value"], ["Price per GPU-hour", 2]], None, 200),
        ([*HARDWARE, ["Team", "Value"], ["Price per GPU-hour", 2]], None, 200),
        ([*HARDWARE, ["Team", "default"], ["Price per GPU-hour", 2]], "default", 200),
        ([["Team", "default"], ["Price per GPU-hour", 2]], "default", 200),
        ([["Price per GPU-hour", 2], ["Contingency %", 10, "default"]], None, 220),
        ([["Budget", "Default values"], [], ["GPU", "Team", "Price per GPU-hour"], ["H100", "core", 2]], "core", 200),
    ],
)
def test_a_sheet_of_defaults(tmp_path, rows, team, cost):
    book = openpyxl.Workbook()
    for sheet, own in ((book.active, [["Name", "Fixed GPU-hours"], ["a", 100]]), (book.create_sheet("Defaults"), rows)):
        for row in own:
            sheet.append(row)
    book.save(path := tmp_path / "plan.xlsx")
    (found,) = tb.run(path).scenarios.to_dicts()
    assert (found.get("team"), found["total_cost"]) == (team, pytest.approx(cost))
