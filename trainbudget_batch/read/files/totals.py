"""Finds the rows that sum the others. A total read as a scenario doubles a plan, and the reverse hides a run.

`texts` has a column for each of the table's, named by its position, and `fields` has the field of those that have one.
"""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

import polars as pl

from trainbudget_batch.model import units
from trainbudget_batch.model.fields import CURRENCY, Date, Input, Number, Topic
from trainbudget_batch.model.work.progress import STATUS
from trainbudget_batch.model.work.workload import FIXED_COST, MODEL_INPUTS, MONTHLY_COST, NAME, TOKEN_INPUTS
from trainbudget_batch.read.files.cells import Sheet, column_number, rough_number
from trainbudget_batch.read.files.document import Table

_TOTAL = r"(grand |sub[- ]?)?totals?|gesamt(summe)?|zwischensumme"
_FILLER = r"grand|overall|combined|plan|of|all|runs|scenarios|budget|costs?|spend|expenses|year|net"
_ONLY_TOTAL = rf"^\W*(({_FILLER})\W+)*({_TOTAL}|sum|summe)(\W+({_FILLER}))*\W*$"
_BEGINS_OR_ENDS_WITH_TOTAL = rf"^\W*({_TOTAL})\b|\b({_TOTAL})(\W+({_FILLER}))*\W*$"
_AVERAGE = r"^\W*(average|avg|mittelwert)\W*$"
# Not "all" or "mean" alone, which name runs in ablations.
_MAY_BE_TOTAL = rf"{_ONLY_TOTAL}|{_BEGINS_OR_ENDS_WITH_TOTAL}|{_AVERAGE}|^\W*(overall|all (runs|scenarios))\W*$"
_REFERENCE = r"\$?([A-Z]{1,3})\$?(\d+)"
_SUM = rf"(SUM|SUBTOTAL|AVERAGE)\((\w+\[[^()]*\]|[\w$:,; ]|[\[\]])*\)|{_REFERENCE}(\+{_REFERENCE})+"
_SUM_FORMULA = rf"(?i)^\+?(({_SUM})|ROUND(UP|DOWN)?\(({_SUM}), ?-?\d\))$"
_DECIMAL_COMMA = r"\d,\d\d?(\D|$)|\d\.\d{3}\.\d"
_MOST_CHECKED = 200
_ROUNDING = 1e-3
COSTS = (FIXED_COST, MONTHLY_COST)


def is_size(field: Input | None) -> bool:
    """Whether it says how much work a row is, so that a total would add it up."""
    amounts = (units.BILLIONS, units.GPU_HOURS, units.MONEY, units.MONTHLY_MONEY)
    return isinstance(field, Number) and field.quantity in amounts and field.topic is not Topic.BUDGET


def has_cost_column(fields: dict[str, Input]) -> bool:
    return any(field in COSTS for field in fields.values())


def summed_by_formula(table: Table, fields: dict[str, Input], sheet: Sheet) -> pl.Series:
    """Which records have a formula that adds up those before or after it, and no typed number beside it."""
    down, across = ("column", "row") if sheet.is_sideways else ("row", "column")
    sums = sheet.formulas.filter(pl.col("formula").str.contains(_SUM_FORMULA)).unique(down, keep="first").sort(down)
    lines, is_written = [], table.is_written
    for cell in sums.tail(_MOST_CHECKED).to_dicts():
        references = re.findall(_REFERENCE, cell["formula"])
        added = [{"row": int(digits), "column": column_number(letters)} for letters, digits in references]
        # Only in a written table is the sum of another column surely no input.
        is_beside = all(is_written or each[across] == cell[across] for each in added)
        # A heading sums the rows that follow it at once.
        steps = [each[down] - cell[down] for each in added] or [0]
        is_sum = is_beside and (max(steps) < 0 or min(steps) == 1)
        # An Excel table's own total row names its column, as in SUBTOTAL(109,Runs[Tokens]).
        if is_sum if added else cell["formula"].startswith("SUBTOTAL"):
            lines.append(cell[down])
    found = table.places[down].is_in(lines)
    for at in (at for at, field in fields.items() if lines and isinstance(field, Number)):
        cells = sheet.with_formulas(table.columns[int(at)].cells)
        found &= cells["text"].is_null() | cells["formula"].is_not_null()
    return found


