"""Ramps, centres, quotas and options together. Each expected figure is worked out by hand."""

import pytest

import trainbudget_batch as tb

pytestmark = pytest.mark.slow

PLAN = {"kind": "plan", "start_date": "2027-01-01"}
CONTRACT = {"name": "c", "gpu": "H100", "gpus_per_node": 8, "term_months": 12}
RAMP = PLAN | {
    "pools": [
        CONTRACT | {"nodes": 16, "price_per_node_month": 14_000},
        {"name": "c", "available_from": "2027-03-01", "nodes": 64, "price_per_node_month": 13_000},
    ],
    "scenarios": [{"name": "a", "gpu_count": 128, "duration_days": 30}],
}
AT_LUMI = PLAN | {"defaults": {"centre": "lumi-g"}}
TRAIN = {"name": "train", "nodes": 2, "duration_days": 10}
OFFERS = PLAN | {
    "compare_by": "pool",
    "grid": {"pool": ["short", "c"]},
    "pools": [
        CONTRACT | {"name": "short", "nodes": 2, "term_months": 6, "price_per_gpu_hour": 3},
        CONTRACT | {"nodes": 2, "price_per_gpu_hour": 2},
    ],
}


@pytest.mark.parametrize(
    ("edit", "total"),
    [
        ({"c.price_per_node_month*": 0.9}, 0.9 * (16 * 2 * 14_000 + 64 * 10 * 13_000)),
        ({"price_per_gpu_hour": 2}, 2 * 24 * (128 * 59 + 512 * 306)),
    ],
)
def test_a_new_price_reaches_every_step_of_a_monthly_ramp(tmp_path, edit, total):
    batch = tb.run(RAMP, set=edit)
    for each in (batch, tb.run(batch.write(tmp_path / "written.json"))):
        assert (each.totals["total_cost"], each.pools["committed_cost"][0]) == pytest.approx((total, total))


def test_a_plan_lasts_as_long_as_its_storage():
    archive = {"name": "archive", "storage_gb": 50_000, "storage_price_per_gb_month": 0.02, "storage_months": 12}
    batch = tb.run(PLAN | {"scenarios": [archive, {"name": "staff", "monthly_cost": 10_000}]})
    assert batch.spend["expense"].to_list() == pytest.approx([11_000] * 12)


def test_a_monthly_cost_with_no_end_is_named_where_it_tilts_the_options():
    batch = tb.run(OFFERS | {"scenarios": [TRAIN, {"name": "tools", "monthly_cost": 5_000}]})
    assert "end on different days" in batch.problems["message"][0]


def test_the_chosen_option_is_approved_and_planned_again(tmp_path):
    plan, chosen = OFFERS | {"scenarios": [TRAIN]}, {"pool": "c"}
    approved = tb.run(plan, set=chosen).write(tmp_path / "approved.json")
    again = tb.run(plan, set=chosen, from_=approved, as_of="2027-03-01")
    assert again.moves.is_empty() and again.spend["planned_expense"].sum() == pytest.approx(16 * 8_760 * 2)
    assert again.budget["variance"].abs().sum() == pytest.approx(0, abs=1e-6)


def test_the_grants_of_the_other_options_do_not_keep_the_chosen_one_from_fitting():
    grants = [{"centre": "lumi-g", "units": 1}, {"centre": "alps-daint", "units": 500}]
    plan = PLAN | {"compare_by": "centre", "grid": {"centre": ["lumi-g", "alps-daint"]}, "quotas": grants}
    assert tb.run(plan | {"scenarios": [TRAIN]}, set={"centre": "alps-daint"}).exit_code == 0


def test_an_invalid_line_leaves_the_quota_of_another_option_alone():
    row = {"name": "run", "parameters_b": 7, "tokens_b": 100, "mfu_percent": 40, "gpu_count": 16, "precision": "fp8"}
    plan = PLAN | {"compare_by": "gpu", "grid": {"gpu": ["H100", "A100"]}, "quotas": [{"gpu_hours": 1e5}]}
    assert tb.run(plan | {"scenarios": [row]}).options.filter(name="H100")["fits"].to_list() == [True]


def test_a_team_has_a_quota_in_each_unit():
    quotas = [{"team": "core", "gpu_hours": 10_000}, {"team": "core", "cost": 11_000}]
    row = {"name": "a", "team": "core", "gpu_count": 8, "duration_days": 30, "price_per_gpu_hour": 2}
    assert tb.run(PLAN | {"quotas": quotas, "scenarios": [row]}).quotas["over_quota"].to_list() == [False, True]


