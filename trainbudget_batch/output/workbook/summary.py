"""The Summary sheet: the answer first."""

import math
from collections.abc import Sequence

from openpyxl.chart import Reference

from trainbudget_batch.compare.gate import Violation
from trainbudget_batch.formula.to_excel import literal
from trainbudget_batch.ledger.ledger import TOTALS
from trainbudget_batch.ledger.option import Option
from trainbudget_batch.model.display import Display, counted
from trainbudget_batch.model.fields import Field, Result
from trainbudget_batch.model.gpus.hardware import GPU
from trainbudget_batch.model.money import costs, storage
from trainbudget_batch.model.money.breakdown import PARTS
from trainbudget_batch.model.registry import FIELDS, ROW_CHECK, is_shown
from trainbudget_batch.model.speed.intervals import POINT_OF
from trainbudget_batch.model.time import lost_time
from trainbudget_batch.model.work.loss import PREDICTED_LOSS
from trainbudget_batch.model.work.progress import MEETS_DEADLINE
from trainbudget_batch.output.columns import simplest_form
from trainbudget_batch.output.workbook import charts, styles
from trainbudget_batch.output.workbook.book import Book, Cell
from trainbudget_batch.output.workbook.cell_xml import LINE_HEIGHT
from trainbudget_batch.output.workbook.checks import OUTDATED, UNSOUND, WHY_UNSOUND, any_says
from trainbudget_batch.output.workbook.money import add_money_tables
from trainbudget_batch.output.workbook.scenarios import SMALL_BATCH, ScenarioSheet
from trainbudget_batch.results import remarks
from trainbudget_batch.results.overview import Overview

COST, DAYS, HOURS = storage.TOTAL_COST, lost_time.ELAPSED_DAYS, costs.TOTAL_GPU_HOURS
_MOST_BARS, _MOST_POINTS = 24, 2_000
_LEFT_HEADER, _RIGHT_HEADER = styles.HEADER.but(align="left"), styles.HEADER.but(align="right")


