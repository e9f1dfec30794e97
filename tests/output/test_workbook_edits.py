"""After an edit, the workbook as LibreOffice recalculates it agrees with a new run, or says that it cannot."""

import json

import openpyxl
import pytest

import trainbudget_batch as tb
from trainbudget_batch.output.workbook import cells

pytestmark = pytest.mark.slow

PLAN = {
    "kind": "plan",
    "defaults": {"gpu": "H100", "price_per_gpu_hour": 2, "discount_percent": 10},
    "scenarios": [
        {"name": "a", "fixed_gpu_hours": 1000, "contingency_percent": 0.5},
        {"name": "b", "fixed_gpu_hours": 3000},
        {"name": "own price", "fixed_gpu_hours": 500, "price_per_gpu_hour": 2},
    ],
}
SEARCHED = {
    "defaults": {"parameters_b": 7, "gpu": "H100", "gpu_count": "auto", "mfu_percent": 40, "deadline_days": 2},
    "scenarios": [
        {"name": "edited", "tokens_b": 140},
        {"name": "untouched", "tokens_b": 140},
        {"name": "own count", "tokens_b": 140, "gpu_count": 64},
    ],
}
TOTAL = (1005 + 3000 + 500) * 2 * 0.9


def _cell(book, header, row):
    sheet = book["Scenarios"]
    return sheet.cell(row, [cell.value for cell in sheet[1]].index(header) + 1)


def _default(book, name):
    return next(row[1] for row in book["Defaults"].iter_rows() if row[0].value == name)


def _type_percent(cell, share):
    cell.value, cell.number_format = share, "0%"


def _type(cell, value):
    cell.value = value


def _add_sums(book, name):
    book["Scenarios"]["A5"] = name
    for header in ("Total cost (USD)", "Total GPU-hours", "Fixed GPU-hours"):
        cell = _cell(book, header, 5)
        cell.value = f"=SUM({cell.column_letter}2:{cell.column_letter}4)"


def _copy_row(book):
    for cell in book["Scenarios"][3]:
        copy = book["Scenarios"].cell(5, cell.column)
        is_formula = cell.data_type == "f"
        translator = openpyxl.formula.translate.Translator(cell.value, cell.coordinate) if is_formula else None
        copy.value = translator.translate_formula(copy.coordinate) if translator else cell.value
    book["Scenarios"]["A5"] = "copy"


AGREEING = {
    "unedited": (lambda book: None, TOTAL),
    "percent": (lambda book: _type_percent(_cell(book, "Contingency (%)", 2), 0.5), 5000 * 2 * 0.9),
    "over-100-percent": (lambda book: _type_percent(_cell(book, "Contingency (%)", 2), 1.5), 6000 * 2 * 0.9),
    "default-percent": (lambda book: _type_percent(_default(book, "Discount (%)"), 0.5), 4505 * 2 * 0.5),
    "default-price": (lambda book: _type(_default(book, "Price per GPU-hour (USD)"), 3), (4005 * 3 + 500 * 2) * 0.9),
    "own-value": (lambda book: _type(_cell(book, "Discount (%)", 3), 0), 1505 * 2 * 0.9 + 6000),
    "sum": (lambda book: _add_sums(book, None), TOTAL),
    "named-sum": (lambda book: _add_sums(book, "Total"), TOTAL),
    "copied-row": (_copy_row, TOTAL + 3000 * 2 * 0.9),
}
WITHHELD = {
    "percent-as-text": lambda book: _type(_cell(book, "Contingency (%)", 2), "50%"),
    "out-of-range": lambda book: _type(_cell(book, "Contingency (%)", 2), -20),
    "added-default": lambda book: book["Defaults"].append(["Runs", 2]),
}


@pytest.fixture(scope="module")
def books(office, tmp_path_factory):
    """Each workbook by name: as edited, and as recalculated."""
    folder = tmp_path_factory.mktemp("edits")
    for kind in ("plan", "alternatives"):
        (folder / "plan.json").write_text(json.dumps(PLAN | {"kind": kind}))
        tb.run(folder / "plan.json").write(folder / f"{kind}.xlsx")
    edits = [("plan", name, edit) for name, edit in ({n: e for n, (e, _) in AGREEING.items()} | WITHHELD).items()]
    for source, name, edit in [*edits, ("alternatives", "sum-of-alternatives", AGREEING["sum"][0])]:
        book = openpyxl.load_workbook(folder / f"{source}.xlsx")
        edit(book)
        book.save(folder / f"{name}.xlsx")
    (folder / "auto.json").write_text(json.dumps(SEARCHED))
    book = openpyxl.load_workbook(tb.run(folder / "auto.json").write(folder / "chosen.xlsx"))
    _cell(book, "Tokens (B)", 2).value = _cell(book, "Tokens (B)", 4).value = 280
    book.save(folder / "chosen.xlsx")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cells, "_ROWS_TO_SHARE", 1)
        tb.run(folder / "plan.xlsx").write(folder / "shared-formulas.xlsx")
    paths = sorted(folder.glob("*.xlsx"))
    return {path.stem: (path, again) for path, again in zip(paths, office.recalculate(paths), strict=True)}


def _summary(path):
    """The first line under each label, and all the text."""
    rows = list(openpyxl.load_workbook(path, data_only=True)["Summary"].iter_rows(values_only=True))
    return {row[0]: row[1:] for row in reversed(rows)}, " ".join(str(row[0]) for row in rows)


