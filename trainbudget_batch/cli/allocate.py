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

import trainbudget_batch as tb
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
    parser.add_argument(
        "--from", dest="from_", metavar="JSON", help="an approved allocation: keep its schedule, and list what moves"
    )
    parser.add_argument(
        "--as-of", metavar="DATE|DAY", help="today: what began earlier stays, and nothing else starts in the past"
    )
    parser.add_argument("--enforce-quotas", action="store_true", help="start no run that takes a team over its quota")
    parser.add_argument(
        "--usage", metavar="FILE", action="append", help="what was used, as sacct prints it or as a CSV; repeatable"
    )
    shared.add_reading(parser)
    shared.add_grouping(parser, "by")
    shared.add_writing(parser, "where files go (default: reports; with --json, nowhere)")


def execute(options: argparse.Namespace, console: Console) -> int:
    allocation = tb.allocate(
        options.file,
        **shared.keywords(options, *shared.READING, "time_limit", "from_", "as_of", "enforce_quotas", "usage", "by"),
    )
    shared.write_and_print(allocation, options, console)
    return allocation.exit_code
