"""What a reader must be told beside the figures. Every output says it in the same words."""

import polars as pl

from trainbudget_batch import problems
from trainbudget_batch.model.display import Display, counted, listed, rounded, show
from trainbudget_batch.model.money import pools
from trainbudget_batch.model.sizing.peak_memory import PEAK_MEMORY_GB
from trainbudget_batch.model.speed import compute, intervals
from trainbudget_batch.model.speed.compute import MEASURED_GPU_COUNT
from trainbudget_batch.model.speed.unknown import FORECAST_GPU_HOURS
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.best_options import Row
from trainbudget_batch.results.overview import NAMED, OMISSIONS, RANGED

PUBLISHED_LAW = (
    "A published scaling law only ranks options: it missed other labs' losses by 7 to 20 %, since data and "
    "tokenizers differ."
)
_AT_TYPICAL_MFU = (intervals.TYPICAL_MFU_PERCENT, intervals.TYPICAL_TOTAL_COST, intervals.TYPICAL_TOTAL_GPU_HOURS)
ADVISED_ON = (compute.MFU_PERCENT, *RANGED, *_AT_TYPICAL_MFU)
_CAVEATS = {
    "published_law": PUBLISHED_LAW,
    "fp8": "FP8 doubles the peak and not the speed: published H100 runs reach about 20 % of the FP8 peak, "
    "against 37 % in bf16.",
    "at_tdp": "Where power is tdp, it is the catalog's board power, so the energy is an upper bound.",
    "auto": "Where the MFU is auto, it is forecast from published runs. Low to high is an 80 % interval.",
    "auto_sampling": "The speed of RL and generation is forecast from vendors' benchmarks, which are best cases. "
    "Its interval therefore reaches further towards slow.",
    "too_large": "An option that does not fit in memory is never ranked.",
}
"""Each is said where a scenario has that trait."""


def scope(results: Results) -> str:
    """What was planned, and how much of it is shown."""
    size = counted(results.size, results.noun if results.plan or results.size == 1 else "alternative")
    parts = [f"A plan of {size}" if results.plan else size]
    if results.options:
        parts = [f"A plan under {counted(len(results.options), 'option')}, with {size} in all"]
    if results.invalid_count:
        parts.append(f"{results.invalid_count:,} invalid and left out")
    if selection := results.selection:
        parts.append(f"{results.count:,} selected ({selection})" if selection.drops_rows else str(selection))
    return "; ".join(parts) + "."


def why_empty(results: Results) -> str | None:
    if not results.valid_count:
        return "No scenario is valid, so there are no figures."
    return None if results.count else "The selection keeps no scenario."


def problem_count(found: pl.DataFrame) -> str:
    counts = [counted(count, kind) for kind in ("error", "warning") if (count := problems.count(found, kind))]
    return " and ".join(counts) or "No problems"


def assumed(results: Results) -> str | None:
    """Alternatives with an assumed MFU also get the forecast's hours. A plan's draws say that for a plan."""
    taken = {each.field: show(each.value, each.field.display, results.currency) for each in results.checked.assumptions}
    values = ", ".join(f"{f.label} {text} {f.unit * text[-1].isdigit()}".rstrip() for f, text in taken.items())
    hours = []
    if compute.MFU_PERCENT in taken and not (results.plan or results.is_large):
        wanted = {"likely": FORECAST_GPU_HOURS}
        rows = results.checked.rows(results.first_positions(100), wanted).drop_nulls().head(NAMED).to_dicts()
        hours = [f"{rounded(row['likely'])} GPU-hours for “{row['name']}”" for row in rows]
        hours = [f"{rounded(row['likely'])} GPU-hours" for row in rows] if results.count == 1 else hours
    forecast = f" Published runs suggest {'; '.join(hours)}." if hours else ""
    return f"Assumed, since the file does not say: {values}.{forecast}" if values else None


def mfu_advice(row: Row, currency: str) -> str | None:
    """For a scenario whose own MFU is above the forecast's interval. `row` has the fields ADVISED_ON."""
    cost, hours = row["total_cost"], row["total_gpu_hours"]
    typical_cost, typical_hours = (row[field.name] for field in _AT_TYPICAL_MFU[1:])
    if not typical_hours:
        return None
    typical, own = (rounded(each, Display.MONEY, currency) for each in (typical_cost, cost))
    if typical == own:
        # With no price the costs are equal, so compare the hours. Within one billing block those are equal too.
        typical, own = (f"{rounded(each)} GPU-hours" for each in (typical_hours, hours))
    slower = show(round(row["mfu_percent"] / row["typical_mfu_percent"], 1))
    outcome = f"the same, but takes {slower} times as long" if typical == own else f"{typical}, not {own}"
    return (
        f"An MFU of {show(row['mfu_percent'])} % is above what nine in ten such runs reach. "
        f"At the typical {show(round(row['typical_mfu_percent'], 1))} %, it comes to {outcome}."
    )


def advice(results: Results) -> str | None:
    """On a best option if it applies to one, since the reader is likely to choose that."""
    overview = results.overview
    if not (count := overview.counts["optimistic"]):
        return None
    others = f" The same holds for {counted(count - 1, f'other {results.noun}')}." * (count > 1)
    for row in results.rows([*overview.best.positions, *overview.most_optimistic], ADVISED_ON).iter_rows(named=True):
        if text := mfu_advice(row, results.currency):
            return f"“{row['name']}”: {text}{others}"
    return None


def left_out(results: Results) -> str:
    """The costs that all scenarios leave out, followed by those that only some leave out."""
    counts = results.overview.counts
    sizes = dict.fromkeys(list(OMISSIONS)[:2], counts["has_model"])
    everywhere = []
    # A line of money alone may be for any cost but those of runs, and so may the running cost of an owned pool.
    if not (counts["money_alone"] or results.program.tables["pools"][pools.PURCHASE_COST.name].count()):
        sizes = dict.fromkeys(OMISSIONS, results.count) | sizes
        everywhere = ["data preparation", "evaluation"] * (not counts["fixed_work"]) + ["staff", "taxes"]
    partly: dict[str, list[str]] = {}
    for item in filter(counts.get, sizes):
        is_everywhere = counts[item] == sizes[item]
        (everywhere if is_everywhere else partly.setdefault(results.overview.those(item), [])).append(item)
    sentences = [f"The figures leave out {listed(everywhere)}."] if everywhere else []
    return " ".join(sentences + [f"The figures of {some} leave out {listed(items)}." for some, items in partly.items()])


def limits_of_figures(results: Results) -> list[str]:
    overview, remarks = results.overview, [left_out(results)]
    if results.program.applies(MEASURED_GPU_COUNT):
        remarks.append("Past measured_gpu_count, the speed falls by a fixed share for each doubling of the GPUs.")
    elif overview.counts["has_model"]:
        remarks.append("The MFU is held fixed as the GPU count changes, though it tends to fall on larger clusters.")
    if overview.counts["has_model"] and not results.plan:
        remarks.append("20 tokens a parameter is a guide for dense models. It says nothing of quality.")
    if results.program.applies(PEAK_MEMORY_GB):
        remarks.append("A peak memory is an estimate, so try a tight layout before you book it.")
    if overview.counts["too_large"]:
        remarks.append("Without a peak memory, the check of memory is a floor that leaves out activations.")
    return [*filter(None, remarks), *(text for trait, text in _CAVEATS.items() if overview.counts[trait])]
