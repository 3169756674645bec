"""A simulated design again: other trials, drawn in another way, and judged on a plain grid of cells."""
