"""Operating characteristics, boundaries and tipping points, again."""
