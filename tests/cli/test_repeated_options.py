import argparse
import json
from pathlib import Path

import pytest

from trainbudget_batch.cli import build_parser

PLAN = "name,parameters_b,tokens_b\na,1,30\nb,2,20\nc,2,10\nd,3,10\n"
COMMANDS = next(each for each in build_parser()._actions if isinstance(each, argparse._SubParsersAction)).choices
OPTIONS = [
    (name, action)
    for name, command in COMMANDS.items()
    for action in command._actions
    if action.option_strings and action.nargs != 0
]


@pytest.mark.parametrize(("command", "action"), OPTIONS, ids=lambda each: getattr(each, "dest", each))
def test_no_option_drops_an_earlier_value(command, action, capsys):
    first, second = list(action.choices or (["71", "82"] if action.type else ["first=71", "second=82"]))[:2]
    option = action.option_strings[-1]
    try:
        parsed = build_parser().parse_args([command, "file", option, first, option, second])
    except SystemExit:
        assert "twice" in capsys.readouterr().err
    else:
        assert all(each.partition("=")[0] in str(getattr(parsed, action.dest)) for each in (first, second))


def test_conditions_keys_and_formats_add_up(write, cli):
    options = ["--where", "parameters_b = 1 or parameters_b = 2", "--where", "tokens_b < 30", "--json", "-o", "out"]
    options += ["--sort", "parameters_b", "--sort", "tokens_b", "--format", "csv", "--format", "parquet"]
    outcome = cli("run", write("p.csv", PLAN), *options)
    assert [each["name"] for each in outcome.json["scenarios"]] == ["c", "b"]
    assert sorted(path.name for path in Path("out").glob("p.*")) == ["p.csv", "p.parquet"]


@pytest.mark.parametrize("command", [["run"], ["check"], ["explain"], ["allocate"], ["diff", "old.csv"]])
def test_json_is_ascii(write, cli, command):
    write("old.csv", PLAN)
    text = cli(*command, write("p.csv", "name,parameters_b,tokens_b,Équipe\né😀,1,20,中\n"), "--json").out
    assert text.isascii()
    assert "é😀" in str(json.loads(text))
