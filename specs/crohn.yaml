# A real trial with a continuous endpoint, a table of studies inside the spec, and a rule with two criteria.
borrowspec: 1
title: Secukinumab in Crohn's disease
description: >
  After the proof-of-concept trial of Hueber et al., Gut 61 (2012), 1693, which borrowed from six earlier placebo
  arms. The historical data and the scenario named reported are from that trial, as given in the R package RBesT,
  whose analysis the priors and the rule for success follow. The rule for futility and the other scenario are made up.

study:
  estimand: The difference in mean change of the Crohn's Disease Activity Index (CDAI) from baseline to week 6.
  why_borrow: With earlier placebo arms in the prior, two of three patients can be given the active treatment.
  comparability: >
    Illustrative, and not the trial's own assessment. The six placebo arms are those that the publication chose, and
    this example leaves none out. The between-study sd allows for their differences.
  excluded_sources: []

parameter:
  name: delta
  contrast: difference
  description: Difference in mean change of CDAI at week 6
  unit: points
  benefit: lower

constants:
  sigma: 88                     # the sd of one patient's change, taken as known

arms:
  treatment:
    likelihood: {normal: {sd: sigma, n: 40}}
    prior:
      role: protective
      normal: {mean: -50, sd: sigma}
      rationale: Worth one patient, and centred on the placebo response.
  control:
    likelihood: {normal: {sd: sigma, n: 20}}
    prior:
      components:
        historical:
          weight: 0.8
          meta_analysis:
            mean: {normal: {mean: 0, sd: sigma}}
            heterogeneity: {half_normal: {scale: sigma / 2}}
            studies:            # each standard error is sigma / sqrt(n)
              - {study: Gastr06, estimate: -51, n: 74}
              - {study: AIMed07, estimate: -49, n: 166}
              - {study: NEJM07, estimate: -36, n: 328}
              - {study: Gastr01a, estimate: -47, n: 20}
              - {study: APhTh04, estimate: -90, n: 25}
              - {study: Gastr01b, estimate: -54, n: 58}
          source: Hueber et al., Gut 61 (2012), 1693
          rationale: Six placebo arms in the same disease, with 671 patients and the same endpoint.
        protective:
          role: protective
          normal: {mean: -50, sd: sigma}
          rationale: Worth one patient, in case this trial's placebo response is unlike the earlier ones.

success:                        # both must hold
  - P(delta < 0) > 0.95         # better than placebo
  - P(delta < -50) > 0.5        # and probably by 50 points or more

futility:                       # not this trial's: see Gsponer et al., Pharmaceutical Statistics 13 (2014), 71
  - P(delta > -40) > 0.9

scenarios:
  effective: {treatment: {estimate: -120}, control: {estimate: -50}}
  reported: {treatment: {estimate: -29.2, se: 14.0, n: 39}, control: {estimate: -63.1, se: 13.9, n: 20}}

design:
  truth: {control: [-80, -50], delta: [0, -50, -70]}
  metrics: [success]
