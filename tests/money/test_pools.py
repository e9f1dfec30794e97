import pytest
from pytest import approx

import trainbudget_batch as tb
from tests.support.money import COMMITTED, HOURS_OF_POOL, POOL_PRICE, RESERVED, held

WORK = [held("a", 512, 100), held("b", 256, 50)]
HOURS = 24 * (512 * 100 + 256 * 50)
SMALL = {"name": "p", "gpu": "H100", "gpu_count": 10}


def run(plan, pools, scenarios=WORK, options=None, **parts):
    return tb.run(plan(**{"kind": "plan", "pools": pools, "scenarios": scenarios} | parts), **options or {})


@pytest.mark.parametrize(
    ("terms", "committed", "days"),
    [
        ({"price_per_gpu_hour": 2, "days": 100, "spare_gpus": 2}, 48_000, 100),
        ({"price_per_gpu_month": 1_000, "days": 73}, 24_000, 73),
        ({"price_per_gpu_hour": 1, "term_months": 6}, 43_800, 182.5),
        ({"price_per_gpu_hour": 1, "term_months": 1, "start_date": "2028-01-31"}, 6_960, 29),
        ({"price": "$10/node-hr", "gpus_per_node": 5, "days": 10}, 4_800, 10),
        ({"provider": "Oracle", "days": 10}, 24_000, 10),
        ({"purchase_cost": "480k", "life_years": 4, "running_cost_per_month": 500, "term_months": 6}, 63_000, 182.5),
        ({"running_cost_per_month": 500, "term_months": 6}, 3_000, 182.5),
    ],
)
def test_the_commitment_is_the_total(plan, terms, committed, days):
    batch = run(plan, [SMALL | terms], [held("a", 5, 1)])
    assert batch.pools.select("committed_cost", "days").row(0) == approx((committed, days))
    assert batch.totals["total_cost"] == approx(committed)
    assert batch.scenarios["total_cost"].item() == approx(committed / 2 / days)


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ({"nodes": 2, "days": 9}, "no gpus_per_node"),
        ({"nodes": 2, "gpus_per_node": 4, "days": 9}, "not its nodes"),
        ({"days": 90, "term_months": 12}, "disagree"),
        ({"days": 9, "price_per_node_hour": 9}, "node's size"),
        ({"days": 9, "price_per_gpu_hour": 2, "price_per_gpu_month": 9}, "two prices"),
        ({"days": 9, "price": "900/month"}, "unclear"),
        ({"days": 9, "provider": "Nobody"}, "No price is listed"),
        ({"days": 9, "price_per_gpu_hour": 2, "purchase_cost": 9, "life_years": 3}, "rented or owned"),
        ({"days": 9, "purchase_cost": 9}, "life_years"),
    ],
)
def test_terms_that_make_no_sense_refuse_the_file(plan, terms, words):
    with pytest.raises(tb.InputError, match=words):
        run(plan, [SMALL | terms])


def test_hours_beyond_the_pool_cost_the_overflow_price(plan):
    pool, work = SMALL | {"price_per_gpu_hour": 2, "days": 10, "spare_gpus": 1}, [held("a", 9, 15)]
    batch = run(plan, [pool | {"overflow_price_per_gpu_hour": 5}], work)
    figures = ("used_cost", "idle_cost", "overflow_gpu_hours", "overflow_cost", "break_even_percent")
    assert batch.pools.select(figures).row(0) == approx((4_320, 480, 1_080, 5_400, 40))
    assert (batch.totals["total_cost"], batch.problems.height) == (approx(4_800 + 5_400), 0)
    batch = run(plan, [pool], work)
    assert (batch.totals["total_cost"], batch.unscheduled["name"].to_list()) == (approx(4_800), ["a"])


@pytest.mark.parametrize("own", [{"price_per_gpu_hour": 2}, {"provider": "AWS"}, {"billing_block_days": 30}])
def test_a_scenario_has_no_terms_of_its_own_in_a_priced_pool(plan, own):
    batch = run(plan, [RESERVED], [held("a", 8, 1, **own)])
    assert batch.problems.select("severity", "field").rows() == [("error", *own)]


@pytest.mark.slow
@pytest.mark.parametrize("grid", [{}, {"runs": [1]}])
def test_defaults_count_only_outside_a_priced_pool_and_are_not_written_into_it(plan, grid):
    defaults = {"price_per_gpu_hour": 4, "discount_percent": 50, "billing_block_days": 2}
    work = [held("in", 8, 1, gpu="H100"), held("out", 8, 1, gpu="A100")]
    batch = run(plan, [RESERVED], work, defaults=defaults, grid=grid)
    for each in (batch, *map(tb.run, batch.write_all("out", format="xlsx,json"))):
        assert (each.problems.height, each.notes) == (0, [])
        assert each.scenarios["total_cost"].to_list() == approx([192 * POOL_PRICE, 768])
        assert each.totals["total_cost"] == approx(COMMITTED + 768)


