"""Days, months and deadlines."""
