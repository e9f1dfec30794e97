import json

import pytest
import yaml

import trainbudget_batch as tb
from tests.laws.plans import SEEDS, random_plan, seeds_for

_ANSWERS = {}
"""Most laws compare with the same plain run, so it is made once."""


def pytest_generate_tests(metafunc):
    if "plan" in metafunc.fixturenames:
        takes_all = getattr(metafunc.module, "TAKES_ALL_SEEDS", False)
        metafunc.parametrize("plan", SEEDS if takes_all else seeds_for(metafunc.function.__name__), indirect=True)


@pytest.fixture
def plan(request):
    return random_plan(request.param)


@pytest.fixture
def save(write):
    return lambda plan, name="plan.yaml": write(name, yaml.safe_dump(plan.file, sort_keys=False))


@pytest.fixture
def answer(save):
    """The JSON of a plan, or of a file that is run with the plan's options."""

    def answer(plan, source=None, **options):
        asked = repr((plan.file, plan.options, options, source and source.read_bytes()))
        if asked not in _ANSWERS:
            _ANSWERS[asked] = tb.run(source or save(plan), **plan.options | options).to_json()
        found = json.loads(_ANSWERS[asked])
        assert [each["message"] for each in found["problems"] if each["severity"] == "error"] == []
        return found | {"totals": {name: each for name, each in (found["totals"] or {}).items() if each is not None}}

    return answer
