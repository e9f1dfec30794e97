"""Two ways to say or to ask the same thing give the same figures."""

import json
import random
from pathlib import Path

import openpyxl
import polars as pl
import pytest

import trainbudget_batch as tb
from tests.laws.figures import assert_same_figures, close, total

pytestmark = pytest.mark.slow
CHANGE = {"mfu_percent": 22, "run 1.gpu_count": 16}


def changed(plan):
    """The edit of the file that CHANGE stands for."""
    edited = plan.copy()
    edited.file["defaults"]["mfu_percent"] = 22
    edited.rows[1]["gpu_count"] = 16
    # An MFU that is set for all rows takes the place of a step time, but stands beside one that a begun run has logged.
    for row in (each for each in edited.rows if "seconds_per_step" in each):
        row |= {"mfu_percent": 22} if "status" in row else {"seconds_per_step": None}
    return edited


def test_every_command_gives_the_same_figures_and_verdict(plan, answer, save, cli):
    found, path = answer(plan), save(plan)
    options = [part for name, value in plan.options.items() for part in (f"--{name.replace('_', '-')}", value)]
    options = [part for part in options if part is not True]
    allocated = cli("allocate", path, *options, "--json")
    assert_same_figures(allocated.json, found, [part for part in ("totals", "spend", "schedule") if part in found])
    code = 0 if found.get("fits", True) else 1
    assert (allocated.code, cli("check", path, *options).code) == (code, code)


def test_row_order_does_not_matter(plan, answer):
    shuffled = plan.copy()
    random.Random(1).shuffle(shuffled.rows)
    assert_same_figures(answer(shuffled), answer(plan))


def test_a_default_equals_its_value_in_each_row_that_takes_it(plan, answer):
    typed = plan.copy()
    defaults = typed.file.pop("defaults")
    for row in typed.work:
        # A sign in a row's own cell gives the currency of its bare amounts too, and that of a default does not.
        prices = ("storage_price_per_gb_month", "egress_price_per_gb")
        row |= {name: f"${row[name]}" for name in prices if name in row and "currencies" in plan.features}
        row |= {name: defaults[name] for name in ("gpu", "gpus_per_node")} | row
        if "parameters_b" in row and "seconds_per_step" not in row:
            row.setdefault("mfu_percent", defaults["mfu_percent"])
        if "priced_pool" not in plan.features and "price_per_gpu_month" not in row:
            row.setdefault("price_per_gpu_hour", defaults["price_per_gpu_hour"])
    others = defaults.keys() - {"gpu", "gpus_per_node", "mfu_percent", "price_per_gpu_hour"}
    typed.file["defaults"] = {name: defaults[name] for name in others}
    assert_same_figures(answer(typed), answer(plan))


def test_set_equals_an_edit(plan, answer):
    edited, given = changed(plan), dict(CHANGE)
    if len(plan.pools) == 1:
        given["main.nodes"] = edited.pools[0]["nodes"] = 10
    assert_same_figures(answer(plan, set=given), answer(edited))


def test_a_workbook_says_what_the_yaml_does(plan, answer):
    book = openpyxl.Workbook()
    book.active.title = "Settings"
    for key, value in plan.file.items():
        if isinstance(value, list):
            rows = [
                {name: each for name, each in row.items() if name != "labels"} | row.get("labels", {}) for row in value
            ]
            sheet, headers = book.create_sheet(key.title()), list({name: None for row in rows for name in row})
            for cells in (headers, *([row.get(name) for name in headers] for row in rows)):
                sheet.append(cells)
        elif isinstance(value, dict):
            sheet = book.create_sheet(key.title())
            for pair in value.items():
                sheet.append(pair)
        else:
            book["Settings"].append((key, value))
    book.save("typed.xlsx")
    assert_same_figures(answer(plan, Path("typed.xlsx")), answer(plan))


@pytest.mark.parametrize("format", ["xlsx", "json"])
def test_a_written_file_reads_back_and_takes_set_like_its_source(plan, answer, save, format):
    (written,) = tb.run(save(plan), **plan.options).write_all("out", format=format)
    keeps_its_option = plan.copy()
    keeps_its_option.options.pop("enforce_quotas", None)
    assert_same_figures(answer(keeps_its_option, written), answer(plan))
    assert_same_figures(answer(plan, written, set=CHANGE), answer(changed(plan)))


def test_an_option_equals_the_plan_with_its_value(plan, answer):
    for row in plan.rows:
        row.pop("seconds_per_step", None)
    both = plan.copy()
    del both.file["defaults"]["mfu_percent"]
    both.file |= {"compare_by": "mfu_percent", "grid": {"mfu_percent": [22, 44]}}
    found = answer(both)
    alone = [answer(plan, set={"mfu_percent": value}) for value in (22, 44)]
    for name in ("total_cost", "total_gpu_hours", "cost_at_completion"):
        if name in alone[0]["totals"]:
            expected = sorted(each["totals"][name] for each in alone)
            assert sorted(option[name] for option in found["options"]) == close(expected)
    assert found.get("fits", True) == any(each.get("fits", True) for each in alone)


def test_a_diff_with_itself_is_empty_and_its_causes_add_up(plan, answer, save):
    def diff(old, new):
        return json.loads(tb.diff(old, new, **plan.options).to_json())

    old, new = save(plan), save(changed(plan), "new.yaml")
    same = diff(old, old)
    assert (same["changes"], [each["change"] or 0 for each in same["totals"].values()]) == (
        [],
        [0] * len(same["totals"]),
    )
    found, before, after = diff(old, new), answer(plan)["totals"], answer(changed(plan))["totals"]
    headline = "cost_at_completion" if "cost_at_completion" in before else "total_cost"
    assert [found["totals"][headline][side] for side in ("old", "new")] == close([before[headline], after[headline]])
    rows = [change["results"].get(headline, {"change": 0}) for change in found["changes"]]
    for parts in (found.get("drivers", []), [*rows, *found.get("other_lines", [])]):
        assert total(parts, "change") == close(after[headline] - before[headline])
    assert "other" not in [cause["field"] for cause in found.get("drivers", [])]


def test_the_table_of_scenarios_runs_again_and_takes_an_edit_like_the_file(plan, answer):
    table = tb.run(plan.file, **plan.options).scenarios
    edited = plan.copy()
    edited.rows[1]["gpu_count"] = 16
    count = pl.when(pl.col("name") == "run 1").then(16).otherwise("gpu_count")
    again = json.loads(tb.run(table.with_columns(gpu_count=count), **plan.options).to_json())
    assert_same_figures(again, answer(edited))


def test_the_ledger_adds_up_to_the_totals_and_the_months(plan, answer):
    ledger, found = tb.run(plan.file, **plan.options).ledger, answer(plan)
    planned = ledger.filter(basis="planned")
    assert [planned["expense"].sum(), planned["gpu_hours"].sum()] == close(
        [found["totals"]["total_cost"], found["totals"]["total_gpu_hours"]]
    )
    outlook = ledger.filter(pl.col("basis") != "planned") if "cost_at_completion" in found["totals"] else planned
    for row in found.get("spend", []):
        own = outlook.filter(pl.col("month").eq_missing(row["month"]))
        assert [own["expense"].sum(), own["cash"].sum()] == close([row["expense"], row["cash"]])
