"""A reserved year of 512 H100s, and work whose hours are easy to add up by hand."""

RESERVED = {
    "name": "reserved",
    "gpu": "H100",
    "nodes": 64,
    "gpus_per_node": 8,
    "price_per_node_month": 13_400,
    "term_months": 12,
    "start_date": "2027-01-01",
}
COMMITTED = 64 * 13_400 * 12
HOURS_OF_POOL = 512 * 24 * 365
POOL_PRICE = COMMITTED / HOURS_OF_POOL


def held(name, gpus, days, **more):
    return {"name": name, "gpu_count": gpus, "duration_days": days, **more}


def messages(batch):
    return " ".join(batch.problems["message"])
