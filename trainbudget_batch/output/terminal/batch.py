"""The summary of alternatives, and what `check` prints."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace

from trainbudget_batch.compare.violations import Violation
from trainbudget_batch.model.display import counted, show_days
from trainbudget_batch.model.gpus import hardware
from trainbudget_batch.model.money import costs, quotes, storage
from trainbudget_batch.model.registry import is_given
from trainbudget_batch.model.sizing.memory import FITS_IN_MEMORY
from trainbudget_batch.model.time import lost_time
from trainbudget_batch.output import alternatives
from trainbudget_batch.output.columns import BRIEF, table_fields
from trainbudget_batch.output.sections import Sentence
from trainbudget_batch.output.terminal.tables import listing_lines
from trainbudget_batch.output.terminal.text import Style, one_line, table, wrapped
from trainbudget_batch.results import remarks
from trainbudget_batch.results.as_typed import NAME_IS_GENERATED
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.overview import Overview
from trainbudget_batch.results.setbacks import SETBACKS, setbacks

_ROWS, _ROWS_UNDER_RANKING = 20, 12
_WORKLOADS = 6
_LOOKS = {"lead": "bold", "good": "green", "warning": "yellow", "error": "red"}
_LARGEST_SUMMED_UP = 1_000_000
"""`check` does not calculate a larger grid unless a limit asks for it."""


def said(sentence: Sentence, style: Style, before: str = "") -> str:
    text = wrapped(f"{before}{sentence}")
    return style(text, _LOOKS[sentence.tone]) if sentence.tone in _LOOKS else text


def reading_lines(headers: Sequence[tuple[str, str]], notes: Sequence[str]) -> list[str]:
    """How the file was understood, where that is not plain from the file."""
    renamed = [f"{header} → {field}" for header, field in headers if header != field]
    lines = [wrapped("Headers: " + ", ".join(renamed))] if renamed else []
    return lines + [wrapped(note) for note in notes]


def check_lines(results: Results, violations: Sequence[Violation], notes: Sequence[str]) -> list[str]:
    limits = f", {counted(sum(each.count for each in violations), 'limit failure')}" if violations else ""
    valid = f"{results.valid_count:,} of {counted(results.size, 'scenario')} valid"
    flags = [FITS_IN_MEMORY] if results.plan else list(SETBACKS)
    lines = [*map(wrapped, [] if results.size > _LARGEST_SUMMED_UP else setbacks(results, flags))]
    lines += [*reading_lines(results.file.headers, notes), *map(wrapped, filter(None, [remarks.assumed(results)]))]
    verdict = one_line(f"{results.file.name}: {valid}, {remarks.problem_count(results.problems).lower()}{limits}.")
    return [verdict, *(textwrap.indent(line, "  ") for line in lines)]


def violation_lines(violations: Sequence[Violation], style: Style) -> list[str]:
    lines = [f"{style('limit', 'red')}: {one_line(each.message)}" for each in violations[:_ROWS]]
    more = sum(each.count for each in violations[_ROWS:])
    return lines + ([f"… and {more:,} more."] if more else [])


def summary_lines(results: Results, overview: Overview | None, style: Style) -> list[str]:
    """Without an overview, as for a batch too large to rank in passing, there is only the table."""
    lines = [f"{style(one_line(results.title, 200), 'bold')}: {one_line(remarks.scope(results))}"]
    lines += [said(each, style) for each in (alternatives.findings(results, overview) if overview else ())]
    ranking = _ranking(results, overview, style) if overview else []
    ranking = ranking[1:] if lines[1:] else ranking
    most = _ROWS_UNDER_RANKING if ranking and not results.selection else _ROWS
    lines += [
        *ranking,
        "",
        *([empty] if (empty := remarks.why_empty(results)) else _scenario_table(results, most, style)),
    ]
    closing = [said(each, style) for each in alternatives.caveats(results, overview)]
    closing += map(wrapped, filter(None, [remarks.block_hint(results)]))
    return lines + (["", *closing] if closing else [])


def _scenario_table(results: Results, most: int, style: Style) -> list[str]:
    wanted = list(BRIEF)
    # Quotes in other units are told apart by what each comes to.
    if any(is_given(way, results.program) for way in (*quotes.OTHER_PRICES, costs.PROVIDER)):
        wanted.insert(wanted.index(costs.TOTAL_GPU_HOURS), costs.PRICE_PER_GPU_HOUR)
    fields = table_fields(wanted, results.program)
    shown = alternatives.scenario_listing(results, results.first_positions(most), fields, labels=1)
    own, label = (
        [each for each in shown.headings if (each[1] in results.typed.labels.values()) is flag]
        for flag in (False, True)
    )
    # Where rows have no names, their first label is how the user tells them apart.
    shown = replace(shown, headings=[*(label if shown.frame[NAME_IS_GENERATED].any() else []), *own])
    has_one_gpu = hardware.GPU in fields and shown.frame[hardware.GPU.name].drop_nulls().n_unique() == 1
    lines = listing_lines(
        shown, most, style, [costs.NODE_HOURS.name, *[hardware.GPU.name] * has_one_gpu, "quote"], widest=60
    )
    return lines + ([f"… and {results.count - most:,} more."] if results.count > most else [])


def _ranking(results: Results, overview: Overview, style: Style) -> list[str]:
    lines = []
    for workload in overview.workloads[:_WORKLOADS]:
        rows = [
            [
                "  " + pick.best_at,
                pick.row["name"],
                remarks.cost_or_hours(pick.row, storage.TOTAL_COST.name, costs.TOTAL_GPU_HOURS.name, results.currency),
                show_days(pick.row[lost_time.ELAPSED_DAYS.name]),
                f"{pick.figures} {'(FP8 at a bf16 MFU: optimistic)' if pick.assumes_fp8_speedup else ''}".strip(),
            ]
            for pick in workload.picks
        ]
        lines += [
            "",
            f"{style(workload.label, 'bold')}: {workload.options:,} options",
            *table([""] * 5, rows, style, left=(0, 1, 3, 4)),
        ]
        lines += [f"  {workload.remark}"] if workload.remark else []
    more = overview.more_workloads + len(overview.workloads[_WORKLOADS:])
    return lines + (["", f"… and {more:,} more workloads."] if more else [])
