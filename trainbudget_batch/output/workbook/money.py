"""The Summary's tables of a plan's pools, options and subtotals."""

from collections.abc import Callable

from trainbudget_batch.model import pools
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.hardware import POOL
from trainbudget_batch.model.storage import TOTAL_COST
from trainbudget_batch.output import money
from trainbudget_batch.output.listings import Listing
from trainbudget_batch.output.workbook import charts, styles
from trainbudget_batch.output.workbook.book import Page
from trainbudget_batch.output.workbook.checks import are_same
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
        return self.cell(name, field.name) if self._program.applies(field) else None

    def cell(self, name: object, column: str) -> str:
        return f"INDEX({self._scenarios.lookups.range_of('pools', column)},{self._names.index(name) + 1})"


class _OptionCells:
    """The rows of each option. A run forms the options anew, so an edit that would change them is flagged."""

    def __init__(self, scenarios: ScenarioSheet, source: str, cells: PoolCells) -> None:
        self._scenarios, self._checks = scenarios, scenarios.lookups.checks
        self.rows: dict[str, str] = {}
        """The condition on a row of Scenarios."""
        self.paid: dict[str, str] = {}
        """What the option's pools add."""
        options, column = scenarios.results.options, scenarios.bounded_column(source)
        sizes = dict(scenarios.frame[source].value_counts().rows())
        for option in options:
            value = self._checks.working("Option", option.value)
            self.rows[option.name] = are_same(column, value, is_text=isinstance(option.value, str))
        counts = [
            self._checks.working("Rows of an option", sizes.get(each.value, 0), self._count(self.rows[each.name]))
            for each in options
        ]
        self._checks.flag(f"{_sum_of(counts)}<>{self._count()}", "A row of Scenarios is now in none of the options")
        for count in (count for count, each in zip(counts, options, strict=True) if each.value in sizes):
            self._checks.flag(f"{count}=0", "An option has lost all of its rows")
        if cells.lines:
            self._add_pools(cells)

    def _count(self, *conditions: str) -> str:
        return f"SUMPRODUCT({'*'.join([self._scenarios.is_scenario, *conditions])}*1)"

    def _add_pools(self, cells: PoolCells) -> None:
        """An option pays for each priced pool that one of its rows is in, and the sheet sums a pool over all rows."""
        scenarios, owners = self._scenarios, dict[str, str]()
        for option in scenarios.results.options:
            owners |= dict.fromkeys(option.totals.pools["name"], self.rows[option.name])
            paid = [
                self._checks.working(label, row[line.name] or 0, f"N({cells.of(row['name'], line)})")
                for row in option.totals.pools.iter_rows(named=True)
                for label, line in cells.lines.items()
            ]
            self.paid[option.name] = _sum_of(paid) if paid else "0"
        if not (source := scenarios.source_of(POOL)):
            return
        for name in scenarios.results.commitments.priced["name"]:
            inside = f"({scenarios.bounded_column(source)}={cells.cell(name, 'name')})"
            moved = f"{self._count(inside)}>0"
            if name in owners:
                moved = f"OR({self._count(inside)}=0,{self._count(inside, f'(1-{owners[name]})')}>0)"
            self._checks.flag(moved, "An edit has changed which pools an option pays for")


def _sum_of(cells: list[str]) -> str:
    """Of cells that stand one below the other."""
    return f"SUM({cells[0]}:{cells[-1].partition('!')[2]})"


def add_money_tables(
    page: Page,
    scenarios: ScenarioSheet,
    cells: PoolCells,
    cost_where: Callable[[str], str | None],
    unless_withheld: Callable[[str], str],
) -> None:
    """`cost_where` gives the formula for the cost of the scenarios that meet a condition, if that can be live."""
    results = scenarios.results
    is_live = cost_where("1") is not None and (bool(cells.lines) or not results.commitments)
    if (options := money.options_listing(results)) and (key := results.compared_by):
        source = next((each for each in (key.column.name, key.name) if each in scenarios.letters), None)
        live = _OptionCells(scenarios, source, cells) if is_live and source else None

        def option_cost(row: dict[str, object], column: str) -> str | None:
            if column != TOTAL_COST.name or row[column] is None or not live:
                return None
            own, paid = cost_where(live.rows[str(row["name"])]), live.paid.get(str(row["name"]))
            return f'IF(ISNUMBER({own}),{own}+{paid},"")' if paid else own

        headings = [each for each in options.headings if each[1] != "extra" or not live]
        title = "Options" + ("; the total cost follows edits" if live else ", as written")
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

        def pool_figure(row: dict[str, object], column: str) -> str | None:
            cell = cells.of(row["name"], fields[column]) if follows and column in fields else None
            return cell and unless_withheld(cell)

        title = listing.title if follows else f"{listing.title}, as written"
        add_listing(page, Listing(title, listing.frame, shown), pool_figure)
    for each in money.subtotal_listings(results):
        add_listing(page, Listing(f"{each.title}, as written", each.frame, each.headings, each.ends_in_sum))
