"""The command line: parses, calls the library, prints. It imports nothing heavy until a command runs."""

import argparse
import gc
import inspect
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

from trainbudget_batch.cli import console
from trainbudget_batch.cli.commands import COMMANDS, INVALID, WRONG_CALL
from trainbudget_batch.cli.options import Once
from trainbudget_batch.errors import InputError, InvalidScenarioError
from trainbudget_batch.version import __version__

INTERRUPTED, PIPE_CLOSED = 130, 141
_EPILOG = """\
start with:
  trainbudget init plan.xlsx
  trainbudget run plan.xlsx

exit codes:
  0  done, perhaps with warnings
  1  a limit is exceeded, or a plan does not fit
  2  a wrong call, or a file that cannot be read or written
  3  some scenarios are invalid; the valid ones are still reported"""


def build_parser() -> argparse.ArgumentParser:
    layout: dict[str, Any] = {"formatter_class": argparse.RawDescriptionHelpFormatter, "allow_abbrev": False}
    about = "Plans the training of language models, a spreadsheet at a time."
    parser = argparse.ArgumentParser("trainbudget", description=about, epilog=_EPILOG, **layout)
    parser.add_argument("--version", action="version", version=f"trainbudget {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, (function, groups) in COMMANDS.items():
        about = inspect.getdoc(function) or ""
        command = commands.add_parser(name, help=about.partition("\n")[0], description=about, **layout)
        command.register("action", None, Once)
        for heading, options in groups.items():
            group = command.add_argument_group(heading) if heading else command
            for option in options:
                group.add_argument(*option.names, **option.settings)
    return parser


def start() -> int:
    """The entry point. It holds off the garbage collector, which would take a sixth of a small run and free little."""
    gc.set_threshold(500_000)
    try:
        return main()
    finally:
        gc.freeze()


def main(arguments: Sequence[str] | None = None) -> int:
    parser = build_parser()
    options = parser.parse_args(arguments)
    if options.command is None:
        parser.print_help(sys.stderr)
        return WRONG_CALL
    # Treat SIGTERM as Ctrl-C, so that a cancelled job deletes its partial files.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with console.opened():
            code = COMMANDS[options.command][0](options)
        sys.stdout.flush()
    except InputError as error:
        console.fail(str(error))
        return INVALID if isinstance(error, InvalidScenarioError) else WRONG_CALL
    except KeyboardInterrupt:
        console.fail("Interrupted. Earlier output is intact.")
        return INTERRUPTED
    except OSError as error:
        # Discard buffered output, or Python's last flush would fail again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return PIPE_CLOSED
        place = error.filename or "Standard output"
        console.fail(f"{place}: {error.strerror}. Check the disk, and where the output goes.")
        return WRONG_CALL
    except MemoryError:
        console.fail("There is not enough memory for this file. Split it, or write its scenarios as a grid.")
        return WRONG_CALL
    finally:
        signal.signal(signal.SIGTERM, previous)
    return code
