# A placebo response that has grown over the years, and is smaller in patients who resisted earlier
# treatment. The control arm's prior is the prediction for the new trial's own year and patients.
# Every number is hypothetical.
borrowspec: 1
title: A placebo response that drifts with the years

study:
  estimand: The difference between treatment and placebo in the mean change of the depression score at week 8.
  why_borrow: With earlier placebo arms in the prior, fewer patients need to be given a placebo.
  comparability: >
    Illustrative, since the data are invented. The earlier arms have the same score, but differ in their year and
    their kind of patient, for which the meta-regression adjusts.
  excluded_sources: []

parameter:
  name: delta
  description: Difference in the mean change of a depression score at week 8
  unit: points
  contrast: difference
  benefit: lower

constants:
  start: 2022

arms:
  treatment:
    likelihood:
      normal: {sd: 8, n: 80}
    prior:
      rationale: Nothing is known of the new drug.
      normal: {mean: -10, sd: 20}
  control:
    likelihood:
      normal: {sd: 8, n: 40}
    prior:
      components:
        history:
          source: Invented for this example
          weight: 0.8
          rationale: Seven placebo arms with the same score. Two report each kind of patient apart.
          meta_analysis:
            studies: meta_regression-placebo.csv
            # The prior of the mean applies where every covariate is 0, so years count from mid-history.
            columns: {years_since_2015: {formula: year - 2015}}
            mean: {normal: {mean: -10, sd: 8}}
            covariates:
              years_since_2015: {normal: {mean: 0, sd: 1}}
              patients: {levels: [untreated, resistant], normal: {mean: 0, sd: 4}}
            heterogeneity: {half_normal: {scale: 2}}
            current: {years_since_2015: start - 2015, patients: resistant}
        vague:
          role: protective
          rationale: Worth one patient. It takes over if the control arm conflicts with the prediction.
          normal: {mean: -10, sd: 8}

success:
  - P(delta < 0) > 0.975

scenarios:
  as_predicted: {treatment: {estimate: -13.4}, control: {estimate: -10.5}}
  as_in_2009: {treatment: {estimate: -7.6}, control: {estimate: -5.8}}

alternatives:
  later_start:
    description: The trial starts four years after the last of the history.
    constants: {start: 2026}
