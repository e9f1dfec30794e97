"""The commands. Each calls the library and prints what it gives. Its docstring is its help."""

import glob
import inspect
import json
import sys
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import trainbudget_batch as tb
from trainbudget_batch import progress
from trainbudget_batch.cli import console
from trainbudget_batch.cli import options as shared
from trainbudget_batch.cli.options import BY, FILE, JSON, LIMITS, READING, SELECTING, WRITING, Groups, Option, per_field
from trainbudget_batch.errors import InputError
from trainbudget_batch.output.terminal.text import Style, one_line

Command = Callable[[Namespace], int]
COMMANDS: dict[str, tuple[Command, Groups]] = {}
WRONG_CALL, INVALID = 2, 3
_WORST_LAST = (0, 1, INVALID, WRONG_CALL)
_TOPICS = ("accelerators", "centres", "fields", "models", "prices", "regions", "runs", "schema")


def command(*own: Option, groups: Groups | None = None) -> Callable[[Command], Command]:
    def register(function: Command) -> Command:
        COMMANDS[function.__name__] = function, {"": list(own), **(groups or {})}
        return function

    return register


def _keywords(options: Namespace, function: Callable[..., Any]) -> dict[str, Any]:
    """The options that were given, and that the library's function takes. The library has the defaults."""
    taken = inspect.signature(function).parameters
    return {name: value for name, value in vars(options).items() if name in taken and value is not None}


@command(FILE, JSON, BY, groups=READING | SELECTING | WRITING | LIMITS)
def run(options: Namespace) -> int:
    """Calculate a batch, and write its workbook and its report.

    trainbudget run plan.yaml
    trainbudget run plan.xlsx --where "days <= 30" --sort total_cost --top 5
    """
    from trainbudget_batch.output.terminal.batch import reading_lines

    batch = (tb.allocate if options.command == "allocate" else tb.run)(options.file, **_keywords(options, tb.run))
    if options.json:
        batch.check_format("json")
    writes = options.output is not None or not options.json
    written = batch.write_all(**_keywords(options, batch.write_all)) if writes else []
    if options.json:
        batch.write_json(console.document())
        console.remark(*reading_lines(batch.headers, batch.notes))
    else:
        console.say(batch.to_text(color=console.has_colour()))
    console.wrote(written, aside=options.json)
    console.problems(batch.problems, options.file, batch.violations)
    return batch.exit_code


@command(FILE, JSON, BY, groups=READING | SELECTING | WRITING | LIMITS)
def allocate(options: Namespace) -> int:
    """Report who needs how much, whether it fits, and when each run goes.

    This is `run` for a plan, which may have pools and quotas. To start from one:

    trainbudget init quarter.yaml --starter allocation
    trainbudget allocate quarter.yaml
    """
    return run(options)


@command(Option("files", "FILE", "scenario files", nargs="+"), JSON, BY, groups=READING | LIMITS)
def check(options: Namespace) -> int:
    """Validate files and apply limits. Writes nothing.

    trainbudget check plans/*.yaml --max total_cost=250000

    With --json, several files give a list of documents.
    """
    codes, documents, files = [], [], options.files
    if sys.platform == "win32":
        # The shells of Windows leave *.yaml to the program.
        files = [file for name in files for file in sorted(glob.glob(name)) or [name]]  # noqa: PTH207
    for file in files:
        try:
            batch = tb.run(file, **_keywords(options, tb.run))
            documents += [batch.to_json()] if options.json else []
        except InputError as error:
            console.fail(str(error))
            codes.append(WRONG_CALL)
            documents.append("null")
            continue
        if not options.json:
            console.say(batch.verdict())
        console.problems(batch.problems, file, batch.violations)
        codes.append(batch.exit_code)
    if options.json and codes != [WRONG_CALL]:
        console.document().write((documents[0] if len(documents) == 1 else f"[{','.join(documents)}]\n").encode())
    return max(codes, key=_WORST_LAST.index)


@command(FILE, Option("name", "NAME", "the scenario, or words of its name", nargs="?"), JSON, groups=READING)
def explain(options: Namespace) -> int:
    """Print one scenario's working: each formula, with its numbers put in.

    trainbudget explain plan.yaml pilot
    """
    batch = tb.run(options.file, **_keywords(options, tb.run))
    try:
        console.say(batch.explain(options.name or "", json=options.json, color=console.has_colour()).rstrip("\n"))
    finally:
        console.problems(batch.problems, options.file)
    return batch.exit_code


