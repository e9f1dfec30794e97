import pytest
import yaml


@pytest.fixture
def plan(write):
    """Writes a scenario file from its parts."""
    return lambda name="p.yaml", **parts: write(name, yaml.safe_dump(parts, sort_keys=False))