def test_a_default_follows_the_pool_across_two_axes(plan):
    pools = [RESERVED, {"name": "cloud", "gpu": "H100", "gpu_count": 64, "days": 99}]
    work = [held("a", 8, 1), held("b", 8, 1, price_per_gpu_hour=1)]
    batch = run(plan, pools, work, defaults={"price": 4}, grid={"pool": ["reserved", "cloud"]}, kind="alternatives")
    assert dict(batch.scenarios.select("name", "price_per_gpu_hour").rows()) == approx(
        {"a, reserved": POOL_PRICE, "a, cloud": 4, "b, cloud": 1}
    )


def test_a_scenario_names_its_pool_where_that_changes_the_cost(plan):
    batch = run(plan, [RESERVED, SMALL | {"days": 9}], [held("a", 8, 1)])
    assert "Give pool: reserved or p." in batch.problems.filter(severity="error")["message"].item()


def test_each_row_pays_its_own_blocks(plan):
    terms = {"price_per_gpu_hour": 2, "billing_block_days": 365}
    batch = run(plan, [SMALL | {"days": 365}], [held("a", 10, 1), held("b", 10, 1)], defaults=terms)
    assert batch.totals["total_cost"] == approx(2 * 2 * 87_600)


def test_both_ends_of_a_forecast_pay_the_commitment(plan):
    totals = run(
        plan, [RESERVED], [{"parameters_b": 7, "tokens_b": 900, "gpu_count": 64, "mfu_percent": "auto"}]
    ).totals
    assert totals["total_gpu_hours_low"] < totals["total_gpu_hours_high"] < HOURS_OF_POOL
    assert (totals["total_cost_low"], totals["total_cost_high"]) == approx((COMMITTED, COMMITTED))


def test_a_limit_sees_the_idle_commitment(plan):
    limit = {"max_total": {"total_cost": 2 * HOURS * POOL_PRICE}}
    (violation,) = run(plan, [RESERVED], options=limit).violations
    assert violation.value == approx(COMMITTED)


def test_a_diff_names_the_pool(plan):
    old = plan("old.yaml", kind="plan", pools=[RESERVED], scenarios=WORK)
    new = plan("new.yaml", kind="plan", pools=[RESERVED | {"nodes": 128}], scenarios=WORK)
    found = tb.diff(old, new, max_total_increase={"total_cost": "10%"})
    assert "+$10,291,200.00, from idle commitment in the pool reserved" in found.to_text()
    assert "nodes 64 → 128" in found.to_markdown()
    assert [each.value for each in found.violations] == approx([100])


def test_more_work_in_a_priced_pool_costs_nothing(plan):
    path = plan(kind="plan", pools=[RESERVED], scenarios=WORK)
    found = tb.diff(path, what_if={"duration_days*": 2}, max_total_increase={"total_cost": 1})
    assert (found.totals["total_cost"]["change"], found.exit_code) == (0, 0)
    assert "The total cost stays as it is" in found.to_text()


def test_a_pool_is_paid_with_no_scenario_left(plan):
    old = plan("old.yaml", kind="plan", pools=[RESERVED], scenarios=WORK)
    new = plan("new.yaml", kind="plan", pools=[RESERVED], scenarios=[])
    found = tb.diff(old, new, max_total={"total_cost": 1e6}, max_total_increase={"total_cost": 1})
    assert found.totals["total_cost"]["new"] == approx(COMMITTED)
    assert [each.rule for each in found.violations] == ["max_total"]


@pytest.mark.slow
@pytest.mark.parametrize("terms", [{}, {"price_per_node_month": None, "provider": "AWS"}])
def test_a_what_if_on_the_price_reaches_the_pool(plan, terms):
    path = plan(kind="plan", pools=[RESERVED | terms], scenarios=WORK, defaults={"price": 9})
    found = tb.diff(path, what_if={"price_per_gpu_hour*": 0.8})
    assert found.totals["total_cost"]["percent"] == approx(-20)
    assert found.exit_code == 0


@pytest.mark.slow
def test_outages_lower_the_hours_that_a_pool_has(plan):
    pool = SMALL | {"price_per_gpu_hour": 2, "days": 10, "overflow_price_per_gpu_hour": 5}
    outages = [{"from": 8, "days": 5}, {"from": 6, "days": 3, "gpu_count": 4}]
    path = plan(kind="plan", pools=[pool], outages=outages, scenarios=[held("a", 10, 9)])
    capacity = 24 * (6 * 10 + 2 * 6)
    assert tb.allocate(path, time_limit=0).pools["capacity_gpu_hours"].item() == capacity
    batch = tb.run(path)
    for each in (batch, *map(tb.run, batch.write_all("out", format="xlsx"))):
        assert each.totals["total_cost"] == approx(4_800 + 5 * (2_160 - capacity))


def test_the_cost_at_completion_pays_the_commitment(plan):
    totals = run(plan, [RESERVED], [held("a", 512, 100, status="done", spent_gpu_hours=9_000), held("b", 8, 1)]).totals
    assert totals["cost_at_completion"] == approx(COMMITTED)
