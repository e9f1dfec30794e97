"""What `run` and `check` print."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from trainbudget_batch.model.display import counted
from trainbudget_batch.output.contents import Contents
from trainbudget_batch.output.listings import Listing, as_text
from trainbudget_batch.output.terminal.text import Style, one_line, table, wrapped
from trainbudget_batch.results import remarks
from trainbudget_batch.results.batch import Results

_ROWS, _FEWEST_ROWS, _MOST_ROWS = 12, 6, 20
_WIDEST_TABLE = 120
_LOOKS = {"lead": "bold", "good": "green", "warning": "yellow", "error": "red"}
_LARGEST_SUMMED_UP = 1_000_000
"""`check` does not calculate a larger grid unless a limit asks for it."""
_DETAILS = (
    "total_energy_kwh",
    "co2_tonnes",
    "node_hours",
    "quoted_as",
    "parameters_b",
    "active_parameters_b",
    "method",
)
_SIZES = ("gpu", "runs", "tokens_b", "spent_gpu_hours", "mfu_percent", "gpu_count", "team", "price_per_gpu_hour")
_FIRST_TO_GO = (*_DETAILS, *_SIZES, "total_gpu_hours", "gpu_hours_at_completion", "status", "start_date", "start_day")
"""The columns that a table loses, in this order, until it fits a terminal."""


def summary_lines(contents: Contents, style: Style) -> list[str]:
    """If a plan does not fit, the first line says why, and is never wrapped."""
    results, misfit = contents.results, contents.misfit
    answer = [each for each in contents.short_answer if str(each) != misfit]
    said = [(str(each), _LOOKS.get(each.tone)) for each in answer]
    if results.selection or not (answer and (results.plan or results.complete)):
        said += [(text, None) for text in (remarks.scope(results), remarks.why_empty(results)) if text]
    said[0] = f"{one_line(results.title, 200)}: {said[0][0]}", said[0][1]
    lines = [style(one_line(misfit), "red")] if misfit else []
    lines += [style(wrapped(text), look) if look else wrapped(text) for text, look in said]
    printed = contents.printed()
    tables = [each for each in printed if isinstance(each, Listing) and each.frame.height]
    most = max(_ROWS // max(len(tables), 1), _FEWEST_ROWS) if results.plan and not results.selection else _MOST_ROWS
    for part in printed:
        if isinstance(part, str):
            lines.append(wrapped(part))
        elif part.frame.height:
            shown = part if results.selection.sort else _largest_first(part, most)
            lines += ["", *_listing_lines(shown, most, style, widest=40 if results.plan else 60)]
    return lines


def _largest_first(listing: Listing, most: int) -> Listing:
    """A table with a total that has to be cut keeps its largest rows."""
    body = listing.frame.head(-1)
    if not listing.ends_in_sum or body.height <= most:
        return listing
    measures = ("cost_at_completion", "total_cost", "gpu_hours_at_completion", "total_gpu_hours")
    sizes = [pl.col(name).abs() for name in measures if name in body]
    body = body.sort(sizes, descending=True, nulls_last=True, maintain_order=True)
    return replace(listing, frame=pl.concat([body, listing.frame.tail(1)]))


def _listing_lines(listing: Listing, most: int, style: Style, widest: int) -> list[str]:
    labels = [name for name in listing.columns if name.startswith("label.")]
    for column in ("", *(each for each in (*labels, *_FIRST_TO_GO) if each in listing.columns)):
        text = as_text(listing := listing.without(column), most)
        if max(map(len, table(text.headers, text.rows, Style(), text.left, widest))) <= _WIDEST_TABLE:
            break
    return table(text.headers, text.rows, style, text.left, widest)


def reading_lines(headers: Mapping[str, str], notes: Sequence[str]) -> list[str]:
    """How the file was understood, where that is not plain from the file."""
    renamed = ", ".join(f"{header} → {field}" for header, field in headers.items() if header != field)
    return list(map(wrapped, [f"Headers: {renamed}", *notes] if renamed else notes))


def check_lines(results: Results, failures: int) -> list[str]:
    valid = f"{results.valid_count:,} of {counted(results.size, 'scenario')} valid"
    limits = f", {counted(failures, 'limit failure')}" if failures else ""
    verdict = one_line(f"{results.file.name}: {valid}, {remarks.problem_count(results.problems).lower()}{limits}.")
    lines = [*map(wrapped, [] if results.size > _LARGEST_SUMMED_UP else results.overview.setbacks)]
    lines += reading_lines(dict(results.file.headers), [*results.notes, *filter(None, [remarks.assumed(results)])])
    return [verdict, *(textwrap.indent(line, "  ") for line in lines)]
