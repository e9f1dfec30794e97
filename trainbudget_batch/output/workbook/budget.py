"""The sheet Budget: a row for each line, and a column for each month and quarter."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from trainbudget_batch.formula.to_excel import literal
from trainbudget_batch.ledger.budget import LINE, SUBTOTAL, Budget
from trainbudget_batch.ledger.entries import IDLE, LABELS
from trainbudget_batch.output.sections import Sentence
from trainbudget_batch.output.workbook import styles
from trainbudget_batch.output.workbook.book import Book, Cell
from trainbudget_batch.output.workbook.checks import IS_EDITED, IS_WITHHELD, Checks, unless
from trainbudget_batch.output.workbook.sums import LiveSums
from trainbudget_batch.read.files.cells import column_letters

Row = dict[str, Any]
MOST_CELLS = 2_000_000
_MOST_UNFOLDED_MONTHS, _ROWS_TO_SHARE_A_PAGE = 24, 14
_TITLES = {
    "forecast": "Forecast: what was spent, then what is to come",
    "budget": "Budget",
    "actual": "Actual",
    "variance": "Variance: above 0, the forecast is over the budget",
}


class BudgetSheet:
    """With progress or an approved budget, each of the four figures has a block of the same rows."""

    def __init__(self, budget: Budget, sums: LiveSums) -> None:
        self._budget, self._rows = budget, budget.table().to_dicts()
        self._firsts = {row["group"]: row["row"] for row in reversed(self._rows)}
        """The first row of each group. Those in no group come last."""
        has_actual = budget.option.ledger.has_progress
        self._totals = ["budget", *["actual"] * has_actual, *["forecast", "variance"] * budget.compares]
        self._blocks = [name for name in _TITLES if name in self._totals]
        months, quarters = budget.table("month"), budget.table("quarter")
        self._cells = {("month", row["row"], row["period"]): row for row in months.to_dicts()}
        self._cells |= {("quarter", row["row"], row["period"]): row for row in quarters.to_dicts()}
        periods = months["period"].drop_nulls().to_list()
        dated = pl.DataFrame({"month": range(min(periods, default=0), max(periods, default=0) + 1)})
        self._quarters = dict(
            dated.group_by(quarter=budget.quarter_of(pl.col("month")), maintain_order=True).all().rows()
        )
        self._months: list[int | None] = [*dated["month"], *[None] * months["period"].has_nulls()]
        self._letters = {month: column_letters(at) for at, month in enumerate(self._months, len(self._totals) + 2)}
        self._formulas = {
            name: sums.expenses(budget.pieces.filter(pl.col("basis").is_in(bases)), "group", "line", "period")
            for name, bases in budget.bases.items()
            if name in self._blocks
        }
        is_live = all(all(each.values()) for each in self._formulas.values())
        self._formulas, self._is_blank = (self._formulas, IS_WITHHELD) if is_live else ({}, IS_EDITED)
        self._largest = max(abs(row[name] or 0) for row in self._rows for name in self._totals)
        self._tops: dict[str, int] = {}
        self.size = len(self._blocks) * len(self._rows) * (len(self._months) + len(self._quarters))

    def add_page(self, book: Book, title: str, answer: Iterable[Sentence], checks: Checks) -> None:
        calendar = self._budget.option.calendar
        headers = [name.capitalize() if self._budget.compares else "Total" for name in self._totals]
        headers += ["No date" if at is None else calendar.period_name("month", at) for at in self._months]
        headers += [calendar.period_name("quarter", at) for at in self._quarters]
        names = min(max(len(self._name(row)) for row in self._rows) + 5, 48)
        is_folded = len(self._months) > _MOST_UNFOLDED_MONTHS
        levels = [0] * (len(self._totals) + 1) + [int(is_folded and at is not None) for at in self._months]
        widths = [max(names, 22), *[self._width(None)] * len(self._totals), *[self._width("month")] * len(self._months)]
        page = book.page(
            "Budget",
            [*widths, *[self._width("quarter")] * len(self._quarters)],
            at=0 if calendar.start else 1,
            levels=levels,
        )
        span = len(page.widths)
        page.add(Cell(title, styles.TITLE))
        for sentence in (each for each in answer if each.tone in ("lead", "error")):
            page.add(checks.figure(Cell(str(sentence), styles.TONES[sentence.tone], span=span)))
        page.say(self._about(), styles.SOFT)
        checks.add_alarm(page, span)
        right = styles.HEADER.but(align="right", indent=0)
        top = page.add(
            Cell("Line", styles.HEADER.but(align="left")), *(Cell(each, right) for each in headers), height=22
        )
        has_titles = len(self._blocks) > 1
        self._tops = {name: top + 1 + has_titles + at * (len(self._rows) + 1) for at, name in enumerate(self._blocks)}
        for block in self._blocks:
            if block != self._blocks[0] and len(self._rows) > _ROWS_TO_SHARE_A_PAGE:
                page.break_page()
            if has_titles:
                page.heading(_TITLES[block])
            for row in self._rows:
                page.add(*self._cells_of(block, row))
        sheet = page.sheet
        sheet.freeze_panes, sheet.print_title_rows = f"B{top + 1}", f"{top}:{top}"
        sheet.page_setup.fitToWidth = 1

    def _width(self, per: str | None) -> float:
        """With room for a sign and one more digit."""
        rows = [row for key, row in self._cells.items() if key[0] == per] or self._rows
        largest = max(abs(row[name] or 0) for row in rows for name in self._totals)
        return max(len(f"{largest:,.0f}") + 3, 10.5)

    def _about(self) -> str:
        option, idle = self._budget.option, LABELS[IDLE]
        is_idle_negative = any(
            (row["line"] or "").startswith(idle) and row["forecast"] < -0.5 for row in self._cells.values()
        )
        parts = {
            f"The option “{option.name}”.": option.plan.has_options,
            f"Expense in {option.plan.file.currency}, in the month in which it is incurred.": True,
            f"As of {option.calendar.words(option.as_of or 0)}.": option.as_of,
            "The budget is that of the approved plan.": option.setting.approved,
            "Lines pay a pool by the hour, so a full pool's idle cost is below 0 in a long month.": is_idle_negative,
            "* Accrued at the plan, since nothing reports it yet.": self._rows[-1]["is_accrued"],
        }
        return " ".join(text for text, applies in parts.items() if applies)

    def _name(self, row: Row) -> str:
        return str(row["line"] if row["level"] == LINE else f"Total {row['group'] or ''}".strip())[:200]

    def _cells_of(self, block: str, row: Row) -> Iterator[Cell]:
        fill = {LINE: None, SUBTOTAL: styles.PANEL}.get(row["level"], styles.BAND)
        style = styles.BODY.but(bold=row["level"] != LINE, fill=fill)
        yield Cell(self._name(row), style.but(align="left", indent=1 + bool(row["line"] and row["group"])))
        for name in self._totals:
            is_shown = block in (name, self._blocks[0])
            yield self._figure(
                name, row if is_shown else None, style.but(bold=True), self._across(name, row, self._months)
            )
        for month in self._months:
            found = self._cells.get(("month", row["row"], month))
            yield self._figure(block, found, style, self._of_month(block, found) if found else None)
        for quarter, months in self._quarters.items():
            found = self._cells.get(("quarter", row["row"], quarter))
            yield self._figure(block, found, style.but(fill=fill or styles.PANEL), self._across(block, row, months))

    def _figure(self, name: str, found: Row | None, style: styles.CellStyle, formula: str | None) -> Cell:
        if not found or found[name] is None:
            return Cell(None, style)
        is_accrued = (
            found["is_accrued"] and "month" in found and found["level"] == LINE and name in ("forecast", "actual")
        )
        digits = ("#,##0" if self._largest >= 10_000 else "#,##0.00") + ('"*"' if is_accrued else "_*")
        shown = f"{'+' * (name == 'variance')}{digits};-{digits};" + ("" if "period" in found else "0_*")
        style = style.but(number_format=shown, italic=is_accrued, align="right", indent=0)
        return Cell(found[name], style, unless(self._is_blank, formula or literal(found[name])))

    def _across(self, name: str, row: Row, months: list[Any]) -> str:
        at = self._tops[name] + row["row"]
        if name == "variance":
            return f"ROUND({self._across('forecast', row, months)}-{self._across('budget', row, months)},6)"
        return f"SUM({self._letters[months[0]]}{at}:{self._letters[months[-1]]}{at})"

    def _of_month(self, name: str, row: Row) -> str | None:
        """None for a figure that follows no edit, such as the approved budget."""
        if name == "variance":
            return self._across(name, row, [row["period"]])
        if row["level"] == LINE:
            return self._formulas.get(name, {}).get((row["group"], row["line"], row["period"]))
        letters, top = self._letters[row["period"]], self._tops[name]
        first, last = top + self._firsts[row["group"]], top + row["row"] - 1
        terms = [f"SUM({letters}{first}:{letters}{last})"] * (last >= first)
        # The rows of the groups hold each amount twice: in its line, and in its subtotal.
        terms += [f"SUM({letters}{top}:{letters}{first - 1})/2"] * (row["level"] != SUBTOTAL and first > top)
        return "+".join(terms)