@pytest.mark.parametrize("name", AGREEING)
def test_the_sheet_and_a_new_run_give_the_same_total(books, name):
    lines, text = _summary(books[name][1])
    rerun = tb.run(books[name][1])
    assert lines["Planned cost (USD)"][0] == pytest.approx(AGREEING[name][1])
    assert rerun.totals["total_cost"] == pytest.approx(AGREEING[name][1])
    assert rerun.problems.is_empty()
    assert "Incomplete" not in text


def test_a_default_that_a_script_edits_counts_without_recalculation(books):
    assert tb.run(books["default-price"][0]).totals["total_cost"] == pytest.approx(AGREEING["default-price"][1])


@pytest.mark.parametrize("name", WITHHELD)
def test_a_total_that_the_formulas_cannot_give_is_withheld(books, name):
    lines, text = _summary(books[name][1])
    assert not lines["Planned cost (USD)"][0]
    assert "withheld" in text or "cannot follow" in text


def test_a_sum_is_not_the_dearest_alternative(books):
    assert _summary(books["sum-of-alternatives"][1])[0]["Total cost (USD)"][:2] == pytest.approx((900, 5400))


def test_a_chosen_count_is_held_and_flagged_after_an_edit_until_a_run_chooses_again(books):
    book = openpyxl.load_workbook(books["chosen"][1], data_only=True)
    held, untouched = (_cell(book, "Used: GPU count, as chosen", row).value for row in (2, 3))
    assert held == untouched
    assert _cell(book, "Elapsed days", 2).value == pytest.approx(8257.499157 / 24 / held)
    assert [bool(_cell(book, "Check of the choices", row).value) for row in (2, 3, 4)] == [True, False, False]
    assert "choose again" in _summary(books["chosen"][1])[1]
    again = tb.run(books["chosen"][1]).scenarios
    assert again["gpu_count"][0] > held
    assert again["meets_deadline"][0]


def test_shared_formulas_give_each_row_its_own_figures(books):
    written, again = books["shared-formulas"]
    costs = [_cell(openpyxl.load_workbook(again, data_only=True), "Total cost (USD)", row).value for row in (2, 3, 4)]
    assert costs == pytest.approx([1809, 5400, 900])
    assert tb.run(written).problems.is_empty()


@pytest.mark.parametrize(
    ("header", "typed"),
    [("Total cost (USD)", 77), ("Total cost (USD)", "=70+7"), ("Used: Discount (%), as entered", 77)],
)
def test_a_figure_typed_over_a_formula_makes_its_row_invalid(write, header, typed):
    book = openpyxl.load_workbook(tb.run(write("plan.json", json.dumps(PLAN))).write("plan.xlsx"))
    cell = _cell(book, header, 3)
    cell.value = typed
    book.save("plan.xlsx")
    again = tb.run("plan.xlsx")
    ((severity, where, message),) = again.problems.select("severity", "where", "message").rows()
    assert (severity, where) == ("error", f"Scenarios!{cell.coordinate}")
    assert "typed over a formula" in message
    assert again.scenarios.height == len(PLAN["scenarios"]) - 1


def test_a_copy_with_values_only_draws_no_warning(write):
    openpyxl.load_workbook(tb.run(write("plan.json", json.dumps(PLAN))).write("plan.xlsx"), data_only=True).save(
        "v.xlsx"
    )
    assert tb.run("v.xlsx").problems.is_empty()


def test_a_default_stands_once_and_the_answer_comes_before_the_fold(write):
    book = openpyxl.load_workbook(tb.run(write("plan.json", json.dumps(PLAN))).write("plan.xlsx"))
    assert _default(book, "Price per GPU-hour (USD)").value == 2
    assert [_cell(book, "Price per GPU-hour (USD)", row).value for row in (2, 3, 4)] == [None, None, 2]
    sheet = book["Scenarios"]
    visible = [cell.value for cell in sheet[1] if not sheet.column_dimensions[cell.column_letter].hidden]
    assert visible == [cell.value for cell in sheet[1][: len(visible)]]
    assert visible[-2:] == ["Total GPU-hours", "Total cost (USD)"]


def test_a_default_gives_way_to_a_provider_on_a_new_reading_too(write):
    grid = {"price": [{"price_per_gpu_hour": 5}, {"provider": "Lambda"}, {"name": "default"}]}
    first = tb.run(
        write(
            "plan.json", json.dumps(PLAN | {"kind": "alternatives", "scenarios": PLAN["scenarios"][:2], "grid": grid})
        )
    )
    again = tb.run(first.write("plan.xlsx"))
    assert again.scenarios["price_per_gpu_hour"].to_list() == first.scenarios["price_per_gpu_hour"].to_list()


def test_defaults_that_a_grid_would_bring_to_a_fixed_cost_are_kept_in_the_rows(write):
    plan = {
        "compare_by": "price_per_gpu_hour",
        "defaults": {"gpu": "H100", "contingency_percent": 10, "team": "core"},
        "grid": {"price_per_gpu_hour": [2, 3]},
        "scenarios": [{"name": "work", "fixed_gpu_hours": 100}, {"name": "licence", "fixed_cost": 1000}],
    }
    first = tb.run(write("plan.json", json.dumps(plan)))
    again = tb.run(first.write("plan.xlsx"))
    assert again.options["total_cost"].to_list() == pytest.approx([1220, 1330])
    assert again.scenarios.equals(first.scenarios)
    assert _default(openpyxl.load_workbook("plan.xlsx"), "Team").value == "core"
    assert "reach other rows too: GPU." in _summary("plan.xlsx")[1]
