# The least that a trial with looks needs. Every number is hypothetical; put in your own.
#   borrowspec design one_arm_looks.yaml
borrowspec: 1
title: One arm that may stop early

study:
  estimand: The probability of a response to the treatment.

parameter: {name: p, description: Probability of response, benefit: higher, null_value: 0.2}

constants:
  cut: 0.95

likelihood:
  binomial: {n: 40}

prior:
  role: protective
  beta: {a: 0.5, b: 0.5}
  rationale: Jeffreys's prior, which borrows nothing.

success:                        # the final analysis, at the planned size
  - P(p > 0.2) > cut

looks:                          # each has `size`, the total so far, or `fraction`
  - size: [10, 20]              # one rule at two looks
    futility: [predictive_success < 0.05]
  - fraction: 75%
    success: [P(p > 0.2) > 0.995]
    futility: [predictive_success < 0.1]

scenarios:                      # data with `look` get go, stop or continue
  second_look: {look: 2, events: 6, n: 20}
  at_the_end: {events: 14}

design:
  truth: {p: [0.2, 0.3, 0.4]}
  # binding_futility: true      # lets the type I error count on the stops for futility
  solve:
    threshold: {vary: cut, within: [0.8, 0.99], type_1_error: 0.05, truth: {p: 0.2}}
