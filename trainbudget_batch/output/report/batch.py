"""The report of a file: its answer, then its sections."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from trainbudget_batch.compare.violations import Violation
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.model.sizing.peak_memory import PEAK_MEMORY_GB
from trainbudget_batch.output import alternatives
from trainbudget_batch.output.columns import FULL, one_name, short_header, table_fields
from trainbudget_batch.output.listings import listing
from trainbudget_batch.output.plan import contents, teams
from trainbudget_batch.output.plan.story import PlanStory
from trainbudget_batch.output.report import batch_charts, loss_charts
from trainbudget_batch.output.report.answer import best_sentence, plan_cards, range_cards
from trainbudget_batch.output.report.memory_chart import memory_by_part
from trainbudget_batch.output.report.render import Templates, render
from trainbudget_batch.output.report.what_if import what_if_context
from trainbudget_batch.output.sections import Section, Sentence
from trainbudget_batch.output.side_tables import SideTables, published_runs
from trainbudget_batch.output.terminal.problems import grouped
from trainbudget_batch.results import remarks
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.overview import PICKED, Overview
from trainbudget_batch.results.setbacks import at_risk
from trainbudget_batch.results.working import Detail, details

PAGE_BYTES = 4_800_000
_ROWS, _DETAILS = 2_000, 200
_ROWS_OF_LARGE, _DETAILS_OF_LARGE = 500, 10
# A peak memory makes the working five times as long.
_DETAILS_WITH_PEAKS = 30
_LABELS = 6
_PROBLEMS, _NOTES = 200, 2
_DRAWN = tuple(dict.fromkeys([*batch_charts.CHARTED, *loss_charts.CHARTED, *PICKED]))


def batch_report(
    results: Results,
    overview: Overview,
    violations: Sequence[Violation],
    call: dict[str, Any],
    templates: Templates = None,
    template: str = "report.html",
) -> bytes:
    rows, opened = (_ROWS, _DETAILS) if results.count <= _ROWS else (_ROWS_OF_LARGE, _DETAILS_OF_LARGE)
    opened = min(opened, _DETAILS_WITH_PEAKS) if results.program.applies(PEAK_MEMORY_GB) else opened
    while True:
        page = render(template, _context(results, overview, call, rows, opened) | {"violations": violations}, templates)
        if len(page) <= PAGE_BYTES or rows <= 1:
            return page
        # To shrink the page, drop the details first, and rows of the tables only after that.
        rows = rows if opened > 50 else int(0.9 * min(rows, results.size) * PAGE_BYTES / len(page)) or 1
        opened //= 2


def problem_context(problems: pl.DataFrame) -> dict[str, Any]:
    groups = grouped(problems)
    return {"problems": groups.head(_PROBLEMS).to_dicts(), "more_problems": max(groups.height - _PROBLEMS, 0)}


def _drawn(section: Section) -> Section:
    tables = [each for each in section.listings if each.frame.height]
    return replace(section, listings=tables, charts=[chart for chart in section.charts if chart])


def _positions(*positions: int) -> pl.Series:
    return pl.Series(list(dict.fromkeys(positions)), dtype=pl.UInt32)


def _context(
    results: Results, overview: Overview, call: dict[str, Any], most_rows: int, most_details: int
) -> dict[str, Any]:
    picked = [pick.row["position"] for workload in overview.workloads for pick in workload.picks]
    first = results.first_positions(most_rows)
    listed, opened = _positions(*first, *picked), list(details(results, _positions(*picked, *first[:most_details])))
    parts = _of_plan(results, overview, listed) if results.plan else _of_alternatives(results, overview, listed, opened)
    parts["sections"] = [
        each for each in map(_drawn, parts["sections"]) if each.charts or each.listings or each.sentences
    ]
    return {
        "title": results.title,
        "currency": results.currency,
        "scope": remarks.scope(results),
        "empty": remarks.why_empty(results),
        "count": results.count,
        "named": partial(one_name, program=results.program, is_plan=bool(results.plan)),
        "noun": remarks.noun(results),
        "most_rows": len(listed) if len(listed) > most_rows else most_rows,
        "problem_count": remarks.problem_count(results.problems),
        "has_errors": not results.complete,
        "overview": overview,
        "fp8_caveat": remarks.FP8_CAVEAT,
        "details": {detail.position: detail for detail in opened},
        "cause_name": batch_charts.cause_name,
        "side_tables": SideTables(results),
        "published_runs": published_runs,
        "limits": remarks.limits_of_figures(results, overview),
        "headers": _renamed_headers(results)[:100],
        "notes": [note for note in results.notes[:100] if not (results.plan and note in results.plan.notes[:_NOTES])],
        "formulas": list({line.figure.field: None for detail in opened for line in detail.working}),
        **parts,
        **problem_context(results.problems),
        **what_if_context(results, overview, call, listed, most_rows),
    }


def _of_plan(results: Results, overview: Overview, listed: pl.Series) -> dict[str, Any]:
    story = PlanStory(results, known=overview)
    sections = contents.sections(story)
    memory = memory_by_part(results, listed, [])
    return {
        "answer": [
            *contents.sentences(story),
            *(Sentence(note, tone="soft") for note in story.option.plan.notes[:_NOTES]),
        ],
        "cards": plan_cards(story) if results.valid_count and not story.is_request else [],
        "is_request": story.is_request,
        "sections": [
            *sections,
            *([Section("memory", "Memory", charts=[memory], is_folded=True)] if memory else []),
            *_history(results),
            *teams.handouts(story, sections),
        ],
    }


def _of_alternatives(results: Results, overview: Overview, listed: pl.Series, opened: list[Detail]) -> dict[str, Any]:
    picked = list(dict.fromkeys(pick.row["position"] for workload in overview.workloads for pick in workload.picks))
    spread = listed if len(listed) == results.count else _positions(*results.spread_positions(len(listed)), *picked)
    rows, pick = results.rows(spread, _DRAWN).to_dicts(), alternatives.first_pick(overview)
    best = pick.row if pick else rows[0] if results.count == 1 else None
    own = _positions(*([best["position"]] if best else []))
    charts = [
        *(
            loss_charts.loss_charts(results, rows, [*own, *picked] if picked else [])
            or [batch_charts.cost_against_days(results, rows, picked), batch_charts.days_against_mfu(results, opened)]
        ),
        batch_charts.heat_map(results),
        memory_by_part(results, listed, picked),
    ]
    table = alternatives.scenario_listing(results, listed, table_fields(FULL, results.program), _LABELS)
    late = at_risk(results)
    return {
        "answer": [
            *([best_sentence(results, overview, best)] if best else []),
            *alternatives.findings(results, overview),
            *([Sentence(late, tone="warning")] if late else []),
            *alternatives.caveats(results, overview),
        ],
        "cards": list(range_cards(results, overview, None if pick else best)),
        "sections": [
            Section("charts", "", charts=charts),
            Section("lines", "Scenarios", (), [table]),
            *_history(results),
        ],
    }


def _renamed_headers(results: Results) -> list[tuple[str, str]]:
    read = ((header, name, FIELDS[name].label if name in FIELDS else name) for header, name in results.file.headers)
    return [(header, label) for header, name, label in read if header.lower() not in (name, label.lower())]


def _history(results: Results) -> Iterator[Section]:
    if (history := results.file.history) and history.runs.height:
        headings = [
            ("Planned " * (f.name == "mfu_percent") + short_header(f, results.currency), f.name, f.display)
            for f in history.fields
        ]
        about = (
            "They pull each forecast towards the team's own results, and are in no total. "
            "An error below 0 means that the run took longer than planned."
        )
        table = listing("Finished runs", history.runs, [("Run", "name", Display.TEXT), *headings])
        yield Section("history", "The team's finished runs", [about], [table], is_folded=bool(results.plan))
