borrowspec: 1
title: Names that clash with the notation, truncation, a discrete prior and several hyperparameters
parameter: {name: y, scale: log, description: Log hazard ratio}
constants: {n: 50, k: -0.3, m: 0.2, w_historical: 0.6, historical_sd: 1/3, größe: 2, a0: 1, a_0: 2e-7}
hyperparameters:
  θ: {normal: {mean: k, sd: m}}
  tau: {half_normal: {scale: historical_sd}, threshold: m}
likelihood:
  normal: {sd: größe, n: n}
prior:
  components:
    "costs $5 | *more* <b>":
      role: historical
      weight: w_historical
      normal: {mean: θ, sd: 0.1}
      link: {sd: tau}
      rationale: "A *star*, a $dollar$ and a \\backslash."
    cut: {weight: 0.1, normal: {mean: a_0, sd: a0}, truncate: [-inf, 0]}
    atoms: {weight: 0.1, discrete: {values: [0, -0.5], weights: [1/3, 2/3]}}
    formula: {role: protective, density: {variable: x, formula: exp(-abs(x)^3 / 2) + 1 / (1 + x^2)^2}}
derived: {reduction: 1 - exp(y)}
probabilities: {similar: -0.1 <= y <= 0.1}
success: [P(y < 0) > 0.9, P(reduction > 0.1) >= 0.5]
futility: [P(y > -0.2) > 0.9]
scenarios:
  "good #1": {estimate: -0.4}
  early: {estimate: 0.1, n: 20, interim: true}
