# A mixture on the treatment effect of a two-arm trial with a binary endpoint, by the exact binomial likelihood.
borrowspec: 1
title: Robust mixture on a log odds ratio
description: >
  A hypothetical trial with 80 patients in each arm, which borrows an earlier odds ratio of about 1.8. The normal
  approximation to the likelihood is analysed beside the exact one.

study:
  estimand: The odds ratio of response, treatment against control.
  why_borrow: Eighty patients in each arm give little power alone, and an earlier trial estimated the same odds ratio.
  comparability: >
    Illustrative, since the data are invented. The earlier trial is taken to have had the same comparator and
    definition of response.
  excluded_sources: []

parameter:
  name: beta
  description: Log odds ratio of response, treatment against control
  benefit: higher

derived:
  odds_ratio: exp(beta)

likelihood:
  logistic:
    treatment: {n: 80}
    control: {n: 80}
    intercept:                  # the control arm's log odds
      normal: {mean: 0, sd: 5}
      rationale: Wide, so that nothing is borrowed about the control arm.

prior:
  components:
    historical:
      role: historical
      source: Invented for this example
      weight: 0.7
      normal: {mean: 0.6, sd: 0.25}
      rationale: The earlier trial had the same comparator and definition of response.
    protective:
      role: protective
      normal: {mean: 0, sd: 2}
      rationale: Centred on no effect, and about as informative as four patients.

success:
  - P(odds_ratio > 1) > 0.975

scenarios:
  agreement: {treatment: {events: 40}, control: {events: 28}}
  conflict: {treatment: {events: 19}, control: {events: 31}}

alternatives:
  normal_approximation:
    description: The sample log odds ratio with its Wald standard error. It has no value if a cell is empty.
    likelihood:
      logistic:
        treatment: {n: 80}
        control: {n: 80}
        approximation: normal
