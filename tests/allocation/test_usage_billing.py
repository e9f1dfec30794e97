"""Which hours of an export are the plan's, on which GPU, and how many of them are billed."""

import json

import pytest

import trainbudget_batch as tb
from tests.support.sacct import HEADER
from trainbudget_batch.read.files.document import Source
from trainbudget_batch.read.usage import spent
from trainbudget_batch.read.usage.exports import read_exports
from trainbudget_batch.resolve.scenario_file import ReadOptions
from trainbudget_batch.resolve.stages import read_scenario_files

JANUARY_4 = 46_391
RUN = {"name": "a", "team": "core", "gpu": "H100", "gpu_count": 2, "duration_days": 1}


def export(*jobs):
    """Each job is a name, an account and its resources, and runs for ten hours from 18:00 on 4 January."""
    lines = (
        f"{at}|{name}|{account}|COMPLETED|10:00:00|2027-01-04T18:00:00|Unknown|{held}\n"
        for at, (name, account, held) in enumerate(jobs, 1)
    )
    return f"{HEADER}\n{''.join(lines)}"


@pytest.fixture
def read(write):
    def usage(plan, *jobs, as_of=None):
        exports = read_exports([Source.at(write("sacct.txt", export(*jobs)))])
        options = ReadOptions(exports=exports, as_of=as_of)
        return read_scenario_files([(write("plan.yaml", json.dumps(plan)), options)])[0].usage

    return usage


def hours_by(usage, column):
    return dict(usage.days.select(column, "gpu_hours").group_by(column).sum().rows())


def test_usage_has_its_own_days_and_the_span_of_its_jobs(read):
    usage = read([RUN], ("a", "core", "gres/gpu=2"), ("x", "core", "gres/gpu:t4=1"), ("y", "other", "gres/gpu=9"))
    assert usage.days["centre"].to_list() == [None] * 4
    assert usage.days.drop("centre").rows() == [
        (None, "core", "T4", JANUARY_4, 6),
        (None, "core", "T4", JANUARY_4 + 1, 4),
        ("a", "core", "H100", JANUARY_4, 12),
        ("a", "core", "H100", JANUARY_4 + 1, 8),
    ]
    assert usage.spans["first_start", "last_end"].rows() == [(JANUARY_4 + 18 / 24, JANUARY_4 + 1 + 4 / 24)]


@pytest.mark.parametrize(
    ("row", "held", "gpus"),
    [
        ({}, "gres/gpu=2,node=1", 2),
        ({"gpus_per_node": 8}, "gres/gpu=2,node=1", 8),
        ({"gpus_per_node": 8}, "gres/gpu=2,node=2", 16),
        ({"gpus_per_node": 8}, "gres/gpu=9", 16),
        ({"gpus_per_node": 8}, "gres/gpu:t4=2,node=1", 2),
        ({"gpus_per_node": 8}, "gres/gpu:1g.10gb=7,node=1", 1),
        ({"gpus_per_node": 8, "runs": 4, "shares_nodes": "yes"}, "gres/gpu=2,node=1", 2),
        ({"gpus_per_node": 8, "runs": 2, "shares_nodes": "yes"}, "gres/gpu=2,node=1", 4),
        ({"gpu": "MI250X"}, "gres/gpu=4,node=1", 2),
        ({"gpu": "MI250X", "gpus_per_node": 4}, "gres/gpu:mi250=4,node=1", 4),
        ({"gpu": "MI250X GCD"}, "gres/gpu:mi250=4,node=1", 4),
    ],
)
def test_a_job_is_billed_as_the_plan_bills_its_scenario(read, row, held, gpus):
    usage = read([RUN | row], ("a", "core", held), ("a", "core", "cpu=1,node=1"))
    assert hours_by(usage, "scenario") == {"a": pytest.approx(10 * gpus)}


def test_an_untyped_unplanned_job_is_on_its_teams_card(read):
    plan = [RUN | {"gpu": "MI250X"}, RUN | {"name": "b", "team": "evals"}]
    assert hours_by(read(plan, ("x", "core", "gres/gpu=8"), ("x", "evals", "gres/gpu=8")), "team") == {
        "core": 40,
        "evals": 80,
    }


@pytest.mark.parametrize(
    ("planned", "typed", "gpu"),
    [
        ("H100 PCIe", "h100", "H100 PCIe"),
        ("H100", "nvidia_h100_80gb_hbm3", "H100"),
        ("H100", "nvidia_a100-sxm4-40gb", "A100 40GB"),
        ("H100", "a100_3g.20gb", "A100"),
        ("L40", "l40s", "L40S"),
        ("H100", "rtx4090", "RTX 4090"),
        ("H100", "rtx2080ti", "rtx2080ti"),
        ("H100", "tesla", None),
    ],
)
def test_a_job_keeps_its_gpu_type(read, planned, typed, gpu):
    assert list(hours_by(read([RUN | {"gpu": planned}], ("x", "core", f"gres/gpu:{typed}=1")), "gpu")) == [gpu]


def test_a_job_on_two_types_is_one_job(read):
    usage = read([RUN], ("a", "core", "gres/gpu:a100=1,gres/gpu:h100=3,gres/gpu=4"))
    assert (hours_by(usage, "gpu"), usage.rows["job_count"].sum()) == ({"A100": 10, "H100": 30}, 1)


@pytest.mark.parametrize(
    ("start", "as_of", "hours"), [("2027-01-05", None, 4), ("2027-01-01", "2027-01-04", 6), ("2027-01-01", "4", 10)]
)
def test_only_hours_from_the_start_to_the_as_of_day_count(read, start, as_of, hours):
    usage = read({"start_date": start, "scenarios": [RUN]}, ("a", "core", "gres/gpu=1"), as_of=as_of)
    assert hours_by(usage, "scenario") == {"a": hours}


@pytest.mark.parametrize("rows_with_names", [20_000, 1])
def test_the_teams_own_account_decides_between_jobs_of_one_name(read, monkeypatch, rows_with_names):
    monkeypatch.setattr(spent, "_ROWS_WITH_ALL_NAMES", rows_with_names)
    plan = [RUN | {"jobs": "sft"}, RUN | {"name": "b", "team": "post", "jobs": "sft"}]
    jobs = [("sft", "core", "gres/gpu=1"), ("sft", "post", "gres/gpu=2"), ("sft", "climate", "gres/gpu=64")]
    assert hours_by(read(plan, *jobs), "scenario") == {"a": 10, "b": 20}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["again.json", "again.xlsx"])
def test_the_setting_account_sets_other_jobs_aside_and_is_written(write, name):
    jobs = [("a", "p7", "gres/gpu=1"), ("bash", "p8", "gres/gpu=2"), ("a", "climate", "gres/gpu=64")]
    plan = write("plan.yaml", json.dumps({"account": ["p7", "p8"], "scenarios": [RUN]}))
    tb.allocate(plan).write(name)
    found = tb.allocate(name, usage=write("sacct.txt", export(*jobs)))
    assert [found.usage[f"{part}gpu_hours"] for part in ("", "planned_", "unplanned_")] == [30, 10, 20]
    assert any("1 job of climate" in note for note in found.notes)
