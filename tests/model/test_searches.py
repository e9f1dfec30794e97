"""Both searches against brute force: each candidate is typed as a scenario of its own, and the best is picked here."""

import itertools
import math
import random

import polars as pl
import pytest

import trainbudget_batch as tb

pytestmark = pytest.mark.slow

SPLITS = ("tensor_parallel", "pipeline_parallel", "context_parallel", "expert_parallel")
LAYOUT = (*SPLITS, "recompute")
RECOMPUTE = ("none", "selective", "full")
POWERS = (1, 2, 4, 8, 16, 32, 64)
ALLOWED_GB = 0.9 * (80 * 2**30 / 1e9 - 1.5)
SHAPES = {row["name"]: row for row in tb.catalog("models").to_dicts()}
RUN = {"tokens_b": 100, "gpus_per_node": 8, "flop_convention": "6nd"}


def _layouts(row):
    shape, count, length = SHAPES[row["base_model"]], row["gpu_count"], row["sequence_length"]
    stages = [n for n in range(1, 65) if shape["layers"] % n == 0] + [n for n in POWERS if n <= shape["layers"]]
    values = {
        "tensor_parallel": [n for n in POWERS[:4] if shape["heads"] % n == shape["kv_heads"] % n == 0],
        "pipeline_parallel": sorted(set(stages)),
        "context_parallel": [n for n in POWERS if n == 1 or length / n >= 1024],
        "expert_parallel": [n for n in POWERS if (shape["experts"] or 1) % n == 0],
        "recompute": RECOMPUTE,
    }
    for tp, pp, cp, ep, recompute in itertools.product(*([row[k]] if k in row else values[k] for k in LAYOUT)):
        copies = count / (tp * pp * cp)
        at_once = copies * row.get("micro_batch", 1)
        if copies % ep == 0 and ("batch_tokens" not in row or row["batch_tokens"] / length % at_once == 0):
            yield dict(zip(LAYOUT, (tp, pp, cp, ep, recompute), strict=True))


def _best_layouts(rows):
    """For each row, the layout that the rule prefers among those with a margin, or None."""
    tried = [(at, layout) for at, row in enumerate(rows) for layout in _layouts(row)]
    typed = [rows[at] | layout | {"layout": "typed", "name": str(n)} for n, (at, layout) in enumerate(tried)]
    peaks = tb.run(pl.DataFrame(typed, infer_schema_length=None)).scenarios["peak_memory_gb"]
    fitting = [[] for _ in rows]
    for (at, layout), peak in zip(tried, peaks, strict=True):
        fitting[at] += [layout] * (peak <= ALLOWED_GB)

    def preference(layout):
        tp, pp, cp, ep = (layout[name] for name in SPLITS)
        return RECOMPUTE.index(layout["recompute"]), tp * pp * cp * ep, cp, pp, tp

    return [min(each, key=preference, default=None) for each in fitting]


def test_the_layout_is_the_first_by_the_rule_that_fits():
    rng = random.Random(3)
    rows = [
        RUN
        | {
            "name": f"run {at}",
            "base_model": rng.choice(["Llama-3.1-8B", "Qwen2-7B", "Llama-3.1-70B", "Mixtral-8x7B", "Qwen3-30B-A3B"]),
            "sequence_length": rng.choice([2048, 8192, 65536]),
            "gpu_count": rng.choice([8, 16, 40, 64, 256]),
            "framework": rng.choice(["megatron", "torchtitan", "nanotron"]),
            "layout": "auto",
        }
        | rng.choice([{}, {"batch_tokens": 2**22}])
        | rng.choice([{}, {}, {"tensor_parallel": 2}, {"recompute": "full"}, {"micro_batch": 4}])
        for at in range(30)
    ]
    expected = _best_layouts(rows)
    found = tb.run(rows).scenarios.to_dicts()
    assert 5 < expected.count(None) < 25
    assert {layout["recompute"] for layout in expected if layout} == set(RECOMPUTE)
    for layout, row in zip(expected, found, strict=True):
        if layout:
            assert {name: row[name] for name in LAYOUT} == layout
        else:
            assert row["peak_memory_gb"] is None or row["peak_memory_gb"] > ALLOWED_GB


def _cheapest(table):
    measure = "total_cost" if "total_cost" in table.columns and table["total_cost"].count() else "total_gpu_hours"
    return table.filter(pl.col(measure) <= pl.col(measure).min() * (1 + 1e-10))["gpu_count"].min()


