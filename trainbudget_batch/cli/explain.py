"""Print one scenario's working: each formula, with its numbers put in.

trainbudget explain plan.yaml pilot
"""

import argparse

import trainbudget_batch as tb
from trainbudget_batch.cli import options as shared
from trainbudget_batch.cli.console import Console


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a scenario file")
    parser.add_argument(
        "name", metavar="NAME", nargs="?", default="", help="the scenario, or words that only its name holds"
    )
    shared.add_reading(parser, subtotals=False)


def execute(options: argparse.Namespace, console: Console) -> int:
    batch = tb.run(options.file, **shared.keywords(options, tb.run))
    try:
        console.say([batch.explain(options.name, json=options.json, color=console.style.has_colour).rstrip("\n")])
    finally:
        console.problems(batch.problems, options.file)
    return batch.exit_code
