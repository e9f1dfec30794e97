"""gpu_count: auto on a pool, held against a try of every size."""

import random
from pathlib import Path

import pytest
from pytest import approx

import trainbudget_batch as tb
from tests.support.money import held

pytestmark = pytest.mark.slow

POOL = {"name": "c", "gpu": "H100", "gpus_per_node": 8, "days": 100}
POOL |= {"price_per_gpu_hour": 2, "overflow_price_per_gpu_hour": 4}
STAIRS = [held("base", 8, 100, deadline_days=100), held("middle", 8, 60, deadline_days=60)]
STAIRS += [held("peak", 16, 20, deadline_days=20)]


def fixed(name, gpus, start, days):
    return held(name, gpus, days, earliest_day=start, deadline_days=start + days)


@pytest.mark.parametrize("seed", range(6))
def test_with_fixed_dates_every_point_is_the_cost_day_by_day(plan, seed):
    rng = random.Random(seed)
    node, spares, first = rng.choice([1, 4, 8]), rng.choice([0, 0, 3]), rng.choice([0, 15])
    lines = [(node * rng.randint(1, 40), rng.randint(0, 90), rng.randint(5, 60)) for _ in range(30)]
    pool = POOL | {"gpu_count": "auto", "gpus_per_node": node, "spare_gpus": spares, "available_from": first}
    batch = tb.run(plan(pools=[pool], scenarios=[fixed(str(at), *line) for at, line in enumerate(lines)]))
    demand = [sum(gpus for gpus, start, days in lines if start <= day < start + days) for day in range(150)]

    def cost(size):
        usable = [max(size - spares, 0) * (first <= day < first + 100) for day in range(150)]
        return size * 2400 * 2 + sum(max(asked - own, 0) for asked, own in zip(demand, usable, strict=True)) * 24 * 4

    best = min(range(0, max(demand) + 2 * node, node), key=cost)
    curve = dict(batch.commitment_curve.select("gpu_count", "total_cost").rows())
    assert (batch.pools["gpu_count"][0], batch.totals["total_cost"]) == (best, approx(cost(best)))
    assert curve == approx({size: cost(size) for size in {*curve, 0, best - node, best + node}})


@pytest.mark.parametrize("seed", range(8))
def test_no_typed_size_costs_less_when_runs_can_move(plan, seed):
    rng = random.Random(seed)
    rows = [held(str(at), 8 * rng.randint(1, 3), rng.randint(10, 45)) for at in range(rng.randint(4, 7))]
    for row in rows:
        row |= {"earliest_day": rng.randint(0, 30), "contingency_percent": rng.choice([0, 0, 20])}
        row |= {"deadline_days": row["earliest_day"] + row["duration_days"] + rng.choice([0, 5, 20, 50])}
    rows.append({"name": "evaluations", "fixed_gpu_hours": rng.randint(1, 9_000), "deadline_days": 50})
    path = plan(kind="plan", pools=[POOL | {"nodes": "auto"}], scenarios=rows)
    batch = tb.run(path)
    costs = {8 * nodes: tb.run(path, set={"c.nodes": nodes}).totals["total_cost"] for nodes in range(1, 11)}
    costs[0] = 4 * batch.totals["total_gpu_hours"]
    assert batch.pools["gpu_count"][0] == min(costs, key=lambda size: (round(costs[size], 3), size))
    curve = dict(batch.commitment_curve.select("gpu_count", "total_cost").rows())
    assert curve == approx({size: costs[size] for size in curve})


@pytest.mark.parametrize(
    ("busy_days", "more", "size", "cost"),
    [
        (49, {}, 0, 8 * 49 * 96),
        (50, {}, 0, 8 * 50 * 96),
        (51, {}, 8, 8 * 4_800),
        (51, {"running_cost_per_month": 365}, 0, 8 * 51 * 96),
        (90, {"running_cost_per_month": 365}, 8, 8 * 4_800 + 1_200),
        (1, {"price_per_gpu_hour": 0}, 8, 0),
    ],
)
def test_a_node_pays_only_past_its_break_even(plan, cli, busy_days, more, size, cost):
    path = plan(pools=[POOL | {"gpu_count": "auto"} | more], scenarios=[fixed("a", 8, 0, busy_days)])
    assert f"Commit to {size or 'no'} GPUs in c" in cli("run", path).out
    batch = tb.run(path)
    assert (batch.pools["gpu_count"][0], batch.totals["total_cost"]) == (size, approx(cost))


def test_each_offer_gets_its_own_size(plan):
    pools = [POOL | {"gpu_count": "auto", "name": str(price), "price_per_gpu_hour": price} for price in (0.5, 2, 3)]
    batch = tb.run(plan(compare_by="pool", pools=pools, grid={"pool": ["0.5", "2", "3"]}, scenarios=STAIRS))
    assert batch.pools.select("option", "gpu_count").rows() == [("0.5", 32), ("2", 16), ("3", 8)]


