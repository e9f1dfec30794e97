"""A diff must stay right for every declared input, including those declared after this was written."""

import json
import re

import polars as pl
import pytest
from pytest import approx

import trainbudget_batch as tb
from tests.support.batches import full_file
from trainbudget_batch.compare.drivers import Mixer
from trainbudget_batch.formula.program import Program
from trainbudget_batch.formula.sweep import Sweep
from trainbudget_batch.formula.tree import Variable
from trainbudget_batch.model.fields import Choice
from trainbudget_batch.model.registry import CAUSES, INPUTS
from trainbudget_batch.model.work.workload import RUNS, TOKENS_B

FILE = full_file(seed=1, count=400)
EDITED = [field for field in INPUTS if field.name != "name"]


def edits_of(field):
    """Pairs of rows that differ in this input: taken out, put in, and at each other value that it is known to take."""
    rows = [row for row in FILE["scenarios"] if field.name in row and "after" not in row.keys() - {field.name}]
    values = [*(field.choices if isinstance(field, Choice) else [row[field.name] for row in rows[:3]]), field.keyword]
    for row in rows[:2] or FILE["scenarios"][:1]:
        without = {name: value for name, value in row.items() if name != field.name}
        yield from [(row, without), (without, row)]
        yield from ((row, row | {field.name: value}) for value in values if value is not None)


def figures(row):
    """The cost and the hours, which are at completion in a file with progress."""
    return row.get("cost_at_completion", row["total_cost"]), row.get("gpu_hours_at_completion", row["total_gpu_hours"])


@pytest.mark.slow
@pytest.mark.parametrize("fields", [EDITED[at::4] for at in range(4)], ids=range(4))
def test_an_edit_of_any_input_is_its_own_cause(write, fields):
    edits = [(field, *pair) for field in fields for pair in edits_of(field)]
    # A second edit, so that the shares must be worked out from mixtures.
    extras = [{}, {"runs": 13, "contingency_percent": 41}]
    cases = {f"{at} {bool(more)}": (*edit, more) for at, edit in enumerate(edits) for more in extras}
    olds = [old | {"name": name} for name, (_, old, _, _) in cases.items()]
    news = [new | more | {"name": name} for name, (_, _, new, more) in cases.items()]
    paths = [
        write(name, json.dumps(FILE | {"scenarios": [*rows, FILE["scenarios"][-1]]}))
        for name, rows in (("old.json", olds), ("new.json", news))
    ]
    # As alternatives, so that no edit moves another row, and no schedule is searched for.
    found = tb.diff(*paths, kind="alternatives")
    before, after = (
        tb.run(each, kind="alternatives").scenarios.rows_by_key("name", named=True, unique=True) for each in paths
    )
    changes = {change["name"]: change for change in json.loads(found.to_json())["changes"]}
    assert found.to_markdown() and str(found) and found.inputs.height and found.results.height

    split = 0
    for name in before.keys() & after.keys() & cases.keys():
        field, _, _, more = cases[name]
        was, now = (figures(side[name]) for side in (before, after))
        was, now = (each[None in (was[0], now[0])] or 0 for each in (was, now))
        shares = {each["field"]: each["change"] for each in changes.get(name, {}).get("drivers", [])}
        assert sum(shares.values()) == approx(now - was, abs=1e-6 * max(was, now)), (field.name, name)
        own = {each.name for group in CAUSES for each in group if {field.name, *more} & {f.name for f in group}}
        # A done row is history, which moves the forecasts of other rows.
        assert set(shares) <= own | {"history"} or (more and set(shares) == {"other"}), (field.name, name, shares)
        split += bool(more) and "other" not in shares
    assert split > len(edits) / 3


@pytest.mark.slow
def test_a_gate_and_a_diff_see_the_totals_that_a_run_shows(write):
    path = write("plan.json", json.dumps(full_file(seed=2, count=40)))
    totals = {
        name: total
        for name, total in tb.run(path, time_limit=0).totals.items()
        if total and not re.search("spent|low|high", name)
    }
    found = tb.diff(path, path, time_limit=0, max_total={name: total * 0.999 for name, total in totals.items()})
    assert {each.field for each in found.violations} == set(totals) > {"total_gpu_hours"}
    assert all(each.value in (None, approx(totals[each.field])) for each in found.violations)
    assert {name: found.totals[name]["new"] for name in totals} == approx(totals)


def test_each_mixture_makes_its_own_search():
    """The figure is the fewest whole tens that cover the tokens, times the runs."""
    tens = Variable("tens")
    search = Sweep(over={tens: (10, 20, 30, 40)}, where=tens >= TOKENS_B.typed, least=(tens,))
    measure = Variable("measure", definition=Variable("chosen", definition=search.choice(tens)) * RUNS.typed)
    program = Program([TOKENS_B.typed.name, RUNS.typed.name], {}, {})
    ends = {"old.typed.tokens_b": 15.0, "new.typed.tokens_b": 35.0, "old.typed.runs": 1.0, "new.typed.runs": 3.0}
    values = Mixer(measure, program, program, {}).values(pl.DataFrame({"pair": 0, **ends}), [[TOKENS_B], [RUNS]])
    assert values.tolist() == [[20, 40, 60, 120]]