def may_be_lines(table: Table, fields: dict[str, Input], sheet: Sheet) -> pl.Series:
    """Which records have dates of their own, and a cost such as =D2+D3, which a line may have as well as a total."""
    has_date = has_formula = pl.repeat(False, table.height, eager=True)
    for at, field in ((at, field) for at, field in fields.items() if isinstance(field, Date) or field in COSTS):
        texts, formulas = sheet.with_formulas(table.columns[int(at)].cells).select("text", "formula")
        has_date = has_date | (texts.is_not_null() & formulas.is_null() & isinstance(field, Date))
        has_formula = has_formula | (formulas.str.contains("(?i)SUM|SUBTOTAL").eq_missing(False) & (field in COSTS))
    return has_date & has_formula


def rough_numbers(texts: pl.DataFrame, fields: dict[str, Input]) -> pl.LazyFrame:
    figures = pl.col([at for at, field in fields.items() if isinstance(field, Number)])
    if texts.select(pl.any_horizontal(False, figures.str.contains(_DECIMAL_COMMA).any())).item():
        texts = texts.with_columns(figures.str.replace_all(r"\.(\d{3})", "$1"))
    return texts.lazy().select(rough_number(pl.all()).name.keep())


def _names_and_captions(texts: pl.DataFrame, fields: dict[str, Input]) -> tuple[pl.Series, pl.Series]:
    """Total may stand in the first column, with the name blank."""
    first = texts.select(pl.coalesce(pl.all())).to_series()
    names = next((texts[at] for at, field in fields.items() if field is NAME), first)
    return names, names.fill_null(first).str.to_lowercase()


def named_totals(
    texts: pl.DataFrame, fields: dict[str, Input], is_kept: pl.Series, is_keyed: bool = False
) -> tuple[list[int], list[int]]:
    """Of the records that are named like a total or not at all: the totals, and those that may be either."""
    names, captions = _names_and_captions(texts, fields)
    is_hinted = captions.str.contains(_MAY_BE_TOTAL)
    # An invoice with a date and a line is no total, even if its vendor is named so.
    if len(of_invoice := [texts[at] for at, field in fields.items() if field.name in ("date", "line")]) == 2:
        is_hinted &= of_invoice[0].is_null() | of_invoice[1].is_null()
    doubtful = ((is_hinted | (names.is_null() & (names.null_count() <= len(names) / 2))) & is_kept).arg_true()
    numbers = rough_numbers(texts, fields).collect() if len(doubtful) else texts
    totals, unclear, is_scenario = list[int](), list[int](), is_kept.clone()
    for count, record in enumerate(doubtful):
        caption = captions[record]
        has_figures = any(numbers[at][record] for at, field in fields.items() if isinstance(field, Number))
        has_model = any(texts[at][record] for at, field in fields.items() if field in (*MODEL_INPUTS, *TOKEN_INPUTS))
        says_total = re.search(_BEGINS_OR_ENDS_WITH_TOTAL, caption)
        if count < _MOST_CHECKED and _follows(numbers, is_scenario.head(record), fields, caption):
            is_clear = True
        elif re.search(_ONLY_TOTAL, caption):
            # Sum is also a kind of pooling or of loss, and nobody types a model into a total in YAML.
            is_clear = (caption != "sum" or not has_figures) and not (is_keyed and has_model)
        elif says_total and has_cost_column(fields) and not has_model:
            # With a model of its own, Total recall is a run. Money alone would make any total a valid line.
            is_clear = bool(re.search("sub.?total", caption)) or not has_figures
        elif says_total and not has_figures:
            is_clear = False
        else:
            continue
        (totals if is_clear else unclear).append(record)
        is_scenario[record] = False
    return totals, unclear


