"""What the terminal and the report say about scenarios that are compared, and never summed."""

from collections.abc import Iterator, Sequence

import polars as pl

from trainbudget_batch.model.display import Display, counted, rounded
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.ranking import ON_TIME
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.model.sizing.peak_memory import USABLE_MEMORY_GB
from trainbudget_batch.output.columns import short_header
from trainbudget_batch.output.listings import ALARM, Listing
from trainbudget_batch.output.sections import Sentence
from trainbudget_batch.results import remarks
from trainbudget_batch.results.as_typed import NAME_IS_GENERATED
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.overview import Overview, Pick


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
    names = ("gpu", "gpu_count", "fits_in_memory", "peak_memory_gb", "state_gb_per_gpu", "gpu_memory_gb")
    wanted = {name: FIELDS[name] for name in names} | {"usable": USABLE_MEMORY_GB}
    row = results.checked.rows(pl.Series([position], dtype=pl.UInt32), wanted).row(0, named=True)
    has_peak = row["peak_memory_gb"] is not None and row["usable"] is not None
    used, room = (row["peak_memory_gb"], row["usable"]) if has_peak else (row["state_gb_per_gpu"], row["gpu_memory_gb"])
    if not row["fits_in_memory"] or None in (used, room, row["gpu_count"]):
        return None
    gpus = counted(row["gpu_count"], f"{row['gpu']} GPU" if row["gpu"] else "GPU")
    return (
        f"“{row['name']}” fits on {gpus}, with {rounded(room - used)} of "
        f"{rounded(room)} GB to spare on each{'' if has_peak else ', before activations'}."
    )


def scenario_listing(results: Results, positions: pl.Series, fields: Sequence[Field], labels: int) -> Listing:
    """With its first few labels last."""
    shown = dict(list(results.typed.labels.items())[:labels])
    wanted = [*dict.fromkeys([*fields, FIELDS["fits_in_memory"]])]
    rows = results.rows(positions, wanted, [NAME_IS_GENERATED, *shown.values()])
    rows = rows.with_columns(pl.when(~pl.col("fits_in_memory")).then(pl.lit("does not fit in memory")).alias(ALARM))
    headings = [
        ("Scenario", "name", Display.TEXT),
        *((short_header(f, results.currency), f.name, f.display) for f in fields if rows[f.name].count()),
        *((header, column, Display.TEXT) for header, column in shown.items()),
    ]
    return Listing("Scenarios", rows, headings, is_exact=True)


def caveats(results: Results, overview: Overview | None) -> Iterator[Sentence]:
    if text := remarks.assumed(results):
        yield Sentence(text, tone="soft")
    if overview and (text := remarks.advice(results, overview)):
        yield Sentence(f"Advice for {text}")
    if overview and overview.counts["published_law"]:
        yield Sentence(remarks.PUBLISHED_LAW, tone="soft")
