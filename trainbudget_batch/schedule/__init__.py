"""When and where each run of a plan goes."""
