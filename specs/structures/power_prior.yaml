borrowspec: 1
structure: Power prior
description: >
  An initial prior is multiplied by the historical likelihood raised to a power: 1 pools the two trials, and 0 ignores
  the history. The power multiplies a precision or a count, not an sd. The initial prior is flat for a normal mean,
  and by default uniform for a probability and Jeffreys' for a rate.
source: Ibrahim and Chen, Statistical Science 15 (2000), 46
inputs:
  power: {description: The power on the historical likelihood, lower: 0, upper: 1}
  estimate: The historical estimate
  se: {description: Its standard error, above: 0}
  events: {description: Historical events, lower: 0}
  n: {description: Historical patients, lower: events}
  exposure: {description: Historical time at risk, lower: 0}
  initial_a: {description: First shape of the initial beta prior, default: 1, lower: 0}
  initial_b: {description: Second shape of the initial beta prior, default: 1, lower: 0}
  initial_shape: {description: Shape of the initial gamma prior, default: 1/2, lower: 0}
  initial_rate: {description: Rate of the initial gamma prior, default: 0, lower: 0}
allow_improper: true
priors:
  normal:
    role: historical
    normal: {mean: estimate, variance: se^2 / power}
  binomial:
    role: historical
    beta: {a: initial_a + power * events, b: initial_b + power * (n - events)}
  poisson:
    role: historical
    gamma: {shape: initial_shape + power * events, rate: initial_rate + power * exposure}
without_borrowing:
  binomial: {beta: {a: initial_a, b: initial_b}}
  poisson: {gamma: {shape: initial_shape, rate: initial_rate}}
