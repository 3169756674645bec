# The groups share the hyperparameters, and borrow from one another through them. Every number below is hypothetical.
borrowspec: 1
title: Baskets that borrow from one another

parameter: {name: p, description: Probability of response, benefit: higher, null_value: 0.1}

constants:
  size: 20
  cut: 0.95

groups:                         # each with the constants that differ there
  lung: {}
  colon: {}
  thyroid: {size: 10}

hyperparameters:
  mu: {normal: {mean: logit(0.2), sd: 2}}
  tau: {half_normal: {scale: 1}}

likelihood:
  binomial: {n: size}

prior:                          # of any one group, given the hyperparameters
  components:
    together: {role: historical, weight: 0.5, logit_normal: {mean: mu, sd: tau}}
    alone: {role: protective, logit_normal: {mean: logit(0.2), sd: 2.5}}

success:
  - P(p > 0.1) > cut

scenarios:                      # data name every group
  one_apart: {lung: {events: 8}, colon: {events: 0}, thyroid: {events: 4}}

design:
  truth:                        # the parameter for every group, or each group's own value
    - {p: 0.1}
    - {lung: 0.35, colon: 0.1, thyroid: 0.35}
