# A single-arm trial's benchmark from earlier trials and from registries. Registries differ more among
# themselves, so each kind of study has its own between-study sd. Every number is hypothetical.
borrowspec: 1
title: An infection rate from trials and from registries

study:
  estimand: The rate of serious infections for each patient-year.
  why_borrow: Infections are rare, so the trial alone sees few of them.
  comparability: >
    Illustrative, since the data are invented. The trials count infections as this one will, and the registries by
    discharge codes, so each kind of source has its own between-study sd.
  excluded_sources: []

parameter:
  name: lambda
  description: Serious infections in a patient-year
  benefit: lower

likelihood:
  poisson: {exposure: 150}
  unit: patient-years

prior:
  components:
    history:
      source: Invented for this example
      weight: 0.8
      rationale: The trials adjudicated each infection as the new one will. The registries rely on discharge codes.
      meta_analysis:
        studies:
          - {study: Alder, source: trial, events: 14, exposure: 212}
          - {study: Birch, source: trial, events: 9, exposure: 168}
          - {study: Cedar, source: trial, events: 23, exposure: 305}
          - {study: North, source: registry, events: 212, exposure: 1840}
          - {study: South, source: registry, events: 61, exposure: 1710}
          - {study: West, source: registry, events: 148, exposure: 930}
        mean: {normal: {mean: log(0.1), sd: 1}}
        heterogeneity:
          by: source
          strata:
            trial: {half_normal: {scale: 0.25}}
            registry: {half_normal: {scale: 1}}
        current: {source: trial}
    vague:
      role: protective
      rationale: Worth one infection, at a rate of 0.1.
      gamma: {shape: 1, rate: 10}

success:
  - P(lambda < 0.12) > 0.95

scenarios:
  agreement: {events: 10}
  conflict: {events: 27}
