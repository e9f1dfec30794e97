"""Calculate a batch, and write its workbook and its report.

trainbudget run plan.yaml
trainbudget run plan.xlsx --where "days <= 30" --sort total_cost --top 5
"""

import argparse

from trainbudget_batch.cli import options as shared
from trainbudget_batch.cli.console import Console


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="scenarios in .yaml, .xlsx, .csv, .json or .parquet")
    shared.add_reading(parser)
    group = parser.add_argument_group("selecting scenarios, in this order")
    group.add_argument("--where", metavar="EXPR", help="SQL, such as \"days <= 30 and gpu = 'H100'\"")
    group.add_argument("--sort", metavar="FIELD[:desc]", help="a field, or several separated by commas")
    group.add_argument("--top", metavar="N", type=int, help="keep the first N")
    writing = shared.add_writing(parser, "where files go (default: reports; with --json, nowhere)")
    writing.add_argument(
        "--table", metavar="LIST", default=(), help="also write sensitivity,capacity as CSV or Parquet"
    )
    shared.add_limits(parser)


def execute(options: argparse.Namespace, console: Console) -> int:
    from trainbudget_batch.api.batch import run
    from trainbudget_batch.output.terminal.batch import reading_lines, violation_lines

    batch = run(options.file, **shared.keywords(options, *shared.READING, *shared.LIMITS, "where", "sort", "top"))
    if options.json:
        batch._results.refuse_if_large("JSON")
    folder = shared.folder_to_write(options)
    written = (
        []
        if folder is None
        else batch.write_all(folder, **shared.keywords(options, "format", "table", "force", "templates"))
    )
    reading = reading_lines(batch._results.file.headers, batch.notes)
    if options.json:
        batch.write_json(console.document())
        console.remark(reading)
    else:
        console.say([*reading, *([""] if reading else []), *batch._summary(console.style)])
    console.wrote(written, aside=options.json)
    console.problems(batch.problems, options.file)
    console.remark(violation_lines(batch.violations, console.error_style))
    return batch.exit_code
