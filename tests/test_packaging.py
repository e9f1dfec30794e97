import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support.pages import serving
from tests.support.programs import ROOT

pytestmark = pytest.mark.slow


def test_a_wheel_holds_all_that_a_run_needs(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall("site [1]")
    assert sorted(path.name.partition("-")[0] for path in Path("site [1]").iterdir()) == ["trainbudget_batch"] * 2
    script = "import trainbudget_batch as tb; tb.run(tb.init('a.yaml')).write_all(); print(tb.__file__)"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site [1]")}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    assert "site [1]" in done.stdout
    assert Path("site [1]/trainbudget_batch/py.typed").exists()
    assert sorted(path.name for path in Path("reports").glob("a.*")) == ["a.html", "a.xlsx"]
    with serving("a.yaml", env=environment) as server:
        assert server.headlines("price_per_gpu_hour*=2")["total_cost"] == 2 * server.headlines()["total_cost"]
