"""Hours and cost at completion, and done rows as history."""

import pytest

import trainbudget_batch as tb

WORK = {"name": "x", "fixed_gpu_hours": 1000, "price_per_gpu_hour": 2, "discount_percent": 50, "fixed_cost": 7}


@pytest.mark.parametrize(
    ("progress", "at_completion", "remaining"),
    [
        ({"status": "planned"}, 1000, 1000),
        ({"spent_gpu_hours": 1200}, 1200, 0),
        ({"status": "In progress", "percent_done": 25, "spent_gpu_hours": 300}, 1200, 900),
        ({"status": "running", "percent_done": 2, "spent_gpu_hours": 30}, 1500, 1470),
        ({"status": "running", "percent_done": 1, "spent_gpu_hours": 30}, 1000, 970),
        ({"status": "running", "spent_gpu_hours": 1100}, 1100, 0),
        ({"status": "running", "percent_done": 40}, 1000, 600),
        ({"status": "Complete", "spent_gpu_hours": 800}, 800, 0),
        ({"status": "done"}, 1000, 0),
        ({"status": "canceled", "spent_gpu_hours": 50}, 50, 0),
        ({"status": "cancelled"}, 0, 0),
    ],
)
def test_each_status(progress, at_completion, remaining):
    names = (
        "total_gpu_hours",
        "gpu_hours_at_completion",
        "remaining_gpu_hours",
        "cost_at_completion",
        "variance_percent",
    )
    # A cancelled row pays the share of its fixed cost that it spent of its hours.
    fixed = 7 * at_completion / 1000 if progress.get("status", "").startswith("cancel") else 7
    expected = (1000, at_completion, remaining, at_completion + fixed, at_completion / 10 - 100)
    assert tb.run([WORK | progress]).scenarios.select(names).row(0) == pytest.approx(expected)


def test_a_file_without_progress_has_none_of_its_columns():
    assert not {"status", "gpu_hours_at_completion", "cost_at_completion"} & set(tb.run([WORK]).scenarios.columns)


def test_they_are_limited_and_diffed():
    before, after = ([WORK | {"status": "running", "percent_done": 50, "spent_gpu_hours": h}] for h in (500, 600))
    change = tb.diff(before, after, kind="plan", max_total={"cost_at_completion": 1100})
    assert (change.totals["cost_at_completion"]["change"], change.exit_code) == (200, 1)


def test_the_first_report_is_held_against_the_plan():
    other = WORK | {"name": "y"}
    change = tb.diff([WORK, other], [WORK | {"status": "done", "spent_gpu_hours": 1300}, other], kind="plan")
    assert (change.totals["cost_at_completion"]["change"], change.unchanged) == (300, 1)
    assert "Cost at completion: +$300" in str(change)


@pytest.mark.slow
def test_a_done_row_counts_as_history_once(write):
    model = "parameters_b: 7, tokens_b: 140, gpu: H100, mfu_percent"
    later = f"{{name: next, {model}: auto}}"
    listed = f"history: [{{name: a, {model}: 40, actual_gpu_hours: 9000}}]\nscenarios: [{later}]"
    done = tb.run(write("a.yaml", f"[{{name: a, {model}: 40, status: done, spent_gpu_hours: 9000}}, {later}]"))
    done.write("written.xlsx")
    hours = [each.scenarios["gpu_hours"][-1] for each in (done, tb.run("written.xlsx"))]
    assert hours == pytest.approx([tb.run(write("b.yaml", listed)).scenarios["gpu_hours"].item()] * 2)
    assert hours[0] > 1.05 * tb.run(write("c.yaml", f"[{later}]")).scenarios["gpu_hours"].item()


def test_a_deadline_is_at_risk_if_the_slow_end_misses_it():
    row = {"parameters_b": 7, "tokens_b": 140, "gpu": "H100", "gpu_count": 64, "mfu_percent": "auto"}
    slow = tb.run([row]).scenarios["elapsed_days_high"].item()
    rows = [row | {"name": str(factor), "deadline_days": slow * factor} for factor in (0.99, 1.01)]
    assert tb.run(rows).scenarios.select("meets_deadline", "deadline_at_risk").rows() == [(True, True), (True, False)]


