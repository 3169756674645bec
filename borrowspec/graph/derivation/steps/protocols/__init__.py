"""The steps of a trial with several arms or with groups."""
