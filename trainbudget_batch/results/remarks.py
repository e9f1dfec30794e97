"""What a reader must be told beside the figures. Every output says it in the same words."""

from collections.abc import Callable

import polars as pl

from trainbudget_batch import problems
from trainbudget_batch.formula.tree import Value, any_of, given
from trainbudget_batch.model.display import Display, counted, listed, show
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.gpus import energy, hardware
from trainbudget_batch.model.money import costs, storage
from trainbudget_batch.model.registry import is_given
from trainbudget_batch.model.sizing.peak_memory import PEAK_MEMORY_GB
from trainbudget_batch.model.speed import compute, forecast, intervals
from trainbudget_batch.model.speed.scaling import MEASURED_GPU_COUNT
from trainbudget_batch.model.speed.unknown import FORECAST_GPU_HOURS
from trainbudget_batch.model.time import lost_time
from trainbudget_batch.model.work import workload
from trainbudget_batch.model.work.methods import NEEDS_OWN_SPEED
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.overview import Overview, Row
from trainbudget_batch.results.setbacks import NAMED, scenarios_where

PUBLISHED_LAW = (
    "A published scaling law only ranks options: it missed other labs' losses by 7 to 20 %, since data and "
    "tokenizers differ."
)
FP8_CAVEAT = "FP8 at the MFU of a bf16 option, so it is credited with twice the speed"
_LEFT_OUT: dict[str, tuple[Input, ...]] = {
    "data preparation and evaluation": (workload.FIXED_GPU_HOURS, workload.DURATION_DAYS),
    "failed runs": (costs.CONTINGENCY_PERCENT,),
    "time lost to restarts": (lost_time.LOST_TIME_PERCENT, lost_time.FAILURE_GPU_HOURS),
    "storage": (storage.STORAGE_GB,),
    "egress": (storage.EGRESS_GB,),
    "host power": (energy.HOST_POWER_W,),
    "cooling": (energy.PUE,),
    "staff": (),
    "taxes": (),
}
_OF_RUNS = ("failed runs", "time lost to restarts")


def noun(results: Results) -> str:
    return "line" if results.plan else "scenario"


def scope(results: Results) -> str:
    """What was planned, and how much of it is shown."""
    size = results.size
    what = (
        f"A plan of {counted(size, 'line')}"
        if results.plan
        else counted(size, "alternative" if size > 1 else "scenario")
    )
    if results.options:
        what = f"A plan under {counted(len(results.options), 'option')}, with {counted(size, 'line')} in all"
    parts = [what]
    if results.invalid_count:
        parts.append(f"{results.invalid_count:,} invalid and left out")
    if results.selection.drops_rows:
        parts.append(f"{results.count:,} selected ({results.selection})")
    elif results.selection:
        parts.append(str(results.selection))
    return "; ".join(parts) + "."


def why_empty(results: Results) -> str | None:
    if results.count:
        return None
    return (
        "The selection keeps no scenario."
        if results.checked.valid_count
        else "No scenario is valid, so there are no figures."
    )


def problem_count(found: pl.DataFrame) -> str:
    counts = [counted(count, kind) for kind in ("error", "warning") if (count := problems.count(found, kind))]
    return " and ".join(counts) or "No problems"


def incomplete(results: Results) -> str | None:
    if results.complete:
        return None
    return f"Incomplete: the totals leave out {counted(results.invalid_count, f'invalid {noun(results)}')}."


def assumptions(results: Results) -> list[str]:
    return [
        f"{each.field.label} {each.value}"
        if isinstance(each.value, str)
        else f"{each.field.label} {show(each.value, each.field.display, results.currency)} {each.field.unit}".rstrip()
        for each in results.checked.assumptions
    ]


def assumed(results: Results) -> str | None:
    values = assumptions(results)
    return (
        f"Assumed, since the file does not say: {', '.join(values)}.{_at_forecast_speed(results)}" if values else None
    )


def _whole(hours: float) -> str:
    return show(round(hours) if hours > 100 else hours)


def _at_forecast_speed(results: Results) -> str:
    """For the first few alternatives with an assumed MFU. A plan's draws say it for a plan."""
    if (
        results.plan
        or results.is_large
        or compute.MFU_PERCENT not in (each.field for each in results.checked.assumptions)
    ):
        return ""
    wanted = {"assumed": compute.GPU_HOURS, "likely": FORECAST_GPU_HOURS}
    rows = results.checked.rows(results.first_positions(100), wanted).drop_nulls().head(NAMED).to_dicts()
    hours = [f"“{row['name']}” {_whole(row['likely'])} GPU-hours, not {_whole(row['assumed'])}" for row in rows]
    return f" The forecast from published runs gives {'; '.join(hours)}." if hours else ""


def cost_or_hours(row: Row, cost: str, hours: str, currency: str) -> str:
    return f"{show(row[hours])} GPU-hours" if row[cost] is None else show(row[cost], Display.MONEY, currency)


Shown = Callable[[Value, Display, str | None], str]


