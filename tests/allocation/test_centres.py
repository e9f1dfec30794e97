"""A grant at a computing centre: its unit, its quotas, its usage and the request."""

import json
import math
import re

import pytest

import trainbudget_batch as tb
from tests.support.sacct import HEADER
from trainbudget_batch.read.usage import spent

LUMI = {"name": "a", "centre": "lumi-g", "nodes": 4, "duration_days": 1}
LEONARDO = {"name": "b", "centre": "leonardo-booster", "nodes": 2, "duration_days": 1}
OWN = {"name": "Home", "gpu": "H100", "gpus_per_node": 8, "unit": "credit", "units_per_node_hour": 80}


@pytest.fixture
def plan(write):
    def run(*scenarios, options=(), **parts):
        file = {"kind": "plan", "start_date": "2027-01-01", **parts, "scenarios": scenarios}
        return tb.run(write("plan.json", json.dumps(file)), time_limit=0, **dict(options))

    return run


@pytest.fixture
def sacct(write):
    def export(*jobs):
        """Each is a name, an account, its GPUs and nodes, and its first day in January. It lasts a day."""
        lines = [
            f"{at}|{name}|{account}|COMPLETED|1-00:00:00|2027-01-{day:02}T00:00:00|2027-01-{day + 1:02}T00:00:00|"
            f"gres/gpu={gpus},node={nodes}"
            for at, (name, account, gpus, nodes, day) in enumerate(jobs, 1)
        ]
        return {"usage": [write("sacct.txt", "\n".join([HEADER, *lines, ""]))]}

    return export


@pytest.mark.parametrize(
    ("row", "units", "unit"),
    [
        ({}, 384, "GPU-hour"),
        ({"centre": "LUMI G", "nodes": None, "gpu_count": 1}, 96, "GPU-hour"),
        ({"centre": "lumi-small-g", "nodes": None, "gpu_count": 5, "runs": 3, "shares_nodes": "yes"}, 360, "GPU-hour"),
        ({"centre": "snellius-a100", "gpu": "A100", "nodes": None, "gpu_count": 1}, 128 * 24, "SBU"),
        ({"centre": "frontier", "runs": 2, "contingency_percent": 50}, 288, "node-hour"),
        ({"centre": "home"}, 4 * 80 * 24, "credit"),
    ],
)
def test_a_row_is_billed_in_its_centres_unit(plan, row, units, unit):
    found = plan(LUMI | row, centres=[OWN])
    assert found.scenarios.select("billed_units", "billing_unit").row(0) == (units, unit)
    assert found.totals["billed_units"] == found.spend["billed_units"].sum() == units
    work = found.totals["total_gpu_hours"] / (1 + row.get("contingency_percent", 0) / 100)
    assert found.schedule["gpu_hours"].sum() == pytest.approx(work)


def test_every_built_in_centre_has_a_known_gpu_and_a_source():
    centres = tb.catalog("centres")
    batch = tb.run([{"centre": name, "parameters_b": 1, "tokens_b": 1, "nodes": 1} for name in centres["name"]])
    assert batch.scenarios["gpu"].to_list() == centres["gpu"].to_list()
    assert not centres["source"].has_nulls()


def test_a_centre_replaces_defaults_and_a_files_row_changes_a_built_in_one(plan):
    changed = [{"name": "LUMI-G", "max_walltime_hours": 6}]
    found = plan(LUMI, defaults={"gpu": "H100", "gpus_per_node": 8}, centres=changed)
    assert found.scenarios.select("gpu", "gpu_count", "job_count").row(0) == ("MI250X", 16, 4)
    elsewhere = LUMI | {"centre": None, "gpu": "H100", "gpus_per_node": 8}
    assert plan(elsewhere, options={"set": {"centre": "lumi-g"}}).totals["billed_units"] == 384


def test_a_pool_gives_its_centre_to_its_rows(plan):
    pools = [{"centre": "isambard-ai", "nodes": 1, "days": 30}, {"centre": "alps-daint", "nodes": 1, "days": 30}]
    row = {"gpu_count": 1, "duration_days": 1, "runs": 4}
    found = plan(row | {"name": "a", "pool": "isambard-ai"}, row | {"name": "b", "centre": "alps-daint"}, pools=pools)
    assert found.months.select("pool", "billed_units").rows() == [("isambard-ai", 24), ("alps-daint", 96)]
    assert found.schedule["end_day"].to_list() == [1, 1, 1, 1, 1, 2, 3, 4]
    assert "not all at one centre" in plan(row, pools=pools).problems["message"].item()


