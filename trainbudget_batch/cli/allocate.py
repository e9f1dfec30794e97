"""Report who needs how much, whether it fits, and when each run goes.

  trainbudget allocate quarter.yaml

The file is read as a plan. Without pools, the report is a request to a computing centre:

  pools: [{name: main, gpu: H100, gpu_count: 512, spare_gpus: 32, gpus_per_node: 8, days: 91}]
  quotas: [{team: core, gpu_hours: 200000}]
  scenarios:
    - {name: pilot, team: core, priority: 1, parameters_b: 7, tokens_b: 140, gpu_count: 64, deadline_days: 7}
    - {name: main, team: core, parameters_b: 30, tokens_b: 1000, gpu_count: 256, after: pilot}
"""

import argparse

from trainbudget_batch.cli import options as shared
from trainbudget_batch.cli.console import Console


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a plan, with or without pools and quotas")
    parser.add_argument(
        "--time-limit",
        metavar="SECONDS",
        type=float,
        default=20,
        help="bounds the search, in the solver's own repeatable time and not the clock's (default: 20)",
    )
    shared.add_reading(parser)
    shared.add_writing(parser, "where files go (default: reports; with --json, nowhere)")


def execute(options: argparse.Namespace, console: Console) -> int:
    from trainbudget_batch.api.allocation import allocate
    from trainbudget_batch.output.terminal.batch import reading_lines

    allocation = allocate(options.file, **shared.keywords(options, *shared.READING, "time_limit"))
    folder = shared.folder_to_write(options)
    written = (
        []
        if folder is None
        else allocation.write_all(folder, **shared.keywords(options, "format", "force", "templates"))
    )
    file = allocation._plan.results.file
    reading = reading_lines(file.headers, file.notes)
    if options.json:
        allocation.write_json(console.document())
        console.remark(reading)
    else:
        console.say([*reading, *([""] if reading else []), *allocation._summary(console.style)])
    console.wrote(written, aside=options.json)
    console.problems(allocation.problems, options.file)
    return allocation.exit_code
