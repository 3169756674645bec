"""Outcomes that are counts, in any number of groups: sums over every combination of them."""
