"""The options that several commands share. Each is the library's keyword of the same name."""

import argparse
import re
from typing import Any


class Option:
    def __init__(self, names: str, value: str, meaning: str, **settings: Any) -> None:
        """`names` are separated by spaces. An option with no name for its `value` is a switch."""
        self.names = names.split()
        self.settings = {"help": meaning, **({"metavar": value} if value else {"action": "store_true"}), **settings}


Groups = dict[str, list[Option]]
"""Options under their headings in the help."""


class Once(argparse.Action):
    """Every option's default action. argparse's own would drop the earlier value of a repeated option in silence."""

    _given_in: argparse.Namespace | None = None

    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, value: Any, option: str | None = None
    ) -> None:
        try:
            value = self.parsed(value)
            if self._given_in is namespace:
                value = self.merged(getattr(namespace, self.dest), value)
        except ValueError as error:
            parser.error(f"{option} {error}")
        setattr(namespace, self.dest, value)
        self._given_in = namespace

    def parsed(self, value: Any) -> Any:
        return value

    def merged(self, earlier: Any, later: Any) -> Any:
        if earlier != later:
            raise ValueError(f"is given twice, as {earlier} and as {later}: keep one")
        return later


class CommaList(Once):
    def merged(self, earlier: str, later: str) -> str:
        return f"{earlier},{later}"


class Conditions(Once):
    def merged(self, earlier: str, later: str) -> str:
        return f"({earlier}) and ({later})" if earlier and later else earlier or later


class Pairs(Once):
    """Gathers NAME=VALUE into a mapping."""

    def parsed(self, value: str) -> dict[str, str]:
        # A header may itself hold an equals sign, and so may a value.
        name, sign, text = value.rpartition("=") if self.dest == "column" else value.partition("=")
        if self.dest in ("set", "what_if") and (named := re.fullmatch(r"(.+\.\w+[*/+-]?)=([^=]*)", value)):
            name, text = named.groups()
        if not sign or not name.strip():
            raise ValueError(f"{value}: write {self.metavar}")
        return {name.strip(): text}

    def merged(self, earlier: dict[str, str], later: dict[str, str]) -> dict[str, str]:
        for name in earlier.keys() & later.keys():
            # A repeated x*=2 may mean twice or four times.
            if earlier[name] != later[name] or (self.dest != "column" and name[-1] in "*/+-"):
                raise ValueError(f"gives {name} twice: keep one")
        return earlier | later


def per_field(name: str, meaning: str) -> Option:
    return Option(name, "FIELD=VALUE", meaning, action=Pairs)


FILE = Option("file", "FILE", "scenarios in .yaml, .xlsx, .csv, .json or .parquet")
JSON = Option("--json", "", "print the JSON document, and nothing else")
BY = Option("--by", "FIELD", "a plan's subtotals by an input, a label or an axis", action=CommaList)
TEMPLATES = Option("--templates", "DIR", "a folder of templates that replace the report's own")
FORCE = Option("--force", "", "overwrite a file that trainbudget did not write, or that was edited since")
READING: Groups = {
    "reading the file": [
        per_field("--set", "a value for every scenario, or as NAME.FIELD for one; *=, /=, += and -= change it"),
        Option("--column", "HEADER=FIELD", "say what a column is; HEADER=label keeps it as text", action=Pairs),
        Option("--sheet", "NAME", "the sheet that holds the scenarios"),
        Option("--kind", "KIND", "alternatives, or plan; only a plan is summed", choices=("alternatives", "plan")),
        Option("--compare-by", "AXIS", "the whole plan under each value of a grid's axis"),
        Option("--strict", "", "warnings count as errors for the exit code"),
    ],
    "scheduling a plan, and its progress": [
        Option("--time-limit", "SECONDS", "bounds the search, in repeatable time (default: 20)", type=float),
        Option("--from", "JSON", "an approved plan: keep its schedule, and list what moves", dest="from_"),
        Option("--as-of", "DATE|DAY", "today: what began earlier stays, and nothing else starts in the past"),
        Option("--enforce-quotas", "", "start no run that takes a team over its quota"),
        Option("--usage", "FILE", "what was used, as sacct prints it or as a CSV; repeatable", action="append"),
        Option("--actuals", "FILE", "what was paid: invoices, or a FOCUS bill; repeatable", action="append"),
    ],
}
SELECTING: Groups = {
    "selecting scenarios, in this order": [
        Option("--where", "EXPR", "SQL, as in \"days <= 30 and gpu = 'H100'\"", action=Conditions),
        Option("--sort", "FIELD[:desc]", "several are separated by commas", action=CommaList),
        Option("--top", "N", "keep the first N", type=int),
    ]
}
LIMITS: Groups = {
    "limits (exit code 1)": [
        per_field("--max", "no scenario is above this"),
        per_field("--max-total", "the plan's total is not above this"),
        Option("--require", "FLAG", "fits; or of each run, as meets_deadline", action=CommaList),
        Option("--confidence", "PERCENT", "hold totals, deadlines and fit at this, as in 80"),
        Option("--policy", "FILE", "the same limits from a YAML file; all apply", action="append"),
    ]
}
WRITING: Groups = {
    "writing files": [
        Option("-o --output", "DIR", "where files go (default: reports; with --json, nowhere)"),
        Option("--format", "LIST", "of xlsx,html,csv,json,parquet (default: xlsx,html)", action=CommaList),
        Option("--table", "LIST", "also write ledger,sensitivity,capacity as CSV or Parquet", action=CommaList),
        TEMPLATES,
        FORCE,
    ]
}
