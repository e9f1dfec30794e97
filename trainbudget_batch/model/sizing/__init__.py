"""A model's shape and memory, and the layout and GPU count that hold it."""
