"""Write a starter file that runs as it is.

trainbudget init plan.xlsx
"""

import argparse

from trainbudget_batch.cli.console import Console
from trainbudget_batch.output.terminal.text import one_line


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a name that ends in .xlsx, .yaml or .csv")
    parser.add_argument("--force", action="store_true", help="overwrite a file that exists")


def execute(options: argparse.Namespace, console: Console) -> int:
    from trainbudget_batch.api.starter import init

    path = one_line(str(init(options.file, force=options.force)))
    quoted = f'"{path}"' if " " in path else path
    console.say(
        [f"Wrote {path}. Its prices are only examples. Put in your own figures, then: trainbudget run {quoted}"]
    )
    return 0
