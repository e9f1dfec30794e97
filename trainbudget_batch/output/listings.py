"""Tables that every output shows: the one name of each column, and their rounded text."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from trainbudget_batch.formula.program import Program
from trainbudget_batch.model.display import Display, in_column, show
from trainbudget_batch.model.fields import Field, Input
from trainbudget_batch.model.money.breakdown import PARTS
from trainbudget_batch.model.registry import FIELDS

ALARM, MARKED = "alarm", "is_marked"
"""The names of a column of bad news, which a page shows in red, and of one that flags the rows to show in bold."""
_WHOLE_FROM = {Display.MONEY: 100_000, Display.AMOUNT: 10_000}
Heading = tuple[str, str, Display]
"""A column's header, its name in the frame, and how it is shown."""
_SHORT_LABELS = {
    "gpu_count": "GPUs",
    "parameters_b": "Params",
    "active_parameters_b": "Active",
    "total_cost_low": "Low",
    "total_cost_high": "High",
    "meets_deadline": "On time",
    "predicted_loss": "Loss",
    "peak_memory_gb": "Memory",
    "alarm": "Problem",
    "reason": "Why",
}
_MONEY = re.compile(r"(cost|expense|cash|budget|actual|forecast|variance)$")
_SIMPLER = {"total_gpu_hours": "gpu_hours", "elapsed_days": "days", "total_cost": "rental_cost"}
_HOURS = ("total_gpu_hours", "node_hours", "billed_units", "billing_unit")
_OUTLAY = ("elapsed_days", "total_cost", "total_cost_low", "total_cost_high", "meets_deadline")
_OF_MODEL = ("peak_memory_gb", "predicted_loss", "lifetime_flops")
BRIEF = tuple(FIELDS[name] for name in ("method", "gpu", "gpu_count", "mfu_percent", *_HOURS, *_OUTLAY, *_OF_MODEL))
"""The figures of a scenario that matter most."""


def heading(name: str, dtype: pl.DataType, currency: str, label: str | None = None) -> Heading:
    """Without a `label`, it is that of the field of this name, or else the name in words."""
    field = FIELDS.get(name)
    label = label or _SHORT_LABELS.get(name) or (field.label if field else name.replace("_", " ").capitalize())
    if not dtype.is_numeric():
        return label, name, Display.FLAG if dtype == pl.Boolean else Display.TEXT
    if field:
        display = Display.EXACT if isinstance(field, Input) and field.display is Display.AMOUNT else field.display
        return field.header(currency).replace(field.label, label), name, Display.AMOUNT if "hours" in name else display
    if _MONEY.search(name):
        return f"{label} ({currency})", name, Display.MONEY
    return label, name, Display.WHOLE if dtype.is_integer() else Display.AMOUNT


def simplest_form(field: Field, program: Program) -> Field:
    """The core figure, in a file where the total adds nothing to it."""
    simpler = FIELDS[_SIMPLER[field.name]] if field.name in _SIMPLER else field
    return simpler if program.simplify(field) is program.simplify(simpler) else field


def cause_name(label: str, in_money: bool, has_priced_pools: bool = False) -> str:
    """Of a part of a total. The first part is the figure of one run, unless a pool, which may be owned, prices it."""
    of_one_run = "Hours used, at the pool's price" if has_priced_pools else FIELDS["rental_cost"].label
    return label if label != PARTS[0].label else of_one_run if in_money else "GPU-hours of one run"


def planned_name(header: str) -> str:
    """Beside its figures at completion, a plan's totals say that they are planned."""
    return re.sub(r"^Total (?=cost|GPU-hours|energy)|^(?=CO2e)", "Planned ", header).replace("Node-h", "Planned node-h")


def one_name(header: str, program: Program, is_plan: bool) -> str:
    """A figure that equals a total takes the total's name."""
    label, bracket, unit = header.partition(" (")
    label = {simplest_form(FIELDS[total], program).label: FIELDS[total].label for total in _SIMPLER}.get(label, label)
    return (planned_name(label) if is_plan else label) + bracket + unit


