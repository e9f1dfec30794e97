"""`trainbudget serve`: the report, with each edit answered by the engine."""
