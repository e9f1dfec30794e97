"""Every formula, stripped of its saved value and worked out by LibreOffice, gives the engine's number."""

import json
import random
import shutil

import openpyxl
import pytest

import trainbudget_batch as tb
from tests.support.batches import core_scenario, full_file, with_every_input
from tests.support.programs import EXAMPLES
from trainbudget_batch.model.registry import INPUTS, RESULTS

_RNG = random.Random(1)
_EVERY_INPUT = with_every_input(150)
_UNDER_WAY = {
    "name": "under way",
    "centre": "LUMI-G",
    "gpu": "MI250X",
    "gpu_count": 8,
    "duration_days": 9,
    "started": 1,
    "price_per_gpu_hour": 2,
}
FILES = {
    "every-field": _EVERY_INPUT | {"scenarios": [*_EVERY_INPUT["scenarios"], _UNDER_WAY]},
    "alternatives": full_file(2, 30, "alternatives"),
    "core": {"scenarios": [core_scenario(_RNG, f"run {at}") for at in range(40)]},
    "least-typed": {"scenarios": [{"name": "a", "parameters_b": 7, "tokens_b": 140}]},
    "tuning": {
        "defaults": {"mfu_percent": 35, "gpus_per_node": 8, "parameters_b": 8},
        "history": [{"method": "rl", "tokens_b": 10, "actual_gpu_hours": 4000}],
        "scenarios": [{"method": "sft", "steps": 900, "batch_tokens": 1e6, "nodes": 2}, {"fixed_cost": 70}],
    },
    "only-fixed": {"kind": "plan", "scenarios": [{"name": "a", "fixed_gpu_hours": 70}]},
    "noise": {
        "defaults": {"parameters_b": 1, "tokens_b": 378, "peak_tflops": 100, "mfu_percent": 35, "deadline_days": 30},
        "scenarios": [{"name": "just", "gpu_count": 25}, {"name": "short", "gpu_count": 24}],
    },
    "ends": {
        "scenarios": [
            {
                "parameters_b": 1e5,
                "tokens_b": 1e7,
                "peak_tflops": 0.001,
                "mfu_percent": 1,
                "gpu_count": 1,
                "price_per_gpu_hour": 1000,
            },
            {
                "parameters_b": 0.001,
                "tokens_b": 0.001,
                "peak_tflops": 1e5,
                "mfu_percent": 100,
                "gpu_count": 1e6,
                "price_per_gpu_hour": 0,
            },
        ]
    },
    "look-alike-names": {
        "kind": "plan",
        "defaults": {"parameters_b": 7, "gpu_count": 64, "price_per_gpu_hour": 2},
        "scenarios": [{"name": name, "tokens_b": 100 * at} for at, name in enumerate(["ab", "AB", "a*", "a?"], 1)]
        + [{"name": "bad", "tokens_b": "lots"}],
    },
}
# Only an as-of day gives an estimate of the share done.
OPTIONS = {"every-field": {"as_of": 3}}
EXAMPLE_NAMES = sorted(path.stem for path in EXAMPLES.glob("*.yaml"))
# Each is a workbook, and the cells that a user types into it.
EDITS = {
    "mfu": ("core", {"MFU (%)": 20}),
    "gpu": ("core", {"GPU": "MI300X", "Tokens (B)": 555}),
    "assumed": ("least-typed", {"MFU (%)": 25, "GPU": "A100"}),
    "forecast": ("forecast-with-history", {"Parameters (B)": 70, "GPU": "B200"}),
    "method": ("tuning", {"Method": "generate"}),
    "steps": ("tuning", {"Method": "rl", "Planned steps": 50, "Node count": 3}),
    "typed-over-auto": ("forecast-with-history", {"MFU (%)": 33}),
}
PICKS = {"upper-case": "AB", "wildcard": "a?"}


def _edited(source, target, sheet, cells):
    book = openpyxl.load_workbook(source)
    headers = {cell.value: cell.column_letter for cell in book[sheet][1]}
    for place, value in cells.items():
        book[sheet][f"{headers[place]}2" if place in headers else place] = value
    book.save(target)


@pytest.fixture(scope="module")
def books(office, tmp_path_factory):
    """Each workbook by name: as written, and as recalculated."""
    folder = tmp_path_factory.mktemp("books")
    for name, content in FILES.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
        tb.run(folder / f"{name}.json", time_limit=0, **OPTIONS.get(name, {})).write(folder / f"{name}.xlsx")
    for name in EXAMPLE_NAMES:
        tb.run(EXAMPLES / f"{name}.yaml", time_limit=0).write(folder / f"{name}.xlsx")
    for name, (source, cells) in EDITS.items():
        _edited(folder / f"{source}.xlsx", folder / f"{name}.xlsx", "Scenarios", cells)
    for name, picked in PICKS.items():
        _edited(folder / "look-alike-names.xlsx", folder / f"{name}.xlsx", "Detail", {"B2": picked})
    _edited(folder / "least-typed.xlsx", folder / "peak.xlsx", "Accelerators", {"B6": 494.5})
    _edited(folder / "core.xlsx", folder / "invalid.xlsx", "Scenarios", {"GPU": "H1000"})
    written = sorted(folder.glob("*.xlsx"))
    yield {path.stem: (path, again) for path, again in zip(written, office.recalculate(written), strict=True)}
    shutil.rmtree(folder)


