"""The Summary sheet: the answer first."""

import math
from collections.abc import Iterable, Sequence

import polars as pl
from openpyxl.chart import Reference

from trainbudget_batch.ledger.entries import LABELS, PLANNED
from trainbudget_batch.ledger.ledger import TOTALS
from trainbudget_batch.ledger.option import Option
from trainbudget_batch.model.display import Display, counted
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.money import costs, storage
from trainbudget_batch.model.money.breakdown import PARTS
from trainbudget_batch.model.registry import FIELDS, is_shown
from trainbudget_batch.model.time import lost_time
from trainbudget_batch.model.work.loss import PREDICTED_LOSS
from trainbudget_batch.model.work.progress import MEETS_DEADLINE
from trainbudget_batch.output.columns import planned_name, simplest_form
from trainbudget_batch.output.sections import Sentence
from trainbudget_batch.output.workbook import charts, styles
from trainbudget_batch.output.workbook.book import Book, Cell
from trainbudget_batch.output.workbook.scenarios import SMALL_BATCH, ScenarioSheet
from trainbudget_batch.output.workbook.sums import LiveSums
from trainbudget_batch.results import remarks
from trainbudget_batch.results.overview import Overview

COST, DAYS, HOURS = storage.TOTAL_COST, lost_time.ELAPSED_DAYS, costs.TOTAL_GPU_HOURS
_MOST_BARS, _MOST_POINTS, _WHOLE_MONEY = 24, 2_000, 100_000
_WIDTHS = (40, 21, 21, 19, 16)
_WRAPPING = styles.TEXT.but(wraps=True)


