# A spike and a slab of three precisions. Every sum is finite, so each step can be checked with a calculator.
borrowspec: 1
title: Spike on equal effects, with a discrete slab
description: >
  A hypothetical trial in adolescents that borrows the effect of an analgesic in adults. If the two effects differ,
  the sd of their difference is 2, 1 or 0.5 points.

study:
  estimand: The difference between treatment and placebo in the fall of the pain score, in adolescents.
  why_borrow: Few adolescents can be recruited, and the effect in adults is well known.
  comparability: >
    Illustrative, since the data are invented. The adult trials are taken to have had the same scale and exposure. Age
    is the difference that the slab allows for.
  excluded_sources: []

parameter:
  name: theta
  description: Fall in pain score, treatment minus placebo
  unit: points
  benefit: higher

constants:
  w: 0.4                        # prior probability of exact equality

hyperparameters:
  kappa:
    discrete: {values: [1/4, 1, 4], weights: [1/4, 1/2, 1/4]}     # fractions are exact
    threshold: 1
    rationale: A loose, a moderate and a tight link, of which the moderate is the most plausible.

likelihood:
  normal: {se: 0.6}

prior:
  source: Invented for this example
  normal: {mean: 1.5, sd: 0.25}           # the effect in adults
  link: {spike: w, precision: kappa}
  rationale: The adult trials used the same scale, and a dose that gives the same exposure.

success:
  - P(theta > 0) > 0.975

scenarios:
  agreement: {estimate: 1.4}
  weaker: {estimate: 0.4}
  conflict: {estimate: -1}

alternatives:
  no_borrowing:
    description: A wide prior centred on no effect.
    prior: {role: protective, normal: {mean: 0, sd: 5}}

sensitivity:
  w: {from: 0, to: 1, steps: 6}

design:
  truth: {theta: [0, 0.75, 1.5]}
