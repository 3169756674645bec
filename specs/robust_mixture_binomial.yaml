# A response rate in one arm. It also shows how a precise or heavily weighted history can outvote a small trial.
borrowspec: 1
title: Robust mixture for a response rate
description: >
  A hypothetical single-arm trial of 20 patients. Earlier work suggests a response rate of 40%, with as much
  information as 100 patients.

study:
  estimand: The probability of a response at week 12.
  why_borrow: Twenty patients alone say little about a response rate.
  comparability: >
    Illustrative, since the data are invented. The earlier cohorts are taken to have had the same entry criteria and
    definition of response.
  excluded_sources: []

parameter:
  name: p
  description: Probability of response at week 12
  benefit: higher
  null_value: 0.25              # where type I error is read

constants:
  q: 0.5                        # prior probability of the historical component
  size: 100                     # what the history is worth, in patients

likelihood:
  binomial: {n: 20}

prior:
  components:
    historical:
      role: historical
      source: Invented for this example
      weight: q
      beta: {mean: 0.4, n: size}          # the same as {a: 40, b: 60}
      rationale: Earlier cohorts had the same entry criteria and definition of response.
    protective:
      role: protective
      beta: {a: 1, b: 1}
      rationale: Uniform, so that any response rate can be learned from the trial.

success:
  - P(p > 0.25) > 0.95

scenarios:
  as_expected: {events: 8}
  disappointing: {events: 3}
  none_of_five: {events: 0, n: 5}         # a scenario may give its own size

# An alternative may change constants alone.
alternatives:
  precise_history:
    description: Ten times the historical information, with prior odds of 9 to 1.
    constants: {q: 0.9, size: 1000}
  high_prior_odds:
    description: The same history, with prior odds of 99 to 1.
    constants: {q: 0.99}

sensitivity:
  q: [0, 0.25, 0.5, 0.75, 0.99]

design:
  truth: {p: [0.15, 0.25, 0.4, 0.55]}
