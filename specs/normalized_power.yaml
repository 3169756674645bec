# A power prior whose discount is learned from the data. It is written out here, to show how a hyperparameter enters
# a distribution's arguments; the built-in structure `normalized_power_prior` gives the same prior.
borrowspec: 1
title: Normalized power prior for a response rate
description: >
  A hypothetical single-arm trial of 60 patients, after an earlier one with 36 responders among 120. The earlier
  likelihood is raised to a power between 0 and 1, and the prior is normalised for each power.

study:
  estimand: The probability of a response to the regimen.
  why_borrow: The earlier trial had twice as many patients as this one.
  comparability: >
    Illustrative, since the data are invented. The earlier trial is taken to have had the same regimen and definition
    of response.
  excluded_sources: []

parameter:
  name: p
  description: Probability of response
  benefit: higher
  null_value: 0.2

constants:
  y0: 36                        # historical responders
  n0: 120                       # historical patients

hyperparameters:
  a0:
    beta: {a: 1, b: 1}
    threshold: 0.5              # P(a0 >= 0.5): at least half of the history is kept
    rationale: No discount is favoured over another.

likelihood:
  binomial: {n: 60}

# A uniform prior, updated with a0 times the historical counts.
prior:
  role: historical
  beta: {a: 1 + a0 * y0, b: 1 + a0 * (n0 - y0)}
  source: Duan, Ye and Smith, Environmetrics 17 (2006), 95
  rationale: The earlier trial had the same regimen and definition of response.

success:
  - P(p > 0.2) > 0.95

scenarios:
  agreement: {events: 18}
  conflict: {events: 6}

alternatives:
  half_power:
    description: The power is fixed at one half.
    prior: {role: historical, beta: {a: 1 + y0 / 2, b: 1 + (n0 - y0) / 2}}
  no_borrowing:
    description: The uniform prior alone.
    prior: {role: protective, beta: {a: 1, b: 1}}
