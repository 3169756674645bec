"""The meta-analytic-predictive prior, and the posterior of each study."""
