"""The Summary's tables of a plan's pools, options and subtotals."""

from collections.abc import Callable

from trainbudget_batch.model.money.storage import TOTAL_COST
from trainbudget_batch.output.listings import Listing
from trainbudget_batch.output.plan import answer, money
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.workbook import charts, styles
from trainbudget_batch.output.workbook.book import Page
from trainbudget_batch.output.workbook.checks import are_same
from trainbudget_batch.output.workbook.scenarios import ScenarioSheet
from trainbudget_batch.output.workbook.summary_table import MOST_COLUMNS, MOST_ROWS, add_listing


class _OptionCells:
    """The rows of each option. A run forms the options anew, so an edit that would change them is flagged."""

    def __init__(self, scenarios: ScenarioSheet, source: str) -> None:
        self._scenarios, self._checks = scenarios, scenarios.lookups.checks
        self.rows: dict[str, str] = {}
        """The condition on a row of Scenarios."""
        column = scenarios.bounded_column(source)
        sizes = dict(scenarios.frame[source].value_counts().rows())
        options = scenarios.results.file.grouping.option_values
        for name, value in options.items():
            self.rows[name] = are_same(column, self._checks.working("Option", value), is_text=isinstance(value, str))
        counts = [
            self._checks.working("Rows of an option", sizes.get(value, 0), self._count(self.rows[name]))
            for name, value in options.items()
        ]
        self._checks.flag(f"{_sum_of(counts)}<>{self._count()}", "A row of Scenarios is now in none of the options")
        for count in (count for count, value in zip(counts, options.values(), strict=True) if value in sizes):
            self._checks.flag(f"{count}=0", "An option has lost all of its rows")

    def _count(self, *conditions: str) -> str:
        return f"SUMPRODUCT({'*'.join([self._scenarios.is_scenario, *conditions])}*1)"


def _sum_of(cells: list[str]) -> str:
    """Of cells that stand one below the other."""
    return f"SUM({cells[0]}:{cells[-1].partition('!')[2]})"


def add_money_tables(page: Page, scenarios: ScenarioSheet, cost_where: Callable[[str], str | None]) -> None:
    """`cost_where` gives the formula for the cost of the scenarios that meet a condition, if that can be live."""
    results = scenarios.results
    if not (results.plan and results.valid_count):
        return
    story = PlanStory(results)
    is_live = cost_where("1") is not None and not results.has_priced_pools
    if key := results.compared_by:
        options = money.options_listing(story)
        source = next((each for each in (key.column.name, key.name) if each in scenarios.letters), None)
        live = _OptionCells(scenarios, source) if is_live and source else None

        def option_cost(row: dict[str, object], column: str) -> str | None:
            if column != TOTAL_COST.name or row[column] is None or not live:
                return None
            return cost_where(live.rows[str(row["name"])])

        headings = [each for each in options.headings if each[1] != "extra" or not live]
        title = "Options" + ("; the total cost follows edits" if live else ", as written")
        add_listing(page, Listing(title, options.frame, headings), option_cost)
        rows = (page.row - options.frame.height + 1, page.row)
        page.say(f"As written: {next(answer.cost(story))}", styles.SOFT)
        columns = [name for _, name, _ in headings[:MOST_COLUMNS]]
        if TOTAL_COST.name in columns and options.frame.height <= MOST_ROWS:
            names, costs = (charts.cells(page, at, *rows) for at in (1, columns.index(TOTAL_COST.name) + 1))
            charts.add_bars(page, "Total cost of each option", TOTAL_COST.header(results.currency), names, costs)
    if results.has_priced_pools:
        listing = money.commitments_listing(story)
        add_listing(page, Listing(f"{listing.title}, as written", listing.frame, listing.headings))
    for each in section.listings if (section := money.subtotals(story)) else ():
        add_listing(page, Listing(f"{each.title}, as written", each.frame, each.headings, each.ends_in_sum))
