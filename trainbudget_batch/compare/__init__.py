"""Diffs and limits, as plain values that know no format."""
