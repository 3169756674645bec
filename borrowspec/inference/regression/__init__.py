"""A likelihood with covariates, whose coefficients are integrated out."""
