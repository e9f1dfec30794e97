"""The library. The command line is a thin layer over it."""
