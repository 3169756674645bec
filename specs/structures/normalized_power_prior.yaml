borrowspec: 1
structure: Normalized power prior
description: >
  The historical likelihood is raised to an uncertain power a0, and the prior is normalised for each power, so that
  the data can update a0. A power of 1 pools the two trials, and 0 ignores the history; it multiplies a precision or a
  count, not an sd. The initial prior is flat for a normal mean, and by default uniform for a probability and Jeffreys'
  for a rate.
source: Duan, Ye and Smith, Environmetrics 17 (2006), 95
inputs:
  power: {kind: prior, description: The prior of the power, default: {beta: {a: 1, b: 1}}, lower: 0, upper: 1}
  estimate: The historical estimate
  se: {description: Its standard error, above: 0}
  events: {description: Historical events, lower: 0}
  n: {description: Historical patients, lower: events}
  exposure: {description: Historical time at risk, lower: 0}
  initial_a: {description: First shape of the initial beta prior, default: 1, lower: 0}
  initial_b: {description: Second shape of the initial beta prior, default: 1, lower: 0}
  initial_shape: {description: Shape of the initial gamma prior, default: 1/2, lower: 0}
  initial_rate: {description: Rate of the initial gamma prior, default: 0, lower: 0}
hyperparameters:
  a0: {input: power}
priors:
  normal:
    role: historical
    normal: {mean: estimate, variance: se^2 / a0}
  binomial:
    role: historical
    beta: {a: initial_a + a0 * events, b: initial_b + a0 * (n - events)}
  poisson:
    role: historical
    gamma: {shape: initial_shape + a0 * events, rate: initial_rate + a0 * exposure}
without_borrowing:
  binomial: {beta: {a: initial_a, b: initial_b}}
  poisson: {gamma: {shape: initial_shape, rate: initial_rate}}
