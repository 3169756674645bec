"""A meta-analysis with covariates or strata, as nested integrals: over the sds, the coefficients and each effect."""
