"""Proportional hazards: the likelihood of a log hazard ratio, with the baseline integrated out or left out."""
