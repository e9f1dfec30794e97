"""How many jobs a computing centre's limit on wall time cuts a run into, and how long they wait in its queue."""

from trainbudget_batch.formula.tree import Const, Node, Term, ceil, first_of, floor, given, larger, missing, when
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Topic
from trainbudget_batch.model.gpus.hardware import GPU_COUNT, from_centre
from trainbudget_batch.model.speed.compute import HOURS_PER_DAY
from trainbudget_batch.model.time.lost_time import BUSY_DAYS, DAYS_IN_QUEUE, ELAPSED_DAYS
from trainbudget_batch.model.work.workload import HAS_MODEL, RUNS

MAX_WALLTIME_HOURS = Topic.TIME.number(
    "max_walltime_hours",
    "A job may last this long at most. It is the centre's limit if blank.",
    low=0.01,
    high=87_600,
    naming="jobs of {} hours",
    aliases="max wall time|walltime limit",
)
MAX_WALLTIME_HOURS.used_as(first_of(MAX_WALLTIME_HOURS.typed, from_centre("max_walltime_hours")))
QUEUE_WAIT_HOURS = Topic.TIME.number(
    "queue_wait_hours",
    "Each job of a run waits this long first. The wait moves dates, and costs nothing.",
    high=8_760,
    naming="queue {} hours",
    aliases="queue time|queue wait time",
)
RUNNING_DAYS = when(given(QUEUE_WAIT_HOURS), BUSY_DAYS, ELAPSED_DAYS)
"""The days for which one run holds its GPUs, and so is billed."""


def _jobs_for(days: Node) -> Node:
    return larger(1, ceil(HOURS_PER_DAY * days / MAX_WALLTIME_HOURS))


JOB_COUNT = Topic.TIME.result(
    "job_count",
    "The row's runs are cut into this many jobs that fit the wall time. Contingency is not counted.",
    RUNS * _jobs_for(RUNNING_DAYS),
    label="Jobs to submit",
    display=Display.WHOLE,
    summed="any",
)
QUEUE_DAYS = Topic.TIME.result(
    "queue_days",
    "One run waits this long in all, before its jobs.",
    when(given(BUSY_DAYS), QUEUE_WAIT_HOURS * first_of(_jobs_for(BUSY_DAYS), 1) / HOURS_PER_DAY),
    label="Days in the queue",
)
DAYS_IN_QUEUE.define(QUEUE_DAYS)
RUNNING_SHARE = first_of(when(QUEUE_DAYS > 0, BUSY_DAYS / ELAPSED_DAYS), 1)


def running_hours_within(days: Term) -> Node:
    """The most hours that a run can work in so many days, between its waits."""
    hours, wait = Const(HOURS_PER_DAY) * days, QUEUE_WAIT_HOURS
    full_jobs = floor(hours / (MAX_WALLTIME_HOURS + wait))
    left = first_of(larger(full_jobs * MAX_WALLTIME_HOURS, hours - (full_jobs + 1) * wait), hours - wait)
    return when(given(wait), when(left > 0, left), hours)


_HAS_NO_DAYS = HAS_MODEL & missing(GPU_COUNT)
RULES = tuple(
    each.has_no_effect(_HAS_NO_DAYS, without=GPU_COUNT.name) for each in (MAX_WALLTIME_HOURS, QUEUE_WAIT_HOURS)
)
