"""Pairs the scenarios of two sides: by name, and the rest by their inputs."""

import polars as pl

from trainbudget_batch.compare.side import GENERATED, Side
from trainbudget_batch.formula.tree import Type, Variable
from trainbudget_batch.model.fields import Input

_DIGITS = 10


def match(old: Side, new: Side, inputs: list[Input]) -> pl.DataFrame:
    """The row of each side, `old` and `new`, either of which may be null. In the new file's order, then the removed.

    An old scenario that is invalid now is in no pair, since it is neither kept nor saved.
    """
    olds, news = (side.rows.select("name").with_row_index(label) for side, label in ((old, "old"), (new, "new")))
    pairs = news.join(olds, on="name", how="left", maintain_order="left").select("new", "old")
    olds = olds.join(new.invalid, on="name", how="anti")
    for traits in (inputs, [leaf for field in inputs for leaf in (field.typed, field.says_keyword)]):
        left = olds.join(pairs, on="old", how="anti")["old"].sort()
        fresh = pairs.filter(pl.col("old").is_null())["new"]
        if left.is_empty() or fresh.is_empty():
            break
        same = _signatures(old, left, traits).join(_signatures(new, fresh, traits), on=["signature", "count"])
        pairs = pairs.update(same.select("new", "old"), on="new")
    removed = olds.join(pairs, on="old", how="anti").select("old").sort("old")
    # A name made from a bad value matches nothing, so whichever scenario it was cannot be called removed.
    if (
        not new.invalid.filter(GENERATED)
        .join(old.rows, on="name", how="anti")
        .join(old.invalid, on="name", how="anti")
        .is_empty()
    ):
        removed = removed.clear()
    return pl.concat([pairs, removed], how="diagonal")


def _signatures(side: Side, rows: pl.Series, traits: list[Input] | list[Variable]) -> pl.DataFrame:
    texts = []
    for trait in traits:
        value = side.column(trait.name, trait.type)
        value = (
            value.round_sig_figs(_DIGITS)
            if trait.type is Type.NUMBER
            else value.fill_null(False)
            if trait.type is Type.FLAG
            else value
        )
        texts.append(value.cast(pl.String).fill_null(""))
    signed = side.rows[rows].with_columns(signature=pl.concat_str(texts, separator="\x1f"))
    return signed.select("signature", rows, count=pl.int_range(pl.len()).over("signature"))
