"""A file's rows and formulas with its inputs left open, for a saved page that works them out again."""

from collections.abc import Callable, Iterable
from typing import Any

import polars as pl

from trainbudget_batch.calculate.grid import positions_from
from trainbudget_batch.formula.sweep import choices_under
from trainbudget_batch.formula.to_javascript import as_json
from trainbudget_batch.formula.tree import Node, Value, Variable, first_of
from trainbudget_batch.model.defaults import ROW_MARKS, reaches_row, takes_default
from trainbudget_batch.model.fields import Field, Input, Number
from trainbudget_batch.model.money.costs import PRICE_PER_GPU_HOUR
from trainbudget_batch.model.money.price_changes import OF_SCENARIO, Ways
from trainbudget_batch.model.registry import FIELDS, RULES, cleared_by
from trainbudget_batch.model.spelling import key as spelling_key
from trainbudget_batch.model.work.allocation import TEAM
from trainbudget_batch.read.fields import messages
from trainbudget_batch.read.fields.overrides import value_to_change
from trainbudget_batch.read.files.cells import Kind
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.followed_edits import FollowedEdits, editable_inputs, from_schedule, moving_others
from trainbudget_batch.results.working import as_field, shown_results, working_steps

_SUFFIXES = ("k", "K", "m", "M", "b", "B", "t", "T", "%", "GB", "TB", "PB", "days", "weeks", "months")


