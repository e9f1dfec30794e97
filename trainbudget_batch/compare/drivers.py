"""Splits each change of cost among the inputs and tables that changed. The shares add up to the whole."""

from collections.abc import Iterator

import polars as pl

from trainbudget_batch import progress
from trainbudget_batch.compare.mixtures import Mixer
from trainbudget_batch.compare.pairs import NOISE, leaf_differs
from trainbudget_batch.compare.shapley import shapley_values
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.gpus.hardware import GPU_COUNT
from trainbudget_batch.model.registry import CAUSES
from trainbudget_batch.model.time.scheduled import FROM_SCHEDULE, INVOICED, SHARE_NOT_INVOICED
from trainbudget_batch.model.work.lines import LINKED_CAUSES

OTHER = "other"
_FROM_ACTUALS = (INVOICED, SHARE_NOT_INVOICED)
_FROM_PLACING = tuple(each for each in FROM_SCHEDULE if each not in _FROM_ACTUALS)
_NAMES: dict[Field, str] = dict.fromkeys(_FROM_PLACING, "schedule") | dict.fromkeys(_FROM_ACTUALS, "actuals")
SHARES = pl.Schema({"pair": pl.UInt32, "field": pl.String, "change": pl.Float64})
_MOST_CAUSES = 12
_MIXTURES_AT_ONCE = 200_000
_ROUNDING = 1e-12


def split_changes(pairs: pl.DataFrame, mixer: Mixer, are_stored: bool) -> pl.DataFrame:
    """`pair`, `field` and `change`, each pair's largest first. Stored figures may differ for no cause in the file."""
    shares = [pl.DataFrame(schema=SHARES)]
    for groups, rows in _by_edits(pairs, mixer):
        for attempt in _ever_coarser(groups):
            shares.append(pl.concat([shares[0], *_split(rows, attempt, mixer, are_stored)]))
            rows = rows.join(shares[-1], on="pair", how="anti", maintain_order="left")
            if rows.is_empty():
                break
    return _with_other(pl.concat(shares), pairs)


def _ever_coarser(groups: list[list[Field]]) -> Iterator[list[list[Field]]]:
    """Where half of an edit is invalid, such as examples without their length, linked causes count as one."""
    yield groups
    for linked in LINKED_CAUSES:
        joined = [group for group in groups if any(field in linked for field in group)]
        if len(joined) > 1:
            fields = [field for group in joined for field in group]
            first = next(field for field in linked if field in fields)
            groups = [list(dict.fromkeys([first, *fields])), *(group for group in groups if group not in joined)]
            yield groups


def _split(rows: pl.DataFrame, groups: list[list[Field]], mixer: Mixer, are_stored: bool) -> Iterator[pl.DataFrame]:
    causes = [*(_NAMES.get(group[0], group[0].name) for group in groups), *mixer.tables]
    if len(causes) == 1 and not are_stored:
        yield rows.select("pair", field=pl.lit(causes[0]), change="change")
    elif 0 < len(causes) <= _MOST_CAUSES:
        step = _MIXTURES_AT_ONCE >> len(causes)
        for start in range(0, rows.height, step):
            progress.report("Finding the causes", start, rows.height)
            yield _shares(mixer.values(rows.slice(start, step), groups), causes)


def _by_edits(pairs: pl.DataFrame, mixer: Mixer) -> Iterator[tuple[list[list[Field]], pl.DataFrame]]:
    """The pairs in which the same inputs were edited, with those inputs by cause. The first names the cause."""
    edits = {field.name: pl.any_horizontal(map(leaf_differs, leaves)) for field, leaves in mixer.leaves.items()}
    needed = pairs.select("pair", "change", r"^(old|new)\.(typed|keyword|scheduled)\..*$", **edits)
    for rows in needed.partition_by(list(edits)) if edits else []:
        groups = (*CAUSES, _FROM_ACTUALS, _FROM_PLACING)
        edited = [[field for field in group if field.name in edits and rows[field.name][0]] for group in groups]
        # The schedule rounds a GPU count up to whole nodes, and that is part of an edit of the count.
        if with_count := next((group for group in edited if GPU_COUNT in group), None):
            with_count += edited.pop()
        yield [group for group in edited if group], rows


def _shares(values: pl.DataFrame, causes: list[str]) -> pl.DataFrame:
    """A pair with an invalid mixture gets none."""
    values = values.filter(pl.col("value").is_finite().fill_null(False).all().over("pair"))
    if values.is_empty():
        return pl.DataFrame(schema=SHARES)
    return shapley_values(values, causes).unpivot(index="pair", variable_name="field", value_name="change").cast(SHARES)


def _with_other(shares: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    change = pl.col("change")
    # Summed as sorted lists, so that every run rounds the same.
    parts = shares.sort("pair", "field").group_by("pair", maintain_order=True).agg(parts=change.implode())
    rest = pairs.select("pair", "change").join(parts, on="pair", how="left")
    rest = rest.select("pair", field=pl.lit(OTHER), change=change - pl.col("parts").list.sum().fill_null(0))
    sizes = pairs.select("pair", size=pl.max_horizontal("before", "after"))
    every = pl.concat([shares, rest]).join(sizes, on="pair")
    # Shares that cancel may be far larger than either end. What is left over also holds the inputs' noise.
    scale = pl.max_horizontal("size", change.abs().max().over("pair"))
    least = pl.when(field=OTHER).then(NOISE * pl.col("size")).otherwise(0) + _ROUNDING * scale
    kept = every.filter(change.abs() > least).drop("size")
    return kept.sort("pair", change.abs().round_sig_figs(10), "field", descending=[False, True, False])
