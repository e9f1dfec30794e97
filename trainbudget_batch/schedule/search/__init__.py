"""Places training runs on pools of GPUs. docs/scheduling.md gives the method and its limits."""

from .check import InvalidScheduleError
from .optional_solver import has_solver
from .plan import plan_schedule
from .values import Fix, Obstacle, Outage, Placement, Pool, Quota, Request, Resize, Schedule, StartedRun, Unscheduled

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
