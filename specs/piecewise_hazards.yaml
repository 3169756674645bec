# Proportional hazards, with a robust mixture on the control's hazard in each interval of time.
borrowspec: 1
title: Progression-free survival, borrowing the control's hazard interval by interval
description: >
  A hypothetical trial that randomises 2:1 and borrows from earlier controls. Times are in months, and the patient table
  is simulated. Cox's partial likelihood, which borrows nothing, is analysed beside the main model.

study:
  estimand: The hazard ratio of progression, treatment against control, taken to be constant over time.
  why_borrow: With earlier controls in the prior, two of three patients can be given the new treatment.
  comparability: >
    Illustrative, since the data are invented. The earlier controls are taken to have had the same treatment and
    schedule of scans. Their information is halved, to allow for changes in care.
  excluded_sources: []

parameter:
  name: beta
  description: Log hazard ratio of progression, treatment against control
  benefit: lower

derived:
  hr: exp(beta)

constants:
  trust: 0.8

likelihood:
  proportional_hazards:
    treatment: {n: 100}
    control: {n: 50}
    accrual: 18                 # only a design and the figure of expected events use the calendar
    follow_up: 12
    dropout: 0.01
    cuts: [6, 12]               # an event at month 6 belongs to the first interval
    baseline:                   # the shape counts earlier events, and the rate earlier months at risk
      - components:
          history:
            role: historical
            source: Invented for this example
            weight: trust
            gamma: {shape: 36, rate: 400}
            rationale: The earlier controls' events and months at risk in each interval, both halved.
          vague:
            role: protective
            gamma: {shape: 1, rate: 11}
            rationale: The same mean hazard, with the information of one event.
      - source: Invented for this example
        rationale: As in the first interval.
        components:
          history: {role: historical, weight: trust, gamma: {shape: 15, rate: 250}}
          vague: {role: protective, gamma: {shape: 1, rate: 17}}
      - source: Invented for this example
        rationale: As in the first interval.
        components:
          history: {role: historical, weight: trust, gamma: {shape: 10, rate: 250}}
          vague: {role: protective, gamma: {shape: 1, rate: 25}}

prior:
  normal: {mean: 0, sd: 2}
  rationale: Centred on no effect, and far wider than any plausible one.

success:
  - P(hr < 1) > 0.975

scenarios:
  simulated:                    # a file for --data has the same keys
    patients: piecewise_hazards.simulated.csv
    columns: {treatment: arm, time: months}

alternatives:
  cox:
    description: The baseline is left unspecified, so nothing is borrowed about it.
    likelihood:
      proportional_hazards: {treatment: {n: 100}, control: {n: 50}, baseline: cox}
