"""Places training runs on pools of GPUs. docs/scheduling.md gives the method and its limits."""

from trainbudget_batch.schedule.pool import Outage, Pool

from .check import InvalidScheduleError
from .plan import plan_schedule
from .search import has_solver
from .values import Fix, Obstacle, Placement, Quota, Request, Resize, Schedule, StartedRun, Unscheduled

__all__ = [
    "Fix",
    "InvalidScheduleError",
    "Obstacle",
    "Outage",
    "Placement",
    "Pool",
    "Quota",
    "Request",
    "Resize",
    "Schedule",
    "StartedRun",
    "Unscheduled",
    "has_solver",
    "plan_schedule",
]
