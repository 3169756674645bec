# Counts that vary more between patients than a Poisson count would.
borrowspec: 1
title: Exacerbations, with a borrowed control rate
description: >
  A hypothetical trial against placebo, randomised two to one. Each patient is followed for a year, and earlier trials
  suggest both the placebo rate and the dispersion.

study:
  estimand: The ratio of the yearly rates of exacerbations, treatment against placebo.
  why_borrow: With earlier placebo arms in the prior, two of three patients can be given the active treatment.
  comparability: >
    Illustrative, since the data are invented. The earlier arms are taken to have had the same entry criteria and
    definition of an exacerbation.
  excluded_sources: []

parameter:
  name: rho
  description: Ratio of the rates of exacerbations
  contrast: ratio
  benefit: lower

constants:
  k: 0.8        # a count with mean m has variance m + k m^2; make it a hyperparameter to learn it from the patients

arms:
  treatment:
    likelihood:
      negative_binomial: {n: 40, follow_up: 1, dispersion: k}
    prior:
      log_normal: {mean: 0, sd: 1.5}
      rationale: Allows any rate from one in twenty years to twenty a year.
  control:
    likelihood:
      negative_binomial: {n: 20, follow_up: 1, dispersion: k}
    prior:
      components:
        historical:
          role: historical
          source: Invented for this example
          weight: 0.8
          log_normal: {mean: log(1.2), sd: 0.2}
          rationale: The earlier placebo arms had the same entry criteria and definition of an exacerbation.
        protective:
          role: protective
          log_normal: {mean: log(1.2), sd: 1.3}
          rationale: Worth about one patient.

success:
  - P(rho < 1) > 0.975

# A total serves if every patient has the planned follow-up. Otherwise give `patients`, with `events` and `exposure`.
scenarios:
  as_before: {treatment: {events: 22}, control: {events: 25}}
  conflict: {treatment: {events: 12}, control: {events: 6}}

design:
  truth: {control: 1.2, rho: [1, 0.5]}
  metrics: [success]
  worst_case: false