@pytest.mark.parametrize("priced", [True, False])
def test_the_count_is_the_cheapest_that_is_on_time(priced):
    rng = random.Random(priced)
    rows = [
        {"name": f"run {at}", "parameters_b": 7, "tokens_b": rng.randint(20, 400), "mfu_percent": 40}
        | {"deadline_days": rng.randint(5, 30), "gpus_per_node": rng.choice([4, 6, 8])}
        | ({"price_per_gpu_hour": 2, "contingency_percent": rng.choice([0, 15])} if priced else {})
        | rng.choice([{}, {"billing_block_days": 7}, {"billing_block_days": 1, "runs": 3}])
        | rng.choice([{}, {"failure_gpu_hours": 3000}, {"measured_gpu_count": 8, "scaling_percent": 90}])
        | rng.choice([{}, {"tensor_parallel": 4, "pipeline_parallel": 3}, {"max_gpus": 400}])
        for at in range(20)
    ]
    found = tb.run([row | {"gpu_count": "auto"} for row in rows]).scenarios["gpu_count"]
    typed = [
        row | {"name": f"{row['name']} on {count}", "gpu_count": count, "max_gpus": None}
        for row in rows
        for count in range(1, 801)
        if count % math.lcm(row["gpus_per_node"], 12 if "tensor_parallel" in row else 1) == 0
    ]
    every = tb.run(pl.DataFrame(typed, infer_schema_length=None)).scenarios.filter("meets_deadline")
    for row, count in zip(rows, found, strict=True):
        on_time = every.filter(pl.col("name").str.starts_with(f"{row['name']} on"))
        most = row.get("max_gpus") or 4 * on_time["gpu_count"].min()
        assert most <= 800
        assert count == _cheapest(on_time.filter("fits_in_memory", pl.col("gpu_count") <= most))


def test_both_together():
    shared = RUN | {"sequence_length": 8192, "price_per_gpu_hour": 2, "mfu_percent": 40, "deadline_days": 30}
    rows = [
        shared | {"base_model": "Llama-3.1-70B", "tokens_b": 10},
        shared | {"base_model": "Llama-3.1-8B", "tokens_b": 400, "batch_tokens": 2**21, "billing_block_days": 7},
        shared | {"base_model": "Qwen3-30B-A3B", "batch_tokens": 2**22, "measured_gpu_count": 8},
    ]
    found = tb.run([row | {"gpu_count": "auto", "max_gpus": 64} for row in rows]).scenarios.to_dicts()
    for row, chosen in zip(rows, found, strict=True):
        counts = [row | {"gpu_count": count} for count in range(8, 65, 8)]
        layouts = {each["gpu_count"]: layout for each, layout in zip(counts, _best_layouts(counts), strict=True)}
        able = tb.run([each | layout for each in counts if (layout := layouts[each["gpu_count"]])]).scenarios
        assert chosen["gpu_count"] == _cheapest(able.filter("meets_deadline"))
        assert {name: chosen[name] for name in LAYOUT} == layouts[chosen["gpu_count"]]


def _messages(row, **tables):
    return " ".join(tb.run([RUN | row], **tables).problems["message"])


def test_where_nothing_fits_the_next_count_that_does_is_named():
    row = RUN | {"base_model": "Llama-3.1-70B", "sequence_length": 8192}
    counts = range(8, 65, 8)
    layouts = _best_layouts([row | {"gpu_count": count} for count in counts])
    fewest = next(count for count, layout in zip(counts, layouts, strict=True) if layout)
    assert f"{fewest} GPUs would do" in _messages(row | {"gpu_count": 8})
    assert tb.run([row | {"gpu_count": 8}]).scenarios["fits_in_memory"].to_list() == [False]


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({}, "needs a deadline"),
        ({"deadline_days": 1, "max_gpus": 16}, "needs 128 GPUs, but max_gpus or the pool allows only 16"),
        ({"deadline_days": 0.01, "failure_gpu_hours": 500}, "No count up to a million"),
        ({"deadline_days": 1, "sequence_length": 4096, "batch_tokens": 4096}, "suits the batch"),
    ],
)
def test_a_count_that_cannot_be_chosen_is_an_error_that_says_why(own, message):
    batch = tb.run([RUN | {"parameters_b": 7, "gpu_count": "auto"} | own])
    assert not batch.complete
    assert [message in each for each in batch.problems["message"]] == [True]


def test_allocate_schedules_the_chosen_count_within_the_pool(write):
    plan = """
    pools: [{gpu: H100, gpu_count: 208, spare_gpus: 8, gpus_per_node: 8, days: 30}]
    defaults: {parameters_b: 7, tokens_b: 1400, gpu_count: auto, price_per_gpu_hour: 2}
    scenarios: [{name: weekly, deadline_days: 10, billing_block_days: 7}]
    """
    # 248 GPUs would end within one block, but the pool has 200.
    assert tb.allocate(write("plan.yaml", plan)).schedule["gpu_count"].to_list() == [176]


def test_allocate_proposes_only_a_count_that_has_a_layout(write):
    plan = """
    pools: [{gpu: H100, gpu_count: 256, days: 15}]
    scenarios:
      - {base_model: Llama-3.1-8B, tokens_b: 100, gpu_count: 512, sequence_length: 8192, batch_tokens: 4194304}
    """
    # 8 GPUs are too slow, and no layout on 9 to 15 divides a step's 512 sequences.
    assert "(gpu_count: 16)" in " ".join(str(tb.allocate(write("plan.yaml", plan))).split())
