borrowspec: 1
structure: EXNEX
description: >
  Each group is either exchangeable with the others, and then normal around their common mean, or stands alone with a
  normal prior of its own. The weight belongs to the exchangeable component. Means and sds are on the working scale:
  the logit of a probability, the log of a rate.
source: Neuenschwander, Wandel, Roychoudhury and Bailey, Pharmaceutical Statistics 15 (2016), 123
inputs:
  mean: {kind: prior, description: "The prior of the groups' common mean, on the working scale"}
  heterogeneity: {kind: prior, description: The prior of the sd between the groups, lower: 0}
  own_mean: The mean of a group that stands alone, on the working scale
  own_sd: {description: Its sd, above: 0}
  weight: {description: A group's prior probability of being exchangeable, default: 1/2, lower: 0, upper: 1}
  offset: {description: "What a group adds to the common mean, such as the logit of its target rate", default: 0}
hyperparameters:
  mu: {input: mean}
  tau: {input: heterogeneity}
priors:
  normal:
    components:
      exchangeable: {role: historical, weight: weight, normal: {mean: mu + offset, sd: tau}}
      alone: {role: protective, normal: {mean: own_mean, sd: own_sd}}
  binomial:
    components:
      exchangeable: {role: historical, weight: weight, logit_normal: {mean: mu + offset, sd: tau}}
      alone: {role: protective, logit_normal: {mean: own_mean, sd: own_sd}}
  poisson:
    components:
      exchangeable: {role: historical, weight: weight, log_normal: {mean: mu + offset, sd: tau}}
      alone: {role: protective, log_normal: {mean: own_mean, sd: own_sd}}
