"""The best options for each workload, in the roles that model/ranking.py declares."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.tree import Node, Type, when
from trainbudget_batch.model.display import capitalised, counted, rounded, show
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.gpus.hardware import IS_FP8
from trainbudget_batch.model.money import costs, storage
from trainbudget_batch.model.ranking import IS_ELIGIBLE, IS_FREE, IS_OPTION, ROLES, WORKLOAD, Role
from trainbudget_batch.model.speed import compute, intervals
from trainbudget_batch.model.time.lost_time import ELAPSED_DAYS
from trainbudget_batch.model.work import loss, workload
from trainbudget_batch.model.work.progress import MEETS_DEADLINE

if TYPE_CHECKING:
    from trainbudget_batch.results.batch import Results

Row = dict[str, Any]
WORKLOADS_SHOWN, _WORKLOADS_COUNTED = 12, 200_000
_DIGITS = 12
_SIZES = (workload.PARAMETERS_B, workload.ACTIVE_PARAMETERS_B, workload.TOKENS_B)
_OUTLAY = (storage.TOTAL_COST, *intervals.INTERVALS[storage.TOTAL_COST], costs.TOTAL_GPU_HOURS)
PICKED = (*_OUTLAY, ELAPSED_DAYS, MEETS_DEADLINE, *_SIZES, loss.PREDICTED_LOSS, loss.LIFETIME_FLOPS)
NO_PICK = "No option fits in memory, or has a total cost."
_FP8 = "is FP8 at the MFU of a bf16 option, so it is credited with twice the speed."
_FREE = "An option at a price of 0 is not ranked by cost, since that leaves out what its hardware costs."


@dataclass
class BestOptions:
    picks: list[Row]
    """Each has the fields PICKED, its `workload` in words, and the `roles` that it wins."""
    notes: list[str]
    workload_count: int = 0
    """Of those that have a choice among options."""

    @property
    def positions(self) -> list[int]:
        return [pick["position"] for pick in self.picks]


def open_roles(results: "Results", program: Program) -> list[Role]:
    return [role for role in ROLES if not results.plan and program.can_hold(role.where)]


def workload_keys(results: "Results") -> dict[Input, Node]:
    """An assumed speed that is an axis is no option to choose, so each of its values is a workload of its own."""
    speeds = {each: each.typed for each in compute.SPEED.members if _is_an_axis(each, results)}
    return {f: key for f, key in (WORKLOAD | speeds).items() if f is workload.TOKENS_B or results.program.applies(key)}


def _is_an_axis(speed: Input, results: "Results") -> bool:
    """In a written workbook the grid is gone, and it shows only in that each row is there at another speed too."""
    grid, column = results.checked.grid, speed.typed.name
    if column not in grid.axis_of:
        return False
    axis = grid.axes[grid.axis_of[column]]
    if axis.ranged:
        return axis.size > 1
    others = [each for each in axis.listed.columns if each.startswith("typed.") and each != column]
    varies = pl.col(column).n_unique() > 1
    # Most long lists fail at their first row, which is far quicker to test than every group.
    like_first = axis.listed.filter(True, *(pl.col(each).eq_missing(pl.col(each).first()) for each in others))
    always_varies = (varies.over(others) if others else varies).all()
    return all(rows.select(always_varies).item() for rows in (like_first, axis.listed))


def best_options(results: "Results") -> BestOptions:
    if results.count < 2 or not (roles := open_roles(results, results.program)):
        return BestOptions([], [])
    fields = workload_keys(results)
    keys = {f"work.{field.name}": key for field, key in fields.items()}
    sizes = pl.DataFrame()
    for chunk in _options(results, keys | {"free": IS_FREE}):
        more = chunk.select(*keys, pl.col("free").cast(pl.Int64), options=pl.lit(1, pl.Int64))
        sizes = pl.concat([sizes, more]).group_by(list(keys), maintain_order=True).sum().head(_WORKLOADS_COUNTED)
    contested = sizes.filter(pl.col("options") > 1)
    shown = contested.head(WORKLOADS_SHOWN).with_row_index("workload")
    picks = _picks(results, roles, keys, shown) if shown.height else {}
    best = BestOptions([], [], contested.height)
    for row in shown.iter_rows(named=True):
        own = picks.get(row["workload"], [])
        meets = {pick[MEETS_DEADLINE.name] for pick in own}
        remarks = {NO_PICK: not own, "No option meets its deadline.": meets - {None} == {False}}
        remarks[_FREE] = 0 < row["free"] < row["options"]
        label = _label({field: row[key] for field, key in zip(fields, keys, strict=True)}, results.currency)
        best.picks += [pick | {"workload": label} for pick in own]
        best.notes += [f"{capitalised(label)}: {remark}" for remark in filter(remarks.get, remarks)]
    best.notes += [f"“{pick['name']}” {_FP8}" for pick in best.picks if pick["assumes_speedup"]]
    if unshown := contested.height - shown.height:
        best.notes.append(
            f"{counted(unshown, 'more workload is', 'more workloads are')} not shown. Select one with --where."
        )
    return best


def _options(results: "Results", wanted: dict[str, Node]) -> Iterator[pl.DataFrame]:
    """Figures that differ only by floating-point rounding count as equal."""
    numbers = pl.col(name for name, node in wanted.items() if node.type is Type.NUMBER)
    for chunk in results.chunks(wanted | {"is_option": IS_OPTION}, "Ranking", named=False):
        yield chunk.filter("is_option").with_columns(numbers.round_sig_figs(_DIGITS))


def _picks(results: "Results", roles: list[Role], keys: dict[str, Node], shown: pl.DataFrame) -> dict[int, list[Row]]:
    """The winners of each chunk compete again."""
    names = {node: f"rank.{at}" for at, node in enumerate(n for role in roles for n in (role.where, *role.least))}
    wanted = {name: node for node, name in names.items()} | keys
    wanted |= {"is_eligible": IS_ELIGIBLE, "fp8": IS_FP8, "mfu": when(~compute.IS_AUTO, compute.MFU_PERCENT)}

    def winners(rows: pl.DataFrame, role: Role) -> pl.DataFrame:
        ranked = rows.filter("is_eligible", names[role.where])
        ranked = ranked.sort(*(names[key] for key in role.least), "position", nulls_last=True)
        return ranked.unique("workload", keep="first")

    finalists, bf16_mfus = [], set[tuple[Any, ...]]()
    for chunk in _options(results, wanted):
        rows = chunk.join(shown, on=list(keys), nulls_equal=True)
        finalists += [winners(rows, role) for role in roles]
        if results.overview.counts["fp8"]:
            bf16_mfus.update(rows.filter(~pl.col("fp8")).select("workload", "mfu").drop_nulls().rows())
    final, titles = pl.concat(finalists), dict[tuple[int, int, bool], list[str]]()
    for role in roles:
        for at, position, is_fp8, mfu in winners(final, role).select("workload", "position", "fp8", "mfu").rows():
            if not any(role.instead_of in won for key, won in titles.items() if key[0] == at):
                titles.setdefault((at, position, is_fp8 and (at, mfu) in bf16_mfus), []).append(role.name)
    picks: dict[int, list[Row]] = {}
    figures = results.rows([position for _, position, _ in titles], PICKED).to_dicts()
    for ((at, _, assumes_speedup), won), row in zip(titles.items(), figures, strict=True):
        picks.setdefault(at, []).append(row | {"roles": won, "assumes_speedup": assumes_speedup})
    return picks


def _label(work: dict[Input, Any], currency: str) -> str:
    given = {field: value for field, value in work.items() if value is not None}
    texts = {
        f: rounded(value, f.display, currency) if f.display.is_money else show(value) for f, value in given.items()
    }
    total, active, tokens = (texts.pop(each, None) for each in _SIZES)
    size = " of ".join(filter(None, [active and f"{active}B active", total and f"{total}B"]))
    others = ["at " * (field in compute.SPEED.members) + field.naming.format(text) for field, text in texts.items()]
    return ", ".join([f"{size} on {tokens}B tokens", *others] if tokens else others)
