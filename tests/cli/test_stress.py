"""Earlier output survives whatever goes wrong, and the message is clear."""

import errno
import os
import pty
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.programs import COMMAND

pytestmark = pytest.mark.slow

SMALL = "[{name: base, parameters_b: 7, tokens_b: 140}]"
LARGE = "grid:\n  parameters_b: {from: 1, to: 1000, step: 1}\n  tokens_b: {from: 1, to: 500000, step: 1}"
FORMATS = "xlsx,html,csv,json,parquet"


def _files():
    return {path.name: path.read_bytes() for path in Path("reports").iterdir()}


@pytest.fixture
def earlier(cli, write):
    write("plan.yaml", SMALL)
    assert cli("run", "plan.yaml", "--format", FORMATS).code == 0
    return _files()


def _start_long_run(format, **streams):
    Path("plan.yaml").write_text(LARGE)
    process = subprocess.Popen(
        [*COMMAND, "run", "plan.yaml", "--format", format], **({"stderr": subprocess.PIPE} | streams)
    )
    while not any(path.stat().st_size for path in Path("reports").glob(".*.partial")):
        assert process.poll() is None
        time.sleep(0.05)
    return process


@pytest.mark.parametrize("format", FORMATS.split(","))
def test_a_disk_that_takes_no_more(earlier, format):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))

    command = [*COMMAND, "run", "plan.yaml", "--set", "gpu_count=8", "--format", format]
    done = subprocess.run(command, preexec_fn=limit_file_size, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert f"plan.{format}: It cannot be written" in done.stderr
    assert _files() == earlier


@pytest.mark.parametrize(
    ("code", "words"), [(errno.ENOSPC, "disk is full"), (errno.EACCES, "read-only"), (errno.EROFS, "Read-only")]
)
def test_a_failure_on_the_second_file_replaces_not_even_the_first(earlier, cli, monkeypatch, code, words):
    synced = []

    def fsync(descriptor):
        if synced:
            raise OSError(code, os.strerror(code))
        synced.append(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)
    done = cli("run", "plan.yaml", "--set", "gpu_count=8")
    assert (done.code, words in done.err) == (2, True)
    assert _files() == earlier


@pytest.mark.parametrize("mark", ["~$plan.xlsx", ".~lock.plan.xlsx#"])
def test_an_output_that_is_open_elsewhere(earlier, cli, write, mark):
    write(f"reports/{mark}", "")
    done = cli("run", "plan.yaml", "--set", "gpu_count=8")
    assert (done.code, "open in a spreadsheet program" in done.err) == (2, True)
    assert _files() == earlier | {mark: b""}


def test_a_users_work_is_kept_unless_forced(earlier, cli, write):
    write("reports/plan.html", "my notes")
    done = cli("run", "plan.yaml", "--set", "gpu_count=8")
    assert (done.code, "edited since" in done.err, "--force" in done.err) == (2, True, True)
    assert _files() == earlier | {"plan.html": b"my notes"}
    assert cli("run", "plan.yaml", "--force").code == 0
    assert _files() == earlier


def test_an_input_is_never_overwritten(earlier, cli):
    assert cli("run", "reports/plan.xlsx", "--force", "--set", "gpu_count=8").code == 0
    assert _files()["plan.xlsx"] == earlier["plan.xlsx"]
    assert "plan.results.xlsx" in _files()


@pytest.mark.parametrize(
    ("format", "stop"), [("csv", signal.SIGINT), ("parquet", signal.SIGINT), ("parquet", signal.SIGTERM)]
)
def test_an_interruption_leaves_no_partial_file(earlier, format, stop):
    process = _start_long_run(format)
    process.send_signal(stop)
    try:
        assert process.communicate(timeout=60)[1] == b"error: Interrupted. Earlier output is intact.\n"
    finally:
        process.kill()
    assert process.returncode == 130
    assert _files() == earlier


def test_a_later_run_clears_what_a_kill_left(earlier, cli, write):
    process = _start_long_run("csv")
    process.kill()
    process.communicate()
    assert _files()["plan.csv"] == earlier["plan.csv"]
    for path in Path("reports").glob(".*.partial"):
        os.utime(path, (0, 0))
    write("plan.yaml", SMALL)
    assert cli("run", "plan.yaml").code == 0
    assert _files() == earlier


def test_long_work_shows_progress_on_a_terminal(earlier):
    screen, terminal = pty.openpty()
    process = _start_long_run("csv", stderr=terminal)
    os.close(terminal)
    shown = b""
    while b"Writing csv: " not in shown:
        shown += os.read(screen, 100)
    process.kill()
    process.wait()
    os.close(screen)
    assert b"\n" not in shown


def test_runs_into_one_folder_at_once_all_stay_known(cli, write):
    calls = [
        ["run", write(f"plan{at % 2}.yaml", SMALL), "--set", f"gpu_count={at + 8}", "--format", "csv,json"]
        for at in range(4)
    ]
    processes = [subprocess.Popen([*COMMAND, *call], stdout=subprocess.DEVNULL) for call in calls]
    assert [process.wait() for process in processes] == [0] * 4
    assert [cli(*call).code for call in calls] == [0] * 4


def test_a_closed_pipe_is_no_crash(write):
    write("plan.yaml", "defaults: {parameters_b: 7}\ngrid: {tokens_b: {from: 1, to: 5000, step: 1}}")
    with subprocess.Popen(
        [*COMMAND, "run", "plan.yaml", "--json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert process.stderr.read() == b""
