"""Turns a file's scenarios and pools into what the scheduler takes."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.allocation.schedule import Pool, Request
from trainbudget_batch.errors import InputError
from trainbudget_batch.formula.to_polars import Calculation
from trainbudget_batch.formula.tree import when
from trainbudget_batch.model.hardware import GPU_COUNT
from trainbudget_batch.model.lost_time import ELAPSED_DAYS
from trainbudget_batch.model.memory import FITS_IN_MEMORY
from trainbudget_batch.model.registry import IS_INVALID
from trainbudget_batch.results.batch import Results
from trainbudget_batch.validate.order import Predecessors


class Requests:
    def __init__(self, results: Results, rows: pl.DataFrame) -> None:
        self._results = results
        self.pools = [
            Pool(
                p["name"],
                p["gpu"],
                int(p["gpu_count"]),
                int(p["spare_gpus"] or 0),
                int(p["gpus_per_node"] or 1),
                p["days"],
                states_node_size=p["gpus_per_node"] is not None,
            )
            for p in results.file.own_tables["pools"].iter_rows(named=True)
        ]
        runs = rows.filter(pl.col("fixed_gpu_hours").is_null())["runs"].sum()
        if runs > limits.SCHEDULED_RUNS:
            raise InputError(
                f"{results.file.name}: The plan has {runs:,.0f} runs, "
                f"over the limit of {limits.SCHEDULED_RUNS:,} in one "
                "schedule. Give a sweep of small runs as fixed_gpu_hours, or split the plan."
            )
        checked = results.checked
        self._rows = {row["name"]: row for row in rows.iter_rows(named=True)}
        invalid = checked.rows(checked.invalid_positions(checked.grid.size), {})["name"]
        self._predecessors = Predecessors([*self._rows, *invalid])
        self.passed_over: dict[str, str] = {}
        """Each run that comes after fixed work, which has no time of its own, with that work."""
        self.requests = [self._request(row) for row in self._rows.values() if row["fixed_gpu_hours"] is None]
        is_unfit = FITS_IN_MEMORY.equals(False) | IS_INVALID
        self._resized = Calculation(results.program, {"days": when(~is_unfit, ELAPSED_DAYS)})

    def _waits_for(self, row: dict[str, Any]) -> list[str]:
        found: dict[str, None] = {}
        texts = [row["after"]]
        while texts:
            text = texts.pop()
            for name in self._predecessors.resolve(text)[0] if text else []:
                if name not in found and self._is_fixed(name):
                    self.passed_over.setdefault(row["name"], name)
                    texts.append(self._rows[name]["after"])
                found[name] = None
        return [name for name in found if not self._is_fixed(name)]

    def _is_fixed(self, name: str) -> bool:
        return name in self._rows and self._rows[name]["fixed_gpu_hours"] is not None

    def _own_node(self, row: dict[str, Any]) -> int:
        """The scenario's node size where a pool that it may use states none, and so cannot round it; else 1."""
        pools = (pool for pool in self.pools if pool.gpu == row["gpu"] and row["stated_pool"] in (None, pool.name))
        return 1 if all(pool.states_node_size for pool in pools) else int(row["gpus_per_node"] or 1)

    def _request(self, row: dict[str, Any]) -> Request:
        after = self._waits_for(row)
        invalid = [name for name in after if name not in self._rows]
        blocked = f"{row['name']} comes after {invalid[0]}, which is invalid. Mend that first." if invalid else None
        if row["gpu_count"] is None:
            blocked = f"{row['name']} has no gpu_count, so its length is unknown. Give it one."
        own_node, stated_node = self._own_node(row), row["stated_gpus_per_node"]
        return Request(
            name=row["name"],
            team=row["team"],
            priority=row["priority"] and int(row["priority"]),
            runs=int(row["runs"]),
            gpu=row["gpu"],
            gpu_count=-(-int(row["gpu_count"] or 1) // own_node) * own_node,
            elapsed_days=row["elapsed_days"] or 0.0,
            pool=row["stated_pool"],
            earliest_day=row["earliest_day"] or 0.0,
            deadline_days=row["deadline_days"],
            after=tuple(name for name in after if name in self._rows),
            gpus_per_node=int(stated_node) if stated_node else None,
            blocked=blocked,
        )

    def resize(self, name: str, gpu_counts: Sequence[int]) -> list[float | None]:
        row = self._rows[name]
        positions = pl.repeat(row["position"], len(gpu_counts), dtype=pl.UInt32, eager=True)
        counts = pl.Series(GPU_COUNT.typed.name, gpu_counts, pl.Float64)
        days = self._resized.add_to(self._results.checked.grid.at(positions, self._resized.needs).with_columns(counts))[
            "days"
        ]
        node = self._own_node(row)
        return [
            each if count % node == 0 and count <= GPU_COUNT.high else None
            for each, count in zip(days, gpu_counts, strict=True)
        ]
