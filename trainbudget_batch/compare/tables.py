"""What changed in a file's other tables, and which of those changes a scenario's figures may rest on."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.tree import Value
from trainbudget_batch.model.display import show
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.model.gpus.hardware import GPU_OF_ALL_POOLS
from trainbudget_batch.model.money import pools
from trainbudget_batch.model.speed.forecast import HISTORY_FACTS
from trainbudget_batch.model.tables import START, TABLES, USAGE
from trainbudget_batch.model.time.months import START_DATE
from trainbudget_batch.model.work.workload import NAME
from trainbudget_batch.results.batch import Results

Row = dict[Field, Value]
HISTORY, SETTINGS = "history", "settings"
_SIZES = (pools.GPUS.name, pools.NODES.name)
_REMARKS = ("note", "source", "as_of")
_MADE_FROM = {
    "largest_pools": "pools",
    GPU_OF_ALL_POOLS.name: "pools",
    START_DATE.name: START.name,
    **{fact.name: HISTORY for fact in HISTORY_FACTS},
}
"""The tables and constants that are worked out from something else, and so change with it."""


@dataclass(frozen=True)
class RowChange:
    """A row of a table that was edited, added or removed. It has the cells that are filled, and the table's results."""

    table: str
    name: str
    """Its key, or with no key its first two cells."""
    old: Row
    new: Row

    @property
    def status(self) -> str:
        return "changed" if self.old and self.new else "added" if self.new else "removed"

    @property
    def ends(self) -> dict[Field, tuple[Value, Value]]:
        """The old and the new value of whatever differs."""
        both = {field: (self.old.get(field), self.new.get(field)) for field in self.new | self.old}
        return {field: (was, now) for field, (was, now) in both.items() if _rounded(was) != _rounded(now)}

    @property
    def was_edited(self) -> bool:
        """False if it only followed another edit, as a pool's automatic size does a rate."""
        typed = (ends for field, ends in self.ends.items() if isinstance(field, Input))
        return any(not all(str(end).startswith("auto (") for end in ends) for ends in typed)


def table_changes(before: Results, after: Results) -> list[RowChange]:
    """Of the tables as they were typed, so that one which only follows from another is not named."""
    changes = []
    olds, news = _tables(before), _tables(after)
    for name, (fields, rows) in news.items():
        if not rows.equals(olds[name][1]):
            fields = [field for field in dict.fromkeys([*fields, *olds[name][0]]) if field.name not in _REMARKS]
            key = [field for field in fields if field.name in (TABLES[name].key if name in TABLES else (NAME.name,))]
            shown = [*fields, *(each for each in (TABLES[name].results if name in TABLES else ()) if each.rank)]
            for was, now in _paired(_rows(olds[name][1], shown), _rows(rows, shown), fields, key):
                cells = [show(value, f.display) for f, value in (now or was).items() if f in (key or fields)]
                changes.append(
                    RowChange(name, ", ".join(cells[: len(key) or 2 * (name not in (SETTINGS, USAGE.name))]), was, now)
                )
    return changes


def _tables(results: Results) -> dict[str, tuple[Sequence[Field], pl.DataFrame]]:
    own, past = results.file.own_tables | {"pools": results.program.tables["pools"]}, results.typed_past_runs
    start = None if own["pools"][START.name].count() else results.program.constants[START_DATE.name]
    history = past.all_rows().rename(lambda name: name.removeprefix("typed.")) if past else pl.DataFrame()
    if results.plan and results.plan.setting.sizes:
        chosen = results.pools.unique("name", keep="first").select("name", chosen_gpus="gpu_count")
        own["pools"] = own["pools"].join(chosen, on="name", how="left", maintain_order="left")
    # Usage has a row for each job and day, and the scenarios show what those change. So only its sum is compared.
    own[USAGE.name] = own[USAGE.name].select(pl.sum("gpu_hours")).filter(pl.col("gpu_hours") > 0)
    return {name: (spec.columns, own[name]) for name, spec in TABLES.items()} | {
        HISTORY: ([NAME, *(past.inputs if past else ())], history),
        SETTINGS: ([START], pl.DataFrame({START.name: [start] if start else []})),
    }


def _rows(table: pl.DataFrame, fields: Sequence[Field]) -> list[Row]:
    rows = []
    for row in table.iter_rows(named=True):
        auto = {name: f"auto ({row.get('chosen_gpus') or 0:,} GPUs)" for name in _SIZES if row.get(name) == 0}
        rows.append({f: auto.get(f.name, row[f.name]) for f in fields if row.get(f.name) is not None})
    return rows


def _paired(olds: list[Row], news: list[Row], fields: list[Field], key: list[Field]) -> Iterator[tuple[Row, Row]]:
    """The rows that differ. With no key, a row's partner differs in one cell, or is the only other one left."""
    near = [key] if key else [[each for each in fields if each is not field] for field in reversed(fields)]
    for columns in (fields, *near):
        waiting: dict[tuple[Value, ...], deque[Row]] = defaultdict(deque)
        for row in olds:
            waiting[tuple(_rounded(row.get(field)) for field in columns)].append(row)
        partners = [(waiting[tuple(_rounded(row.get(field)) for field in columns)], row) for row in news]
        pairs = [(alike.popleft() if alike else None, row) for alike, row in partners]
        yield from ((was, now) for was, now in pairs if was is not None and columns is not fields)
        olds, news = [row for rest in waiting.values() for row in rest], [now for was, now in pairs if was is None]
    if not key and len(olds) == len(news) == 1:
        yield olds.pop(), news.pop()
    yield from (*(({}, row) for row in news), *((row, {}) for row in olds))


def lookup_causes(before: Program, after: Program, edited: Sequence[str]) -> dict[str, list[str]]:
    """The tables and constants that formulas read and that differ, under the name of what was edited."""
    differing = [name for name in {**before.tables, **after.tables} if _content(before, name) != _content(after, name)]
    differing += [name for name in _MADE_FROM if before.constants.get(name) != after.constants.get(name)]
    # A table that differs and was not edited follows another, as a pool's price does the price book or a rate.
    sources = sorted(TABLES.keys() & edited, key=lambda name: (name not in after.tables, not TABLES[name].key, name))
    sources = [START.name] * (START_DATE.name in differing and SETTINGS in edited) + sources
    causes: dict[str, list[str]] = {}
    for name in differing:
        cause = _MADE_FROM.get(name, name)
        cause = sources[0] if sources and cause in TABLES and cause not in edited else cause
        causes.setdefault(cause, []).append(name)
    return causes


def _content(program: Program, name: str) -> list[str]:
    """A table's rows as text to compare, without their order or their remarks."""
    rows = program.tables.get(name, pl.DataFrame()).drop(_REMARKS, strict=False).rows()
    return sorted(repr(list(map(_rounded, row))) for row in rows)


def _rounded(value: Value) -> Value:
    return float(f"{value:.10g}") if isinstance(value, float) else value
