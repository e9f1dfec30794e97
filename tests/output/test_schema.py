import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft7Validator

import trainbudget_batch as tb
from tests.support.batches import full_file
from tests.support.programs import EXAMPLES


def _errors(plan):
    return [error.message[:200] for error in Draft7Validator(tb.schema()).iter_errors(plan)]


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.name)
def test_it_accepts_every_example(path):
    assert _errors(yaml.safe_load(path.read_text(encoding="utf-8"))) == []


def test_it_accepts_every_input():
    assert _errors(full_file(1, 300)) == []


@pytest.mark.parametrize(
    "plan",
    [
        "senarios: []",
        "[{paramters_b: 7}]",
        "defaults: {mfu_percent: 140}",
        "defaults: {gpu_count: 7.5}",
        "defaults: {tokens_b: lots}",
        "scenarios: {a: {precision: fp9}}",
        "grid: {gpu_count: [8, many]}",
        "pools: [{gpu: H100, size: 8}]",
    ],
)
def test_it_refuses_a_slip(plan):
    assert _errors(yaml.safe_load(plan))


def test_the_starter_points_to_a_copy_of_what_the_command_prints(cli):
    printed = cli("catalog", "schema").json
    Draft7Validator.check_schema(printed)
    first_line = tb.init("plans/start.yaml").read_text(encoding="utf-8").splitlines()[0]
    copy = Path("plans", first_line.removeprefix("# yaml-language-server: $schema="))
    assert json.loads(copy.read_text(encoding="utf-8")) == printed
    copy.write_text("mine", encoding="utf-8")
    tb.init("plans/other.yaml")
    assert copy.read_text(encoding="utf-8") == "mine"
