# A spike on "the two effects are equal", and a slab of finite precisions for "they differ".
borrowspec: 1
title: Spike on equal effects, with a gamma slab
description: >
  A hypothetical trial in adolescents that borrows the effect of an analgesic in adults. The posterior weight of the
  spike is the probability that the two effects are exactly equal.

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
  w: 0.5                        # prior probability of exact equality

hyperparameters:
  kappa:
    gamma: {shape: 3, rate: 2}
    threshold: 4                # P(kappa >= 4): the effects differ, but with an sd of half a point or less
    rationale: If the effects differ, a difference of about one point is typical.

likelihood:
  normal: {se: 0.6}

prior:
  source: Invented for this example
  normal: {mean: 1.5, sd: 0.25}           # the effect in adults
  link: {spike: w, precision: kappa}      # gives the components `spike` and `slab`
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
