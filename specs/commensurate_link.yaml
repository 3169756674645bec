# A commensurate prior: the current effect is normal around the historical one, and the data inform the precision.
borrowspec: 1
title: Commensurate link with an uncertain precision
description: >
  A hypothetical blood-pressure trial. The precision of the link has a prior of its own, so borrowing weakens as the
  new estimate moves away from the earlier one.

study:
  estimand: The difference between treatment and control in the mean fall of systolic blood pressure.
  why_borrow: An earlier trial estimated the same effect more precisely than this one can.
  comparability: >
    Illustrative, since the data are invented. The endpoint is taken to be the same in both trials. The link allows
    for a difference in their patients.
  excluded_sources: []

parameter:
  name: theta
  description: Fall in mean systolic blood pressure, treatment minus control
  unit: mmHg
  benefit: higher

hyperparameters:
  tau:
    gamma: {shape: 2, rate: 4}
    threshold: 1                # also report P(tau >= 1): a link with an sd of 1 mmHg or less
    rationale: The two effects probably differ by one or two mmHg, and may differ by much more.

likelihood:
  normal: {se: 2}

# With a link, the distribution is that of the historical effect.
prior:
  source: Invented for this example
  normal: {mean: 10, sd: 1}
  link: {precision: tau}        # or sd, or variance
  rationale: The earlier trial's estimate and standard error.

success:
  - P(theta > 5) > 0.975

scenarios:
  concordant: {estimate: 10}
  moderate: {estimate: 13}
  severe: {estimate: 18}

alternatives:
  fixed_precision:
    description: The precision is fixed at its prior mean, so the link cannot loosen.
    prior: {normal: {mean: 10, sd: 1}, link: {precision: 0.5}}
  no_borrowing:                 # this name makes it the comparator
    description: A wide prior centred on no effect.
    prior: {role: protective, normal: {mean: 0, sd: 20}}
