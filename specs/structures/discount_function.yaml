borrowspec: 1
structure: Power prior with a discount function
description: >
  A power prior whose power is computed from the current data. The historical and the current data each update the
  initial prior by themselves. Their agreement is twice the smaller of the two probabilities that one of those
  posteriors exceeds the other, so it is 1 where they coincide and falls to 0 in a conflict. The power is the largest
  power times the discount function of the agreement: the agreement itself, a Weibull distribution function of it, or
  that function scaled to reach 1 at full agreement. The initial prior is by default uniform for a probability and
  Jeffreys' for a rate. For a normal mean it is flat, so the power is kept above 1e-100 to leave the prior proper.
source: Haddad, Himes, Thompson, Irony and Nair, Journal of Biopharmaceutical Statistics (2017), doi 10.1080/10543406.2017.1300907
inputs:
  function:
    description: The discount function
    default: identity
    choices:
      identity: agreement
      weibull: weibull_cdf(agreement, weibull_shape, weibull_scale)
      scaled_weibull: weibull_cdf(agreement, weibull_shape, weibull_scale) / weibull_cdf(1, weibull_shape, weibull_scale)
  weibull_shape: {description: How steeply a Weibull function rises, default: 3, above: 0}
  weibull_scale: {description: The agreement at which a Weibull function reaches 63%, default: 0.135, above: 0}
  largest_power: {description: The power where the discount function is 1, default: 1, lower: 0, upper: 1}
  estimate: The historical estimate
  se: {description: Its standard error, above: 0}
  current_se: {description: The current standard error, default: data.se}
  events: {description: Historical events, lower: 0}
  n: {description: Historical patients, lower: events}
  exposure: {description: Historical time at risk, above: 0}
  initial_a: {description: First shape of the initial beta prior, default: 1, lower: 0.001}
  initial_b: {description: Second shape of the initial beta prior, default: 1, lower: 0.001}
  initial_shape: {description: Shape of the initial gamma prior, default: 1/2, above: 0}
  initial_rate: {description: Rate of the initial gamma prior, default: 0, lower: 0}
constants:
  power: largest_power * function
constants_for:
  normal:
    agreement: 2 * normal_cdf(-abs(data.estimate - estimate) / sqrt(current_se^2 + se^2))
  # Each probability is worked out by itself, since one minus the other would lose its digits in a conflict.
  binomial:
    a_now: initial_a + data.events
    b_now: initial_b + data.n - data.events
    a_then: initial_a + events
    b_then: initial_b + n - events
    agreement: 2 * min(beta_less(a_now, b_now, a_then, b_then), beta_less(a_then, b_then, a_now, b_now))
  poisson:
    shape_now: initial_shape + data.events
    rate_now: initial_rate + data.exposure
    shape_then: initial_shape + events
    rate_then: initial_rate + exposure
    agreement: >
      2 * min(gamma_less(shape_now, rate_now, shape_then, rate_then), gamma_less(shape_then, rate_then, shape_now, rate_now))
reported: {agreement: the agreement, power: the power on the historical likelihood}
allow_improper: true
priors:
  normal:
    role: historical
    normal: {mean: estimate, variance: "se^2 / max(power, 1e-100)"}
  binomial:
    role: historical
    beta: {a: initial_a + power * events, b: initial_b + power * (n - events)}
  poisson:
    role: historical
    gamma: {shape: initial_shape + power * events, rate: initial_rate + power * exposure}
without_borrowing:
  binomial: {beta: {a: initial_a, b: initial_b}}
  poisson: {gamma: {shape: initial_shape, rate: initial_rate}}
