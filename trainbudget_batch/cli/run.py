"""Calculate a batch, and write its workbook and its report.

trainbudget run plan.yaml
trainbudget run plan.xlsx --where "days <= 30" --sort total_cost --top 5
"""

import argparse

import trainbudget_batch as tb
from trainbudget_batch.cli import options as shared
from trainbudget_batch.cli.console import Console

_GROUPING = ("by", "compare_by")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="scenarios in .yaml, .xlsx, .csv, .json or .parquet")
    shared.add_reading(parser)
    group = parser.add_argument_group("selecting scenarios, in this order")
    group.add_argument(
        "--where", action=shared.Conditions, metavar="EXPR", help="SQL, such as \"days <= 30 and gpu = 'H100'\""
    )
    group.add_argument(
        "--sort", action=shared.CommaList, metavar="FIELD[:desc]", help="a field, or several separated by commas"
    )
    group.add_argument("--top", metavar="N", type=int, help="keep the first N")
    shared.add_grouping(parser, *_GROUPING)
    shared.add_placing(parser)
    writing = shared.add_writing(parser, "where files go (default: reports; with --json, nowhere)")
    writing.add_argument(
        "--table",
        action=shared.CommaList,
        metavar="LIST",
        default=(),
        help="also write sensitivity,capacity as CSV or Parquet",
    )
    shared.add_limits(parser)


def execute(options: argparse.Namespace, console: Console) -> int:
    names = (*shared.READING, *shared.LIMITS, *shared.PLACING, "where", "sort", "top", *_GROUPING)
    batch = (tb.allocate if options.command == "allocate" else tb.run)(options.file, **shared.keywords(options, *names))
    shared.write_and_print(batch, options, console, "table")
    console.violations(batch.violations)
    return batch.exit_code
