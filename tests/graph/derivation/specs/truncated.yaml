borrowspec: 1
title: A mixture that is truncated as a whole, against an empirical Bayes power prior
parameter: {name: ratio, contrast: odds_ratio}
arms:
  treatment:
    likelihood: {binomial: {n: 30}}
    prior:
      truncate: [0.05, 0.9]
      components:
        near: {weight: 0.7, logit_normal: {mean: -0.5, sd: 0.4}}
        wide: {beta: {a: 1, b: 1}}
  control:
    likelihood: {binomial: {n: 20}}
    prior: {structure: {use: empirical_bayes_power_prior, with: {events: 30, n: 100}}}
success: [P(ratio > 1) > 0.9]
scenarios:
  better: {treatment: {events: 18}, control: {events: 9}}
