"""List the built-in accelerators, centres, fields, models, prices, regions or runs, or print a plan's JSON Schema.

trainbudget catalog
trainbudget catalog fields
"""

import argparse
import json

import trainbudget_batch as tb
from trainbudget_batch.cli import options as shared
from trainbudget_batch.cli.console import Console


def add_arguments(parser: argparse.ArgumentParser) -> None:
    topics = ("accelerators", "centres", "fields", "models", "prices", "regions", "runs", "schema")
    parser.add_argument(
        "topic", nargs="?", choices=topics, default=topics[0], help="what to list (default: accelerators)"
    )
    shared.add_json(parser)


def execute(options: argparse.Namespace, console: Console) -> int:
    from trainbudget_batch.output.json.document import rows_of, write_document
    from trainbudget_batch.output.terminal.catalog import catalog_lines

    if options.topic == "schema":
        console.document().write(f"{json.dumps(tb.schema(), indent=2)}\n".encode())
        return 0
    listed = tb.catalog(options.topic)
    if options.json:
        write_document({options.topic: rows_of([listed])}, console.document())
    else:
        console.say(catalog_lines(options.topic, listed, console.style))
    return 0
