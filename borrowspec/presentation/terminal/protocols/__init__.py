"""What the commands print for a trial with several arms or with groups."""
