"""Seeded input files for the benchmarks."""

import datetime
import random
from pathlib import Path

import openpyxl

_GRID = """\
grid:
  parameters_b: {{from: 1, to: {sizes}, step: 1}}
  tokens_b: {{from: 100, to: 10000, step: 100}}
  gpu_count: {{from: 32, to: 3200, step: 32}}
  mfu_percent: {{from: 26, to: 50, step: 1}}
  hardware:
    - {{gpu: A100, price_per_gpu_hour: 1.79}}
    - {{gpu: H100, price_per_gpu_hour: 3.29}}
    - {{gpu: H200, price_per_gpu_hour: 3.99}}
    - {{gpu: B200, price_per_gpu_hour: 5.99}}
"""

UNKIND_GRID = """\
defaults: {gpu: H100, price_per_gpu_hour: 3.29}
grid:
  parameters_b: {from: 1, to: 100, step: 1}
  tokens_b: {from: 100, to: 10000, step: 100}
  gpu_count: {from: 32, to: 3200, step: 32}
  mfu_percent: {from: 20.3, to: 50, step: 0.3}
"""


def scenarios(count: int) -> list[dict[str, str | float]]:
    rng = random.Random(count)
    return [
        {
            "name": f"run {at}",
            "parameters_b": round(rng.uniform(1, 70), 1),
            "tokens_b": rng.randrange(20, 5_000),
            "gpu": rng.choice(["A100", "H100", "H200", "B200"]),
            "gpu_count": 8 * rng.randrange(4, 256),
            "mfu_percent": rng.randrange(20, 55),
            "price_per_gpu_hour": round(rng.uniform(1, 6), 2),
            "deadline_days": rng.choice([14, 30, 90]),
            "power_w": rng.choice([400, 600, 700]),
            "pue": rng.choice([1.1, 1.2, 1.4]),
        }
        for at in range(count)
    ]


def workbook(path: Path, count: int) -> Path:
    rows = scenarios(count)
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Scenarios")
    for row in (list(rows[0]), *(list(row.values()) for row in rows)):
        sheet.append(row)
    book.save(path)
    return path


def listed(path: Path, count: int, default_price: float | None = None) -> Path:
    """With a default price, no scenario has one of its own."""
    lines = [f"kind: plan\ndefaults: {{price_per_gpu_hour: {default_price}}}"] if default_price else []
    lines.append("scenarios:")
    for row in scenarios(count):
        own = (
            f"{field}: {value}" for field, value in row.items() if not (default_price and field == "price_per_gpu_hour")
        )
        lines.append(f"  - {{{', '.join(own)}}}")
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def dated_plan(path: Path, count: int) -> Path:
    """A year of lines with fixed dates, on a commitment that they overflow about half of the time."""
    rng = random.Random(count)
    pool = f"name: main, gpu: H100, gpu_count: {2 * count}, term_months: 12, price_per_gpu_hour: 2"
    lines = [f"kind: plan\nstart_date: 2027-01-01\npools: [{{{pool}, overflow_price_per_gpu_hour: 4}}]\nscenarios:"]
    for at in range(count):
        first, days = rng.randrange(330), rng.randrange(3, 35)
        size = f"gpu_count: {8 * rng.randrange(1, 9)}, duration_days: {days}"
        lines.append(f"  - {{name: line {at}, {size}, earliest_day: {first}, deadline_days: {first + days}}}")
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def year_to_commit(path: Path, count: int, most_slack_days: int) -> Path:
    """A year of lines with contingency, on a pool whose size is auto. With slack, the runs can move."""
    rng = random.Random(count)
    pool = "name: main, gpu: H100, gpu_count: auto, gpus_per_node: 8, term_months: 12, price_per_gpu_hour: 2"
    lines = [f"start_date: 2027-01-01\npools: [{{{pool}, overflow_price_per_gpu_hour: 4}}]"]
    lines.append("kind: plan\ndefaults: {contingency_percent: 10}\nscenarios:")
    for at in range(count):
        first, days, slack = rng.randrange(320), rng.randrange(3, 35), rng.randint(0, most_slack_days)
        size = f"gpu_count: {2 ** rng.randrange(3, 9)}, duration_days: {days}"
        lines.append(f"  - {{name: line {at}, {size}, earliest_day: {first}, deadline_days: {first + days + slack}}}")
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def grid(path: Path, millions: int) -> Path:
    path.write_text(_GRID.format(sizes=millions), encoding="utf-8")
    return path


def usage(folder: Path, jobs: int) -> tuple[Path, Path]:
    """A plan of 200 scenarios, and sacct's export of a quarter in which every job has a name of its own."""
    rng, plan, export = random.Random(jobs), folder / "plan.yaml", folder / "sacct.txt"
    rows = (
        f"- {{name: run {at}, team: team-{at % 20}, jobs: 'run{at}-*', fixed_gpu_hours: 1000000}}" for at in range(200)
    )
    plan.write_text("\n".join(rows) + "\n", encoding="utf-8")
    with export.open("w", encoding="utf-8") as file:
        file.write("JobID|JobName|Account|State|Elapsed|Start|End|AllocTRES\n")
        for job in range(1, jobs + 1):
            seconds, gpus = int(rng.expovariate(1 / 20_000)), rng.choice([1, 1, 2, 4, 8, 64])
            start = datetime.datetime(2027, 1, 1) + datetime.timedelta(seconds=job * 90 * 86_400 // jobs)
            end = start + datetime.timedelta(seconds=seconds)
            elapsed = f"{seconds // 86_400}-{seconds // 3_600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
            state = rng.choice(["COMPLETED"] * 7 + ["FAILED", "TIMEOUT", "CANCELLED by 1001"])
            held = (
                f"billing={gpus * 136},cpu={gpus * 8},gres/gpu:h100={gpus},gres/gpu={gpus},mem={rng.randrange(1, 999)}G"
            )
            file.write(
                f"{job}|run{rng.randrange(250)}-trial-{job}|team-{rng.randrange(25)}|{state}|{elapsed.removeprefix('0-')}|"
                f"{start.isoformat()}|{end.isoformat()}|{held},node={-(-gpus // 8)}\n"
            )
    return plan, export