def test_a_request_prices_no_storage_and_counts_its_hours_by_the_calendar(tmp_path):
    disk = {"name": "disk", "storage_gb": 50_000, "start": "2027-02-01", "end": "2027-02-28"}
    batch = tb.run(AT_LUMI | {"scenarios": [TRAIN, disk]})
    assert batch.problems.is_empty() and batch.scenarios["total_cost"].count() == 0
    assert "33,600 TB-hours" in batch.write(tmp_path / "request.html").read_text()


def test_a_default_wait_passes_by_a_reservation():
    held = {"name": "held", "nodes": 2, "start": "2027-01-01", "end": "2027-01-31"}
    batch = tb.run(PLAN | {"defaults": {"centre": "lumi-g", "queue_wait_hours": 6}, "scenarios": [held]})
    assert batch.fits and batch.spend["billed_units"].to_list() == pytest.approx([8 * 744])


def test_a_limit_on_the_units_at_completion_counts_unplanned_jobs():
    usage = [{"job": "debug", "date": "2027-01-03", "gpu_hours": 1_000, "account": "proj"}]
    plan = AT_LUMI | {"account": "proj", "usage": usage, "scenarios": [TRAIN]}
    runs = (tb.run(plan, max_total={"billed_units_at_completion": 1_920 + 1_000 + by}) for by in (-1, 1))
    assert [each.exit_code for each in runs] == [1, 0]


def test_a_diff_shows_that_an_automatic_size_has_changed():
    pool = CONTRACT | {"nodes": "auto", "price_per_gpu_hour": 2, "overflow_price_per_gpu_hour": 4}
    held = {"name": "a", "gpu_count": 512, "start": "2027-01-01", "end": "2027-07-31"}
    found = tb.diff(PLAN | {"pools": [pool], "scenarios": [held]}, what_if={"a.deadline_date": "2027-03-31"})
    assert "auto (512 GPUs) → auto (0 GPUs)" in found.to_text()


QUARTER = {"name": "res", "gpu": "H100", "gpu_count": 64, "gpus_per_node": 8, "days": 90, "price_per_gpu_hour": 2}
BURSTING = QUARTER | {"overflow_price_per_gpu_hour": 4}


@pytest.mark.parametrize("pool", [QUARTER, BURSTING])
def test_a_run_waits_for_fixed_hours_that_are_due(pool):
    rows = [{"name": "train", "gpu_count": 64, "duration_days": 31}]
    rows += [{"name": "evals", "fixed_gpu_hours": 20_000, "deadline_days": 31}]
    plan = {"start_date": "2027-01-01", "pools": [pool], "scenarios": rows}
    batch = tb.allocate(plan)
    assert batch.fits and batch.totals["total_cost"] == pytest.approx(64 * 90 * 24 * 2)
    assert batch.schedule["start_day"].item() == pytest.approx(20_000 / 64 / 24, abs=0.05)
    later = tb.allocate(plan, from_=batch, as_of=0)
    assert later.fits and later.moves.is_empty()


TRAINING = {"name": "train", "gpu": "H100", "gpu_count": 64, "duration_days": 31}
EVALS = {"name": "evals", "gpu": "H100", "fixed_gpu_hours": 20_000, "deadline_days": 31}
FREE = {name: value for name, value in QUARTER.items() if name != "price_per_gpu_hour"}


@pytest.mark.parametrize(
    ("pools", "rows", "as_of", "start_day"),
    [
        ([BURSTING], [TRAINING, EVALS | {"percent_done": 90}], 15, 15 + 2_000 / 1_536),
        ([BURSTING], [TRAINING, EVALS | {"percent_done": 20, "spent_gpu_hours": 5_000}], 5, 5 + 20_000 / 1_536),
        ([QUARTER | {"gpu_count": 120}], [TRAINING | {"gpu_count": 120}, EVALS], None, 20_000 / 2_880),
        ([FREE, FREE | {"name": "other"}], [TRAINING, EVALS], None, 0),
        ([FREE, FREE | {"name": "later", "available_from": 59}], [TRAINING, EVALS], None, 20_000 / 1_536),
        ([BURSTING], [TRAINING, EVALS | {"status": "running"}], 10, 10 + 20_000 * 21 / 31 / 1_536),
        (
            [BURSTING],
            [TRAINING, EVALS | {"after": "first"}, TRAINING | {"name": "first", "duration_days": 5}],
            None,
            5 + 20_000 / 1_536,
        ),
        # Waiting would leave no room for the run's contingency, which costs more.
        (
            [BURSTING | {"days": 59}],
            [
                TRAINING | {"duration_days": 35, "contingency_percent": 20},
                EVALS | {"fixed_gpu_hours": 3_000, "earliest_day": 21},
            ],
            None,
            0,
        ),
    ],
)
def test_a_run_waits_only_as_long_as_that_pays(pools, rows, as_of, start_day):
    batch = tb.allocate({"pools": pools, "scenarios": rows}, as_of=as_of)
    assert batch.fits and batch.schedule.filter(name="train")["start_day"].item() == pytest.approx(start_day, abs=0.1)


