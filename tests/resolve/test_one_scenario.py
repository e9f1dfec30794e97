"""A value that is set for one scenario counts as it would if it were typed in that row."""

import copy
import json
from pathlib import Path

import pytest
from pytest import approx

import trainbudget_batch as tb

pytestmark = pytest.mark.slow

# 6 × 7B × 100B FLOPs, at 35 % of an H100's 989 TFLOP/s.
HOURS = 6 * 7e9 * 100e9 / (0.35 * 989e12 * 3_600)
POOL = {"name": "paid", "gpu": "A100", "gpu_count": 64, "days": 60, "price_per_gpu_hour": 1}
PLAN = {
    "kind": "plan",
    "defaults": {"gpu": "H100", "gpu_count": 64, "mfu_percent": 35, "price_per_gpu_hour": 2, "parameters_b": 7},
    "prices": [{"provider": "Acme", "gpu": "H100", "price_per_gpu_hour": 5}],
    "pools": [POOL],
    "scenarios": [
        {"name": "a", "tokens_b": 100},
        {"name": "b", "tokens_per_parameter": 20},
        {"name": "sampled", "method": "generate", "tokens_b": 10},
        {"name": "pooled", "gpu": "A100", "tokens_b": 10},
        {"name": "licence", "fixed_cost": 1000},
    ],
}


@pytest.fixture
def saved(write):
    return lambda content, name="plan.yaml": write(name, json.dumps(content))


def costs(batch):
    assert batch.complete, batch.problems["message"].to_list()
    return dict(batch.scenarios.select("name", "total_cost").rows())


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("a", "provider", "Acme"),
        ("a", "method", "rl"),
        ("a", "method", "generate"),
        ("a", "base_model", "Llama-3.1-8B"),
        ("a", "gpu", "A100"),
        ("pooled", "gpu", "H100"),
        ("sampled", "method", "sft"),
        ("licence", "fixed_cost", 5),
    ],
)
def test_defaults_give_way_and_come_back_as_in_the_file(saved, name, field, value):
    typed = copy.deepcopy(PLAN)
    next(row for row in typed["scenarios"] if row["name"] == name)[field] = value
    expected = costs(tb.run(saved(typed, "typed.yaml")))
    assert expected[name] != approx(costs(tb.run(saved(PLAN)))[name])
    edited = tb.run(saved(PLAN), set={f"{name}.{field}": value})
    assert costs(edited) == approx(expected)
    for written in ("again.xlsx", "again.json"):
        assert costs(tb.run(edited.write(written))) == approx(expected)


@pytest.mark.parametrize(
    ("given", "name", "cost"),
    [
        ({"a.provider": "Acme", "price_per_gpu_hour*": 0.8}, "a", HOURS * 4),
        ({"a.price_per_gpu_hour": 3, "price_per_gpu_hour*": 0.8}, "a", HOURS * 3),
        ({"a.price_per_gpu_hour*": 3, "price_per_gpu_hour*": 0.8}, "a", HOURS * 4.8),
        ({"a.price_per_gpu_hour*": 3}, "b", HOURS * 1.4 * 2),
        ({"b.parameters_b": 14, "b.tokens_b*": 2}, "b", HOURS * 2 * 5.6 * 2),
        ({"b.parameters_b": 14, "tokens_b*": 2}, "b", HOURS * 2 * 5.6 * 2),
    ],
)
def test_values_apply_before_relative_changes(saved, given, name, cost):
    found = tb.run(saved(PLAN), set=given)
    assert costs(found)[name] == approx(cost)
    for written in ("again.xlsx", "again.json"):
        assert costs(tb.run(found.write(written))) == approx(costs(found))