def test_a_row_at_a_centre_needs_no_pool_of_the_labs_own(plan):
    found = plan(LUMI, pools=[{"gpu": "H100", "gpu_count": 8, "days": 30}])
    assert found.fits
    assert found.totals["billed_units"] == 384


def test_different_units_are_never_summed(plan):
    found = plan(LUMI, LEONARDO, group_by="duration_days")
    document = json.loads(found.to_json())
    assert document["totals"]["billed_units"] is None
    assert [each["billed_units"] for each in document["subtotals"]] == [None]
    assert [(each["billed_units"], each["billing_unit"]) for each in document["centres"]] == [
        (384, "GPU-hour"),
        (1536, "core-hour"),
    ]
    assert "billed_units" not in found.spend.columns


def test_each_option_has_its_own_unit_and_quota(plan):
    parts = {"grid": {"centre": ["lumi-g", "leonardo-booster"]}, "compare_by": "centre"}
    quotas = [{"centre": "lumi-g", "units": 400}, {"centre": "leonardo-booster", "units": 3000}]
    found = plan(LUMI | {"centre": None}, quotas=quotas, **parts)
    options = [
        (each["billed_units"], each["billing_unit"], each["fits"]) for each in json.loads(found.to_json())["options"]
    ]
    assert options == [(384, "GPU-hour", True), (3072, "core-hour", False)]


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"quotas": [{"units": 1}]}, r"line 1: This quota would add up GPU-hour at lumi-g and core-hour at leonardo"),
        ({"quotas": [{"units": 1, "centre": "lumi"}]}, r"line 1: There is no centre named lumi\."),
        ({"pools": [{"centre": "lumi_gg", "nodes": 1, "days": 1}]}, r"line 1: There is no centre named .*lumi-g"),
        ({"pools": [{"centre": "lumi-g", "gpu": "H100", "nodes": 1, "days": 1}]}, "is not that of its centre"),
        ({"centres": [{"name": "mine", "gpu": "H100"}]}, "has no gpus_per_node"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(plan, parts, message):
    with pytest.raises(tb.InputError, match=message):
        plan(LUMI, LEONARDO, **parts)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"centre": "lumig2"}, "no centre named lumig2"),
        ({"gpu": "H100"}, "has MI250X, not H100"),
        ({"gpus_per_node": 2}, "has 4 GPUs, not 2"),
    ],
)
def test_a_row_that_contradicts_its_centre_is_invalid(plan, row, message):
    assert message in plan(LUMI | row).problems["message"].item()


@pytest.mark.parametrize(
    ("other", "quota", "asked"), [({"price_per_gpu_hour": 2}, {}, 384), ({}, {}, None), ({}, {"centre": "lumi-g"}, 384)]
)
def test_work_with_no_centre_is_elsewhere_only_if_the_plan_says_so(plan, other, quota, asked):
    rows = [LUMI | {"price_per_gpu_hour": 0 if other else None}, {"gpu": "H100", "fixed_gpu_hours": 9} | other]
    found = plan(*rows, quotas=[{"units": 1000} | quota])
    assert (found.quotas["asked"].item(), found.fits) == (asked, asked is not None)


@pytest.mark.slow
@pytest.mark.parametrize("account", [{}, {"account": "ours"}])
@pytest.mark.parametrize(
    ("centre", "gpus", "units"),
    [("lumi-g", 8, 96 + 96), ("lumi-small-g", 8, 96 + 12), ("alps-daint", 4, 24 + 24), ("Home", 32, 1920 + 60)],
)
def test_a_grant_counts_its_accounts_jobs_as_the_centre_bills_them(plan, sacct, account, centre, gpus, units):
    jobs = sacct(("a", "ours", gpus, 1, 1), ("bash", "ours", 1, 1, 1), ("other", "theirs", gpus, 1, 1))
    own = OWN | {"slurm_gpus_per_node": 32, "whole_nodes": False}
    row = LUMI | {"centre": centre, "status": "done"}
    found = plan(row, centres=[own], quotas=[{"units": 40}], options=jobs, **account)
    assert found.quotas.select("asked", "over_quota").row(0) == (units, True)
    assert found.totals["spent_units"] == units
    assert ("1 job of theirs" in found.to_text()) == bool(account)


