"""The options that several commands share. Each is the library's keyword of the same name."""

import argparse
import inspect
import re
from collections.abc import Callable
from typing import Any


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


def keywords(options: argparse.Namespace, function: Callable[..., Any]) -> dict[str, Any]:
    """The options that were given, and that the library's function takes. The library has the defaults."""
    taken = inspect.signature(function).parameters
    return {name: value for name, value in vars(options).items() if name in taken and value is not None}


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the JSON document, and nothing else")


def add_reading(parser: argparse.ArgumentParser, *, subtotals: bool = True, prints_json: bool = True) -> None:
    """Every option that changes a figure."""
    if prints_json:
        add_json(parser)
    group = parser.add_argument_group("reading the file")
    group.add_argument(
        "--set",
        action=Pairs,
        metavar="FIELD=VALUE",
        help="override a field in every scenario, or as NAME.FIELD in one; *=, /=, += and -= change its own value",
    )
    group.add_argument(
        "--column", action=Pairs, metavar="HEADER=FIELD", help="say what a column is; HEADER=label keeps it as text"
    )
    group.add_argument("--sheet", metavar="NAME", help="the sheet that holds the scenarios")
    group.add_argument(
        "--kind", choices=("alternatives", "plan"), help="override the file's kind; only a plan is summed"
    )
    group.add_argument("--strict", action="store_true", help="warnings count as errors for the exit code")
    group = parser.add_argument_group("adding a plan up")
    if subtotals:
        group.add_argument("--by", action=CommaList, metavar="FIELD", help="subtotals by an input, a label or an axis")
    group.add_argument("--compare-by", metavar="AXIS", help="the whole plan under each value of a grid's axis")
    group = parser.add_argument_group("scheduling a plan, and its progress")
    group.add_argument(
        "--time-limit", metavar="SECONDS", type=float, help="bounds the search, in repeatable time (default: 20)"
    )
    group.add_argument(
        "--from", dest="from_", metavar="JSON", help="an approved plan: keep its schedule, and list what moves"
    )
    group.add_argument(
        "--as-of", metavar="DATE|DAY", help="today: what began earlier stays, and nothing else starts in the past"
    )
    group.add_argument("--enforce-quotas", action="store_true", help="start no run that takes a team over its quota")
    group.add_argument(
        "--usage", metavar="FILE", action="append", help="what was used, as sacct prints it or as a CSV; repeatable"
    )
    group.add_argument(
        "--actuals", metavar="FILE", action="append", help="what was paid: invoices, or a FOCUS bill; repeatable"
    )


def add_selecting(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("selecting scenarios, in this order")
    group.add_argument("--where", action=Conditions, metavar="EXPR", help="SQL, as in \"days <= 30 and gpu = 'H100'\"")
    group.add_argument("--sort", action=CommaList, metavar="FIELD[:desc]", help="several are separated by commas")
    group.add_argument("--top", metavar="N", type=int, help="keep the first N")


def add_writing(parser: argparse.ArgumentParser, folder_help: str, **lists: str) -> None:
    group = parser.add_argument_group("writing files")
    group.add_argument("-o", "--output", metavar="DIR", help=folder_help)
    for name, meaning in lists.items():
        group.add_argument(f"--{name}", action=CommaList, metavar="LIST", help=meaning)
    group.add_argument("--templates", metavar="DIR", help="a folder of templates that replace the report's own")
    group.add_argument(
        "--force", action="store_true", help="overwrite a file that trainbudget did not write, or that was edited since"
    )


def add_limits(parser: argparse.ArgumentParser, *, on_increase: bool = False) -> None:
    group = parser.add_argument_group("limits (exit code 1)")
    rules = {"--max": "no scenario is above this", "--max-total": "the plan's total is not above this"}
    if on_increase:
        rules["--max-increase"] = "no scenario grows by more, nor does the largest value; 10%% works too"
        rules["--max-total-increase"] = "the plan's total grows by no more; 10%% works too"
    for option, meaning in rules.items():
        group.add_argument(option, action=Pairs, metavar="FIELD=VALUE", help=meaning)
    group.add_argument("--require", action=CommaList, metavar="FLAG", help="fits; or of each run, as meets_deadline")
    group.add_argument("--confidence", metavar="PERCENT", help="hold totals, deadlines and fit at this, as in 80")
    group.add_argument("--policy", action="append", metavar="FILE", help="the same limits from a YAML file; all apply")
