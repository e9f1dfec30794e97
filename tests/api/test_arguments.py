import inspect
import io

import pytest

import trainbudget_batch as tb

ROWS = [{"name": "a", "parameters_b": 7, "tokens_b": 140}]
CALLS = {
    "run": lambda: (tb.run, {"source": ROWS}),
    "diff": lambda: (tb.diff, {"old": ROWS, "new": ROWS}),
    "allocate": lambda: (tb.allocate, {"source": ROWS}),
    "catalog": lambda: (tb.catalog, {}),
    "init": lambda: (tb.init, {"path": "plan.csv"}),
    "explain": lambda: (tb.run(ROWS).explain, {"name": "a"}),
    "write": lambda: (tb.run(ROWS).write, {"path": "out.csv"}),
    "write_all": lambda: (tb.run(ROWS).write_all, {}),
    "write_json": lambda: (tb.run(ROWS).write_json, {}),
    "write_all of a diff": lambda: (tb.diff(ROWS, ROWS).write_all, {}),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("wrong", [object(), [3], {3: 4}, b"plan.csv"], ids=["object", "list", "dict", "bytes"])
def test_a_wrong_type_in_any_argument_is_an_input_error(call, wrong):
    function, right = CALLS[call]()
    for name in inspect.signature(function).parameters:
        with pytest.raises(tb.InputError):
            function(**right | {name: wrong})


@pytest.mark.parametrize("wrong", [{"top": "3"}, {"top": 1.5}, {"strict": "no"}, {"max": "total_cost=1"}])
def test_the_message_names_the_argument(wrong):
    with pytest.raises(tb.InputError, match=f"^{next(iter(wrong))} takes"):
        tb.run(ROWS, **wrong)


def test_the_message_is_in_plain_words():
    with pytest.raises(tb.InputError, match=r"^set takes a dict, not 'x=1'\.$"):
        tb.run(ROWS, set="x=1")


def test_json_needs_a_file_of_bytes():
    with pytest.raises(tb.InputError, match="file takes a file of bytes"):
        tb.run(ROWS).write_json(io.StringIO())


def test_near_types_still_work():
    batch = tb.run(iter(ROWS), strict=0, set={"tokens_b": 20})
    assert [path.name for path in batch.write_all(format={"csv"})] == ["scenarios.csv"]
