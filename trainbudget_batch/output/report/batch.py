"""What the report of a batch shows, and how much of a large one."""

from typing import Any

import polars as pl

from trainbudget_batch.compare.gate import Violation
from trainbudget_batch.ledger.option import Option
from trainbudget_batch.model.display import Display, rounded, show
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.gpus import hardware
from trainbudget_batch.model.money import costs
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.model.sizing.peak_memory import PEAK_MEMORY_GB
from trainbudget_batch.model.speed import compute, intervals
from trainbudget_batch.model.work import loss, workload
from trainbudget_batch.model.work.progress import MEETS_DEADLINE
from trainbudget_batch.output import money
from trainbudget_batch.output.columns import FULL, cell_text, short_header
from trainbudget_batch.output.report import batch_charts, loss_charts
from trainbudget_batch.output.report.answer import Figures, at_risk, first_pick, option_cards, plan_cards, range_cards
from trainbudget_batch.output.report.batch_charts import COST, DAYS, HOURS
from trainbudget_batch.output.report.charts import BarChart, HeatMap, Plot
from trainbudget_batch.output.report.memory_chart import StackChart, memory_by_part
from trainbudget_batch.output.report.money import ABOUT, commitment_sentence, money_charts, money_tables
from trainbudget_batch.output.report.render import Templates, render
from trainbudget_batch.output.report.what_if import what_if_context
from trainbudget_batch.output.side_tables import SideTables, TextTable, published_runs
from trainbudget_batch.output.terminal.problems import grouped
from trainbudget_batch.results import remarks
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.overview import PICKED, Overview, Row
from trainbudget_batch.results.what_if import WhatIf
from trainbudget_batch.results.working import Detail, details

PAGE_BYTES = 4_800_000
_ROWS, _DETAILS = 2_000, 200
_ROWS_OF_LARGE, _DETAILS_OF_LARGE = 500, 10
# A peak memory makes the working five times as long.
_DETAILS_WITH_PEAKS = 30
_LABELS = 6
_PROBLEMS = 200
# What a reader decides on stands next to the name, and so is in sight on a phone.
_FIRST = (
    COST,
    intervals.TOTAL_COST_LOW,
    intervals.TOTAL_COST_HIGH,
    loss.PREDICTED_LOSS,
    DAYS,
    MEETS_DEADLINE,
    HOURS,
    workload.RUNS,
)
_COLUMNS = tuple(dict.fromkeys((*_FIRST, *FULL)))
_OPENED_BY_AN_EDIT = (COST, DAYS, costs.PRICE_PER_GPU_HOUR, hardware.GPU_COUNT)
Chart = BarChart | Plot | HeatMap | StackChart


def batch_report(
    results: Results, overview: Overview, violations: list[Violation], templates: Templates = None
) -> bytes:
    rows, opened = (_ROWS, _DETAILS) if results.count <= _ROWS else (_ROWS_OF_LARGE, _DETAILS_OF_LARGE)
    opened = min(opened, _DETAILS_WITH_PEAKS) if results.program.applies(PEAK_MEMORY_GB) else opened
    while True:
        page = render("report.html", _context(results, overview, violations, rows, opened), templates)
        if len(page) <= PAGE_BYTES or rows <= 1:
            return page
        # To shrink the page, drop the details first, and rows of the table only after that.
        rows = rows if opened > 50 else int(0.9 * min(rows, results.size) * PAGE_BYTES / len(page)) or 1
        opened //= 2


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
    page = WhatIf(results, listed, most_rows)
    fields = _scenario_columns(results)
    labels = list(results.typed.labels)[:_LABELS]
    drawn = list(dict.fromkeys([*batch_charts.CHARTED, *loss_charts.CHARTED, *PICKED]))
    rows = results.rows(listed, [*fields, *drawn], [results.typed.labels[header] for header in labels]).to_dicts()
    spread = pl.Series(list(dict.fromkeys([*results.spread_positions(most_rows), *picked])), dtype=pl.UInt32)
    charted = rows if len(rows) == results.count else results.rows(spread, drawn).to_dicts()
    totals = results.whole_plan if results.valid_count else None
    pick = first_pick(overview)
    best = pick.row if pick else rows[0] if results.count == 1 and not totals else None
    subject = (
        Figures(totals.sums, "total", results.currency) if totals else best and Figures(best, "best", results.currency)
    )
    charts: list[Chart | None]
    if results.options:
        cards, charts = option_cards(results), []
    elif totals:
        cards, charts = plan_cards(results, totals, "total"), _plan_charts(results, totals, rows, page.is_whole)
    else:
        cards = range_cards(results, overview, None if pick else subject or None)
        charts = _alternatives_charts(results, charted, opened, best, picked)
    money_listings = money.listings(results)
    charts = [*money_charts(results, money_listings), *charts, memory_by_part(results, listed, picked)]
    return {
        "title": results.title,
        "allocation": None,
        "spend_tables": [],
        "currency": results.currency,
        "scope": remarks.scope(results),
        "empty": remarks.why_empty(results),
        "count": results.count,
        "subject": subject,
        "pick": pick,
        "cards": cards,
        "about": ABOUT,
        "decision": money.options_verdict(results, rounded),
        "commitment": commitment_sentence(results),
        "money_tables": money_tables(money_listings),
        "setbacks": overview.setbacks,
        "at_risk": at_risk(results),
        "by_accelerator": _by_accelerator(results, totals) if totals else None,
        "incomplete": remarks.incomplete(results) if totals else None,
        "problem_count": remarks.problem_count(results.problems),
        "has_errors": not results.complete,
        "violations": violations,
        "assumptions": remarks.assumptions(results),
        "advice": remarks.advice(results, overview, rounded),
        "published_law": remarks.PUBLISHED_LAW if overview.counts["published_law"] else None,
        "overview": overview,
        "fp8_caveat": remarks.FP8_CAVEAT,
        "charts": [chart for chart in charts if chart],
        "columns": [
            (field, short_header(field, results.currency), not results.program.applies(field)) for field in fields
        ],
        "labels": labels,
        "rows": [
            {
                "position": row["position"],
                "name": row["name"],
                "cells": [(_cell_text(field, row[field.name]), row[field.name]) for field in fields],
                "labels": [row[results.typed.labels[header]] or "" for header in labels],
                "too_large": row["fits_in_memory"] is False,
            }
            for row in rows
        ],
        "sums": totals
        and results.count > 1
        and [_cell_text(field, totals.sums[field.name]) if field.name in totals.sums else "" for field in fields],
        "details": {detail.position: detail for detail in opened},
        "side_tables": SideTables(results),
        "published_runs": published_runs,
        "history": _history(results),
        "limits": remarks.limits_of_figures(results, overview),
        "headers": _renamed_headers(results)[:100],
        "notes": results.file.notes[:100],
        "formulas": list({line.figure.field: None for detail in opened for line in detail.working}),
        **problem_context(results.problems),
        **(
            what_if_context(results, overview, page, [*fields, *drawn], listed, money_listings)
            if rows and not results.is_allocated
            else {"what_if": None}
        ),
    }


