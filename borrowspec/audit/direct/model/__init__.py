"""The graph's priors, likelihoods and posteriors, by direct integration."""
