"""Places training runs on pools of GPUs. steps.py is the way in, and docs/scheduling.md gives the method."""

import importlib.util


def has_solver() -> bool:
    """OR-Tools has no wheel for some platforms. Without it, the steps that need it are skipped."""
    return importlib.util.find_spec("ortools") is not None
