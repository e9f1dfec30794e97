"""The answer: the range of the selected scenarios, and the best options for each workload."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from trainbudget_batch.formula.tree import Node, first_of
from trainbudget_batch.model import (
    compute,
    costs,
    deadlines,
    energy,
    hardware,
    intervals,
    lost_time,
    memory,
    storage,
    workload,
)
from trainbudget_batch.model.display import Display, counted, show
from trainbudget_batch.model.fields import Input, Result
from trainbudget_batch.results.batch import Results

Row = dict[str, Any]
RANGED = (storage.TOTAL_COST, lost_time.ELAPSED_DAYS, costs.TOTAL_GPU_HOURS)
_WORK = (workload.PARAMETERS_B, workload.ACTIVE_PARAMETERS_B, workload.TOKENS_B, workload.RUNS)
_HOPES = (compute.MFU_PERCENT, compute.TOKENS_PER_SECOND_PER_GPU)
_WORKLOADS_SHOWN = 12
_WORKLOADS_TRACKED = 200_000
_DIGITS = 12
_ON_TIME = " on time"
_ADVICE = (
    compute.MFU_PERCENT,
    intervals.TYPICAL_MFU_PERCENT,
    intervals.TYPICAL_TOTAL_COST,
    intervals.TYPICAL_TOTAL_GPU_HOURS,
)
_PICKED = (*RANGED, *_ADVICE, intervals.TOTAL_COST_LOW, intervals.TOTAL_COST_HIGH, deadlines.MEETS_DEADLINE)


@dataclass(frozen=True)
class Pick:
    roles: tuple[str, ...]
    row: Row
    hopes_on_fp8: bool
    """It is in FP8 at the MFU of a bf16 option, and so is credited with twice the speed."""

    @property
    def best_at(self) -> str:
        # The cheapest of all is the cheapest on time too, if it is on time.
        roles = [role for role in self.roles if role.removesuffix(_ON_TIME) not in set(self.roles) - {role}]
        text = " and ".join(roles)
        return text[0].upper() + text[1:] + (", and on time" if len(roles) < len(self.roles) else "")


@dataclass(frozen=True)
class Workload:
    label: str
    options: int
    picks: list[Pick]
    remark: str | None


@dataclass(frozen=True)
class Overview:
    ranges: dict[Result, tuple[float, float]]
    workloads: list[Workload]
    """The first that have a choice among options."""
    more_workloads: int
    hopeful_count: int
    """Scenarios whose own MFU is above the forecast's interval."""
    most_hopeful: Row | None
    counts: dict[str, int]
    """Scenarios that are `fp8`, `auto`, `at_tdp`, `too_large` for memory, or `late`."""


def overview(results: Results) -> Overview:
    ranks = results.kind == "alternatives"
    hopes = [each for each in _HOPES if ranks and _is_an_axis(each, results)]
    keys = [field.name for field in _WORK] + [each.typed.name for each in hopes]
    flags: dict[str, Node] = {
        "fp8": hardware.IS_FP8 & workload.HAS_MODEL,
        "auto": compute.IS_AUTO & workload.HAS_MODEL,
        "at_tdp": energy.POWER_W.says_keyword,
        "too_large": memory.FITS_IN_MEMORY.equals(False),
        "late": deadlines.MEETS_DEADLINE.equals(False),
    }
    extra = first_of(
        intervals.TYPICAL_TOTAL_COST - storage.TOTAL_COST, intervals.TYPICAL_TOTAL_GPU_HOURS - costs.TOTAL_GPU_HOURS
    )
    wanted = {field.name: field for field in (*RANGED, *_WORK, deadlines.MEETS_DEADLINE, compute.MFU_PERCENT)}
    figures, hopeful, candidates, sizes, bf16_mfus = [], [], None, None, None
    for chunk in results.chunks(
        {**wanted, **flags, "extra": extra, **{each.typed.name: each.typed for each in hopes}}, "Ranking", named=False
    ):
        figures.append(_figures(chunk, list(flags)))
        hopeful.append(
            chunk.select("position", "extra").drop_nulls().sort("extra", descending=True, maintain_order=True).head(1)
        )
        if ranks:
            chunk = chunk.drop_nulls(workload.TOKENS_B.name).with_columns(
                pl.col(*keys, *(f.name for f in RANGED)).round_sig_figs(_DIGITS)
            )
            sizes = _with(sizes, chunk.select(*keys, options=pl.lit(1, pl.Int64)))
            sizes = sizes.group_by(keys, maintain_order=True).sum().head(_WORKLOADS_TRACKED)
            tracked = (
                chunk.join(sizes, on=keys, how="semi", nulls_equal=True)
                if sizes.height == _WORKLOADS_TRACKED
                else chunk
            )
            options = _with(candidates, tracked.filter(~pl.col("too_large").fill_null(False)))
            candidates = pl.concat(_best(options, keys).values()).unique("position")
            if results.program.can_hold(flags["fp8"]):
                in_bf16 = tracked.filter(~pl.col("fp8"), ~pl.col("auto")).select(*keys, compute.MFU_PERCENT.name)
                bf16_mfus = _with(bf16_mfus, in_bf16).unique()

    whole = pl.concat(figures)
    ranges = {field: (whole[f"min.{field.name}"].min(), whole[f"max.{field.name}"].max()) for field in RANGED}
    worst = pl.concat(hopeful).sort("extra", descending=True, maintain_order=True).head(1)
    contested = sizes.filter(pl.col("options") > 1) if sizes is not None else pl.DataFrame()
    shown = contested.head(_WORKLOADS_SHOWN)
    return Overview(
        ranges={
            field: (low, high)
            for field, (low, high) in ranges.items()
            if isinstance(low, float) and isinstance(high, float)
        },
        workloads=_workloads(results, shown, candidates, bf16_mfus, keys)
        if candidates is not None and shown.height
        else [],
        more_workloads=contested.height - shown.height,
        hopeful_count=int(whole["hopeful"].sum()),
        most_hopeful=next(results.rows(worst["position"], _PICKED).iter_rows(named=True), None),
        counts={name: int(whole[name].sum()) for name in flags},
    )


