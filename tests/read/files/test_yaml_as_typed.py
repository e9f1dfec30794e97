import datetime
import json

import polars as pl
import pytest

import trainbudget_batch as tb
from tests.read.files.reading import SIZES, column, only_problem, refusal, rows, run_text, run_yaml

RECORDS = [{"name": "a 😀", "Params": "7B", "Tokens (T)": 0.14, "labels": {"owner": "me"}}]


def test_text_is_not_guessed_at():
    batch = run_yaml(SIZES + "scenarios: [{name: NO, tokens_b: 1e3}, {name: 1.10, tokens_b: 064}, {name: 2027-01-04}]")
    assert rows(batch, "name", "tokens_b") == [("NO", 1000), ("1.10", 64), ("2027-01-04", 140)]


@pytest.mark.parametrize("text", ["1:30", "0x10", "0o17", ".inf", ".nan", "yes", "true", "[1, 2]", "{a: 1}"])
def test_what_yaml_would_make_a_number_is_none(text):
    found = only_problem(run_yaml(f"{SIZES}scenarios:\n- name: a\n  tokens_b: {text}\n"))
    assert (found["severity"], found["where"]) == ("error", "line 4")


@pytest.mark.parametrize(
    "text",
    [
        "- {name: a, parameters_b: 7, tokens_b: 140}",
        "scenarios:\n  a: {parameters_b: 7, tokens_b: 140}",
        "defaults: &d {parameters_b: 7, tokens_b: 1}\nscenarios: [{tokens_b: 140, <<: *d, name: a}]",
        "---\n- name: a\r\n  parameters_b: 7 # billions\r\n  tokens_b: '140'\r\n...\r\n",
        "```yaml\n- name: a\n  parameters_b: 7\n  tokens_b: 140\n```\n",
        "- name:\u00a0a\n\u00a0\u00a0parameters_b: 7\n  tokens_b: 140",
    ],
)
def test_shapes(text):
    assert rows(run_yaml(text), "name", "parameters_b", "tokens_b") == [("a", 7, 140)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("grid: {gpu_count: [512, 1,024]}", "write 1024"),
        ("grid: {gpu_count: [512,1,024]}", "write 1024"),
        ("grid: {tokens_b: [1,400]}", "write 1400"),
        ("grid: {tokens_b: [700,1,400]}", "write 1400"),
        ("grid: {price: [$2,49]}", "write $2.49"),
        ("scenarios: [{tokens_b: 1,400}]", "write 1400"),
        ("scenarios: [{tokens_b: 1, tokens_b: 2}]", "given twice"),
        ("scenarios: [{tokens_b: 1, Tokens (T): 2}]", "both give tokens_b"),
        ("scenarios: [*other]", "no finished anchor"),
        ("scenarios: &a [*a]", "no finished anchor"),
        ("scenarios: [{labels: x}]", "header: text pairs"),
        ("senarios: []", "Did you mean scenarios"),
        ("mfu_percent: 40", "put it under defaults"),
        ("\tgrid: {}", "not tabs"),
        ("--- [{name: a}]", "second YAML document"),
    ],
)
def test_yaml_that_is_refused_by_line(text, words):
    message = refusal(run_yaml, SIZES + text)
    assert message.startswith("plan.yaml line 2: ")
    assert words in message


def _parquet():
    pl.DataFrame(RECORDS).write_parquet("plan.parquet")
    return tb.run("plan.parquet")


@pytest.mark.parametrize(
    "run",
    [
        lambda: tb.run(RECORDS),
        lambda: tb.run(pl.DataFrame(RECORDS)),
        lambda: run_text(json.dumps({"scenarios": RECORDS}, indent="\t"), "plan.json"),
        _parquet,
    ],
    ids=["dicts", "frame", "json", "parquet"],
)
def test_typed_sources_follow_the_same_rules(run):
    assert rows(run(), "name", "parameters_b", "tokens_b", "owner") == [("a 😀", 7, 140, "me")]


@pytest.mark.parametrize("value", [True, float("nan"), datetime.date(2027, 1, 3), [7]], ids=str)
@pytest.mark.parametrize("source", [list, pl.DataFrame])
def test_a_typed_value_that_is_no_number(value, source):
    found = only_problem(tb.run(source([{"parameters_b": value, "tokens_b": 140}])))
    assert (found["severity"], found["field"], found["where"]) == ("error", "parameters_b", "row 1")


def test_a_single_precision_number_is_read_as_shown():
    frame = pl.DataFrame({"parameters_b": pl.Series([1.3], dtype=pl.Float32), "tokens_b": [140]})
    assert column(tb.run(frame), "parameters_b") == [1.3]


def test_json_without_spaces_has_no_thousands_marks():
    text = '{"defaults":{"parameters_b":7},"grid":{"tokens_b":[1,400]}}'
    assert column(run_text(text, "plan.json"), "tokens_b") == [1, 400]


def test_labels_that_pandas_holds_as_nan_are_blank():
    assert column(tb.run([RECORDS[0], RECORDS[0] | {"name": "b", "labels": float("nan")}]), "owner") == ["me", None]
