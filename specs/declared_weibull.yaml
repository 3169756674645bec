# A likelihood that is not built in, declared by the log density of one patient's row.
borrowspec: 1
title: Median survival under a Weibull model
description: >
  A hypothetical single-arm trial whose hazard may rise or fall with time. The table of patients is simulated.

study:
  estimand: Median survival from the start of treatment.
  why_borrow: A small single-arm trial sees too few deaths to estimate both the median and the shape well.
  comparability: >
    Illustrative, since the data are invented. The earlier cohort is taken to have had the same regimen and entry
    criteria.
  excluded_sources: []

parameter:
  name: m
  description: Median survival
  unit: months
  benefit: higher

hyperparameters:
  k:
    log_normal: {mean: 0, sd: 0.4}
    threshold: 1                          # also reports the probability that the hazard rises
    rationale: The shape. Values from one half to two are plausible.

likelihood:
  declared:
    support: positive
    data: [time, event]
    # The log hazard if the patient died, less the cumulative hazard.
    log_density: event * log(log(2) * k / m * (time / m)^(k - 1)) - log(2) * (time / m)^k

prior:
  components:
    historical:
      role: historical
      source: Invented for this example
      weight: 0.7
      log_normal: {mean: log(13), sd: 0.2}
      rationale: An earlier cohort on the same regimen had a median of 13 months.
    protective:
      role: protective
      log_normal: {mean: log(10), sd: 1}
      rationale: Worth about one death, and centred on the median that the trial must exceed.

success:
  - P(m > 10) > 0.95

scenarios:
  simulated: {patients: declared_weibull.simulated.csv}
