"""A design with looks: the trials that are still running, carried forward under each truth."""
