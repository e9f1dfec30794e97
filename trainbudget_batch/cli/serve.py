"""Show the report in a browser, where it follows every edit and each save of the file.

trainbudget serve plan.yaml
"""

import argparse
from pathlib import Path

import trainbudget_batch as tb
from trainbudget_batch import progress
from trainbudget_batch.cli import options as shared
from trainbudget_batch.cli.console import Console
from trainbudget_batch.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="as for run")
    parser.add_argument("--port", type=int, default=0, help="the port on 127.0.0.1 (default: a free one)")
    parser.add_argument("--templates", metavar="DIR", help="a folder of templates that replace the report's own")
    shared.add_reading(parser, prints_json=False)
    shared.add_selecting(parser)
    shared.add_limits(parser)


def execute(options: argparse.Namespace, console: Console) -> int:
    from trainbudget_batch.serve.live_report import LiveReport
    from trainbudget_batch.serve.server import Server

    if not Path(options.file).is_file():
        raise InputError(
            f"{options.file}: There is no such file. Check the path, or start one with `trainbudget init`."
        )
    report = LiveReport(options.file, shared.keywords(options, tb.run), options.templates)
    server = Server(report, options.port)
    report.page("")
    if report.fault:
        console.fail(report.fault)
    console.say([server.address])
    console.remark(["Open that address in a browser, and keep it to yourself. Ctrl-C stops."])
    progress.listener.set(None)
    server.run()
    return 0
