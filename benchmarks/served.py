"""Times the answers of `trainbudget serve`, in turns with `trainbudget run`."""

import re
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from benchmarks.measure import Measure, in_turns


def edits_and_runs(file: Path, edits: Sequence[str], folder: Path) -> tuple[Measure, Measure]:
    """The medians of an edit's page and of a run with that edit. Each edit is new to the server."""
    command, answers, runs = ("-m", "trainbudget_batch"), [], []
    with subprocess.Popen(
        [sys.executable, *command, "serve", file], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        try:
            assert server.stdout
            address = server.stdout.readline().decode().strip()
            for edit in edits:
                start = time.perf_counter()
                page = build_opener(ProxyHandler({})).open(f"{address}&{edit}").read().decode()
                answers.append(time.perf_counter() - start)
                runs += in_turns([(*command, "run", file, "--set", edit, "-o", folder)], 1)
                if _total(page) != _total((folder / f"{file.stem}.html").read_text(encoding="utf-8")):
                    raise RuntimeError("The two sides give different figures.")
            peak = re.findall(r"VmHWM:\s*(\d+)", _status(server.pid))
        finally:
            server.terminate()
    run = Measure(statistics.median(each.seconds for each in runs), max(each.megabytes for each in runs), "")
    return Measure(statistics.median(answers), int(peak[0]) / 1e3 if peak else 0, ""), run


def _total(page: str) -> str:
    return str(re.findall(r'data-field="total_cost"[^>]*data-value="([^"]+)"', page)[0])


def _status(process: int) -> str:
    """Only Linux tells a running process's peak memory."""
    status = Path(f"/proc/{process}/status")
    return status.read_text() if status.exists() else ""
