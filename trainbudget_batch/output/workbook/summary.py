"""The Summary sheet: the answer first."""

from collections.abc import Sequence

from openpyxl.chart import Reference

from trainbudget_batch.compare.gate import Violation
from trainbudget_batch.model import costs, deadlines, lost_time, storage
from trainbudget_batch.model.breakdown import PARTS
from trainbudget_batch.model.display import Display, counted
from trainbudget_batch.model.fields import Field, Result
from trainbudget_batch.model.hardware import GPU
from trainbudget_batch.model.intervals import POINT_OF
from trainbudget_batch.model.registry import FIELDS, ROW_CHECK, is_shown
from trainbudget_batch.output.columns import plainest
from trainbudget_batch.output.workbook import charts, looks
from trainbudget_batch.output.workbook.book import Book, Cell
from trainbudget_batch.output.workbook.scenarios import SMALL_BATCH, ScenarioSheet
from trainbudget_batch.results import remarks
from trainbudget_batch.results.overview import Overview
from trainbudget_batch.results.totals import Totals

COST, DAYS, HOURS = storage.TOTAL_COST, lost_time.ELAPSED_DAYS, costs.TOTAL_GPU_HOURS
_MOST_BARS, _MOST_POINTS = 24, 2_000
_LEFT_HEADER, _RIGHT_HEADER = looks.HEADER.but(align="left"), looks.HEADER.but(align="right")


