"""Keeps a column a label where reading it would break a file that version 1 could read.

Fields and headers added since then take over columns that users have as labels, such as Status or Steps.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import polars as pl

from trainbudget_batch.errors import InputError
from trainbudget_batch.load.document import Document, ListedAxis, Table
from trainbudget_batch.load.headers import HISTORY_HEADERS, VERSION_1, table_headers
from trainbudget_batch.load.written import is_newer_workbook, is_written_table, stored_labels
from trainbudget_batch.model.fields import Date, Number, Text
from trainbudget_batch.model.hardware import GPU_COUNT
from trainbudget_batch.model.quotes import UNITS
from trainbudget_batch.model.tables import TABLES
from trainbudget_batch.problems import problem
from trainbudget_batch.validate.binding import Bound, Headers
from trainbudget_batch.validate.checked import Checked
from trainbudget_batch.validate.messages import quoted
from trainbudget_batch.validate.tables import without_results
from trainbudget_batch.validate.values import CellReader

_INVALID_ROWS_COMPARED = 200_000


class Validated(Protocol):
    @property
    def checked_tables(self) -> list[Checked]: ...


_File = TypeVar("_File", bound=Validated)


@dataclass(frozen=True)
class _Objection:
    """Why a column is not read."""

    bound: Bound
    cause: str
    is_warning: bool = True


def validate_with_new_columns(document: Document, headers: Headers, validate: Callable[[Document], _File]) -> _File:
    """Reads new columns as fields, except the fewest that must stay labels so that no valid row becomes invalid."""
    candidates: list[Bound] = []
    settled: list[_Objection] = []
    for table, own_headers in _tables(document, headers):
        stored = stored_labels(table, document)
        for column in stored:
            document = document.with_label(column)
        for bound in _new_columns(table, own_headers, document):
            if any(bound.column is column for column in stored):
                cause = "it was one when this table was written."
                settled.append(_Objection(bound, cause, bool(bound.reading.field.if_unread)))
            elif objection := _object_to_values(bound, document):
                settled.append(objection)
            else:
                candidates.append(bound)

    def attempt(objections: list[_Objection]) -> _File | InputError:
        try:
            return validate(_with_labels(document, [*settled, *objections]))
        except InputError as error:
            return error

    outcome = attempt([])
    if not isinstance(outcome, InputError):
        unknown = [bound for bound in candidates if _names_nothing(bound, outcome.checked_tables[0])]
        if unknown:
            settled += map(_means_nothing, unknown)
            candidates = [bound for bound in candidates if all(bound is not each for each in unknown)]
            outcome = attempt([])
    if candidates and (isinstance(outcome, InputError) or _may_have_lost_rows(outcome)):
        before = attempt([_Objection(bound, "") for bound in candidates])
        if not isinstance(before, InputError):
            outcome = _fewest_labels(outcome, before, candidates, attempt)
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def _tables(document: Document, headers: Headers) -> Iterator[tuple[Table, Headers]]:
    """The tables in which version 1 kept a column with an unknown header as a label."""
    tables = [(document.scenarios, headers), (document.tables.get("history"), headers.with_vocabulary(HISTORY_HEADERS))]
    tables += [(axis.table, headers) for axis in document.grid if isinstance(axis, ListedAxis)]
    tables += [
        (without_results(table, TABLES[name]), Headers(table_headers(name)))
        for name, table in document.tables.items()
        if name in VERSION_1 and name != "history"
    ]
    if document.stored_results is None:
        yield from ((table, own) for table, own in tables if table and not table.keyed)


def _new_columns(table: Table, headers: Headers, document: Document) -> Iterator[Bound]:
    is_written = is_newer_workbook(document) or is_written_table(column.header for column in table.columns)
    stored = [column.header for column in stored_labels(table, document)]
    for column in table.columns:
        reading = headers.reading_of(column, table)
        if reading and headers.is_new(column) and column.cells["text"].is_not_null().any():
            is_own = column.header.startswith((reading.field.name, reading.field.typed_header()))
            if not (is_written and is_own) or column.header in stored:
                yield Bound(column, reading)


def _object_to_values(bound: Bound, document: Document) -> _Objection | None:
    """Objects if the field accepts none of the column's values. One bad value among good ones is the row's error."""
    field = bound.reading.field
    # A price's unit may be in another column, so only the whole table shows whether it can be read.
    if field.name in UNITS and bound.column.cells["text"].str.contains(r"\d").any():
        return None
    cells = CellReader(replace(document, problems=[]), [bound]).read([bound]).drop_nulls("text")
    if cells["fault"].has_nulls():
        return None
    if isinstance(field, Number | Date) and cells["text"].str.contains(r"^\W{0,3}\d").any():
        return _Objection(bound, f"none of its values is valid as {field.name}. {cells['fault'][0]}")
    return _means_nothing(bound)


def _means_nothing(bound: Bound) -> _Objection:
    field, text = bound.reading.field, bound.column.cells["text"].drop_nulls()[0]
    return _Objection(bound, f"{quoted(text)} is no {field.name} known here.", bool(field.if_unread))


def _names_nothing(bound: Bound, checked: Checked) -> bool:
    """Whether a column of names, such as models, has none that its field's table knows."""
    field = bound.reading.field
    if not isinstance(field, Text) or field not in checked.inputs or field.names_from not in checked.program.tables:
        return False
    texts = bound.column.cells["text"].drop_nulls()
    warned = checked.problems.filter(field=field.name, severity="warning")["value"]
    # A path that cannot be read was surely meant for the field.
    if not texts.is_in(warned.implode()).all() or texts.str.ends_with(".json").any():
        return False
    names = checked.grid.axes[checked.grid.axis_of[field.typed.name]].listed
    known = checked.program.tables[field.names_from].to_series()
    return not names[field.typed.name].is_in(known.implode()).any()


