"""The results of a trial with several arms or with groups."""
