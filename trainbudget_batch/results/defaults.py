"""The defaults that a workbook can state once, in place of the rows' copies."""

from collections.abc import Sequence

import polars as pl

from trainbudget_batch.calculate import columns
from trainbudget_batch.formula.tree import Value
from trainbudget_batch.model.fields import Input
from trainbudget_batch.model.methods import METHOD, METHODS, PRETRAIN
from trainbudget_batch.model.registry import DEFAULT_ONLY_FOR
from trainbudget_batch.model.workload import FIXED_COST
from trainbudget_batch.results.as_typed import TypedRows
from trainbudget_batch.results.batch import Results
from trainbudget_batch.validate import default_scope


def beats_default_of(field: Input, inputs: Sequence[Input]) -> list[Input]:
    winners = default_scope.beats_default_of(field)
    return [each for each in inputs if each in winners]


def methods_without_default_of(field: Input) -> list[str]:
    return [name for name in METHODS if name not in DEFAULT_ONLY_FOR.get(field, METHODS)]


def needed_beside_fixed_cost(field: Input, inputs: Sequence[Input]) -> list[Input] | None:
    """A row with its own fixed cost takes this default only if it gives one of these. None if it always takes it."""
    if FIXED_COST not in inputs or default_scope.reaches_money_alone(field):
        return None
    return [each for each in inputs if each in default_scope.ABOUT_A_RUN]


class SharedDefaults:
    def __init__(self, typed: TypedRows, rows: pl.DataFrame) -> None:
        """A default is shared only if, with its copies left blank, the same rows would take it on a new reading."""
        texts = {field: typed.text_in_place_of_value(field) for field in typed.inputs}
        self.values: dict[Input, Value] = {}
        for field, text in texts.items():
            if columns.is_default(field) in rows.columns and (takes := rows[columns.is_default(field)]).any():
                first = rows.slice(takes.arg_max() or 0, 1)
                word = None if text is None else first.select(text).item()
                # A relative --set can leave the copies of one default unlike each other.
                if word in (None, field.keyword) and rows[field.typed.name].filter(takes).n_unique() == 1:
                    self.values[field] = word or first[field.typed.name][0]

        def is_own(field: Input) -> pl.Expr:
            text = texts[field]
            is_stated = pl.col(field.typed.name).is_not_null() | (False if text is None else text.is_not_null())
            return is_stated & ~self.is_taken(field)

        def would_differ(field: Input) -> bool:
            is_beaten = pl.any_horizontal(is_own(each) for each in (field, *beats_default_of(field, typed.inputs)))
            method = pl.col(METHOD.typed.name).fill_null(PRETRAIN) if METHOD in texts else pl.lit(PRETRAIN)
            is_beaten |= method.is_in(methods_without_default_of(field))
            if (needed := needed_beside_fixed_cost(field, typed.inputs)) is not None:
                is_beaten |= is_own(FIXED_COST) & ~pl.any_horizontal(False, *map(is_own, needed))
            return bool(rows.select((is_beaten == self.is_taken(field)).any()).item())

        self.copied: list[Input] = []
        while field_to_copy := next(filter(would_differ, self.values), None):
            self.copied.append(field_to_copy)
            del self.values[field_to_copy]

    def is_taken(self, field: Input) -> pl.Expr:
        return pl.col(columns.is_default(field)) if field in self.values else pl.lit(False)


def takers_of_defaults(results: Results) -> dict[str, list[str]]:
    """Each shared default's field, with the names of the selected scenarios that take it."""
    typed = results.typed
    if not any(columns.is_default(field) in typed.columns for field in typed.inputs):
        return {}
    valid = pl.concat(results.chunks({}, "Calculating", typed.columns))
    # An invalid row is written with its copies, so it must not gain a default when it is read again.
    shared = SharedDefaults(typed, pl.concat([valid, typed.invalid_rows()]))
    takers = {field.name: valid.filter(shared.is_taken(field))["name"].to_list() for field in shared.values}
    return {field: names for field, names in takers.items() if names}
