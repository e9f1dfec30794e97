"""Both shortcuts of --top, the bound between chunks and the best-first search, give what a plain sort gives."""

import json

import polars as pl
import pytest

import trainbudget_batch as tb
from trainbudget_batch.calculate import grid, selection

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("step", [1e-3, 1e-9])
@pytest.mark.parametrize("second_key", ["", ", parameters_b"])
@pytest.mark.parametrize(("direction", "sign"), [("asc", -1), ("desc", 1)])
def test_each_chunk_beats_the_last_by_very_little(direction, sign, second_key, step, monkeypatch):
    monkeypatch.setattr(grid, "SCAN_ROWS", 4)
    rows = [{"name": f"r{at}", "parameters_b": 7, "tokens_b": 100 * (1 + sign * step * at)} for at in range(20)]
    best = tb.run(rows, sort=f"flops:{direction}{second_key}", top=3).scenarios
    assert best["name"].to_list() == ["r19", "r18", "r17"]


PLAN = {
    "defaults": {"gpu": "H100", "mfu_percent": 40, "price_per_gpu_hour": 2},
    "grid": {
        "parameters_b": list(range(1, 21)),
        "gpu_count": [8, 16, 64, 128, 512, -1],
        "tokens_b": [*range(100, 2_001, 100), "bad"],
    },
}


@pytest.mark.parametrize(
    ("where", "sort", "top", "scans_all"),
    [
        ("days > 0", "rental_cost", 12, False),
        ("days <= 30 and parameters_b >= 6 and tokens_b >= 600", "rental_cost", 7, False),
        ("tokens_b >= 600 or gpu_count = 16", "rental_cost:desc, days", 13, False),
        ("parameters_b = 3 and tokens_b < 400", "rental_cost", 50, False),
        ("parameters_b > 99", "rental_cost", 3, False),
        ("days <= 1", "rental_cost:desc", 5, False),
        ("2.5 > days and days >= 2", "rental_cost:desc", 3, False),
        ("days >= 400 and elapsed_days < 900", "rental_cost", 4, False),
        ("days * 2 <= 2", "rental_cost:desc", 5, True),
        ("days > 0", "days", 5, True),
    ],
)
def test_best_first_agrees_with_a_plain_sort(where, sort, top, scans_all, write, monkeypatch):
    monkeypatch.setattr(selection, "_EXPANDED_ROWS", top + 1)
    path = write("plan.json", json.dumps(PLAN))
    keys = [key.strip().partition(":") for key in sort.split(",")]
    whole = tb.run(path).scenarios.filter(pl.sql_expr(where)).with_columns(pl.col(pl.Float64).round_sig_figs(12))
    expected = whole.sort([key[0] for key in keys], descending=[bool(key[2]) for key in keys], maintain_order=True)

    batch = tb.run(path, where=where, sort=sort, top=top)
    scanned, scan = [], grid.Grid.scan

    def recorded(self, program, wanted, axes):
        if any(name.startswith("selection.") for name in wanted):
            scanned.append(self.size_of(axes))
        return scan(self, program, wanted, axes)

    monkeypatch.setattr(grid.Grid, "scan", recorded)
    assert batch.scenarios["name"].to_list() == expected["name"].head(top).to_list()
    assert (20 * 6 * 21 in scanned) == scans_all
