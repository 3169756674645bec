"""A trial with several arms or with groups, again."""
