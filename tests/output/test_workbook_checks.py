"""An edit to a table or to an option's rows is followed, or else the Summary says that the file must be run again."""

import json

import openpyxl
import pytest

import trainbudget_batch as tb
from tests.support.workbooks import shown, summary_table, text_of

pytestmark = pytest.mark.slow


def _pool(name, price, **more):
    """2,400 GPU-hours."""
    return {"name": name, "gpu": "H100", "gpu_count": 10, "days": 10, "price_per_gpu_hour": price, **more}


def _work(name, hours, **more):
    return {"name": name, "fixed_gpu_hours": hours, "gpu": "H100", **more}


POOLED = {
    "kind": "plan",
    "start_date": "2027-01-01",
    "pools": [_pool("p", 2, overflow_price_per_gpu_hour=5, gpus_per_node=2, spare_gpus=0, available_from=0)],
    "scenarios": [_work("a", 2400)],
}
AUTO = {"name": "a", "parameters_b": 7, "tokens_b": 140, "gpu": "H100", "gpu_count": "auto", "mfu_percent": 40}
AUTO |= {"deadline_days": 2, "provider": "Ours"}
QUOTES = [
    {"provider": "Ours", "gpu": "H100", "price_per_gpu_hour": 2},
    {"provider": "Theirs", "gpu": "H100", "price_per_node_hour": 24, "gpus_per_node": 8},
]
STORE = {"name": "store", "monthly_cost": 3_100}
RUNS = [{"name": name, "gpu": "H100", "gpu_count": 8, "duration_days": 20, "price_per_gpu_hour": 2} for name in "xy"]
RATIONED = {"start_date": "2027-01-01", "quotas": [{"cost": 9_000, "per": "month"}], "enforce_quotas": True}
FILES = {
    "open-ended": {"scenarios": [RUNS[0], STORE]},
    "rationed": RATIONED | {"scenarios": RUNS, "actuals": [{"date": "2027-01-10", "line": "trip", "amount": 100}]},
    "pooled": POOLED,
    "outage": POOLED | {"outages": [{"pool": "p", "from": 2, "days": 1}, {"pool": "p", "from": 5, "days": 1}]},
    "usage": POOLED | {"usage": [{"scenario": "a", "date": "2027-01-02", "gpu_hours": 100}]},
    "past": POOLED | {"history": [{"parameters_b": 7, "tokens_b": 140, "gpu": "H100", "actual_gpu_hours": 5000}]},
    "unpriced": {
        "kind": "plan",
        "pools": [{"name": "p", "gpu": "H100", "nodes": 2, "gpus_per_node": 8, "days": 10}],
        "scenarios": [_work("a", 100, price_per_gpu_hour=2)],
    },
    "auto": {
        "kind": "plan",
        "pools": [{"name": "p", "gpu": "H100", "gpu_count": 512, "days": 10}],
        "prices": [{"provider": "Ours", "gpu": "H100", "price_per_gpu_hour": 2}],
        "scenarios": [AUTO],
    },
    "searched": {"prices": QUOTES[:1], "scenarios": [AUTO]},
    "quoted": {"kind": "plan", "prices": QUOTES, "scenarios": [_work("a", 100, provider="Ours")]},
    "quoted-twice": {
        "kind": "plan",
        "prices": [QUOTES[1] | {"price_per_gpu_hour": 3}],
        "scenarios": [_work("a", 100, provider="Theirs")],
    },
    "cased": {
        "compare_by": "offer",
        "defaults": {"price_per_gpu_hour": 2},
        "scenarios": [_work(f"run {at}", at, labels={"offer": offer}) for at, offer in enumerate("aaA", 1)],
    },
    "priced": {
        "compare_by": "price_per_gpu_hour",
        "grid": {"price_per_gpu_hour": [2, 3]},
        "scenarios": [_work("x", 100), _work("y", 10)],
    },
    "named": {
        "compare_by": "name",
        "defaults": {"price_per_gpu_hour": 2.5},
        "grid": {"team": ["core", "data"]},
        "scenarios": [_work("x", 100), _work("y", 10)],
    },
    "offers": {
        "compare_by": "offer",
        "pools": [_pool("p", 2), _pool("q", 3), _pool("r", 1), _pool("unused", 4)],
        "scenarios": [
            _work(f"run {at}", 100, pool=pool, labels={"offer": offer})
            for at, (offer, pool) in enumerate(["ap", "ap", "bq", "br"])
        ],
    },
}
TOTAL = "Planned cost (USD)"
ADD = object()
"""In place of a header: the edit's row is a list of values, and is added."""
# Each is a file, an edit as (sheet, header, row, value), and the Summary's figures after it.
FOLLOWED = {
    **{name: (name, None, {TOTAL: 4800}) for name in ("pooled", "usage", "past")},
    "outage": ("outage", None, {TOTAL: 4800 + 480 * 5}),
    "unpriced": ("unpriced", None, {TOTAL: 200}),
    "auto": ("auto", None, {TOTAL: 8257.499157}),
    "cased": ("cased", None, {"a": 6, "A": 6}),
    "offers": ("offers", None, {"a": 4800, "b": 7200 + 2400}),
    "quoted-twice": ("quoted-twice", None, {TOTAL: 300}),
    "quote": ("quoted", ("Prices", "Price per GPU-hour", 2, 4), {TOTAL: 400}),
    "spot-quote": ("quoted", ("Prices", ADD, ["Ours", "H100", "spot", 1], None), {TOTAL: 200}),
    "title": ("pooled", ("Settings", "Value", 2, "Next year"), {TOTAL: 4800}),
    "pool-price": ("outage", ("Pools", "Price per GPU-hour", 2, 3), {TOTAL: 7200 + 480 * 5}),
    "overflow-price": ("outage", ("Pools", "Overflow price", 2, 2), {TOTAL: 4800 + 480 * 2}),
    "remark": ("outage", ("Outages", "Note", 2, "Cooling"), {TOTAL: 4800 + 480 * 5}),
    "other-option": ("cased", ("Scenarios", "offer", 2, "A"), {"a": 4, "A": 8}),
    "others-price": ("offers", ("Pools", "Price per GPU-hour", 3, 1), {"a": 4800, "b": 2400 + 2400}),
}
# The same, and what the Summary says in place of its figures.
WITHHELD = {
    "outage-days": ("outage", ("Outages", "Days", 2, 3), "edit to Outages"),
    "outage-gpus": ("outage", ("Outages", "GPU count", 2, 3), "edit to Outages"),
    "outage-added": ("outage", ("Outages", "Days", 4, 1), "edit to Outages"),
    "outage-deleted": ("outage", ("Outages", None, 3, None), "edit to Outages"),
    "end-of-the-plan": ("open-ended", ("Scenarios", "Duration", 2, 60), "may move the schedule"),
    "invoice-under-a-quota": ("rationed", ("Actuals", "Amount", 2, 10_000), "edit to Actuals"),
    "pool-size": ("pooled", ("Pools", "GPU count", 2, 20), "edit to Pools"),
    "hours-in-pool": ("offers", ("Scenarios", "Fixed GPU-hours", 2, 2400), "the use of a pool"),
    "no-overflow": ("outage", ("Pools", "Overflow price", 2, None), "filled in or emptied"),
    "usage-hours": ("usage", ("Usage", "GPU-hours", 2, 200), "edit to Usage"),
    "past-hours": ("past", ("Past runs", "Actual GPU-hours", 2, 9000), "edit to Past runs"),
    "arrival": ("pooled", ("Pools", "Available from", 2, "5"), "edit to Pools"),
    "added-pool": ("pooled", ("Pools", "GPU", 3, "A100"), "edit to Pools"),
    "added-column": ("pooled", ("Pools", "", 1, "Running cost per month"), "column was added to Pools"),
    "negative": ("pooled", ("Pools", "Price per GPU-hour", 2, -2), "GPU-hour in Pools is not a plain number"),
    "text": ("pooled", ("Pools", "Overflow price", 2, "five"), "in Pools is not a plain number"),
    "no-node-size": ("unpriced", ("Pools", "GPUs per node", 2, None), "edit to Pools"),
    "listed-price": ("quoted", ("Prices", "Price per GPU-hour", 2, -2), "in Prices is not a plain number"),
    "second-price": ("quoted", ("Prices", "Price per node-hour", 2, 80), "has two prices"),
    "one-of-two-prices": ("quoted-twice", ("Prices", "Price per node-hour", 2, 80), "edit to Prices"),
    "repeated-quote": ("quoted", ("Prices", ADD, ["ours", "H100", None, 1], None), "repeats one above"),
    "repeated-gpu": ("quoted", ("Accelerators", ADD, ["H100", 500], None), "repeats one above"),
    "start-date": ("pooled", ("Settings", "Value", 5, "2027-03-01"), "edit to Settings"),
    "currency": ("quoted", ("Settings", "Value", 4, "EUR"), "edit to Settings"),
    "added-setting": ("quoted", ("Settings", ADD, ["max_walltime_hours", 24], None), "edit to Settings"),
    "new-price": ("priced", ("Scenarios", "Price per GPU-hour", 2, 2.5), "none of the options"),
    "emptied": ("cased", ("Scenarios", "offer", 4, "a"), "lost all of its rows"),
    "others-pool": ("offers", ("Scenarios", "Pool", 2, "q"), "may move the schedule"),
    "searched-in-pool": ("auto", ("Prices", "Price per GPU-hour", 2, 3), "choose again"),
}
OUTDATED = {
    "searched-price": ("searched", ("Prices", "Price per GPU-hour", 2, 3), None),
    "searched-peak": ("searched", ("Accelerators", "bf16 peak", 2, 100), None),
}


