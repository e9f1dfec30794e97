"""The fit of the peak memory model."""
