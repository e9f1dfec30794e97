"""Compares the figures of two answers."""

import math

from pytest import approx

PARTS = ("fits", "totals", "breakdown", "spend", "teams", "quotas", "pools", "schedule", "subtotals", "options")
_IDENTITY = ("option", "by", "value", "name", "run", "team", "label", "month")
_NOT_FIGURES = ("where", "labels")


def close(figure):
    return figure if isinstance(figure, str | bool | None) else approx(figure, rel=1e-7, abs=1e-4)


def total(rows, name):
    return math.fsum(row.get(name) or 0 for row in rows)


def figures(answer, parts=PARTS):
    """Each figure of an answer by its path, in which a row is known by its names and not by its place."""
    return dict(pair for part in parts for pair in _flattened(part, answer.get(part)))


def _flattened(path, value):
    if isinstance(value, dict):
        for key, each in value.items():
            if key not in _NOT_FIGURES:
                yield from _flattened(f"{path}.{key}", each)
    elif isinstance(value, list):
        for at, row in enumerate(value):
            names = [str(row[key]) for key in _IDENTITY if key in row] if isinstance(row, dict) else []
            yield from _flattened(f"{path}[{'/'.join(names) or at}]", row)
    elif value is not None:
        yield path, value


def assert_same_figures(found, expected, parts=PARTS):
    found, expected = figures(found, parts), figures(expected, parts)
    assert len(expected) > 3
    differences = {
        path: (found.get(path), expected.get(path))
        for path in found | expected
        if found.get(path) != close(expected.get(path))
    }
    assert not differences, differences
