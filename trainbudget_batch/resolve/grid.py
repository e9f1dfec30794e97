"""Makes the grid from the parts, and reports each bad cell once, with the count of scenarios that it touches."""

import math
from collections.abc import Mapping

import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.calculate import columns
from trainbudget_batch.calculate.grid import SCAN_ROWS, Axis, Grid, positions_from
from trainbudget_batch.errors import InputError
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Input, Number
from trainbudget_batch.model.registry import INPUTS
from trainbudget_batch.model.work.allocation import AFTER
from trainbudget_batch.model.work.workload import NAME, RUNS
from trainbudget_batch.problems import problem
from trainbudget_batch.read.fields.messages import about_number
from trainbudget_batch.read.fields.order import order_faults
from trainbudget_batch.read.fields.overrides import number_cells
from trainbudget_batch.read.fields.parts import ListedPart, Part, RangePart, fields_of, listed
from trainbudget_batch.read.fields.values import UNCLEAR, blank_cells, is_accepted
from trainbudget_batch.read.files.cells import PLACE, Kind, place_names, plain_number, rough_number
from trainbudget_batch.read.files.document import Document
from trainbudget_batch.resolve.names import record_names, value_name

_REPEATS_A_NAME = "repeats_a_name"


def refuse_too_many(parts: list[Part], document: Document) -> None:
    size = math.prod(part.size for part in parts)
    if size > limits.GRID_SCENARIOS:
        sizes = " × ".join(
            f"{part.size:{',' if part.size < 1e15 else '.0e'}} ({part.name})" for part in parts if part.size > 1
        )
        raise document.error(f"The grid has {sizes} scenarios, over the limit of 1 billion. Take larger steps.")


def refuse_shared_fields(parts: list[Part], document: Document) -> None:
    first_in: dict[Input, Part] = {}
    for at, part in enumerate(parts):
        for each in fields_of(part):
            if at and each is AFTER:
                raise document.error("after cannot be an axis. Give it in the scenarios.", part.where)
            if each in first_in and each is not NAME:
                other = first_in[each]
                source = f"the axis {other.name} ({other.where})"
                if isinstance(other, ListedPart) and other is parts[0]:
                    source = f"a scenario ({place_names(other.cells[each].drop_nulls('text').head(1))[0]})"
                raise document.error(
                    f"{each.name} is set by both {source} and the axis {part.name}. Keep one.", part.where
                )
            first_in[each] = part


def as_one_table(
    parts: list[Part], why: str, passed_by: Mapping[int, pl.Series] | None = None, compared: int | None = None
) -> ListedPart:
    """The grid written out as rows, under the names that it gives them.

    passed_by: for an axis, the listed rows that it neither repeats nor gives a value.
    compared: the axis of options, which repeats and labels even those.
    """
    first, grid = listed(parts)[0], Grid([Axis(part.name, part.size) for part in parts])
    if first.name_pieces:
        return first
    if len(parts) > 1 and grid.size > limits.DOCUMENT_SCENARIOS:
        raise InputError(
            f"{why}, and a grid of over {limits.DOCUMENT_SCENARIOS:,} scenarios cannot be written out "
            "as rows. Change the file instead."
        )
    positions, passed_by = positions_from(0, grid.size), passed_by or {}
    for at in passed_by.keys() - {compared}:
        positions = positions.filter(~passed_by[at][grid.index_on(0, positions)] | (grid.index_on(at, positions) == 0))
    listed_row = grid.index_on(0, positions)
    table = ListedPart(first.name, first.where, first.places[listed_row], {}, {})
    faults = []
    for at in _naming_order(parts):
        part, index = as_listed(parts[at]), grid.index_on(at, positions)
        taken = index.set(passed_by[at][listed_row], None) if at in passed_by else index
        index = index if at == compared else taken
        for field, cells in part.cells.items():
            table.cells[field] = cells[taken].with_columns(pl.col("is_keyword").fill_null(False))
        table.flags |= {name: flags[taken].fill_null(False) for name, flags in part.flags.items()}
        for header, texts in part.labels.items():
            table.labels[f"{header} ({part.name})" if header in table.labels else header] = texts[index]
        named = record_names(part, is_scenarios=at == 0)[index]
        table.name_pieces.append(named["name"])
        table.flags[_REPEATS_A_NAME] = named["is_repeated"].fill_null(False) | table.flags.get(_REPEATS_A_NAME, False)
        faults += [] if part.faults is None else [part.faults[index]]
    table.faults = pl.select(pl.coalesce(faults)).to_series() if faults else None
    names = pl.select(pl.concat_str(table.name_pieces, separator=columns.NAME_JOINT, ignore_nulls=True)).to_series()
    blanks = blank_cells(number_cells(RUNS, pl.Series(dtype=pl.Float64)), table.places)
    table.cells[NAME] = blanks.with_columns(text=names, value=names)
    return table


