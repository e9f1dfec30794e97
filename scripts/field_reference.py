"""Writes docs/fields.md from the declarations: python -m scripts.field_reference"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from trainbudget_batch.api.reference import short_formula
from trainbudget_batch.formula.program import Program
from trainbudget_batch.model.fields import Field, Input, Result, Step, Topic
from trainbudget_batch.model.money.pools import SETTLED
from trainbudget_batch.model.registry import CAPACITY, DECLARED, INPUTS, RESULTS, SUMMED
from trainbudget_batch.model.tables import (
    ACTUAL_GPU_HOURS,
    ACTUAL_MFU_PERCENT,
    FORECAST_ERROR_PERCENT,
    POOLS,
    SETTINGS,
    TABLES,
    TableSpec,
)

_INTRODUCTION = """\
# Fields

<!-- Made from trainbudget_batch/model by `make docs`. Edit the declarations, not this page. -->

A field has one name everywhere: in input, JSON, CSV, DataFrames, `--where` and limits. Ranges include both ends, B is a
billion, and money is in the file's currency. A bad value is an error that takes its scenario out, unless the table says
otherwise. A result that does not apply is null, never 0.

A formula is given here only where it is short. [The method](method.md) explains the others, and `trainbudget explain`
shows each one with a scenario's own numbers.
"""


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    return ["", *(f"| {' | '.join(row)} |" for row in (headers, ["---"] * len(headers), *rows))]


def _headers(field: Input) -> str:
    return ", ".join((field.label, *field.headers[:3]))


def _inputs(fields: Iterable[Input]) -> list[str]:
    def meaning(field: Input) -> str:
        return field.meaning + (f" A bad value is a warning: {field.fallback.lower()}." if field.fallback else "")

    rows = ([f"`{f.name}`", f.accepts, meaning(f), _headers(f)] for f in fields)
    return _table(["Input", "Accepted", "Meaning", "Some of its headers"], rows)


def _results(fields: Iterable[Field]) -> list[str]:
    rows = ([f"`{f.key}`", f.header(), f.meaning, f"`{text}`" if (text := short_formula(f)) else ""] for f in fields)
    return _table(["Result", "Header and unit", "Meaning", "Formula"], rows)


def _one_of(name: str, spec: TableSpec) -> str:
    return " or ".join(f"`{each}`" for each in dict.fromkeys((name, *spec.instead.get(name, ()))))


def field_reference() -> str:
    lines = [_INTRODUCTION.rstrip()]
    for topic in Topic:
        inputs = [field for field in INPUTS if field.topic is topic and not field.currency_of]
        results: list[Result] = [field for field in (*RESULTS, *CAPACITY.show) if field.topic is topic]
        if inputs or results:
            lines += ["", f"## {topic.value}", *(_inputs(inputs) if inputs else [])]
            lines += ["", "These are the columns of the capacity table."] if topic is Topic.BUDGET else []
            lines += _results(results) if results else []
    lines += ["", "## Totals", "", f"A plan sums {', '.join(f'`{field.name}`' for field in SUMMED)}."]
    whole = ", ".join(f"`{field.name}`" for field in SUMMED if field.summed == "all")
    lines += [f"These are null unless every scenario has them: {whole}."]
    lines += [
        "",
        "## Steps on the way",
        "",
        "`explain` and the workbook show these. They are not columns of the results.",
    ]
    lines += _results(field for field in DECLARED if isinstance(field, Step))
    lines += ["", "## Settings", *_inputs(SETTINGS)]
    for spec in TABLES.values():
        lines += [
            "",
            f"## The table `{spec.name}`",
            "",
            f"A row needs {', '.join(_one_of(name, spec) for name in spec.required)}.",
        ]
        lines += _table(
            ["Column", "Accepted", "Meaning", "Some of its headers"],
            (
                [
                    f"`{f.name}`",
                    f.accepts,
                    "It means the same as in a scenario." if f in INPUTS else f.meaning,
                    _headers(f),
                ]
                for f in spec.columns
                if not f.currency_of
            ),
        )
        if spec.results:
            steps = Program((each.name for each in spec.columns), {}, {}).variables(spec.results)
            lines += _results(each for each in steps if isinstance(each, Result))
        if spec is POOLS:
            lines += _table(["Result of a plan", "Meaning"], ([f"`{each.key}`", each.meaning] for each in SETTLED))
    lines += ["", "## The table `history`", "", "A finished run has a scenario's workload and hardware, and these."]
    lines += [*_inputs([ACTUAL_GPU_HOURS]), *_results([ACTUAL_MFU_PERCENT, FORECAST_ERROR_PERCENT])]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    (Path(__file__).parent.parent / "docs" / "fields.md").write_text(field_reference(), encoding="utf-8", newline="\n")
