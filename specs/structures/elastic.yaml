borrowspec: 1
structure: Elastic prior
description: >
  The historical posterior keeps the share 1 / (1 + exp(intercept + slope * log(T))) of its information, and never less
  than the least share. The share multiplies a precision, or both shapes of a beta. T measures how far the current data
  lie from the historical ones: it is a test statistic, divided by the fourth root of the larger of the two sample
  sizes. For a normal endpoint the statistic is the absolute z of the difference, with known standard errors. For a
  probability it is Pearson's chi-square, without a continuity correction. The intercept and slope are calibrated for
  each trial, so neither has a default.
source: Jiang, Nie and Yuan, Biometrics 79 (2023), 49
inputs:
  intercept: "Log odds of the share that is discarded, at T = 1"
  slope: {description: How fast those log odds rise with log(T), lower: 0}
  least_share: {description: The share that is kept however great the conflict, default: 0.01, lower: 0, upper: 1}
  estimate: The historical estimate
  se: {description: Its standard error, above: 0}
  events: {description: Historical events, lower: 0, upper: n}
  n:
    description: Historical patients
    above: 0
    advice: >
      T is divided by the fourth root of the larger sample size, so if 'intercept' was calibrated without that, add
      slope * log(max(n, current patients)) / 4 to it
  current_n: {description: Current patients, default: data.n, lower: 0}
  initial_a: {description: First shape of the initial beta prior, default: 1, lower: 0}
  initial_b: {description: Second shape of the initial beta prior, default: 1, lower: 0}
constants:
  z: abs(data.estimate - estimate) / sqrt(data.se^2 + se^2)
  # With an empty margin the statistic is 0 / 0, which max() makes 0.
  chi_square: >
    (data.n + n) * (data.events * n - events * data.n)^2
    / max(data.n * n * (data.events + events) * (data.n + n - data.events - events), 1)
  # T is never negative. max(T, 0) keeps it whole, since its factors could overflow if each were raised to the slope.
  normal_t: max(z / max(n, current_n)^(1/4), 0)
  binomial_t: max(chi_square / max(n, data.n)^(1/4), 0)
  normal_share: max(least_share, 1 / (1 + exp(intercept) * normal_t^slope))
  binomial_share: max(least_share, 1 / (1 + exp(intercept) * binomial_t^slope))
reported: {normal_share: the share that is kept, binomial_share: the share that is kept}
priors:
  normal:
    role: historical
    normal: {mean: estimate, variance: se^2 / normal_share}
  binomial:
    role: historical
    beta: {a: binomial_share * (initial_a + events), b: binomial_share * (initial_b + n - events)}
without_borrowing:
  binomial: {beta: {a: initial_a, b: initial_b}}
