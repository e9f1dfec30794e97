"""From a file's bytes to typed values, each with its place."""
