"""The analysis of a trial with several arms or with groups."""
