"""The summary of a run."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace

from trainbudget_batch.compare.gate import Violation
from trainbudget_batch.ledger.entries import LABELS
from trainbudget_batch.model.display import Display, counted, show, show_days
from trainbudget_batch.model.fields import Field
from trainbudget_batch.model.gpus import hardware
from trainbudget_batch.model.money import costs, quotes, storage
from trainbudget_batch.model.money.pools import EFFECTIVE_PRICE
from trainbudget_batch.model.registry import FIELDS, is_given
from trainbudget_batch.model.speed import intervals
from trainbudget_batch.model.time import lost_time
from trainbudget_batch.output import money
from trainbudget_batch.output.columns import BRIEF, cell_text, short_header, table_fields
from trainbudget_batch.output.listings import Listing, as_text, text_columns
from trainbudget_batch.output.terminal.text import Style, fitted, one_line, table, wrapped
from trainbudget_batch.results import remarks
from trainbudget_batch.results.as_typed import NAME_IS_GENERATED
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.overview import Overview
from trainbudget_batch.results.setbacks import setbacks
from trainbudget_batch.results.working import with_unit

_ROWS = 20
_WORKLOADS = 6
_HEADERS: dict[Field, str] = {
    costs.PRICE_PER_GPU_HOUR: "Per GPU-hour",
    intervals.TOTAL_COST_LOW: "Low",
    intervals.TOTAL_COST_HIGH: "High",
}
_IN_NO_OTHER_TOTAL = ("Fixed costs", *LABELS.values())
"""The parts of the breakdown without which the totals of money would not add up."""
_LARGEST_SUMMED_UP = 1_000_000
"""`check` does not calculate a larger grid unless a limit asks for it."""


def reading_lines(headers: Sequence[tuple[str, str]], notes: Sequence[str]) -> list[str]:
    """How the file was understood, where that is not plain from the file."""
    renamed = [f"{header} → {field}" for header, field in headers if header != field]
    lines = [wrapped("Headers: " + ", ".join(renamed))] if renamed else []
    return lines + [wrapped(note) for note in notes]


def check_lines(results: Results, violations: Sequence[Violation], notes: Sequence[str]) -> list[str]:
    limits = f", {counted(sum(each.count for each in violations), 'limit failure')}" if violations else ""
    valid = f"{results.valid_count:,} of {counted(results.size, 'scenario')} valid"
    lines = [*map(wrapped, [] if results.size > _LARGEST_SUMMED_UP else setbacks(results))]
    lines += [*reading_lines(results.file.headers, notes), *assumption_lines(results)]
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
    lines = [f"{style(one_line(results.title, 200), 'bold')}: {one_line(remarks.scope(results))}"]
    lines += [*(style(wrapped(each), "yellow") for each in (overview.setbacks if overview else [])), ""]
    lines += [empty] if (empty := remarks.why_empty(results)) else _scenario_table(results, style)
    lines += _ranking(results, overview, style) if overview else []
    lines += _totals(results, style) if results.valid_count else []
    lines += money_lines(money.listings(results), style)
    lines += ["", style(wrapped(verdict), "bold")] if (verdict := money.options_verdict(results)) else []
    closing = assumption_lines(results) + (advice_lines(results, overview) if overview else [])
    if overview and overview.counts["published_law"]:
        closing.append(wrapped(remarks.PUBLISHED_LAW))
    if hint := remarks.block_hint(results):
        closing.append(wrapped(hint))
    return lines + (["", *closing] if closing else [])


def money_lines(listings: Sequence[Listing], style: Style) -> list[str]:
    lines = []
    for listing in listings:
        # The table would not fit a terminal with it.
        listing = replace(listing, headings=[each for each in listing.headings if each[1] != EFFECTIVE_PRICE.key])
        text = as_text(listing, _ROWS)
        lines += [
            "",
            style(one_line(listing.title), "bold"),
            *table(text.headers, text.rows, style, text_columns(listing)),
        ]
    return lines


def _scenario_table(results: Results, style: Style) -> list[str]:
    wanted = list(BRIEF)
    # Quotes in other units are told apart by what each comes to.
    if any(is_given(way, results.program) for way in (*quotes.OTHER_PRICES, costs.PROVIDER)):
        wanted.insert(wanted.index(costs.TOTAL_GPU_HOURS), costs.PRICE_PER_GPU_HOUR)
    fields = table_fields(tuple(wanted), results.program)
    first_label = dict(list(results.typed.labels.items())[:1])
    rows = results.rows(results.first_positions(_ROWS), fields, [NAME_IS_GENERATED, *first_label.values()]).to_dicts()
    # A method column may call for a forecast, so only the rows show whether any has an interval.
    fields = [f for f in fields if f not in intervals.POINT_OF or any(row[f.name] is not None for row in rows)]
    # Where rows have no names, their first label is how the user tells them apart.
    labels = first_label if any(row[NAME_IS_GENERATED] for row in rows) else {}

    def without(dropped: Sequence[Field], style: Style) -> list[str]:
        shown = [field for field in fields if field not in dropped]
        cells = [
            [*(row[each] or "" for each in labels.values()), row["name"], *(cell_text(f, row[f.name]) for f in shown)]
            for row in rows
        ]
        headers = [*labels, "Scenario", *(_HEADERS.get(f) or short_header(f, results.currency) for f in shown)]
        is_text = [*[True] * (len(labels) + 1), *(field.display is Display.TEXT for field in shown)]
        return table(headers, cells, style, left=[at for at, flag in enumerate(is_text) if flag])

    has_one_gpu = len({row.get(hardware.GPU.name) for row in rows} - {None}) == 1
    lines = fitted(without, [costs.NODE_HOURS, *[hardware.GPU] * has_one_gpu], style)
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


def _totals(results: Results, style: Style) -> list[str]:
    totals = results.whole_plan
    if totals is None:
        return []
    # Money alone has no GPU, and is no reason for a column.
    with_hours = [gpu for gpu, sums in totals.by_accelerator.items() if gpu or sums[costs.TOTAL_GPU_HOURS.name]]
    split = totals.by_accelerator if len(with_hours) > 1 else {}
    may_repeat = {costs.COMPUTE_COST: storage.TOTAL_COST, **intervals.POINT_OF}
    rows = []
    for name, value in totals.sums.items():
        if name not in FIELDS:
            continue
        repeated = may_repeat.get(FIELDS[name])
        if value is None or (repeated and value == totals.sums.get(repeated.name)):
            continue
        if name == storage.TOTAL_COST.name:
            rows += [
                [f"  {part.label}", show(part.cost, Display.MONEY, results.currency), *[""] * len(split)]
                for part in totals.breakdown
                if part.label in _IN_NO_OTHER_TOTAL
            ]
        figures = (with_unit(FIELDS[name], sums[name], results.currency) for sums in (totals.sums, *split.values()))
        rows.append([f"  {FIELDS[name].label}", *figures])
    headers = ["", "All", *(gpu or "No GPU named" for gpu in split)] if split else ["", ""]
    lines = ["", style("The whole plan", "bold"), *table(headers, rows, style)]
    return lines + ([style(incomplete, "red")] if (incomplete := remarks.incomplete(results)) else [])
