# Survival times under a constant hazard, with patients who enter over time.
borrowspec: 1
title: Progression-free survival against a benchmark
description: >
  A hypothetical single-arm trial. An earlier cohort had 30 progressions in 500 patient-months, and the trial must show
  a median of more than 8 months.

study:
  estimand: The hazard of progression or death from the start of treatment, taken to be constant.
  why_borrow: The earlier cohort's events shorten the follow-up that the trial needs.
  comparability: >
    Illustrative, since the data are invented. The earlier cohort is taken to have had the same regimen and the same
    schedule of scans.
  excluded_sources: []

parameter:
  name: lambda
  description: Hazard of progression or death
  unit: per month
  benefit: lower
  null_value: log(2) / 8

likelihood:
  exponential:
    n: 50
    accrual:                              # or one number, for uniform accrual
      - {duration: 4, relative_rate: 1}
      - {duration: 8, relative_rate: 2}
    follow_up: 9                          # from the end of accrual to the analysis
    dropout: 0.005                        # a hazard
    unit: patient-months

prior:
  components:
    historical:
      role: historical
      source: Invented for this example
      weight: 0.7
      gamma: {shape: 30, rate: 500}       # events and time at risk
      rationale: The earlier cohort had the same regimen and the same schedule of scans.
    protective:
      role: protective
      gamma: {shape: 1, rate: 12}
      rationale: Worth one event, and centred near the hazard that the trial must rule out.

derived:
  median: log(2) / lambda

success:
  - P(median > 8) > 0.95

# Or give `patients`, a table with `time` and either `event` or `censored`.
scenarios:
  as_before: {events: 28, exposure: 470}
  conflict: {events: 42, exposure: 300}
