"""Accelerators, the catalog of facts, and energy."""
