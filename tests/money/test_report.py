import pytest

import trainbudget_batch as tb
from tests.support.money import RESERVED, held

WORK = [
    held("a", 512, 200, gpu="H100", labels={"phase": "main"}),
    {"name": "b", "gpu": "H100", "parameters_b": 8, "tokens_b": 9_000, "gpu_count": 64, "mfu_percent": "auto"},
    held("c", 8, 9, gpu="A100", price_per_gpu_month=900),
    held("d", 8, 9, gpu="H200", provider="V"),
]
PRICES = [{"provider": "V", "gpu": "H200", "price_per_node_month": 20_000, "gpus_per_node": 8}]


@pytest.fixture
def path(plan):
    pools = [RESERVED | {"overflow_price_per_gpu_hour": 3.5}]
    return plan(kind="plan", group_by="phase", pools=pools, prices=PRICES, scenarios=WORK)


def test_it_shows_committed_used_and_idle_money(path, open_page):
    batch = tb.run(path)
    text = open_page(*batch.write_all("out", format="html")).text_content("main")
    assert "Of the $10.3M committed to pools" in text
    assert all(f"{batch.pools[name].item():,.0f}" in text for name in ("committed_cost", "used_cost", "idle_cost"))
    assert "By phase" in text