def test_one_pool_gets_a_size_in_each_option(plan):
    rows = [{"name": "a", "duration_days": 80, "deadline_days": 80}]
    batch = tb.run(
        plan(compare_by="gpu_count", pools=[POOL | {"nodes": "auto"}], grid={"gpu_count": [8, 24]}, scenarios=rows)
    )
    assert batch.pools.select("gpu_count", "committed_cost").rows() == [(8, 38_400), (24, 115_200)]


@pytest.mark.parametrize("size", ["gpu_count", "nodes"])
@pytest.mark.parametrize("format", ["json", "xlsx"])
def test_a_written_file_keeps_auto(plan, cli, size, format):
    cli("run", plan(pools=[POOL | {size: "auto"}], scenarios=STAIRS), "--format", format)
    sizes = (
        tb.run(f"reports/p.{format}", set=each).pools["gpu_count"][0] for each in ({}, {"c.price_per_gpu_hour": 3})
    )
    assert list(sizes) == [16, 8]


def test_a_diff_and_a_replan_choose_again(plan, cli, write):
    path = plan(kind="plan", pools=[POOL | {"gpu_count": 32}], scenarios=STAIRS)
    change = cli("diff", path, "--what-if", "c.gpu_count=auto", "--json").json["totals"]["total_cost"]["change"]
    assert change == approx(107_520 - 153_600)
    approved = write("approved.json", cli("run", path, "--set", "c.gpu_count=auto", "--json").out)
    again = cli("run", path, "--set", "c.gpu_count=auto", "--from", approved, "--json").json
    assert (again["moves"], again["pools"][0]["gpu_count"]) == ([], 16)


@pytest.mark.parametrize(
    ("size", "rows", "says"),
    [
        (16, STAIRS, None),
        (8, STAIRS, "With 16 GPUs in c instead of 8, the planned cost would be $7,680 less."),
        (8, [*STAIRS, {"name": "licence", "fixed_cost": 50_000}], None),
        (24, [held(name, 8, 30) for name in "abc"], "With 8 GPUs in c instead of 24"),
    ],
)
def test_a_typed_size_gets_a_sentence_if_another_saves_over_five_per_cent(plan, size, rows, says):
    text = " ".join(str(tb.run(plan(kind="plan", pools=[POOL | {"gpu_count": size}], scenarios=rows))).split())
    assert says in text if says else "instead of" not in text


@pytest.mark.parametrize(
    ("more", "says"),
    [
        ("price_per_gpu_hour: 2}", "overflow_price_per_gpu_hour"),
        ("overflow_price_per_gpu_hour: 2}", "Give both"),
        ("purchase_cost: 9, life_years: 2, overflow_price_per_gpu_hour: 2}", "rented"),
        ("price_per_gpu_hour: 2, overflow_price_per_gpu_hour: 4}\nkind: alternatives", "kind: plan"),
    ],
)
def test_auto_needs_both_prices_and_a_plan(write, more, says):
    with pytest.raises(tb.InputError) as refused:
        tb.run(
            write("p.yaml", f"scenarios: [{{fixed_cost: 1}}]\npools:\n- {{gpu: H100, gpu_count: auto, days: 9, {more}")
        )
    assert str(refused.value).startswith("p.yaml line 3: ") and says in str(refused.value)


def test_the_example_says_which_offer_to_sign():
    path = Path(__file__).parents[2] / "scenarios/which-contract.yaml"
    assert "Sign “Nimbus ramp”, for 128 GPUs from 2027-01-01, 256 GPUs" in " ".join(str(tb.run(path)).split())
    offers = {f"{pool}.price_per_gpu_hour": 2 for pool in ("Nimbus ramp", "Fjord flat")}
    assert "Sign none" in str(tb.run(path, set={"price_per_gpu_hour": 1} | offers))


@pytest.mark.parametrize(
    ("row", "overflow", "cost"),
    [
        (held("a", 8, 10), 5, 8 * 240 * 2),
        (held("a", 24, 10), 5, 240 * (16 * 2 + 8 * 5)),
        (held("a", 24, 10), None, "has only 16 GPUs"),
        (held("a", 8, 101), 5, "outlasts the term"),
        (held("a", 16, 60, runs=2), 5, "outlasts the term"),
    ],
)
def test_an_alternative_gets_its_pools_price_only_for_what_the_pool_holds(plan, row, overflow, cost):
    pool = POOL | {"gpu_count": 16, "overflow_price_per_gpu_hour": overflow}
    batch = tb.run(plan(kind="alternatives", pools=[pool], scenarios=[row]))
    if isinstance(cost, str):
        assert (batch.complete, cost in batch.problems["message"][0]) == (False, True)
    else:
        assert batch.scenarios["total_cost"].to_list() == approx([cost])


