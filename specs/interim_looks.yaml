# A trial that borrows for its control arm and may stop at two looks, with a threshold that holds the worst case.
#   borrowspec design interim_looks.yaml
#   borrowspec report interim_looks.yaml --data interim_looks.data.yaml
borrowspec: 1
title: Two looks at a trial in ulcerative colitis, with a robust prior on placebo
description: >
  A phase 2 trial that gives 60 patients a new treatment and 30 a placebo, and borrows from earlier placebo arms.
  It may stop after a third and after two thirds of the patients. The trial and all of its numbers are invented.

study:
  estimand: The difference in clinical response at week 8, in adults with active ulcerative colitis.
  why_borrow: With earlier placebo arms in the prior, two of three patients can be given the active treatment.
  comparability: >
    Illustrative, since the data are invented. The earlier placebo arms are taken to have had the same entry criteria
    and the same definition of response at week 8.
  excluded_sources: []

parameter:
  name: delta
  contrast: difference
  description: Difference in clinical response at week 8
  benefit: higher

constants:
  w: 0.7
  cut: 0.9875                   # the answer to the entry `threshold` of `solve`, rounded up

arms:
  treatment:
    likelihood: {binomial: {n: 60}}
    prior:
      role: protective
      beta: {a: 1, b: 1}
      rationale: Uniform, since this is the first trial of the treatment.
  control:
    likelihood: {binomial: {n: 30}}
    prior:
      components:
        historical:
          role: historical
          weight: w
          beta: {mean: 0.3, n: 30}
          source: Invented for this example
          rationale: Earlier placebo arms had a response of 30%, and are taken to be worth 30 patients.
        protective:
          role: protective
          beta: {a: 1, b: 1}
          rationale: Uniform, in case this trial's placebo response is unlike the earlier ones.

success:                        # the final analysis
  - P(delta > 0) > cut

looks:
  - fraction: [1/3, 2/3]        # of each arm
    success:                    # as in O'Brien and Fleming's boundary, the earlier the look, the more it asks
      - P(delta > 0) > normal_cdf(normal_quantile(cut) / sqrt(look.fraction))
    futility:                   # the chance that the final analysis succeeds, given the data so far
      - predictive_success < 0.1

scenarios:
  poor_start: {look: 1, treatment: {events: 5, n: 20}, control: {events: 3, n: 10}}
  promising: {look: 1, treatment: {events: 11, n: 20}, control: {events: 3, n: 10}}
  at_the_end: {treatment: {events: 34}, control: {events: 9}}

design:
  truth: {control: [0.3, 0.5], delta: [0, 0.3]}
  metrics: [success, bias]
  worst_case: {control: [0.1, 0.6]}     # the placebo responses that are thought possible
  solve:
    threshold: {vary: cut, within: [0.975, 0.995], type_1_error: 0.05, truth: worst_case}
