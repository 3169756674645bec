# A mixture on the treatment coefficient of a logistic regression, from a table with a row for each patient.
borrowspec: 1
title: Robust mixture on a covariate-adjusted log odds ratio
description: >
  A hypothetical trial with 60 patients in each arm, adjusted for age and severity at baseline. The patient table is
  simulated. The unadjusted model is analysed beside the adjusted one.

study:
  estimand: The odds ratio of response, treatment against control, among patients of the same age and severity.
  why_borrow: Sixty patients in each arm give little power alone, and an earlier trial estimated the same odds ratio.
  comparability: >
    Illustrative, since the data are invented. The earlier trial is taken to have had the same comparator, definition
    of response and covariates.
  excluded_sources: []

parameter:
  name: beta
  description: Log odds ratio of response, treatment against control, among patients of the same age and severity
  benefit: higher

derived:
  odds_ratio: exp(beta)

likelihood:
  logistic:
    treatment: {n: 60}
    control: {n: 60}
    intercept:                  # the control arm's log odds where every covariate is 0
      normal: {mean: 0, sd: 5}
      rationale: Wide, so that nothing is borrowed about the control arm.
    covariates:                 # each is a column of the table, taken as it stands: nothing is centred or scaled
      decades_over_60:
        normal: {mean: 0, sd: 1}
        rationale: Ten years of age are unlikely to change the odds sevenfold.
      severe:
        student_t: {df: 3, location: 0, scale: 2.5}
        rationale: Heavy tails, in case no severely ill patient responds.

prior:
  components:
    historical:
      role: historical
      source: Invented for this example
      weight: 0.7
      normal: {mean: 0.6, sd: 0.25}
      rationale: The earlier trial adjusted for the same covariates, so its odds ratio means the same.
    protective:
      role: protective
      normal: {mean: 0, sd: 2}
      rationale: Centred on no effect, and far wider than any plausible one.

success:
  - P(odds_ratio > 1) > 0.975

scenarios:
  simulated:                    # a file for --data has the same keys
    patients: covariate_adjusted.simulated.csv
    columns: {treatment: arm, outcome: response}

alternatives:
  unadjusted:
    description: The same patients, counted by arm. Its odds ratio is marginal, where the main one is conditional.
    likelihood:
      logistic:
        treatment: {n: 60}
        control: {n: 60}
        intercept: {normal: {mean: 0, sd: 5}}
