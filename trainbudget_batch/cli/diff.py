"""Compare two files by meaning, and hold the change against limits.

  trainbudget diff old.yaml new.xlsx
  trainbudget diff plan.yaml --against origin/main --policy policy.yaml --format markdown
  trainbudget diff plan.yaml --what-if 'price_per_gpu_hour*=0.8'

With --against, the policy is read from that ref too. A policy file looks like this:

  max: {total_cost: 250000}
  max_total_increase: {total_cost: 10%}
  require: [meets_deadline]
"""

import argparse

import trainbudget_batch as tb
from trainbudget_batch.cli import options as shared
from trainbudget_batch.cli.console import Console


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="a scenario file, a written workbook or the JSON of a run")
    parser.add_argument("new", metavar="NEW", nargs="?", help="the same; leave it out with --against or --what-if")
    parser.add_argument("--against", metavar="REF", help="compare the one file with what it was at this git ref")
    parser.add_argument("--what-if", action=shared.Pairs, metavar="FIELD=VALUE", help="as --set, on the new side only")
    parser.add_argument("--format", choices=("text", "markdown", "json"), help="of standard output")
    parser.add_argument("--exit-code", action="store_true", help="exit with 1 on any change")
    shared.add_reading(parser, subtotals=False)
    shared.add_limits(parser, on_increase=True)
    shared.add_writing(parser, "also write a workbook and a report there")


def execute(options: argparse.Namespace, console: Console) -> int:
    found = tb.diff(**shared.keywords(options, tb.diff))
    format = "json" if options.json else options.format or "text"
    files = {"force": options.force, "templates": options.templates}
    written = [] if options.output is None else found.write_all(options.output, **files)
    if format == "json":
        found.write_json(console.document())
    elif format == "markdown":
        console.document().write(found.to_markdown().encode(errors="replace"))
    else:
        console.say([found.to_text(color=console.style.has_colour)])
    console.wrote(written, aside=format != "text")
    console.problems(found.problems, options.new or options.old)
    if format != "text":
        # The document may go to a file, and a job's log should still say why it failed.
        console.violations(found.violations)
    return found.exit_code
