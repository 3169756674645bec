# A single-arm device trial against a performance goal. It borrows from the predicate device's trial as far as the two
# agree. Every number is hypothetical.
borrowspec: 1
title: Major adverse events with a new stent, discounting the predicate's trial

study:
  estimand: The probability of a major adverse event within a year of receiving the new stent.
  why_borrow: The predicate is nearly the same device, so its trial can replace some new patients.
  comparability: >
    Illustrative, since the data are invented. Both trials are taken to follow patients for a year and to adjudicate
    events alike.
  excluded_sources: []

parameter:
  name: p
  description: Probability of a major adverse event within a year
  benefit: lower
  null_value: 0.15

constants:
  cap: 0.5

likelihood:
  binomial: {n: 150}

prior:
  source: Invented for this example
  rationale: The predicate differs only in its coating. At most half of its trial counts.
  structure:
    use: discount_function
    with: {events: 24, n: 260, function: scaled_weibull, weibull_shape: 1.5, weibull_scale: 0.5, largest_power: cap}

success:
  - P(p < 0.15) > 0.975

scenarios:
  agreement: {events: 14}
  drift: {events: 17}
  conflict: {events: 27}

alternatives:
  no_borrowing:
    prior: {role: protective, beta: {a: 1, b: 1}}

sensitivity:
  cap: [0, 0.25, 0.5, 1]

design:
  truth: {p: [0.07, 0.09, 0.11, 0.13, 0.15, 0.17]}
