import openpyxl
import pytest
from pytest import approx

import trainbudget_batch as tb
from tests.support.money import RESERVED, held

WORK = [held("a", 512, 200, gpu="H100"), held("b", 64, 50, gpu="H100"), held("c", 8, 1, gpu="A100", provider="AWS")]


def edited(path, office, **edits):
    """The recalculated Summary and first pool, and a new run of the edited workbook."""
    book = openpyxl.load_workbook(path)
    headers = [cell.value for cell in book["Pools"][1]]
    for header, value in edits.items():
        book["Pools"].cell(2, 1 + next(at for at, text in enumerate(headers) if text.startswith(header)), value)
    book.save("edited.xlsx")
    (saved,) = office.recalculate(["edited.xlsx"])
    values = openpyxl.load_workbook(saved, data_only=True)
    summary = {}
    for row in values["Summary"].values:
        summary.setdefault(row[0], row[1:])
    return summary, dict(zip(headers, list(values["Pools"].values)[1], strict=True)), tb.run(saved)


@pytest.mark.parametrize(
    ("edits", "committed"),
    [({"Price per node-month": 10_000, "Term": 14}, 64 * 10_000 * 14), ({"Nodes": 16}, 16 * 13_400 * 12)],
)
def test_the_total_follows_a_pools_price_and_size(plan, office, edits, committed):
    path = plan(kind="plan", pools=[RESERVED | {"overflow_price_per_gpu_hour": 3.5}], scenarios=WORK)
    (written,) = tb.run(path).write_all("out", format="xlsx")
    summary, pool, again = edited(written, office, **edits)
    assert pool["Committed (USD)"] == approx(committed)
    assert (pool["Idle (USD)"], pool["Overflow cost (USD)"]) == approx(
        again.pools.select("idle_cost", "overflow_cost").row(0)
    )
    assert summary["Total cost (USD)"][0] == summary["Total"][0] == approx(again.totals["total_cost"], rel=1e-12)
    assert sum([value for value in summary[gpu] if value][-1] for gpu in ("H100", "A100")) == approx(
        again.totals["total_cost"]
    )
    assert summary["reserved"][0] == approx(committed)


def test_each_options_total_follows_its_pool(plan, office):
    owned = RESERVED | {"name": "owned", "price_per_node_month": None, "purchase_cost": 16e6, "life_years": 4}
    path = plan(compare_by="pool", pools=[RESERVED, owned], scenarios=WORK[:2], grid={"pool": ["reserved", "owned"]})
    (written,) = tb.run(path).write_all("out", format="xlsx")
    summary, _, again = edited(written, office, **{"Price per node-month": 5_000})
    assert (summary["reserved"][1], summary["owned"][1]) == approx((64 * 5_000 * 12, 4e6))
    assert again.options["total_cost"].to_list() == approx([64 * 5_000 * 12, 4e6])
