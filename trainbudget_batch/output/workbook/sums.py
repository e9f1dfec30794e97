"""The ledger's sums as formulas. Each entry keeps its share of the figure that prices it, and follows that figure."""

import math
from functools import cached_property

import polars as pl

from trainbudget_batch.formula.to_excel import literal
from trainbudget_batch.ledger.ledger import TOTALS
from trainbudget_batch.ledger.option import Option
from trainbudget_batch.output.workbook.checks import unless
from trainbudget_batch.output.workbook.scenarios import ScenarioSheet

_LONGEST = 7_000
"""Excel takes 8,192 characters in a formula."""


class LiveSums:
    """A method gives None for a sum that no formula can follow."""

    def __init__(self, scenarios: ScenarioSheet) -> None:
        self._scenarios, self._posting, self._checks = scenarios, scenarios.posting, scenarios.lookups.checks
        self._rows = {position: at for at, position in enumerate(scenarios.frame["position"])}
        self._prices: dict[tuple[int | None, str | None, str], tuple[str, float] | None] = {}

    def total(self, name: str, option: Option) -> str | None:
        """The lines' own figures, and what the ledger has beside them."""
        found = self._scenarios.source_of(self._posting.sums[name][0]) if name in self._posting.sums else None
        if found is None or (rows := self._rows_of_options.get(option.name)) is None:
            return None
        scenarios, formula = self._scenarios, self._scenarios.total(found, *rows)
        if name in TOTALS:
            bases, measure = TOTALS[name]
            entries = option.ledger.entries.filter(pl.col("basis").is_in(bases))
            others = entries.filter(pl.col("position").is_null())
            own = scenarios.frame.filter(pl.col("position").is_in(option.ledger.lines["position"].implode()))[found]
            beside = math.fsum(others[measure].drop_nulls())
            added = self.expense(others) if measure == "expense" else literal(beside)
            if added is None or not math.isclose(math.fsum(own.drop_nulls()) + beside, option.sums[name] or 0):
                return self.expense(entries) if measure == "expense" else None
            formula += f"+{added}" if added != "0" else ""
        lacking = "*".join([scenarios.is_scenario, *rows, f"(1-ISNUMBER({scenarios.bounded_column(found)}))"])
        return unless(f"SUMPRODUCT({lacking})>0", formula) if self._posting.sums[name][1] else formula

    def expense(self, entries: pl.DataFrame) -> str | None:
        return self.expenses(entries.with_columns(all=0), "all").get((0,), "0")

    def expenses(self, entries: pl.DataFrame, *by: str) -> dict[tuple[object, ...], str | None]:
        """The formula of the entries' expense, for each value of these columns."""
        has_no_price = pl.col("priced_by").str.contains("actuals:|share_for_pool")
        rows = entries.filter(pl.col("expense").ne_missing(0))
        rows = rows.with_columns(pl.col("priced_by").str.replace(r"ramps:\d+", "pools.later_rent"))
        sums = rows.group_by(*by, "position", "pool", "priced_by", is_paid=has_no_price, maintain_order=True)
        terms: dict[tuple[object, ...], list[str | None]] = {}
        for *key, position, pool, priced_by, is_paid, amount in sums.agg(pl.col("expense").sum()).rows():
            price = (
                self._price(position, pool, priced_by) if priced_by and self._posting.amounts and not is_paid else None
            )
            term = price and f"{price[0]}*{literal(amount / price[1])}"
            terms.setdefault(tuple(key), []).append(literal(amount) if is_paid else term)
        formulas = {key: "+".join(filter(None, own)) for key, own in terms.items()}
        return {key: text if all(terms[key]) and len(text) < _LONGEST else None for key, text in formulas.items()}

    def _price(self, position: int | None, pool: str | None, priced_by: str) -> tuple[str, float] | None:
        """The cells that an entry is in proportion to, and their sum as written."""
        if (position, pool, priced_by) not in self._prices:
            figures, _, lines = priced_by.partition("@")
            cells = []
            for name in figures.split("+"):
                if position is None and not lines:
                    cells.append(self._scenarios.lookups.cell_of_pool(pool, name))
                elif source := self._scenarios.source_of(
                    self._posting.amounts.get(name) or self._posting.sums[name][0]
                ):
                    rows = (self._rows[int(each)] for each in (lines.split(",") if lines else [str(position)]))
                    cells += [self._scenarios.cell_at(source, row) for row in rows]
            text, value = "+".join(cell for cell, _ in cells), math.fsum(value or 0 for _, value in cells)
            self._prices[position, pool, priced_by] = (
                (f"({text})" if len(cells) > 1 else text, value) if value else None
            )
        return self._prices[position, pool, priced_by]

    @cached_property
    def _rows_of_options(self) -> dict[str, list[str]]:
        """The condition on a row of Scenarios. An edit that would give a run other options is flagged."""
        scenarios, checks, key = self._scenarios, self._checks, self._scenarios.results.compared_by
        if key is None:
            return {each.name: [] for each in scenarios.results.ranked}
        source = next((each for each in (key.column.name, key.name) if each in scenarios.letters), None)
        if source is None:
            return {}
        column, present, found, counts = scenarios.bounded_column(source), set(scenarios.frame[source]), {}, []
        for name, value in scenarios.results.file.grouping.option_values.items():
            # A plain = ignores case.
            found[name] = [f'EXACT({column}&"",{checks.working("Option", value)}&"")']
            counts.append(f"SUMPRODUCT({scenarios.is_scenario}*{found[name][0]})")
            if value in present:
                checks.flag(f"{counts[-1]}=0", "An option has lost all of its rows")
        sizes = dict(scenarios.frame[source].value_counts().rows())
        values = scenarios.results.file.grouping.option_values.values()
        cells = [checks.working("Rows of an option", sizes.get(v, 0), f) for v, f in zip(values, counts, strict=True)]
        outside = f"SUM({cells[0]}:{cells[-1].partition('!')[2]})<>SUMPRODUCT({scenarios.is_scenario}*1)"
        checks.flag(outside, "A row of Scenarios is now in none of the options")
        return found
