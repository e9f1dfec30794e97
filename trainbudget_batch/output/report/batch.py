"""The report of a file: its answer, then its sections."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from trainbudget_batch.compare.violations import Violation
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.model.sizing.peak_memory import PEAK_MEMORY_GB
from trainbudget_batch.output.contents import Contents
from trainbudget_batch.output.listings import one_name
from trainbudget_batch.output.report.render import Templates, render
from trainbudget_batch.output.report.what_if import what_if_context
from trainbudget_batch.output.sections import Section
from trainbudget_batch.output.side_tables import SideTables
from trainbudget_batch.results import remarks
from trainbudget_batch.results.batch import as_positions
from trainbudget_batch.results.working import details

PAGE_BYTES = 4_800_000
_ROWS, _DETAILS = 2_000, 200
_ROWS_OF_LARGE, _DETAILS_OF_LARGE = 500, 10
# A peak memory makes the working five times as long.
_DETAILS_WITH_PEAKS = 30


def batch_report(
    contents: Contents, violations: Sequence[Violation], call: dict[str, Any], templates: Templates, template: str
) -> bytes:
    results, context = contents.results, _context(contents) | {"violations": violations}
    picked = results.overview.best.positions
    rows, opened = (_ROWS, _DETAILS) if results.count <= _ROWS else (_ROWS_OF_LARGE, _DETAILS_OF_LARGE)
    opened = min(opened, _DETAILS_WITH_PEAKS) if results.program.applies(PEAK_MEMORY_GB) else opened
    while True:
        first = results.first_positions(rows)
        listed = as_positions(dict.fromkeys([*first, *picked]))
        shown = details(results, as_positions(dict.fromkeys([*picked, *first[:opened]])), with_tables=not results.plan)
        context |= {"most_rows": max(len(listed), rows), "details": {detail.position: detail for detail in shown}}
        page = render(template, context | what_if_context(results, call, listed, rows), templates)
        if len(page) <= PAGE_BYTES or rows <= 1:
            return page
        # To shrink the page, drop the details first, and rows of the tables only after that.
        rows = rows if opened > 50 else int(0.9 * min(rows, results.size) * PAGE_BYTES / len(page)) or 1
        opened //= 2


def _context(contents: Contents) -> dict[str, Any]:
    results, sections = contents.results, map(_drawn, contents.sections())
    read = ((header, name, FIELDS[name].label if name in FIELDS else name) for header, name in results.file.headers)
    return {
        "title": results.title,
        "currency": results.currency,
        "count": results.count,
        "results": results,
        "remarks": remarks,
        "answer": contents.answer,
        "sections": [each for each in sections if each.charts or each.listings or each.sentences],
        "is_request": contents.story.is_request,
        "named": partial(one_name, program=results.program, is_plan=bool(results.plan)),
        "side_tables": SideTables(results),
        "headers": [(header, label) for header, name, label in read if header.lower() not in (name, label.lower())],
    }


def _drawn(section: Section) -> Section:
    tables = [each for each in section.listings if each.frame.height]
    return replace(section, listings=tables, charts=[chart for chart in section.charts if chart])
