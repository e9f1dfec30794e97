"""Made-up Slurm jobs, written in each form that sacct prints."""

import datetime
import json
from dataclasses import dataclass

COLUMNS = ("JobID", "JobName", "Account", "State", "Elapsed", "Start", "End", "AllocTRES")
HEADER = "|".join(COLUMNS)
FIRST = datetime.datetime(2027, 1, 4, tzinfo=datetime.UTC)
_WIDTHS = {
    "JobID": 14,
    "JobName": 24,
    "Account": 16,
    "State": 18,
    "Elapsed": 12,
    "Start": 19,
    "End": 19,
    "AllocTRES": 90,
}


@dataclass(frozen=True)
class Job:
    id: str
    name: str
    gpus: int
    seconds: int
    start: int = 0
    """Seconds from FIRST."""
    account: str = "core"
    state: str = "COMPLETED"

    def values(self, epoch=False):
        days, rest = divmod(self.seconds, 86_400)
        elapsed = f"{days}-" * bool(days) + f"{rest // 3_600:02}:{rest // 60 % 60:02}:{rest % 60:02}"
        moments = [FIRST + datetime.timedelta(seconds=at) for at in (self.start, self.start + self.seconds)]
        times = [f"{each.timestamp():.0f}" if epoch else f"{each:%Y-%m-%dT%H:%M:%S}" for each in moments]
        gpus = f"gres/gpu:h100={self.gpus},gres/gpu={self.gpus},gres/gpumem=80G," * bool(self.gpus)
        held = f"billing=9,cpu=8,{gpus}mem=1.50T,node=1"
        return dict(zip(COLUMNS, (self.id, self.name, self.account, self.state, elapsed, *times, held), strict=True))


def _with_steps(jobs, epoch=False):
    for job in jobs:
        yield job.values(epoch)
        yield job.values(epoch) | {"JobID": f"{job.id}.batch", "JobName": "batch"}


def parsable(jobs, columns=COLUMNS, end="", epoch=False):
    rows = [columns, *([row[name] for name in columns] for row in _with_steps(jobs, epoch))]
    return "".join("|".join(row) + end + "\n" for row in rows)


def fixed_width(jobs, columns=COLUMNS, **widths):
    """sacct pads by bytes, and ends a value that is too long with +."""
    widths = _WIDTHS | widths

    def cell(name, text):
        data = text.encode()
        data = data if len(data) <= widths[name] else data[: widths[name] - 1] + b"+"
        return (data.ljust if name == "JobID" else data.rjust)(widths[name]).decode() + " "

    rows = [{name: name for name in columns}, {name: "-" * widths[name] for name in columns}, *_with_steps(jobs)]
    return "".join("".join(cell(name, row[name]) for name in columns) + "\n" for row in rows)


def as_json(jobs, is_old=False, zone_hours=0):
    def number(value):
        return value if is_old else {"set": value is not None, "infinite": False, "number": value or 0}

    def record(at, job):
        groups = {}
        for group, index, sign in (("array", "task_id", "_"), ("het", "job_offset", "+")):
            leader, is_part, part = job.id.partition(sign)
            groups[group] = {"job_id": int(leader) if is_part else 0, index: number(int(part) if is_part else None)}
        gpus = [{"type": "gres", "name": name, "count": job.gpus} for name in ("gpu", "gpu:h100")] * bool(job.gpus)
        held = [{"type": "cpu", "name": None, "count": 8}, {"type": "energy", "name": "", "count": -2}, *gpus]
        state, start = job.state.split()[0], int(FIRST.timestamp()) + job.start - 3_600 * zone_hours
        return {
            "job_id": int(job.id) if job.id.isdigit() else 10**7 + at,
            **groups,
            "name": job.name,
            "account": job.account,
            "state": {"current": state if is_old else [state]},
            "time": {"elapsed": number(job.seconds), "start": number(start)},
            "steps": [{"step": {"id": "batch"}, "tres": {"allocated": held}}],
            "tres": {"allocated": [*held, {"type": "gres", "name": "gpumem", "count": 81_920}]},
        }

    parts = {"meta": {"Slurm": {"release": "21.08.8"}}, "errors": [], "jobs": list(map(record, range(len(jobs)), jobs))}
    return json.dumps(parts if is_old else dict(reversed(parts.items())), indent=1)