def _with(held: pl.DataFrame | None, more: pl.DataFrame) -> pl.DataFrame:
    return more if held is None else pl.concat([held, more])


def _figures(chunk: pl.DataFrame, flags: list[str]) -> pl.DataFrame:
    ranged = pl.col(field.name for field in RANGED)
    return chunk.select(
        ranged.min().name.prefix("min."),
        ranged.max().name.prefix("max."),
        pl.col(flags).sum(),
        hopeful=pl.col("extra").count(),
    )


def _is_an_axis(hope: Input, results: Results) -> bool:
    """In a written workbook the grid is gone, and it shows only in that each row has a twin at another MFU."""
    checked, mfu = results.checked, hope.typed.name
    if mfu not in checked.grid.axis_of:
        return False
    axis = checked.grid.axes[checked.grid.axis_of[mfu]]
    if axis.ranged:
        return axis.size > 1
    others = [c for c in axis.listed.columns if c.startswith("typed.") and c != mfu]
    varies = pl.col(mfu).n_unique() > 1
    return bool(axis.listed.select((varies.over(others) if others else varies).all()).item())


def _best(options: pl.DataFrame, keys: list[str]) -> dict[str, pl.DataFrame]:
    """The winner of each role in each workload. A tie on cost goes to the faster."""
    cost, days, hours = (field.name for field in RANGED)
    has_cost = options[cost].is_not_null().any()
    cheapest = "cheapest" if has_cost else "fewest GPU-hours"
    by_cost = options.sort(cost if has_cost else hours, days, "position", nulls_last=True).drop_nulls(
        cost if has_cost else hours
    )
    ranked = {
        cheapest: by_cost,
        cheapest + _ON_TIME: by_cost.filter(deadlines.MEETS_DEADLINE.name),
        "fastest": options.drop_nulls(days).sort(days, cost, hours, "position", nulls_last=True),
    }
    return {role: frame.unique(keys, keep="first") for role, frame in ranked.items()}


def _workloads(
    results: Results, sizes: pl.DataFrame, candidates: pl.DataFrame, bf16_mfus: pl.DataFrame | None, keys: list[str]
) -> list[Workload]:
    candidates = candidates.join(sizes, on=keys, how="semi", nulls_equal=True)
    best = _best(candidates, keys)
    rows = {row["position"]: row for row in results.rows(candidates["position"], _PICKED).iter_rows(named=True)}
    hoping: set[int] = set()
    if bf16_mfus is not None:
        in_fp8 = candidates.filter("fp8", ~pl.col("auto"))
        hoping = set(in_fp8.join(bf16_mfus, on=bf16_mfus.columns, how="semi", nulls_equal=True)["position"])
    workloads = []
    for size in sizes.iter_rows(named=True):
        roles: dict[int, tuple[str, ...]] = {}
        for role, winners in best.items():
            for position in winners.filter(pl.col(key).eq_missing(size[key]) for key in keys)["position"]:
                roles[position] = (*roles.get(position, ()), role)
        picks = [Pick(its, rows[position], position in hoping) for position, its in roles.items()]
        meets = {pick.row[deadlines.MEETS_DEADLINE.name] for pick in picks}
        remark = "No option meets its deadline." if False in meets and True not in meets else None
        remark = remark if picks else "No option fits in memory, or has a total cost."
        workloads.append(Workload(_label(size), size["options"], picks, remark))
    return workloads


def _label(work: Row) -> str:
    total, active, tokens = (show(work[field.name], Display.EXACT) for field in _WORK[:3])
    size = f"{total}B" if work[workload.ACTIVE_PARAMETERS_B.name] is None else f"{active}B active"
    size += f" of {total}B" if "active" in size and work[workload.PARAMETERS_B.name] is not None else ""
    runs = f", {counted(work[workload.RUNS.name], 'run')}" if work[workload.RUNS.name] > 1 else ""
    mfu = "".join(
        f", at {each.naming.format(show(work[each.typed.name]))}" for each in _HOPES if work.get(each.typed.name)
    )
    return f"{size} on {tokens}B tokens{runs}{mfu}"
