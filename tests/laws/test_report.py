"""The report and the terminal say what the JSON does."""

import re

import polars as pl
import pytest

import trainbudget_batch as tb
from tests.laws.figures import close

pytestmark = pytest.mark.slow
TAKES_ALL_SEEDS = True

SUMMED = re.compile(r"(?<!per_)(cost|hours|expense|cash|budget|actual|forecast|variance|completion)$")


def test_the_report_has_the_totals_and_the_verdict_and_its_tables_add_up(plan, save):
    batch = tb.run(save(plan), **plan.options)
    assert str(batch).startswith(("The plan does not fit: ", "No option fits.")) != batch.fits
    page = batch.write("page.html").read_text(encoding="utf-8")
    headline = dict(re.findall(r'data-field="(\w+)" data-value="([^"]+)"', page))
    assert headline
    for name, value in headline.items() if batch.totals else ():
        assert float(value) == close(batch.totals[name])
    for section in batch._contents.sections():
        for table in (each for each in section.listings if each.ends_in_sum):
            lines = table.frame.head(-1).filter(pl.all_horizontal(True, pl.col("^level$") == "line"))
            for name in filter(SUMMED.search, table.columns):
                if (total := table.frame[name][-1]) is not None:
                    assert (table.title, name, lines[name].sum()) == (table.title, name, close(total))
