"""Finds where a verdict changes, as a constant or the data vary, without stepping over a narrow window."""