class SummarySheet:
    def __init__(
        self, book: Book, scenarios: ScenarioSheet, overview: Overview, violations: Sequence[Violation]
    ) -> None:
        self._scenarios, self._overview = scenarios, overview
        self._results = results = scenarios.results
        self._page = page = book.page("Summary", [34, 21, 21, 19, 16, 16], at=0)
        page.add(Cell(results.title[:200], looks.TITLE))
        page.say(remarks.scope(results) + (" No problems." if results.problems.is_empty() else ""), looks.SOFT)
        for alarm in (remarks.why_empty(results), *(f"Limit failed. {each.message}" for each in violations[:10])):
            if alarm:
                page.say(alarm, looks.ALARM)
        if not results.problems.is_empty():
            page.say(f"{remarks.problem_count(results.problems)}: see the sheet Problems.", looks.ALARM)
        if assumed := remarks.assumptions(results):
            page.say(f"Assumed, since the file does not say: {', '.join(assumed)}.")
        if advice := remarks.advice(results, overview):
            page.say(f"Advice for {advice}")
        if check := scenarios.source_of(ROW_CHECK):
            alarm = "An edit has made a row of Scenarios invalid, so these figures may be wrong."
            page.add(
                Cell(
                    None, looks.ALARM, f'IF(COUNTIF({scenarios.whole_column(check)},"INVALID")>0,"{alarm}","")', span=6
                )
            )
        has_chart = False
        if results.totals_detail and results.checked.valid_count:
            self._add_totals(results.totals_detail)
            has_chart = self._add_breakdown(results.totals_detail)
        elif results.count:
            self._add_ranges()
            self._add_picks()
        if 1 < results.count <= _MOST_BARS:
            self._add_scenarios()
        if results.count and not has_chart:
            self._add_chart()
        self._add_notes()

    def _number(self, field: Field, value: float | None, formula: str | None = None, bold: bool = False) -> Cell:
        size = abs(value) if value else None
        return Cell(value, looks.for_display(field.display, looks.BODY.but(bold=bold), size, size), formula)

    def _header(self, field: Field) -> str:
        return plainest(field, self._scenarios.program).header(self._results.currency)

    def _add_ranges(self) -> None:
        page = self._page
        page.heading("The range" if self._results.count > 1 else "The answer")
        ends = (("MIN", "Lowest"), ("MAX", "Highest")) if self._results.count > 1 else (("MIN", "Value"),)
        page.add(Cell("", _LEFT_HEADER), *(Cell(word, _RIGHT_HEADER) for _, word in ends))
        for field, values in self._overview.ranges.items():
            column = self._scenarios.whole_column(self._scenarios.source_of(field) or "")
            cells = (
                self._number(field, value, f'IF(COUNT({column})=0,"",{function}({column}))', bold=True)
                for (function, _), value in zip(ends, values, strict=False)
            )
            page.add(Cell(self._header(field), looks.TEXT), *cells)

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
            page.say(title, looks.TEXT.but(bold=True, fill=looks.PANEL, wraps=True))
            for pick in workload.picks:
                row, wrapping = pick.row, looks.TEXT.but(wraps=True)
                on_time = {True: "yes", False: "no", None: None}[row[deadlines.MEETS_DEADLINE.name]]
                page.add(
                    Cell(pick.best_at, wrapping),
                    Cell(row["name"][:200] + (f" ({remarks.FP8_HOPE})" if pick.hopes_on_fp8 else ""), wrapping, span=2),
                    self._number(measure, row[measure.name]),
                    self._number(DAYS, row[DAYS.name]),
                    Cell(on_time, looks.BODY.but(align="right")),
                )
        if self._overview.more_workloads:
            page.say(
                f"{counted(self._overview.more_workloads, 'more workload')} not shown. Select one with --where.",
                looks.SOFT,
            )

    def _add_scenarios(self) -> None:
        """The few columns that matter most, which lie far apart in Scenarios."""
        page, scenarios = self._page, self._scenarios
        fields = (HOURS, COST, DAYS, deadlines.MEETS_DEADLINE)
        sources = {field: source for field in fields if (source := scenarios.source_of(field))}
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
            page.add(Cell(row["name"], looks.TEXT, live("name"), span=2), *figures)
        warning = "Scenarios has rows that were added since, and are not listed or charted here."
        added = f'IF(COUNTA({scenarios.whole_column("name")})>{scenarios.page.row},"{warning}","")'
        page.add(Cell(None, looks.ALARM, added, span=6))

    def _sum(self, field: Field, only_gpu: str | None = None) -> str | None:
        """None where the sheet holds only a selection of the plan, whose totals are then as written."""
        scenarios = self._scenarios
        source, hours = scenarios.source_of(field), scenarios.source_of(HOURS)
        if self._results.selection.drops_rows or not source or not hours:
            return None
        column, rows = scenarios.whole_column(source), scenarios.whole_column(hours)
        if point := POINT_OF.get(field):
            # A row with no forecast counts as it is.
            own, end = (scenarios.bounded_column(scenarios.source_of(each) or "") for each in (point, field))
            return f'IF(COUNT({own})<COUNT({rows}),"",SUM({column})+SUMPRODUCT(1-ISNUMBER({end}),{own}))'
        if only_gpu:
            matches = f"({scenarios.bounded_column(scenarios.source_of(GPU) or '')}={only_gpu})"
            all_rows, own = scenarios.bounded_column(hours), scenarios.bounded_column(source)
            lacking = f"SUMPRODUCT({matches}*ISNUMBER({all_rows})*(1-ISNUMBER({own})))"
            return f'IF({lacking}>0,"",SUMPRODUCT({matches}*1,{own}))'
        needs_all = isinstance(field, Result) and field.summed == "all"
        return f'IF(COUNT({column})<COUNT({rows}),"",SUM({column}))' if needs_all else f"SUM({column})"

    def _add_totals(self, totals: Totals) -> None:
        page, results, scenarios = self._page, self._results, self._scenarios
        page.heading("The whole plan" + (", as written" if results.selection.drops_rows else ""))
        shown = [FIELDS[name] for name, value in totals.sums.items() if value is not None]
        shown = [f for f in shown if f is not costs.COMPUTE_COST or is_shown(costs.COMPUTE_COST, scenarios.program)]
        for field in sorted(shown, key=lambda field: field is not COST):
            page.add(
                Cell(field.header(results.currency), looks.TEXT),
                self._number(field, totals.sums[field.name], self._sum(field), bold=True),
            )
        if self._sum(HOURS):
            names, hours = (scenarios.whole_column(source or "") for source in ("name", scenarios.source_of(HOURS)))
            warning = "Incomplete: some rows of Scenarios have no results, and are not in these totals."
            formula = f'IF(COUNTA({names})-1>COUNT({hours}),"{warning}","")'
            page.add(Cell(None if results.complete else warning, looks.ALARM, formula, span=6))
        elif incomplete := remarks.incomplete(results):
            page.say(incomplete, looks.ALARM)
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
                    Cell(gpu or "No GPU named", looks.TEXT),
                    *(self._number(f, sums[f.name], self._sum(f, name)) for f in fields),
                )

    def _add_breakdown(self, totals: Totals) -> bool:
        page, scenarios = self._page, self._scenarios
        in_money = bool(totals.sums[COST.name])
        measure = COST if in_money else HOURS
        amounts = {each.label: (each.cost if in_money else each.gpu_hours) for each in totals.breakdown}
        parts = [
            (part.label, field)
            for part in PARTS
            if (field := part.cost if in_money else part.hours) and scenarios.program.applies(field)
        ]
        if len(parts) < 2:
            return False
        page.heading("From clean compute to the total")
        headers = (measure.header(self._results.currency), "Running total", "Chart: bar from", "Chart: length")
        page.add(Cell("Part", _LEFT_HEADER), *(Cell(text, _RIGHT_HEADER) for text in headers))
        first, running = page.row + 1, 0.0

        def helper(value: float, formula: str) -> Cell:
            return Cell(value, looks.for_display(Display.MONEY, looks.BODY.but(colour=looks.GREY)), formula)

        for label, field in parts:
            row, amount = page.row + 1, amounts.get(label) or 0.0
            running += amount
            page.add(
                Cell(label, looks.TEXT),
                self._number(measure, amount, self._sum(field)),
                self._number(measure, running, f"SUM(B${first}:B{row})"),
                helper(min(running, running - amount), f"MIN(C{row},C{row}-B{row})"),
                helper(abs(amount), f"ABS(B{row})"),
            )
        total, row = totals.sums[measure.name] or 0.0, page.row + 1
        page.add(
            Cell("Total", looks.TEXT.but(bold=True)),
            self._number(measure, total, self._sum(measure), bold=True),
            Cell(None, looks.BODY),
            helper(0, ""),
            helper(total, f"B{row}"),
        )
        names, starts, lengths = (charts.cells(page, column, first, row) for column in (1, 4, 5))
        charts.add_bars(
            page, "From clean compute to the total", measure.header(self._results.currency), names, lengths, starts
        )
        return True

    def _add_chart(self) -> None:
        scenarios, count = self._scenarios, self._results.count
        measure = COST if self._overview.ranges.get(COST, (0, 0))[1] else HOURS
        source, days = scenarios.source_of(measure) or "", scenarios.source_of(DAYS)
        # Excel gives up the x values of a scatter chart if one of them is text.
        has_days = days is not None and not scenarios.frame[days].head(_MOST_POINTS).has_nulls()
        is_scatter = has_days and count > _MOST_BARS
        shown = min(count, _MOST_POINTS if is_scatter else _MOST_BARS)
        part = f", first {shown:,} scenarios" if shown < count else ""

        def cells(column: str) -> Reference:
            return charts.cells(scenarios.page, scenarios.column_number(column), 2, shown + 1)

        label = plainest(measure, scenarios.program).label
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
            "Edit the yellow cells in Scenarios, and the results, Detail and the chart follow. "
            "For a new scenario, copy a whole row."
        )
        page.say(
            "Problems, advice, rankings and the long tables are as written, and so is whatever follows from History or "
            "a pool's start. To check your edits and bring those up to date, run trainbudget on this workbook."
        )
        if (listed := self._scenarios.page.row - self._scenarios.last_valid_row) < results.invalid_count:
            page.say(f"Scenarios lists only the first {listed:,} of the {results.invalid_count:,} invalid ones.")
        if results.count > SMALL_BATCH:
            page.say(
                f"Past {SMALL_BATCH:,} scenarios there are no Sensitivity and Capacity sheets. "
                "Detail has both for any one scenario, "
                "and --table sensitivity,capacity writes them all as CSV or Parquet."
            )
