"""Outcomes that are normal estimates: roots for the boundary, and integrals for the means."""
