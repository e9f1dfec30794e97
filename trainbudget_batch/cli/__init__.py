"""The command line: parses, calls the library, prints. It imports nothing heavy until a command runs."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Sequence

from trainbudget_batch.cli import allocate, catalog, check, diff, explain, init, run, serve
from trainbudget_batch.cli.console import Console
from trainbudget_batch.cli.options import Once
from trainbudget_batch.errors import InputError, InvalidScenarioError
from trainbudget_batch.version import __version__

COMMANDS = {
    "run": run,
    "check": check,
    "explain": explain,
    "init": init,
    "catalog": catalog,
    "diff": diff,
    "allocate": allocate,
    "serve": serve,
}
WRONG_CALL, INVALID, INTERRUPTED, PIPE_CLOSED = 2, 3, 130, 141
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
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        "trainbudget",
        description="Plans the training of language models, a spreadsheet at a time.",
        epilog=_EPILOG,
        formatter_class=layout,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"trainbudget {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, module in COMMANDS.items():
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(
            name, help=summary, description=module.__doc__, formatter_class=layout, allow_abbrev=False
        )
        command.register("action", None, Once)
        module.add_arguments(command)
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
    console = Console()
    try:
        with console.showing_progress():
            code: int = COMMANDS[options.command].execute(options, console)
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
        console.fail(
            f"{error.filename or 'Standard output'}: {error.strerror}. Check the disk, and where the output goes."
        )
        return WRONG_CALL
    except MemoryError:
        console.fail("There is not enough memory for this file. Split it, or write its scenarios as a grid.")
        return WRONG_CALL
    finally:
        signal.signal(signal.SIGTERM, previous)
    return code
