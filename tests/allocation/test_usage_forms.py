"""Each form of export gives the same GPU-seconds, or is refused with the command to run."""

import datetime
import json
import random
import re
from collections import Counter
from dataclasses import replace

import pytest

import trainbudget_batch as tb
from tests.support.sacct import COLUMNS, HEADER, Job, as_json, fixed_width, parsable
from trainbudget_batch import limits
from trainbudget_batch.read.usage.sacct import from_text

PLAN = [{"name": "main", "team": "core", "fixed_gpu_hours": 1_000}]
ROW = "1|main|core|COMPLETED|01:00:00|2027-01-04T00:00:00|Unknown|cpu=1,gres/gpu=2,node=1"


def _jobs():
    rng = random.Random(1)
    names, states = ["main", "a|b, c", "größe 模型", "two words", "c++"], ["COMPLETED", "FAILED", "CANCELLED by 7"]
    return [
        Job(
            rng.choice([f"{at}", f"{at}_0", f"{at}+1"]),
            rng.choice(names),
            rng.choice([0, 1, 8, 512]),
            rng.choice([0, 59, 86_400, rng.randrange(10**6)]),
            rng.choice([0, rng.randrange(10**6)]),
            rng.choice(["core", "other"]),
            rng.choice(states),
        )
        for at in range(1, 120)
    ]


def _with_comment(export, at):
    comments = ["Comment", *["a100|h100", "", "one\ntwo | three", "plain"] * len(JOBS)]
    lines = [line.split("|") for line in export.splitlines()]
    return "".join(
        "|".join([*line, comment] if at == 8 else [*line[:at], comment, *line[at:]]).replace("a|b", "a b") + "\n"
        for line, comment in zip(lines, comments, strict=False)
    )


JOBS = _jobs()
FORMS = {
    "-P": parsable(JOBS),
    "-p": parsable(JOBS, end="|"),
    "reversed": parsable(JOBS, COLUMNS[::-1]),
    "no End, name last": parsable(JOBS, ("Start", "AllocTRES", "Account", "JobID", "State", "Elapsed", "JobName")),
    "--delimiter=,": parsable(JOBS).replace("|", ",").replace("a,b", "a|b"),
    "--delimiter=^|^": parsable(JOBS, end="|").replace("|", "^|^"),
    "offsets": re.sub(r"(T\d\d:\d\d:\d\d)", r"\1+0100", parsable(JOBS)),
    "line breaks in names": parsable(JOBS).replace("two words", "two\n\nwords|\nmore"),
    "free text last": _with_comment(parsable(JOBS), at=8),
    "free text first": _with_comment(parsable(JOBS), at=0),
    "free text after the id": _with_comment(parsable(JOBS), at=1),
    "epoch": parsable(JOBS, epoch=True),
    "PowerShell": parsable(JOBS).replace("\n", "\r\n").encode("utf-16"),
    "joined, under a prompt": "\ufeff$ sacct -P\n" + parsable(JOBS[:70]) + parsable(JOBS[50:]),
    "fixed width": fixed_width(JOBS),
    "fixed width, reversed": fixed_width(JOBS, COLUMNS[::-1]),
    "fixed width, trimmed": "\n".join(map(str.rstrip, fixed_width(JOBS).splitlines())),
    "JSON of 21.08": as_json(JOBS, is_old=True),
    "JSON of 23.11": as_json(JOBS),
}


@pytest.fixture
def use(write):
    return lambda *exports: tb.allocate(PLAN, usage=[write(f"export{at}.txt", each) for at, each in enumerate(exports)])


