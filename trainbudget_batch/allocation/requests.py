"""Turns a file's scenarios and pools into what the scheduler takes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.allocation.quotas import CHARGED, Quotas
from trainbudget_batch.allocation.started import Progress
from trainbudget_batch.errors import InputError
from trainbudget_batch.formula.sweep import Sweep
from trainbudget_batch.formula.to_polars import SweepCalculation
from trainbudget_batch.formula.tree import Variable, missing
from trainbudget_batch.model.hardware import GPU, GPU_COUNT, GPUS_PER_NODE, PEAK_TFLOPS, POOL
from trainbudget_batch.model.lost_time import ELAPSED_DAYS
from trainbudget_batch.model.ranking import IS_ELIGIBLE
from trainbudget_batch.model.registry import IS_INVALID
from trainbudget_batch.results.batch import Results
from trainbudget_batch.schedule.findings import Finding
from trainbudget_batch.schedule.search import Pool, Request
from trainbudget_batch.validate.order import Predecessors

_IS_RUNNABLE = IS_ELIGIBLE & ~IS_INVALID
_IN_OTHER_POOL: tuple[Variable, ...] = (ELAPSED_DAYS, GPU_COUNT, GPUS_PER_NODE, PEAK_TFLOPS, *CHARGED.values())


class Requests:
    def __init__(
        self, results: Results, rows: pl.DataFrame, pools: Sequence[Pool], progress: Progress, binding: Quotas | None
    ) -> None:
        self._results, self.pools, self._binding = results, pools, binding
        runs = rows.filter(~pl.col("is_unscheduled"), ~pl.col("is_over"))["places"].sum()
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
        self.findings: list[Finding] = []
        scheduled = [row for row in self._rows.values() if not row["is_unscheduled"]]
        self.requests = [progress.applied_to(self._request(row), row) for row in scheduled]
        if binding:
            binding.bind({request.name: request.runs for request in self.requests})
            self.requests = [binding.charged(request, self._rows[request.name], pools) for request in self.requests]
        self.findings += progress.findings
        self._sweep_of_counts = cache(self._new_sweep_of_counts)

    def _waits_for(self, row: dict[str, Any]) -> list[str]:
        found: dict[str, None] = {}
        texts = [row["after"]]
        while texts:
            text = texts.pop()
            for name in self._predecessors.resolve(text)[0] if text else []:
                if name not in found and self._is_fixed(name):
                    texts.append(self._rows[name]["after"])
                found[name] = None
        if work := next(filter(self._is_fixed, found), None):
            self.findings.append(Finding("after_fixed_work", name=row["name"], work=work))
        cancelled = [name for name in found if name in self._rows and self._rows[name]["stated_status"] == "cancelled"]
        if cancelled and not row["is_over"]:
            self.findings.append(Finding("after_cancelled", name=row["name"], field="after", value=cancelled[0]))
        return [name for name in found if not self._is_fixed(name)]

    def _is_fixed(self, name: str) -> bool:
        return name in self._rows and self._rows[name]["is_unscheduled"]

    def _own_node(self, row: dict[str, Any]) -> int:
        """The scenario's node size where a pool that it may use states none, and so cannot round it; else 1."""
        pools = (pool for pool in self.pools if pool.gpu == row["gpu"] and row["stated_pool"] in (None, pool.name))
        return 1 if all(pool.states_node_size for pool in pools) else int(row["gpus_per_node"] or 1)

    def _request(self, row: dict[str, Any]) -> Request:
        after = self._waits_for(row)
        invalid = [name for name in after if name not in self._rows]
        blocked = Finding("after_invalid", name=row["name"], other=invalid[0]) if invalid else None
        if row["gpu_count"] is None:
            blocked = Finding("no_gpu_count", name=row["name"])
        stated_node = row["stated_gpus_per_node"]
        return Request(
            name=row["name"],
            team=row["team"],
            priority=row["priority"] and int(row["priority"]),
            runs=int(row["places"]),
            gpu=row["gpu"],
            **self._size(row),
            pool=row["stated_pool"],
            earliest_day=row["earliest_day"] or 0.0,
            deadline_days=row["deadline_days"],
            after=tuple(name for name in after if name in self._rows),
            gpus_per_node=int(stated_node) if stated_node else None,
            blocked=blocked,
        )

    def _size(self, row: dict[str, Any]) -> dict[str, Any]:
        node = self._own_node(row)
        return {"gpu_count": -(-int(row["gpu_count"] or 1) // node) * node, "elapsed_days": row["elapsed_days"] or 0.0}

    def _new_sweep_of_counts(self, gpu_counts: tuple[float, ...]) -> SweepCalculation:
        sweep = Sweep(over={GPU_COUNT: gpu_counts}, where=_IS_RUNNABLE, show=(ELAPSED_DAYS,))
        return SweepCalculation(self._results.program, sweep)

    def resize(self, name: str, gpu_counts: Sequence[int]) -> list[float | None]:
        row = self._rows[name]
        if row["has_fixed_size"]:
            return [None] * len(gpu_counts)
        sweep = self._sweep_of_counts(tuple(map(float, gpu_counts)))
        days, node = dict(self._swept(row, sweep).rows()), self._own_node(row)
        return [None if count % node else days.get(count) for count in gpu_counts]

    def relocate(self, request: Request, pool: Pool) -> Request | None:
        row, is_same_gpu = self._rows[request.name], pool.gpu == request.gpu
        sweep = Sweep(
            over={POOL.typed: (pool.name,), GPU.typed: (pool.gpu,)},
            where=_IS_RUNNABLE if is_same_gpu else _IS_RUNNABLE & missing(PEAK_TFLOPS.typed),
            show=_IN_OTHER_POOL,
        )
        for figures in self._swept(row, SweepCalculation(self._results.program, sweep)).to_dicts():
            # A measured speed or a typed length says nothing of another GPU.
            if figures["elapsed_days"] != row["elapsed_days"] or figures["peak_tflops"] == row["peak_tflops"]:
                moved = row | figures | {"gpu": pool.gpu, "stated_pool": pool.name}
                request = replace(request, pool=pool.name, gpu=pool.gpu, **self._size(moved))
                return self._binding.charged(request, moved, self.pools) if self._binding else request
        return None

    def _swept(self, row: dict[str, Any], sweep: SweepCalculation) -> pl.DataFrame:
        return sweep.run(self._results.rows(pl.Series("position", [row["position"]], pl.UInt32), [], sweep.needs))