@command(
    Option("old", "OLD", "a scenario file, a written workbook or the JSON of a run"),
    Option("new", "NEW", "the same; leave it out with --against or --what-if", nargs="?"),
    Option("--against", "REF", "compare the one file with what it was at this git ref"),
    per_field("--what-if", "as --set, on the new side only"),
    per_field("--max-increase", "no scenario grows by more, nor does the largest value; 10%% works too"),
    per_field("--max-total-increase", "the plan's total grows by no more; 10%% works too"),
    Option("--exit-code", "", "exit with 1 on any change"),
    Option("--format", "FORM", "text, markdown or json, on standard output", choices=("text", "markdown", "json")),
    JSON,
    Option("-o --output", "DIR", "also write a workbook and a report there"),
    shared.TEMPLATES,
    shared.FORCE,
    groups=READING | LIMITS,
)
def diff(options: Namespace) -> int:
    """Compare two files by meaning, and hold the change against limits.

    trainbudget diff old.yaml new.xlsx
    trainbudget diff plan.yaml --against origin/main --policy policy.yaml --format markdown
    trainbudget diff plan.yaml --what-if 'price_per_gpu_hour*=0.8'

    With --against, the policy is read from that ref too. A policy file looks like this:

    max_total_increase: {total_cost: 10%}
    require: [meets_deadline]
    """
    found = tb.diff(**_keywords(options, tb.diff))
    format = "json" if options.json else options.format or "text"
    files = {"force": options.force, "templates": options.templates}
    written = [] if options.output is None else found.write_all(options.output, **files)
    if format == "json":
        found.write_json(console.document())
    elif format == "markdown":
        console.document().write(found.to_markdown().encode(errors="replace"))
    else:
        console.say(found.to_text(color=console.has_colour()))
    console.wrote(written, aside=format != "text")
    # A document may go to a file, and a job's log should still say why it failed.
    console.problems(found.problems, options.new or options.old, () if format == "text" else found.violations)
    return found.exit_code


@command(
    FILE,
    Option("--port", "N", "the port on 127.0.0.1 (default: a free one)", type=int, default=0),
    shared.TEMPLATES,
    BY,
    groups=READING | SELECTING | LIMITS,
)
def serve(options: Namespace) -> int:
    """Show the report in a browser, where it follows every edit and each save of the file.

    trainbudget serve plan.yaml
    """
    from trainbudget_batch.serve.live_report import LiveReport
    from trainbudget_batch.serve.server import Server

    report = LiveReport(options.file, _keywords(options, tb.run), options.templates)
    server = Server(report, options.port)
    report.page("")
    if report.fault:
        console.fail(report.fault)
    console.say(server.address)
    console.remark("Open that address in a browser, and keep it to yourself. Ctrl-C stops.")
    progress.listener.set(None)
    server.run()
    return 0


@command(
    Option("file", "FILE", "a name that ends in .xlsx, .yaml or .csv"),
    Option("--starter", "NAME", "options (the default), programme, allocation or budget", default="options"),
    Option("--force", "", "overwrite a file that exists"),
)
def init(options: Namespace) -> int:
    """Write a starter file that runs as it is.

    trainbudget init plan.xlsx

    The starters are: options, to compare ways to do one run; programme, from ablations to RL and
    evaluation; allocation, to share a cluster; and budget, for a year's lines and their invoices.
    """
    path = str(tb.init(options.file, force=options.force, starter=options.starter))
    words = ["allocate" if options.starter == "allocation" else "run", f'"{path}"' if " " in path else path]
    # A CSV file has no settings to say that it is a plan.
    words += ["--kind plan"] if options.starter == "programme" and path.lower().endswith(".csv") else []
    advice = f"Its prices are only examples. Put in your own figures, then: trainbudget {' '.join(words)}"
    console.say(one_line(f"Wrote {path}. {advice}"))
    return 0


@command(Option("topic", "TOPIC", ", ".join(_TOPICS), nargs="?", choices=_TOPICS, default=_TOPICS[0]), JSON)
def catalog(options: Namespace) -> int:
    """List the built-in accelerators or another table, or print a plan's JSON Schema.

    trainbudget catalog fields
    """
    from trainbudget_batch.output.json.document import rows_of, write_document
    from trainbudget_batch.output.terminal.catalog import catalog_lines

    if options.topic == "schema":
        console.say(json.dumps(tb.schema(), indent=2))
    elif options.json:
        write_document({options.topic: rows_of([tb.catalog(options.topic)])}, console.document())
    else:
        console.say(*catalog_lines(options.topic, tb.catalog(options.topic), Style(console.has_colour())))
    return 0
