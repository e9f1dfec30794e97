"""The Summary sheet: the answer first."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import polars as pl

from trainbudget_batch.ledger.entries import LABELS, PLANNED
from trainbudget_batch.ledger.ledger import TOTALS
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.money import costs, storage
from trainbudget_batch.model.money.breakdown import PARTS
from trainbudget_batch.model.registry import FIELDS, is_shown
from trainbudget_batch.model.time import lost_time
from trainbudget_batch.model.work.loss import PREDICTED_LOSS
from trainbudget_batch.model.work.progress import MEETS_DEADLINE
from trainbudget_batch.output.listings import cause_name, planned_name
from trainbudget_batch.output.sections import Sentence
from trainbudget_batch.output.workbook import charts, styles
from trainbudget_batch.output.workbook.book import Book, Page
from trainbudget_batch.output.workbook.cells import Cell
from trainbudget_batch.output.workbook.scenarios import SMALL_BATCH
from trainbudget_batch.output.workbook.sums import LiveSums
from trainbudget_batch.results import remarks

if TYPE_CHECKING:
    from trainbudget_batch.ledger.option import Option

COST, DAYS, HOURS = storage.TOTAL_COST, lost_time.ELAPSED_DAYS, costs.TOTAL_GPU_HOURS
_MOST_BARS, _MOST_POINTS, _WHOLE_FROM = 24, 2_000, 100_000


class SummarySheet:
    def __init__(self, book: Book, sums: LiveSums, answer: Iterable[Sentence]) -> None:
        self._sums, self._scenarios, self._checks = sums, sums.scenarios, sums.scenarios.checks
        self._results, self._overview = results, overview = sums.scenarios.results, sums.scenarios.overview
        totals = [overview.ranges.get(COST, (0, 0))[1], *(each.sums[COST.name] or 0 for each in results.ranked)]
        self._is_large = max(totals) >= _WHOLE_FROM
        self.page = page = Page(book, "Summary", (40, 24, 21, 19, 18))
        page.add(Cell(book.title, styles.TITLE))
        page.say(remarks.scope(results), styles.SOFT)
        if why_empty := remarks.why_empty(results):
            page.say(why_empty, styles.ALARM)
        for sentence in answer:
            self._checks.say(page, str(sentence), styles.TONES.get(sentence.tone, styles.PROSE))
        self._checks.add_alarm(page)
        if results.options:
            self._add_options()
            return
        if results.whole_plan and results.valid_count:
            self._add_totals(results.whole_plan)
        elif results.count:
            self._add_ranges()
        has_parts = results.count and results.whole_plan and self._add_breakdown(results.whole_plan)
        is_long = results.count > _MOST_BARS
        if has_parts and (is_long or sums.scenarios.posting.budget):
            return
        if results.count > 1 and not (is_long and self._add_scatter()):
            self._add_scenarios()

    @property
    def _measure(self) -> Field:
        """What tells the scenarios apart. Where each spends the same budget, only the loss does."""
        measure = COST if self._overview.ranges.get(COST, (0, 0))[1] else HOURS
        low, high = self._overview.ranges.get(measure, (0, 0))
        is_same = math.isclose(low or 0, high or 0)
        return PREDICTED_LOSS if is_same and self._scenarios.source_of(PREDICTED_LOSS) else measure

    def _header(self, field: Field) -> str:
        header = field.header(self._results.currency)
        return planned_name(header) if self._results.plan else header

    def _start_table(self, title: str, *headers: str | Field) -> None:
        self.page.heading(title)
        self.page.add_header(*(each if isinstance(each, str) else self._header(each) for each in headers))

    def _number(self, field: Field, value: float | None, formula: str | None = None, bold: bool = False) -> Cell:
        """Beside large sums, money and hours have no decimals."""
        display = Display.RATE if field.display is Display.EXACT else field.display
        if self._is_large and abs(value or 1) >= 1 and (display is Display.MONEY or "hours" in field.name):
            display = Display.WHOLE
        return self._checks.figure(Cell(value, styles.for_value(display, value).but(bold=bold), formula))

    def _add_ranges(self) -> None:
        ends = {"MIN": "Lowest", "MAX": "Highest"} if self._results.count > 1 else {"MIN": "Value"}
        self._start_table("The range" if self._results.count > 1 else "The answer", "", *ends.values())
        for field, values in self._overview.ranges.items():
            column = self._scenarios.down_to_last_scenario(self._scenarios.source_of(field) or "")
            cells = (
                self._number(field, value, f'IF(COUNT({column})=0,"",{function}({column}))', bold=True)
                for function, value in zip(ends, values, strict=False)
            )
            self.page.add(Cell(self._header(field), styles.TEXT), *cells)

    def _add_scenarios(self) -> None:
        """The few columns that matter most, which lie far apart in Scenarios."""
        page, scenarios, rows = self.page, self._scenarios, self._scenarios.frame.head(_MOST_BARS)
        fields = dict.fromkeys((self._measure, PREDICTED_LOSS, COST, HOURS, DAYS, MEETS_DEADLINE))
        filled = ((field, scenarios.source_of(field)) for field in fields)
        sources = dict([(field, source) for field, source in filled if source and rows[source].count()][:4])
        noun, is_whole = self._results.noun, rows.height == scenarios.frame.height
        self._start_table(f"Each {noun}" if is_whole else f"The first {rows.height} {noun}s", "Name", *sources)
        for at, row in enumerate(rows.iter_rows(named=True), 2):
            # By position, so that a deleted row leaves no #REF!.
            cells = {source: f"INDEX({scenarios.whole_column(source)},{at})" for source in ("name", *sources.values())}
            live = {source: f'IF({cell}="","",{cell})' for source, cell in cells.items()}
            figures = (self._number(field, row[source], live[source]) for field, source in sources.items())
            page.add(Cell(row["name"], styles.WRAPPING, live["name"]), *figures)
        if sources:
            charts.add_bars(page, self._header(next(iter(sources))), page.row + 1 - rows.height)
        is_added = f"SUMPRODUCT({scenarios.is_scenario}*1)>{scenarios.frame.height}"
        page.say(None, styles.ALARM, f'IF({is_added},"Rows that were added to Scenarios are not shown here.","")')

    def _total(self, field: Field, option: "Option", bold: bool = False) -> Cell:
        value = option.sums[field.name]
        return self._number(field, value, None if value is None else self._sums.total(field.name, option), bold)

    def _add_totals(self, plan: "Option") -> None:
        page, scenarios = self.page, self._scenarios
        page.heading("The whole plan")
        shown = [FIELDS[name] for name, value in plan.sums.items() if value is not None and name in FIELDS]
        # The breakdown has the parts of the cost, and a budget's reader has no use for FLOPs.
        unwanted = (Display.MONEY, Display.FLOPS) if scenarios.posting.budget else ()
        shown = [f for f in shown if f.name in TOTALS or f.display not in unwanted]
        shown = [f for f in shown if f is not costs.COMPUTE_COST or is_shown(costs.COMPUTE_COST, scenarios.program)]
        for field in sorted(shown, key=lambda f: (f.name not in plan.ledger.headline, not f.display.is_money)):
            is_headline = field.name in plan.ledger.headline
            header = Cell(self._header(field), styles.TEXT.but(bold=is_headline))
            page.add(header, self._total(field, plan, is_headline))
        warning = "Incomplete: some rows of Scenarios have no results, and are not in these totals."
        is_incomplete = f"{scenarios.count_of_rows}>SUMPRODUCT({scenarios.is_scenario}*1)"
        formula = None if self._results.selection.drops_rows else f'IF({is_incomplete},"{warning}","")'
        page.say(None if self._results.complete else warning, styles.ALARM, formula)

    def _add_options(self) -> None:
        page, options = self.page, self._results.options
        fields = [FIELDS[name] for name in options[0].ledger.headline if any(each.sums[name] for each in options)]
        self._start_table("Options", "Option", *fields, "")
        for option in options:
            remark = "Incomplete" if option.invalid else None if option.verdict.fits else "Does not fit"
            alarm = self._checks.figure(Cell(remark, styles.ALARM_BODY.but(align="right")))
            page.add(Cell(option.name, styles.WRAPPING), *(self._total(field, option) for field in fields), alarm)
        if fields:
            charts.add_bars(page, f"{self._header(fields[0])} of each option", page.row + 1 - len(options))

    def _add_breakdown(self, plan: "Option") -> bool:
        page, measure = self.page, COST if plan.sums[COST.name] else HOURS
        amounts = {each.label: each.cost if measure is COST else each.gpu_hours for each in plan.breakdown}
        fields = {part.label: part.cost if measure is COST else part.hours for part in PARTS}
        used = {label: field for label, field in fields.items() if field and self._scenarios.program.applies(field)}
        parts = {label: self._sums.total(field.name, plan) for label, field in used.items()}
        of_pools = plan.ledger.entries.filter(pl.col("position").is_null(), measure is COST, basis=PLANNED)
        added = self._sums.expenses(of_pools.with_columns(pl.col("kind").replace(LABELS)), "kind")
        parts |= {label: formula for (label,), formula in added.items() if formula != "0"}
        if len(parts) < 2:
            return False
        is_live = all(parts.values())
        self._start_table("What the planned total is made of", "Part", measure)
        for label, formula in parts.items():
            amount = self._number(measure, amounts.get(label) or 0.0, formula if is_live else None)
            page.add(Cell(cause_name(label, measure is COST, self._results.has_priced_pools), styles.TEXT), amount)
        charts.add_bars(page, f"{self._header(measure)} of each part", page.row + 1 - len(parts))
        return True

    def _add_scatter(self) -> bool:
        scenarios, measure, rows = self._scenarios, self._measure, self._scenarios.frame.head(_MOST_POINTS)
        days, source = scenarios.source_of(DAYS), scenarios.source_of(measure)
        # Excel gives up the x values of a scatter chart if one of them is text.
        if not (days and source) or rows[days].has_nulls():
            return False
        numbers = {name: at for at, name in enumerate(scenarios.columns, 1)}
        xs, ys = (charts.Cells("Scenarios", numbers[each], 2, rows[each].to_list()) for each in (days, source))
        title = f"{measure.label} against days" + f", first {rows.height:,}" * (rows.height < self._results.count)
        charts.add_scatter(self.page, title, self._header(DAYS), xs, self._header(measure), ys)
        return True

    def add_notes(self, notes: Sequence[str]) -> None:
        page, results, scenarios = self.page, self._results, self._scenarios
        if notes:
            page.heading("How to read these figures")
        for note in notes:
            self._checks.say(page, note)
        page.heading("Using this workbook")
        page.say(
            "Edit the yellow cells, and the formulas follow. A figure that cannot follow an edit goes blank until you "
            "run trainbudget on this workbook. For a new row in Scenarios, copy a whole one. The + above its last "
            "column unfolds the other results and the working."
        )
        if copied := ", ".join(field.label for field in scenarios.entries.defaults.copied):
            page.say(
                "These defaults are written into each row that takes them, since on a sheet Defaults they would reach "
                f"other rows too: {copied}."
            )
        if (listed := scenarios.invalid.height) < results.invalid_count:
            page.say(f"Scenarios lists only the first {listed:,} of the {results.invalid_count:,} invalid ones.")
        if results.count > SMALL_BATCH:
            page.say(
                f"Past {SMALL_BATCH:,} scenarios an edited row is not checked, and there are no Sensitivity and "
                "Capacity sheets. Detail has both for any one scenario, "
                "and --table sensitivity,capacity writes them all as CSV or Parquet."
            )
        page.fit_rows_to_paper(110)