def as_listed(part: Part) -> ListedPart:
    if isinstance(part, ListedPart):
        return part
    cells = number_cells(part.field, positions_from(0, part.size).to_frame("index").select(part.value).to_series())
    cells = cells.with_columns(prefix=pl.lit(part.where))
    for first in part.first.values():
        cells = cells.with_columns(currency=pl.lit(first["currency"][0], pl.String))
    return ListedPart(part.name, part.where, cells.select(*PLACE), {part.field: cells}, {}, own={part.field: cells})


class GridBuilder:
    def __init__(self, parts: list[Part]) -> None:
        self.parts = parts
        self.size = math.prod(part.size for part in parts)
        self.problems: list[pl.DataFrame] = []
        """Each with `axis` and `record`, to be sorted by."""
        self.labels: list[str] = []
        self.grid = Grid(
            [self._listed(at, p) if isinstance(p, ListedPart) else self._ranged(at, p) for at, p in enumerate(parts)]
        )
        self.name_pieces = [columns.name_piece(at) for at in _naming_order(parts)]

    def _listed(self, at: int, part: ListedPart) -> Axis:
        names = record_names(part, is_scenarios=at == 0)
        frame = names.select(pl.col("name").alias(columns.name_piece(at)))
        names = names.with_columns(pl.col("is_repeated") | part.flags.get(_REPEATS_A_NAME, False))
        if at == 0:
            frame = frame.with_columns(names["is_generated"].alias(columns.NAME_IS_GENERATED))
        frame = frame.with_columns(**part.flags)
        faults = []
        cells_of = {field: _with_record_faults(field, cells, part.faults) for field, cells in part.cells.items()}
        if part.faults is not None:
            faults.append(part.places.with_columns(text=None, fault=part.faults, field=None, severity=pl.lit("error")))
        for field, cells in cells_of.items():
            if field is AFTER:
                cells = cells.with_columns(fault=pl.coalesce("fault", order_faults(names["name"], cells["value"])))
            if field is not NAME:
                frame = frame.hstack(value_columns(field, cells))
            if cells["fault"].is_not_null().any():
                fault = pl.col("fault") + (f" {field.fallback}." if field.fallback else "")
                is_shared = part.own[field]["text"].is_null() if field in part.own else True
                about = {"field": pl.lit(field.name), "severity": pl.lit(_severity(field)), "is_shared": is_shared}
                faults.append(cells.with_columns(fault=fault, **about))
        if errors := [each["fault"].is_not_null() for each in faults if each["severity"][0] == "error"]:
            frame = frame.with_columns(pl.any_horizontal(errors).alias(columns.invalid_on(at).name))
        if names["is_repeated"].any():
            faults.append(_repeats(part, names))
        self.problems += [self._problems(at, each, names["name"]) for each in faults]
        for header, texts in part.labels.items():
            self.labels.append(f"{header} ({part.name})" if header in self.labels else header)
            label = columns.label(self.labels[-1])
            frame = frame.with_columns(texts.alias(label))
            if texts.str.contains(r"^\W*\d").all():
                numbers = texts.to_frame("text").select(rough_number(pl.col("text"))).to_series()
                if numbers.null_count() == texts.null_count():
                    frame = frame.with_columns(numbers.alias(columns.as_number(label)))
        return Axis(part.name, part.size, frame)

    def _problems(self, at: int, faults: pl.DataFrame, names: pl.Series) -> pl.DataFrame:
        """Records that took one bad default share one problem. Records that only share a line do not."""
        is_shared = pl.col("is_shared") if "is_shared" in faults.columns else pl.lit(False)
        bad = faults.with_row_index("record").with_columns(name=names).drop_nulls("fault")
        bad = bad.with_columns(owner=pl.when(~is_shared).then("record"))
        same_cell = ["owner", "fault", *PLACE]
        bad = bad.with_columns(records=pl.len().over(same_cell).cast(pl.Int64)).unique(
            same_cell, keep="first", maintain_order=True
        )
        others = self.size // self.parts[at].size
        has_name = (pl.col("records") == 1) & (at == 0)
        return bad.select(
            "severity",
            "field",
            "record",
            name=pl.when(has_name).then("name"),
            where=place_names(bad),
            value="text",
            message="fault",
            count=pl.col("records") * others,
            axis=at,
        )

    def _ranged(self, at: int, part: RangePart) -> Axis:
        field, value = part.field, part.value
        ranged = {**part.columns, columns.name_piece(at): value_name(field, value)}
        accepted = is_accepted(value, field)
        count, first = 0, 0.0
        for start in range(0, 0 if _is_accepted_throughout(part) else part.size, SCAN_ROWS):
            index = positions_from(start, min(start + SCAN_ROWS, part.size)).to_frame("index")
            bad = index.select(value=value).filter(~is_accepted(pl.col("value"), field))["value"]
            first = first if count or bad.is_empty() else bad[0]
            count += len(bad)
        if count:
            text = f"{first:.14g}"
            message = about_number(field, text, Kind.NUMBER, first, None) + (
                f" {field.fallback}." if field.fallback else ""
            )
            message += f" So are {count - 1:,} more values of this range." if count > 1 else ""
            found = problem(
                _severity(field),
                message,
                where=part.where,
                field=field.name,
                value=text,
                count=count * (self.size // part.size),
            )
            self.problems.append(found.with_columns(axis=at, record=0))
            ranged[field.typed.name] = pl.when(accepted).then(value)
            ranged[field.is_bad.name] = ~accepted
            ranged[columns.bad_text(field)] = pl.when(~accepted).then(plain_number(value))
            if not field.fallback:
                ranged[columns.invalid_on(at).name] = ~accepted
        return Axis(part.name, part.size, ranged=ranged)


def _is_accepted_throughout(part: RangePart) -> bool:
    """A range only rises or falls, so its ends usually tell, however long it is."""
    if part.field.display is Display.WHOLE and not part.has_whole_steps:
        return False
    ends = pl.Series("index", [0, part.size - 1], pl.UInt32).to_frame()
    return bool(ends.select(is_accepted(part.value, part.field).all()).item())


def _severity(field: Input) -> str:
    return "warning" if field.fallback else "error"


def _naming_order(parts: list[Part]) -> list[int]:
    """The scenario table, the linked axes by name, and then the others, so that a field added to one moves nothing."""

    def place(at: int) -> tuple[bool, int, str]:
        part, own = parts[at], fields_of(parts[at])
        is_plain = isinstance(part, RangePart) or part.is_plain_axis
        return is_plain, INPUTS.index(own[0]) if is_plain and own else 0, part.name

    return [0, *sorted(range(1, len(parts)), key=place)]


def _with_record_faults(field: Input, cells: pl.DataFrame, faults: pl.Series | None) -> pl.DataFrame:
    """No number of a record that cannot be trusted is read, now or from a workbook written with it."""
    if faults is None or not isinstance(field, Number):
        return cells
    trusted = pl.lit(faults.is_null())
    return cells.with_columns(
        value=pl.when(trusted).then("value"),
        fault=pl.when(trusted).then("fault"),
        bad_text=pl.when(trusted).then("bad_text").otherwise(pl.col("text").fill_null("") + UNCLEAR),
    )


def value_columns(field: Input, cells: pl.DataFrame) -> list[pl.Series]:
    found = [cells["value"].alias(field.typed.name)]
    if field.currency and cells["currency"].count():
        found.append(cells["currency"].alias(field.currency.typed.name))
    if cells["is_keyword"].any():
        found.append(cells["is_keyword"].alias(field.says_keyword.name))
    if (is_bad := cells["bad_text"].is_not_null()).any():
        found += [is_bad.alias(field.is_bad.name), cells["bad_text"].alias(columns.bad_text(field))]
    return found


def _repeats(part: ListedPart, names: pl.DataFrame) -> pl.DataFrame:
    cells = part.cells[NAME] if NAME in part.cells else part.places.with_columns(text=None)
    if_generated = pl.when("is_generated").then(
        pl.format("An earlier entry has the same values, so this one is {}. Take one out, or name them.", "name")
    )
    message = if_generated.otherwise(
        pl.format("An earlier entry has the same name, so this one is {}. Rename one.", "name")
    )
    fault = names.select(pl.when("is_repeated").then(message)).to_series()
    return cells.with_columns(fault=fault, field=pl.lit(NAME.name), severity=pl.lit("warning"))
