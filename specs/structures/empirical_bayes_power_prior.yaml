borrowspec: 1
structure: Empirical Bayes power prior
description: >
  The historical likelihood is raised to the power a0 under which the current data are most probable, so the prior
  depends on those data. A power of 1 pools the two trials, and 0 ignores the history; it multiplies a precision or a
  count, not an sd. The initial prior is flat for a normal mean, and by default uniform for a probability and Jeffreys'
  for a rate.
source: Gravestock and Held, Pharmaceutical Statistics 16 (2017), 349
inputs:
  greatest_power: {description: The most that the power may be, default: 1, above: 0, upper: 1}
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
  a0: {maximize: {lower: 0, upper: greatest_power}}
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
