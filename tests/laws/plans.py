"""A seeded generator of plans that crosses the features.

To add a feature, write a function that changes a plan, and decorate it with the share of plans that have it. Features
are applied in the order of this file. Each has a random stream of its own, so a new one leaves the others' draws alone.
"""

import copy
import datetime
import os
import random
from dataclasses import dataclass, field

FIRST_DAY = datetime.date(2027, 1, 11)
SEEDS = range(*map(int, os.environ.get("LAW_SEEDS", "24").split(":")))
"""LAW_SEEDS=100:400 tries other plans."""
FEATURES = {}


def seeds_for(law):
    """A slow law takes a third of the usual seeds, chosen by its name, and all of those in LAW_SEEDS."""
    return SEEDS if "LAW_SEEDS" in os.environ else SEEDS[sum(law.encode()) % 3 :: 3]


@dataclass
class Plan:
    file: dict
    options: dict = field(default_factory=lambda: {"time_limit": 0})
    """Keywords of tb.run."""
    features: set = field(default_factory=set)

    @property
    def rows(self):
        return self.file["scenarios"]

    @property
    def work(self):
        """The rows that use GPUs."""
        return [row for row in self.rows if {"gpu_count", "nodes", "fixed_gpu_hours"} & row.keys()]

    @property
    def runs(self):
        """The rows that are scheduled."""
        return [row for row in self.rows if "gpu_count" in row]

    @property
    def pools(self):
        return self.file.get("pools", [])

    def copy(self):
        return copy.deepcopy(self)

    def drop_progress(self):
        self.options.pop("as_of", None)
        for table in ("usage", "actuals"):
            self.file.pop(table, None)
        of_progress = ("status", "spent", "percent", "steps_done", "discarded")
        self.rows[:] = [{key: row[key] for key in row if not key.startswith(of_progress)} for row in self.rows]


def date(day):
    return (FIRST_DAY + datetime.timedelta(days=day)).isoformat()


