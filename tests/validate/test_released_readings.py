"""Files that version 1 read or refused get the same answer."""

import codecs
from pathlib import Path

import openpyxl
import pytest

import trainbudget_batch as tb


def with_pool_column(header, value):
    book = openpyxl.Workbook()
    book.active.title = "Scenarios"
    pools = book.create_sheet("Pools")
    for row in (["name", "parameters_b", "tokens_b"], ["a", 7, 100]):
        book["Scenarios"].append(row)
    for row in (["name", "gpu", "gpu_count", "days", header], ["p", "H100", 64, 30, value]):
        pools.append(row)
    book.save("plan.xlsx")
    return "plan.xlsx"


@pytest.mark.parametrize(("header", "value"), [("Providers", "Acme"), ("Price (list)", 2)])
def test_a_pool_column_that_resembles_only_a_newer_field_is_no_error(header, value):
    assert tb.run(with_pool_column(header, value)).scenarios["name"].to_list() == ["a"]


def test_a_slip_in_a_pool_column_of_version_1_is_refused():
    with pytest.raises(tb.InputError, match="spare_gpus"):
        tb.run(with_pool_column("spare_gpsu", 8))


def test_a_file_marked_as_utf_8_is_never_read_as_windows_1252():
    Path("p.csv").write_bytes(codecs.BOM_UTF8 + b"name,parameters_b,tokens_b\ncaf\xc3\xa9,7,100\nx\xff,7,100\n")
    with pytest.raises(tb.InputError, match="Save it again as UTF-8"):
        tb.run("p.csv")


def test_a_former_label_is_still_known_after_a_change_to_one_row(write):
    path = write("p.csv", "name,parameters_b,tokens_b,Status\na,7,100,Queued\nb,7,200,Proposed\n")
    batch = tb.run(path, set={"a.tokens_b": 5}, where="Status == 'Queued'")
    assert batch.scenarios.select("name", "tokens_b").rows() == [("a", 5)]
