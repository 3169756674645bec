borrowspec: 1
structure: Exchangeable groups
description: >
  Every group is normal around one mean on the working scale: the logit of a probability, the log of a rate. The spread
  is an sd. With the logit of its own target rate as each group's offset, it is the distances from the targets that
  are exchangeable.
source: Berry, Broglio, Groshen and Berry, Clinical Trials 10 (2013), 720
inputs:
  mean: {kind: prior, description: "The prior of the groups' common mean, on the working scale"}
  heterogeneity: {kind: prior, description: The prior of the sd between the groups, lower: 0}
  offset: {description: "What a group adds to the common mean, such as the logit of its target rate", default: 0}
hyperparameters:
  mu: {input: mean}
  tau: {input: heterogeneity}
priors:
  normal:
    role: historical
    normal: {mean: mu + offset, sd: tau}
  binomial:
    role: historical
    logit_normal: {mean: mu + offset, sd: tau}
  poisson:
    role: historical
    log_normal: {mean: mu + offset, sd: tau}
