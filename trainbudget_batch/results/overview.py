"""The answer: the range of the selected scenarios, and the best options for each workload."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.tree import Node, Type, first_of, given, when
from trainbudget_batch.model.display import Display, show
from trainbudget_batch.model.fields import Field, Input, Result
from trainbudget_batch.model.gpus import energy, hardware
from trainbudget_batch.model.money import costs, storage
from trainbudget_batch.model.ranking import IS_ELIGIBLE, IS_FREE, IS_OPTION, ON_TIME, ROLES, WORKLOAD, Role
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.model.sizing import memory
from trainbudget_batch.model.speed import compute, intervals
from trainbudget_batch.model.time import lost_time
from trainbudget_batch.model.work import loss, workload
from trainbudget_batch.model.work.methods import NEEDS_OWN_SPEED
from trainbudget_batch.model.work.progress import MEETS_DEADLINE
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.setbacks import setbacks

Row = dict[str, Any]
RANGED = (storage.TOTAL_COST, lost_time.ELAPSED_DAYS, costs.TOTAL_GPU_HOURS)
_ASSUMED_SPEEDS = compute.SPEED.members
WORKLOADS_SHOWN = 12
_WORKLOADS_TRACKED = 200_000
_DIGITS = 12
_ADVICE = (
    compute.MFU_PERCENT,
    intervals.TYPICAL_MFU_PERCENT,
    intervals.TYPICAL_TOTAL_COST,
    intervals.TYPICAL_TOTAL_GPU_HOURS,
)
PICKED = (
    *RANGED, *_ADVICE, intervals.TOTAL_COST_LOW, intervals.TOTAL_COST_HIGH, MEETS_DEADLINE,
    workload.PARAMETERS_B, workload.TOKENS_B, *dict.fromkeys(role.measure for role in ROLES if role.measure),
)  # fmt: skip
FLAGS: dict[str, Node] = {
    "has_model": workload.HAS_MODEL,
    "fp8": hardware.IS_FP8 & workload.HAS_MODEL,
    "auto_sampling": compute.IS_AUTO & NEEDS_OWN_SPEED,
    "auto": compute.IS_AUTO & workload.HAS_MODEL,
    "at_tdp": energy.POWER_W.says_keyword,
    "too_large": memory.FITS_IN_MEMORY.equals(False),
    "late": MEETS_DEADLINE.equals(False),
    "published_law": given(loss.PREDICTED_LOSS) & loss.IS_PUBLISHED_LAW,
}
REMARKS = {
    "no_pick": "No option fits in memory, or has a total cost.",
    "all_late": "No option meets its deadline.",
    "some_free": "An option at a price of 0 is not ranked by cost, since that leaves out what its hardware costs.",
}


@dataclass(frozen=True)
class Pick:
    roles: tuple[str, ...]
    row: Row
    assumes_fp8_speedup: bool
    """It is in FP8 at the MFU of a bf16 option, and so is credited with twice the speed."""

    @property
    def best_at(self) -> str:
        # The cheapest of all is the cheapest on time too, if it is on time.
        roles = [role for role in self.roles if role.removesuffix(ON_TIME) not in set(self.roles) - {role}]
        text = " and ".join(roles)
        return text[0].upper() + text[1:] + (", and on time" if len(roles) < len(self.roles) else "")

    @property
    def figures(self) -> str:
        """What it is best at, where that is not its cost or its time."""
        measures = {role.measure: None for role in ROLES if role.name in self.roles and role.measure}
        texts = [f"{field.label.lower()} {show(self.row[field.name], field.display)}" for field in measures]
        return (
            ", ".join([f"{show(self.row[workload.TOKENS_B.name])}B tokens", *texts]).replace("flops", "FLOPs")
            if texts
            else ""
        )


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
    optimistic_count: int
    """Scenarios whose own MFU is above the forecast's interval."""
    most_optimistic: Row | None
    counts: dict[str, int]
    """How many scenarios have each of the FLAGS."""
    workload_keys: dict[Input, Node]
    setbacks: list[str]


