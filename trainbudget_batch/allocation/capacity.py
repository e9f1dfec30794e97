"""A file's pools and outages, as the scheduler takes them."""

import datetime

from trainbudget_batch.errors import InputError, offer_nearest
from trainbudget_batch.model.moments import MOST_DAYS, day_of
from trainbudget_batch.schedule.search import Outage, Pool
from trainbudget_batch.validate.scenario_file import ScenarioFile


def required_day(moment: str, start: datetime.date | None, place: str) -> float:
    day = day_of(moment, start)
    if day is None:
        raise InputError(f"{place}: A date needs a start to count from. Give a pool a start_date, or write a day.")
    if day > MOST_DAYS:
        raise InputError(f"{place}: {moment} is {day:,.0f} days from the start. Give a date within ten years of it.")
    return day


def read_pools(file: ScenarioFile, start: datetime.date | None) -> list[Pool]:
    pools = file.own_tables["pools"].with_columns(file.table_places["pools"]).to_dicts()
    outages = _read_outages(file, [pool["name"] for pool in pools], start)
    found = []
    for pool in pools:
        place = f"{file.name}, {pool['where']}"
        first_day = required_day(pool["available_from"] or "0", start, place)
        if first_day < 0:
            raise InputError(
                f"{place}: available_from is before the start_date. Leave it blank, and give the days left."
            )
        found.append(
            Pool(
                pool["name"],
                pool["gpu"],
                int(pool["gpu_count"]),
                int(pool["spare_gpus"] or 0),
                int(pool["gpus_per_node"] or 1),
                pool["days"],
                states_node_size=pool["gpus_per_node"] is not None,
                first_day=first_day,
                outages=tuple(outages[pool["name"]]),
            )
        )
    return found


def _read_outages(file: ScenarioFile, names: list[str], start: datetime.date | None) -> dict[str, list[Outage]]:
    """By pool. One that names no pool stops them all."""
    rows = file.own_tables["outages"].with_columns(file.table_places["outages"]).to_dicts()
    found: dict[str, list[Outage]] = {name: [] for name in names}
    for row in rows:
        place = f"{file.name}, {row['where']}"
        if not names:
            raise InputError(f"{place}: An outage needs a pool, and the file has none. Add pools.")
        if row["pool"] and row["pool"] not in found:
            raise InputError(f"{place}: There is no pool named {row['pool']}.{offer_nearest(row['pool'], names)}")
        if row["gpu_count"] and not row["pool"] and len(names) > 1:
            raise InputError(f"{place}: Say from which pool these GPUs are away.")
        first = required_day(row["from"], start, place)
        if (end := round(first + row["days"], 12)) > 0:
            for name in [row["pool"]] if row["pool"] else names:
                found[name].append(Outage(max(first, 0.0), end, row["gpu_count"] and int(row["gpu_count"])))
    return found
