# Treatment against a control that borrows from earlier trials, with one look. Every number below is hypothetical.
borrowspec: 1
title: Two arms with a borrowed control

study:                          # for the report; `signatures` and `amendments` leave the fingerprint as it is
  version: 1.0
  signatures: [Trial statistician, Medical lead]

parameter: {name: delta, contrast: difference, description: Difference in response, benefit: higher}

constants:
  w: 0.8
  cut: 0.975

arms:
  treatment:
    likelihood: {binomial: {n: 40}}
    prior: {role: protective, beta: {a: 1, b: 1}}
  control:
    likelihood: {binomial: {n: 20}}
    prior:
      components:
        historical:
          role: historical
          weight: w
          meta_analysis:
            studies:            # or the name of a CSV file with these columns
              - {study: First, events: 12, n: 50}
              - {study: Second, events: 21, n: 80}
              - {study: Third, events: 9, n: 45}
            mean: {normal: {mean: 0, sd: 2}}
            heterogeneity: {half_normal: {scale: 0.5}}
        protective: {role: protective, beta: {a: 1, b: 1}}

success:
  - P(delta > 0) > cut

looks:                          # leave this out for a single analysis
  - fraction: 0.5
    futility:
      - predictive_success < 0.05

scenarios:
  hoped_for: {treatment: {events: 22}, control: {events: 5}}

design:
  truth: {control: [0.15, 0.25, 0.35], delta: [0, 0.3]}
  metrics: [success]
