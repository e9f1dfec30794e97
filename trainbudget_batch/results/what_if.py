"""A file's rows and formulas with its inputs left open, for a page that works them out again."""

from collections.abc import Iterable
from itertools import starmap
from typing import Any

import polars as pl

from trainbudget_batch.calculate.grid import positions_from
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.sweep import SWEPT, Sweep, SweepPlan, choices_under, value_column
from trainbudget_batch.formula.to_javascript import as_json
from trainbudget_batch.formula.tree import Const, Node, Value, Variable, variables_in
from trainbudget_batch.ledger.lines import summed_fields
from trainbudget_batch.model.defaults import ROW_MARKS, reaches_row, takes_default
from trainbudget_batch.model.fields import Choice, Date, Field, Input, Number, Text
from trainbudget_batch.model.gpus.hardware import POOL
from trainbudget_batch.model.money import pools
from trainbudget_batch.model.money.costs import POOL_PRICE, PRICE_PER_GPU_HOUR
from trainbudget_batch.model.money.price_changes import OF_POOL, OF_SCENARIO
from trainbudget_batch.model.registry import FIELDS, INPUTS, RULES, cleared_by
from trainbudget_batch.model.speed.leverage import ALWAYS_OPEN
from trainbudget_batch.model.tables import POOLS
from trainbudget_batch.read.fields import messages
from trainbudget_batch.read.fields.overrides import field_name, is_relative, value_to_change
from trainbudget_batch.read.files.cells import Kind
from trainbudget_batch.read.files.headers import SCENARIO_HEADERS
from trainbudget_batch.results.as_typed import NAME_IS_GENERATED
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.working import as_field, shown_results, working_steps

_NAME_COLUMNS = {"regions": "region", "prices": "provider"}
_SUFFIXES = ("k", "m", "b", "t", "%")


