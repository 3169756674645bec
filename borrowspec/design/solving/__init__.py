"""Solves for a sample size that gives a power, or for a threshold or weight that holds the type I error."""
