"""Works formulas out over a grid of typed values. No I/O."""