def test_a_plan_with_no_valid_line_gives_its_errors():
    pool = {"name": "main", "gpu": "H100", "nodes": "auto", "gpus_per_node": 8, "days": 90, "price_per_gpu_hour": 2}
    rows = [{"name": "a", "gpu_count": 2.4, "duration_days": 10}]
    batch = tb.run({"kind": "plan", "pools": [pool | {"overflow_price_per_gpu_hour": 4}], "scenarios": rows})
    assert (batch.exit_code, batch.problems["field"].to_list()) == (3, ["gpu_count"])


def test_a_commitment_that_has_begun_keeps_the_size_that_was_signed():
    file = {"kind": "plan", "start_date": "2027-01-01", "pools": [POOL | {"gpu_count": "auto"}]}
    approved, cut = tb.run(file | {"scenarios": STAIRS}), file | {"scenarios": STAIRS[2:]}
    assert [tb.run(cut, from_=approved, as_of=day).pools["gpu_count"][0] for day in (0, 10)] == [0, 16]
    with pytest.raises(tb.InputError, match="Type the size that was signed"):
        tb.run(cut | {"actuals": [{"date": "2027-01-31", "line": "c", "amount": 100}]})


def test_a_commitment_that_has_not_begun_is_not_sized_for_a_cancelled_run(plan):
    rows = [fixed("kept", 8, 0, 100), fixed("dropped", 64, 0, 100) | {"status": "cancelled"}]
    batch = tb.run(plan(pools=[POOL | {"gpu_count": "auto"}], scenarios=rows))
    assert (batch.pools["gpu_count"][0], batch.totals["cost_at_completion"]) == (8, approx(8 * 2400 * 2))
    assert "Commit to 8 GPUs in c, which saves $38.4k" in batch.to_text()
    assert batch.totals["total_cost"] == approx(72 * 2400 * 2)


def test_overflow_before_a_pool_arrives_does_not_begin_its_commitment(plan):
    rows = [fixed("kept", 8, 0, 130), fixed("dropped", 64, 30, 100) | {"status": "cancelled"}]
    batch = tb.run(plan(pools=[POOL | {"gpu_count": "auto", "available_from": 30}], scenarios=rows), as_of=10)
    assert batch.totals["cost_at_completion"] == approx(8 * 24 * (30 * 4 + 100 * 2))


def test_days_that_pass_as_approved_keep_the_size_of_a_later_pool(plan):
    rows = [held("pilot", 8, 90, gpu="A100", price_per_gpu_hour=1), held("main", 64, 98, gpu="H100", after="pilot")]
    file = plan(pools=[POOL | {"gpu_count": "auto", "available_from": 90}], scenarios=rows)
    batch = tb.run(file, from_=tb.run(file), as_of=75)
    assert batch.totals["cost_at_completion"] == approx(8 * 24 * 90 + 64 * 2400 * 2)


def test_work_that_is_due_before_the_pool_opens_does_not_begin_its_commitment(plan):
    rows = [fixed("pilot", 8, 0, 30), fixed("main", 8, 30, 100)]
    file = plan(pools=[POOL | {"gpu_count": "auto", "available_from": 30}], scenarios=rows)
    batch = tb.run(file, from_=tb.run(file), set={"pilot.percent_done": 50, "main.gpu_count": 32})
    assert batch.pools["gpu_count"][0] == 32


@pytest.mark.parametrize("progress", [{"a.status": "running"}, {"a.spent_cost": 100}])
def test_a_commitment_with_a_running_run_has_begun(plan, progress):
    file = plan(pools=[POOL | {"gpu_count": "auto"}], scenarios=[fixed("a", 8, 0, 100), fixed("b", 16, 0, 100)])
    batch = tb.run(file, from_=tb.run(file), set=progress | {"b.status": "cancelled"})
    assert batch.pools["gpu_count"][0] == 24


def test_a_diff_shows_no_change_in_a_size_that_was_kept(plan):
    file = plan(pools=[POOL | {"gpu_count": "auto"}], scenarios=STAIRS)
    approved = tb.run(file)
    assert tb.diff(approved, file, from_=approved, as_of=10).tables.is_empty()


@pytest.mark.parametrize(("as_of", "advises"), [(0, True), (10, False)])
def test_another_size_is_advised_only_before_the_commitment_begins(plan, as_of, advises):
    batch = tb.run(plan(pools=[POOL | {"gpu_count": 64}], scenarios=[fixed("a", 8, 0, 100)]), as_of=as_of)
    assert ("With 8 GPUs in c instead of 64" in batch.to_text()) == advises


def test_an_approved_plan_in_another_currency_is_refused():
    file = {"kind": "plan", "scenarios": [{"name": "rent", "monthly_cost": 100, "deadline_days": 90}]}
    with pytest.raises(tb.InputError, match="in USD, and this one in EUR"):
        tb.run(file | {"currency": "EUR"}, from_=tb.run(file))
