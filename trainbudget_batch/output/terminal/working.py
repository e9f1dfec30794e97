"""One scenario's working."""

from typing import Any

from trainbudget_batch.output.listings import as_text
from trainbudget_batch.output.side_tables import SideTables
from trainbudget_batch.output.terminal.text import Style, one_line, table, wrapped
from trainbudget_batch.results.batch import Results
from trainbudget_batch.results.working import Detail


def working_lines(results: Results, detail: Detail, style: Style) -> list[str]:
    inputs = [[f"  {each.field.name}", each.text, f"({each.remark})" if each.remark else ""] for each in detail.inputs]
    inputs += [[f"  {header}", text, "(label)"] for header, text in detail.labels.items()]
    lines = [style(one_line(detail.name), "bold"), "", style("Inputs", "bold")]
    lines += [*table([""] * 3, inputs, style, left=(0, 1, 2)), "", style("Working", "bold")]
    for line in detail.working:
        figure = line.figure
        remark = f" ({figure.remark})" if figure.remark else ""
        lines += [wrapped(f"{figure.field.name} = {line.formula}", "  ")]
        lines += [f"{wrapped('= ' + line.with_numbers, '    ')} = {style(one_line(figure.text), 'bold')}{remark}"]
    for listing in SideTables(results).of(detail):
        text = as_text(listing, listing.frame.height)
        lines += ["", style(listing.title, "bold")]
        lines += [f"  {line}" for line in table(text.headers, text.rows, style, text.left, widest=200)]
    return lines + [line for remark in detail.remarks for line in ("", wrapped(remark))]


def working_parts(detail: Detail) -> dict[str, Any]:
    """The same as JSON."""
    return {
        "name": detail.name,
        "inputs": {each.field.name: each.value for each in detail.inputs},
        "labels": detail.labels,
        "working": [
            {
                "field": line.figure.field.name,
                "formula": line.formula,
                "with_numbers": line.with_numbers,
                "value": line.figure.value,
                "basis": line.figure.field.meaning,
            }
            for line in detail.working
        ],
        "nearest_runs": detail.nearest_runs,
        "remarks": detail.remarks,
    }