def _seconds(jobs):
    return sum(job.gpus * job.seconds for job in jobs)


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_right_to_the_gpu_second(use, form, monkeypatch):
    monkeypatch.setattr(from_text, "_BLOCK_CHARACTERS", 15_000)
    usage = use(FORMS[form]).usage
    outside = [job for job in JOBS if job.name != "main"]
    expected = {
        "gpu_hours": JOBS,
        "unplanned_gpu_hours": [job for job in outside if job.account == "core"],
        "unmatched_gpu_hours": [job for job in JOBS if job.account != "core"],
    }
    assert {key: round(3_600 * usage[key]) for key in expected} == {
        key: _seconds(jobs) for key, jobs in expected.items()
    }
    assert round(3_600 * usage["by_state"]["CANCELLED"]) == _seconds(job for job in JOBS if "by" in job.state)
    assert usage["jobs"] == len(JOBS)


def test_hours_fall_on_the_days_on_which_they_were_used(use):
    expected, found = Counter(), Counter()
    for job in JOBS:
        for day in range(30):
            overlap = min(job.start + job.seconds, 86_400 * (day + 1)) - max(job.start, 86_400 * day)
            expected[str(datetime.date(2027, 1, 4) + datetime.timedelta(day))] += job.gpus * max(overlap, 0)
    for row in json.loads(use(FORMS["-P"]).to_json())["tables"]["usage"]:
        found[row["date"]] += round(3_600 * row["gpu_hours"])
    assert +found == +expected


@pytest.mark.parametrize(
    ("old", "new", "gpu_seconds"),
    [
        ("01:00:00", "02:03", 2 * 123),
        ("01:00:00", "12-01:00:01", 2 * 1_040_401),
        ("gres/gpu=2", "gres/gpu:a100=4,gres/gpu:h100=3", 7 * 3_600),
        ("gres/gpu=2", "gres/gpu:a100=1,gres/gpu=4", 4 * 3_600),
        ("gres/gpu=2", "gres/gpumem=80G,gres/gpuutil=97,gres/shard=4", 0),
        ("gres/gpu=2", "gres/gpu:a100_3g.20gb=2,gres/gpu:1g.5gb=1,gres/gpu=3", 3_600),
        ("gres/gpu=2", "gres/gpu:mi250=8,gres/gpu=8", 4 * 3_600),
        ("gres/gpu=2", "gres/gpu:mi250x=1", 1_800),
        ("2027-01-04T00:00:00", "None", 7_200),
        ("01:00:00|2027-01-04T00:00:00|Unknown|cpu=1,gres/gpu=2,node=1", "00:00:00|Unknown|Unknown|", 0),
    ],
)
def test_one_job(use, old, new, gpu_seconds):
    assert use(f"{HEADER}\n{ROW.replace(old, new)}\n").usage["gpu_hours"] == pytest.approx(gpu_seconds / 3_600)


@pytest.mark.slow
@pytest.mark.parametrize("form", [parsable, as_json, lambda jobs: as_json(jobs, zone_hours=-5)])
def test_a_job_counts_once_for_each_start_at_its_longest(use, form):
    running, requeued = Job("7_1", "main", 8, 3_600, state="RUNNING"), Job("9", "main", 1, 3_600, state="REQUEUED")
    later = [replace(running, seconds=7_200, state="COMPLETED"), replace(requeued, start=7_201), requeued]
    for exports in ((parsable([running, requeued]), form(later)), (form(later), parsable([running, requeued]))):
        assert use(*exports).usage["by_state"] == {"COMPLETED": 16, "REQUEUED": 2}


@pytest.mark.parametrize(
    ("text", "warning"), [(ROW.replace("gres/gpu=2", "gres/mps=50"), "shard or mps is, so main "), ("", "has no job")]
)
def test_usage_with_no_gpu_hours_says_why(use, text, warning):
    assert warning in use(f"{HEADER}\n{text}\n").problems["message"].item()


def test_a_pending_job_may_end_a_file_that_has_no_last_line_break(use):
    pending = "1-00:00:00|2|main|core|PENDING|00:00:00|Unknown|Unknown|"
    assert use(f"Timelimit|{HEADER}\n1-00:00:00|{ROW}\n{pending}").usage["gpu_hours"] == 2


