"""Finds the rows that each typed risk reaches, and checks its values against the plan."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from trainbudget_batch import limits
from trainbudget_batch.calculate import columns
from trainbudget_batch.errors import InputError, offer_nearest
from trainbudget_batch.formula.tree import Type, any_of, given
from trainbudget_batch.ledger.plan import Plan
from trainbudget_batch.model.display import Display, show
from trainbudget_batch.model.fields import Input, Moment, Number
from trainbudget_batch.model.money import costs, pools
from trainbudget_batch.model.money.centres import BILLING_UNIT
from trainbudget_batch.model.registry import INPUTS, IS_INVALID, cleared_by
from trainbudget_batch.model.speed.compute import SECONDS_PER_STEP, SPEED
from trainbudget_batch.model.time.months import day_of
from trainbudget_batch.model.work.progress import EXTRAPOLATED_HOURS
from trainbudget_batch.model.work.workload import DURATION_DAYS, FIXED_GPU_HOURS
from trainbudget_batch.problems import problem
from trainbudget_batch.read.fields.overrides import parse_overrides
from trainbudget_batch.read.fields.ranges import as_risks, factors_of, ranged_fields, read_values
from trainbudget_batch.read.files.headers import SCENARIO_HEADERS, Reading, table_headers
from trainbudget_batch.risk.formulas import Rows
from trainbudget_batch.risk.risks import Indices, Risk, Target
from trainbudget_batch.risk.targets import FIRST_DAY, SCENARIOS, can_be_drawn, reach_of
from trainbudget_batch.schedule.calendar import Floats
from trainbudget_batch.schedule.setting import placed_rows

Record = dict[str, Any]
"""A row of the table risks, with `where` it is. The range of one scenario also has its `scenario` and `row`."""
_DEFAULTS = "defaults"
"""Under applies_to: the scenarios that take the field's default."""
_BEATEN_BY_PACE = {*SPEED.members, DURATION_DAYS, FIXED_GPU_HOURS} - {SECONDS_PER_STEP}


class _BadRisk(Exception):
    pass


class _Aim(NamedTuple):
    table: str
    reading: Reading
    rows: Indices


def _texts(record: Record) -> dict[str, str]:
    return {end: record[end] for end in ("low", "high", "value") if record.get(end)}


def _records(plan: Plan, lines: Rows) -> list[Record]:
    file, grid = plan.file, plan.checked.grid
    own = []
    if ranged_fields(plan.checked.labels, INPUTS):
        rows = lines.frame.select("position").with_row_index("row").join(plan.ledger.lines, on="position")
        # The same line of each option has one name, so that the options share its draws.
        listed = [
            name.replace(f", {option}", "", bool(option)) for name, option in rows.select("name", "option").rows()
        ]
        where = file.table_places[SCENARIOS][grid.index_on(0, rows["position"])]
        rows = rows.select("row", scenario="name", applies_to="name", name=pl.Series(listed), where=where)
        labels = {header: lines.frame[columns.label(header)][rows["row"]] for header in plan.checked.labels}
        own = as_risks(labels, INPUTS, rows)
    if file.own_tables["risks"].height + sum(map(len, own)) > limits.RISKS:
        raise InputError(f"{file.name}: That is over the limit of {limits.RISKS:,} risks and ranges. Keep the largest.")
    return [*placed_rows(file, "risks"), *(record for each in own for record in each.to_dicts())]


