"""The results of a file that is placed and summed, or that has pools. Only such a file imports the ledger."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from trainbudget_batch.calculate.selection import Selection
from trainbudget_batch.ledger.option import ranked_options
from trainbudget_batch.ledger.pool_sizes import sized_plan
from trainbudget_batch.ledger.pool_use import pool_terms
from trainbudget_batch.ledger.tables import options_table, subtotals
from trainbudget_batch.resolve.scenario_file import ScenarioFile
from trainbudget_batch.results.batch import Results
from trainbudget_batch.schedule.setting import PlanOptions, Setting


class PlanResults(Results):
    def __init__(self, file: ScenarioFile, selection: Selection | None, placing: dict[str, Any]) -> None:
        """`placing` has those of the PlanOptions that were given."""
        self._setting = setting = Setting(file, replace(PlanOptions(enforce_quotas=file.enforces_quotas), **placing))
        self.has_priced_pools = bool(setting.terms)
        if file.kind == "plan":
            self.plan, curve = sized_plan(setting)
            self.commitment_curve = curve if self.plan.has_options else curve.drop("option")
            self.ranked = ranked_options(self.plan)
            if self.plan.has_options:
                self.compared_by, self.options = file.grouping.compare_by, self.ranked
            else:
                self.whole_plan = self.ranked[0]
            has_limits = setting.is_timed or file.own_tables["quotas"].height or file.usage
            self.is_allocated = bool(has_limits or file.options.allocates)
        super().__init__(file, selection)

    @cached_property
    def options_with_ends(self) -> pl.DataFrame:  # type: ignore[override]
        """For programs, which get each sum's 10th and 90th percentiles beside it."""
        return options_table(self.options, self.risks.with_ends)

    @cached_property
    def subtotals_with_ends(self) -> pl.DataFrame:  # type: ignore[override]
        return subtotals(self.plan, self.ranked, self.risks.with_ends) if self.plan else pl.DataFrame()

    @cached_property
    def pools(self) -> pl.DataFrame:  # type: ignore[override]
        """A row for each pool; with options, for each option that has it."""
        has_pools = self.whole_plan or any(each.has_pools for each in self.options)
        return self.plan_table("pools") if has_pools else pool_terms(self._setting, self._setting.pools)
