"""Calculate a batch, and write its workbook and its report.

trainbudget run plan.yaml
trainbudget run plan.xlsx --where "days <= 30" --sort total_cost --top 5
"""

import argparse

import trainbudget_batch as tb
from trainbudget_batch.cli import options as shared
from trainbudget_batch.cli.console import Console


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="scenarios in .yaml, .xlsx, .csv, .json or .parquet")
    shared.add_reading(parser)
    shared.add_selecting(parser)
    shared.add_writing(
        parser,
        "where files go (default: reports; with --json, nowhere)",
        format="of xlsx,html,csv,json,parquet (default: xlsx,html)",
        table="also write ledger,sensitivity,capacity as CSV or Parquet",
    )
    shared.add_limits(parser)


def execute(options: argparse.Namespace, console: Console) -> int:
    from trainbudget_batch.output.terminal.batch import reading_lines

    batch = (tb.allocate if options.command == "allocate" else tb.run)(options.file, **shared.keywords(options, tb.run))
    if options.json:
        batch.check_format("json")
    writes = options.output is not None or not options.json
    written = batch.write_all(**shared.keywords(options, batch.write_all)) if writes else []
    if options.json:
        batch.write_json(console.document())
        console.remark(reading_lines(list(batch.headers.items()), batch.notes))
    else:
        console.say([batch.to_text(color=console.style.has_colour)])
    console.wrote(written, aside=options.json)
    console.problems(batch.problems, options.file)
    console.violations(batch.violations)
    return batch.exit_code
