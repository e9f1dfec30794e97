"""Problems as lines: the place, what was typed and the fix."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from trainbudget_batch.compare.violations import Violation
from trainbudget_batch.model.display import counted
from trainbudget_batch.output.terminal.text import Style, one_line

_MOST_LINES, _MOST_VIOLATIONS = 50, 20


def describe(problem: Mapping[str, Any], file: str = "") -> str:
    where = problem["where"] or ""
    place = where if where.startswith("--") else f"{file} {where}".strip()
    about = [one_line(problem["name"], 80)] if problem["name"] else []
    about += [counted(problem["count"], "scenario")] if problem["count"] > 1 else []
    return one_line(place + (f" ({', '.join(about)})" if about else "") + f": {problem['message']}")


def grouped(problems: pl.DataFrame) -> pl.DataFrame:
    """Errors first, and one line for a default that gives many scenarios the same problem."""
    same = [column for column in problems.columns if column not in ("name", "count")]
    groups = problems.group_by(same, maintain_order=True).agg(
        pl.col("name").first(), pl.col("count").sum(), lines=pl.len()
    )
    return groups.with_columns(name=pl.when(pl.col("lines") == 1).then("name")).sort("severity", maintain_order=True)


def problem_lines(problems: pl.DataFrame, file: str, style: Style) -> list[str]:
    groups = grouped(problems)
    lines = [
        f"{style(each['severity'], 'red' if each['severity'] == 'error' else 'yellow')}: "
        f"{describe(each, each.get('file', file))}"
        for each in groups.head(_MOST_LINES).iter_rows(named=True)
    ]
    if groups.height > _MOST_LINES:
        lines.append(f"… and {groups.height - _MOST_LINES:,} more. --json and the workbook list them all.")
    return lines


def violation_lines(violations: Sequence[Violation], style: Style) -> list[str]:
    lines = [f"{style('limit', 'red')}: {one_line(each.message)}" for each in violations[:_MOST_VIOLATIONS]]
    more = sum(each.count for each in violations[_MOST_VIOLATIONS:])
    return lines + ([f"… and {more:,} more."] if more else [])


def annotations(problems: pl.DataFrame, file: str) -> list[str]:
    """Workflow commands, which GitHub Actions shows on the lines of a pull request."""
    lines = []
    for each in grouped(problems).head(_MOST_LINES).iter_rows(named=True):
        line = re.fullmatch(r"line (\d+)", each["where"] or "")
        place = f"file={_escaped(each.get('file', file), ':,')}" + (f",line={line[1]}" if line else "")
        lines.append(f"::{each['severity']} {place},title=trainbudget::{_escaped(describe(each))}")
    return lines


def _escaped(text: str, also: str = "") -> str:
    return re.sub(f"[%\r\n{also}]", lambda found: f"%{ord(found[0]):02X}", text)
