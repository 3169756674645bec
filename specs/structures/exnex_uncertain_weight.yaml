borrowspec: 1
structure: EXNEX with an uncertain weight
description: >
  Each group is either exchangeable with the others or stands alone. The weight of the exchangeable component has a
  prior, and all groups share it, so each one that fits in makes it likelier that the next does. Means and sds are on
  the working scale.
source: The model of Neuenschwander, Wandel, Roychoudhury and Bailey, Pharmaceutical Statistics 15 (2016), 123, with a prior on its weight
inputs:
  mean: {kind: prior, description: "The prior of the groups' common mean, on the working scale"}
  heterogeneity: {kind: prior, description: The prior of the sd between the groups, lower: 0}
  own_mean: The mean of a group that stands alone, on the working scale
  own_sd: {description: Its sd, above: 0}
  weight:
    kind: prior
    description: The prior of the probability of being exchangeable
    default: {beta: {a: 1, b: 1}}
    lower: 0
    upper: 1
  offset: {description: "What a group adds to the common mean, such as the logit of its target rate", default: 0}
hyperparameters:
  mu: {input: mean}
  tau: {input: heterogeneity}
  w: {input: weight}
priors:
  normal:
    components:
      exchangeable: {role: historical, weight: w, normal: {mean: mu + offset, sd: tau}}
      alone: {role: protective, normal: {mean: own_mean, sd: own_sd}}
  binomial:
    components:
      exchangeable: {role: historical, weight: w, logit_normal: {mean: mu + offset, sd: tau}}
      alone: {role: protective, logit_normal: {mean: own_mean, sd: own_sd}}
  poisson:
    components:
      exchangeable: {role: historical, weight: w, log_normal: {mean: mu + offset, sd: tau}}
      alone: {role: protective, log_normal: {mean: own_mean, sd: own_sd}}
