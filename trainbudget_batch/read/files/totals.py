"""Finds the rows that sum the others. A total read as a scenario doubles a plan, and the reverse hides a run."""

import math
import re
from enum import Enum

import polars as pl

from trainbudget_batch.model import units
from trainbudget_batch.model.fields import Input, Number, Topic
from trainbudget_batch.model.work.workload import FIXED_COST, MODEL_INPUTS, MONTHLY_COST, NAME, TOKEN_INPUTS
from trainbudget_batch.read.files.cells import column_number, rough_number
from trainbudget_batch.read.files.document import Table
from trainbudget_batch.read.files.sheet import Sheet

_TOTAL = r"(grand |sub[- ]?)?totals?|gesamt(summe)?|zwischensumme"
_FILLER = r"grand|overall|combined|plan|of|all|runs|scenarios|budget|costs?|spend|expenses|year|net"
_ONLY_TOTAL = rf"(?i)^\W*(({_FILLER})\W+)*({_TOTAL}|sum|summe)(\W+({_FILLER}))*\W*$"
_BEGINS_OR_ENDS_WITH_TOTAL = rf"(?i)^\W*({_TOTAL})\b|\b({_TOTAL})\W*$"
# Not "all" or "mean" alone, which name runs in ablations.
_ONLY_SUMMARY = r"(?i)^\W*(overall|all (runs|scenarios)|average|avg|mittelwert)\W*$"
_REFERENCE = r"\$?([A-Z]{1,3})\$?(\d+)"
_SUM_FORMULA = rf"(?i)^\+?((SUM|SUBTOTAL|AVERAGE)\([^()]*\)|{_REFERENCE}(\+{_REFERENCE})+)$"
_DECIMAL_COMMA = r"\d,\d\d?(\D|$)|\d\.\d{3}\.\d"
_MOST_CHECKED = 200
_ROUNDING = 1e-3


class Verdict(Enum):
    TOTAL = "a total"
    UNCLEAR = "named like a total, but not the sum of the rows above"
    SUM_OF_TWO = "a scenario that is the sum of the two rows above"
    SUM_OF_MANY = "a scenario that is the sum of three or more rows above"


def is_size(field: Input | None) -> bool:
    """Whether it says how much work a row is, so that a total would add it up."""
    amounts = (units.BILLIONS, units.GPU_HOURS, units.MONEY, units.MONTHLY_MONEY)
    return isinstance(field, Number) and field.quantity in amounts and field.topic is not Topic.BUDGET


def has_cost_column(fields: dict[str, Input]) -> bool:
    return FIXED_COST in fields.values() or MONTHLY_COST in fields.values()


def summed_by_formula(table: Table, texts: pl.DataFrame, fields: dict[str, Input], sheet: Sheet) -> list[int]:
    """The records with a formula that adds up its own column, and with no typed number beside it."""
    down, across = ("column", "row") if sheet.is_sideways else ("row", "column")
    sums = sheet.formulas.filter(pl.col("formula").str.contains(_SUM_FORMULA)).unique("row", keep="first")
    found = []
    for row, column, formula in sums.sort("row").tail(_MOST_CHECKED).select("row", "column", "formula").iter_rows():
        cells = [(int(digits), column_number(letters)) for letters, digits in re.findall(_REFERENCE, formula)]
        cells = [cell[::-1] for cell in cells] if sheet.is_sideways else cells
        # An Excel table's own total row names its column, as in SUBTOTAL(109,Runs[Tokens]).
        is_above = all(at == column and line < row for line, at in cells) if cells else formula.startswith("SUBTOTAL")
        record = table.places[down].index_of(row)
        if is_above and record is not None:
            with_formula = sheet.formulas.filter(row=row)["column"]
            numbers = [at for at, field in fields.items() if isinstance(field, Number) and texts[at][record]]
            if all(table.columns[int(at)].cells[across][record] in with_formula for at in numbers):
                found.append(record)
    return found


