"""A meta-analysis with covariates or strata."""
