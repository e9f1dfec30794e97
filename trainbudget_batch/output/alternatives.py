"""What the terminal and the report say about scenarios that are compared, and never summed."""

from collections.abc import Iterator, Sequence

import polars as pl

from trainbudget_batch.formula.tree import Node, first_of, given, when
from trainbudget_batch.model.display import Display, counted, rounded, show
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.gpus.hardware import GPU, GPU_COUNT
from trainbudget_batch.model.money import costs, quotes
from trainbudget_batch.model.ranking import ON_TIME
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.model.sizing import memory
from trainbudget_batch.model.sizing.peak_memory import PEAK_MEMORY_GB, USABLE_MEMORY_GB
from trainbudget_batch.output.columns import short_header
from trainbudget_batch.output.listings import ALARM, Listing
from trainbudget_batch.output.sections import Sentence
from trainbudget_batch.results import remarks
from trainbudget_batch.results.as_typed import NAME_IS_GENERATED
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.overview import Overview, Pick

_COMPARED = 2_000


def first_pick(overview: Overview) -> Pick | None:
    """The first workload's top pick, or its on-time counterpart if there is one."""
    picks = overview.workloads[0].picks if overview.workloads else []
    return next((pick for pick in picks if picks[0].roles[0] + ON_TIME in pick.roles), picks[0] if picks else None)


def findings(results: Results, overview: Overview) -> Iterator[Sentence]:
    """What fits in memory, and what is late or does not fit."""
    pick = first_pick(overview)
    position = pick.row["position"] if pick else results.first_positions(1)[0] if results.count == 1 else None
    if position is not None and (text := _room_in_memory(results, position)):
        yield Sentence(text)
    yield from (Sentence(each, tone="error") for each in overview.setbacks)


def _room_in_memory(results: Results, position: int) -> str | None:
    """Without a peak memory, only the model's state is known, which is worth saying of a choice of hardware."""
    wanted: dict[str, Node] = {
        "peak": PEAK_MEMORY_GB,
        "usable": USABLE_MEMORY_GB,
        "state": first_of(memory.STATE_GB_PER_GPU, memory.MODEL_STATE_GB / GPU_COUNT),
        **{name: FIELDS[name] for name in ("gpu", "gpu_count", "gpu_memory_gb", "fits_in_memory")},
    }
    row = results.checked.rows(pl.Series([position], dtype=pl.UInt32), wanted).row(0, named=True)
    has_peak = None not in (row["peak"], row["usable"])
    used, room = (row["peak"], row["usable"]) if has_peak else (row["state"], row["gpu_memory_gb"])
    if None in (used, room, row["gpu_count"]) or used > room or row["fits_in_memory"] is False:
        return None
    gpus = counted(row["gpu_count"], f"{row['gpu']} GPU" if row["gpu"] else "GPU")
    spare = f"{rounded(room - used)} of {rounded(room)} GB to spare on each{'' if has_peak else ' before activations'}"
    hardware = results.rows(results.first_positions(_COMPARED), [GPU, GPU_COUNT]).select(GPU.name, GPU_COUNT.name)
    return f"“{row['name']}” fits on {gpus}, with {spare}." if has_peak or hardware.n_unique() > 1 else None


def _quotes(results: Results, positions: pl.Series) -> pl.Series:
    """Each price that is not for a GPU-hour, beside its own unit."""
    prices = {each.label.removeprefix("Price "): when(given(each.typed), each) for each in quotes.OTHER_PRICES}
    texts = (
        next((f"{show(price, Display.RATE, results.currency)} {unit}" for unit, price in row.items() if price), None)
        for row in results.checked.rows(positions, prices).select(*prices).to_dicts()
    )
    return pl.Series(texts, dtype=pl.String)


def scenario_listing(results: Results, positions: pl.Series, fields: Sequence[Field], labels: int) -> Listing:
    """With its first few labels last."""
    wanted = [*dict.fromkeys([*fields, memory.FITS_IN_MEMORY])]
    rows = results.rows(positions, wanted, [NAME_IS_GENERATED, *results.typed.labels.values()]).with_columns(
        pl.when(~pl.col("fits_in_memory")).then(pl.lit("does not fit in memory")).alias(ALARM),
        quote=_quotes(results, positions),
    )
    headings = [("Scenario", "name", Display.TEXT)]
    for field in (field for field in fields if rows[field.name].count()):
        is_quoted = field is costs.PRICE_PER_GPU_HOUR and rows["quote"].count() > 0
        headings += [("Quoted as", "quote", Display.TEXT)] * is_quoted
        headings.append((short_header(field, results.currency), field.name, field.display))
    # A column of units would stand beside prices that are now all for a GPU-hour.
    own = [each for each in results.typed.labels.items() if not (rows["quote"].count() and "unit" in each[0].lower())]
    headings += [(header, column, Display.TEXT) for header, column in own[:labels]]
    return Listing("Scenarios", rows, headings, is_exact=True)


def caveats(results: Results, overview: Overview | None) -> Iterator[Sentence]:
    if text := remarks.assumed(results):
        yield Sentence(text, tone="soft")
    if overview and (text := remarks.advice(results, overview)):
        yield Sentence(f"Advice for {text}")
    if overview and overview.counts["published_law"]:
        yield Sentence(remarks.PUBLISHED_LAW, tone="soft")
