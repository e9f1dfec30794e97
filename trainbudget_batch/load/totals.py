"""Finds the rows that sum or average the others. Taken for a scenario, one would double a plan."""

import math

import polars as pl

from trainbudget_batch.model.fields import Input, Number

_TOTAL = r"(grand |sub[- ]?)?totals?|sum|summe|gesamt|gesamtsumme|zwischensumme"
_AVERAGE = r"average|avg|mean|mittelwert"
_HINT = rf"{_TOTAL}|{_AVERAGE}|all|overall|combined"
_IS_TOTAL = rf"(?i)^\W*({_TOTAL})\W*$"
_MAY_BE_TOTAL = rf"(?i)^\W*({_HINT})\b|\b({_HINT})\W*$"
_SIZES = ("parameters_b", "tokens_b")
_MULTIPLES = {"K": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}
_MOST_CHECKED = 200


def find_totals(texts: pl.DataFrame, fields: dict[str, Input], is_kept: pl.Series) -> tuple[list[int], list[int]]:
    """The totals, and the scenarios that are only named like one.

    `Total recall` and `Average` are scenarios, unless they lack a size or follow from the rows above.
    So is a last row with no name.
    """
    names = [at for at, field in fields.items() if field.name == "name"]
    captions = [pl.coalesce(pl.all()), *(pl.col(at) for at in names if at != texts.columns[0])]

    def captioned(pattern: str) -> pl.Expr:
        return pl.any_horizontal(caption.str.contains(pattern) for caption in captions).fill_null(False)

    hinted = texts.select(captioned(_MAY_BE_TOTAL)).to_series().arg_true()
    totals: list[int] = hinted.filter(texts[hinted].select(captioned(_IS_TOTAL)).to_series()).to_list()
    if totals:
        is_kept = is_kept.clone().scatter(totals, False)
    doubtful = hinted.filter(is_kept.gather(hinted)).head(_MOST_CHECKED).to_list()
    unnamed = [row for row in _unnamed_last_row(texts, names, is_kept) if row not in doubtful]
    if not doubtful and not unnamed:
        return totals, []

    sizes = [at for at, field in fields.items() if field.name in _SIZES]
    counted = [at for at, field in fields.items() if isinstance(field, Number)]
    numbers = texts.with_columns(_rough_number(pl.col(at)).alias(at) for at in counted)
    rows = pl.int_range(pl.len())
    namesakes = []
    for row in sorted(doubtful + unnamed):
        own = numbers.row(row, named=True)
        is_above = pl.lit(is_kept) & (rows < row) & ~rows.is_in(totals)
        since_subtotal = is_above & (rows > max((at for at in totals if at < row), default=-1))
        blocks = [block for which in (is_above, since_subtotal) if (block := numbers.filter(which)).height > 1]
        says_total = texts[row].select(captioned(rf"(?i)\b({_TOTAL})\b")).item()
        # A total may sum the tokens and give the largest model.
        summed = [[at] for at in sizes] if says_total else [sizes]
        is_total = any(_agree(own, {at: block[at].sum() for at in some}) for block in blocks for some in summed)
        if says_average := texts[row].select(captioned(rf"(?i)\b({_AVERAGE})\b")).item():
            is_total = any(_agree(own, {at: block[at].mean() for at in counted}) for block in blocks)
        lacks_size = any(texts[at][row] is None and texts[at].null_count() <= texts.height / 2 for at in sizes)
        if is_total or (lacks_size and (says_total or says_average)):
            totals.append(row)
        elif says_total:
            namesakes.append(row)
    return totals, namesakes


def _unnamed_last_row(texts: pl.DataFrame, names: list[str], is_kept: pl.Series) -> list[int]:
    kept = is_kept.arg_true()
    if len(kept) < 3 or not names or texts[names[0]][kept[-1]] is not None:
        return []
    return [kept[-1]] if texts[names[0]].gather(kept).null_count() == 1 else []


def _rough_number(text: pl.Expr) -> pl.Expr:
    """Good enough to see a sum, before the file's decimal mark is known."""
    digits = text.str.replace_all(r"[\s$€£%]|[KMBTkmbt]$", "").str.replace_all(r",(\d{3})", "$1").str.replace(",", ".")
    multiple = text.str.tail(1).str.to_uppercase().replace_strict(_MULTIPLES, default=1.0)
    return digits.cast(pl.Float64, strict=False) * multiple


def _agree(own: dict[str, float | None], expected: dict[str, object]) -> bool:
    """A shown total is rounded."""
    pairs = [(value, other) for at, other in expected.items() if (value := own[at]) is not None]
    return bool(pairs) and all(
        isinstance(other, float) and math.isclose(value, other, rel_tol=1e-3) for value, other in pairs
    )
