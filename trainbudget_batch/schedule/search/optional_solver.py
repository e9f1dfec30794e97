"""OR-Tools has no wheel for some platforms. Without it, the greedy search stands alone."""

import importlib


def has_solver() -> bool:
    try:
        importlib.import_module("ortools")
    except ImportError:
        return False
    return True
