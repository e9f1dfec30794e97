from pathlib import Path

import pytest
import yaml

import trainbudget_batch as tb
from tests.support.numbers import close_to

pytestmark = pytest.mark.slow

EXAMPLES = yaml.safe_load(Path(__file__).with_name("worked_examples.yaml").read_text(encoding="utf-8"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example["about"])
def test_worked_example(example):
    batch = tb.run([example["given"]])
    found = {"gives": batch.scenarios, "capacity": batch.capacity.filter(budget_multiple=1)}
    for table, frame in found.items():
        expected = example.get(table, {})
        row = frame.row(0, named=True) if expected else {}
        assert set(expected) <= set(tb.catalog("fields")["name"]) | set(row)
        assert {name: row.get(name) for name in expected} == close_to(expected, 1e-5)
