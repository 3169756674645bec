# A continuous endpoint. The prior mixes a strong and a weak component, and the data move weight between them.
#   borrowspec analyze robust_mixture_normal.yaml
#   borrowspec report robust_mixture_normal.yaml
borrowspec: 1
title: Robust mixture for a fall in blood pressure
description: >
  A hypothetical trial that borrows an earlier estimate of 10 mmHg. Two commensurate links with fixed
  precisions are analysed beside the mixture.

study:
  estimand: The difference between treatment and control in the mean fall of systolic blood pressure.
  why_borrow: An earlier trial estimated the same effect more precisely than this one can.
  comparability: >
    Illustrative, since the trial is hypothetical. The earlier trial is taken to have measured the same endpoint at the
    same visit, in similar patients.
  excluded_sources: []

parameter:
  name: theta
  description: Fall in mean systolic blood pressure, treatment minus control
  unit: mmHg
  benefit: higher
  null_value: 9                 # the rule claims more than 9 mmHg, so type I error is read there

# A constant stays a symbol in the derivation. `sensitivity` and `--set w=0.5` vary it.
constants:
  w: 0.8

likelihood:
  normal: {se: 2}               # or the sd of one observation, and n

prior:
  components:
    strong:
      role: historical
      source: A hypothetical earlier trial
      weight: w
      normal: {mean: 10, variance: 1}     # sd and precision are accepted too
      rationale: The earlier trial measured the same endpoint at the same visit, in similar patients.
    weak:                       # no weight, so it takes the rest
      role: protective
      normal: {mean: 10, variance: 25}
      rationale: Five times the historical sd, to cover a shift in the population or in background treatment.

success:
  - P(theta > 9) > 0.9

probabilities:
  large_effect: theta > 12

# Hypothetical results. The real ones come later, from a file: --data FILE.
scenarios:
  concordant: {estimate: 10}
  moderate: {estimate: 13}
  severe: {estimate: 18}

# Other models for the same data. Each `prior` replaces the one above.
alternatives:
  tight_link:
    description: The current effect lies around the historical one with precision 1.
    prior: {normal: {mean: 10, variance: 1}, link: {precision: 1}}
  loose_link:
    description: The current effect lies around the historical one with precision 0.05.
    prior: {normal: {mean: 10, variance: 1}, link: {precision: 0.05}}

sensitivity:
  w: [0, 0.25, 0.5, 0.8, 1]

design:
  truth: {theta: [5, 7, 9, 11, 13]}