def _workload_keys(results: Results) -> dict[Input, Node]:
    """An assumed speed that is an axis is no option to choose, so each of its values is a workload of its own."""
    speeds = {each: each.typed for each in _ASSUMED_SPEEDS if _is_an_axis(each, results)}
    always = workload.TOKENS_B
    return {f: key for f, key in (WORKLOAD | speeds).items() if f is always or results.program.applies(key)}


def open_roles(results: Results, program: Program) -> list[Role]:
    return [role for role in ROLES if results.kind == "alternatives" and program.can_hold(role.where)]


def overview(results: Results) -> Overview:
    roles, workload_keys = open_roles(results, results.program), _workload_keys(results)
    work = {f"work.{field.name}": key for field, key in workload_keys.items()} if roles else {}
    keys = list(work)
    names = {node: f"rank.{at}" for at, node in enumerate(n for role in roles for n in (role.where, *role.least))}
    ranking = {"is_option": IS_OPTION, "is_eligible": IS_ELIGIBLE, "is_free": IS_FREE, **work}
    ranking |= {name: node for node, name in names.items()} | {"mfu": compute.MFU_PERCENT}
    rounded = pl.col(name for name, node in ranking.items() if node.type is Type.NUMBER).round_sig_figs(_DIGITS)
    more_hours = intervals.TYPICAL_TOTAL_GPU_HOURS - costs.TOTAL_GPU_HOURS
    extra = when(intervals.OUT_OF_REACH, first_of(intervals.TYPICAL_TOTAL_COST - storage.TOTAL_COST, more_hours))
    wanted = {**{field.name: field for field in RANGED}, **FLAGS, "extra": extra, **(ranking if roles else {})}
    figures, optimistic, candidates, sizes, bf16_mfus = [], [], None, None, None
    for chunk in results.chunks(wanted, "Ranking", named=False):
        figures.append(_figures(chunk, list(FLAGS)))
        optimistic.append(
            chunk.select("position", "extra").drop_nulls().sort("extra", descending=True, maintain_order=True).head(1)
        )
        if roles:
            chunk = chunk.filter("is_option").with_columns(rounded)
            sizes = _with(
                sizes, chunk.select(*keys, options=pl.lit(1, pl.Int64), free=pl.col("is_free").cast(pl.Int64))
            )
            sizes = sizes.group_by(keys, maintain_order=True).sum().head(_WORKLOADS_TRACKED)
            tracked = (
                chunk.join(sizes, on=keys, how="semi", nulls_equal=True)
                if sizes.height == _WORKLOADS_TRACKED
                else chunk
            )
            # The last chunk is ranked below, and only in the workloads that are shown.
            if candidates is not None:
                candidates = pl.concat(_best(candidates, keys, roles, names).values()).unique("position")
            candidates = _with(candidates, tracked.filter("is_eligible"))
            if results.program.can_hold(FLAGS["fp8"]):
                bf16_mfus = _with(
                    bf16_mfus, tracked.filter(~pl.col("fp8"), ~pl.col("auto")).select(*keys, "mfu")
                ).unique()

    whole = pl.concat(figures)
    ranges = {field: (whole[f"min.{field.name}"].min(), whole[f"max.{field.name}"].max()) for field in RANGED}
    worst = pl.concat(optimistic).sort("extra", descending=True, maintain_order=True).head(1)
    contested = sizes.filter(pl.col("options") > 1) if sizes is not None else pl.DataFrame()
    shown = contested.head(WORKLOADS_SHOWN)
    workloads = []
    if candidates is not None and shown.height:
        best = _best(candidates.join(shown, on=keys, how="semi", nulls_equal=True), keys, roles, names)
        workloads = _workloads(results, shown, best, bf16_mfus)
    return Overview(
        ranges={
            field: (low, high)
            for field, (low, high) in ranges.items()
            if isinstance(low, float) and isinstance(high, float)
        },
        workloads=workloads,
        more_workloads=contested.height - shown.height,
        optimistic_count=int(whole["optimistic"].sum()),
        most_optimistic=next(results.rows(worst["position"], PICKED).iter_rows(named=True), None),
        counts={name: int(whole[name].sum()) for name in FLAGS},
        workload_keys=workload_keys,
        setbacks=setbacks(results),
    )


def _with(held: pl.DataFrame | None, more: pl.DataFrame) -> pl.DataFrame:
    return more if held is None else pl.concat([held, more])


