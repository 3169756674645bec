# The hypothetical trials that `borrowspec new` puts around a structure. For each likelihood: the text before and
# after the prior, and a value for each input that some structure needs. A trial that is not named after its
# likelihood says which that is, and `not_for` has the titles of the structures that it cannot take.
normal:
  before: |
    parameter: {name: theta, description: Mean improvement in score, unit: points, benefit: higher}

    likelihood:
      normal: {sd: 12, n: 36}
  after: |
    success:
      - P(theta > 0) > 0.975

    scenarios:
      agreement: {estimate: 5}
      conflict: {estimate: -3}

    alternatives:
      no_borrowing:
        prior: {role: protective, normal: {mean: 0, sd: 12}}
  inputs: &means
    <<: &shared
      historical_weight: 0.8
      spike_weight: 0.5
      precision: "{gamma: {shape: 3, rate: 2}}"
      spike_precision: 200
      slab_lower: 0.1
      slab_upper: 2
      power: 0.5
      intercept: 4
      slope: 6
    informative: &normal "{normal: {mean: 5, sd: 1}}"
    historical: *normal
    estimate: 5
    se: 1
    n: 144
    difference: 4
    estimate_1: 5
    se_1: 1.5
    estimate_2: 3
    se_2: 2
    initial_mean: 0
    initial_sd: 12
    no_effect: 0
    hoped_for: 5
binomial:
  before: |
    parameter: {name: p, description: Probability of response, benefit: higher, null_value: 0.2}

    likelihood:
      binomial: {n: 40}
  after: |
    success:
      - P(p > 0.2) > 0.975

    scenarios:
      agreement: {events: 14}
      conflict: {events: 4}

    alternatives:
      no_borrowing:
        prior: {role: protective, beta: {a: 1, b: 1}}
  inputs:
    <<: *shared
    informative: &beta "{beta: {a: 35, b: 65}}"
    historical: *beta
    events: 35
    n: 100
    difference: 0.15
    events_1: 21
    n_1: 60
    events_2: 12
    n_2: 40
    no_effect: 0.2
    hoped_for: 0.35
poisson:
  before: |
    parameter: {name: lambda, description: Event rate, unit: per patient-year, benefit: lower, null_value: 1}

    likelihood:
      poisson: {exposure: 30, unit: patient-years}
  after: |
    success:
      - P(lambda < 1) > 0.975

    scenarios:
      agreement: {events: 18}
      conflict: {events: 40}

    alternatives:
      no_borrowing:
        prior: {role: protective, gamma: {shape: 1, rate: 1}}
  inputs: &rates
    <<: *shared
    informative: &gamma "{gamma: {shape: 36, rate: 60}}"
    historical: *gamma
    events: 36
    exposure: 60
    difference: 0.3
    events_1: 21
    exposure_1: 35
    events_2: 18
    exposure_2: 25
    initial_shape: 1
    initial_rate: 1
    no_effect: 1
    hoped_for: 0.6
negative_binomial:
  before: |
    parameter: {name: lambda, description: Relapse rate, unit: per patient-year, benefit: lower, null_value: 1}

    likelihood:
      negative_binomial: {n: 40, follow_up: 1, dispersion: 0.5}
  after: |
    success:
      - P(lambda < 1) > 0.975

    scenarios:
      agreement: {events: 24}
      conflict: {events: 55}

    alternatives:
      no_borrowing:
        prior: {role: protective, gamma: {shape: 1, rate: 1}}
  inputs: *rates
exponential:
  before: |
    parameter: {name: lambda, description: Hazard of progression, unit: per year, benefit: lower, null_value: 1}

    likelihood:
      exponential: {n: 45, accrual: 1, follow_up: 0.5, unit: patient-years}
  after: |
    success:
      - P(lambda < 1) > 0.975

    scenarios:
      agreement: {events: 20, exposure: 33}
      conflict: {events: 32, exposure: 24}

    alternatives:
      no_borrowing:
        prior: {role: protective, gamma: {shape: 1, rate: 1}}
  inputs: *rates
unknown_sd:
  likelihood: normal
  not_for: [Empirical Bayes power prior]
  before: |
    parameter: {name: theta, description: Mean improvement in score, unit: points, benefit: higher}

    hyperparameters:
      sigma: {log_normal: {mean: log(12), sd: 0.4}}

    likelihood:
      normal: {sd: sigma, n: 36}
  after: |
    success:
      - P(theta > 0) > 0.975

    scenarios:
      agreement: {estimate: 5, sd: 11}
      conflict: {estimate: -3, sd: 13}

    alternatives:
      no_borrowing:
        prior: {role: protective, normal: {mean: 0, sd: 12}}
  inputs: *means
