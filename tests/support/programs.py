import os
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "scenarios"
COMMAND = [sys.executable, "-m", "trainbudget_batch"]


def require(program):
    """A missing program skips the test visibly, except in CI."""
    found = shutil.which(program)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    return found
