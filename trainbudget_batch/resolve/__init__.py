"""Turns the cells that were read into checked scenarios: overrides, defaults, history and rules."""
