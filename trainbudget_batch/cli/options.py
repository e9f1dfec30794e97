"""The options that several commands share. Each is the library's keyword of the same name."""

import argparse
from typing import Any

READING = ("set", "column", "sheet", "kind", "strict")
LIMITS = ("max", "max_total", "policy")


class _Pairs(argparse.Action):
    """Gathers NAME=VALUE into a mapping."""

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, text: Any, option: str | None = None
    ) -> None:
        # A header may itself hold an equals sign, and so may a value.
        name, sign, value = text.rpartition("=") if self.dest == "column" else text.partition("=")
        pairs = getattr(namespace, self.dest) or {}
        if not sign or not name.strip():
            parser.error(f"{option} {text}: write {self.metavar}")
        if pairs.get(name.strip(), value) != value:
            parser.error(f"{option} gives {name} twice: keep one")
        setattr(namespace, self.dest, {**pairs, name.strip(): value})


def keywords(options: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names}


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the JSON document, and nothing else")


def add_reading(parser: argparse.ArgumentParser) -> None:
    add_json(parser)
    group = parser.add_argument_group("reading the file")
    group.add_argument("--set", action=_Pairs, metavar="FIELD=VALUE", help="override a field in every scenario")
    group.add_argument(
        "--column", action=_Pairs, metavar="HEADER=FIELD", help="say what a column is; HEADER=label keeps it as text"
    )
    group.add_argument("--sheet", metavar="NAME", help="the sheet that holds the scenarios")
    group.add_argument(
        "--kind", choices=("alternatives", "plan"), help="override the file's kind; only a plan is summed"
    )
    group.add_argument("--strict", action="store_true", help="warnings count as errors for the exit code")


def add_writing(parser: argparse.ArgumentParser, folder_help: str, *, has_formats: bool = True) -> Any:
    group = parser.add_argument_group("writing files")
    group.add_argument("-o", "--output", metavar="DIR", help=folder_help)
    if has_formats:
        group.add_argument(
            "--format", metavar="LIST", default="xlsx,html", help="of xlsx,html,csv,json,parquet (default: xlsx,html)"
        )
    group.add_argument("--templates", metavar="DIR", help="a folder of templates that replace the report's own")
    group.add_argument(
        "--force", action="store_true", help="overwrite a file that trainbudget did not write, or that was edited since"
    )
    return group


def add_limits(parser: argparse.ArgumentParser, *, on_increase: bool = False) -> None:
    group = parser.add_argument_group("limits (exit code 1)")
    rules = {"--max": "no scenario is above this", "--max-total": "the plan's total is not above this"}
    if on_increase:
        rules["--max-increase"] = "no scenario grows by more, nor does the largest value; 10%% works too"
        rules["--max-total-increase"] = "the plan's total grows by no more; 10%% works too"
    for option, meaning in rules.items():
        group.add_argument(option, action=_Pairs, metavar="FIELD=VALUE", help=meaning)
    group.add_argument("--policy", metavar="FILE", help="the same limits, from a YAML file")


def folder_to_write(options: argparse.Namespace) -> str | None:
    """With --json, files are written only where -o asks for them."""
    folder: str | None = options.output
    return folder if folder is not None or options.json else "reports"
