"""The design of a trial with several arms or with groups, again."""
