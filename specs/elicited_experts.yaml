borrowspec: 1
title: Three experts on a response rate
description: >-
  A single-arm trial in a rare disease, with no earlier trial to borrow from. Three experts judged the response rate:
  one placed 20 chips, one gave an interval, and one gave quartiles. The experts and their numbers are invented.

study:
  estimand: The probability of a response to the treatment.
  why_borrow: The disease is rare and no earlier trial exists, so judgement is the only information outside this trial.
  comparability: >
    Illustrative, since the data are invented. Each judgement is taken to be about this trial's patients and its
    definition of response.
  excluded_sources: []

parameter: {name: p, description: the response rate, benefit: higher, null_value: 0.2}
constants:
  optimist_median: 0.45
likelihood: {binomial: {n: 30}}
prior:
  source: Invented for this example
  components:
    registrar:
      weight: 0.3
      role: historical
      beta:
        histogram:
          edges: [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]
          chips: [1, 4, 6, 5, 3, 1, 0]
    trialist:
      weight: 0.3
      role: historical
      logit_normal: {quantiles: {5%: 0.15, 95%: 0.55}}
    optimist:
      weight: 0.2
      role: historical
      beta: {quantiles: {0.25: 0.36, 0.5: optimist_median, 0.75: 0.55}}
    vague:
      role: protective
      beta: {a: 1, b: 1}
  rationale: The experts are pooled linearly, and a fifth of the weight allows for all three being wrong.
success: P(p > 0.2) > 0.95
scenarios:
  promising: {events: 11}
  disappointing: {events: 4}
sensitivity:
  optimist_median: [0.4, 0.45, 0.5]
design:
  truth: {p: [0.2, 0.3, 0.4, 0.5]}
