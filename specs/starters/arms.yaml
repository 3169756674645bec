# Each arm is compared with `control`, by the same rule. Every number below is hypothetical.
borrowspec: 1
title: Several arms against one borrowed control

parameter: {name: delta, contrast: difference, description: Difference in response, benefit: higher}

constants:
  cut: 0.98

arms:
  control:
    likelihood: {binomial: {n: 20}}
    prior:
      structure:
        use: robust_mixture
        with: {informative: {beta: {a: 10, b: 30}}, historical_weight: 0.8}
  low: &dose                    # any name will do
    likelihood: {binomial: {n: 30}}
    prior: {role: protective, beta: {a: 1, b: 1}}
  high: *dose                   # the same model as `low`

success:
  - P(delta > 0) > cut

scenarios:                      # data name every arm
  rising: {control: {events: 5}, low: {events: 10}, high: {events: 17}}

design:
  truth:                        # the parameter for every arm, or each arm's own value
    - {control: 0.25, delta: 0}
    - {control: 0.25, low: 0.35, high: 0.55}
