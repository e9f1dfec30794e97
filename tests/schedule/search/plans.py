"""Small plans for the scheduler's tests."""

import random
from dataclasses import replace

from trainbudget_batch.schedule.pool import Pool
from trainbudget_batch.schedule.records import Request
from trainbudget_batch.schedule.search.steps import plan_schedule


def pool(gpu_count=64, days=30, **fields):
    return replace(Pool("main", "H100", gpu_count, spare_gpus=0, gpus_per_node=8, days=days), **fields)


def request(name, elapsed_days, gpu_count=64, **fields):
    fields["blocked"] = f"{name} is blocked." if fields.get("blocked") else None
    return replace(Request(name, None, None, 1, "H100", gpu_count, elapsed_days, None, 0, None, ()), **fields)


def training(name, parameters_b, tokens_b, gpu_count, mfu=0.4, **fields):
    days = 6 * parameters_b * 1e9 * tokens_b * 1e9 / (989e12 * mfu) / 86400 / gpu_count
    return request(name, days, gpu_count, **fields)


def plan(pools, requests, **options):
    """Plans with runs that scale perfectly, unless `resize` is given."""
    gpu_days = {each.name: each.elapsed_days * each.gpu_count for each in requests}
    options.setdefault("resize", lambda name, counts: [gpu_days[name] / count for count in counts])
    return plan_schedule(pools, requests, **options)


def apply_fix(fix, pools, requests):
    if fix.target == "pool":
        return [replace(each, gpu_count=fix.value) if each.name == fix.name else each for each in pools], requests

    def changed(each):
        if fix.field == "deadline_days":
            return replace(each, deadline_days=fix.value)
        return replace(each, gpu_count=fix.value, elapsed_days=each.elapsed_days * each.gpu_count / fix.value)

    return pools, [changed(each) if each.name == fix.name else each for each in requests]


def random_plan(seed, runs, *, whole_days=False):
    draw = random.Random(seed)
    number = draw.randint if whole_days else draw.uniform
    pools = [pool(draw.choice((16, 24, 36)), number(5, 6 + runs // 2), spare_gpus=draw.choice((0, 0, 4)))]
    if draw.random() < 0.4:
        pools.append(pool(12, number(2, 8), name="side", gpus_per_node=4, gpu=draw.choice(("H100", "H100", "A100"))))
    requests = []
    while runs:
        repeats = min(runs, draw.choice((1, 1, 1, 2, 3)))
        runs -= repeats
        requests.append(
            request(
                f"{draw.choice('abc')}{len(requests)}",
                number(1, 4),
                draw.choice((3, 8, 8, 12, 16, 16, 24)),
                runs=repeats,
                priority=draw.choice((1, 1, 2, None)),
                pool=draw.choice((None, None, None, draw.choice(pools).name)),
                earliest_day=draw.choice((0, 0, number(0, 3))),
                deadline_days=draw.choice((None, number(2, 9))),
                after=(draw.choice(requests).name,) if requests and draw.random() < 0.3 else (),
            )
        )
    return pools, requests


def quarter():
    """Fifteen requests of five teams on 512 GPUs; only edge-1b cannot meet its deadline."""
    rows = [
        ("pilot-7b", 1, 7, 140, 64, 0.40, 0, 7, ()),
        ("flagship", 1, 30, 1000, 256, 0.40, 0, 35, ("pilot-7b",)),
        ("anneal", 1, 30, 100, 128, 0.35, 0, 42, ("flagship",)),
        ("code-13b", 1, 13, 1000, 128, 0.40, 0, 30, ()),
        ("multi-8b", 1, 8, 2000, 128, 0.40, 14, 45, ()),
        ("moe-3a", 2, 3, 3000, 64, 0.25, 0, 60, ()),
        ("cpt-70b", 2, 70, 100, 256, 0.38, 0, 30, ()),
        ("long-8b", 2, 8, 200, 64, 0.30, 0, 60, ("multi-8b",)),
        ("math-7b", 2, 7, 500, 64, 0.40, 0, 45, ()),
        ("small-3b", 2, 3, 2000, 64, 0.38, 0, 60, ()),
        ("edge-1b", 3, 1, 4000, 32, 0.32, 0, 21, ()),
        ("abl-1.3b", 3, 1.3, 1344, 32, 0.35, 0, 84, ()),
        ("bio-7b", 3, 7, 1000, 64, 0.40, 30, 84, ()),
        ("dense-34b", 3, 34, 1500, 256, 0.40, 0, 84, ()),
        ("distil-2b", 3, 2, 1000, 32, 0.35, 0, 84, ("flagship",)),
    ]
    requests = [
        training(name, *work, priority=priority, earliest_day=earliest, deadline_days=deadline, after=after)
        for name, priority, *work, earliest, deadline, after in rows
    ]
    return [pool(512, 91, spare_gpus=32)], requests


def priced_plan(seed, runs):
    """Whole days on one pool with an overflow price, in which every deadline can be met."""
    draw = random.Random(seed)
    steps = draw.choice(((), (), ((draw.randint(2, 7), draw.choice((8, 32))),)))
    requests, ends = [], {}
    for number in range(runs):
        after = (draw.choice(requests).name,) if requests and draw.random() < 0.3 else ()
        days, earliest, name = draw.randint(1, 5), draw.choice((0, 0, draw.randint(0, 5))), f"r{number}"
        ends[name] = max([earliest, *map(ends.get, after)]) + days
        deadline = draw.choice((None, ends[name], ends[name] + draw.randint(1, 6), ends[name] + draw.randint(1, 6)))
        width = draw.choice((8, 8, 16, 24))
        requests.append(request(name, days, width, earliest_day=earliest, deadline_days=deadline, after=after))
    return pool(draw.choice((16, 24, 32)), draw.randint(7, 11), steps=steps, overflow_price=3), requests


def starts(schedule):
    return {run.name: run.start_day for run in schedule.placements}
