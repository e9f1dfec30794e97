"""A small expression tree, and its renderings as polars, Excel and words. Knows nothing of GPUs."""
