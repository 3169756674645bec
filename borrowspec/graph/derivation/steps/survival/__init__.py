"""The steps of proportional hazards, which lead to a likelihood of the log hazard ratio alone."""