def _follows(numbers: pl.DataFrame, above: pl.Series, fields: dict[str, Input], caption: str) -> bool:
    """Whether the next record sums the scenarios that `above` marks, or those since the last skipped row.

    One number must be its column's sum. Each other input is that too, or is in its column's range, like an MFU.
    """
    record, start = len(above), max((~above).arg_true(), default=-1) + 1
    own = {at: value for at, value in numbers.row(record, named=True).items() if value}
    own = {at: value for at, value in own.items() if at not in fields or isinstance(fields[at], Number)}
    telling = {at for at in own if is_size(fields.get(at))} or own.keys()
    # Every row is the sum of itself, so one row makes a block only in a table with subtotals.
    fewest = 1 if start or "sub" in caption else 2
    summary = pl.Series.mean if re.search(_AVERAGE, caption) else pl.Series.sum
    for block in (numbers.head(record).filter(above), numbers[start:record]):
        columns = {at: block[at] for at in own if block[at].count() and block.height >= fewest}
        sums = {at for at, column in columns.items() if math.isclose(own[at], summary(column), rel_tol=_ROUNDING)}  # type: ignore[arg-type]
        within = {at for at, column in columns.items() if column.min() <= own[at] <= column.max()}
        if sums & telling and own.keys() & fields.keys() <= sums | within:
            return True
    return False


def summing_scenarios(texts: pl.DataFrame, fields: dict[str, Input], is_scenario: pl.Series) -> list[tuple[int, int]]:
    """Each whose every size is the sum of all scenarios above, or of those since the last skipped row; and how many."""
    sizes = [at for at, field in fields.items() if is_size(field)]
    if not sizes:
        return []
    rows = rough_numbers(texts, fields).select(sizes).collect().with_columns(block=(~is_scenario).cum_sum())
    rows = rows.with_columns(is_bare=(_details(texts, fields) == 0) & has_cost_column(fields))
    position, stated = pl.int_range(pl.len()), pl.sum_horizontal(pl.col(sizes) > 0)
    matches = (
        ((pl.col(at).fill_null(0).cum_sum() - 2 * pl.col(at)).abs() <= _ROUNDING * pl.col(at)).fill_null(True)
        for at in sizes
    )
    has_two_above = pl.any_horizontal((pl.col(at) > 0) & ((pl.col(at) > 0).cum_sum() > 2) for at in sizes)
    summed = pl.when(pl.all_horizontal(has_two_above, *matches)).then((stated > 0).cum_sum() - 1)
    # A sweep of 100, 200, 300 is no total, so a match in one column counts only in the last row or a bare cost.
    is_telling = (position == pl.len() - 1) | ((stated > 1) & (NAME in fields.values()))
    count = pl.coalesce(summed, summed.over("block"))
    count = pl.when(is_telling | ((summed > 2) & pl.col("is_bare"))).then(count)
    return rows.with_row_index().filter(is_scenario).select("index", count=count).drop_nulls().rows()


def _details(texts: pl.DataFrame, fields: dict[str, Input]) -> pl.Series:
    """How many cells each record has beside its name and its sizes. A heading or a sum has fewer than its lines."""
    others = [at for at in texts.columns if not (is_size(fields.get(at)) or fields.get(at) is NAME)]
    return texts.with_columns(count=pl.sum_horizontal(0, pl.col(others).is_not_null()))["count"]


