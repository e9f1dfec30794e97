import csv
import json
from pathlib import Path

import openpyxl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from pytest import approx

import trainbudget_batch as tb

pytestmark = pytest.mark.slow

ROW = st.fixed_dictionaries(
    {
        "parameters_b": st.sampled_from([0.35, 7, 70]),
        "tokens_b": st.integers(10, 15_000),
        "gpu": st.sampled_from(["H100", "A100"]),
        "gpu_count": st.sampled_from([8, 100, 1024]),
        "mfu_percent": st.sampled_from([25, 41.5, "auto"]),
        "price_per_gpu_hour": st.sampled_from([0, 1.79, 3.29]),
    },
    optional={"runs": st.integers(1, 5), "billing_block_days": st.just(7), "storage_gb": st.integers(1, 9_000)},
)
ROWS = st.dictionaries(st.sampled_from("abcd"), ROW, min_size=3).map(
    lambda rows: [{"name": name, **row} for name, row in rows.items()]
)
FEW = settings(max_examples=settings().max_examples // 6, phases=[Phase.generate])
"""Each example is a whole diff of several scenarios, and shrinking a failure would take minutes."""


def save(rows, headers, path):
    table = [headers, *([row.get(header) for header in headers] for row in rows)]
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for line in table:
            book.active.append(line)
        book.save(path)
    elif path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(table)
    else:
        path.write_text(json.dumps(rows))
    return path


def changes(old, new):
    document = json.loads(tb.diff(old, new, kind="plan").to_json())
    return {each["name"]: each for each in document["changes"] if each["status"] != "renamed"}, document["totals"]


def shares(change):
    return {each["field"]: each["change"] for each in change["drivers"]}


@FEW
@given(ROWS, st.sampled_from(["yaml", "csv", "xlsx"]), st.booleans(), st.data())
def test_a_file_has_no_diff_with_itself_in_another_format_or_order(rows, format, has_names, data):
    rows = [{key: value for key, value in row.items() if has_names or key != "name"} for row in rows]
    headers = data.draw(st.permutations(sorted({key for row in rows for key in row})))
    found = tb.diff(rows, save(data.draw(st.permutations(rows)), headers, Path(f"plan.{format}")))
    assert (found.changes.height, found.unchanged) == (0, len(rows))


@FEW
@given(ROWS, ROWS)
def test_the_drivers_add_up_to_the_change_with_nothing_left_over(old, new):
    before, after = (dict(tb.run(rows).scenarios.select("name", "total_cost").rows()) for rows in (old, new))
    found, _ = changes(old, new)
    for name in before.keys() & after.keys():
        parts = shares(found[name]) if name in found else {}
        assert "other" not in parts
        assert sum(parts.values()) == approx(after[name] - before[name], abs=1e-9 * max(before[name], after[name], 1))


@FEW
@given(ROWS, ROWS)
def test_swapping_the_sides_flips_the_signs(old, new):
    (forth, total), (back, total_back) = changes(old, new), changes(new, old)
    assert total["total_cost"]["change"] == approx(-total_back["total_cost"]["change"])
    assert forth.keys() == back.keys()
    for name, change in forth.items():
        assert back[name]["status"] == {"added": "removed", "removed": "added", "changed": "changed"}[change["status"]]
        assert shares(back[name]) == approx({field: -share for field, share in shares(change).items()})