def judge_totals(texts: pl.DataFrame, fields: dict[str, Input], is_kept: pl.Series) -> dict[int, Verdict]:
    """By record. Those that are plainly scenarios are left out."""
    figures = pl.col([at for at, field in fields.items() if isinstance(field, Number)])
    if texts.select(pl.any_horizontal(False, figures.str.contains(_DECIMAL_COMMA).any())).item():
        texts = texts.with_columns(figures.str.replace_all(r"\.(\d{3})", "$1"))
    named_in = next((at for at, field in fields.items() if field is NAME), None)
    names = texts[named_in] if named_in else texts.select(pl.coalesce(pl.all())).to_series()
    # Total may stand in the first column, with the name blank.
    captions = names.fill_null(texts.select(pl.coalesce(pl.all())).to_series())
    hinted = captions.str.contains(f"{_ONLY_TOTAL}|{_BEGINS_OR_ENDS_WITH_TOTAL}|{_ONLY_SUMMARY}".replace("|(?i)", "|"))
    is_nameless = names.is_null() & (names.null_count() <= len(names) / 2)
    verdicts: dict[int, Verdict] = {}
    is_scenario, is_budget = is_kept.clone(), has_cost_column(fields)
    # An invoice with a date and a line is no total, even if its vendor is named so.
    of_invoice = [pl.col(at).is_not_null() for at, field in fields.items() if field.name in ("date", "line")]
    hinted &= ~texts.select(pl.all_horizontal(of_invoice)).to_series() if len(of_invoice) == 2 else True
    doubtful = ((hinted | is_nameless) & is_kept).arg_true()
    numbers = texts.select(rough_number(pl.all()).name.keep()) if len(doubtful) else texts
    for count, record in enumerate(doubtful):
        caption = captions[record]
        own = numbers.row(record, named=True)
        follows = count < _MOST_CHECKED and any(
            _follows(own, block, fields, caption) for block in _blocks(numbers, is_scenario, record, caption)
        )
        has_figures = any(own[at] for at in fields if isinstance(fields[at], Number))
        has_model = any(texts[at][record] for at in fields if fields[at] in (*MODEL_INPUTS, *TOKEN_INPUTS))
        # Sum is also a kind of pooling or of loss.
        if re.fullmatch("(?i)sum", caption) and has_figures and not follows:
            verdicts[record] = Verdict.UNCLEAR
        elif follows or re.search(_ONLY_TOTAL, caption):
            verdicts[record] = Verdict.TOTAL
        # With a model of its own, Total recall is a run. Money alone would make any total a valid line.
        elif re.search(_BEGINS_OR_ENDS_WITH_TOTAL, caption) and is_budget and not has_model:
            is_plain = re.search("(?i)sub.?total", caption) or not has_figures
            verdicts[record] = Verdict.TOTAL if is_plain else Verdict.UNCLEAR
        elif re.search(_BEGINS_OR_ENDS_WITH_TOTAL, caption) and not has_figures:
            verdicts[record] = Verdict.UNCLEAR
        is_scenario[record] = record not in verdicts
    return verdicts | _summing_scenarios(texts, fields, is_scenario, is_named=bool(named_in))


def _blocks(numbers: pl.DataFrame, is_scenario: pl.Series, record: int, caption: str) -> list[pl.DataFrame]:
    """What a total at this record may cover: all scenarios above, or those since the last skipped row."""
    above = is_scenario.head(record)
    start = max((~above).arg_true(), default=-1) + 1
    # Every row is the sum of itself, so one row makes a block only in a table with subtotals.
    fewest = 1 if start or "sub" in caption.lower() else 2
    blocks = (numbers.head(record).filter(above), numbers[start:record])
    return [block for block in blocks if block.height >= fewest]


def _follows(own: dict[str, float | None], block: pl.DataFrame, fields: dict[str, Input], caption: str) -> bool:
    """One number is its column's sum. Each other input is that too, or is in its column's range, like an MFU."""
    is_average = re.search(r"(?i)^\W*(average|avg|mittelwert)", caption)
    has_match = False
    for at, value in own.items():
        if not value or (at in fields and not isinstance(fields[at], Number)):
            continue
        column = block[at].drop_nulls().to_list()
        if column and math.isclose(value, sum(column) / (len(column) if is_average else 1), rel_tol=_ROUNDING):
            has_match = has_match or is_size(fields.get(at)) or not any(own[at] for at in fields if is_size(fields[at]))
        elif at in fields and not (column and min(column) <= value <= max(column)):
            return False
    return has_match


def _summing_scenarios(
    texts: pl.DataFrame, fields: dict[str, Input], is_scenario: pl.Series, is_named: bool
) -> dict[int, Verdict]:
    """Those whose every size is the sum of all scenarios above, or of those since the last skipped row."""
    sizes = [at for at, field in fields.items() if is_size(field)]
    if not sizes:
        return {}
    rows = texts.select(rough_number(pl.col(sizes)).name.keep(), block=(~is_scenario).cum_sum())
    rows = rows.with_row_index().filter(is_scenario)
    position, stated = pl.int_range(pl.len()), pl.sum_horizontal(pl.col(sizes) > 0)
    matches = (
        ((pl.col(at).fill_null(0).cum_sum() - 2 * pl.col(at)).abs() <= _ROUNDING * pl.col(at)).fill_null(True)
        for at in sizes
    )
    has_two_above = pl.any_horizontal((pl.col(at) > 0) & ((pl.col(at) > 0).cum_sum() > 2) for at in sizes)
    summed = pl.when(pl.all_horizontal(has_two_above, *matches)).then((stated > 0).cum_sum() - 1)
    # A sweep of 100, 200, 300 is no total, so a match in one column counts only in the last row.
    is_telling = (position == pl.len() - 1) | ((stated > 1) & is_named)
    found = rows.select("index", summed=pl.when(is_telling).then(pl.coalesce(summed, summed.over("block"))))
    found = found.drop_nulls()
    return {record: Verdict.SUM_OF_MANY if count > 2 else Verdict.SUM_OF_TWO for record, count in found.rows()}
