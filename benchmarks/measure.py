"""Times whole processes in turns, so that a busy machine slows each side alike."""

import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]
# A child inherits its parent's peak memory, so a fresh, small process starts each one.
_LAUNCHER = """\
import os, sys, time
start = time.perf_counter()
child = os.posix_spawn(sys.executable, [sys.executable, *sys.argv[1:]], os.environ)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - start, usage.ru_maxrss, os.waitstatus_to_exitcode(status), file=sys.stderr)
"""
_PEAK_UNITS_PER_MB = 1e6 if sys.platform == "darwin" else 1e3


@dataclass(frozen=True)
class Measure:
    seconds: float
    megabytes: float
    printed: str


def _once(command: Command) -> Measure:
    done = subprocess.run([sys.executable, "-S", "-c", _LAUNCHER, *command], capture_output=True, text=True, check=True)
    seconds, peak, code = done.stderr.split()[-3:]
    # A plan that does not fit has been worked out in full all the same.
    if code not in ("0", "1") or "Traceback" in done.stderr:
        raise RuntimeError(f"python {' '.join(map(str, command))} failed:\n{done.stderr}")
    return Measure(float(seconds), int(peak) / _PEAK_UNITS_PER_MB, done.stdout)


def in_turns(commands: Sequence[Command], rounds: int) -> list[Measure]:
    """Of each command, which is what follows `python`: the median time and the largest peak."""
    turns = [[_once(command) for command in commands] for _ in range(rounds)]
    return [
        Measure(statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs), runs[-1].printed)
        for runs in zip(*turns, strict=True)
    ]