def _edit(book, name, header, row, value):
    sheet = book[name]
    if header is ADD:
        sheet.append(row)
    elif header is None:
        sheet.delete_rows(row)
    elif header:
        sheet.cell(row, next(cell.column for cell in sheet[1] if cell.value.startswith(header))).value = value
    else:
        sheet.cell(row, sheet.max_column + 1).value = value


@pytest.fixture(scope="module")
def books(office, tmp_path_factory):
    """Each workbook by name, as recalculated."""
    folder = tmp_path_factory.mktemp("checks")
    for name, content in FILES.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
        tb.run(folder / f"{name}.json").write(folder / f"{name}.written.xlsx")
    tb.allocate(folder / "outage.json").write(folder / "allocation.written.xlsx")
    cases = FOLLOWED | WITHHELD | OUTDATED
    cases |= {"allocation": ("allocation", ("Outages", "Days", 2, 3), None), "named": ("named", None, None)}
    for name, (source, edit, _) in cases.items():
        book = openpyxl.load_workbook(folder / f"{source}.written.xlsx")
        if edit:
            _edit(book, *edit)
        book.save(folder / f"{name}.xlsx")
    return dict(zip(cases, office.recalculate([folder / f"{name}.xlsx" for name in cases]), strict=True))


def _summary(path):
    """The plan's cost or each option's, and all the text."""
    rows = shown(path)["Summary"]
    if any(row[0] == "Options" for row in rows):
        return summary_table(rows, "Options"), text_of(rows)
    return {row[0]: row[1] for row in rows if row[0] == TOTAL and row[1]}, text_of(rows)


