"""The ledger's sums as formulas. Each entry is a quantity of the cells that price it, and so follows their edits."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property, reduce
from statistics import median
from typing import TYPE_CHECKING, Any

import polars as pl

from trainbudget_batch.ledger.ledger import TOTALS
from trainbudget_batch.output.workbook.checks import unless
from trainbudget_batch.output.workbook.scenarios import ScenarioSheet
from trainbudget_batch.output.workbook.tables import Term

if TYPE_CHECKING:
    from trainbudget_batch.ledger.option import Option

_LONGEST = 1_500
"""A longer sum is split over working cells, since Excel takes 8,192 characters in a formula."""
_NOISE = 1e-12


class LiveSums:
    """A method gives None for a sum that no formula can follow."""

    def __init__(self, scenarios: ScenarioSheet) -> None:
        self.scenarios, self._posting, self._checks = scenarios, scenarios.posting, scenarios.checks
        self.price, self._absorbed = cache(self._price), cache(self._share_absorbed)

    def total(self, name: str, option: "Option") -> str | None:
        """The lines' own figures, and what the ledger has beside them."""
        scenarios, (bases, measure) = self.scenarios, TOTALS.get(name, ((), "expense"))
        entries = option.ledger.entries.filter(pl.col("basis").is_in(bases))
        if bases and measure == "expense" and self._posting.prices:
            return self.expenses(entries, "option").get((option.name,), "0")
        source = scenarios.source_of(self._posting.sums[name][0]) if name in self._posting.sums else None
        if source is None or (of_option := self._rows_of_options.get(option.name)) is None:
            return None
        beside = math.fsum(entries.filter(pl.col("position").is_null())[measure].drop_nulls())
        own = scenarios.frame.join(option.ledger.lines.select("position"), on="position")[source].drop_nulls()
        is_whole = not bases or math.isclose(math.fsum(own) + beside, option.sums[name] or 0)
        if (beside and measure == "expense") or not is_whole:
            return None
        rows, column = scenarios.is_scenario + of_option, scenarios.bounded_column(source)
        formula = f"SUMPRODUCT({rows}*1,{column})" + (f"+{Term.of(beside).formula}" if beside else "")
        is_lacking = f"SUMPRODUCT({rows}*(1-ISNUMBER({column})))>0"
        return unless(is_lacking, formula) if self._posting.sums[name][1] else formula

    def expenses(self, entries: pl.DataFrame, *by: str) -> dict[tuple[Any, ...], str | None]:
        """The formula of the entries' expense, for each value of these columns. It must give the ledger's figure."""
        groups = entries.group_by(*by, "priced_by", of_line="position", of_pool="pool", maintain_order=True)
        terms: dict[tuple[Any, ...], list[Term]] = defaultdict(list)
        written: dict[tuple[Any, ...], float] = defaultdict(float)
        for *key, priced_by, position, pool, expense, quantity in groups.agg(pl.sum("expense", "quantity")).rows():
            written[tuple(key)] += expense
            price = self.price(priced_by, position, pool) if priced_by else Term.of(0)
            quantity = quantity or (expense / price.value if price.value else 0)
            if abs(quantity) > _NOISE and price.formula != "0":
                terms[tuple(key)].append(price.times(Term.of(float(f"{quantity:.15g}"))))
        formulas = {}
        for each, expense in written.items():
            found, size = self._sum(terms[each]), math.fsum(abs(term.value) for term in terms[each])
            formulas[each] = found.formula if math.isclose(found.value, expense, abs_tol=1e-6 + 1e-9 * size) else None
        return formulas

    def _sum(self, terms: Sequence[Term]) -> Term:
        formula, middle = "+".join(each.formula for each in terms) or "0", len(terms) // 2
        if len(formula) > _LONGEST and middle:
            halves = self._sum(terms[:middle]), self._sum(terms[middle:])
            formula = "+".join(self._checks.working("Half of a long sum", each.value, each.formula) for each in halves)
        return Term(formula, math.fsum(each.value for each in terms))

    def _price(self, priced_by: str, position: int | None = None, pool: str | None = None) -> Term:
        """ledger/entries.py says how a price is named."""
        product, _, others = priced_by.partition("@")
        lines = [int(each) for each in others.split(",")] if others else [position]
        factors = []
        for factor in product.split("*"):
            terms = [self._figure(name, line, pool) for name in factor.split("+") for line in lines]
            found = self._sum([each for each in terms if each.formula != "0"])
            factors.append(Term(f"({found.formula})", found.value) if "+" in found.formula else found)
        return reduce(Term.times, factors)

    def _figure(self, name: str, position: int | None, pool: str | None) -> Term:
        scenarios, (name, *arguments) = self.scenarios, name.split(":")
        if name == "absorbed":
            option = next(each for each in scenarios.results.ranked if position in each.ledger.lines["position"])
            return self._absorbed(option, pool)
        if name == "paid_between":
            low, high, paid = *map(Term.of, map(float, arguments)), self._figure("share_paid", position, pool)
            formula = f"(MEDIAN({low.formula},{high.formula},{paid.formula})-{low.formula})"
            return Term(formula, median([low.value, high.value, paid.value]) - low.value)
        if arguments:
            return Term.times(*scenarios.tables.amount(name, int(arguments[0])))
        if position is None:
            return scenarios.tables.of_pool(pool, name)
        figure = self._posting.prices.get(name) or self._posting.sums.get(name, [None])[0]
        source = figure and scenarios.source_of(figure)
        return scenarios.term(source, position) if source else Term.of(0)

    def _share_absorbed(self, option: "Option", pool: str | None) -> Term:
        """Of what a pool's lines were paid above their charges: the share that its idle hours and overflow take."""
        lines = option.ledger.lines.filter("is_paid", pool=pool)["position"]
        above = self._sum([self.price("above_charge", each) for each in lines])
        room = option.plan.room.filter(option=option.name, pool=pool)
        formula = f"IFERROR(MEDIAN(0,1,({self.expenses(room, 'pool')[pool,]})/({above.formula})),0)"
        value = median([0, 1, math.fsum(room["expense"]) / above.value]) if above.value else 0
        return Term(self._checks.working("Share absorbed", value, formula), value)

    @cached_property
    def _rows_of_options(self) -> dict[str, str]:
        """The factor that keeps an option's rows. An edit that would give a run other options is flagged."""
        scenarios, checks, key = self.scenarios, self._checks, self.scenarios.results.compared_by
        if key is None:
            return {each.name: "" for each in scenarios.results.ranked}
        source = next((each for each in (key.column.name, key.name) if each in scenarios.letters), None)
        if source is None:
            return {}
        sizes, found, counts = dict(scenarios.frame[source].value_counts().rows()), {}, []
        for value, name in scenarios.results.file.grouping.option_names.items():
            # A plain = ignores case.
            found[name] = f'*EXACT({scenarios.bounded_column(source)}&"",{checks.working("Option", value)}&"")'
            counts.append(Term(f"SUMPRODUCT({scenarios.is_scenario}{found[name]})", sizes.get(value, 0)))
            if value in sizes:
                checks.flag(f"{counts[-1].formula}=0", "An option has lost all of its rows")
        is_outside = f"{self._sum(counts).formula}<>SUMPRODUCT({scenarios.is_scenario}*1)"
        checks.flag(is_outside, "A row of Scenarios is now in none of the options")
        return found
