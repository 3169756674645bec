# A mixture whose weight is computed from the current data. It is written out here, to show `data.*` in a prior;
# the built-in structure `self_adapting_mixture` gives the same prior.
borrowspec: 1
title: Self-adapting mixture for a response rate
description: >
  A hypothetical single-arm trial of 40 patients. The odds of the historical component are the likelihood of the
  historical rate over the larger likelihood of a rate that differs from it by a clinically important amount.

study:
  estimand: The probability of a response to the treatment.
  why_borrow: The earlier cohorts are worth twice as many patients as this trial has.
  comparability: >
    Illustrative, since the data are invented. The earlier cohorts are taken to have had the same entry criteria and
    endpoint.
  excluded_sources: []

parameter:
  name: p
  description: Probability of response
  benefit: higher
  null_value: 0.2

constants:
  m: 0.35                       # the historical response rate
  delta: 0.15                   # the smallest difference from it that matters

likelihood:
  binomial: {n: 40}

prior:
  source: Yang, Zhao, Nie, Vallejo and Yuan, Biometrics 79 (2023), 2857
  components:
    historical:
      role: historical
      # A long expression can be folded over several lines after `>`.
      weight: >
        expit(-max(
          data.events * log((m + delta) / m) + (data.n - data.events) * log((1 - m - delta) / (1 - m)),
          data.events * log((m - delta) / m) + (data.n - data.events) * log((1 - m + delta) / (1 - m))))
      beta: {mean: m, n: 80}
      rationale: Earlier cohorts, worth 80 patients, had the same entry criteria and endpoint.
    protective:
      role: protective
      beta: {a: 1, b: 1}
      rationale: Uniform, so that any response rate can be learned from the trial.

success:
  - P(p > 0.2) > 0.95

scenarios:
  agreement: {events: 14}
  lower: {events: 9}
  conflict: {events: 25}

sensitivity:
  delta: [0.1, 0.15, 0.2]

design:
  truth: {p: [0.1, 0.2, 0.35, 0.5]}
