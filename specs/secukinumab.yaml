# A real trial, from its table of historical placebo arms to the decision.
#   borrowspec design secukinumab.yaml
#   borrowspec report secukinumab.yaml --data secukinumab.data.yaml
borrowspec: 1
title: Secukinumab in ankylosing spondylitis
description: >
  The proof-of-concept trial of Baeten et al., The Lancet 382 (2013), 1705, which randomised 24 patients to
  secukinumab and 6 to placebo, and borrowed from eight earlier placebo arms. The historical data and the sizes
  are as published. The protective component is added here, and the scenarios are hypothetical.

study:
  estimand: The difference in ASAS20 response at week 6, in adults with active ankylosing spondylitis.
  why_borrow: With earlier placebo arms in the prior, four of five patients can be given the active treatment.
  comparability: >
    Illustrative, and not the trial's own assessment. The eight placebo arms are those that the publication chose, and
    this example leaves none out. The between-study sd allows for their differences.
  excluded_sources: []

parameter:
  name: delta
  contrast: difference          # always treatment against control
  description: Difference in ASAS20 response at week 6
  benefit: higher

constants:
  w: 0.8

arms:
  treatment:
    likelihood: {binomial: {n: 24}}
    prior:
      role: protective
      beta: {a: 0.5, b: 1}
      rationale: Weakly informative, with a median of 25%, near the placebo response.
  control:
    likelihood: {binomial: {n: 6}}
    prior:
      components:
        historical:
          weight: w
          meta_analysis:
            studies: secukinumab-placebo.csv          # relative to this file
            mean: {normal: {mean: 0, sd: 2}}          # on the logit scale
            heterogeneity: {half_normal: {scale: 1}}  # the between-study sd, on the logit scale
          source: Baeten et al., The Lancet 382 (2013), 1705, as tabulated in the R package RBesT
          rationale: Eight placebo arms in the same disease, with 513 patients and the same response criteria.
        protective:
          role: protective
          beta: {a: 1, b: 1}
          rationale: Uniform, in case this trial's placebo response is unlike the earlier ones.

success:
  - P(delta > 0) > 0.95

scenarios:
  effective: {treatment: {events: 15}, control: {events: 2}}
  high_placebo_response: {treatment: {events: 15}, control: {events: 5}}

design:
  truth: {control: [0.15, 0.25, 0.5], delta: [0, 0.35]}
  metrics: [success, bias, mse, coverage]
