"""How a file is to be read, and what reading it gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl

from trainbudget_batch.calculate.checked import Checked
from trainbudget_batch.formula.tree import Value
from trainbudget_batch.model.fields import Input
from trainbudget_batch.read.fields.currencies import Currencies
from trainbudget_batch.read.fields.ladder import Fit
from trainbudget_batch.read.files.document import Source
from trainbudget_batch.resolve.grouping import Grouping
from trainbudget_batch.resolve.history import History

if TYPE_CHECKING:
    from trainbudget_batch.read.usage.exports import Exports
    from trainbudget_batch.read.usage.spent import Usage
    from trainbudget_batch.resolve.actuals import Actuals


@dataclass(frozen=True)
class ReadOptions:
    overrides: Mapping[str, object] = field(default_factory=dict)
    columns: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    kind: str | None = None
    allocates: bool = False
    """The file is then a plan unless it says otherwise, and its priorities count."""
    may_be_empty: bool = False
    """An empty list of scenarios is then accepted, as on one side of a diff."""
    by: str | None = None
    compare_by: str | None = None
    exports: "Exports | None" = None
    actuals: Sequence[Source] = ()
    implies_plan: bool = False
    as_of: str | None = None
    """A date or a day. Usage after it does not count."""
    is_as_stored: bool = False
    """It is the old side of a diff, and takes no news of what has happened since it was written."""


@dataclass(frozen=True)
class ScenarioFile:
    name: str
    options: ReadOptions
    title: str
    kind: str
    currency: str
    currencies: Currencies
    scenarios: Checked
    history: History | None
    fit: Fit | None
    usage: "Usage | None"
    actuals: "Actuals | None"
    accounts: list[str]
    enforces_quotas: bool
    own_tables: dict[str, pl.DataFrame]
    """Accelerators, prices, pools and quotas, less the built-in rows."""
    table_places: dict[str, pl.Series]
    problems: pl.DataFrame
    cautions: tuple[str, ...]
    """The warnings that could not be found again once the grid is written out as rows."""
    notes: tuple[str, ...]
    headers: tuple[tuple[str, str], ...]
    """How each header of the scenario table was read."""
    all_headers: frozenset[str]
    """With those of written results, which are not read."""
    stored_results: list[dict[str, object]] | None
    grouping: Grouping
    defaults: dict[Input, Value]
    """Every default, whether or not a scenario takes it. A bad one is None."""

    @property
    def currency_of_inputs(self) -> str:
        """For the header of a typed amount. With rates, each cell may have its own."""
        return "" if self.currencies.rates else self.currency
