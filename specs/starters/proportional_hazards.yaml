# Times to an event in two arms, borrowing the control's hazard. Times are in months. Every number below is hypothetical.
borrowspec: 1
title: A hazard ratio with a borrowed control

parameter: {name: beta, description: "Log hazard ratio, treatment against control", benefit: lower}

derived:
  hr: exp(beta)

constants:
  w: 0.8

likelihood:
  proportional_hazards:
    treatment: {n: 120}
    control: {n: 60}
    accrual: 18
    follow_up: 12
    unit: patient-months
    baseline:                   # constant; add `cuts: [6, 12]` for a hazard in each interval, or write `cox`
      components:               # the shape counts earlier events, and the rate earlier months at risk
        historical: {role: historical, weight: w, gamma: {shape: 30, rate: 400}}
        protective: {role: protective, gamma: {shape: 1, rate: 13}}

prior:
  normal: {mean: 0, sd: 2}

success:
  - P(hr < 1) > 0.975

scenarios:                      # totals, or `patients: FILE` with the columns treatment, time and event
  hoped_for:
    treatment: {events: 72, exposure: 1600}
    control: {events: 47, exposure: 630}

design:                         # simulated; more trials give more digits
  events: 120
  truth: {control: 0.075, hr: [1, 0.6]}
  metrics: [success]
  trials: 2000
  worst_case: false             # remove this to search the control's hazards for the largest type I error