class SummarySheet:
    def __init__(
        self, book: Book, scenarios: ScenarioSheet, sums: LiveSums, overview: Overview, answer: Iterable[Sentence]
    ) -> None:
        self._scenarios, self._sums, self._overview, self._checks = scenarios, sums, overview, scenarios.lookups.checks
        self._results = results = scenarios.results
        totals = [overview.ranges.get(COST, (0, 0))[1], *(each.sums[COST.name] or 0 for each in results.ranked)]
        self._money = Display.WHOLE if max(totals) >= _WHOLE_MONEY else Display.MONEY
        self.page = page = book.page("Summary", _WIDTHS, at=0)
        page.add(Cell(results.title[:200], styles.TITLE))
        page.say(remarks.scope(results), styles.SOFT)
        if why_empty := remarks.why_empty(results):
            page.say(why_empty, styles.ALARM)
        for sentence in answer:
            page.add(
                self._checks.figure(
                    Cell(str(sentence), styles.TONES.get(sentence.tone, styles.PROSE), span=len(_WIDTHS))
                )
            )
        self._checks.add_alarm(page, len(_WIDTHS))
        if results.options:
            self._add_options()
            return
        if results.whole_plan and results.valid_count:
            self._add_totals(results.whole_plan)
        elif results.count:
            self._add_ranges()
            self._add_picks()
        if 1 < results.count <= _MOST_BARS and not scenarios.posting.budget:
            self._add_scenarios()
        if results.count and not (results.whole_plan and self._add_breakdown(results.whole_plan)):
            self._add_chart()

    def _start_table(self, title: str, *headers: str | Field) -> None:
        self.page.heading(title)
        texts = (each if isinstance(each, str) else self._header(each) for each in headers)
        self.page.add(
            *(Cell(text, styles.HEADER.but(align="right" if at else "left")) for at, text in enumerate(texts))
        )

    def _number(self, field: Field, value: float | None, formula: str | None = None, bold: bool = False) -> Cell:
        size = abs(value) if value else None
        display = {Display.EXACT: Display.RATE, Display.MONEY: self._money}.get(field.display, field.display)
        style = styles.for_display(display, styles.BODY.but(bold=bold), size, size)
        return self._checks.figure(Cell(value, style, formula))

    def _header(self, field: Field) -> str:
        if self._results.plan:
            return planned_name(field.header(self._results.currency))
        return simplest_form(field, self._scenarios.program).header(self._results.currency)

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

    def _add_picks(self) -> None:
        page, figure = self.page, self._checks.figure
        measure = COST if COST in self._overview.ranges else HOURS
        if self._overview.workloads:
            self._start_table("Best options", "Scenario", "Best at", measure, DAYS, "On time")
        for workload in self._overview.workloads:
            title = f"{workload.label}: {counted(workload.options, 'option')}. {workload.remark or ''}"
            page.add(figure(Cell(title, _WRAPPING.but(bold=True, fill=styles.PANEL), span=len(_WIDTHS))))
            for pick in workload.picks:
                row, caveat = pick.row, f" ({remarks.FP8_CAVEAT})" if pick.assumes_fp8_speedup else ""
                on_time = {True: "yes", False: "no", None: None}[row[MEETS_DEADLINE.name]]
                page.add(
                    figure(Cell(row["name"][:200] + caveat, _WRAPPING)),
                    figure(Cell(pick.best_at, _WRAPPING.but(align="right"))),
                    *(self._number(field, row[field.name]) for field in (measure, DAYS)),
                    figure(Cell(on_time, styles.BODY.but(align="right"))),
                )
        if more := self._overview.more_workloads:
            page.say(f"{counted(more, 'more workload')} not shown. Select one with --where.", styles.SOFT)

    def _add_scenarios(self) -> None:
        """The few columns that matter most, which lie far apart in Scenarios."""
        page, scenarios = self.page, self._scenarios
        filled = ((f, scenarios.source_of(f)) for f in (PREDICTED_LOSS, HOURS, COST, DAYS, MEETS_DEADLINE))
        sources = dict([(f, source) for f, source in filled if source and scenarios.frame[source].count()][:4])
        self._start_table("Each line" if self._results.plan else "Each scenario", "Name", *sources)
        for at, row in enumerate(scenarios.frame.iter_rows(named=True), 2):
            # By position, so that a deleted row leaves no #REF!.
            cells = {source: f"INDEX({scenarios.whole_column(source)},{at})" for source in ("name", *sources.values())}
            live = {source: f'IF({cell}="","",{cell})' for source, cell in cells.items()}
            figures = (self._number(field, row[source], live[source]) for field, source in sources.items())
            page.add(Cell(row["name"], _WRAPPING, live["name"]), *figures)
        warning = "Scenarios has rows that were added since, and are not listed or charted here."
        added = f'IF(SUMPRODUCT({scenarios.is_scenario}*1)>{scenarios.frame.height},"{warning}","")'
        page.add(Cell(None, styles.ALARM, added, span=len(_WIDTHS)))

    def _total(self, field: Field, option: Option, bold: bool = False) -> Cell:
        value = option.sums[field.name]
        return self._number(field, value, None if value is None else self._sums.total(field.name, option), bold)

    def _add_totals(self, plan: Option) -> None:
        page, scenarios = self.page, self._scenarios
        page.heading("The whole plan")
        shown = [FIELDS[name] for name, value in plan.sums.items() if value is not None and name in FIELDS]
        # The breakdown has the parts of the cost, and a budget's reader has no use for FLOPs.
        unwanted = (Display.MONEY, Display.FLOPS) if scenarios.posting.budget else ()
        shown = [f for f in shown if f.name in TOTALS or f.display not in unwanted]
        shown = [f for f in shown if f is not costs.COMPUTE_COST or is_shown(costs.COMPUTE_COST, scenarios.program)]
        for field in sorted(shown, key=lambda f: (f.name not in plan.ledger.headline, not f.display.is_money)):
            is_headline = field.name in plan.ledger.headline
            label = Cell(self._header(field), styles.TEXT.but(bold=is_headline))
            page.add(label, self._total(field, plan, bold=is_headline))
        warning = "Incomplete: some rows of Scenarios have no results, and are not in these totals."
        is_incomplete = f"{scenarios.count_of_rows}>SUMPRODUCT({scenarios.is_scenario}*1)"
        formula = None if self._results.selection.drops_rows else f'IF({is_incomplete},"{warning}","")'
        page.add(Cell(None if self._results.complete else warning, styles.ALARM, formula, span=len(_WIDTHS)))

    def _add_options(self) -> None:
        page, options = self.page, self._results.options
        fields = [FIELDS[name] for name in options[0].ledger.headline if any(each.sums[name] for each in options)]
        self._start_table("Options", "Option", *fields, "")
        first = page.row + 1
        for option in options:
            remark = "Incomplete" if option.invalid else None if option.verdict.fits else "Does not fit"
            cells = (self._total(field, option) for field in fields)
            alarm = self._checks.figure(Cell(remark, styles.ALARM_BODY.but(align="right")))
            page.add(Cell(option.name, _WRAPPING), *cells, alarm)
        for field in fields[:1]:
            names, values = (charts.cells(page, at, first, min(page.row, first + 2 * _MOST_BARS)) for at in (1, 2))
            charts.add_bars(page, f"{planned_name(field.label)} of each option", self._header(field), names, values)

    def _add_breakdown(self, plan: Option) -> bool:
        page, measure = self.page, COST if plan.sums[COST.name] else HOURS
        amounts = {each.label: each.cost if measure is COST else each.gpu_hours for each in plan.breakdown}
        fields = {part.label: part.cost if measure is COST else part.hours for part in PARTS}
        parts = {
            label: self._sums.total(field.name, plan)
            for label, field in fields.items()
            if field and self._scenarios.program.applies(field)
        }
        of_pools = plan.ledger.entries.filter(pl.col("position").is_null(), basis=PLANNED)
        added = self._sums.expenses(of_pools.with_columns(pl.col("kind").replace(LABELS)), "kind")
        parts |= {str(label): formula for (label,), formula in added.items() if measure is COST}
        if len(parts) < 2:
            return False
        is_live = all(parts.values()) and self._sums.total(measure.name, plan)
        title, data = "What the planned total is made of", charts.data_page(page.book)
        self._start_table(title, "Part", measure, "Running total")
        first, top, running = page.row + 1, data.row + 1, 0.0
        for label, formula in parts.items():
            row, amount = page.row + 1, amounts.get(label) or 0.0
            running += amount
            page.add(
                Cell(label, styles.TEXT),
                self._number(measure, amount, formula if is_live else None),
                self._number(measure, running, f"SUM(B${first}:B{row})" if is_live else None),
            )
            own, end = f"N(Summary!B{row})", f"N(Summary!C{row})"
            start = Cell(min(running, running - amount), formula=f"MIN({end},{end}-{own})")
            data.add(start, Cell(abs(amount), formula=f"ABS({own})"))
        row = page.add(Cell("Total", styles.TEXT.but(bold=True)), self._total(measure, plan, bold=True))
        data.add(Cell(0), Cell(plan.sums[measure.name] or 0.0, formula=f"N(Summary!B{row})"))
        starts, lengths = (charts.cells(data, column, top, data.row) for column in (1, 2))
        names, axis_title = charts.cells(page, 1, first, row), self._header(measure)
        charts.add_floating_bars(page, title, axis_title, names, starts, [("", lengths, styles.BLUE)])
        return True

    def _add_chart(self) -> None:
        scenarios, count = self._scenarios, self._results.count
        measure = COST if self._overview.ranges.get(COST, (0, 0))[1] else HOURS
        low, high = self._overview.ranges.get(measure, (0, 0))
        if scenarios.source_of(PREDICTED_LOSS) and math.isclose(low or 0, high or 0):
            # Each scenario spends the same budget, so only the loss tells them apart.
            measure = PREDICTED_LOSS
        source, days = scenarios.source_of(measure) or "", scenarios.source_of(DAYS)
        # Excel gives up the x values of a scatter chart if one of them is text.
        has_days = days is not None and not scenarios.frame[days].head(_MOST_POINTS).has_nulls()
        is_scatter = has_days and count > _MOST_BARS
        shown = min(count, _MOST_POINTS if is_scatter else _MOST_BARS)
        part = f", first {shown:,} scenarios" if shown < count else ""

        def cells(column: str) -> Reference:
            return charts.cells(scenarios.page, scenarios.column_number(column), 2, shown + 1)

        label, header = simplest_form(measure, scenarios.program).label, self._header(measure)
        if is_scatter:
            series = [("Scenarios", cells(days or ""), cells(source), False)]
            charts.add_scatter(self.page, f"{label} against days{part}", self._header(DAYS), header, series)
        else:
            charts.add_bars(self.page, label + part, header, cells("name"), cells(source))

    def add_notes(self, notes: Sequence[str]) -> None:
        page, results, defaults = self.page, self._results, self._scenarios.entries.defaults
        page.heading("How to read these figures")
        for note in notes:
            page.add(self._checks.figure(Cell(note, styles.PROSE, span=len(_WIDTHS))))
        page.heading("Using this workbook")
        page.say(
            "Edit the yellow cells, and the formulas follow. A figure that cannot follow an edit goes blank until you "
            "run trainbudget on this workbook. For a new row in Scenarios, copy a whole one. The + above its last "
            "column unfolds the other results and the working."
        )
        if copied := ", ".join(field.label for field in defaults.copied):
            page.say(
                "These defaults are written into each row that takes them, since on a sheet Defaults they would reach "
                f"other rows too: {copied}."
            )
        if (listed := self._scenarios.page.row - self._scenarios.last_valid_row) < results.invalid_count:
            page.say(f"Scenarios lists only the first {listed:,} of the {results.invalid_count:,} invalid ones.")
        if results.count > SMALL_BATCH:
            page.say(
                f"Past {SMALL_BATCH:,} scenarios an edited row is not checked, and there are no Sensitivity and "
                "Capacity sheets. Detail has both for any one scenario, "
                "and --table sensitivity,capacity writes them all as CSV or Parquet."
            )
        page.fit_rows_to_paper(110)
