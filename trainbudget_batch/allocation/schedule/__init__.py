"""Places training runs on pools of GPUs. docs/scheduling.md gives the method and its limits."""

from .check import InvalidScheduleError
from .plan import plan_schedule
from .values import Fix, Placement, Pool, Request, Resize, Schedule, Unscheduled

__all__ = [
    "Fix",
    "InvalidScheduleError",
    "Placement",
    "Pool",
    "Request",
    "Resize",
    "Schedule",
    "Unscheduled",
    "plan_schedule",
]
