"""What the report of a batch shows, and how much of a large one."""

from typing import Any

import polars as pl

from trainbudget_batch.calculate import columns
from trainbudget_batch.compare.gate import Violation
from trainbudget_batch.model import intervals
from trainbudget_batch.model.display import Display, show
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.output.columns import FULL, cell_text, plainest, short_header, table_fields
from trainbudget_batch.output.report import batch_charts
from trainbudget_batch.output.report.render import Templates, render
from trainbudget_batch.output.side_tables import SideTables, TextTable, published_runs
from trainbudget_batch.output.terminal.problems import grouped
from trainbudget_batch.results import remarks
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.overview import Overview
from trainbudget_batch.results.totals import Totals
from trainbudget_batch.results.working import details, with_unit
from trainbudget_batch.validate.history import SHOWN

PAGE_BYTES = 4_800_000
_ROWS, _DETAILS = 2_000, 200
_ROWS_OF_LARGE, _DETAILS_OF_LARGE = 500, 30
_LABELS = 6
_PROBLEMS = 200


def batch_report(
    results: Results, overview: Overview, violations: list[Violation], templates: Templates = None
) -> bytes:
    rows, opened = (_ROWS, _DETAILS) if results.count <= _ROWS else (_ROWS_OF_LARGE, _DETAILS_OF_LARGE)
    while True:
        page = render("report.html", _context(results, overview, violations, rows, opened), templates)
        if len(page) <= PAGE_BYTES or not opened:
            return page
        rows, opened = rows if opened > 50 else rows // 2, opened // 2


def problem_context(problems: pl.DataFrame) -> dict[str, Any]:
    groups = grouped(problems)
    return {"problems": groups.head(_PROBLEMS).to_dicts(), "more_problems": max(groups.height - _PROBLEMS, 0)}


def _context(
    results: Results, overview: Overview, violations: list[Violation], most_rows: int, most_details: int
) -> dict[str, Any]:
    picked = list(dict.fromkeys(pick.row["position"] for workload in overview.workloads for pick in workload.picks))
    first = results.first_positions(most_rows).to_list()
    listed = pl.Series(list(dict.fromkeys([*first, *picked])), dtype=pl.UInt32)
    opened = list(details(results, pl.Series(list(dict.fromkeys([*picked, *first[:most_details]])), dtype=pl.UInt32)))
    fields = table_fields(FULL, results.program)
    labels = results.checked.labels[:_LABELS]
    rows = results.rows(
        listed, [*fields, *batch_charts.CHARTED], [columns.label(header) for header in labels]
    ).to_dicts()
    spread = pl.Series(list(dict.fromkeys([*results.spread_positions(most_rows), *picked])), dtype=pl.UInt32)
    charted = rows if len(rows) == results.count else results.rows(spread, batch_charts.CHARTED).to_dicts()
    totals = results.totals_detail if results.checked.valid_count else None
    charts = {
        "breakdown": totals and batch_charts.breakdown(results, totals),
        "largest": totals and batch_charts.largest_rows(results, rows),
        "cost": batch_charts.cost_against_days(results, charted, set(picked)),
        "mfu": batch_charts.days_against_mfu(results, opened),
        "heat": batch_charts.heat_map(results),
    }
    return {
        "title": results.title,
        "currency": results.currency,
        "scope": remarks.scope(results),
        "empty": remarks.why_empty(results),
        "count": results.count,
        "cards": plan_cards(results, totals) if totals else _range_cards(results, overview, rows),
        "by_accelerator": _by_accelerator(results, totals) if totals else None,
        "incomplete": remarks.incomplete(results) if totals else None,
        "problem_count": remarks.problem_count(results.problems),
        "has_errors": not results.complete,
        "violations": violations,
        "assumptions": remarks.assumptions(results),
        "advice": remarks.advice(results, overview),
        "overview": overview,
        "fp8_hope": remarks.FP8_HOPE,
        "charts": charts,
        "columns": [(short_header(field, results.currency), field.display is not Display.TEXT) for field in fields],
        "labels": labels,
        "rows": [
            {
                "position": row["position"],
                "name": row["name"],
                "cells": [(cell_text(field, row[field.name]), row[field.name]) for field in fields],
                "labels": [row[columns.label(header)] or "" for header in labels],
                "too_large": row["fits_in_memory"] is False,
            }
            for row in rows
        ],
        "details": {detail.position: detail for detail in opened},
        "side_tables": SideTables(results),
        "published_runs": published_runs,
        "history": _history(results),
        "limits": remarks.limits_of_figures(results, overview),
        "headers": [(header, field) for header, field in results.file.headers if header != field][:100],
        "notes": results.file.notes[:100],
        "formulas": list({line.figure.field: None for detail in opened for line in detail.working}),
        **problem_context(results.problems),
    }


def _range_cards(results: Results, overview: Overview, rows: list[dict[str, Any]]) -> list[tuple[str, str, str]]:
    """Each card's label, figure and small print."""
    cards = []
    for field, (low, high) in overview.ranges.items():
        ends = [with_unit(field, end, results.currency) for end in (low, high)]
        label = plainest(field, results.program).label
        cards.append((label, ends[0], "") if ends[0] == ends[1] else (f"{label}, from", ends[0], f"to {ends[1]}"))
    if results.count == 1 and rows[0].get(intervals.TOTAL_COST_LOW.name) is not None:
        ends = [
            show(rows[0][end.name], Display.MONEY, results.currency) for end in intervals.INTERVALS[batch_charts.COST]
        ]
        cards[0] = (*cards[0][:2], f"80 % interval: {' to '.join(ends)}")
    return cards


def plan_cards(results: Results, totals: Totals) -> list[tuple[str, str, str]]:
    cards = []
    for name in ("total_cost", "total_gpu_hours", "node_hours", "total_energy_kwh", "co2_tonnes"):
        field = FIELDS[name]
        if totals.sums[name] is None:
            continue
        ends = [
            with_unit(field, totals.sums.get(f"{name}_{end}"), results.currency)
            for end in ("low", "high")
            if f"{name}_{end}" in totals.sums
        ]
        note = f"80 % interval: {' to '.join(ends)}" if ends else ""
        cards.append(
            (
                field.header() + ("" if results.complete else ", incomplete"),
                show(totals.sums[name], field.display, results.currency),
                note,
            )
        )
    return cards


def _by_accelerator(results: Results, totals: Totals) -> TextTable | None:
    if len(totals.by_accelerator) < 2:
        return None
    groups = {gpu or "No GPU named": sums for gpu, sums in totals.by_accelerator.items()}
    names = ("total_gpu_hours", "node_hours", "total_cost", "total_energy_kwh", "co2_tonnes")
    fields = [FIELDS[name] for name in names if any(sums[name] is not None for sums in groups.values())]
    rows = [[gpu, *(cell_text(field, sums[field.name]) for field in fields)] for gpu, sums in list(groups.items())[:50]]
    return TextTable(["Accelerator", *(field.header(results.currency) for field in fields)], rows)


def _history(results: Results) -> TextTable | None:
    runs = results.file.history.runs if results.file.history else None
    if runs is None or runs.is_empty():
        return None
    fields = [field for field in SHOWN if runs[field.name].is_not_null().any()]
    headers = [
        ("Planned " if field.name == "mfu_percent" else "") + short_header(field, results.currency) for field in fields
    ]
    rows = [[run["name"], *(cell_text(f, run[f.name]) for f in fields)] for run in runs.to_dicts()]
    return TextTable(["Run", *headers], rows)