def _fewest_labels(
    outcome: _File | InputError,
    before: _File,
    candidates: list[Bound],
    attempt: Callable[[list[_Objection]], _File | InputError],
) -> _File | InputError:
    """Makes labels of columns until no row is lost, first those that an error names. Then restores any it can."""
    objections: list[_Objection] = []
    left = list(candidates)
    while left and _loses_rows(outcome, before):
        errors = _new_errors(outcome, before)
        bound = next((each for each in left if any(_blames(error, each) for error in errors)), left[0])
        left = [each for each in left if each is not bound]
        objections.append(_objection(bound, errors))
        outcome = attempt(objections)
    for objection in objections[:-1]:
        others = [each for each in objections if each is not objection]
        if not _loses_rows(fewer := attempt(others), before):
            objections, outcome = others, fewer
    return outcome


def _may_have_lost_rows(outcome: Validated) -> bool:
    """A file with gpu_count: auto is newer than version 1, so a limit such as max_gpus is never set aside."""
    is_newer = GPU_COUNT.says_keyword.name in outcome.checked_tables[0].program.columns
    return not is_newer and any(map(_has_invalid_rows, outcome.checked_tables))


def _has_invalid_rows(checked: Checked) -> bool:
    return checked.valid_count < checked.grid.size


def _loses_rows(outcome: Validated | InputError, before: Validated) -> bool:
    if isinstance(outcome, InputError):
        return True
    for now, then in zip(outcome.checked_tables, before.checked_tables, strict=False):
        if _has_invalid_rows(now):
            invalid = now.invalid_positions(_INVALID_ROWS_COMPARED)
            if not next(then.chunks([invalid], {"invalid": then.invalid}, named=False))["invalid"].all():
                return True
    return False


def _new_errors(outcome: Validated | InputError, before: Validated) -> list[dict[str, str]]:
    if isinstance(outcome, InputError):
        return [{"field": "", "message": str(outcome).partition(": ")[2]}]
    now, then = (pl.concat(each.problems for each in file.checked_tables) for file in (outcome, before))
    new = now.join(then, on=["where", "message"], how="anti", nulls_equal=True, maintain_order="left")
    return new.sort(pl.col("severity") != "error", maintain_order=True).head(10_000).to_dicts()


def _blames(error: dict[str, str], bound: Bound) -> bool:
    name = bound.reading.field.name
    return error["field"] == name or name in error["message"] or bound.column.header in error["message"]


def _objection(bound: Bound, errors: list[dict[str, str]]) -> _Objection:
    error = next((each for each in errors if _blames(each, bound)), errors[0] if errors else {"message": ""})
    cause = f"reading it as {bound.reading.field.name} would make a valid row invalid. {error['message']}"
    return _Objection(bound, cause)


def _with_labels(document: Document, objections: list[_Objection]) -> Document:
    document = replace(document, notes=list(document.notes), problems=list(document.problems))
    for each in objections:
        column, field = each.bound.column, each.bound.reading.field
        document = document.with_label(column)
        message = " ".join(filter(None, [f"{column.header} is kept as a label, since {each.cause}", field.if_unread]))
        message += f' To choose, say --column "{column.header}={field.name}" or --column "{column.header}=label".'
        if each.is_warning:
            document.problems.append(problem("warning", message, where=column.where, field=field.name))
        else:
            document.notes.append(message)
    return document
