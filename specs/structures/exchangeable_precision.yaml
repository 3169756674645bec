borrowspec: 1
structure: Exchangeable groups, by their precision
description: >
  Every group is normal around one mean on the working scale: the logit of a probability, the log of a rate. The spread
  is a precision, one over a variance, so a larger value borrows more.
source: Thall, Wathen, Bekele, Champlin, Baker and Benjamin, Statistics in Medicine 22 (2003), 763
inputs:
  mean: {kind: prior, description: "The prior of the groups' common mean, on the working scale"}
  precision: {kind: prior, description: The prior of the precision between the groups, lower: 0}
hyperparameters:
  mu: {input: mean}
  tau: {input: precision}
priors:
  normal:
    role: historical
    normal: {mean: mu, precision: tau}
  binomial:
    role: historical
    logit_normal: {mean: mu, precision: tau}
  poisson:
    role: historical
    log_normal: {mean: mu, precision: tau}