def _values(path):
    return openpyxl.load_workbook(path, data_only=True)


def _first_row(path):
    sheet = _values(path)["Scenarios"]
    return {header.value: cell.value for header, cell in zip(sheet[1], sheet[2], strict=True)}


def _hours(row):
    """Those of one run, which have the total's name where the two are the same."""
    return row.get("GPU-hours") or row["Total GPU-hours"]


def _same(saved, recalculated, scale):
    if isinstance(saved, int | float) and isinstance(recalculated, int | float):
        return float(recalculated) == pytest.approx(float(saved), rel=1e-9, abs=scale)
    return ("" if saved is None else saved) == ("" if recalculated is None else recalculated)


@pytest.mark.parametrize("name", [*FILES, *EXAMPLE_NAMES])
def test_every_formula_gives_its_saved_value(books, name):
    written, again = books[name]
    saved, recalculated = _values(written), _values(again)
    formulas = [
        cell
        for sheet in openpyxl.load_workbook(written)
        for row in sheet.iter_rows()
        for cell in row
        if cell.data_type == "f"
    ]
    wrong = []
    for cell in formulas:
        ours, theirs = (book[cell.parent.title][cell.coordinate].value for book in (saved, recalculated))
        # A part of the breakdown is a difference, whose zero may be float noise.
        is_part = cell.parent.title == "Summary" or ": " in str(cell.parent.cell(1, cell.column).value) + str(
            cell.parent.cell(cell.row, 1).value
        )
        if not _same(ours, theirs, 1e-7 if is_part else 0):
            wrong.append((cell.parent.title, cell.coordinate, cell.value, ours, theirs))
    assert len(formulas) > 5
    assert wrong[:3] == []


def test_the_recalculated_workbook_has_every_field_and_the_engines_figures(books):
    written, again = books["every-field"]
    sheet = _values(again)["Scenarios"]
    columns = {cells[0]: cells[1:] for cells in sheet.iter_cols(values_only=True)}
    batch = tb.run(written.with_suffix(".json"), time_limit=0, **OPTIONS["every-field"])
    assert batch.complete
    assert [field.name for field in INPUTS if field.typed_header() not in columns] == []
    for result in RESULTS:
        pairs = list(zip(batch.scenarios[result.name], columns[result.header("USD")], strict=True))
        assert [pair for pair in pairs if not _same(*pair, 0)] == [], result.name
        assert any(ours is not None for ours, _ in pairs), result.name


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_moves_the_results_as_a_new_run_does(books, name):
    before, after = _first_row(books[EDITS[name][0]][0]), _first_row(books[name][1])
    rerun = tb.run(books[name][0], time_limit=0).scenarios.row(0, named=True)
    assert _hours(after) != pytest.approx(_hours(before))
    assert _hours(after) == pytest.approx(rerun["gpu_hours"], rel=1e-9)
    assert (after.get("GPU-hours, high") or -1) == pytest.approx(rerun.get("gpu_hours_high") or -1, rel=1e-9)


def test_typing_over_an_assumption(books):
    assert _hours(_first_row(books["assumed"][1])) == pytest.approx(6 * 7e9 * 140e9 / (312e12 * 0.25 * 3600))


def test_an_edited_peak_counts_in_the_workbook_and_in_a_new_run(books):
    edited, again = books["peak"]
    assert _hours(_first_row(again)) == pytest.approx(8257.499157)
    assert tb.run(edited).scenarios["gpu_hours"][0] == pytest.approx(8257.499157)


@pytest.mark.parametrize(("name", "tokens"), [("upper-case", 200), ("wildcard", 400)])
def test_detail_finds_its_scenario_exactly(books, name, tokens):
    lines = {row[0]: row[1] for row in _values(books[name][1])["Detail"].iter_rows(values_only=True)}
    assert lines["Tokens (B)"] == tokens
    assert lines[20] == pytest.approx(6 * 7e9 * tokens * 1e9 / (989e12 * 0.2 * 3600))


def test_an_edit_that_makes_a_row_invalid_is_flagged_at_once(books):
    assert not _first_row(books["core"][1])["Check of the row"]
    assert _first_row(books["invalid"][1])["Check of the row"] == "INVALID"
    assert any("row of Scenarios invalid" in str(cell.value) for cell in _values(books["invalid"][1])["Summary"]["A"])


def test_a_forced_recalculation_leaves_no_zero_in_the_table_of_other_mfus(office):
    (again,) = office.recalculate_by_force([tb.run(EXAMPLES / "quotes.yaml").write("quotes.xlsx").resolve()])
    costs = {row[0]: row[5] for row in _values(again)["Detail"].values if row[0] in range(10, 90, 10)}
    at_peak = 6 * 7e9 * 1.4e12 / (989e12 * 3600) * 3.29
    assert costs == pytest.approx({mfu: at_peak * 100 / mfu for mfu in range(10, 90, 10)})
