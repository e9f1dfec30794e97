"""Prints the table of docs/speed.md. The exit code is 1 if a target is missed."""

import argparse
import compileall
import math
import tempfile
from pathlib import Path

import trainbudget_batch
from benchmarks.jobs import JOBS, Outcome


def _line(outcome: Outcome) -> str:
    def in_words(ratio: float) -> str:
        return f"{1 / ratio:.1f} × as fast" if outcome.most_ratio < 1 else f"{ratio:.1f} × the time"

    bounds = f", under {outcome.most_megabytes:,.0f} MB" if math.isfinite(outcome.most_megabytes) else ""
    bounds += f", under {outcome.most_seconds:g} s" if math.isfinite(outcome.most_seconds) else ""
    sides = (f"{each.seconds:.2f} s, {each.megabytes:,.0f} MB" for each in (outcome.ours, outcome.theirs))
    result = in_words(outcome.ratio) + ("" if outcome.holds else " (missed)")
    return f"| {' | '.join([outcome.job, outcome.baseline, *sides, result, in_words(outcome.most_ratio) + bounds])} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"of {', '.join(JOBS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each long job; short ones get more")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"There is no job {min(unknown)}. Choose from {', '.join(JOBS)}.")
    # pip does this for an installed package, as it did for the baselines' libraries.
    compileall.compile_dir(Path(trainbudget_batch.__file__).parent, quiet=1)
    print("| Job | Baseline | trainbudget | Its baseline | Ratio | Target |\n| --- | --- | --- | --- | --- | --- |")
    all_hold = True
    for name in options.jobs or JOBS:
        with tempfile.TemporaryDirectory() as folder:
            for outcome in JOBS[name](Path(folder), options.rounds):
                print(_line(outcome), flush=True)
                all_hold &= outcome.holds
    return int(not all_hold)


raise SystemExit(main())