@dataclass(frozen=True)
class TextTable:
    headers: list[str]
    rows: list[list[str]]
    marked: Collection[int] = ()
    """The rows of totals, or the scenario's own."""
    left: Collection[int] = ()
    """The columns of text."""


@dataclass(frozen=True)
class Listing:
    title: str
    frame: pl.DataFrame
    headings: list[Heading]
    ends_in_sum: bool = False
    unlisted: int = 0
    """How many rows the frame lacks, of a table that is too long to hold."""
    is_exact: bool = False
    """It keeps the decimals of figures that are ten times as large, since close options are compared in it."""

    @property
    def columns(self) -> list[str]:
        return [name for _, name, _ in self.headings]

    def without(self, *columns: str) -> "Listing":
        return replace(self, headings=[each for each in self.headings if each[1] not in columns])

    def with_sum(self, row: Mapping[str, Any]) -> "Listing":
        """With a last row, of those of the values that the frame has columns for."""
        last = pl.DataFrame([{name: row.get(name) for name in self.frame.columns}], self.frame.schema)
        return replace(self, frame=pl.concat([self.frame, last]), ends_in_sum=True)

    def displays(self) -> list[Display]:
        """Money shows no cents once a figure is large, in any of its columns. The same holds for hours."""
        kinds, large = {}, set()
        for _, name, display in self.headings:
            kinds[name] = "money" if display is Display.MONEY else "hours" if "hours" in name else name
            limit = _WHOLE_FROM.get(display, 0) * (10 if self.is_exact else 1)
            if limit and any(abs(value or 0) >= limit for value in self.frame[name]):
                large.add(kinds[name])
        return [Display.WHOLE if kinds[name] in large else display for _, name, display in self.headings]


def listing(
    title: str, frame: pl.DataFrame, columns: Iterable[str], currency: str = "", labels: Mapping[str, str] | None = None
) -> Listing:
    """Of those of the columns that the file uses. `labels` has the ones that do not take their usual name."""
    if pl.Date in frame.dtypes:
        frame = frame.with_columns(pl.col(pl.Date).cast(pl.String))
    used = (frame[name] for name in dict.fromkeys(columns) if name in frame and frame[name].count())
    return Listing(
        title, frame, [heading(each.name, each.dtype, currency, (labels or {}).get(each.name)) for each in used]
    )


def cell_text(value: Any, display: Display) -> str:
    if not isinstance(value, float):
        return "" if value is None else show(value, display)
    if display is Display.WHOLE:
        # A figure under 1 keeps its digits, so that it does not pass for none.
        return show(round(value, 0 if abs(value) >= 1 else 2) + 0.0)
    if display is Display.EXACT and abs(value) >= 10:
        return show(value)
    # What is left of a sum of money that cancels out is no figure.
    return in_column(round(value, 6) + 0.0 if display is Display.MONEY else value, display)


def as_text(listing: Listing, most: int) -> TextTable:
    """A sum stays, however many rows are cut above it."""
    frame, displays = listing.frame, listing.displays()
    body = frame.height - listing.ends_in_sum
    shown = frame if body <= most else pl.concat([frame.head(most), frame.slice(body)])
    cells = [list(map(cell_text, row, displays)) for row in zip(*map(shown.get_column, listing.columns), strict=True)]
    if more := max(body - most, 0) + listing.unlisted:
        cells.insert(min(most, body), [f"… and {more:,} more", *[""] * (len(displays) - 1)])
    marked = [at for at, is_marked in enumerate(shown[MARKED][:most] if MARKED in shown else ()) if is_marked]
    left = [at for at, display in enumerate(displays) if display is Display.TEXT]
    headers = [header for header, _, _ in listing.headings]
    return TextTable(headers, cells, marked + [len(cells) - 1] * listing.ends_in_sum, left)