class SummarySheet:
    def __init__(
        self, book: Book, scenarios: ScenarioSheet, overview: Overview, violations: Sequence[Violation]
    ) -> None:
        self._scenarios, self._overview = scenarios, overview
        self._results = results = scenarios.results
        self._page = page = book.page("Summary", [34, 21, 21, 19, 16, 16], at=0)
        page.add(Cell(results.title[:200], styles.TITLE))
        page.say(remarks.scope(results) + (" No problems." if results.problems.is_empty() else ""), styles.SOFT)
        for alarm in (remarks.why_empty(results), *(f"Limit failed. {each.message}" for each in violations[:10])):
            if alarm:
                page.say(alarm, styles.ALARM)
        for setback in overview.setbacks:
            page.say(f"As written: {setback}", styles.ALARM)
        if not results.problems.is_empty():
            page.say(f"{remarks.problem_count(results.problems)}: see the sheet Problems.", styles.ALARM)
        if assumed := remarks.assumptions(results):
            page.say(f"Assumed, since the file does not say: {', '.join(assumed)}.")
        if advice := remarks.advice(results, overview):
            page.say(f"Advice for {advice}")
        self._is_withheld = self._add_checks()
        has_chart = False
        if results.whole_plan and results.valid_count:
            self._add_totals(results.whole_plan)
            has_chart = self._add_breakdown(results.whole_plan)
        elif results.count and not results.options:
            self._add_ranges()
            self._add_picks()
        add_money_tables(page, scenarios, lambda rows: self._sum(COST, rows=[rows]))
        if 1 < results.count <= _MOST_BARS:
            self._add_scenarios()
        # Options have their own chart, since their scenarios alone leave out what a commitment costs.
        if results.count and not has_chart and not results.options:
            self._add_chart()
        self._add_notes()
        page.fit_rows_to_paper(110)

    def _add_checks(self) -> str:
        """Alarms that follow edits. Gives the condition under which the live figures are withheld."""
        page, scenarios = self._page, self._scenarios
        alarms = {}
        if ROW_CHECK.name in scenarios.letters:
            invalid = f'COUNTIF({scenarios.whole_column(ROW_CHECK.name)},"INVALID")>0'
            alarms[invalid] = literal(
                "An edit has made a row of Scenarios invalid, so figures that may be wrong are withheld."
            )
        alarms[any_says(UNSOUND)] = f'{WHY_UNSOUND}&" Figures are withheld."'
        withheld = f"OR({','.join(alarms)})"
        if scenarios.choices.check in scenarios.checks:
            outdated = f'COUNTIF({scenarios.whole_column(scenarios.choices.check.name)},"{OUTDATED}")>0'
            alarms[outdated] = literal(
                "Chosen values are held from before an edit. Run trainbudget on this file to choose again."
            )
        formula = "".join(f"IF({condition},{text}," for condition, text in alarms.items())
        page.add(Cell(None, styles.ALARM, formula + '""' + ")" * len(alarms), span=6), height=2 * LINE_HEIGHT)
        return withheld

    def _unless_withheld(self, formula: str) -> str:
        return f'IF({self._is_withheld},"",{formula})'

    def _number(self, field: Field, value: float | None, formula: str | None = None, bold: bool = False) -> Cell:
        size = abs(value) if value else None
        display = Display.RATE if field.display is Display.EXACT else field.display
        return Cell(value, styles.for_display(display, styles.BODY.but(bold=bold), size, size), formula)

    def _header(self, field: Field) -> str:
        return simplest_form(field, self._scenarios.program).header(self._results.currency)

    def _add_ranges(self) -> None:
        page = self._page
        page.heading("The range" if self._results.count > 1 else "The answer")
        ends = (("MIN", "Lowest"), ("MAX", "Highest")) if self._results.count > 1 else (("MIN", "Value"),)
        page.add(Cell("", _LEFT_HEADER), *(Cell(word, _RIGHT_HEADER) for _, word in ends))
        for field, values in self._overview.ranges.items():
            column = self._scenarios.down_to_last_scenario(self._scenarios.source_of(field) or "")
            cells = (
                self._number(
                    field, value, self._unless_withheld(f'IF(COUNT({column})=0,"",{function}({column}))'), bold=True
                )
                for (function, _), value in zip(ends, values, strict=False)
            )
            page.add(Cell(self._header(field), styles.TEXT), *cells)

    def _add_picks(self) -> None:
        page, workloads = self._page, self._overview.workloads
        if not workloads:
            return
        measure = COST if COST in self._overview.ranges else HOURS
        page.heading("Best options, as written")
        page.add(
            Cell("Best at", _LEFT_HEADER),
            Cell("Scenario", _LEFT_HEADER, span=2),
            *(Cell(text, _RIGHT_HEADER) for text in (self._header(measure), self._header(DAYS), "On time")),
        )
        for workload in workloads:
            title = f"{workload.label}: {counted(workload.options, 'option')}. {workload.remark or ''}"
            page.say(title, styles.TEXT.but(bold=True, fill=styles.PANEL, wraps=True))
            for pick in workload.picks:
                row, wrapping = pick.row, styles.TEXT.but(wraps=True)
                on_time = {True: "yes", False: "no", None: None}[row[MEETS_DEADLINE.name]]
                page.add(
                    Cell(pick.best_at, wrapping),
                    Cell(
                        row["name"][:200] + (f" ({remarks.FP8_CAVEAT})" if pick.assumes_fp8_speedup else ""),
                        wrapping,
                        span=2,
                    ),
                    self._number(measure, row[measure.name]),
                    self._number(DAYS, row[DAYS.name]),
                    Cell(on_time, styles.BODY.but(align="right")),
                )
        if self._overview.more_workloads:
            page.say(
                f"{counted(self._overview.more_workloads, 'more workload')} not shown. Select one with --where.",
                styles.SOFT,
            )

    def _add_scenarios(self) -> None:
        """The few columns that matter most, which lie far apart in Scenarios."""
        page, scenarios = self._page, self._scenarios
        fields = (PREDICTED_LOSS, HOURS, COST, DAYS, MEETS_DEADLINE)
        filled = ((field, scenarios.source_of(field)) for field in fields)
        sources = dict([(f, source) for f, source in filled if source and scenarios.frame[source].count()][:4])
        page.heading("Each scenario")
        page.add(
            Cell("Scenario", _LEFT_HEADER, span=2), *(Cell(self._header(field), _RIGHT_HEADER) for field in sources)
        )
        for at, row in enumerate(scenarios.frame.iter_rows(named=True), 2):

            def live(source: str, at: int = at) -> str:
                # By position, so that a deleted row leaves no #REF!.
                cell = f"INDEX({scenarios.whole_column(source)},{at})"
                return f'IF({cell}="","",{cell})'

            figures = (self._number(field, row[source], live(source)) for field, source in sources.items())
            page.add(Cell(row["name"], styles.TEXT, live("name"), span=2), *figures)
        warning = "Scenarios has rows that were added since, and are not listed or charted here."
        added = f'IF(SUMPRODUCT({scenarios.is_scenario}*1)>{scenarios.frame.height},"{warning}","")'
        page.add(Cell(None, styles.ALARM, added, span=6))

    def _sum(self, field: Field, only_gpu: str | None = None, rows: Sequence[str] = ()) -> str | None:
        """None where the sheet holds only a selection of the plan, whose totals are then as written."""
        scenarios = self._scenarios
        source, hours = scenarios.source_of(field), scenarios.source_of(HOURS)
        if self._results.selection.drops_rows or not source or not hours:
            return None
        if field.name in TOTALS and self._results.plan and any(self._results.plan.beyond_lines(field.name).values()):
            return None
        if field.name in TOTALS and field.display.is_money and self._results.has_priced_pools:
            return None
        rows = [*rows, f"({scenarios.bounded_column(scenarios.source_of(GPU) or '')}={only_gpu})"] if only_gpu else rows
        total, needed = scenarios.total(source, *rows), source
        if point := POINT_OF.get(field):
            # A row with no forecast counts as it is.
            needed = scenarios.source_of(point) or ""
            total += "+" + scenarios.total(needed, *rows, f"(1-ISNUMBER({scenarios.bounded_column(source)}))")
        if needed != hours and (point or (isinstance(field, Result) and field.summed == "all")):
            has_hours, has_own = (f"ISNUMBER({scenarios.bounded_column(each)})" for each in (hours, needed))
            lacking = "*".join([scenarios.is_scenario, *rows, has_hours, f"(1-{has_own})"])
            total = f'IF(SUMPRODUCT({lacking})>0,"",{total})'
        return self._unless_withheld(total)

    def _add_totals(self, totals: Option) -> None:
        page, results, scenarios = self._page, self._results, self._scenarios
        page.heading("The whole plan" + (", as written" if results.selection.drops_rows else ""))
        shown = [FIELDS[name] for name, value in totals.sums.items() if value is not None and name in FIELDS]
        shown = [f for f in shown if f is not costs.COMPUTE_COST or is_shown(costs.COMPUTE_COST, scenarios.program)]
        for field in sorted(shown, key=lambda field: field is not COST):
            page.add(
                Cell(
                    field.header(results.currency) + ", as written" * bool(self._sum(HOURS) and not self._sum(field)),
                    styles.TEXT,
                ),
                self._number(field, totals.sums[field.name], self._sum(field), bold=True),
            )
        if self._sum(HOURS):
            names, hours = (scenarios.bounded_column(source or "") for source in ("name", scenarios.source_of(HOURS)))
            is_named = f'({names}<>"")*({names}<>"Total")*({names}<>"Sum")'
            warning = "Incomplete: some rows of Scenarios have no results, and are not in these totals."
            formula = f'IF(SUMPRODUCT({is_named}*(1-{scenarios.is_scenario}*ISNUMBER({hours})))>0,"{warning}","")'
            page.add(Cell(None if results.complete else warning, styles.ALARM, formula, span=6))
        elif incomplete := remarks.incomplete(results):
            page.say(incomplete, styles.ALARM)
        if len(totals.by_accelerator) > 1:
            fields = [
                f
                for f in (HOURS, costs.NODE_HOURS, COST)
                if any(sums[f.name] is not None for sums in totals.by_accelerator.values())
            ]
            page.heading("By accelerator")
            page.add(
                Cell("Accelerator", _LEFT_HEADER),
                *(Cell(field.header(results.currency), _RIGHT_HEADER) for field in fields),
            )
            for gpu, sums in list(totals.by_accelerator.items())[:50]:
                name = f"$A{page.row + 1}" if gpu else '""'
                page.add(
                    Cell(gpu or "No GPU named", styles.TEXT),
                    *(self._number(f, sums[f.name], self._sum(f, name)) for f in fields),
                )

    def _add_breakdown(self, totals: Option) -> bool:
        page, scenarios = self._page, self._scenarios
        in_money = bool(totals.sums[COST.name])
        measure = COST if in_money else HOURS
        amounts = {each.label: (each.cost if in_money else each.gpu_hours) for each in totals.breakdown}
        parts = [
            (part.label, self._sum(field))
            for part in PARTS
            if (field := part.cost if in_money else part.hours) and scenarios.program.applies(field)
        ]
        parts += [(label, None) for label in amounts if in_money and label not in dict(parts)]
        if len(parts) < 2:
            return False
        page.heading("From clean compute to the total")
        headers = (measure.header(self._results.currency), "Running total")
        page.add(Cell("Part", _LEFT_HEADER), *(Cell(text, _RIGHT_HEADER) for text in headers))
        first, running = page.row + 1, 0.0

        data = charts.data_page(page.book)
        top = data.row + 1
        for label, formula in parts:
            row, amount = page.row + 1, amounts.get(label) or 0.0
            running += amount
            page.add(
                Cell(label, styles.TEXT),
                self._number(measure, amount, formula),
                self._number(measure, running, self._unless_withheld(f"SUM(B${first}:B{row})")),
            )
            own, end = f"N(Summary!B{row})", f"N(Summary!C{row})"
            start = Cell(min(running, running - amount), formula=f"MIN({end},{end}-{own})")
            data.add(start, Cell(abs(amount), formula=f"ABS({own})"))
        total = totals.sums[measure.name] or 0.0
        row = page.add(
            Cell("Total", styles.TEXT.but(bold=True)),
            self._number(measure, total, self._sum(measure), bold=True),
            Cell(None, styles.BODY),
        )
        data.add(Cell(0), Cell(total, formula=f"N(Summary!B{row})"))
        names = charts.cells(page, 1, first, row)
        starts, lengths = (charts.cells(data, column, top, data.row) for column in (1, 2))
        title, axis_title = "From clean compute to the total", measure.header(self._results.currency)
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

        label = simplest_form(measure, scenarios.program).label
        if is_scatter:
            series = [("Scenarios", cells(days or ""), cells(source), False)]
            charts.add_scatter(
                self._page, f"{label} against days{part}", self._header(DAYS), self._header(measure), series
            )
        else:
            charts.add_bars(self._page, label + part, self._header(measure), cells("name"), cells(source))

    def _add_notes(self) -> None:
        page, results = self._page, self._results
        page.heading("How to read these figures")
        for remark in remarks.limits_of_figures(results, self._overview):
            page.say(remark)
        page.heading("Using this workbook")
        page.say(
            f"Edit the yellow cells in {'Defaults or ' if self._scenarios.entries.defaults.values else ''}Scenarios, "
            "and the results, Detail and the chart follow. For a new scenario, copy a whole row. "
            "The + above the last column of Scenarios unfolds the other results and the working."
        )
        if copied := ", ".join(field.label for field in self._scenarios.entries.defaults.copied):
            page.say(
                "These defaults are written into each row that takes them, since on a sheet Defaults they would reach "
                f"other rows too: {copied}."
            )
        page.say(
            "Problems, advice, rankings and the long tables are as written, and so is whatever follows from Settings. "
            "To check your edits and bring those up to date, run trainbudget on this workbook."
        )
        if (listed := self._scenarios.page.row - self._scenarios.last_valid_row) < results.invalid_count:
            page.say(f"Scenarios lists only the first {listed:,} of the {results.invalid_count:,} invalid ones.")
        if results.count > SMALL_BATCH:
            page.say(
                f"Past {SMALL_BATCH:,} scenarios an edited row is not checked, and there are no Sensitivity and "
                "Capacity sheets. Detail has both for any one scenario, "
                "and --table sensitivity,capacity writes them all as CSV or Parquet."
            )
