"""How many jobs a computing centre's limit on wall time cuts a run into."""

from trainbudget_batch.formula.tree import ceil, larger, missing
from trainbudget_batch.model import units
from trainbudget_batch.model.display import Display
from trainbudget_batch.model.fields import Number, Result, Topic
from trainbudget_batch.model.gpus.hardware import GPU_COUNT
from trainbudget_batch.model.rules import no_effect
from trainbudget_batch.model.speed.compute import HOURS_PER_DAY
from trainbudget_batch.model.time.lost_time import ELAPSED_DAYS
from trainbudget_batch.model.work.workload import HAS_MODEL, RUNS

MAX_WALLTIME_HOURS = Number(
    "max_walltime_hours",
    label="Max walltime",
    topic=Topic.TIME,
    meaning="The longest job that the centre allows.",
    low=0.01,
    high=87_600,
    quantity=units.HOURS,
    naming="jobs of {} hours",
    headers="max wall time|walltime limit",
)
JOB_COUNT = Result(
    "job_count",
    label="Jobs to submit",
    topic=Topic.TIME,
    formula=RUNS * larger(1, ceil(HOURS_PER_DAY * ELAPSED_DAYS / MAX_WALLTIME_HOURS)),
    meaning="Of all runs, each cut into jobs that fit the wall time. Contingency is not counted.",
    display=Display.WHOLE,
    summed="any",
)

RULES = (no_effect(MAX_WALLTIME_HOURS, HAS_MODEL & missing(GPU_COUNT), GPU_COUNT.name),)
