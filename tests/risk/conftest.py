import json

import pytest
import yaml

import trainbudget_batch as tb


@pytest.fixture
def save(write):
    def save(rows, *risks, **file):
        plan = {"kind": "plan", **file, "scenarios": rows, **({"risks": list(risks)} if risks else {})}
        return write("plan.yaml", yaml.safe_dump(plan, sort_keys=False))

    return save


@pytest.fixture
def risk_of(save):
    def risk_of(rows, *risks, options=None, **file):
        found = json.loads(tb.run(save(rows, *risks, **file), **{"time_limit": 0, **(options or {})}).to_json())
        assert [each["message"] for each in found["problems"] if each["severity"] == "error"] == []
        return found.get("risk")

    return risk_of
