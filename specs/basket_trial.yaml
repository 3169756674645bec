# Three baskets under EXNEX. Each may stop for futility half way, and its data then go on informing the others.
#   borrowspec design basket_trial.yaml
#   borrowspec report basket_trial.yaml --data basket_trial.data.yaml
borrowspec: 1
title: A kinase inhibitor in three tumour types
description: >
  A phase 2 trial of one drug in three types of tumour that have the same mutation. The trial and all of its numbers
  are invented.

study:
  estimand: In each type of tumour, the probability of a confirmed response.
  why_borrow: The drug acts on the mutation, so a response in one type is some evidence of a response in another.
  comparability: >
    Illustrative, since the data are invented. The baskets are taken to share their sites, their dose and their
    definition of response. The standard of care differs, so each has its own null value.

parameter:
  name: p
  description: Probability of a confirmed response
  benefit: higher
  null_value: standard

constants:
  size: 16
  standard: 0.1                 # the response to the standard of care
  cut: 0.95

groups:
  lung: {}
  colon: {}
  thyroid: {size: 10, standard: 0.15}

likelihood:
  binomial: {n: size}

prior:
  rationale: A type is as likely as not to respond like the others. Alone, its prior is worth about one patient.
  structure:
    use: exnex
    with:
      mean: {normal: {mean: logit(0.2), sd: 2.3}, rationale: Worth about one patient.}
      heterogeneity: {half_normal: {scale: 1}, rationale: Allows the types to be alike or far apart.}
      own_mean: logit(0.2)
      own_sd: 2.5

success:
  - P(p > standard) > cut

looks:
  - fraction: 0.5               # of each group
    futility:
      - P(p > standard) < 0.2

scenarios:
  half_way: {look: 1, lung: {events: 3}, colon: {events: 0}, thyroid: {events: 1}}
  alike: {lung: {events: 6}, colon: {events: 4}, thyroid: {events: 4}}

design:
  truth:
    - {p: standard}
    - {lung: 0.35, colon: 0.1, thyroid: 0.4}
    - {lung: 0.35, colon: 0.35, thyroid: 0.4}
  metrics: [success, bias]
