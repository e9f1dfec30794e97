import pytest


def close_to(expected, rel):
    """A mapping whose numbers are approximate, and whose nulls, flags and texts are exact."""
    return {
        key: pytest.approx(value, rel=rel) if type(value) in (int, float) else value for key, value in expected.items()
    }