class WhatIf:
    """`key` and `sweep` ask for formulas, and `data` then gives all that were asked for."""

    def __init__(self, results: Results, shown: pl.Series, most_rows: int) -> None:
        self._results, self._wanted = results, dict[Node, str]()
        self.is_whole = results.size <= most_rows
        """Whether it holds every valid scenario, and so can add a plan up."""
        self._positions = positions_from(0, results.size) if self.is_whole else shown
        program = results.program
        assumed = [each.field for each in results.typed.assumptions]
        wished = {*results.typed.inputs, *assumed, *(f for f, when in ALWAYS_OPEN.items() if program.can_hold(when))}
        self.inputs = [f for f in dict.fromkeys((*ALWAYS_OPEN, *INPUTS)) if f in wished and self._can_be_edited(f)]
        absent = {each.absent.name for field in self.inputs for each in (field, *cleared_by(field))}
        self._price_ways = {
            way: pair for way, pair in OF_SCENARIO.items() if program.applies(pair[0]) or way is PRICE_PER_GPU_HOUR
        }
        origins = [each.name for each in (*ROW_MARKS, *(field.is_default for field in results.file.defaults))]
        opened = program.with_columns(
            *(field.typed.name for field in (*self.inputs, *self._price_ways)), *absent, *origins
        )
        checks = (node for rule in RULES for node in (rule.when, *rule.values))
        self._choices = choices_under(opened, [*FIELDS.values(), *checks])
        self.program = opened.with_columns(*(each.name for each in self._choices))
        self.sums = summed_fields(results.program) if results.kind == "plan" else {}
        self._absent = {name: program.constants[name] for name in sorted(absent)}

    def _can_be_edited(self, field: Input) -> bool:
        return not isinstance(field, Text) or field.names_from in self._results.program.tables

    def key(self, node: Node) -> str:
        """The name under which the page gets this formula's value."""
        return self._wanted.setdefault(node, node.name if isinstance(node, Variable) else f"f.{len(self._wanted)}")

    def keys(self, nodes: Iterable[Node]) -> list[str]:
        return [self.key(node) for node in nodes]

    def sweep(self, sweep: Sweep[Variable]) -> dict[str, Any]:
        plan = SweepPlan(sweep, self.program)
        ((swept, values),) = plan.values.items()
        return {
            "inputs": {name: self.key(node) for name, node in plan.inputs.items()},
            "applies": SWEPT,
            "over": swept.name,
            "values": [v.value if isinstance(v, Const) else value_column(swept, at) for at, v in enumerate(values)],
            "setting": _formulas(plan.setter, {each.name: formula for each, formula in sweep.setting.items()}),
            "shown": _formulas(plan.program, {"where": sweep.where, **{v.name: v for v in (swept, *sweep.show)}}),
        }

    def data(self) -> dict[str, Any]:
        results, program = self._results, self.program
        edited = {field.typed.name for field in self.inputs}
        rules = [
            {
                "when": self.key(rule.when),
                "severity": rule.severity,
                "message": rule.message,
                "values": self.keys(rule.values),
            }
            for rule in RULES
            if rule.severity != "note" and program.can_hold(rule.when) and program.leaves(rule.when) & edited
        ]
        shown = shown_results(program)
        self.keys([*shown, *self.inputs, *results.typed.inputs])
        inputs = list(map(self._input, self.inputs))
        ways = [[way.name, *self.keys(pair)] for way, pair in self._price_ways.items()]
        defaults = [self._default(*each) for each in results.file.defaults.items()]
        variables = [*self._wanted, *program.variables(self._wanted)]
        formulas = _formulas(program, {key: node for node, key in self._wanted.items()})
        described = [each for each in variables if isinstance(each, Field)]
        wanted = {"invalid": results.checked.invalid, **{each.name: each for each in self._choices}}
        marks = [NAME_IS_GENERATED, *(mark.name for mark in ROW_MARKS if mark.name in results.checked.grid.axis_of)]
        rows = results.checked.rows(self._positions, wanted, [*results.typed.columns, *marks])
        rows = rows.filter(~pl.col("invalid")).drop("invalid")
        return {
            "formulas": formulas,
            "fields": {each.name: _described(as_field(each)) for each in described},
            "inputs": inputs,
            "defaults": defaults,
            "typed": [field.name for field in results.typed.inputs],
            "keywords": {field.name: field.keyword for field in results.typed.inputs if field.keyword},
            "labels": results.typed.labels,
            "shown": [field.name for field in shown],
            "rules": rules,
            "price": {"field": PRICE_PER_GPU_HOUR.name, "ways": ways},
            "pools": self._pools() if results.has_priced_pools else None,
            "comparedBy": results.compared_by and results.compared_by.name,
            "kept": [field.name for field in INPUTS if self._is_chosen(field)],
            "absent": self._absent,
            "rows": {series.name: series.to_list() for series in rows.drop(NAME_IS_GENERATED)},
            "hasGeneratedNames": results.size > results.checked.grid.axes[0].size
            or bool(rows[NAME_IS_GENERATED].any()),
            "isWhole": self.is_whole,
        }

    def _default(self, field: Input, value: Value) -> dict[str, Any]:
        """The page can give a row only a default that its formulas have a column for, and that no --set changed."""
        is_keyword = value is not None and value == field.keyword
        can_give = (field.says_keyword if is_keyword else field.typed).name in self.program.columns
        can_give &= value is not None and not any(starmap(is_relative, self._results.file.options.overrides.items()))
        cells = {field.says_keyword.name: is_keyword, field.typed.name: None if is_keyword else value}
        return {"field": field.name, "takes": self.key(takes_default(field)), "cells": cells if can_give else None}

    def _pools(self) -> dict[str, Any]:
        file_program = self._results.program
        typed = file_program.tables["pools"].select(field.name for field in POOLS.columns if field.name != "note")
        program = Program(typed.columns, file_program.constants, file_program.tables)
        wanted = {f"{at}.{way.name}": node for way, pair in OF_POOL.items() for at, node in enumerate(pair)}
        return {
            "formulas": _formulas(program, {**wanted, **{each.key: each for each in pools.TERMS}}),
            "rows": typed.to_dicts(),
            "ways": [[way.name, f"0.{way.name}", f"1.{way.name}"] for way in OF_POOL],
            "lines": [],
            "asked": pools.ASKED.name,
            "price": POOL_PRICE.name,
            "of": self.key(POOL),
            "hours": {},
            "belowZero": "With that change, a pool's price is below 0.",
        }

    def _is_chosen(self, field: Input) -> bool:
        return any(each in self._choices for each in variables_in(self.program.formula(field)))

    def _input(self, field: Input) -> dict[str, Any]:
        results, cleared = self._results, cleared_by(field)
        grid = results.checked.grid
        overridden = {
            SCENARIO_HEADERS.field_of(field_name(key.rpartition(".")[2])) for key in results.file.options.overrides
        }
        about: dict[str, Any] = {
            "name": field.name,
            "start": self.key(value_to_change(field)),
            "header": field.typed_header(results.currency),
            "clears": sorted(each.name for each in cleared),
            # --set would take the place of an axis, choose an option, or meet the --set that made this report.
            "needsEachRow": any(grid.axis_of.get(each.typed.name) or each in overridden for each in (field, *cleared))
            or bool(results.compared_by and SCENARIO_HEADERS.field_of(results.compared_by.name) is field),
            "reaches": self.key(reaches_row(field)),
            "marks": [mark.name for mark, fields in ROW_MARKS.items() if field in fields],
            "unreadable": messages.about_cell(field, "{}", Kind.TEXT),
        }
        if isinstance(field, Choice):
            return about | {"options": list(field.choices)}
        if isinstance(field, Text):
            names = results.program.tables[field.names_from][_NAME_COLUMNS.get(field.names_from, "name")]
            return about | {"options": names.unique(maintain_order=True).to_list()}
        if isinstance(field, Date):
            return about
        assert isinstance(field, Number)
        sizes = {each: field.quantity.size_of(each) for each in _SUFFIXES if field.quantity.knows(each)}
        return about | {"low": field.low, "high": field.high, "sizes": sizes, **messages.range_patterns(field)}


def _formulas(program: Program, wanted: dict[str, Node]) -> dict[str, Any]:
    return as_json(program, working_steps(program, wanted.values()), list(wanted))


def _described(field: Field) -> list[Any]:
    return [field.label, field.display.value, field.unit, field.topic.value, isinstance(field, Input)]