class WhatIf:
    """`key` asks for formulas, and `data` then gives all that were asked for."""

    def __init__(self, results: Results, shown: pl.Series, most_rows: int) -> None:
        self._results, self._wanted = results, dict[Node, str]()
        self.is_whole = results.size <= most_rows
        """Whether it holds every valid scenario, and so can add a plan up."""
        self.positions = positions_from(0, results.size) if self.is_whole else shown.sort()
        self._inputs, program = editable_inputs(results), results.program
        self._absent = {each.absent.name for field in self._inputs for each in (field, *cleared_by(field))}
        self._scheduled = from_schedule(results)
        origins = (*ROW_MARKS, *(field.is_default for field in results.file.defaults))
        prices = (way for way, (start, _) in OF_SCENARIO.items() if program.applies(start))
        opened = [*(field.typed for field in (*self._inputs, *prices)), *origins]
        self._searching = program.with_columns(*(each.name for each in opened), *self._absent, *self._scheduled)
        checks = (node for rule in RULES for node in (rule.when, *rule.values))
        self._choices = choices_under(self._searching, [*FIELDS.values(), *checks])
        self.program = self._searching.with_columns(*(each.name for each in self._choices))

    def key(self, node: Node) -> str:
        """The name under which the page gets this formula's value."""
        return self._wanted.setdefault(node, node.name if isinstance(node, Variable) else f"f.{len(self._wanted)}")

    def keys(self, nodes: Iterable[Node]) -> list[str]:
        return [self.key(node) for node in nodes]

    def sums(self) -> dict[str, Any]:
        """The totals that are a sum of the lines. A priced pool is settled by date, which no formula can do."""
        results = self._results
        if not (results.plan and self.is_whole):
            return {}
        from trainbudget_batch.ledger.lines import LINE_SUMS

        totals = results.plan.totals.values()
        return {
            name: {"key": self.key(node), "needsAll": needs_all, "total": sum(t.get(name) or 0 for t in totals)}
            for name, (node, needs_all) in LINE_SUMS.items()
            if isinstance(node, Field) and not (results.has_priced_pools and node.display.is_money)
        }

    def data(self, named: Callable[[str], str]) -> dict[str, Any]:
        results, program = self._results, self.program
        typed, edited = results.typed, {field.typed.name for field in self._inputs}
        marks = [mark.name for mark in ROW_MARKS if mark.name in results.checked.grid.axis_of]
        scheduled = sorted(self._scheduled.keys() & results.program.columns)
        wanted = {"invalid": results.checked.invalid, **{each.name: each for each in self._choices}}
        rows = results.checked.rows(self.positions, wanted, [*typed.columns, *marks, *scheduled])
        rows = rows.filter(~pl.col("invalid")).drop("invalid")
        if results.plan and TEAM in typed.inputs:
            # The ledger has one spelling for each team.
            teams = results.plan.ledger.lines.select("position", pl.col("team").alias(TEAM.typed.name))
            rows = rows.update(teams, on="position")
        followed = FollowedEdits(results, program, self.positions)
        rules = (rule for rule in RULES if rule.severity != "note" and program.leaves(rule.when) & edited)
        data = {
            "inputs": {field.name: self._input(field, followed) for field in self._inputs},
            "ranges": {f.name: self._range(f) for f in (*self._inputs, *OF_SCENARIO) if isinstance(f, Number)},
            "price": PRICE_PER_GPU_HOUR.name,
            "defaults": [self._default(*each, followed) for each in results.file.defaults.items()],
            "rules": [
                {"when": self.key(r.when), "severity": r.severity, "message": r.message, "values": self.keys(r.values)}
                for r in rules
            ],
            "given": {
                **{name: {"when": self.key(when)} for name, when in self._scheduled.items()},
                **{choice.name: self._search(choice) for choice in self._choices},
            },
            "movingOthers": self.keys(moving_others(results)),
            "namings": {field.name: field.naming for field in followed.in_names if isinstance(field, Number)},
            "typed": self.keys(typed.inputs),
            "keywords": {field.name: field.keyword for field in (*typed.inputs, *self._inputs) if field.keyword},
            "labels": typed.labels,
            "shown": self.keys(dict.fromkeys([*typed.inputs, *self._inputs, *shown_results(program)])),
            "absent": {name: results.program.constants[name] for name in sorted(self._absent)},
            "rows": {series.name: series.to_list() for series in rows},
            "isWhole": self.is_whole,
        }
        fields = (each for each in (*self._wanted, *program.variables(self._wanted)) if isinstance(each, Field))
        return data | {
            "fields": {each.name: _described(as_field(each), named(each.header(results.currency))) for each in fields},
            "formulas": as_json(program, working_steps(program, self._wanted), list(self._wanted.values())),
        }

    def _search(self, choice: Variable) -> dict[str, Any]:
        """The rows that search, and the columns that the search reads."""
        applies, *inputs = self._searching.formula(choice).args[0].args
        columns = {leaf for node in (applies, *inputs) for leaf in self.program.leaves(node)}
        return {"when": self.key(applies), "restsOn": sorted(columns - {choice.name})}

    def _default(self, field: Input, value: Value, followed: FollowedEdits) -> dict[str, Any]:
        """The page can give a row only a default that its formulas have a column for, and that no --set changed."""
        keyword, typed, is_keyword = field.says_keyword.name, field.typed.name, value == field.keyword
        can_give = value is not None and (keyword if is_keyword else typed) in self.program.columns
        taken = {keyword: is_keyword, typed: None if is_keyword else value, field.is_default.name: True}
        return {
            "field": field.name,
            "takes": self.key(takes_default(field)),
            "taken": taken if can_give and not followed.has_changes else None,
            "left": {keyword: False, typed: None},
        }

    def _input(self, field: Input, followed: FollowedEdits) -> dict[str, Any]:
        about = {
            "follows": followed.kinds(field),
            "mayMend": followed.may_mend(field),
            "clears": sorted(each.name for each in cleared_by(field)),
            "reaches": self.key(reaches_row(field)),
            "marks": [mark.name for mark, fields in ROW_MARKS.items() if field in fields],
        }
        if not isinstance(field, Number):
            return about
        ways: Ways = {field: (first_of(field.own, value_to_change(field)), 1 / field.rate)}
        if field is PRICE_PER_GPU_HOUR:
            ways = {way: pair for way, pair in OF_SCENARIO.items() if way.typed.name in self.program.columns}
        units = {each: spelling_key(each) for each in _SUFFIXES}
        return about | {
            "ways": [[self.key(way), *self.keys(pair)] for way, pair in ways.items()],
            "blankIsZero": field.low == 0 and field.unit == "%",
            "sizes": {each: field.quantity.size_of(unit) for each, unit in units.items() if field.quantity.knows(unit)},
            "takesKeyword": field.says_keyword.name in self.program.columns,
            "unreadable": messages.about_cell(field, "{}", Kind.TEXT),
        }

    def _range(self, field: Number) -> dict[str, Any]:
        """With no message for a low value where some rows may take one."""
        patterns = messages.range_patterns(field)
        if isinstance(field.low_of_row, Node) and self.program.can_hold(field.low_of_row < field.low):
            del patterns["tooLow"]
        return {"low": field.low, "high": field.high, **patterns}


def _described(field: Field, header: str) -> dict[str, Any]:
    about = {"label": field.label, "display": field.display.value, "unit": field.unit, "topic": field.topic.value}
    return about | {"header": header} | ({"isInput": True} if isinstance(field, Input) else {})