def test_a_cut_account_names_the_one_team_that_starts_with_it(write):
    plan = [{"name": team, "team": team, "fixed_gpu_hours": 1} for team in ("pretraining", "post-sft", "post-sft-2")]
    jobs = [Job("1", "x", 1, 3_600, account="pretraining"), Job("2", "x", 2, 3_600, account="chemistry")]
    found = tb.allocate(plan, usage=write("cut.txt", fixed_width(jobs, Account=7)))
    assert (found.usage["unplanned_gpu_hours"], found.usage["unmatched_gpu_hours"]) == (1, 2)
    with pytest.raises(tb.InputError, match=r"post-s\+ is cut off, and could be post-sft or post-sft-2"):
        tb.allocate(plan, usage=write("cut.txt", fixed_width([replace(jobs[0], account="post-sft")], Account=7)))


def test_an_export_that_records_no_gpus_is_refused(use):
    with pytest.raises(tb.InputError, match="AccountingStorageTRES"):
        use(f"{HEADER}\n{ROW.replace('gres/gpu=2,', '')}\n")


@pytest.mark.parametrize(
    ("column", "limit", "state", "hours"),
    [
        ("Timelimit", "30:00", "RUNNING", 1),
        ("TimelimitRaw", "30", "RUNNING", 1),
        ("Timelimit", "31:00", "RUNNING", 2),
        ("Timelimit", "UNLIMITED", "RUNNING", 2),
        ("Timelimit", "10:00", "COMPLETED", 2),
    ],
)
def test_a_job_running_at_twice_its_limit_counts_up_to_the_limit(use, column, limit, state, hours):
    found = use(f"{column}|{HEADER}\n{limit}|{ROW.replace('COMPLETED', state)}\n")
    assert found.usage["gpu_hours"] == hours
    assert found.problems["message"].str.contains("lists main as running").sum() == (hours == 1)


def test_a_lost_job_in_json_gives_way_to_its_closed_record(use):
    lost = as_json([Job("1", "main", 1, 99 * 3_600, state="RUNNING")]).replace('"elapsed"', '"limit": 300, "elapsed"')
    assert use(lost).usage["gpu_hours"] == 5
    assert use(lost, parsable([Job("1", "main", 1, 3_600)])).usage["gpu_hours"] == 1


@pytest.mark.parametrize("zone_hours", [1, -8, 5.75])
def test_exports_from_two_time_zones_count_each_start_once(use, zone_hours):
    jobs = [Job("1", "main", 1, 3_600, hour * 3_600, state="REQUEUED") for hour in (0, 1)]
    running = Job("1", "main", 1, 1_800, 7_200, state="RUNNING")
    later = [*jobs, replace(running, seconds=9_000, state="COMPLETED")]
    moved = [replace(job, start=job.start + int(3_600 * zone_hours)) for job in later]
    assert use(parsable([*jobs, running]), parsable(moved)).usage["gpu_hours"] == 4.5


def test_a_restart_whole_hours_later_is_no_other_time_zone(use):
    first, second = Job("1", "main", 1, 3_600, state="REQUEUED"), Job("1", "main", 1, 1_800, 7_200, state="RUNNING")
    assert use(parsable([first]), parsable([second])).usage["gpu_hours"] == 1.5


def test_exports_are_joined_by_the_id_that_they_share(use):
    printed, raw = f"{HEADER}\n4_{ROW}\n", f"{HEADER.replace('JobID', 'JobIDRaw')}\n5{ROW}\n"
    both = f"JobIDRaw|{HEADER}\n51|4_{ROW}\n"
    assert use(both, raw).usage["gpu_hours"] == use(printed, both).usage["gpu_hours"] == 2
    with pytest.raises(tb.InputError, match=r"export1\.txt.*only JobIDRaw and export0\.txt only JobID"):
        use(printed, raw)