@pytest.mark.parametrize("name", FOLLOWED)
def test_an_edit_that_the_formulas_follow_draws_no_alarm(books, name):
    costs, text = _summary(books[name])
    assert costs == pytest.approx(FOLLOWED[name][2])
    assert "withheld" not in text
    again = tb.run(books[name])
    rerun = {TOTAL: again.totals["total_cost"]} if TOTAL in costs else dict(again.options["name", "total_cost"].rows())
    assert rerun == pytest.approx(costs)
    assert not [each for each in again.problems["message"] if "typed over" in each or "not read" in each]


@pytest.mark.parametrize("name", WITHHELD)
def test_any_other_edit_withholds_the_figures(books, name):
    costs, text = _summary(books[name])
    assert costs == {}
    assert WITHHELD[name][2] in text


@pytest.mark.parametrize("name", OUTDATED)
def test_an_edit_to_a_table_flags_a_chosen_count(books, name):
    assert "choose again" in _summary(books[name])[1]
    header, row = openpyxl.load_workbook(books[name], data_only=True)["Scenarios"].values
    assert row[header.index("Check of the choices")] == "EDITED: run again"


def test_a_workbook_is_read_with_the_quotas_enforced_as_they_were():
    plan = {"start_date": "2027-01-01", "quotas": [{"gpu_hours": 4_000, "per": "month"}], "scenarios": [*RUNS, STORE]}
    first = tb.run(plan, enforce_quotas=True)
    again = tb.run(first.write("plan.xlsx"))
    assert again.totals == first.totals
    assert again.totals["total_cost"] > tb.run(plan).totals["total_cost"] == pytest.approx(2 * 7_680 + 20 * 100)


def test_options_by_name_are_summed_over_the_grid(books):
    assert _summary(books["named"])[0] == {"x": 500, "y": 50}


def test_an_allocation_says_that_its_tables_were_edited(books):
    assert "edit to Outages" in _summary(books["allocation"])[1]


def test_an_option_with_many_pools_and_a_long_name_has_short_formulas(write):
    scenarios = [_work(f"run {at}", 1, pool=f"p{at}", labels={"offer": "ab"[at > 0] * 300}) for at in range(80)]
    plan = {"compare_by": "offer", "pools": [_pool(f"p{at}", 2) for at in range(80)], "scenarios": scenarios}
    book = openpyxl.load_workbook(tb.run(write("plan.json", json.dumps(plan))).write("plan.xlsx"))
    formulas = [cell.value for sheet in book for row in sheet.iter_rows() for cell in row if cell.data_type == "f"]
    assert max(map(len, formulas)) <= 8_192
    assert not [each for each in formulas if "b" * 256 in each]