def mfu_advice(row: Row, currency: str, shown: Shown = show) -> str | None:
    """For a scenario whose own MFU is above the forecast's interval."""
    if not row.get(intervals.TYPICAL_TOTAL_GPU_HOURS.name):
        return None
    typical, own = (
        shown(row[each.name], Display.MONEY, currency) for each in (intervals.TYPICAL_TOTAL_COST, storage.TOTAL_COST)
    )
    if typical == own:
        # With no price the costs are equal, so compare the hours. Within one billing block those are equal too.
        hours = (row[each.name] for each in (intervals.TYPICAL_TOTAL_GPU_HOURS, costs.TOTAL_GPU_HOURS))
        typical, own = (f"{shown(each, Display.AMOUNT, None)} GPU-hours" for each in hours)
    slower = show(round(row["mfu_percent"] / row["typical_mfu_percent"], 1))
    outcome = f"the same, but takes {slower} times as long" if typical == own else f"{typical}, not {own}"
    return (
        f"An MFU of {show(row['mfu_percent'])} % is above what nine in ten such runs reach. "
        f"At the typical {show(round(row['typical_mfu_percent'], 1))} %, it comes to {outcome}."
    )


def advice(results: Results, overview: Overview, shown: Shown = show) -> str | None:
    # Prefer advice on a recommended option, since the reader is likely to choose it.
    picked = (pick.row for workload in overview.workloads for pick in workload.picks)
    row = next((row for row in picked if mfu_advice(row, results.currency)), overview.most_optimistic)
    if row is None:
        return None
    others = (
        f" The same holds for {counted(overview.optimistic_count - 1, f'other {noun(results)}')}."
        if overview.optimistic_count > 1
        else ""
    )
    return f"“{row['name']}”: {mfu_advice(row, results.currency, shown)}{others}"


def block_hint(results: Results) -> str | None:
    """Suggests other GPU counts where a billing block makes the cost depend on the count."""
    checked = results.checked
    is_tried = len(checked.grid.axes) > 1 and checked.grid.axis_of.get(hardware.GPU_COUNT.typed.name, 0) > 0
    is_tried |= results.program.can_hold(hardware.GPU_COUNT.says_keyword)
    if results.kind == "plan" or is_tried or not is_given(costs.BILLING_BLOCK_DAYS, results.program):
        return None
    return (
        "A billing block is paid in full, so fewer GPUs that fill it can cost less. "
        "Try gpu_count: auto with a deadline, or a grid over gpu_count."
    )


def left_out(results: Results) -> str:
    """The costs that all scenarios leave out, followed by those that only some leave out."""
    # A line of money alone may be for any cost but those of runs, whatever it is called.
    kinds = scenarios_where(results, {"money": workload.IS_MONEY_ONLY, "model": workload.HAS_MODEL})
    has_money, of_runs = "money" in kinds, _OF_RUNS if "model" in kinds else ()
    items = {item: inputs for item, inputs in _LEFT_OUT.items() if not has_money or item in of_runs}
    lacks = {}
    for item, inputs in items.items():
        covers = [given(each.typed) for each in inputs]
        if lost_time.LOST_TIME_PERCENT in inputs:
            # A forecast of a whole run's MFU has the restarts in it.
            covers.append(compute.IS_AUTO & ~forecast.IS_BENCHMARK & ~NEEDS_OWN_SPEED)
        # A line of fixed hours covers its work for the whole file.
        if workload.FIXED_GPU_HOURS not in inputs and results.program.can_hold(any_of(*covers)):
            lacks[item] = ~any_of(*covers) & ~workload.IS_MONEY_ONLY
    found = scenarios_where(results, lacks)
    groups: dict[str, list[str]] = {}
    for item, some in found.items():
        if some.count < results.count:
            groups.setdefault(str(some), []).append(item)
    everywhere = [
        item
        for item, inputs in items.items()
        if (item in found and found[item].count == results.count)
        or (item not in lacks and not any(is_given(each, results.program) for each in inputs))
    ]
    partly = [f"For {some}, they also leave out {listed(items)}." for some, items in groups.items()]
    everywhere += ["any cost that has no line"] if has_money else []
    return " ".join([f"The figures leave out {listed(everywhere)}.", *partly])


def limits_of_figures(results: Results, overview: Overview) -> list[str]:
    counts = overview.counts
    remarks = [left_out(results)]
    if results.program.applies(MEASURED_GPU_COUNT):
        remarks.append("Past measured_gpu_count, the speed falls by a fixed share for each doubling of the GPUs.")
    elif counts["has_model"]:
        remarks.append("The MFU is held fixed as the GPU count changes, though it tends to fall on larger clusters.")
    if counts["has_model"] and not results.plan:
        remarks.append("20 tokens a parameter is a guide for dense models. It says nothing of quality.")
    remarks += filter(None, [block_hint(results)])
    if counts["published_law"]:
        remarks.append(PUBLISHED_LAW)
    if counts["fp8"]:
        remarks.append(
            "FP8 doubles the peak and not the speed: published H100 runs reach about 20 % of the FP8 peak, "
            "against 37 % in bf16."
        )
    if counts["at_tdp"]:
        remarks.append("Where power is tdp, it is the catalog's board power, so the energy is an upper bound.")
    if counts["auto"]:
        remarks.append("Where the MFU is auto, it is forecast from published runs. Low to high is an 80 % interval.")
    if counts["auto_sampling"]:
        remarks.append(
            "The speed of RL and generation is forecast from vendors' benchmarks, which are best cases. "
            "Its interval therefore reaches further towards slow."
        )
    if results.program.applies(PEAK_MEMORY_GB):
        remarks.append(
            "A peak memory is an estimate, so try a tight layout before you book it. Without one, the check leaves "
            "out activations. An option that does not fit is never ranked."
        )
    elif counts["too_large"]:
        remarks.append(
            "The memory check is a floor that leaves out activations. An option that fails it is never ranked."
        )
    return remarks