def some(rng, rows):
    """At least one of the rows."""
    return rng.sample(rows, rng.randint(1, (len(rows) + 1) // 2))


def feature(share, needs=(), excludes=()):
    def register(change):
        FEATURES[change.__name__] = (change, share, set(needs), set(excludes))
        return change

    return register


def random_plan(seed):
    rng = random.Random(seed)
    rows = [{"name": f"run {at}", "gpu_count": 8 * rng.randint(1, 8), **_work(rng)} for at in range(rng.randint(3, 6))]
    defaults = {"gpu": "H100", "gpus_per_node": 8, "mfu_percent": rng.randint(25, 45), "price_per_gpu_hour": 3}
    plan = Plan({"kind": "plan", "defaults": defaults, "scenarios": rows})
    for name, (change, share, needs, excludes) in FEATURES.items():
        own = random.Random(f"{seed} {name}")
        if own.random() < share and needs <= plan.features and not excludes & plan.features:
            change(plan, own)
            plan.features.add(name)
    return plan


def _work(rng):
    if rng.random() < 0.5:
        return {"duration_days": rng.randint(3, 45)}
    return {"parameters_b": rng.choice([1, 3, 7]), "tokens_b": rng.randint(50, 400)}


@feature(0.7)
def dates(plan, rng):
    plan.file["start_date"] = date(0)


@feature(0.4)
def repeated_runs(plan, rng):
    rng.choice(plan.runs)["runs"] = rng.randint(2, 3)


@feature(0.4)
def fixed_hours(plan, rng):
    plan.rows.append({"name": "evaluations", "fixed_gpu_hours": rng.randint(1_000, 40_000)})


@feature(0.5)
def other_costs(plan, rng):
    plan.rows.append({"name": "licence", "fixed_cost": rng.randint(1_000, 90_000)})
    rng.choice(plan.runs).update(storage_gb=rng.randint(500, 90_000), storage_price_per_gb_month=0.02)
    rng.choice(plan.runs).update(egress_gb=rng.randint(100, 9_000), egress_price_per_gb=0.05)


@feature(0.4)
def contingency(plan, rng):
    for row in some(rng, plan.work):
        row["contingency_percent"] = rng.randint(5, 30)


@feature(0.7)
def pool(plan, rng):
    plan.file["pools"] = [{"name": "main", "gpu": "H100", "nodes": rng.randint(8, 14), "gpus_per_node": 8}]
    plan.pools[0] |= rng.choice([{"days": rng.randint(70, 200)}, {"term_months": rng.randint(3, 6)}])


@feature(0.7, needs=["pool"])
def priced_pool(plan, rng):
    plan.pools[0] |= rng.choice(
        [
            {"price_per_gpu_hour": 2},
            {"price_per_node_month": 12_000, "prepay_percent": 25},
            {"purchase_cost": 3_000_000, "life_years": 4, "running_cost_per_month": 20_000},
        ]
    )


@feature(0.6, needs=["priced_pool"])
def overflow(plan, rng):
    plan.pools[0] |= {"nodes": rng.randint(3, 9), "overflow_price_per_gpu_hour": 4.5}


@feature(0.3, needs=["pool"])
def outage(plan, rng):
    plan.file["outages"] = [{"pool": "main", "from": rng.randint(5, 40), "days": rng.randint(1, 6)}]


@feature(0.35, needs=["pool"])
def ramp(plan, rng):
    step = {"name": "main", "available_from": rng.randint(10, 60), "nodes": rng.randint(8, 16)}
    is_rented = {"price_per_gpu_hour", "price_per_node_month"} & plan.pools[0].keys()
    plan.pools.append(step | ({"price_per_node_hour": 14} if is_rented and rng.random() < 0.7 else {}))


@feature(0.9, needs=["overflow"], excludes=["ramp"])
def automatic_size(plan, rng):
    if plan.pools[0].pop("purchase_cost", None):
        del plan.pools[0]["life_years"]
        plan.pools[0]["price_per_gpu_hour"] = 2
    plan.pools[0] |= {"nodes": "auto", "overflow_price_per_gpu_hour": 12}


@feature(0.3, excludes=["priced_pool"])
def billing_blocks(plan, rng):
    rng.choice(plan.runs).update(rng.choice([{"billing_block_days": 7}, {"price_per_gpu_month": 1_800}]))


@feature(0.4)
def currencies(plan, rng):
    plan.file |= {"currency": "USD", "rates": [{"currency": "EUR", "rate": 1.1}, {"currency": "GBP", "rate": 1.3}]}
    plan.rows.append({"name": "audit", "fixed_cost": rng.randint(1_000, 9_000), "currency": "GBP"})
    if "priced_pool" in plan.features:
        plan.pools[0]["currency"] = "EUR"
    else:
        plan.file["defaults"]["price_per_gpu_hour"] = "€3"


@feature(0.5)
def windows(plan, rng):
    for row in some(rng, plan.runs):
        row["earliest_day"] = rng.randint(0, 20)
    for row in some(rng, plan.work):
        row["deadline_days"] = rng.randint(45, 120)


@feature(0.4)
def order(plan, rng):
    plan.runs[1]["after"] = plan.runs[0]["name"]
    for row in plan.runs:
        row["priority"] = rng.randint(1, 3)


@feature(0.6)
def teams(plan, rng):
    for row in plan.rows:
        row["team"] = rng.choice(["core", "safety"])
    plan.rows[0]["team"] = "core"


@feature(0.5, needs=["teams"])
def quota(plan, rng):
    plan.file["quotas"] = [{"team": "core", "gpu_hours": rng.choice([20_000, 900_000])}]


@feature(0.4)
def subtotals(plan, rng):
    plan.file["group_by"] = "phase"
    for row in plan.rows:
        row["labels"] = {"phase": rng.choice(["early", "late"]), "office hours": "weekly"}


@feature(0.4)
def progress(plan, rng):
    first, *_, last = plan.runs
    for row in (first, last):
        row.pop("earliest_day", None)
    first |= {"status": rng.choice(["done", "cancelled"]), "spent_gpu_hours": rng.randint(500, 3_000)}
    last |= {"status": "running", "percent_done": rng.randint(20, 80), "spent_gpu_hours": rng.randint(500, 3_000)}
    if rng.random() < 0.7:
        plan.options["as_of"] = rng.randint(25, 40)


@feature(0.5, needs=["dates"], excludes=["progress"])
def usage(plan, rng):
    names = [plan.runs[0]["name"], "a job of no line"]
    plan.runs[0].pop("earliest_day", None)
    plan.file["usage"] = [
        {"job": name, "date": date(day), "gpu_hours": rng.randint(20, 190), "gpu": "H100"}
        for name in names
        for day in range(rng.randint(1, 4), rng.randint(15, 30), 3)
    ]


@feature(0.5, needs=["dates"])
def budget_lines(plan, rng):
    days = {"earliest_date": date(rng.randint(0, 20)), "deadline_date": date(rng.randint(50, 120))}
    team = _team(plan)
    plan.rows.append({"name": "tools", "monthly_cost": rng.randint(100, 9_000), "fixed_cost": 700, **days, **team})
    plan.rows.append({"name": "credits", "fixed_cost": -rng.randint(100, 9_000), **days, **team})
    plan.rows.append({"name": "archive", "storage_gb": 9_000, "storage_price_per_gb_month": 0.02, **days, **team})
    if "progress" in plan.features:
        plan.rows[-2]["spent_cost"] = -50


@feature(0.6, needs=["dates"])
def invoices(plan, rng):
    # A large invoice of an owned pool is refused as its purchase.
    pools = [each for each in plan.pools[:1] if each["nodes"] != "auto" and "purchase_cost" not in each]
    names = [row["name"] for row in (*some(rng, plan.rows), *pools) if "spent_cost" not in row]
    plan.file["actuals"] = [
        {"line": name, "date": date(rng.randint(0, 24)), "amount": rng.randint(-500, 20_000)}
        # An invoice that is far below the plan for its months is refused as a deposit.
        | rng.choice([{}, {}, {"until": date(rng.randint(25, 90)), "amount": rng.randint(300_000, 400_000)}])
        for name in (*names, *names[:2], "travel")
    ]


@feature(0.3)
def queue(plan, rng):
    for row in some(rng, plan.runs):
        row |= {"queue_wait_hours": rng.randint(1, 12), "max_walltime_hours": 48}


@feature(0.6, needs=["progress"])
def training_log(plan, rng):
    row = plan.runs[-1]
    row["discarded_gpu_hours"] = rng.randint(50, 400)
    if "tokens_b" in row:
        row |= {"batch_tokens": 4e6, "steps_done": row.pop("percent_done") * row["tokens_b"]}


@feature(0.35)
def centre(plan, rng):
    own = {"name": "home", "gpu": "H100", "gpus_per_node": 8, "unit": "credit", "units_per_node_hour": 20}
    plan.file["centres"] = [own | {"whole_nodes": rng.choice(["yes", "no"])}]
    for part in plan.pools or [plan.file["defaults"]]:
        part["centre"] = "home"


@feature(0.7, needs=["centre"])
def grant(plan, rng):
    quota = {"units": rng.choice([90_000, 900_000]), "per": rng.choice(["month", "quarter"])}
    plan.file.setdefault("quotas", []).append(quota)
    plan.options |= {"enforce_quotas": True} if rng.random() < 0.5 else {}


@feature(0.5)
def step_time(plan, rng):
    """It takes the place of the default MFU."""
    for row in plan.runs:
        if "tokens_b" in row and rng.random() < 0.6:
            at_peak = 6 * row["parameters_b"] * 1e9 * 4e6 / (row["gpu_count"] * 989e12)
            row |= {"batch_tokens": 4e6, "seconds_per_step": round(at_peak / rng.uniform(0.25, 0.45), 3)}


@feature(0.35, needs=["dates"])
def reservation(plan, rng):
    days = {"earliest_date": date(rng.randint(41, 50)), "deadline_date": date(rng.randint(55, 68))}
    plan.rows.append({"name": "inference", "nodes": rng.randint(1, 2), **days} | _team(plan))


@feature(0.35)
def open_ended_cost(plan, rng):
    """It lasts as long as the plan."""
    plan.rows.append({"name": "support", "monthly_cost": rng.randint(100, 9_000)} | _team(plan))


@feature(0.3, needs=["pool"], excludes=["centre"])
def other_gpu(plan, rng):
    pool = {"name": "older", "gpu": "A100", "nodes": 4, "gpus_per_node": 8, "days": rng.randint(70, 200)}
    plan.pools.append(pool | ({"price_per_gpu_hour": 1} if "priced_pool" in plan.features else {}))
    row = {"name": "ablation", "gpu": "A100", "gpu_count": 16, "duration_days": rng.randint(3, 20)}
    plan.rows.append(row | _team(plan))


@feature(0.4)
def failures(plan, rng):
    for row in plan.runs:
        if "tokens_b" in row and rng.random() < 0.6:
            row["failure_gpu_hours"] = rng.randint(20_000, 90_000)


def _team(plan):
    return {"team": "core"} if "teams" in plan.features else {}
