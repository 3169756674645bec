borrowspec: 1
structure: EXNEX with two exchangeable components
description: >
  Each group belongs to one of two clusters, each with a mean and an sd of its own, or stands alone with the weight
  that remains. Means and sds are on the working scale: the logit of a probability, the log of a rate.
source: Neuenschwander, Wandel, Roychoudhury and Bailey, Pharmaceutical Statistics 15 (2016), 123
inputs:
  mean_1: {kind: prior, description: "The prior of the first cluster's mean, on the working scale"}
  mean_2: {kind: prior, description: The same for the second cluster}
  heterogeneity_1: {kind: prior, description: The prior of the sd within the first cluster, lower: 0}
  heterogeneity_2: {kind: prior, description: The same for the second cluster, lower: 0}
  own_mean: The mean of a group that stands alone, on the working scale
  own_sd: {description: Its sd, above: 0}
  weight_1: {description: A group's prior probability of the first cluster, default: 1/4, lower: 0, upper: 1}
  weight_2: {description: The same for the second cluster, default: 1/4, lower: 0, upper: 1 - weight_1}
hyperparameters:
  mu_1: {input: mean_1}
  tau_1: {input: heterogeneity_1}
  mu_2: {input: mean_2}
  tau_2: {input: heterogeneity_2}
priors:
  normal:
    components:
      first: {role: historical, weight: weight_1, normal: {mean: mu_1, sd: tau_1}}
      second: {role: historical, weight: weight_2, normal: {mean: mu_2, sd: tau_2}}
      alone: {role: protective, normal: {mean: own_mean, sd: own_sd}}
  binomial:
    components:
      first: {role: historical, weight: weight_1, logit_normal: {mean: mu_1, sd: tau_1}}
      second: {role: historical, weight: weight_2, logit_normal: {mean: mu_2, sd: tau_2}}
      alone: {role: protective, logit_normal: {mean: own_mean, sd: own_sd}}
  poisson:
    components:
      first: {role: historical, weight: weight_1, log_normal: {mean: mu_1, sd: tau_1}}
      second: {role: historical, weight: weight_2, log_normal: {mean: mu_2, sd: tau_2}}
      alone: {role: protective, log_normal: {mean: own_mean, sd: own_sd}}
