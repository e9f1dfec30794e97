"""After an edit, a recalculated workbook shows what a run of it gives, or nothing."""

import json
import random

import openpyxl
import pytest
import yaml

import trainbudget_batch as tb
from tests.laws.figures import close
from tests.laws.plans import random_plan, seeds_for
from tests.support.workbooks import budget_of_json, budget_sheet, is_figure, shown, summary_table, text_of
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.output.listings import planned_name

_PRICES = (
    "Price",
    "Fixed cost",
    "Monthly cost",
    "Storage price",
    "Egress",
    "Storage (",
    "Purchase",
    "Running cost",
    "Overflow",
    "Rate",
    "Amount",
    "Spent cost",
)
_INPUT_SHEETS = ("Scenarios", "Defaults", "Pools", "Ramps", "Rates", "Actuals")
_YELLOW = "FFFBEA"
_OF_A_RUN = ("Schedule", "Spend by month", "Commitments", "By team", "Use of the pools", "Sensitivity", "Justification")


def _typed_numbers(book):
    """Each with its header."""
    for sheet in (book[name] for name in _INPUT_SHEETS if name in book):
        for cell in (cell for row in sheet.iter_rows(min_row=2) for cell in row):
            if cell.data_type == "n" and cell.value and cell.fill.fgColor.rgb.endswith(_YELLOW):
                yield cell, (sheet.cell(cell.row, 1) if sheet.title == "Defaults" else sheet.cell(1, cell.column)).value


def _new_prices(book, rng):
    for cell, header in _typed_numbers(book):
        if header.startswith(_PRICES):
            cell.value *= rng.uniform(0.7, 1.4)


def _any_number(book, rng):
    cell, _ = rng.choice([each for each in _typed_numbers(book) if not each[1].startswith(_PRICES)])
    cell.value += 8 if cell.value > 7 else 1


EDITS = (_new_prices, _any_number)
SEEDS = seeds_for("workbook")


@pytest.fixture(scope="module")
def books(office, tmp_path_factory):
    folder, paths = tmp_path_factory.mktemp("laws"), {}
    for seed in SEEDS:
        plan = random_plan(seed)
        (folder / "plan.yaml").write_text(yaml.safe_dump(plan.file, sort_keys=False))
        written = tb.run(folder / "plan.yaml", **plan.options).write(folder / f"{seed}.xlsx")
        for edit in EDITS:
            book = openpyxl.load_workbook(written)
            edit(book, random.Random(seed))
            paths[seed, edit] = folder / f"{seed}{edit.__name__}.xlsx"
            book.save(paths[seed, edit])
    return folder, dict(zip(paths, office.recalculate(list(paths.values())), strict=True))


def _assert_figures_of(sheets, answer):
    if "Budget" in sheets:
        assert budget_sheet(sheets["Budget"]) == {key: close(each) for key, each in budget_of_json(answer).items()}
    found = summary_table(sheets["Summary"], "The whole plan")
    totals = {
        planned_name(FIELDS[name].header(answer["currency"])): each
        for name, each in answer["totals"].items()
        if name in FIELDS
    }
    assert found == {name: close(totals[name]) for name in found}
    assert {name.partition(" (")[0] for name in found} >= {"Planned cost", "Planned GPU-hours"}
    assert any(name.startswith("Cost at completion") for name in found) == bool(
        answer["totals"].get("cost_at_completion")
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_a_workbook_has_the_figures_of_the_json(books, seed, answer):
    _assert_figures_of(shown(books[0] / f"{seed}.xlsx"), answer(random_plan(seed)))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("edit", EDITS)
def test_new_prices_are_followed_and_any_other_edit_is_followed_or_withheld(books, seed, edit):
    path = books[1][seed, edit]
    sheets = shown(path)
    assert not [name for name in _OF_A_RUN for row in sheets.get(name, ()) if any(map(is_figure, row))]
    plan = random_plan(seed)
    # A price picks an automatic size.
    may_withhold = edit is _any_number or "automatic_size" in plan.features
    # So does an invoice that a run might now refuse, or read as a prepayment.
    may_withhold |= "Only a run can tell" in text_of(sheets["Summary"])
    if may_withhold and "withheld" in text_of(sheets["Summary"]):
        assert not [row for name in ("Budget", "Summary") for row in sheets.get(name, ()) if any(map(is_figure, row))]
    else:
        _assert_figures_of(sheets, json.loads(tb.run(path, **plan.options).to_json()))