def _figures(chunk: pl.DataFrame, flags: list[str]) -> pl.DataFrame:
    ranged = pl.col(field.name for field in RANGED)
    return chunk.select(
        ranged.min().name.prefix("min."),
        ranged.max().name.prefix("max."),
        pl.col(flags).sum(),
        optimistic=pl.col("extra").count(),
    )


def _is_an_axis(speed: Input, results: Results) -> bool:
    """In a written workbook the grid is gone, and it shows only in that each row is there at another MFU too."""
    checked, mfu = results.checked, speed.typed.name
    if mfu not in checked.grid.axis_of:
        return False
    axis = checked.grid.axes[checked.grid.axis_of[mfu]]
    if axis.ranged:
        return axis.size > 1
    others = [c for c in axis.listed.columns if c.startswith("typed.") and c != mfu]
    varies = pl.col(mfu).n_unique() > 1
    # Most long lists fail at their first row, which is far quicker to test than every group.
    like_first = axis.listed.filter(True, *(pl.col(each).eq_missing(pl.col(each).first()) for each in others))
    return all(
        rows.select((varies.over(others) if others else varies).all()).item() for rows in (like_first, axis.listed)
    )


def _best(options: pl.DataFrame, keys: list[str], roles: list[Role], names: dict[Node, str]) -> dict[str, pl.DataFrame]:
    """The winner of each role in each workload."""
    best: dict[str, pl.DataFrame] = {}
    for role in roles:
        ranked = options.filter(names[role.where]).sort(
            *(names[key] for key in role.least), "position", nulls_last=True
        )
        best[role.name] = ranked.unique(keys, keep="first")
        if role.instead_of in best:
            best[role.name] = best[role.name].join(best[role.instead_of], on=keys, how="anti", nulls_equal=True)
    return best


def _workloads(
    results: Results, sizes: pl.DataFrame, best: dict[str, pl.DataFrame], bf16_mfus: pl.DataFrame | None
) -> list[Workload]:
    winners = pl.concat(best.values()).unique("position")
    rows = {row["position"]: row for row in results.rows(winners["position"], PICKED).iter_rows(named=True)}
    hoping: set[int] = set()
    if bf16_mfus is not None:
        in_fp8 = winners.filter("fp8", ~pl.col("auto"))
        hoping = set(in_fp8.join(bf16_mfus, on=bf16_mfus.columns, how="semi", nulls_equal=True)["position"])
    workloads = []
    for size in sizes.iter_rows(named=True):
        work = {key: value for key, value in size.items() if key.startswith("work.")}
        roles: dict[int, tuple[str, ...]] = {}
        for role, frame in best.items():
            for position in frame.filter(pl.col(key).eq_missing(value) for key, value in work.items())["position"]:
                roles[position] = (*roles.get(position, ()), role)
        picks = [Pick(its, rows[position], position in hoping) for position, its in roles.items()]
        meets = {pick.row[MEETS_DEADLINE.name] for pick in picks}
        holds = {
            "no_pick": not picks,
            "all_late": False in meets and True not in meets,
            "some_free": 0 < size["free"] < size["options"],
        }
        remark = " ".join(text for case, text in REMARKS.items() if holds[case]) or None
        values = {FIELDS[key.removeprefix("work.")]: value for key, value in work.items() if value is not None}
        workloads.append(Workload(_label(values, results.currency), size["options"], picks, remark))
    return workloads


def _label(work: dict[Field, Any], currency: str) -> str:
    texts = {
        field: show(value, field.display if field.display.is_money else Display.EXACT, currency)
        for field, value in work.items()
    }
    total, active, tokens = (
        texts.pop(each, None) for each in (workload.PARAMETERS_B, workload.ACTIVE_PARAMETERS_B, workload.TOKENS_B)
    )
    size = " of ".join(filter(None, [active and f"{active}B active", total and f"{total}B"]))
    others = [
        ("at " if field in _ASSUMED_SPEEDS else "") + field.naming.format(text)
        for field, text in texts.items()
        if isinstance(field, Input)
    ]
    label = ", ".join([f"{size} on {tokens}B tokens", *others] if tokens else others)
    return label[0].upper() + label[1:]
