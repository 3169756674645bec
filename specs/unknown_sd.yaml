# A small trial of a continuous endpoint whose sd is unknown. The arms share that sd, and the control borrows history.
#   borrowspec analyze unknown_sd.yaml
#   borrowspec report unknown_sd.yaml
borrowspec: 1
title: Walking distance, with an unknown standard deviation
description: A hypothetical trial with few patients, too few to take the sd as known.

study:
  estimand: The difference between treatment and control in the mean gain of six-minute walking distance.
  why_borrow: Few patients can be recruited, and the control's gain is known from earlier trials.
  comparability: >
    Illustrative, since the data are invented. The earlier control arms are taken to have had the same test, at the
    same visit.
  excluded_sources: []

parameter:
  name: delta
  description: Gain in six-minute walking distance, treatment minus control
  unit: m
  contrast: difference
  benefit: higher

hyperparameters:
  sigma:                        # or `sigma: reference`, or a `meta_analysis` of earlier studies' `sd` and `n`
    log_normal: {mean: log(45), sd: 0.4}
    threshold: 60
    rationale: Earlier trials of this test had sds from about 30 to 70 m.

arms:
  treatment:
    likelihood:
      normal: {n: 16, sd: sigma}          # arms that name the same hyperparameter share it
    prior:
      normal: {mean: 10, sd: 200}
      rationale: Nothing is known of the new treatment, so this is vague.
  control:
    likelihood:
      normal: {n: 8, sd: sigma}
    prior:
      components:
        history:
          role: historical
          source: Invented for this example
          weight: 0.8
          normal: {mean: 10, sd: 12}
          rationale: The control arms of earlier trials gained about 10 m.
        vague:
          role: protective
          normal: {mean: 10, sd: likelihood.sd}
          rationale: It is worth one patient, whatever the sd turns out to be.

success:
  - P(delta > 0) > 0.975

# With an unknown sd, the data are the mean and the sample sd. `n` is the planned one unless given.
scenarios:
  agreement: {treatment: {estimate: 48, sd: 42}, control: {estimate: 12, sd: 47}}
  conflict: {treatment: {estimate: 85, sd: 42}, control: {estimate: 62, sd: 47}}
  noisy: {treatment: {estimate: 48, sd: 80}, control: {estimate: 12, sd: 74}}