def periods(found, at=0):
    return [(each["period"], round(each["asked"], 3), round(each["unused"], 3)) for each in found.quotas["periods"][at]]


def test_what_a_period_leaves_is_lost(plan):
    rows = [LUMI | {"duration_days": 10, "earliest_date": "2027-03-29"}]
    quotas = [{"units": 2000, "per": "quarter"}, {"units": 4000}]
    found = plan(*rows, quotas=quotas)
    assert periods(found) == [("2027 Q1", 1152, 848), ("2027 Q2", 2688, 0)]
    assert found.quotas["over_quota"].to_list() == [True, False]
    assert "for 2027 Q2 runs out on 2027-04-06, and is 688 GPU-hours short" in " ".join(found.to_text().split())
    assert plan(*rows, quotas=quotas[:1], options={"set": {"quotas.units": 2688}}).fits


def test_enforcing_a_period_delays_a_run(plan):
    found = plan(
        LUMI | {"duration_days": 20}, quotas=[{"units": 3840, "per": "month"}], options={"enforce_quotas": True}
    )
    assert found.schedule["start_day"].item() == pytest.approx(21)
    assert (periods(found), found.fits) == ([("2027-01", 3840, 0), ("2027-02", 3840, 0)], True)


def test_enforcing_a_period_counts_what_the_search_does_not_place(plan, sacct):
    rows = [
        LUMI | {"duration_days": 3},
        LUMI | {"name": "next", "duration_days": 8},
        {"name": "evaluation", "centre": "lumi-g", "fixed_gpu_hours": 768, "deadline_date": "2027-01-31"},
    ]
    options = sacct(("a", "ours", 32, 4, 1), ("bash", "ours", 32, 4, 1)) | {"enforce_quotas": True}
    found = plan(*rows, quotas=[{"units": 3840, "per": "month"}], options=options)
    # Of January's ten days' worth, six are taken.
    assert found.schedule["start_day"].to_list() == pytest.approx([0, 27])
    assert (periods(found), found.fits) == ([("2027-01", 3840, 0), ("2027-02", 1536, 2304)], True)


def test_a_run_that_no_period_can_hold_is_left_out(plan):
    found = plan(
        LUMI | {"duration_days": 90}, quotas=[{"units": 999, "per": "month"}], options={"enforce_quotas": True}
    )
    assert "34,560 GPU-hours in all, and only 999" in found.unscheduled["reason"].item()


def test_each_formula_of_the_request_gives_its_figure(plan, tmp_path):
    rows = [
        LEONARDO | {"runs": 3, "contingency_percent": 12.5, "queue_wait_hours": 9},
        {"name": "c", "parameters_b": 1, "tokens_b": 7, "gpu_count": 3, "lost_time_percent": 5, "storage_gb": 2000},
        {"name": "d", "fixed_gpu_hours": 1000},
    ]
    found = plan(*rows, defaults={"centre": "leonardo-booster", "mfu_percent": 30})
    found.write(tmp_path / "request.html")
    request = re.sub(r"<(script|style).*?</\1>", "", (tmp_path / "request.html").read_text(), flags=re.S)
    figures = []
    for product, extra in re.findall(r">([\d,.]+ (?:×|node-hours)[^<+]* × 32)(?: \+ ([\d.]+) %)?<", request):
        factors = map(float, re.findall(r"[\d.]+", product.replace(",", "")))
        figures.append(math.prod(factors) * (1 + float(extra or 0) / 100))
    assert figures == pytest.approx(found.scenarios["billed_units"].to_list(), rel=1e-5)
    assert "Storage: 2 TB" in request
    assert not re.search(r"\$|USD", found.to_text())


@pytest.mark.parametrize(("centre", "change"), [("lumi-small-g", -72), ("frontier", None)])
def test_a_diff_compares_units_only_of_one_name(centre, change):
    found = tb.diff([LUMI | {"nodes": None, "gpu_count": 1}], what_if={"centre": centre}, kind="plan")
    assert json.loads(found.to_json())["totals"].get("billed_units", {}).get("change") == change