def test_a_provider_beats_the_default_price_under_an_axis_that_gives_some_prices(saved):
    deals = [{"name": "list", "discount_percent": 0}, {"name": "offer", "price_per_gpu_hour": 3}]
    rows = [{"name": "a", "provider": "Acme", "tokens_b": 100}, {"name": "b", "tokens_b": 100}]
    path = saved(PLAN | {"kind": "alternatives", "pools": [], "grid": {"deal": deals}, "scenarios": rows})
    prices = {"a, list": 5, "a, offer": 3, "b, list": 2, "b, offer": 3}
    assert costs(tb.run(path)) == approx({name: HOURS * price for name, price in prices.items()})
    assert costs(tb.run(path, set={"a.tokens_b*": 2}))["a, list"] == approx(HOURS * 10)


@pytest.mark.parametrize(
    ("own", "given", "scheduled"),
    [
        ({}, {"fixed.gpu_count": 8}, ["fixed"]),
        ({}, {"gpu_count": 8}, []),
        ({"nodes": 1, "gpus_per_node": 8}, {"gpu_count": 16}, ["fixed"]),
    ],
)
def test_fixed_hours_are_scheduled_if_their_own_row_has_a_count(saved, own, given, scheduled):
    rows = [{"name": "fixed", "fixed_gpu_hours": 500, **own}, {"name": "other", "duration_days": 1, "gpu_count": 8}]
    found = tb.allocate(saved({"pools": [POOL], "scenarios": rows}), set=given, time_limit=1)
    assert sorted(found.schedule["name"]) == [*scheduled, "other"]


def test_a_default_is_still_one_in_a_runs_json(saved):
    plan = PLAN | {"pools": [], "scenarios": PLAN["scenarios"][:2]}
    path = Path(tb.run(saved(plan)).write("run.json"))
    assert costs(tb.run(path, set={"provider": "Acme"})) == approx({"a": HOURS * 5, "b": HOURS * 1.4 * 5})
    document = json.loads(path.read_text())
    document["scenarios"][0]["price_per_gpu_hour"] = 3
    path.write_text(json.dumps(document))
    assert costs(tb.run(path)) == approx({"a": HOURS * 3, "b": HOURS * 1.4 * 2})


@pytest.mark.parametrize("given", [{"tokens_b*": 2}, {"a.tokens_b": 2000}, {"a.tokens_per_parameter": 5}])
def test_a_what_if_that_set_would_undo_or_hide_is_refused(saved, given):
    with pytest.raises(tb.InputError, match="--what-if"):
        tb.diff(saved(PLAN), set=given, what_if={"tokens_b*": 1.5})


def test_a_licence_fails_no_limit_on_an_increase_of_days(saved):
    limit = {"max_increase": {"elapsed_days": "10%"}}
    assert tb.diff(saved(PLAN), saved(PLAN), **limit).violations == []
    assert [each.name for each in tb.diff(saved(PLAN), what_if={"a.tokens_b*": 1.2}, **limit).violations] == ["a"]


def test_a_name_stands_for_its_row_even_if_an_edit_renames_it(saved):
    found = costs(tb.run(saved(PLAN), set={"a.name": "b", "b.name": "a", "a.tokens_b*": 2}))
    assert (found["b"], found["a"]) == approx((HOURS * 2 * 2, HOURS * 1.4 * 2))


@pytest.mark.parametrize(("changed", "warnings"), [("tokens_b*", 1), ("price_per_gpu_hour*", 0)])
def test_names_that_keep_an_earlier_figure_are_warned_of(saved, changed, warnings):
    path = saved({"defaults": PLAN["defaults"], "scenarios": [{"name": "a"}], "grid": {"tokens_b": [50, 100]}})
    messages = tb.run(path, set={"a.runs": 1, changed: 2}).problems["message"]
    assert messages.str.contains("names keep the figures").sum() == warnings


@pytest.mark.parametrize("one_epoch", [{"dataset_tokens_b": 2}, {"examples": 1e6, "tokens_per_example": 2_000}])
@pytest.mark.parametrize("key", ["tokens_b*", "a.tokens_b*"])
def test_a_change_of_the_tokens_is_of_all_epochs(one_epoch, key):
    batch = tb.run([{"name": "a", "parameters_b": 8, "epochs": 3, **one_epoch}], set={key: 1.2})
    assert batch.exit_code == 0 and batch.scenarios["tokens_b"].item() == approx(7.2)
