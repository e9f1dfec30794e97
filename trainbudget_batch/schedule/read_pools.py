"""A file's pools with their outages, as dated capacity."""

from typing import Any

from trainbudget_batch.errors import InputError, offer_nearest
from trainbudget_batch.model.money.pools import OVERFLOW_PRICE_USED, SEGMENTS
from trainbudget_batch.resolve.scenario_file import ScenarioFile
from trainbudget_batch.schedule.calendar import Calendar
from trainbudget_batch.schedule.pool import Outage, Pool


def read_pools(file: ScenarioFile, calendar: Calendar) -> list[Pool]:
    rows = placed_rows(file, "pools")
    outages = _read_outages(file, [row["name"] for row in rows], calendar)
    pools, by_the_gpu = [], file.scenarios.program.tables["centres"].filter(whole_nodes="no")["name"].to_list()
    for row, terms in zip(rows, file.scenarios.program.tables["pools"].to_dicts(), strict=True):
        first_day = calendar.day_of(row["available_from"] or "0", row["place"])
        if first_day < 0:
            raise InputError(
                f"{row['place']}: available_from is before the start_date. Leave it blank, and give the days left."
            )
        node = None if row["centre"] in by_the_gpu else row["gpus_per_node"]
        pools.append(
            Pool(
                row["name"],
                row["gpu"],
                int(row["gpu_count"]),
                int(row["spare_gpus"] or 0),
                int(node or 1),
                row["days"],
                states_node_size=node is not None,
                first_day=first_day,
                steps=tuple((each["start"], int(each["gpus"])) for each in (terms.get(SEGMENTS) or ())[1:]),
                outages=tuple(outages[row["name"]]),
                overflow_price=terms.get(OVERFLOW_PRICE_USED.name),
            )
        )
    return pools


def placed_rows(file: ScenarioFile, table: str) -> list[dict[str, Any]]:
    """A table's rows, each with `where` it is in the file, and that `place` with the file's name."""
    rows = file.own_tables[table].with_columns(file.table_places[table]).to_dicts()
    return [row | {"place": f"{file.name}, {row['where']}"} for row in rows]


def _read_outages(file: ScenarioFile, names: list[str], calendar: Calendar) -> dict[str, list[Outage]]:
    """By pool. An outage that names no pool stops them all."""
    found: dict[str, list[Outage]] = {name: [] for name in names}
    for row in placed_rows(file, "outages"):
        place = row["place"]
        if not names:
            raise InputError(f"{place}: An outage needs a pool, and the file has none. Add pools.")
        if row["pool"] and row["pool"] not in found:
            raise InputError(f"{place}: There is no pool named {row['pool']}.{offer_nearest(row['pool'], names)}")
        if row["gpu_count"] and not row["pool"] and len(names) > 1:
            raise InputError(f"{place}: Say from which pool these GPUs are away.")
        first = calendar.day_of(row["from"], place)
        if (end := round(first + row["days"], 12)) > 0:
            for name in [row["pool"]] if row["pool"] else names:
                found[name].append(Outage(max(first, 0.0), end, row["gpu_count"] and int(row["gpu_count"])))
    return found
