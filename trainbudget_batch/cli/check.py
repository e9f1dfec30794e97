"""Validate files and apply limits. Writes nothing.

  trainbudget check plans/*.yaml --max total_cost=250000

With --json, several files give a list of documents.
"""

import argparse
import glob
import sys

import trainbudget_batch as tb
from trainbudget_batch.cli import options as shared
from trainbudget_batch.cli.console import Console
from trainbudget_batch.errors import InputError

_UNREADABLE = 2
_WORST_LAST = (0, 1, 3, _UNREADABLE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", metavar="FILE", nargs="+", help="scenario files")
    shared.add_reading(parser)
    shared.add_limits(parser)


def execute(options: argparse.Namespace, console: Console) -> int:
    codes, documents = [], []
    for file in (file for name in options.files for file in _expanded(name)):
        try:
            batch = tb.run(file, **shared.keywords(options, tb.run))
            documents += [batch.to_json()] if options.json else []
        except InputError as error:
            console.fail(str(error))
            codes.append(_UNREADABLE)
            documents.append("null")
            continue
        if not options.json:
            console.say([batch.verdict()])
        console.problems(batch.problems, file)
        console.violations(batch.violations)
        codes.append(batch.exit_code)
    if options.json and codes != [_UNREADABLE]:
        console.document().write((documents[0] if len(documents) == 1 else f"[{','.join(documents)}]\n").encode())
    return max(codes, key=_WORST_LAST.index)


def _expanded(name: str) -> list[str]:
    """The shells of Windows leave *.yaml to the program."""
    found = glob.glob(name) if sys.platform == "win32" else []  # noqa: PTH207
    return sorted(found) or [name]
