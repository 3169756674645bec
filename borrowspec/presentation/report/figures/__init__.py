"""The figures of a report. Each function returns a matplotlib Figure, or None if there is nothing to draw."""
