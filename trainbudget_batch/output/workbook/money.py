"""The Summary's tables of a plan's pools, options and subtotals."""

from collections.abc import Callable

from trainbudget_batch.model import pools
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.storage import TOTAL_COST
from trainbudget_batch.output import money
from trainbudget_batch.output.listings import Listing
from trainbudget_batch.output.workbook import charts, styles
from trainbudget_batch.output.workbook.book import Page
from trainbudget_batch.output.workbook.scenarios import ScenarioSheet
from trainbudget_batch.output.workbook.summary_table import MOST_COLUMNS, MOST_ROWS, add_listing
from trainbudget_batch.results.table_rows import table_program


class PoolCells:
    """References to the results on the Pools sheet."""

    def __init__(self, scenarios: ScenarioSheet) -> None:
        self._scenarios, results = scenarios, scenarios.results
        self._program = table_program(results, "pools")
        self._names = results.program.tables["pools"]["name"].to_list()
        self.lines = {label: each for label, each in pools.BEYOND_SCENARIOS.items() if self._program.applies(each)}
        """What the pools add to the scenarios' cost."""

    def total(self, field: Field, gpu_cell: str | None = None) -> str:
        column = self._scenarios.lookups.range_of("pools", field.name)
        if gpu_cell:
            return f"SUMPRODUCT(({self._scenarios.lookups.range_of('pools', 'gpu')}={gpu_cell})*1,{column})"
        return f"SUM({column})"

    def of(self, name: object, field: Field) -> str | None:
        if not self._program.applies(field):
            return None
        return f"INDEX({self._scenarios.lookups.range_of('pools', field.name)},{self._names.index(name) + 1})"


def add_money_tables(
    page: Page, scenarios: ScenarioSheet, cells: PoolCells, cost_where: Callable[[str], str | None]
) -> None:
    """`cost_where` gives the formula for the cost of the scenarios that meet a condition, if that can be live."""
    results = scenarios.results
    is_live = cost_where("1") is not None and (bool(cells.lines) or not results.commitments)
    if (options := money.options_listing(results)) and (key := results.compared_by):
        source = next((each for each in (key.column.name, key.name) if each in scenarios.letters), None)
        by_name = {each.name: each for each in results.options}

        def option_cost(row: dict[str, object], column: str) -> str | None:
            option = by_name[str(row["name"])]
            if column != TOTAL_COST.name or row[column] is None or not (is_live and source):
                return None
            value = (
                option.value if isinstance(option.value, float) else '"{}"'.format(str(option.value).replace('"', '""'))
            )
            own = cost_where(f"({scenarios.bounded_column(source)}={value})")
            paid = (
                f"+N({cells.of(name, line)})" for name in option.totals.pools["name"] for line in cells.lines.values()
            )
            return f'IFERROR({own}{"".join(paid)},"")'

        headings = [each for each in options.headings if each[1] != "extra" or not is_live]
        title = "Options" + ("; the total cost follows edits" if is_live and source else ", as written")
        add_listing(page, Listing(title, options.frame, headings), option_cost)
        rows = (page.row - options.frame.height + 1, page.row)
        page.say(f"As written: {money.options_verdict(results)}", styles.SOFT)
        columns = [name for _, name, _ in headings[:MOST_COLUMNS]]
        if TOTAL_COST.name in columns and options.frame.height <= MOST_ROWS:
            names, costs = (charts.cells(page, at, *rows) for at in (1, columns.index(TOTAL_COST.name) + 1))
            charts.add_bars(page, "Total cost of each option", TOTAL_COST.header(results.currency), names, costs)
    if listing := money.pools_listing(results):
        fields = {each.key: each for each in (*pools.TERMS, *pools.USE)}
        shown = [each for each in listing.headings if each[1] in fields or each[2] is Display.TEXT]
        follows = is_live or results.kind != "plan"
        add_listing(
            page,
            Listing(listing.title if follows else f"{listing.title}, as written", listing.frame, shown),
            lambda row, column: cells.of(row["name"], fields[column]) if follows and column in fields else None,
        )
    for each in money.subtotal_listings(results):
        add_listing(page, Listing(f"{each.title}, as written", each.frame, each.headings, each.ends_in_sum))