def test_enforcing_a_period_allows_for_contingency_in_a_pool(plan):
    rows = [{"runs": 4, "gpu_count": 3, "duration_days": 15, "contingency_percent": 10}, {"fixed_gpu_hours": 500}]
    parts = {"start_date": "2027-02-15", "pools": [{"centre": "leonardo-booster", "nodes": 2, "days": 120}]}
    found = plan(*rows, quotas=[{"units": 20_000, "per": "month"}], options={"enforce_quotas": True}, **parts)
    assert found.fits
    assert 19_900 < max(asked for _, asked, _ in periods(found)) <= 20_000


@pytest.mark.parametrize(("centre", "gpus", "units"), [("leonardo-booster", 8, 8 * 24 * 8), ("lumi-g", 16, 8 * 24)])
@pytest.mark.parametrize("rented", ["H100", "A100"])
@pytest.mark.parametrize("jobs", [("b", "sweep"), ("sweep",)])
def test_a_rented_pool_takes_no_unplanned_job_from_the_grant(plan, sacct, centre, gpus, units, rented, jobs):
    pool = {"name": "rented", "gpu": rented, "gpu_count": 16, "price_per_gpu_hour": 2, "days": 100}
    rows = LEONARDO | {"centre": centre}, {"name": "dev", "pool": "rented", "gpu_count": 16, "duration_days": 90}
    usage = sacct(*((name, "grant", gpus, 2, 2) for name in jobs))
    batch = plan(*rows, pools=[pool], account="grant", options=usage)
    assert batch.totals["spent_units"] == pytest.approx(units * len(jobs))


def test_an_unplanned_job_is_not_billed_the_whole_nodes_of_another_teams_centre(plan, sacct):
    cloud = {"name": "c", "team": "vision", "gpu": "GH200", "gpu_count": 8, "duration_days": 9, "price_per_gpu_hour": 3}
    at_alps = LUMI | {"centre": "alps-daint", "team": "nlp", "price_per_gpu_hour": 1}
    totals = plan(at_alps, cloud, options=sacct(("debug", "vision", 1, 1, 2))).totals
    assert (totals["spent_cost"], totals["spent_units"]) == (24 * 3, 0)


@pytest.mark.parametrize("rows_with_names", [20_000, 1])
def test_an_unplanned_job_is_at_the_centre_of_its_account(plan, sacct, monkeypatch, rows_with_names):
    monkeypatch.setattr(spent, "_ROWS_WITH_ALL_NAMES", rows_with_names)
    rows = LUMI | {"team": "nlp"}, LEONARDO | {"team": "nlp"}
    found = plan(*rows, options=sacct(("a", "nlp", 32, 4, 1), ("bash", "nlp", 1, 1, 1)))
    assert [each["spent_units"] for each in json.loads(found.to_json())["centres"]] == [16 * 24 + 4 * 24, 0]


def test_a_teams_unplanned_job_is_not_billed_at_another_teams_centre(plan, sacct):
    cloud = {"name": "c", "team": "vision", "gpu": "H100", "gpu_count": 8, "duration_days": 9, "price_per_gpu_hour": 3}
    rows = LUMI | {"team": "nlp", "price_per_gpu_hour": 1}, cloud
    totals = plan(*rows, options=sacct(("debug", "vision", 8, 1, 2))).totals
    assert (totals["spent_cost"], totals["spent_units"]) == (8 * 24 * 3, 0)
    mixed = plan(rows[0] | {"team": "vision", "earliest_day": 50}, cloud, options=sacct(("debug", "vision", 1, 1, 2)))
    assert mixed.usage["unplanned_gpu_hours"] == 24


def test_a_centres_quota_of_cost_counts_its_pools_idle_commitment():
    """100 GPUs for 20 days at $2 are committed, whatever runs."""
    pools = [{"name": "c", "centre": "lumi-g", "gpu_count": 100, "days": 20, "price_per_gpu_hour": 2}]
    runs, quotas = [{"name": "r", "gpu_count": 8, "duration_days": 5}], [{"centre": "lumi-g", "cost": 50_000}]
    batch = tb.run({"pools": pools, "quotas": quotas, "scenarios": runs})
    assert (batch.quotas["asked"].to_list(), batch.fits) == (pytest.approx([96_000]), False)