def _plan_charts(results: Results, totals: Option, rows: list[Row], holds_every_row: bool) -> list[Chart | None]:
    every = pl.int_range(results.size, dtype=pl.UInt32, eager=True)
    return [
        None if results.file.grouping.group_by else batch_charts.by_group(results, totals, rows),
        batch_charts.breakdown(results, totals),
        batch_charts.largest_rows(results, rows),
        batch_charts.what_matters_most(results, every, totals.sums, "the plan") if holds_every_row else None,
    ]


def _alternatives_charts(
    results: Results, rows: list[Row], opened: list[Detail], best: Row | None, picked: list[int]
) -> list[Chart | None]:
    """`best` is the option that the page leads with, or the only scenario."""
    own = pl.Series([best["position"]] if best else [], dtype=pl.UInt32)
    charts: list[Chart | None] = [*loss_charts.loss_charts(results, rows, [*own, *picked] if picked else [])]
    charts = charts or [
        batch_charts.cost_against_days(results, rows, picked),
        batch_charts.days_against_mfu(results, opened),
    ]
    subject = "the option above" if picked else "the scenario"
    leverage = batch_charts.what_matters_most(results, own, best, subject) if best else None
    return [*charts, leverage, batch_charts.heat_map(results)]


def _scenario_columns(results: Results) -> list[Field]:
    program = results.program
    unused = {
        workload.RUNS: not program.can_hold(workload.RUNS > 1),
        loss.LIFETIME_FLOPS: not program.applies(loss.INFERENCE_TOKENS_B),
    }
    fields = [f for f in _COLUMNS if (program.applies(f) or f in _OPENED_BY_AN_EDIT) and not unused.get(f)]
    if program.applies(intervals.GPU_HOURS_LOW) and not program.applies(COST):
        fields += intervals.INTERVALS[HOURS]
    return fields


def _renamed_headers(results: Results) -> list[tuple[str, str]]:
    read = ((header, name, FIELDS[name].label if name in FIELDS else name) for header, name in results.file.headers)
    return [(header, label) for header, name, label in read if header.lower() not in (name, label.lower())]


def _cell_text(field: Field, value: Any) -> str:
    if field is DAYS and value is not None and value < 2:
        return f"{show(value, Display.MONEY)} ({show(value * compute.HOURS_PER_DAY)} h)"
    return cell_text(field, value)


def _by_accelerator(results: Results, totals: Option) -> TextTable | None:
    if sum(gpu is not None for gpu in totals.by_accelerator) < 2:
        return None
    groups = {gpu or "No GPU named": sums for gpu, sums in totals.by_accelerator.items()}
    names = ("total_gpu_hours", "node_hours", "total_cost", "total_energy_kwh", "co2_tonnes")
    fields = [FIELDS[name] for name in names if any(sums[name] is not None for sums in groups.values())]
    rows = [[gpu, *(cell_text(field, sums[field.name]) for field in fields)] for gpu, sums in list(groups.items())[:50]]
    return TextTable(["Accelerator", *(field.header(results.currency) for field in fields)], rows)


def _history(results: Results) -> TextTable | None:
    if results.file.history is None or (runs := results.file.history.runs).is_empty():
        return None
    fields = [field for field in results.file.history.fields if runs[field.name].is_not_null().any()]
    headers = [
        ("Planned " if field.name == "mfu_percent" else "") + short_header(field, results.currency) for field in fields
    ]
    rows = [[run["name"], *(cell_text(f, run[f.name]) for f in fields)] for run in runs.to_dicts()]
    return TextTable(["Run", *headers], rows)
