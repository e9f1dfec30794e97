"""The sheet Budget: a row for each line, and a column for each month and quarter."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl
from openpyxl.worksheet.datavalidation import DataValidation

from trainbudget_batch.formula.to_excel import literal
from trainbudget_batch.ledger.budget import LINE, SUBTOTAL, Budget
from trainbudget_batch.ledger.entries import IDLE, LABELS
from trainbudget_batch.output.sections import Sentence
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.book import Book, Page
from trainbudget_batch.output.workbook.cells import Cell
from trainbudget_batch.output.workbook.checks import IS_EDITED, IS_WITHHELD, unless
from trainbudget_batch.output.workbook.part_paid import priced_pieces
from trainbudget_batch.output.workbook.sums import LiveSums
from trainbudget_batch.read.files.cells import column_letters

Row = dict[str, Any]
_MOST_CELLS, _MOST_UNFOLDED_MONTHS, _ROWS_TO_SHARE_A_PAGE = 2_000_000, 24, 14
_NOT_AN_INPUT = "A figure typed here would be in no other total. Change its line in Scenarios, or add an invoice."
_TITLES = {
    "forecast": "Forecast: what was spent, then what is to come",
    "budget": "Budget",
    "actual": "Actual",
    "variance": "Variance: above 0, the forecast is over the budget",
}


class BudgetSheet:
    """With progress or an approved budget, each of the four figures has a block of the same rows."""

    def __init__(self, budget: Budget, sums: LiveSums) -> None:
        self._budget, self._checks, self._rows = budget, sums.scenarios.checks, budget.table().to_dicts()
        self._firsts = {row["group"]: row["row"] for row in reversed(self._rows)}
        """The first row of each group. Those in no group come last."""
        has_actual = budget.option.ledger.has_progress
        self._totals = ["budget", *["actual"] * has_actual, *["forecast", "variance"] * budget.compares]
        self._blocks = [name for name in _TITLES if name in self._totals]
        self._by_month, self._by_quarter = (
            {(row["row"], row["period"]): row for row in budget.table(per).to_dicts()} for per in ("month", "quarter")
        )
        self._formulas = self._live_formulas(sums) if sums.scenarios.posting.prices else {}
        periods = {key[-1] for key in (*self._by_month, *self._formulas)}
        dated = [month for month in periods if month is not None] or [0]
        months = pl.int_range(min(dated), max(dated) + 1)
        in_quarters = pl.select(month=months, quarter=budget.option.calendar.period_of(months, "quarter"))
        self._quarters = dict(in_quarters.group_by("quarter", maintain_order=True).agg("month").rows())
        self._months: list[int | None] = [*range(min(dated), max(dated) + 1), *periods & {None}]
        self._letters = {month: column_letters(at) for at, month in enumerate(self._months, len(self._totals) + 2)}
        self._largest = max(abs(row[name] or 0) for row in self._rows for name in self._totals)
        self._tops: dict[str, int] = {}
        self.fits = len(self._blocks) * len(self._rows) * (len(self._months) + len(self._quarters)) <= _MOST_CELLS

    def _live_formulas(self, sums: LiveSums) -> dict[tuple[Any, ...], str | None]:
        """By figure, group, line and month. There are none unless every figure has one."""
        pieces, formulas = priced_pieces(self._budget), dict[tuple[Any, ...], str | None]()
        for name in (each for each in self._blocks if each in self._budget.bases):
            own = pieces.filter(pl.col("basis").is_in(self._budget.bases[name])).with_columns(figure=pl.lit(name))
            formulas |= sums.expenses(own, "figure", "group", "line", "period")
        if not all(formulas.values()):
            return {}
        lines = {(row["group"], row["line"]) for row in self._rows}
        for formula in (formula for key, formula in formulas.items() if key[1:3] not in lines):
            self._checks.flag(f"{formula}<>0", "An edit needs a row that Budget lacks")
        return formulas

    def add_page(self, book: Book, answer: Iterable[Sentence]) -> None:
        calendar = self._budget.option.calendar
        headers = [name.capitalize() if self._budget.compares else "Total" for name in self._totals]
        headers += ["No date" if at is None else calendar.period_name("month", at) for at in self._months]
        headers += [calendar.period_name("quarter", at) for at in self._quarters]
        widths = [min(max(17, *(len(_name(row)) for row in self._rows)) + 5, 48)]
        widths += [self._width(self._rows)] * len(self._totals)
        widths += [self._width(self._by_month.values())] * len(self._months)
        widths += [self._width(self._by_quarter.values())] * len(self._quarters)
        is_folded = len(self._months) > _MOST_UNFOLDED_MONTHS
        levels = [0] * (len(self._totals) + 1) + [int(is_folded and at is not None) for at in self._months]
        page = Page(book, "Budget", widths, levels, before="Summary" if calendar.start else None)
        page.add(Cell(book.title, styles.TITLE))
        for sentence in (each for each in answer if each.tone in ("lead", "error")):
            self._checks.say(page, str(sentence), styles.TONES[sentence.tone])
        page.say(self._about(), styles.SOFT)
        self._checks.add_alarm(page)
        top, has_titles = page.add_header("Line", *headers), len(self._blocks) > 1
        self._tops = {name: top + 1 + has_titles + at * (len(self._rows) + 1) for at, name in enumerate(self._blocks)}
        for block in self._blocks:
            if block != self._blocks[0] and len(self._rows) > _ROWS_TO_SHARE_A_PAGE:
                page.break_page()
            if has_titles:
                page.heading(_TITLES[block])
            for row in self._rows:
                page.add(*self._cells_of(block, row))
        figures = f"B{top + 1}:{column_letters(len(widths))}{page.row}"
        refusal = DataValidation("custom", formula1="FALSE", showErrorMessage=True, error=_NOT_AN_INPUT, sqref=figures)
        page.sheet.add_data_validation(refusal)
        page.sheet.freeze_panes, page.sheet.print_title_rows = f"B{top + 1}", f"{top}:{top}"
        page.sheet.page_setup.fitToWidth = 1

    def _width(self, rows: Iterable[Row]) -> int:
        """With room for a sign and one more digit."""
        return max([8, *(len(f"{abs(row[name] or 0):,.0f}") for row in rows for name in self._totals)]) + 3

    def _about(self) -> str:
        option, months = self._budget.option, self._by_month.values()
        idle = (row["forecast"] for row in months if (row["line"] or "").startswith(LABELS[IDLE]))
        is_idle_negative = min(idle, default=0) < -0.5
        parts = {
            f"The option “{option.name}”.": option.plan.has_options,
            f"Expense in {option.plan.file.currency}, in the month in which it is incurred.": True,
            f"As of {option.calendar.words(option.as_of or 0)}.": option.as_of,
            "The budget is that of the approved plan.": option.setting.approved,
            "Lines pay a pool by the hour, so a full pool's idle cost is below 0 in a long month.": is_idle_negative,
            "* Accrued at the plan, since nothing reports it yet.": self._rows[-1]["is_accrued"],
        }
        return " ".join(text for text, applies in parts.items() if applies)

    def _cells_of(self, block: str, row: Row) -> Iterator[Cell]:
        is_line, fill = row["level"] == LINE, {LINE: None, SUBTOTAL: styles.PANEL}.get(row["level"], styles.BAND)
        style = styles.BODY.but(bold=not is_line, fill=fill, align="right", indent=0)
        yield Cell(_name(row), style.but(align="left", indent=1 + bool(is_line and row["group"])))
        for name in self._totals:
            is_shown = block in (name, self._blocks[0]) and row[name] is not None
            formula = self._across(name, row, self._months) if is_shown else None
            yield self._figure(row[name], formula, self._styled(style.but(bold=True), name, zero="0_*"))
        # An approved budget of an earlier release is not known by line.
        is_known, plain = row[block] is not None, self._styled(style, block)
        for month in self._months:
            found = self._by_month.get((row["row"], month), {})
            is_accrued = is_line and block in ("forecast", "actual") and found.get(block) and found["is_accrued"]
            formula = self._of_month(block, row, month, found.get(block)) if is_known else None
            marked = self._styled(style, block, mark='"*"') if is_accrued else plain
            yield self._figure(found.get(block), formula, marked)
        shaded = plain.but(fill=fill or styles.PANEL)
        for quarter, months in self._quarters.items():
            value = self._by_quarter.get((row["row"], quarter), {}).get(block)
            yield self._figure(value, self._across(block, row, months) if is_known else None, shaded)

    def _styled(self, style: styles.CellStyle, figure: str, mark: str = "_*", zero: str = "") -> styles.CellStyle:
        """A figure with no mark leaves room for one, so that the digits line up."""
        digits = ("#,##0" if self._largest >= 10_000 else "#,##0.00") + mark
        return style.but(number_format=f"{'+' * (figure == 'variance')}{digits};-{digits};{zero}")

    def _figure(self, value: float | None, formula: str | None, style: styles.CellStyle) -> Cell:
        is_blank = IS_WITHHELD if self._formulas else IS_EDITED
        shown = value if value and round(value, 8) else 0
        return Cell(shown, style, unless(is_blank, formula)) if formula else Cell(None, style)

    def _across(self, name: str, row: Row, months: list[Any]) -> str:
        if name == "variance":
            return f"ROUND({self._across('forecast', row, months)}-{self._across('budget', row, months)},6)"
        at = self._tops[name] + row["row"]
        return f"SUM({self._letters[months[0]]}{at}:{self._letters[months[-1]]}{at})"

    def _of_month(self, name: str, row: Row, month: int | None, value: float | None) -> str | None:
        if name == "variance":
            return self._across(name, row, [month])
        if row["level"] == LINE:
            # An approved budget follows no edit.
            formula = self._formulas.get((name, row["group"], row["line"], month), literal(value) if value else None)
            # Amounts that cancel would show as -0.
            return formula if value and round(value, 8) else formula and f"ROUND({formula},8)"
        letters, top = self._letters[month], self._tops[name]
        first, last = top + self._firsts[row["group"]], top + row["row"] - 1
        terms = [f"SUM({letters}{first}:{letters}{last})"] * (last >= first)
        # The rows of the groups hold each amount twice: in its line, and in its subtotal.
        terms += [f"SUM({letters}{top}:{letters}{first - 1})/2"] * (row["level"] != SUBTOTAL and first > top)
        return "+".join(terms)


def _name(row: Row) -> str:
    return str(row["line"] if row["level"] == LINE else f"Total {row['group'] or ''}".strip())[:200]
