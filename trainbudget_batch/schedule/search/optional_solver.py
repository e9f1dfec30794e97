"""OR-Tools has no wheel for some platforms. Without it, the greedy search stands alone."""

import importlib.util


def has_solver() -> bool:
    return importlib.util.find_spec("ortools") is not None