REFUSED = {
    "AllocTRES is cut": fixed_width(JOBS, AllocTRES=10),
    "JobName is cut": fixed_width([Job("1", "a-long-name", 1, 1)], JobName=10),
    "JobID is cut": fixed_width([Job("1234567_123", "a", 1, 1)], JobID=10),
    "AllocTRES 'billing=2\\+'": f"{HEADER}\n{ROW.replace('cpu=1,gres/gpu=2,node=1', 'billing=2+')}\n",
    "without Elapsed": parsable(JOBS, [name for name in COLUMNS if name != "Elapsed"]),
    "without AllocTRES": parsable(JOBS).replace("AllocTRES", "ReqTRES"),
    "line 3: Elapsed 'INVALID'": f"{HEADER}\n{ROW}\n{ROW.replace('01:00:00', 'INVALID')}\n",
    "SLURM_TIME_FORMAT": f"{HEADER}\n{ROW.replace('2027-01-04T00:00:00', 'Ystday 09:00')}\n",
    "line 3: This line has fewer": f"{HEADER}\n{ROW}\n2|mai\n",
    "line 3: The file ends in the middle": f"{HEADER}\n{ROW}\n{ROW.partition('cpu')[0]}",
    "ends in the middle": f"{HEADER}\n{ROW}\n{ROW.partition(',gres')[0]}",
    "step of the job '1'": f"{HEADER}\n{ROW.replace('1|', '1.0|', 1)}\n",
    "line 2: This line has fewer": f"{HEADER}|Comment\n2|mai\n{ROW}|a\n",
    "two lists of TRES": f"{HEADER}|ReqTRES\n{ROW}|cpu=1\n".replace("|", ","),
    "no header of sacct": f"{ROW}\n",
    "is empty": "",
    "cut off or damaged": as_json(JOBS)[:5_000],
    "A job lacks": as_json(JOBS).replace('"elapsed"', '"other"'),
    "reported an error": as_json(JOBS).replace('"errors": []', '"errors": [{"error": "timed out"}]'),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_counted_is_refused_with_the_command(use, cause):
    with pytest.raises(tb.InputError, match=f"(?s)export0.txt.*{cause}.*sacct -a -X -D -P"):
        use(REFUSED[cause])


@pytest.mark.parametrize(("limit", "form"), [("USAGE_JOBS", "-P"), ("USAGE_JSON_BYTES", "JSON of 23.11")])
def test_an_export_past_its_limit_is_refused(use, monkeypatch, limit, form):
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(tb.InputError, match="over the limit"):
        use(FORMS[form])


@pytest.mark.parametrize(("name", "form"), [("a.txt", "-P"), ("a.out", "fixed width"), ("a.json", "JSON of 21.08")])
def test_an_export_is_refused_as_a_plan(write, cli, name, form):
    outcome = cli("run", write(name, FORMS[form]))
    assert outcome.code == 2
    assert f"--usage {name}" in outcome.err


@pytest.mark.parametrize(
    "table",
    [
        "name,date,gpu_hours\nmain,2027-01-04,1000\nmain,2027-01-04,1000\nx,2027-01-05,0.5\n",
        "Datum;Job name;Date;GPU-hours\n;main;04.01.2027;2.000\n;x;05.01.2027;0,5\n;Total;;2.000,5\n".encode("cp1252"),
    ],
)
def test_a_plain_table_counts_once_however_often_it_is_given(use, table):
    usage = use(table, table).usage
    assert (usage["gpu_hours"], usage["unmatched_gpu_hours"], usage["last_date"]) == (2_000.5, 0.5, "2027-01-05")


@pytest.mark.parametrize("row", ["main,2027-01-04,", "main,2027-01-04,lots", "main,soon,1", "main,2027-01-04,-1"])
def test_a_bad_row_of_a_plain_table_is_refused_with_its_line(use, row):
    with pytest.raises(tb.InputError, match=r"export0\.txt line 3"):
        use(f"name,date,gpu_hours\nmain,2027-01-04,1\n{row}\n")
