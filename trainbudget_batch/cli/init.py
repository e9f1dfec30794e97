"""Write a starter file that runs as it is.

trainbudget init plan.xlsx
"""

import argparse

import trainbudget_batch as tb
from trainbudget_batch.cli.console import Console
from trainbudget_batch.output.terminal.text import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a name that ends in .xlsx, .yaml or .csv")
    parser.add_argument(
        "--starter",
        metavar="NAME",
        default="options",
        help="options, to compare ways to do one run; programme, from ablations to RL and evaluation; "
        "allocation, to share a cluster; or budget, for a year's lines and their invoices",
    )
    parser.add_argument("--force", action="store_true", help="overwrite a file that exists")


def execute(options: argparse.Namespace, console: Console) -> int:
    path = one_line(str(tb.init(options.file, force=options.force, starter=options.starter)))
    quoted = f'"{path}"' if " " in path else path
    # A CSV file has no settings to say that it is a plan.
    quoted += " --kind plan" if options.starter == "programme" and path.lower().endswith(".csv") else ""
    command = "allocate" if options.starter == "allocation" else "run"
    console.say(
        [f"Wrote {path}. Its prices are only examples. Put in your own figures, then: trainbudget {command} {quoted}"]
    )
    return 0