def section_sums(texts: pl.DataFrame, fields: dict[str, Input], is_scenario: pl.Series) -> Iterator[int]:
    """The records whose costs are the sum of the records just above or just below, or that the total leaves out.

    A sum can be chance. It counts in a record that has no details where the others do, in the heading of an outline,
    as 2 is of 2.1, and in a table whose total is less than its lines.
    """
    costs = rough_numbers(texts, fields).select(at for at, field in fields.items() if field in COSTS).collect()
    excess = _excess_over_total(texts, fields, costs, is_scenario)
    number = pl.coalesce(pl.all()).str.extract(r"^(\d+(?:\.\d+)*)\.?(?: |$)")
    is_suspect = texts.select(
        number.shift(-1).str.starts_with(number + ".").fill_null(False) | bool(excess)
    ).to_series()
    has_details = is_scenario & (_details(texts, fields) > 0)
    for record in (is_scenario & (is_suspect | (~has_details & has_details.any()))).arg_true().head(_MOST_CHECKED):
        own = {at: value for at, value in costs.row(record, named=True).items() if value}
        if any(math.isclose(own.get(at, 0), amount, rel_tol=_ROUNDING) for at, amount in excess.items()):
            yield record
        is_line = is_scenario if is_suspect[record] else has_details
        for beside in (range(record - 1, -1, -1), range(record + 1, texts.height)) if own else ():
            rows = costs[list(takewhile(is_line.__getitem__, beside[:_MOST_CHECKED]))]
            matches = ((pl.col(at).cum_sum() - value).abs() <= _ROUNDING * abs(value) for at, value in own.items())
            count = pl.any_horizontal(pl.col(list(own)).is_not_null()).cum_sum()
            if rows.filter(
                *matches, (count > 2) | ((count == 2) & ((count == count.max()) | is_suspect[record]))
            ).height:
                yield record


def _grand_total(caption: pl.Series, is_scenario: pl.Series) -> int | None:
    last = max((~is_scenario & caption.str.contains(_MAY_BE_TOTAL)).arg_true(), default=None)
    return (
        last
        if last and re.search(_ONLY_TOTAL, caption[last]) and not re.search("sub|zwischen", caption[last])
        else None
    )


def _excess_over_total(
    texts: pl.DataFrame, fields: dict[str, Input], costs: pl.DataFrame, is_scenario: pl.Series
) -> dict[str, float]:
    """For each column of costs in which the lines since the last other total add up to more than the grand total.

    A total may leave out cancelled lines, and that of monthly costs with other dates may be the most in one month.
    """
    captions = _names_and_captions(texts, fields)[1]
    if (last := _grand_total(captions, is_scenario)) is None:
        return {}
    lines = texts.filter(is_scenario)
    varied = {field for at, field in fields.items() if lines[at].n_unique() > 1}
    has_dates = any(isinstance(each, Date) for each in varied)
    has_cancelled = any(
        STATUS.spelled(text) == "cancelled"
        for at in fields
        if fields[at] is STATUS
        for text in lines[at].drop_nulls().unique()
    )
    if has_cancelled or CURRENCY in varied:
        return {}
    first, found = _grand_total(captions.head(last), is_scenario.head(last)) or 0, {}
    for at in (at for at in costs.columns if costs[at][last] and not (has_dates and fields[at] is MONTHLY_COST)):
        amounts, typed = (each[at][first:last].filter(is_scenario[first:last]) for each in (costs, texts))
        total = costs[at][last]
        # A total of 1.2M may be rounded by up to 50,000, and each line by half of its last digit too.
        rounding = min(
            max(_last_digit([total]), amounts.count() * _last_digit(amounts.drop_nulls())) / 2, abs(total) / 10
        )
        if amounts.count() == typed.count() and amounts.sum() - total > max(rounding, _ROUNDING * abs(total)):
            found[at] = amounts.sum() - total
    return found


def _last_digit(amounts: Iterable[float]) -> float:
    """The largest power of ten that divides them all, down to a hundredth."""
    cents = str(math.gcd(*(round(100 * each) for each in amounts if math.isfinite(each))))
    return 10.0 ** (len(cents) - len(cents.rstrip("0")) - 2)


def memo_rows(texts: pl.DataFrame, fields: dict[str, Input], is_scenario: pl.Series) -> list[int]:
    """The records with no details that follow the grand total, such as Approved budget or Headroom."""
    if (last := _grand_total(_names_and_captions(texts, fields)[1], is_scenario)) is None:
        return []
    # A heading begins another section.
    section = takewhile(is_scenario.__getitem__, range(last + 1, texts.height)[:_MOST_CHECKED])
    return list(filter((_details(texts, fields) == 0).__getitem__, section))
