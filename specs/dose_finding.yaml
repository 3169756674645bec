# Three doses share one borrowed control, with a threshold that holds the familywise error.
#   borrowspec design dose_finding.yaml
#   borrowspec report dose_finding.yaml
borrowspec: 1
title: Three doses in psoriatic arthritis, with a robust prior on placebo
description: >
  A phase 2 trial that gives each of three doses to 30 patients and a placebo to 20, and borrows from earlier placebo
  arms. The trial and all of its numbers are invented.

study:
  estimand: For each dose, the difference from placebo in response at week 16.
  why_borrow: All three comparisons rest on the one placebo arm, so what is borrowed for it serves each of them.
  comparability: >
    Illustrative, since the data are invented. The earlier placebo arms are taken to have had the same entry criteria,
    background treatment and definition of response.
  excluded_sources: []

parameter:
  name: delta
  contrast: difference
  description: Difference in response at week 16
  benefit: higher

constants:
  w: 0.7
  cut: 0.98

arms:
  control:
    likelihood: {binomial: {n: 20}}
    prior:
      components:
        historical:
          role: historical
          weight: w
          beta: {mean: 0.25, n: 30}
          source: Invented for this example
          rationale: Earlier placebo arms had a response of 25%, and are taken to be worth 30 patients.
        protective:
          role: protective
          beta: {a: 1, b: 1}
          rationale: Uniform, in case this trial's placebo response is unlike the earlier ones.
  low: &dose
    likelihood: {binomial: {n: 30}}
    prior:
      role: protective
      beta: {a: 1, b: 1}
      rationale: Uniform, with no assumption on how the response rises with the dose.
  middle: *dose
  high: *dose

probabilities:
  worthwhile: delta > 0.15

success:
  - P(delta > 0) > cut

scenarios:
  rising: {control: {events: 5}, low: {events: 10}, middle: {events: 15}, high: {events: 18}}
  high_placebo: {control: {events: 10}, low: {events: 12}, middle: {events: 16}, high: {events: 19}}

sensitivity:
  w: [0.3, 0.7, 0.9]

design:
  truth:
    - {control: [0.25, 0.35], delta: 0}
    - {control: 0.25, low: 0.25, middle: 0.4, high: 0.55}
  metrics: [success, bias]
  worst_case: {control: [0.15, 0.35]}   # the placebo responses that are thought possible
  solve:
    threshold: {vary: cut, within: [0.95, 0.999], type_1_error: 0.1, truth: worst_case}