def reserved(**progress):
    """2,400 GPU-hours in 10 days."""
    return tb.run([{"gpu_count": 10, "duration_days": 10, "deadline_days": 12, **progress}])


def test_a_zero_for_the_hours_spent_is_not_extrapolated():
    rows = reserved(status="running", percent_done=25, spent_gpu_hours=0).scenarios
    assert rows.select("gpu_hours_at_completion", "remaining_gpu_hours").row(0) == (2_400, 1_800)


def test_a_done_row_with_no_hours_spent_is_an_error():
    assert reserved(status="done", spent_gpu_hours=0).problems["severity"].to_list() == ["error"]


def test_a_deadline_is_met_at_the_pace_so_far():
    """A quarter took 10 days, and the deadline is day 12."""
    assert not reserved(status="running", percent_done=25, spent_gpu_hours=2_400).scenarios["meets_deadline"].item()


@pytest.mark.parametrize(("spent", "increases"), [(500, []), (600, [200])])
def test_a_first_report_is_limited_against_the_plan(spent, increases):
    report = WORK | {"status": "running", "percent_done": 50, "spent_gpu_hours": spent}
    found = tb.diff([WORK], [report], kind="plan", max_total_increase={"cost_at_completion": 100})
    assert [each.value for each in found.violations] == increases


MODEL = {"parameters_b": 7, "tokens_b": 140, "gpu": "H100"}
FIRST, NEXT = {"name": "a", **MODEL, "mfu_percent": 40}, {"name": "next", **MODEL, "mfu_percent": "auto"}
ENDED = {"status": "done", "spent_gpu_hours": 9000}


def forecast(rows, **options):
    return tb.run(rows, **options).scenarios["gpu_hours"][-1]


def test_the_forecast_follows_progress_that_is_set_for_one_row():
    learnt, afresh = forecast([FIRST | ENDED, NEXT]), forecast([NEXT])
    assert forecast([FIRST, NEXT], set={f"a.{key}": value for key, value in ENDED.items()}) == pytest.approx(learnt)
    assert forecast([FIRST | ENDED, NEXT], set={"a.status": "running"}) == pytest.approx(afresh)


def test_a_run_that_ended_early_is_no_history():
    assert forecast([FIRST | ENDED | {"percent_done": 50}, NEXT]) == pytest.approx(forecast([NEXT]))


def test_progress_for_one_row_leaves_the_others_in_the_total():
    batch = tb.run([WORK, WORK | {"name": "y"}], kind="plan", set={"x.status": "done", "x.spent_gpu_hours": 800})
    assert batch.scenarios["cost_at_completion"].to_list() == [807, 1007]


def test_a_row_cancelled_on_the_way_has_spent_its_share_done():
    assert reserved(status="cancelled", percent_done=60).scenarios["gpu_hours_at_completion"].item() == 1_440


@pytest.mark.parametrize(
    ("progress", "hours"), [({"status": "done", "spent_gpu_hours": 4_800}, 4_800), ({"status": "running"}, 2_400)]
)
def test_electricity_at_completion_leaves_out_the_idle_end_of_a_block(progress, hours):
    prices = {"price_per_gpu_hour": 1, "billing_block_days": 30, "power_w": 1_000, "electricity_price_per_kwh": 0.1}
    cost = reserved(**prices, **progress, deadline_days=40).scenarios["cost_at_completion"].item()
    assert cost == pytest.approx(7_200 + 0.1 * hours)


@pytest.mark.parametrize(("most", "code"), [(1_006, 1), (1_007, 0)])
def test_a_limit_at_completion_holds_a_file_without_progress_to_its_plan(write, cli, most, code):
    path = write("p.yaml", f"kind: plan\nscenarios: [{WORK}]")
    assert cli("check", path, "--max-total", f"cost_at_completion={most}").code == code
