# As trials.yaml, for the structures through which groups borrow from one another. `for` has their titles.
for:
  - Exchangeable groups
  - Exchangeable groups, by their precision
  - EXNEX
  - EXNEX with an uncertain weight
  - EXNEX with two exchangeable components
trials:
  binomial:
    before: |
      parameter: {name: p, description: Probability of response, benefit: higher, null_value: 0.1}

      constants: {size: 20}

      groups:                       # each with the constants that differ there
        lung: {}
        colon: {}
        thyroid: {size: 10}

      likelihood:
        binomial: {n: size}
    after: |
      success:
        - P(p > 0.1) > 0.95

      scenarios:
        alike: {lung: {events: 6}, colon: {events: 7}, thyroid: {events: 3}}
        one_apart: {lung: {events: 8}, colon: {events: 0}, thyroid: {events: 4}}
    inputs:
      mean: "{normal: {mean: logit(0.2), sd: 2}}"
      mean_1: "{normal: {mean: logit(0.1), sd: 2}}"
      mean_2: "{normal: {mean: logit(0.3), sd: 2}}"
      heterogeneity: &unit "{half_normal: {scale: 1}}"
      heterogeneity_1: *unit
      heterogeneity_2: *unit
      precision: "{gamma: {shape: 2, rate: 1}}"
      own_mean: logit(0.2)
      own_sd: 2.5
  normal:
    before: |
      parameter: {name: theta, description: Mean improvement in score, unit: points, benefit: higher}

      constants: {size: 36}

      groups:                       # each with the constants that differ there
        adults: {}
        adolescents: {}
        children: {size: 16}

      likelihood:
        normal: {sd: 12, n: size}
    after: |
      success:
        - P(theta > 0) > 0.975

      scenarios:
        alike: {adults: {estimate: 5}, adolescents: {estimate: 6}, children: {estimate: 4}}
        one_apart: {adults: {estimate: 5}, adolescents: {estimate: 6}, children: {estimate: -6}}
    inputs:
      mean: "{normal: {mean: 0, sd: 12}}"
      mean_1: "{normal: {mean: 0, sd: 6}}"
      mean_2: "{normal: {mean: 5, sd: 6}}"
      heterogeneity: &points "{half_normal: {scale: 3}}"
      heterogeneity_1: *points
      heterogeneity_2: *points
      precision: "{gamma: {shape: 2, rate: 9}}"
      own_mean: 0
      own_sd: 12
  poisson:
    before: |
      parameter: {name: lambda, description: Event rate, unit: per patient-year, benefit: lower, null_value: 1}

      constants: {years: 30}

      groups:                       # each with the constants that differ there
        adults: {}
        adolescents: {}
        children: {years: 15}

      likelihood:
        poisson: {exposure: years, unit: patient-years}
    after: |
      success:
        - P(lambda < 1) > 0.975

      scenarios:
        alike: {adults: {events: 18}, adolescents: {events: 20}, children: {events: 9}}
        one_apart: {adults: {events: 18}, adolescents: {events: 16}, children: {events: 24}}
    inputs:
      mean: "{normal: {mean: 0, sd: 1}}"
      mean_1: "{normal: {mean: 0, sd: 1}}"
      mean_2: "{normal: {mean: log(0.6), sd: 1}}"
      heterogeneity: &half "{half_normal: {scale: 0.5}}"
      heterogeneity_1: *half
      heterogeneity_2: *half
      precision: "{gamma: {shape: 2, rate: 0.25}}"
      own_mean: 0
      own_sd: 1
