"""From files and Python objects to trials and data that have passed every check."""
