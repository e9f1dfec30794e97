"""The summary of a run."""

import textwrap
from collections.abc import Sequence

from trainbudget_batch.calculate import columns
from trainbudget_batch.compare.gate import Violation
from trainbudget_batch.model import costs, lost_time, storage
from trainbudget_batch.model.display import Display, counted, show_days
from trainbudget_batch.model.registry import FIELDS
from trainbudget_batch.output.columns import BRIEF, cell_text, short_header, table_fields
from trainbudget_batch.output.terminal.text import Style, one_line, table, wrapped
from trainbudget_batch.results import remarks
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.overview import Overview
from trainbudget_batch.results.working import with_unit

_ROWS = 20
_WORKLOADS = 6


def reading_lines(headers: Sequence[tuple[str, str]], notes: Sequence[str]) -> list[str]:
    """How the file was understood, where that is not plain from the file."""
    renamed = [f"{header} → {field}" for header, field in headers if header != field]
    lines = [wrapped("Headers: " + ", ".join(renamed))] if renamed else []
    return lines + [wrapped(note) for note in notes]


def check_lines(results: Results, violations: Sequence[Violation], notes: Sequence[str]) -> list[str]:
    checked = results.checked
    limits = f", {counted(sum(each.count for each in violations), 'limit failure')}" if violations else ""
    valid = f"{checked.valid_count:,} of {counted(checked.grid.size, 'scenario')} valid"
    lines = [*reading_lines(results.file.headers, notes), *assumption_lines(results)]
    verdict = one_line(f"{results.file.name}: {valid}, {remarks.problem_count(results.problems).lower()}{limits}.")
    return [verdict, *(textwrap.indent(line, "  ") for line in lines)]


def assumption_lines(results: Results) -> list[str]:
    assumed = remarks.assumptions(results)
    return [wrapped(f"Assumed, since the file does not say: {', '.join(assumed)}.")] if assumed else []


def advice_lines(results: Results, overview: Overview) -> list[str]:
    advice = remarks.advice(results, overview)
    return [wrapped(f"Advice for {advice}")] if advice else []


def violation_lines(violations: Sequence[Violation], style: Style) -> list[str]:
    lines = [f"{style('limit', 'red')}: {one_line(each.message)}" for each in violations[:_ROWS]]
    more = sum(each.count for each in violations[_ROWS:])
    return lines + ([f"… and {more:,} more."] if more else [])


def summary_lines(results: Results, overview: Overview | None, style: Style) -> list[str]:
    """Without an overview, as for a batch too large to rank in passing, there is only the table."""
    lines = [f"{style(one_line(results.title, 200), 'bold')}: {one_line(remarks.scope(results))}", ""]
    lines += [empty] if (empty := remarks.why_empty(results)) else _scenario_table(results, style)
    lines += _ranking(results, overview, style) if overview else []
    lines += _totals(results, style) if results.checked.valid_count else []
    closing = assumption_lines(results) + (advice_lines(results, overview) if overview else [])
    if hint := remarks.block_hint(results):
        closing.append(wrapped(hint))
    return lines + (["", *closing] if closing else [])


def _scenario_table(results: Results, style: Style) -> list[str]:
    fields = table_fields(BRIEF, results.program)
    first_label = {header: columns.label(header) for header in results.checked.labels[:1]}
    rows = results.rows(
        results.first_positions(_ROWS), fields, [columns.NAME_IS_GENERATED, *first_label.values()]
    ).to_dicts()
    # Where rows have no names, their first label is how the user tells them apart.
    labels = first_label if any(row[columns.NAME_IS_GENERATED] for row in rows) else {}
    cells = [
        [*(row[each] or "" for each in labels.values()), row["name"], *(cell_text(f, row[f.name]) for f in fields)]
        for row in rows
    ]
    headers = [*labels, "Scenario", *(short_header(field, results.currency) for field in fields)]
    is_text = [*[True] * (len(labels) + 1), *(field.display is Display.TEXT for field in fields)]
    lines = table(headers, cells, style, left=[at for at, flag in enumerate(is_text) if flag])
    return lines + ([f"… and {results.count - _ROWS:,} more."] if results.count > _ROWS else [])


def _ranking(results: Results, overview: Overview, style: Style) -> list[str]:
    lines = []
    for workload in overview.workloads[:_WORKLOADS]:
        rows = [
            [
                "  " + pick.best_at,
                pick.row["name"],
                remarks.cost_or_hours(pick.row, storage.TOTAL_COST.name, costs.TOTAL_GPU_HOURS.name, results.currency),
                show_days(pick.row[lost_time.ELAPSED_DAYS.name]),
                "(FP8 at a bf16 MFU: hopeful)" if pick.hopes_on_fp8 else "",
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


def _totals(results: Results, style: Style) -> list[str]:
    totals = results.totals_detail
    if totals is None:
        return []
    split = totals.by_accelerator if len(totals.by_accelerator) > 1 else {}
    rows = [
        [
            f"  {FIELDS[name].label}",
            *(with_unit(FIELDS[name], sums[name], results.currency) for sums in (totals.sums, *split.values())),
        ]
        for name, value in totals.sums.items()
        if value is not None and not (name == costs.COMPUTE_COST.name and value == totals.sums[storage.TOTAL_COST.name])
    ]
    headers = ["", "All", *(gpu or "No GPU named" for gpu in split)] if split else ["", ""]
    lines = ["", style("The whole plan", "bold"), *table(headers, rows, style)]
    return lines + ([style(incomplete, "red")] if (incomplete := remarks.incomplete(results)) else [])
