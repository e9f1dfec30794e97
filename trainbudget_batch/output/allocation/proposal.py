"""What a computing centre's form asks beside the hours."""

import math

from trainbudget_batch.ledger.option import Option
from trainbudget_batch.model.display import counted, listed, show
from trainbudget_batch.model.money import storage
from trainbudget_batch.model.time.months import DAYS_PER_MONTH
from trainbudget_batch.model.time.walltime import JOB_COUNT
from trainbudget_batch.results.batch import Results

_GB_PER_TB = 1_000


def node_hours_apart(plan: Option) -> str | None:
    """None unless several accelerators have them. A node-hour of one is not worth one of another."""
    rows = plan.accelerators.drop_nulls("node_hours")
    hours = [(gpu, each) for gpu, each in rows.select("gpu", "node_hours").rows() if each]
    if len(hours) < 2:
        return None
    units = [" node-hours", *[""] * (len(hours) - 1)]
    return listed(
        [f"{show(each)}{unit} of {gpu or 'no named GPU'}" for (gpu, each), unit in zip(hours, units, strict=True)]
    )


def other_needs(results: Results, plan: Option) -> list[str]:
    sentences = []
    if not plan.has_pools and results.program.applies(storage.STORAGE_GB):
        rows = results.rows(plan.ledger.lines["position"], [storage.STORAGE_GB, storage.STORAGE_MONTHS]).drop_nulls()
        terabytes = rows[storage.STORAGE_GB.name] / _GB_PER_TB
        hours = math.fsum(terabytes * rows[storage.STORAGE_MONTHS.name]) * 24 * DAYS_PER_MONTH
        sentences.append(f"Storage: {show(math.fsum(terabytes))} TB, and {show(hours)} TB-hours.")
    if jobs := plan.sums.get(JOB_COUNT.name):
        sentences.append(f"Within the wall time, the runs are {counted(jobs, 'job')}.")
    return sentences
