"""Pairs the scenarios of two sides: by name, and the rest by their inputs."""

from collections.abc import Sequence

import polars as pl

from trainbudget_batch.compare.side import GENERATED, REPEATS, Side
from trainbudget_batch.formula.to_polars import DTYPES
from trainbudget_batch.formula.tree import Type, Variable
from trainbudget_batch.model.fields import Input

_DIGITS = 8
"""Coarser than float noise, which would otherwise hide a rename."""
_MOST_BLANK_PATTERNS = 50


def match(old: Side, new: Side, inputs: Sequence[Input], labels: Sequence[Variable]) -> pl.DataFrame:
    """The row of each side, `old` and `new`, either of which may be null. In the new file's order, then the removed.

    A new scenario that `was_invalid` has no old row. An old one that is invalid now is in no pair, since it is
    neither kept nor saved.
    """
    typed = [leaf for field in inputs for leaf in (field.typed, field.says_keyword)]
    olds, news = old.rows.with_row_index("old"), new.rows.with_row_index("new")
    pairs = pl.DataFrame(schema={"old": pl.UInt32, "new": pl.UInt32})

    def add(found: pl.DataFrame) -> None:
        nonlocal olds, news, pairs
        if not found.is_empty():
            pairs = pl.concat([pairs, found.select("old", "new")])
            olds = olds.filter(~pl.col("old").is_in(found["old"].implode()))
            news = news.filter(~pl.col("new").is_in(found["new"].implode()))

    # A repeated name is numbered by its place, which says nothing of which scenario it is.
    repeats = olds.drop_nulls(REPEATS.name), news.drop_nulls(REPEATS.name)
    add(_equal_rows(*repeats, [REPEATS, *inputs, *labels]))
    add(olds.select("name", "old").join(news.select("name", "new"), on="name"))
    add(_equal_rows(olds.drop_nulls(REPEATS.name), news.drop_nulls(REPEATS.name), [REPEATS]))
    olds = olds.join(new.invalid, on="name", how="anti", maintain_order="left")
    # Try the used inputs, then the typed: a changed table moves the former, and a spelled-out default the latter.
    for keys in ([*inputs, *labels], inputs, typed):
        add(_equal_rows(olds, news, keys))

    kept = pl.int_range(new.rows.height, dtype=pl.UInt32, eager=True).to_frame("new")
    kept = kept.join(pairs, on="new", how="left", maintain_order="left")
    kept = kept.with_columns(was_invalid=pl.col("new").is_in(_mended(news, old, new, typed).implode()))
    removed = _removed(olds, old, new, typed).to_frame().with_columns(was_invalid=False)
    return pl.concat([kept, removed], how="diagonal")


def _mended(added: pl.DataFrame, old: Side, new: Side, typed: Sequence[Variable]) -> pl.Series:
    """The added rows that were there before, but invalid. Mending a bad value also changes a name made from it."""
    by_name = added.join(old.invalid, on="name", how="semi")["new"]
    unnamed = added.join(old.invalid, on="name", how="anti", maintain_order="left")
    unnamed = unnamed if new.is_grid else unnamed.filter(GENERATED)
    lost = _with_unknown_name(old.invalid, new).filter(GENERATED)
    return pl.concat([by_name, _partial_matches(lost, unnamed, "new", typed)])


def _removed(gone: pl.DataFrame, old: Side, new: Side, typed: Sequence[Variable]) -> pl.Series:
    """The old rows that are gone, and not only invalid under another name."""
    unknown = _with_unknown_name(new.invalid, old)
    generated = unknown.filter(GENERATED)
    if len(_partial_matches(generated, gone, "old", typed)) < generated.height:
        # Nothing says which scenario such a row was, so none can be called removed.
        return gone["old"].clear()
    return gone["old"].filter(~gone["old"].is_in(_partial_matches(unknown, gone, "old", typed).implode()))


def _with_unknown_name(invalid: pl.DataFrame, other: Side) -> pl.DataFrame:
    names = pl.concat([other.rows["name"], other.invalid["name"]])
    return invalid.filter(~pl.col("name").is_in(names.implode()))


def _partial_matches(invalid: pl.DataFrame, rows: pl.DataFrame, index: str, typed: Sequence[Variable]) -> pl.Series:
    """For each invalid row, at most one of `rows`, which agrees with it in every value that could be read."""
    found = rows[index].clear()
    values = [leaf for leaf in typed if leaf.type is not Type.FLAG and leaf.name in invalid.columns]
    if invalid.is_empty() or rows.is_empty() or not values:
        return found
    gaps = pl.concat_str(pl.col(leaf.name).is_null() for leaf in values)
    for alike in invalid.with_columns(gaps=gaps).partition_by("gaps")[:_MOST_BLANK_PATTERNS]:
        if readable := [leaf for leaf in values if alike[leaf.name][0] is not None]:
            free = rows.filter(~pl.col(index).is_in(found.implode()))
            found = pl.concat([found, _equal_rows(alike, free, readable)[index]])
    return found


def _equal_rows(left: pl.DataFrame, right: pl.DataFrame, keys: Sequence[Variable]) -> pl.DataFrame:
    """The `old` and `new` of rows that have the same keys, one to one."""

    def signed(rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows if left.height and right.height else rows.clear()
        index = rows.select(r"^(old|new)$")
        signature = pl.concat_str([_as_text(rows, key) for key in keys], separator="\x1f")
        signed = rows.with_columns(signature=signature).select(*index.columns, "signature")
        return signed.with_columns(count=pl.int_range(pl.len()).over("signature"))

    return signed(left).join(signed(right), on=["signature", "count"])


def _as_text(rows: pl.DataFrame, key: Variable) -> pl.Expr:
    value = pl.col(key.name) if key.name in rows.columns else pl.lit(None, DTYPES[key.type])
    if key.type is Type.NUMBER:
        value = value.round_sig_figs(_DIGITS)
    elif key.type is Type.FLAG:
        value = value.fill_null(False)
    return value.cast(pl.String).fill_null("")
