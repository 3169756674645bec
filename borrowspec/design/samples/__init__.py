"""Designs whose normal observations have an unknown sd, so that an arm's outcome is a sample mean and a sample sd."""
