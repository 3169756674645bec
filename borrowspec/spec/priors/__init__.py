"""Resolves a prior as it is typed: distributions, structures, historical studies and RBesT's files."""