def test_runs_make_room_for_fixed_hours_in_one_pool_beside_those_that_may_use_either():
    pools = [FREE, FREE | {"name": "other"}]
    rows = [TRAINING | {"runs": 2}, EVALS | {"pool": "other"}, EVALS | {"name": "either", "deadline_days": 90}]
    assert tb.allocate({"pools": pools, "scenarios": rows}).fits


def test_a_run_leaves_a_pool_to_the_fixed_hours_that_name_it():
    named = {"name": "evals", "pool": "res", "fixed_gpu_hours": 64 * 24 * 80}
    batch = tb.allocate({"pools": [FREE, FREE | {"name": "spare"}], "scenarios": [TRAINING, named]})
    assert batch.fits and batch.schedule["pool"].item() == "spare"


def test_a_run_waits_for_fixed_hours_with_a_short_window_inside_a_long_one():
    long = EVALS | {"fixed_gpu_hours": 1_536 * 56, "deadline_days": 75}
    short = EVALS | {"name": "short", "fixed_gpu_hours": 1_536 * 11, "earliest_day": 22, "deadline_days": 37}
    batch = tb.allocate({"pools": [BURSTING], "scenarios": [TRAINING | {"duration_days": 15}, long, short]})
    assert batch.totals["total_cost"] == pytest.approx(64 * 90 * 24 * 2)


def test_a_replan_makes_room_for_fixed_hours_that_have_not_begun():
    plan = PLAN | {"pools": [BURSTING, FREE | {"name": "old", "gpu": "A100"}], "scenarios": [TRAINING, EVALS]}
    assert tb.run(plan, from_=tb.run(plan), as_of=5).totals["cost_at_completion"] == pytest.approx(64 * 90 * 24 * 2)


def test_the_contingency_of_a_run_that_has_ended_is_not_bought_later():
    rows = [{"name": "first", "gpu_count": 64, "duration_days": 40, "contingency_percent": 20}]
    rows += [{"name": "second", "gpu_count": 64, "earliest_date": "2027-03-01", "deadline_date": "2027-03-31"}]
    plan = {"start_date": "2027-01-01", "pools": [BURSTING], "scenarios": rows}
    later = tb.run(plan, from_=tb.run(plan), as_of="2027-03-05")
    assert later.totals["cost_at_completion"] == pytest.approx(64 * 90 * 24 * 2)


def test_lanes_of_unequal_length_are_paid_in_their_own_month():
    row = {"name": "a", "gpu": "H100", "gpu_count": 64, "duration_days": 12, "runs": 3, "price_per_gpu_month": 1_500}
    batch = tb.allocate({"start_date": "2027-01-01", "scenarios": [row | {"deadline_date": "2027-01-31"}]})
    assert batch.spend["expense"].to_list() == pytest.approx([2 * 64 * 1_500])


def test_options_say_how_to_get_a_fix():
    row = {"name": "a", "gpu_count": 64, "duration_days": 100}
    plan = {"compare_by": "priority", "grid": {"priority": [1, 2]}, "pools": [QUARTER], "scenarios": [row]}
    assert "choose this option with --set" in " ".join(tb.allocate(plan).to_text().split())


def test_hours_that_may_use_any_pool_get_the_early_days_that_named_hours_can_spare():
    pools = [{"name": name, "gpu": "H100", "gpu_count": gpus, "days": 90} for name, gpus in (("a", 64), ("b", 1))]
    named = {"name": "named", "pool": "a", "fixed_gpu_hours": 30_000, "deadline_days": 60}
    shared = {"name": "shared", "fixed_gpu_hours": 25_000, "deadline_days": 21}
    assert tb.allocate({"pools": pools, "scenarios": [named, shared]}).exit_code == 0


def test_hours_that_may_use_any_pool_leave_a_pool_its_own_contingency():
    pools = [{"name": name, "gpu": "H100", "gpu_count": 100, "days": 60} for name in "ab"]
    named = {"name": "named", "pool": "a", "fixed_gpu_hours": 72_000, "contingency_percent": 20}
    shared = {"name": "shared", "fixed_gpu_hours": 72_000, "deadline_days": 30}
    assert "do not cover" not in " ".join(tb.allocate({"pools": pools, "scenarios": [named, shared]}).to_text().split())
