# A count of events in a time at risk.
borrowspec: 1
title: Robust mixture for an infection rate
description: >
  A hypothetical single-arm trial of prophylaxis. An earlier cohort had 36 serious infections in 60 patient-years,
  and the trial must show fewer than one a year.

study:
  estimand: The rate of serious infections for each patient-year of prophylaxis.
  why_borrow: The earlier cohort has twice the follow-up that this trial can gather.
  comparability: >
    Illustrative, since the data are invented. The earlier cohort is taken to have had the same product, dose and
    definition of a serious infection.
  excluded_sources: []

parameter:
  name: lambda
  description: Rate of serious infections
  unit: per patient-year
  benefit: lower
  null_value: 1

constants:
  w: 0.7

likelihood:
  poisson: {exposure: 30, unit: patient-years}

prior:
  components:
    historical:
      role: historical
      source: Invented for this example
      weight: w
      gamma: {shape: 36, rate: 60}        # events and exposure; `scale` is accepted in place of `rate`
      rationale: The earlier cohort had the same product, dose and definition of a serious infection.
    protective:
      role: protective
      gamma: {shape: 1, rate: 1}
      rationale: Worth one patient-year, and centred on the rate that the trial must rule out.

success:
  - P(lambda < 1) > 0.975

# A derived quantity is any monotone function of the parameter.
derived:
  infection_free_year: exp(-lambda)

scenarios:
  as_before: {events: 18}
  higher: {events: 27}
  conflict: {events: 45}

sensitivity:
  w: {from: 0, to: 1, steps: 11}

design:
  truth: {lambda: [0.6, 0.8, 1, 1.2]}
  metrics: [success, bias, mse, coverage, width]
