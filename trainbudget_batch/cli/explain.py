"""Print one scenario's working: each formula, with its numbers put in.

trainbudget explain plan.yaml pilot
"""

import argparse

from trainbudget_batch.cli import options as shared
from trainbudget_batch.cli.console import Console


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a scenario file")
    parser.add_argument(
        "name", metavar="NAME", nargs="?", default="", help="the scenario, or words that only its name holds"
    )
    shared.add_reading(parser)


def execute(options: argparse.Namespace, console: Console) -> int:
    from trainbudget_batch.api.batch import run
    from trainbudget_batch.output.json.document import rows_of, write_document
    from trainbudget_batch.output.terminal.working import working_lines, working_parts
    from trainbudget_batch.results.working import detail_named

    batch = run(options.file, **shared.keywords(options, *shared.READING))
    try:
        detail = detail_named(batch._results, options.name)
        if options.json:
            write_document(working_parts(detail) | {"problems": rows_of([batch.problems])}, console.document())
        else:
            console.say(working_lines(batch._results, detail, console.style))
    finally:
        console.problems(batch.problems, options.file)
    return batch.exit_code