class TypedRisks:
    def __init__(self, plan: Plan, tables: Mapping[str, Rows]) -> None:
        self._plan, self._tables, self._records = plan, tables, _records(plan, tables[SCENARIOS])
        self.risks: list[Risk] = []
        self.problems: list[pl.DataFrame] = []
        self._ranges: dict[tuple[str, str, int], Record] = {}
        self._reach_of, self._cells_of = cache(self._read_reach), cache(self._read_cells)
        for record in self._records:
            try:
                aims = list(self._aims(record))
                self.risks += (found := [risk for aim in aims for risk in self._risks(record, aim)])
            except _BadRisk as error:
                self._tell("error", str(error), record)
                continue
            if aims and not found:
                # As for --set, a change for all that finds nothing to change is only a warning.
                name = record["applies_to"]
                self._tell("error" if name else "warning", self._why_idle(name, aims[0]), record)
            for risk in (each for each in found if each.target.field in _BEATEN_BY_PACE):
                for name in tables[SCENARIOS].names[risk.rows].filter(self._has_pace[risk.rows]).head(1):
                    fix = "To vary what remains, give a range of its seconds_per_step or tokens_b."
                    self._tell("warning", f"{name} goes on at its pace so far, whatever this draws. {fix}", record)

    @cached_property
    def _has_pace(self) -> pl.Series:
        return self._tables[SCENARIOS].values({"has_pace": given(EXTRAPOLATED_HOURS)})["has_pace"]

    def _tell(self, severity: str, message: str, record: Record) -> None:
        about = {"where": record["where"], "field": record["field"], "name": record.get("scenario")}
        self.problems.append(problem(severity, message, count=0, **about))

    def _aims(self, record: Record) -> Iterator[_Aim]:
        """As for --set, a scenario goes before a pool of the same name, and pools.NAME settles any doubt."""
        name, header, texts = record["applies_to"], record["field"], _texts(record)
        if not texts or not texts.keys() <= ({"low", "high"} if record.get("chance_percent") is None else {"value"}):
            raise _BadRisk("Give low and high for a range, or else chance_percent and value for an event.")
        vocabularies = {
            table: SCENARIO_HEADERS if table == SCENARIOS else table_headers(table) for table in self._tables
        }
        readings = {table: reading for table, each in vocabularies.items() if (reading := each.read(header))}
        if not readings:
            known = (field.name for each in vocabularies.values() for field in each.fields)
            raise _BadRisk(
                f"{header} is no input.{offer_nearest(header, known, '`trainbudget catalog fields` lists them.')}"
            )
        for table, reading in readings.items():
            named = [record["row"]] if "row" in record else self._rows_named(name, table)
            if name == _DEFAULTS and not named and table == SCENARIOS:
                named = self._takers_of_default(reading.field)
            if named:
                yield _Aim(table, reading, np.array(named))
                yield from self._prices_of_pools(reading, texts) if name is None and table == SCENARIOS else ()
                return
        if name is None or any(self._rows_named(name, table) for table in self._tables):
            raise _BadRisk(f"{header} is not an input of {name or 'any row'}. Correct field or applies_to.")
        # The row may be invalid, or --set may have left its option out or replaced the default that has the range.
        is_narrowed = name == _DEFAULTS or (self._plan.file.grouping.compare_by and self._plan.file.options.overrides)
        if not is_narrowed and name not in columns.rows_by_name(self._plan.invalid["name"]):
            offer = offer_nearest(name, (each for rows in self._tables.values() for each in rows.by_name))
            raise _BadRisk(f"No scenario, pool or currency is named {name}.{offer}")

    def _takers_of_default(self, field: Input) -> list[int]:
        """Where --set has replaced the default, its range is that of each row with no range of its own."""
        lines, given = self._tables[SCENARIOS], list(parse_overrides(self._plan.file.options.overrides))
        takes = lines.values({"takes": field.is_default})["takes"].fill_null(False)
        if any(SCENARIO_HEADERS.field_of(each.name) is field for each in given if not (each.row or each.sign)):
            ends = pl.col(f"^{columns.label(field.name)}_(low|high)$")
            takes = lines.frame.with_columns(takes=pl.all_horizontal(True, ends.is_null()))["takes"]
            ranges = (each for each in self._records if not each.get("value") and each["applies_to"] != _DEFAULTS)
            own = [*((each["applies_to"], each["field"]) for each in ranges), *((x.row, x.name) for x in given)]
            for name in (name for name, header in own if name and SCENARIO_HEADERS.field_of(header) is field):
                takes = takes.scatter(self._rows_named(name, SCENARIOS), False)
        return takes.arg_true().to_list()

    def _rows_named(self, name: str | None, table: str) -> list[int]:
        rows = self._tables[table]
        return list(range(len(rows.names))) if name is None else rows.by_name.get(name.removeprefix(f"{table}."), [])

    def _prices_of_pools(self, reading: Reading, texts: Mapping[str, str]) -> Iterator[_Aim]:
        """A price for all, or a change of it, reaches the rented pools too, as it does with --set."""
        field, rows, terms = reading.field, np.array(self._rows_named(None, "pools")), self._plan.setting.terms
        if field.name in pools.PRICES and len(rows) and field is not costs.PRICE_PER_GPU_HOUR:
            rows = rows[self._tables["pools"].values({"in": given(pools.PRICES[field.name])})["in"].to_numpy()]
        if field.name in pools.PRICES and len(rows) and len(factors_of(texts, field)) == len(texts):
            yield _Aim("pools", Reading(pools.PRICES[field.name]), rows)
            yield from [_Aim("pools", Reading(pools.OVERFLOW_PRICE), rows)] if field is costs.PRICE_PER_GPU_HOUR else ()
        elif field is costs.PRICE_PER_GPU_HOUR and (rented := [n for n in terms if terms[n][pools.RENT.name]]):
            for name in (each for each in rented if terms[each].get(pools.LATER_RENT.name)):
                raise _BadRisk(f"The ramp {name} has several prices. Give this as a change, as in +25%, or name lines.")
            rows = self._tables["pools"].names.is_in(rented).arg_true().to_numpy()
            yield _Aim("pools", replace(reading, field=pools.PRICES[field.name]), rows)

    def _risks(self, record: Record, aim: _Aim) -> Iterator[Risk]:
        field = FIRST_DAY if isinstance(aim.reading.field, Moment) and aim.table == "pools" else aim.reading.field
        texts, chance = _texts(record), record.get("chance_percent")
        if not can_be_drawn(field, aim.table, is_event=chance is not None):
            raise _BadRisk(f"{field.name} cannot be drawn{' from a range' * (chance is None)}. Try it with --set.")
        factors = factors_of(texts, aim.reading.field)
        currency = self._currency(record, aim, texts["value"]) if chance is not None and not factors else None
        target = Target(aim.table, field, len(factors) == len(texts), currency)
        reach = self._reach_of(target)
        has_value = reach["changes" if factors else "has_value"].to_numpy() | (chance is not None and not factors)
        is_reached = has_value & reach["takes_all" if record["applies_to"] is None else "takes_own"].to_numpy()
        if not len(rows := aim.rows[is_reached[aim.rows]]):
            return
        median = np.ones(len(rows)) if target.is_factor else reach["planned"].to_numpy()[rows]
        rates = reach["rate"].to_numpy()[rows]
        ends = {
            end: factors[end] * median if end in factors else self._value(record, aim, texts[end], rates)
            for end in texts
        }
        text = str(ends["value"]) if field.type is Type.TEXT else None
        high = len(self.risks) if text else ends.get("high", ends.get("value", median))
        points = np.column_stack(np.broadcast_arrays(ends.get("low", median), median, high))
        risk = Risk(record["name"], target, rows, points, chance and chance / 100, text)
        if chance is None:
            self._check_range(record, risk)
        elif text:
            lines = self._tables[SCENARIOS]
            changed = lines.with_columns(pl.DataFrame({field.typed.name: [text] * len(lines.names)}))
            after = changed.values({"invalid": IS_INVALID, "unit": BILLING_UNIT})[rows]
            for name in lines.names[rows].filter(after["invalid"]):
                raise _BadRisk(f"{name} would be invalid with {field.name} {text}. Try that with --set to see why.")
            for name in lines.names[rows].filter(after["unit"] != lines.values({"unit": BILLING_UNIT})["unit"][rows]):
                raise _BadRisk(f"{name} would be billed in another unit at {text}. Compare the centres as options.")
        yield risk

    def _read_reach(self, target: Target) -> pl.DataFrame:
        rows = self._tables[target.table]
        return rows.values(reach_of(target, rows.program))

    def _read_cells(self, header: str, reading: Reading) -> dict[str, dict[str, Any]]:
        """By text. Those of all the risks of a field are read at once, since there may be thousands."""
        texts = {text for each in self._records if each["field"] == header for text in _texts(each).values()}
        return read_values(reading, texts, self._plan.checked.program.tables)

    def _why_idle(self, name: str | None, aim: _Aim) -> str:
        field = aim.reading.field
        if aim.table == SCENARIOS and not self._reach_of(Target(aim.table, field))["takes_own"][aim.rows].any():
            return f"{name or 'Every line'} pays its pool's price. Name the pool in applies_to."
        return f"{f'{name} has no' if name else 'No row has a'} planned {field.name} to vary. Give it a value."

    def _currency(self, record: Record, aim: _Aim, text: str) -> str | None:
        """As for --set, a bare amount is in the file's currency if it is for all rows. None stands for its row's."""
        named, money = self._cells_of(record["field"], aim.reading)[text].get("currency"), self._plan.file.currencies
        if not aim.reading.field.currency or (record["applies_to"] and not named):
            return None
        return str(pl.select(money.code(pl.lit(named or money.own))).item())

    def _value(self, record: Record, aim: _Aim, text: str, rates_of_rows: Floats) -> Any:
        cell, file = self._cells_of(record["field"], aim.reading)[text], self._plan.file
        value, fault = cell["value"], cell["fault"]
        if fault or value is None:
            fix = " A change of the planned value is written as in +25%." * isinstance(aim.reading.field, Number)
            raise _BadRisk(f"{fault or f'{text} is not a number.'}{fix}")
        if isinstance(aim.reading.field, Moment) and (value := day_of(value, self._plan.calendar.start)) is None:
            raise _BadRisk("A date needs a start to count from. Give a start_date, or write a day.")
        if currency := self._currency(record, aim, text):
            rate = file.currencies.rates_of(pl.Series([currency]), pl.Series([record["where"]]), file.name)[0]
            return value * rate / rates_of_rows
        return value

    def _check_range(self, record: Record, risk: Risk) -> None:
        target, (low, median, high) = risk.target, risk.points.T
        names, field = self._tables[target.table].names, target.field
        stated = " to ".join(record.get(end) or "the planned value" for end in ("low", "high"))
        for at in np.flatnonzero(np.maximum(low - median, median - high) > 1e-9 * np.abs(median)):
            if target.is_factor:
                raise _BadRisk(f"The range {stated} does not hold the planned value. Write it as in -10% to +25%.")
            planned = show(float(median[at]), Display.DATE if field.display is Display.DATE else Display.EXACT)
            whose = f"the planned {field.name} of {names[int(risk.rows[at])]}"
            raise _BadRisk(f"The range {stated} does not hold {whose}, which is {planned}. Correct one of the two.")
        # A bare figure under Price high is read by the GPU-hour, whatever unit the row's own price names.
        if "row" in record and field is costs.PRICE_PER_GPU_HOUR and not target.is_factor:
            in_other_unit = any_of(*(given(each.typed) for each in costs.PRICE.members if each is not field))
            if self._tables[SCENARIOS].values({"other": in_other_unit})["other"][record["row"]]:
                raise _BadRisk(f"The range {stated} is not in the unit of its price. Name that, as in 24/node-hr.")
        value = min(each.name for each in (field, *cleared_by(field)))
        for row in () if target.is_factor else risk.rows.tolist():
            if (other := self._ranges.setdefault((target.table, value, row), record)) is not record:
                raise _BadRisk(f"The {field.name} of {names[row]} also has a range at {other['where']}. Keep one.")
